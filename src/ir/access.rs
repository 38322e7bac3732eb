//! Describes a load, a store or an atomic operation, in a form that fits an instruction's immediate.

use super::{Builder, Mode, Op, Type, Value};

named_enum! {
    /// How an atomic operation combines memory with its operand.
    AtomicOp {
        /// Wrapping addition.
        Add = "add",
        /// The signed minimum.
        Smin = "smin",
        /// The signed maximum.
        Smax = "smax",
        /// The unsigned minimum.
        Umin = "umin",
        /// The unsigned maximum.
        Umax = "umax",
        /// Bitwise and.
        And = "and",
        /// Bitwise or.
        Or = "or",
        /// Bitwise exclusive or.
        Xor = "xor",
        /// Float addition.
        Fadd = "fadd",
        /// Replacement.
        Exchange = "exchange",
        /// Replacement, if memory holds the expected integer.
        CompareExchange = "compare_exchange",
    }
}

named_enum! {
    /// The order that a fence keeps for other workgroups, which other threads run. x86 keeps all of these by itself.
    FenceOrder {
        /// None: only its own workgroup can rely on it.
        Workgroup = "workgroup",
        /// Earlier reads come before later accesses.
        Acquire = "acquire",
        /// Earlier accesses also come before later writes.
        AcquireRelease = "acquire_release",
    }
}

impl AtomicOp {
    /// The operation that gives the new contents from the old and the operand. The exchanges have none.
    pub fn combiner(self) -> Option<Op> {
        Some(match self {
            Self::Add => Op::Iadd,
            Self::Smin => Op::Smin,
            Self::Smax => Op::Smax,
            Self::Umin => Op::Umin,
            Self::Umax => Op::Umax,
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
            Self::Fadd => Op::Fadd,
            Self::Exchange | Self::CompareExchange => return None,
        })
    }
}

impl Builder {
    /// What an atomic operation leaves in memory that held `old`.
    pub(crate) fn after_atomic(&mut self, op: AtomicOp, old: Value, operand: Value, expected: Value) -> Value {
        match op.combiner() {
            Some(combiner) => self.apply(combiner, &[old, operand]),
            None if op == AtomicOp::Exchange => operand,
            None => {
                let is_expected = self.ieq(old, expected);
                self.select(is_expected, operand, old)
            }
        }
    }
}

/// Describes a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The kind of memory.
    pub mode: Mode,
    /// The operation of an atomic access.
    pub atomic: Option<AtomicOp>,
    /// The bytes of one component in memory. Where that is narrower than the value's type, reads zero-extend and
    /// writes truncate.
    pub bytes: u8,
    /// Other invocations may observe the access, so it is neither merged with another nor dropped.
    pub volatile: bool,
    /// The driver's own code generator guarantees that the access is in bounds, so native code does not check it. Never
    /// set on an access that comes from SPIR-V.
    pub is_bounded: bool,
    /// Wave code: the bytes from one lane's address to the next, when the offset is uniform.
    pub stride: u16,
}

impl Access {
    /// A plain access to a value of type `ty`.
    pub fn new(mode: Mode, ty: Type) -> Self {
        let narrowest = if mode.is_per_invocation() { 4 } else { 1 };
        Self {
            mode,
            atomic: None,
            bytes: ty.bytes().max(narrowest) as u8,
            volatile: false,
            is_bounded: false,
            stride: 0,
        }
    }

    /// The form that an instruction's immediate holds.
    pub fn encode(self) -> u64 {
        let [low, high] = self.stride.to_le_bytes();
        let atomic = self.atomic.map_or(u8::MAX, |op| op as u8);
        u64::from_le_bytes([
            self.mode as u8,
            atomic,
            self.bytes,
            self.volatile.into(),
            low,
            high,
            self.is_bounded.into(),
            0,
        ])
    }

    /// The inverse of [`Self::encode`].
    pub fn decode(imm: u64) -> Self {
        let [mode, atomic, bytes, volatile, low, high, is_bounded, _] = imm.to_le_bytes();
        Self {
            mode: Mode::ALL[usize::from(mode)],
            atomic: AtomicOp::ALL.get(usize::from(atomic)).copied(),
            bytes,
            volatile: volatile != 0,
            is_bounded: is_bounded != 0,
            stride: u16::from_le_bytes([low, high]),
        }
    }
}
