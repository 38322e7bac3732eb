//! Conversions that saturate, or round in a given direction.

use super::widen_half;
use crate::ir::{Expr, Op, Type};
use spirv::FPRoundingMode;

/// Corrects a round-to-nearest result for the rounding `mode`, given whether it is below or above the exact value.
fn round_directed<'c>(nearest: Expr<'c>, is_below: Expr<'c>, is_above: Expr<'c>, mode: FPRoundingMode) -> Expr<'c> {
    let (bits, is_negative) = (nearest.bits(), nearest.has_sign_bit());
    let (outwards, inwards) = (bits + 1, bits - 1);
    let chosen = match mode {
        FPRoundingMode::RTE => bits,
        FPRoundingMode::RTP => bits.replace_if(is_below, is_negative.select(inwards, outwards)),
        FPRoundingMode::RTN => bits.replace_if(is_above, is_negative.select(outwards, inwards)),
        FPRoundingMode::RTZ => bits.replace_if(is_negative.select(is_below, is_above), inwards),
    };
    chosen.bitcast(nearest.ty())
}

/// Converts a float to another float type.
pub(crate) fn convert_rounded(x: Expr, to: Type, mode: FPRoundingMode) -> Expr {
    if mode == FPRoundingMode::RTE {
        return x.to_float_of(to);
    }
    x.code.exact(|| {
        let nearest = x.to_float_of(to);
        let back = nearest.to_float_of(x.ty());
        round_directed(nearest, back.lt(x), back.gt(x), mode)
    })
}

/// The minimum of an integer type, and its maximum plus one. A half cannot hold them, and a single can.
fn range(ty: Type, is_signed: bool) -> (f64, f64) {
    let half = (1u64 << (ty.bits() - 1)) as f64;
    if is_signed { (-half, half) } else { (0.0, 2.0 * half) }
}

pub(crate) fn integer_to_float(x: Expr, to: Type, is_signed: bool, mode: FPRoundingMode) -> Expr {
    let (to_float, back, less) = if is_signed { (Op::StoF, Op::FtoS, Op::Slt) } else { (Op::UtoF, Op::FtoU, Op::Ult) };
    let nearest = x.unary(to_float, to);
    if mode == FPRoundingMode::RTE {
        return nearest;
    }
    x.code.exact(|| {
        let ((min, end), wide) = (range(x.ty(), is_signed), widen_half(nearest));
        let (too_low, too_high, back) = (wide.lt(min), wide.ge(end), nearest.unary(back, x.ty()));
        let is_below = too_low | !too_high & back.binary(less, x);
        let is_above = too_high | !too_low & x.binary(less, back);
        round_directed(nearest, is_below, is_above, mode)
    })
}

/// Converts a float to an integer. Without a `rounding` it truncates. With `saturates`, a NaN becomes zero.
pub(crate) fn float_to_integer(
    x: Expr,
    to: Type,
    is_signed: bool,
    rounding: Option<FPRoundingMode>,
    saturates: bool,
) -> Expr {
    let whole = match rounding {
        Some(FPRoundingMode::RTE) => x.round_even(),
        Some(FPRoundingMode::RTP) => x.ceil(),
        Some(FPRoundingMode::RTN) => x.floor(),
        _ => x,
    };
    let plain = whole.unary(if is_signed { Op::FtoS } else { Op::FtoU }, to);
    if !saturates {
        return plain;
    }
    let ((min, end), max) = (range(to, is_signed), (to.mask() >> u32::from(is_signed)) as i64);
    let whole = x.code.exact(|| widen_half(whole));
    plain.replace_if(whole.lt(min), !max).replace_if(whole.ge(end), max).replace_if(whole.is_nan(), 0)
}

/// The integer of type `to` that is nearest to `x`.
pub(crate) fn saturate_integer(mut x: Expr, to: Type, from_signed: bool, to_signed: bool) -> Expr {
    let (from, max) = (x.ty(), to.mask() >> u32::from(to_signed));
    if from_signed && (!to_signed || to.bits() < from.bits()) {
        x = x.max(if to_signed { !max as i64 } else { 0 });
    }
    if max < from.mask() >> u32::from(from_signed) {
        x = x.binary(if from_signed { Op::Smin } else { Op::Umin }, max as i64);
    }
    x.unary(if from_signed { Op::Sconvert } else { Op::Uconvert }, to)
}
