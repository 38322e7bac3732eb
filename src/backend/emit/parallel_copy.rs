//! Sequentialises a parallel copy, as in leaving SSA form.

use rustc_hash::FxHashMap;
use std::hash::Hash;

/// Calls `copy(to, from)` in an order that reads every location before overwriting it. `spare` breaks cycles.
pub(in crate::backend) fn sequentialize<P: Copy + Eq + Hash>(
    mut copies: Vec<(P, P)>,
    spare: P,
    mut copy: impl FnMut(P, P),
) {
    copies.retain(|(to, from)| to != from);
    let mut readers: FxHashMap<P, u32> = FxHashMap::default();
    copies.iter().for_each(|&(_, from)| *readers.entry(from).or_default() += 1);
    let mut pending: FxHashMap<P, P> = copies.iter().copied().collect();
    for &(mut to, _) in &copies {
        while readers.get(&to).is_none_or(|&count| count == 0)
            && let Some(from) = pending.remove(&to)
        {
            copy(to, from);
            readers.entry(from).and_modify(|count| *count -= 1);
            to = from;
        }
    }
    // Only cycles are left.
    for &(first, _) in &copies {
        if pending.contains_key(&first) {
            copy(spare, first);
            let mut to = first;
            while let Some(from) = pending.remove(&to) {
                copy(to, if from == first { spare } else { from });
                to = from;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_mapping_of_four_locations_is_carried_out() {
        for mapping in 0..4usize.pow(4) {
            let sources: Vec<usize> = (0..4).map(|location| mapping >> (2 * location) & 3).collect();
            let mut contents = [0, 1, 2, 3, 9];
            super::sequentialize(sources.iter().copied().enumerate().collect(), 4, |to, from| {
                contents[to] = contents[from]
            });
            assert_eq!(contents[..4], sources);
        }
    }
}
