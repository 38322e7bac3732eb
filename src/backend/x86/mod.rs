//! Instruction selection and encoding for x86-64, with AVX2 or AVX-512.
//!
//! The two share their scalar code and most vector instructions. AVX-512 differs in its registers, in holding masks in
//! mask registers, and in forms that do several steps at once. A wave of eight lanes uses its 256-bit forms.

mod assembler;
mod constants;
mod encode;
mod ops;
mod select;
mod vex;

use super::{Code, compile_selected};
use crate::ir::Op;
use crate::target::{Architecture, CallingConvention, RegClass, Registers, Target};
use crate::wave::Wave;
use assembler::{FRAME, MASK_SCRATCH, SCRATCH, SECOND_VECTOR_SCRATCH, STACK, VECTOR_SCRATCH};
use encode::{BounceBuffer, X86Encoder};
use select::Selection;
use std::sync::LazyLock;
use vex::Length;

/// The System V convention, which Rust calls `extern "sysv64"`. The first argument is in `rdi`, and `rbx`, `rbp` and
/// `r12` to `r15` are preserved.
const SYSV64: CallingConvention =
    CallingConvention { argument: 7, callee_saved: Registers { scalar: 1 << 3 | 1 << 5 | 0xf000, ..Registers::NONE } };

/// A function that says whether this CPU has some features.
macro_rules! has_features {
    ($($feature:tt),*) => {
        || cfg_select! {
            target_arch = "x86_64" => { $(is_x86_feature_detected!($feature))&&* }
            _ => { false }
        }
    };
}

impl Target {
    /// x86-64 with AVX2.
    pub const AVX2: Self = Self {
        name: "avx2",
        runs_here: has_features!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt"),
        architecture: Architecture::X86,
        register_lanes: 8,
        min_wave_lanes: 8,
        allocatable: Registers {
            scalar: 0xffff & !(1 << SCRATCH | 1 << STACK | 1 << FRAME),
            vector: 0xffff & !(1 << VECTOR_SCRATCH),
            mask: 0,
        },
        frame_register: FRAME,
        convention: SYSV64,
        native_ops: &[Op::UmulhiHalves, Op::SmaxHalves, Op::Sdot2, Op::Sdot4, Op::Udot4, Op::Sudot4],
        table_lengths: &[8, 16],
        division_cost: 8,
    };

    /// Adds the gather instructions, where they are fast.
    pub const AVX2_GATHER: Self =
        Self { name: "avx2+gather", runs_here: || Self::AVX2.runs_here() && has_fast_gather(), ..Self::AVX2 };

    /// x86-64 with the AVX-512 of Skylake servers.
    pub const AVX512: Self = Self {
        name: "avx512",
        runs_here: || {
            Self::AVX2.runs_here() && has_features!("avx512f", "avx512cd", "avx512vl", "avx512bw", "avx512dq")()
        },
        register_lanes: 16,
        min_wave_lanes: 16,
        allocatable: Registers {
            vector: !(1 << VECTOR_SCRATCH | 1 << SECOND_VECTOR_SCRATCH),
            mask: 0xff & !(1 << MASK_SCRATCH),
            ..Self::AVX2.allocatable
        },
        native_ops: &[
            Op::UmulhiHalves,
            Op::SmaxHalves,
            Op::Sdot2,
            Op::Sdot4,
            Op::Udot4,
            Op::Sudot4,
            Op::Clz,
            Op::UtoF,
            Op::FtoU,
        ],
        ..Self::AVX2
    };

    /// Adds VNNI's dot products, as Cascade Lake does.
    pub const AVX512_VNNI: Self = Self {
        name: "avx512+vnni",
        runs_here: || Self::AVX512.runs_here() && has_features!("avx512vnni")(),
        ..Self::AVX512
    };

    /// Adds VBMI's byte permutes, as Ice Lake and Zen 4 do.
    pub const AVX512_VBMI: Self = Self {
        name: "avx512+vnni+vbmi",
        runs_here: || Self::AVX512_VNNI.runs_here() && has_features!("avx512vbmi")(),
        ..Self::AVX512
    };

    /// Adds the gather instructions, where they are fast.
    pub const AVX512_GATHER: Self = Self {
        name: "avx512+vnni+vbmi+gather",
        runs_here: || Self::AVX512_VBMI.runs_here() && has_fast_gather(),
        ..Self::AVX512
    };
}

/// Whether `vpgatherdd` beats a load and a blend for each lane. That has been measured only on AMD's Zen 5. It loses on
/// Zen 3, and several times over on Intel's processors with the microcode mitigation for Gather Data Sampling.
fn has_fast_gather() -> bool {
    // A virtual machine traps `cpuid`, so ask once.
    static IS_ZEN_5: LazyLock<bool> = LazyLock::new(|| {
        cfg_select! {
            target_arch = "x86_64" => {{
                let [vendor, signature] = [0, 1].map(std::arch::x86_64::__cpuid);
                let family = (signature.eax >> 8 & 0xf) + (signature.eax >> 20 & 0xff);
                vendor.ebx.to_le_bytes() == *b"Auth" && family == 0x1a
            }}
            _ => { false }
        }
    });
    *IS_ZEN_5
}

/// What the target and the wave's width decide for a whole function.
#[derive(Clone, Copy)]
struct Isa {
    /// The length of a vector register.
    whole: Length,
    has_avx512: bool,
    has_vnni: bool,
    has_vbmi: bool,
    has_fast_gather: bool,
}

impl Isa {
    fn of(wave: &Wave) -> Self {
        let target = wave.target;
        Self {
            whole: if wave.lanes.min(target.register_lanes) == 16 { Length::Zmm } else { Length::Ymm },
            has_avx512: target.mask_class() == RegClass::Mask,
            has_vnni: target.has_extension("vnni"),
            has_fast_gather: target.has_extension("gather"),
            has_vbmi: target.has_extension("vbmi"),
        }
    }

    /// The 32-bit lanes of a vector register.
    fn lanes(self) -> usize {
        self.whole.bytes() / 4
    }
}

pub(super) fn compile(wave: &Wave) -> Code {
    let Selection { code, constants, bounds_checks } = select::select(wave);
    let (scratch_bytes, insts) = (BounceBuffer::frame_bytes(&bounds_checks), code.insts.len());
    compile_selected(wave, code, scratch_bytes, |frame| X86Encoder::new(wave, frame, &constants, &bounds_checks, insts))
}
