//! The heuristic that chooses between the target's narrowest wave and a *wide* one, of twice the lanes.
//!
//! A wide wave hides the latency of dependent instructions, and halves the scalar work for each invocation. It also
//! needs twice the registers, and leaves more lanes idle. [`Workload`] weighs that. A stage kernel's generator
//! describes its work before it has any code, since the width shapes the code; all other work is described from its IR.

use super::read_ahead::find_sequential_loads;
use crate::ir::{Function, Op, PerValue, Shader, SystemValue, Type, Value};
use crate::target::RegClass;
use crate::{Options, Target};

/// The most registers that the innermost loops of a wide wave may need, in percent of the target's vector registers.
const MAX_PRESSURE_PERCENT: u32 = 135;
/// The same limit for loops that do only arithmetic. They are bound by latency, so spills are nearly free.
const MAX_ARITHMETIC_PRESSURE_PERCENT: u32 = 320;
/// A workgroup of more narrow waves than this hardly notices that its last wide wave is half empty.
const MANY_WAVES: u32 = 8;

/// What some work has to gain and to lose from wide waves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Workload {
    /// Whether it mostly waits for chains of dependent instructions.
    pub is_latency_bound: bool,
    /// Whether it would gain from doing its scalar work half as often.
    pub shares_scalar_work: bool,
    /// Whether many of the extra lanes would be idle.
    pub leaves_lanes_idle: bool,
    /// Whether it has subgroup operations, and subgroups that a narrow wave holds. A subgroup's uniform values are
    /// uniform in the wave only if the wave has no other subgroup.
    pub needs_narrow_subgroups: bool,
}

impl Workload {
    /// The lanes of the wave that suits it.
    pub fn lanes(self, target: &Target) -> u32 {
        let gains = self.is_latency_bound || self.shares_scalar_work;
        let loses = self.leaves_lanes_idle || self.needs_narrow_subgroups;
        if self.needs_narrow_subgroups { 8 } else if gains && !loses { 2 * target.min_wave_lanes } else { target.min_wave_lanes }
    }

    /// Describes a legalised shader's workgroup.
    fn of(shader: &Shader, target: &Target) -> Self {
        let (function, invocations) = (shader.entry(), shader.invocations());
        let (narrow, wide) = (target.min_wave_lanes, 2 * target.min_wave_lanes);
        let is_subgroup_op = |value| matches!(function[value].op, Op::Ballot | Op::SetInactive);
        let needs_narrow_subgroups = shader.subgroup_size <= narrow && function.values().any(is_subgroup_op);
        let is_filled = invocations.next_multiple_of(narrow).is_multiple_of(wide) || invocations > MANY_WAVES * narrow;
        let mut workload = Self {
            is_latency_bound: false,
            shares_scalar_work: false,
            leaves_lanes_idle: !is_filled,
            needs_narrow_subgroups,
        };
        // The analyses are run only while they can change the choice.
        if is_filled && !needs_narrow_subgroups {
            let LoopProfile { pressure, is_arithmetic } = profile(function, target);
            let needed = u64::from(pressure) * u64::from(target.registers_per_value(wide));
            let fits = |percent| 100 * needed <= u64::from(percent * target.allocatable.count(RegClass::Vector));
            // In a wave that spans rows of the workgroup, x is not affine, so addresses stop being scalar work.
            let [row, ..] = shader.workgroup_size;
            workload.shares_scalar_work =
                (row.is_multiple_of(wide) || row == invocations) && fits(MAX_PRESSURE_PERCENT);
            workload.is_latency_bound = is_arithmetic && fits(MAX_ARITHMETIC_PRESSURE_PERCENT);
            // Ranges such as the rows of a sparse matrix differ in length, and a wave takes as long as its longest.
            workload.leaves_lanes_idle = workload.lanes(target) == wide && has_indirect_ranges(function);
        }
        workload
    }
}

/// The lanes of a legalised shader's waves, unless its subgroup operations turn out to need more.
pub(super) fn wave_lanes(shader: &Shader, options: &Options) -> u32 {
    let target = options.target;
    let lanes = options.wave_lanes.unwrap_or_else(|| Workload::of(shader, target).lanes(target));
    lanes.max(shader.min_wave_lanes)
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
    pressure: u32,
    /// Whether most of the work is in loops, and no loop has a non-uniform memory access.
    is_arithmetic: bool,
}

fn profile(function: &Function, target: &Target) -> LoopProfile {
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
        let is_elsewhere = function[value].ty == Type::Bool && target.mask_class() != RegClass::Vector;
        if classes[value] == ValueClass::Vector && !is_elsewhere && depths[value] == deepest && last_use[value] > value
        {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Registers;

    const AVX2: Target = Target::AVX2;
    static MORE_REGISTERS: Target = Target { allocatable: Registers { vector: u32::MAX, ..AVX2.allocatable }, ..AVX2 };
    static MASK_REGISTERS: Target = Target { allocatable: Registers { mask: 0xfe, ..AVX2.allocatable }, ..AVX2 };
    static LONG_REGISTERS: Target = Target { register_lanes: 16, min_wave_lanes: 16, ..AVX2 };
    static SHORT_REGISTERS: Target = Target { register_lanes: 4, ..AVX2 };

    /// The lanes for a workgroup of 64 that has `count` vectors of type `ty` live at once.
    fn lanes_for(target: &'static Target, count: u32, ty: &str) -> u32 {
        let mut text = String::from("workgroup_size 64 1 1\n%at: i32 = system [local_index]\n");
        (0..count).for_each(|n| text += &format!("%v{n}: {ty} = load_at [workgroup 4] {n}, %at\n"));
        (0..count).for_each(|n| text += &format!("store_at [workgroup 4] {n}, %at, %v{n}\n"));
        wave_lanes(&(text + "return").parse().unwrap(), &Options { target, ..Options::default() })
    }

    #[test]
    fn a_wave_is_wide_while_its_values_nearly_fit_in_the_registers_of_the_target() {
        let around_limit = |target, limit| [limit, limit + 1].map(|count| lanes_for(target, count, "i32"));
        assert_eq!(around_limit(&Target::AVX2, 10), [16, 8]);
        assert_eq!(around_limit(&MORE_REGISTERS, 21), [16, 8]);
        assert_eq!(around_limit(&LONG_REGISTERS, 10), [32, 16]);
        assert_eq!(around_limit(&SHORT_REGISTERS, 5), [16, 8]);
    }

    #[test]
    fn masks_count_only_where_vector_registers_hold_them() {
        assert_eq!([&Target::AVX2, &MASK_REGISTERS].map(|target| lanes_for(target, 11, "bool")), [8, 16]);
    }
}
