//! Finds the loops of an unstructured control-flow graph, and makes irreducible loops reducible.
//!
//! A loop is a strongly connected component, and its inner loops are the components of what remains without its header.
//! A loop with several entries gets a new header, a *dispatcher*, as in LLVM's `FixIrreducible`: edges to an entry go
//! there instead, with the entry's index, and it branches on that. No code is duplicated, and whatever dominated a
//! block still does.

use super::Result;
use super::cfg::{BasicBlock, Cfg, CfgEdge};
use super::limits::Budget;
use smallvec::smallvec;

impl Cfg<'_> {
    /// Marks the loop headers, and sets each one's `exits` to the targets of the edges that leave its loop. `reachable`
    /// starts with the function's entry block.
    pub fn find_loops(&mut self, reachable: Vec<usize>, budget: &mut Budget) -> Result<()> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for &block in &reachable {
            self.blocks[block].edges.iter().for_each(|edge| predecessors[edge.target].push(block));
        }
        // The set that each block was last put in. Every set that is made has a new number.
        let (mut sets, mut last_set) = (vec![0; self.blocks.len()], 0);
        let mut regions = vec![reachable];
        while let Some(region) = regions.pop() {
            budget.spend(
                region.iter().map(|&block| 1 + self.blocks[block].edges.len() + predecessors[block].len()).sum(),
            )?;
            let (unseen, seen) = (last_set + 1, last_set + 2);
            region.iter().for_each(|&block| sets[block] = unseen);
            let order = self.postorder(&region, &mut sets, unseen, seen);
            last_set = seen;

            // Kosaraju's algorithm: a backward search from the block that finished last finds exactly its own
            // component.
            let mut loops = Vec::new();
            for first in order.into_iter().rev() {
                if sets[first] != seen {
                    continue;
                }
                last_set += 1;
                sets[first] = last_set;
                let (mut members, mut next) = (vec![first], 0);
                while let Some(&member) = members.get(next) {
                    for &predecessor in &predecessors[member] {
                        if sets[predecessor] == seen {
                            sets[predecessor] = last_set;
                            members.push(predecessor);
                        }
                    }
                    next += 1;
                }
                if members.len() > 1 || predecessors[first].contains(&first) {
                    let is_entry =
                        |&block: &usize| block == 0 || predecessors[block].iter().any(|&it| sets[it] != last_set);
                    let entries: Vec<usize> = members.iter().copied().filter(is_entry).collect();
                    ensure!(!entries.contains(&0), "a function's first block cannot be the target of a branch");
                    let header = if let [only] = entries[..] {
                        only
                    } else {
                        self.dispatch(entries, &mut predecessors, budget)?
                    };
                    sets.resize(self.blocks.len(), last_set);
                    members.retain(|&member| member != header);
                    loops.push((header, members));
                }
            }

            for (header, members) in loops {
                let targets =
                    members.iter().chain([&header]).flat_map(|&it| &self.blocks[it].edges).map(|edge| edge.target);
                let exits = targets.filter(|&target| sets[target] > seen && sets[target] != sets[header]).collect();
                (self.blocks[header].exits, self.blocks[header].is_loop) = (exits, true);
                regions.push(members);
            }
        }
        Ok(())
    }

    /// The blocks of set `unseen` in depth-first postorder. They move to set `seen`.
    fn postorder(&self, region: &[usize], sets: &mut [usize], unseen: usize, seen: usize) -> Vec<usize> {
        let (mut order, mut stack) = (Vec::with_capacity(region.len()), Vec::new());
        for &start in region {
            let mut next = Some(start);
            loop {
                if let Some(block) = next.filter(|&block| sets[block] == unseen) {
                    sets[block] = seen;
                    stack.push((block, self.blocks[block].edges.iter()));
                }
                let Some((block, edges)) = stack.last_mut() else { break };
                next = edges.next().map(|edge| edge.target);
                if next.is_none() {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order
    }

    /// Adds the dispatcher of a loop with these entries.
    fn dispatch(
        &mut self,
        entries: Vec<usize>,
        predecessors: &mut Vec<Vec<usize>>,
        budget: &mut Budget,
    ) -> Result<usize> {
        let (dispatcher, mut all_predecessors) = (self.blocks.len(), Vec::new());
        for (number, &entry) in entries.iter().enumerate() {
            for predecessor in std::mem::replace(&mut predecessors[entry], vec![dispatcher]) {
                budget.spend(self.blocks[predecessor].edges.len())?;
                for edge in self.blocks[predecessor].edges.iter_mut().filter(|edge| edge.target == entry) {
                    (edge.target, edge.entry) = (dispatcher, number);
                }
                all_predecessors.push(predecessor);
            }
        }
        predecessors.push(all_predecessors);
        let edges = (0..).zip(&entries).map(|(number, &target)| CfgEdge {
            target,
            literals: smallvec![number],
            entry: 0,
            is_default: false,
        });
        let phis = entries.iter().flat_map(|&entry| self.blocks[entry].phis.iter().copied()).collect();
        self.blocks.push(BasicBlock {
            edges: edges.collect(),
            phis,
            is_dispatcher: true,
            ..self.blocks[entries[0]].clone()
        });
        Ok(dispatcher)
    }
}
