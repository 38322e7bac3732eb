//! Moves arrays that are filled with constants to the shader's constant data, like NIR's `nir_opt_large_constants`.
//!
//! A small constant array that is indexed dynamically arrives as a variable that is filled before each use, and perhaps
//! cleared first. If it always gets the same constants in straight-line code, and is only read after that, the stores
//! can go. A large array arrives as a `copy`, which [`super::lower_copies`] handles.

use super::deref_analysis::{deref_locations, for_each_in_scope, private_location};
use crate::ir::{Access, Function, Mode, Op, Shader, Type, Value};
use rustc_hash::FxHashSet;

/// A store of a constant: its offset, its bytes and its bits.
type ConstantStore = (u32, u8, u64);

/// A variable that may still turn out to be a constant array.
#[derive(Clone, Default)]
struct ConstantArray {
    /// The nonzero stores that first fill it.
    entries: Vec<ConstantStore>,
    filled_words: FxHashSet<u32>,
    is_read: bool,
    stores: u32,
    /// How many of `entries` the latest fill has stored, and where the scope of those stores ends.
    progress: (usize, Value),
    /// Up to this position, a complete fill dominates.
    filled_until: Value,
}

impl ConstantArray {
    /// Records a store whose scope ends at `here`, and returns whether the variable is still a candidate.
    fn store(&mut self, entry @ (offset, bytes, bits): ConstantStore, here: Value) -> bool {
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

    /// Records a load, and returns whether the variable is still a candidate.
    fn load(&mut self, position: Value) -> bool {
        self.is_read = true;
        self.entries.is_empty() || position < self.filled_until
    }
}

/// A large variable with few stores is mostly zeros, and not worth its size in constant data.
const MAX_BYTES_PER_STORE: u32 = 64;

pub(crate) fn lower_constant_arrays(shader: &mut Shader) {
    let Shader { functions, variables, data, .. } = shader;
    let function = functions.last_mut().expect("a shader has an entry point");
    let locations = deref_locations(function);
    let mut arrays = vec![Some(ConstantArray::default()); variables.len()];
    for_each_in_scope(function, |value, here| {
        let Some(location) = private_location(function, &locations, value) else { return };
        let (inst, size) = (&function[value], variables[location.variable as usize].size);
        let entry = || {
            let (offset, bytes) = (location.offset?, inst.access().bytes);
            let fits = offset.is_multiple_of(4) && offset < size && size - offset >= bytes.into();
            Some((offset, bytes, function.constant(function.args(value)[1]).filter(|_| fits)?))
        };
        arrays[location.variable as usize].take_if(|array| match inst.op {
            Op::Store => !entry().is_some_and(|entry| array.store(entry, here)),
            Op::Load => !array.load(value),
            _ => true,
        });
    });

    for (variable, array) in variables.iter_mut().zip(arrays) {
        if array.is_some_and(|array| array.is_read && (variable.size / MAX_BYTES_PER_STORE).max(1) <= array.stores) {
            variable.mode = Mode::Constant;
            variable.offset = Some(data.len() as u32);
            data.resize(data.len() + variable.size.next_multiple_of(4) as usize, 0);
        }
    }
    for value in function.values() {
        let accessed = private_location(function, &locations, value);
        let Some(location) = accessed.or(locations[value]) else { continue };
        let variable = &variables[location.variable as usize];
        let (Mode::Constant, Some(start)) = (variable.mode, variable.offset) else { continue };
        let inst = function[value];
        match (inst.op, location.offset) {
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
