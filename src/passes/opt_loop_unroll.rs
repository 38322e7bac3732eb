//! Fully unrolls loops whose trip count is constant, when they are small or when that turns indices into per-invocation
//! arrays into constants, so that the arrays can be promoted to SSA.
//!
//! The trip count comes from simulating the loop on its constants, not from induction variable analysis, so the counter
//! may change in any way.

use super::deref_analysis::{DerefLocation, deref_locations, private_location};
use crate::ir::{Effect, Function, Mode, Op, OptLevel, PerValue, Rewriter, Value, Variable, evaluate};
use smallvec::SmallVec;

/// The maximum size after unrolling, where the only gain is the loop's overhead.
const MAX_SMALL_LOOP: usize = 200;
/// The maximum size after unrolling, where that lets an array be promoted.
const MAX_ARRAY_LOOP: usize = 8192;
/// The maximum instructions that unrolling may add to a function.
const MAX_GROWTH: usize = 50_000;
/// A loop that copies or clears a larger array stays a loop, unless it alone keeps the array in memory.
const MAX_UNROLLED_COPY_BYTES: u32 = 1024;
/// A copy of more bytes than this would not fit in [`MAX_GROWTH`].
const MAX_PROMOTED_COPY_BYTES: u32 = 32 << 10;

/// Decides how many instructions each loop may become.
struct SizeLimits<'a> {
    variables: &'a [Variable],
    locations: PerValue<Option<DerefLocation>>,
    /// For each variable, whether some read of it has an index that is not constant.
    is_indexed: Vec<bool>,
}

impl<'a> SizeLimits<'a> {
    fn new(function: &Function, variables: &'a [Variable]) -> Self {
        let (locations, mut is_indexed) = (deref_locations(function), vec![false; variables.len()]);
        for location in function.find_all(Op::Load).filter_map(|load| private_location(function, &locations, load)) {
            is_indexed[location.variable as usize] |= location.offset.is_none();
        }
        Self { variables, locations, is_indexed }
    }

    fn of(&self, function: &Function, construct: Value) -> usize {
        let indexes_array = |at: Value| {
            function[at].op == Op::DerefElement && function[at].ty.mode().is_some_and(Mode::is_per_invocation)
        };
        if !function.body(construct).any(indexes_array) {
            return MAX_SMALL_LOOP;
        }
        let mut stores = function.body(construct).filter(|&at| function[at].op == Op::Store);
        let is_plain = |store: Value| matches!(function[function.args(store)[1]].op, Op::Load | Op::Const);
        let Some(first) = stores.next().filter(|&first| is_plain(first) && stores.all(is_plain)) else {
            return MAX_ARRAY_LOOP;
        };
        let large = |access: Value| {
            let variable = private_location(function, &self.locations, access)?.variable as usize;
            Some((variable, self.variables[variable].size)).filter(|&(_, size)| size > MAX_UNROLLED_COPY_BYTES)
        };
        match large(first) {
            // After promotion, only the elements that are read remain of the copy.
            Some((target, size)) if !self.is_indexed[target] && size <= MAX_PROMOTED_COPY_BYTES => MAX_GROWTH,
            None if large(function.args(first)[1]).is_none() => MAX_ARRAY_LOOP,
            _ => MAX_SMALL_LOOP,
        }
    }
}

/// Returns `None` if no loop was unrolled.
pub(crate) fn opt_loop_unroll(function: &Function, variables: &[Variable]) -> Option<Function> {
    function.find_all(Op::Loop).next()?;
    let limits = SizeLimits::new(function, variables);
    let mut rewriter = Rewriter::new(function, OptLevel::Simplify);
    let mut known = PerValue::new(function, None);
    // The loops being unrolled, each with the repeats that it has left.
    let mut unrolling: Vec<(Value, usize)> = Vec::new();
    let mut changed = false;
    let mut next = Value(0);
    while next < function.end() {
        let value = next;
        next = value.next();
        if !rewriter.visit(value) {
            continue;
        }
        let inst = &function[value];
        let innermost = unrolling.last_mut().filter(|(construct, _)| *construct == inst.label());
        match (inst.op, innermost) {
            (Op::Loop, _)
                if rewriter.b.function().len() < function.len() + MAX_GROWTH
                    && let Some(repeats) =
                        worthwhile_repeats(&mut rewriter, &mut known, value, limits.of(function, value)) =>
            {
                let initial = rewriter.args(value);
                rewriter.set_all(function.phis(value), &initial);
                unrolling.push((value, repeats));
                changed = true;
            }
            (Op::Branch, Some((construct, left))) => {
                let (construct, args) = (*construct, rewriter.args(value));
                next = construct.next();
                if let Some(fewer) = left.checked_sub(1) {
                    *left = fewer;
                    rewriter.set_all(function.phis(construct), &args[1..]);
                } else {
                    // The builder folded less than the simulation did, so the remaining iterations stay a loop.
                    unrolling.pop();
                    let (label, phis) = rewriter.b.begin_loop(&args[1..]);
                    rewriter.set_label(construct, label);
                    rewriter.set_all(function.phis(construct), &phis);
                }
            }
            (Op::End, Some(_)) => _ = unrolling.pop(),
            _ => rewriter.copy(value),
        }
    }
    changed.then(|| rewriter.b.finish())
}

/// The maximum number of times that the back edge is taken, if that is known and unrolling is worthwhile.
fn worthwhile_repeats(
    rewriter: &mut Rewriter,
    known: &mut PerValue<Option<u64>>,
    construct: Value,
    budget: usize,
) -> Option<usize> {
    let function = rewriter.old;
    let back_edge = function.back_edge(construct)?;
    let size = function.body(construct).filter(|&at| !matches!(function[at].op, Op::Const | Op::Nop | Op::Phi)).count();
    let mut simulation = Simulation { rewriter, known, construct, unblocks_promotion: false };
    let mut carried = simulation.lookup_all(function.args(construct));
    for repeats in 0..=budget / size {
        function.phis(construct).zip(&carried).for_each(|(phi, &bits)| simulation.known[phi] = bits);
        if !simulation.reaches(back_edge) {
            let has_inner_loop = function.body(construct).any(|at| function[at].op == Op::Loop);
            return (simulation.unblocks_promotion
                || repeats <= 1
                || (repeats * size <= MAX_SMALL_LOOP && !has_inner_loop))
                .then_some(repeats);
        }
        let next = simulation.lookup_all(&function.args(back_edge)[1..]);
        if next == carried || (!simulation.unblocks_promotion && repeats * size > MAX_SMALL_LOOP) {
            return None;
        }
        carried = next;
    }
    None
}

/// Simulates a loop's body, tracking only the values that are constant.
struct Simulation<'a, 'b> {
    rewriter: &'a mut Rewriter<'b>,
    known: &'a mut PerValue<Option<u64>>,
    construct: Value,
    /// Whether an index into a per-invocation array that depends on the loop turned out constant.
    unblocks_promotion: bool,
}

type KnownValues = SmallVec<[Option<u64>; 8]>;

impl Simulation<'_, '_> {
    fn lookup(&mut self, value: Value) -> Option<u64> {
        if value > self.construct && self.rewriter.old[value].op != Op::Const {
            return self.known[value];
        }
        let new = self.rewriter.get(value);
        self.rewriter.b.as_constant(new)
    }

    fn lookup_all(&mut self, values: &[Value]) -> KnownValues {
        values.iter().map(|&value| self.lookup(value)).collect()
    }

    /// Simulates one iteration, and returns whether it may reach the back edge. Inner loops run once, with unknown
    /// `phi`s.
    fn reaches(&mut self, back_edge: Value) -> bool {
        let function = self.rewriter.old;
        let mut reachable = true;
        // The open inner constructs, each with what all the branches to it so far agree on.
        let mut open: Vec<(Value, Option<KnownValues>)> = Vec::new();
        for value in (self.construct.0 + 1..back_edge.0).map(Value) {
            let (inst, args) = (&function[value], function.args(value));
            match inst.op {
                Op::Block => open.push((value, None)),
                Op::Loop => {
                    open.push((value, None));
                    function.phis(value).for_each(|phi| self.known[phi] = None);
                }
                Op::End => {
                    if let Some((block, Some(agreed))) = open.pop().filter(|&(at, _)| function[at].op == Op::Block) {
                        function.phis(block).zip(agreed).for_each(|(phi, bits)| self.known[phi] = bits);
                        reachable = true;
                    }
                }
                _ if !reachable => {}
                Op::Phi | Op::Const => {}
                Op::Branch => {
                    let condition = self.lookup(args[0]);
                    reachable = condition != Some(1);
                    let target = open.iter_mut().rfind(|(at, _)| *at == inst.label());
                    if let Some((_, agreed)) = target.filter(|_| condition != Some(0)) {
                        let passed = self.lookup_all(&args[1..]);
                        let agreed = agreed.get_or_insert_with(|| passed.clone());
                        agreed.iter_mut().zip(passed).for_each(|(bits, new)| *bits = bits.filter(|_| *bits == new));
                    }
                }
                Op::DerefElement if inst.ty.mode().is_some_and(Mode::is_per_invocation) => {
                    self.unblocks_promotion |= args[1] > self.construct && self.lookup(args[1]).is_some();
                }
                _ if inst.effect() == Effect::Arithmetic => {
                    let mut bits = [0; 3];
                    let all_known =
                        args.iter().zip(&mut bits).all(|(&arg, to)| self.lookup(arg).map(|bits| *to = bits).is_some());
                    self.known[value] = all_known.then(|| evaluate(inst.op, inst.ty, function[args[0]].ty, bits));
                }
                _ => {}
            }
        }
        reachable
    }
}
