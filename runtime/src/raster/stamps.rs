//! The list that a fragment kernel works through: the stamps of some shapes, and their primitives.

use super::coverage::Sink;
use super::setup::{Kind, PIXEL, Position, Shape, major_axis};
use super::{LineMode, State};
use tachylite::abi::{BUFFER_PADDING, Buffer};
use tachylite::graphics::{MAX_SAMPLES, Primitive, Stamp, TileLayout};

/// The kernel runs once there are this many words of stamps, or so many primitives: both stay in the nearest cache.
const MAX_WORDS: usize = 2048;
const MAX_PRIMITIVES: usize = 64;
const HEAD_WORDS: usize = size_of::<Stamp>() / 4;
/// What one shape can add: the narrowest stamps all over a tile, each once for every sample.
const MAX_SHAPE_WORDS: usize = TileLayout::EXTENT.pow(2) as usize / 8 * MAX_SAMPLES * (HEAD_WORDS + 2);

/// One thread's stamps that wait for the kernel. Its lists never grow, so adding to them takes no branch.
pub(super) struct Stamps {
    words: Vec<u32>,
    len: usize,
    primitives: Vec<Primitive>,
    primitive_count: usize,
    /// The pixels or samples that the stamps have a shader run for.
    invocations: u32,
}

impl Default for Stamps {
    fn default() -> Self {
        let words = vec![0; MAX_WORDS + MAX_SHAPE_WORDS + HEAD_WORDS + MAX_SAMPLES + BUFFER_PADDING / 4];
        const { assert!(size_of::<Primitive>() >= BUFFER_PADDING) };
        let primitives = vec![Primitive::default(); MAX_PRIMITIVES + 1];
        Self { words, len: 0, primitives, primitive_count: 0, invocations: 0 }
    }
}

/// Adds the stamps of one shape.
pub(super) struct Writer<'a> {
    words: &'a mut [u32],
    len: usize,
    primitive: u32,
    /// The pixel at which the primitive's gradients start.
    origin: [i32; 2],
    invocations: u32,
}

impl Writer<'_> {
    /// Adds a stamp, unless it has no `lanes`.
    #[inline(always)]
    fn push<const REST: usize>(&mut self, head: [u32; HEAD_WORDS], rest: [u32; REST], lanes: u32) {
        let words = &mut self.words[self.len..][..HEAD_WORDS + REST];
        words[..HEAD_WORDS].copy_from_slice(&head);
        words[HEAD_WORDS..].copy_from_slice(&rest);
        self.len += (HEAD_WORDS + REST) * usize::from(lanes != 0);
        self.invocations += lanes.count_ones();
    }

    /// Takes the sample mask and a line's stipple out of the stamps from word `start` on. With `sample_bytes`, which lead
    /// from one sample to the next in the tile, it also makes a stamp of each sample.
    #[inline(never)]
    pub fn refine<const SAMPLES: usize>(
        &mut self,
        start: usize,
        shape: &Shape,
        state: &State,
        sample_bytes: Option<u32>,
    ) {
        let stamps = self.words[start..self.len].to_vec();
        (self.len, self.invocations) = (start, 0);
        for words in stamps.chunks_exact(HEAD_WORDS + SAMPLES) {
            let stamp: Stamp = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[..HEAD_WORDS]));
            let kept = !stipple_gaps(shape, state, [stamp.pixel & 0xffff, stamp.pixel >> 16].map(u32::cast_signed));
            let covered: [u32; SAMPLES] = std::array::from_fn(|sample| {
                if state.sample_mask >> sample & 1 != 0 { words[HEAD_WORDS + sample] & kept } else { 0 }
            });
            let Some(sample_bytes) = sample_bytes else {
                self.push(bytemuck::cast(stamp), covered, covered.iter().fold(0, |any, lanes| any | lanes));
                continue;
            };
            for (sample, lanes) in (0..).zip(covered) {
                let place = stamp.place + sample * sample_bytes;
                self.push(bytemuck::cast(Stamp { place, ..stamp }), [lanes, sample], lanes);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl<const SAMPLES: usize> Sink<SAMPLES> for Writer<'_> {
    #[inline(always)]
    fn stamp(&mut self, [x, y]: [i32; 2], covered: [u32; SAMPLES]) {
        let from_origin = [(x - self.origin[0]) as f32, (y - self.origin[1]) as f32];
        let (x, y) = (x as u32, y as u32);
        let place =
            4 * TileLayout::pixel(x % TileLayout::EXTENT / Stamp::WIDTH * Stamp::WIDTH, (y % TileLayout::EXTENT) & !1);
        let stamp = Stamp { primitive: self.primitive, place, pixel: x | y << 16, from_origin };
        self.push(bytemuck::cast(stamp), covered, covered.iter().fold(0, |any, lanes| any | lanes));
    }
}

impl Stamps {
    /// Adds a shape, which `describe` gives the primitive and the stamps of, unless it has no stamp.
    #[inline(always)]
    pub fn add(&mut self, origin: [i32; 2], describe: impl FnOnce(&mut Primitive, &mut Writer)) {
        let primitive = (self.primitive_count * size_of::<Primitive>()) as u32;
        let mut writer = Writer { words: &mut self.words, len: self.len, primitive, origin, invocations: 0 };
        describe(&mut self.primitives[self.primitive_count], &mut writer);
        self.primitive_count += usize::from(writer.len != self.len);
        (self.len, self.invocations) = (writer.len, self.invocations + writer.invocations);
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len >= MAX_WORDS || self.primitive_count >= MAX_PRIMITIVES
    }

    /// Empties the lists, if there is any stamp. Gives the invocations, and records of the stamps and of the primitives
    /// that are valid until the next shape is added.
    pub fn take(&mut self) -> Option<(u32, [Buffer; 2])> {
        let record =
            |start: *mut u8, bytes: usize| Buffer { base: start.expose_provenance() as u64, size: bytes as u64 };
        let records = [
            record(self.words.as_mut_ptr().cast(), 4 * std::mem::take(&mut self.len)),
            record(
                self.primitives.as_mut_ptr().cast(),
                size_of::<Primitive>() * std::mem::take(&mut self.primitive_count),
            ),
        ];
        (records[0].size != 0).then(|| (std::mem::take(&mut self.invocations), records))
    }
}

/// The lanes of the stamp at `pixel` that fall into gaps of a line's stipple.
fn stipple_gaps(shape: &Shape, state: &State, pixel: [i32; 2]) -> u32 {
    let (Kind::Line { stippled }, Some(stipple)) = (shape.kind, state.stipple) else { return 0 };
    let (from, to): (Position, Position) = (shape.corners[0].position, shape.corners[1].position);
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
        let bit = (stippled + x + y) as u32 / stipple.factor.max(1) % u16::BITS;
        gaps | u32::from(stipple.pattern >> bit & 1 == 0) << lane
    })
}
