//! Loop-invariant code motion: hoists each pure instruction out of all the loops in which its operands do not change.
//! Pure instructions cannot fault, so they are hoisted out of conditional code too.

use crate::ir::{Function, Op, OptLevel, PerValue, Rewriter, Value};
use rustc_hash::FxHashMap;

pub(crate) fn opt_licm(function: &Function) -> Function {
    // The loop depth of each instruction after hoisting.
    let mut depth = PerValue::new(function, 0u32);
    let mut moved = PerValue::new(function, false);
    // For each loop, the instructions that move to just before it.
    let mut before: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut loops = Vec::new();
    for value in function.values() {
        let inst = &function[value];
        match inst.op {
            Op::Loop => loops.push(value),
            Op::End if loops.last() == Some(&inst.label()) => _ = loops.pop(),
            Op::Const => {}
            // A projection directly follows its instruction, or another projection of it.
            Op::Proj => depth[value] = depth[Value(value.0 - 1)],
            _ if inst.is_pure() => {
                depth[value] = function.args(value).iter().map(|&arg| depth[arg]).max().unwrap_or(0);
                if let Some(&outermost) = loops.get(depth[value] as usize) {
                    before.entry(outermost).or_default().push(value);
                    moved[value] = true;
                }
            }
            _ => depth[value] = loops.len() as u32,
        }
    }

    let mut rewriter = Rewriter::new(function, OptLevel::Fold);
    for value in function.values().filter(|&value| !moved[value]) {
        let hoisted =
            if function[value].op == Op::Loop { before.remove(&value).unwrap_or_default() } else { Vec::new() };
        for value in hoisted.into_iter().chain([value]) {
            if rewriter.visit(value) {
                rewriter.copy(value);
            }
        }
    }
    rewriter.b.finish()
}
