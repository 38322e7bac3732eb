//! Legalises conversions. All are built from those that the CPU has: between floats and signed 32-bit integers.

use super::narrow::{sign_extend, truncate};
use super::wide::WordPair;
use super::word::sign_mask;
use crate::ir::{Builder, Op, SystemValue, Type, Value, Values};
use smallvec::smallvec;

const SIGN: u64 = 1 << 31;
const TWO_TO_31: f64 = SIGN as f64;
const TWO_TO_32: f64 = 2.0 * TWO_TO_31;

/// Legalises the conversion `op`. `x` and the result are in their legal pieces.
pub(super) fn convert(b: &mut Builder, op: Op, to: Type, from: Type, x: &[Value]) -> Values {
    let is_signed = matches!(op, Op::Sconvert | Op::StoF | Op::FtoS);
    match op {
        Op::Bitcast if to == Type::F64 => smallvec![b.pack(to, x[0], x[1])],
        Op::Bitcast if from == Type::F64 => WordPair::unpack(b, x[0]).into(),
        Op::Bitcast => x.into(),
        _ if to == from => x.into(),
        Op::Fconvert => {
            let float = widen_half(b, from, x[0]);
            smallvec![round_to(b, to, float)]
        }
        Op::StoF | Op::UtoF => smallvec![integer_to_float(b, to, from, x, is_signed)],
        Op::FtoS | Op::FtoU => {
            let float = widen_half(b, from, x[0]);
            float_to_integer(b, to, float, is_signed)
        }
        _ if to.bits() < from.bits() => smallvec![truncate(b, to, x[0])],
        _ => {
            let low = if is_signed { sign_extend(b, from, x[0]) } else { x[0] };
            match to {
                Type::I64 if is_signed => smallvec![low, sign_mask(b, low)],
                Type::I64 => WordPair::zero_extended(b, low).into(),
                _ if is_signed => smallvec![truncate(b, to, low)],
                _ => smallvec![low],
            }
        }
    }
}

fn widen_half(b: &mut Builder, ty: Type, x: Value) -> Value {
    if ty == Type::F16 { b.unpack_half(x) } else { x }
}

/// Rounds to odd: clears the low `dropped` bits, and sets the next bit if any of them was set. A later rounding to at
/// least two bits fewer then has no double-rounding error.
fn round_to_odd(b: &mut Builder, word: Value, dropped: u32) -> Value {
    let mask = (1 << dropped) - 1;
    let lost = b.with_constant(Op::And, word, mask);
    let carried = b.with_constant(Op::Iadd, lost, mask);
    let sticky = b.or(word, carried);
    b.with_constant(Op::And, sticky, !mask)
}

/// Rounds a single or a double to any float type.
fn round_to(b: &mut Builder, to: Type, mut x: Value) -> Value {
    if to != Type::F16 {
        return b.fconvert(to, x);
    }
    if b.ty(x) == Type::F64 {
        let WordPair { low, high } = WordPair::unpack(b, x);
        let low = round_to_odd(b, low, Type::F64.fraction_bits() - Type::F32.fraction_bits());
        x = b.pack(Type::F64, low, high);
    }
    let single = b.fconvert(Type::F32, x);
    b.pack_half(single)
}

fn integer_to_float(b: &mut Builder, to: Type, from: Type, x: &[Value], is_signed: bool) -> Value {
    // Halves overflow long before singles round.
    let via = if to == Type::F16 { Type::F32 } else { to };
    let float = match from {
        Type::I64 if to == Type::F64 => pair_to_double(b, x.into(), is_signed),
        Type::I64 => pair_to_single(b, x.into(), is_signed),
        Type::I32 if !is_signed => unsigned_to_float(b, via, x[0]),
        _ => {
            let word = if is_signed { sign_extend(b, from, x[0]) } else { x[0] };
            b.stof(via, word)
        }
    };
    round_to(b, to, float)
}

/// Whether the instruction that defines `word` guarantees a clear sign bit, so that a signed conversion will do.
fn is_below_2_to_31(b: &Builder, word: Value) -> bool {
    let function = b.function();
    let inst = &function[word];
    match (inst.op, function.args(word).get(1).and_then(|&arg| function.constant(arg))) {
        (Op::And | Op::Umin, Some(constant)) => constant < SIGN,
        (Op::Urem, Some(divisor)) => (1..=SIGN).contains(&divisor),
        (Op::Udiv, Some(divisor)) => divisor > 1,
        (Op::Ushr, Some(count)) => count % 32 != 0,
        (Op::LoadAt, _) => inst.access().bytes < 4,
        _ => inst.is_system(SystemValue::LocalIndex),
    }
}

/// The single or double that is nearest to an unsigned word.
pub(super) fn unsigned_to_float(b: &mut Builder, to: Type, word: Value) -> Value {
    if is_below_2_to_31(b, word) {
        return b.stof(to, word);
    }
    if to == Type::F64 {
        let lowered = b.with_constant(Op::Xor, word, SIGN);
        let double = b.stof(to, lowered);
        return b.with_float(Op::Fadd, double, TWO_TO_31);
    }
    let halves = [b.with_constant(Op::Ushr, word, 16), b.with_constant(Op::And, word, 0xffff)];
    let ([high, low], scale) = (halves.map(|half| b.stof(to, half)), b.float(to, 65536.0));
    b.ffma(high, scale, low)
}

pub(super) fn pair_to_double(b: &mut Builder, x: WordPair, is_signed: bool) -> Value {
    let high = if is_signed { b.stof(Type::F64, x.high) } else { unsigned_to_float(b, Type::F64, x.high) };
    let (scale, low) = (b.float(Type::F64, TWO_TO_32), unsigned_to_float(b, Type::F64, x.low));
    b.ffma(high, scale, low)
}

fn pair_to_single(b: &mut Builder, x: WordPair, is_signed: bool) -> Value {
    // If a double cannot hold the integer exactly, round it to odd first, to avoid double rounding.
    const DROPPED: u32 = 63 - Type::F64.fraction_bits();
    const HIGH_RANGE: u64 = 1 << (32 - DROPPED);
    let centred = if is_signed { b.with_constant(Op::Iadd, x.high, HIGH_RANGE / 2) } else { x.high };
    let (fits, rounded) = (b.with_constant(Op::Ult, centred, HIGH_RANGE), round_to_odd(b, x.low, DROPPED));
    let low = b.select(fits, x.low, rounded);
    let double = pair_to_double(b, WordPair { low, ..x }, is_signed);
    b.fconvert(Type::F32, double)
}

fn float_to_integer(b: &mut Builder, to: Type, x: Value, is_signed: bool) -> Values {
    let x = if is_signed { x } else { b.with_float(Op::Fmax, x, 0.0) };
    if to != Type::I64 {
        let word = match b.ty(x) {
            _ if is_signed => b.ftos(Type::I32, x),
            Type::F64 => saturated_word(b, x),
            _ => single_to_unsigned(b, x),
        };
        return smallvec![truncate(b, to, word)];
    }
    let double = b.fconvert(Type::F64, x);
    let pair = split_double(b, double, is_signed);
    if is_signed {
        // Out of range, the high half is already that of `i64::MIN`.
        let (magnitude, zero) = (b.fabs(double), b.i32(0));
        let fits = b.with_float(Op::Flt, magnitude, TWO_TO_31 * TWO_TO_32);
        return smallvec![b.select(fits, pair.low, zero), pair.high];
    }
    let limit = b.float(Type::F64, TWO_TO_32 * TWO_TO_32);
    let overflows = b.fle(limit, double);
    pair.saturate_if(b, overflows).into()
}

/// Truncates a single that is neither negative nor a NaN, saturating.
fn single_to_unsigned(b: &mut Builder, x: Value) -> Value {
    // From 2^31 on, the first conversion overflows to just the top bit, and the second supplies the other bits.
    let excess = b.with_float(Op::Fsub, x, TWO_TO_31);
    let [small, rest] = [x, excess].map(|float| b.ftos(Type::I32, float));
    let rest = b.with_constant(Op::Smax, rest, 0);
    let (word, limit, all_ones) = (b.or(small, rest), b.float(Type::F32, TWO_TO_32), b.i32(u32::MAX));
    let overflows = b.fle(limit, x);
    b.select(overflows, all_ones, word)
}

/// Truncates a double that is not negative to a `u32`. Overflow and NaN give all ones.
pub(super) fn saturated_word(b: &mut Builder, x: Value) -> Value {
    let capped = b.with_float(Op::Fmin, x, u32::MAX.into());
    let whole = b.trunc(capped);
    whole_to_word(b, whole)
}

/// Converts a double that is an integer in the range of `u32`.
fn whole_to_word(b: &mut Builder, x: Value) -> Value {
    let lowered = b.with_float(Op::Fsub, x, TWO_TO_31);
    let word = b.ftos(Type::I32, lowered);
    b.with_constant(Op::Xor, word, SIGN)
}

/// Truncates a double that is in the range of a 64-bit integer.
pub(super) fn split_double(b: &mut Builder, x: Value, is_signed: bool) -> WordPair {
    let whole = b.trunc(x);
    let scaled = b.with_float(Op::Fmul, whole, 1.0 / TWO_TO_32);
    let (high, scale) = (b.floor(scaled), b.float(Type::F64, TWO_TO_32));
    let low = b.ffnma(high, scale, whole);
    WordPair {
        low: whole_to_word(b, low),
        high: if is_signed { b.ftos(Type::I32, high) } else { whole_to_word(b, high) },
    }
}
