//! Translates the GLSL.std.450 instructions that pack floats into the bit fields of a word, and unpack them.

use super::Result;
use super::alu::fold;
use super::conversions::bitcast_vector;
use super::translator::Translator;
use super::values::ScalarClass::Exactly;
use crate::ir::{Builder, Op, Type, Value, Values};
use smallvec::smallvec;
use spirv::GlslStd450Op as Glsl;

impl Translator<'_> {
    pub fn packing(&mut self, op: Glsl, operand: u32) -> Result<Values> {
        let (from, len) = match op {
            Glsl::PackSnorm4x8 | Glsl::PackUnorm4x8 => (Type::F32, 4),
            Glsl::PackSnorm2x16 | Glsl::PackUnorm2x16 | Glsl::PackHalf2x16 => (Type::F32, 2),
            Glsl::PackDouble2x32 => (Type::I32, 2),
            Glsl::UnpackDouble2x32 => (Type::F64, 1),
            _ => (Type::I32, 1),
        };
        let x = self.vector_of(operand, Exactly(from), len)?;
        let b = &mut self.b;
        Ok(match op {
            Glsl::PackDouble2x32 => bitcast_vector(b, &x, Type::F64),
            Glsl::UnpackDouble2x32 => bitcast_vector(b, &x, Type::I32),
            Glsl::PackHalf2x16 => pack(b, &x, |b, x, _| b.pack_half(x)),
            Glsl::PackUnorm4x8 | Glsl::PackUnorm2x16 => pack(b, &x, to_unorm),
            Glsl::PackSnorm4x8 | Glsl::PackSnorm2x16 => pack(b, &x, to_snorm),
            Glsl::UnpackHalf2x16 => unpack(b, x[0], 16, Op::Ushr, |b, field, _| b.unpack_half(field)),
            Glsl::UnpackUnorm4x8 => unpack(b, x[0], 8, Op::Ushr, from_unorm),
            Glsl::UnpackUnorm2x16 => unpack(b, x[0], 16, Op::Ushr, from_unorm),
            Glsl::UnpackSnorm4x8 => unpack(b, x[0], 8, Op::Sshr, from_snorm),
            _ => unpack(b, x[0], 16, Op::Sshr, from_snorm),
        })
    }
}

/// Converts between a float and a bit field of the given width.
type FieldConversion = fn(&mut Builder, Value, u64) -> Value;

fn pack(b: &mut Builder, components: &[Value], encode: FieldConversion) -> Values {
    let bits = 32 / components.len() as u64;
    let fields = (0..).zip(components).map(|(at, &x)| {
        let field = encode(b, x, bits);
        b.with_constant(Op::Shl, field, at * bits)
    });
    let fields: Values = fields.collect();
    smallvec![fold(b, Op::Or, &fields)]
}

fn unpack(b: &mut Builder, word: Value, bits: u64, shift_right: Op, decode: FieldConversion) -> Values {
    let components = (1..=32 / bits).map(|count| {
        let at_top = b.with_constant(Op::Shl, word, 32 - count * bits);
        let field = b.with_constant(shift_right, at_top, 32 - bits);
        decode(b, field, bits)
    });
    components.collect()
}

fn ones(bits: u64) -> u64 {
    (1 << bits) - 1
}

fn quantize(b: &mut Builder, x: Value, low: f64, steps: u64) -> Value {
    let clamped = b.expr([x], |[x]| x.clamp(low, 1.0));
    let scaled = b.with_float(Op::Fmul, clamped, steps as f64);
    let rounded = b.round_even(scaled);
    b.ftos(Type::I32, rounded)
}

fn to_unorm(b: &mut Builder, x: Value, bits: u64) -> Value {
    quantize(b, x, 0.0, ones(bits))
}

fn to_snorm(b: &mut Builder, x: Value, bits: u64) -> Value {
    let signed = quantize(b, x, -1.0, ones(bits - 1));
    b.with_constant(Op::And, signed, ones(bits))
}

fn from_unorm(b: &mut Builder, field: Value, bits: u64) -> Value {
    let number = b.stof(Type::F32, field);
    b.with_float(Op::Fdiv, number, ones(bits) as f64)
}

fn from_snorm(b: &mut Builder, field: Value, bits: u64) -> Value {
    let ratio = from_unorm(b, field, bits - 1);
    b.with_float(Op::Fmax, ratio, -1.0)
}
