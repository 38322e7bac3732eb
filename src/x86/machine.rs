//! Machine code before and after register allocation: a flat list of instructions in SSA form, with labels.

use super::vex::Vex;
use std::ops::Range;

/// A virtual register. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Reg(pub u32);

impl Reg {
    pub const NONE: Self = Self(0);
    /// The address of the frame, which is always in a register.
    pub const FRAME: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether it is the allocator's to place.
    pub fn is_virtual(self) -> bool {
        self > Self::FRAME
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Class {
    /// A general register. A 32-bit value is always zero-extended.
    Scalar,
    Vector,
}

/// Where a value is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Place {
    #[default]
    None,
    /// A register of the value's class.
    Register(u8),
    /// The frame slot of a virtual register.
    Slot(Reg),
    /// An entry of the constant pool.
    Pool(u32),
    /// A 32-bit scalar constant.
    Immediate(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RegInfo {
    pub class: Class,
    /// Where it is when in no register. A constant has no definition, and is never stored.
    pub home: Place,
}

/// The low four bits of a conditional opcode.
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

/// What sets the flags, from the first two sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Compare {
        wide: bool,
    },
    /// "Equal" if no lane has its sign set in both, and "below" if none has it set in the second alone.
    Lanes,
    /// "Equal" if no bit is set in both vectors.
    Bits,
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

/// An operation. `a` to `e` name the sources, and an *address* is `a + b + imm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Opcode {
    /// `op a, b`, or `op b` with no `a`.
    Vector(Vex),
    /// An instruction whose result is its `r/m` operand, of `a`.
    Extract(Vex),
    /// `a` shifted by `imm`.
    VectorShift(Shift),
    /// `b` where `c` has its sign set, else `a`.
    Blend,
    /// A fused multiply-add of `a`, `b` and `c`, given in its 132 form.
    Fused(Vex),
    /// Scalar `a` in every lane.
    Broadcast,
    /// `op c, address`, with an 8-bit immediate.
    Load(Vex, u8),
    /// `op address, c`, with an 8-bit immediate.
    Store(Vex, u8),
    /// Stores `c` in the lanes of mask `d`, plainly if the wave's lane bits `e` are all set.
    StoreMasked,
    /// Words from an address whose `b` is a vector. With `c`, the offsets of consecutive words, it tries those first.
    Gather,

    Alu {
        op: Alu,
        wide: bool,
    },
    Multiply,
    MultiplyHigh {
        signed: bool,
    },
    /// `a` shifted by `b`, or by `imm` with no `b`.
    Shift {
        kind: Shift,
        wide: bool,
    },
    LeadingZeros,
    TrailingZeros,
    /// The low 32 bits of `a`.
    Truncate,
    /// One if the test holds, else zero.
    Set(Test, Cc),
    /// `c` if the test holds, else `d`.
    Choose(Test, Cc),
    Address,
    DataAddress,
    LoadScalar {
        bytes: u8,
    },
    /// Asks for the address, which may be anything.
    Prefetch,
    /// Stores `c` at the address.
    StoreScalar {
        bytes: u8,
    },
    /// Adds `c` at the address, or replaces `d` by `c` there, atomically. Gives the old contents.
    Locked {
        wide: bool,
    },

    /// Waits until earlier stores are visible to other cores.
    StoreLoadFence,

    /// Checks window `imm` at base `a`, size `b` and offset `c`, for the lanes with bits `d`. Gives the offset of its
    /// end, from `a`.
    OpenWindow,
    /// Finishes the stores to window `imm`, which ends at `a`, in memory of size `b`.
    CloseWindow,

    Poll,
    /// Calls the runtime, which keeps only the registers that C functions do.
    CallHost,
    /// Defines label `imm`.
    Label,
    /// Takes edge `imm`.
    Jump,
    /// Takes edge `imm` if the test holds.
    Branch(Test, Cc),
    Return,
    /// After allocation: a copy of `a`.
    Move(Class),
    /// After allocation: says that a label's parameter is now in a register.
    Arrive,
}

impl Opcode {
    /// A bit for each source that need not be in a register.
    pub fn flexible_sources(self) -> u8 {
        match self {
            Self::Vector(vex) if vex.takes_memory() => 0b10,
            Self::Blend | Self::Alu { .. } | Self::Multiply | Self::Set(..) | Self::Choose(..) | Self::Branch(..) => {
                0b10
            }
            Self::CloseWindow => 0b10,
            Self::Fused(_) => 0b110,
            Self::Gather => 0b100,
            Self::Broadcast | Self::Truncate => 0b1,
            Self::StoreMasked => 0b11000,
            Self::OpenWindow => 0b1111,
            _ => 0,
        }
    }

    /// The sources that the result may replace at no cost, best first. Any other register costs a copy.
    pub fn overwritten_sources(self) -> &'static [usize] {
        match self {
            Self::Fused(_) => &[2, 0, 1],
            Self::Alu { .. } | Self::Multiply | Self::Shift { .. } => &[0],
            Self::Choose(..) => &[3, 2],
            _ => &[],
        }
    }

    /// Whether the result is written while the sources are still needed.
    pub fn clobbers_early(self) -> bool {
        self == Self::OpenWindow
    }
}

pub(super) const MAX_SOURCES: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(super) struct Inst<R> {
    pub op: Opcode,
    pub dst: R,
    pub src: [R; MAX_SOURCES],
    pub imm: i32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Label {
    /// A range of [`Code::lists`].
    pub params: Range<usize>,
    pub is_loop: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub label: usize,
    /// A range of [`Code::lists`].
    pub args: Range<usize>,
}

/// A stretch of memory that a wave accesses with plain loads or stores, after one check of its end. If the check
/// fails, they go to a buffer in the frame instead, which a routine fills or empties lane by lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub pattern: Pattern,
    /// Added to the base register.
    pub displacement: i32,
    /// Added to the offset, modulo 2^32.
    pub constant: u32,
    /// Whether inactive lanes also send the stores to the buffer.
    pub needs_all_lanes: bool,
}

/// Which bytes of a window are accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pattern {
    pub is_store: bool,
    pub lanes: u32,
    pub stride: u32,
    pub components: u32,
    pub bytes: u8,
}

impl Pattern {
    pub fn span(self) -> i32 {
        ((self.lanes - 1) * self.stride + self.components * u32::from(self.bytes)) as i32
    }
}

/// A bit for each of so many lanes.
pub(super) fn all_lanes(lanes: u32) -> u32 {
    u32::MAX >> (32 - lanes)
}

/// A function with virtual registers.
#[derive(Debug, Default)]
pub(super) struct Code {
    pub insts: Vec<Inst<Reg>>,
    pub regs: Vec<RegInfo>,
    pub labels: Vec<Label>,
    pub edges: Vec<Edge>,
    pub lists: Vec<Reg>,
    pub windows: Vec<Window>,
    pub pool: Vec<[u32; 8]>,
}

impl Code {
    /// The arguments of the edge that an instruction takes, if any.
    pub fn edge_args(&self, inst: &Inst<Reg>) -> &[Reg] {
        match inst.op {
            Opcode::Jump | Opcode::Branch(..) => &self.lists[self.edges[inst.imm as usize].args.clone()],
            _ => &[],
        }
    }

    pub fn params(&self, label: usize) -> &[Reg] {
        &self.lists[self.labels[label].params.clone()]
    }

    /// The virtual registers that an instruction reads.
    pub fn uses<'a>(&'a self, inst: &'a Inst<Reg>) -> impl Iterator<Item = Reg> + 'a {
        inst.src.iter().chain(self.edge_args(inst)).copied().filter(|reg| reg.is_virtual())
    }

    pub fn is_constant(&self, reg: Reg) -> bool {
        !matches!(self.regs[reg.index()].home, Place::Slot(_))
    }

    /// Selection offers several forms of a value and leaves it to this to drop those that nothing took.
    pub fn drop_unused(&mut self) {
        let mut used = vec![false; self.regs.len()];
        let mut keep = vec![false; self.insts.len()];
        for (inst, keep) in self.insts.iter().zip(&mut keep).rev() {
            *keep = inst.dst == Reg::NONE || used[inst.dst.index()] || matches!(inst.op, Opcode::Locked { .. });
            if *keep {
                self.uses(inst).for_each(|reg| used[reg.index()] = true);
            }
        }
        let mut keep = keep.into_iter();
        self.insts.retain(|_| keep.next() == Some(true));
    }
}
