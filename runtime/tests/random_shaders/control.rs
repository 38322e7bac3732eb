//! Generates control flow and calls. Whether a construct is convergent is chosen as it opens, and only uniform branches
//! may leave a convergent one.

use crate::generator::{Generator, ValueType};
use tachylite::ir::{Builder, Label, Op, OptLevel, Type, Value};

const MAX_DEPTH: usize = 7;
const MAX_NESTED_LOOPS: usize = 3;

/// An open block, which branches may leave.
#[derive(Clone)]
pub struct Exit {
    label: Label,
    results: Vec<ValueType>,
    kind: ExitKind,
    ends_loop: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ExitKind {
    Convergent,
    Divergent,
    /// It ends the shader, which any invocation may do at any time.
    Final,
}

#[derive(Clone)]
pub struct Callee {
    index: u64,
    params: Vec<ValueType>,
    results: Vec<ValueType>,
    convergent: bool,
}

impl Generator {
    pub fn entry(&mut self, size: u32) {
        self.function(size, Vec::new(), ExitKind::Final);
    }

    pub fn callee(&mut self, size: u32) {
        let (params, results, convergent) = (self.wants(3), self.wants(2), self.random.one_in(3));
        for param in &params {
            let value = self.b.emit(Op::Param, param.ty, &[], 0);
            self.remember(value, param.uniform);
        }
        let index = self.shader.functions.len() as u64;
        self.function(size, results.clone(), if convergent { ExitKind::Convergent } else { ExitKind::Divergent });
        self.callees.push(Callee { index, params, results, convergent });
    }

    fn function(&mut self, size: u32, results: Vec<ValueType>, kind: ExitKind) {
        (self.budget, self.convergent) = (size, true);
        self.declare_locals();
        let results = self.enclose(results, kind, |this| {
            this.statements(size);
            this.observe_locals();
        });
        self.b.emit(Op::Return, Type::Void, &results, 0);
        self.shader.functions.push(std::mem::replace(&mut self.b, Builder::new(OptLevel::Fold, 0)).finish());
        self.known.clear();
    }

    pub fn call(&mut self) {
        let callable: Vec<&Callee> =
            self.callees.iter().filter(|callee| self.convergent || !callee.convergent).collect();
        if callable.is_empty() {
            return;
        }
        let callee = self.random.pick(&callable).clone();
        let (args, types) = (self.values(&callee.params), callee.results.iter().map(|want| want.ty));
        let parts = self.b.emit_with_projs(Op::Call, &types.collect::<Vec<_>>(), &args, callee.index);
        self.remember_results(&parts, &callee.results, callee.convergent);
    }

    fn remember_results(&mut self, values: &[Value], wants: &[ValueType], convergent: bool) {
        for (&value, want) in values.iter().zip(wants) {
            self.remember(value, want.uniform && convergent);
        }
    }

    /// Runs `body` in a block, and gives the block's results.
    fn enclose(&mut self, results: Vec<ValueType>, kind: ExitKind, body: impl FnOnce(&mut Self)) -> Vec<Value> {
        let (label, outer) = (self.b.begin_block(), self.convergent);
        self.convergent &= kind != ExitKind::Divergent;
        self.exits.push(Exit { label, results: results.clone(), kind, ends_loop: false });
        let values = self.scoped(|this| {
            body(this);
            this.values(&results)
        });
        self.exits.pop();
        self.convergent = outer;
        self.b.end_block(label, &values).to_vec()
    }

    /// A block with random results. `body` learns whether its branches should be uniform.
    fn construct(&mut self, body: impl FnOnce(&mut Self, bool)) {
        if self.exits.len() >= MAX_DEPTH {
            return;
        }
        let uniform = self.random.one_in(2);
        let convergent = self.convergent && uniform && !self.random.one_in(4);
        let (results, kind) = (self.wants(3), if convergent { ExitKind::Convergent } else { ExitKind::Divergent });
        let values = self.enclose(results.clone(), kind, |this| body(this, uniform));
        self.remember_results(&values, &results, convergent);
    }

    fn some_statements(&mut self) {
        let max = self.random.pick(&[0, 1, 2, 3, 5, 8]);
        self.statements(max);
    }

    fn branch_condition(&mut self, uniform: bool) -> Value {
        if uniform && self.random.one_in(4) {
            let (word, zero) = (self.index(true), self.hidden_zero());
            let word = self.b.iadd(word, zero);
            return self.b.with_constant(Op::Ult, word, self.random.below(5).into());
        }
        if self.random.one_in(2) { self.condition(uniform) } else { self.value(Type::Bool, uniform) }
    }

    fn branch_to(&mut self, depth: usize, condition: Value) {
        let exit = self.exits[depth].clone();
        let values = self.values(&exit.results);
        self.b.branch_if(condition, exit.label, &values);
    }

    /// Branches to some open block where `condition` holds.
    fn escape(&mut self, condition: Value, uniform: bool) {
        let may_leave = |&depth: &usize| self.exits[depth].kind != ExitKind::Convergent || uniform && self.convergent;
        let outermost = if self.random.one_in(4) { 0 } else { 1 };
        let depths: Vec<usize> = (outermost..self.exits.len()).filter(may_leave).collect();
        if !depths.is_empty() {
            let depth = self.random.pick(&depths).max(self.random.pick(&depths));
            self.branch_to(depth, condition);
        }
    }

    /// A break, a continue or a return, perhaps through several levels.
    pub fn leave(&mut self) {
        let uniform = self.random.one_in(3);
        let mut condition = self.branch_condition(uniform);
        // Most lanes should go on, or little of the shader would run.
        for _ in 0..self.random.below(3) {
            let also = self.condition(uniform);
            condition = self.b.and(condition, also);
        }
        self.escape(condition, uniform);
    }

    pub fn block(&mut self) {
        self.construct(|this, _| {
            this.some_statements();
            this.leave();
            this.some_statements();
        });
    }

    /// An `if`, an `if` with an `else`, or a longer chain, whose arms may escape or fall through.
    pub fn conditional(&mut self) {
        self.construct(|this, uniform| {
            let (depth, kind) = (this.exits.len() - 1, this.exits[this.exits.len() - 1].kind);
            if this.random.one_in(3) {
                let condition = this.branch_condition(uniform);
                this.branch_to(depth, condition);
                return this.some_statements();
            }
            for _ in 0..this.random.pick(&[1, 1, 1, 2, 3]) {
                this.enclose(Vec::new(), kind, |this| {
                    let condition = this.branch_condition(uniform);
                    this.branch_to(depth + 1, condition);
                    this.scoped(Self::some_statements);
                    let always = this.b.bool(true);
                    match this.random.below(6) {
                        0 => this.escape(always, true),
                        1 => {}
                        _ => this.branch_to(depth, always),
                    }
                });
            }
            this.some_statements();
        });
    }

    /// A counted loop, tested at the top or at the bottom.
    pub fn repeat(&mut self) {
        if self.exits.iter().filter(|exit| exit.ends_loop).count() >= MAX_NESTED_LOOPS {
            return;
        }
        self.construct(|this, uniform| {
            let depth = this.exits.len() - 1;
            this.exits[depth].ends_loop = true;
            let (start, step) = (this.loop_start(uniform), this.random.pick(&[1, 1, 1, 2, 8]));
            let span = if this.random.one_in(3) { this.b.i32(this.random.below(99)) } else { this.index(uniform) };
            let max = if this.exits.iter().filter(|exit| exit.ends_loop).count() == 1 { 12 } else { 4 };
            let span = this.b.with_constant(Op::Urem, span, max * step);
            let limit = this.b.iadd(start, span);
            let mut carried = this.wants(4);
            let mut initial = this.values(&carried);
            initial.push(start);
            let (label, phis) = this.b.begin_loop(&initial);
            let (counter, at_top, form) = (phis[carried.len()], this.random.one_in(2), this.random.below(4));
            let test = |this: &mut Self, counter| {
                let done = match form {
                    0 => this.b.ule(limit, counter),
                    1 => this.b.sle(limit, counter),
                    2 => this.b.slt(limit, counter),
                    _ => {
                        let more = this.b.ult(counter, limit);
                        this.b.not(more)
                    }
                };
                this.branch_to(depth, done);
            };
            let next = this.scoped(|this| {
                carried.push(ValueType { ty: Type::I32, uniform });
                this.remember_results(&phis, &carried, true);
                this.counters.push((counter, uniform));
                carried.pop();
                if at_top {
                    test(this, counter);
                }
                if this.random.one_in(3) {
                    this.block()
                } else {
                    this.some_statements()
                }
                let mut next = this.values(&carried);
                next.push(this.b.with_constant(Op::Iadd, counter, step));
                if !at_top {
                    test(this, next[carried.len()]);
                }
                this.counters.pop();
                next
            });
            this.b.branch(label, &next);
            this.b.end_loop(label);
        });
    }

    /// A number too small for a loop's counter to wrap.
    fn loop_start(&mut self, uniform: bool) -> Value {
        match self.random.below(4) {
            0 if !uniform => self.local_index(),
            1 => self.workgroup_index(),
            _ => self.b.i32(0),
        }
    }
}
