//! What is rasterised: a triangle, a line or a point on the screen, and its outline and gradients.

use super::{DepthBias, LineMode, Rect, SUBPIXEL_BITS, State};
use tachylite::graphics::{Gradient, Primitive};
use tachylite::image::Format;
use wide::f64x4;

/// The subpixel steps in a pixel.
pub(super) const PIXEL: i32 = 1 << SUBPIXEL_BITS;

/// A place in subpixel steps.
pub(super) type Position = [i32; 2];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Corner {
    pub position: Position,
    pub depth: f32,
    pub inverse_w: f32,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// Its corners run clockwise.
    Triangle,
    /// Between the first two corners, with so many pixels of its strip's stipple already used.
    Line { stippled: f32 },
    /// Around the first corner.
    Point { size: f32 },
}

/// What all the pieces of a primitive share.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    /// The offset of the provoking vertex in the bins.
    pub provoking: u32,
    pub id: u32,
    pub depth_bias: f32,
    pub viewport: u8,
    pub is_front: bool,
}

/// The order of the members keeps the padding last. Elsewhere it has a new shape copied in pieces that straddle the
/// stores which made it, and that stalls.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub kind: Kind,
    pub corners: [Corner; 3],
    /// The offsets of its vertices in the bins.
    pub vertices: [u32; 3],
    /// Which of the bins' weights its corners have, if they are not the vertices themselves.
    pub weights: Option<u32>,
    pub source: Source,
}

/// A convex polygon whose corners run clockwise.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outline {
    pub corners: [Position; 4],
    pub count: usize,
    /// Whether a pixel's centre stands for all of its samples.
    pub covers_whole_pixels: bool,
}

/// Twice the area of a triangle, positive if it runs clockwise on the screen.
#[inline]
pub(super) fn doubled_area([a, b, c]: [Position; 3]) -> i64 {
    i64::from(b[0] - a[0]) * i64::from(c[1] - a[1]) - i64::from(c[0] - a[0]) * i64::from(b[1] - a[1])
}

impl Outline {
    #[inline]
    pub fn triangle([a, b, c]: [Position; 3]) -> Self {
        Self { corners: [a, b, c, a], count: 3, covers_whole_pixels: false }
    }

    fn of_four(mut corners: [Position; 4], covers_whole_pixels: bool) -> Self {
        if doubled_area([corners[0], corners[1], corners[2]]) < 0 {
            corners.reverse();
        }
        Self { corners, count: 4, covers_whole_pixels }
    }

    /// The pixels that have a sample within its bounding box.
    #[inline]
    pub fn bounds(&self, samples: u32) -> Rect {
        // How far from its pixel's centre a sample may be.
        let reach = if samples == 1 || self.covers_whole_pixels { 0 } else { PIXEL * 7 / 16 };
        let [least, greatest] = self.extremes();
        Rect {
            min: least.map(|at| (at + PIXEL / 2 - reach - 1) >> SUBPIXEL_BITS),
            max: greatest.map(|at| (at + PIXEL / 2 + reach) >> SUBPIXEL_BITS),
        }
    }

    /// The corners of its bounding box.
    #[inline]
    pub fn extremes(&self) -> [Position; 2] {
        let [a, b, c, d] = self.corners;
        [
            [0, 1].map(|axis| a[axis].min(b[axis]).min(c[axis]).min(d[axis])),
            [0, 1].map(|axis| a[axis].max(b[axis]).max(c[axis]).max(d[axis])),
        ]
    }
}

/// The axis along which a line is longer.
pub(super) fn major_axis(from: Position, to: Position) -> usize {
    usize::from((to[0] - from[0]).abs() < (to[1] - from[1]).abs())
}

#[inline(never)]
fn rectangle_around(from: Position, to: Position, width: f32) -> Outline {
    let [x, y] = [0, 1].map(|axis| f64::from(to[axis] - from[axis]));
    let scale = f64::from(width) * f64::from(PIXEL / 2) / (x * x + y * y).sqrt();
    let side = [-y, x].map(|along| (along * scale).round() as i32);
    let moved = |at: Position, sign: i32| [0, 1].map(|axis| at[axis] + sign * side[axis]);
    Outline::of_four([moved(from, -1), moved(to, -1), moved(to, 1), moved(from, 1)], false)
}

/// The parallelogram that holds the centres of just the pixels whose diamonds the line leaves.
#[inline(never)]
fn bresenham_outline(from: Position, to: Position, width: f32) -> Outline {
    let major = major_axis(from, to);
    let minor = 1 - major;
    let slope = f64::from(to[minor] - from[minor]) / f64::from(to[major] - from[major]);
    let half_width = (width.round().max(1.0) as i32) * PIXEL / 2;
    let ends = [from, to].map(|end| {
        let centre = end.map(|at| at & !(PIXEL - 1) | (PIXEL / 2));
        let is_in_diamond = (end[0] - centre[0]).abs() + (end[1] - centre[1]).abs() < PIXEL / 2;
        // The fill rule takes the lower end's pixel, where a line that runs the other way needs the higher one's.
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

/// The gradients of quantities that are known at three places.
struct Basis {
    /// How the second and the third place's weights change along x and y.
    steps: [[f64; 2]; 2],
    /// From the first place to the origin, in pixels.
    to_origin: [f64; 2],
}

impl Basis {
    #[inline]
    fn new([a, b, c]: [Position; 3], origin: Position) -> Self {
        let scale = f64::from(PIXEL) / doubled_area([a, b, c]) as f64;
        let steps = [[c[1] - a[1], a[0] - c[0]], [a[1] - b[1], b[0] - a[0]]]
            .map(|steps| steps.map(|step| f64::from(step) * scale));
        Self { steps, to_origin: [0, 1].map(|axis| f64::from(origin[axis] - a[axis]) / f64::from(PIXEL)) }
    }

    #[inline]
    fn gradient(&self, values: [f32; 3]) -> Gradient {
        self.gradients(values.map(|value| [value; 4]))[0]
    }

    /// The gradients of four quantities at once.
    #[inline(always)]
    fn gradients(&self, [first, second, third]: [[f32; 4]; 3]) -> [Gradient; 4] {
        let widen = |values: [f32; 4]| f64x4::from_array(values.map(f64::from));
        let first = widen(first);
        let (to_second, to_third) = (widen(second) - first, widen(third) - first);
        let along = |axis: usize| to_second * self.steps[0][axis] + to_third * self.steps[1][axis];
        let (x, y) = (along(0), along(1));
        let (origin, x, y) =
            ((first + x * self.to_origin[0] + y * self.to_origin[1]).to_array(), x.to_array(), y.to_array());
        let of = |at: usize| [origin[at] as f32, x[at] as f32, y[at] as f32];
        [of(0), of(1), of(2), of(3)]
    }
}

impl DepthBias {
    /// The bias of a triangle whose area is not zero.
    pub(super) fn of(&self, corners: [Corner; 3], format: Option<Format>) -> f32 {
        let depths = corners.map(|corner| corner.depth);
        let [_, x, y] = Basis::new(corners.map(|corner| corner.position), corners[0].position).gradient(depths);
        let step = match format {
            Some(Format::D32_SFLOAT) | None => {
                const EXPONENT: u32 = 0x7f80_0000;
                f32::from_bits(depths.iter().fold(0, |most, depth| most.max(depth.to_bits() & EXPONENT))) * f32::EPSILON
            }
            Some(format) => 1.0 / ((1u32 << format.info().channels[0].bits) - 1) as f32,
        };
        let bias = x.abs().max(y.abs()) * self.slope + step * self.constant;
        if self.clamp > 0.0 {
            bias.min(self.clamp)
        } else if self.clamp < 0.0 {
            bias.max(self.clamp)
        } else {
            bias
        }
    }
}

impl Shape {
    #[inline(always)]
    pub fn outline(&self, state: &State) -> Outline {
        let [a, b, c] = self.corners.map(|corner| corner.position);
        let width = || state.line_width.clamp(0.0, super::MOST_WIDTH);
        match self.kind {
            Kind::Triangle => Outline::triangle([a, b, c]),
            Kind::Line { .. } if state.line_mode == LineMode::Bresenham => bresenham_outline(a, b, width()),
            Kind::Line { .. } if state.line_mode == LineMode::Smooth => {
                Outline { covers_whole_pixels: true, ..rectangle_around(a, b, width() + 1.0) }
            }
            Kind::Line { .. } => rectangle_around(a, b, width()),
            Kind::Point { size } => {
                let half = half_extent(size);
                Outline::of_four(
                    [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(|sign| [0, 1].map(|axis| a[axis] + sign[axis] * half)),
                    false,
                )
            }
        }
    }

    /// What a kernel interpolates from, with gradients that start at `origin`.
    #[inline(always)]
    pub fn primitive(&self, state: &State, weights: &[[[f32; 2]; 3]], origin: Position) -> Primitive {
        let mut corners = self.corners;
        let mut weights = self.weights.map_or([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], |at| weights[at as usize]);
        let ([x, y], mut line_length) = (corners[0].position, None);
        match self.kind {
            Kind::Triangle => {}
            // Nothing changes across a line, so a third corner to its side has the first one's values.
            Kind::Line { .. } => {
                let [to_x, to_y] = corners[1].position;
                let [across, down] = [to_x - x, to_y - y].map(|steps| steps as f32 / PIXEL as f32);
                line_length = Some((across * across + down * down).sqrt());
                (corners[2], weights[2]) =
                    (Corner { position: [x + y - to_y, y + to_x - x], ..corners[0] }, weights[0]);
            }
            Kind::Point { size } => {
                let half = half_extent(size);
                corners = [[x - half, y - half], [x + half, y - half], [x - half, y + half]]
                    .map(|position| Corner { position, ..corners[0] });
            }
        }
        let basis = Basis::new(corners.map(|corner| corner.position), origin);
        let values = |at: usize| {
            let Corner { depth, inverse_w, .. } = corners[at];
            [depth, inverse_w, weights[at][0] * inverse_w, weights[at][1] * inverse_w]
        };
        let [mut depth, inverse_w, second, third] = basis.gradients([values(0), values(1), values(2)]);
        depth[0] += self.source.depth_bias;
        let [near, far] = state.viewports[usize::from(self.source.viewport)].depth;
        Primitive {
            depth,
            depth_range: if state.depth_clamp { [near.min(far), near.max(far)] } else { [0.0, 1.0] },
            inverse_w,
            weights: [second, third],
            vertices: self.vertices,
            provoking: self.source.provoking,
            is_front: self.source.is_front.into(),
            id: self.source.id,
            across: line_length.map_or([0.0; 3], |length| basis.gradient([0.0, 0.0, length])),
            reach: line_length.map_or(1.0, |_| (state.line_width + 1.0) / 2.0),
        }
    }
}

fn half_extent(point_size: f32) -> i32 {
    (point_size * (PIXEL / 2) as f32 + 0.5) as i32
}
