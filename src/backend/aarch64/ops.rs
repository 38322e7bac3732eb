//! The table of AArch64 machine operations. Each becomes a few instructions, which may use the scratch registers and
//! the spare slot. The flags never live from one operation to the next.

use super::assembler::{Address, Width};
use super::opcodes::{Cc, Opcode};
use crate::backend::operands::{
    ANY, CALL, DEF, EARLY_DEF, ORDERED, PURE, READS, REG, Role, WRITES, WRITES_SCRATCH, machine_ops,
};
use crate::target::Registers;

/// The address of the frame.
pub(super) const FRAME: u8 = 28;
/// The address of the bounce buffer, which the spill slots follow. They may be far from the start of the frame.
pub(super) const BOUNCE_BUFFER: u8 = 27;
/// The address of the constant pool, which the shader's constant data follows.
pub(super) const POOL: u8 = 26;
pub(super) const VECTOR_SCRATCH: u8 = 31;

/// The first of `count` consecutive registers, for an instruction that takes a list of them. The list ends with
/// [`VECTOR_SCRATCH`], and the allocator takes the others last.
pub(super) const fn scratch_list(count: u8) -> u8 {
    VECTOR_SCRATCH + 1 - count
}

const fn scratch_list_registers(count: u8) -> Registers {
    Registers { vector: u32::MAX << scratch_list(count), ..Registers::NONE }
}

machine_ops! {
    /// An AArch64 machine operation. Where `is_atomic`, each word of a vector is accessed whole, however it is aligned.
    pub(super) enum ArmOp<R> {
        /// An instruction with one source in a register, of any class.
        Unary { opcode: Opcode } (dst: R = DEF, src: R = REG) => PURE.taking(opcode.latency);
        Binary { opcode: Opcode } (dst: R = DEF, left: R = REG, right: R = REG) => PURE.taking(opcode.latency);
        /// `madd` or `msub`.
        MultiplyAdd { opcode: Opcode } (dst: R = DEF, left: R = REG, right: R = REG, addend: R = REG)
            => PURE.taking(opcode.latency);
        /// A vector instruction that also reads its destination, such as `fmla`.
        Accumulate { opcode: Opcode }
            (dst: R = EARLY_DEF, accumulator: R = ANY.tied(0), left: R = REG, right: Option<R> = REG)
            => PURE.taking(opcode.latency);
        /// The bits of `yes` where `mask` has ones, and those of `no` elsewhere.
        Blend {} (dst: R = DEF, mask: R = REG.tied(0), yes: R = REG.tied(2), no: R = REG.tied(1)) => PURE.taking(2);
        /// The test of a branch.
        Test {} (condition: Condition<R>) => PURE;
        /// One if the condition holds, else zero.
        Set {} (dst: R = DEF, condition: Condition<R>) => PURE.taking(2);
        Choose {} (dst: R = DEF, condition: Condition<R>, yes: R = REG, no: R = REG) => PURE.taking(2);
        FrameAddress { offset: i32 } (dst: R = DEF) => PURE;
        /// The address of the shader's constant data.
        DataAddress {} (dst: R = DEF) => PURE;

        Load { width: Width } (dst: R = DEF, address: Address<R>) => READS;
        /// Loads eight consecutive words.
        LoadPair { is_atomic: bool }
            (first: R = DEF, second: R = DEF, address: Address<R>) => READS.taking(6);
        /// `ld2`: the even and the odd words of eight.
        LoadTwo {} (a: R = DEF.first_of(2), b: R = DEF, address: Address<R>)
            => READS.taking(7).clobbering(scratch_list_registers(2));
        /// `ld3`: four structures of three words, with one register for each member.
        LoadThree {} (a: R = DEF.first_of(3), b: R = DEF, c: R = DEF, address: Address<R>)
            => READS.taking(8).clobbering(scratch_list_registers(3));
        LoadFour {} (a: R = DEF.first_of(4), b: R = DEF, c: R = DEF, d: R = DEF, address: Address<R>)
            => READS.taking(10).clobbering(scratch_list_registers(4));
        /// Loads a word for each lane.
        Gather {} (dst: R = DEF, base: R = REG, offsets: R = REG) => READS.taking(16);
        /// Picks bytes of a table of two or four vectors in memory. An index past its end gives zero.
        Lookup { vectors: u8 } (dst: R = EARLY_DEF, table: Address<R>, indices: R = REG)
            => READS.taking(10).clobbering(scratch_list_registers(4));
        /// Stores a general register, or the element of a vector that `lane` picks.
        Store { width: Width, lane: u8 } (address: Address<R>, value: R = REG) => WRITES;
        /// Stores eight consecutive words, from lane `first_lane` of the wave on, but for the lanes in `idle_lanes`.
        StorePair { first_lane: u8, is_atomic: bool }
            (address: Address<R>, first: R = REG, second: R = REG, idle_lanes: Option<R> = REG) => WRITES;
        /// `st3`: four structures of three words.
        StoreTriples {} (address: Address<R>, a: R = ANY, b: R = ANY, c: R = ANY)
            => WRITES.clobbering(scratch_list_registers(3));
        /// Adds `value`, or replaces `expected` by it if that is given. Gives the old contents, and orders nothing.
        Atomic { wide: bool } (dst: R = EARLY_DEF, address: R = REG, value: R = REG, expected: Option<R> = REG)
            => ORDERED;
        /// A memory barrier.
        Fence { opcode: Opcode } () => ORDERED;

        /// Starts an access with the [`BoundsCheck`] of this index. Gives the address of its first lane, or that of the
        /// bounce buffer if any lane is out of bounds or idle.
        BeginAccess { check: u32 }
            (address: R = EARLY_DEF, base: R = REG, size: R = REG, offset: Option<R> = REG, idle_lanes: Option<R> = REG)
            => WRITES_SCRATCH;
        /// Finishes an access's stores: drains the bounce buffer if they went there.
        EndAccess { check: u32 } (address: R = REG) => WRITES;

        /// Returns from the shader if it was cancelled.
        Poll {} () => ORDERED;
        /// Calls the runtime.
        CallHost {} () => CALL;
    }
}

impl<R> Address<R> {
    fn map_operands<S>(self, map: &mut impl FnMut(R, Role) -> S) -> Address<S> {
        let Self { base, index, displacement } = self;
        Address { base: map(base, REG), index: index.map(|index| map(index, REG)), displacement }
    }
}

/// An instruction that sets the flags, and what to ask of them. Without `right`, the instruction has an immediate.
#[derive(Clone, Copy, Debug)]
pub(super) struct Condition<R> {
    pub test: Opcode,
    pub cc: Cc,
    pub left: R,
    pub right: Option<R>,
}

impl<R> Condition<R> {
    pub fn inverted(self) -> Self {
        Self { cc: self.cc.inverted(), ..self }
    }

    fn map_operands<S>(self, map: &mut impl FnMut(R, Role) -> S) -> Condition<S> {
        let Self { test, cc, left, right } = self;
        Condition { test, cc, left: map(left, REG), right: right.map(|right| map(right, REG)) }
    }
}

/// The bounds check of a strided access: one comparison of its end offset covers all lanes, and plain loads or stores
/// follow. If the check fails, those go to a bounce buffer in the frame, which is filled or drained lane by lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct BoundsCheck {
    pub pattern: AccessPattern,
    /// Added to the offset, if there is one, modulo 2^32.
    pub constant: u32,
    /// Whether the stores also go to the bounce buffer when any lane is idle, because they cannot be masked.
    pub needs_all_lanes: bool,
}

/// Which bytes a strided access touches: for each lane, `components` components of `bytes` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct AccessPattern {
    pub is_store: bool,
    pub lanes: u32,
    pub stride: u32,
    pub components: u32,
    pub bytes: u32,
}

impl AccessPattern {
    /// The bytes from the start of the first lane to the end of the last.
    pub fn span(self) -> i32 {
        ((self.lanes - 1) * self.stride + self.components * self.bytes) as i32
    }
}

/// The bit mask of a full wave.
pub(super) fn all_lanes(lanes: u32) -> u32 {
    u32::MAX >> (32 - lanes)
}

/// The layout of the encoder's scratch memory, as offsets from [`BOUNCE_BUFFER`].
pub(super) mod scratch {
    /// Its size without the bounce buffer, which comes last.
    pub const FIXED_BYTES: i32 = 256;
    /// A word for each lane, through which shuffles with varying indices pass.
    pub const SHUFFLED: i32 = -FIXED_BYTES;
    /// The base, size, offset and idle lanes of the access that uses the bounce buffer.
    pub const ARGUMENTS: i32 = -128;
    /// The six registers that a routine of the bounce buffer borrows.
    pub const SAVED: i32 = -96;
    /// A word that takes the stores of idle lanes.
    pub const SINK: i32 = -16;
}
