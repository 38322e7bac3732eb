//! Seeded random choices, and numbers that tend to be edge cases.

use tachylite::ir::{Type, from_f64};

pub struct Random(pub u64);

impl Random {
    /// SplitMix64.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: u32) -> u32 {
        (self.bits() % u64::from(bound)) as u32
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize].clone()
    }

    /// The bits of a value of type `ty`.
    pub fn number(&mut self, ty: Type) -> u64 {
        let sign = 1 << (ty.bits() - 1);
        let magnitude = match self.below(if ty.is_float() { 12 } else { 6 }) {
            0 => self.bits(),
            1 => (self.bits() & ty.mask()) >> self.below(ty.bits()),
            2 => 1 << self.below(ty.bits()),
            3 => self.pick(&[0, 0, 1, sign]),
            4 | 5 => self.below(34).into(),
            6 => from_f64(ty, self.pick(&[f64::INFINITY, f64::NAN, 1.0, 2.0])),
            7 => from_f64(ty, self.pick(&[15.0, 16.0, 23.0, 31.0, 32.0, 52.0, 63.0, 64.0f64]).exp2()),
            8 | 9 => from_f64(ty, f64::from(self.below(20)) / 2.0),
            _ => from_f64(ty, f64::from(self.below(1 << 30)) / 1e7),
        };
        let nudged = magnitude.wrapping_add(self.pick(&[0, 0, 0, 0, 1, u64::MAX]));
        let negated = if ty.is_float() { nudged ^ sign } else { nudged.wrapping_neg() };
        self.pick(&[nudged, nudged, nudged, negated]) & ty.mask()
    }

    /// Bytes that make interesting numbers of several types.
    pub fn bytes(&mut self, len: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < len as usize {
            let ty = self.pick(&[Type::I32, Type::I32, Type::F32, Type::F32, Type::I64, Type::F64, Type::F16]);
            for _ in 0..8 / ty.bytes() {
                bytes.extend(&self.number(ty).to_le_bytes()[..ty.bytes() as usize]);
            }
        }
        bytes.truncate(len as usize);
        bytes
    }
}
