//! Splits per-invocation variables into scalars and turns those into SSA values.
//!
//! A variable qualifies when every access has a constant offset. With structured control flow there are no dominance
//! frontiers to find: a construct carries the scalars that are written inside it and may be read afterwards.

use super::variables::{Place, for_each_in_scope, own_place, places};
use super::work::PASSED;
use crate::ir::{Effort, Function, Op, PerValue, Rewriter, Type, Value, Values, Variable};
use crate::limits::{Limit, LimitError};
use rustc_hash::FxHashMap;

/// One scalar of a variable.
struct Slot {
    variable: u32,
    ty: Type,
    /// Its first access and, if that is a store, where the store's scope ends.
    first: Value,
    first_dominates_until: Option<Value>,
    last: Value,
    /// Nothing that it held before this position is ever read.
    born: Value,
}

#[derive(Clone, Default)]
struct VariableUse {
    stays_in_memory: bool,
    /// Its `declare`, and where the scope of that ends.
    declared: Option<(Value, Value)>,
}

struct Analysis {
    slots: Vec<Slot>,
    /// The slot of each load and store that goes away.
    slot_of: PerValue<Option<u32>>,
}

/// For the variables that the compiler makes itself, whose cost the shader has been charged already.
pub(crate) fn promote(function: &Function, variables: &[Variable], effort: Effort) -> Function {
    promote_within(function, variables, effort, Limit::NONE).expect("there is no limit")
}

/// The result can be quadratic in size, so it is not made if the values that its branches pass are too much `work`.
pub(super) fn promote_within(
    function: &Function,
    variables: &[Variable],
    effort: Effort,
    work: Limit,
) -> Result<Function, LimitError> {
    let analysis = Analysis::new(function, variables);
    let carried = analysis.carried_slots(function, work)?;
    let carried_by = |construct: Value| carried.get(&construct).map_or(&[][..], Vec::as_slice);
    let mut rewriter = Rewriter::new(function, effort);
    let mut held: Vec<Option<Value>> = vec![None; analysis.slots.len()];
    let read = |rewriter: &mut Rewriter, held: &[Option<Value>], slot: u32| {
        held[slot as usize].unwrap_or_else(|| rewriter.b.constant(analysis.slots[slot as usize].ty, 0))
    };
    let args_and_carried = |rewriter: &mut Rewriter, held: &[Option<Value>], value: Value, construct: Value| {
        let mut args = rewriter.args(value);
        args.extend(carried_by(construct).iter().map(|&slot| read(rewriter, held, slot)));
        args
    };
    let bind = |rewriter: &mut Rewriter, held: &mut [Option<Value>], construct: Value, new: Values| {
        let (own, added) = new.split_at(function.phis(construct).len());
        rewriter.set_all(function.phis(construct), own);
        carried_by(construct).iter().zip(added).for_each(|(&slot, &value)| held[slot as usize] = Some(value));
    };
    for value in function.values() {
        if !rewriter.visit(value) {
            continue;
        }
        let inst = &function[value];
        match (inst.op, analysis.slot_of[value]) {
            (Op::Load, Some(slot)) => {
                let loaded = read(&mut rewriter, &held, slot);
                let loaded = rewriter.b.bitcast(inst.ty, loaded);
                rewriter.set(value, loaded);
            }
            (Op::Store, Some(slot)) => {
                let stored = rewriter.get(function.args(value)[1]);
                held[slot as usize] = Some(rewriter.b.bitcast(analysis.slots[slot as usize].ty, stored));
            }
            // A slot is born empty, and no construct around its declaration carries it.
            (Op::Declare, _) => {}
            (Op::Loop, _) => {
                let initial = args_and_carried(&mut rewriter, &held, value, value);
                let (label, phis) = rewriter.b.begin_loop(&initial);
                rewriter.set_label(value, label);
                bind(&mut rewriter, &mut held, value, phis);
            }
            (Op::Branch, _) => {
                let args = args_and_carried(&mut rewriter, &held, value, inst.label());
                rewriter.b.branch_if(args[0], rewriter.label(inst.label()), &args[1..]);
            }
            (Op::End, _) if function[inst.label()].op == Op::Block => {
                let block = inst.label();
                let mut types = rewriter.types(function.phis(block));
                types.extend(carried_by(block).iter().map(|&slot| analysis.slots[slot as usize].ty));
                let results = rewriter.b.end_block_of(&types);
                bind(&mut rewriter, &mut held, block, results);
            }
            _ => rewriter.copy(value),
        }
    }
    Ok(rewriter.b.finish())
}

impl Analysis {
    fn new(function: &Function, declared: &[Variable]) -> Self {
        let places = places(function);
        let mut variables = vec![VariableUse::default(); declared.len()];
        let mut slots: Vec<Slot> = Vec::new();
        let mut slot_of = PerValue::new(function, None);
        let mut slot_at: FxHashMap<Place, u32> = FxHashMap::default();
        for_each_in_scope(function, |value, scope_end| {
            let inst = &function[value];
            if inst.op == Op::Declare {
                variables[inst.imm as usize].declared = Some((value, scope_end));
            }
            let Some(place) = own_place(function, &places, value) else { return };
            let usage = &mut variables[place.variable as usize];
            let ty = if inst.op == Op::Store { function[function.args(value)[1]].ty } else { inst.ty };
            let size = u64::from(declared[place.variable as usize].size);
            let fits =
                |offset: u32| offset.is_multiple_of(4) && u64::from(offset) + u64::from(inst.access().bytes) <= size;
            if matches!(inst.op, Op::Atomic | Op::Request) || !place.offset.is_some_and(fits) {
                usage.stays_in_memory = true;
                return;
            }
            let number = *slot_at.entry(place).or_insert_with(|| {
                let first_dominates_until = (inst.op == Op::Store).then_some(scope_end);
                let variable = place.variable;
                slots.push(Slot { variable, ty, first: value, first_dominates_until, last: value, born: Value(0) });
                slots.len() as u32 - 1
            });
            let slot = &mut slots[number as usize];
            slot.last = value;
            usage.stays_in_memory |= slot.ty.bits() != ty.bits();
            // A float that is also seen as an integer is usually just being copied.
            slot.ty = if ty.is_float() { ty } else { slot.ty };
            slot_of[value] = Some(number);
        });
        for (place, &number) in &slot_at {
            let slot = &mut slots[number as usize];
            let usage = &mut variables[place.variable as usize];
            let upper_half = Place { offset: place.offset.map(|offset| offset + 4), ..*place };
            usage.stays_in_memory |= slot.ty.bytes() == 8 && slot_at.contains_key(&upper_half);
            let starts_with_store = slot.first_dominates_until.is_some_and(|end| slot.last < end);
            // A pointer may outlive its variable's scope: it can be returned, or come from a misplaced `OpVariable`.
            let declared = usage.declared.filter(|&(at, end)| at < slot.first && slot.last < end);
            slot.born = if starts_with_store { slot.first } else { declared.map_or(Value(0), |(at, _)| at) };
        }
        for value in function.values() {
            slot_of[value].take_if(|slot| variables[slots[*slot as usize].variable as usize].stays_in_memory);
        }
        Self { slots, slot_of }
    }

    /// The slots that each construct carries.
    fn carried_slots(&self, function: &Function, work: Limit) -> Result<FxHashMap<Value, Vec<u32>>, LimitError> {
        let (mut phis, mut targets) = (0, Vec::new());
        let mut carried: FxHashMap<Value, Vec<u32>> = FxHashMap::default();
        let mut last_store = vec![Value(0); self.slots.len()];
        // Each open construct, with the innermost loop that is or surrounds it.
        let mut open: Vec<(Value, Option<Value>)> = Vec::new();
        for value in function.values() {
            match (function[value].op, self.slot_of[value]) {
                (Op::Loop, _) => open.push((value, Some(value))),
                (Op::Block, _) => open.push((value, open.last().and_then(|&(_, around)| around))),
                (Op::End, _) => _ = open.pop(),
                (Op::Branch, _) => targets.push(function[value].label()),
                (Op::Store, Some(number)) => {
                    let slot = &self.slots[number as usize];
                    let settled = std::mem::replace(&mut last_store[number as usize], value).max(slot.born);
                    for &(construct, around) in open.iter().rev().take_while(|&&(construct, _)| construct >= settled) {
                        if slot.last > function[construct].label() || around.is_some_and(|around| around >= slot.born) {
                            carried.entry(construct).or_default().push(number);
                            phis += 1;
                        }
                    }
                    work.check(phis * PASSED)?;
                }
                _ => {}
            }
        }
        let passed: usize = targets.iter().filter_map(|target| carried.get(target)).map(Vec::len).sum();
        work.check(passed as u64 * PASSED)?;
        Ok(carried)
    }
}
