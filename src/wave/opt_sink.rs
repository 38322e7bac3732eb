//! Sinks loads down to their first use within straight-line code, to reduce register pressure.

use crate::ir::{Effect, Function, Op, OptLevel, PerValue, Rewriter, Value};

struct Sinker<'a> {
    rewriter: Rewriter<'a>,
    /// For each result of a load that is being held back, that load.
    read_of: PerValue<Option<Value>>,
}

impl Sinker<'_> {
    fn results(&self, read: Value) -> impl Iterator<Item = Value> + use<> {
        let function = self.rewriter.old;
        let (own, projs) = if function[read].op == Op::LoadInvariant {
            (Some(read), None)
        } else {
            (None, Some(function.projs(read)))
        };
        own.into_iter().chain(projs.into_iter().flatten())
    }

    /// Emits a load that was held back, unless it has been emitted already.
    fn release(&mut self, read: Value) {
        if self.results(read).any(|result| self.read_of[result].is_some()) {
            self.results(read).for_each(|result| self.read_of[result] = None);
            self.rewriter.visit(read);
            self.rewriter.copy(read);
        }
    }
}

pub(crate) fn opt_sink(function: &Function) -> Function {
    let mut sinker =
        Sinker { rewriter: Rewriter::new(function, OptLevel::Fold), read_of: PerValue::new(function, None) };
    // The loads that are held back. Invariant loads may also sink past stores.
    let (mut reads, mut invariant_loads): (Vec<Value>, Vec<Value>) = Default::default();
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
            invariant_loads.drain(..).for_each(|load| sinker.release(load));
        }
        let waiting = match inst.op {
            Op::LoadLanes if !inst.access().volatile => &mut reads,
            Op::LoadInvariant => &mut invariant_loads,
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
