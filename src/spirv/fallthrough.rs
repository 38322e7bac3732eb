//! Finds the chains of a switch's cases that fall through.
//!
//! A case that another falls into is a join, and joins nest: the first case of a chain would lie in a block for each of
//! the others, and values would pass through all of those. So a switch with many is translated as a sequence instead.
//! Each case runs in the lanes that the switch sends there and in those that fall from the case before.

use super::cfg::Cfg;
use rustc_hash::FxHashMap;
use spirv::Op as Spv;

/// With no more joins than this, nesting costs less: lanes jump straight to their case.
const MAX_NESTED_CASES: usize = 32;

/// Where the forward edges to a block come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sources {
    /// Only from its immediate dominator.
    Dominator,
    /// From there, and from what this other child of the dominator dominates.
    Sibling(usize),
    Several,
}

impl Sources {
    /// With one more edge, from under a sibling or else from the dominator.
    pub fn and(self, sibling: Option<usize>) -> Self {
        match (self, sibling.map(Self::Sibling)) {
            (_, None) => self,
            (_, Some(new)) if self == Self::Dominator || self == new => new,
            _ => Self::Several,
        }
    }
}

impl Cfg<'_> {
    /// Moves the arms of each long switch's chains to the front, in the order in which they run. Their targets stop
    /// being its joins.
    pub fn chain_cases(&mut self, sources: &[Sources]) {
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
            block.arms.sort_by_key(|arm| chained.get(&arm.target).copied().unwrap_or(usize::MAX));
            block.joins.retain(|join| !chained.contains_key(join));
            block.chained_arms = chained.len();
        }
    }

    /// The targets of a switch that are in chains, each with its place in the sequence.
    fn chained_targets(&self, switch: usize, sources: &[Sources]) -> FxHashMap<usize, usize> {
        let targets = self.blocks[switch].arms.iter().map(|arm| arm.target).filter(|&target| {
            self.blocks[target].rank > self.blocks[switch].rank && !self.blocks[target].is_dispatcher
        });
        let falls_into: FxHashMap<usize, usize> = targets
            .clone()
            .filter_map(|target| if let Sources::Sibling(from) = sources[target] { Some((from, target)) } else { None })
            .collect();
        let firsts = targets.filter(|target| !self.blocks[*target].is_join && falls_into.contains_key(target));
        let chains = firsts.flat_map(|first| std::iter::successors(Some(first), |case| falls_into.get(case).copied()));
        chains.zip(0..).collect()
    }
}
