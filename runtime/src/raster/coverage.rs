//! Which samples of a tile a shape covers.

use super::setup::{Kind, Outline, PIXEL, Position, Shape, major_axis};
use super::{LineMode, Rect, SUBPIXEL_BITS, State};
use tachylite::graphics::{Stamp, sample_positions};
use wide::{i8x16, i16x8, i32x4};

/// A shape is small if it lies within so many pixels of its first stamp.
const SMALL: i32 = 16;
/// A shape is tiny if it is no more than so many pixels wide and high. At the samples of its bounds, an edge's function
/// is at most the area of a box of one more, which fits in 16 bits.
const TINY: i32 = 10;
/// The width and height of the blocks in which a tiny shape is tested: two columns of 32 lanes.
const BLOCK: i32 = 8;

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
#[inline(always)]
pub(super) fn for_each_stamp<const LANES: usize, const SAMPLES: usize>(
    outline: &Outline,
    pixels: Rect,
    emit: impl FnMut([i32; 2], [u32; SAMPLES]),
) {
    let first = [0, 1].map(|axis| pixels.min[axis] & !(stamp_extent(LANES)[axis] - 1));
    let [least, greatest] = outline.extremes();
    if (greatest[0] - least[0]).max(greatest[1] - least[1]) <= TINY * PIXEL {
        cover_blocks::<LANES, SAMPLES>(outline, pixels, first, emit);
    } else {
        cover_stamps::<LANES, SAMPLES>(outline, pixels, first, emit);
    }
}

const fn stamp_extent(lanes: usize) -> [i32; 2] {
    [Stamp::WIDTH as i32, lanes as i32 / Stamp::WIDTH as i32]
}

/// The steps of a side's function along x and y, and its value at each sample of the pixel `first`.
#[inline(always)]
fn edge_function<const SAMPLES: usize>(outline: &Outline, side: usize, first: [i32; 2]) -> ([i32; 2], [i64; SAMPLES]) {
    let (from, to) = (outline.corners[side], outline.corners[(side + 1) % 4]);
    let (along_x, along_y) = (from[1] - to[1], to[0] - from[0]);
    // A sample that lies exactly on an edge belongs to the shape if that is a left or a top edge.
    let excludes_itself = i64::from((along_x < 0) | (along_x == 0) & (along_y <= 0));
    let starts = std::array::from_fn(|sample| {
        let place = sample_positions(if outline.covers_whole_pixels { 1 } else { SAMPLES as u32 });
        let [x, y] = [0, 1]
            .map(|axis| first[axis] * PIXEL + i32::from(place[sample % place.len()][axis]) * (PIXEL / 16) - from[axis]);
        (i64::from(along_x) * i64::from(x) + i64::from(along_y) * i64::from(y) - excludes_itself) >> SUBPIXEL_BITS
    });
    ([along_x, along_y], starts)
}

/// The lanes whose column or row lies in `pixels`, of a stamp that starts `at` and has this `extent` along the axis.
#[inline(always)]
fn lanes_within(pixels: Rect, axis: usize, at: i32, extent: i32) -> u32 {
    let before = |limit: i32| LANES_BEFORE[axis][(limit - at).clamp(0, extent) as usize];
    before(pixels.max[axis]) & !before(pixels.min[axis])
}

/// The way of a tiny shape. It mostly lies in one block, which is tested whole and without a branch.
#[inline(always)]
fn cover_blocks<const LANES: usize, const SAMPLES: usize>(
    outline: &Outline,
    pixels: Rect,
    first: [i32; 2],
    mut emit: impl FnMut([i32; 2], [u32; SAMPLES]),
) {
    const WIDTH: i32 = Stamp::WIDTH as i32;
    let [columns, rows] = const {
        let (mut places, mut lane) = ([[0; 8]; 2], 0);
        while lane < 8 {
            let [x, y] = Stamp::pixel_of(lane as u32);
            (places[0][lane], places[1][lane], lane) = (x as i16, y as i16, lane + 1);
        }
        [i16x8::from_array(places[0]), i16x8::from_array(places[1])]
    };
    let mut block = first;
    while block[1] < pixels.max[1] {
        // For each sample and each eight lanes, the sign says whether any edge leaves it out.
        let mut outside = [[i16x8::ZERO; 8]; SAMPLES];
        let mut apply = |side| {
            let (along, starts) = edge_function::<SAMPLES>(outline, side, block);
            let [along_x, along_y] = along.map(|step| i16x8::splat(step as i16));
            for (outside, start) in outside.iter_mut().zip(starts) {
                let mut values = i16x8::splat(start as i16) + along_x * columns + along_y * rows;
                for pair_of_rows in 0..4 {
                    outside[pair_of_rows] |= values;
                    outside[4 + pair_of_rows] |= values + (along_x << WIDTH.ilog2());
                    values += along_y + along_y;
                }
            }
        };
        (0..3).for_each(&mut apply);
        (3..outline.count).for_each(apply);
        let in_rows = lanes_within(pixels, 1, block[1], BLOCK);
        let [left, right] =
            [0, WIDTH].map(|column| u64::from(in_rows & lanes_within(pixels, 0, block[0] + column, WIDTH)));
        let covered = outside.map(|outside| {
            (0..4).fold(left | right << 32, |covered, at| {
                let signs = i8x16::from_i16x16_saturate(wide::bytemuck::cast([outside[2 * at], outside[2 * at + 1]]))
                    .to_bitmask();
                covered & !(u64::from(signs) << (16 * at))
            })
        });
        let (mut waiting, all_lanes) = (covered.iter().fold(0, |any, lanes| any | lanes), u64::MAX >> (64 - LANES));
        while waiting != 0 {
            let lane = waiting.trailing_zeros() & !(LANES as u32 - 1);
            waiting &= !(all_lanes << lane);
            let pixel = [block[0] + lane as i32 / 32 * WIDTH, block[1] + lane as i32 % 32 / WIDTH];
            emit(pixel, covered.map(|lanes| (lanes >> lane & all_lanes) as u32));
        }
        block =
            if block[0] + BLOCK < pixels.max[0] { [block[0] + BLOCK, block[1]] } else { [first[0], block[1] + BLOCK] };
    }
}

#[inline(always)]
fn cover_stamps<const LANES: usize, const SAMPLES: usize>(
    outline: &Outline,
    pixels: Rect,
    first: [i32; 2],
    mut emit: impl FnMut([i32; 2], [u32; SAMPLES]),
) {
    let extent = stamp_extent(LANES);
    let is_small = outline
        .corners
        .iter()
        .all(|corner| (0..2).all(|axis| (corner[axis] - first[axis] * PIXEL).abs() < SMALL * PIXEL));
    let mut edges = [Edge { along_x: 0, along_y: 0, starts: [0; SAMPLES], in_quad: i32x4::ZERO }; 4];
    let (mut count, mut is_outside) = (0, false);
    for side in 0..outline.count {
        let ([along_x, along_y], starts) = edge_function::<SAMPLES>(outline, side, first);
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

    let mut y = first[1];
    while y < pixels.max[1] {
        let (rows, mut x) = (lanes_within(pixels, 1, y, extent[1]), first[0]);
        while x < pixels.max[0] {
            let mut covered = [rows & lanes_within(pixels, 0, x, extent[0]); SAMPLES];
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
#[cold]
#[inline(never)]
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raster::setup::doubled_area;

    fn compare<const LANES: usize, const SAMPLES: usize>(outline: &Outline) {
        let pixels = outline.bounds(SAMPLES as u32);
        let first = [0, 1].map(|axis| pixels.min[axis] & !(stamp_extent(LANES)[axis] - 1));
        let (mut by_blocks, mut by_stamps) = (Vec::new(), Vec::new());
        cover_blocks::<LANES, SAMPLES>(outline, pixels, first, |at, lanes| by_blocks.push((at, lanes)));
        cover_stamps::<LANES, SAMPLES>(outline, pixels, first, |at, lanes| by_stamps.push((at, lanes)));
        by_blocks.sort_unstable();
        by_stamps.sort_unstable();
        assert_eq!(by_blocks, by_stamps, "{LANES} lanes of {outline:?}");
    }

    #[test]
    fn sixteen_bits_are_enough_for_any_tiny_triangle() {
        let mut seed = 1u64;
        let mut below = |bound: i32| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 33) as i32 % bound
        };
        for _ in 0..3000 {
            // Corners often lie on the rim of the largest box, and on samples.
            let origin = [(); 2].map(|()| below(16 * 8) * PIXEL / 16);
            let mut corners =
                [origin; 3].map(|at| at.map(|at| at + (below(16 * PIXEL) - 3 * PIXEL).clamp(0, TINY * PIXEL)));
            if doubled_area(corners) < 0 {
                corners.swap(1, 2);
            }
            let outline = Outline::triangle(corners);
            compare::<8, 1>(&outline);
            compare::<16, 1>(&outline);
            compare::<32, 8>(&outline);
        }
    }
}
