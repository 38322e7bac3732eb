//! Builds an acceleration structure, which is an 8-wide bounding volume hierarchy (BVH).
//!
//! The topology is built top-down, a level at a time, with the nodes of a level in parallel. A refit then fills in the
//! primitives and bounds. An update is that refit alone.

use super::geometry::{Geometry, GeometrySource};
use super::split::{PrimitiveRef, Split};
use super::{
    Fault,
    aabb::Aabb,
    refit::{PRIMITIVE_NANOS, refit},
};
use crate::bvh::layout::{
    Bvh, BvhHeader, BvhNode, GeometryType, LEAF, LeafHeader, MAX_PRIMITIVES, PADDING, PrimitiveKey, WIDTH,
};
use crate::fallible::{TryGrow, try_collect};
use crate::memory::span::ByteSpan;
use crate::tasks::graph::Plan;
use crate::{Dispatcher, Memory, OutOfMemory};
use bytemuck::Zeroable;
use smallvec::SmallVec;
use tachylite::abi;

/// How many primitives one thread reads at a time.
const CHUNK: usize = 1024;

/// A build or an update of one acceleration structure.
#[derive(Clone, Debug)]
pub struct Build {
    /// The type of the structure's primitives. Geometries of another type are left out.
    pub geometry_type: GeometryType,
    /// The geometries, in order of their numbers.
    pub geometries: Vec<Geometry>,
    /// For an update, the structure to refit. It may be the destination.
    pub source: Option<abi::Buffer>,
    /// At least [`structure_bytes`], or for an update the size of the source.
    pub destination: abi::Buffer,
}

/// An upper bound on the size of a structure with this many primitives.
pub fn structure_bytes(geometry_type: GeometryType, primitives: u64) -> u64 {
    let primitives = primitives.min(MAX_PRIMITIVES) as usize;
    // The size must cover builds of fewer primitives too, which may be small enough for the larger surface-area tree.
    let bytes = bytes_with(Split::SurfaceArea, geometry_type, primitives).min(Memory::MAX_LEN);
    bytes.max(bytes_with(Split::Dense, geometry_type, primitives)) as u64
}

/// An upper bound on the size of a structure that is built with `split`.
fn bytes_with(split: Split, geometry_type: GeometryType, primitives: usize) -> usize {
    let capacity = geometry_type.leaf_capacity();
    let (nodes, leaves) = match split {
        Split::SurfaceArea => {
            // A node that is not full has only leaves as children, and more primitives than one leaf holds, which
            // bounds the number of such nodes. Each full node turns one subtree into eight, which bounds the rest.
            let partial = primitives / (capacity + 1);
            (1 + (primitives + (WIDTH - 1).saturating_sub(capacity) * partial) / (WIDTH - 1), primitives)
        }
        Split::Dense => {
            // Each level has at most one node that is not full.
            let leaves = primitives.div_ceil(capacity);
            (leaves / (WIDTH - 1) + 1 + leaves.max(1).ilog(WIDTH) as usize, leaves)
        }
    };
    Bvh::node_offset(nodes) + leaves * size_of::<LeafHeader>() + primitives * geometry_type.primitive_bytes() + PADDING
}

/// An inner node, before it is written to the structure.
struct BuildNode<'a> {
    parent: usize,
    children: SmallVec<[Child<'a>; WIDTH]>,
}

enum Child<'a> {
    Node(usize),
    Leaf(&'a [PrimitiveRef]),
}

impl Build {
    /// Runs the build, with the dispatcher's threads and allocation table.
    ///
    /// # Safety
    /// The source, the destination and that table must be valid.
    pub unsafe fn run(&self, dispatcher: &Dispatcher) -> Result<(), Fault> {
        // SAFETY: the caller guarantees that both buffers and the allocation table are valid.
        let (addresses, source, destination) = unsafe {
            (dispatcher.addresses(), self.source.map(|it| ByteSpan::new(it)), ByteSpan::new(self.destination))
        };
        let sources = try_collect(self.geometries.iter().map(|geometry| geometry.source(addresses)))?;
        match source {
            Some(source) => {
                let tree = Bvh::open(source).ok_or(Fault::NotAStructure)?;
                destination.copy_from(tree.bytes).ok_or(Fault::TooSmall(tree.bytes.len() as u64))?;
            }
            None => {
                let mut references = self.references(&sources, destination, dispatcher)?;
                let always_fits =
                    bytes_with(Split::SurfaceArea, self.geometry_type, references.len()) <= Memory::MAX_LEN;
                let split = if always_fits { Split::SurfaceArea } else { Split::Dense };
                write(
                    &build_topology(&mut references, self.geometry_type, split, dispatcher)?,
                    self.geometry_type,
                    destination,
                )?;
            }
        }
        refit(Bvh::open(destination).ok_or(Fault::Damaged)?, &sources, dispatcher)
    }

    /// The bounds and ids of the active primitives, in order.
    fn references(
        &self,
        sources: &[GeometrySource],
        room: ByteSpan,
        dispatcher: &Dispatcher,
    ) -> Result<Vec<PrimitiveRef>, Fault> {
        let used =
            || (0..).zip(&self.geometries).filter(|(_, geometry)| geometry.geometry_type() == self.geometry_type);
        let total: u64 = used().map(|(_, geometry)| u64::from(geometry.range.count)).sum();
        // An indirect build may have any count, so check it against the destination before allocating for it.
        if total * self.geometry_type.primitive_bytes() as u64 > room.len() as u64 {
            return Err(Fault::TooSmall(structure_bytes(self.geometry_type, total)));
        }
        let mut references = Vec::new();
        references.try_grow(total as usize)?;
        for (number, geometry) in used() {
            let id = |primitive| PrimitiveKey::new(number, geometry.is_opaque, primitive);
            references.extend((0..geometry.range.count).map(|at| PrimitiveRef { bounds: Aabb::empty(), id: id(at) }));
        }
        let read = |chunk: &mut [PrimitiveRef]| {
            chunk.iter_mut().try_for_each(|PrimitiveRef { bounds, id }| {
                let primitive = sources[id.geometry() as usize].primitive(id.primitive)?;
                *bounds = primitive.map_or(Aabb::empty(), |(_, bounds)| bounds);
                Ok(())
            })
        };
        let plan = Plan::of_small_items(&"read primitives", CHUNK as u64 * PRIMITIVE_NANOS);
        dispatcher.graph.map(plan, references.chunks_mut(CHUNK), read)?.into_iter().collect::<Result<(), Fault>>()?;
        references.retain(|reference| reference.bounds.low[0].is_finite());
        Ok(references)
    }
}

/// Builds the topology, and gives the inner nodes in breadth-first order.
fn build_topology<'a>(
    references: &'a mut [PrimitiveRef],
    geometry_type: GeometryType,
    split: Split,
    dispatcher: &Dispatcher,
) -> Result<Vec<BuildNode<'a>>, OutOfMemory> {
    let mut nodes = vec![BuildNode { parent: 0, children: SmallVec::new() }];
    let (mut level, mut depth) = (vec![references], 0);
    while !level.is_empty() {
        let first = nodes.len() - level.len();
        let nanos = level.iter().map(|run| run.len() as u64 * PRIMITIVE_NANOS).sum::<u64>() / level.len() as u64;
        let divided = dispatcher.graph.map(
            Plan::of_small_items(&"split BVH nodes", nanos),
            std::mem::take(&mut level),
            |run| split.divide(run, geometry_type.leaf_capacity(), depth),
        )?;
        for (parent, runs) in (first..).zip(divided) {
            for run in runs {
                let child = if run.len() <= geometry_type.leaf_capacity() {
                    Child::Leaf(run)
                } else {
                    level.try_push(run)?;
                    nodes.try_push(BuildNode { parent, children: SmallVec::new() })?;
                    Child::Node(nodes.len() - 1)
                };
                nodes[parent].children.push(child);
            }
        }
        depth += 1;
    }
    Ok(nodes)
}

/// Writes the header, the links between nodes, and the leaves' primitive ids.
fn write(nodes: &[BuildNode], geometry_type: GeometryType, destination: ByteSpan) -> Result<(), Fault> {
    let (mut end, mut leaves) = (Bvh::node_offset(nodes.len()), 0);
    for (index, inner) in nodes.iter().enumerate() {
        let offset = Bvh::node_offset(index);
        let mut node = BvhNode { parent: Bvh::node_offset(inner.parent) as u32, ..BvhNode::zeroed() };
        for (link, child) in node.children.iter_mut().zip(&inner.children) {
            *link = match *child {
                Child::Node(index) => Bvh::node_offset(index) as u32,
                Child::Leaf(references) => {
                    let (leaf, link) = (destination.skip(end), end as u32 | LEAF);
                    leaf.set(0, LeafHeader { parent: offset as u32, count: references.len() as u32 });
                    references
                        .iter()
                        .enumerate()
                        .for_each(|(at, reference)| leaf.set(LeafHeader::id(at), reference.id));
                    (end, leaves) = (end + geometry_type.leaf_bytes(references.len()), leaves + 1);
                    link
                }
            };
        }
        destination.set(offset, node);
    }
    destination.part(end, PADDING).ok_or(Fault::TooSmall((end + PADDING) as u64))?.set(0, [0u8; PADDING]);
    destination.set(0, BvhHeader::new(geometry_type, (end + PADDING) as u32, nodes.len() as u32, leaves));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rays::{MAX_INSTANCES, aabb::vector};
    use crate::{Cancellation, Workers};

    #[test]
    fn the_most_instances_fit_in_an_allocation_and_sizes_never_fall() {
        assert!(structure_bytes(GeometryType::Instances, MAX_INSTANCES) <= Memory::MAX_LEN as u64);
        for geometry_type in [GeometryType::Triangles, GeometryType::Boxes, GeometryType::Instances] {
            assert!((0..600).map(|millions| structure_bytes(geometry_type, millions * 1_000_000)).is_sorted());
        }
    }

    #[test]
    fn a_dense_tree_has_each_primitive_once_and_keeps_to_its_bound() {
        let dispatcher = Dispatcher::new(Workers::new(1).into(), Cancellation::default());
        let mut random = fastrand::Rng::with_seed(1);
        for geometry_type in [GeometryType::Triangles, GeometryType::Instances] {
            for count in (0..80).chain([511, 512, 513, 585, 4097, 4681]) {
                let reference = |primitive| {
                    let point = vector([(); 3].map(|()| random.u8(..20).into()));
                    PrimitiveRef { bounds: Aabb { low: point, high: point }, id: PrimitiveKey::new(0, true, primitive) }
                };
                let mut references: Vec<_> = (0..count).map(reference).collect();
                let nodes = build_topology(&mut references, geometry_type, Split::Dense, &dispatcher).unwrap();
                let leaves = nodes.iter().flat_map(|inner| &inner.children).flat_map(|child| match *child {
                    Child::Leaf(references) => references,
                    Child::Node(_) => &[],
                });
                let mut found: Vec<_> = leaves.map(|reference| reference.id.primitive).collect();
                found.sort_unstable();
                assert!(found.into_iter().eq(0..count));

                let bound = bytes_with(Split::Dense, geometry_type, count as usize);
                let memory = Memory::new(bound).unwrap();
                // SAFETY: the memory outlives the span.
                assert_eq!(write(&nodes, geometry_type, unsafe { ByteSpan::new(memory.record()) }), Ok(()), "{count}");
            }
        }
    }
}
