//! What instruction selection asks about wave code: which values are vectors, and which have constant lanes.

use crate::ir::{Function, Inst, Op, PerValue, Uses, Value};

/// Which values are vectors: those whose instruction makes lanes differ, and all that depend on them.
pub(super) fn varying_values(function: &Function) -> PerValue<bool> {
    let mut varying = PerValue::new(function, false);
    // The `phi`s of loops that became vectors only at their back edge.
    let mut late = Vec::new();
    for value in function.values() {
        if let Some((construct, passed)) = function.edge(value) {
            for (phi, &arg) in function.phis(construct).zip(passed) {
                late.extend((varying[arg] && !varying[phi] && phi < value).then_some(phi));
                varying[phi] |= varying[arg];
            }
        } else if function[value].op == Op::Proj {
            varying[value] = varying[Value(value.0 - 1)];
        } else {
            let inherited = || function.args(value).iter().any(|&arg| varying[arg]);
            varying[value] = varying[value] || makes_vector(&function[value]).unwrap_or_else(inherited);
        }
    }
    if !late.is_empty() {
        let uses = Uses::new(function);
        while let Some(value) = late.pop() {
            for next in uses.dependants(function, value).filter(|&next| makes_vector(&function[next]).is_none()) {
                late.extend((!std::mem::replace(&mut varying[next], true)).then_some(next));
            }
        }
    }
    varying
}

/// Whether an instruction's results are vectors, if that does not depend on its operands.
fn makes_vector(inst: &Inst) -> Option<bool> {
    match inst.op {
        Op::LoadLanes => Some(inst.access().stride != 0),
        Op::Lane | Op::Splat | Op::Gather | Op::GatherRows | Op::TableLookup => Some(true),
        Op::Shuffle | Op::ShuffleXor | Op::ShuffleUp | Op::LaneTable | Op::LoadPattern => Some(true),
        Op::FirstLane | Op::LaneBits | Op::AnyLane | Op::Branch => Some(false),
        _ => None,
    }
}

/// The entries of a `lane_table`.
pub(super) fn lane_table(function: &Function, table: Value) -> Vec<u32> {
    function.args(table).iter().map(|&entry| function[entry].imm as u32).collect()
}

/// If a `select` of words takes its first choice in some whole registers of `lanes`, and its second in the rest: how
/// many those are. It then needs no instruction.
pub(super) fn leading_registers(function: &Function, select: Value, lanes: usize) -> Option<usize> {
    let (lane, count) = function.matches_constant(function.args(select)[0], Op::Ult)?;
    let is_split = (function[lane].op, function[lane].imm) == (Op::Lane, 1) && function[select].ty.bits() == 32;
    (is_split && (count as usize).is_multiple_of(lanes)).then_some(count as usize / lanes)
}
