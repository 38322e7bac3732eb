//! Stack-based traversal of one BVH: finds the leaves that the rays of a packet pass through.
//!
//! This is the hybrid traversal of Benthin et al., "Combining Single and Packet-Ray Tracing for Arbitrary Ray
//! Distributions on the Intel MIC Architecture". While many rays visit a node, they are tested together against each
//! child that a frustum around them hits. Where few are left, each goes through the subtree alone, and is tested
//! against all eight children at once.
//!
//! Both ways round alike, and take a node's children in the [order](ChildOrders) that it stores for the ray's class. So
//! a ray visits the same leaves in the same order, whatever other rays its packet has. A suspended traversal can also
//! resume after any leaf without its stack: it climbs the parent links, and at each node takes the children that come
//! after the one it has left.

use super::Fault;
use super::layout::{Bvh, BvhNode, ChildOrders, LEAF, LeafHeader, MAX_SAH_DEPTH, ROOT, WIDTH};
use super::packet::{LANES, Lanes, LocalRays, PerRay};
use super::slabs::{Slabs, test_packet};
use crate::memory::span::ByteSpan;
use crate::simd::{bits, permute_words};
use bytemuck::Zeroable;
use fearless_simd::{f32x8, f32x16, i32x8, i32x16, mask32x16, prelude::*};
use std::mem::offset_of;

const STACK_LEN: usize = 256;
// Below the SAH's depth, eleven evenly split levels hold more primitives than a structure can have.
const _: () = assert!((MAX_SAH_DEPTH + 12) * (WIDTH - 1) + ChildOrders::CLASSES + WIDTH < STACK_LEN);

/// Fewer rays than this go through a subtree one by one.
const MIN_PACKET_RAYS: u32 = 4;
/// A smaller tree does not repay the making of a frustum.
const MIN_FRUSTUM_NODES: u32 = 5;

const PLACES: [i32; WIDTH] = [0, 1, 2, 3, 4, 5, 6, 7];

const NODE_CACHE_LINES: usize = size_of::<BvhNode>() / 64;
const LEAF_CACHE_LINES: usize = 6;

/// The children that are yet to be visited, the next one last, with the distances at which the rays enter them.
#[repr(C, align(64))]
#[derive(Clone, Copy, Zeroable)]
pub struct TraversalStacks {
    packet_distances: [PerRay<f32>; STACK_LEN],
    packet_children: [(u32, Lanes); STACK_LEN],
    single_distances: [f32; STACK_LEN],
    single_links: [u32; STACK_LEN],
}

/// What changes about a packet as its rays find hits.
pub struct Intervals {
    /// Positive or zero.
    pub near: PerRay<f32>,
    /// Finite, since an infinite end would hit boxes that a ray passes parallel to.
    pub far: PerRay<f32>,
    /// The rays that are neither suspended nor finished.
    pub active: Lanes,
}

pub struct Traversal<'a, S: Simd> {
    bytes: ByteSpan<'a>,
    rays: &'a LocalRays<S>,
    /// Each ray's class in [`ChildOrders`].
    classes: PerRay<i32>,
    octants: PerRay<i32>,
    /// Spares a packet the tests of most children.
    frustum: Option<Slabs<S>>,
    stacks: &'a mut TraversalStacks,
    packet_len: usize,
    /// The rays that are yet to go alone through the subtree at `subtree`.
    waiting: Lanes,
    subtree: u32,
    /// The ray that goes alone now.
    single: usize,
    single_len: usize,
    /// The link of the node or leaf that it climbs from when its stack is empty. At the root, it does not.
    finished: u32,
    /// The node tests that remain. No ray tests a node twice, so running out means that a damaged tree has a cycle.
    tests_left: u32,
}

impl<'a, S: Simd> Traversal<'a, S> {
    /// Starts `lanes` at the root. Or one ray starts `after` the leaf at an offset. The rays of `any_order` end at
    /// their first hit.
    #[inline(always)]
    pub fn new(
        tree: Bvh<'a>,
        rays: &'a LocalRays<S>,
        [mut lanes, any_order]: [Lanes; 2],
        stacks: &'a mut TraversalStacks,
        after: Option<u32>,
    ) -> Self {
        let simd = rays.origin[0].simd;
        let ([x, y, z], zero) = (rays.backward, i32x16::splat(simd, 0));
        let octants = x.select(zero + 1, zero) | y.select(zero + 2, zero) | z.select(zero + 4, zero);
        let classes = mask32x16::from_bitmask(simd, any_order.into()).select(zero + ChildOrders::ANY as i32, octants);
        let mut frustum = None;
        if lanes.count_ones() >= MIN_PACKET_RAYS && tree.nodes >= MIN_FRUSTUM_NODES {
            frustum = Some(Slabs::around(rays, lanes));
        }
        let (single, mut packet_len) = (lanes.trailing_zeros() as usize, 0);
        while lanes != 0 && after.is_none() {
            let alike = classes.simd_eq(classes[lanes.trailing_zeros() as usize % LANES]).to_bitmask() as Lanes;
            stacks.packet_children[packet_len % STACK_LEN] = (ROOT, lanes & alike);
            stacks.packet_distances[packet_len % STACK_LEN] = [0.0; LANES];
            (packet_len, lanes) = (packet_len + 1, lanes & !alike);
        }
        Self {
            bytes: tree.bytes,
            rays,
            classes: classes.into(),
            octants: octants.into(),
            frustum,
            stacks,
            packet_len,
            waiting: 0,
            subtree: ROOT,
            single,
            single_len: 0,
            finished: after.map_or(ROOT, |leaf| leaf | LEAF),
            tests_left: tree.nodes * LANES as u32,
        }
    }

    /// The offset of the next leaf, and the rays that enter it within their intervals.
    #[inline(always)]
    pub fn next_leaf(&mut self, intervals: &Intervals) -> Result<Option<(u32, Lanes)>, Fault> {
        let simd = self.rays.origin[0].simd;
        loop {
            let single = self.single % LANES;
            if (self.single_len != 0 || self.finished != ROOT)
                && intervals.active >> single & 1 != 0
                && let Some(leaf) = self.next_leaf_alone(intervals.near[single], intervals.far[single])?
            {
                return Ok(Some((leaf, 1 << single)));
            }
            (self.single_len, self.finished) = (0, ROOT);
            while self.waiting == 0 {
                let Some(top) = self.packet_len.checked_sub(1) else { return Ok(None) };
                let (link, lanes) = self.stacks.packet_children[top % STACK_LEN];
                let distances = f32x16::load_array(simd, self.stacks.packet_distances[top % STACK_LEN]);
                let are_near = distances.simd_le(f32x16::load_array(simd, intervals.far)).to_bitmask() as Lanes;
                let lanes = lanes & are_near & intervals.active;
                self.packet_len = top;
                if link & LEAF != 0 && lanes != 0 {
                    return Ok(Some((link - LEAF, lanes)));
                } else if lanes.count_ones() >= MIN_PACKET_RAYS {
                    self.visit_together(link, lanes, intervals)?;
                } else {
                    (self.waiting, self.subtree) = (lanes, link);
                }
            }
            (self.single, self.single_len) = (self.waiting.trailing_zeros() as usize, 1);
            (self.stacks.single_links[0], self.stacks.single_distances[0]) = (self.subtree, 0.0);
            self.waiting &= self.waiting - 1;
        }
    }

    #[inline(always)]
    fn node(&mut self, offset: u32) -> Result<ByteSpan<'a>, Fault> {
        self.tests_left = self.tests_left.checked_sub(1).ok_or(Fault::Damaged)?;
        self.bytes.part(offset as usize, size_of::<BvhNode>()).ok_or(Fault::Damaged)
    }

    /// A node's children in the order for a ray's class, the last first: their numbers in the low bits, and their
    /// links.
    #[inline(always)]
    fn in_order(&self, node: ByteSpan, lane: usize) -> (i32x8<S>, i32x8<S>) {
        let (simd, class) = (self.rays.origin[0].simd, (self.classes[lane % LANES] as usize).min(ChildOrders::ANY));
        let order = ChildOrders::decode(node.get_or_zero(offset_of!(BvhNode, orders) + ChildOrders::offset(class)));
        let shifts = i32x8::load_array(simd, PLACES) * ChildOrders::CHILD_BITS as i32;
        let order = i32x8::splat(simd, order as i32) >> shifts;
        (order, permute_words(i32x8::load_array(simd, node.get_or_zero(offset_of!(BvhNode, children))), order))
    }

    /// Tests rays of one class against each child of a node, and pushes those that any of them hit.
    #[inline(always)]
    fn visit_together(&mut self, offset: u32, lanes: Lanes, intervals: &Intervals) -> Result<(), Fault> {
        let (node, simd) = (self.node(offset)?, self.rays.origin[0].simd);
        if self.packet_len > STACK_LEN - WIDTH {
            return Err(Fault::Damaged);
        }
        let in_frustum = match &self.frustum {
            Some(frustum) => frustum.test(node).0,
            None => f32x8::splat(simd, 0.0),
        };
        let (order, links) = self.in_order(node, lanes.trailing_zeros() as usize);
        let in_frustum: f32x8<S> = permute_words(in_frustum.bitcast(), order).bitcast();
        let interval = [f32x16::load_array(simd, intervals.near), f32x16::load_array(simd, intervals.far)];
        let mut len = self.packet_len;
        for place in bits((in_frustum.simd_lt(f32::INFINITY) & links.simd_ne(0)).to_bitmask() as u32) {
            let (child, link) = (order[place % WIDTH] as usize % WIDTH, links[place % WIDTH] as u32);
            let (distances, hits) = test_packet(self.rays, interval, node, child);
            self.stacks.packet_children[len % STACK_LEN] = (link, hits & lanes);
            self.stacks.packet_distances[len % STACK_LEN] = distances.into();
            self.bytes.prefetch(link as usize, NODE_CACHE_LINES);
            len += usize::from(hits & lanes != 0);
        }
        self.packet_len = len;
        Ok(())
    }

    /// The next leaf of the ray that goes alone.
    #[inline(always)]
    fn next_leaf_alone(&mut self, near: f32, far: f32) -> Result<Option<u32>, Fault> {
        let single = self.single % LANES;
        let ray = Slabs::of_ray(self.rays, single, self.octants[single] as usize, [near, far]);
        loop {
            let Some(top) = self.single_len.checked_sub(1) else {
                if self.finished == ROOT {
                    return Ok(None);
                }
                self.climb(&ray)?;
                continue;
            };
            self.single_len = top;
            if self.stacks.single_distances[top % STACK_LEN] > far {
                continue;
            }
            let mut child = self.stacks.single_links[top % STACK_LEN];
            loop {
                self.bytes.prefetch(child as usize, LEAF_CACHE_LINES);
                if child & LEAF != 0 {
                    return Ok(Some(child - LEAF));
                }
                let node = self.node(child)?;
                let (distances, hits) = ray.test(node);
                if hits == 0 {
                    break;
                } else if hits & (hits - 1) != 0 {
                    self.push_in_order(node, distances, None)?;
                    break;
                }
                child = link(node, hits.trailing_zeros() as usize);
            }
        }
    }

    /// Pushes the children whose distances are not infinite: all, or those that come after the one with a link.
    #[inline(always)]
    fn push_in_order(&mut self, node: ByteSpan, distances: f32x8<S>, after: Option<u32>) -> Result<(), Fault> {
        let (simd, len) = (distances.simd, self.single_len);
        if len > STACK_LEN - WIDTH {
            return Err(Fault::Damaged);
        }
        let (order, links) = self.in_order(node, self.single);
        let distances: f32x8<S> = permute_words(distances.bitcast(), order).bitcast();
        let mut are_pushed = distances.simd_lt(f32::INFINITY);
        if let Some(own) = after {
            let own = bits(links.simd_eq(own as i32).to_bitmask() as u32).next().ok_or(Fault::Damaged)?;
            are_pushed &= i32x8::load_array(simd, PLACES).simd_lt(own as i32);
        }
        distances.compress(are_pushed).store_slice(&mut self.stacks.single_distances[len..len + WIDTH]);
        links.compress(are_pushed).cast_unsigned().store_slice(&mut self.stacks.single_links[len..len + WIDTH]);
        self.single_len += are_pushed.to_bitmask().count_ones() as usize;
        let second = self.stacks.single_links[self.single_len.wrapping_sub(2) % STACK_LEN];
        self.bytes.prefetch(second as usize, NODE_CACHE_LINES);
        Ok(())
    }

    /// Moves up to the parent of the finished subtree, and pushes the siblings that come after it.
    #[inline(always)]
    fn climb(&mut self, ray: &Slabs<S>) -> Result<(), Fault> {
        let own = self.finished;
        let field = if own & LEAF == 0 { offset_of!(BvhNode, parent) } else { offset_of!(LeafHeader, parent) };
        self.finished = self.bytes.get_or_zero((own & !LEAF) as usize + field);
        let node = self.node(self.finished)?;
        self.push_in_order(node, ray.test(node).0, Some(own))
    }
}

#[inline(always)]
fn link(node: ByteSpan, child: usize) -> u32 {
    node.get_or_zero(offset_of!(BvhNode, children) + child % WIDTH * size_of::<u32>())
}
