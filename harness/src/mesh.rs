//! A mesh to trace rays at.

use crate::Geometry;
use std::f32::consts::TAU;

/// Indexed triangles.
pub struct Mesh {
    /// The positions.
    pub vertices: Vec<[f32; 3]>,
    /// The outward normal at each.
    pub normals: Vec<[f32; 3]>,
    /// The vertices of each triangle, anticlockwise from outside.
    pub indices: Vec<[u32; 3]>,
}

impl Mesh {
    /// A closed tube around a trefoil knot in the xy plane, within four units of the origin. It has two triangles for
    /// each of its rings and sides.
    pub fn knot(rings: u32, sides: u32) -> Self {
        const RADIUS: f32 = 0.5;
        let centre = |t: f32| [t.sin() + 2.0 * (2.0 * t).sin(), t.cos() - 2.0 * (2.0 * t).cos(), -(3.0 * t).sin()];
        let (mut vertices, mut normals, mut indices) = (Vec::new(), Vec::new(), Vec::new());
        for ring in 0..rings {
            let t = TAU * ring as f32 / rings as f32;
            let tangent = unit([0, 1, 2].map(|axis| centre(t + 0.01)[axis] - centre(t - 0.01)[axis]));
            let across = unit(cross(tangent, [0.0, 0.0, 1.0]));
            let up = cross(tangent, across);
            for side in 0..sides {
                let (sine, cosine) = (TAU * side as f32 / sides as f32).sin_cos();
                let normal = *normals.push_mut([0, 1, 2].map(|axis| cosine * across[axis] + sine * up[axis]));
                vertices.push([0, 1, 2].map(|axis| centre(t)[axis] + RADIUS * normal[axis]));
                let at = |along: u32, around: u32| (ring + along) % rings * sides + (side + around) % sides;
                indices.extend([[at(0, 0), at(0, 1), at(1, 0)], [at(0, 1), at(1, 1), at(1, 0)]]);
            }
        }
        Self { vertices, normals, indices }
    }

    /// The mesh as a geometry.
    pub fn geometry(&self, is_opaque: bool) -> Geometry<'_> {
        Geometry::Triangles { vertices: &self.vertices, indices: &self.indices, is_opaque }
    }
}

fn cross([a, b, c]: [f32; 3], [x, y, z]: [f32; 3]) -> [f32; 3] {
    [b * z - c * y, c * x - a * z, a * y - b * x]
}

fn unit(vector: [f32; 3]) -> [f32; 3] {
    vector.map(|component| component / vector.iter().map(|each| each * each).sum::<f32>().sqrt())
}
