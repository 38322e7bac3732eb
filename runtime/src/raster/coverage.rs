//! Which samples of a tile a shape covers.

use super::setup::{Kind, Outline, PIXEL, Position, Shape, major_axis};
use super::{LineMode, Rect, SUBPIXEL_BITS, State};
use tachylite::graphics::{Stamp, sample_positions};
use wide::i32x4;

/// A shape is small if it lies within so many pixels of its first stamp.
const SMALL: i32 = 16;

/// An edge that passes through the pixels at hand. A sample is inside where `along_x * x + along_y * y + start` is not
/// negative, with x and y counted in pixels from the first stamp.
#[derive(Clone, Copy)]
struct Edge<const SAMPLES: usize> {
    along_x: i32,
    along_y: i32,
    starts: [i32; SAMPLES],
    /// What each pixel of a quad adds.
    in_quad: i32x4,
}

/// The lanes of a stamp whose column, and whose row, is below each number.
const LANES_BEFORE: [[u32; 9]; 2] = {
    let mut table = [[0; 9]; 2];
    let mut case = 0;
    while case < 2 * 9 * 32 {
        let (axis, limit, lane) = (case / 32 / 9, case / 32 % 9, case as u32 % 32);
        table[axis][limit] |= ((Stamp::pixel_of(lane)[axis] < limit as u32) as u32) << lane;
        case += 1;
    }
    table
};

/// Calls `emit` with the top left pixel of each stamp of `LANES` pixels in which `outline` covers something of
/// `pixels`, and for each sample, the lanes that are covered. `pixels` lies in one tile.
#[inline]
pub(super) fn for_each_stamp<const LANES: usize, const SAMPLES: usize>(
    outline: &Outline,
    pixels: Rect,
    mut emit: impl FnMut([i32; 2], [u32; SAMPLES]),
) {
    let extent = [Stamp::WIDTH as i32, LANES as i32 / Stamp::WIDTH as i32];
    let first = [0, 1].map(|axis| pixels.min[axis] & !(extent[axis] - 1));
    let is_small = outline
        .corners
        .iter()
        .all(|corner| (0..2).all(|axis| (corner[axis] - first[axis] * PIXEL).abs() < SMALL * PIXEL));
    let mut edges = [Edge { along_x: 0, along_y: 0, starts: [0; SAMPLES], in_quad: i32x4::ZERO }; 4];
    let (mut count, mut is_outside) = (0, false);
    for side in 0..outline.count {
        let (from, to) = (outline.corners[side], outline.corners[(side + 1) % 4]);
        let (along_x, along_y) = (from[1] - to[1], to[0] - from[0]);
        // A sample that lies exactly on an edge belongs to the shape if that is a left or a top edge.
        let excludes_itself = i64::from(along_x < 0 || (along_x == 0 && along_y <= 0));
        let starts: [i64; SAMPLES] = std::array::from_fn(|sample| {
            let place = sample_positions(if outline.covers_whole_pixels { 1 } else { SAMPLES as u32 });
            let [x, y] = [0, 1].map(|axis| {
                first[axis] * PIXEL + i32::from(place[sample % place.len()][axis]) * (PIXEL / 16) - from[axis]
            });
            (i64::from(along_x) * i64::from(x) + i64::from(along_y) * i64::from(y) - excludes_itself) >> SUBPIXEL_BITS
        });
        let [across, down] = [(along_x, 0), (along_y, 1)]
            .map(|(step, axis)| i64::from(step) * i64::from(pixels.max[axis] - 1 - first[axis]));
        is_outside |= starts.iter().all(|start| start + across.max(0) + down.max(0) < 0);
        let edge = &mut edges[count];
        (edge.along_x, edge.along_y, edge.in_quad) =
            (along_x, along_y, i32x4::from_array([0, along_x, along_y, along_x + along_y]));
        edge.starts = starts.map(|start| start as i32);
        // An edge that everything is inside drops out, and the numbers of the others are small. For a small shape, a
        // count that varies would cost more in mispredicted branches than it saves.
        count += usize::from(is_small || starts.iter().any(|start| start + across.min(0) + down.min(0) < 0));
    }
    if is_outside {
        return;
    }

    let lanes_within = |axis: usize, at: i32| {
        let [from, to] = [pixels.min, pixels.max]
            .map(|limit| LANES_BEFORE[axis][(limit[axis] - at).clamp(0, extent[axis]) as usize]);
        to & !from
    };
    let mut y = first[1];
    while y < pixels.max[1] {
        let (rows, mut x) = (lanes_within(1, y), first[0]);
        while x < pixels.max[0] {
            let mut covered = [rows & lanes_within(0, x); SAMPLES];
            for edge in &edges[..count] {
                let corner = edge.along_x * (x - first[0]) + edge.along_y * (y - first[1]);
                for (covered, start) in covered.iter_mut().zip(edge.starts) {
                    let first_quad = i32x4::splat(corner + start) + edge.in_quad;
                    for quad in 0..LANES as i32 / 4 {
                        let values = first_quad + i32x4::splat(2 * (quad % 2 * edge.along_x + quad / 2 * edge.along_y));
                        *covered &= !(values.to_bitmask() << (4 * quad));
                    }
                }
            }
            if covered != [0; SAMPLES] {
                emit([x, y], covered);
            }
            x += extent[0];
        }
        y += extent[1];
    }
}

/// The lanes of the stamp at `pixel` that fall into gaps of a line's stipple.
pub(super) fn stipple_gaps(shape: &Shape, state: &State, pixel: [i32; 2], lanes: u32) -> u32 {
    let (Kind::Line { stippled }, Some(stipple)) = (shape.kind, state.stipple) else { return 0 };
    let (from, to): (Position, Position) = (shape.corners[0].position, shape.corners[1].position);
    let along = [0, 1].map(|axis| (to[axis] - from[axis]) as f32);
    let direction = match state.line_mode {
        LineMode::Bresenham => [0, 1].map(|axis| if axis == major_axis(from, to) { along[axis].signum() } else { 0.0 }),
        LineMode::Rectangular | LineMode::Smooth => {
            along.map(|step| step / (along[0] * along[0] + along[1] * along[1]).sqrt())
        }
    };
    (0..lanes).fold(0, |gaps, lane| {
        let centre = [0, 1].map(|axis| (pixel[axis] + Stamp::pixel_of(lane)[axis] as i32) * PIXEL + PIXEL / 2);
        let [x, y] = [0, 1].map(|axis| (centre[axis] - from[axis]) as f32 / PIXEL as f32 * direction[axis]);
        let bit = (stippled + x + y) as u32 / stipple.factor.max(1) % u16::BITS;
        gaps | u32::from(stipple.pattern >> bit & 1 == 0) << lane
    })
}
