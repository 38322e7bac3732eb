//! The skeleton of a pass: reads one function, builds another, and maps old values and labels to new ones.

use super::{Builder, Function, Label, Op, OptLevel, PerValue, Type, Value, Values};
use smallvec::SmallVec;

/// Copies a function through a [`Builder`], one instruction at a time.
pub struct Rewriter<'a> {
    /// The function being read.
    pub old: &'a Function,
    /// The function being built.
    pub b: Builder,
    values: PerValue<Value>,
    labels: PerValue<Label>,
}

/// Rebuilds `old`. `replace` sees each reachable instruction except `phi`s and `proj`s. It returns the instruction's
/// replacement (any value, if there is no result), or `None` to have the instruction copied.
pub fn rewrite(
    old: &Function,
    opt_level: OptLevel,
    mut replace: impl FnMut(&mut Rewriter, Value) -> Option<Value>,
) -> Function {
    let mut rewriter = Rewriter::new(old, opt_level);
    for value in old.values() {
        if rewriter.visit(value) {
            match replace(&mut rewriter, value) {
                Some(new) => rewriter.set(value, new),
                None => rewriter.copy(value),
            }
        }
    }
    rewriter.b.finish()
}

impl<'a> Rewriter<'a> {
    /// Starts on `old`.
    pub fn new(old: &'a Function, opt_level: OptLevel) -> Self {
        Self::onto(old, Builder::new(opt_level, old.len()))
    }

    /// Starts on `old`, appending to the function that `b` is building.
    pub fn onto(old: &'a Function, b: Builder) -> Self {
        Self { old, b, values: PerValue::new(old, Value(0)), labels: PerValue::new(old, Label::default()) }
    }

    /// Gives the builder an instruction's flags and source line, and returns whether the caller must translate the
    /// instruction. It need not for constants, which are made on first use, for `phi`s and `proj`s, which are handled
    /// with their owner, or for unreachable code other than `end`s.
    #[inline]
    pub fn visit(&mut self, value: Value) -> bool {
        let inst = &self.old[value];
        self.b.flags = inst.flags;
        self.b.line = inst.line;
        match inst.op {
            Op::Const | Op::Nop | Op::Phi | Op::Proj => false,
            Op::End => true,
            Op::Block | Op::Loop if !self.b.is_reachable() => {
                self.labels[value] = self.b.begin_block();
                false
            }
            _ => self.b.is_reachable(),
        }
    }

    /// The new value that stands for an old one.
    #[inline]
    pub fn get(&mut self, value: Value) -> Value {
        if self.values[value] == Value(0) && self.old[value].op == Op::Const {
            self.values[value] = self.b.constant(self.old[value].ty, self.old[value].imm);
        }
        self.values[value]
    }

    /// Makes `new` stand for `value`.
    #[inline]
    pub fn set(&mut self, value: Value, new: Value) {
        self.values[value] = new;
    }

    /// Makes each of `new` stand for the matching one of `values`.
    pub fn set_all(&mut self, values: impl Iterator<Item = Value>, new: &[Value]) {
        values.zip(new).for_each(|(value, &new)| self.set(value, new));
    }

    /// The new values of an old instruction's operands.
    #[inline]
    pub fn args(&mut self, value: Value) -> Values {
        self.old.args(value).iter().map(|&arg| self.get(arg)).collect()
    }

    /// The new label of an old `block` or `loop`.
    pub fn label(&self, construct: Value) -> Label {
        self.labels[construct]
    }

    /// Makes `label` stand for an old `block` or `loop`.
    pub fn set_label(&mut self, construct: Value, label: Label) {
        self.labels[construct] = label;
    }

    /// The types of old values.
    pub fn types(&self, values: impl Iterator<Item = Value>) -> SmallVec<[Type; 16]> {
        values.map(|value| self.old[value].ty).collect()
    }

    /// Copies an instruction, with its `phi`s or `proj`s.
    pub fn copy(&mut self, value: Value) {
        let old = self.old;
        let inst = &old[value];
        let args = self.args(value);
        match inst.op {
            Op::Block => self.labels[value] = self.b.begin_block(),
            Op::Loop => {
                let (label, phis) = self.b.begin_loop(&args);
                self.labels[value] = label;
                self.set_all(old.phis(value), &phis);
            }
            Op::End if old[inst.label()].op == Op::Loop => self.b.end_loop(self.labels[inst.label()]),
            Op::End => {
                let phis = old.phis(inst.label());
                let results = self.b.end_block_of(&self.types(phis.clone()));
                self.set_all(phis, &results);
            }
            Op::Branch => self.b.branch_if(args[0], self.labels[inst.label()], &args[1..]),
            op if op.has_projs() => {
                let projs = self.b.emit_with_projs(inst.op, &self.types(old.projs(value)), &args, inst.imm);
                self.set_all(old.projs(value), &projs);
            }
            op => self.values[value] = self.b.emit(op, inst.ty, &args, inst.imm),
        }
    }
}
