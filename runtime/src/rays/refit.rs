//! Refits a BVH whose topology exists: copies the primitives into the leaves, and computes the bounds bottom-up.

use super::Fault;
use super::aabb::Aabb;
use super::geometry::{BuildPrimitive, GeometrySource};
use crate::Dispatcher;
use crate::bvh::layout::{
    Bvh, BvhHeader, BvhNode, ChildOrders, GeometryType, LEAF, LeafHeader, PrimitiveKey, ROOT, WIDTH,
};
use crate::fallible::TryGrow;
use crate::tasks::graph::Plan;
use std::mem::offset_of;
use tachylite::abi::rays::Instance;

/// Roughly what reading a primitive, or sorting it into a node's children, takes.
pub(super) const PRIMITIVE_NANOS: u64 = 20;

pub fn refit(tree: Bvh, sources: &[GeometrySource], dispatcher: &Dispatcher) -> Result<(), Fault> {
    let children =
        |index| tree.bytes.get_or_zero::<[u32; WIDTH]>(Bvh::node_offset(index) + offset_of!(BvhNode, children));
    // First, in parallel, the leaves of each node.
    let refit_leaves = |index: usize| {
        let mut all = Aabb::empty();
        for (slot, child) in children(index).into_iter().enumerate() {
            let bounds = if child & LEAF == 0 { Aabb::empty() } else { refit_leaf(tree, child - LEAF, sources)? };
            set_bounds(tree, index, slot, bounds);
            all = all.union(bounds);
        }
        Ok(all)
    };
    let nanos = (WIDTH * tree.geometry_type.leaf_capacity()) as u64 * PRIMITIVE_NANOS;
    let fitted: Vec<Result<_, Fault>> =
        dispatcher.graph.map(Plan::of_small_items(&"refit BVH leaves", nanos), 0..tree.nodes as usize, refit_leaves)?;
    let mut bounds = Vec::new();
    bounds.try_grow(fitted.len())?;
    for node in fitted {
        bounds.push(node?);
    }
    // Then the inner nodes. Children come after their parents, so reverse order is bottom-up.
    for index in (0..bounds.len()).rev() {
        for (slot, child) in children(index).into_iter().enumerate().filter(|&(_, it)| it != 0 && it & LEAF == 0) {
            let below = *bounds.get(child.wrapping_sub(ROOT) as usize / size_of::<BvhNode>()).ok_or(Fault::Damaged)?;
            set_bounds(tree, index, slot, below);
            bounds[index] = bounds[index].union(below);
        }
        let node = tree.bytes.skip(Bvh::node_offset(index));
        node.set(offset_of!(BvhNode, orders), ChildOrders::new(&node.get_or_zero(offset_of!(BvhNode, sides))));
    }
    tree.bytes.set(offset_of!(BvhHeader, bounds), bounds.first().ok_or(Fault::Damaged)?.corners());
    Ok(())
}

fn set_bounds(tree: Bvh, node: usize, slot: usize, bounds: Aabb) {
    let (sides, [low, high]) = (tree.bytes.skip(Bvh::node_offset(node) + offset_of!(BvhNode, sides)), bounds.corners());
    for (row, side) in (0..3).flat_map(|axis| [low[axis], high[axis]]).enumerate() {
        sides.set((row * WIDTH + slot) * size_of::<f32>(), side);
    }
}

fn refit_leaf(tree: Bvh, offset: u32, sources: &[GeometrySource]) -> Result<Aabb, Fault> {
    let leaf = tree.bytes.skip(offset as usize);
    let count = (leaf.get_or_zero::<LeafHeader>(0).count as usize).min(tree.geometry_type.leaf_capacity());
    let (contents, mut all) = (leaf.skip(LeafHeader::id(count)), Aabb::empty());
    for index in 0..count {
        let id: PrimitiveKey = leaf.get_or_zero(LeafHeader::id(index));
        let found = sources.get(id.geometry() as usize).ok_or(Fault::MismatchedUpdate)?.primitive(id.primitive)?;
        let set_triangle = |vertices: [[f32; 3]; 3]| {
            let rows = vertices.as_flattened().iter().enumerate();
            rows.for_each(|(row, &coordinate)| contents.set((row * count + index) * size_of::<f32>(), coordinate));
        };
        all = found.as_ref().map_or(all, |&(_, bounds)| all.union(bounds));
        match (tree.geometry_type, found.map(|(primitive, _)| primitive)) {
            (GeometryType::Triangles, Some(BuildPrimitive::Triangle(vertices))) if has_area(vertices) => {
                set_triangle(vertices)
            }
            (GeometryType::Triangles, Some(BuildPrimitive::Triangle(_)) | None) => set_triangle([[f32::NAN; 3]; 3]),
            (GeometryType::Boxes, Some(BuildPrimitive::Box) | None) => {}
            (GeometryType::Instances, Some(BuildPrimitive::Instance(instance))) => contents.set(0, instance),
            (GeometryType::Instances, None) => contents.set(0, Instance::default()),
            _ => return Err(Fault::MismatchedUpdate),
        }
    }
    Ok(if tree.geometry_type == GeometryType::Boxes { all } else { all.padded() })
}

/// Whether a triangle is not degenerate. Rounding could let a ray hit a degenerate one, so it is stored as NaNs.
fn has_area([a, b, c]: [[f32; 3]; 3]) -> bool {
    let [u, v] = [b, c].map(|to| [0, 1, 2].map(|axis| f64::from(to[axis]) - f64::from(a[axis])));
    (u[0] * v[1] != u[1] * v[0]) | (u[1] * v[2] != u[2] * v[1]) | (u[2] * v[0] != u[0] * v[2])
}
