//! Tachylite's shader compiler: SPIR-V in, machine code out.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod abi;
pub mod ir;
mod math;
mod passes;
pub mod spirv;
