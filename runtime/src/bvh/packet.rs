//! A packet: sixteen rays, as a structure of arrays.

use fearless_simd::{f32x16, mask32x16, prelude::*};
use libm::fmaf;
use tachylite::abi::rays::{PACKET_RAYS, Transform};

/// The rays of a packet.
pub const LANES: usize = PACKET_RAYS as usize;

/// A bit for each ray of a packet.
pub type Lanes = u32;

/// A value for each ray of a packet.
pub type PerRay<T> = [T; LANES];

/// Widens the slabs by more than the rounding error of their distances, which keeps the box test conservative.
const MARGIN: f32 = 4.0 * f32::EPSILON;

/// A packet in the coordinates of one BVH.
pub struct LocalRays<S: Simd> {
    pub origin: [f32x16<S>; 3],
    pub direction: [f32x16<S>; 3],
    /// The reciprocal of the direction, a little shorter and a little longer.
    pub near_scale: [f32x16<S>; 3],
    pub far_scale: [f32x16<S>; 3],
    /// The rays that run backwards along each axis.
    pub backward: [mask32x16<S>; 3],
    /// The rays that are finite, and whose direction is not zero. The others hit nothing.
    pub valid: Lanes,
}

impl<S: Simd> LocalRays<S> {
    #[inline(always)]
    pub fn new(origin: [f32x16<S>; 3], direction: [f32x16<S>; 3]) -> Self {
        let ([x, y, z], [u, v, w], one) = (origin, direction, f32x16::splat(origin[0].simd, 1.0));
        let is_finite = ((x * 0.0 + y * 0.0 + z * 0.0) + (u * 0.0 + v * 0.0 + w * 0.0)).simd_eq(0.0);
        let is_still = u.simd_eq(0.0) & v.simd_eq(0.0) & w.simd_eq(0.0);
        let [a, b, c] = [one / u, one / v, one / w];
        Self {
            origin,
            direction,
            near_scale: [a * (1.0 - MARGIN), b * (1.0 - MARGIN), c * (1.0 - MARGIN)],
            far_scale: [a * (1.0 + MARGIN), b * (1.0 + MARGIN), c * (1.0 + MARGIN)],
            backward: [u.is_sign_negative(), v.is_sign_negative(), w.is_sign_negative()],
            valid: (is_finite & !is_still).to_bitmask() as Lanes,
        }
    }

    /// The rays in an instance's space. It rounds as [`apply`] does.
    #[inline(always)]
    pub fn transformed(&self, transform: &Transform) -> Self {
        let (mut origin, mut direction) = (self.origin, self.direction);
        for (axis, row) in transform.iter().enumerate() {
            (origin[axis], direction[axis]) = (dot(self.origin, row, row[3]), dot(self.direction, row, 0.0));
        }
        Self::new(origin, direction)
    }
}

#[inline(always)]
fn dot<S: Simd>([x, y, z]: [f32x16<S>; 3], row: &[f32; 4], addend: f32) -> f32x16<S> {
    z.mul_add_precise(row[2], y.mul_add_precise(row[1], x.mul_add_precise(row[0], addend)))
}

/// Transforms a point. Shaders round in the same way.
#[inline(always)]
pub fn apply(transform: &Transform, [x, y, z]: [f32; 3]) -> [f32; 3] {
    let mut mapped = [0.0; 3];
    for (mapped, row) in mapped.iter_mut().zip(transform) {
        *mapped = fmaf(row[2], z, fmaf(row[1], y, fmaf(row[0], x, row[3])));
    }
    mapped
}
