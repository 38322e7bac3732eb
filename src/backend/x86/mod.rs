//! Instruction selection and encoding for x86-64.

mod assembler;
mod encode;
mod ops;
mod select;
mod vex;

use super::{Code, compile_selected};
use crate::ir::Op;
use crate::target::{Architecture, CallingConvention, Registers, Target};
use crate::wave::Wave;
use assembler::{FRAME, SCRATCH, STACK, VECTOR_SCRATCH};
use encode::{BounceBuffer, X86Encoder};
use select::Selection;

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
        native_ops: &[Op::UmulhiHalves, Op::SmaxHalves, Op::Sdot2],
        table_lengths: &[8, 16],
        division_cost: 8,
    };
}

pub(super) fn compile(wave: &Wave) -> Code {
    let Selection { code, pool, bounds_checks } = select::select(wave);
    let (scratch_bytes, insts) = (BounceBuffer::frame_bytes(&bounds_checks), code.insts.len());
    compile_selected(wave, code, scratch_bytes, |frame| X86Encoder::new(wave, frame, &pool, &bounds_checks, insts))
}
