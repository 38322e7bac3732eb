//! The back end for x86-64 with AVX2, FMA, F16C, BMI1, BMI2 and LZCNT.

mod allocate;
mod assembler;
mod emit;
mod machine;
mod select;
mod vex;

use crate::wave::Wave;

/// A compiled shader. It is position independent and holds no host address, so it can be cached on disk.
#[derive(Clone, Debug)]
pub struct Code {
    /// The instructions, then their constants. Mapped at a multiple of 64, the start is an
    /// `extern "sysv64" fn(frame: *mut u8)` that runs one workgroup, given the default floating-point mode.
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

/// Compiles wave code: instruction selection, register allocation and emission.
pub fn compile(wave: &Wave) -> Code {
    let code = select::select(wave);
    let allocation = allocate::allocate(&code);
    emit::emit(wave, &code, &allocation)
}
