//! Turns a function's graph into nested blocks and loops; [`super::cfg`] gives the plan. The work that is left is on a
//! list rather than on the call stack, which deep nesting would overflow.

use super::cfg::{Arm, Cfg, is_terminator};
use super::ids::Id;
use super::translator::Translator;
use super::types::TypeId;
use super::values::Class;
use super::{Result, limits};
use crate::ir::{Label, Op, Type, Value, Values};
use rustc_hash::FxHashMap;
use spirv::Op as Spv;

/// A phi with more operands than this is looked up in a table.
const MAX_SEARCHED_PHI: usize = 16;

enum Task {
    /// Translate a block, given the values of its phis.
    Enter(usize, Values),
    /// Close the IR block that leads to a join, and translate the join.
    Join(usize),
    /// Close the loop that a block is the header of.
    Repeat(usize, Label),
    /// Close the IR block that other lanes skipped an arm by, and go on with the next arm.
    Skip(Label, Choice),
    /// Close the IR block around a case that falls through, and go on with the case that it falls into.
    FallThrough(Choice),
}

/// The arms of a block that are still to be taken.
#[derive(Clone, Copy)]
struct Choice {
    block: usize,
    selector: Value,
    next: usize,
    /// The two arms of a conditional branch are taken in reverse.
    swapped: bool,
}

struct Walk<'t, 'a> {
    t: &'t mut Translator<'a>,
    cfg: &'t Cfg<'a>,
    tasks: Vec<Task>,
    /// For each block, the open IR block that a branch to it leaves.
    labels: Vec<Option<Label>>,
    /// For each dispatcher, what it passes along each of its arms.
    dispatched: FxHashMap<usize, Vec<Values>>,
    /// The value of each large phi, by its offset in the module, for each block that it lists.
    incoming: FxHashMap<usize, FxHashMap<Id, Id>>,
    /// The IR block around the whole body.
    exit: Label,
    result: TypeId,
}

impl<'a> Translator<'a> {
    /// Translates the blocks of a function, and gives what it returns.
    pub fn translate_body(&mut self, cfg: &Cfg<'a>, result: TypeId) -> Result<Values> {
        let types = self.result_types(result)?;
        let exit = self.b.begin_block();
        let (tasks, labels) = (vec![Task::Enter(0, Values::new())], vec![None; cfg.blocks.len()]);
        Walk {
            t: self,
            cfg,
            tasks,
            labels,
            dispatched: FxHashMap::default(),
            incoming: FxHashMap::default(),
            exit,
            result,
        }
        .run()?;
        Ok(self.b.end_block_of(&types))
    }
}

impl Walk<'_, '_> {
    fn run(&mut self) -> Result<()> {
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Enter(block, phis) => self.enter(block, phis)?,
                Task::Join(block) => {
                    let phis = self.close(block)?;
                    if self.t.b.is_reachable() {
                        self.enter(block, phis)?;
                    }
                }
                Task::Repeat(header, label) => {
                    let phis = self.close(header)?;
                    self.t.b.branch(label, &phis);
                    self.t.b.end_loop(label);
                }
                Task::Skip(label, choice) => {
                    self.t.b.end_block(label, &[]);
                    if self.t.b.is_reachable() {
                        self.choose(choice)?;
                    }
                }
                Task::FallThrough(choice) => {
                    let mut phis = self.close(self.cfg.blocks[choice.block].arms[choice.next].target)?;
                    if self.t.b.is_reachable() {
                        let runs = phis.remove(0);
                        self.run_chained_case(choice, runs, phis)?;
                    }
                }
            }
            self.t.check_size()?;
            let limit = limits::NESTING_DEPTH;
            ensure!(self.tasks.len() <= limit, "control flow passes the limit of {limit} levels of nesting");
        }
        Ok(())
    }

    /// The types of the scalars that a branch to `block` passes.
    fn phi_types(&mut self, block: usize) -> Result<Vec<Type>> {
        let mut types = Vec::from_iter(self.cfg.blocks[block].is_dispatcher.then_some(Type::I32));
        types.extend(self.cfg.blocks[block].is_fallen_into.then_some(Type::Bool));
        for mut phi in self.cfg.blocks[block].phis.iter().copied() {
            self.t.place = phi.place();
            let ty = self.t.ids.ty(phi.operands.word()?)?;
            if !self.t.is_edited_in_memory(ty) {
                types.extend(self.t.scalar_types(ty)?);
            }
        }
        ensure!(types.len() <= limits::INSTRUCTIONS, "the phis pass the limit of {} scalars", limits::INSTRUCTIONS);
        Ok(types)
    }

    /// Closes the IR block that branches to `block` leave, and gives the values for its phis.
    fn close(&mut self, block: usize) -> Result<Values> {
        let types = self.phi_types(block)?;
        self.labels[block] = None;
        Ok(self.t.b.end_block_of(&types))
    }

    fn open_joins(&mut self, joins: &[usize]) {
        for &join in joins {
            self.labels[join] = Some(self.t.b.begin_block());
            self.tasks.push(Task::Join(join));
        }
    }

    fn enter(&mut self, index: usize, mut phis: Values) -> Result<()> {
        let blocks = &self.cfg.blocks;
        let block = &blocks[index];
        let mut joins = &block.joins[..];
        if block.is_loop {
            let first_after = block.loop_exits().iter().map(|&exit| blocks[exit].rank).min().unwrap_or(usize::MAX);
            let outside;
            (outside, joins) = joins.split_at(joins.partition_point(|&join| blocks[join].rank >= first_after));
            self.open_joins(outside);
            let label;
            (label, phis) = self.t.b.begin_loop(&phis);
            // The IR's back edge is unconditional and last, so SPIR-V's leaves a block that ends just before it.
            self.labels[index] = Some(self.t.b.begin_block());
            self.tasks.push(Task::Repeat(index, label));
        }
        self.t.b.line = 0;
        if block.is_dispatcher {
            self.open_joins(joins);
            return self.dispatch(index, &phis);
        }
        self.define_phis(index, &phis)?;
        for instruction in block.body.clone() {
            let instruction = instruction?;
            self.t.place = instruction.place();
            if is_terminator(instruction.op) {
                break;
            }
            self.t.translate_instruction(instruction)?;
            self.t.check_size()?;
        }
        // Opening these last keeps the block's own values visible in its joins.
        self.open_joins(joins);
        self.t.b.flags = Default::default();
        self.terminate(index)
    }

    fn dispatch(&mut self, block: usize, phis: &[Value]) -> Result<()> {
        let (mut rest, mut passed) = (&phis[1..], Vec::new());
        for arm in &self.cfg.blocks[block].arms {
            let own;
            (own, rest) = rest.split_at(self.phi_types(arm.target)?.len());
            passed.push(own.into());
        }
        self.dispatched.insert(block, passed);
        self.choose(Choice { block, selector: phis[0], next: 0, swapped: false })
    }

    fn define_phis(&mut self, block: usize, mut values: &[Value]) -> Result<()> {
        for mut phi in self.cfg.blocks[block].phis.iter().copied() {
            self.t.place = phi.place();
            let (ty, id) = (self.t.ids.ty(phi.operands.word()?)?, phi.operands.word()?);
            if self.t.is_edited_in_memory(ty) {
                self.t.define_stored_phi(id, ty)?;
                continue;
            }
            let Some(own) = values.split_off(..self.t.types[ty].scalars as usize) else {
                fail!("a function's first block cannot have a phi");
            };
            self.t.define(id, ty, own)?;
        }
        Ok(())
    }

    /// The values that an arm of block `from` passes.
    fn edge_values(&mut self, from: usize, arm: &Arm) -> Result<Values> {
        if let Some(passed) = self.dispatched.get(&from) {
            return Ok(passed[arm.literals[0] as usize].clone());
        }
        let target = &self.cfg.blocks[arm.target];
        if !target.is_dispatcher {
            let mut values = self.phi_values(from, arm.target)?;
            values.insert_many(0, target.is_fallen_into.then(|| self.t.b.bool(true)));
            return Ok(values);
        }
        self.t.budget.spend(target.arms.len())?;
        let mut values = Values::from_elem(self.t.b.i32(arm.entry as u32), 1);
        for (number, entry) in target.arms.iter().enumerate() {
            if number == arm.entry {
                values.extend(self.phi_values(from, entry.target)?);
            } else {
                values.extend(self.phi_types(entry.target)?.into_iter().map(|ty| self.t.b.constant(ty, 0)));
            }
        }
        Ok(values)
    }

    /// The values that the phis of block `to` get from block `from`.
    fn phi_values(&mut self, from: usize, to: usize) -> Result<Values> {
        let (from, place) = (self.cfg.blocks[from].id, self.t.place);
        let mut values = Values::new();
        for mut phi in self.cfg.blocks[to].phis.iter().copied() {
            self.t.place = phi.place();
            let (ty, id) = (self.t.ids.ty(phi.operands.word()?)?, phi.operands.word()?);
            let (pairs, _) = phi.operands.rest().as_chunks();
            let mut pairs = pairs.iter().map(|&[value, parent]| (parent, value));
            let value = if pairs.len() > MAX_SEARCHED_PHI {
                self.incoming.entry(phi.offset).or_insert_with(|| pairs.collect()).get(&from).copied()
            } else {
                pairs.find(|&(parent, _)| parent == from).map(|(_, value)| value)
            };
            let Some(value) = value else { fail!("the phi has no value for block %{from}") };
            if self.t.is_edited_in_memory(ty) {
                let place = self.t.incoming_place(id, ty)?;
                self.t.store_value(place, value, None)?;
            } else {
                values.extend(self.t.value_of(value, ty)?);
            }
            self.t.check_size()?;
        }
        self.t.place = place;
        Ok(values)
    }

    fn terminate(&mut self, index: usize) -> Result<()> {
        let block = &self.cfg.blocks[index];
        let mut operands = block.terminator.operands;
        let results = match block.terminator.op {
            Spv::Branch => return self.jump(index, &block.arms[0]),
            Spv::BranchConditional => {
                let selector = self.t.scalar(operands.word()?, Class::Bool)?;
                // An arm that is a plain branch is best taken first, unless it is a back edge.
                let is_plain =
                    |arm: &Arm| self.cfg.blocks[arm.target].rank > block.rank && self.labels[arm.target].is_some();
                let swapped = matches!(&block.arms[..], [yes, no] if is_plain(no) && !is_plain(yes));
                return self.choose(Choice { block: index, selector, next: 0, swapped });
            }
            Spv::Switch => {
                let selector = self.t.scalar(operands.word()?, Class::Int)?;
                return self.choose(Choice { block: index, selector, next: 0, swapped: false });
            }
            Spv::Return => self.t.check_type(&[], self.result).map(|()| Values::new())?,
            Spv::ReturnValue => self.t.return_value(operands.word()?, self.result)?,
            op => {
                match op {
                    Spv::Unreachable => {}
                    Spv::IgnoreIntersectionKHR | Spv::TerminateRayKHR => _ = self.t.ray_instruction(op, operands)?,
                    _ => _ = self.t.coverage(Op::Terminate, Type::Void)?,
                }
                self.t.result_types(self.result)?.iter().map(|&ty| self.t.b.constant(ty, 0)).collect()
            }
        };
        self.t.b.branch(self.exit, &results);
        Ok(())
    }

    /// Sends lanes down one arm after another, until an arm's target has to be translated first.
    fn choose(&mut self, mut choice: Choice) -> Result<()> {
        let from = choice.block;
        let block = &self.cfg.blocks[from];
        self.t.place = block.terminator.place();
        if choice.next < block.chained_arms {
            let (runs, phis) = self.enter_chain(choice)?;
            return self.run_chained_case(choice, runs, phis);
        }
        loop {
            let arm = &block.arms[choice.next ^ usize::from(choice.swapped)];
            choice.next += 1;
            if choice.next == block.arms.len() {
                return self.jump(from, arm);
            }
            let label = self.labels[arm.target];
            // Lanes branch to a target that has a label, and around one that has none.
            let branches = self.selects(choice.selector, arm, label.is_some());
            match (self.t.b.as_constant(branches), label) {
                (Some(1), Some(_)) | (Some(0), None) => return self.jump(from, arm),
                (Some(_), _) => {}
                (None, Some(label)) => {
                    let values = self.edge_values(from, arm)?;
                    self.t.b.branch_if(branches, label, &values);
                }
                (None, None) => {
                    let skip = self.t.b.begin_block();
                    self.t.b.branch_if(branches, skip, &[]);
                    self.tasks.push(Task::Skip(skip, choice));
                    return self.jump(from, arm);
                }
            }
        }
    }

    /// Whether the switch itself picks the next arm, which is in a chain, and the values that it passes along that arm.
    fn enter_chain(&mut self, Choice { block, selector, next, .. }: Choice) -> Result<(Value, Values)> {
        let arms = &self.cfg.blocks[block].arms;
        let is_picked = if arms[next].is_default {
            let always = self.t.b.bool(true);
            arms.iter().filter(|arm| !arm.is_default).fold(always, |others, arm| {
                let is_passed_over = self.selects(selector, arm, false);
                self.t.b.and(others, is_passed_over)
            })
        } else {
            self.selects(selector, &arms[next], true)
        };
        Ok((is_picked, self.phi_values(block, arms[next].target)?))
    }

    /// Translates the case of the next arm, for the lanes in which `runs` holds. The others skip it.
    fn run_chained_case(&mut self, choice: Choice, runs: Value, phis: Values) -> Result<()> {
        let arms = &self.cfg.blocks[choice.block].arms;
        let rest = Choice { next: choice.next + 1, ..choice };
        if let Some(following) = arms.get(rest.next) {
            let (label, mut passed) = (self.t.b.begin_block(), Values::new());
            if self.cfg.blocks[following.target].is_fallen_into {
                let is_picked;
                (is_picked, passed) = self.enter_chain(rest)?;
                passed.insert(0, is_picked);
                self.labels[following.target] = Some(label);
                self.tasks.push(Task::FallThrough(rest));
            } else {
                self.tasks.push(Task::Skip(label, rest));
            }
            let skips = self.t.b.not(runs);
            self.t.b.branch_if(skips, label, &passed);
        }
        if self.t.b.is_reachable() {
            self.tasks.push(Task::Enter(arms[choice.next].target, phis));
        }
        Ok(())
    }

    /// Whether `selector` picks `arm`, or, unless `wanted`, whether it does not.
    fn selects(&mut self, selector: Value, arm: &Arm, wanted: bool) -> Value {
        let b = &mut self.t.b;
        if b.ty(selector) == Type::Bool {
            return if (arm.literals[0] == 1) == wanted { selector } else { b.not(selector) };
        }
        let (compare, combine) = if wanted { (Op::Ieq, Op::Or) } else { (Op::Ine, Op::And) };
        let first = b.with_constant(compare, selector, arm.literals[0]);
        arm.literals[1..].iter().fold(first, |others, &literal| {
            let this = b.with_constant(compare, selector, literal);
            b.apply(combine, &[others, this])
        })
    }

    /// Sends all remaining lanes along an edge.
    fn jump(&mut self, from: usize, arm: &Arm) -> Result<()> {
        let (values, to) = (self.edge_values(from, arm)?, arm.target);
        let target = &self.cfg.blocks[to];
        match self.labels[to] {
            Some(label) => self.t.b.branch(label, &values),
            None if !target.is_join && target.rank > self.cfg.blocks[from].rank => {
                self.tasks.push(Task::Enter(to, values))
            }
            None => fail!("the branch to block %{} is not structured", target.id),
        }
        Ok(())
    }
}
