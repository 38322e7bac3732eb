//! Conversions that saturate, or round in a given direction.

use super::precise::{Number, build};
use crate::ir::{Builder, Op, Type, Value};
use spirv::FPRoundingMode;

/// Corrects a round-to-nearest result for the rounding `mode`, given whether it is below or above the exact value.
fn round_directed<'c>(
    nearest: Number<'c>,
    is_below: Number<'c>,
    is_above: Number<'c>,
    mode: FPRoundingMode,
) -> Number<'c> {
    let (bits, is_negative) = (nearest.bits(), nearest.has_sign_bit());
    let (outwards, inwards) = (bits + 1, bits - 1);
    let chosen = match mode {
        FPRoundingMode::RTE => bits,
        FPRoundingMode::RTP => bits.replace_if(is_below, is_negative.select(inwards, outwards)),
        FPRoundingMode::RTN => bits.replace_if(is_above, is_negative.select(outwards, inwards)),
        FPRoundingMode::RTZ => bits.replace_if(is_negative.select(is_below, is_above), inwards),
    };
    chosen.convert(Op::Bitcast, nearest.ty())
}

/// Converts a float to another float type.
pub(crate) fn convert_rounded(b: &mut Builder, to: Type, x: Value, mode: FPRoundingMode) -> Value {
    if mode == FPRoundingMode::RTE {
        return b.fconvert(to, x);
    }
    build(b, &[x], |x| {
        let nearest = x[0].to_float(to);
        let back = nearest.to_float(x[0].ty());
        vec![round_directed(nearest, back.lt(x[0]), back.gt(x[0]), mode)]
    })[0]
}

/// The minimum of an integer type, and its maximum plus one.
fn range(ty: Type, is_signed: bool) -> (f64, f64) {
    let half = (1u64 << (ty.bits() - 1)) as f64;
    if is_signed { (-half, half) } else { (0.0, 2.0 * half) }
}

/// Widens a half to a single, which can hold the ends of any [`range`].
fn widen_half(x: Number) -> Number {
    if x.ty() == Type::F16 { x.to_float(Type::F32) } else { x }
}

pub(crate) fn integer_to_float(b: &mut Builder, to: Type, x: Value, is_signed: bool, mode: FPRoundingMode) -> Value {
    let (to_float, back, less) = if is_signed { (Op::StoF, Op::FtoS, Op::Slt) } else { (Op::UtoF, Op::FtoU, Op::Ult) };
    let nearest = b.emit(to_float, to, &[x], 0);
    if mode == FPRoundingMode::RTE {
        return nearest;
    }
    build(b, &[x, nearest], |args| {
        let (x, nearest, (min, end)) = (args[0], args[1], range(args[0].ty(), is_signed));
        let (too_low, too_high, back) =
            (widen_half(nearest).lt(min), widen_half(nearest).ge(end), nearest.convert(back, x.ty()));
        vec![round_directed(
            nearest,
            too_low | !too_high & back.binary(less, x),
            too_high | !too_low & x.binary(less, back),
            mode,
        )]
    })[0]
}

/// Converts a float to an integer. Without a `rounding` it truncates. With `saturates`, a NaN becomes zero.
pub(crate) fn float_to_integer(
    b: &mut Builder,
    to: Type,
    x: Value,
    is_signed: bool,
    rounding: Option<FPRoundingMode>,
    saturates: bool,
) -> Value {
    let whole = match rounding {
        Some(FPRoundingMode::RTE) => b.round_even(x),
        Some(FPRoundingMode::RTP) => b.ceil(x),
        Some(FPRoundingMode::RTN) => b.floor(x),
        _ => x,
    };
    let plain = b.emit(if is_signed { Op::FtoS } else { Op::FtoU }, to, &[whole], 0);
    if !saturates {
        return plain;
    }
    let ((min, end), max) = (range(to, is_signed), (to.mask() >> u32::from(is_signed)) as i64);
    build(b, &[whole, plain], |args| {
        let whole = widen_half(args[0]);
        vec![args[1].replace_if(whole.lt(min), !max).replace_if(whole.ge(end), max).replace_if(whole.is_nan(), 0)]
    })[0]
}

/// The integer of type `to` that is nearest to `x`.
pub(crate) fn saturate_integer(b: &mut Builder, to: Type, mut x: Value, from_signed: bool, to_signed: bool) -> Value {
    let (from, max) = (b.ty(x), to.mask() >> u32::from(to_signed));
    if from_signed && (!to_signed || to.bits() < from.bits()) {
        x = b.with_constant(Op::Smax, x, if to_signed { !max } else { 0 });
    }
    if max < from.mask() >> u32::from(from_signed) {
        x = b.with_constant(if from_signed { Op::Smin } else { Op::Umin }, x, max);
    }
    b.emit(if from_signed { Op::Sconvert } else { Op::Uconvert }, to, &[x], 0)
}
