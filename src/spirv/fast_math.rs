//! Finds the liberties that each float operation allows, from `FPFastMathMode` and `FPFastMathDefault`.
//!
//! The compiler uses two: it rewrites operations that are not `exact`, and lets a minimum or a maximum ignore the sign
//! of a zero. It never assumes that there are no NaNs or infinities.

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

/// The entry point's `FPFastMathDefault` modes, and the mode of the current instruction.
#[derive(Default)]
pub struct FastMath {
    /// The type and the constant of each default. They are kept as ids, because they are defined after the modes.
    pub declared: Vec<[Id; 2]>,
    defaults: Vec<(Type, u32)>,
    /// None if the module does not say, in which case Vulkan allows everything.
    pub current: Option<u32>,
}

impl FastMath {
    fn allows(&self, liberties: FPFastMathMode) -> bool {
        let mode = self.current.map(FPFastMathMode::from_bits_retain);
        mode.is_none_or(|mode| mode.contains(liberties) || mode.contains(FPFastMathMode::FAST))
    }

    /// Whether the current instruction must be computed as it is written.
    pub fn is_exact(&self) -> bool {
        !self.allows(REWRITES)
    }

    /// Whether the current instruction must tell negative zero from positive.
    pub fn keeps_signed_zeros(&self) -> bool {
        !self.allows(FPFastMathMode::NSZ)
    }
}

impl Translator<'_> {
    /// Once the module has been read, looks up the operands of the defaults.
    pub fn resolve_fast_math_defaults(&mut self) -> Result<()> {
        for [ty, mode] in std::mem::take(&mut self.modes.fast_math.declared) {
            let (ty, mode) = (self.ids.ty(ty)?, self.constant_u32(mode)?);
            let ty = if self.types[ty].is_bfloat16 { Type::I16 } else { self.component(ty, ScalarClass::Float)? };
            let defaults = &mut self.modes.fast_math.defaults;
            ensure!(defaults.iter().all(|&(other, _)| other != ty), "{ty:?} has two FPFastMathDefault modes");
            defaults.push((ty, mode));
        }
        Ok(())
    }

    /// The mode of an undecorated operation with a result of type `ty`. Once one type has a default, the types without
    /// one allow nothing.
    pub fn default_fast_math_mode(&self, ty: TypeId) -> Option<u32> {
        let defaults = &self.modes.fast_math.defaults;
        let own = defaults.iter().find(|&&(target, _)| self.types[ty].component == Some(target));
        (!defaults.is_empty()).then(|| own.map_or(0, |&(_, mode)| mode))
    }
}
