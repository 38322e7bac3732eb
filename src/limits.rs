//! Limits on a shader's size during compilation. The front end has its own limits, on the module.

use std::fmt;

/// The maximum of one quantity, and the quantity's name for error messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limit {
    what: &'static str,
    max: u64,
}

pub(crate) const INLINED_SIZE: Limit = Limit { what: "instructions after inlining", max: 2_000_000 };
pub(crate) const IMAGE_INSTRUCTIONS: Limit = Limit { what: "image instructions after inlining", max: 8192 };
pub(crate) const NESTING: Limit = Limit { what: "levels of nesting after inlining", max: 4096 };
pub(crate) const WORK: Limit = Limit { what: "units of work to compile", max: 1 << 24 };
/// 16 MiB for the shader's arrays, and a little for what the compiler adds, such as a ray's records.
pub(crate) const PRIVATE_MEMORY: Limit =
    Limit { what: "bytes of private memory for an invocation", max: (16 << 20) + (64 << 10) };
pub(crate) const HIT_ATTRIBUTES: Limit =
    Limit { what: "words of hit attributes", max: crate::abi::rays::ATTRIBUTE_WORDS as u64 };
pub(crate) const WORKGROUP_MEMORY: Limit = Limit { what: "bytes of workgroup memory", max: MAX_WORKGROUP_BYTES as u64 };

/// The maximum workgroup memory that a shader may have.
pub const MAX_WORKGROUP_BYTES: u32 = 1 << 20;

impl Limit {
    pub(crate) fn check(self, needed: u64) -> Result<(), LimitError> {
        if needed <= self.max { Ok(()) } else { Err(LimitError { limit: self, needed }) }
    }
}

/// A shader needs more of something than the compiler allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitError {
    limit: Limit,
    needed: u64,
}

impl fmt::Display for LimitError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { limit: Limit { what, max }, needed } = self;
        write!(f, "the shader needs at least {needed} {what}, and the limit is {max}")
    }
}

impl std::error::Error for LimitError {}
