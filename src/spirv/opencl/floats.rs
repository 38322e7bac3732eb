//! OpenCL's math, common and geometric functions.

use super::ScalarFunction::{self, Of1, Of2, Of3};
use super::{Cl, Operands, Result, ScalarClass, Translator, TypeId};
use crate::ir::{Builder, Op, Type, Value, Values, from_f64};
use crate::math::{self, nmax, nmin, precise::*};
use smallvec::smallvec;
use std::f64::consts::{LOG2_10, LOG10_2, PI};

/// The functions whose operands and result share a type, and for which halves may be computed as singles.
fn function(op: Cl) -> Option<ScalarFunction> {
    Some(match op {
        Cl::acos => Of1(|x| atan2(sqrt_one_minus_square(x), x)),
        Cl::acosh => Of1(acosh),
        Cl::acospi => Of1(|x| atan2pi(sqrt_one_minus_square(x), x)),
        Cl::asin => Of1(|x| atan2(x, sqrt_one_minus_square(x))),
        Cl::asinh => Of1(asinh),
        Cl::asinpi => Of1(|x| atan2pi(x, sqrt_one_minus_square(x))),
        Cl::atan => Of1(|x| atan2(x, x.like(1.0))),
        Cl::atan2 => Of2(atan2),
        Cl::atanh => Of1(atanh),
        Cl::atanpi => Of1(|x| atan2pi(x, x.like(1.0))),
        Cl::atan2pi => Of2(atan2pi),
        Cl::cbrt => Of1(cbrt),
        Cl::ceil => Of1(|x| x.ceil()),
        Cl::copysign => Of2(|x, y| x.abs().times_sign_of(y)),
        Cl::cos | Cl::half_cos | Cl::native_cos => Of1(|x| sincos(x)[1]),
        Cl::cosh => Of1(cosh),
        Cl::cospi => Of1(|x| sincospi(x)[1]),
        Cl::erfc => Of1(erfc),
        Cl::erf => Of1(erf),
        Cl::exp | Cl::half_exp | Cl::native_exp => Of1(exp),
        Cl::exp2 | Cl::half_exp2 | Cl::native_exp2 => Of1(exp2),
        Cl::exp10 | Cl::half_exp10 | Cl::native_exp10 => Of1(exp10),
        Cl::expm1 => Of1(expm1),
        Cl::fabs => Of1(|x| x.abs()),
        Cl::fdim => Of2(|x, y| (x - y).replace_if(x.le(y), 0.0)),
        Cl::floor => Of1(|x| x.floor()),
        Cl::fmax => Of2(nmax),
        Cl::fmin => Of2(nmin),
        Cl::fmod => Of2(fmod),
        Cl::hypot => Of2(|x, y| length(&[x, y])),
        Cl::lgamma => Of1(|x| lgamma(x)[0]),
        Cl::log | Cl::half_log | Cl::native_log => Of1(log),
        Cl::log2 | Cl::half_log2 | Cl::native_log2 => Of1(log2),
        Cl::log10 | Cl::half_log10 | Cl::native_log10 => Of1(log10),
        Cl::log1p => Of1(log1p),
        Cl::logb => Of1(logb),
        Cl::maxmag => Of2(|x, y| nmax(x, y).replace_if(x.abs().gt(y.abs()), x).replace_if(y.abs().gt(x.abs()), y)),
        Cl::minmag => Of2(|x, y| nmin(x, y).replace_if(x.abs().lt(y.abs()), x).replace_if(y.abs().lt(x.abs()), y)),
        Cl::pow => Of2(pow),
        Cl::powr | Cl::half_powr | Cl::native_powr => Of2(powr),
        Cl::remainder => Of2(|x, y| remquo(x, y)[0]),
        Cl::rint => Of1(|x| x.round_even()),
        Cl::round => Of1(round),
        Cl::rsqrt | Cl::half_rsqrt | Cl::native_rsqrt => Of1(|x| 1.0 / x.sqrt()),
        Cl::sin | Cl::half_sin | Cl::native_sin => Of1(|x| sincos(x)[0]),
        Cl::sinh => Of1(sinh),
        Cl::sinpi => Of1(|x| sincospi(x)[0]),
        Cl::sqrt | Cl::half_sqrt | Cl::native_sqrt => Of1(|x| x.sqrt()),
        Cl::tan | Cl::half_tan | Cl::native_tan => Of1(tan),
        Cl::tanh => Of1(tanh),
        Cl::tanpi => Of1(tanpi),
        Cl::tgamma => Of1(tgamma),
        Cl::trunc => Of1(|x| x.trunc()),
        Cl::half_divide | Cl::native_divide => Of2(|x, y| x / y),
        Cl::half_recip | Cl::native_recip => Of1(|x| 1.0 / x),
        Cl::fclamp => Of3(|x, low, high| nmin(nmax(x, low), high)),
        Cl::degrees => Of1(|x| x * (180.0 / PI)),
        Cl::radians => Of1(|x| x * (PI / 180.0)),
        Cl::fmax_common => Of2(|x, y| x.at_least(y)),
        Cl::fmin_common => Of2(|x, y| x.at_most(y)),
        Cl::mix => Of3(|x, y, weight| x + (y - x) * weight),
        Cl::step => Of2(|edge, x| x.like(1.0).replace_if(x.lt(edge), 0.0)),
        Cl::smoothstep => Of3(|low, high, x| {
            let t = ((x - low) / (high - low)).at_least(0.0).at_most(1.0);
            t * t * t.mul_add(-2.0, 3.0)
        }),
        Cl::sign => Of1(|x| math::fsign(x).replace_if(x.is_nan(), 0.0)),
        _ => return None,
    })
}

/// Cheaper, less accurate versions of the `native_` and `half_` functions, for singles and halves.
fn native(op: Cl) -> Option<ScalarFunction> {
    Some(match op {
        Cl::native_cos => Of1(math::cos),
        Cl::native_sin => Of1(math::sin),
        Cl::native_tan => Of1(math::tan),
        Cl::native_exp | Cl::half_exp => Of1(math::exp),
        Cl::native_exp2 | Cl::half_exp2 => Of1(math::exp2),
        Cl::native_exp10 => Of1(|x| math::exp2(x * LOG2_10)),
        Cl::native_log | Cl::half_log => Of1(math::log),
        Cl::native_log2 | Cl::half_log2 => Of1(math::log2),
        Cl::native_log10 | Cl::half_log10 => Of1(|x| math::log2(x) * LOG10_2),
        Cl::native_powr => Of2(|x, y| math::exp2(math::log2(x) * y)),
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn float_function(&mut self, op: Cl, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let result =
            self.component(ty, if op == Cl::ilogb { ScalarClass::Exactly(Type::I32) } else { ScalarClass::Float })?;
        let (float, int) = (ScalarClass::Exactly(result), ScalarClass::Exactly(Type::I32));
        let mut run = |classes: &[ScalarClass], each: &dyn Fn(&mut Builder, &[Value]) -> Values| {
            self.componentwise(ty, classes, &mut operands, each)
        };
        let [first, second] = match op {
            _ if let Some(function) = native(op).filter(|_| result != Type::F64).or_else(|| function(op)) => {
                run(&[float; 3][..function.operands()], &|b, x| build_widened(b, x, |x| function.apply(x)))
            }
            // As for any other multiplication and addition, the module's contraction mode decides whether they are
            // fused.
            Cl::mad => run(&[float; 3], &|b, x| {
                let product = b.fmul(x[0], x[1]);
                smallvec![b.fadd(product, x[2])]
            }),
            Cl::fma => run(&[float; 3], &|b, x| build(b, x, |x| Of3(fma).apply(x))),
            Cl::nextafter => run(&[float; 2], &|b, x| build(b, x, |x| Of2(nextafter).apply(x))),
            Cl::pown => run(&[float, int], &|b, x| build_widened(b, x, |x| Of2(pown).apply(x))),
            Cl::rootn => run(&[float, int], &|b, x| build_widened(b, x, |x| Of2(rootn).apply(x))),
            Cl::ldexp => run(&[float, int], &|b, x| smallvec![b.expr([x[0], x[1]], |[x, n]| math::ldexp(x, n))]),
            Cl::ilogb => run(&[ScalarClass::Float], &|b, x| build_widened(b, x, |x| Of1(ilogb).apply(x))),
            Cl::nan => run(&[ScalarClass::Int], &|b, x| {
                let code = b.uconvert(result.as_int(), x[0]);
                let bits = b.with_constant(Op::Or, code, from_f64(result, f64::NAN));
                smallvec![b.bitcast(result, bits)]
            }),
            Cl::fract => run(&[float], &|b, x| build(b, x, |x| fract(x[0]).into())),
            Cl::modf => run(&[float], &|b, x| build(b, x, |x| math::modf(x[0]).into())),
            Cl::frexp => run(&[float], &|b, x| build(b, x, |x| math::frexp(x[0]).into())),
            Cl::sincos => run(&[float], &|b, x| build_widened(b, x, |x| sincos(x[0]).into())),
            Cl::lgamma_r => run(&[float], &|b, x| build_widened(b, x, |x| lgamma(x[0]).into())),
            Cl::remquo => run(&[float; 2], &|b, x| build_widened(b, x, |x| remquo(x[0], x[1]).into())),
            _ => fail!("OpenCL.std instruction {op:?} is not supported"),
        }?;
        if !second.is_empty() {
            let pointer = self.pointer(operands.word()?)?;
            self.store(pointer, &second)?;
        }
        Ok(first)
    }

    pub(super) fn geometric(&mut self, op: Cl, mut operands: Operands) -> Result<Values> {
        let mut args = self.vector(operands.word()?, ScalarClass::Float)?;
        let len = args.len();
        if matches!(op, Cl::cross | Cl::distance | Cl::fast_distance) {
            args.extend(self.vector_of(operands.word()?, self.class_of(&args), len)?);
        }
        ensure!(op != Cl::cross || matches!(len, 3 | 4), "a cross product needs three or four components");
        Ok(build_widened(&mut self.b, &args, |args| {
            let (x, y) = args.split_at(len);
            let difference: Vec<_> =
                if y.is_empty() { x.into() } else { x.iter().zip(y).map(|(&x, &y)| x - y).collect() };
            match op {
                Cl::cross => {
                    let components = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| x[i] * y[j] - x[j] * y[i]);
                    components.into_iter().chain([x[0].like(0.0)]).take(len).collect()
                }
                Cl::length | Cl::distance => vec![length(&difference)],
                Cl::normalize => normalize(x),
                Cl::fast_normalize => fast_normalize(x),
                _ => vec![square_sum(&difference).sqrt()],
            }
        }))
    }
}
