//! Removes the stores with which a shader zeroes its workgroup memory, since the runtime has already zeroed it.

use crate::ir::{Effect, Function, Mode, Op, OptLevel, Type, Value, rewrite};
use rustc_hash::FxHashSet;

pub(crate) fn opt_workgroup_zero_init(function: &mut Function) {
    let (mut zeros, mut loops) = (Vec::new(), Vec::new());
    for value in function.values() {
        let inst = &function[value];
        match inst.op {
            Op::Loop => loops.push(value),
            Op::End => _ = loops.pop_if(|&mut start| start == inst.label()),
            Op::Store | Op::Atomic if function[function.args(value)[0]].ty == Type::Ptr(Mode::Workgroup) => {
                if inst.op == Op::Atomic
                    || inst.access().volatile
                    || function.constant(function.args(value)[1]) != Some(0)
                {
                    // A zero store in the same loop as this write may run after it, so must stay.
                    zeros.retain(|&zero: &Value| loops.first().is_none_or(|&start| zero < start));
                    break;
                }
                zeros.push(value);
            }
            _ => {}
        }
    }
    let Some(&last) = zeros.last() else { return };
    zeros.into_iter().for_each(|zero| function.remove(zero));
    // A large array is cleared by a loop, which is now empty. Inner loops are visited first.
    let mut exits = FxHashSet::default();
    for construct in function.find_all(Op::Loop).rev().filter(|&construct| construct < last) {
        exits.extend(exit_of_empty_loop(function, construct, &exits));
    }
    if !exits.is_empty() {
        *function = rewrite(function, OptLevel::Fold, |rewriter, value| {
            exits.contains(&value).then(|| rewriter.b.branch(rewriter.label(rewriter.old[value].label()), &[]))?;
            Some(Value::default())
        });
    }
}

/// If a loop does nothing but count up to a constant: the branch that leaves it. `exits` has those of its empty inner
/// loops.
fn exit_of_empty_loop(function: &Function, construct: Value, exits: &FxHashSet<Value>) -> Option<Value> {
    let back_edge = function.back_edge(construct)?;
    let (exit, counter) = (function.body(construct).find(|&at| function[at].op == Op::Branch)?, construct.next());
    let (&[condition], &[_, next]) = (function.args(exit), function.args(back_edge)) else { return None };
    let [limit, tested] = function.matches(condition, Op::Ule)?;
    let counts = function.matches_constant(next, Op::Iadd) == Some((counter, 1)) && tested == counter;
    let is_idle = |at: Value| match function[at].op {
        Op::Branch if exits.contains(&at) => function[at].label() > construct,
        Op::Branch => at == exit || function[function[at].label()].op == Op::Loop,
        Op::Loop => function.body(at).find(|&it| function[it].op == Op::Branch).is_some_and(|it| exits.contains(&it)),
        _ => function[at].effect() != Effect::Writes,
    };
    let leaves = function[exit].label() < construct && function.constant(limit).is_some();
    (counts && leaves && function.body(construct).all(is_idle)).then_some(exit)
}
