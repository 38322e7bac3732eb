//! Translates conversions and bit casts.

use super::reader::Operands;
use super::translator::Translator;
use super::types::{TypeId, TypeKind};
use super::values::ScalarClass;
use super::{Result, bfloat16};
use crate::ir::{Builder, Mode, Op, Type, Value, Values};
use crate::math;
use smallvec::smallvec;
use spirv::{FPRoundingMode, Op as Spv};

/// A device address: the only IR pointer whose bits a shader may see.
const ADDRESS: Type = Type::Ptr(Mode::Global);

impl Translator<'_> {
    pub fn convert(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Values> {
        match op {
            Spv::QuantizeToF16 => {
                self.map_expr(operands, ScalarClass::Exactly(Type::F32), &|[x]| math::quantize_to_f16(x))
            }
            Spv::ConvertPtrToU => {
                let id = operands.word()?;
                let (from, pointer) = (self.bits_type(self.type_of(id)?), self.pointer(id)?.value);
                let Ok(from) = from else { fail!("only a physical pointer has an address") };
                let address = self.b.bitcast(from.as_int(), pointer);
                Ok(smallvec![self.b.uconvert(self.component(ty, ScalarClass::Int)?, address)])
            }
            Spv::ConvertUToPtr => {
                let (number, to) = (self.scalar(operands.word()?, ScalarClass::Int)?, self.bits_type(ty)?);
                let address = self.b.uconvert(to.as_int(), number);
                Ok(smallvec![self.b.bitcast(to, address)])
            }
            Spv::PtrCastToGeneric | Spv::GenericCastToPtr | Spv::GenericCastToPtrExplicit => {
                Ok(smallvec![self.generic_pointer(op, operands)?])
            }
            Spv::Bitcast => {
                let operand = operands.word()?;
                let (from, to) = (self.bits_type(self.type_of(operand)?)?, self.bits_type(ty)?);
                let values = self.value(operand)?;
                let same_size = from.bits() * values.len() as u32 == to.bits() * self.types[ty].scalars;
                ensure!(same_size, "the operand and the result have different sizes");
                Ok(bitcast_vector(&mut self.b, &values, to))
            }
            _ => self.convert_number(op, ty, operands, None, false),
        }
    }

    pub fn convert_number(
        &mut self,
        op: Spv,
        ty: TypeId,
        operands: Operands,
        rounding: Option<FPRoundingMode>,
        saturates: bool,
    ) -> Result<Values> {
        let is_signed = matches!(op, Spv::ConvertFToS | Spv::ConvertSToF | Spv::SConvert | Spv::SatConvertSToU);
        let (from, to) = match op {
            Spv::ConvertFToU | Spv::ConvertFToS => (ScalarClass::Float, ScalarClass::Int),
            Spv::ConvertSToF | Spv::ConvertUToF => (ScalarClass::Int, ScalarClass::Float),
            Spv::UConvert | Spv::SConvert | Spv::SatConvertSToU | Spv::SatConvertUToS => {
                (ScalarClass::Int, ScalarClass::Int)
            }
            Spv::FConvert => (ScalarClass::Float, ScalarClass::Float),
            _ => fail!("the instruction is not supported"),
        };
        // A `bfloat16` is converted by way of a single.
        let widens = matches!(from, ScalarClass::Float) && self.is_bfloat16(operands.clone().word()?)?;
        let narrows = matches!(to, ScalarClass::Float) && self.types[ty].is_bfloat16;
        let to = if narrows { Type::F32 } else { self.component(ty, to)? };
        let nearest = rounding.unwrap_or(FPRoundingMode::RTE);
        self.map_expr(operands, if widens { ScalarClass::Int } else { from }, &|[x]| {
            let x = if widens { bfloat16::widen(x) } else { x };
            let converted = match op {
                Spv::ConvertFToU | Spv::ConvertFToS => math::float_to_integer(x, to, is_signed, rounding, saturates),
                Spv::ConvertSToF | Spv::ConvertUToF => math::integer_to_float(x, to, is_signed, nearest),
                Spv::FConvert => math::convert_rounded(x, to, nearest),
                Spv::SatConvertSToU | Spv::SatConvertUToS => math::saturate_integer(x, to, is_signed, !is_signed),
                _ if saturates => math::saturate_integer(x, to, is_signed, is_signed),
                _ => x.unary(if is_signed { Op::Sconvert } else { Op::Uconvert }, to),
            };
            if narrows { bfloat16::narrow(converted, nearest) } else { converted }
        })
    }

    /// The scalar type of one side of a bit cast.
    fn bits_type(&self, ty: TypeId) -> Result<Type> {
        let scalar = match self.types[ty].kind {
            TypeKind::Pointer(pointer) => pointer.ir,
            _ => self.component(ty, ScalarClass::Any)?,
        };
        ensure!(
            scalar.is_int() || scalar.is_float() || scalar == ADDRESS,
            "only numbers and physical pointers have bits"
        );
        Ok(scalar)
    }
}

/// Reinterprets the bits of `values`, lowest first, as values of type `to`. The sizes must divide evenly.
pub fn bitcast_vector(b: &mut Builder, values: &[Value], to: Type) -> Values {
    let from = b.ty(values[0]);
    if from.bits() > to.bits() {
        return values.iter().flat_map(|&value| split(b, value, to)).collect();
    }
    values.chunks((to.bits() / from.bits()) as usize).map(|pieces| join(b, pieces, to)).collect()
}

fn split(b: &mut Builder, value: Value, to: Type) -> Values {
    let from = b.ty(value);
    if from.bits() == 64 {
        let halves = [b.low(value), b.high(value)];
        return bitcast_vector(b, &halves, to);
    }
    let bits = b.bitcast(from.as_int(), value);
    let pieces = (0..from.bits()).step_by(to.bits() as usize).map(|shift| {
        let shifted = if shift == 0 { bits } else { b.with_constant(Op::Ushr, bits, shift.into()) };
        let piece = b.uconvert(to.as_int(), shifted);
        b.bitcast(to, piece)
    });
    pieces.collect()
}

fn join(b: &mut Builder, pieces: &[Value], to: Type) -> Value {
    if let &[whole] = pieces {
        return b.bitcast(to, whole);
    }
    if to.bits() == 64 {
        let halves = bitcast_vector(b, pieces, Type::I32);
        return b.pack(to, halves[0], halves[1]);
    }
    let from = b.ty(pieces[0]);
    let widened = |b: &mut Builder, piece| {
        let bits = b.bitcast(from.as_int(), piece);
        b.uconvert(to.as_int(), bits)
    };
    let mut bits = widened(b, pieces[0]);
    for (at, &piece) in (1..).zip(&pieces[1..]) {
        let piece = widened(b, piece);
        let shifted = b.with_constant(Op::Shl, piece, at * u64::from(from.bits()));
        bits = b.or(bits, shifted);
    }
    b.bitcast(to, bits)
}
