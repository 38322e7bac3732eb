//! The heuristic that chooses between waves of 8 and of 16 lanes.
//!
//! Sixteen lanes, two registers for each value, hide the latency of dependent arithmetic and halve the scalar work, as
//! long as the values still fit in registers and addresses stay affine. Loops of pure arithmetic gain even where
//! neither holds: they are bound by latency, so spills are free. Loops over ranges that each lane loads from memory,
//! such as the rows of a sparse matrix, lose: the ranges differ in length, and a wave takes as long as its longest.

use super::read_ahead::find_sequential_loads;
use crate::ir::{Function, Op, PerValue, Shader, SystemValue, Value};

/// The maximum register pressure, in live vectors of the innermost loops, at which 16 lanes are chosen.
const MAX_PRESSURE_FOR_16: i32 = 10;
/// The same limit for shaders whose loops do only arithmetic.
const MAX_ARITHMETIC_PRESSURE_FOR_16: i32 = 24;

pub(super) fn choose_lanes(shader: &Shader) -> u32 {
    let function = shader.entry();
    let is_subgroup_op = |value| matches!(function[value].op, Op::Ballot | Op::SetInactive);
    let [row, ..] = shader.workgroup_size;
    // In a wave that spans rows of the workgroup, x is not affine. And a subgroup's uniform values are uniform in the
    // wave only if the wave has no other subgroup.
    let keeps_shapes = row.is_multiple_of(16) || row == shader.invocations();
    let is_filled = shader.invocations().next_multiple_of(8).is_multiple_of(16) || shader.invocations() > 64;
    if !is_filled || shader.subgroup_size == 8 && function.values().any(is_subgroup_op) {
        return 8;
    }
    let LoopProfile { pressure, is_arithmetic } = profile(function);
    let gains =
        keeps_shapes && pressure <= MAX_PRESSURE_FOR_16 || is_arithmetic && pressure <= MAX_ARITHMETIC_PRESSURE_FOR_16;
    if gains && !has_indirect_ranges(function) { 16 } else { 8 }
}

/// Whether a loop reads sequentially from a start offset that each lane has loaded from memory.
fn has_indirect_ranges(function: &Function) -> bool {
    let sequential = find_sequential_loads(function);
    if sequential.is_empty() {
        return false;
    }
    // Whether a value depends on the invocation's index, and whether on a load that does. Back edges are ignored.
    let (mut is_per_lane, mut is_indirect) = (PerValue::new(function, false), PerValue::new(function, false));
    for value in function.values() {
        let (inst, args) = (&function[value], function.args(value));
        if inst.op == Op::Loop {
            for (phi, &arg) in function.phis(value).zip(args) {
                (is_per_lane[phi], is_indirect[phi]) = (is_per_lane[arg], is_indirect[arg]);
            }
        } else if inst.op != Op::Phi {
            is_per_lane[value] = inst.is_system(SystemValue::LocalIndex) || args.iter().any(|&arg| is_per_lane[arg]);
            is_indirect[value] =
                inst.op == Op::LoadAt && is_per_lane[value] || args.iter().any(|&arg| is_indirect[arg]);
        }
    }
    sequential.values().flatten().any(|&read| is_indirect[function.args(read)[1]])
}

struct LoopProfile {
    /// An estimate of the vectors that are live at once in the most deeply nested loops, not counting loop invariants.
    pressure: i32,
    /// Whether most of the work is in loops, and no loop has a non-uniform memory access.
    is_arithmetic: bool,
}

fn profile(function: &Function) -> LoopProfile {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    enum ValueClass {
        Uniform,
        /// Probably affine, and so a scalar too.
        Index,
        Vector,
    }
    let mut classes = PerValue::new(function, ValueClass::Uniform);
    let mut depths = PerValue::new(function, 0);
    let mut last_use = PerValue::new(function, Value(0));
    let mut depth = 0;
    for value in function.values() {
        let (inst, args) = (&function[value], function.args(value));
        depth +=
            i32::from(inst.op == Op::Loop) - i32::from(inst.op == Op::End && function[inst.label()].op == Op::Loop);
        depths[value] = depth;
        args.iter().for_each(|&arg| last_use[arg] = value);
        classes[value] = match (inst.op, args.iter().map(|&arg| classes[arg]).max().unwrap_or(ValueClass::Uniform)) {
            _ if inst.is_system(SystemValue::LocalIndex) => ValueClass::Index,
            (Op::Phi, _) => ValueClass::Vector,
            (Op::Iadd | Op::Isub | Op::Imul | Op::Shl | Op::Ushr | Op::And, class)
            | (_, class @ ValueClass::Uniform) => class,
            _ => ValueClass::Vector,
        };
    }
    let deepest = function.values().map(|value| depths[value]).max().unwrap_or(0);
    let mut ending = PerValue::new(function, 0);
    let (mut live, mut peak) = (0, 0);
    for value in function.values() {
        live -= ending[value];
        if classes[value] == ValueClass::Vector && depths[value] == deepest && last_use[value] > value {
            live += 1;
            ending[last_use[value]] += 1;
            peak = peak.max(live);
        }
    }
    let varying = || {
        function.values().filter(|&value| function.args(value).iter().any(|&arg| classes[arg] != ValueClass::Uniform))
    };
    let is_access =
        |&value: &Value| matches!(function[value].op, Op::LoadAt | Op::StoreAt | Op::AtomicAt | Op::RequestAt);
    let in_loops = varying().filter(|&value| depths[value] > 0).count();
    let is_arithmetic = varying().filter(is_access).all(|access| depths[access] == 0)
        && 4 * varying().filter(is_access).count() < in_loops;
    LoopProfile { pressure: peak, is_arithmetic }
}
