//! Building a structure: first its shape, a level at a time with the nodes of a level in parallel, and then its
//! contents, just as an update writes them.

use super::geometry::{Geometry, Source};
use super::layout::{Header, Id, LEAF, Leaf, MOST_PRIMITIVES, Node, PADDING, Shape, Tree, WIDTH};
use super::split::{Reference, divide};
use super::{Fault, bounds::Bounds, fit::fit};
use crate::Dispatcher;
use crate::span::Span;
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
    // A node that is not full has only leaves, and more primitives than one leaf holds. That bounds their number, and
    // the full nodes above them have seven children more than they add.
    let primitives = primitives.min(MOST_PRIMITIVES) as usize;
    let partial = primitives / (shape.leaf_capacity() + 1);
    let nodes = 1 + (primitives + (WIDTH - 1).saturating_sub(shape.leaf_capacity()) * partial) / (WIDTH - 1);
    (Tree::node_offset(nodes) + primitives * shape.leaf_bytes(1) + PADDING) as u64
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
        let sources: Vec<Source> = self.geometries.iter().map(|geometry| geometry.source(addresses)).collect();
        match source {
            Some(source) => {
                let tree = Tree::open(source).ok_or(Fault::NotAStructure)?;
                destination.copy_from(tree.bytes).ok_or(Fault::TooSmall(tree.bytes.len() as u64))?;
            }
            None => {
                let mut references = self.references(&sources, destination, dispatcher)?;
                write(&grow(&mut references, self.shape, dispatcher), self.shape, destination)?;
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
        references.try_reserve_exact(total as usize).map_err(|_| Fault::OutOfMemory)?;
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
        dispatcher
            .map(references.chunks_mut(CHUNK).collect(), nanos, read)
            .into_iter()
            .collect::<Result<(), Fault>>()?;
        references.retain(|reference| reference.bounds.low.to_array()[0].is_finite());
        Ok(references)
    }
}

/// The nodes, level by level.
fn grow<'a>(references: &'a mut [Reference], shape: Shape, dispatcher: &Dispatcher) -> Vec<Branch<'a>> {
    let mut branches = vec![Branch { parent: 0, children: SmallVec::new() }];
    let (mut level, mut depth) = (vec![references], 0);
    while !level.is_empty() {
        let first = branches.len() - level.len();
        let nanos = level.iter().map(|run| run.len() as u64 * PRIMITIVE_NANOS).sum::<u64>() / level.len() as u64;
        let divided =
            dispatcher.map(std::mem::take(&mut level), nanos, |run| divide(run, shape.leaf_capacity(), depth));
        for (parent, runs) in (first..).zip(divided) {
            for run in runs {
                let child = if run.len() <= shape.leaf_capacity() {
                    Child::Leaf(run)
                } else {
                    level.push(run);
                    branches.push(Branch { parent, children: SmallVec::new() });
                    Child::Branch(branches.len() - 1)
                };
                branches[parent].children.push(child);
            }
        }
        depth += 1;
    }
    branches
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
