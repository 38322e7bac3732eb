//! The front end's limits, which bound its time and memory. A module that exceeds one is refused.

use super::Result;

/// The words in a module.
pub const MODULE_WORDS: usize = 1 << 24;
/// The id bound. This is SPIR-V's own universal limit.
pub const ID_BOUND: u32 = 4_194_303;
/// The types in a module.
pub const TYPES: usize = 1 << 18;
/// How deeply composite types nest.
pub const TYPE_DEPTH: u32 = 256;
/// The scalars and inner composites in a composite constant, or in any other value that is taken apart into scalars.
pub const COMPOSITE_PARTS: u32 = 1 << 18;
/// The blocks in a function.
pub const BLOCKS: usize = 1 << 18;
/// The IR constructs that are open at once. One level of SPIR-V's nesting takes up to three.
pub const NESTING_DEPTH: usize = 4096;
/// The invocations in a workgroup.
pub const WORKGROUP_INVOCATIONS: u32 = 4096;
/// The parameters of a kernel.
pub const KERNEL_PARAMETERS: u32 = 255;
/// The bytes of all the arguments that a kernel takes by value.
pub const ARGUMENT_BYTES: u32 = 1 << 16;
/// The bytes of a module's constant variables, and of its global ones, where they have physical addresses.
pub const VARIABLE_BYTES: u64 = 1 << 28;
/// The IR instructions in all functions together.
pub const INSTRUCTIONS: usize = 1 << 21;
/// The steps of all work that is not bounded by the size of the module, such as copying the scalars of composites.
pub const STEPS: usize = 1 << 24;

/// What is left of [`STEPS`].
pub(super) struct Budget(usize);

impl Budget {
    pub fn new() -> Self {
        Self(STEPS)
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        ensure!(steps <= self.0, "the module is too complex: translating it passes the limit of {STEPS} steps");
        self.0 -= steps;
        Ok(())
    }
}
