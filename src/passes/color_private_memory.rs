//! Lets function variables that are never live together share private memory, as stack colouring does.
//!
//! A variable's live range is one interval of instruction positions. A variable that shares memory gets its offset
//! here, and if the memory may be dirty, a `declare` at the start of its range, which zeroes it. All other `declare`s
//! are removed, so the other variables keep their contents from one iteration of a loop to the next, at no cost.

use super::deref_analysis::{deref_locations, private_location};
use crate::ir::{Function, Mode, Op, OptLevel, PerValue, Service, Shader, Type, Value, Variable, rewrite};
use std::collections::{BTreeMap, BTreeSet};

/// A smaller variable is not worth a loop that clears it.
const MIN_VARIABLE_BYTES: u32 = 64;
/// The minimum that sharing must save.
const MIN_SAVING: u64 = 4 << 10;
/// The minimum that sharing must save to be worth clearing variables in every iteration of a loop.
pub(super) const MIN_SAVING_IN_LOOPS: u64 = 256 << 10;

/// Where a variable is declared and accessed.
#[derive(Clone, Copy, Default)]
struct VariableUses {
    declared: Value,
    /// Its first access and its last.
    accesses: Option<(Value, Value)>,
    /// The runtime keeps using the variable after the request that names it, so its live range is unknown.
    is_lent: bool,
}

struct LiveRange {
    variable: usize,
    /// This position dominates every access.
    start: Value,
    end: Value,
    bytes: u64,
    offset: u64,
    /// Whether the memory may be nonzero at `start`, because that is in a loop or another variable used the memory.
    needs_clearing: bool,
}

pub(crate) fn color_private_memory(shader: &mut Shader) {
    let Shader { functions, variables, .. } = shader;
    let function = functions.last_mut().expect("a shader has an entry point");
    let uses = find_candidates(function, variables);
    for value in function.values() {
        if function[value].op == Op::Declare {
            function.remove(value);
        }
    }
    if uses.len() < 2 {
        return;
    }
    let parents = parents(function);
    // Assigns offsets. With `ends_in_loops`, a variable that is declared in a loop dies at the end of each iteration.
    let plan = |ends_in_loops: bool, min_saving: u64| {
        let range = |&(variable, uses): &(usize, VariableUses)| {
            let declared = if ends_in_loops { uses.declared } else { Value(0) };
            let (start, end) = live_range(function, &parents, declared, uses.accesses?);
            Some(LiveRange {
                variable,
                start,
                end,
                bytes: u64::from(variables[variable].size).next_multiple_of(4),
                offset: 0,
                needs_clearing: enclosing(&parents, start).any(|it| function[it].op == Op::Loop),
            })
        };
        let mut ranges: Vec<LiveRange> = uses.iter().filter_map(range).collect();
        let (apart, together) = (ranges.iter().map(|range| range.bytes).sum::<u64>(), assign_offsets(&mut ranges));
        (apart - together >= min_saving && together <= u32::MAX.into()).then_some((together, ranges))
    };
    let chosen = match (plan(false, MIN_SAVING), plan(true, MIN_SAVING_IN_LOOPS)) {
        (Some(outside), Some(inside)) if outside.0 < inside.0 + MIN_SAVING_IN_LOOPS => Some(outside),
        (outside, inside) => inside.or(outside),
    };
    let Some((_, ranges)) = chosen else { return };
    ranges.iter().for_each(|range| variables[range.variable].offset = Some(range.offset as u32));
    let mut to_clear = ranges.iter().filter(|range| range.needs_clearing).peekable();
    *function = rewrite(function, OptLevel::Fold, |rewriter, value| {
        while let Some(range) = to_clear.next_if(|range| range.start <= value) {
            rewriter.b.emit(Op::Declare, Type::Void, &[], range.variable as u64);
        }
        None
    });
}

/// The variables that may share memory.
fn find_candidates(function: &Function, variables: &[Variable]) -> Vec<(usize, VariableUses)> {
    let (locations, mut all) = (deref_locations(function), vec![VariableUses::default(); variables.len()]);
    for value in function.values() {
        let inst = &function[value];
        if inst.op == Op::Declare {
            all[inst.imm as usize].declared = value;
        } else if let Some(location) = private_location(function, &locations, value) {
            let uses = &mut all[location.variable as usize];
            uses.accesses.get_or_insert((value, value)).1 = value;
            uses.is_lent |= inst.op == Op::Request && matches!(Service::decode(inst.imm), Some((Service::Lend, _)));
        }
    }
    let may_share = |&(variable, uses): &(usize, VariableUses)| {
        let Variable { mode, size, .. } = variables[variable];
        mode == Mode::Function && size >= MIN_VARIABLE_BYTES && uses.accesses.is_some() && !uses.is_lent
    };
    all.into_iter().enumerate().filter(may_share).collect()
}

/// The innermost construct around each instruction.
fn parents(function: &Function) -> PerValue<Option<Value>> {
    let (mut parents, mut current) = (PerValue::new(function, None), None);
    for value in function.values() {
        parents[value] = current;
        match function[value].op {
            Op::Block | Op::Loop => current = Some(value),
            Op::End => current = parents[function[value].label()],
            _ => {}
        }
    }
    parents
}

/// The constructs around an instruction, the innermost first.
fn enclosing(parents: &PerValue<Option<Value>>, value: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(parents[value], |&construct| parents[construct])
}

/// A variable's live range, from its first and last accesses. It covers the whole of every loop that accesses the
/// variable, unless the variable is declared anew in each iteration.
fn live_range(
    function: &Function,
    parents: &PerValue<Option<Value>>,
    declared: Value,
    (first, last): (Value, Value),
) -> (Value, Value) {
    let is_loop = |construct: Value| function[construct].op == Op::Loop;
    let is_left = |construct: Value| function[construct].label() < last;
    let start =
        enclosing(parents, first).filter(|&it| is_left(it) || is_loop(it) && it >= declared).last().unwrap_or(first);
    let last_loop = enclosing(parents, last).filter(|&it| is_loop(it) && it >= start).last();
    (start, last_loop.map_or(last, |it| function[it].label()))
}

/// Sorts the ranges by start, allocates their memory by linear scan with best fit, and returns the peak size.
fn assign_offsets(ranges: &mut [LiveRange]) -> u64 {
    ranges.sort_by_key(|range| range.start);
    let (mut allocator, mut live) = (OffsetAllocator::default(), BTreeSet::new());
    for range in ranges {
        while let Some(&(end, offset, bytes)) = live.first()
            && end < range.start
        {
            live.pop_first();
            allocator.free(offset, bytes);
        }
        let used = allocator.peak;
        range.offset = allocator.allocate(range.bytes);
        range.needs_clearing |= range.offset < used;
        live.insert((range.end, range.offset, range.bytes));
    }
    allocator.peak
}

/// A best-fit allocator of offsets.
#[derive(Default)]
struct OffsetAllocator {
    /// The free ranges below `top`, as sizes by offset, and as (size, offset).
    gaps: BTreeMap<u64, u64>,
    gaps_by_size: BTreeSet<(u64, u64)>,
    top: u64,
    peak: u64,
}

impl OffsetAllocator {
    fn allocate(&mut self, bytes: u64) -> u64 {
        let Some(&(size, offset)) = self.gaps_by_size.range((bytes, 0)..).next() else {
            self.top += bytes;
            self.peak = self.peak.max(self.top);
            return self.top - bytes;
        };
        self.take_gap(offset);
        if size > bytes {
            self.free(offset + bytes, size - bytes);
        }
        offset
    }

    fn free(&mut self, mut offset: u64, mut bytes: u64) {
        bytes += self.take_gap(offset + bytes);
        if let Some((&before, &size)) = self.gaps.range(..offset).next_back()
            && before + size == offset
        {
            (offset, bytes) = (before, bytes + self.take_gap(before));
        }
        if offset + bytes == self.top {
            self.top = offset;
        } else {
            self.gaps.insert(offset, bytes);
            self.gaps_by_size.insert((bytes, offset));
        }
    }

    /// Removes the gap that starts at `offset`, if there is one, and returns its size.
    fn take_gap(&mut self, offset: u64) -> u64 {
        let size = self.gaps.remove(&offset).unwrap_or(0);
        self.gaps_by_size.remove(&(size, offset));
        size
    }
}
