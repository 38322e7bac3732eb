//! `bfloat16`: the upper half of a single. The IR holds its bits as an `i16`, and the few instructions that take it as
//! a number compute with singles.

use super::Result;
use super::ids::Id;
use super::linear_algebra::dot;
use super::reader::Operands;
use super::translator::Translator;
use super::values::ScalarClass;
use crate::ir::{Expr, Op, Type, Values};
use smallvec::smallvec;
use spirv::FPRoundingMode;

/// The bits that a `bfloat16` lacks, and the bit that makes its NaN quiet.
const DROPPED: u32 = 0xffff;
const QUIET: u32 = 0x40;

/// The single with the same value.
pub fn widen(bits: Expr) -> Expr {
    (bits.unary(Op::Uconvert, Type::I32) << 16).bitcast(Type::F32)
}

/// Rounds a single.
pub fn narrow(x: Expr, mode: FPRoundingMode) -> Expr {
    let bits = x.bits();
    let bias = match mode {
        FPRoundingMode::RTE => ((bits >> 16) & 1) + DROPPED / 2,
        FPRoundingMode::RTZ => bits.like(0),
        FPRoundingMode::RTP => x.has_sign_bit().select(bits.like(0), DROPPED),
        FPRoundingMode::RTN => x.has_sign_bit().select(bits.like(DROPPED), 0),
    };
    ((bits + bias) >> 16).replace_if(x.is_nan(), (bits >> 16) | QUIET).unary(Op::Uconvert, Type::I16)
}

impl Translator<'_> {
    /// Whether a value is made of `bfloat16`s.
    pub fn is_bfloat16(&self, id: Id) -> Result<bool> {
        Ok(self.types[self.type_of(id)?].is_bfloat16)
    }

    /// Translates `OpDot`, which rounds only its result.
    pub fn bfloat16_dot(&mut self, mut operands: Operands) -> Result<Values> {
        let vectors: [Values; 2] = self.vectors(&mut operands, ScalarClass::Exactly(Type::I16))?;
        let [x, y]: [Values; 2] =
            vectors.map(|vector| vector.into_iter().map(|bits| self.b.expr([bits], |[bits]| widen(bits))).collect());
        let sum = dot(&mut self.b, &x, &y);
        Ok(smallvec![self.b.expr([sum], |[sum]| narrow(sum, FPRoundingMode::RTE))])
    }
}
