//! The slab tests of rays against the boxes of a node's children.

use super::layout::Floats;
use super::packet::{Lanes, LocalRays};
use crate::memory::span::ByteSpan;
use crate::simd::MinMaxOr;
use fearless_simd::{f32x8, f32x16, mask32x16, prelude::*};

/// Tests every ray of a packet against one child. Gives the distances at which they enter it, and those that hit it.
#[inline(always)]
pub fn test_packet<S: Simd>(
    rays: &LocalRays<S>,
    [mut enters, mut leaves]: [f32x16<S>; 2],
    node: ByteSpan,
    child: usize,
) -> (f32x16<S>, Lanes) {
    for axis in 0..3 {
        let low = 2 * axis * size_of::<Floats>() + child * size_of::<f32>();
        let high = f32x16::splat(enters.simd, node.get_or_zero(low + size_of::<Floats>())) - rays.origin[axis];
        let low = f32x16::splat(enters.simd, node.get_or_zero(low)) - rays.origin[axis];
        // A ray that lies in a box's plane gives a NaN, which leaves the interval as it is.
        enters = (rays.backward[axis].select(high, low) * rays.near_scale[axis]).max_or(enters);
        leaves = (rays.backward[axis].select(low, high) * rays.far_scale[axis]).min_or(leaves);
    }
    (enters, enters.simd_le(leaves).to_bitmask() as Lanes)
}

/// One ray, or a frustum around several, to test against all of a node's children at once.
#[derive(Clone, Copy)]
pub struct Slabs<S: Simd> {
    /// For each axis, the origin and the scale for the planes at which it enters, and then for those at which it
    /// leaves.
    origins: [[f32x8<S>; 2]; 3],
    scales: [[f32x8<S>; 2]; 3],
    /// For each axis, the offset among a node's two rows of the planes at which it enters.
    near_sides: [usize; 3],
    interval: [f32x8<S>; 2],
}

impl<S: Simd> Slabs<S> {
    /// Hits every box within the interval. A scale that is a NaN makes its axis limit nothing.
    #[inline(always)]
    fn unbounded(simd: S, [near, far]: [f32; 2]) -> Self {
        let (nans, interval) =
            ([[f32x8::splat(simd, f32::NAN); 2]; 3], [f32x8::splat(simd, near), f32x8::splat(simd, far)]);
        Self { origins: nans, scales: nans, near_sides: [0; 3], interval }
    }

    /// The ray in `lane`, which runs backwards along the axes that have a bit in `octant`.
    #[inline(always)]
    pub fn of_ray(rays: &LocalRays<S>, lane: usize, octant: usize, interval: [f32; 2]) -> Self {
        let simd = rays.origin[0].simd;
        let mut ray = Self::unbounded(simd, interval);
        for axis in 0..3 {
            ray.origins[axis] = [f32x8::splat(simd, rays.origin[axis][lane]); 2];
            ray.scales[axis] =
                [f32x8::splat(simd, rays.near_scale[axis][lane]), f32x8::splat(simd, rays.far_scale[axis][lane])];
            ray.near_sides[axis] = (octant >> axis & 1) * size_of::<Floats>();
        }
        ray
    }

    /// A frustum that hits every box that any of `lanes` hits. Rounding is monotonic, so the extremes of the rays'
    /// origins and scales bound their distances. Only the axes count along which all run the same way.
    #[inline(always)]
    pub fn around(rays: &LocalRays<S>, lanes: Lanes) -> Self {
        // A ray also hits a box that ends just behind it, if that distance underflows to zero. With scales within this
        // factor of one, such a box is less than `SLACK` behind.
        const MAX_SCALE: f32 = 1e9;
        const SLACK: f32 = 1e-20;
        // A NaN would spoil the extremes.
        let (simd, lanes) = (rays.origin[0].simd, lanes & rays.valid);
        let (mut frustum, are_in) =
            (Self::unbounded(simd, [0.0, f32::MAX]), mask32x16::from_bitmask(simd, lanes.into()));
        for axis in 0..3 {
            let (backward, size) = (rays.backward[axis].to_bitmask() as Lanes & lanes, rays.far_scale[axis].abs());
            let are_moderate = (size.simd_lt(MAX_SCALE) & size.simd_gt(1.0 / MAX_SCALE)).to_bitmask() as Lanes;
            if (backward == 0 || backward == lanes) && lanes & !are_moderate == 0 {
                // With this factor, all run forwards.
                let sign = if backward == 0 { 1.0 } else { -1.0 };
                frustum.origins[axis] = [
                    greatest(rays.origin[axis], sign, are_in),
                    greatest(rays.origin[axis], -sign, are_in) - sign * SLACK,
                ];
                frustum.scales[axis] =
                    [greatest(rays.near_scale[axis], -sign, are_in), greatest(rays.far_scale[axis], sign, are_in)];
                frustum.near_sides[axis] = usize::from(backward != 0) * size_of::<Floats>();
            }
        }
        frustum
    }

    /// Gives the distance to each of a node's boxes, which is infinite if it is missed, and a bit for each that is hit.
    #[inline(always)]
    pub fn test(&self, node: ByteSpan) -> (f32x8<S>, u32) {
        let [mut enters, mut leaves] = self.interval;
        for axis in 0..3 {
            let (rows, near) = (2 * axis * size_of::<Floats>(), self.near_sides[axis] & size_of::<Floats>());
            let far = f32x8::load_array(enters.simd, node.get_or_zero(rows + (near ^ size_of::<Floats>())));
            let near = f32x8::load_array(enters.simd, node.get_or_zero(rows + near));
            enters = ((near - self.origins[axis][0]) * self.scales[axis][0]).max_or(enters);
            leaves = ((far - self.origins[axis][1]) * self.scales[axis][1]).min_or(leaves);
        }
        let are_hit = enters.simd_le(leaves);
        (are_hit.select(enters, f32x8::splat(enters.simd, f32::INFINITY)), are_hit.to_bitmask() as u32)
    }
}

/// The one of some lanes' values whose product with `sign` is greatest, in every lane.
#[inline(always)]
fn greatest<S: Simd>(values: f32x16<S>, sign: f32, lanes: mask32x16<S>) -> f32x8<S> {
    let signed = lanes.select(values * sign, f32x16::splat(values.simd, f32::NEG_INFINITY));
    f32x8::splat(values.simd, signed.reduce_max() * sign)
}
