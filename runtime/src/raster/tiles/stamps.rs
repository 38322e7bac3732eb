//! The fragment kernel's work list: stamps with their coverage masks, and the set-up data of their primitives.

use super::coverage::StampSink;
use crate::raster::binning::setup::{PIXEL, Position, PrimitiveType, ScreenPrimitive, major_axis};
use crate::raster::{DrawState, LineMode};
use tachylite::abi::{BUFFER_PADDING, Buffer};
use tachylite::graphics::{MAX_SAMPLES, PrimitiveSetup, Stamp, TileLayout};

/// The kernel runs at this many words of stamps, or this many primitives, so that both lists stay in the L1 cache.
const MAX_WORDS: usize = 2048;
const MAX_PRIMITIVES: usize = 64;
const HEAD_WORDS: usize = size_of::<Stamp>() / 4;
/// The most that one primitive can add: 8-lane stamps over a whole tile, each repeated for every sample.
const MAX_PRIMITIVE_WORDS: usize = TileLayout::EXTENT.pow(2) as usize / 8 * MAX_SAMPLES * (HEAD_WORDS + 2);

/// One thread's pending stamps. The lists are allocated for the worst case, so adding to them takes no branch.
pub(crate) struct Stamps {
    words: Vec<u32>,
    len: usize,
    primitives: Vec<PrimitiveSetup>,
    primitive_count: usize,
    /// The fragment shader invocations that the stamps will cause.
    invocations: u32,
}

impl Default for Stamps {
    fn default() -> Self {
        let words = vec![0; MAX_WORDS + MAX_PRIMITIVE_WORDS + HEAD_WORDS + MAX_SAMPLES + BUFFER_PADDING / 4];
        const { assert!(size_of::<PrimitiveSetup>() >= BUFFER_PADDING) };
        let primitives = vec![PrimitiveSetup::default(); MAX_PRIMITIVES + 1];
        Self { words, len: 0, primitives, primitive_count: 0, invocations: 0 }
    }
}

/// Adds the stamps of one primitive.
pub(crate) struct StampWriter<'a> {
    words: &'a mut [u32],
    len: usize,
    primitive: u32,
    /// The pixel at which the primitive's gradients start.
    origin: [i32; 2],
    invocations: u32,
}

impl StampWriter<'_> {
    /// Adds a stamp, unless the mask `lanes` is empty.
    #[inline(always)]
    fn push<const REST: usize>(&mut self, head: [u32; HEAD_WORDS], rest: [u32; REST], lanes: u32) {
        let words = &mut self.words[self.len..][..HEAD_WORDS + REST];
        words[..HEAD_WORDS].copy_from_slice(&head);
        words[HEAD_WORDS..].copy_from_slice(&rest);
        self.len += (HEAD_WORDS + REST) * usize::from(lanes != 0);
        self.invocations += lanes.count_ones();
    }

    /// Applies the sample mask and line stipple to the stamps from word `start` on. For sample shading, `sample_bytes`
    /// is the tile's stride between samples, and each stamp is split into one for each sample.
    #[inline(never)]
    pub fn refine<const SAMPLES: usize>(
        &mut self,
        start: usize,
        primitive: &ScreenPrimitive,
        state: &DrawState,
        sample_bytes: Option<u32>,
    ) {
        let stamps = self.words[start..self.len].to_vec();
        (self.len, self.invocations) = (start, 0);
        for words in stamps.chunks_exact(HEAD_WORDS + SAMPLES) {
            let stamp: Stamp = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[..HEAD_WORDS]));
            let kept = !stipple_gaps(primitive, state, [stamp.pixel & 0xffff, stamp.pixel >> 16].map(u32::cast_signed));
            let covered: [u32; SAMPLES] = std::array::from_fn(|sample| {
                if state.sample_mask >> sample & 1 != 0 { words[HEAD_WORDS + sample] & kept } else { 0 }
            });
            let Some(sample_bytes) = sample_bytes else {
                self.push(bytemuck::cast(stamp), covered, covered.iter().fold(0, |any, lanes| any | lanes));
                continue;
            };
            for (sample, lanes) in (0..).zip(covered) {
                let place = stamp.tile_offset + sample * sample_bytes;
                self.push(bytemuck::cast(Stamp { tile_offset: place, ..stamp }), [lanes, sample], lanes);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl<const SAMPLES: usize> StampSink<SAMPLES> for StampWriter<'_> {
    #[inline(always)]
    fn stamp(&mut self, [x, y]: [i32; 2], covered: [u32; SAMPLES]) {
        let from_origin = [(x - self.origin[0]) as f32, (y - self.origin[1]) as f32];
        let (x, y) = (x as u32, y as u32);
        let place =
            4 * TileLayout::pixel(x % TileLayout::EXTENT / Stamp::WIDTH * Stamp::WIDTH, (y % TileLayout::EXTENT) & !1);
        let stamp = Stamp { primitive: self.primitive, tile_offset: place, pixel: x | y << 16, from_origin };
        self.push(bytemuck::cast(stamp), covered, covered.iter().fold(0, |any, lanes| any | lanes));
    }
}

impl Stamps {
    /// Adds a primitive, whose set-up data and stamps `describe` writes. It is dropped if it has no stamp.
    #[inline(always)]
    pub fn add(&mut self, origin: [i32; 2], describe: impl FnOnce(&mut PrimitiveSetup, &mut StampWriter)) {
        let primitive = (self.primitive_count * size_of::<PrimitiveSetup>()) as u32;
        let mut writer = StampWriter { words: &mut self.words, len: self.len, primitive, origin, invocations: 0 };
        describe(&mut self.primitives[self.primitive_count], &mut writer);
        self.primitive_count += usize::from(writer.len != self.len);
        (self.len, self.invocations) = (writer.len, self.invocations + writer.invocations);
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len >= MAX_WORDS || self.primitive_count >= MAX_PRIMITIVES
    }

    /// Empties the lists, if there is any stamp. Gives the number of invocations, and the buffers of stamps and of
    /// primitives, which are valid until the next primitive is added.
    pub fn take(&mut self) -> Option<(u32, [Buffer; 2])> {
        let record =
            |start: *mut u8, bytes: usize| Buffer { base: start.expose_provenance() as u64, size: bytes as u64 };
        let records = [
            record(self.words.as_mut_ptr().cast(), 4 * std::mem::take(&mut self.len)),
            record(
                self.primitives.as_mut_ptr().cast(),
                size_of::<PrimitiveSetup>() * std::mem::take(&mut self.primitive_count),
            ),
        ];
        (records[0].size != 0).then(|| (std::mem::take(&mut self.invocations), records))
    }
}

/// The lanes of the stamp at `pixel` that fall into gaps of a line's stipple.
fn stipple_gaps(primitive: &ScreenPrimitive, state: &DrawState, pixel: [i32; 2]) -> u32 {
    let (PrimitiveType::Line { stipple_counter }, Some(stipple)) = (primitive.kind, state.stipple) else { return 0 };
    let (from, to): (Position, Position) = (primitive.corners[0].position, primitive.corners[1].position);
    let along = [0, 1].map(|axis| (to[axis] - from[axis]) as f32);
    let direction = match state.line_mode {
        LineMode::Bresenham => [0, 1].map(|axis| if axis == major_axis(from, to) { along[axis].signum() } else { 0.0 }),
        LineMode::Rectangular | LineMode::Smooth => {
            along.map(|step| step / (along[0] * along[0] + along[1] * along[1]).sqrt())
        }
    };
    (0..u32::BITS).fold(0, |gaps, lane| {
        let centre = [0, 1].map(|axis| (pixel[axis] + Stamp::pixel_of(lane)[axis] as i32) * PIXEL + PIXEL / 2);
        let [x, y] = [0, 1].map(|axis| (centre[axis] - from[axis]) as f32 / PIXEL as f32 * direction[axis]);
        let bit = (stipple_counter + x + y) as u32 / stipple.factor.max(1) % u16::BITS;
        gaps | u32::from(stipple.pattern >> bit & 1 == 0) << lane
    })
}
