//! Translates the instructions that only rearrange scalars: constructing, extracting, inserting, shuffling, selecting.

use super::Result;
use super::ids::Def;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{TypeId, TypeKind};
use super::values::ScalarClass;
use crate::ir::{Op, Values};
use smallvec::smallvec;
use spirv::Op as Spv;
use std::ops::Range;

/// The `OpVectorShuffle` index of a component that is left undefined.
const UNDEFINED_COMPONENT: u32 = u32::MAX;

impl Translator<'_> {
    pub fn composite(&mut self, op: Spv, mut operands: Operands) -> Result<Values> {
        match op {
            Spv::CompositeConstruct => {
                let mut values = Values::new();
                for &constituent in operands.rest() {
                    values.extend(self.value(constituent)?);
                    self.check_size()?;
                }
                Ok(values)
            }
            Spv::CompositeExtract => {
                let composite = operands.word()?;
                let (part, range) = self.find_part(self.type_of(composite)?, operands.rest())?;
                self.check_value_type(part)?;
                match self.ids.get(composite) {
                    Def::InMemory { storage, .. } => {
                        self.part_at(storage, operands.rest()).and_then(|part| self.load(part))
                    }
                    Def::Zero { .. } => Ok(self.scalar_types(part)?.iter().map(|&ty| self.b.constant(ty, 0)).collect()),
                    _ => self.slice(composite, range),
                }
            }
            Spv::CompositeInsert => {
                let [object, composite] = operands.words()?;
                let (part, range) = self.find_part(self.type_of(composite)?, operands.rest())?;
                let mut values = self.value(composite)?;
                values[range].copy_from_slice(&self.value_of(object, part)?);
                Ok(values)
            }
            Spv::VectorShuffle => {
                let mut both = self.vector(operands.word()?, ScalarClass::Any)?;
                both.extend(self.vector(operands.word()?, self.class_of(&both))?);
                let pick = |&index: &u32| match both.get(index as usize) {
                    Some(&value) => Ok(value),
                    None if index == UNDEFINED_COMPONENT => Ok(self.b.constant(self.b.ty(both[0]), 0)),
                    None => fail!("index {index} is out of range"),
                };
                operands.rest().iter().map(pick).collect()
            }
            Spv::VectorExtractDynamic => {
                let (vector, index) = (self.vector(operands.word()?, ScalarClass::Any)?, self.index(operands.word()?)?);
                Ok(smallvec![(1..).zip(&vector[1..]).fold(vector[0], |others, (at, &component)| {
                    let here = self.b.with_constant(Op::Ieq, index, at);
                    self.b.select(here, component, others)
                })])
            }
            Spv::VectorInsertDynamic => {
                let vector = self.vector(operands.word()?, ScalarClass::Any)?;
                let (new, index) =
                    (self.scalar(operands.word()?, self.class_of(&vector))?, self.index(operands.word()?)?);
                let values = (0..).zip(vector).map(|(at, old)| {
                    let here = self.b.with_constant(Op::Ieq, index, at);
                    self.b.select(here, new, old)
                });
                Ok(values.collect())
            }
            Spv::Select => {
                let [condition, yes, no] = operands.words()?;
                let (conditions, ty) = (self.vector(condition, ScalarClass::Bool)?, self.type_of(yes)?);
                let (yes, no) = (self.value_of(yes, ty)?, self.value_of(no, ty)?);
                ensure!(conditions.len() == 1 || conditions.len() == yes.len(), "the condition has the wrong size");
                let values = conditions.iter().cycle().zip(yes.iter().zip(&no));
                Ok(values.map(|(&condition, (&yes, &no))| self.b.select(condition, yes, no)).collect())
            }
            _ => self.value(operands.word()?),
        }
    }

    /// Translates `OpCompositeConstructReplicateEXT`.
    pub fn replicate(&mut self, ty: TypeId, mut operands: Operands) -> Result<Values> {
        self.check_value_type(ty)?;
        let (constituent, len) = (self.value(operands.word()?)?, self.types[ty].scalars as usize);
        ensure!(len.is_multiple_of(constituent.len()), "the result type is not made of the constituent's");
        Ok(constituent.iter().copied().cycle().take(len).collect())
    }

    /// The type of the part of a `ty` that `indices` select, and its range among the scalars of the whole.
    pub fn find_part(&self, mut ty: TypeId, indices: &[u32]) -> Result<(TypeId, Range<usize>)> {
        let mut first = 0;
        for &index in indices {
            let info = &self.types[ty];
            let before;
            (ty, before) = match (&info.kind, info.sequence()) {
                (TypeKind::Struct(members), _) if let Some(member) = members.get(index as usize) => {
                    (member.ty, member.first_scalar)
                }
                (_, Some(each)) if index < each.len => {
                    (each.element, index.saturating_mul(self.types[each.element].scalars))
                }
                _ => fail!("index {index} is out of range"),
            };
            first += before as usize;
        }
        Ok((ty, first..first + self.types[ty].scalars as usize))
    }
}
