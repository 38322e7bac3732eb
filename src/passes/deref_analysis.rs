//! Where pointers point, as far as their deref chains show.

use crate::ir::{Function, Op, PerValue, Value};

/// A place in a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub variable: u32,
    /// The offset in bytes, if it is constant.
    pub offset: Option<u32>,
}

/// The place of each pointer that derives from a `deref_var`. Pointers to per-invocation memory always do.
pub(super) fn places(function: &Function) -> PerValue<Option<Place>> {
    let mut places: PerValue<Option<Place>> = PerValue::new(function, None);
    for value in function.values() {
        let inst = &function[value];
        let parent = || places[function.args(value)[0]];
        places[value] = match inst.op {
            Op::DerefVar => Some(Place { variable: inst.imm as u32, offset: Some(0) }),
            Op::DerefMember => {
                parent().map(|place| Place { offset: place.offset.map(|at| at.wrapping_add(inst.imm as u32)), ..place })
            }
            Op::DerefElement => parent().map(|place| Place { offset: None, ..place }),
            _ => continue,
        };
    }
    places
}

/// Calls `visit` with each instruction and the position at which the construct around it ends. An instruction
/// dominates exactly those that lie between it and that position.
pub(super) fn for_each_in_scope(function: &Function, mut visit: impl FnMut(Value, Value)) {
    let mut ends = vec![function.end()];
    for value in function.values() {
        match function[value].op {
            Op::Block | Op::Loop => ends.push(function[value].label()),
            Op::End => _ = ends.pop(),
            _ => visit(value, ends[ends.len() - 1]),
        }
    }
}

/// The place in per-invocation memory that an instruction accesses, if any.
pub(super) fn own_place(function: &Function, places: &PerValue<Option<Place>>, value: Value) -> Option<Place> {
    let inst = &function[value];
    let is_access = matches!(inst.op, Op::Load | Op::Store | Op::Atomic);
    let is_own = inst.op == Op::Request || is_access && inst.access().mode.is_per_invocation();
    if is_own { places[function.args(value)[0]] } else { None }
}
