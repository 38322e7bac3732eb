//! Turns a function's control-flow graph into the IR's nested blocks and loops, as [`super::cfg`] has planned. Pending
//! work is on an explicit stack, because deep nesting would overflow the call stack.

use super::cfg::{Cfg, CfgEdge, is_terminator};
use super::ids::Id;
use super::translator::Translator;
use super::types::TypeId;
use super::values::ScalarClass;
use super::{Result, limits};
use crate::ir::{Label, Op, Type, Value, Values};
use rustc_hash::FxHashMap;
use spirv::Op as Spv;

/// A phi with more incoming values than this gets a hash map, instead of a linear search for each predecessor.
const MAX_SEARCHED_PHI: usize = 16;

/// A piece of pending work.
enum PendingStep {
    /// Translate a block, given the values of its phis.
    Enter(usize, Values),
    /// Close the IR block that leads to a join, and translate the join.
    Join(usize),
    /// Emit the back edge of the loop with this header, and close the loop.
    Repeat(usize, Label),
    /// Close the IR block by which the other lanes skipped an edge's target, and go on with the next edge.
    Skip(Label, PendingEdges),
    /// Close the IR block around a case that falls through, and go on with the next case of the chain.
    FallThrough(PendingEdges),
}

/// The edges of a block that are still to be translated: those from `next` on.
#[derive(Clone, Copy)]
struct PendingEdges {
    block: usize,
    selector: Value,
    next: usize,
    /// Whether the two edges of a conditional branch are translated in reverse order.
    swapped: bool,
}

/// The state of translating one function's graph.
struct Structurizer<'t, 'a> {
    t: &'t mut Translator<'a>,
    cfg: &'t Cfg<'a>,
    steps: Vec<PendingStep>,
    /// For each basic block, the open IR block that a branch to it must leave.
    labels: Vec<Option<Label>>,
    /// For each dispatcher, the phi values that it passes along each of its edges.
    dispatched: FxHashMap<usize, Vec<Values>>,
    /// For each phi with many predecessors, by its offset in the module: the incoming value from each predecessor.
    incoming: FxHashMap<usize, FxHashMap<Id, Id>>,
    /// The IR block around the whole body, which a return leaves.
    exit: Label,
    result: TypeId,
}

impl<'a> Translator<'a> {
    /// Translates the blocks of a function, and gives what it returns.
    pub fn translate_body(&mut self, cfg: &Cfg<'a>, result: TypeId) -> Result<Values> {
        let types = self.result_types(result)?;
        let exit = self.b.begin_block();
        let (steps, labels) = (vec![PendingStep::Enter(0, Values::new())], vec![None; cfg.blocks.len()]);
        Structurizer {
            t: self,
            cfg,
            steps,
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

impl Structurizer<'_, '_> {
    fn run(&mut self) -> Result<()> {
        while let Some(step) = self.steps.pop() {
            match step {
                PendingStep::Enter(block, phis) => self.enter(block, phis)?,
                PendingStep::Join(block) => {
                    let phis = self.close(block)?;
                    if self.t.b.is_reachable() {
                        self.enter(block, phis)?;
                    }
                }
                PendingStep::Repeat(header, label) => {
                    let phis = self.close(header)?;
                    self.t.b.branch(label, &phis);
                    self.t.b.end_loop(label);
                }
                PendingStep::Skip(label, pending) => {
                    self.t.b.end_block(label, &[]);
                    if self.t.b.is_reachable() {
                        self.translate_edges(pending)?;
                    }
                }
                PendingStep::FallThrough(pending) => {
                    let mut phis = self.close(self.cfg.blocks[pending.block].edges[pending.next].target)?;
                    if self.t.b.is_reachable() {
                        let runs = phis.remove(0);
                        self.run_chained_case(pending, runs, phis)?;
                    }
                }
            }
            self.t.check_size()?;
            let limit = limits::NESTING_DEPTH;
            ensure!(self.steps.len() <= limit, "control flow passes the limit of {limit} levels of nesting");
        }
        Ok(())
    }

    /// The types of the scalars that a branch to `block` passes.
    fn phi_types(&mut self, block: usize) -> Result<Vec<Type>> {
        let mut types = Vec::from_iter(self.cfg.blocks[block].is_dispatcher.then_some(Type::I32));
        types.extend(self.cfg.blocks[block].is_fallen_into.then_some(Type::Bool));
        for mut phi in self.cfg.blocks[block].phis.iter().copied() {
            self.t.position = phi.position();
            let ty = self.t.ids.ty(phi.operands.word()?)?;
            if !self.t.is_edited_in_memory(ty) {
                types.extend(self.t.scalar_types(ty)?);
            }
        }
        ensure!(types.len() <= limits::INSTRUCTIONS, "the phis pass the limit of {} scalars", limits::INSTRUCTIONS);
        Ok(types)
    }

    /// Closes the IR block that branches to `block` leave, and returns the values for the phis of `block`.
    fn close(&mut self, block: usize) -> Result<Values> {
        let types = self.phi_types(block)?;
        self.labels[block] = None;
        Ok(self.t.b.end_block_of(&types))
    }

    fn open_joins(&mut self, joins: &[usize]) {
        for &join in joins {
            self.labels[join] = Some(self.t.b.begin_block());
            self.steps.push(PendingStep::Join(join));
        }
    }

    /// Translates a basic block. For a loop header, first opens the loop, inside the IR blocks of the joins after it.
    fn enter(&mut self, index: usize, mut phis: Values) -> Result<()> {
        let blocks = &self.cfg.blocks;
        let block = &blocks[index];
        let mut joins = &block.joins[..];
        if block.is_loop {
            let first_after = block.loop_exits().iter().map(|&exit| blocks[exit].rpo_index).min().unwrap_or(usize::MAX);
            let outside;
            (outside, joins) = joins.split_at(joins.partition_point(|&join| blocks[join].rpo_index >= first_after));
            self.open_joins(outside);
            let label;
            (label, phis) = self.t.b.begin_loop(&phis);
            // An IR loop has one unconditional back edge, at its end. So SPIR-V's back edge leaves a block that ends
            // just there.
            self.labels[index] = Some(self.t.b.begin_block());
            self.steps.push(PendingStep::Repeat(index, label));
        }
        self.t.b.line = 0;
        if block.is_dispatcher {
            self.open_joins(joins);
            return self.dispatch(index, &phis);
        }
        self.define_phis(index, &phis)?;
        for instruction in block.body.clone() {
            let instruction = instruction?;
            self.t.position = instruction.position();
            if is_terminator(instruction.op) {
                break;
            }
            self.t.translate_instruction(instruction)?;
            self.t.check_size()?;
        }
        // Opening these after the block's instructions keeps its values in scope in its joins.
        self.open_joins(joins);
        self.t.b.flags = Default::default();
        self.terminate(index)
    }

    /// Branches from a dispatcher to the loop entry that its first phi selects.
    fn dispatch(&mut self, block: usize, phis: &[Value]) -> Result<()> {
        let (mut rest, mut passed) = (&phis[1..], Vec::new());
        for edge in &self.cfg.blocks[block].edges {
            let own;
            (own, rest) = rest.split_at(self.phi_types(edge.target)?.len());
            passed.push(own.into());
        }
        self.dispatched.insert(block, passed);
        self.translate_edges(PendingEdges { block, selector: phis[0], next: 0, swapped: false })
    }

    fn define_phis(&mut self, block: usize, mut values: &[Value]) -> Result<()> {
        for mut phi in self.cfg.blocks[block].phis.iter().copied() {
            self.t.position = phi.position();
            let (ty, id) = (self.t.ids.ty(phi.operands.word()?)?, phi.operands.word()?);
            if self.t.is_edited_in_memory(ty) {
                self.t.define_memory_phi(id, ty)?;
                continue;
            }
            let Some(own) = values.split_off(..self.t.types[ty].scalars as usize) else {
                fail!("a function's first block cannot have a phi");
            };
            self.t.define(id, ty, own)?;
        }
        Ok(())
    }

    /// The values that an edge of block `from` passes to the phis of its target.
    fn edge_values(&mut self, from: usize, edge: &CfgEdge) -> Result<Values> {
        if let Some(passed) = self.dispatched.get(&from) {
            return Ok(passed[edge.literals[0] as usize].clone());
        }
        let target = &self.cfg.blocks[edge.target];
        if !target.is_dispatcher {
            let mut values = self.phi_values(from, edge.target)?;
            values.insert_many(0, target.is_fallen_into.then(|| self.t.b.bool(true)));
            return Ok(values);
        }
        self.t.budget.spend(target.edges.len())?;
        let mut values = Values::from_elem(self.t.b.i32(edge.entry as u32), 1);
        for (number, entry) in target.edges.iter().enumerate() {
            if number == edge.entry {
                values.extend(self.phi_values(from, entry.target)?);
            } else {
                values.extend(self.phi_types(entry.target)?.into_iter().map(|ty| self.t.b.constant(ty, 0)));
            }
        }
        Ok(values)
    }

    /// The values that the phis of block `to` get from block `from`.
    fn phi_values(&mut self, from: usize, to: usize) -> Result<Values> {
        let (from, position) = (self.cfg.blocks[from].id, self.t.position);
        let mut values = Values::new();
        for mut phi in self.cfg.blocks[to].phis.iter().copied() {
            self.t.position = phi.position();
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
                let storage = self.t.incoming_pointer(id, ty)?;
                self.t.store_value(storage, value, None)?;
            } else {
                values.extend(self.t.value_of(value, ty)?);
            }
            self.t.check_size()?;
        }
        self.t.position = position;
        Ok(values)
    }

    fn terminate(&mut self, index: usize) -> Result<()> {
        let block = &self.cfg.blocks[index];
        let mut operands = block.terminator.operands;
        let results = match block.terminator.op {
            Spv::Branch => return self.jump(index, &block.edges[0]),
            Spv::BranchConditional => {
                let selector = self.t.scalar(operands.word()?, ScalarClass::Bool)?;
                // A forward edge that is only a `br` is best tested first: the other edge then needs no enclosing
                // block.
                let is_plain = |edge: &CfgEdge| {
                    self.cfg.blocks[edge.target].rpo_index > block.rpo_index && self.labels[edge.target].is_some()
                };
                let swapped = matches!(&block.edges[..], [yes, no] if is_plain(no) && !is_plain(yes));
                return self.translate_edges(PendingEdges { block: index, selector, next: 0, swapped });
            }
            Spv::Switch => {
                let selector = self.t.scalar(operands.word()?, ScalarClass::Int)?;
                return self.translate_edges(PendingEdges { block: index, selector, next: 0, swapped: false });
            }
            Spv::Return => self.t.check_type(&[], self.result).map(|()| Values::new())?,
            Spv::ReturnValue => self.t.return_value(operands.word()?, self.result)?,
            op => {
                match op {
                    Spv::Unreachable => {}
                    Spv::IgnoreIntersectionKHR | Spv::TerminateRayKHR => _ = self.t.ray_instruction(op, operands)?,
                    Spv::EmitMeshTasksEXT => self.t.emit_mesh_tasks(operands)?,
                    _ => _ = self.t.fragment_op(Op::Terminate, Type::Void)?,
                }
                self.t.result_types(self.result)?.iter().map(|&ty| self.t.b.constant(ty, 0)).collect()
            }
        };
        self.t.b.branch(self.exit, &results);
        Ok(())
    }

    /// Translates the remaining edges in turn, until one's target must be translated in place; that is left as a step.
    fn translate_edges(&mut self, mut pending: PendingEdges) -> Result<()> {
        let from = pending.block;
        let block = &self.cfg.blocks[from];
        self.t.position = block.terminator.position();
        if pending.next < block.chained_edges {
            let (runs, phis) = self.enter_chain(pending)?;
            return self.run_chained_case(pending, runs, phis);
        }
        loop {
            let edge = &block.edges[pending.next ^ usize::from(pending.swapped)];
            pending.next += 1;
            if pending.next == block.edges.len() {
                return self.jump(from, edge);
            }
            let label = self.labels[edge.target];
            // If the target has a label, the edge's lanes branch to it. If not, it is translated here and the others
            // skip it.
            let branches = self.selects(pending.selector, edge, label.is_some());
            match (self.t.b.as_constant(branches), label) {
                (Some(1), Some(_)) | (Some(0), None) => return self.jump(from, edge),
                (Some(_), _) => {}
                (None, Some(label)) => {
                    let values = self.edge_values(from, edge)?;
                    self.t.b.branch_if(branches, label, &values);
                }
                (None, None) => {
                    let skip = self.t.b.begin_block();
                    self.t.b.branch_if(branches, skip, &[]);
                    self.steps.push(PendingStep::Skip(skip, pending));
                    return self.jump(from, edge);
                }
            }
        }
    }

    /// For the next edge, which leads into a chain: whether the selector picks it, and the phi values that it passes.
    fn enter_chain(&mut self, PendingEdges { block, selector, next, .. }: PendingEdges) -> Result<(Value, Values)> {
        let edges = &self.cfg.blocks[block].edges;
        let is_picked = if edges[next].is_default {
            let always = self.t.b.bool(true);
            edges.iter().filter(|edge| !edge.is_default).fold(always, |others, edge| {
                let is_passed_over = self.selects(selector, edge, false);
                self.t.b.and(others, is_passed_over)
            })
        } else {
            self.selects(selector, &edges[next], true)
        };
        Ok((is_picked, self.phi_values(block, edges[next].target)?))
    }

    /// Translates the next edge's case for the lanes in which `runs` holds. The other lanes skip it.
    fn run_chained_case(&mut self, pending: PendingEdges, runs: Value, phis: Values) -> Result<()> {
        let edges = &self.cfg.blocks[pending.block].edges;
        let rest = PendingEdges { next: pending.next + 1, ..pending };
        if let Some(following) = edges.get(rest.next) {
            let (label, mut passed) = (self.t.b.begin_block(), Values::new());
            if self.cfg.blocks[following.target].is_fallen_into {
                let is_picked;
                (is_picked, passed) = self.enter_chain(rest)?;
                passed.insert(0, is_picked);
                self.labels[following.target] = Some(label);
                self.steps.push(PendingStep::FallThrough(rest));
            } else {
                self.steps.push(PendingStep::Skip(label, rest));
            }
            let skips = self.t.b.not(runs);
            self.t.b.branch_if(skips, label, &passed);
        }
        if self.t.b.is_reachable() {
            self.steps.push(PendingStep::Enter(edges[pending.next].target, phis));
        }
        Ok(())
    }

    /// Whether `selector` picks `edge`; or the negation of that, if `wanted` is false.
    fn selects(&mut self, selector: Value, edge: &CfgEdge, wanted: bool) -> Value {
        let b = &mut self.t.b;
        if b.ty(selector) == Type::Bool {
            return if (edge.literals[0] == 1) == wanted { selector } else { b.not(selector) };
        }
        let (compare, combine) = if wanted { (Op::Ieq, Op::Or) } else { (Op::Ine, Op::And) };
        let first = b.with_constant(compare, selector, edge.literals[0]);
        edge.literals[1..].iter().fold(first, |others, &literal| {
            let this = b.with_constant(compare, selector, literal);
            b.apply(combine, &[others, this])
        })
    }

    /// Sends all remaining lanes along an edge.
    fn jump(&mut self, from: usize, edge: &CfgEdge) -> Result<()> {
        let (values, to) = (self.edge_values(from, edge)?, edge.target);
        let target = &self.cfg.blocks[to];
        match self.labels[to] {
            Some(label) => self.t.b.branch(label, &values),
            None if !target.is_join && target.rpo_index > self.cfg.blocks[from].rpo_index => {
                self.steps.push(PendingStep::Enter(to, values))
            }
            None => fail!("the branch to block %{} is not structured", target.id),
        }
        Ok(())
    }
}
