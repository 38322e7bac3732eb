//! Translates the GLSL.std.450 extended instructions. The elementary functions come from [`crate::math`].

use super::Result;
use super::linear_algebra::{dot, scale};
use super::reader::Operands;
use super::translator::Translator;
use super::types::TypeId;
use super::values::ScalarClass::{Float, Int};
use crate::ir::{Builder, Expr, ExprBuilder, Op, Type, Value, Values};
use crate::math::{self, BinaryFn, UnaryFn};
use smallvec::smallvec;
use spirv::GlslStd450Op as Glsl;
use std::f64::consts::PI;

/// The functions of one float, with whether Vulkan allows them on doubles.
fn unary(op: Glsl) -> Option<(UnaryFn, bool)> {
    Some(match op {
        Glsl::Round | Glsl::RoundEven => (|x| x.round_even(), true),
        Glsl::Trunc => (|x| x.trunc(), true),
        Glsl::Floor => (|x| x.floor(), true),
        Glsl::Ceil => (|x| x.ceil(), true),
        Glsl::FAbs => (|x| x.abs(), true),
        Glsl::Sqrt => (|x| x.sqrt(), true),
        Glsl::FSign => (math::fsign, true),
        Glsl::Fract => (math::fract, true),
        Glsl::InverseSqrt => (math::inverse_sqrt, true),
        Glsl::Radians => (|x| x * (PI / 180.0), false),
        Glsl::Degrees => (|x| x * (180.0 / PI), false),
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
            return self.map_expr(operands, Float, &|[x]| function(x));
        }
        // The `N` forms differ only in that they order signed zeros, which costs more.
        let op = match op {
            _ if !self.modes.fast_math.keeps_signed_zeros() => op,
            Glsl::FMin => Glsl::NMin,
            Glsl::FMax => Glsl::NMax,
            Glsl::FClamp => Glsl::NClamp,
            _ => op,
        };
        match op {
            Glsl::Atan2 | Glsl::Pow => {
                self.refuse_doubles(op, operands)?;
                let function: BinaryFn = if op == Glsl::Pow { math::pow } else { math::atan2 };
                self.map_expr(operands, Float, &|[x, y]| function(x, y))
            }
            Glsl::FMin => self.map_expr(operands, Float, &|[x, y]| math::min_number(x, y)),
            Glsl::FMax => self.map_expr(operands, Float, &|[x, y]| math::max_number(x, y)),
            Glsl::NMin => self.map_expr(operands, Float, &|[x, y]| math::nmin(x, y)),
            Glsl::NMax => self.map_expr(operands, Float, &|[x, y]| math::nmax(x, y)),
            Glsl::UMin => self.map(operands, Int, &|b, [x, y]| b.umin(x, y)),
            Glsl::UMax => self.map(operands, Int, &|b, [x, y]| b.umax(x, y)),
            Glsl::SMin => self.map(operands, Int, &|b, [x, y]| b.smin(x, y)),
            Glsl::SMax => self.map(operands, Int, &|b, [x, y]| b.smax(x, y)),
            Glsl::FClamp => {
                self.map_expr(operands, Float, &|[x, low, high]| math::min_number(math::max_number(x, low), high))
            }
            Glsl::NClamp => self.map_expr(operands, Float, &|[x, low, high]| math::nmin(math::nmax(x, low), high)),
            Glsl::UClamp => self.map_expr(operands, Int, &|[x, low, high]| x.binary(Op::Umax, low).unsigned_min(high)),
            Glsl::SClamp => self.map_expr(operands, Int, &|[x, low, high]| x.clamp(low, high)),
            Glsl::Fma => self.map(operands, Float, &|b, [x, y, z]| b.ffma(x, y, z)),
            Glsl::FMix => self.map(operands, Float, &mix),
            Glsl::Step => self.map_expr(operands, Float, &|[edge, x]| x.like(1.0).replace_if(x.lt(edge), 0.0)),
            Glsl::SmoothStep => self.map_expr(operands, Float, &|[low, high, x]| {
                let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
                t * t * (3.0 - t * 2.0)
            }),
            Glsl::SAbs => self.map_expr(operands, Int, &|[x]| x.max(-x)),
            Glsl::SSign => self.map_expr(operands, Int, &|[x]| x.clamp(-1, 1)),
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
                Ok(x.iter().zip(exponents).map(|(&x, n)| self.b.expr([x, n], |[x, n]| math::ldexp(x, n))).collect())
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
        let pointer = matches!(op, Glsl::Modf | Glsl::Frexp).then(|| self.pointer(operands.word()?)).transpose()?;
        let (mut first, second): (Values, Values) = if matches!(op, Glsl::Modf | Glsl::ModfStruct) {
            x.iter().map(|&x| split(&mut self.b, x, math::modf)).unzip()
        } else {
            let holder = self.scalar_types(pointer.map_or(ty, |pointer| pointer.pointee))?;
            let Some(&int) = holder.last().filter(|ty| ty.is_int()) else { fail!("an exponent must be an integer") };
            let pairs = x.iter().map(|&x| {
                let (significand, exponent) = split(&mut self.b, x, math::frexp);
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
                let factor = b.expr([square], |[square]| math::inverse_sqrt(square));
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

/// The two parts into which `function` takes `x`.
fn split(b: &mut Builder, x: Value, function: fn(Expr) -> [Expr; 2]) -> (Value, Value) {
    ExprBuilder::with(b, |code| function(code.wrap(x)).map(|part| part.value).into())
}

/// `number - x`.
fn subtract_from(b: &mut Builder, number: f64, x: Value) -> Value {
    let constant = b.float(b.ty(x), number);
    b.fsub(constant, x)
}

fn mix(b: &mut Builder, [x, y, weight]: [Value; 3]) -> Value {
    let rest = subtract_from(b, 1.0, weight);
    dot(b, &[x, y], &[rest, weight])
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
