//! Loads, stores and copies.

use super::Result;
use super::ids::{Def, Id};
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{Leaves, Shape};
use crate::ir::{Access, Mode, Op, Type, Value, Values};
use spirv::MemoryAccess;

/// A copy of more parts than this loops over its arrays.
const LARGEST_UNROLLED_COPY: u32 = 1024;

/// Reads a set of memory operands, if there is one, and says whether others may be watching the access.
fn watched(operands: &mut Operands) -> Result<Option<bool>> {
    let Some(flags) = operands.optional().map(MemoryAccess::from_bits_retain) else { return Ok(None) };
    let scoped = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
    for _ in (flags & (scoped | MemoryAccess::ALIGNED)).iter() {
        operands.word()?;
    }
    Ok(Some(flags.intersects(scoped | MemoryAccess::VOLATILE | MemoryAccess::NON_PRIVATE_POINTER)))
}

impl Translator<'_> {
    pub fn translate_load(&mut self, mut operands: Operands) -> Result<Values> {
        let id = operands.word()?;
        if let Def::Input(input) = self.ids.get(id) {
            return self.load_input(input);
        }
        let pointer = self.accessed(id, watched(&mut operands)?)?;
        self.load(pointer)
    }

    pub fn translate_store(&mut self, mut operands: Operands) -> Result<()> {
        let [pointer, value] = operands.words()?;
        let (pointer, values) = (self.accessed(pointer, watched(&mut operands)?)?, self.value(value)?);
        self.store(pointer, &values)
    }

    pub fn translate_copy(&mut self, mut operands: Operands) -> Result<()> {
        let [to, from] = operands.words()?;
        let (first, second) = (watched(&mut operands)?, watched(&mut operands)?);
        let (to, from) = (self.accessed(to, first)?, self.accessed(from, second.or(first))?);
        self.copy(to, from)
    }

    fn accessed(&mut self, id: Id, watched: Option<bool>) -> Result<Pointer> {
        let pointer = self.pointer(id)?;
        Ok(Pointer { volatile: pointer.volatile || watched == Some(true), ..pointer })
    }

    /// The scalars that `pointer` points to, their kind of memory, and whether accesses to them are volatile.
    fn locate(&mut self, pointer: &mut Pointer) -> Result<(Leaves, Mode, bool)> {
        let mode = self.enter_memory(pointer)?;
        let shared = !mode.is_per_invocation() && !mode.is_read_only();
        let volatile = shared && (pointer.volatile || self.types[pointer.pointee].volatile);
        Ok((self.leaves(pointer.pointee, self.layout(mode))?, mode, volatile))
    }

    pub fn load(&mut self, mut pointer: Pointer) -> Result<Values> {
        if self.is_descriptor(pointer)? {
            return self.load_descriptors(pointer.value, pointer.pointee);
        }
        let (leaves, mode, volatile) = self.locate(&mut pointer)?;
        let values = leaves.iter().map(|leaf| {
            let address = self.offset(pointer.value, leaf.offset);
            self.b.emit(Op::Load, leaf.ty, &[address], Access { volatile, ..Access::new(mode, leaf.ty) }.encode())
        });
        Ok(values.collect())
    }

    pub fn store(&mut self, mut pointer: Pointer, values: &[Value]) -> Result<()> {
        let (leaves, mode, volatile) = self.locate(&mut pointer)?;
        ensure!(!mode.is_read_only(), "{} memory cannot be written", mode.name());
        self.check_type(values, pointer.pointee)?;
        self.note_store(pointer)?;
        for (leaf, &value) in leaves.iter().zip(values) {
            let address = self.offset(pointer.value, leaf.offset);
            let access = Access { volatile, ..Access::new(mode, leaf.ty) };
            self.b.emit(Op::Store, Type::Void, &[address, value], access.encode());
        }
        Ok(())
    }

    fn copy(&mut self, to: Pointer, from: Pointer) -> Result<()> {
        self.check_size()?;
        let (target, source) = (&self.types[to.pointee], &self.types[from.pointee]);
        match (&target.shape, &source.shape) {
            _ if source.parts <= LARGEST_UNROLLED_COPY || source.obstacle.is_some() => {
                let values = self.load(from)?;
                self.store(to, &values)
            }
            (Shape::Struct(target), Shape::Struct(source)) if target.len() == source.len() => (0..source.len() as u32)
                .try_for_each(|member| {
                    let index = self.b.i32(member);
                    self.copy_part(to, from, index)
                }),
            (&Shape::Array(target), &Shape::Array(source)) if target.len == source.len => {
                let (done, zero) = (self.b.begin_block(), self.b.i32(0));
                let (again, index) = self.b.begin_loop(&[zero]);
                self.copy_part(to, from, index[0])?;
                let next = self.b.with_constant(Op::Iadd, index[0], 1);
                let finished = self.b.with_constant(Op::Ieq, next, source.len.into());
                self.b.branch_if(finished, done, &[]);
                self.b.branch(again, &[next]);
                self.b.end_loop(again);
                self.b.end_block_of(&[]);
                Ok(())
            }
            _ => fail!("the source and the target have different types"),
        }
    }

    fn copy_part(&mut self, to: Pointer, from: Pointer, index: Value) -> Result<()> {
        let (to, from) = (self.descend(to, index)?, self.descend(from, index)?);
        self.copy(to, from)
    }
}
