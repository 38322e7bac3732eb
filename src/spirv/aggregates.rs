//! Large values: arrays and structs that are too big to scalarise. They stay in memory, where [`super::copies`] copies
//! them.
//!
//! A large value lies in a temporary variable, which is written only where the value is defined. A load needs no
//! temporary if its source cannot change while the value is live. An instruction that has no case here falls back to
//! loading all the scalars.

use super::Result;
use super::ids::{Def, Id};
use super::live_ranges::LiveRanges;
use super::pointers::Pointer;
use super::reader::{Instructions, Operands};
use super::translator::Translator;
use super::types::{MemoryLayout, TypeId, TypeKind};
use super::values::ScalarClass;
use crate::ir::{Mode, Op, Type, Value, Variable};
use rustc_hash::FxHashMap;
use spirv::{Op as Spv, StorageClass};

/// A value whose type has more nodes (scalars and composites) than this is *large*, and stays in memory.
const MAX_SCALARIZED_NODES: u32 = 512;
/// Up to this many nodes, `OpCompositeInsert`, `OpSelect` and `OpPhi` still work on scalars. In memory each of them
/// copies the whole value, and optimisers turn stores to single elements into long chains of them.
const MAX_EDITED_NODES: u32 = 4096;
/// A constant of more scalars than this initialises a variable by a copy from constant data, not by a store for each.
const MAX_STORED_CONSTANTS: u32 = 64;

/// The translator's state for large values.
#[derive(Default)]
pub struct Aggregates<'a> {
    /// The constant-data variable of each constant aggregate that has been given one.
    constants: FxHashMap<Id, u64>,
    /// For each phi that is kept in memory, the variable to which its predecessors write the incoming value.
    incoming: FxHashMap<Id, u64>,
    /// The stand-in SPIR-V type of all pointers to temporaries and to constant data.
    pointer_type: Option<TypeId>,
    /// The current function's instructions, and their live ranges once those are needed.
    body: Option<Instructions<'a>>,
    live_ranges: Option<LiveRanges<'a>>,
}

impl<'a> Aggregates<'a> {
    pub fn enter_function(&mut self, body: Instructions<'a>) {
        (self.body, self.live_ranges) = (Some(body), None);
    }
}

impl Translator<'_> {
    /// Whether values of this type stay in memory.
    pub fn is_large(&self, ty: TypeId) -> bool {
        self.types[ty].nodes > MAX_SCALARIZED_NODES && self.types[ty].unusable_reason.is_none()
    }

    /// Whether `OpCompositeInsert`, `OpSelect` and `OpPhi` also work in memory on this type.
    pub fn is_edited_in_memory(&self, ty: TypeId) -> bool {
        self.is_large(ty) && self.types[ty].nodes > MAX_EDITED_NODES
    }

    /// The variable to which a branch writes the incoming value of a phi that is kept in memory.
    pub fn incoming_pointer(&mut self, phi: Id, ty: TypeId) -> Result<Pointer> {
        let variable = self.aggregates.incoming.get(&phi).copied().map_or_else(|| self.add_temporary(ty), Ok)?;
        self.aggregates.incoming.insert(phi, variable);
        let value = self.b.variable(self.temporary_mode(), variable);
        self.internal_pointer(ty, value)
    }

    /// Defines a phi that is kept in memory. It copies the incoming value, because phis are a parallel copy: the next
    /// branch to this block may overwrite that variable while another phi still needs the value.
    pub fn define_memory_phi(&mut self, phi: Id, ty: TypeId) -> Result<()> {
        let (incoming, storage) = (self.incoming_pointer(phi, ty)?, self.temporary(ty)?);
        self.copy(storage, Some(incoming), None)?;
        self.ids.define(phi, Def::InMemory { ty, storage })
    }

    /// Translates an instruction with a large result in memory. Returns false if the caller must scalarise it instead.
    pub fn translate_aggregate(&mut self, op: Spv, ty: TypeId, id: Id, mut operands: Operands) -> Result<bool> {
        let storage = match op {
            Spv::Load => self.load_aggregate(ty, id, operands)?,
            Spv::FunctionCall => {
                let storage = self.temporary(ty)?;
                self.call(operands, Some(storage))?;
                Some(storage)
            }
            Spv::CopyObject | Spv::CopyLogical | Spv::CompositeExtract => {
                let composite = operands.word()?;
                self.find_part(self.type_of(composite)?, operands.rest())?;
                match self.ids.get(composite) {
                    Def::InMemory { storage, .. } => Some(self.part_at(storage, operands.rest())?),
                    Def::Zero { undefined, .. } => {
                        return self.ids.define(id, Def::Zero { ty, undefined }).map(|()| true);
                    }
                    _ => None,
                }
            }
            Spv::CompositeInsert if self.is_edited_in_memory(ty) => {
                let ([object, composite], storage) = (operands.words()?, self.temporary(ty)?);
                self.find_part(ty, operands.rest())?;
                self.store_value(storage, composite, None)?;
                let part = self.part_at(storage, operands.rest())?;
                self.store_value(part, object, None)?;
                Some(storage)
            }
            Spv::Select if self.is_edited_in_memory(ty) => {
                let ([condition, yes, no], storage) = (operands.words()?, self.temporary(ty)?);
                let condition = self.scalar(condition, ScalarClass::Bool)?;
                for (skips, chosen) in [(self.b.not(condition), yes), (condition, no)] {
                    let done = self.b.begin_block();
                    self.b.branch_if(skips, done, &[]);
                    if self.b.is_reachable() {
                        self.store_value(storage, chosen, None)?;
                    }
                    self.b.end_block(done, &[]);
                }
                Some(storage)
            }
            Spv::CompositeConstruct if operands.rest().iter().any(|&it| self.needs_memory(it)) => {
                let storage = self.temporary(ty)?;
                for (index, &constituent) in (0..).zip(operands.rest()) {
                    let part = self.part_at(storage, &[index])?;
                    self.store_value(part, constituent, None)?;
                }
                Some(storage)
            }
            _ => None,
        };
        let Some(storage) = storage else { return Ok(false) };
        let (found, needed) = (self.types[storage.pointee].scalars, self.types[ty].scalars);
        ensure!(found == needed, "found {found} scalars where {needed} are needed");
        self.ids.define(id, Def::InMemory { ty, storage }).map(|()| true)
    }

    /// Whether `id` is in memory or is a large null, so that a composite built from it should be in memory too.
    fn needs_memory(&self, id: Id) -> bool {
        match self.ids.get(id) {
            Def::InMemory { .. } => true,
            Def::Zero { ty, .. } => self.is_large(ty),
            _ => false,
        }
    }

    /// Translates an `OpLoad`, and returns where the value lies. Arrays of descriptors are not in memory, and give
    /// none.
    fn load_aggregate(&mut self, ty: TypeId, id: Id, mut operands: Operands) -> Result<Option<Pointer>> {
        let (source, align) = self.access_operands(operands.word()?, ty, operands)?;
        if self.is_descriptor(source)? {
            return Ok(None);
        }
        if !self.is_address(source.ty) && self.is_unchanged_while_live(source, id)? {
            return Ok(Some(source));
        }
        let storage = self.temporary(ty)?;
        self.copy(storage, Some(source), align)?;
        Ok(Some(storage))
    }

    /// Whether the memory at `source` stays unchanged while `id`, the result of the current load from it, is live.
    fn is_unchanged_while_live(&mut self, mut source: Pointer, id: Id) -> Result<bool> {
        let mode = self.resolve_pointer(&mut source)?;
        if mode.is_read_only() {
            return Ok(true);
        }
        if source.volatile || self.types[source.pointee].volatile {
            return Ok(false);
        }
        let live_ranges = self.aggregates.live_ranges.take().unwrap_or_else(|| {
            let body = self.aggregates.body.clone().expect("a load is in a function");
            LiveRanges::new(body, |ty| matches!(self.ids.get(ty), Def::Type(ty) if self.is_large(ty)))
        });
        let live_ranges = self.aggregates.live_ranges.insert(live_ranges);
        // Two objects of one type are identical or disjoint, so the last use may be a store. Only device addresses and
        // untyped pointers can make them overlap partly.
        let may_end_with_store = mode != Mode::Global && !self.modes.has_untyped_pointers;
        live_ranges.ends_before_write(id, self.position.offset, may_end_with_store, &mut self.budget)
    }

    /// The pointer to the part of an in-memory value that `indices` select.
    pub fn part_at(&mut self, storage: Pointer, indices: &[u32]) -> Result<Pointer> {
        let storage = self.pointer_in_scope(storage);
        indices.iter().try_fold(storage, |storage, &index| {
            let index = self.b.i32(index);
            self.element_pointer(storage, index)
        })
    }

    /// Stores a value of any size. `align` is the store's `Aligned` memory operand.
    pub fn store_value(&mut self, to: Pointer, id: Id, align: Option<u32>) -> Result<()> {
        let ty = self.type_of(id)?;
        let is_table = self.types[ty].scalars > MAX_STORED_CONSTANTS
            && self.b.function()[to.value].op == Op::DerefVar
            && self.is_plain_words(to)?;
        let from = match self.ids.get(id) {
            Def::InMemory { storage, .. } => Some(self.pointer_in_scope(storage)),
            Def::Zero { .. } if self.is_large(ty) => None,
            Def::Constant { .. } | Def::Value { .. }
                if (is_table || self.is_large(ty))
                    && let Some(data) = self.constant_data(id, ty)? =>
            {
                Some(data)
            }
            _ => {
                let values = self.value(id)?;
                return self.store_aligned(to, &values, align);
            }
        };
        let (found, needed) = (self.types[ty].scalars, self.types[to.pointee].scalars);
        ensure!(found == needed, "found {found} scalars where {needed} are needed");
        if is_table && self.copy_words(to, from)? { Ok(()) } else { self.copy(to, from, align) }
    }

    /// The pointer by which a large argument of type `ty` is passed.
    pub fn aggregate_argument(&mut self, id: Id, ty: TypeId) -> Result<Value> {
        // A temporary does not change during the call, so the callee may read it in place.
        if let Def::InMemory { storage, .. } = self.ids.get(id)
            && Some(storage.ty) == self.aggregates.pointer_type
        {
            return Ok(self.in_scope(storage.value));
        }
        let storage = self.temporary(ty)?;
        self.store_value(storage, id, None).map(|()| storage.value)
    }

    /// The mode of temporaries. In an OpenCL kernel, `Function` variables have C's layout, which temporaries must not.
    pub fn temporary_mode(&self) -> Mode {
        if self.shader.addresses.is_some() { Mode::Private } else { Mode::Function }
    }

    fn add_temporary(&mut self, ty: TypeId) -> Result<u64> {
        let size = self.types[ty].size[MemoryLayout::Words];
        ensure!(size != u32::MAX, "a value passes the limit of 4 GiB");
        Ok(self.shader.add_variable(Variable::new(self.temporary_mode(), size)))
    }

    fn temporary(&mut self, ty: TypeId) -> Result<Pointer> {
        let (mode, variable) = (self.temporary_mode(), self.add_temporary(ty)?);
        if mode == Mode::Function {
            self.b.emit(Op::Declare, Type::Void, &[], variable);
        }
        let value = self.b.variable(mode, variable);
        self.internal_pointer(ty, value)
    }

    /// A pointer to a `pointee` in a temporary or in constant data.
    pub fn internal_pointer(&mut self, pointee: TypeId, value: Value) -> Result<Pointer> {
        let ty =
            self.aggregates.pointer_type.map_or_else(|| self.add_pointer_type(StorageClass::Private, pointee), Ok)?;
        self.aggregates.pointer_type = Some(ty);
        Ok(Pointer { ty, pointee, value, volatile: false })
    }

    /// A pointer to a copy of the aggregate `id` in constant data, if all its scalars are constant. The copy is cached.
    fn constant_data(&mut self, id: Id, ty: TypeId) -> Result<Option<Pointer>> {
        if self.shader.addresses.is_some() || !matches!(self.types[ty].kind, TypeKind::Array(_) | TypeKind::Struct(_)) {
            return Ok(None);
        }
        if !self.aggregates.constants.contains_key(&id) {
            let Some(scalars) = self.constant_scalars(id)? else { return Ok(None) };
            let words = |(ty, bits): (Type, u64)| bits.to_le_bytes().into_iter().take(ty.bytes().max(4) as usize);
            let mut bytes: Vec<u8> = scalars.into_iter().flat_map(words).collect();
            let offset = Some(self.shader.data.len() as u32);
            let variable = Variable { offset, ..Variable::new(Mode::Constant, bytes.len() as u32) };
            self.shader.data.append(&mut bytes);
            self.aggregates.constants.insert(id, self.shader.add_variable(variable));
        }
        let value = self.b.variable(Mode::Constant, self.aggregates.constants[&id]);
        self.internal_pointer(ty, value).map(Some)
    }

    /// The scalars of a value, if all are constant. Those of a module's constant do not become instructions, which
    /// would count again for each inlined copy of the function.
    fn constant_scalars(&mut self, id: Id) -> Result<Option<Vec<(Type, u64)>>> {
        if let Def::Constant { ty, first } = self.ids.get(id) {
            return Ok(Some(self.constants[first as usize..][..self.types[ty].scalars as usize].to_vec()));
        }
        Ok(self.value(id)?.into_iter().map(|value| Some((self.b.ty(value), self.b.as_constant(value)?))).collect())
    }
}
