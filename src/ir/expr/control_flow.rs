//! Conditionals and loops over expressions.

use super::{Expr, ExprBuilder};
use crate::ir::{Builder, Value, Values};

fn values<const N: usize>(exprs: [Expr; N]) -> [Value; N] {
    exprs.map(|expr| expr.value)
}

impl ExprBuilder {
    /// Emits a loop that runs `body` for each index below `count`, which must be at least one. Each iteration gets the
    /// results of the one before, starting with `initial`.
    pub fn repeat<'c, const N: usize>(
        &'c self,
        count: Expr<'c>,
        initial: [Expr<'c>; N],
        body: impl FnOnce(Expr<'c>, [Expr<'c>; N]) -> [Expr<'c>; N],
    ) -> [Expr<'c>; N] {
        let carried = |index: Expr, rest| -> Values { values(rest).into_iter().chain([index.value]).collect() };
        let first = carried(self.literal(0), initial);
        let (done, (again, phis)) = self.build(|b| (b.begin_block(), b.begin_loop(&first)));
        let index = self.wrap(phis[N]);
        let results = body(index, self.wrap_all(&phis));
        let next = index + 1;
        let (is_last, types) = (count.le(next), results.map(Expr::ty));
        self.wrap_all(&self.build(|b| {
            b.branch_if(is_last.value, done, &values(results));
            b.branch(again, &carried(next, results));
            b.end_loop(again);
            b.end_block_of(&types)
        }))
    }

    /// A `while` loop: applies `step` to `state` for as long as `condition` holds.
    pub fn iterate<'c, const N: usize>(
        &'c self,
        state: [Expr<'c>; N],
        condition: impl FnOnce([Expr<'c>; N]) -> Expr<'c>,
        step: impl FnOnce([Expr<'c>; N]) -> [Expr<'c>; N],
    ) -> [Expr<'c>; N] {
        let types = state.map(Expr::ty);
        let (done, (again, phis)) = self.build(|b| (b.begin_block(), b.begin_loop(&values(state))));
        let stops = !condition(self.wrap_all(&phis));
        self.build(|b| b.branch_if(stops.value, done, &phis));
        let next = values(step(self.wrap_all(&phis)));
        self.wrap_all(&self.build(|b| {
            b.branch(again, &next);
            b.end_loop(again);
            b.end_block_of(&types)
        }))
    }

    fn wrap_all<const N: usize>(&self, values: &[Value]) -> [Expr<'_>; N] {
        std::array::from_fn(|at| self.wrap(values[at]))
    }
}

impl Expr<'_> {
    /// An if/else. Unlike [`Self::select`], it runs only the arm that is needed, and emits only that arm if the
    /// condition is constant.
    pub fn branch<const N: usize>(self, yes: impl FnOnce() -> [Self; N], no: impl FnOnce() -> [Self; N]) -> [Self; N] {
        if let Some(holds) = self.constant() {
            return if holds != 0 { yes() } else { no() };
        }
        let code = self.code;
        let done = code.build(Builder::begin_block);
        self.when([], || {
            let results = values(yes());
            code.build(|b| b.branch(done, &results));
            []
        });
        let results = values(no());
        code.wrap_all(&code.build(|b| b.end_block(done, &results)))
    }

    /// An `if` with no `else`: where the condition is false, the results are `otherwise`.
    pub fn when<const N: usize>(self, otherwise: [Self; N], then: impl FnOnce() -> [Self; N]) -> [Self; N] {
        if let Some(holds) = self.constant() {
            return if holds != 0 { then() } else { otherwise };
        }
        let (code, skip) = (self.code, !self);
        let done = code.build(Builder::begin_block);
        code.build(|b| b.branch_if(skip.value, done, &values(otherwise)));
        let results = values(then());
        code.wrap_all(&code.build(|b| b.end_block(done, &results)))
    }
}
