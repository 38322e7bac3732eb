//! ASTC's integer sequence encoding, and the unquantisation of the weights and colour values that it holds.

/// The range of an encoded integer: a high digit in base 1, 3 or 5, above some bits.
#[derive(Clone, Copy)]
pub struct Range {
    base: u32,
    bits: u32,
}

/// Every range, from that of two values to that of 256.
#[rustfmt::skip]
const RANGES: [(u32, u32); 21] = [
    (1, 1), (3, 0), (1, 2), (5, 0), (3, 1), (1, 3), (5, 1), (3, 2), (1, 4), (5, 2), (3, 3), (1, 5), (5, 3), (3, 4),
    (1, 6), (5, 4), (3, 5), (1, 7), (5, 5), (3, 6), (1, 8),
];
/// Colour values have a range of at least six.
const FIRST_COLOR_RANGE: usize = 4;

impl Range {
    /// The range with an index in order of size.
    pub fn new(index: usize) -> Self {
        Self { base: RANGES[index].0, bits: RANGES[index].1 }
    }

    /// The largest range in which `count` colour values fit in `room` bits.
    pub fn of_colors(count: u32, room: u32) -> Option<Self> {
        (FIRST_COLOR_RANGE..RANGES.len()).rev().map(Self::new).find(|range| range.sequence_bits(count) <= room)
    }

    /// The length of a sequence of `count` integers.
    pub fn sequence_bits(self, count: u32) -> u32 {
        let digits = match self.base {
            3 => (8 * count).div_ceil(5),
            5 => (7 * count).div_ceil(3),
            _ => 0,
        };
        count * self.bits + digits
    }

    /// Fills `values` from the lowest bits of `stream`, of which they must need less than all. `unquantize` gets the
    /// digit and the bits of each.
    pub fn decode(self, stream: u128, values: &mut [u8], unquantize: impl Fn(Self, u32, u32) -> u32) {
        let mut stream = stream & ((1 << self.sequence_bits(values.len() as u32)) - 1);
        let mut take = |bits: u32| {
            let field = stream as u32 & ((1 << bits) - 1);
            stream >>= bits;
            field
        };
        // A group's digits are packed together, and that number is spread out in pieces between the values' bits.
        let (pieces, unpack): (&[u32], fn(_) -> _) = match self.base {
            3 => (&[2, 2, 1, 2, 1], trits),
            5 => (&[3, 2, 2], quints),
            _ => (&[0; 5], |_| [0; 5]),
        };
        for group in values.chunks_mut(pieces.len()) {
            let (mut packed, mut packed_bits) = (0, 0);
            for (value, &piece) in group.iter_mut().zip(pieces) {
                *value = take(self.bits) as u8;
                packed |= take(piece) << packed_bits;
                packed_bits += piece;
            }
            for (value, digit) in group.iter_mut().zip(unpack(packed)) {
                *value = unquantize(self, digit, (*value).into()) as u8;
            }
        }
    }

    /// Unquantises a colour value to a byte.
    pub fn color(self, digit: u32, low: u32) -> u32 {
        let rest = low >> 1;
        let (scale, offset) = match (self.base, self.bits) {
            (1, _) => return replicate(low, self.bits, 8),
            (3, 1) => (204, 0),
            (3, 2) => (93, rest * 0b1_0001_0110),
            (3, 3) => (44, rest << 7 | rest << 2 | rest),
            (3, 4) => (22, rest << 6 | rest),
            (3, 5) => (11, rest << 5 | rest >> 2),
            (3, _) => (5, rest << 4 | rest >> 4),
            (_, 1) => (113, 0),
            (_, 2) => (54, rest * 0b1_0000_1100),
            (_, 3) => (26, rest << 7 | rest << 1 | rest >> 1),
            (_, 4) => (13, rest << 6 | rest >> 1),
            _ => (6, rest << 5 | rest >> 3),
        };
        mirror(digit * scale + offset, low, 8)
    }

    /// Unquantises a weight to 0..=64.
    pub fn weight(self, digit: u32, low: u32) -> u32 {
        let rest = low >> 1;
        let weight = match (self.base, self.bits) {
            (1, _) => replicate(low, self.bits, 6),
            (_, 0) => return 64 * digit / (self.base - 1),
            (3, 1) => mirror(digit * 50, low, 6),
            (3, 2) => mirror(digit * 23 + rest * 0b100_0101, low, 6),
            (3, _) => mirror(digit * 11 + (rest << 5 | rest), low, 6),
            (_, 1) => mirror(digit * 28, low, 6),
            _ => mirror(digit * 13 + rest * 0b100_0010, low, 6),
        };
        weight + u32::from(weight > 32)
    }
}

/// Extends a value of `bits` bits to `wanted` bits by repeating it.
fn replicate(value: u32, bits: u32, wanted: u32) -> u32 {
    (0..wanted).step_by(bits as usize).fold(0, |all, shift| all | (value << (wanted - bits)) >> shift)
}

/// The last step of unquantising to `bits` bits. The lowest bit of `low` mirrors the value into the upper half.
fn mirror(quadruple: u32, low: u32, bits: u32) -> u32 {
    (quadruple >> 2) ^ ((low & 1) * ((1 << bits) - 1))
}

/// The five base-3 digits that a byte packs.
fn trits(packed: u32) -> [u32; 5] {
    let (rest, fourth, fifth) = match (packed >> 2 & 7, packed >> 5 & 3) {
        (7, _) => (packed >> 5 << 2 | packed & 3, 2, 2),
        (_, 3) => (packed & 31, packed >> 7, 2),
        (_, fourth) => (packed & 31, fourth, packed >> 7),
    };
    match (rest & 3, rest >> 2 & 3) {
        (3, first) => [first.min(2), rest >> 4, 2, fourth, fifth],
        (first, 3) => [first, 2, 2, fourth, fifth],
        (first, second) => [first, second, rest >> 4, fourth, fifth],
    }
}

/// The three base-5 digits that seven bits pack, and two zeros.
fn quints(packed: u32) -> [u32; 5] {
    let (low, middle, high) = (packed & 7, packed >> 3 & 3, packed >> 5);
    let (low, third) = match (low, high) {
        (6, 0) => return [4, 4, middle, 0, 0],
        (7, 0) => return [4, 4, 4, 0, 0],
        (6 | 7, _) => ((high ^ 3) << 1 | low & 1, 4),
        _ => (low, high),
    };
    if low == 5 { [middle, 4, third, 0, 0] } else { [low, middle, third, 0, 0] }
}
