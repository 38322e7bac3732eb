//! Divides primitives among a node's children.
//!
//! The result depends on the primitives alone, so a structure has the same shape however many threads build it.

use super::bounds::Bounds;
use super::layout::{Id, WIDTH};
use smallvec::SmallVec;
use wide::f32x4;

const MAX_BINS: usize = 16;
/// A plane is chosen from about this many primitives, however many it divides.
const SAMPLES: usize = 256;
/// Nodes this deep are divided evenly, which bounds the depth of any tree.
pub const DEEPEST_UNEVEN: usize = 20;

#[derive(Clone, Copy)]
pub struct Reference {
    pub bounds: Bounds,
    pub id: Id,
}

/// The primitives of each child of a node.
type Runs<'a> = SmallVec<[&'a mut [Reference]; WIDTH]>;

/// A way to divide primitives.
#[derive(Clone, Copy)]
pub enum Split {
    /// By the surface-area heuristic over bins, which gives the fastest trees.
    SurfaceArea,
    /// Into full subtrees, which gives the smallest. It is for structures that might not fit in an allocation otherwise.
    Dense,
}

impl Split {
    /// Reorders `references` into runs, one for each child.
    pub fn divide(self, references: &mut [Reference], leaf_capacity: usize, depth: usize) -> Runs<'_> {
        match self {
            Self::SurfaceArea => divide_by_area(references, leaf_capacity, depth),
            Self::Dense => divide_densely(references, leaf_capacity),
        }
    }
}

/// Every run but the last fills a whole subtree.
fn divide_densely(references: &mut [Reference], leaf_capacity: usize) -> Runs<'_> {
    let mut subtree = leaf_capacity;
    while subtree * WIDTH < references.len() {
        subtree *= WIDTH;
    }
    order_by_medians(references, subtree);
    references.chunks_mut(subtree).collect()
}

/// Makes each run of `len` primitives compact, by halving the runs along the longest axis until one is left.
fn order_by_medians(references: &mut [Reference], len: usize) {
    let middle = references.len().div_ceil(len) / 2 * len;
    if middle == 0 {
        return;
    }
    let centres = around_centres(references.iter());
    let extent = (centres.high - centres.low).to_array();
    let axis = (1..3).fold(0, |longest, axis| if extent[axis] > extent[longest] { axis } else { longest });
    let place = |reference: &Reference| reference.bounds.centre().to_array()[axis];
    references.select_nth_unstable_by(middle, |a, b| place(a).total_cmp(&place(b)));
    let (left, right) = references.split_at_mut(middle);
    order_by_medians(left, len);
    order_by_medians(right, len);
}

#[inline]
fn around_centres<'a>(references: impl Iterator<Item = &'a Reference>) -> Bounds {
    let centres = references.map(|it| it.bounds.centre());
    centres.fold(Bounds::EMPTY, |all, centre| all.union(Bounds { low: centre, high: centre }))
}

/// There are [`WIDTH`] runs, unless all fit in leaves.
fn divide_by_area(references: &mut [Reference], leaf_capacity: usize, depth: usize) -> Runs<'_> {
    // Each with how much dividing it is worth.
    let mut runs: SmallVec<[(f32, &mut [Reference]); WIDTH]> = SmallVec::new();
    runs.extend(Some((0.0, references)).filter(|(_, run)| !run.is_empty()));
    while runs.len() < WIDTH {
        let large = (0..runs.len()).filter(|&at| runs[at].1.len() > leaf_capacity);
        let Some(at) = large.max_by(|&a, &b| runs[a].0.total_cmp(&runs[b].0)) else { break };
        let (worth, run) = (runs[at].0, std::mem::take(&mut runs[at].1));
        let (middle, worths) = match (depth < DEEPEST_UNEVEN).then(|| Plane::best(run, leaf_capacity)) {
            Some(Some(plane)) => (plane.partition(run), plane.areas),
            Some(None) => (run.len() / 2, [worth / 2.0; 2]),
            None => (run.len() / 2, [run.len() as f32; 2]),
        };
        let (left, right) = run.split_at_mut(middle);
        runs[at] = (worths[0], left);
        runs.insert(at + 1, (worths[1], right));
    }
    runs.into_iter().map(|(_, run)| run).collect()
}

/// Equal slices of the box around the centres, along all three axes.
#[derive(Clone, Copy)]
struct Bins {
    start: f32x4,
    scale: f32x4,
    count: usize,
}

impl Bins {
    #[inline]
    fn of(self, reference: &Reference) -> [i32; 4] {
        let place = (reference.bounds.centre() - self.start) * self.scale;
        // A NaN, from centres that are all the same or too far apart, goes to the first bin.
        place.max(f32x4::ZERO).fast_min(f32x4::splat((self.count - 1) as f32)).fast_trunc_int().to_array()
    }
}

/// Has primitives on both of its sides.
struct Plane {
    bins: Bins,
    axis: usize,
    /// The first bin on its right.
    bin: usize,
    areas: [f32; 2],
}

impl Plane {
    fn best(references: &[Reference], leaf_capacity: usize) -> Option<Self> {
        // An odd step keeps the sample from falling in with the rows of a grid.
        let step = (references.len() / SAMPLES) | 1;
        let sample = references.iter().step_by(step);
        let centres = around_centres(sample.clone());
        let count = MAX_BINS.min(4 + references.len() / 8);
        let bins = Bins { start: centres.low, scale: count as f32 / (centres.high - centres.low), count };

        let (mut bounds, mut counts) = ([[Bounds::EMPTY; MAX_BINS]; 3], [[0u32; MAX_BINS]; 3]);
        for reference in sample {
            let chosen = bins.of(reference);
            for axis in 0..3 {
                let bin = chosen[axis] as usize % MAX_BINS;
                bounds[axis][bin] = bounds[axis][bin].union(reference.bounds);
                counts[axis][bin] += 1;
            }
        }

        // A leaf costs the same however full it is.
        let (step, shift) = (step as u32, leaf_capacity.ilog2());
        let leaves = |count: u32| ((count * step + (1 << shift) - 1) >> shift) as f32;
        let (mut best, mut least) = (None, f32::INFINITY);
        for axis in 0..3 {
            let mut rights = [(0.0, 0); MAX_BINS];
            let (mut all, mut inside) = (Bounds::EMPTY, 0);
            for bin in (1..count).rev() {
                (all, inside) = (all.union(bounds[axis][bin]), inside + counts[axis][bin]);
                rights[bin] = (all.area(), inside);
            }
            (all, inside) = (Bounds::EMPTY, 0);
            for bin in 1..count {
                (all, inside) = (all.union(bounds[axis][bin - 1]), inside + counts[axis][bin - 1]);
                let (left, (right, outside)) = (all.area(), rights[bin]);
                // With a side empty this is an infinite area times zero, which is not less than anything.
                let cost = left * leaves(inside) + right * leaves(outside);
                if cost < least {
                    (best, least) = (Some((axis, bin, [left, right])), cost);
                }
            }
        }
        best.map(|(axis, bin, areas)| Self { bins, axis, bin, areas })
    }

    /// Moves what is on the left to the front, and says how much that is. It swaps always, since a branch would be
    /// mispredicted half of the time.
    fn partition(&self, references: &mut [Reference]) -> usize {
        let mut left = 0;
        for at in 0..references.len() {
            let is_left = self.bins.of(&references[at])[self.axis] < self.bin as i32;
            references.swap(left, at);
            left += usize::from(is_left);
        }
        left
    }
}
