//! Copies and clears aggregates in memory, with loops over their arrays so that the code stays small.

use super::Result;
use super::pointers::Pointer;
use super::translator::Translator;
use super::types::{MemoryLayout, TypeKind};
use crate::ir::{AccessType, Mode, Op, Type, Value, Values};
use spirv::StorageClass;

/// Inside a large aggregate, a part with at most this many nodes (scalars and composites) is copied without a loop.
const MAX_UNROLLED_NODES: u32 = 64;

impl Translator<'_> {
    /// Copies `from` to `to`; without a source, writes zeros. `align` is the declared alignment of whichever is a
    /// physical address.
    pub fn copy(&mut self, to: Pointer, from: Option<Pointer>, align: Option<u32>) -> Result<()> {
        if !self.is_large(from.unwrap_or(to).pointee) || from.map_or(Ok(false), |from| self.is_descriptor(from))? {
            self.copy_scalars(to, from, align)
        } else if self.copy_words(to, from)? {
            Ok(())
        } else {
            self.copy_parts(to, from, align)
        }
    }

    /// Whether `pointer` points to per-invocation memory or constant data in [`MemoryLayout::Words`], which can be
    /// copied in bulk. Stage inputs and outputs are excluded, because accesses to them must identify each scalar.
    pub fn is_plain_words(&self, pointer: Pointer) -> Result<bool> {
        let is_own = |mode: Mode| mode.is_per_invocation() || mode == Mode::Constant;
        Ok(self.b.ty(pointer.value).mode().is_some_and(|mode| is_own(mode) && self.layout(mode) == MemoryLayout::Words)
            && !matches!(self.pointer_type(pointer.ty)?.0.class, StorageClass::Input | StorageClass::Output))
    }

    /// Emits one `copy` or `clear` if the layouts allow that, and says whether it did.
    pub fn copy_words(&mut self, to: Pointer, from: Option<Pointer>) -> Result<bool> {
        if !self.is_plain_words(to)? || !from.map_or(Ok(true), |from| self.is_plain_words(from))? {
            return Ok(false);
        }
        let [bytes, given] = [to, from.unwrap_or(to)].map(|it| self.types[it.pointee].size[MemoryLayout::Words]);
        ensure!(bytes == given, "the source and the target have different types");
        from.inspect(|from| self.mark_access(AccessType::Read, from.value, bytes));
        self.mark_access(AccessType::Write, to.value, bytes);
        let args: Values = [to].iter().chain(&from).map(|pointer| pointer.value).collect();
        self.b.emit(if from.is_some() { Op::Copy } else { Op::Clear }, Type::Void, &args, bytes.into());
        Ok(true)
    }

    fn copy_scalars(&mut self, to: Pointer, from: Option<Pointer>, align: Option<u32>) -> Result<()> {
        let values = match from {
            Some(from) => self.load_aligned(from, align)?,
            None => self.scalar_types(to.pointee)?.iter().map(|&ty| self.b.constant(ty, 0)).collect(),
        };
        self.store_aligned(to, &values, align)?;
        self.check_size()
    }

    fn copy_parts(&mut self, to: Pointer, from: Option<Pointer>, align: Option<u32>) -> Result<()> {
        let (target, source) = (&self.types[to.pointee], &self.types[from.unwrap_or(to).pointee]);
        if source.nodes <= MAX_UNROLLED_NODES {
            return self.copy_scalars(to, from, align);
        }
        match (&target.kind, &source.kind) {
            (TypeKind::Struct(target), TypeKind::Struct(source)) if target.len() == source.len() => {
                let members = source.len();
                self.budget.spend(members)?;
                (0..members as u32).try_for_each(|member| {
                    let index = self.b.i32(member);
                    self.copy_part(to, from, align, index)
                })
            }
            (&TypeKind::Array(target), &TypeKind::Array(source)) if target.len == source.len => {
                // The stores in the loop have dynamic offsets, so mark the whole array as written in case it is an
                // output.
                self.mark_output_written(to)?;
                let (repeat, index) = self.b.begin_repeat(source.len);
                self.copy_part(to, from, align, index)?;
                self.b.end_repeat(repeat, index);
                Ok(())
            }
            _ => fail!("the source and the target have different types"),
        }
    }

    fn copy_part(&mut self, to: Pointer, from: Option<Pointer>, mut align: Option<u32>, index: Value) -> Result<()> {
        let to = self.part_of(to, index, &mut align)?;
        let from = from.map(|from| self.part_of(from, index, &mut align)).transpose()?;
        self.copy_parts(to, from, align)
    }

    /// Like [`Self::element_pointer`], but also for physical addresses, for which it lowers `align` to the part's
    /// alignment.
    fn part_of(&mut self, pointer: Pointer, index: Value, align: &mut Option<u32>) -> Result<Pointer> {
        if !self.is_address(pointer.ty) {
            return self.element_pointer(pointer, index);
        }
        let (pointee, index, stride) = self.address_step(pointer.pointee, index)?;
        *align = Some(align.unwrap_or(0) | stride);
        Ok(Pointer { pointee, value: self.advance_address(pointer.value, index, stride), ..pointer })
    }
}
