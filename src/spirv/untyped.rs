//! Untyped pointers, whose pointee is given by each instruction that uses them.
//!
//! Vulkan allows them only where memory has an explicit layout, and there an IR pointer has no type either. So an
//! instruction gives its [`Pointer`] a pointee, and goes on as it would with a typed one.

use super::Result;
use super::ids::Id;
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{MemoryLayout, TypeId};
use crate::ir::{Mode, Op, Type, Value};

impl Translator<'_> {
    /// Reads the data type of an `OpUntypedVariableKHR` of type `ty`. Returns the type that an `OpVariable` would have.
    pub fn typed_equivalent(&mut self, ty: TypeId, operands: &mut Operands) -> Result<TypeId> {
        ensure!(self.types.is_untyped(ty), "the variable's type must be an untyped pointer");
        let Some(data) = operands.optional() else { fail!("the variable has no data type") };
        self.add_pointer_type(self.pointer_type(ty)?.0.class, self.ids.ty(data)?)
    }

    /// If `pointer` is the descriptor of one buffer, loads it and gives a pointer to the buffer's first byte.
    pub fn resolve_single_buffer(&mut self, mut pointer: Pointer) -> Result<Pointer> {
        if !self.is_descriptor(pointer)? && self.types[pointer.pointee].sequence().is_none() {
            self.resolve_pointer(&mut pointer)?;
        }
        Ok(pointer)
    }

    /// `pointer`, as a pointer to a `ty`.
    pub fn reinterpret(&mut self, pointer: Pointer, ty: TypeId) -> Result<Pointer> {
        ensure!(!self.is_address(pointer.ty), "the instruction does not take a physical address");
        let is_private = self.b.ty(pointer.value).mode().is_some_and(Mode::is_per_invocation);
        ensure!(!is_private, "only memory with an explicit layout can be given another type");
        let pointer = self.resolve_single_buffer(pointer)?;
        // An array of buffers cannot be reinterpreted. A matrix keeps the stride and the order of its struct member.
        let is_buffer_array = self.b.ty(pointer.value) == Type::Resource && !self.is_descriptor(pointer)?;
        let keeps_pointee = is_buffer_array || self.types[pointer.pointee].restrided_from == Some(ty);
        Ok(if keeps_pointee { pointer } else { Pointer { pointee: ty, ..pointer } })
    }

    /// The pointer `id`, for an access to a `ty`. A typed pointer keeps its own pointee.
    pub fn pointer_to(&mut self, id: Id, ty: TypeId) -> Result<Pointer> {
        let pointer = self.pointer(id)?;
        if self.types.is_untyped(pointer.ty) { self.reinterpret(pointer, ty) } else { Ok(pointer) }
    }

    /// Translates an `OpCopyMemorySized` of logical pointers, each with the alignment that it declares.
    pub fn copy_sized_logical(&mut self, sides: [(Pointer, Option<u32>); 2], mut size: Value) -> Result<()> {
        let (mut places, mut align, mut volatile) = (Vec::new(), 0, false);
        for (mut pointer, declared) in sides {
            let mode = self.resolve_pointer(&mut pointer)?;
            let info = &self.types[pointer.pointee];
            if mode.is_per_invocation() {
                // Private memory pads 8 and 16-bit scalars to words, so only types without those can be copied as bytes.
                let is_dense = info.size[MemoryLayout::Words] == info.size[MemoryLayout::Natural];
                ensure!(is_dense && self.is_plain_words(pointer)?, "the variable has no layout in bytes");
                size = self.b.with_constant(Op::And, size, !3);
            } else {
                // The lowest set bit is the alignment that both sides have.
                align |= declared.unwrap_or(info.align);
                volatile |= pointer.volatile || info.volatile;
            }
            places.push((pointer.value, mode));
        }
        let is_private = places.iter().any(|(_, mode)| mode.is_per_invocation());
        self.copy_bytes(places[0], places[1], size, if is_private { 4 } else { align }, volatile)
    }
}
