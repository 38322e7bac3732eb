//! Guesses the likely stride of integers that divergence analysis finds varying. The guess affects only speed: code
//! that relies on it tests for the stride at run time.

use super::divergence::Divergence;
use crate::ir::{Effect, Function, Op, PerValue, Type};

/// The stride that each value has in most waves, the exceptions being those in which an index is clamped or wraps
/// around. A uniform divisor or mask that is not constant is assumed to be large.
pub(super) fn likely_strides(function: &Function, divergence: &Divergence, lanes: u32) -> PerValue<Option<u32>> {
    let mut strides = PerValue::new(function, None);
    for value in function.values() {
        let (inst, args) = (&function[value], function.args(value));
        let guess = || {
            let stride = |at: usize| -> Option<u32> { strides[*args.get(at)?] };
            if inst.effect() != Effect::Arithmetic || !matches!(inst.ty, Type::I32 | Type::Bool) {
                return None;
            }
            let (a, b) = (stride(0)?, if args.len() > 1 { stride(1)? } else { 0 });
            let constant = args.get(1).and_then(|&arg| function.constant(arg)).map(|bits| bits as u32);
            let spans_wave = |period: fn(u32) -> u32| constant.is_none_or(|it| period(it) >= a.saturating_mul(lanes));
            match inst.op {
                Op::Select => Some(b.max(stride(2)?)),
                _ if inst.ty == Type::Bool || (a, b) == (0, 0) => Some(0),
                Op::Iadd | Op::Or | Op::Xor => Some(a.wrapping_add(b)),
                Op::Isub => Some(a.wrapping_sub(b)),
                Op::Shl => Some(a.wrapping_shl(constant?)),
                Op::Imul => Some(a.wrapping_mul(constant?)),
                Op::Smin | Op::Smax | Op::Umin | Op::Umax => Some(a.max(b)),
                Op::Udiv | Op::Sdiv if b == 0 && spans_wave(|divisor| divisor) => Some(0),
                Op::Ushr | Op::Sshr if b == 0 && spans_wave(|count| 1 << (count % 32)) => Some(0),
                Op::Urem | Op::Srem if b == 0 && spans_wave(|divisor| divisor) => Some(a),
                Op::And if a.min(b) == 0 && spans_wave(|mask| 1 << mask.trailing_ones().min(31)) => Some(a.max(b)),
                Op::And if b == 0 && spans_wave(|mask| mask & mask.wrapping_neg()) => Some(0),
                _ => None,
            }
        };
        strides[value] = divergence.shape(value).stride().or_else(guess);
    }
    strides
}
