//! A whole shader: its functions, its variables and its execution modes.

use super::{AddressFormat, Checks, FragmentModes, Function, Mode, PrimitiveInfo, Stage};
use crate::abi::heaps::HeapUse;

/// One entry point and everything that it reaches.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Shader {
    /// The entry point's name.
    pub name: String,
    /// The stage.
    pub stage: Stage,
    /// The invocations in a workgroup, along each axis.
    pub workgroup_size: [u32; 3],
    /// The lanes of a subgroup that can be active: 8, 16 or 32. The size that the shader sees may be larger.
    pub subgroup_size: u32,
    /// The width that a stage kernel was generated for, which its waves must have, and otherwise zero.
    pub min_wave_lanes: u32,
    /// The format of its physical addresses, if it has any.
    pub addresses: Option<AddressFormat>,
    /// A fragment shader's execution modes.
    pub fragment: FragmentModes,
    /// The descriptors of a fragment shader's input attachments.
    pub input_attachments: Vec<Resource>,
    /// What it needs of descriptor heaps, once its mappings have been lowered.
    pub heaps: HeapUse,
    /// What a pre-rasterisation shader declares about primitives.
    pub primitives: PrimitiveInfo,
    /// The entry point comes last, and a function calls only earlier ones.
    pub functions: Vec<Function>,
    /// Resources stay here for reflection, although no instruction refers to them.
    pub variables: Vec<Variable>,
    /// The contents of constant memory.
    pub data: Vec<u8>,
    /// The size of workgroup memory, once variables have been laid out.
    pub workgroup_bytes: u32,
    /// The size of one invocation's private memory, once variables have been laid out.
    pub private_bytes: u32,
    /// How much of that, at its end, is for the requests of image instructions. They write it before they read it, so
    /// it does not start as zeros.
    pub scratch_bytes: u32,
    /// The source lines that instructions refer to.
    pub lines: Vec<SourceLine>,
    /// The checks of checked mode. Only the interpreter can run a shader that has them.
    pub checks: Option<Checks>,
}

impl Shader {
    /// The bytes of private memory that start as zeros.
    pub(crate) fn cleared_bytes(&self) -> u32 {
        self.private_bytes.saturating_sub(self.scratch_bytes)
    }

    /// A shader of one invocation, with no functions yet.
    pub fn new(name: &str, stage: Stage, subgroup_size: u32) -> Self {
        Self {
            name: name.to_owned(),
            stage,
            workgroup_size: [1; 3],
            subgroup_size,
            min_wave_lanes: 0,
            addresses: None,
            fragment: FragmentModes::default(),
            input_attachments: Vec::new(),
            heaps: HeapUse::default(),
            primitives: PrimitiveInfo::default(),
            functions: Vec::new(),
            variables: Vec::new(),
            data: Vec::new(),
            workgroup_bytes: 0,
            private_bytes: 0,
            scratch_bytes: 0,
            lines: Vec::new(),
            checks: None,
        }
    }

    /// The entry point.
    pub fn entry(&self) -> &Function {
        self.functions.last().expect("a shader has an entry point")
    }

    /// Replaces the entry point with a pass's result. A pass that had nothing to change may give `None`.
    pub(crate) fn set_entry(&mut self, function: impl Into<Option<Function>>) {
        if let Some(function) = function.into() {
            *self.functions.last_mut().expect("a shader has an entry point") = function;
        }
    }

    /// Whether it was generated around a graphics stage, for one wave width.
    pub fn is_stage_kernel(&self) -> bool {
        self.min_wave_lanes != 0
    }

    /// The invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        self.workgroup_size.iter().product()
    }

    /// Adds a variable and returns the immediate that refers to it.
    pub fn add_variable(&mut self, variable: Variable) -> u64 {
        self.variables.push(variable);
        self.variables.len() as u64 - 1
    }
}

/// A piece of memory that the shader declares.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Variable {
    /// The name in the source; empty if there is none.
    pub name: String,
    /// The kind of memory.
    pub mode: Mode,
    /// The size in bytes; for a resource, without any run-time array.
    pub size: u32,
    /// The offset in its mode's memory, once assigned. Push constants and explicitly laid out workgroup blocks start at
    /// zero, and `lower_pointers` places what is still unassigned.
    pub offset: Option<u32>,
    /// The alignment of its physical address, if the module asks for more than the type needs; otherwise one.
    pub alignment: u32,
    /// The descriptors of a resource.
    pub resource: Option<Resource>,
    /// `RelaxedPrecision`: sixteen bits would do.
    pub relaxed: bool,
}

impl Variable {
    /// A nameless variable that is not yet placed.
    pub fn new(mode: Mode, size: u32) -> Self {
        Self { name: String::new(), mode, size, offset: None, alignment: 1, resource: None, relaxed: false }
    }
}

/// The descriptors that a variable stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Resource {
    /// The descriptor set.
    pub set: u32,
    /// The binding.
    pub binding: u32,
    /// The number of descriptors; zero for a run-time array.
    pub count: u32,
}

/// A line of the shader's source.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SourceLine {
    /// The file's name, as the module gives it.
    pub file: std::sync::Arc<str>,
    /// The line number.
    pub line: u32,
}
