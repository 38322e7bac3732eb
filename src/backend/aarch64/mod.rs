//! Instruction selection and encoding for AArch64.
//!
//! The code runs in *default NaN* mode, in which all arithmetic gives the one positive quiet NaN. So operands may
//! change places, and negations may fold into a multiplication, without changing a bit.

mod assembler;
mod encode;
mod opcodes;
mod ops;
mod select;
#[cfg(test)]
mod tests;

use super::{Code, compile_selected};
use crate::ir::Op;
use crate::target::{Architecture, CallingConvention, Registers, Target};
use crate::wave::Wave;
use assembler::{ADDRESS_SCRATCH, OFFSET_SCRATCH};
use encode::ArmEncoder;
use ops::{FRAME, POOL, VECTOR_SCRATCH};
use select::Selection;

/// The standard convention, AAPCS64. It also preserves the low halves of `v8` to `v15`, which is no use to a vector.
const AAPCS64: CallingConvention =
    CallingConvention { argument: 0, callee_saved: Registers { scalar: 0x3ff << 19, ..Registers::NONE } };
/// Some systems keep `x18` for themselves.
const PLATFORM_REGISTER: u8 = 18;

/// A function that says whether this CPU has some features.
macro_rules! has_features {
    ($($feature:tt),*) => {
        || cfg_select! {
            all(target_arch = "aarch64", target_endian = "little") => {
                $(std::arch::is_aarch64_feature_detected!($feature))&&*
            }
            _ => { false }
        }
    };
}

impl Target {
    /// AArch64, with only what Armv8.0 has.
    pub const NEON: Self = Self {
        name: "neon",
        runs_here: has_features!("neon"),
        architecture: Architecture::Aarch64,
        register_lanes: 4,
        min_wave_lanes: 8,
        allocatable: Registers {
            scalar: ((1 << POOL) - 1) & !(1 << ADDRESS_SCRATCH | 1 << OFFSET_SCRATCH | 1 << PLATFORM_REGISTER),
            vector: !(1 << VECTOR_SCRATCH),
            mask: 0,
        },
        frame_register: FRAME,
        convention: AAPCS64,
        native_ops: &[
            Op::Popcount,
            Op::Clz,
            Op::Ctz,
            Op::BitReverse,
            Op::UtoF,
            Op::FtoU,
            Op::Sdot4,
            Op::Udot4,
            Op::Sudot4,
            Op::Sdot2,
            Op::UmulhiHalves,
            Op::SmaxHalves,
        ],
        table_lengths: &[8, 16],
        division_cost: 14,
    };

    /// AArch64 with dot products, arithmetic on halves and atomic instructions, as cores since the Cortex-A55 and the
    /// Neoverse N1 have them.
    pub const NEON_EXTENDED: Self =
        Self { name: "neon+dotprod+fp16+lse", runs_here: has_features!("dotprod", "fp16", "lse"), ..Self::NEON };
}

/// The optional extensions that a target's name lists.
#[derive(Clone, Copy, Debug)]
struct Extensions {
    dot_products: bool,
    halves: bool,
    atomics: bool,
}

impl Extensions {
    fn of(target: &Target) -> Self {
        let [dot_products, halves, atomics] = ["dotprod", "fp16", "lse"].map(|name| target.has_extension(name));
        Self { dot_products, halves, atomics }
    }
}

pub(super) fn compile(wave: &Wave) -> Code {
    let Selection { code, pool, bounds_checks } = select::select(wave);
    let (scratch_bytes, insts) = (encode::scratch_bytes(&bounds_checks), code.insts.len());
    compile_selected(wave, code, scratch_bytes, |frame| ArmEncoder::new(wave, frame, &pool, &bounds_checks, insts))
}
