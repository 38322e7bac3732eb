//! Decodes ETC2 and EAC, as the Khronos Data Format Specification describes them. Results are row by row.

use std::array::from_fn;

type Rgb = [i32; 3];
type Rgba = [u8; 4];

/// The smaller and the larger intensity modifier of each table.
const MODIFIERS: [[i32; 2]; 8] = [[2, 8], [5, 17], [9, 29], [13, 42], [18, 60], [24, 80], [33, 106], [47, 183]];
/// The distances of the T and H modes.
const DISTANCES: [i32; 8] = [3, 6, 11, 16, 23, 32, 41, 64];
/// The four positive modifiers of each EAC table. The negative ones are their complements.
#[rustfmt::skip]
const EAC_MODIFIERS: [[i32; 4]; 16] = [
    [2, 5, 8, 14], [2, 6, 9, 12], [1, 4, 7, 12], [1, 3, 5, 12], [2, 5, 7, 11], [2, 6, 8, 10], [3, 6, 7, 10],
    [2, 4, 7, 10], [1, 5, 7, 9], [1, 4, 7, 9], [1, 3, 7, 9], [1, 4, 6, 9], [2, 3, 6, 9], [0, 1, 2, 9], [3, 5, 7, 8],
    [2, 4, 6, 8],
];
/// The pixel index that is transparent in a punch-through block.
const TRANSPARENT: usize = 2;

/// A block of 64 bits, which is big-endian.
#[derive(Clone, Copy)]
struct Bits(u64);

impl Bits {
    fn new(block: &[u8]) -> Self {
        Self(u64::from_be_bytes(from_fn(|at| block[at])))
    }

    fn field(self, lowest: usize, bits: u32) -> i32 {
        (self.0 >> lowest) as i32 & ((1 << bits) - 1)
    }

    /// The fields at `[(lowest, bits)]`, joined with the first one highest.
    fn join<const N: usize>(self, fields: [(usize, u32); N]) -> i32 {
        fields.iter().fold(0, |high, &(lowest, bits)| high << bits | self.field(lowest, bits))
    }
}

/// The position of a texel among a block's pixel indices, which go column by column.
fn transposed(texel: usize) -> usize {
    texel % 4 * 4 + texel / 4
}

/// Extends a number of 4 to 7 bits to a byte.
fn extend(value: i32, bits: u32) -> i32 {
    value << (8 - bits) | value >> (2 * bits - 8)
}

fn opaque(color: Rgb, modifier: i32) -> Rgba {
    let [red, green, blue] = color.map(|channel| (channel + modifier).clamp(0, 0xff) as u8);
    [red, green, blue, u8::MAX]
}

/// An ETC2 colour block. With `punches_through`, its "diff" bit says instead whether it is opaque.
pub fn color(block: &[u8], punches_through: bool) -> [Rgba; 16] {
    let bits = Bits::new(block);
    let is_differential = punches_through || bits.field(33, 1) != 0;
    let is_opaque = !punches_through || bits.field(33, 1) != 0;
    let base: Rgb = from_fn(|channel| bits.field(59 - 8 * channel, 5));
    let sum: Rgb = from_fn(|channel| base[channel] + (bits.field(56 - 8 * channel, 3) ^ 4) - 4);
    let modified = |colors: [Rgb; 2]| {
        [0, 1].map(|half| {
            let [small, large] = MODIFIERS[bits.field(37 - 3 * half, 3) as usize];
            [if is_opaque { small } else { 0 }, large, -small, -large].map(|modifier| opaque(colors[half], modifier))
        })
    };
    // Each half of the block has four colours. The first channel whose sum overflows selects one of ETC2's own modes.
    let palettes = match sum.iter().position(|channel| !(0..32).contains(channel)) {
        _ if !is_differential => modified([60, 56].map(|red| from_fn(|at| extend(bits.field(red - 8 * at, 4), 4)))),
        None => modified([base, sum].map(|color| color.map(|channel| extend(channel, 5)))),
        Some(0) => [t_mode(bits); 2],
        Some(1) => [h_mode(bits); 2],
        Some(_) => return planar_mode(bits),
    };
    from_fn(|texel| {
        let at = transposed(texel);
        let index = bits.join([(16 + at, 1), (at, 1)]) as usize;
        let half = if bits.field(32, 1) != 0 { texel / 8 } else { at / 8 };
        if is_opaque || index != TRANSPARENT { palettes[half][index] } else { [0; 4] }
    })
}

fn t_mode(bits: Bits) -> [Rgba; 4] {
    let first = [bits.join([(59, 2), (56, 2)]), bits.field(52, 4), bits.field(48, 4)].map(|it| extend(it, 4));
    let second = [44, 40, 36].map(|lowest| extend(bits.field(lowest, 4), 4));
    let distance = DISTANCES[bits.join([(34, 2), (32, 1)]) as usize];
    [opaque(first, 0), opaque(second, distance), opaque(second, 0), opaque(second, -distance)]
}

fn h_mode(bits: Bits) -> [Rgba; 4] {
    let first = [bits.field(59, 4), bits.join([(56, 3), (52, 1)]), bits.join([(51, 1), (47, 3)])];
    let (first, second) = (first.map(|it| extend(it, 4)), [43, 39, 35].map(|lowest| extend(bits.field(lowest, 4), 4)));
    let distance = DISTANCES[2 * bits.join([(34, 1), (32, 1)]) as usize + usize::from(first >= second)];
    [opaque(first, distance), opaque(first, -distance), opaque(second, distance), opaque(second, -distance)]
}

fn planar_mode(bits: Bits) -> [Rgba; 16] {
    let [origin, right, below] = [
        [bits.field(57, 6), bits.join([(56, 1), (49, 6)]), bits.join([(48, 1), (43, 2), (39, 3)])],
        [bits.join([(34, 5), (32, 1)]), bits.field(25, 7), bits.field(19, 6)],
        [bits.field(13, 6), bits.field(6, 7), bits.field(0, 6)],
    ]
    .map(|[red, green, blue]| [extend(red, 6), extend(green, 7), extend(blue, 6)]);
    from_fn(|texel| {
        let (x, y) = (texel as i32 % 4, texel as i32 / 4);
        opaque(from_fn(|at| (x * (right[at] - origin[at]) + y * (below[at] - origin[at]) + 4 * origin[at] + 2) >> 2), 0)
    })
}

/// An EAC block's multiplier, and the modifier of each texel.
fn eac_modifiers(bits: Bits) -> (i32, [i32; 16]) {
    let table = EAC_MODIFIERS[bits.field(48, 4) as usize];
    let modifier = |index: usize| if index < 4 { !table[index] } else { table[index - 4] };
    (bits.field(52, 4), from_fn(|texel| modifier(bits.field(45 - 3 * transposed(texel), 3) as usize)))
}

/// An EAC block of 8-bit alpha, and then an ETC2 colour block.
pub fn color_with_alpha(block: &[u8]) -> [Rgba; 16] {
    let ((multiplier, modifiers), mut texels) = (eac_modifiers(Bits::new(block)), color(&block[8..], false));
    for (texel, modifier) in texels.iter_mut().zip(modifiers) {
        texel[3] = (i32::from(block[0]) + multiplier * modifier).clamp(0, 0xff) as u8;
    }
    texels
}

/// An EAC block of one 11-bit channel, extended to 16 bits.
pub fn channel(block: &[u8], is_signed: bool) -> [u16; 16] {
    let (multiplier, modifiers) = eac_modifiers(Bits::new(block));
    modifiers.map(|modifier| {
        let step = modifier * (8 * multiplier).max(1);
        if is_signed {
            let value = 8 * i32::from(block[0].cast_signed().max(-127)) + step;
            let magnitude = value.abs().min(1023);
            (value.signum() * (magnitude << 5 | magnitude >> 5)) as u16
        } else {
            let value = (8 * i32::from(block[0]) + 4 + step).clamp(0, 2047);
            (value << 5 | value >> 6) as u16
        }
    })
}
