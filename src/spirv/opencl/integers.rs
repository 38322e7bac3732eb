//! OpenCL's integer functions.

use super::ScalarFunction::{self, Of1, Of2, Of3};
use super::{Cl, Operands, Result, ScalarClass, Translator, TypeId};
use crate::ir::{Builder, Expr, Op, Value, Values};
use crate::math::precise::build;
use crate::spirv::alu::saturating_add;

/// All ones where `x` is negative, else zero.
fn sign_mask(x: Expr) -> Expr {
    x.signed_shr(i64::from(x.ty().bits() - 1))
}

/// The value to saturate to: the minimum signed integer where `x` is negative, else the maximum.
fn extreme(x: Expr) -> Expr {
    sign_mask(x) ^ (x.ty().mask() >> 1) as i64
}

fn signed_mad_sat<'c>(x: Expr<'c>, y: Expr<'c>, z: Expr<'c>) -> Expr<'c> {
    let (low, high) = (x * y + z, x.binary(Op::Smulhi, y) + sign_mask(z));
    let high = high.replace_if(low.unsigned_lt(z), high + 1);
    low.replace_if(high.ne(sign_mask(low)), extreme(high))
}

fn function(op: Cl) -> Option<ScalarFunction> {
    Some(match op {
        Cl::s_abs => Of1(|x| x.max(-x)),
        Cl::u_abs => Of1(|x| x),
        Cl::s_abs_diff => Of2(|x, y| x.max(y) - x.min(y)),
        Cl::u_abs_diff => Of2(|x, y| x.binary(Op::Umax, y) - x.binary(Op::Umin, y)),
        Cl::s_add_sat => Of2(|x, y| x.code.wrap(x.code.build(|b| saturating_add(b, true, x.value, y.value)))),
        Cl::u_add_sat => Of2(|x, y| x.code.wrap(x.code.build(|b| saturating_add(b, false, x.value, y.value)))),
        Cl::s_sub_sat => Of2(|x, y| (x - y).replace_if(((x ^ y) & (x ^ (x - y))).lt(0), extreme(x))),
        Cl::u_sub_sat => Of2(|x, y| x.binary(Op::Umax, y) - y),
        Cl::s_hadd => Of2(|x, y| (x & y) + (x ^ y).signed_shr(1)),
        Cl::u_hadd => Of2(|x, y| (x & y) + ((x ^ y) >> 1)),
        Cl::s_rhadd => Of2(|x, y| (x | y) - (x ^ y).signed_shr(1)),
        Cl::u_rhadd => Of2(|x, y| (x | y) - ((x ^ y) >> 1)),
        Cl::s_clamp => Of3(|x, low, high| x.max(low).min(high)),
        Cl::u_clamp => Of3(|x, low, high| x.binary(Op::Umax, low).binary(Op::Umin, high)),
        Cl::clz => Of1(|x| x.apply(Op::Clz)),
        Cl::ctz => Of1(|x| x.apply(Op::Ctz)),
        Cl::popcount => Of1(|x| x.apply(Op::Popcount)),
        Cl::s_mul_hi => Of2(|x, y| x.binary(Op::Smulhi, y)),
        Cl::u_mul_hi => Of2(|x, y| x.binary(Op::Umulhi, y)),
        Cl::s_mad_hi => Of3(|x, y, z| x.binary(Op::Smulhi, y) + z),
        Cl::u_mad_hi => Of3(|x, y, z| x.binary(Op::Umulhi, y) + z),
        Cl::s_mad_sat => Of3(signed_mad_sat),
        Cl::u_mad_sat => {
            Of3(|x, y, z| (x * y + z).replace_if(x.binary(Op::Umulhi, y).ne(0) | (x * y + z).unsigned_lt(z), -1))
        }
        Cl::s_max => Of2(|x, y| x.max(y)),
        Cl::s_min => Of2(|x, y| x.min(y)),
        Cl::u_max => Of2(|x, y| x.binary(Op::Umax, y)),
        Cl::u_min => Of2(|x, y| x.binary(Op::Umin, y)),
        Cl::rotate => Of2(|x, count| x << count | x >> -count),
        // The result is implementation-defined for operands of more than 24 bits, so a full multiplication will do.
        Cl::s_mul24 | Cl::u_mul24 => Of2(|x, y| x * y),
        Cl::s_mad24 | Cl::u_mad24 => Of3(|x, y, z| x * y + z),
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn integer_function(&mut self, op: Cl, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let result = self.component(ty, ScalarClass::Int)?;
        let (class, function) = match function(op) {
            Some(function) => (ScalarClass::Exactly(result), function),
            // Only `upsample` remains. Its operands are widened below.
            None => (ScalarClass::Int, Of2(|high, low| high << i64::from(high.ty().bits() / 2) | low)),
        };
        let each = |b: &mut Builder, args: &[Value]| {
            let args: Values = args.iter().map(|&arg| b.uconvert(result, arg)).collect();
            build(b, &args, |x| function.apply(x))
        };
        self.componentwise(ty, &[class; 3][..function.operands()], &mut operands, &each).map(|[result, _]| result)
    }
}
