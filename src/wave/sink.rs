//! Moves reads down to their first use, so that what they load does not wait in a register.

use crate::ir::{Effect, Effort, Function, Op, PerValue, Rewriter, Value};

struct Sinker<'a> {
    rewriter: Rewriter<'a>,
    /// For each result of a read that has been passed but not copied, the read.
    read_of: PerValue<Option<Value>>,
}

impl Sinker<'_> {
    fn results(&self, read: Value) -> impl Iterator<Item = Value> + use<> {
        let function = self.rewriter.old;
        let (own, parts) = if function[read].op == Op::LoadInvariant {
            (Some(read), None)
        } else {
            (None, Some(function.parts(read)))
        };
        own.into_iter().chain(parts.into_iter().flatten())
    }

    fn release(&mut self, read: Value) {
        if self.results(read).any(|result| self.read_of[result].is_some()) {
            self.results(read).for_each(|result| self.read_of[result] = None);
            self.rewriter.visit(read);
            self.rewriter.copy(read);
        }
    }
}

pub(super) fn sink_reads(function: &Function) -> Function {
    let mut sinker = Sinker { rewriter: Rewriter::new(function, Effort::Fold), read_of: PerValue::new(function, None) };
    // The reads that wait, and the peeks, which no write can change.
    let (mut reads, mut peeks): (Vec<Value>, Vec<Value>) = Default::default();
    for value in function.values() {
        let inst = &function[value];
        for &arg in function.args(value) {
            if let Some(read) = sinker.read_of[arg] {
                sinker.release(read);
            }
        }
        if matches!(inst.effect(), Effect::Writes | Effect::Control) {
            reads.drain(..).for_each(|read| sinker.release(read));
        }
        if inst.effect() == Effect::Control {
            peeks.drain(..).for_each(|peek| sinker.release(peek));
        }
        let waiting = match inst.op {
            Op::LoadLanes if !inst.access().volatile => &mut reads,
            Op::LoadInvariant => &mut peeks,
            _ => {
                if sinker.rewriter.visit(value) {
                    sinker.rewriter.copy(value);
                }
                continue;
            }
        };
        waiting.push(value);
        sinker.results(value).for_each(|result| sinker.read_of[result] = Some(value));
    }
    sinker.rewriter.b.finish()
}
