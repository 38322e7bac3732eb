//! The back end: wave code in, machine code out.
//!
//! A target's folder selects its instructions and encodes them. The steps between are shared, and see only the operands
//! and effects that each instruction declares: dead code elimination, scheduling, register allocation, and the layout
//! of the frame and of the code.

mod aarch64;
mod allocate;
mod emit;
mod frame;
mod machine;
mod operands;
mod schedule;
#[cfg(test)]
mod tests;
mod vector_values;
mod x86;

use crate::target::{Architecture, Target};
use crate::wave::Wave;
use emit::Encoder;
use frame::Frame;
use machine::MachineFunction;

/// No machine operation has more operands of one class, so the allocator needs no more registers.
const MIN_REGISTERS: usize = 6;

/// A function of a frame, in the calling convention of this machine's targets on every operating system. The start of a
/// [`Code`] is one, and so must [`crate::abi::Header::host`] be.
#[cfg(target_arch = "x86_64")]
pub type FrameFn = unsafe extern "sysv64" fn(frame: *mut u8);
/// A function of a frame, in the system's own calling convention. The start of a [`Code`] is one, and so must
/// [`crate::abi::Header::host`] be.
#[cfg(not(target_arch = "x86_64"))]
pub type FrameFn = unsafe extern "C" fn(frame: *mut u8);

/// A compiled shader. It is position independent and holds no host address, so it can be cached on disk.
#[derive(Clone, Debug)]
pub struct Code {
    /// The instructions, then their constants. Mapped at a multiple of 64, the start is a [`FrameFn`] that runs one
    /// workgroup, given the default floating-point mode.
    pub bytes: Vec<u8>,
    /// How many of the bytes are instructions.
    pub text_len: usize,
    /// The size of the frame that it needs; see [`crate::abi`].
    pub frame_bytes: usize,
    /// The size of the memory that it needs at [`crate::abi::Header::private_memory`]. For most shaders it is zero.
    pub private_bytes: usize,
    /// How many values are spilled.
    pub spills: u32,
    /// How many instructions it has, without its slow paths.
    pub instructions: u32,
}

/// The fields of a [`Code`] that its encoder supplies.
struct Encoded {
    bytes: Vec<u8>,
    text_len: usize,
    instructions: u32,
}

/// Compiles wave code, for the target that it was made for.
pub fn compile(wave: &Wave) -> Code {
    match wave.target.architecture {
        Architecture::X86 => x86::compile(wave),
        Architecture::Aarch64 => aarch64::compile(wave),
    }
}

/// Every step after instruction selection. The encoder may use `scratch_bytes` of the frame as it likes.
fn compile_selected<E: Encoder<Output = Encoded>>(
    wave: &Wave,
    mut code: MachineFunction<E::Op>,
    scratch_bytes: u64,
    new_encoder: impl FnOnce(Frame) -> E,
) -> Code {
    code.remove_dead_code();
    let mut target: Target = *wave.target;
    if wave.force_spills {
        target.allocatable = target.allocatable.last(MIN_REGISTERS);
    }
    schedule::schedule(&mut code, &target, schedule::is_load_order_visible(wave.shader.entry()));
    let allocation = allocate::allocate(&code, &target);
    let frame = Frame::new(wave, scratch_bytes, allocation.spare_slot);
    let Encoded { bytes, text_len, instructions } = emit::emit(&code, &allocation, new_encoder(frame));
    Code {
        bytes,
        text_len,
        frame_bytes: frame.bytes() as usize,
        private_bytes: wave.private_bytes as usize,
        spills: allocation.spills,
        instructions,
    }
}
