//! Values that are too large to take apart into scalars. They stay in memory, and [`super::copies`] moves them.
//!
//! Such a value lies in a temporary variable, which is written only where the value is defined. A load needs none while
//! its source cannot change. An instruction that has no case here reads all of the scalars.

use super::Result;
use super::ids::{Def, Id};
use super::live_ranges::LiveRanges;
use super::pointers::Pointer;
use super::reader::{Instructions, Operands};
use super::translator::Translator;
use super::types::{Layout, Shape, TypeId};
use super::values::Class;
use crate::ir::{Mode, Op, Type, Value, Variable};
use rustc_hash::FxHashMap;
use spirv::Op as Spv;

/// A value of more scalars and composites than this stays in memory.
const MAX_SCALARIZED_PARTS: u32 = 512;
/// Up to this size, `OpCompositeInsert`, `OpSelect` and `OpPhi` still work on scalars. In memory each copies the whole
/// value, and optimisers make long chains of them out of stores to single elements.
const MAX_EDITED_PARTS: u32 = 4096;
/// A constant of more scalars than this initialises a variable from constant data, and not by a store for each.
const MAX_STORED_CONSTANTS: u32 = 64;

#[derive(Default)]
pub struct Aggregates<'a> {
    /// The variable in constant data that holds each value that has one.
    constants: FxHashMap<Id, u64>,
    /// Where branches put the value of each phi that is in memory.
    incoming: FxHashMap<Id, u64>,
    /// The type that pointers to temporaries and to constant data claim.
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
    pub fn is_large(&self, ty: TypeId) -> bool {
        self.types[ty].parts > MAX_SCALARIZED_PARTS && self.types[ty].obstacle.is_none()
    }

    pub fn is_edited_in_memory(&self, ty: TypeId) -> bool {
        self.is_large(ty) && self.types[ty].parts > MAX_EDITED_PARTS
    }

    /// Where a branch puts the value for a phi that is in memory.
    pub fn incoming_place(&mut self, phi: Id, ty: TypeId) -> Result<Pointer> {
        let variable = self.aggregates.incoming.get(&phi).copied().map_or_else(|| self.add_temporary(ty), Ok)?;
        self.aggregates.incoming.insert(phi, variable);
        let value = self.b.variable(self.temporary_mode(), variable);
        self.own_pointer(ty, value)
    }

    /// Defines a phi that is in memory. It gets a copy, since the next branch here may need this value and another.
    pub fn define_stored_phi(&mut self, phi: Id, ty: TypeId) -> Result<()> {
        let (incoming, place) = (self.incoming_place(phi, ty)?, self.temporary(ty)?);
        self.copy(place, Some(incoming), None)?;
        self.ids.define(phi, Def::Stored { ty, place })
    }

    /// Translates an instruction with a large result, and says whether it did. If not, the result is made of scalars.
    pub fn translate_aggregate(&mut self, op: Spv, ty: TypeId, id: Id, mut operands: Operands) -> Result<bool> {
        let place = match op {
            Spv::Load => self.load_aggregate(ty, id, operands)?,
            Spv::FunctionCall => {
                let place = self.temporary(ty)?;
                self.call(operands, Some(place))?;
                Some(place)
            }
            Spv::CopyObject | Spv::CopyLogical | Spv::CompositeExtract => {
                let composite = operands.word()?;
                self.find_part(self.type_of(composite)?, operands.rest())?;
                match self.ids.get(composite) {
                    Def::Stored { place, .. } => Some(self.part_at(place, operands.rest())?),
                    Def::Zero { undefined, .. } => {
                        return self.ids.define(id, Def::Zero { ty, undefined }).map(|()| true);
                    }
                    _ => None,
                }
            }
            Spv::CompositeInsert if self.is_edited_in_memory(ty) => {
                let ([object, composite], place) = (operands.words()?, self.temporary(ty)?);
                self.find_part(ty, operands.rest())?;
                self.store_value(place, composite, None)?;
                let part = self.part_at(place, operands.rest())?;
                self.store_value(part, object, None)?;
                Some(place)
            }
            Spv::Select if self.is_edited_in_memory(ty) => {
                let ([condition, yes, no], place) = (operands.words()?, self.temporary(ty)?);
                let condition = self.scalar(condition, Class::Bool)?;
                for (skips, chosen) in [(self.b.not(condition), yes), (condition, no)] {
                    let done = self.b.begin_block();
                    self.b.branch_if(skips, done, &[]);
                    if self.b.is_reachable() {
                        self.store_value(place, chosen, None)?;
                    }
                    self.b.end_block(done, &[]);
                }
                Some(place)
            }
            Spv::CompositeConstruct if operands.rest().iter().any(|&it| self.needs_memory(it)) => {
                let place = self.temporary(ty)?;
                for (index, &constituent) in (0..).zip(operands.rest()) {
                    let part = self.part_at(place, &[index])?;
                    self.store_value(part, constituent, None)?;
                }
                Some(place)
            }
            _ => None,
        };
        let Some(place) = place else { return Ok(false) };
        let (found, needed) = (self.types[place.pointee].scalars, self.types[ty].scalars);
        ensure!(found == needed, "found {found} scalars where {needed} are needed");
        self.ids.define(id, Def::Stored { ty, place }).map(|()| true)
    }

    /// Whether a result that is built from `id` had better be in memory too.
    fn needs_memory(&self, id: Id) -> bool {
        match self.ids.get(id) {
            Def::Stored { .. } => true,
            Def::Zero { ty, .. } => self.is_large(ty),
            _ => false,
        }
    }

    fn load_aggregate(&mut self, ty: TypeId, id: Id, mut operands: Operands) -> Result<Option<Pointer>> {
        let (source, align) = self.access_operands(operands.word()?, operands)?;
        if self.is_descriptor(source)? {
            return Ok(None);
        }
        if !self.is_address(source.ty) && self.outlives(source, id)? {
            return Ok(Some(source));
        }
        let place = self.temporary(ty)?;
        self.copy(place, Some(source), align)?;
        Ok(Some(place))
    }

    /// Whether what `source` points to stays as it is for as long as `id`, which is being loaded from it, is in use.
    fn outlives(&mut self, mut source: Pointer, id: Id) -> Result<bool> {
        let mode = self.enter_memory(&mut source)?;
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
        // Two places of one type are the same or lie apart, unless they are made from addresses.
        let may_end_with_store = mode != Mode::Global;
        live_ranges.ends_before_write(id, self.place.offset, may_end_with_store, &mut self.budget)
    }

    /// The pointer to the part of a stored value that `indices` lead to.
    pub fn part_at(&mut self, place: Pointer, indices: &[u32]) -> Result<Pointer> {
        let place = self.visible_pointer(place);
        indices.iter().try_fold(place, |place, &index| {
            let index = self.b.i32(index);
            self.descend(place, index)
        })
    }

    /// Stores a value of any size. `align` is what the module says of the target.
    pub fn store_value(&mut self, to: Pointer, id: Id, align: Option<u32>) -> Result<()> {
        let ty = self.type_of(id)?;
        let is_table = self.types[ty].scalars > MAX_STORED_CONSTANTS
            && self.b.function()[to.value].op == Op::DerefVar
            && self.is_plain_words(to)?;
        let from = match self.ids.get(id) {
            Def::Stored { place, .. } => Some(self.visible_pointer(place)),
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

    /// The pointer that stands for a large argument of type `ty`.
    pub fn aggregate_argument(&mut self, id: Id, ty: TypeId) -> Result<Value> {
        // A temporary does not change during the call, so the callee may read it in place.
        if let Def::Stored { place, .. } = self.ids.get(id)
            && Some(place.ty) == self.aggregates.pointer_type
        {
            return Ok(self.visible(place.value));
        }
        let place = self.temporary(ty)?;
        self.store_value(place, id, None).map(|()| place.value)
    }

    /// The mode of temporaries. A kernel's function variables are laid out as in C, and temporaries never are.
    pub fn temporary_mode(&self) -> Mode {
        if self.shader.addresses.is_some() { Mode::Private } else { Mode::Function }
    }

    fn add_temporary(&mut self, ty: TypeId) -> Result<u64> {
        let size = self.types[ty].size[Layout::Words];
        ensure!(size != u32::MAX, "a value passes the limit of 4 GiB");
        Ok(self.shader.add_variable(Variable::new(self.temporary_mode(), size)))
    }

    fn temporary(&mut self, ty: TypeId) -> Result<Pointer> {
        let (mode, variable) = (self.temporary_mode(), self.add_temporary(ty)?);
        if mode == Mode::Function {
            self.b.emit(Op::Declare, Type::Void, &[], variable);
        }
        let value = self.b.variable(mode, variable);
        self.own_pointer(ty, value)
    }

    /// A pointer to a `pointee` in a temporary or in constant data.
    pub fn own_pointer(&mut self, pointee: TypeId, value: Value) -> Result<Pointer> {
        let ty = self.aggregates.pointer_type.map_or_else(|| self.types.add_private_pointer(pointee), Ok)?;
        self.aggregates.pointer_type = Some(ty);
        Ok(Pointer { ty, pointee, value, volatile: false })
    }

    /// Puts an aggregate in constant data, once, if all its scalars are constant.
    fn constant_data(&mut self, id: Id, ty: TypeId) -> Result<Option<Pointer>> {
        if self.shader.addresses.is_some() || !matches!(self.types[ty].shape, Shape::Array(_) | Shape::Struct(_)) {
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
        self.own_pointer(ty, value).map(Some)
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
