//! The SPIR-V front end: one entry point of a module becomes an [`ir::Shader`](crate::ir::Shader).
//!
//! One pass over the module declares its types, constants and variables. Then each function that the entry point
//! reaches is translated, with every vector, matrix and aggregate scalarised into a flat list of values. Only large
//! aggregates stay in memory.
//!
//! The input is not trusted. Whatever it holds, the result is an [`Error`] or IR that verifies, and the work is bounded
//! by [`limits`]. This is not a validator, though: it ignores unreachable code, and accepts an invalid module whose
//! meaning is clear.

#[macro_use]
mod error;

mod aggregates;
mod alu;
mod atomics;
mod bfloat16;
mod buffer_contents;
mod built_ins;
mod capabilities;
mod cfg;
mod composites;
mod constants;
mod control_flow;
mod conversions;
mod cooperative_matrix;
mod copies;
mod debugging;
mod declarations;
mod entry_point;
mod fallthrough;
mod fast_math;
mod fragment;
mod functions;
mod glsl450;
mod groups;
mod heaps;
mod ids;
mod images;
mod index;
mod instructions;
mod interface;
mod kernel;
pub mod limits;
mod linear_algebra;
mod lines;
mod live_ranges;
mod loops;
mod memory;
mod mesh;
mod module;
mod opencl;
mod packing;
mod physical;
mod pointers;
mod primitives;
mod rays;
mod reader;
mod slots;
mod subgroup;
mod translator;
mod types;
mod untyped;
mod values;
mod variables;

pub use ::spirv::{Capability, MAGIC_NUMBER, RayFlags};
pub use buffer_contents::NumberType;
pub use capabilities::Capabilities;
pub use declarations::Declarations;
pub use error::Error;
pub use index::{DeclaredEntryPoint, Excerpt, Index};
pub use kernel::{KernelLaunch, NdRange, OpenClKernel, Parameter, ParameterKind};

use crate::ir::{Shader, Stage};
use ::spirv::Op as Spv;
use entry_point::EntryPoint;
use error::Result;
use reader::Module;
use translator::Translator;

/// What to translate, and for what device.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The entry point's name.
    pub entry_point: &'a str,
    /// The entry point's stage.
    pub stage: Stage,
    /// The values of specialisation constants: a `SpecId` and the raw bits. Ids that the module lacks are ignored.
    pub specialization: &'a [(u32, u64)],
    /// The capabilities that a module may declare.
    pub capabilities: &'a Capabilities,
    /// The invocations in a subgroup: 8, 16 or 32.
    pub subgroup_size: u32,
    /// Whether to translate for checked mode; see [`crate::ir::Checks`].
    pub is_checked: bool,
}

/// Translates one entry point and everything that it reaches.
pub fn translate(words: &[u32], options: &Options) -> Result<Shader> {
    Ok(Translator::new(Module::new(words)?, options).run()?.shader)
}

/// Translates an OpenCL kernel. Without a launch, its workgroups have the size that the module requires, or else one
/// work-item.
pub fn translate_kernel(words: &[u32], options: &Options, launch: Option<&KernelLaunch>) -> Result<OpenClKernel> {
    let mut translator = Translator::new(Module::new(words)?, options);
    translator.kernel.launch = launch.cloned();
    translator.run().map(|translator| translator.kernel.finish(translator.shader))
}

/// Checks what can be checked without choosing an entry point, and cheaply: the header, the framing of the
/// instructions and the declared capabilities.
pub fn check(words: &[u32], capabilities: &Capabilities) -> Result<()> {
    Module::new(words)?
        .for_each(Spv::Capability, |mut operands| capabilities.check_declared(operands.word()?).map(drop))
}

/// The module's entry points, leaving out those of stages that [`Stage`] lacks.
pub fn entry_points(words: &[u32]) -> Result<Vec<(String, Stage)>> {
    let mut found = Vec::new();
    Module::new(words)?.for_each(Spv::EntryPoint, |operands| {
        let entry = EntryPoint::read(operands)?;
        found.extend(entry.stage.map(|stage| (entry.name, stage)));
        Ok(())
    })?;
    Ok(found)
}
