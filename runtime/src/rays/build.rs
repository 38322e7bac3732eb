//! Building a structure: first its shape, a level at a time with the nodes of a level in parallel, and then its
//! contents, just as an update writes them.

use super::geometry::{Geometry, Source};
use super::layout::{Header, Id, LEAF, Leaf, MAX_PRIMITIVES, Node, PADDING, Shape, Tree, WIDTH};
use super::split::{Reference, Split};
use super::{Fault, bounds::Bounds, fit::fit};
use crate::fallible::{TryGrow, try_collect};
use crate::span::Span;
use crate::{Dispatcher, Memory, OutOfMemory};
use bytemuck::Zeroable;
use smallvec::SmallVec;
use tachylite::abi;

/// How many primitives one thread reads at a time.
const CHUNK: usize = 1024;
/// Roughly what reading a primitive, or sorting it into a node's children, takes.
pub(super) const PRIMITIVE_NANOS: u64 = 20;

/// A build or an update of one acceleration structure.
#[derive(Clone, Debug)]
pub struct Build {
    /// What the structure is made of. Geometries of another shape are left out.
    pub shape: Shape,
    /// The geometries, in order of their numbers.
    pub geometries: Vec<Geometry>,
    /// For an update, the structure that has the same primitives in other places. It may be the destination.
    pub source: Option<abi::Buffer>,
    /// At least [`structure_bytes`], or for an update the size of the source.
    pub destination: abi::Buffer,
}

/// The most that a structure of so many primitives can take.
pub fn structure_bytes(shape: Shape, primitives: u64) -> u64 {
    let primitives = primitives.min(MAX_PRIMITIVES) as usize;
    // A size query must cover any build of fewer primitives too, which the heuristic might still divide.
    let bytes = bytes_with(Split::SurfaceArea, shape, primitives).min(Memory::MAX_LEN);
    bytes.max(bytes_with(Split::Dense, shape, primitives)) as u64
}

/// The most that a structure can take if its primitives are divided in one way.
fn bytes_with(split: Split, shape: Shape, primitives: usize) -> usize {
    let capacity = shape.leaf_capacity();
    let (nodes, leaves) = match split {
        Split::SurfaceArea => {
            // A node that is not full has only leaves, and more primitives than one leaf holds. That bounds their
            // number, and the full nodes above them have seven children more than they add.
            let partial = primitives / (capacity + 1);
            (1 + (primitives + (WIDTH - 1).saturating_sub(capacity) * partial) / (WIDTH - 1), primitives)
        }
        Split::Dense => {
            // Each level has at most one node that is not full.
            let leaves = primitives.div_ceil(capacity);
            (leaves / (WIDTH - 1) + 1 + leaves.max(1).ilog(WIDTH) as usize, leaves)
        }
    };
    Tree::node_offset(nodes) + leaves * size_of::<Leaf>() + primitives * shape.primitive_bytes() + PADDING
}

/// A node whose place is not yet known.
struct Branch<'a> {
    parent: usize,
    children: SmallVec<[Child<'a>; WIDTH]>,
}

enum Child<'a> {
    Branch(usize),
    Leaf(&'a [Reference]),
}

impl Build {
    /// Carries it out, with the dispatcher's threads and its table of allocations.
    ///
    /// # Safety
    /// The source, the destination and that table must be valid.
    pub unsafe fn run(&self, dispatcher: &Dispatcher) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        let (addresses, source, destination) =
            unsafe { (dispatcher.addresses(), self.source.map(|it| Span::new(it)), Span::new(self.destination)) };
        let sources = try_collect(self.geometries.iter().map(|geometry| geometry.source(addresses)))?;
        match source {
            Some(source) => {
                let tree = Tree::open(source).ok_or(Fault::NotAStructure)?;
                destination.copy_from(tree.bytes).ok_or(Fault::TooSmall(tree.bytes.len() as u64))?;
            }
            None => {
                let mut references = self.references(&sources, destination, dispatcher)?;
                let always_fits = bytes_with(Split::SurfaceArea, self.shape, references.len()) <= Memory::MAX_LEN;
                let split = if always_fits { Split::SurfaceArea } else { Split::Dense };
                write(&grow(&mut references, self.shape, split, dispatcher)?, self.shape, destination)?;
            }
        }
        fit(Tree::open(destination).ok_or(Fault::Damaged)?, &sources, dispatcher)
    }

    /// The active primitives, in order.
    fn references(&self, sources: &[Source], room: Span, dispatcher: &Dispatcher) -> Result<Vec<Reference>, Fault> {
        let used = || (0..).zip(&self.geometries).filter(|(_, geometry)| geometry.shape() == self.shape);
        let total: u64 = used().map(|(_, geometry)| u64::from(geometry.range.count)).sum();
        // An indirect build may have any count, and must not get to ask for that much memory.
        if total * self.shape.primitive_bytes() as u64 > room.len() as u64 {
            return Err(Fault::TooSmall(structure_bytes(self.shape, total)));
        }
        let mut references = Vec::new();
        references.try_grow(total as usize)?;
        for (number, geometry) in used() {
            let id = |primitive| Id::new(number, geometry.is_opaque, primitive);
            references.extend((0..geometry.range.count).map(|at| Reference { bounds: Bounds::EMPTY, id: id(at) }));
        }
        let read = |chunk: &mut [Reference]| {
            chunk.iter_mut().try_for_each(|Reference { bounds, id }| {
                let primitive = sources[id.geometry() as usize].primitive(id.primitive)?;
                *bounds = primitive.map_or(Bounds::EMPTY, |(_, bounds)| bounds);
                Ok(())
            })
        };
        let nanos = CHUNK as u64 * PRIMITIVE_NANOS;
        dispatcher.map(references.chunks_mut(CHUNK), nanos, read)?.into_iter().collect::<Result<(), Fault>>()?;
        references.retain(|reference| reference.bounds.low.to_array()[0].is_finite());
        Ok(references)
    }
}

/// The nodes, level by level.
fn grow<'a>(
    references: &'a mut [Reference],
    shape: Shape,
    split: Split,
    dispatcher: &Dispatcher,
) -> Result<Vec<Branch<'a>>, OutOfMemory> {
    let mut branches = vec![Branch { parent: 0, children: SmallVec::new() }];
    let (mut level, mut depth) = (vec![references], 0);
    while !level.is_empty() {
        let first = branches.len() - level.len();
        let nanos = level.iter().map(|run| run.len() as u64 * PRIMITIVE_NANOS).sum::<u64>() / level.len() as u64;
        let divided =
            dispatcher.map(std::mem::take(&mut level), nanos, |run| split.divide(run, shape.leaf_capacity(), depth))?;
        for (parent, runs) in (first..).zip(divided) {
            for run in runs {
                let child = if run.len() <= shape.leaf_capacity() {
                    Child::Leaf(run)
                } else {
                    level.try_push(run)?;
                    branches.try_push(Branch { parent, children: SmallVec::new() })?;
                    Child::Branch(branches.len() - 1)
                };
                branches[parent].children.push(child);
            }
        }
        depth += 1;
    }
    Ok(branches)
}

/// Writes the header, the links and the ids.
fn write(branches: &[Branch], shape: Shape, destination: Span) -> Result<(), Fault> {
    let (mut end, mut leaves) = (Tree::node_offset(branches.len()), 0);
    for (index, branch) in branches.iter().enumerate() {
        let offset = Tree::node_offset(index);
        let mut node = Node { parent: Tree::node_offset(branch.parent) as u32, ..Node::zeroed() };
        for (link, child) in node.children.iter_mut().zip(&branch.children) {
            *link = match *child {
                Child::Branch(index) => Tree::node_offset(index) as u32,
                Child::Leaf(references) => {
                    let (leaf, link) = (destination.skip(end), end as u32 | LEAF);
                    leaf.set(0, Leaf { parent: offset as u32, count: references.len() as u32 });
                    references.iter().enumerate().for_each(|(at, reference)| leaf.set(Leaf::id(at), reference.id));
                    (end, leaves) = (end + shape.leaf_bytes(references.len()), leaves + 1);
                    link
                }
            };
        }
        destination.set(offset, node);
    }
    destination.part(end, PADDING).ok_or(Fault::TooSmall((end + PADDING) as u64))?.set(0, [0u8; PADDING]);
    destination.set(0, Header::new(shape, (end + PADDING) as u32, branches.len() as u32, leaves));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rays::{MAX_INSTANCES, bounds::vector};
    use crate::{Cancellation, Workers};

    #[test]
    fn the_most_instances_fit_in_an_allocation_and_sizes_never_fall() {
        assert!(structure_bytes(Shape::Instances, MAX_INSTANCES) <= Memory::MAX_LEN as u64);
        for shape in [Shape::Triangles, Shape::Boxes, Shape::Instances] {
            assert!((0..600).map(|millions| structure_bytes(shape, millions * 1_000_000)).is_sorted());
        }
    }

    #[test]
    fn a_dense_tree_has_each_primitive_once_and_keeps_to_its_bound() {
        let dispatcher = Dispatcher::new(Workers::new(1).into(), Cancellation::default());
        let mut random = fastrand::Rng::with_seed(1);
        for shape in [Shape::Triangles, Shape::Instances] {
            for count in (0..80).chain([511, 512, 513, 585, 4097, 4681]) {
                let reference = |primitive| {
                    let point = vector([(); 3].map(|()| random.u8(..20).into()));
                    Reference { bounds: Bounds { low: point, high: point }, id: Id::new(0, true, primitive) }
                };
                let mut references: Vec<_> = (0..count).map(reference).collect();
                let branches = grow(&mut references, shape, Split::Dense, &dispatcher).unwrap();
                let leaves = branches.iter().flat_map(|branch| &branch.children).flat_map(|child| match *child {
                    Child::Leaf(references) => references,
                    Child::Branch(_) => &[],
                });
                let mut found: Vec<_> = leaves.map(|reference| reference.id.primitive).collect();
                found.sort_unstable();
                assert!(found.into_iter().eq(0..count));

                let bound = bytes_with(Split::Dense, shape, count as usize);
                let memory = Memory::new(bound).unwrap();
                // SAFETY: the memory outlives the span.
                assert_eq!(write(&branches, shape, unsafe { Span::new(memory.record()) }), Ok(()), "{count}");
            }
        }
    }
}
