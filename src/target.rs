//! What the compiler must know about a CPU. The vectoriser and the shared back end ask a [`Target`], and assume
//! nothing.

use crate::ir::Op;
use std::fmt;
use std::hash::{Hash, Hasher};

/// A kind of CPU to compile for. Each is a constant of its back end, such as [`Target::AVX2`], and its name identifies
/// it.
#[derive(Clone, Copy)]
pub struct Target {
    /// The name of its family, and then `+` and the name of each optional extension that it uses.
    pub(crate) name: &'static str,
    /// Whether this CPU has every feature that the target's code needs.
    pub(crate) runs_here: fn() -> bool,
    pub(crate) architecture: Architecture,
    /// The 32-bit lanes of a vector register.
    pub(crate) register_lanes: u32,
    /// The lanes of the narrowest wave that fills a register: at least 8, which is the smallest subgroup.
    pub(crate) min_wave_lanes: u32,
    /// The registers that may hold values. If none is of the mask class, masks are held in vector registers.
    pub(crate) allocatable: Registers,
    /// The scalar register that holds the address of the frame.
    pub(crate) frame_register: u8,
    pub(crate) convention: CallingConvention,
    /// The operations on 32-bit lanes that it has, of those that `legalize` would otherwise expand.
    pub(crate) native_ops: &'static [Op],
    /// The lengths, in words and increasing, of the tables that `table_lookup` can permute in registers. A whole table
    /// is loaded, so none may be larger than [`crate::abi::BUFFER_PADDING`].
    pub(crate) table_lengths: &'static [u32],
    /// The time of a vector division or square root, in vector additions.
    pub(crate) division_cost: u32,
}

impl Target {
    /// Every target. Of those that one CPU runs, the fastest comes first.
    pub const ALL: &[&Self] = &[
        &Self::AVX512_GATHER,
        &Self::AVX512_VBMI,
        &Self::AVX512_VNNI,
        &Self::AVX512,
        &Self::AVX2_GATHER,
        &Self::AVX2,
        &Self::NEON_EXTENDED,
        &Self::NEON,
    ];

    /// The name that `tachylite compile --target` takes, such as `avx512+vnni`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The name without optional extensions, such as `avx512`.
    pub fn family(&self) -> &'static str {
        self.name.split_once('+').map_or(self.name, |(family, _)| family)
    }

    pub(crate) fn has_extension(&self, extension: &str) -> bool {
        self.name.split('+').skip(1).any(|name| name == extension)
    }

    /// The instruction set of its code.
    pub fn architecture(&self) -> Architecture {
        self.architecture
    }

    /// Whether this CPU can run its code.
    pub fn runs_here(&self) -> bool {
        (self.runs_here)()
    }

    /// The vector registers that a 32-bit value takes in a wave of `lanes`.
    pub(crate) fn registers_per_value(&self, lanes: u32) -> u32 {
        lanes.div_ceil(self.register_lanes)
    }

    /// The class of the registers that hold masks.
    pub(crate) fn mask_class(&self) -> RegClass {
        if self.allocatable.mask == 0 { RegClass::Vector } else { RegClass::Mask }
    }
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Target {}

impl Hash for Target {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher);
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// An instruction set, which has a back end to select and encode its instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// x86-64.
    X86,
    /// 64-bit Arm.
    Aarch64,
}

/// How generated code is called, and how it calls the runtime. [`crate::backend::FrameFn`] gives Rust's name for it.
#[derive(Clone, Copy)]
pub(crate) struct CallingConvention {
    /// The scalar register of the first argument.
    pub argument: u8,
    /// The registers whose whole contents survive a call.
    pub callee_saved: Registers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RegClass {
    /// A general register. A 32-bit value is always zero-extended.
    Scalar,
    Vector,
    /// A register with a bit for each lane.
    Mask,
}

impl RegClass {
    pub const ALL: [Self; 3] = [Self::Scalar, Self::Vector, Self::Mask];
}

/// A set of physical registers: for each class, a bit for each register number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Registers {
    pub scalar: u32,
    pub vector: u32,
    pub mask: u32,
}

impl Registers {
    pub const NONE: Self = Self { scalar: 0, vector: 0, mask: 0 };

    /// The bits of one class.
    pub fn of(self, class: RegClass) -> u32 {
        match class {
            RegClass::Scalar => self.scalar,
            RegClass::Vector => self.vector,
            RegClass::Mask => self.mask,
        }
    }

    pub fn count(self, class: RegClass) -> u32 {
        self.of(class).count_ones()
    }

    /// At most `count` registers of each class: those with the highest numbers, whose encodings are the less usual.
    pub fn last(self, count: usize) -> Self {
        let [scalar, vector, mask] =
            RegClass::ALL.map(|class| self.numbers(class).rev().take(count).fold(0, |set, number| set | 1 << number));
        Self { scalar, vector, mask }
    }

    /// The numbers of the registers of one class, in increasing order.
    pub fn numbers(self, class: RegClass) -> impl DoubleEndedIterator<Item = u8> {
        (0..32).filter(move |number| self.of(class) >> number & 1 != 0)
    }
}
