//! The table of x86 machine operations. Each becomes a few instructions, which may use the scratch registers and the
//! spare slot. The flags never live from one operation to the next: a `Test` is encoded with its branch.

use super::assembler::SCRATCH;
use super::vex::Vex;
use crate::backend::operands::{
    ANY, CALL, DEF, EARLY_DEF, ORDERED, PURE, READS, REG, Role, WRITES, WRITES_SCRATCH, machine_ops,
};
use crate::target::Registers;

const GATHER_CYCLES: u8 = 25;
/// A load into a vector register, which takes longer than one into a general register.
const VECTOR_LOAD_CYCLES: u8 = 8;

machine_ops! {
    /// An x86 machine operation. `wide` means 64 bits, and `imm` is ignored by an instruction that has no immediate.
    pub(super) enum X86Op<R> {
        Unary { vex: Vex, imm: u8 } (dst: R = DEF, src: R = rm_role(vex)) => PURE.taking(vex.latency);
        Binary { vex: Vex, imm: u8 }
            (dst: R = DEF, left: R = REG.commuting_if(vex.commutes()), right: R = rm_role(vex)) => PURE.taking(vex.latency);
        /// An instruction whose destination is its `r/m` operand, such as `vextractf128`.
        Extract { vex: Vex, imm: u8 } (dst: R = DEF, src: R = REG) => PURE.taking(vex.latency);
        /// A shift or a rotation by a constant. `extension` picks it from the group `vex`.
        VectorShift { vex: Vex, extension: u8, count: u8 } (dst: R = DEF, src: R = REG) => PURE;
        /// `yes` in the lanes of `mask`, and `no` in the rest.
        Blend { wide: bool } (dst: R = DEF, no: R = REG, yes: R = ANY, mask: R = REG) => PURE.taking(2);
        /// AVX-512: a `Binary`, or without `left` a `Unary`, in the lanes of `mask`. The others are `kept`, or zero.
        Masked { vex: Vex, imm: u8 }
            (dst: R = DEF, mask: R = REG, kept: Option<R> = REG.tied(0), left: Option<R> = REG, right: R = ANY) => PURE.taking(vex.latency);
        /// AVX-512: an instruction of three sources that overwrites the first.
        Ternary { vex: Vex } (dst: R = DEF, first: R = REG.tied(0), second: R = REG, third: R = ANY) => PURE.taking(vex.latency);
        /// AVX-512: any bitwise function of three sources, whose bits index `table`, the first's as the highest.
        TernaryLogic { table: u8 }
            (dst: R = DEF, first: R = REG.tied(0), second: R = REG.tied(1), third: R = ANY.tied(2)) => PURE;
        /// A fused multiply-add, given in its 132 form.
        Fused { vex: Vex }
            (dst: R = DEF, left: R = REG.tied(1), right: R = ANY.tied(2), addend: R = ANY.tied(0)) => PURE.taking(vex.latency);
        /// A scalar in every lane.
        Broadcast {} (dst: R = DEF, src: R = ANY) => PURE.taking(4);
        /// A vector load. An instruction that fills only part of its result takes the rest from `merged`.
        Load { vex: Vex, imm: u8 } (dst: R = DEF, address: Address<R>, merged: Option<R> = REG)
            => READS.taking(if merged.is_some() { vex.latency } else { VECTOR_LOAD_CYCLES });
        /// A vector store, which with AVX-512 may be in the lanes of a mask.
        Store { vex: Vex, imm: u8 } (address: Address<R>, value: R = REG, mask: Option<R> = REG) => WRITES;
        /// AVX2: stores in the lanes of `mask`. If the wave's `lane_bits` are all set, a plain store is used.
        StoreMasked {} (address: Address<R>, value: R = REG, mask: R = ANY, lane_bits: R = ANY) => WRITES;
        /// Loads a word for each lane. Given the offsets of consecutive words as `steps`, it tries a plain load first.
        Gather { displacement: i32 } (dst: R = DEF, base: R = REG, offsets: R = REG, steps: Option<R> = ANY) => READS.taking(GATHER_CYCLES);
        /// `vpgatherdd`, whose index is a vector of signed offsets. It uses up `pending`, a mask of the lanes to load.
        GatherInstruction {} (dst: R = EARLY_DEF, pending: R = EARLY_DEF, address: Address<R>) => READS.taking(GATHER_CYCLES);

        Alu { op: Alu, wide: bool } (dst: R = DEF, left: R = REG.tied(0), right: R = ANY) => PURE;
        Multiply {} (dst: R = DEF, left: R = REG.tied(0), right: R = ANY) => PURE.taking(3);
        MultiplyHigh { signed: bool } (dst: R = DEF, left: R = REG, right: R = REG) => PURE.taking(5);
        /// An unsigned 32-bit quotient. `right` must not be zero.
        Divide {} (dst: R = DEF, left: R = ANY, right: R = REG) => PURE.taking(16);
        Shift { kind: Shift, wide: bool } (dst: R = DEF, src: R = REG.tied(0), count: R = REG) => PURE;
        ShiftImmediate { kind: Shift, wide: bool, count: u8 } (dst: R = DEF, src: R = REG.tied(0)) => PURE;
        CountBits { count: BitCount } (dst: R = DEF, src: R = REG) => PURE.taking(3);
        /// The low 32 bits.
        Truncate {} (dst: R = DEF, src: R = ANY) => PURE;
        /// The test of a branch.
        Test {} (condition: Condition<R>) => PURE;
        /// One if the condition holds, else zero.
        Set {} (dst: R = DEF, condition: Condition<R>) => PURE.taking(3);
        Cmov {} (dst: R = DEF, condition: Condition<R>, yes: R = REG.tied(1), no: R = REG.tied(0)) => PURE.taking(2);
        Lea {} (dst: R = DEF, address: Address<R>) => PURE;
        /// The address of the shader's constant data.
        DataAddress {} (dst: R = DEF) => PURE;
        LoadScalar { bytes: u8 } (dst: R = DEF, address: Address<R>) => READS;
        /// The address need not be valid.
        Prefetch {} (address: Address<R>) => READS;
        StoreScalar { bytes: u8 } (address: Address<R>, value: R = REG) => WRITES;
        /// Adds `value`, or replaces `expected` by it if that is given. Gives the old contents, by way of `rax`.
        Atomic { wide: bool } (dst: R = DEF, address: Address<R>, value: R = REG, expected: Option<R> = REG)
            => ORDERED.clobbering(Registers { scalar: 1 << SCRATCH, ..Registers::NONE });
        /// Waits until earlier stores are visible to other cores.
        StoreLoadFence {} () => ORDERED;

        /// Starts an access with the [`BoundsCheck`] of this index. Gives the offset of the access's end from `base`,
        /// relative to which the loads or stores are addressed.
        BeginAccess { check: u32 }
            (end: R = EARLY_DEF, base: R = ANY, size: R = ANY, offset: R = ANY, lane_bits: R = ANY) => WRITES_SCRATCH;
        /// Finishes an access's stores: drains the bounce buffer if `end` is past `size`.
        EndAccess { check: u32 } (end: R = REG, size: R = ANY) => WRITES;

        /// Returns from the shader if it was cancelled.
        Poll {} () => ORDERED;
        /// Calls the runtime.
        CallHost {} () => CALL;
    }
}

/// The role of an instruction's `r/m` source.
fn rm_role(vex: Vex) -> Role {
    if vex.takes_memory() { ANY } else { REG }
}

/// `base + index + displacement`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address<R> {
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

    fn map_operands<S>(self, map: &mut impl FnMut(R, Role) -> S) -> Address<S> {
        let Self { base, index, displacement } = self;
        Address { base: map(base, REG), index: index.map(|index| map(index, REG)), displacement }
    }
}

/// An instruction that sets the flags from two operands, and what to ask of the flags.
#[derive(Clone, Copy, Debug)]
pub(super) struct Condition<R> {
    pub test: FlagTest,
    pub cc: Cc,
    pub left: R,
    pub right: R,
}

impl<R> Condition<R> {
    pub fn compare(wide: bool, left: R, cc: Cc, right: R) -> Self {
        Self { test: FlagTest::Compare { wide }, cc, left, right }
    }

    pub fn inverted(self) -> Self {
        Self { cc: self.cc.inverted(), ..self }
    }

    fn map_operands<S>(self, map: &mut impl FnMut(R, Role) -> S) -> Condition<S> {
        let Self { test, cc, left, right } = self;
        let second = if test == FlagTest::Masks { REG } else { ANY };
        Condition { test, cc, left: map(left, REG), right: map(right, second) }
    }
}

/// A condition code: the low four bits of a `jcc`, `setcc` or `cmovcc` opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cc(pub u8);

impl Cc {
    pub const BELOW: Self = Self(2);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const BELOW_OR_EQUAL: Self = Self(6);
    pub const ABOVE: Self = Self(7);
    pub const LESS: Self = Self(12);
    pub const LESS_OR_EQUAL: Self = Self(14);

    pub fn inverted(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The condition that holds with the operands exchanged.
    pub fn mirrored(self) -> Self {
        match self.0 {
            2 | 3 | 6 | 7 => Self(self.0 ^ 5),
            12..=15 => Self(self.0 ^ 3),
            _ => self,
        }
    }
}

/// An instruction that sets the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FlagTest {
    Compare {
        wide: bool,
    },
    /// `vtestps`: "equal" if no lane has its sign set in both, and "below" if none has it set in the second alone.
    Lanes,
    /// `vptest`: "equal" if no bit is set in both vectors.
    Bits,
    /// `kortest`: "equal" if no lane is in either mask, and "below" if every lane is in one.
    Masks,
}

/// The scalar instructions that count bits, by the last byte of their opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BitCount {
    TrailingZeros = 0xbc,
    LeadingZeros = 0xbd,
}

/// The two-operand scalar operations, by their opcode extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shift {
    Left,
    Right,
    Arithmetic,
}

impl Shift {
    /// Its opcode extension in a group of vector shifts.
    pub fn vector_extension(self) -> u8 {
        [6, 2, 4][self as usize]
    }
}

/// The bounds check of a strided access: one comparison of its end offset covers all lanes, and plain loads or stores
/// follow. If the check fails, those go to a bounce buffer in the frame, which is filled or drained lane by lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct BoundsCheck {
    pub pattern: AccessPattern,
    /// Added to the base register.
    pub displacement: i32,
    /// Added to the offset, modulo 2^32.
    pub constant: u32,
    /// Whether the stores also go to the bounce buffer when any lane is inactive, because they cannot be masked.
    pub needs_all_lanes: bool,
}

/// Which bytes a strided access touches: for each lane, `components` components of `bytes` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct AccessPattern {
    pub is_store: bool,
    pub lanes: u32,
    pub stride: u32,
    pub components: u32,
    pub bytes: u8,
}

impl AccessPattern {
    /// The bytes from the start of the first lane to the end of the last.
    pub fn span(self) -> i32 {
        ((self.lanes - 1) * self.stride + self.components * u32::from(self.bytes)) as i32
    }
}

/// The bit mask of a full wave.
pub(super) fn all_lanes(lanes: u32) -> u32 {
    u32::MAX >> (32 - lanes)
}
