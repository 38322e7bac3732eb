//! The machine IR, before and after register allocation: a flat list of instructions in SSA form, whose labels have
//! parameters instead of `phi`s.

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

    /// Whether the allocator assigns it a register, as it does all but `NONE` and `FRAME`.
    pub fn is_virtual(self) -> bool {
        self > Self::FRAME
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum RegClass {
    /// A general register. A 32-bit value is always zero-extended.
    Scalar,
    Vector,
}

/// Where an operand is after register allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Location {
    #[default]
    None,
    /// A register of the value's class.
    Register(u8),
    /// The spill slot of a virtual register.
    Slot(Reg),
    /// An entry of the constant pool.
    Pool(u32),
    /// A 32-bit scalar constant.
    Immediate(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RegInfo {
    pub class: RegClass,
    /// Where the value is when it is not in a register. A constant has no defining instruction, and is never spilled.
    pub spill_location: Location,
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

/// The instruction that sets the flags, from the first two sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FlagTest {
    Compare {
        wide: bool,
    },
    /// `vtestps`: "equal" if no lane has its sign set in both, and "below" if none has it set in the second alone.
    Lanes,
    /// `vptest`: "equal" if no bit is set in both vectors.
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

/// A machine operation. `a` to `e` name the sources, and an *address* is `a + b + imm`. `wide` means 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Opcode {
    /// `op a, b`, or `op b` with no `a`.
    Vector(Vex),
    /// An instruction on `a` whose destination is its `r/m` operand, such as `vextractf128`.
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
    /// Stores `c` in the lanes of mask `d`. If the wave's lane bits `e` are all set, a plain store is used.
    StoreMasked,
    /// Gathers words from an address whose `b` is a vector. If `c` is given, it holds the offsets of consecutive words,
    /// and a contiguous load is tried first.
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
    Set(FlagTest, Cc),
    /// `c` if the test holds, else `d`.
    Cmov(FlagTest, Cc),
    /// `lea` of the address.
    Address,
    /// The address of the shader's constant data.
    DataAddress,
    LoadScalar {
        bytes: u8,
    },
    /// Prefetches the address, which need not be valid.
    Prefetch,
    /// Stores `c` at the address.
    StoreScalar {
        bytes: u8,
    },
    /// Adds `c` at the address, or replaces `d` by `c` there, atomically. Gives the old contents.
    Atomic {
        wide: bool,
    },

    /// Waits until earlier stores are visible to other cores.
    StoreLoadFence,

    /// Starts an access with bounds check `imm`, at base `a`, size `b` and offset `c`, for the lanes with bits `d`.
    /// Gives the offset of the access's end from `a`, relative to which the loads or stores are addressed.
    BeginAccess,
    /// Finishes the stores with bounds check `imm`: drains the bounce buffer if the end offset `a` is past size `b`.
    EndAccess,

    /// Returns from the shader if it was cancelled.
    Poll,
    /// Calls the runtime, which preserves only the callee-saved registers.
    CallHost,
    /// Defines label `imm`.
    Label,
    /// Takes edge `imm`.
    Jump,
    /// Takes edge `imm` if the test holds.
    Branch(FlagTest, Cc),
    Return,
    /// After allocation: a copy of `a`.
    Move(RegClass),
    /// After allocation: defines a label's parameter in its register. It emits nothing but the parameter's spill, if
    /// any.
    DefineParam,
}

impl Opcode {
    /// A bit for each source that may be a memory operand or an immediate.
    pub fn memory_sources(self) -> u8 {
        match self {
            Self::Vector(vex) if vex.takes_memory() => 0b10,
            Self::Blend | Self::Alu { .. } | Self::Multiply | Self::Set(..) | Self::Cmov(..) | Self::Branch(..) => 0b10,
            Self::EndAccess => 0b10,
            Self::Fused(_) => 0b110,
            Self::Gather => 0b100,
            Self::Broadcast | Self::Truncate => 0b1,
            Self::StoreMasked => 0b11000,
            Self::BeginAccess => 0b1111,
            _ => 0,
        }
    }

    /// The sources whose register the result should reuse, best first. Any other register costs a copy.
    pub fn tied_sources(self) -> &'static [usize] {
        match self {
            Self::Fused(_) => &[2, 0, 1],
            Self::Alu { .. } | Self::Multiply | Self::Shift { .. } => &[0],
            Self::Cmov(..) => &[3, 2],
            _ => &[],
        }
    }

    /// Whether the result is written while the sources are still needed, and so must not share a register with them.
    pub fn is_early_clobber(self) -> bool {
        self == Self::BeginAccess
    }
}

pub(super) const MAX_SOURCES: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(super) struct MachineInst<R> {
    pub op: Opcode,
    pub dst: R,
    pub src: [R; MAX_SOURCES],
    pub imm: i32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct LabelInfo {
    /// A range of [`MachineFunction::lists`].
    pub params: Range<usize>,
    pub is_loop: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub label: usize,
    /// A range of [`MachineFunction::lists`].
    pub args: Range<usize>,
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

/// A function with virtual registers.
#[derive(Debug, Default)]
pub(super) struct MachineFunction {
    pub insts: Vec<MachineInst<Reg>>,
    pub regs: Vec<RegInfo>,
    pub labels: Vec<LabelInfo>,
    pub edges: Vec<Edge>,
    /// The storage for label parameters and edge arguments.
    pub lists: Vec<Reg>,
    pub bounds_checks: Vec<BoundsCheck>,
    /// The constant pool.
    pub pool: Vec<[u32; 8]>,
}

impl MachineFunction {
    /// The arguments of the edge that an instruction takes, if any.
    pub fn edge_args(&self, inst: &MachineInst<Reg>) -> &[Reg] {
        match inst.op {
            Opcode::Jump | Opcode::Branch(..) => &self.lists[self.edges[inst.imm as usize].args.clone()],
            _ => &[],
        }
    }

    pub fn params(&self, label: usize) -> &[Reg] {
        &self.lists[self.labels[label].params.clone()]
    }

    /// The virtual registers that an instruction reads.
    pub fn uses<'a>(&'a self, inst: &'a MachineInst<Reg>) -> impl Iterator<Item = Reg> + 'a {
        inst.src.iter().chain(self.edge_args(inst)).copied().filter(|reg| reg.is_virtual())
    }

    pub fn is_constant(&self, reg: Reg) -> bool {
        !matches!(self.regs[reg.index()].spill_location, Location::Slot(_))
    }

    /// Dead code elimination. Instruction selection emits several forms of some values, and relies on this to drop
    /// those that are not used.
    pub fn remove_dead_code(&mut self) {
        let mut used = vec![false; self.regs.len()];
        let mut keep = vec![false; self.insts.len()];
        for (inst, keep) in self.insts.iter().zip(&mut keep).rev() {
            *keep = inst.dst == Reg::NONE || used[inst.dst.index()] || matches!(inst.op, Opcode::Atomic { .. });
            if *keep {
                self.uses(inst).for_each(|reg| used[reg.index()] = true);
            }
        }
        let mut keep = keep.into_iter();
        self.insts.retain(|_| keep.next() == Some(true));
    }
}
