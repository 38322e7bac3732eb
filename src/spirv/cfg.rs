//! A function's control-flow graph, and how it nests.
//!
//! The method is that of Ramsey's "Beyond Relooper" (ICFP 2022). A block with one way in is translated in the place
//! of the branch to it. Any other is a *join*: it follows an IR block that its immediate dominator opens. Here a
//! header also has edges to its merge block and its continue target, which always count as joins. That puts them after
//! everything in their construct, so lanes meet where SPIR-V says they do. A kernel declares no constructs, so there
//! [`super::loops`] finds the loops and their exits, and lanes meet as early as they can.

use super::fallthrough::Sources;
use super::ids::{Def, Id};
use super::limits::Budget;
use super::reader::{Instruction, Instructions};
use super::translator::Translator;
use super::{Result, limits};
use crate::ir::{Stage, Type};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use spirv::Op as Spv;

/// One way out of a block.
#[derive(Clone)]
pub struct Arm {
    pub target: usize,
    /// The values of the selector for which it is taken.
    pub literals: SmallVec<[u64; 1]>,
    /// If the target is a dispatcher, which of its arms leads on.
    pub entry: usize,
    /// It is taken for all the values that no other arm has.
    pub is_default: bool,
}

#[derive(Clone)]
pub struct Block<'a> {
    pub id: Id,
    /// What follows the label.
    pub body: Instructions<'a>,
    pub phis: Vec<Instruction<'a>>,
    pub terminator: Instruction<'a>,
    pub header: Option<Instruction<'a>>,
    /// No two lead to the same block.
    pub arms: SmallVec<[Arm; 2]>,
    /// The merge block and then the continue target, as far as there are any; or all the ways out of a kernel's loop.
    pub exits: SmallVec<[usize; 2]>,
    pub is_loop: bool,
    /// It has no instructions. It takes an entry's number and the phis of all entries, and branches to that one.
    pub is_dispatcher: bool,
    pub is_join: bool,
    /// How many of its first arms are in chains of cases that fall through; see [`super::fallthrough`].
    pub chained_arms: usize,
    /// It is a case in such a chain, and not the first.
    pub is_fallen_into: bool,
    /// The joins that it immediately dominates, the last to run first.
    pub joins: SmallVec<[usize; 2]>,
    /// Its place in reverse postorder.
    pub rank: usize,
}

impl Block<'_> {
    /// The blocks that follow the loop that this is the header of.
    pub fn loop_exits(&self) -> &[usize] {
        if self.header.is_some() { &self.exits[..1] } else { &self.exits }
    }

    /// The exits and then the arms' targets. A depth-first walk in this order finishes with the exits first.
    fn successor(&self, index: usize) -> Option<usize> {
        self.exits.get(index).copied().or_else(|| self.arms.get(index - self.exits.len()).map(|arm| arm.target))
    }
}

/// The blocks of a function, the entry first.
pub struct Cfg<'a> {
    pub blocks: Vec<Block<'a>>,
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
        order.iter().enumerate().for_each(|(rank, &block)| self.blocks[block].rank = rank);
        order
    }

    /// Back edges change no dominator in a reducible graph, so one pass finds them all. They are named by rank.
    /// Gives the ways into each block.
    fn find_joins(&mut self, order: &[usize], budget: &mut Budget) -> Result<Vec<Sources>> {
        let mut dominators: Vec<Option<usize>> = vec![None; order.len()];
        let mut sources = vec![Sources::Dominator; self.blocks.len()];
        // Each block's depth, and a far dominator, by Myers's skew-binary scheme. With those, a loop that has thousands
        // of breaks does not climb its whole body for each.
        let mut far: Vec<(u32, usize)> = Vec::with_capacity(order.len());
        for (rank, &block) in order.iter().enumerate() {
            far.push(dominators[rank].map_or((0, 0), |parent| {
                let (depth, first) = far[parent];
                let (middle, second) = far[first];
                (depth + 1, if depth - middle == middle - far[second].0 { second } else { parent })
            }));
            for index in 0.. {
                let Some(successor) = self.blocks[block].successor(index) else { break };
                let is_exit = index < self.blocks[block].exits.len();
                let (sources, successor) = (&mut sources[successor], &mut self.blocks[successor]);
                if successor.rank <= rank {
                    continue;
                }
                successor.is_join |= is_exit || dominators[successor.rank].is_some();
                let (mut a, mut b) = (dominators[successor.rank].unwrap_or(rank), rank);
                let (known, mut below) = (a, None);
                while a != b {
                    budget.spend(1)?;
                    let (low, high) = (a.min(b), a.max(b));
                    let parent = dominators[high].expect("only the entry has no dominator");
                    (a, b, below) = (low, if far[high].1 > low { far[high].1 } else { parent }, Some(order[high]));
                }
                *sources = if is_exit || a != known { Sources::Several } else { sources.and(below) };
                dominators[successor.rank] = Some(a);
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
    )
}

impl<'a> Translator<'a> {
    fn read_blocks(&mut self, mut rest: Instructions<'a>) -> Result<Vec<Block<'a>>> {
        let mut blocks = Vec::new();
        while let Some(mut instruction) = rest.next().transpose()? {
            match instruction.op {
                Spv::FunctionEnd => break,
                Spv::FunctionParameter | Spv::Line | Spv::NoLine | Spv::Nop | Spv::ExtInst => continue,
                _ => self.place = instruction.place(),
            }
            ensure!(instruction.op == Spv::Label, "the instruction is outside any block");
            ensure!(blocks.len() < limits::BLOCKS, "the function passes the limit of {} blocks", limits::BLOCKS);
            let id = instruction.operands.word()?;
            self.ids.define(id, Def::Block(blocks.len() as u32))?;
            let (body, mut phis, mut header) = (rest.clone(), Vec::new(), None);
            let terminator = loop {
                match rest.next().transpose()? {
                    Some(each) if is_terminator(each.op) => break each,
                    Some(each) if each.op == Spv::Phi => phis.push(each),
                    Some(each) if matches!(each.op, Spv::SelectionMerge | Spv::LoopMerge) => {
                        // In a kernel, these only carry hints.
                        header = Some(each).filter(|_| self.shader.stage != Stage::Kernel);
                    }
                    Some(each) if !matches!(each.op, Spv::Label | Spv::FunctionEnd) => {}
                    _ => fail!("block %{id} has no terminator"),
                }
            };
            let (arms, exits, joins, is_dispatcher, is_join, rank) = Default::default();
            let is_loop = header.is_some_and(|header| header.op == Spv::LoopMerge);
            blocks.push(Block {
                id,
                body,
                phis,
                terminator,
                header,
                arms,
                exits,
                is_loop,
                is_dispatcher,
                is_join,
                chained_arms: 0,
                is_fallen_into: false,
                joins,
                rank,
            });
        }
        Ok(blocks)
    }

    /// The function's 64-bit integers. A switch on one has literals of two words, and that must be known before
    /// anything is translated. In a function, a type as the first operand is always a result's.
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

    /// Finds a block's exits and arms.
    fn link(&mut self, block: &mut Block, wide: &FxHashSet<Id>) -> Result<()> {
        if let Some(mut header) = block.header {
            self.place = header.place();
            for _ in 0..if header.op == Spv::LoopMerge { 2 } else { 1 } {
                block.exits.push(self.block_index(header.operands.word()?)?);
            }
        }
        self.place = block.terminator.place();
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
            block.arms.push(Arm {
                target: same[0].0,
                literals: same.iter().map(|&(_, literal)| literal).collect(),
                entry: 0,
                is_default: false,
            });
        }
        // The zero makes the two arms of a conditional branch interchangeable.
        block.arms.push(Arm { target: default, literals: smallvec![0], entry: 0, is_default: true });
        Ok(())
    }
}
