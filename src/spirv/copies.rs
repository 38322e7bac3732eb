//! Copies and clears aggregates in memory, with loops over their arrays.

use super::Result;
use super::pointers::Pointer;
use super::translator::Translator;
use super::types::{Layout, Shape};
use crate::ir::{Mode, Op, Type, Value, Values, Verb};
use spirv::StorageClass;

/// Inside a large aggregate, a part with no more scalars and composites than this is copied without a loop.
const MAX_UNROLLED_PARTS: u32 = 64;

impl Translator<'_> {
    /// Copies what `from` points to, or else zeros. `align` is what the module says of whichever is a physical address.
    pub fn copy(&mut self, to: Pointer, from: Option<Pointer>, align: Option<u32>) -> Result<()> {
        if !self.is_large(from.unwrap_or(to).pointee) || from.map_or(Ok(false), |from| self.is_descriptor(from))? {
            self.copy_scalars(to, from, align)
        } else if self.copy_words(to, from)? {
            Ok(())
        } else {
            self.copy_parts(to, from, align)
        }
    }

    /// Whether `pointer` is to words of an invocation's own memory or of constant data. A stage's inputs and outputs
    /// only look so: their accesses have to name the scalars.
    pub fn is_plain_words(&self, pointer: Pointer) -> Result<bool> {
        let is_own = |mode: Mode| mode.is_per_invocation() || mode == Mode::Constant;
        Ok(self.b.ty(pointer.value).mode().is_some_and(|mode| is_own(mode) && self.layout(mode) == Layout::Words)
            && !matches!(self.pointer_type(pointer.ty)?.0.class, StorageClass::Input | StorageClass::Output))
    }

    /// Emits one `copy` or `clear` if the layouts allow that, and says whether it did.
    pub fn copy_words(&mut self, to: Pointer, from: Option<Pointer>) -> Result<bool> {
        if !self.is_plain_words(to)? || !from.map_or(Ok(true), |from| self.is_plain_words(from))? {
            return Ok(false);
        }
        let [bytes, given] = [to, from.unwrap_or(to)].map(|it| self.types[it.pointee].size[Layout::Words]);
        ensure!(bytes == given, "the source and the target have different types");
        from.inspect(|from| self.touch(Verb::Read, from.value, bytes));
        self.touch(Verb::Write, to.value, bytes);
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
        if source.parts <= MAX_UNROLLED_PARTS {
            return self.copy_scalars(to, from, align);
        }
        match (&target.shape, &source.shape) {
            (Shape::Struct(target), Shape::Struct(source)) if target.len() == source.len() => {
                let members = source.len();
                self.budget.spend(members)?;
                (0..members as u32).try_for_each(|member| {
                    let index = self.b.i32(member);
                    self.copy_part(to, from, align, index)
                })
            }
            (&Shape::Array(target), &Shape::Array(source)) if target.len == source.len => {
                // The stores in the loop have no constant offsets to tell which outputs they are to.
                self.note_store(to)?;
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

    /// Like [`Self::descend`], but for physical addresses too, whose alignment it lowers to that of the part.
    fn part_of(&mut self, pointer: Pointer, index: Value, align: &mut Option<u32>) -> Result<Pointer> {
        if !self.is_address(pointer.ty) {
            return self.descend(pointer, index);
        }
        let (pointee, index, stride) = self.address_step(pointer.pointee, index)?;
        *align = Some(align.unwrap_or(0) | stride);
        Ok(Pointer { pointee, value: self.advance_address(pointer.value, index, stride), ..pointer })
    }
}
