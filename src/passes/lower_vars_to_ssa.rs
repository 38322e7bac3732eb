//! Scalar replacement of aggregates and SSA construction (mem2reg) for per-invocation variables.
//!
//! A variable qualifies when every access has a constant offset. With structured control flow there are no dominance
//! frontiers to find: a construct gets a `phi` for, or *carries*, each scalar that is written inside it and may be read
//! afterwards.
//!
//! Every branch to a construct passes all that the construct carries. For a switch whose cases each write a different
//! variable that is quadratic, so a variable that is passed far more often than it is accessed stays in memory.

use super::compile_cost::BRANCH_ARGUMENT_COST;
use super::deref_analysis::{DerefLocation, deref_locations, for_each_in_scope, private_location};
use crate::ir::{Function, Op, OptLevel, PerValue, Rewriter, Shader, Type, Value, Values, Variable};
use crate::limits::{LimitError, WORK};
use rustc_hash::FxHashMap;

/// How many values branches may pass in all before any variable is kept in memory for its cost.
const MAX_FREELY_PASSED: u64 = 1 << 14;
/// Beyond that total, how often a variable may be passed for each access to it.
const MAX_PASSED_PER_ACCESS: u64 = 48;

/// One scalar of a variable.
struct ScalarSlot {
    variable: u32,
    ty: Type,
    /// Its first access and, if that is a store, where the store's scope ends.
    first: Value,
    first_dominates_until: Option<Value>,
    last: Value,
    /// The scalar is dead before this position.
    live_from: Value,
}

#[derive(Clone, Default)]
struct VariableUse {
    stays_in_memory: bool,
    /// An `address_of` names it, so it may have accesses that `lower_addresses` has not resolved yet.
    has_address: bool,
    accesses: u64,
    /// Indices into `Analysis::slots`.
    slots: Vec<u32>,
    /// Its `declare`, and where the scope of that ends.
    declared: Option<(Value, Value)>,
}

struct Analysis {
    variables: Vec<VariableUse>,
    slots: Vec<ScalarSlot>,
    /// The slot of each load and store that is promoted.
    slot_of: PerValue<Option<u32>>,
}

/// The slots that each construct carries.
type Carried = FxHashMap<Value, Vec<u32>>;

/// Promotes every variable that qualifies, with no limit on cost. It is for variables that the compiler made itself,
/// which `compile_cost` has already counted.
pub(crate) fn lower_vars_to_ssa(function: &Function, variables: &[Variable], opt_level: OptLevel) -> Function {
    let mut analysis = Analysis::new(function, variables);
    let (carried, _) = analysis.carried_slots(function, u64::MAX);
    rewrite_as_ssa(function, &analysis, &carried, opt_level)
}

/// Promotes a module's variables, except those that would make the function grow out of proportion.
pub(crate) fn promote_within_limit(shader: &mut Shader, opt_level: OptLevel) -> Result<(), LimitError> {
    let function = shader.entry();
    let mut analysis = Analysis::new(function, &shader.variables);
    let (carried, passed) = analysis.carried_slots(function, MAX_FREELY_PASSED);
    WORK.check(passed * BRANCH_ARGUMENT_COST)?;
    shader.set_entry(rewrite_as_ssa(function, &analysis, &carried, opt_level));
    Ok(())
}

fn rewrite_as_ssa(function: &Function, analysis: &Analysis, carried: &Carried, opt_level: OptLevel) -> Function {
    let carried_by = |construct: Value| carried.get(&construct).map_or(&[][..], Vec::as_slice);
    let mut rewriter = Rewriter::new(function, opt_level);
    let mut current_values: Vec<Option<Value>> = vec![None; analysis.slots.len()];
    let read = |rewriter: &mut Rewriter, current_values: &[Option<Value>], slot: u32| {
        current_values[slot as usize].unwrap_or_else(|| rewriter.b.constant(analysis.slots[slot as usize].ty, 0))
    };
    let args_and_carried =
        |rewriter: &mut Rewriter, current_values: &[Option<Value>], value: Value, construct: Value| {
            let mut args = rewriter.args(value);
            args.extend(carried_by(construct).iter().map(|&slot| read(rewriter, current_values, slot)));
            args
        };
    let bind = |rewriter: &mut Rewriter, current_values: &mut [Option<Value>], construct: Value, new: Values| {
        let (own, added) = new.split_at(function.phis(construct).len());
        rewriter.set_all(function.phis(construct), own);
        carried_by(construct).iter().zip(added).for_each(|(&slot, &value)| current_values[slot as usize] = Some(value));
    };
    for value in function.values() {
        if !rewriter.visit(value) {
            continue;
        }
        let inst = &function[value];
        match (inst.op, analysis.slot_of[value]) {
            (Op::Load, Some(slot)) => {
                let loaded = read(&mut rewriter, &current_values, slot);
                let loaded = rewriter.b.bitcast(inst.ty, loaded);
                rewriter.set(value, loaded);
            }
            (Op::Store, Some(slot)) => {
                let stored = rewriter.get(function.args(value)[1]);
                current_values[slot as usize] = Some(rewriter.b.bitcast(analysis.slots[slot as usize].ty, stored));
            }
            (Op::Declare, _) => match &analysis.variables[inst.imm as usize] {
                usage if usage.stays_in_memory || usage.has_address => rewriter.copy(value),
                usage => usage.slots.iter().for_each(|&slot| current_values[slot as usize] = None),
            },
            (Op::Loop, _) => {
                let initial = args_and_carried(&mut rewriter, &current_values, value, value);
                let (label, phis) = rewriter.b.begin_loop(&initial);
                rewriter.set_label(value, label);
                bind(&mut rewriter, &mut current_values, value, phis);
            }
            (Op::Branch, _) => {
                let args = args_and_carried(&mut rewriter, &current_values, value, inst.label());
                rewriter.b.branch_if(args[0], rewriter.label(inst.label()), &args[1..]);
            }
            (Op::End, _) if function[inst.label()].op == Op::Block => {
                let block = inst.label();
                let mut types = rewriter.types(function.phis(block));
                types.extend(carried_by(block).iter().map(|&slot| analysis.slots[slot as usize].ty));
                let results = rewriter.b.end_block_of(&types);
                bind(&mut rewriter, &mut current_values, block, results);
            }
            _ => rewriter.copy(value),
        }
    }
    rewriter.b.finish()
}

impl Analysis {
    fn new(function: &Function, declared: &[Variable]) -> Self {
        let locations = deref_locations(function);
        let mut variables = vec![VariableUse::default(); declared.len()];
        let mut slots: Vec<ScalarSlot> = Vec::new();
        let mut slot_of = PerValue::new(function, None);
        let mut slot_at: FxHashMap<DerefLocation, u32> = FxHashMap::default();
        for_each_in_scope(function, |value, scope_end| {
            let inst = &function[value];
            match inst.op {
                Op::Declare => variables[inst.imm as usize].declared = Some((value, scope_end)),
                Op::AddressOf => variables[inst.imm as usize].has_address = true,
                _ => {}
            }
            let Some(location) = private_location(function, &locations, value) else { return };
            let usage = &mut variables[location.variable as usize];
            let ty = if inst.op == Op::Store { function[function.args(value)[1]].ty } else { inst.ty };
            let size = u64::from(declared[location.variable as usize].size);
            let fits =
                |offset: u32| offset.is_multiple_of(4) && u64::from(offset) + u64::from(inst.access().bytes) <= size;
            if matches!(inst.op, Op::Atomic | Op::Request) || !location.offset.is_some_and(fits) {
                usage.stays_in_memory = true;
                return;
            }
            let number = *slot_at.entry(location).or_insert_with(|| {
                let first_dominates_until = (inst.op == Op::Store).then_some(scope_end);
                let variable = location.variable;
                slots.push(ScalarSlot {
                    variable,
                    ty,
                    first: value,
                    first_dominates_until,
                    last: value,
                    live_from: Value(0),
                });
                usage.slots.push(slots.len() as u32 - 1);
                slots.len() as u32 - 1
            });
            usage.accesses += 1;
            let slot = &mut slots[number as usize];
            slot.last = value;
            usage.stays_in_memory |= slot.ty.bits() != ty.bits();
            // A float that is also seen as an integer is usually just being copied.
            slot.ty = if ty.is_float() { ty } else { slot.ty };
            slot_of[value] = Some(number);
        });
        for (location, &number) in &slot_at {
            let slot = &mut slots[number as usize];
            let usage = &mut variables[location.variable as usize];
            let upper_half = DerefLocation { offset: location.offset.map(|offset| offset + 4), ..*location };
            usage.stays_in_memory |= slot.ty.bytes() == 8 && slot_at.contains_key(&upper_half);
            let starts_with_store = slot.first_dominates_until.is_some_and(|end| slot.last < end);
            // A pointer may outlive its variable's scope: it can be returned, or come from a misplaced `OpVariable`.
            let declared = usage.declared.filter(|&(at, end)| at < slot.first && slot.last < end);
            slot.live_from = if starts_with_store { slot.first } else { declared.map_or(Value(0), |(at, _)| at) };
        }
        Self { variables, slots, slot_of }
    }

    /// Decides which variables stay in memory. Returns what each construct carries, and how many values branches pass.
    fn carried_slots(&mut self, function: &Function, freely_passed: u64) -> (Carried, u64) {
        let Self { variables, slots, slot_of } = self;
        let mut branches_to = PerValue::new(function, 0u32);
        function.find_all(Op::Branch).for_each(|branch| branches_to[function[branch].label()] += 1);
        let (mut carried, mut all_passed, mut passed) = (Carried::default(), 0, vec![0; variables.len()]);
        let mut last_store = vec![Value(0); slots.len()];
        // Each open construct, with the innermost loop that is or surrounds it.
        let mut open: Vec<(Value, Option<Value>)> = Vec::new();
        let mut carriers = Vec::new();
        for value in function.values() {
            match (function[value].op, slot_of[value]) {
                (Op::Loop, _) => open.push((value, Some(value))),
                (Op::Block, _) => open.push((value, open.last().and_then(|&(_, around)| around))),
                (Op::End, _) => _ = open.pop(),
                (Op::Store, Some(number)) => {
                    let slot = &slots[number as usize];
                    let (usage, passed) = (&mut variables[slot.variable as usize], &mut passed[slot.variable as usize]);
                    if usage.stays_in_memory {
                        continue;
                    }
                    let settled = std::mem::replace(&mut last_store[number as usize], value).max(slot.live_from);
                    let is_read_later = |&&(construct, around): &&(Value, Option<Value>)| {
                        slot.last > function[construct].label() || around.is_some_and(|around| around >= slot.live_from)
                    };
                    let entered = open.iter().rev().take_while(|&&(construct, _)| construct >= settled);
                    carriers.clear();
                    carriers.extend(entered.filter(is_read_later).map(|&(construct, _)| construct));
                    let cost: u64 = carriers.iter().map(|&construct| u64::from(branches_to[construct].max(1))).sum();
                    if all_passed + cost > freely_passed && *passed + cost > MAX_PASSED_PER_ACCESS * usage.accesses {
                        usage.stays_in_memory = true;
                        all_passed -= *passed;
                        continue;
                    }
                    (all_passed, *passed) = (all_passed + cost, *passed + cost);
                    carriers.iter().for_each(|&construct| carried.entry(construct).or_default().push(number));
                }
                _ => {}
            }
        }
        let stays_in_memory = |slot: u32| variables[slots[slot as usize].variable as usize].stays_in_memory;
        carried.values_mut().for_each(|slots| slots.retain(|&slot| !stays_in_memory(slot)));
        function.values().for_each(|value| _ = slot_of[value].take_if(|&mut slot| stays_in_memory(slot)));
        (carried, all_passed)
    }
}
