//! Every scalar type, and GLSL.std.450.

use crate::invocations::{Expected, INPUTS, check, reals, results};
use half::f16;

fn halves(value: u64) -> Vec<Expected> {
    results![value as u32, (value >> 32) as u32]
}

#[test]
fn integers_of_every_width() {
    check("language/integers.comp", |id| {
        let [a, b, c, d] = INPUTS[id];
        let (shifted, raised, field) = (a as i32 >> (b % 32), a << (b % 32), 0x7FF << 5);
        let words = results![
            a / (b % 1000 + 1),
            a as i32 / 7,
            shifted,
            a.count_ones(),
            31 - shifted.max(!shifted).leading_zeros() as i32,
            if raised == 0 { u32::MAX } else { raised.trailing_zeros() },
            a.reverse_bits(),
            (a << (23 - b % 16)) as i32 >> 23,
            a & !field | b << 5 & field,
            ((u64::from(a) * u64::from(b)) >> 32) as u32,
            a.overflowing_add(b).1,
        ];
        let (p, q, r, s) = ((a >> 8) as i8, (b >> 16) as i8, (a >> 16) as u16, b as u16);
        let narrow = results![
            i32::from(p.wrapping_mul(q)),
            i32::from(p.max(q) >> 2),
            u32::from(p as u8 / (q as u8 | 1)),
            u32::from(r.wrapping_add(s)),
            (r as i16) < s as i16,
        ];
        let [x, y] = [(a, b), (c, d)].map(|(low, high)| u64::from(high) << 32 | u64::from(low));
        let wide = [x.wrapping_mul(y).wrapping_add(x), x / (y >> (a % 64) | 1), (x as i64 >> (b % 64)) as u64];
        [words, narrow, wide.map(halves).concat(), results![(x as i64) < y as i64, x as f32]].concat()
    });
}

#[test]
fn floats_of_every_width() {
    check("language/floats.comp", |id| {
        let ([x, y, ..], [a, _, c, d]) = (reals(id), INPUTS[id]);
        let (third, exponent) = (x / 3.0, x.abs().log2().floor() as i32 + 1);
        let unorm = |value: f32| (value.clamp(0.0, 1.0) * 255.0).round() as u8;
        let singles = results![
            third * third - y,
            x.floor(),
            x.ceil(),
            x.trunc(),
            ((x * 4.0).floor() / 2.0).round_ties_even(),
            x - x.floor(),
            y.copysign(x),
            x.clamp(-1.0, 2.0),
            f32::from(y >= x),
            (x * 100.0) as i32,
            a as f32,
            x / 2_f32.powi(exponent),
            exponent,
            x * 2_f32.powi((c % 64) as i32 - 32),
            u32::from_le_bytes([x, y, 0.0, 1.0].map(unorm)),
            u32::from(f16::from_f32(third).to_bits()) | u32::from(f16::from_f32(y).to_bits()) << 16,
            f32::from_bits(d | 0x7F00_0000).is_nan(),
            f16::from_f32(x * y).to_f32(),
            f16::from_f32(x + y).to_f32(),
        ];
        let quotient = f64::from(a) / f64::from(y);
        let doubles = [quotient, quotient.abs().sqrt(), quotient.floor()].map(f64::to_bits).map(halves);
        [singles, doubles.concat(), results![quotient as f32]].concat()
    });
}

#[test]
fn functions_with_error_bounds() {
    check("language/functions.comp", |id| {
        let [x, y, z, _] = reals(id).map(f64::from);
        let (unit, positive, t, length) = (x / 4.0, x.abs(), ((x + 2.0) / 5.0).clamp(0.0, 1.0), x.hypot(y).hypot(z));
        let groups: [&[f64]; _] = [
            &[(x * 0.75).sin(), (x * 0.75).cos(), unit.tan(), unit.asin(), unit.acos(), x.atan(), y.atan2(x)],
            &[x.sinh(), x.cosh(), x.tanh(), x.asinh(), (positive + 1.0).acosh(), unit.atanh()],
            &[x.exp(), x.exp2(), positive.ln(), positive.log2(), positive.powf(y), positive.sqrt().recip()],
            &[x.to_radians(), 0.7 * x + 0.3 * y, t * t * (3.0 - 2.0 * t)],
            &[length, x / length, y / length, z / length],
            &[3.0 * y - 2.0 * z, z - 3.0 * x, 2.0 * x - y],
            &[x, -y, z],
        ];
        groups.concat().into_iter().map(Expected::Near).collect()
    });
}
