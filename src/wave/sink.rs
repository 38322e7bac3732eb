//! Moves reads down to their first use, so that what they load does not wait in a register.

use crate::ir::{Effect, Effort, Function, Op, PerValue, Rewriter, Value};

pub(super) fn sink_reads(function: &Function) -> Function {
    let mut rewriter = Rewriter::new(function, Effort::Fold);
    // The reads that have been passed but not copied, and for each of their results, the read.
    let mut waiting: Vec<Value> = Vec::new();
    let mut read_of: PerValue<Option<Value>> = PerValue::new(function, None);
    let release = |rewriter: &mut Rewriter, read_of: &mut PerValue<Option<Value>>, read: Value| {
        if read_of[read.next()].is_some() {
            function.parts(read).for_each(|part| read_of[part] = None);
            rewriter.visit(read);
            rewriter.copy(read);
        }
    };
    for value in function.values() {
        let inst = &function[value];
        for &arg in function.args(value) {
            if let Some(read) = read_of[arg] {
                release(&mut rewriter, &mut read_of, read);
            }
        }
        if matches!(inst.effect(), Effect::Writes | Effect::Control) {
            waiting.drain(..).for_each(|read| release(&mut rewriter, &mut read_of, read));
        }
        if inst.op == Op::LoadLanes && !inst.access().volatile {
            function.parts(value).for_each(|part| read_of[part] = Some(value));
            waiting.push(value);
        } else if rewriter.visit(value) {
            rewriter.copy(value);
        }
    }
    rewriter.b.finish()
}
