//! Finds what each float may be. The IR's minimum, maximum and conversion to a signed integer differ from Arm's only
//! for NaNs, zeros and overflow, so each is one instruction where those can be ruled out.

use crate::ir::{Function, Op, PerValue, Type, to_f64};

/// The NaNs that a value may be. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Nans {
    None,
    /// The one that arithmetic makes.
    Default,
    Quiet,
    Any,
}

/// A value is between `min` and `max`, or one of `nans`.
#[derive(Clone, Copy, Debug)]
pub(super) struct FloatRange {
    pub min: f64,
    pub max: f64,
    pub nans: Nans,
}

impl FloatRange {
    const fn unbounded(nans: Nans) -> Self {
        Self { min: f64::NEG_INFINITY, max: f64::INFINITY, nans }
    }

    /// The result of arithmetic whose exact magnitude is at most `limit`, which is a NaN or infinite if it is unknown.
    fn rounded(limit: f64) -> Self {
        let max = limit * (1.0 + f64::from(f32::EPSILON)) + f64::from(f32::MIN_POSITIVE);
        if max < f32::MAX.into() { Self { min: -max, max, nans: Nans::None } } else { Self::unbounded(Nans::Default) }
    }

    fn magnitude(self) -> f64 {
        if self.nans == Nans::None { self.min.abs().max(self.max.abs()) } else { f64::NAN }
    }

    pub fn may_be_zero(self) -> bool {
        self.min <= 0.0 && self.max >= 0.0
    }
}

pub(super) fn float_ranges(function: &Function) -> PerValue<FloatRange> {
    let mut ranges = PerValue::new(function, FloatRange::unbounded(Nans::Any));
    for value in function.values().filter(|&value| function[value].ty.is_float()) {
        let (inst, args) = (&function[value], function.args(value));
        let arg = |at: usize| -> FloatRange { ranges[args[at]] };
        let range = match inst.op {
            Op::Const
                if let number = to_f64(inst.ty, inst.imm)
                    && !number.is_nan() =>
            {
                FloatRange { min: number, max: number, nans: Nans::None }
            }
            // These give their second operand if the first is a NaN.
            Op::Fmin => FloatRange { min: arg(0).min.min(arg(1).min), ..arg(1) },
            Op::Fmax => FloatRange { max: arg(0).max.max(arg(1).max), ..arg(1) },
            Op::Select => {
                let (yes, no) = (arg(1), arg(2));
                FloatRange { min: yes.min.min(no.min), max: yes.max.max(no.max), nans: yes.nans.max(no.nans) }
            }
            Op::Fneg => {
                let nans = if arg(0).nans == Nans::Default { Nans::Quiet } else { arg(0).nans };
                FloatRange { min: -arg(0).max, max: -arg(0).min, nans }
            }
            Op::Fabs => FloatRange { min: 0.0, max: arg(0).min.abs().max(arg(0).max.abs()), ..arg(0) },
            Op::Floor | Op::Ceil | Op::Trunc | Op::RoundEven => {
                FloatRange { min: arg(0).min.floor(), max: arg(0).max.ceil(), nans: arg(0).nans.min(Nans::Default) }
            }
            Op::Fadd | Op::Fsub => FloatRange::rounded(arg(0).magnitude() + arg(1).magnitude()),
            Op::Fmul => FloatRange::rounded(arg(0).magnitude() * arg(1).magnitude()),
            Op::Ffma | Op::Ffms | Op::Ffnma => {
                FloatRange::rounded(arg(0).magnitude() * arg(1).magnitude() + arg(2).magnitude())
            }
            Op::StoF | Op::UtoF => {
                let kept = function.matches_constant(args[0], Op::And).map_or(Type::I32.mask(), |(_, kept)| kept);
                FloatRange::rounded(kept as f64)
            }
            Op::Fdiv | Op::Fsqrt | Op::Fconvert | Op::UnpackHalf => FloatRange::unbounded(Nans::Default),
            _ => continue,
        };
        ranges[value] = range;
    }
    ranges
}
