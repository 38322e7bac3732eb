//! Builds blocks, loops and branches. As a block closes, it is removed if it is redundant, or if-converted into selects
//! if it is cheap.

use super::{Builder, OptLevel};
use crate::ir::{Effect, Inst, Op, Type, Value, Values};

/// An open `block` or `loop`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Label(u32);

/// The state of an open `block` or `loop`.
pub(super) struct Construct {
    /// The `block` or `loop` instruction; none for a construct that is never entered.
    opener: Option<Value>,
    /// An index into `Builder::scopes`.
    scope: u32,
    /// The branches to this construct so far, in order.
    branches: Values,
}

/// Whether the values that were defined in a construct are still visible.
#[derive(Clone, Copy)]
pub(super) enum ScopeState {
    Open,
    Closed,
    /// The construct was removed, and its values now belong to the scope with this index.
    Merged(u32),
}

impl Builder {
    /// Whether `value` may be used at the current position.
    pub(crate) fn is_visible(&self, value: Value) -> bool {
        is_open(&self.scopes, self.scope_of[value.index()])
    }

    pub(super) fn current_scope(&self) -> u32 {
        self.open.last().map_or(0, |construct| construct.scope)
    }

    /// Opens a block.
    pub fn begin_block(&mut self) -> Label {
        self.begin(Op::Block, &[])
    }

    /// Opens a loop, and gives the values that it carries.
    pub fn begin_loop(&mut self, initial: &[Value]) -> (Label, Values) {
        let label = self.begin(Op::Loop, initial);
        self.last_clobber = self.function.end();
        (label, initial.iter().map(|&value| self.emit(Op::Phi, self.ty(value), &[], 0)).collect())
    }

    fn begin(&mut self, op: Op, args: &[Value]) -> Label {
        let opener = self.reachable.then(|| self.emit(op, Type::Void, args, 0));
        self.open.push(Construct { opener, scope: self.scopes.len() as u32, branches: Values::new() });
        self.scopes.push(ScopeState::Open);
        Label(self.open.len() as u32 - 1)
    }

    /// Leaves a block, or repeats the innermost construct if that is a loop.
    pub fn branch(&mut self, target: Label, values: &[Value]) {
        let always = self.bool(true);
        self.branch_if(always, target, values);
    }

    /// Leaves a block in the lanes where `condition` holds.
    pub fn branch_if(&mut self, condition: Value, target: Label, values: &[Value]) {
        let known = self.as_constant(condition);
        if !self.reachable || known == Some(0) {
            return;
        }
        let opener = self.open[target.0 as usize].opener.expect("reachable code lies in reachable constructs");
        if known.is_some() && self.function[opener].op == Op::Block && self.thread_jump(target, opener, values) {
            self.reachable = false;
            return;
        }
        let args: Values = std::iter::once(condition).chain(values.iter().copied()).collect();
        let branch = self.emit(Op::Branch, Type::Void, &args, opener.0.into());
        self.open[target.0 as usize].branches.push(branch);
        self.reachable = known.is_none();
    }

    /// Jump threading. `if (c) ... else break` arrives as `block { br_if c here; ...; br elsewhere } br target`. The
    /// only branch to the block can go straight to `target`, so the block is removed. Returns whether that was done.
    fn thread_jump(&mut self, target: Label, opener: Value, values: &[Value]) -> bool {
        let Some((only, scope)) = self.threadable.take() else { return false };
        let block = self.function[only].label();
        let end = self.function[block].label();
        let is_next =
            (end.0 + 1..self.function.end().0).all(|at| matches!(self.function[Value(at)].op, Op::Const | Op::Nop));
        if !is_next || values.iter().any(|&value| value > only) {
            return false;
        }
        let args: Values = [self.function.args(only)[0]].iter().chain(values).copied().collect();
        self.function.set_args(only, &args);
        self.function[only].imm = opener.0.into();
        [block, end].into_iter().for_each(|bracket| self.function.remove(bracket));
        self.scopes[scope as usize] = ScopeState::Merged(self.current_scope());
        let branches = &mut self.open[target.0 as usize].branches;
        branches.insert(branches.partition_point(|&earlier| earlier < only), only);
        true
    }

    /// Closes the innermost construct, a loop. The last thing in it must be an unconditional branch.
    pub fn end_loop(&mut self, label: Label) {
        debug_assert!(!self.reachable && label.0 as usize + 1 == self.open.len());
        self.close();
    }

    /// Closes the innermost construct, a block. Lanes that get to its end leave with `values`; the result is what
    /// each lane left with.
    pub fn end_block(&mut self, label: Label, values: &[Value]) -> Values {
        debug_assert_eq!(label.0 as usize + 1, self.open.len());
        if self.reachable && self.open[label.0 as usize].branches.is_empty() {
            self.unwrap_block();
            return values.into();
        }
        self.branch(label, values);
        let types: smallvec::SmallVec<[Type; 16]> = values.iter().map(|&value| self.ty(value)).collect();
        self.end_block_of(&types)
    }

    /// Closes the innermost construct, a block with results of these types. No lane may fall off its end.
    pub fn end_block_of(&mut self, types: &[Type]) -> Values {
        debug_assert!(!self.reachable);
        if let Some(results) = self.unwrap_if_redundant().or_else(|| self.if_convert()) {
            return results;
        }
        if self.open.last().is_some_and(|block| block.opener.is_some() && block.branches.is_empty()) {
            self.unwrap_block();
            return types.iter().map(|&ty| self.constant(ty, 0)).collect();
        }
        let Construct { branches, scope, .. } = self.close();
        if let [only] = branches[..]
            && resolve(&self.scopes, self.scope_of[only.index()]) == scope
        {
            self.threadable = Some((only, scope));
        }
        self.reachable = !branches.is_empty();
        let mut results: Values = types.iter().map(|&ty| self.emit(Op::Phi, ty, &[], 0)).collect();
        if let Some((&first, others)) = branches.split_first() {
            for (at, result) in results.iter_mut().enumerate() {
                let value = self.function.args(first)[at + 1];
                if others.iter().all(|&branch| self.function.args(branch)[at + 1] == value) && self.is_visible(value) {
                    *result = value;
                }
            }
        }
        results
    }

    /// Runs `then` in the lanes where `condition` holds. They get its results, and the others get `otherwise`.
    pub fn when(&mut self, condition: Value, otherwise: &[Value], then: impl FnOnce(&mut Self) -> Values) -> Values {
        let block = self.begin_block();
        let skip = self.not(condition);
        self.branch_if(skip, block, otherwise);
        let values = then(self);
        self.end_block(block, &values)
    }

    /// Runs `body` with each 32-bit index below `count`.
    pub(crate) fn repeat(&mut self, count: u32, body: impl FnOnce(&mut Self, Value)) {
        let (repeat, index) = self.begin_repeat(count);
        body(self, index);
        self.end_repeat(repeat, index);
    }

    /// Opens a loop over the 32-bit indices below `count`, and returns its label and its index.
    pub(crate) fn begin_repeat(&mut self, count: u32) -> (Label, Value) {
        let (done, zero, count) = (self.begin_block(), self.i32(0), self.i32(count));
        let (repeat, index) = self.begin_loop(&[zero]);
        let is_over = self.ule(count, index[0]);
        self.branch_if(is_over, done, &[]);
        (repeat, index[0])
    }

    /// Closes what [`Self::begin_repeat`] opened.
    pub(crate) fn end_repeat(&mut self, repeat: Label, index: Value) {
        let next = self.with_constant(Op::Iadd, index, 1);
        self.branch(repeat, &[next]);
        self.end_loop(repeat);
        self.end_block_of(&[]);
    }

    /// Removes the innermost block if the only branch to it comes last, or is followed only by a branch elsewhere.
    /// Returns the block's results.
    fn unwrap_if_redundant(&mut self) -> Option<Values> {
        let construct = self.open.last()?;
        let [only] = construct.branches[..] else { return None };
        if resolve(&self.scopes, self.scope_of[only.index()]) != construct.scope {
            return None;
        }
        let function = &self.function;
        let results = function.args(only)[1..].into();
        let mut rest =
            (only.0 + 1..function.end().0).map(Value).filter(|&at| !matches!(function[at].op, Op::Const | Op::Nop));
        let escape = rest.next();
        if escape.is_some_and(|escape| function[escape].op != Op::Branch) || rest.next().is_some() {
            return None;
        }
        let condition = function.args(only)[0];
        self.function.remove(only);
        self.unwrap_block();
        self.reachable = true;
        // `block { br_if c here; br elsewhere }`, which is how `if (...) break` arrives, is `br_if !c elsewhere`.
        if let Some(escape) = escape {
            let values: Values = self.function.args(escape)[1..].into();
            let opener = Some(self.function[escape].label());
            let target = self.open.iter().rposition(|open| open.opener == opener).expect("a target is open");
            self.open[target].branches.pop();
            self.function.remove(escape);
            let condition = self.not(condition);
            self.branch_if(condition, Label(target as u32), &values);
        }
        Some(results)
    }

    /// If-conversion: turns the innermost block into selects, if it has only a few pure instructions and no branch to
    /// an outer construct. Returns the block's results.
    fn if_convert(&mut self) -> Option<Values> {
        const MAX_INSTRUCTIONS: usize = 8;
        let construct = self.open.last().filter(|_| self.opt_level == OptLevel::Simplify)?;
        let (opener, (&last, earlier)) = (construct.opener?, construct.branches.split_last()?);
        let function = &self.function;
        let mut cost = earlier.len() * (function.args(last).len() - 1) / 2;
        for at in (opener.0 + 1..function.end().0).map(Value) {
            match function[at].op {
                Op::Const | Op::Nop => {}
                Op::Branch if function[at].label() == opener => {}
                // A load of read-only memory at a constant address is free, since it will be hoisted out of all loops.
                Op::LoadAt
                    if function[at].is_pure() && function.args(at).iter().all(|&arg| function[arg].op == Op::Const) => {
                }
                Op::Fdiv | Op::Fsqrt | Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem => return None,
                _ if function[at].effect() == Effect::Arithmetic && cost < MAX_INSTRUCTIONS => cost += 1,
                _ => return None,
            }
        }
        let mut results: Values = function.args(last)[1..].into();
        let earlier: Values = earlier.into();
        self.function.remove(last);
        self.unwrap_block();
        self.reachable = true;
        for &branch in earlier.iter().rev() {
            let args: Values = self.function.args(branch).into();
            self.function.remove(branch);
            for (result, &value) in results.iter_mut().zip(&args[1..]) {
                *result = self.select(args[0], value, *result);
            }
        }
        Some(results)
    }

    /// Removes the innermost block's opener, and merges its body into the enclosing construct.
    fn unwrap_block(&mut self) {
        let construct = self.open.pop().expect("a construct is open");
        self.function.remove(construct.opener.expect("the block was entered"));
        self.scopes[construct.scope as usize] = ScopeState::Merged(self.current_scope());
    }

    fn close(&mut self) -> Construct {
        let construct = self.open.pop().expect("a construct is open");
        self.scopes[construct.scope as usize] = ScopeState::Closed;
        if let Some(opener) = construct.opener {
            let end = self.push(Inst::new(Op::End, Type::Void, opener.0.into()), &[]);
            self.function[opener].imm = end.0.into();
        }
        construct
    }
}

/// Follows merged scopes to the scope that absorbed them.
fn resolve(scopes: &[ScopeState], mut scope: u32) -> u32 {
    while let ScopeState::Merged(parent) = scopes[scope as usize] {
        scope = parent;
    }
    scope
}

pub(super) fn is_open(scopes: &[ScopeState], scope: u32) -> bool {
    matches!(scopes[resolve(scopes, scope) as usize], ScopeState::Open)
}
