//! Fills in a structure that has its shape: the leaves get their primitives, and the nodes their children's bounds.

use super::Fault;
use super::bounds::Bounds;
use super::build::PRIMITIVE_NANOS;
use super::geometry::{Primitive, Source};
use super::layout::{Header, Id, LEAF, Leaf, Node, ROOT, Shape, Tree, WIDTH};
use crate::Dispatcher;
use crate::fallible::TryGrow;
use std::mem::offset_of;
use tachylite::abi::rays::Instance;

pub fn fit(tree: Tree, sources: &[Source], dispatcher: &Dispatcher) -> Result<(), Fault> {
    let children =
        |index| tree.bytes.get_or_zero::<[u32; WIDTH]>(Tree::node_offset(index) + offset_of!(Node, children));
    // Of each node, all but the bounds of the nodes below it.
    let fit_leaves = |index: usize| {
        let mut all = Bounds::EMPTY;
        for (slot, child) in children(index).into_iter().enumerate() {
            let bounds = if child & LEAF == 0 { Bounds::EMPTY } else { fit_leaf(tree, child - LEAF, sources)? };
            set_bounds(tree, index, slot, bounds);
            all = all.union(bounds);
        }
        Ok(all)
    };
    let nanos = (WIDTH * tree.shape.leaf_capacity()) as u64 * PRIMITIVE_NANOS;
    let fitted: Vec<Result<_, Fault>> = dispatcher.map(0..tree.nodes as usize, nanos, fit_leaves)?;
    let mut bounds = Vec::new();
    bounds.try_grow(fitted.len())?;
    for node in fitted {
        bounds.push(node?);
    }
    for index in (0..bounds.len()).rev() {
        for (slot, child) in children(index).into_iter().enumerate().filter(|&(_, it)| it != 0 && it & LEAF == 0) {
            let below = *bounds.get(child.wrapping_sub(ROOT) as usize / size_of::<Node>()).ok_or(Fault::Damaged)?;
            set_bounds(tree, index, slot, below);
            bounds[index] = bounds[index].union(below);
        }
    }
    tree.bytes.set(offset_of!(Header, bounds), bounds.first().ok_or(Fault::Damaged)?.corners());
    Ok(())
}

fn set_bounds(tree: Tree, node: usize, slot: usize, bounds: Bounds) {
    let (sides, [low, high]) = (tree.bytes.skip(Tree::node_offset(node) + offset_of!(Node, sides)), bounds.corners());
    for (row, side) in (0..3).flat_map(|axis| [low[axis], high[axis]]).enumerate() {
        sides.set((row * WIDTH + slot) * size_of::<f32>(), side);
    }
}

fn fit_leaf(tree: Tree, offset: u32, sources: &[Source]) -> Result<Bounds, Fault> {
    let leaf = tree.bytes.skip(offset as usize);
    let count = (leaf.get_or_zero::<Leaf>(0).count as usize).min(tree.shape.leaf_capacity());
    let (contents, mut all) = (leaf.skip(Leaf::id(count)), Bounds::EMPTY);
    for index in 0..count {
        let id: Id = leaf.get_or_zero(Leaf::id(index));
        let found = sources.get(id.geometry() as usize).ok_or(Fault::MismatchedUpdate)?.primitive(id.primitive)?;
        let set_triangle = |vertices: [[f32; 3]; 3]| {
            let rows = vertices.as_flattened().iter().enumerate();
            rows.for_each(|(row, &coordinate)| contents.set((row * count + index) * size_of::<f32>(), coordinate));
        };
        all = found.as_ref().map_or(all, |&(_, bounds)| all.union(bounds));
        match (tree.shape, found.map(|(primitive, _)| primitive)) {
            (Shape::Triangles, Some(Primitive::Triangle(vertices))) if has_area(vertices) => set_triangle(vertices),
            (Shape::Triangles, Some(Primitive::Triangle(_)) | None) => set_triangle([[f32::NAN; 3]; 3]),
            (Shape::Boxes, Some(Primitive::Box) | None) => {}
            (Shape::Instances, Some(Primitive::Instance(instance))) => contents.set(0, instance),
            (Shape::Instances, None) => contents.set(0, Instance::default()),
            _ => return Err(Fault::MismatchedUpdate),
        }
    }
    Ok(if tree.shape == Shape::Boxes { all } else { all.padded() })
}

/// Rounding could make a sliver of a triangle whose vertices are in line, so it is given none that a ray can hit.
fn has_area([a, b, c]: [[f32; 3]; 3]) -> bool {
    let [u, v] = [b, c].map(|to| [0, 1, 2].map(|axis| f64::from(to[axis]) - f64::from(a[axis])));
    (u[0] * v[1] != u[1] * v[0]) | (u[1] * v[2] != u[2] * v[1]) | (u[2] * v[0] != u[0] * v[2])
}
