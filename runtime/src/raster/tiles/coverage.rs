//! Finds the samples of a tile that a primitive covers, by evaluating fixed-point edge functions (Pineda's algorithm).
//!
//! A tiny primitive is tested exhaustively in 16 bits. A larger one is tested hierarchically: whole stamps are
//! trivially rejected or accepted, and only the rest are tested by sample.

use crate::raster::binning::setup::{Outline, PIXEL};
use crate::raster::{Rect, SUBPIXEL_BITS};
use fearless_simd::{i8x32, i16x16, i32x8, prelude::*};
use tachylite::graphics::{Stamp, sample_positions};

const WIDTH: i32 = Stamp::WIDTH as i32;
/// A primitive is tiny if it is at most this many pixels wide and high. At the samples within its bounds, an edge
/// function is then at most the area of a box one pixel larger, which fits in 16 bits.
const TINY: i32 = 10;
/// The width and height in pixels of the blocks in which a tiny primitive is tested: two columns of 32 lanes.
const BLOCK: i32 = 8;
/// A larger primitive is tested in squares of this many stamps a side.
const SQUARE: usize = 8;

/// `LANES_BEFORE[axis][n]` is the mask of a block's lanes whose coordinate on that axis is below `n`. Its low bits
/// serve for a stamp too.
const LANES_BEFORE: [[u64; BLOCK as usize + 1]; 2] = {
    let mut table = [[0; 9]; 2];
    let mut case = 0;
    while case < 2 * 9 * 64 {
        let (axis, limit, lane) = (case / 64 / 9, case / 64 % 9, case as u32 % 64);
        let [x, y] = Stamp::pixel_of(lane % 32);
        table[axis][limit] |= (([x + lane / 32 * Stamp::WIDTH, y][axis] < limit as u32) as u64) << lane;
        case += 1;
    }
    table
};

/// The x, and then the y, of each of a stamp's first sixteen lanes.
const LANE_PIXELS: [[i16; 16]; 2] = {
    let (mut places, mut lane) = ([[0; 16]; 2], 0);
    while lane < 16 {
        let [x, y] = Stamp::pixel_of(lane as u32);
        (places[0][lane], places[1][lane], lane) = (x as i16, y as i16, lane + 1);
    }
    places
};

/// Receives stamps: the top left pixel of each, and for each sample the mask of covered lanes, which may be empty.
pub(crate) trait StampSink<const SAMPLES: usize> {
    fn stamp(&mut self, pixel: [i32; 2], covered: [u32; SAMPLES]);
}

/// Gives `sink` each stamp of `lanes` lanes in which `outline` may cover part of `pixels`, a rectangle within one tile.
#[inline(always)]
pub(crate) fn cover<S: Simd, const SAMPLES: usize>(
    simd: S,
    outline: &Outline,
    pixels: Rect,
    lanes: u32,
    sink: &mut impl StampSink<SAMPLES>,
) {
    let [min, max] = outline.bounding_box();
    if (max[0] - min[0]).max(max[1] - min[1]) <= TINY * PIXEL {
        cover_blocks(simd, outline, pixels, lanes, sink);
    } else if outline.count == 3 {
        cover_squares::<S, SAMPLES, 3>(simd, outline, pixels, lanes, sink);
    } else {
        cover_squares::<S, SAMPLES, 4>(simd, outline, pixels, lanes, sink);
    }
}

/// The top left pixel of the first stamp.
#[inline(always)]
fn first_stamp(pixels: Rect, lanes: u32) -> [i32; 2] {
    [pixels.min[0] & -WIDTH, pixels.min[1] & -(lanes as i32 / WIDTH)]
}

/// The edge function of one side: its steps along x and y, and its value at each sample of the pixel `first`. A sample
/// is inside where the function is not negative.
#[inline(always)]
fn edge_function<const SAMPLES: usize>(outline: &Outline, side: usize, first: [i32; 2]) -> ([i32; 2], [i64; SAMPLES]) {
    let (from, to) = (outline.corners[side], outline.corners[(side + 1) % 4]);
    let (along_x, along_y) = (from[1] - to[1], to[0] - from[0]);
    // The top-left fill rule: a sample exactly on an edge is covered only if that is a left or a top edge.
    let fill_rule_bias = i64::from((along_x < 0) | (along_x == 0) & (along_y <= 0));
    let mut starts = [0; SAMPLES];
    for (start, &position) in starts.iter_mut().zip(sample_positions(SAMPLES as u32)) {
        let position = if SAMPLES > 1 && outline.covers_whole_pixels { sample_positions(1)[0] } else { position };
        let along =
            |axis: usize| i64::from(first[axis] * PIXEL + i32::from(position[axis]) * (PIXEL / 16) - from[axis]);
        *start = (i64::from(along_x) * along(0) + i64::from(along_y) * along(1) - fill_rule_bias) >> SUBPIXEL_BITS;
    }
    ([along_x, along_y], starts)
}

/// For a block or a stamp that starts at `at` on `axis`, the lanes that lie within `pixels` on that axis.
#[inline(always)]
fn lanes_within(pixels: Rect, axis: usize, at: i32) -> u64 {
    let before = |limit: i32| LANES_BEFORE[axis][(limit - at).clamp(0, BLOCK) as usize];
    before(pixels.max[axis]) & !before(pixels.min[axis])
}

/// The path for tiny primitives. Most lie in one block, which is tested whole and without a branch.
#[inline(always)]
fn cover_blocks<S: Simd, const SAMPLES: usize>(
    simd: S,
    outline: &Outline,
    pixels: Rect,
    lanes: u32,
    sink: &mut impl StampSink<SAMPLES>,
) {
    let (columns, rows) = (i16x16::load_array(simd, LANE_PIXELS[0]), i16x16::load_array(simd, LANE_PIXELS[1]));
    let first = first_stamp(pixels, lanes);
    let mut block = first;
    while block[1] < pixels.max[1] {
        // For each sample and each quarter of the block, a lane's sign bit says whether it is outside any edge.
        let mut outside = [[i16x16::splat(simd, 0); 4]; SAMPLES];
        for side in 0..4 {
            if side == 3 && outline.count == 3 {
                break;
            }
            let ([along_x, along_y], starts) = edge_function::<SAMPLES>(outline, side, block);
            let (along_x, along_y) = (i16x16::splat(simd, along_x as i16), i16x16::splat(simd, along_y as i16));
            let (in_quarter, right, down) = (along_x * columns + along_y * rows, along_x << 2, along_y << 2);
            for (outside, start) in outside.iter_mut().zip(starts) {
                let values = in_quarter + start as i16;
                outside[0] |= values;
                outside[1] |= values + down;
                outside[2] |= values + right;
                outside[3] |= values + down + right;
            }
        }
        let mut covered = [lanes_within(pixels, 0, block[0]) & lanes_within(pixels, 1, block[1]); SAMPLES];
        for (covered, outside) in covered.iter_mut().zip(outside) {
            for column in 0..2 {
                let signs: i8x32<S> = outside[2 * column].saturating_narrow(outside[2 * column + 1]);
                *covered &= !(signs.simd_lt(0).to_bitmask() << (32 * column));
            }
        }
        let (mut pending, all_lanes) = (covered.iter().fold(0, |any, lanes| any | lanes), u64::MAX >> (64 - lanes));
        while pending != 0 {
            let lane = pending.trailing_zeros() & !(lanes - 1);
            pending &= !(all_lanes << lane);
            let mut own = [0; SAMPLES];
            own.iter_mut().zip(covered).for_each(|(own, lanes)| *own = (lanes >> lane & all_lanes) as u32);
            sink.stamp([block[0] + lane as i32 / 32 * WIDTH, block[1] + lane as i32 % 32 / WIDTH], own);
        }
        block =
            if block[0] + BLOCK < pixels.max[0] { [block[0] + BLOCK, block[1]] } else { [first[0], block[1] + BLOCK] };
    }
}

/// An edge function, set up for stepping over stamps. It is all zeros if all the pixels are inside the edge.
#[derive(Clone, Copy)]
struct EdgeFunction<S: Simd, const SAMPLES: usize> {
    /// From one stamp to the next, along x and y.
    steps: [i32; 2],
    /// The maximum over the first stamp, for trivial rejection. Less `spread` it is the minimum, for trivial
    /// acceptance.
    max_value: i32,
    spread: i32,
    /// The value at each sample of a stamp's first eight lanes, relative to the stamp's maximum.
    lanes: [i32x8<S>; SAMPLES],
    /// The step from eight lanes to the next eight.
    next_lanes: i32,
}

impl<S: Simd, const SAMPLES: usize> EdgeFunction<S, SAMPLES> {
    /// `None` if all of `pixels` is outside the edge.
    #[inline(always)]
    fn new(simd: S, outline: &Outline, side: usize, pixels: Rect, lanes: u32) -> Option<Self> {
        let (first, height) = (first_stamp(pixels, lanes), lanes as i32 / WIDTH);
        let (along, starts) = edge_function::<SAMPLES>(outline, side, first);
        let (min, max) = starts.iter().fold((i64::MAX, i64::MIN), |(low, high), &at| (low.min(at), high.max(at)));
        let over_pixels = |axis: usize| i64::from(along[axis]) * i64::from(pixels.max[axis] - 1 - first[axis]);
        let (across, down) = (over_pixels(0), over_pixels(1));
        if max + across.max(0) + down.max(0) < 0 {
            return None;
        }
        // Zero an edge that does not cross the pixels: only the values of one that does are sure to fit in 32 bits.
        let kept = -i32::from(min + across.min(0) + down.min(0) < 0);
        let (along_x, along_y) = (along[0] & kept, along[1] & kept);
        let (across, down) = (along_x * (WIDTH - 1), along_y * (height - 1));
        let to_max = across.max(0) + down.max(0);
        let (columns, rows) =
            (i16x16::load_array(simd, LANE_PIXELS[0]).widen().0, i16x16::load_array(simd, LANE_PIXELS[1]).widen().0);
        let mut lanes = [columns * along_x + rows * along_y - to_max; SAMPLES];
        lanes.iter_mut().zip(starts).for_each(|(lanes, start)| *lanes += (start - max) as i32 & kept);
        Some(Self {
            steps: [along_x * WIDTH, along_y * height],
            max_value: (max as i32 & kept) + to_max,
            spread: ((max - min) as i32 & kept) + across.abs() + down.abs(),
            lanes,
            next_lanes: 2 * along_y,
        })
    }
}

#[inline(always)]
fn negative_lanes<S: Simd>(values: i32x8<S>) -> u64 {
    values.simd_lt(0).to_bitmask()
}

/// The path for larger primitives. Eight stamps at a time are classified as outside, inside or partly covered, and only
/// the last kind is tested sample by sample.
#[inline(always)]
fn cover_squares<S: Simd, const SAMPLES: usize, const EDGES: usize>(
    simd: S,
    outline: &Outline,
    pixels: Rect,
    lanes: u32,
    sink: &mut impl StampSink<SAMPLES>,
) {
    let zero = i32x8::splat(simd, 0);
    let mut edges =
        [EdgeFunction { steps: [0; 2], max_value: 0, spread: 0, lanes: [zero; SAMPLES], next_lanes: 0 }; EDGES];
    for (side, edge) in edges.iter_mut().enumerate() {
        let Some(passing) = EdgeFunction::new(simd, outline, side, pixels, lanes) else { return };
        *edge = passing;
    }
    let (first, height, all_lanes) = (first_stamp(pixels, lanes), lanes as i32 / WIDTH, u32::MAX >> (32 - lanes));
    let last = [(pixels.max[0] - 1 - first[0]) / WIDTH, (pixels.max[1] - 1 - first[1]) >> height.ilog2()];
    // The lanes that lie in `pixels`, of the first and of the last column and row.
    let rim = |axis: usize, extent: i32| {
        let within = |at: i32| lanes_within(pixels, axis, first[axis] + at * extent) as u32;
        [within(0), within(last[axis])]
    };
    let rims = [rim(0, WIDTH), rim(1, height)];
    let within = |axis: usize, at: i32| {
        (rims[axis][0] | -i32::from(at != 0) as u32) & (rims[axis][1] | -i32::from(at != last[axis]) as u32)
    };

    let mut corner = [0; 2];
    while corner[1] <= last[1] {
        let columns = i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + corner[0];
        let (mut row_values, mut max_value) = ([zero; EDGES], [[[0; SQUARE]; EDGES]; SQUARE]);
        for (values, edge) in row_values.iter_mut().zip(&edges) {
            *values = columns * edge.steps[0] + edge.max_value.wrapping_add(corner[1] * edge.steps[1]);
        }
        let past_the_last = negative_lanes(i32x8::splat(simd, last[0]) - columns);
        let (mut pending, mut partial) = (0, 0);
        for (row, max_value) in max_value.iter_mut().enumerate().take((last[1] - corner[1] + 1) as usize) {
            let (mut any_max, mut any_min) = (zero, zero);
            for ((values, max_value), edge) in row_values.iter_mut().zip(max_value).zip(&edges) {
                *max_value = values.to_array();
                any_max |= *values;
                any_min |= *values - edge.spread;
                *values += edge.steps[1];
            }
            pending |= ((negative_lanes(any_max) | past_the_last) ^ 0xff) << (SQUARE * row);
            partial |= negative_lanes(any_min) << (SQUARE * row);
        }
        while pending != 0 {
            let at = pending.trailing_zeros() as usize;
            pending &= pending - 1;
            let [column, row] = [corner[0] + (at % SQUARE) as i32, corner[1] + (at / SQUARE) as i32];
            let mut covered = [all_lanes & within(0, column) & within(1, row); SAMPLES];
            if partial >> at & 1 != 0 {
                let mut values = [zero; EDGES];
                for (values, max_value) in values.iter_mut().zip(&max_value[at / SQUARE]) {
                    *values = i32x8::splat(simd, max_value[at % SQUARE]);
                }
                for first_lane in (0..lanes).step_by(8) {
                    for (sample, covered) in covered.iter_mut().enumerate() {
                        let mut outside = zero;
                        values.iter().zip(&edges).for_each(|(&values, edge)| outside |= values + edge.lanes[sample]);
                        *covered &= !((negative_lanes(outside) as u32) << first_lane);
                    }
                    values.iter_mut().zip(&edges).for_each(|(values, edge)| *values += edge.next_lanes);
                }
            }
            sink.stamp([first[0] + column * WIDTH, first[1] + row * height], covered);
        }
        let side = SQUARE as i32;
        corner = if corner[0] + side <= last[0] { [corner[0] + side, corner[1]] } else { [0, corner[1] + side] };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raster::binning::setup::doubled_area;
    use std::collections::BTreeSet;

    /// Each covered sample, as x, y and sample index.
    #[derive(Default)]
    struct Samples(BTreeSet<[i32; 3]>);

    impl<const SAMPLES: usize> StampSink<SAMPLES> for Samples {
        fn stamp(&mut self, [x, y]: [i32; 2], covered: [u32; SAMPLES]) {
            for (sample, lane) in
                (0..).zip(covered).flat_map(|(at, lanes)| crate::simd::bits(lanes).map(move |it| (at, it)))
            {
                let [column, row] = Stamp::pixel_of(lane as u32);
                assert!(self.0.insert([x + column as i32, y + row as i32, sample]));
            }
        }
    }

    fn compare<const SAMPLES: usize>(outline: &Outline, scissor: Rect, lanes: u32) {
        let pixels = outline.bounds(SAMPLES as u32).intersect(scissor);
        if pixels.is_empty() {
            return;
        }
        let mut expected = BTreeSet::new();
        for (x, y) in (pixels.min[0]..pixels.max[0]).flat_map(|x| (pixels.min[1]..pixels.max[1]).map(move |y| (x, y))) {
            let sides = [0, 1, 2].map(|side| edge_function::<SAMPLES>(outline, side, [x, y]).1);
            let inside = (0..SAMPLES).filter(|&sample| sides.iter().all(|values| values[sample] >= 0));
            expected.extend(inside.map(|sample| [x, y, sample as i32]));
        }
        for level in [fearless_simd::Level::baseline(), fearless_simd::Level::new()] {
            let mut found = Samples::default();
            fearless_simd::dispatch!(level, simd => cover::<_, SAMPLES>(simd, outline, pixels, lanes, &mut found));
            assert_eq!(found.0, expected, "{lanes} lanes of {outline:?} in {scissor:?}");
        }
    }

    #[test]
    fn vectors_agree_with_wide_arithmetic_on_triangles_of_every_size() {
        let mut random = fastrand::Rng::with_seed(1);
        for case in 0..1200 {
            let side = [TINY, TINY, TINY, TINY, 20, 20, 100, 30_000][case % 8] * PIXEL;
            // Corners often lie on the rim of the largest box, and on samples.
            let origin = [(); 2].map(|()| random.i32(0..64 * 16) * PIXEL / 16 - side / 2);
            let mut corners =
                [origin; 3].map(|at| at.map(|at| at + random.i32(-side / 3..side * 4 / 3).clamp(0, side)));
            if doubled_area(corners) < 0 {
                corners.swap(1, 2);
            }
            let scissor =
                Rect { min: [random.i32(0..9), random.i32(0..9)], max: [random.i32(40..=64), random.i32(40..=64)] };
            let (outline, lanes) = (Outline::triangle(corners), 8 << random.u32(0..3));
            if random.u8(0..4) == 0 {
                compare::<8>(&outline, scissor, lanes)
            } else {
                compare::<1>(&outline, scissor, lanes)
            }
        }
    }
}
