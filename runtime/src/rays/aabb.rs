//! Axis-aligned bounding boxes, for building acceleration structures.

use wide::f32x4;

/// A box. The fourth components are zero, unless it is empty.
#[derive(Clone, Copy, Debug)]
pub struct Aabb {
    pub low: f32x4,
    pub high: f32x4,
}

pub fn vector([x, y, z]: [f32; 3]) -> f32x4 {
    f32x4::from_array([x, y, z, 0.0])
}

impl Aabb {
    pub const EMPTY: Self =
        Self { low: f32x4::from_array([f32::INFINITY; 4]), high: f32x4::from_array([f32::NEG_INFINITY; 4]) };

    /// The box around some points, if they are finite.
    #[inline]
    pub fn around<const N: usize>(points: [[f32; 3]; N]) -> Option<Self> {
        let points = points.map(vector);
        let is_finite = points.iter().fold(f32x4::ZERO, |zero, &point| zero + point * 0.0) == f32x4::ZERO;
        is_finite.then(|| points.into_iter().fold(Self::EMPTY, |all, it| all.union(Self { low: it, high: it })))
    }

    /// The minimum and maximum corner. Adding zero turns -0 into +0, since CPUs' `min` and `max` differ on those.
    pub fn corners(self) -> [[f32; 3]; 2] {
        [self.low, self.high].map(|corner| (corner + 0.0).to_array()).map(|[x, y, z, _]| [x, y, z])
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.fast_min(other.low), high: self.high.fast_max(other.high) }
    }

    /// Twice the centre.
    #[inline]
    pub fn centre(self) -> f32x4 {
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
        let margin = |side: f32x4| side.abs() * (MARGIN / 2.0) + x.max(y).max(z);
        Self { low: self.low - margin(self.low), high: self.high + margin(self.high) }
    }
}
