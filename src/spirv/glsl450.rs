//! Translates the GLSL.std.450 extended instructions. The elementary functions come from [`crate::math`].

use super::Result;
use super::alu::negate;
use super::linear_algebra::{dot, scale};
use super::reader::Operands;
use super::translator::Translator;
use super::types::TypeId;
use super::values::ScalarClass::{Float, Int};
use crate::ir::{Builder, Op, Type, Value, Values};
use crate::math;
use smallvec::smallvec;
use spirv::GlslStd450Op as Glsl;
use std::f64::consts::PI;

type UnaryFn = fn(&mut Builder, Value) -> Value;
type BinaryFn = fn(&mut Builder, Value, Value) -> Value;

/// The functions of one float, with whether Vulkan allows them on doubles.
fn unary(op: Glsl) -> Option<(UnaryFn, bool)> {
    Some(match op {
        Glsl::Round | Glsl::RoundEven => (Builder::round_even, true),
        Glsl::Trunc => (Builder::trunc, true),
        Glsl::Floor => (Builder::floor, true),
        Glsl::Ceil => (Builder::ceil, true),
        Glsl::FAbs => (Builder::fabs, true),
        Glsl::Sqrt => (Builder::fsqrt, true),
        Glsl::FSign => (math::fsign, true),
        Glsl::Fract => (math::fract, true),
        Glsl::InverseSqrt => (math::inverse_sqrt, true),
        Glsl::Radians => (|b, x| b.with_float(Op::Fmul, x, PI / 180.0), false),
        Glsl::Degrees => (|b, x| b.with_float(Op::Fmul, x, 180.0 / PI), false),
        Glsl::Sin => (math::sin, false),
        Glsl::Cos => (math::cos, false),
        Glsl::Tan => (math::tan, false),
        Glsl::Asin => (math::asin, false),
        Glsl::Acos => (math::acos, false),
        Glsl::Atan => (math::atan, false),
        Glsl::Sinh => (math::sinh, false),
        Glsl::Cosh => (math::cosh, false),
        Glsl::Tanh => (math::tanh, false),
        Glsl::Asinh => (math::asinh, false),
        Glsl::Acosh => (math::acosh, false),
        Glsl::Atanh => (math::atanh, false),
        Glsl::Exp => (math::exp, false),
        Glsl::Exp2 => (math::exp2, false),
        Glsl::Log => (math::log, false),
        Glsl::Log2 => (math::log2, false),
        _ => return None,
    })
}

impl Translator<'_> {
    pub fn glsl450(&mut self, op: Glsl, ty: TypeId, mut operands: Operands) -> Result<Values> {
        if let Some((function, takes_doubles)) = unary(op) {
            if !takes_doubles {
                self.refuse_doubles(op, operands)?;
            }
            return self.map(operands, Float, &|b, [x]| function(b, x));
        }
        let clamp = |min: BinaryFn, max: BinaryFn| {
            move |b: &mut Builder, [x, low, high]: [Value; 3]| {
                let raised = max(b, x, low);
                min(b, raised, high)
            }
        };
        match op {
            Glsl::Atan2 | Glsl::Pow => {
                self.refuse_doubles(op, operands)?;
                let function: BinaryFn = if op == Glsl::Pow { math::pow } else { math::atan2 };
                self.map(operands, Float, &|b, [x, y]| function(b, x, y))
            }
            Glsl::FMin => self.map(operands, Float, &|b, [x, y]| math::min_number(b, x, y)),
            Glsl::FMax => self.map(operands, Float, &|b, [x, y]| math::max_number(b, x, y)),
            Glsl::NMin => self.map(operands, Float, &|b, [x, y]| math::nmin(b, x, y)),
            Glsl::NMax => self.map(operands, Float, &|b, [x, y]| math::nmax(b, x, y)),
            Glsl::UMin => self.map(operands, Int, &|b, [x, y]| b.umin(x, y)),
            Glsl::UMax => self.map(operands, Int, &|b, [x, y]| b.umax(x, y)),
            Glsl::SMin => self.map(operands, Int, &|b, [x, y]| b.smin(x, y)),
            Glsl::SMax => self.map(operands, Int, &|b, [x, y]| b.smax(x, y)),
            Glsl::FClamp => self.map(operands, Float, &clamp(math::min_number, math::max_number)),
            Glsl::NClamp => self.map(operands, Float, &clamp(math::nmin, math::nmax)),
            Glsl::UClamp => self.map(operands, Int, &clamp(Builder::umin, Builder::umax)),
            Glsl::SClamp => self.map(operands, Int, &clamp(Builder::smin, Builder::smax)),
            Glsl::Fma => self.map(operands, Float, &|b, [x, y, z]| b.ffma(x, y, z)),
            Glsl::FMix => self.map(operands, Float, &mix),
            Glsl::Step => self.map(operands, Float, &step),
            Glsl::SmoothStep => self.map(operands, Float, &smooth_step),
            Glsl::SAbs => self.map(operands, Int, &|b, [x]| {
                let negated = negate(b, x);
                b.smax(x, negated)
            }),
            Glsl::SSign => self.map(operands, Int, &|b, [x]| {
                let raised = b.with_constant(Op::Smax, x, u64::MAX);
                b.with_constant(Op::Smin, raised, 1)
            }),
            Glsl::FindILsb | Glsl::FindSMsb | Glsl::FindUMsb => {
                let to = self.component(ty, Int)?;
                self.map(operands, Int, &|b, [x]| {
                    let index = find_bit(b, op, x);
                    b.sconvert(to, index)
                })
            }
            Glsl::Ldexp => {
                let x = self.vector(operands.word()?, Float)?;
                let exponents = self.vector_of(operands.word()?, Int, x.len())?;
                Ok(x.iter().zip(exponents).map(|(&x, exponent)| math::ldexp(&mut self.b, x, exponent)).collect())
            }
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => self.decompose(op, ty, operands),
            Glsl::Determinant => Ok(smallvec![self.square_matrix(operands.word()?)?.determinant(&mut self.b)]),
            Glsl::MatrixInverse => Ok(self.square_matrix(operands.word()?)?.inverse(&mut self.b)),
            _ if (Glsl::PackSnorm4x8..=Glsl::UnpackDouble2x32).contains(&op) => self.packing(op, operands.word()?),
            _ if (Glsl::Length..=Glsl::Refract).contains(&op) => self.geometry(op, operands),
            _ if (Glsl::InterpolateAtCentroid..=Glsl::InterpolateAtOffset).contains(&op) => {
                self.interpolate(op, operands)
            }
            _ => fail!("GLSL.std.450 instruction {op:?} is not supported"),
        }
    }

    fn refuse_doubles(&self, op: Glsl, mut operands: Operands) -> Result<()> {
        ensure!(self.component(self.type_of(operands.word()?)?, Float)? != Type::F64, "{op:?} does not take doubles");
        Ok(())
    }

    /// `Modf`, `Frexp` and their `Struct` forms, whose second result goes through a pointer or into a struct's member.
    fn decompose(&mut self, op: Glsl, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let x = self.vector(operands.word()?, Float)?;
        let pointer = if matches!(op, Glsl::Modf | Glsl::Frexp) { Some(self.pointer(operands.word()?)?) } else { None };
        let (mut first, second): (Values, Values) = if matches!(op, Glsl::Modf | Glsl::ModfStruct) {
            x.iter().map(|&x| math::modf(&mut self.b, x)).unzip()
        } else {
            let holder = self.scalar_types(pointer.map_or(ty, |pointer| pointer.pointee))?;
            let Some(&int) = holder.last().filter(|ty| ty.is_int()) else { fail!("an exponent must be an integer") };
            let pairs = x.iter().map(|&x| {
                let (significand, exponent) = math::frexp(&mut self.b, x);
                (significand, self.b.sconvert(int, exponent))
            });
            pairs.unzip()
        };
        match pointer {
            Some(pointer) => self.store(pointer, &second)?,
            None => first.extend(second),
        }
        Ok(first)
    }

    fn geometry(&mut self, op: Glsl, mut operands: Operands) -> Result<Values> {
        Ok(match op {
            Glsl::Length => {
                let [x] = self.vectors(&mut operands, Float)?;
                smallvec![length(&mut self.b, &x)]
            }
            Glsl::Distance => {
                let difference = self.map(operands, Float, &|b, [x, y]| b.fsub(x, y))?;
                smallvec![length(&mut self.b, &difference)]
            }
            Glsl::Normalize => {
                let ([x], b) = (self.vectors(&mut operands, Float)?, &mut self.b);
                let square = dot(b, &x, &x);
                let factor = math::inverse_sqrt(b, square);
                scale(b, &x, factor)
            }
            Glsl::Cross => {
                let ([x, y], b) = (self.vectors(&mut operands, Float)?, &mut self.b);
                ensure!(x.len() == 3, "a cross product needs three components");
                let components = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| {
                    let (plus, minus) = (b.fmul(x[i], y[j]), b.fmul(y[i], x[j]));
                    b.fsub(plus, minus)
                });
                Values::from_slice(&components)
            }
            Glsl::FaceForward => {
                let ([normal, incident, reference], b) = (self.vectors(&mut operands, Float)?, &mut self.b);
                let cosine = dot(b, &reference, &incident);
                let faces = b.with_constant(Op::Flt, cosine, 0);
                let turned: Values = normal.iter().map(|&x| b.fneg(x)).collect();
                normal.iter().zip(turned).map(|(&x, turned)| b.select(faces, x, turned)).collect()
            }
            Glsl::Reflect => {
                let ([incident, normal], b) = (self.vectors(&mut operands, Float)?, &mut self.b);
                let cosine = dot(b, &normal, &incident);
                let twice = b.fadd(cosine, cosine);
                incident.iter().zip(scale(b, &normal, twice)).map(|(&x, along)| b.fsub(x, along)).collect()
            }
            _ => {
                let [incident, normal] = self.vectors(&mut operands, Float)?;
                let eta = self.scalar(operands.word()?, Float)?;
                refract(&mut self.b, &incident, &normal, eta)
            }
        })
    }
}

/// `number - x`.
fn subtract_from(b: &mut Builder, number: f64, x: Value) -> Value {
    let constant = b.float(b.ty(x), number);
    b.fsub(constant, x)
}

/// `x` clamped to the range from `low` to one. A NaN becomes `low`.
pub fn saturate(b: &mut Builder, x: Value, low: f64) -> Value {
    let raised = b.with_float(Op::Fmax, x, low);
    b.with_float(Op::Fmin, raised, 1.0)
}

fn mix(b: &mut Builder, [x, y, weight]: [Value; 3]) -> Value {
    let rest = subtract_from(b, 1.0, weight);
    dot(b, &[x, y], &[rest, weight])
}

fn step(b: &mut Builder, [edge, x]: [Value; 2]) -> Value {
    let (below, [zero, one]) = (b.flt(x, edge), [0.0, 1.0].map(|number| b.float(b.ty(x), number)));
    b.select(below, zero, one)
}

fn smooth_step(b: &mut Builder, [low, high, x]: [Value; 3]) -> Value {
    let (part, whole) = (b.fsub(x, low), b.fsub(high, low));
    let ratio = b.fdiv(part, whole);
    let t = saturate(b, ratio, 0.0);
    let (square, twice) = (b.fmul(t, t), b.with_float(Op::Fmul, t, 2.0));
    let rest = subtract_from(b, 3.0, twice);
    b.fmul(square, rest)
}

fn length(b: &mut Builder, x: &[Value]) -> Value {
    if let &[x] = x {
        return b.fabs(x);
    }
    let square = dot(b, x, x);
    b.fsqrt(square)
}

fn refract(b: &mut Builder, incident: &[Value], normal: &[Value], eta: Value) -> Values {
    let ty = b.ty(incident[0]);
    let (eta, cosine, zero) = (b.fconvert(ty, eta), dot(b, normal, incident), b.constant(ty, 0));
    let (eta_squared, cosine_squared) = (b.fmul(eta, eta), b.fmul(cosine, cosine));
    let sine_squared = subtract_from(b, 1.0, cosine_squared);
    let bent = b.fmul(eta_squared, sine_squared);
    let k = subtract_from(b, 1.0, bent);
    let (reflects, root, scaled) = (b.flt(k, zero), b.fsqrt(k), b.fmul(eta, cosine));
    let along = b.fadd(scaled, root);
    let components = scale(b, incident, eta).into_iter().zip(scale(b, normal, along)).map(|(x, y)| {
        let refracted = b.fsub(x, y);
        b.select(reflects, zero, refracted)
    });
    components.collect()
}

/// `FindILsb`, `FindSMsb` or `FindUMsb`: the index of the bit, or -1 if there is none.
pub fn find_bit(b: &mut Builder, op: Glsl, mut x: Value) -> Value {
    let ty = b.ty(x);
    let top = b.constant(ty, (ty.bits() - 1).into());
    if op == Glsl::FindILsb {
        let (index, none, missing) = (b.ctz(x), b.with_constant(Op::Ieq, x, 0), b.constant(ty, u64::MAX));
        return b.select(none, missing, index);
    }
    if op == Glsl::FindSMsb {
        let sign = b.sshr(x, top);
        x = b.xor(x, sign);
    }
    let zeros = b.clz(x);
    b.isub(top, zeros)
}
