//! Def-use chains, for worklist analyses that follow a change instead of visiting the whole function again.

use super::{Function, Op, Value};

/// The instructions that use each value.
pub(crate) struct Uses {
    /// Where each value's uses start in `uses`. A final entry ends the last value's.
    starts: Vec<u32>,
    /// Each use, as the user and the operand's position.
    uses: Vec<(Value, u32)>,
}

impl Uses {
    pub fn new(function: &Function) -> Self {
        let mut starts = vec![0; function.len() + 1];
        function.values().flat_map(|user| function.args(user)).for_each(|arg| starts[arg.index()] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut uses = vec![(Value(0), 0); starts[function.len()] as usize];
        for user in function.values() {
            for (at, arg) in (0..).zip(function.args(user)) {
                starts[arg.index()] -= 1;
                uses[starts[arg.index()] as usize] = (user, at);
            }
        }
        Self { starts, uses }
    }

    /// The values that depend directly on `value`: its users, or for a `loop` or a `br` the `phi` that it is passed to.
    /// A `br` itself is the dependant of its condition.
    pub fn dependants<'a>(&'a self, function: &'a Function, value: Value) -> impl Iterator<Item = Value> + use<'a> {
        let uses = &self.uses[self.starts[value.index()] as usize..self.starts[value.index() + 1] as usize];
        uses.iter().map(|&(user, at)| match function[user].op {
            Op::Loop => function.phi(user, at),
            Op::Branch if at > 0 => function.phi(function[user].label(), at - 1),
            _ => user,
        })
    }
}
