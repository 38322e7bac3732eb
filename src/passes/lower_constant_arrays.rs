//! Moves look-up tables to constant data.
//!
//! A small constant array that is indexed arrives as a variable that is filled before each use, and perhaps cleared
//! first. One that always gets the same constants in straight-line code, and is only read after that, never needs
//! writing at all. A large one arrives as a `copy`, which [`super::copies`] sees to.

use super::deref_analysis::{for_each_in_scope, own_place, places};
use crate::ir::{Access, Function, Mode, Op, Shader, Type, Value};
use rustc_hash::FxHashSet;

/// A store of a constant: its offset, its bytes and its bits.
type Entry = (u32, u8, u64);

/// A variable that may still turn out to be a table.
#[derive(Clone, Default)]
struct Table {
    /// What its first filling stores, but for zeros.
    entries: Vec<Entry>,
    filled_words: FxHashSet<u32>,
    is_read: bool,
    stores: u32,
    /// How many of the entries the latest filling has stored, and where the scope of that ends.
    progress: (usize, Value),
    /// Up to here, the variable is sure to have been filled.
    filled_until: Value,
}

impl Table {
    /// Takes note of a store in the scope that ends at `here`, and says whether this is still a table.
    fn store(&mut self, entry @ (offset, bytes, bits): Entry, here: Value) -> bool {
        self.stores += 1;
        let words = offset / 4..(offset + u32::from(bytes)).div_ceil(4);
        let is_new = words.clone().all(|word| !self.filled_words.contains(&word));
        if bits == 0 {
            return is_new;
        }
        let (stored, scope) = self.progress;
        if is_new && !self.is_read && self.entries.len() == stored && (stored == 0 || scope == here) {
            self.entries.push(entry);
            self.filled_words.extend(words);
            (self.progress, self.filled_until) = ((stored + 1, here), here);
            return true;
        }
        let stored = if self.entries.first() == Some(&entry) { 0 } else { stored };
        self.progress = (stored + 1, here);
        if stored + 1 == self.entries.len() {
            self.filled_until = self.filled_until.max(here);
        }
        self.entries.get(stored) == Some(&entry) && (stored == 0 || scope == here)
    }

    fn load(&mut self, position: Value) -> bool {
        self.is_read = true;
        self.entries.is_empty() || position < self.filled_until
    }
}

/// A larger variable is not worth its size in the code, if only a little of it is filled.
const MAX_BYTES_PER_STORE: u32 = 64;

pub(super) fn lower_constant_arrays(shader: &mut Shader) {
    let Shader { functions, variables, data, .. } = shader;
    let function = functions.last_mut().expect("a shader has an entry point");
    let places = places(function);
    let mut tables = vec![Some(Table::default()); variables.len()];
    for_each_in_scope(function, |value, here| {
        let Some(place) = own_place(function, &places, value) else { return };
        let (inst, size) = (&function[value], variables[place.variable as usize].size);
        let entry = || {
            let (offset, bytes) = (place.offset?, inst.access().bytes);
            let fits = offset.is_multiple_of(4) && offset < size && size - offset >= bytes.into();
            Some((offset, bytes, function.constant(function.args(value)[1]).filter(|_| fits)?))
        };
        tables[place.variable as usize].take_if(|table| match inst.op {
            Op::Store => !entry().is_some_and(|entry| table.store(entry, here)),
            Op::Load => !table.load(value),
            _ => true,
        });
    });

    for (variable, table) in variables.iter_mut().zip(tables) {
        if table.is_some_and(|table| table.is_read && (variable.size / MAX_BYTES_PER_STORE).max(1) <= table.stores) {
            variable.mode = Mode::Constant;
            variable.offset = Some(data.len() as u32);
            data.resize(data.len() + variable.size.next_multiple_of(4) as usize, 0);
        }
    }
    for value in function.values() {
        let accessed = own_place(function, &places, value);
        let Some(place) = accessed.or(places[value]) else { continue };
        let variable = &variables[place.variable as usize];
        let (Mode::Constant, Some(start)) = (variable.mode, variable.offset) else { continue };
        let inst = function[value];
        match (inst.op, place.offset) {
            (Op::Store, Some(offset)) => {
                let bits = function[function.args(value)[1]].imm.to_le_bytes();
                let bytes = usize::from(inst.access().bytes);
                data[(start + offset) as usize..][..bytes].copy_from_slice(&bits[..bytes]);
                function.remove(value);
            }
            _ => retype_as_constant(function, value),
        }
    }
}

/// Adapts a `load` or a pointer to its variable having become constant data.
pub(super) fn retype_as_constant(function: &mut Function, value: Value) {
    let inst = &mut function[value];
    if inst.op == Op::Load {
        inst.imm = Access::new(Mode::Constant, inst.ty).encode();
    } else {
        inst.ty = Type::Ptr(Mode::Constant);
    }
}
