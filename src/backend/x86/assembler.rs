//! Encodes x86-64 instructions, and resolves jumps and RIP-relative references to labels.

use super::ops::{Alu, BitCount, Cc};
use super::vex::{Length, VPGATHERDD, Vex};

/// `rax`, which is never allocated: the expansion of any machine instruction may use it.
pub(super) const SCRATCH: u8 = 0;
/// `rbx`, which holds the address of the frame.
pub(super) const FRAME: u8 = 3;
/// `rsp`.
pub(super) const STACK: u8 = 4;
/// `ymm15`, which is never allocated: the expansion of any machine instruction may use it.
pub(super) const VECTOR_SCRATCH: u8 = 15;
/// `zmm14`, a second such register with AVX-512. Like the first, it is one that instructions with no EVEX form reach.
pub(super) const SECOND_VECTOR_SCRATCH: u8 = 14;
/// `k0`, which is never allocated since it cannot mask an instruction.
pub(super) const MASK_SCRATCH: u8 = 0;

/// A position in the code or the data, which may be referred to before it is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct AsmLabel(u32);

/// An `r/m` operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rm {
    Register(u8),
    Memory {
        base: u8,
        index: Option<u8>,
        displacement: i32,
    },
    /// RIP-relative: a label plus a byte offset.
    Relative(AsmLabel, i32),
}

impl Rm {
    pub fn at(base: u8, displacement: i32) -> Self {
        Self::Memory { base, index: None, displacement }
    }

    pub fn indexed(base: u8, index: u8, displacement: i32) -> Self {
        Self::Memory { base, index: Some(index), displacement }
    }

    /// The `X` and `B` bits of a REX, VEX or EVEX prefix.
    fn extension_bits(self) -> u8 {
        match self {
            Self::Register(register) => register >> 3,
            Self::Memory { base, index, .. } => index.map_or(0, |index| index >> 3 << 1) | base >> 3,
            Self::Relative(..) => 0,
        }
    }
}

/// What only the EVEX form of an instruction can ask for. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Evex {
    /// The mask register of the lanes to write, or zero for all lanes.
    pub mask: u8,
    /// Whether the other lanes become zero, instead of staying as they are.
    pub zeroing: bool,
    /// Whether the memory operand is an embedded broadcast.
    pub broadcast: bool,
}

pub(super) struct Assembler {
    /// The length of the function's vector registers.
    pub whole: Length,
    /// Whether jumps must avoid 32-byte boundaries; see [`Self::jump_aligned`].
    pub aligns_jumps: bool,
    pub bytes: Vec<u8>,
    pub instructions: u32,
    label_offsets: Vec<Option<u32>>,
    /// Fixups: the offset of each 32-bit field to which the distance to a label is added in the end.
    fixups: Vec<(u32, AsmLabel)>,
}

impl Assembler {
    pub fn new(whole: Length) -> Self {
        Self {
            whole,
            aligns_jumps: false,
            bytes: Vec::new(),
            instructions: 0,
            label_offsets: Vec::new(),
            fixups: Vec::new(),
        }
    }

    /// A function that says whether the code so far refers to a label.
    pub fn referenced_labels(&self) -> impl Fn(AsmLabel) -> bool + use<> {
        let mut is_referenced = vec![false; self.label_offsets.len()];
        self.fixups.iter().for_each(|&(_, label)| is_referenced[label.0 as usize] = true);
        move |label| is_referenced[label.0 as usize]
    }

    pub fn new_asm_label(&mut self) -> AsmLabel {
        self.label_offsets.push(None);
        AsmLabel(self.label_offsets.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: AsmLabel) {
        self.label_offsets[label.0 as usize] = Some(self.bytes.len() as u32);
    }

    pub fn asm_label_here(&mut self) -> AsmLabel {
        let label = self.new_asm_label();
        self.bind(label);
        label
    }

    pub fn finish(mut self) -> Vec<u8> {
        for (at, label) in self.fixups {
            let field: &mut [u8; 4] = self.bytes[at as usize..].first_chunk_mut().expect("a patch has four bytes");
            let distance = self.label_offsets[label.0 as usize].expect("a mark in use is bound").wrapping_sub(at + 4);
            *field = u32::from_le_bytes(*field).wrapping_add(distance).to_le_bytes();
        }
        self.bytes
    }

    /// An instruction with no `r/m` operand.
    pub fn raw(&mut self, bytes: &[u8]) {
        self.instructions += 1;
        self.bytes.extend_from_slice(bytes);
    }

    /// Emits a 32-bit relative displacement, to be fixed up.
    fn distance_to(&mut self, label: AsmLabel, addend: i32) {
        self.fixups.push((self.bytes.len() as u32, label));
        self.bytes.extend(addend.to_le_bytes());
    }

    /// Emits the ModRM byte, any SIB byte and displacement, and the immediate. A one-byte displacement counts in units
    /// of `scale` bytes, and is not used if that is unknown.
    fn operands(&mut self, reg: u8, rm: Rm, scale: Option<usize>, immediate: &[u8]) {
        let reg = (reg & 7) << 3;
        match rm {
            Rm::Register(register) => self.bytes.push(0xc0 | reg | register & 7),
            Rm::Relative(label, offset) => {
                self.bytes.push(reg | 5);
                self.distance_to(label, offset - immediate.len() as i32);
            }
            Rm::Memory { base, index, displacement } => {
                let scale = scale.map(|bytes| bytes as i32).filter(|scale| displacement & (scale - 1) == 0);
                let (mode, displacement, length) = match scale.map(|scale| displacement >> scale.trailing_zeros()) {
                    _ if displacement == 0 && base & 7 != 5 => (0x00, 0, 0),
                    Some(units @ -128..128) => (0x40, units, 1),
                    _ => (0x80, displacement, 4),
                };
                if index.is_some() || base & 7 == STACK {
                    self.bytes.extend([mode | reg | 4, (index.unwrap_or(STACK) & 7) << 3 | base & 7]);
                } else {
                    self.bytes.push(mode | reg | base & 7);
                }
                self.bytes.extend_from_slice(&displacement.to_le_bytes()[..length]);
            }
        }
        self.bytes.extend_from_slice(immediate);
    }

    /// An instruction in the legacy (non-VEX) encoding. `reg` is a register or an opcode extension.
    pub fn legacy(&mut self, prefix: Option<u8>, wide: bool, opcode: &[u8], reg: u8, rm: Rm, immediate: &[u8]) {
        self.instructions += 1;
        self.bytes.extend(prefix);
        let rex = u8::from(wide) << 3 | reg >> 3 << 2 | rm.extension_bits();
        // Without the prefix, a byte store would take `ah` to `bh` for registers 4 to 7.
        if rex != 0 || opcode == [0x88] {
            self.bytes.push(0x40 | rex);
        }
        self.bytes.extend_from_slice(opcode);
        self.operands(reg, rm, Some(1), immediate);
    }

    pub fn scalar(&mut self, wide: bool, opcode: &[u8], reg: u8, rm: Rm) {
        self.legacy(None, wide, opcode, reg, rm, &[]);
    }

    /// An instruction of the vector table. `other` is the `vvvv` operand, or zero where the instruction has none.
    pub fn vex(&mut self, vex: Vex, reg: u8, other: u8, rm: Rm, immediate: u8) {
        self.evex(vex, reg, other, rm, immediate, Evex::default());
    }

    /// [`Self::vex`] with a mask or a broadcast. The EVEX form is used only where the VEX form will not do.
    pub fn evex(&mut self, vex: Vex, reg: u8, other: u8, rm: Rm, immediate: u8, evex: Evex) {
        self.instructions += 1;
        let length = vex.length(self.whole);
        let highest = reg | other | if let Rm::Register(register) = rm { register } else { 0 };
        let is_evex = !vex.has_vex_form() || length == Length::Zmm || highest >= 16 || evex != Evex::default();
        let extension = (reg >> 3 & 1) << 2 | rm.extension_bits();
        let fields = u8::from(vex.is_wide(is_evex)) << 7 | (!other & 15) << 3 | vex.prefix;
        let mut scale = Some(1);
        if is_evex {
            debug_assert!(vex.has_evex_form(), "{vex:?} has no EVEX form");
            let Evex { mask, zeroing, broadcast } = evex;
            let modes = u8::from(zeroing) << 7 | (length as u8) << 5 | u8::from(broadcast) << 4;
            self.bytes.extend([
                0x62,
                !extension << 5 | !reg & 16 | vex.map,
                fields | 4,
                modes | (!other & 16) >> 1 | mask,
            ]);
            scale = if broadcast { vex.broadcast_bytes() } else { vex.memory_bytes(self.whole) };
        } else if vex.map == 1 && !vex.is_wide(false) && extension & 3 == 0 {
            self.bytes.extend([0xc5, !extension >> 2 << 7 | fields | (length as u8) << 2]);
        } else {
            self.bytes.extend([0xc4, !extension << 5 | vex.map, fields | (length as u8) << 2]);
        }
        self.bytes.push(vex.opcode);
        self.operands(reg, rm, scale, &[immediate][..vex.has_immediate().into()]);
    }

    /// `vpgatherdd`, from an address whose index is a vector register. `mask` is a mask register if `is_evex`.
    pub fn gather(&mut self, to: u8, mask: u8, address: Rm, is_evex: bool) {
        let Rm::Memory { base, index: Some(index), displacement } = address else {
            unreachable!("a gather has offsets")
        };
        // The fifth bit of the index takes the place of that of `vvvv`.
        let (other, mask) = if is_evex { (index & 16, mask) } else { (mask, 0) };
        self.evex(
            VPGATHERDD,
            to,
            other,
            Rm::indexed(base, index & 15, displacement),
            0,
            Evex { mask, ..Evex::default() },
        );
    }

    /// Loads `bytes` bytes, zero-extended.
    pub fn load(&mut self, bytes: u8, to: u8, from: Rm) {
        match bytes {
            1 => self.scalar(false, &[0x0f, 0xb6], to, from),
            2 => self.scalar(false, &[0x0f, 0xb7], to, from),
            _ => self.scalar(bytes == 8, &[0x8b], to, from),
        }
    }

    pub fn store(&mut self, bytes: u8, to: Rm, from: u8) {
        self.legacy((bytes == 2).then_some(0x66), bytes == 8, &[if bytes == 1 { 0x88 } else { 0x89 }], from, to, &[]);
    }

    /// A `mov`, which leaves the flags alone.
    pub fn load_immediate(&mut self, to: u8, bits: u32) {
        self.register_in_opcode(0xb8, to);
        self.bytes.extend(bits.to_le_bytes());
    }

    pub fn lea(&mut self, wide: bool, to: u8, address: Rm) {
        self.scalar(wide, &[0x8d], to, address);
    }

    pub fn alu(&mut self, op: Alu, wide: bool, to: u8, operand: Rm) {
        self.scalar(wide, &[(op as u8) << 3 | 3], to, operand);
    }

    pub fn alu_immediate(&mut self, op: Alu, wide: bool, to: Rm, operand: i32) {
        let (opcode, length) = if i8::try_from(operand).is_ok() { (0x83, 1) } else { (0x81, 4) };
        self.legacy(None, wide, &[opcode], op as u8, to, &operand.to_le_bytes()[..length]);
    }

    pub fn count_bits(&mut self, count: BitCount, to: u8, of: Rm) {
        self.legacy(Some(0xf3), false, &[0x0f, count as u8], to, of, &[]);
    }

    pub fn multiply_immediate(&mut self, to: u8, operand: Rm, by: u32) {
        self.legacy(None, false, &[0x69], to, operand, &by.to_le_bytes());
    }

    pub fn push(&mut self, register: u8) {
        self.register_in_opcode(0x50, register);
    }

    pub fn pop(&mut self, register: u8) {
        self.register_in_opcode(0x58, register);
    }

    fn register_in_opcode(&mut self, opcode: u8, register: u8) {
        self.raw(&[0x41, opcode | register & 7][usize::from(register < 8)..]);
    }

    /// A jump, conditional if there is a `condition`. Only backward jumps get the short form.
    pub fn jump(&mut self, condition: Option<Cc>, to: AsmLabel) {
        let back = self.label_offsets[to.0 as usize]
            .and_then(|target| i8::try_from(i64::from(target) - self.bytes.len() as i64 - 2).ok());
        if let Some(distance) = back {
            return self.raw(&[condition.map_or(0xeb, |cc| 0x70 | cc.0), distance as u8]);
        }
        match condition {
            Some(cc) => self.raw(&[0x0f, 0x80 | cc.0]),
            None => self.raw(&[0xe9]),
        }
        self.distance_to(to, 0);
    }

    /// Emits `test` and a jump so that together they neither cross nor end at a 32-byte boundary. This avoids Intel's
    /// JCC erratum: processors from Skylake to Cascade Lake keep the code around such a jump out of their micro-op
    /// cache.
    pub fn jump_aligned(&mut self, condition: Option<Cc>, to: AsmLabel, test: impl Fn(&mut Self)) {
        const BOUNDARY: usize = 32;
        let (start, fixups, instructions) = (self.bytes.len(), self.fixups.len(), self.instructions);
        test(self);
        self.jump(condition, to);
        if self.aligns_jumps && start / BOUNDARY != self.bytes.len() / BOUNDARY {
            self.bytes.truncate(start);
            self.fixups.truncate(fixups);
            self.instructions = instructions;
            self.align(BOUNDARY);
            test(self);
            self.jump(condition, to);
        }
    }

    pub fn call(&mut self, to: AsmLabel) {
        self.raw(&[0xe8]);
        self.distance_to(to, 0);
    }

    pub fn ret(&mut self) {
        self.raw(&[0xc3]);
    }

    /// Pads with multi-byte `nop`s.
    pub fn align(&mut self, alignment: usize) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0x00],
            &[0x0f, 0x1f, 0x40, 0x00],
            &[0x0f, 0x1f, 0x44, 0x00, 0x00],
            &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
            &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
            &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
        ];
        while let Some(last) = (self.bytes.len().wrapping_neg() % alignment).checked_sub(1) {
            self.bytes.extend_from_slice(NOPS[last.min(NOPS.len() - 1)]);
        }
    }
}

#[cfg(test)]
mod tests;
