//! Chooses how many lanes a wave has.
//!
//! Two registers a value hide the latency of dependent arithmetic and halve the scalar work, as long as the values
//! still fit in registers and addresses stay affine. Loops of nothing but arithmetic gain even where neither holds:
//! they wait for results, and spills fit in the gaps. Lanes that walk along runs from a list, such as the rows of a
//! sparse matrix, lose: the runs differ in length, and a wave takes as long as its longest.

use super::ahead::find_walks;
use crate::ir::{Function, Op, PerValue, Shader, SystemValue, Value};

/// The most vectors that the hottest code may have live at once for a wave of two registers.
const MAX_PRESSURE_FOR_16: i32 = 10;
/// The same, where loops do only arithmetic.
const MAX_ARITHMETIC_PRESSURE_FOR_16: i32 = 24;

pub(super) fn choose_lanes(shader: &Shader) -> u32 {
    let function = shader.entry();
    let is_subgroup_op = |value| matches!(function[value].op, Op::Ballot | Op::SetInactive);
    let [row, ..] = shader.workgroup_size;
    // A wave that spans rows has no stride, and what one subgroup agrees on is uniform only in a wave of its own.
    let keeps_shapes = row.is_multiple_of(16) || row == shader.invocations();
    let is_filled = shader.invocations().next_multiple_of(8).is_multiple_of(16) || shader.invocations() > 64;
    if !is_filled || shader.subgroup_size == 8 && function.values().any(is_subgroup_op) {
        return 8;
    }
    let Profile { pressure, is_arithmetic } = profile(function);
    let gains =
        keeps_shapes && pressure <= MAX_PRESSURE_FOR_16 || is_arithmetic && pressure <= MAX_ARITHMETIC_PRESSURE_FOR_16;
    if gains && !walks_listed_runs(function) { 16 } else { 8 }
}

/// Whether lanes walk along memory from places that they each read from it.
fn walks_listed_runs(function: &Function) -> bool {
    let walks = find_walks(function);
    if walks.is_empty() {
        return false;
    }
    // Whether a value depends on the invocation, and whether on what the invocation read, when its loop starts.
    let (mut is_own, mut is_listed) = (PerValue::new(function, false), PerValue::new(function, false));
    for value in function.values() {
        let (inst, args) = (&function[value], function.args(value));
        if inst.op == Op::Loop {
            for (phi, &arg) in function.phis(value).zip(args) {
                (is_own[phi], is_listed[phi]) = (is_own[arg], is_listed[arg]);
            }
        } else if inst.op != Op::Phi {
            is_own[value] = inst.is_system(SystemValue::LocalIndex) || args.iter().any(|&arg| is_own[arg]);
            is_listed[value] = inst.op == Op::LoadAt && is_own[value] || args.iter().any(|&arg| is_listed[arg]);
        }
    }
    walks.values().flatten().any(|&read| is_listed[function.args(read)[1]])
}

struct Profile {
    /// Roughly how many vectors the most deeply nested loops keep live at once, apart from those that they only read.
    pressure: i32,
    /// Whether most of the work is in loops, where the lanes access no memory of their own choosing.
    is_arithmetic: bool,
}

fn profile(function: &Function) -> Profile {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    enum Kind {
        Uniform,
        /// Probably affine, and so a scalar too.
        Index,
        Vector,
    }
    let mut kinds = PerValue::new(function, Kind::Uniform);
    let mut depths = PerValue::new(function, 0);
    let mut last_use = PerValue::new(function, Value(0));
    let mut depth = 0;
    for value in function.values() {
        let (inst, args) = (&function[value], function.args(value));
        depth +=
            i32::from(inst.op == Op::Loop) - i32::from(inst.op == Op::End && function[inst.label()].op == Op::Loop);
        depths[value] = depth;
        args.iter().for_each(|&arg| last_use[arg] = value);
        kinds[value] = match (inst.op, args.iter().map(|&arg| kinds[arg]).max().unwrap_or(Kind::Uniform)) {
            _ if inst.is_system(SystemValue::LocalIndex) => Kind::Index,
            (Op::Phi, _) => Kind::Vector,
            (Op::Iadd | Op::Isub | Op::Imul | Op::Shl | Op::Ushr | Op::And, kind) | (_, kind @ Kind::Uniform) => kind,
            _ => Kind::Vector,
        };
    }
    let deepest = function.values().map(|value| depths[value]).max().unwrap_or(0);
    let mut ending = PerValue::new(function, 0);
    let (mut live, mut most) = (0, 0);
    for value in function.values() {
        live -= ending[value];
        if kinds[value] == Kind::Vector && depths[value] == deepest && last_use[value] > value {
            live += 1;
            ending[last_use[value]] += 1;
            most = most.max(live);
        }
    }
    let varying =
        || function.values().filter(|&value| function.args(value).iter().any(|&arg| kinds[arg] != Kind::Uniform));
    let is_access =
        |&value: &Value| matches!(function[value].op, Op::LoadAt | Op::StoreAt | Op::AtomicAt | Op::RequestAt);
    let in_loops = varying().filter(|&value| depths[value] > 0).count();
    let is_arithmetic = varying().filter(is_access).all(|access| depths[access] == 0)
        && 4 * varying().filter(is_access).count() < in_loops;
    Profile { pressure: most, is_arithmetic }
}
