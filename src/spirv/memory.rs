//! Loads, stores and copies.

use super::Result;
use super::conversions::regroup;
use super::ids::{Def, Id};
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{Leaf, Leaves};
use super::values::Class;
use crate::ir::{Access, Mode, Op, Type, Value, Values, Verb};
use spirv::MemoryAccess;

/// What a set of memory operands says.
#[derive(Clone, Copy, Default)]
struct Hints {
    /// Others may be watching the access.
    is_watched: bool,
    align: Option<u32>,
}

/// Reads a set of memory operands, if there is one.
fn hints(operands: &mut Operands) -> Result<Option<Hints>> {
    let Some(flags) = operands.optional().map(MemoryAccess::from_bits_retain) else { return Ok(None) };
    let align = flags.contains(MemoryAccess::ALIGNED).then(|| operands.word()).transpose()?;
    let scoped = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
    for _ in (flags & scoped).iter() {
        operands.word()?;
    }
    let is_watched = flags.intersects(scoped | MemoryAccess::VOLATILE | MemoryAccess::NON_PRIVATE_POINTER);
    Ok(Some(Hints { is_watched, align }))
}

impl Translator<'_> {
    pub fn translate_load(&mut self, mut operands: Operands) -> Result<Values> {
        let id = operands.word()?;
        if let Def::Input(input) = self.ids.get(id) {
            return self.load_input(input);
        }
        let (pointer, align) = self.access_operands(id, operands)?;
        self.load_aligned(pointer, align)
    }

    /// The pointer `id` as the memory operands that follow it qualify it, and the alignment that they state.
    pub fn access_operands(&mut self, id: Id, mut operands: Operands) -> Result<(Pointer, Option<u32>)> {
        let hints = hints(&mut operands)?.unwrap_or_default();
        Ok((self.accessed(id, hints)?, hints.align))
    }

    pub fn translate_store(&mut self, mut operands: Operands) -> Result<()> {
        let [pointer, value] = operands.words()?;
        let (pointer, align) = self.access_operands(pointer, operands)?;
        self.store_value(pointer, value, align)
    }

    pub fn translate_copy(&mut self, mut operands: Operands) -> Result<()> {
        let [to, from] = operands.words()?;
        let first = hints(&mut operands)?.unwrap_or_default();
        let second = hints(&mut operands)?.unwrap_or(first);
        if self.is_address(self.type_of(to)?) && self.is_address(self.type_of(from)?) {
            let ((to, ty), (from, _)) = (self.address(to)?, self.address(from)?);
            let [first, second] = [first, second].map(|hints| hints.align.unwrap_or(self.types[ty].align));
            let size = self.b.i32(self.size_of(ty));
            return self.copy_bytes(to, from, size, first | second);
        }
        let (to, from) = (self.accessed(to, first)?, self.accessed(from, second)?);
        self.copy(to, Some(from), None)
    }

    pub fn translate_sized_copy(&mut self, mut operands: Operands) -> Result<()> {
        let [to, from, size] = operands.words()?;
        let first = hints(&mut operands)?.unwrap_or_default();
        let second = hints(&mut operands)?.unwrap_or(first);
        let ((to, _), (from, _), size) = (self.address(to)?, self.address(from)?, self.scalar(size, Class::Int)?);
        self.copy_bytes(to, from, size, first.align.unwrap_or(1) | second.align.unwrap_or(1))
    }

    fn accessed(&mut self, id: Id, hints: Hints) -> Result<Pointer> {
        let pointer = self.pointer(id)?;
        Ok(Pointer { volatile: pointer.volatile || hints.is_watched, ..pointer })
    }

    /// The type of the pieces in which a scalar is accessed. Private memory is made of words, so where an address may
    /// lead there, a scalar that a packed struct has put across two of them is taken apart.
    fn piece_type(&self, mode: Mode, leaf: Leaf, align: Option<u32>) -> Type {
        let may_be_private = self.shader.addresses.is_some() && matches!(mode, Mode::Function | Mode::Generic);
        match (align.unwrap_or(0) | leaf.offset).trailing_zeros() {
            0 if may_be_private && leaf.ty.bits() > 8 => Type::I8,
            1 if may_be_private && leaf.ty.bits() > 16 => Type::I16,
            _ => leaf.ty,
        }
    }

    /// The scalars that `pointer` points to, their kind of memory, and whether accesses to them are volatile.
    fn locate(&mut self, verb: Verb, pointer: &mut Pointer) -> Result<(Leaves, Mode, bool)> {
        let mode = self.enter_memory(pointer)?;
        let shared = !mode.is_per_invocation() && !mode.is_read_only();
        let volatile = shared && (pointer.volatile || self.types[pointer.pointee].volatile);
        let leaves = self.leaves(pointer.pointee, self.layout(mode))?;
        if self.is_checked()
            && let Some(bytes) = leaves.iter().map(|leaf| leaf.offset.saturating_add(leaf.ty.bytes())).max()
        {
            self.touch(verb, pointer.value, bytes);
        }
        Ok((leaves, mode, volatile))
    }

    pub fn load(&mut self, pointer: Pointer) -> Result<Values> {
        self.load_aligned(pointer, None)
    }

    pub fn load_aligned(&mut self, mut pointer: Pointer, align: Option<u32>) -> Result<Values> {
        if self.is_descriptor(pointer)? {
            return self.load_descriptors(pointer.value, pointer.pointee);
        }
        let (leaves, mode, volatile) = self.locate(Verb::Read, &mut pointer)?;
        let values = leaves.iter().map(|&leaf| {
            let ty = self.piece_type(mode, leaf, align);
            let pieces = (0..leaf.ty.bytes()).step_by(ty.bytes() as usize).map(|at| {
                let address = self.b.member(pointer.value, leaf.offset.wrapping_add(at));
                self.b.emit(Op::Load, ty, &[address], Access { volatile, ..Access::new(mode, ty) }.encode())
            });
            let pieces: Values = pieces.collect();
            regroup(&mut self.b, &pieces, leaf.ty)[0]
        });
        Ok(values.collect())
    }

    pub fn store(&mut self, pointer: Pointer, values: &[Value]) -> Result<()> {
        self.store_aligned(pointer, values, None)
    }

    pub fn store_aligned(&mut self, mut pointer: Pointer, values: &[Value], align: Option<u32>) -> Result<()> {
        let (leaves, mode, volatile) = self.locate(Verb::Write, &mut pointer)?;
        ensure!(!mode.is_read_only(), "{} memory cannot be written", mode.name());
        self.check_type(values, pointer.pointee)?;
        self.note_store(pointer)?;
        for (&leaf, &value) in leaves.iter().zip(values) {
            let ty = self.piece_type(mode, leaf, align);
            for (at, piece) in (0..).step_by(ty.bytes() as usize).zip(regroup(&mut self.b, &[value], ty)) {
                let address = self.b.member(pointer.value, leaf.offset.wrapping_add(at));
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
