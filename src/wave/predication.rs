//! Predication: makes all control flow uniform by running divergent code under an execution mask. Uniform branches stay
//! jumps.
//!
//! A partial branch (see [`super::divergence`]) blends the values that it passes into variables of its target, and
//! removes its lanes from the mask. When the mask is empty, the wave jumps to the end of the innermost block that has
//! parked lanes. So code with side effects never runs with an empty mask. `lower_vars_to_ssa` promotes the variables
//! afterwards.

use super::divergence::{Divergence, VectorShape};
use super::lanes::{any, none, without};
use super::vectorize::Vectorizer;
use crate::ir::{Effect, Function, Label, Mode, Op, Type, Value, Values, Variable};

/// Code of up to this many vector instructions is cheaper to run with an empty mask than to test for and jump over.
const MAX_UNSKIPPED_COST: u32 = 16;
/// A loop exit with at least this many blends is jumped over while no lane takes it.
const MIN_SKIPPED_BLENDS: usize = 3;

/// An open construct.
struct Construct {
    opener: Value,
    label: Label,
    entry_mask: Value,
    /// If lanes may park outside the construct: a variable with the mask of those that reach its end or next iteration.
    arrived: Option<Value>,
    /// For a divergent block: the variable that replaces each `phi`.
    results: Vec<BlendedPhi>,
}

struct BlendedPhi {
    variable: Value,
    /// A value of the old function that the variable already holds in every lane that is not parked yet. A branch that
    /// passes this value needs no blend.
    preset: Option<Value>,
}

struct Predicator<'a> {
    vectorizer: Vectorizer<'a>,
    divergence: &'a Divergence,
    variables: &'a mut Vec<Variable>,
    open: Vec<Construct>,
    mask: Value,
}

pub(super) fn predicate(mut vectorizer: Vectorizer, variables: &mut Vec<Variable>) -> Function {
    let (function, divergence) = (vectorizer.rewriter.old, vectorizer.divergence);
    let mask = vectorizer.rewriter.b.bool(true);
    let mut predicator = Predicator { vectorizer, divergence, variables, open: Vec::new(), mask };
    for value in function.values() {
        let inst = &function[value];
        let is_bracket = matches!(inst.op, Op::Block | Op::Loop);
        if !is_bracket && !predicator.vectorizer.rewriter.visit(value) {
            continue;
        }
        match inst.op {
            Op::Block | Op::Loop => predicator.begin(value),
            Op::End => predicator.end(value),
            Op::Branch if divergence.is_divergent(inst.label()) => predicator.park(value),
            Op::Branch => predicator.jump(value),
            _ => predicator.vectorizer.translate(value, predicator.mask),
        }
    }
    predicator.vectorizer.rewriter.b.finish()
}

impl Predicator<'_> {
    fn new_variable(&mut self, ty: Type) -> Value {
        self.variables.push(Variable::new(Mode::Function, ty.bytes()));
        let (number, b) = (self.variables.len() as u64 - 1, &mut self.vectorizer.rewriter.b);
        b.emit(Op::Declare, Type::Void, &[], number);
        b.variable(Mode::Function, number)
    }

    /// The values that a uniform branch or a loop's entry passes, each in the shape of its `phi`.
    fn passed(&mut self, construct: Value, values: &[Value]) -> Values {
        let phis = self.vectorizer.rewriter.old.phis(construct);
        phis.zip(values)
            .map(|(phi, &value)| match self.divergence.shape(phi) {
                VectorShape::Varying => self.vectorizer.vector(value),
                VectorShape::Affine { .. } => self.vectorizer.rewriter.get(value),
            })
            .collect()
    }

    fn begin(&mut self, opener: Value) {
        let function = self.vectorizer.rewriter.old;
        let arrived = self.divergence.loses_lanes(opener).then(|| self.new_variable(Type::Bool));
        let entry_mask = self.mask;
        let mut results = Vec::new();
        let label = if function[opener].op == Op::Loop {
            let initial = self.passed(opener, function.args(opener));
            let b = &mut self.vectorizer.rewriter.b;
            arrived.inspect(|&arrived| b.store(arrived, entry_mask));
            let (label, phis) = b.begin_loop(&initial);
            self.mask = arrived.map_or(entry_mask, |arrived| b.load(Type::Bool, arrived));
            self.vectorizer.rewriter.set_all(function.phis(opener), &phis);
            label
        } else {
            if self.divergence.is_divergent(opener) && function.phis(opener).len() > 0 {
                results = self.blended_results(opener);
            }
            self.vectorizer.rewriter.b.begin_block()
        };
        self.open.push(Construct { opener, label, entry_mask, arrived, results });
    }

    /// Makes variables for the `phi`s of a divergent block. If the first branch passes a value from outside the block,
    /// the variable starts with that as its preset.
    fn blended_results(&mut self, block: Value) -> Vec<BlendedPhi> {
        let function = self.vectorizer.rewriter.old;
        let first = function.body(block).find(|&at| function[at].op == Op::Branch && function[at].label() == block);
        let passed = &function.args(first.expect("a divergent block has a branch"))[1..];
        let blended = |&value: &Value| {
            let variable = self.new_variable(function[value].ty);
            let preset = (value < block || function[value].op == Op::Const).then_some(value);
            if preset.is_some() {
                let vector = self.vectorizer.vector(value);
                self.vectorizer.rewriter.b.store(variable, vector);
            }
            BlendedPhi { variable, preset }
        };
        passed.iter().map(blended).collect()
    }

    fn end(&mut self, end: Value) {
        let function = self.vectorizer.rewriter.old;
        let Construct { opener, label, entry_mask, arrived, results } = self.open.pop().expect("a construct is open");
        let rewriter = &mut self.vectorizer.rewriter;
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

    /// The index in `open` of a branch's target.
    fn target(&self, branch: Value) -> usize {
        let opener = self.vectorizer.rewriter.old[branch].label();
        self.open.iter().rposition(|construct| construct.opener == opener).expect("a target is open")
    }

    /// Translates a branch that all the lanes inside its target take together or not at all.
    fn jump(&mut self, branch: Value) {
        let args = self.vectorizer.rewriter.old.args(branch);
        let Construct { opener, label, arrived, .. } = self.open[self.target(branch)];
        let values = self.passed(opener, &args[1..]);
        let condition = self.vectorizer.rewriter.get(args[0]);
        let needs_poll = self.vectorizer.needs_poll(opener);
        let b = &mut self.vectorizer.rewriter.b;
        arrived.inspect(|&arrived| b.store(arrived, self.mask));
        if needs_poll {
            b.emit(Op::Poll, Type::Void, &[], 0);
        }
        b.branch_if(condition, label, &values);
    }

    /// Translates a branch to a divergent block.
    fn park(&mut self, branch: Value) {
        let function = self.vectorizer.rewriter.old;
        let condition = function.args(branch)[0];
        let target = self.target(branch);
        if self.divergence.shape(condition).is_uniform() {
            let condition = self.vectorizer.rewriter.get(condition);
            self.begin_if(condition);
            self.blend(branch, self.mask, function.is_unconditional(branch));
            let next = self.open[self.innermost_parking_block(branch).map_or(target, |block| block.max(target))].label;
            self.vectorizer.rewriter.b.branch(next, &[]);
            self.vectorizer.rewriter.b.end_block_of(&[]);
            return;
        }
        let condition = self.vectorizer.vector(condition);
        let taking = self.vectorizer.rewriter.b.and(self.mask, condition);
        let leaves_loop = self.open[target..].iter().any(|construct| function[construct.opener].op == Op::Loop);
        let blends = self.open[target].results.iter().zip(&function.args(branch)[1..]);
        let blends = blends.filter(|&(result, &value)| result.preset != Some(value)).count();
        let guard = (leaves_loop && blends >= MIN_SKIPPED_BLENDS).then(|| {
            let staying = without(&mut self.vectorizer.rewriter.b, self.mask, condition);
            let is_taken = any(&mut self.vectorizer.rewriter.b, taking);
            (self.begin_if(is_taken), staying)
        });
        self.blend(branch, taking, true);
        // Computed after the blends, the new mask can reuse the old mask's register.
        self.mask = guard.map_or_else(|| without(&mut self.vectorizer.rewriter.b, self.mask, condition), |it| it.1);
        self.skip_if_empty(branch);
        guard.inspect(|&(guard, _)| _ = self.vectorizer.rewriter.b.end_block(guard, &[]));
    }

    fn begin_if(&mut self, condition: Value) -> Label {
        let b = &mut self.vectorizer.rewriter.b;
        let (block, skip) = (b.begin_block(), b.not(condition));
        b.branch_if(skip, block, &[]);
        block
    }

    /// Records the lanes in `taking` as arrived at the branch's target, with the values that they pass. `always` says
    /// that this code runs whenever the branch is reached, which it must in order to establish a preset.
    fn blend(&mut self, branch: Value, taking: Value, always: bool) {
        let function = self.vectorizer.rewriter.old;
        let target = self.target(branch);
        // The first branch may write every lane with no blend. Its value is a preset only if it dominates the other
        // branches.
        let is_first = !self.divergence.has_parked_lanes(self.open[target].opener, branch);
        let is_on_every_path = always && target + 1 == self.open.len();
        let Construct { results, arrived, .. } = &mut self.open[target];
        for (result, &value) in results.iter_mut().zip(&function.args(branch)[1..]) {
            if result.preset == Some(value) {
                continue;
            }
            let mut new = self.vectorizer.vector(value);
            let b = &mut self.vectorizer.rewriter.b;
            if is_first {
                result.preset = is_on_every_path.then_some(value);
            } else {
                // Lanes that stay may be overwritten, since they are written again when they leave, unless they rely on
                // the preset.
                let lanes = if result.preset.is_some() { taking } else { self.mask };
                let old = b.load(function[value].ty, result.variable);
                new = b.select(lanes, new, old);
            }
            b.store(result.variable, new);
        }
        if let Some(arrived) = *arrived {
            let b = &mut self.vectorizer.rewriter.b;
            let earlier = b.load(Type::Bool, arrived);
            let all = b.or(earlier, taking);
            b.store(arrived, all);
        }
    }

    /// The innermost open block that may hold parked lanes after the instruction at `position`.
    fn innermost_parking_block(&self, position: Value) -> Option<usize> {
        self.open.iter().rposition(|construct| self.divergence.has_parked_lanes(construct.opener, position.next()))
    }

    /// Emits a jump past the code after `position` for when the mask is empty, unless that code is cheap and pure.
    fn skip_if_empty(&mut self, position: Value) {
        let function = self.vectorizer.rewriter.old;
        let Construct { opener, label, .. } =
            self.open[self.innermost_parking_block(position).expect("lanes were just parked")];
        let target = self.vectorizer.target;
        let registers = target.registers_per_value(self.vectorizer.frame.lanes);
        let mut cost = 0;
        let is_harmless = (position.0 + 1..function[opener].label().0).map(Value).all(|at| {
            let inst = &function[at];
            match inst.op {
                Op::Const | Op::Nop | Op::Phi | Op::Block | Op::End => true,
                Op::Branch => function[inst.label()].op == Op::Block,
                op => {
                    cost += registers * if matches!(op, Op::Fdiv | Op::Fsqrt) { target.division_cost } else { 1 };
                    inst.effect() == Effect::Arithmetic && cost <= MAX_UNSKIPPED_COST
                }
            }
        });
        if !is_harmless {
            let b = &mut self.vectorizer.rewriter.b;
            let is_empty = none(b, self.mask);
            b.branch_if(is_empty, label, &[]);
        }
    }
}
