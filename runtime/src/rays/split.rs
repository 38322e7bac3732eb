//! Divides a BVH node's primitives among its children, by the binned surface area heuristic (SAH; Wald, "On fast
//! Construction of SAH-based Bounding Volume Hierarchies").
//!
//! Binary splits repeat until the node has eight children, and each plane is chosen from a sample of the primitives.
//! The result depends on the primitives alone, so a tree is the same however many threads build it.

use super::aabb::{Aabb, Vector, splat};
use crate::bvh::layout::{MAX_SAH_DEPTH, PrimitiveKey, WIDTH};
use crate::simd::{Baseline, MinMaxOr};
use fearless_simd::{i32x4, prelude::*};
use smallvec::SmallVec;

const MAX_BINS: usize = 16;
/// A plane is chosen from about this many primitives, however many it divides.
const SAMPLES: usize = 256;

/// A primitive's bounds and id, which is all that the builder moves around.
#[derive(Clone, Copy)]
pub struct PrimitiveRef {
    pub bounds: Aabb,
    pub id: PrimitiveKey,
}

/// The primitives of each child of a node.
type Runs<'a> = SmallVec<[&'a mut [PrimitiveRef]; WIDTH]>;

/// A way to divide primitives.
#[derive(Clone, Copy)]
pub enum Split {
    /// By the surface-area heuristic over bins, which gives the fastest trees.
    SurfaceArea,
    /// Into full subtrees, which gives the smallest trees. It is for structures that might not fit in an allocation
    /// otherwise.
    Dense,
}

impl Split {
    /// Reorders `references` into runs, one for each child.
    pub fn divide(self, references: &mut [PrimitiveRef], leaf_capacity: usize, depth: usize) -> Runs<'_> {
        match self {
            Self::SurfaceArea => divide_by_area(references, leaf_capacity, depth),
            Self::Dense => divide_densely(references, leaf_capacity),
        }
    }
}

/// Every run but the last fills a whole subtree.
fn divide_densely(references: &mut [PrimitiveRef], leaf_capacity: usize) -> Runs<'_> {
    let mut subtree = leaf_capacity;
    while subtree * WIDTH < references.len() {
        subtree *= WIDTH;
    }
    order_by_medians(references, subtree);
    references.chunks_mut(subtree).collect()
}

/// Makes each run of `len` primitives spatially compact, by recursive median splits along the longest axis.
fn order_by_medians(references: &mut [PrimitiveRef], len: usize) {
    let middle = references.len().div_ceil(len) / 2 * len;
    if middle == 0 {
        return;
    }
    let centres = centroid_bounds(references.iter());
    let extent = (centres.high - centres.low).to_array();
    let axis = (1..3).fold(0, |longest, axis| if extent[axis] > extent[longest] { axis } else { longest });
    let position = |reference: &PrimitiveRef| reference.bounds.centre()[axis];
    references.select_nth_unstable_by(middle, |a, b| position(a).total_cmp(&position(b)));
    let (left, right) = references.split_at_mut(middle);
    order_by_medians(left, len);
    order_by_medians(right, len);
}

#[inline]
fn centroid_bounds<'a>(references: impl Iterator<Item = &'a PrimitiveRef>) -> Aabb {
    let centres = references.map(|it| it.bounds.centre());
    centres.fold(Aabb::empty(), |all, centre| all.union(Aabb { low: centre, high: centre }))
}

/// Gives [`WIDTH`] runs, or fewer if each already fits in a leaf.
fn divide_by_area(references: &mut [PrimitiveRef], leaf_capacity: usize, depth: usize) -> Runs<'_> {
    // Each run has a priority, normally its surface area. The run with the highest is split next. But halving a run
    // of triangles that would just fill a node makes two that are half empty. Once only those are left, the shortest
    // goes first, which turns it into leaves and saves its node.
    let node_capacity = if leaf_capacity == 1 { 1 } else { (WIDTH - 1) * leaf_capacity };
    let mut runs: SmallVec<[(f32, &mut [PrimitiveRef]); WIDTH]> = SmallVec::new();
    runs.extend(Some((0.0, references)).filter(|(_, run)| !run.is_empty()));
    while runs.len() < WIDTH {
        let large = (0..runs.len()).filter(|&at| runs[at].1.len() > node_capacity);
        let small = (0..runs.len()).filter(|&at| runs[at].1.len() > leaf_capacity);
        let largest = large.max_by(|&a, &b| runs[a].0.total_cmp(&runs[b].0));
        let Some(at) = largest.or_else(|| small.min_by_key(|&at| runs[at].1.len())) else { break };
        let (priority, run) = (runs[at].0, std::mem::take(&mut runs[at].1));
        let (middle, priorities) = match (depth < MAX_SAH_DEPTH).then(|| SplitPlane::best(run, leaf_capacity)) {
            Some(Some(plane)) => (plane.partition(run), plane.areas),
            Some(None) => (run.len() / 2, [priority / 2.0; 2]),
            None => (run.len() / 2, [run.len() as f32; 2]),
        };
        let (left, right) = run.split_at_mut(middle);
        runs[at] = (priorities[0], left);
        runs.insert(at + 1, (priorities[1], right));
    }
    runs.into_iter().map(|(_, run)| run).collect()
}

/// The bins of the SAH: equal slices of the centroids' bounding box, along all three axes.
#[derive(Clone, Copy)]
struct SahBins {
    start: Vector,
    scale: Vector,
    count: usize,
}

impl SahBins {
    #[inline]
    fn of(self, reference: &PrimitiveRef) -> [i32; 4] {
        let position = (reference.bounds.centre() - self.start) * self.scale;
        // A NaN, from centres that are all the same or too far apart, goes to the first bin.
        position.max_or(splat(0.0)).min(splat((self.count - 1) as f32)).to_int::<i32x4<Baseline>>().into()
    }
}

/// A split between two bins, with primitives on both sides.
struct SplitPlane {
    bins: SahBins,
    axis: usize,
    /// The first bin on its right.
    bin: usize,
    /// The surface area of each side.
    areas: [f32; 2],
}

impl SplitPlane {
    /// The plane with the lowest SAH cost, or `None` if no plane separates the centroids.
    fn best(references: &[PrimitiveRef], leaf_capacity: usize) -> Option<Self> {
        // An odd step keeps the sample from aliasing with the rows of a regular grid.
        let step = (references.len() / SAMPLES) | 1;
        let sample = references.iter().step_by(step);
        let centres = centroid_bounds(sample.clone());
        let count = MAX_BINS.min(4 + references.len() / 8);
        let bins = SahBins { start: centres.low, scale: splat(count as f32) / (centres.high - centres.low), count };

        let (mut bounds, mut counts) = ([[Aabb::empty(); MAX_BINS]; 3], [[0u32; MAX_BINS]; 3]);
        for reference in sample {
            let chosen = bins.of(reference);
            for axis in 0..3 {
                let bin = chosen[axis] as usize % MAX_BINS;
                bounds[axis][bin] = bounds[axis][bin].union(reference.bounds);
                counts[axis][bin] += 1;
            }
        }

        // The cost counts leaves and not primitives, since a leaf's triangles are tested all at once.
        let (step, shift) = (step as u32, leaf_capacity.ilog2());
        let leaves = |count: u32| ((count * step + (1 << shift) - 1) >> shift) as f32;
        let (mut best, mut best_cost) = (None, f32::INFINITY);
        for axis in 0..3 {
            let mut rights = [(0.0, 0); MAX_BINS];
            let (mut all, mut inside) = (Aabb::empty(), 0);
            for bin in (1..count).rev() {
                (all, inside) = (all.union(bounds[axis][bin]), inside + counts[axis][bin]);
                rights[bin] = (all.area(), inside);
            }
            (all, inside) = (Aabb::empty(), 0);
            for bin in 1..count {
                (all, inside) = (all.union(bounds[axis][bin - 1]), inside + counts[axis][bin - 1]);
                let (left, (right, outside)) = (all.area(), rights[bin]);
                // With an empty side this is infinity times zero: a NaN, which is never chosen.
                let cost = left * leaves(inside) + right * leaves(outside);
                if cost < best_cost {
                    (best, best_cost) = (Some((axis, bin, [left, right])), cost);
                }
            }
        }
        best.map(|(axis, bin, areas)| Self { bins, axis, bin, areas })
    }

    /// Moves the primitives left of the plane to the front, and gives their number. It always swaps, since a branch
    /// would be mispredicted half of the time.
    fn partition(&self, references: &mut [PrimitiveRef]) -> usize {
        let mut left = 0;
        for at in 0..references.len() {
            let is_left = self.bins.of(&references[at])[self.axis] < self.bin as i32;
            references.swap(left, at);
            left += usize::from(is_left);
        }
        left
    }
}
