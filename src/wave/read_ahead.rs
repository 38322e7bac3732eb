//! Unrolls small loops in which each lane reads its own run of consecutive words, such as a row of a matrix, so that
//! four words are loaded at once.
//!
//! The first of the four unrolled iterations loads for the others too. Those loads are adjacent, so they merge into one
//! wide load for each lane, which costs about as much as one gather. Loads are bounds-checked, so reading past the last
//! iteration does no harm.

use super::divergence::Divergence;
use super::group_accesses::{MAX_VECTOR_WORDS, is_shader_data};
use super::likely_strides::likely_strides;
use crate::ir::{Access, Effect, Function, Op, OptLevel, PerValue, Rewriter, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The maximum size of a loop that is unrolled. In a larger loop, the loads are a small part of the time.
const MAX_INSTRUCTIONS: usize = 96;

/// As the stride of a `load_at`: a hint that the lane's next load follows this far on.
pub(super) const READ_AHEAD_STRIDE: u16 = 4 * MAX_VECTOR_WORDS as u16;

/// Returns `None` if there is no such loop.
pub(super) fn read_ahead(function: &Function, divergence: &Divergence, lanes: u32) -> Option<Function> {
    let mut sequential = find_sequential_loads(function);
    if sequential.is_empty() {
        return None;
    }
    let strides = likely_strides(function, divergence, lanes);
    sequential.retain(|_, reads| {
        // Lanes with a small stride between them already share their loads.
        reads.retain(|read| strides[function.args(*read)[1]].is_none_or(|stride| stride >= 4 * MAX_VECTOR_WORDS));
        !reads.is_empty()
    });
    (!sequential.is_empty()).then(|| unroll(function, &sequential))
}

/// The loads that run in every iteration of a loop, at an offset that grows by one word each time.
type SequentialLoads = SmallVec<[Value; 4]>;

/// The loops that could read ahead, with their sequential loads.
fn find_sequential_loads(function: &Function) -> FxHashMap<Value, SequentialLoads> {
    let mut steps = PerValue::new(function, None);
    let with_loads = |construct| Some((construct, sequential_loads_in(function, construct, &mut steps)?));
    function.find_all(Op::Loop).filter_map(with_loads).collect()
}

/// Returns `None` unless the loop has sequential loads, is small, and contains no loop or store. `steps` is scratch
/// space for how much each value grows in an iteration.
fn sequential_loads_in(
    function: &Function,
    construct: Value,
    steps: &mut PerValue<Option<u32>>,
) -> Option<SequentialLoads> {
    let back_edge = function.back_edge(construct)?;
    if back_edge.index() - construct.index() > MAX_INSTRUCTIONS {
        return None;
    }
    let (mut sequential, mut depth) = (SequentialLoads::new(), 0);
    for (phi, &next) in function.phis(construct).zip(&function.args(back_edge)[1..]) {
        let increment = function.matches_constant(next, Op::Iadd).filter(|&(from, _)| from == phi);
        steps[phi] = increment.filter(|_| function[phi].ty == Type::I32).map(|(_, step)| step as u32);
    }
    for value in function.body(construct).skip(function.phis(construct).len()) {
        let (inst, args) = (&function[value], function.args(value));
        let step = |at: usize| if args[at] < construct { Some(0) } else { steps[args[at]] };
        let factor = || function.constant(args[1]).map(|bits| bits as u32);
        let is_invariant = (0..args.len()).all(|at| step(at) == Some(0));
        steps[value] = match inst.op {
            Op::Loop => return None,
            _ if inst.effect() == Effect::Writes => return None,
            Op::Block | Op::End => {
                depth += if inst.op == Op::Block { 1 } else { -1 };
                None
            }
            Op::Const => Some(0),
            Op::LoadAt => {
                let access = inst.access();
                let may_read_past = is_shader_data(access) && !access.volatile;
                if depth == 0 && may_read_past && access.bytes == 4 && [step(0), step(1)] == [Some(0), Some(4)] {
                    sequential.push(value);
                }
                (is_invariant && !access.volatile).then_some(0)
            }
            _ if inst.effect() != Effect::Arithmetic => None,
            _ if is_invariant => Some(0),
            Op::Iadd => step(0).zip(step(1)).map(|(a, b)| a.wrapping_add(b)),
            Op::Shl => step(0).zip(factor()).map(|(step, count)| step.wrapping_shl(count)),
            _ => None,
        };
    }
    (!sequential.is_empty()).then_some(sequential)
}

fn unroll(function: &Function, sequential: &FxHashMap<Value, SequentialLoads>) -> Function {
    let mut rewriter = Rewriter::new(function, OptLevel::Simplify);
    // `copy_iterations` handles the body of an unrolled loop, so skip to this position.
    let mut resume = Value(0);
    for value in function.values() {
        if value < resume || !rewriter.visit(value) {
            continue;
        }
        rewriter.copy(value);
        if let Some(reads) = sequential.get(&value) {
            resume = function.back_edge(value).expect("a loop with sequential loads repeats");
            copy_iterations(&mut rewriter, value, resume, reads);
        }
    }
    rewriter.b.finish()
}

/// Copies a loop's body, up to its back edge, once for each word that is read at once.
fn copy_iterations(rewriter: &mut Rewriter, construct: Value, back_edge: Value, reads: &[Value]) {
    let function = rewriter.old;
    let mut words = FxHashMap::default();
    for iteration in 0..MAX_VECTOR_WORDS as usize {
        if iteration > 0 && rewriter.b.is_reachable() {
            let carried = rewriter.args(back_edge);
            rewriter.set_all(function.phis(construct), &carried[1..]);
        }
        for value in function.body(construct).take_while(|&value| value < back_edge) {
            if !rewriter.visit(value) {
                continue;
            }
            if !reads.contains(&value) {
                rewriter.copy(value);
                continue;
            }
            let ahead: &[Value; MAX_VECTOR_WORDS as usize] = words.entry(value).or_insert_with(|| {
                let (args, inst) = (rewriter.args(value), &function[value]);
                std::array::from_fn(|word| {
                    let offset = rewriter.b.with_constant(Op::Iadd, args[1], 4 * word as u64);
                    rewriter.b.emit(
                        Op::LoadAt,
                        inst.ty,
                        &[args[0], offset],
                        Access { stride: READ_AHEAD_STRIDE, ..inst.access() }.encode(),
                    )
                })
            });
            rewriter.set(value, ahead[iteration]);
        }
    }
}
