//! Axis-aligned bounding boxes, for building acceleration structures.

use crate::simd::{Baseline, baseline};
use fearless_simd::{f32x4, prelude::*};

pub type Vector = f32x4<Baseline>;

/// A box. The fourth components are zero, unless it is empty.
#[derive(Clone, Copy, Debug)]
pub struct Aabb {
    pub low: Vector,
    pub high: Vector,
}

#[inline(always)]
pub fn vector([x, y, z]: [f32; 3]) -> Vector {
    Vector::load_array(baseline(), [x, y, z, 0.0])
}

#[inline(always)]
pub fn splat(value: f32) -> Vector {
    Vector::splat(baseline(), value)
}

impl Aabb {
    #[inline(always)]
    pub fn empty() -> Self {
        Self { low: splat(f32::INFINITY), high: splat(f32::NEG_INFINITY) }
    }

    /// The box around some points, if they are finite.
    #[inline]
    pub fn around<const N: usize>(points: [[f32; 3]; N]) -> Option<Self> {
        let points = points.iter().map(|&point| vector(point));
        let is_finite = points.clone().fold(splat(0.0), |zero, point| zero + point * 0.0).simd_eq(0.0).all_true();
        is_finite.then(|| points.fold(Self::empty(), |all, it| all.union(Self { low: it, high: it })))
    }

    /// The minimum and maximum corner. Adding zero turns -0 into +0, since CPUs' `min` and `max` differ on those.
    #[inline]
    pub fn corners(self) -> [[f32; 3]; 2] {
        let ([a, b, c, _], [x, y, z, _]) = ((self.low + 0.0).to_array(), (self.high + 0.0).to_array());
        [[a, b, c], [x, y, z]]
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// Twice the centre.
    #[inline]
    pub fn centre(self) -> Vector {
        self.low + self.high
    }

    /// Half the surface area of a box that is not empty.
    #[inline]
    pub fn area(self) -> f32 {
        let [x, y, z, _] = (self.high - self.low).to_array();
        x * (y + z) + y * z
    }

    /// The box with a margin for rounding. The triangle test perturbs each vertex in proportion to its distance from
    /// the ray, and the box must not cull what that test would hit.
    pub fn padded(self) -> Self {
        const MARGIN: f32 = 4.0 * f32::EPSILON;
        let [x, y, z, _] = (self.high * MARGIN - self.low * MARGIN).to_array();
        if x < 0.0 {
            return self;
        }
        let margin = |side: Vector| side.abs() * (MARGIN / 2.0) + x.max(y).max(z);
        Self { low: self.low - margin(self.low), high: self.high + margin(self.high) }
    }
}
