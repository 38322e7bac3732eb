//! Finds the leaves of one tree that a ray passes through, near ones first.
//!
//! The order of a node's children depends only on the ray. So a walk can start after any leaf: it climbs from there,
//! and at each node takes the children that come after the one it has left.

use super::Fault;
use super::lanes::{Floats, Lanes};
use super::layout::{LEAF, Leaf, Node, ROOT, Tree, WIDTH};
use super::split::DEEPEST_UNEVEN;
use crate::span::Span;
use std::mem::offset_of;

const STACK_LEN: usize = 256;
// Eleven even levels hold more primitives than a structure can.
const _: () = assert!((DEEPEST_UNEVEN + 12) * (WIDTH - 1) < STACK_LEN);

/// Children that are yet to be visited, the nearest last. Each has its key in the high half.
pub type Stack = [u64; STACK_LEN];

/// The cache lines of a node, and about those of a leaf.
const LINES: usize = size_of::<Node>() / 64;

/// A child's *key* is the bits of the distance at which the ray enters it, with its number in place of these.
const NUMBER: u32 = WIDTH as u32 - 1;
/// Makes a box thicker by more than the rounding of the distances to its sides.
const MARGIN: f32 = 4.0 * f32::EPSILON;

/// A ray in the space of one tree. It is finite and has a direction.
#[derive(Clone, Copy)]
pub struct Line {
    pub origin: [f32; 3],
    pub direction: [f32; 3],
    pub reciprocal: [f32; 3],
}

impl Line {
    #[inline(always)]
    pub fn new(origin: [f32; 3], direction: [f32; 3]) -> Option<Self> {
        let ([x, y, z], [u, v, w]) = (origin, direction);
        let is_finite = (x * 0.0 + y * 0.0 + z * 0.0) + (u * 0.0 + v * 0.0 + w * 0.0) == 0.0;
        let line = Self { origin, direction, reciprocal: [1.0 / u, 1.0 / v, 1.0 / w] };
        if is_finite && direction != [0.0; 3] { Some(line) } else { None }
    }
}

/// A ray along one axis.
#[derive(Clone, Copy)]
struct Axis<L> {
    origin: L,
    near_scale: L,
    far_scale: L,
    /// Where in a node the sides are that the ray meets first.
    near_sides: usize,
}

impl<L: Lanes> Axis<L> {
    #[inline(always)]
    fn new(line: &Line, axis: usize) -> Self {
        let reciprocal = line.reciprocal[axis];
        Self {
            origin: L::splat(line.origin[axis]),
            near_scale: L::splat(reciprocal * (1.0 - MARGIN)),
            far_scale: L::splat(reciprocal * (1.0 + MARGIN)),
            near_sides: (2 * axis + usize::from(reciprocal.is_sign_negative())) * size_of::<Floats>(),
        }
    }
}

pub struct Walk<'a, L> {
    bytes: Span<'a>,
    axes: [Axis<L>; 3],
    near: L,
    stack: &'a mut Stack,
    len: usize,
    /// The child to climb from when the stack is empty, unless that is the root.
    left: u32,
    /// No node is tested twice, unless the tree is damaged.
    untested: u32,
}

impl<'a, L: Lanes> Walk<'a, L> {
    /// Starts at the root, or after the leaf at an offset. `near` is positive or zero.
    #[inline(always)]
    pub fn new(tree: Tree<'a>, line: &Line, near: f32, stack: &'a mut Stack, after: Option<u32>) -> Self {
        stack[0] = ROOT.into();
        let (len, left) = if let Some(leaf) = after { (0, leaf | LEAF) } else { (1, ROOT) };
        let axes = [Axis::new(line, 0), Axis::new(line, 1), Axis::new(line, 2)];
        Self { bytes: tree.bytes, axes, near: L::splat(near), stack, len, left, untested: tree.nodes }
    }

    /// The offset of the next leaf that starts within the distance `far`.
    #[inline(always)]
    pub fn next_leaf(&mut self, far: f32) -> Result<Option<u32>, Fault> {
        loop {
            if self.len == 0 {
                if self.left == ROOT {
                    return Ok(None);
                }
                self.climb(far)?;
                continue;
            }
            let entry = self.pop();
            if (entry >> 32) as u32 & !NUMBER > far.to_bits() {
                continue;
            }
            let mut child = entry as u32;
            loop {
                if child & LEAF != 0 {
                    self.bytes.prefetch(child as usize, LINES + 1);
                    return Ok(Some(child - LEAF));
                }
                let (node, hits, keys) = self.test(child, far)?;
                if hits == 0 {
                    break;
                }
                let (first, rest) = (hits.trailing_zeros(), hits & (hits - 1));
                child = if rest == 0 {
                    link(node, first)
                } else if rest & (rest - 1) == 0 {
                    let (a, b) = (entry_of(node, &keys, first), entry_of(node, &keys, rest.trailing_zeros()));
                    self.stack[self.len % STACK_LEN] = a.max(b);
                    self.bytes.prefetch(a.max(b) as u32 as usize, LINES);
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

    /// A node, a bit for each child that the ray passes through, and their keys.
    #[inline(always)]
    fn test(&mut self, offset: u32, far: f32) -> Result<(Span<'a>, u32, [u32; WIDTH]), Fault> {
        self.untested = self.untested.checked_sub(1).ok_or(Fault::Damaged)?;
        let node = self.bytes.part(offset as usize, size_of::<Node>()).ok_or(Fault::Damaged)?;
        node.prefetch(offset_of!(Node, children), 1);
        let (mut enters, mut leaves) = (self.near, L::splat(far));
        for Axis { origin, near_scale, far_scale, near_sides } in self.axes {
            let [near, far] = [near_sides, near_sides ^ size_of::<Floats>()];
            // A ray that runs within a side gives a NaN, which leaves the interval as it is.
            enters = L::new(node.get_or_zero(near)).sub(origin).mul(near_scale).max(enters);
            leaves = L::new(node.get_or_zero(far)).sub(origin).mul(far_scale).min(leaves);
        }
        let keys = enters.and(L::from_bits([!NUMBER; WIDTH])).or(L::from_bits([0, 1, 2, 3, 4, 5, 6, 7]));
        Ok((node, enters.le(leaves), bytemuck::cast(keys.floats())))
    }

    /// Each child's place follows from how many keys are less, which takes no branch on the keys.
    #[inline(always)]
    fn push_in_order(&mut self, node: Span, hits: u32, keys: &[u32; WIDTH]) {
        self.len += hits.count_ones() as usize;
        let mut rest = hits;
        while rest != 0 {
            let number = rest.trailing_zeros();
            let nearer = hits & !later_or_same::<L>(keys, number);
            self.stack[(self.len - 1 - nearer.count_ones() as usize) % STACK_LEN] = entry_of(node, keys, number);
            self.bytes.prefetch(link(node, number) as usize, LINES);
            rest &= rest - 1;
        }
    }

    #[inline(always)]
    fn climb(&mut self, far: f32) -> Result<(), Fault> {
        let field = if self.left & LEAF == 0 { offset_of!(Node, parent) } else { offset_of!(Leaf, parent) };
        let parent = self.bytes.get_or_zero((self.left & !LEAF) as usize + field);
        let (node, hits, keys) = self.test(parent, far)?;
        let own = (0..WIDTH as u32).find(|&number| link(node, number) == self.left).ok_or(Fault::Damaged)?;
        self.push_in_order(node, hits & later_or_same::<L>(&keys, own) & !(1 << own), &keys);
        self.left = parent;
        Ok(())
    }
}

/// A bit for each child whose key is at least that of one. The keys of those that are hit order as floats do.
#[inline(always)]
fn later_or_same<L: Lanes>(keys: &[u32; WIDTH], number: u32) -> u32 {
    L::splat(f32::from_bits(keys[(number & NUMBER) as usize])).le(L::from_bits(*keys))
}

#[inline(always)]
fn link(node: Span, number: u32) -> u32 {
    node.get_or_zero(offset_of!(Node, children) + (number & NUMBER) as usize * size_of::<u32>())
}

#[inline(always)]
fn entry_of(node: Span, keys: &[u32; WIDTH], number: u32) -> u64 {
    u64::from(keys[(number & NUMBER) as usize]) << 32 | u64::from(link(node, number))
}
