//! ASTC's colour endpoint modes.

use std::array::from_fn;

/// Red, green, blue and alpha.
type Color = [i32; 4];

/// The number of colour values that a mode takes.
pub fn value_count(mode: u32) -> u32 {
    2 * (mode / 4 + 1)
}

/// The two endpoints that a mode makes of its values. `None` for the HDR modes.
pub fn decode(mode: u32, values: &[u8]) -> Option<[[u8; 4]; 2]> {
    let value = |at: usize| i32::from(values[at]);
    let alphas = |at: usize| if at < values.len() { [value(at), value(at + 1)] } else { [0xff; 2] };
    // Values come in pairs, one for each channel. Luminance stands for the first three.
    let pairs = |channels: [usize; 3], alpha: usize| -> [[i32; 2]; 4] {
        from_fn(|at| channels.get(at).map_or(alphas(alpha), |&first| [value(first), value(first + 1)]))
    };
    let direct = |pairs: [[i32; 2]; 4]| [0, 1].map(|end| pairs.map(|pair| pair[end]));
    let endpoints = match mode {
        0 | 4 => direct(pairs([0; 3], 2)),
        1 => {
            let low = value(0) >> 2 | value(1) & 0xc0;
            [low, low + (value(1) & 0x3f)].map(|luminance| [luminance, luminance, luminance, 0xff])
        }
        5 => direct(pairs([0; 3], 2).map(base_and_sum)),
        6 | 10 => {
            let scaled = |scale: i32, alpha: i32| from_fn(|at| if at < 3 { (value(at) * scale) >> 8 } else { alpha });
            [scaled(value(3), alphas(4)[0]), scaled(0x100, alphas(4)[1])]
        }
        8 | 12 => ordered(direct(pairs([0, 2, 4], 6))),
        9 => {
            ordered(direct(pairs([0, 2, 4], 6).map(base_and_sum))).map(|[red, green, blue, _]| [red, green, blue, 0xff])
        }
        13 => ordered(direct(pairs([0, 2, 4], 6).map(base_and_sum))),
        _ => return None,
    };
    Some(endpoints.map(|color| color.map(|channel| channel.clamp(0, 0xff) as u8)))
}

/// The endpoints of a base and a signed offset, which lends its highest bit to the base.
fn base_and_sum([base, offset]: [i32; 2]) -> [i32; 2] {
    let base = base >> 1 | offset & 0x80;
    [base, base + ((offset >> 1 & 0x3f) ^ 0x20) - 0x20]
}

/// Endpoints whose brighter one comes first are swapped, and "blue-contracted".
fn ordered([first, second]: [Color; 2]) -> [Color; 2] {
    let brightness = |[red, green, blue, _]: Color| red + green + blue;
    if brightness(second) >= brightness(first) {
        return [first, second];
    }
    [second, first].map(|[red, green, blue, alpha]| [(red + blue) >> 1, (green + blue) >> 1, blue, alpha])
}
