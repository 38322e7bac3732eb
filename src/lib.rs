//! Tachylite's shader compiler: SPIR-V in, machine code out.
//!
//! [`spirv::translate`] reads a module into the [`ir`], [`lower`] binds it to a pipeline layout, [`widen`] turns the
//! code of one invocation into code for waves of them, and [`backend::compile`] encodes that. [`abi`] says how to run
//! it.
//! A [`PassManager`] takes the middle two steps, and can show each [`Pass`] on the way.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[macro_use]
mod named_enum;

pub mod abi;
pub mod backend;
pub mod graphics;
pub mod image;
pub mod ir;
mod limits;
mod math;
mod pass_list;
mod pass_manager;
mod passes;
mod prepared;
pub mod print;
mod rays;
pub mod spirv;
mod target;
pub mod wave;

pub use limits::{LimitError, MAX_WORKGROUP_BYTES};
pub use pass_list::Pass;
pub use pass_manager::{Observer, PassManager};
pub use passes::guard_accesses::Guards;
pub use prepared::{PreparedShader, lower};
pub use target::{Architecture, Target};
pub use wave::widen;

/// A hash of this crate's sources. Code that another build cached must not be used.
pub const SOURCE_HASH: &str = env!("TACHYLITE_SOURCE_HASH");

/// Compiler options. They change the generated code, but never its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// The CPU to compile for.
    pub target: &'static Target,
    /// Whether to run the optional passes.
    pub optimize: bool,
    /// The lanes in a wave: 8, 16 or 32. It is raised to the subgroup size where subgroup operations need that. By
    /// default, the compiler chooses for each shader.
    pub wave_lanes: Option<u32>,
    /// The optimisations of drawing.
    pub drawing: graphics::Optimizations,
    /// Whether the register allocator gets only a few registers, so that small shaders test spilling.
    pub force_spills: bool,
}

impl Default for Options {
    fn default() -> Self {
        let drawing = graphics::Optimizations::all(true);
        Self { target: &Target::AVX2, optimize: true, wave_lanes: None, drawing, force_spills: false }
    }
}

impl Options {
    fn opt_level(&self) -> ir::OptLevel {
        if self.optimize { ir::OptLevel::Simplify } else { ir::OptLevel::Fold }
    }
}
