//! A triangle mesh for ray tracing, and a brute-force reference intersector for checking results.

use crate::{Geometry, Instance};
use glam::{DAffine3, DVec3, Vec3, vec3};
use libm::{cosf, sincosf, sinf};
use std::f32::consts::TAU;
use std::ops::Range;

/// Indexed triangles.
pub struct TriangleMesh {
    /// The positions.
    pub vertices: Vec<[f32; 3]>,
    /// The outward normal at each.
    pub normals: Vec<[f32; 3]>,
    /// The vertices of each triangle, anticlockwise from outside.
    pub indices: Vec<[u32; 3]>,
}

/// An intersection of a ray and a triangle.
#[derive(Clone, Copy, Debug)]
pub struct ReferenceHit {
    /// The distance along the ray.
    pub t: f64,
    /// The instance's number.
    pub instance: u32,
    /// The triangle's number.
    pub primitive: u32,
    /// The barycentric coordinates of the second and third vertex.
    pub weights: [f64; 2],
    /// Whether the ray comes from outside.
    pub is_front: bool,
    /// The hit point in object space.
    pub object_point: DVec3,
}

impl TriangleMesh {
    /// A closed tube around a trefoil knot in the xy plane, within four units of the origin. It has two triangles for
    /// each of its rings and sides.
    pub fn knot(rings: u32, sides: u32) -> Self {
        const RADIUS: f32 = 0.5;
        // The systems' own sines differ in their last bits, and the demo's picture must not.
        let centre = |t: f32| vec3(sinf(t) + 2.0 * sinf(2.0 * t), cosf(t) - 2.0 * cosf(2.0 * t), -sinf(3.0 * t));
        let (mut vertices, mut normals, mut indices) = (Vec::new(), Vec::new(), Vec::new());
        for ring in 0..rings {
            let t = TAU * ring as f32 / rings as f32;
            let tangent = (centre(t + 0.01) - centre(t - 0.01)).normalize();
            let across = tangent.cross(Vec3::Z).normalize();
            for side in 0..sides {
                let (sine, cosine) = sincosf(TAU * side as f32 / sides as f32);
                let normal = cosine * across + sine * tangent.cross(across);
                normals.push(normal.into());
                vertices.push((centre(t) + RADIUS * normal).into());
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

    /// Every intersection of a ray with instances of the mesh for `t` within `ends`, nearest first. Tests every
    /// triangle with Möller-Trumbore in double precision. Returns `None` if a hit is so near an edge or an end of the
    /// ray that rounding decides it.
    pub fn reference_hits(
        &self,
        instances: &[Instance],
        [origin, direction]: [DVec3; 2],
        ends: Range<f32>,
    ) -> Option<Vec<ReferenceHit>> {
        let mut found = Vec::new();
        for (instance, placed) in (0..).zip(instances) {
            let columns = [0, 1, 2, 3].map(|column| placed.transform.map(|row| f64::from(row[column])));
            let to_object = DAffine3::from_cols_array_2d(&columns).inverse();
            let (origin, direction) = (to_object.transform_point3(origin), to_object.transform_vector3(direction));
            for (primitive, corners) in (0..).zip(&self.indices) {
                let [a, b, c] = corners.map(|index| Vec3::from(self.vertices[index as usize]).as_dvec3());
                let (normal, swept) = ((b - a).cross(c - a), (origin - a).cross(direction));
                let facing = -direction.dot(normal);
                let [t, u, v] =
                    [(origin - a).dot(normal), (c - a).dot(swept), (a - b).dot(swept)].map(|it| it / facing);
                let margin = u.min(v).min(1.0 - u - v).min(t - f64::from(ends.start)).min(f64::from(ends.end) - t);
                if margin.abs() < 1e-3 {
                    return None;
                }
                if margin > 0.0 {
                    let object_point = origin + t * direction;
                    found.push(ReferenceHit {
                        t,
                        instance,
                        primitive,
                        weights: [u, v],
                        is_front: facing > 0.0,
                        object_point,
                    });
                }
            }
        }
        found.sort_by(|a, b| a.t.total_cmp(&b.t));
        Some(found)
    }
}
