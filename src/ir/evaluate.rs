//! The meaning of the arithmetic operations. The constant folder and the interpreter both use it, and generated code
//! must match it bit for bit. It assumes the default floating-point mode.

use super::{Op, Type};
use half::f16;

/// Whether the only NaN that arithmetic gives is the positive quiet one, as in Arm's default NaN mode. Passing on NaNs
/// as x86 does would cost that back end instructions after every operation.
const HAS_DEFAULT_NAN: bool = cfg!(target_arch = "aarch64");

/// Computes an [`super::Effect::Arithmetic`] operation with result type `ty` and first operand type `from`.
/// Values are zero-extended bits, and missing operands are ignored.
#[inline]
pub fn evaluate(op: Op, ty: Type, from: Type, [a, b, c]: [u64; 3]) -> u64 {
    let width = from.bits();
    let (signed_a, signed_b) = (from.signed(a), from.signed(b));
    let count = b as u32 & (width - 1);
    let sign = 1 << (width - 1);
    let bits = match op {
        Op::Iadd => a.wrapping_add(b),
        Op::Isub => a.wrapping_sub(b),
        Op::Imul => a.wrapping_mul(b),
        Op::Umulhi => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Op::Smulhi => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
        Op::Udiv => unsigned_quotient(a, b),
        Op::Urem => a.wrapping_sub(unsigned_quotient(a, b).wrapping_mul(b)),
        Op::Sdiv => signed_quotient(signed_a, signed_b),
        Op::Srem => a.wrapping_sub(signed_quotient(signed_a, signed_b).wrapping_mul(b)),
        Op::Smin => signed_a.min(signed_b) as u64,
        Op::Smax => signed_a.max(signed_b) as u64,
        Op::Umin => a.min(b),
        Op::Umax => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl => a << count,
        Op::Ushr => a >> count,
        Op::Sshr => (signed_a >> count) as u64,
        Op::Popcount => a.count_ones().into(),
        Op::Clz => (a.leading_zeros() - (64 - width)).into(),
        Op::Ctz => a.trailing_zeros().min(width).into(),
        Op::BitReverse => a.reverse_bits() >> (64 - width),

        Op::MultiplyHalves => (a * b) & 0xffff | ((a >> 16) * (b >> 16)) << 16,
        Op::UmulhiHalves => ((a & 0xffff) * (b & 0xffff)) >> 16 | ((a >> 16) * (b >> 16)) & 0xffff_0000,
        Op::SmaxHalves | Op::Sdot2 => {
            let [[a_low, a_high], [b_low, b_high]] =
                [a, b].map(|word| [0, 16].map(|at| i64::from((word >> at) as i16)));
            (match op {
                Op::Sdot2 => a_low * b_low + a_high * b_high,
                _ => a_low.max(b_low) & 0xffff | a_high.max(b_high) << 16,
            }) as u64
        }
        Op::HighBytes => a >> 8 & 0x00ff_00ff,
        Op::Sdot4 | Op::Udot4 | Op::Sudot4 => {
            let byte = |word: u64, at: u32, is_signed| match (word >> (8 * at)) as u8 {
                byte if is_signed => i64::from(byte.cast_signed()),
                byte => i64::from(byte),
            };
            (0..4).map(|at| byte(a, at, op != Op::Udot4) * byte(b, at, op == Op::Sdot4)).sum::<i64>() as u64
        }

        Op::Ieq => (a == b).into(),
        Op::Ine => (a != b).into(),
        Op::Slt => (signed_a < signed_b).into(),
        Op::Sle => (signed_a <= signed_b).into(),
        Op::Ult => (a < b).into(),
        Op::Ule => (a <= b).into(),
        Op::Feq => (to_f64(from, a) == to_f64(from, b)).into(),
        Op::Fne => (to_f64(from, a) != to_f64(from, b)).into(),
        Op::Flt => (to_f64(from, a) < to_f64(from, b)).into(),
        Op::Fle => (to_f64(from, a) <= to_f64(from, b)).into(),

        Op::Select => [c, b][a as usize],
        Op::Fneg => a ^ sign,
        Op::Fabs => a & !sign,
        Op::Fmin => [b, a][usize::from(to_f64(ty, a) < to_f64(ty, b))],
        Op::Fmax => [b, a][usize::from(to_f64(ty, a) > to_f64(ty, b))],

        Op::Low | Op::Uconvert | Op::Bitcast => a,
        Op::High => a >> 32,
        Op::Pack => a | b << 32,
        Op::Sconvert => signed_a as u64,
        Op::UnpackHalf => convert_float(Type::F16, Type::F32, a & 0xffff),
        Op::PackHalf => convert_float(Type::F32, Type::F16, a),
        Op::Fconvert => convert_float(from, ty, a),
        // Converting through a double would round a 64-bit integer twice. Halves overflow before that matters.
        Op::StoF if ty == Type::F32 => (signed_a as f32).to_bits().into(),
        Op::UtoF if ty == Type::F32 => (a as f32).to_bits().into(),
        Op::StoF => from_f64(ty, signed_a as f64),
        Op::UtoF => from_f64(ty, a as f64),
        Op::FtoS => {
            let limit = if ty == Type::I64 { -(i64::MIN as f64) } else { -f64::from(i32::MIN) };
            let whole = to_f64(from, a).trunc();
            (if whole >= -limit && whole < limit { whole } else { -limit }) as i64 as u64
        }
        Op::FtoU if ty == Type::I64 => to_f64(from, a) as u64,
        Op::FtoU => (to_f64(from, a) as u32).into(),
        _ => float_arithmetic(op, ty, [a, b, c]),
    };
    bits & ty.mask()
}

fn unsigned_quotient(a: u64, b: u64) -> u64 {
    a.checked_div(b).unwrap_or(u64::MAX)
}

fn signed_quotient(a: i64, b: i64) -> u64 {
    let magnitude = unsigned_quotient(a.unsigned_abs(), b.unsigned_abs());
    if (a < 0) == (b < 0) { magnitude } else { magnitude.wrapping_neg() }
}

/// The float operations that round and that propagate NaNs.
fn float_arithmetic(op: Op, ty: Type, args: [u64; 3]) -> u64 {
    macro_rules! compute {
        ($fma:path, $args:expr) => {{
            let [a, b, c] = $args;
            match op {
                Op::Fadd => a + b,
                Op::Fsub => a - b,
                Op::Fmul => a * b,
                Op::Fdiv => a / b,
                Op::Fsqrt => a.sqrt(),
                Op::Ffma => $fma(a, b, c),
                Op::Ffms => $fma(a, b, -c),
                Op::Ffnma => $fma(-a, b, c),
                Op::Floor => a.floor(),
                Op::Ceil => a.ceil(),
                Op::Trunc => a.trunc(),
                Op::RoundEven => a.round_ties_even(),
                _ => unreachable!("{op:?} is not arithmetic"),
            }
        }};
    }
    let result = match ty {
        Type::F64 => compute!(libm::fma, args.map(f64::from_bits)).to_bits(),
        Type::F32 => compute!(libm::fmaf, args.map(|bits| f32::from_bits(bits as u32))).to_bits().into(),
        _ => f16::from_f32_const(compute!(libm::fmaf, args.map(|bits| to_f64(ty, bits) as f32))).to_bits().into(),
    };
    if !is_nan(ty, result) {
        return result;
    }
    // Rust leaves a NaN's bits to the host, so choose them here.
    if HAS_DEFAULT_NAN {
        return default_nan(ty);
    }
    let first_nan = args[..op.info().operands.len()].iter().copied().find(|&bits| is_nan(ty, bits));
    first_nan.unwrap_or(infinity(ty) | 1 << (ty.bits() - 1)) | quiet_bit(ty)
}

const fn infinity(ty: Type) -> u64 {
    ty.mask() >> 1 >> ty.fraction_bits() << ty.fraction_bits()
}

const fn quiet_bit(ty: Type) -> u64 {
    1 << (ty.fraction_bits() - 1)
}

const fn default_nan(ty: Type) -> u64 {
    infinity(ty) | quiet_bit(ty)
}

const fn is_nan(ty: Type, bits: u64) -> bool {
    bits & (ty.mask() >> 1) > infinity(ty)
}

fn convert_float(from: Type, to: Type, bits: u64) -> u64 {
    if from == to {
        return bits;
    }
    if !is_nan(from, bits) {
        return from_f64(to, to_f64(from, bits));
    }
    if HAS_DEFAULT_NAN {
        return default_nan(to);
    }
    let sign = bits >> (from.bits() - 1) << (to.bits() - 1);
    let payload = bits << (64 - from.fraction_bits()) >> (64 - to.fraction_bits());
    sign | default_nan(to) | payload
}

/// The number that the bits of a float of type `ty` stand for.
pub fn to_f64(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).to_f64_const(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the float of type `ty` that is nearest to `number`.
pub fn from_f64(ty: Type, number: f64) -> u64 {
    match ty {
        Type::F16 => {
            // Round to odd on the way through `f32`, which avoids the error of double rounding.
            const DROPPED: u64 = (1 << 29) - 1;
            let bits = number.to_bits();
            let odd = bits & !DROPPED | u64::from(bits & DROPPED != 0) << 29;
            f16::from_f32_const(f64::from_bits(odd) as f32).to_bits().into()
        }
        Type::F32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}
