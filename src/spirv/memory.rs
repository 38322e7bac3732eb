//! Translates loads, stores and copies.

use super::Result;
use super::conversions::bitcast_vector;
use super::ids::{Def, Id};
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{ScalarField, ScalarFields, TypeId};
use super::values::ScalarClass;
use crate::ir::{Access, AccessType, Mode, Op, Type, Value, Values};
use spirv::MemoryAccess;

/// The memory operands of an access.
#[derive(Clone, Copy, Default)]
struct MemoryOperands {
    is_volatile: bool,
    /// Whether the access is non-private, or made available or visible.
    is_coherent: bool,
    align: Option<u32>,
}

/// Reads a set of memory operands, if there is one.
fn read_memory_operands(operands: &mut Operands) -> Result<Option<MemoryOperands>> {
    let Some(flags) = operands.optional().map(MemoryAccess::from_bits_retain) else { return Ok(None) };
    let align = flags.contains(MemoryAccess::ALIGNED).then(|| operands.word()).transpose()?;
    let scoped = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
    for _ in (flags & scoped).iter() {
        operands.word()?;
    }
    let is_coherent = flags.intersects(scoped | MemoryAccess::NON_PRIVATE_POINTER);
    Ok(Some(MemoryOperands { is_volatile: flags.contains(MemoryAccess::VOLATILE), is_coherent, align }))
}

impl Translator<'_> {
    /// One thread runs a workgroup, so its memory is always coherent. In any other, such an access must really be made.
    fn qualify(&self, pointer: Pointer, operands: MemoryOperands) -> Pointer {
        let must_be_made = operands.is_coherent && self.b.ty(pointer.value) != Type::Ptr(Mode::Workgroup);
        Pointer { volatile: pointer.volatile || operands.is_volatile || must_be_made, ..pointer }
    }

    pub fn translate_load(&mut self, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let id = operands.word()?;
        if let Def::Input(input) = self.ids.get(id) {
            return self.load_input(input);
        }
        let (pointer, align) = self.access_operands(id, ty, operands)?;
        self.load_aligned(pointer, align)
    }

    /// The pointer `id` to a `ty`, qualified by the memory operands that follow it, and the alignment that they give.
    pub fn access_operands(&mut self, id: Id, ty: TypeId, mut operands: Operands) -> Result<(Pointer, Option<u32>)> {
        let memory_operands = read_memory_operands(&mut operands)?.unwrap_or_default();
        let pointer = self.pointer_to(id, ty)?;
        Ok((self.qualify(pointer, memory_operands), memory_operands.align))
    }

    pub fn translate_store(&mut self, mut operands: Operands) -> Result<()> {
        let [pointer, value] = operands.words()?;
        let (pointer, align) = self.access_operands(pointer, self.type_of(value)?, operands)?;
        self.store_value(pointer, value, align)
    }

    pub fn translate_copy(&mut self, mut operands: Operands) -> Result<()> {
        let [to, from] = operands.words()?;
        let first = read_memory_operands(&mut operands)?.unwrap_or_default();
        let second = read_memory_operands(&mut operands)?.unwrap_or(first);
        if self.is_address(self.type_of(to)?) && self.is_address(self.type_of(from)?) {
            let ((to, ty), (from, _)) = (self.address(to)?, self.address(from)?);
            let [first, second] =
                [first, second].map(|memory_operands| memory_operands.align.unwrap_or(self.types[ty].align));
            let size = self.b.i32(self.size_of(ty));
            return self.copy_bytes(to, from, size, first | second, false);
        }
        // One side may be untyped, and then has the other's type.
        let (to_type, from_type) = (self.type_of(to)?, self.type_of(from)?);
        let (_, ty) = self.pointer_type(if self.types.is_untyped(to_type) { from_type } else { to_type })?;
        let (to, from) = (self.pointer_to(to, ty)?, self.pointer_to(from, ty)?);
        self.copy(self.qualify(to, first), Some(self.qualify(from, second)), None)
    }

    pub fn translate_sized_copy(&mut self, mut operands: Operands) -> Result<()> {
        let [to, from, size] = operands.words()?;
        let first = read_memory_operands(&mut operands)?.unwrap_or_default();
        let second = read_memory_operands(&mut operands)?.unwrap_or(first);
        let size = self.scalar(size, ScalarClass::Int)?;
        if self.shader.addresses.is_none() {
            let (to, from) = (self.pointer(to)?, self.pointer(from)?);
            let (to, from) = (self.qualify(to, first), self.qualify(from, second));
            return self.copy_sized_logical([(to, first.align), (from, second.align)], size);
        }
        let ((to, _), (from, _)) = (self.address(to)?, self.address(from)?);
        self.copy_bytes(to, from, size, first.align.unwrap_or(1) | second.align.unwrap_or(1), false)
    }

    /// The type of the pieces in which a scalar is accessed. Private memory is interleaved by lane in 32-bit words, so
    /// where an address may point there, a misaligned scalar of a packed struct is split into narrower accesses.
    fn piece_type(&self, mode: Mode, field: ScalarField, align: Option<u32>) -> Type {
        let may_be_private = self.shader.addresses.is_some() && matches!(mode, Mode::Function | Mode::Generic);
        match (align.unwrap_or(0) | field.offset).trailing_zeros() {
            0 if may_be_private && field.ty.bits() > 8 => Type::I8,
            1 if may_be_private && field.ty.bits() > 16 => Type::I16,
            _ => field.ty,
        }
    }

    /// Prepares an access through `pointer`. Returns the scalars that it points to, their mode, and whether they are
    /// volatile.
    fn prepare_access(&mut self, access_type: AccessType, pointer: &mut Pointer) -> Result<(ScalarFields, Mode, bool)> {
        let mode = self.resolve_pointer(pointer)?;
        let shared = !mode.is_per_invocation() && !mode.is_read_only();
        let volatile = shared && (pointer.volatile || self.types[pointer.pointee].volatile);
        let fields = self.fields(pointer.pointee, self.layout(mode))?;
        if self.is_checked()
            && let Some(bytes) = fields.iter().map(|field| field.offset.saturating_add(field.ty.bytes())).max()
        {
            self.mark_access(access_type, pointer.value, bytes);
        }
        Ok((fields, mode, volatile))
    }

    pub fn load(&mut self, pointer: Pointer) -> Result<Values> {
        self.load_aligned(pointer, None)
    }

    pub fn load_aligned(&mut self, mut pointer: Pointer, align: Option<u32>) -> Result<Values> {
        if self.is_descriptor(pointer)? {
            return self.load_descriptors(pointer.value, pointer.pointee);
        }
        let (fields, mode, volatile) = self.prepare_access(AccessType::Read, &mut pointer)?;
        let is_in_heap = self.is_in_heap(pointer)?;
        let has_descriptors = fields.iter().any(|field| field.ty == Type::Resource);
        ensure!(!has_descriptors || !self.is_address(pointer.ty), "an image or a sampler cannot lie at an address");
        let values = fields.iter().map(|&field| {
            if is_in_heap && field.ty == Type::Resource {
                let address = self.b.member(pointer.value, field.offset);
                return self.heap_descriptor(address);
            }
            let ty = self.piece_type(mode, field, align);
            let pieces = (0..field.ty.bytes()).step_by(ty.bytes() as usize).map(|at| {
                let address = self.b.member(pointer.value, field.offset.wrapping_add(at));
                self.b.emit(Op::Load, ty, &[address], Access { volatile, ..Access::new(mode, ty) }.encode())
            });
            let pieces: Values = pieces.collect();
            bitcast_vector(&mut self.b, &pieces, field.ty)[0]
        });
        Ok(values.collect())
    }

    pub fn store(&mut self, pointer: Pointer, values: &[Value]) -> Result<()> {
        self.store_aligned(pointer, values, None)
    }

    pub fn store_aligned(&mut self, mut pointer: Pointer, values: &[Value], align: Option<u32>) -> Result<()> {
        let (fields, mode, volatile) = self.prepare_access(AccessType::Write, &mut pointer)?;
        ensure!(!mode.is_read_only(), "{} memory cannot be written", mode.name());
        self.check_type(values, pointer.pointee)?;
        self.mark_output_written(pointer)?;
        for (&field, &value) in fields.iter().zip(values) {
            let ty = self.piece_type(mode, field, align);
            for (at, piece) in (0..).step_by(ty.bytes() as usize).zip(bitcast_vector(&mut self.b, &[value], ty)) {
                let address = self.b.member(pointer.value, field.offset.wrapping_add(at));
                self.b.emit(
                    Op::Store,
                    Type::Void,
                    &[address, piece],
                    Access { volatile, ..Access::new(mode, ty) }.encode(),
                );
            }
        }
        Ok(())
    }
}
