//! Translates logical pointers: access chains, comparisons and the lengths of run-time arrays.

use super::Result;
use super::built_ins::BuiltInInput;
use super::ids::{Def, Id};
use super::instructions::is_untyped_access_chain;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{BlockDecoration, MemoryLayout, PointerType, TypeId, TypeKind};
use super::values::ScalarClass;
use crate::ir::{AccessType, Checks, Mode, Op, Type, Value};
use spirv::{Op as Spv, StorageClass};

/// A pointer, with what its access chain knows beyond its type.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub ty: TypeId,
    /// The pointee's type. Within a matrix, it has the strides that the enclosing struct's member declared. An
    /// untyped pointer has the type that its variable or its access chain led to, if any.
    pub pointee: TypeId,
    /// An IR resource while it points to whole buffers, and an IR pointer once it points inside one.
    pub value: Value,
    pub volatile: bool,
}

impl Translator<'_> {
    /// A pointer type and its pointee.
    pub fn pointer_type(&self, ty: TypeId) -> Result<(PointerType, TypeId)> {
        let info = &self.types[ty];
        match info.kind {
            TypeKind::Pointer(pointer @ PointerType { pointee: Some(pointee), .. }) => Ok((pointer, pointee)),
            TypeKind::Pointer(_) => fail!("a pointer type is only forward declared"),
            TypeKind::Opaque if let Some(unusable_reason) = info.unusable_reason => fail!("{unusable_reason}"),
            _ => fail!("found another type where a pointer is needed"),
        }
    }

    pub fn pointer(&mut self, id: Id) -> Result<Pointer> {
        let pointer = match self.ids.get(id) {
            Def::Pointer(pointer) => self.pointer_in_scope(pointer),
            Def::Global(index) => self.global_pointer(index)?,
            Def::Input(input) => self.input_pointer(input)?,
            _ => {
                let ty = self.type_of(id)?;
                let (_, pointee) = self.pointer_type(ty)?;
                Pointer { ty, pointee, value: self.value(id)?[0], volatile: false }
            }
        };
        if self.types.is_untyped(pointer.ty) { self.resolve_single_buffer(pointer) } else { Ok(pointer) }
    }

    /// [`Self::pointer`], for passing on as a value of its type.
    pub fn pointer_value(&mut self, id: Id) -> Result<Pointer> {
        let pointer = self.pointer(id)?;
        self.binding_as_heap_pointer(pointer)
    }

    /// `pointer`, with its value brought into scope; see [`Self::in_scope`].
    pub fn pointer_in_scope(&mut self, pointer: Pointer) -> Pointer {
        Pointer { value: self.in_scope(pointer.value), ..pointer }
    }

    /// The layout of variables in `mode`.
    pub fn layout(&self, mode: Mode) -> MemoryLayout {
        match mode {
            _ if self.shader.addresses.is_some() && mode != Mode::Private => MemoryLayout::Explicit,
            _ if mode.is_per_invocation() || mode == Mode::Constant => MemoryLayout::Words,
            Mode::Workgroup if !self.modes.explicit_workgroup_layout => MemoryLayout::Natural,
            Mode::TaskPayload => MemoryLayout::Natural,
            _ => MemoryLayout::Explicit,
        }
    }

    pub fn buffer_mode(&self, class: StorageClass, block: TypeId) -> Mode {
        let uniform = class == StorageClass::Uniform && self.types[block].block != Some(BlockDecoration::Buffer);
        if uniform { Mode::Uniform } else { Mode::Storage }
    }

    /// Whether `pointer` points to the images or samplers of a binding.
    pub fn is_descriptor(&self, pointer: Pointer) -> Result<bool> {
        let is_constant = self.pointer_type(pointer.ty)?.0.class == StorageClass::UniformConstant;
        Ok(is_constant && !self.is_address(pointer.ty) && !self.is_in_heap(pointer)?)
    }

    /// Turns `pointer` into an IR pointer, if it is still a resource or an address, and returns its mode.
    pub fn resolve_pointer(&mut self, pointer: &mut Pointer) -> Result<Mode> {
        if let Some(mode) = self.b.ty(pointer.value).mode() {
            return Ok(mode);
        }
        if self.is_address(pointer.ty) {
            return self.resolve_address(pointer);
        }
        ensure!(!self.is_descriptor(*pointer)?, "an image or a sampler is not memory");
        ensure!(self.types[pointer.pointee].sequence().is_none(), "an array of buffers cannot be accessed whole");
        let mode = self.buffer_mode(self.pointer_type(pointer.ty)?.0.class, pointer.pointee);
        pointer.value = self.b.emit(Op::LoadDescriptor, Type::Ptr(mode), &[pointer.value], 0);
        Ok(mode)
    }

    /// `pointer` advanced by `index` strides. In checked mode the index is checked against `length`, unless that is
    /// zero.
    fn advance(&mut self, pointer: Value, index: Value, stride: u32, length: u32) -> Value {
        let length = if self.is_checked() { length } else { 0 };
        self.b.emit(
            Op::DerefElement,
            self.b.ty(pointer),
            &[pointer, index],
            u64::from(length) << 32 | u64::from(stride),
        )
    }

    /// `resource` advanced by `index` elements of a descriptor array, each of which may itself be an array.
    pub fn reindex(&mut self, resource: Value, mut index: Value, element: TypeId) -> Value {
        let (_, count) = self.types.innermost(element);
        if count != 1 {
            index = self.b.with_constant(Op::Imul, index, count.into());
        }
        let function = self.b.function();
        match function.matches(resource, Op::ResourceIndex) {
            Some([first]) if function.constant(first) == Some(0) => {
                self.b.emit(Op::ResourceIndex, Type::Resource, &[index], function[resource].imm)
            }
            _ => self.b.emit(Op::ResourceReindex, Type::Resource, &[resource, index], 0),
        }
    }

    /// The pointer to an element or a member of what `pointer` points to.
    pub fn element_pointer(&mut self, mut pointer: Pointer, index: Value) -> Result<Pointer> {
        ensure!(!self.is_address(pointer.ty), "the instruction does not take a physical address");
        if let Some(sequence) = self.types[pointer.pointee].sequence() {
            let value = match self.b.ty(pointer.value).mode() {
                Some(mode) => {
                    let length = if sequence.len == 0 { Checks::RUN_TIME_LENGTH } else { sequence.len };
                    self.advance(pointer.value, index, sequence.stride[self.layout(mode)], length)
                }
                None => self.reindex(pointer.value, index, sequence.element),
            };
            return Ok(Pointer { pointee: sequence.element, value, ..pointer });
        }
        let mode = self.resolve_pointer(&mut pointer)?;
        let TypeKind::Struct(members) = &self.types[pointer.pointee].kind else { fail!("there are too many indices") };
        let Some(index) = self.b.as_constant(index) else { fail!("an index into a struct must be constant") };
        let Some(&member) = members.get(index as usize) else { fail!("index {index} is out of range") };
        let value = self.b.member(pointer.value, member.offset[self.layout(mode)]);
        Ok(Pointer { pointee: member.ty, value, volatile: pointer.volatile || member.volatile, ..pointer })
    }

    /// The stride in bytes for pointer arithmetic on `pointer`.
    fn array_stride(&self, pointer: Pointer, mode: Mode) -> Result<u32> {
        ensure!(!mode.is_per_invocation(), "a pointer to a function or private variable allows no arithmetic");
        let layout = self.layout(mode);
        let decorated = self.pointer_type(pointer.ty)?.0.array_stride.filter(|_| layout == MemoryLayout::Explicit);
        Ok(decorated.unwrap_or(self.types[pointer.pointee].stride()[layout]))
    }

    pub fn access_chain(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Def> {
        let base_type = is_untyped_access_chain(op).then(|| self.ids.ty(operands.word()?)).transpose()?;
        let base = operands.word()?;
        let (result, _) = self.pointer_type(ty)?;
        let same_class = self.pointer_type(self.type_of(base)?)?.0.class == result.class;
        ensure!(same_class, "the result's storage class differs from the base's");
        ensure!(base_type.is_some() == self.types.is_untyped(ty), "the result type does not suit the instruction");
        let has_element = matches!(op, Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain)
            || matches!(op, Spv::UntypedPtrAccessChainKHR | Spv::UntypedInBoundsPtrAccessChainKHR);
        if let (Def::Input(input @ BuiltInInput { component: None, .. }), &[index]) =
            (self.ids.get(base), operands.rest())
            && !has_element
            && self.types[self.pointer_type(ty)?.1].scalars == 1
            && let Def::Constant { .. } = self.ids.get(index)
        {
            return Ok(Def::Input(BuiltInInput { ty, component: Some(self.constant_u32(index)?), ..input }));
        }
        let mut pointer = self.pointer(base)?;
        if let Some(base_type) = base_type {
            pointer = self.reinterpret(pointer, base_type)?;
        }
        if has_element {
            let index = self.index(operands.word()?)?;
            pointer.value = match self.b.ty(pointer.value).mode() {
                _ if self.b.as_constant(index) == Some(0) => pointer.value,
                Some(mode) => self.advance(pointer.value, index, self.array_stride(pointer, mode)?, 0),
                None => self.reindex(pointer.value, index, pointer.pointee),
            };
        }
        for &index in operands.rest() {
            let index = self.index(index)?;
            pointer = self.element_pointer(pointer, index)?;
        }
        Ok(Def::Pointer(Pointer { ty, ..pointer }))
    }

    /// Translates `OpPtrEqual`, `OpPtrNotEqual` and `OpPtrDiff`.
    pub fn compare_pointers(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Value> {
        if self.is_address(self.type_of(operands.clone().word()?)?) {
            return self.compare_addresses(op, ty, operands);
        }
        let (mut left, mut right) = (self.pointer(operands.word()?)?, self.pointer(operands.word()?)?);
        let is_untyped = self.types.is_untyped(left.ty) || self.types.is_untyped(right.ty);
        if is_untyped {
            (left, right) = (self.resolve_single_buffer(left)?, self.resolve_single_buffer(right)?);
        }
        self.check_value_type(left.ty)?;
        let ir = self.b.ty(left.value);
        ensure!(ir == self.b.ty(right.value), "the pointers have different types");
        let [a, b] = [left, right].map(|pointer| self.b.bitcast(ir.as_int(), pointer.value));
        let (a, b, stride) = match (op, ir.mode()) {
            (Spv::PtrEqual, _) => return Ok(self.b.ieq(a, b)),
            (Spv::PtrNotEqual, _) => return Ok(self.b.ine(a, b)),
            (_, Some(_)) if is_untyped => (self.b.low(a), self.b.low(b), 1),
            (_, Some(mode)) => (self.b.low(a), self.b.low(b), self.array_stride(left, mode)?),
            (_, None) => (a, b, self.types.innermost(left.pointee).1),
        };
        let distance = self.b.isub(a, b);
        let elements = self.b.with_constant(Op::Sdiv, distance, stride.into());
        Ok(self.b.sconvert(self.component(ty, ScalarClass::Int)?, elements))
    }

    pub fn array_length(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Value> {
        let structure = (op == Spv::UntypedArrayLengthKHR).then(|| self.ids.ty(operands.word()?)).transpose()?;
        let (block, member) = (self.pointer(operands.word()?)?, self.b.i32(operands.word()?));
        let block = structure.map_or(Ok(block), |structure| self.reinterpret(block, structure))?;
        let array = self.element_pointer(block, member)?;
        let (TypeKind::Array(sequence), Some(Mode::Uniform | Mode::Storage | Mode::Global)) =
            (&self.types[array.pointee].kind, self.b.ty(array.value).mode())
        else {
            fail!("the member is not an array in a buffer");
        };
        let stride = sequence.stride[MemoryLayout::Explicit];
        self.mark_access(AccessType::DescriptorOnly, array.value, 0);
        let bytes = self.b.emit(Op::BytesLeft, Type::I32, &[array.value], 0);
        let len = self.b.with_constant(Op::Udiv, bytes, stride.into());
        Ok(self.b.uconvert(self.component(ty, ScalarClass::Int)?, len))
    }
}
