//! Finds the loops of a graph that does not declare them, and gives each a single way in.
//!
//! A loop is a strongly connected set of blocks, and its inner loops are those of what is left without its header. A
//! loop with several entries gets a new header, a *dispatcher*: edges to an entry go there instead, with the entry's
//! number, and it branches on that. Nothing is copied, and what dominated a block still does.

use super::Result;
use super::cfg::{Arm, Block, Cfg};
use super::limits::Budget;
use smallvec::smallvec;

impl Cfg<'_> {
    /// Marks the headers, and gives each the blocks by which its loop is left as exits. `reachable` starts with the
    /// function's entry.
    pub fn find_loops(&mut self, reachable: Vec<usize>, budget: &mut Budget) -> Result<()> {
        let mut sources = vec![Vec::new(); self.blocks.len()];
        for &block in &reachable {
            self.blocks[block].arms.iter().for_each(|arm| sources[arm.target].push(block));
        }
        // The set that each block was last put in. Every set that is made has a new number.
        let (mut sets, mut last_set) = (vec![0; self.blocks.len()], 0);
        let mut regions = vec![reachable];
        while let Some(region) = regions.pop() {
            budget.spend(region.iter().map(|&block| 1 + self.blocks[block].arms.len() + sources[block].len()).sum())?;
            let (unseen, seen) = (last_set + 1, last_set + 2);
            region.iter().for_each(|&block| sets[block] = unseen);
            let order = self.postorder(&region, &mut sets, unseen, seen);
            last_set = seen;

            // Kosaraju's method: going backwards from the block that finished last finds just its own component.
            let mut loops = Vec::new();
            for first in order.into_iter().rev() {
                if sets[first] != seen {
                    continue;
                }
                last_set += 1;
                sets[first] = last_set;
                let (mut members, mut next) = (vec![first], 0);
                while let Some(&member) = members.get(next) {
                    for &source in &sources[member] {
                        if sets[source] == seen {
                            sets[source] = last_set;
                            members.push(source);
                        }
                    }
                    next += 1;
                }
                if members.len() > 1 || sources[first].contains(&first) {
                    let is_entry = |&block: &usize| block == 0 || sources[block].iter().any(|&it| sets[it] != last_set);
                    let entries: Vec<usize> = members.iter().copied().filter(is_entry).collect();
                    ensure!(!entries.contains(&0), "a function's first block cannot be the target of a branch");
                    let header =
                        if let [only] = entries[..] { only } else { self.dispatch(entries, &mut sources, budget)? };
                    sets.resize(self.blocks.len(), last_set);
                    members.retain(|&member| member != header);
                    loops.push((header, members));
                }
            }

            for (header, members) in loops {
                let targets =
                    members.iter().chain([&header]).flat_map(|&it| &self.blocks[it].arms).map(|arm| arm.target);
                let exits = targets.filter(|&target| sets[target] > seen && sets[target] != sets[header]).collect();
                (self.blocks[header].exits, self.blocks[header].is_loop) = (exits, true);
                regions.push(members);
            }
        }
        Ok(())
    }

    /// The blocks of set `unseen` in the order that a depth-first walk finishes them. They move to set `seen`.
    fn postorder(&self, region: &[usize], sets: &mut [usize], unseen: usize, seen: usize) -> Vec<usize> {
        let (mut order, mut stack) = (Vec::with_capacity(region.len()), Vec::new());
        for &start in region {
            let mut next = Some(start);
            loop {
                if let Some(block) = next.filter(|&block| sets[block] == unseen) {
                    sets[block] = seen;
                    stack.push((block, self.blocks[block].arms.iter()));
                }
                let Some((block, arms)) = stack.last_mut() else { break };
                next = arms.next().map(|arm| arm.target);
                if next.is_none() {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order
    }

    /// Adds the dispatcher of a loop with these entries.
    fn dispatch(&mut self, entries: Vec<usize>, sources: &mut Vec<Vec<usize>>, budget: &mut Budget) -> Result<usize> {
        let (dispatcher, mut all_sources) = (self.blocks.len(), Vec::new());
        for (number, &entry) in entries.iter().enumerate() {
            for source in std::mem::replace(&mut sources[entry], vec![dispatcher]) {
                budget.spend(self.blocks[source].arms.len())?;
                for arm in self.blocks[source].arms.iter_mut().filter(|arm| arm.target == entry) {
                    (arm.target, arm.entry) = (dispatcher, number);
                }
                all_sources.push(source);
            }
        }
        sources.push(all_sources);
        let arms = (0..).zip(&entries).map(|(number, &target)| Arm {
            target,
            literals: smallvec![number],
            entry: 0,
            is_default: false,
        });
        let phis = entries.iter().flat_map(|&entry| self.blocks[entry].phis.iter().copied()).collect();
        self.blocks.push(Block { arms: arms.collect(), phis, is_dispatcher: true, ..self.blocks[entries[0]].clone() });
        Ok(dispatcher)
    }
}
