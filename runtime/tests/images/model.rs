//! A reference model of the specification's texel decoding and filtering, in doubles and with no thought for speed.

use crate::harness::TestImage;
use std::array::from_fn;
use tachylite::image::{AddressMode, Filter, Format, Numeric, Reduction};

pub type Color = [f64; 4];

/// The bits of each channel.
pub fn fields(format: Format, bytes: &[u8]) -> [u64; 4] {
    let all = bytes.iter().rev().fold(0u128, |all, &byte| all << 8 | u128::from(byte));
    format.info().channels.map(|channel| (all >> channel.offset & ((1 << channel.bits) - 1)) as u64)
}

/// A float with five bits of exponent and no sign.
fn small_float(bits: u64, fraction_bits: u8) -> f64 {
    let fraction = (bits % (1 << fraction_bits)) as f64 / f64::from(1 << fraction_bits);
    match bits >> fraction_bits & 31 {
        0 => fraction * 2f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1.0 + fraction) * 2f64.powi(exponent as i32 - 15),
    }
}

/// What a channel's field stands for. Only a shared exponent needs the other fields.
pub fn channel(format: Format, fields: [u64; 4], at: usize) -> f64 {
    let (numeric, bits, field) = (format.info().numeric, format.info().channels[at].bits, fields[at]);
    if bits == 0 || numeric == Numeric::SharedExponent && at == 3 {
        return f64::from(at == 3);
    }
    let (unsigned, range) = (field as f64, 2f64.powi(bits.into()));
    let signed = if unsigned < range / 2.0 { unsigned } else { unsigned - range };
    match numeric {
        Numeric::Srgb if at < 3 && field > 10 => ((unsigned / 255.0 + 0.055) / 1.055).powf(2.4),
        Numeric::Srgb if at < 3 => unsigned / 255.0 / 12.92,
        Numeric::Unorm | Numeric::Srgb => unsigned / (range - 1.0),
        Numeric::Snorm => (signed / (range / 2.0 - 1.0)).max(-1.0),
        Numeric::Uint | Numeric::Uscaled => unsigned,
        Numeric::Sint | Numeric::Sscaled => signed,
        Numeric::Sfloat if bits == 32 => f32::from_bits(field as u32).into(),
        Numeric::Sfloat => small_float(field, 10).copysign(signed),
        Numeric::Ufloat => small_float(field, bits - 5),
        Numeric::SharedExponent => unsigned * 2f64.powi(fields[3] as i32 - 24),
    }
}

pub fn decode(format: Format, bytes: &[u8]) -> Color {
    from_fn(|at| channel(format, fields(format, bytes), at))
}

fn wrap(mode: AddressMode, at: i64, size: i64) -> Option<u32> {
    let mirror = |n: i64| if n >= 0 { n } else { -(1 + n) };
    let wrapped = match mode {
        AddressMode::Repeat => at.rem_euclid(size),
        AddressMode::MirroredRepeat => size - 1 - mirror(at.rem_euclid(2 * size) - size),
        AddressMode::ClampToEdge => at.clamp(0, size - 1),
        AddressMode::ClampToBorder => at,
        AddressMode::MirrorClampToEdge => mirror(at).min(size - 1),
    };
    (0..size).contains(&wrapped).then_some(wrapped as u32)
}

fn reduce(reduction: Reduction, terms: &[(Color, f64)]) -> Color {
    from_fn(|at| {
        let present = terms.iter().filter(|term| term.1 > 0.0);
        match reduction {
            Reduction::Average => present.map(|(color, weight)| color[at] * weight).sum(),
            Reduction::Min => present.map(|term| term.0[at]).fold(f64::INFINITY, f64::min),
            Reduction::Max => present.map(|term| term.0[at]).fold(f64::NEG_INFINITY, f64::max),
        }
    })
}

/// A point in an image that is not a cube. `position` and `offset` have an entry for each axis.
#[derive(Clone, Copy, Debug)]
pub struct SamplePoint<'a> {
    pub position: &'a [f32],
    pub layer: f32,
    pub offset: &'a [i64],
}

/// The texels of a filter and their weights, with the first axis running fastest.
pub fn taps(image: &TestImage, level: u32, point: SamplePoint, filter: Filter) -> Vec<(Color, f64)> {
    let (extent, format, sampler) = (image.extent(level), image.view.format, image.sampler);
    let layer = if image.is_volume { 0 } else { (point.layer.round_ties_even() as u32).min(extent[2] - 1) };
    let mut taps = vec![(Some([0, 0, layer]), 1.0)];
    for (axis, &position) in point.position.iter().enumerate() {
        let at = f64::from(position) * if sampler.unnormalized { 1.0 } else { extent[axis].into() };
        let (first, share) = ((at - 0.5).floor(), (at - 0.5).rem_euclid(1.0));
        let neighbours = match filter {
            Filter::Nearest => vec![(at.floor(), 1.0)],
            Filter::Linear => vec![(first, 1.0 - share), (first + 1.0, share)],
        };
        let extend = |(texel, share): (f64, f64)| {
            let wrapped = wrap(sampler.address[axis], texel as i64 + point.offset[axis], extent[axis].into());
            taps.iter().map(move |&(place, weight): &(Option<[u32; 3]>, f64)| {
                let moved =
                    |(place, wrapped): ([u32; 3], u32)| from_fn(|at| if at == axis { wrapped } else { place[at] });
                (place.zip(wrapped).map(moved), weight * share)
            })
        };
        taps = neighbours.into_iter().flat_map(extend).collect();
    }
    let border = from_fn(|at| match format.info().channels[at].bits {
        0 => f64::from(at == 3),
        _ => f32::from_bits(sampler.border[at]).into(),
    });
    let color = |place: Option<_>| {
        let [r, g, b, a] = place.map_or(border, |at| decode(format, &image.bytes[image.texel(level, at, 0)]));
        image.view.swizzle.map(|source| [0.0, 1.0, r, g, b, a][source as usize])
    };
    taps.into_iter().map(|(place, weight)| (color(place), weight)).collect()
}

pub fn sample(image: &TestImage, point: SamplePoint, lod: f32) -> Color {
    let (sampler, last) = (image.sampler, image.view.levels - 1);
    let lod = f64::from((lod + sampler.lod_bias).clamp(sampler.min_lod, sampler.max_lod));
    let filter = if lod > 0.0 { sampler.min_filter } else { sampler.mag_filter };
    let at = |level: f64| reduce(sampler.reduction, &taps(image, (level as u32).min(last), point, filter));
    let level = lod.clamp(0.0, last.into());
    match sampler.mip_filter {
        Filter::Nearest => at((level + 0.5).ceil() - 1.0),
        Filter::Linear => {
            reduce(sampler.reduction, &[(at(level), 1.0 - level.fract()), (at(level + 1.0), level.fract())])
        }
    }
}

/// Whether two colours agree within `tolerance`, as a fraction of their size or of one.
pub fn are_close(found: [f32; 4], wanted: Color, tolerance: f64) -> bool {
    (0..4).all(|at| (f64::from(found[at]) - wanted[at]).abs() <= tolerance * wanted[at].abs().max(1.0))
}
