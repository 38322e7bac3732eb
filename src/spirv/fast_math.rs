//! Decides which float operations are `exact`, from `FPFastMathMode` and the entry point's `FPFastMathDefault`.
//!
//! The compiler never assumes that there are no NaNs, infinities or signed zeros, so those permissions go unused.

use super::Result;
use super::ids::Id;
use super::translator::Translator;
use super::types::TypeId;
use super::values::ScalarClass;
use crate::ir::Type;
use spirv::FPFastMathMode;

/// What may happen to an operation that is not `exact`. It has one flag for all of these, so it needs them all.
const REWRITES: FPFastMathMode =
    FPFastMathMode::ALLOW_CONTRACT.union(FPFastMathMode::ALLOW_REASSOC).union(FPFastMathMode::ALLOW_RECIP);

/// Whether an operation with this `FPFastMathMode` must be computed as it is written.
pub fn is_exact_mode(mode: u32) -> bool {
    let mode = FPFastMathMode::from_bits_retain(mode);
    !mode.contains(REWRITES) && !mode.contains(FPFastMathMode::FAST)
}

/// The entry point's `FPFastMathDefault` modes.
#[derive(Default)]
pub struct FastMathDefaults {
    /// The type and the constant of each. They are kept as ids, because they are defined after the modes.
    pub declared: Vec<[Id; 2]>,
    /// The float types whose default allows rewrites.
    inexact_types: Vec<Type>,
}

impl Translator<'_> {
    /// Once the module has been read, looks up the operands of the defaults.
    pub fn resolve_fast_math_defaults(&mut self) -> Result<()> {
        let mut inexact_types = Vec::new();
        for &[ty, mode] in &self.modes.fast_math.declared {
            let ty = self.component(self.ids.ty(ty)?, ScalarClass::Float)?;
            if !is_exact_mode(self.constant_u32(mode)?) && !inexact_types.contains(&ty) {
                inexact_types.push(ty);
            }
        }
        self.modes.fast_math.inexact_types = inexact_types;
        Ok(())
    }

    /// Whether an undecorated operation with a result of type `ty` is exact. Once one type has a default, the types
    /// without one allow nothing.
    pub fn is_exact_by_default(&self, ty: TypeId) -> bool {
        let FastMathDefaults { declared, inexact_types } = &self.modes.fast_math;
        !declared.is_empty() && self.types[ty].component.is_none_or(|component| !inexact_types.contains(&component))
    }
}
