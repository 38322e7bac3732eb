//! Resolves pointers to a variable and an offset by following their deref chains. The passes on variables share this.

use crate::ir::{Function, Op, PerValue, Value};

/// The variable that a pointer points into, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct DerefLocation {
    pub variable: u32,
    /// The offset in bytes, if it is constant.
    pub offset: Option<u32>,
}

/// The location of each pointer that derives from a `deref_var`. Pointers to per-invocation memory always do.
pub(super) fn deref_locations(function: &Function) -> PerValue<Option<DerefLocation>> {
    let mut locations: PerValue<Option<DerefLocation>> = PerValue::new(function, None);
    for value in function.values() {
        let inst = &function[value];
        let parent = || locations[function.args(value)[0]];
        locations[value] = match inst.op {
            Op::DerefVar => Some(DerefLocation { variable: inst.imm as u32, offset: Some(0) }),
            Op::DerefMember => parent().map(|location| DerefLocation {
                offset: location.offset.map(|at| at.wrapping_add(inst.imm as u32)),
                ..location
            }),
            Op::DerefElement => parent().map(|location| DerefLocation { offset: None, ..location }),
            _ => continue,
        };
    }
    locations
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

/// The location in per-invocation memory that an instruction accesses, if any.
pub(super) fn private_location(
    function: &Function,
    locations: &PerValue<Option<DerefLocation>>,
    value: Value,
) -> Option<DerefLocation> {
    let inst = &function[value];
    let is_access = matches!(inst.op, Op::Load | Op::Store | Op::Atomic);
    let is_private = inst.op == Op::Request || is_access && inst.access().mode.is_per_invocation();
    if is_private { locations[function.args(value)[0]] } else { None }
}
