//! Decodes the LDR profile of ASTC, as the Khronos Data Format Specification describes it.

mod endpoints;
mod integer_sequence;

use integer_sequence::Range;
use std::array::from_fn;

/// Red, green, blue and alpha, in 16-bit UNORM.
type Color = [u16; 4];

/// What an illegal block gives, and a partition with HDR endpoints: magenta.
const ERROR_COLOR: Color = [u16::MAX, 0, u16::MAX, u16::MAX];
const MAX_WEIGHTS: usize = 64;
const MAX_COLOR_VALUES: usize = 18;
const MAX_PARTITIONS: usize = 4;
/// The lowest nine bits of a block that has one colour.
const VOID_EXTENT: u32 = 0x1fc;

/// Decodes a block into rows that are `pitch` bytes apart: to bytes if it is sRGB, and otherwise to halves.
pub fn decode(block: u128, extent: [u32; 2], is_srgb: bool, texels: &mut [u8], pitch: usize) {
    let weighted = WeightedBlock::new(block, extent, is_srgb);
    let flat = void_extent_color(block).unwrap_or(ERROR_COLOR);
    for (y, row) in (0..extent[1]).zip(texels.chunks_mut(pitch)) {
        let colors = (0..extent[0]).map(|x| weighted.as_ref().map_or(flat, |block| block.texel(x, y)));
        if is_srgb {
            colors.zip(row.as_chunks_mut().0).for_each(|(color, texel)| *texel = color.map(|it| (it >> 8) as u8));
        } else {
            colors.zip(row.as_chunks_mut::<8>().0).for_each(|(color, texel)| *texel = bytemuck::cast(color.map(half)));
        }
    }
}

/// The bits of the half for a channel: one if it is all ones, and otherwise its 65536th, rounded towards zero.
fn half(channel: u16) -> u16 {
    match channel {
        u16::MAX => half::f16::ONE.to_bits(),
        // These are subnormal.
        0..4 => channel << 8,
        // The leading one carries into the exponent.
        _ => ((13 - channel.leading_zeros() as u16) << 10) + (channel << channel.leading_zeros() >> 5),
    }
}

fn field(block: u128, lowest: u32, bits: u32) -> u32 {
    (block >> lowest) as u32 & ((1 << bits) - 1)
}

/// The colour of a legal LDR void-extent block.
fn void_extent_color(block: u128) -> Option<Color> {
    let [min_s, max_s, min_t, max_t] = [12, 25, 38, 51].map(|lowest| field(block, lowest, 13));
    let is_legal = min_s < max_s && min_t < max_t || min_s & max_s & min_t & max_t == 0x1fff;
    (field(block, 0, 10) == VOID_EXTENT && is_legal).then(|| [64, 80, 96, 112].map(|at| field(block, at, 16) as u16))
}

/// What the lowest eleven bits of a block say about its weights.
struct BlockMode {
    grid: [u32; 2],
    range: Range,
    /// Two if one channel has weights of its own.
    planes: u32,
}

impl BlockMode {
    /// `None` for reserved modes, and for a void extent.
    fn new(block: u128) -> Option<Self> {
        let bits = |lowest, bits| field(block, lowest, bits);
        let (a, b) = (bits(5, 2), bits(7, 2));
        let (mut is_precise, mut is_dual) = (bits(9, 1), bits(10, 1));
        let grid = match (bits(0, 2), bits(2, 2)) {
            (0, 0) => return None,
            (0, _) => match (b, a) {
                (0, _) => [12, a + 2],
                (1, _) => [a + 2, 12],
                (2, _) => {
                    (is_precise, is_dual) = (0, 0);
                    [a + 6, bits(9, 2) + 6]
                }
                (_, 0) => [6, 10],
                (_, 1) => [10, 6],
                _ => return None,
            },
            (_, 0) => [b + 4, a + 2],
            (_, 1) => [b + 8, a + 2],
            (_, 2) => [a + 2, b + 8],
            _ if b < 2 => [a + 2, b + 6],
            _ => [b, a + 2],
        };
        let range = (if bits(0, 2) == 0 { bits(2, 2) } else { bits(0, 2) }) << 1 | bits(4, 1);
        Some(Self { grid, range: Range::new((range - 2 + 6 * is_precise) as usize), planes: 1 + is_dual })
    }
}

/// A legal block whose texels lie between endpoints.
struct WeightedBlock {
    mode: BlockMode,
    /// The grid's weights, with the planes interleaved. The zeros after them stand for a row and a column past its end.
    weights: [u8; 2 * MAX_WEIGHTS],
    /// The step in the grid from one texel to the next, in 1024ths.
    steps: [u32; 2],
    /// The channel that takes the second plane's weights, if there is one.
    second_plane_channel: Option<usize>,
    partitioning: Option<Partitioning>,
    endpoints: [[Color; 2]; MAX_PARTITIONS],
}

impl WeightedBlock {
    fn new(block: u128, extent: [u32; 2], is_srgb: bool) -> Option<Self> {
        let (mode, partitions) = (BlockMode::new(block)?, field(block, 11, 2) + 1);
        let weight_count = mode.grid[0] * mode.grid[1] * mode.planes;
        let weight_bits = mode.range.sequence_bits(weight_count);
        let fits = mode.grid[0] <= extent[0] && mode.grid[1] <= extent[1] && weight_count as usize <= MAX_WEIGHTS;
        if !fits || !(24..=96).contains(&weight_bits) || (partitions, mode.planes) == (4, 2) {
            return None;
        }

        // The weights grow down from the top. Below them lie any further bits of modes, and the second plane's channel.
        let (endpoint_modes, modes_start) = endpoint_modes(block, partitions, u128::BITS - weight_bits);
        let endpoint_modes = &endpoint_modes[..partitions as usize];
        let (colors_start, colors_end) = (if partitions == 1 { 17 } else { 29 }, modes_start - 2 * (mode.planes - 1));
        let value_count = endpoint_modes.iter().map(|&mode| endpoints::value_count(mode)).sum();
        let (mut values, mut weights) = ([0; MAX_COLOR_VALUES], [0; _]);
        let range = Range::of_colors(value_count, colors_end.checked_sub(colors_start)?)?;
        range.decode(block >> colors_start, values.get_mut(..value_count as usize)?, Range::color);
        mode.range.decode(block.reverse_bits(), &mut weights[..weight_count as usize], Range::weight);

        let (mut endpoints, mut values) = ([[ERROR_COLOR; 2]; _], &values[..]);
        for (pair, &mode) in endpoints.iter_mut().zip(endpoint_modes) {
            if let Some(bytes) = endpoints::decode(mode, values.split_off(..endpoints::value_count(mode) as usize)?) {
                *pair =
                    bytes.map(|color| color.map(|byte| u16::from_be_bytes([byte, if is_srgb { 0x80 } else { byte }])));
            }
        }
        Some(Self {
            weights,
            steps: from_fn(|axis| (1024 + extent[axis] / 2) / (extent[axis] - 1) * (mode.grid[axis] - 1)),
            second_plane_channel: (mode.planes == 2).then(|| field(block, colors_end, 2) as usize),
            partitioning: (partitions > 1).then(|| Partitioning::new(field(block, 13, 10), partitions, extent)),
            endpoints,
            mode,
        })
    }

    fn texel(&self, x: u32, y: u32) -> Color {
        let [first, second] = self.endpoints[self.partitioning.as_ref().map_or(0, |it| it.partition(x, y))];
        let mut weights = [self.weight(x, y, 0); 4];
        if let Some(channel) = self.second_plane_channel {
            weights[channel] = self.weight(x, y, 1);
        }
        from_fn(|at| {
            ((u32::from(first[at]) * (64 - weights[at]) + u32::from(second[at]) * weights[at] + 32) / 64) as u16
        })
    }

    /// The weight infill: a bilinear filter of the grid, in sixteenths.
    fn weight(&self, x: u32, y: u32, plane: u32) -> u32 {
        let [across, down] = [x * self.steps[0], y * self.steps[1]].map(|position| (position + 32) >> 6);
        let at = |right: u32, below: u32| {
            let cell = (down / 16 + below) * self.mode.grid[0] + across / 16 + right;
            u32::from(self.weights[(cell * self.mode.planes + plane) as usize])
        };
        let (right, below) = (across % 16, down % 16);
        let both = (right * below + 8) / 16;
        let sides = at(1, 0) * (right - both) + at(0, 1) * (below - both);
        (at(0, 0) * (16 + both - right - below) + sides + at(1, 1) * both + 8) / 16
    }
}

/// The endpoint mode of each partition, and where the bits of them start that lie just below `weights_start`.
fn endpoint_modes(block: u128, partitions: u32, weights_start: u32) -> ([u32; MAX_PARTITIONS], u32) {
    match (partitions, field(block, 23, 2)) {
        (1, _) => ([field(block, 13, 4); _], weights_start),
        (_, 0) => ([field(block, 25, 4); _], weights_start),
        (_, selector) => {
            // Each partition has a bit for its class, and after all those, two for its mode in the class.
            let further = 3 * partitions - 4;
            let bits = field(block, 25, 4) | field(block, weights_start - further, further) << 4;
            let mode = |at: usize| (selector - 1 + (bits >> at & 1)) << 2 | bits >> (partitions as usize + 2 * at) & 3;
            (from_fn(mode), weights_start - further)
        }
    }
}

/// A pattern of partitions. Each has a sawtooth over the block, and a texel belongs to the highest.
struct Partitioning {
    /// The slopes in x and in y, and the phase.
    sawteeth: [[u32; 3]; MAX_PARTITIONS],
}

impl Partitioning {
    fn new(index: u32, partitions: u32, [width, height]: [u32; 2]) -> Self {
        let random = hash(index + 1024 * (partitions - 1));
        let mut shifts = [if partitions == 3 { 6 } else { 5 }, if index & 2 != 0 { 4 } else { 5 }];
        shifts.rotate_left(index as usize & 1);
        let scale = if width * height < 31 { 2 } else { 1 };
        let sawtooth = |at: usize| {
            let slope = |axis: usize| ((random >> (8 * at + 4 * axis) & 0xf).pow(2) >> shifts[axis]) * scale;
            [slope(0), slope(1), random >> (14 - 4 * at)]
        };
        Self { sawteeth: from_fn(|at| if at < partitions as usize { sawtooth(at) } else { [0; 3] }) }
    }

    /// The first of the highest.
    fn partition(&self, x: u32, y: u32) -> usize {
        let heights = self.sawteeth.map(|[across, down, phase]| (across * x + down * y + phase) % 64);
        (1..MAX_PARTITIONS).fold(0, |best, at| if heights[at] > heights[best] { at } else { best })
    }
}

/// The specification's `hash52`, with its shifts and adds gathered into products.
fn hash(seed: u32) -> u32 {
    let mixed = (seed ^ seed >> 15).wrapping_mul(0xeede_0891);
    let mixed = (mixed ^ mixed >> 5).wrapping_mul(0x1_0001);
    let mixed = mixed ^ mixed >> 7;
    let mixed = mixed ^ mixed >> 3;
    let mixed = mixed ^ mixed << 6;
    mixed ^ mixed >> 17
}
