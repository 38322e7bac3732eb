//! Dead code elimination. It also removes `phi`s that a loop never changes, and unwraps loops that never repeat.

use crate::ir::{Effect, Function, Op, OptLevel, PerValue, Rewriter, Value, Values};
use rustc_hash::FxHashMap;

pub(crate) fn opt_dce(function: &Function, opt_level: OptLevel) -> Function {
    let live = live_values(function);
    let mut rewriter = Rewriter::new(function, opt_level);
    // Whether the `phi` at position `at` of a construct is kept.
    let stays = |construct: Value, at: usize, phi: Value| {
        let changes = |edge: Value| function.args(edge)[at + 1] != phi;
        live[phi] && (function[construct].op == Op::Block || function.back_edge(construct).is_some_and(changes))
    };
    let kept =
        |construct: Value| function.phis(construct).enumerate().filter(move |&(at, phi)| stays(construct, at, phi));
    let repeats = |construct: Value| function.back_edge(construct).is_some();
    for value in function.values() {
        let inst = &function[value];
        if !rewriter.b.is_reachable() && inst.op == Op::Loop && !repeats(value) {
            continue;
        }
        if !rewriter.visit(value) || !live[value] {
            continue;
        }
        match inst.op {
            Op::Loop => {
                let initial = rewriter.args(value);
                rewriter.set_all(function.phis(value), &initial);
                if repeats(value) {
                    let initial: Values = kept(value).map(|(at, _)| initial[at]).collect();
                    let (label, phis) = rewriter.b.begin_loop(&initial);
                    rewriter.set_label(value, label);
                    rewriter.set_all(kept(value).map(|(_, phi)| phi), &phis);
                }
            }
            Op::Branch => {
                let args = function.args(value);
                let condition = rewriter.get(args[0]);
                let values: Values = kept(inst.label()).map(|(at, _)| rewriter.get(args[at + 1])).collect();
                rewriter.b.branch_if(condition, rewriter.label(inst.label()), &values);
            }
            Op::End if function[inst.label()].op == Op::Block => {
                let phis = kept(inst.label()).map(|(_, phi)| phi);
                let results = rewriter.b.end_block_of(&rewriter.types(phis.clone()));
                rewriter.set_all(phis, &results);
            }
            Op::End if !repeats(inst.label()) => {}
            _ => rewriter.copy(value),
        }
    }
    rewriter.b.finish()
}

/// Marks the instructions that have side effects, and all that those depend on.
pub(crate) fn live_values(function: &Function) -> PerValue<bool> {
    let mut branches: FxHashMap<Value, Values> = FxHashMap::default();
    // For a `phi` or `proj`: the instruction that it follows, and its position after that.
    let mut owner = PerValue::new(function, (Value(0), 0));
    let mut anchor = Value(0);
    let mut pending = Vec::new();
    let mut live = PerValue::new(function, false);
    for value in function.values() {
        let inst = &function[value];
        match inst.op {
            Op::Phi | Op::Proj => owner[value] = (anchor, value.index() - anchor.index() - 1),
            _ => anchor = value,
        }
        match inst.op {
            Op::Branch => {
                branches.entry(inst.label()).or_default().push(value);
                live[value] = true;
                pending.push(function.args(value)[0]);
            }
            Op::Loop => live[value] = true,
            _ if matches!(inst.effect(), Effect::Writes | Effect::Control) => pending.push(value),
            _ => {}
        }
    }
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value], true) {
            continue;
        }
        let (anchor, at) = owner[value];
        match function[value].op {
            Op::Phi => {
                let construct = if function[anchor].op == Op::End { function[anchor].label() } else { anchor };
                pending.extend(function.args(construct).get(at));
                pending.extend(branches.get(&construct).into_iter().flatten().map(|&edge| function.args(edge)[at + 1]));
            }
            Op::Proj => pending.push(anchor),
            _ => pending.extend(function.args(value).iter().filter(|&&arg| !live[arg])),
        }
    }
    live
}
