//! Lets function variables that are never live together share private memory, as stack colouring does.
//!
//! A variable's life is one interval of positions. One that shares its memory gets its offset here, and a `declare`
//! where its life starts, which clears it. All other `declare`s go, so the other variables keep what they hold from one
//! iteration of a loop to the next, and cost nothing there.

use super::deref_analysis::{own_place, places};
use crate::ir::{Effort, Function, Mode, Op, PerValue, Service, Shader, Type, Value, Variable, rewrite};
use std::collections::{BTreeMap, BTreeSet};

/// A smaller variable is not worth a loop that clears it.
const MIN_VARIABLE_BYTES: u32 = 64;
/// The least that sharing must save.
const MIN_SAVING: u64 = 4 << 10;
/// The least that it must save to be worth clearing variables in every iteration of a loop.
pub(super) const MIN_SAVING_IN_LOOPS: u64 = 256 << 10;

/// Where a variable is mentioned.
#[derive(Clone, Copy, Default)]
struct Mentions {
    declared: Value,
    /// Its first access and its last.
    accesses: Option<(Value, Value)>,
    /// The runtime goes on using it after the request that names it.
    is_lent: bool,
}

struct Life {
    variable: usize,
    /// This position dominates every access.
    start: Value,
    end: Value,
    bytes: u64,
    offset: u64,
    /// Whether its memory may not be zeros at its start, as it is in a loop or follows another life.
    needs_clearing: bool,
}

pub(super) fn color_private_memory(shader: &mut Shader) {
    let Shader { functions, variables, .. } = shader;
    let function = functions.last_mut().expect("a shader has an entry point");
    let mentions = find_mentions(function, variables);
    for value in function.values() {
        if function[value].op == Op::Declare {
            function.remove(value);
        }
    }
    if mentions.len() < 2 {
        return;
    }
    let parents = parents(function);
    let plan = |ends_in_loops: bool, min_saving: u64| {
        let life = |&(variable, mentions): &(usize, Mentions)| {
            let declared = if ends_in_loops { mentions.declared } else { Value(0) };
            let (start, end) = interval(function, &parents, declared, mentions.accesses?);
            Some(Life {
                variable,
                start,
                end,
                bytes: u64::from(variables[variable].size).next_multiple_of(4),
                offset: 0,
                needs_clearing: around(&parents, start).any(|it| function[it].op == Op::Loop),
            })
        };
        let mut lives: Vec<Life> = mentions.iter().filter_map(life).collect();
        let (apart, together) = (lives.iter().map(|life| life.bytes).sum::<u64>(), assign_offsets(&mut lives));
        (apart - together >= min_saving && together <= u32::MAX.into()).then_some((together, lives))
    };
    let chosen = match (plan(false, MIN_SAVING), plan(true, MIN_SAVING_IN_LOOPS)) {
        (Some(outside), Some(inside)) if outside.0 < inside.0 + MIN_SAVING_IN_LOOPS => Some(outside),
        (outside, inside) => inside.or(outside),
    };
    let Some((_, lives)) = chosen else { return };
    lives.iter().for_each(|life| variables[life.variable].offset = Some(life.offset as u32));
    let mut unborn = lives.iter().filter(|life| life.needs_clearing).peekable();
    *function = rewrite(function, Effort::Fold, |rewriter, value| {
        while let Some(life) = unborn.next_if(|life| life.start <= value) {
            rewriter.b.emit(Op::Declare, Type::Void, &[], life.variable as u64);
        }
        None
    });
}

/// The variables that may share memory.
fn find_mentions(function: &Function, variables: &[Variable]) -> Vec<(usize, Mentions)> {
    let (places, mut all) = (places(function), vec![Mentions::default(); variables.len()]);
    for value in function.values() {
        let inst = &function[value];
        if inst.op == Op::Declare {
            all[inst.imm as usize].declared = value;
        } else if let Some(place) = own_place(function, &places, value) {
            let mentions = &mut all[place.variable as usize];
            mentions.accesses.get_or_insert((value, value)).1 = value;
            mentions.is_lent |= inst.op == Op::Request && matches!(Service::decode(inst.imm), Some((Service::Lend, _)));
        }
    }
    let may_share = |&(variable, mentions): &(usize, Mentions)| {
        let Variable { mode, size, .. } = variables[variable];
        mode == Mode::Function && size >= MIN_VARIABLE_BYTES && mentions.accesses.is_some() && !mentions.is_lent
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
fn around(parents: &PerValue<Option<Value>>, value: Value) -> impl Iterator<Item = Value> {
    std::iter::successors(parents[value], |&construct| parents[construct])
}

/// The positions at which a variable may hold something that is read later. That takes in the whole of every loop that
/// accesses it, unless it is declared anew in each iteration.
fn interval(
    function: &Function,
    parents: &PerValue<Option<Value>>,
    declared: Value,
    (first, last): (Value, Value),
) -> (Value, Value) {
    let is_loop = |construct: Value| function[construct].op == Op::Loop;
    let is_left = |construct: Value| function[construct].label() < last;
    let start =
        around(parents, first).filter(|&it| is_left(it) || is_loop(it) && it >= declared).last().unwrap_or(first);
    let last_loop = around(parents, last).filter(|&it| is_loop(it) && it >= start).last();
    (start, last_loop.map_or(last, |it| function[it].label()))
}

/// Sorts the lives by their starts, gives each the smallest gap that it fits, and returns the bytes that all need.
fn assign_offsets(lives: &mut [Life]) -> u64 {
    lives.sort_by_key(|life| life.start);
    let (mut heap, mut live) = (Heap::default(), BTreeSet::new());
    for life in lives {
        while let Some(&(end, offset, bytes)) = live.first()
            && end < life.start
        {
            live.pop_first();
            heap.free(offset, bytes);
        }
        let used = heap.peak;
        life.offset = heap.allocate(life.bytes);
        life.needs_clearing |= life.offset < used;
        live.insert((life.end, life.offset, life.bytes));
    }
    heap.peak
}

/// A best-fit allocator of offsets.
#[derive(Default)]
struct Heap {
    /// The free ranges below `top`, as sizes by offset, and as (size, offset).
    gaps: BTreeMap<u64, u64>,
    gaps_by_size: BTreeSet<(u64, u64)>,
    top: u64,
    peak: u64,
}

impl Heap {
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
