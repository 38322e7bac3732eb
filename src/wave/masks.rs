//! Makes all control flow uniform: divergent code runs under a mask.
//!
//! A partial branch blends what it passes into variables of its target, and takes its lanes out of the mask. When the
//! mask is empty, the wave jumps to the end of the innermost block that holds parked lanes. So code with side effects
//! never runs without a lane. The variables are promoted afterwards.

use super::divergence::{Divergence, Shape};
use super::lanes::{any, none, without};
use super::operations::Operations;
use crate::ir::{Effect, Function, Label, Mode, Op, Type, Value, Values, Variable};

/// Code that takes no more vector instructions than this runs for nobody sooner than be jumped over.
const NOT_WORTH_A_JUMP: u32 = 16;
/// A loop's exit with this many blends is skipped while no lane takes it.
const BLENDS_WORTH_A_JUMP: usize = 3;

/// An open construct.
struct Construct {
    opener: Value,
    label: Label,
    entry_mask: Value,
    /// If the construct loses lanes: the variable for the lanes that get to its end, or to its next iteration.
    arrived: Option<Value>,
    /// If it is a divergent block: what stands for each `phi`.
    results: Vec<Blended>,
}

struct Blended {
    variable: Value,
    /// The old value that the variable holds in all the lanes that are not parked yet.
    background: Option<Value>,
}

struct Masks<'a> {
    operations: Operations<'a>,
    divergence: &'a Divergence,
    variables: &'a mut Vec<Variable>,
    open: Vec<Construct>,
    mask: Value,
}

pub(super) fn apply_masks(mut operations: Operations, variables: &mut Vec<Variable>) -> Function {
    let (function, divergence) = (operations.rewriter.old, operations.divergence);
    let mask = operations.rewriter.b.bool(true);
    let mut masks = Masks { operations, divergence, variables, open: Vec::new(), mask };
    for value in function.values() {
        let inst = &function[value];
        let is_bracket = matches!(inst.op, Op::Block | Op::Loop);
        if !is_bracket && !masks.operations.rewriter.visit(value) {
            continue;
        }
        match inst.op {
            Op::Block | Op::Loop => masks.begin(value),
            Op::End => masks.end(value),
            Op::Branch if divergence.is_divergent(inst.label()) => masks.park(value),
            Op::Branch => masks.jump(value),
            _ => masks.operations.translate(value, masks.mask),
        }
    }
    masks.operations.rewriter.b.finish()
}

impl Masks<'_> {
    fn new_variable(&mut self, ty: Type) -> Value {
        self.variables.push(Variable::new(Mode::Function, ty.bytes()));
        let (number, b) = (self.variables.len() as u64 - 1, &mut self.operations.rewriter.b);
        b.emit(Op::Declare, Type::Void, &[], number);
        b.variable(Mode::Function, number)
    }

    /// The values that a uniform branch or a loop's entry passes, each in the shape of its `phi`.
    fn passed(&mut self, construct: Value, values: &[Value]) -> Values {
        let phis = self.operations.rewriter.old.phis(construct);
        phis.zip(values)
            .map(|(phi, &value)| match self.divergence.shape(phi) {
                Shape::Varying => self.operations.vector(value),
                Shape::Affine { .. } => self.operations.rewriter.get(value),
            })
            .collect()
    }

    fn begin(&mut self, opener: Value) {
        let function = self.operations.rewriter.old;
        let arrived = self.divergence.loses_lanes(opener).then(|| self.new_variable(Type::Bool));
        let entry_mask = self.mask;
        let mut results = Vec::new();
        let label = if function[opener].op == Op::Loop {
            let initial = self.passed(opener, function.args(opener));
            let b = &mut self.operations.rewriter.b;
            arrived.inspect(|&arrived| b.store(arrived, entry_mask));
            let (label, phis) = b.begin_loop(&initial);
            self.mask = arrived.map_or(entry_mask, |arrived| b.load(Type::Bool, arrived));
            self.operations.rewriter.set_all(function.phis(opener), &phis);
            label
        } else {
            if self.divergence.is_divergent(opener) && function.phis(opener).len() > 0 {
                results = self.blended_results(opener);
            }
            self.operations.rewriter.b.begin_block()
        };
        self.open.push(Construct { opener, label, entry_mask, arrived, results });
    }

    /// Variables for the `phi`s of a divergent block. If its first branch passes a value from outside, the variable
    /// starts as that, and no branch that passes the same has anything to blend.
    fn blended_results(&mut self, block: Value) -> Vec<Blended> {
        let function = self.operations.rewriter.old;
        let first = function.body(block).find(|&at| function[at].op == Op::Branch && function[at].label() == block);
        let passed = &function.args(first.expect("a divergent block has a branch"))[1..];
        let blended = |&value: &Value| {
            let variable = self.new_variable(function[value].ty);
            let background = (value < block || function[value].op == Op::Const).then_some(value);
            if background.is_some() {
                let vector = self.operations.vector(value);
                self.operations.rewriter.b.store(variable, vector);
            }
            Blended { variable, background }
        };
        passed.iter().map(blended).collect()
    }

    fn end(&mut self, end: Value) {
        let function = self.operations.rewriter.old;
        let Construct { opener, label, entry_mask, arrived, results } = self.open.pop().expect("a construct is open");
        let rewriter = &mut self.operations.rewriter;
        if function[opener].op == Op::Loop {
            return rewriter.b.end_loop(label);
        }
        let (phis, is_divergent) = (function.phis(opener), self.divergence.is_divergent(opener));
        let values = if is_divergent {
            rewriter.b.end_block_of(&[]);
            phis.clone().zip(results).map(|(phi, result)| rewriter.b.load(function[phi].ty, result.variable)).collect()
        } else {
            rewriter.b.end_block_of(&rewriter.types(phis.clone()))
        };
        rewriter.set_all(phis, &values);
        self.mask = arrived.map_or(entry_mask, |arrived| rewriter.b.load(Type::Bool, arrived));
        if arrived.is_some() && is_divergent {
            self.skip_if_empty(end);
        }
    }

    fn target(&self, branch: Value) -> usize {
        let opener = self.operations.rewriter.old[branch].label();
        self.open.iter().rposition(|construct| construct.opener == opener).expect("a target is open")
    }

    /// A branch that all the lanes in its target take together, or none.
    fn jump(&mut self, branch: Value) {
        let args = self.operations.rewriter.old.args(branch);
        let Construct { opener, label, arrived, .. } = self.open[self.target(branch)];
        let values = self.passed(opener, &args[1..]);
        let condition = self.operations.rewriter.get(args[0]);
        let needs_poll = self.operations.needs_poll(opener);
        let b = &mut self.operations.rewriter.b;
        arrived.inspect(|&arrived| b.store(arrived, self.mask));
        if needs_poll {
            b.emit(Op::Poll, Type::Void, &[], 0);
        }
        b.branch_if(condition, label, &values);
    }

    /// A branch to a divergent block.
    fn park(&mut self, branch: Value) {
        let function = self.operations.rewriter.old;
        let condition = function.args(branch)[0];
        let target = self.target(branch);
        if self.divergence.shape(condition).is_uniform() {
            let condition = self.operations.rewriter.get(condition);
            self.begin_if(condition);
            self.blend(branch, self.mask, function.is_unconditional(branch));
            let next = self.open[self.holder(branch).map_or(target, |holder| holder.max(target))].label;
            self.operations.rewriter.b.branch(next, &[]);
            self.operations.rewriter.b.end_block_of(&[]);
            return;
        }
        let condition = self.operations.vector(condition);
        let taking = self.operations.rewriter.b.and(self.mask, condition);
        let leaves_loop = self.open[target..].iter().any(|construct| function[construct.opener].op == Op::Loop);
        let blends = self.open[target].results.iter().zip(&function.args(branch)[1..]);
        let blends = blends.filter(|&(result, &value)| result.background != Some(value)).count();
        let guard = (leaves_loop && blends >= BLENDS_WORTH_A_JUMP).then(|| {
            let staying = without(&mut self.operations.rewriter.b, self.mask, condition);
            let is_taken = any(&mut self.operations.rewriter.b, taking);
            (self.begin_if(is_taken), staying)
        });
        self.blend(branch, taking, true);
        // Coming after the blends, the new mask can have the old one's register.
        self.mask = guard.map_or_else(|| without(&mut self.operations.rewriter.b, self.mask, condition), |it| it.1);
        self.skip_if_empty(branch);
        guard.inspect(|&(guard, _)| _ = self.operations.rewriter.b.end_block(guard, &[]));
    }

    fn begin_if(&mut self, condition: Value) -> Label {
        let b = &mut self.operations.rewriter.b;
        let (block, skip) = (b.begin_block(), b.not(condition));
        b.branch_if(skip, block, &[]);
        block
    }

    /// Parks the lanes in `taking` at the branch's target. Unless this `always` runs when the branch is reached, it
    /// establishes no background.
    fn blend(&mut self, branch: Value, taking: Value, always: bool) {
        let function = self.operations.rewriter.old;
        let target = self.target(branch);
        // The first branch may write every lane, but then it must be passed on every way to the others.
        let is_first = !self.divergence.holds_lanes(self.open[target].opener, branch);
        let is_on_every_path = always && target + 1 == self.open.len();
        let Construct { results, arrived, .. } = &mut self.open[target];
        for (result, &value) in results.iter_mut().zip(&function.args(branch)[1..]) {
            if result.background == Some(value) {
                continue;
            }
            let mut new = self.operations.vector(value);
            let b = &mut self.operations.rewriter.b;
            if is_first {
                result.background = is_on_every_path.then_some(value);
            } else {
                // Lanes that stay will be written when they leave, unless they count on the background.
                let lanes = if result.background.is_some() { taking } else { self.mask };
                let old = b.load(function[value].ty, result.variable);
                new = b.select(lanes, new, old);
            }
            b.store(result.variable, new);
        }
        if let Some(arrived) = *arrived {
            let b = &mut self.operations.rewriter.b;
            let earlier = b.load(Type::Bool, arrived);
            let all = b.or(earlier, taking);
            b.store(arrived, all);
        }
    }

    /// The innermost open block that may hold parked lanes after the instruction at `position`.
    fn holder(&self, position: Value) -> Option<usize> {
        self.open.iter().rposition(|construct| self.divergence.holds_lanes(construct.opener, position.next()))
    }

    fn skip_if_empty(&mut self, position: Value) {
        let function = self.operations.rewriter.old;
        let Construct { opener, label, .. } = self.open[self.holder(position).expect("lanes were just parked")];
        let registers = self.operations.frame.lanes / 8;
        let mut cost = 0;
        let is_harmless = (position.0 + 1..function[opener].label().0).map(Value).all(|at| {
            let inst = &function[at];
            match inst.op {
                Op::Const | Op::Nop | Op::Phi | Op::Block | Op::End => true,
                Op::Branch => function[inst.label()].op == Op::Block,
                op => {
                    cost += registers * if matches!(op, Op::Fdiv | Op::Fsqrt) { 8 } else { 1 };
                    inst.effect() == Effect::Arithmetic && cost <= NOT_WORTH_A_JUMP
                }
            }
        });
        if !is_harmless {
            let b = &mut self.operations.rewriter.b;
            let is_empty = none(b, self.mask);
            b.branch_if(is_empty, label, &[]);
        }
    }
}
