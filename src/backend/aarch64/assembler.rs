//! Encodes A64 instructions: constants and addresses of any size, and branches of any length.
//!
//! Offsets that do not fit an instruction go through [`ADDRESS_SCRATCH`] and [`OFFSET_SCRATCH`], and so do branches
//! beyond 128 MiB. Neither register may be live across a branch that could be so long.

use super::opcodes::{self, Cc, Opcode};
use crate::abi::FRAME_ALIGN;

pub(super) const ADDRESS_SCRATCH: u8 = 16;
pub(super) const OFFSET_SCRATCH: u8 = 17;
/// The link register, which the prologue saves.
pub(super) const VALUE_SCRATCH: u8 = 30;
/// The zero register, or in an address the stack pointer.
pub(super) const ZERO: u8 = 31;
pub(super) const STACK: u8 = 31;

/// What a load or a store moves: `1 << log2` bytes, to or from a general or a vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Width {
    log2: u32,
    is_vector: bool,
}

impl Width {
    pub const W: Self = Self::scalar(4);
    pub const X: Self = Self::scalar(8);
    pub const S: Self = Self::vector(4);
    pub const D: Self = Self::vector(8);
    pub const Q: Self = Self::vector(16);

    pub const fn scalar(bytes: u32) -> Self {
        Self { log2: bytes.ilog2(), is_vector: false }
    }

    pub const fn vector(bytes: u32) -> Self {
        Self { log2: bytes.ilog2(), is_vector: true }
    }

    /// The bits of the addressing mode that reaches `displacement` from a base register, if one does.
    fn addressing(self, displacement: i32) -> Option<u32> {
        const SCALED: u32 = 1 << 24;
        match self.scaled(displacement) {
            Some(units @ 0..4096) => Some(SCALED | (units as u32) << 10),
            _ => (-256..256).contains(&displacement).then_some((displacement as u32 & 0x1ff) << 12),
        }
    }

    fn scaled(self, displacement: i32) -> Option<i32> {
        (displacement.trailing_zeros() >= self.log2).then_some(displacement >> self.log2)
    }
}

/// The direction of an access, as bit 22 of every kind of load and store has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Transfer {
    Store = 0,
    Load = 1 << 22,
}

/// `base + index + displacement`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address<R = u8> {
    pub base: R,
    pub index: Option<R>,
    pub displacement: i32,
}

impl<R> Address<R> {
    pub fn new(base: R, displacement: i32) -> Self {
        Self { base, index: None, displacement }
    }

    pub fn indexed(self, index: R) -> Self {
        Self { index: Some(index), ..self }
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self { displacement: self.displacement.wrapping_add(bytes as i32), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct AsmLabel(u32);

/// An instruction that holds a distance.
#[derive(Clone, Copy, Debug)]
enum Reference {
    /// `b.cond`, `cbz` or `cbnz`, and its opposite.
    Conditional { taken: u32, not_taken: u32, to: AsmLabel },
    /// `b` or `bl`, and its form that goes through a register.
    Unconditional { direct: Opcode, indirect: Opcode, to: AsmLabel },
    /// `adr` of the data that follows the instructions.
    Data { register: u8 },
}

/// How many instructions a distance may span, less the few by which a longer form moves its start.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reach {
    /// For a conditional branch or `adr`.
    pub short: u32,
    /// For `b` or `bl`.
    pub long: u32,
}

impl Reach {
    pub const ARCHITECTURAL: Self = Self { short: (1 << 18) - 8, long: (1 << 25) - 8 };
}

/// The instructions that it takes to put any address of the code in a register.
const FAR_ADDRESS_LEN: u32 = 4;
const DATA_ALIGN_WORDS: u32 = FRAME_ALIGN as u32 / 4;

#[derive(Default)]
pub(super) struct Assembler {
    /// The instructions, with one placeholder for each reference.
    pub words: Vec<u32>,
    /// The index of the instruction at each label.
    labels: Vec<u32>,
    /// Each reference, in order, with the index of its placeholder.
    references: Vec<(u32, Reference)>,
}

impl Assembler {
    /// An instruction with a result and two sources. One that it lacks is given as zero.
    pub fn emit(&mut self, opcode: Opcode, dst: u8, left: u8, right: u8) {
        self.words.push(opcode.bits | u32::from(dst) | u32::from(left) << 5 | u32::from(right) << 16);
    }

    /// An instruction that has no registers.
    pub fn bare(&mut self, opcode: Opcode) {
        self.words.push(opcode.bits);
    }

    pub fn move_scalar(&mut self, to: u8, from: u8) {
        self.emit(opcodes::MOV.wide_if(true), to, 0, from);
    }

    /// Sets a register to a zero-extended word.
    pub fn move_immediate(&mut self, to: u8, value: u32) {
        for (opcode, bits) in [(opcodes::MOVZ, value), (opcodes::MOVN, !value)] {
            if let Some(half) = (0..2).find(|half| bits & !(0xffff << (16 * half)) == 0) {
                return self.emit(opcode.with_halfword(half, bits >> (16 * half)), to, 0, 0);
            }
        }
        match opcodes::ORR_IMMEDIATE.with_logical_immediate(value) {
            Some(opcode) => self.emit(opcode, to, ZERO, 0),
            None => self.move_both_halves(to, value),
        }
    }

    fn move_both_halves(&mut self, to: u8, value: u32) {
        self.emit(opcodes::MOVZ.with_halfword(0, value), to, 0, 0);
        self.emit(opcodes::MOVK.with_halfword(1, value >> 16), to, 0, 0);
    }

    /// `to = from + addend`, in 64 bits if `wide`, and else in 32.
    pub fn add_immediate(&mut self, wide: bool, to: u8, mut from: u8, addend: i32) {
        let magnitude = u64::from(addend.unsigned_abs());
        if magnitude >> 24 != 0 {
            self.move_immediate(OFFSET_SCRATCH, addend as u32);
            return self.emit(if wide { opcodes::ADD_SIGNED_WORD } else { opcodes::ADD }, to, from, OFFSET_SCRATCH);
        }
        let opcode = if addend < 0 { opcodes::SUB_IMMEDIATE } else { opcodes::ADD_IMMEDIATE }.wide_if(wide);
        let parts = [magnitude & !0xfff, magnitude & 0xfff].into_iter().filter(|&part| part != 0);
        for part in parts.chain((magnitude == 0).then_some(0)) {
            self.emit(opcode.with_arithmetic_immediate(part).expect("each part has twelve bits"), to, from, 0);
            from = to;
        }
    }

    /// A register that holds the whole of an address: its base, or else [`ADDRESS_SCRATCH`].
    pub fn resolve(&mut self, Address { mut base, index, displacement }: Address) -> u8 {
        if let Some(index) = index {
            self.emit(opcodes::ADD.wide_if(true), ADDRESS_SCRATCH, base, index);
            base = ADDRESS_SCRATCH;
        }
        if displacement == 0 {
            return base;
        }
        self.add_immediate(true, ADDRESS_SCRATCH, base, displacement);
        ADDRESS_SCRATCH
    }

    /// Loads or stores one register. A narrow load clears the rest of it.
    pub fn transfer(&mut self, transfer: Transfer, width: Width, register: u8, address: Address) {
        const INDEXED: u32 = 0x0020_6800;
        let Width { log2, is_vector } = width;
        let bits = 0x3800_0000 | (log2 & 3) << 30 | u32::from(is_vector) << 26 | (log2 >> 2) << 23 | transfer as u32;
        let (addressing, base) = match address {
            Address { base, index: Some(index), displacement: 0 } => (INDEXED | u32::from(index) << 16, base),
            Address { displacement, .. } => {
                // The instruction takes as much of the displacement as it can.
                let fits = |part| Some((part, width.addressing(part)?));
                let (part, addressing) =
                    [displacement, displacement & 0xfff, 0].into_iter().find_map(fits).expect("zero fits");
                (addressing, self.resolve(Address { displacement: displacement - part, ..address }))
            }
        };
        self.words.push(bits | addressing | u32::from(base) << 5 | u32::from(register));
    }

    /// Loads or stores two registers of at least four bytes, at consecutive addresses.
    pub fn transfer_pair(&mut self, transfer: Transfer, width: Width, [first, second]: [u8; 2], address: Address) {
        let (units, addresses) = (width.scaled(address.displacement), [address, address.plus(1 << width.log2)]);
        let (units, base) = match units {
            Some(units @ -64..64) => (units, self.resolve(Address { displacement: 0, ..address })),
            // Two accesses keep an addition off the way to the data. The first must not overwrite the base.
            _ if width.is_vector
                && addresses.iter().all(|it| it.index.is_none() && width.addressing(it.displacement).is_some()) =>
            {
                self.transfer(transfer, width, first, addresses[0]);
                return self.transfer(transfer, width, second, addresses[1]);
            }
            _ => (0, self.resolve(address)),
        };
        let size = if width.is_vector { width.log2 - 2 } else { 2 * (width.log2 - 2) };
        let bits = 0x2900_0000 | size << 30 | u32::from(width.is_vector) << 26 | transfer as u32;
        let registers = u32::from(second) << 10 | u32::from(base) << 5 | u32::from(first);
        self.words.push(bits | (units as u32 & 0x7f) << 15 | registers);
    }

    /// Loads or stores one element of a vector, at the address in `base`. A load keeps the other elements.
    pub fn transfer_lane(&mut self, transfer: Transfer, width: Width, register: u8, lane: usize, base: u8) {
        let (offset, size) = ((lane as u32) << width.log2, [0, 0x4000, 0x8000, 0x8400][width.log2 as usize]);
        let bits = 0x0d00_0000 | (offset >> 3) << 30 | (offset & 7) << 10 | size | transfer as u32;
        self.words.push(bits | u32::from(base) << 5 | u32::from(register));
    }

    pub fn new_asm_label(&mut self) -> AsmLabel {
        self.labels.push(u32::MAX);
        AsmLabel(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: AsmLabel) {
        self.labels[label.0 as usize] = self.words.len() as u32;
    }

    pub fn asm_label_here(&mut self) -> AsmLabel {
        let label = self.new_asm_label();
        self.bind(label);
        label
    }

    fn refer(&mut self, reference: Reference) {
        self.references.push((self.words.len() as u32, reference));
        self.words.push(0);
    }

    pub fn jump(&mut self, to: AsmLabel) {
        self.refer(Reference::Unconditional { direct: opcodes::B, indirect: opcodes::BR, to });
    }

    pub fn call(&mut self, to: AsmLabel) {
        self.refer(Reference::Unconditional { direct: opcodes::BL, indirect: opcodes::BLR, to });
    }

    pub fn jump_if(&mut self, cc: Cc, to: AsmLabel) {
        let [taken, not_taken] = [cc, cc.inverted()].map(|cc| opcodes::B_IF.branching(cc).bits);
        self.refer(Reference::Conditional { taken, not_taken, to });
    }

    /// Jumps if whether the register is zero is `is_zero`.
    pub fn jump_if_zero(&mut self, is_zero: bool, wide: bool, register: u8, to: AsmLabel) {
        let [taken, not_taken] = [is_zero, !is_zero]
            .map(|is_zero| if is_zero { opcodes::CBZ } else { opcodes::CBNZ }.wide_if(wide).bits | u32::from(register));
        self.refer(Reference::Conditional { taken, not_taken, to });
    }

    /// Sets a register to the address of the first multiple of [`FRAME_ALIGN`] after the instructions.
    pub fn data_address(&mut self, register: u8) {
        self.refer(Reference::Data { register });
    }

    /// The instructions, with each reference in the shortest form that reaches.
    pub fn finish(self, reach: Reach) -> Vec<u32> {
        // Branch relaxation. Forms only grow, so it ends, and for less than 1 MiB of code after one round.
        let mut lengths = vec![1; self.references.len()];
        let distances = loop {
            let distances = self.distances(&lengths);
            let mut has_grown = false;
            for ((length, &distance), (_, reference)) in lengths.iter_mut().zip(&distances).zip(&self.references) {
                let needed = reference.length(distance, reach);
                has_grown |= needed > *length;
                *length = needed.max(*length);
            }
            if !has_grown {
                break distances;
            }
        };
        let (mut out, mut copied) = (Self::default(), 0);
        out.words.reserve(self.words.len());
        for ((&(at, reference), length), distance) in self.references.iter().zip(lengths).zip(distances) {
            out.words.extend_from_slice(&self.words[copied..at as usize]);
            out.emit_reference(reference, length, distance);
            copied = at as usize + 1;
        }
        out.words.extend_from_slice(&self.words[copied..]);
        out.words
    }

    /// The instructions from the start of each reference to what it refers to, if the references have these lengths.
    fn distances(&self, lengths: &[u32]) -> Vec<i32> {
        let mut growth = vec![0];
        lengths.iter().enumerate().for_each(|(at, length)| growth.push(growth[at] + length - 1));
        let moved = |index: u32| index + growth[self.references.partition_point(|&(at, _)| at < index)];
        let distance = |(&(at, reference), growth): (&(u32, Reference), &u32)| {
            let target = match reference {
                Reference::Conditional { to, .. } | Reference::Unconditional { to, .. } => {
                    moved(self.labels[to.0 as usize])
                }
                Reference::Data { .. } => moved(self.words.len() as u32).next_multiple_of(DATA_ALIGN_WORDS),
            };
            target.wrapping_sub(at + growth) as i32
        };
        self.references.iter().zip(&growth).map(distance).collect()
    }

    fn emit_reference(&mut self, reference: Reference, length: u32, distance: i32) {
        let short = |bits: u32, distance: i32| bits | (distance as u32 & 0x7_ffff) << 5;
        match (reference, length) {
            (Reference::Conditional { taken, .. }, 1) => self.words.push(short(taken, distance)),
            (Reference::Conditional { not_taken, to, .. }, _) => {
                self.words.push(short(not_taken, length as i32));
                let jump = Reference::Unconditional { direct: opcodes::B, indirect: opcodes::BR, to };
                self.emit_reference(jump, length - 1, distance - 1);
            }
            (Reference::Unconditional { direct, .. }, 1) => self.words.push(direct.bits | distance as u32 & 0x3ff_ffff),
            (Reference::Unconditional { indirect, .. }, _) => {
                self.far_address(ADDRESS_SCRATCH, distance);
                self.emit(indirect, 0, ADDRESS_SCRATCH, 0);
            }
            (Reference::Data { register }, 1) => {
                self.words.push(short(opcodes::ADR.bits | u32::from(register), distance))
            }
            (Reference::Data { register }, _) => self.far_address(register, distance),
        }
    }

    /// `adrp` would be shorter, but code need not be mapped at the start of a page.
    fn far_address(&mut self, register: u8, distance: i32) {
        self.emit(opcodes::ADR, register, 0, 0);
        self.move_both_halves(OFFSET_SCRATCH, (4 * distance) as u32);
        self.emit(opcodes::ADD_SIGNED_WORD, register, register, OFFSET_SCRATCH);
    }
}

impl Reference {
    /// The instructions of its shortest form that spans `distance`.
    fn length(self, distance: i32, reach: Reach) -> u32 {
        let jump = if distance.unsigned_abs() < reach.long { 1 } else { FAR_ADDRESS_LEN + 1 };
        match self {
            Self::Unconditional { .. } => jump,
            _ if distance.unsigned_abs() < reach.short => 1,
            Self::Conditional { .. } => 1 + jump,
            Self::Data { .. } => FAR_ADDRESS_LEN,
        }
    }
}
