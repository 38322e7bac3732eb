//! Direct access to descriptor heaps (`SPV_EXT_descriptor_heap`).
//!
//! A pointer into a heap is an IR pointer into the heap as a uniform buffer. Loading a descriptor through one reads
//! nothing: it turns the pointer's offset into a handle.

use super::Result;
use super::ids::{Def, Id};
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{TypeId, TypeKind};
use super::values::ScalarClass;
use crate::abi::heaps::Heap;
use crate::ir::{Mode, Op, Type, Value};
use spirv::{BuiltIn, Decoration, StorageClass};

impl Translator<'_> {
    /// The heap that a variable is, if any.
    pub fn heap_of(&self, id: Id) -> Option<Heap> {
        match BuiltIn::from_u32(self.ids.decoration(id, Decoration::BuiltIn)?)? {
            BuiltIn::ResourceHeapEXT => Some(Heap::Resource),
            BuiltIn::SamplerHeapEXT => Some(Heap::Sampler),
            _ => None,
        }
    }

    pub fn heap_start(&mut self, heap: Heap) -> Value {
        self.b.constant(Type::Ptr(Mode::Uniform), u64::from(heap.data_handle()) << 32)
    }

    pub fn is_in_heap(&self, pointer: Pointer) -> Result<bool> {
        let is_constant = self.pointer_type(pointer.ty)?.0.class == StorageClass::UniformConstant;
        Ok(is_constant && !self.is_address(pointer.ty) && self.b.ty(pointer.value) == Type::Ptr(Mode::Uniform))
    }

    /// An untyped pointer to an image or a sampler may go where pointers into heaps go. It then has its resource in
    /// place of the heap's handle.
    pub fn binding_as_heap_pointer(&mut self, mut pointer: Pointer) -> Result<Pointer> {
        let (declared, is_single) = (
            self.pointer_type(pointer.ty)?.0.ir,
            matches!(self.types[pointer.pointee].kind, TypeKind::Image(_) | TypeKind::Sampler),
        );
        if is_single && declared == Type::Ptr(Mode::Uniform) && self.b.ty(pointer.value) == Type::Resource {
            let (zero, handle) = (self.b.i32(0), self.b.bitcast(Type::I32, pointer.value));
            pointer.value = self.b.pack(declared, zero, handle);
        }
        Ok(pointer)
    }

    /// The descriptor that a pointer into either heap points to.
    pub fn heap_descriptor(&mut self, address: Value) -> Value {
        let b = &mut self.b;
        // An access chain stays in the heap where it starts, and that is nearly always a constant.
        let mut start = address;
        while let Op::DerefMember | Op::DerefElement = b.function()[start].op {
            start = b.function().args(start)[0];
        }
        let [start, address] = [start, address].map(|pointer| b.bitcast(Type::I64, pointer));
        let (handle, offset) = (b.high(start), b.low(address));
        [Heap::Sampler, Heap::Resource].into_iter().fold(b.bitcast(Type::Resource, handle), |others, heap| {
            let is_in_heap = b.with_constant(Op::Ieq, handle, heap.data_handle().into());
            let resource = b.heap_resource(heap.table(), heap, offset);
            b.select(is_in_heap, resource, others)
        })
    }

    /// Translates `OpBufferPointerEXT`.
    pub fn buffer_pointer(&mut self, ty: TypeId, id: Id, mut operands: Operands) -> Result<Def> {
        let (descriptor, (result, pointee)) = (self.pointer(operands.word()?)?, self.pointer_type(ty)?);
        ensure!(self.is_in_heap(descriptor)?, "the pointer is not into a heap");
        let is_buffer = matches!(result.class, StorageClass::Uniform | StorageClass::StorageBuffer);
        ensure!(is_buffer, "the result must point to a buffer");
        let mut value = self.heap_descriptor(descriptor.value);
        if result.ir != Type::Resource {
            value = self.b.emit(Op::LoadDescriptor, result.ir, &[value], 0);
        }
        Ok(Def::Pointer(Pointer { ty, pointee, value, volatile: self.is_volatile(id) }))
    }

    /// Adds the value of an `OpConstantSizeOfEXT` to the constants.
    pub fn descriptor_size(&mut self, ty: TypeId, mut operands: Operands) -> Result<()> {
        ensure!(self.types[ty].scalars == 1, "the result type must be a scalar");
        let is_sampler = matches!(self.types[self.ids.ty(operands.word()?)?].kind, TypeKind::Sampler);
        let heap = if is_sampler { Heap::Sampler } else { Heap::Resource };
        self.constants.push((self.component(ty, ScalarClass::Int)?, heap.descriptor_bytes().into()));
        Ok(())
    }

    /// Turns the `ArrayStrideIdEXT` and `OffsetIdEXT` decorations of a type into those with literals.
    pub fn resolve_layout_ids(&mut self, id: Id) -> Result<()> {
        for mut entry in Vec::from_iter(self.ids.decorations(id)) {
            entry.kind = match entry.kind {
                Decoration::ArrayStrideIdEXT => Decoration::ArrayStride,
                Decoration::OffsetIdEXT => Decoration::Offset,
                _ => continue,
            };
            entry.value = self.constant_u32(entry.value)?;
            self.ids.decorate(id, entry)?;
        }
        Ok(())
    }
}
