//! Builds a function's control-flow graph, and plans how it nests as the IR's blocks and loops.
//!
//! The method is that of Ramsey's "Beyond Relooper" (ICFP 2022). A block with one forward predecessor is translated in
//! place of the branch to it. Any other is a *join* (Ramsey's merge node): it follows an IR block that its immediate
//! dominator opens. Unlike in the paper, a header also has edges to its merge block and its continue target, which
//! always count as joins. That puts them after everything in their construct, so lanes reconverge where SPIR-V says. An
//! OpenCL kernel declares no constructs, so there [`super::loops`] finds the loops and their exits, and lanes
//! reconverge as early as they can.

use super::fallthrough::ForwardEdges;
use super::ids::{Def, Id};
use super::limits::Budget;
use super::reader::{Instruction, Instructions};
use super::translator::Translator;
use super::{Result, limits};
use crate::ir::{Stage, Type};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use spirv::Op as Spv;

/// An outgoing edge of a basic block.
#[derive(Clone)]
pub struct CfgEdge {
    pub target: usize,
    /// The values of the branch condition or switch selector for which the edge is taken.
    pub literals: SmallVec<[u64; 1]>,
    /// If the target is a dispatcher, the index of the loop entry that this edge originally led to.
    pub entry: usize,
    /// Whether the edge is taken for all values that no other edge lists.
    pub is_default: bool,
}

/// A basic block of a SPIR-V function.
#[derive(Clone)]
pub struct BasicBlock<'a> {
    pub id: Id,
    /// The instructions after its `OpLabel`.
    pub body: Instructions<'a>,
    pub phis: Vec<Instruction<'a>>,
    pub terminator: Instruction<'a>,
    /// Its `OpSelectionMerge` or `OpLoopMerge`.
    pub merge: Option<Instruction<'a>>,
    /// Its outgoing edges. No two have the same target.
    pub edges: SmallVec<[CfgEdge; 2]>,
    /// Its merge block and then its continue target, if it declares them; in an OpenCL kernel, all the exits of its
    /// loop.
    pub exits: SmallVec<[usize; 2]>,
    /// Whether it is a loop header.
    pub is_loop: bool,
    /// Whether it is the synthetic header of an irreducible loop; see [`super::loops`]. A dispatcher has no
    /// instructions. It receives the index of an entry and the phi values of all entries, and branches to that entry.
    pub is_dispatcher: bool,
    pub is_join: bool,
    /// How many of its first edges lead to cases in fall-through chains; see [`super::fallthrough`].
    pub chained_edges: usize,
    /// Whether it is a case in such a chain, other than the first.
    pub is_fallen_into: bool,
    /// The joins that it immediately dominates, from the last in reverse postorder to the first.
    pub joins: SmallVec<[usize; 2]>,
    /// Its index in reverse postorder.
    pub rpo_index: usize,
}

impl BasicBlock<'_> {
    /// For a loop header, the blocks that follow its loop.
    pub fn loop_exits(&self) -> &[usize] {
        if self.merge.is_some() { &self.exits[..1] } else { &self.exits }
    }

    /// The exits, and then the edges' targets. A depth-first search in this order puts the exits last in reverse
    /// postorder.
    fn successor(&self, index: usize) -> Option<usize> {
        self.exits.get(index).copied().or_else(|| self.edges.get(index - self.exits.len()).map(|edge| edge.target))
    }
}

/// The blocks of a function, the entry first.
pub struct Cfg<'a> {
    pub blocks: Vec<BasicBlock<'a>>,
}

impl<'a> Cfg<'a> {
    pub fn read(translator: &mut Translator<'a>, body: Instructions<'a>) -> Result<Self> {
        let mut blocks = translator.read_blocks(body.clone())?;
        let has_switch = blocks.iter().any(|block| block.terminator.op == Spv::Switch);
        let wide = if has_switch { translator.wide_results(body)? } else { FxHashSet::default() };
        for block in &mut blocks {
            translator.link(block, &wide)?;
        }
        let mut cfg = Self { blocks };
        if translator.shader.stage == Stage::Kernel {
            let reachable = cfg.reverse_postorder();
            cfg.find_loops(reachable, &mut translator.budget)?;
        }
        let order = cfg.reverse_postorder();
        let sources = cfg.find_joins(&order, &mut translator.budget)?;
        if has_switch {
            cfg.chain_cases(&sources);
        }
        Ok(cfg)
    }

    /// Numbers the reachable blocks in reverse postorder, and returns them in that order.
    fn reverse_postorder(&mut self) -> Vec<usize> {
        let mut seen = vec![false; self.blocks.len()];
        let mut order = Vec::with_capacity(self.blocks.len());
        let mut stack = vec![(0, 0)];
        seen[0] = true;
        while let Some((block, index)) = stack.pop() {
            let Some(successor) = self.blocks[block].successor(index) else {
                order.push(block);
                continue;
            };
            stack.push((block, index + 1));
            if !std::mem::replace(&mut seen[successor], true) {
                stack.push((successor, 0));
            }
        }
        order.reverse();
        order.iter().enumerate().for_each(|(rpo_index, &block)| self.blocks[block].rpo_index = rpo_index);
        order
    }

    /// Finds the joins and hands each to its immediate dominator. Returns where each block's forward edges come from.
    ///
    /// This is the dominator algorithm of Cooper, Harvey and Kennedy. Back edges change no dominator in a reducible
    /// graph, so one pass is enough. Within it, blocks are identified by their index in reverse postorder.
    fn find_joins(&mut self, order: &[usize], budget: &mut Budget) -> Result<Vec<ForwardEdges>> {
        let mut dominators: Vec<Option<usize>> = vec![None; order.len()];
        let mut sources = vec![ForwardEdges::Dominator; self.blocks.len()];
        // Each block's depth in the dominator tree, and a jump pointer to a distant ancestor (Myers's skew-binary
        // scheme). These make common ancestors quick to find, so a loop with thousands of breaks does not take
        // quadratic time.
        let mut ancestors: Vec<(u32, usize)> = Vec::with_capacity(order.len());
        for (rpo_index, &block) in order.iter().enumerate() {
            ancestors.push(dominators[rpo_index].map_or((0, 0), |parent| {
                let (depth, first) = ancestors[parent];
                let (middle, second) = ancestors[first];
                (depth + 1, if depth - middle == middle - ancestors[second].0 { second } else { parent })
            }));
            for index in 0.. {
                let Some(successor) = self.blocks[block].successor(index) else { break };
                let is_exit = index < self.blocks[block].exits.len();
                let (sources, successor) = (&mut sources[successor], &mut self.blocks[successor]);
                if successor.rpo_index <= rpo_index {
                    continue;
                }
                successor.is_join |= is_exit || dominators[successor.rpo_index].is_some();
                let (mut a, mut b) = (dominators[successor.rpo_index].unwrap_or(rpo_index), rpo_index);
                let (known, mut below) = (a, None);
                while a != b {
                    budget.spend(1)?;
                    let (low, high) = (a.min(b), a.max(b));
                    let parent = dominators[high].expect("only the entry has no dominator");
                    (a, b, below) =
                        (low, if ancestors[high].1 > low { ancestors[high].1 } else { parent }, Some(order[high]));
                }
                *sources = if is_exit || a != known { ForwardEdges::Several } else { sources.and(below) };
                dominators[successor.rpo_index] = Some(a);
            }
        }
        for (&block, dominator) in order.iter().zip(dominators).rev() {
            if let (true, Some(dominator)) = (self.blocks[block].is_join, dominator) {
                self.blocks[order[dominator]].joins.push(block);
            }
        }
        Ok(sources)
    }
}

pub fn is_terminator(op: Spv) -> bool {
    matches!(
        op,
        Spv::Branch
            | Spv::BranchConditional
            | Spv::Switch
            | Spv::Return
            | Spv::ReturnValue
            | Spv::Unreachable
            | Spv::Kill
            | Spv::TerminateInvocation
            | Spv::IgnoreIntersectionKHR
            | Spv::TerminateRayKHR
            | Spv::EmitMeshTasksEXT
    )
}

impl<'a> Translator<'a> {
    fn read_blocks(&mut self, mut rest: Instructions<'a>) -> Result<Vec<BasicBlock<'a>>> {
        let mut blocks = Vec::new();
        while let Some(mut instruction) = rest.next().transpose()? {
            match instruction.op {
                Spv::FunctionEnd => break,
                Spv::FunctionParameter | Spv::Line | Spv::NoLine | Spv::Nop => continue,
                Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR => continue,
                _ => self.position = instruction.position(),
            }
            ensure!(instruction.op == Spv::Label, "the instruction is outside any block");
            ensure!(blocks.len() < limits::BLOCKS, "the function passes the limit of {} blocks", limits::BLOCKS);
            let id = instruction.operands.word()?;
            self.ids.define(id, Def::Block(blocks.len() as u32))?;
            let (body, mut phis, mut merge) = (rest.clone(), Vec::new(), None);
            let terminator = loop {
                match rest.next().transpose()? {
                    Some(each) if is_terminator(each.op) => break each,
                    Some(each) if each.op == Spv::Phi => phis.push(each),
                    Some(each) if matches!(each.op, Spv::SelectionMerge | Spv::LoopMerge) => {
                        // In an OpenCL kernel, merge instructions only carry hints.
                        merge = Some(each).filter(|_| self.shader.stage != Stage::Kernel);
                    }
                    Some(each) if !matches!(each.op, Spv::Label | Spv::FunctionEnd) => {}
                    _ => fail!("block %{id} has no terminator"),
                }
            };
            let (edges, exits, joins, is_dispatcher, is_join, rpo_index) = Default::default();
            let is_loop = merge.is_some_and(|merge| merge.op == Spv::LoopMerge);
            blocks.push(BasicBlock {
                id,
                body,
                phis,
                terminator,
                merge,
                edges,
                exits,
                is_loop,
                is_dispatcher,
                is_join,
                chained_edges: 0,
                is_fallen_into: false,
                joins,
                rpo_index,
            });
        }
        Ok(blocks)
    }

    /// The ids of the function's 64-bit integers. A switch on one has two-word literals, which must be known before
    /// anything is translated. Inside a function, a first operand that is a type is always a result type.
    fn wide_results(&self, body: Instructions) -> Result<FxHashSet<Id>> {
        let mut wide = FxHashSet::default();
        for instruction in body {
            match instruction? {
                Instruction { op: Spv::FunctionEnd, .. } => break,
                Instruction { operands, .. } => {
                    if let &[ty, id, ..] = operands.rest()
                        && let Def::Type(ty) = self.ids.get(ty)
                        && self.types[ty].component == Some(Type::I64)
                    {
                        wide.insert(id);
                    }
                }
            }
        }
        Ok(wide)
    }

    fn block_index(&self, id: Id) -> Result<usize> {
        if let Def::Block(index) = self.ids.get(id) { Ok(index as usize) } else { self.ids.mismatch(id, "a block") }
    }

    /// Fills in a block's exits and edges.
    fn link(&mut self, block: &mut BasicBlock, wide: &FxHashSet<Id>) -> Result<()> {
        if let Some(mut merge) = block.merge {
            self.position = merge.position();
            for _ in 0..if merge.op == Spv::LoopMerge { 2 } else { 1 } {
                block.exits.push(self.block_index(merge.operands.word()?)?);
            }
        }
        self.position = block.terminator.position();
        let mut operands = block.terminator.operands;
        let mut cases: SmallVec<[(usize, u64); 1]> = SmallVec::new();
        let default = match block.terminator.op {
            Spv::Branch => operands.word()?,
            Spv::BranchConditional => {
                let [_, yes, no] = operands.words()?;
                cases.push((self.block_index(yes)?, 1));
                no
            }
            Spv::Switch => {
                let [selector, default] = operands.words()?;
                let is_wide = wide.contains(&selector)
                    || self.type_of(selector).is_ok_and(|ty| self.types[ty].component == Some(Type::I64));
                while !operands.rest().is_empty() {
                    let literal = operands.literal(is_wide)?;
                    cases.push((self.block_index(operands.word()?)?, literal));
                }
                default
            }
            _ => return Ok(()),
        };
        let default = self.block_index(default)?;
        cases.retain(|&mut (target, _)| target != default);
        cases.sort_unstable();
        for same in cases.chunk_by(|a, b| a.0 == b.0) {
            block.edges.push(CfgEdge {
                target: same[0].0,
                literals: same.iter().map(|&(_, literal)| literal).collect(),
                entry: 0,
                is_default: false,
            });
        }
        // The literal zero (false) lets either edge of a conditional branch be tested first.
        block.edges.push(CfgEdge { target: default, literals: smallvec![0], entry: 0, is_default: true });
        Ok(())
    }
}
