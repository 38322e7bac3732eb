//! Primitive set-up: the screen-space form of a triangle, line or point, the polygon that it covers, its depth bias,
//! and the plane equations that the fragment kernel interpolates from.

use crate::raster::{DepthBias, DepthBiasUnit, DrawState, LineMode, Rect, SUBPIXEL_BITS};
use fearless_simd::{f32x4, f64x4, prelude::*};
use std::ops::{Add, Mul, Sub};
use tachylite::graphics::{Gradient, PrimitivePlanes, PrimitiveSetup};
use tachylite::image::Format;

/// The subpixel steps in a pixel.
pub(crate) const PIXEL: i32 = 1 << SUBPIXEL_BITS;

/// Framebuffer coordinates in fixed point, with [`PIXEL`] steps to a pixel.
pub(crate) type Position = [i32; 2];

/// A vertex of a primitive in screen space. After clipping, it need not be one of the shaded vertices.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct Corner {
    pub position: Position,
    pub depth: f32,
    pub inverse_w: f32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PrimitiveType {
    /// Its corners run clockwise.
    Triangle,
    /// Between the first two corners. `stipple_counter` is the stipple counter at its start, in pixels.
    Line { stipple_counter: f32 },
    /// Around the first corner.
    Point { size: f32 },
}

/// What all the screen primitives that come from one assembled primitive share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PrimitiveInfo {
    /// The index in the bins of the provoking vertex's first word.
    pub provoking: u32,
    pub id: u32,
    pub depth_bias: f32,
    pub viewport: u8,
    pub is_front: bool,
    /// Whether its second and third vertex have changed places, to make its corners run clockwise.
    pub is_swapped: bool,
}

/// A culled, clipped and projected primitive, as the bins hold it: in one cache line.
///
/// Most are *plain*: whole triangles in viewport 0. Any other has [`PrimitiveDetails`] too.
#[repr(C, align(64))]
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScreenPrimitive {
    pub corners: [Corner; 3],
    /// The index in the bins of the first word of each of its shaded vertices.
    pub vertices: [u32; 3],
    /// From the lowest bit: whether it faces the front, which vertex provokes, [`Self::HAS_DETAILS`], and its id or the
    /// index of its details.
    tag: u32,
}

/// The barycentric weights of the second and the third vertex, at each corner of a primitive.
pub(crate) type CornerWeights = [[f32; 2]; 3];
/// The weights of corners that are the vertices themselves.
pub(crate) const VERTEX_WEIGHTS: CornerWeights = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];

/// What a [`ScreenPrimitive`] that is not plain has no room for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PrimitiveDetails {
    pub kind: PrimitiveType,
    pub weights: CornerWeights,
    pub info: PrimitiveInfo,
}

/// The convex polygon that a primitive covers, with four corners that run clockwise. A triangle repeats its first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outline {
    pub corners: [Position; 4],
    /// Whether a pixel's centre stands for all of its samples.
    pub covers_whole_pixels: bool,
}

/// Twice the area of a triangle, positive if it runs clockwise on the screen.
#[inline]
pub(crate) fn doubled_area([a, b, c]: [Position; 3]) -> i64 {
    i64::from(b[0] - a[0]) * i64::from(c[1] - a[1]) - i64::from(c[0] - a[0]) * i64::from(b[1] - a[1])
}

impl Outline {
    #[inline]
    pub fn triangle([a, b, c]: [Position; 3]) -> Self {
        Self { corners: [a, b, c, a], covers_whole_pixels: false }
    }

    fn of_four(mut corners: [Position; 4], covers_whole_pixels: bool) -> Self {
        if doubled_area([corners[0], corners[1], corners[2]]) < 0 {
            corners.reverse();
        }
        Self { corners, covers_whole_pixels }
    }

    /// What to add to the minimum and to the maximum coordinate, before rounding down to the pixels of
    /// [`Self::bounds`].
    #[inline(always)]
    pub fn margins(samples: u32) -> [i32; 2] {
        // Several samples may lie from 0 to 15 sixteenths into their pixel. None at a polygon's maximum is covered.
        if samples == 1 { [PIXEL / 2 - 1, PIXEL / 2] } else { [PIXEL / 16 - 1, PIXEL - 1] }
    }

    /// The pixels that have a sample within its bounding box.
    #[inline(always)]
    pub fn bounds(&self, samples: u32) -> Rect {
        let ([min, max], [below, above]) =
            (self.bounding_box(), Self::margins(if self.covers_whole_pixels { 1 } else { samples }));
        Rect { min: min.map(|at| (at + below) >> SUBPIXEL_BITS), max: max.map(|at| (at + above) >> SUBPIXEL_BITS) }
    }

    /// The minimum and maximum corners of its bounding box.
    #[inline]
    pub fn bounding_box(&self) -> [Position; 2] {
        let [a, b, c, d] = self.corners;
        [
            [0, 1].map(|axis| a[axis].min(b[axis]).min(c[axis]).min(d[axis])),
            [0, 1].map(|axis| a[axis].max(b[axis]).max(c[axis]).max(d[axis])),
        ]
    }
}

/// The axis along which a line is longer.
pub(crate) fn major_axis(from: Position, to: Position) -> usize {
    usize::from((to[0] - from[0]).abs() < (to[1] - from[1]).abs())
}

/// A line's rectangle, made wider and longer by `growth` pixels.
#[inline(never)]
fn rectangle_around(from: Position, to: Position, width: f32, growth: f32) -> Outline {
    let [x, y] = [0, 1].map(|axis| f64::from(to[axis] - from[axis]));
    let half_of = |pixels: f32, direction: [f64; 2]| {
        let scale = f64::from(pixels) * f64::from(PIXEL / 2) / (x * x + y * y).sqrt();
        direction.map(|along| (along * scale).round() as i32)
    };
    let moved = |at: Position, sign: i32, by: Position| [0, 1].map(|axis| at[axis] + sign * by[axis]);
    let (side, cap) = (half_of(width + growth, [-y, x]), half_of(growth, [x, y]));
    let (from, to) = (moved(from, -1, cap), moved(to, 1, cap));
    Outline::of_four([(from, -1), (to, -1), (to, 1), (from, 1)].map(|(end, sign)| moved(end, sign, side)), false)
}

/// A parallelogram that holds the centres of exactly the pixels that the diamond-exit rule chooses for a line.
#[inline(never)]
fn bresenham_outline(from: Position, to: Position, width: f32) -> Outline {
    let major = major_axis(from, to);
    let minor = 1 - major;
    let slope = f64::from(to[minor] - from[minor]) / f64::from(to[major] - from[major]);
    let half_width = (width.round().max(1.0) as i32) * PIXEL / 2;
    let ends = [from, to].map(|end| {
        let centre = end.map(|at| at & !(PIXEL - 1) | (PIXEL / 2));
        let is_in_diamond = (end[0] - centre[0]).abs() + (end[1] - centre[1]).abs() < PIXEL / 2;
        // The fill rule includes the lower end's pixel, but a line that runs the other way starts at the higher end.
        let along = if is_in_diamond { centre[major] } else { end[major] } + i32::from(to[major] < from[major]);
        (along, end[minor] + (slope * f64::from(along - end[major])).round() as i32)
    });
    let corner = |(along, across), offset| if major == 0 { [along, across + offset] } else { [across + offset, along] };
    Outline::of_four(
        [
            corner(ends[0], -half_width),
            corner(ends[1], -half_width),
            corner(ends[1], half_width),
            corner(ends[0], half_width),
        ],
        true,
    )
}

/// Solves for the plane equation of any quantity that is known at the three corners of a triangle.
struct GradientBasis {
    /// The x and y derivatives of the barycentric weights of the second and the third corner.
    steps: [[f64; 2]; 2],
    /// From the first corner to the equations' origin, in pixels.
    to_origin: [f64; 2],
}

impl GradientBasis {
    #[inline(always)]
    fn new([a, b, c]: [Position; 3], origin: Position) -> Self {
        let scale = f64::from(PIXEL) / doubled_area([a, b, c]) as f64;
        let (step, to_origin) =
            (|steps: i32| f64::from(steps) * scale, |steps: i32| f64::from(steps) / f64::from(PIXEL));
        Self {
            steps: [[step(c[1] - a[1]), step(a[0] - c[0])], [step(a[1] - b[1]), step(b[0] - a[0])]],
            to_origin: [to_origin(origin[0] - a[0]), to_origin(origin[1] - a[1])],
        }
    }

    /// The value at the origin and the steps along x and y, of one quantity or of a vector of them.
    #[inline(always)]
    fn gradient<T>(&self, [first, second, third]: [T; 3]) -> [T; 3]
    where
        T: Copy + Add<Output = T> + Sub<Output = T> + Mul<f64, Output = T>,
    {
        let (to_second, to_third) = (second - first, third - first);
        let x = to_second * self.steps[0][0] + to_third * self.steps[1][0];
        let y = to_second * self.steps[0][1] + to_third * self.steps[1][1];
        [first + x * self.to_origin[0] + y * self.to_origin[1], x, y]
    }

    fn single_gradient(&self, values: [f32; 3]) -> Gradient {
        self.gradient(values.map(f64::from)).map(|number| number as f32)
    }
}

impl DepthBias {
    /// Vulkan's `r` for a polygon. By default it is the minimum resolvable difference: a bias that is sure to change
    /// every stored depth.
    #[inline(always)]
    fn unit_size(&self, format: Option<Format>, depths: impl Iterator<Item = f32>) -> f32 {
        match (self.unit, format) {
            (DepthBiasUnit::One, _) => 1.0,
            (DepthBiasUnit::Format, Some(Format::D32_SFLOAT) | None) => {
                const EXPONENT: u32 = 0x7f80_0000;
                let max = depths.fold(f32::MIN_POSITIVE.to_bits(), |max, depth| max.max(depth.to_bits() & EXPONENT));
                f32::from_bits(max) * f32::EPSILON
            }
            _ => {
                let step = 1.0 / (1u32 << if format == Some(Format::D16_UNORM) { 16 } else { 24 }) as f32;
                // Enough more to outweigh the rounding to fixed point. Vulkan allows up to two steps.
                if self.is_exact || format == Some(Format::D32_SFLOAT) { step } else { step + f32::EPSILON / 2.0 }
            }
        }
    }

    /// The bias of a polygon that has these `depths` at its corners, and lies in the plane of `triangle`.
    pub(crate) fn of(&self, triangle: [Corner; 3], depths: impl Iterator<Item = f32>, format: Option<Format>) -> f32 {
        let positions = triangle.map(|corner| corner.position);
        // A polygon with no area has no slope, though its edges and vertices can still be drawn.
        let [_, x, y] = match doubled_area(positions) {
            0 => [0.0; 3],
            _ => GradientBasis::new(positions, positions[0]).single_gradient(triangle.map(|corner| corner.depth)),
        };
        self.of_slopes([x, y], depths, format)
    }

    /// The same, given the steps of depth along x and y.
    #[inline(always)]
    fn of_slopes(&self, [x, y]: [f32; 2], depths: impl Iterator<Item = f32>, format: Option<Format>) -> f32 {
        let bias = x.abs().max(y.abs()) * self.slope + self.unit_size(format, depths) * self.constant;
        if self.clamp > 0.0 {
            bias.min(self.clamp)
        } else if self.clamp < 0.0 {
            bias.max(self.clamp)
        } else {
            bias
        }
    }
}

impl ScreenPrimitive {
    pub const ZERO: Self =
        Self { corners: [Corner { position: [0; 2], depth: 0.0, inverse_w: 0.0 }; 3], vertices: [0; 3], tag: 0 };
    const HAS_DETAILS: u32 = 1 << 3;
    const NUMBER_SHIFT: u32 = 4;
    /// The largest id of a plain primitive.
    pub const MAX_PLAIN_ID: u32 = u32::MAX >> Self::NUMBER_SHIFT;

    /// Makes it plain. `provoking` is an index into `vertices`.
    #[inline(always)]
    pub fn set_info(&mut self, is_front: bool, provoking: u32, id: u32) {
        self.tag = u32::from(is_front) | provoking << 1 | id << Self::NUMBER_SHIFT;
    }

    /// `details` is an index into the list that [`Self::details`] is given.
    pub fn set_details(&mut self, details: usize) {
        self.tag = Self::HAS_DETAILS | (details as u32) << Self::NUMBER_SHIFT;
    }

    #[inline(always)]
    pub fn details<'a>(&self, all: &'a [PrimitiveDetails]) -> Option<&'a PrimitiveDetails> {
        (self.tag & Self::HAS_DETAILS != 0).then(|| &all[(self.tag >> Self::NUMBER_SHIFT) as usize])
    }

    /// Whether it faces the front, and the index of its provoking vertex's first word.
    #[inline(always)]
    pub fn facing_and_provoking(&self, details: Option<&PrimitiveDetails>) -> (bool, u32) {
        match details {
            None => (self.tag & 1 != 0, self.vertices[(self.tag as usize >> 1 & 3).min(2)]),
            Some(PrimitiveDetails { info, .. }) => (info.is_front, info.provoking),
        }
    }

    /// Fills in the plane equations of a plain primitive, about the point `origin`. Their own `origin` is left alone.
    #[inline(always)]
    pub fn plain_planes<S: Simd>(
        &self,
        simd: S,
        origin: Position,
        bias: Option<&(DepthBias, Option<Format>)>,
        planes: &mut PrimitivePlanes,
    ) {
        set_gradients(simd, &self.corners, VERTEX_WEIGHTS, origin, &mut planes.gradients);
        (planes.id, planes.depth_bias) = (self.tag >> Self::NUMBER_SHIFT, 0.0);
        if let Some(bias) = bias {
            self.set_bias(bias, planes);
        }
    }

    #[inline(never)]
    fn set_bias(&self, (bias, format): &(DepthBias, Option<Format>), planes: &mut PrimitivePlanes) {
        let (slopes, depths) =
            ([planes.gradients[1][0], planes.gradients[2][0]], self.corners.iter().map(|it| it.depth));
        planes.depth_bias = bias.of_slopes(slopes, depths, *format);
    }
}

/// Computes [`PrimitivePlanes::gradients`] for a triangle.
#[inline(always)]
fn set_gradients<S: Simd>(
    simd: S,
    corners: &[Corner; 3],
    weights: CornerWeights,
    origin: Position,
    singles: &mut [[f32; 4]; 3],
) {
    let mut values = [f64x4::splat(simd, 0.0); 3];
    for ((values, &Corner { depth, inverse_w, .. }), [second, third]) in values.iter_mut().zip(corners).zip(weights) {
        let own = f32x4::load_array(simd, [depth, inverse_w, inverse_w, inverse_w])
            * f32x4::load_array(simd, [1.0, 1.0, second, third]);
        *values = own.combine(own).widen().0;
    }
    let basis = GradientBasis::new([corners[0].position, corners[1].position, corners[2].position], origin);
    for (single, double) in singles.iter_mut().zip(basis.gradient(values)) {
        double.narrow(double).split().0.store_array(single);
    }
}

impl PrimitiveType {
    #[inline]
    pub fn outline(self, corners: &[Corner; 3], state: &DrawState) -> Outline {
        let [a, b, c] = corners.map(|corner| corner.position);
        let width = || state.line_width.clamp(0.0, crate::raster::MAX_WIDTH);
        match self {
            Self::Triangle => Outline::triangle([a, b, c]),
            Self::Line { .. } if state.line_mode == LineMode::Bresenham => bresenham_outline(a, b, width()),
            Self::Line { .. } if state.line_mode == LineMode::Smooth => {
                Outline { covers_whole_pixels: true, ..rectangle_around(a, b, width(), 1.0) }
            }
            Self::Line { .. } => rectangle_around(a, b, width(), 0.0),
            Self::Point { size } => {
                let ([x, y], half) = (a, half_extent(size));
                let (left, top, right, bottom) = (x - half, y - half, x + half, y + half);
                let corners = [[left, top], [right, top], [right, bottom], [left, bottom]];
                Outline { corners, covers_whole_pixels: false }
            }
        }
    }
}

impl PrimitiveDetails {
    /// The triangle over which the primitive with these corners is interpolated.
    #[inline(always)]
    fn triangle(&self, mut corners: [Corner; 3]) -> ([Corner; 3], CornerWeights) {
        let ([x, y], mut weights) = (corners[0].position, self.weights);
        match self.kind {
            PrimitiveType::Triangle => {}
            // Attributes are constant across a line, so a third corner at right angles gets the first one's values.
            PrimitiveType::Line { .. } => {
                let [to_x, to_y] = corners[1].position;
                (corners[2], weights[2]) =
                    (Corner { position: [x + y - to_y, y + to_x - x], ..corners[0] }, weights[0]);
            }
            PrimitiveType::Point { size } => {
                let half = half_extent(size);
                corners = [[x - half, y - half], [x + half, y - half], [x - half, y + half]]
                    .map(|position| Corner { position, ..corners[0] });
                weights = [weights[0]; 3];
            }
        }
        (corners, weights)
    }

    /// As [`ScreenPrimitive::plain_planes`].
    pub fn planes(&self, corners: [Corner; 3], origin: Position, planes: &mut PrimitivePlanes) {
        let (corners, weights) = self.triangle(corners);
        set_gradients(crate::simd::baseline(), &corners, weights, origin, &mut planes.gradients);
        (planes.id, planes.depth_bias) = (self.info.id, self.info.depth_bias);
    }

    /// Fills in the fields of `setup` that are for lines or for points, relative to `origin`.
    pub fn describe(&self, corners: [Corner; 3], state: &DrawState, origin: Position, setup: &mut PrimitiveSetup) {
        let positions @ [first, second, _] = self.triangle(corners).0.map(|corner| corner.position);
        match self.kind {
            PrimitiveType::Triangle => {}
            PrimitiveType::Line { .. } => {
                let [across, down] = [0, 1].map(|axis| (second[axis] - first[axis]) as f32 / PIXEL as f32);
                let length = (across * across + down * down).sqrt();
                let (basis, half) = (GradientBasis::new(positions, origin), length / 2.0);
                setup.line_distance = [[0.0, 0.0, length], [-half, half, -half]].map(|it| basis.single_gradient(it));
                setup.line_radius = [state.line_width / 2.0 + 0.5, half + 0.5];
            }
            PrimitiveType::Point { .. } => {
                let side = (second[0] - first[0]) as f32;
                setup.point_coord = [0, 1].map(|axis| (origin[axis] - first[axis]) as f32 / side);
                setup.point_step = PIXEL as f32 / side;
            }
        }
    }
}

/// The minimum and the maximum that a draw's depths are clamped to, in one of its viewports.
#[inline(always)]
pub(crate) fn depth_range(state: &DrawState, viewport: u8) -> [f32; 2] {
    if !state.depth_clamp {
        return if state.depth_is_unrestricted { [f32::NEG_INFINITY, f32::INFINITY] } else { [0.0, 1.0] };
    }
    let [near, far] = state.viewports[usize::from(viewport)].depth;
    [near.min(far), near.max(far)]
}

fn half_extent(point_size: f32) -> i32 {
    (point_size * (PIXEL / 2) as f32 + 0.5) as i32
}
