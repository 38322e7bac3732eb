//! Stack-based traversal of one BVH: finds the leaves that a ray passes through, near ones first.
//!
//! The order of a node's children depends only on the ray. So a suspended traversal can resume after any leaf without
//! its stack: it climbs the parent links, and at each node takes the children that come after the one it has left.

use super::Fault;
use super::layout::Floats;
use super::layout::MAX_SAH_DEPTH;
use super::layout::{Bvh, BvhNode, LEAF, LeafHeader, ROOT, WIDTH};
use crate::memory::span::ByteSpan;
use crate::simd::MinMaxOr;
use fearless_simd::{f32x8, prelude::*, u32x8};
use std::mem::offset_of;

const STACK_LEN: usize = 256;
// Below the SAH's depth, eleven evenly split levels hold more primitives than a structure can have.
const _: () = assert!((MAX_SAH_DEPTH + 12) * (WIDTH - 1) < STACK_LEN);

/// The children that are yet to be visited, the nearest last. Each entry has a sort key in its high half and a link in
/// its low half.
pub type TraversalStack = [u64; STACK_LEN];

/// The cache lines of a node, and about those of a leaf.
const NODE_CACHE_LINES: usize = size_of::<BvhNode>() / 64;

/// A child's *sort key* is the bits of the ray's entry distance, with these low bits replaced by the child's number.
const CHILD_BITS: u32 = WIDTH as u32 - 1;
/// Widens the slabs by more than the rounding error of their distances, which keeps the box test conservative.
const MARGIN: f32 = 4.0 * f32::EPSILON;

/// A ray in the coordinates of one BVH. It is finite, and its direction is not zero.
#[derive(Clone, Copy)]
pub struct LocalRay {
    pub origin: [f32; 3],
    pub direction: [f32; 3],
    pub reciprocal: [f32; 3],
}

impl LocalRay {
    #[inline(always)]
    pub fn new(origin: [f32; 3], direction: [f32; 3]) -> Option<Self> {
        let ([x, y, z], [u, v, w]) = (origin, direction);
        let is_finite = (x * 0.0 + y * 0.0 + z * 0.0) + (u * 0.0 + v * 0.0 + w * 0.0) == 0.0;
        let ray = Self { origin, direction, reciprocal: [1.0 / u, 1.0 / v, 1.0 / w] };
        if is_finite && direction != [0.0; 3] { Some(ray) } else { None }
    }
}

/// The constants of the slab test along one axis.
#[derive(Clone, Copy)]
struct SlabAxis<S: Simd> {
    origin: f32x8<S>,
    near_scale: f32x8<S>,
    far_scale: f32x8<S>,
    /// The offset in a node of the planes that the ray meets first.
    near_sides: usize,
}

impl<S: Simd> SlabAxis<S> {
    #[inline(always)]
    fn new(simd: S, ray: &LocalRay, axis: usize) -> Self {
        let reciprocal = ray.reciprocal[axis];
        Self {
            origin: f32x8::splat(simd, ray.origin[axis]),
            near_scale: f32x8::splat(simd, reciprocal * (1.0 - MARGIN)),
            far_scale: f32x8::splat(simd, reciprocal * (1.0 + MARGIN)),
            near_sides: (2 * axis + usize::from(reciprocal.is_sign_negative())) * size_of::<Floats>(),
        }
    }
}

pub struct Traversal<'a, S: Simd> {
    bytes: ByteSpan<'a>,
    axes: [SlabAxis<S>; 3],
    near: f32x8<S>,
    stack: &'a mut TraversalStack,
    len: usize,
    /// The link of the node or leaf to climb from when the stack is empty. At the root, the traversal is over.
    finished: u32,
    /// The node tests that remain. No node is tested twice, so running out means that a damaged tree has a cycle.
    tests_left: u32,
}

impl<'a, S: Simd> Traversal<'a, S> {
    /// Starts at the root, or after the leaf at an offset. `near` is positive or zero.
    #[inline(always)]
    pub fn new(
        simd: S,
        tree: Bvh<'a>,
        ray: &LocalRay,
        near: f32,
        stack: &'a mut TraversalStack,
        after: Option<u32>,
    ) -> Self {
        stack[0] = ROOT.into();
        let (len, finished) = if let Some(leaf) = after { (0, leaf | LEAF) } else { (1, ROOT) };
        let axes = [SlabAxis::new(simd, ray, 0), SlabAxis::new(simd, ray, 1), SlabAxis::new(simd, ray, 2)];
        Self { bytes: tree.bytes, axes, near: f32x8::splat(simd, near), stack, len, finished, tests_left: tree.nodes }
    }

    /// The offset of the next leaf that starts within the distance `far`.
    #[inline(always)]
    pub fn next_leaf(&mut self, far: f32) -> Result<Option<u32>, Fault> {
        loop {
            if self.len == 0 {
                if self.finished == ROOT {
                    return Ok(None);
                }
                self.climb(far)?;
                continue;
            }
            let entry = self.pop();
            if (entry >> 32) as u32 & !CHILD_BITS > far.to_bits() {
                continue;
            }
            let mut child = entry as u32;
            loop {
                if child & LEAF != 0 {
                    self.bytes.prefetch(child as usize, NODE_CACHE_LINES + 1);
                    return Ok(Some(child - LEAF));
                }
                let (node, hits, keys) = self.test_node(child, far)?;
                if hits == 0 {
                    break;
                }
                let (first, rest) = (hits.trailing_zeros(), hits & (hits - 1));
                child = if rest == 0 {
                    link(node, first)
                } else if rest & (rest - 1) == 0 {
                    let (a, b) = (entry_of(node, &keys, first), entry_of(node, &keys, rest.trailing_zeros()));
                    self.stack[self.len % STACK_LEN] = a.max(b);
                    self.bytes.prefetch(a.max(b) as u32 as usize, NODE_CACHE_LINES);
                    self.len += 1;
                    a.min(b) as u32
                } else {
                    self.push_in_order(node, hits, &keys);
                    self.pop() as u32
                };
            }
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> u64 {
        self.len -= 1;
        self.stack[self.len % STACK_LEN]
    }

    /// The slab test of a node's eight boxes. Gives the node, a bit for each child that is hit, and the children's sort
    /// keys.
    #[inline(always)]
    fn test_node(&mut self, offset: u32, far: f32) -> Result<(ByteSpan<'a>, u32, [u32; WIDTH]), Fault> {
        self.tests_left = self.tests_left.checked_sub(1).ok_or(Fault::Damaged)?;
        let node = self.bytes.part(offset as usize, size_of::<BvhNode>()).ok_or(Fault::Damaged)?;
        node.prefetch(offset_of!(BvhNode, children), 1);
        let simd = self.near.simd;
        let (mut enters, mut leaves) = (self.near, f32x8::splat(simd, far));
        for SlabAxis { origin, near_scale, far_scale, near_sides } in self.axes {
            let [near, far] = [near_sides, near_sides ^ size_of::<Floats>()];
            // A ray that lies in a box's plane gives a NaN, which leaves the interval as it is.
            enters = ((f32x8::load_array(simd, node.get_or_zero(near)) - origin) * near_scale).max_or(enters);
            leaves = ((f32x8::load_array(simd, node.get_or_zero(far)) - origin) * far_scale).min_or(leaves);
        }
        let keys = enters.bitcast::<u32x8<S>>() & !CHILD_BITS | u32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]);
        Ok((node, enters.simd_le(leaves).to_bitmask() as u32, keys.into()))
    }

    /// Pushes the children that were hit, the nearest on top. Each one's rank is the number of lower keys, so sorting
    /// takes no branch.
    #[inline(always)]
    fn push_in_order(&mut self, node: ByteSpan, hits: u32, keys: &[u32; WIDTH]) {
        self.len += hits.count_ones() as usize;
        let mut rest = hits;
        while rest != 0 {
            let number = rest.trailing_zeros();
            let nearer = hits & !later_or_same(self.near.simd, keys, number);
            self.stack[(self.len - 1 - nearer.count_ones() as usize) % STACK_LEN] = entry_of(node, keys, number);
            self.bytes.prefetch(link(node, number) as usize, NODE_CACHE_LINES);
            rest &= rest - 1;
        }
    }

    /// Moves up to the parent of the finished subtree, and pushes the siblings that come after it.
    #[inline(always)]
    fn climb(&mut self, far: f32) -> Result<(), Fault> {
        let field =
            if self.finished & LEAF == 0 { offset_of!(BvhNode, parent) } else { offset_of!(LeafHeader, parent) };
        let parent = self.bytes.get_or_zero((self.finished & !LEAF) as usize + field);
        let (node, hits, keys) = self.test_node(parent, far)?;
        let own = (0..WIDTH as u32).find(|&number| link(node, number) == self.finished).ok_or(Fault::Damaged)?;
        self.push_in_order(node, hits & later_or_same(self.near.simd, &keys, own) & !(1 << own), &keys);
        self.finished = parent;
        Ok(())
    }
}

/// A bit for each child whose key is at least that of child `number`. Keys of hit children are not negative, so they
/// compare as floats.
#[inline(always)]
fn later_or_same<S: Simd>(simd: S, keys: &[u32; WIDTH], number: u32) -> u32 {
    f32x8::splat(simd, f32::from_bits(keys[(number & CHILD_BITS) as usize]))
        .simd_le(f32x8::load_array(simd, bytemuck::cast(*keys)))
        .to_bitmask() as u32
}

#[inline(always)]
fn link(node: ByteSpan, number: u32) -> u32 {
    node.get_or_zero(offset_of!(BvhNode, children) + (number & CHILD_BITS) as usize * size_of::<u32>())
}

#[inline(always)]
fn entry_of(node: ByteSpan, keys: &[u32; WIDTH], number: u32) -> u64 {
    u64::from(keys[(number & CHILD_BITS) as usize]) << 32 | u64::from(link(node, number))
}
