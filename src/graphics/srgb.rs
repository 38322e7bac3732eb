//! The sRGB curves for blending, straight from and to the bytes of a texel. The result is rounded to eight bits at
//! once, so they are far shorter than the codec's, and together within 0.14 of a step.

use crate::ir::{Expr, Type};
use crate::math::ROUNDER;

/// The linear value of a byte, by a minimax polynomial.
pub(super) fn decode(byte: Expr<'_>) -> Expr<'_> {
    const CURVE: [f32; 5] = [0.0010636435, 0.00011011637, 8.642256e-6, 3.159244e-8, -2.7290243e-11];
    let encoded = byte.to_float();
    encoded.le(10.0).select(encoded * (1.0 / (255.0 * 12.92)), encoded.polynomial(&CURVE))
}

/// The byte of a linear value, by a minimax polynomial in its square root.
pub(super) fn encode(linear: Expr<'_>) -> Expr<'_> {
    const CURVE: [f32; 6] = [-10.228234, 387.08167, -357.71732, 518.08966, -414.0653, 131.922];
    let linear = linear.clamp(0.0, 1.0);
    let encoded = linear.le(0.0031308).select(linear * (255.0 * 12.92), linear.sqrt().polynomial(&CURVE));
    (encoded + ROUNDER).bitcast(Type::I32) & 0xff
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Builder, ExprBuilder, OptLevel};

    #[test]
    fn every_byte_survives_and_a_value_near_it_rounds_to_it() {
        let exact = |step: f64| match step / 255.0 {
            encoded if encoded <= 0.04045 => encoded / 12.92,
            encoded => ((encoded + 0.055) / 1.055).powf(2.4),
        };
        ExprBuilder::with(&mut Builder::new(OptLevel::Fold, 0), |code| {
            for byte in 0..=255u32 {
                let linear = decode(code.literal(byte));
                let [low, high] = [-0.06, 0.06].map(|error| exact(f64::from(byte) + error));
                assert!((low..high).contains(&linear.float_constant().unwrap()), "{byte}");
                let near = [-0.4, 0.4].map(|error| code.literal(exact(f64::from(byte) + error)));
                assert_eq!([linear, near[0], near[1]].map(|value| encode(value).constant()), [Some(byte); 3]);
            }
        });
    }
}
