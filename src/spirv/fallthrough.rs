//! Finds the chains of switch cases that fall through into each other.
//!
//! A case that is fallen into is a join, and joins nest: the first case of a chain would lie inside an IR block for
//! each later case, and phi values would pass through all of those. So a switch with many such cases is translated as a
//! sequence instead. Each case runs in the lanes that the selector sends there and those that fall through to it.

use super::cfg::Cfg;
use rustc_hash::FxHashMap;
use spirv::Op as Spv;

/// Up to this many joins, nesting is cheaper than a sequence, because lanes jump straight to their case.
const MAX_NESTED_CASES: usize = 32;

/// Where the forward edges to a block come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ForwardEdges {
    /// Only from its immediate dominator.
    Dominator,
    /// From its immediate dominator, and from the subtree of this one sibling in the dominator tree.
    Sibling(usize),
    Several,
}

impl ForwardEdges {
    /// Adds an edge that comes from the subtree of `sibling`, or else from the dominator.
    pub fn and(self, sibling: Option<usize>) -> Self {
        match (self, sibling.map(Self::Sibling)) {
            (_, None) => self,
            (_, Some(new)) if self == Self::Dominator || self == new => new,
            _ => Self::Several,
        }
    }
}

impl Cfg<'_> {
    /// In each long switch, moves the edges of its chains to the front, in the order in which they run. Their targets
    /// are removed from its joins.
    pub fn chain_cases(&mut self, sources: &[ForwardEdges]) {
        for switch in 0..self.blocks.len() {
            let block = &self.blocks[switch];
            if block.terminator.op != Spv::Switch || block.is_dispatcher || block.joins.len() <= MAX_NESTED_CASES {
                continue;
            }
            let chained = self.chained_targets(switch, sources);
            for &target in chained.keys() {
                self.blocks[target].is_fallen_into = self.blocks[target].is_join;
            }
            let block = &mut self.blocks[switch];
            block.edges.sort_by_key(|edge| chained.get(&edge.target).copied().unwrap_or(usize::MAX));
            block.joins.retain(|join| !chained.contains_key(join));
            block.chained_edges = chained.len();
        }
    }

    /// The targets of a switch that are in chains, each with its index in the sequence.
    fn chained_targets(&self, switch: usize, sources: &[ForwardEdges]) -> FxHashMap<usize, usize> {
        let targets = self.blocks[switch].edges.iter().map(|edge| edge.target).filter(|&target| {
            self.blocks[target].rpo_index > self.blocks[switch].rpo_index && !self.blocks[target].is_dispatcher
        });
        let falls_into: FxHashMap<usize, usize> = targets
            .clone()
            .filter_map(
                |target| if let ForwardEdges::Sibling(from) = sources[target] { Some((from, target)) } else { None },
            )
            .collect();
        let firsts = targets.filter(|target| !self.blocks[*target].is_join && falls_into.contains_key(target));
        let chains = firsts.flat_map(|first| std::iter::successors(Some(first), |case| falls_into.get(case).copied()));
        chains.zip(0..).collect()
    }
}
