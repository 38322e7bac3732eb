//! Where each lane walks along words of its own, such as a row of a matrix, reads four of them at once.
//!
//! The loop is unrolled, and its first copy reads for the others too. Those reads are neighbours, so they become one
//! load for each lane, which costs about what one gather does. A read is bounded, so one that is too far does no harm.

use super::coalesce::VECTOR_WORDS;
use super::divergence::Divergence;
use super::strides::usual_strides;
use crate::ir::{Effect, Effort, Function, Mode, Op, PerValue, Rewriter, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The most instructions in a loop that is unrolled. In a longer one, the reads are a small part.
const MAX_INSTRUCTIONS: usize = 96;

/// Returns nothing if there is no such loop.
pub(super) fn read_ahead(function: &Function, divergence: &Divergence, lanes: u32) -> Option<Function> {
    let mut walks = find_walks(function);
    if walks.is_empty() {
        return None;
    }
    let strides = usual_strides(function, divergence, lanes);
    walks.retain(|_, reads| {
        // Lanes that are close together already share their loads.
        reads.retain(|read| strides[function.args(*read)[1]].is_none_or(|stride| stride >= 4 * VECTOR_WORDS));
        !reads.is_empty()
    });
    (!walks.is_empty()).then(|| unroll(function, &walks))
}

/// The reads that every iteration of a loop makes, each time of the next word.
type Walks = SmallVec<[Value; 4]>;

/// The loops that could read ahead, with their walks.
pub(super) fn find_walks(function: &Function) -> FxHashMap<Value, Walks> {
    let mut steps = PerValue::new(function, None);
    let with_walks = |construct| Some((construct, walks_in(function, construct, &mut steps)?));
    function.find_all(Op::Loop).filter_map(with_walks).collect()
}

/// Returns nothing unless the loop has walks, is small, and has no loop or write in it. `steps` is scratch space for
/// what each value gains in an iteration.
fn walks_in(function: &Function, construct: Value, steps: &mut PerValue<Option<u32>>) -> Option<Walks> {
    let back_edge = function.back_edge(construct)?;
    if back_edge.index() - construct.index() > MAX_INSTRUCTIONS {
        return None;
    }
    let (mut walks, mut depth) = (Walks::new(), 0);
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
                let is_shared = matches!(access.mode, Mode::Uniform | Mode::Storage | Mode::Global | Mode::Workgroup);
                let may_stray = is_shared && !access.is_bounded && !access.volatile;
                if depth == 0 && may_stray && access.bytes == 4 && [step(0), step(1)] == [Some(0), Some(4)] {
                    walks.push(value);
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
    (!walks.is_empty()).then_some(walks)
}

fn unroll(function: &Function, walks: &FxHashMap<Value, Walks>) -> Function {
    let mut rewriter = Rewriter::new(function, Effort::Simplify);
    // The body of a loop that walks is copied along with the loop.
    let mut resume = Value(0);
    for value in function.values() {
        if value < resume || !rewriter.visit(value) {
            continue;
        }
        rewriter.copy(value);
        if let Some(reads) = walks.get(&value) {
            resume = function.back_edge(value).expect("a loop that walks repeats");
            copy_iterations(&mut rewriter, value, resume, reads);
        }
    }
    rewriter.b.finish()
}

/// Copies a loop's body, up to its back edge, once for each word that is read at once.
fn copy_iterations(rewriter: &mut Rewriter, construct: Value, back_edge: Value, reads: &[Value]) {
    let function = rewriter.old;
    let mut words = FxHashMap::default();
    for iteration in 0..VECTOR_WORDS as usize {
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
            let ahead: &[Value; VECTOR_WORDS as usize] = words.entry(value).or_insert_with(|| {
                let (args, inst) = (rewriter.args(value), &function[value]);
                std::array::from_fn(|word| {
                    let offset = rewriter.b.with_constant(Op::Iadd, args[1], 4 * word as u64);
                    rewriter.b.emit(Op::LoadAt, inst.ty, &[args[0], offset], inst.imm)
                })
            });
            rewriter.set(value, ahead[iteration]);
        }
    }
}
