//! The run-time checks of checked mode, which the interpreter carries out.
//!
//! The front end puts a `mark_access` before each access that the module makes, and gives each index the length of its
//! array. `lower_checks` turns the marks into `check`s. So the checks are those of the module's own accesses, whatever
//! the compiler adds, moves or merges later.

use crate::image::Format;
use serde::{Deserialize, Serialize};

named_enum! {
    /// What an instruction does with memory or a descriptor.
    AccessType {
        /// A load.
        Read = "read",
        /// A store.
        Write = "write",
        /// An atomic operation.
        Atomic = "update",
        /// A use that needs a valid descriptor but no particular element, such as a size query.
        DescriptorOnly = "use",
    }
}

impl AccessType {
    /// The immediate of a `mark_access` for an access of `bytes` bytes.
    pub(crate) fn encode(self, bytes: u32) -> u64 {
        (self as u64) << 32 | u64::from(bytes)
    }

    /// The inverse of [`Self::encode`].
    pub(crate) fn decode(imm: u64) -> (Self, u32) {
        (Self::ALL[(imm >> 32) as usize], imm as u32)
    }
}

/// The checks of one shader, and the names that their reports need.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checks {
    /// The checks, indexed by the immediate of a `check` instruction.
    pub sites: Vec<Check>,
    /// The bindings that the shader declares.
    pub bindings: Vec<CheckedBinding>,
    /// The workgroup variables that have an initialiser.
    pub initialized: Vec<u64>,
    /// The position and the name of each of a kernel's buffer parameters.
    pub buffer_parameters: Vec<(usize, String)>,
}

impl Checks {
    /// The length that a `deref_element` gives a run-time array. Only negative indices are past it.
    pub const RUN_TIME_LENGTH: u32 = 1 << 31;

    /// Adds a check, and returns the immediate that refers to it.
    pub(crate) fn add(&mut self, check: Check) -> u64 {
        self.sites.push(check);
        self.sites.len() as u64 - 1
    }
}

/// A binding of the shader, and what the pipeline layout has there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckedBinding {
    /// The descriptor set.
    pub set: u32,
    /// The binding number.
    pub binding: u32,
    /// The name of its variable; empty if several variables alias the binding.
    pub name: String,
    /// The handle of its first descriptor.
    pub first: u32,
    /// The number of its descriptors; zero if the layout lacks the binding.
    pub count: u32,
}

/// The variable or binding at which an access chain starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum AccessRoot {
    /// A variable that has no descriptor.
    Variable(super::Variable),
    /// An index into [`Checks::bindings`].
    Binding(usize),
    /// A pointer or descriptor whose source is known only at run time, into memory of this mode.
    Unknown(super::Mode),
}

/// What a `check` instruction verifies. Each kind has its own operands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Check {
    /// Verifies nothing. The operands identify the invocation in reports, and depend on the stage.
    Identity,
    /// An access through a pointer. The operands are the descriptor's index in its binding, the root's pointer, the
    /// 64-bit offset from the root, and an array index for each of `lengths`.
    Memory {
        /// The type of access.
        access_type: AccessType,
        /// The size of the access.
        bytes: u32,
        /// What the pointer derives from.
        root: AccessRoot,
        /// The lengths of the arrays that the access chain indexes, outermost first.
        lengths: Vec<u32>,
    },
    /// A use of an image or a sampler. The operands are the descriptor's index in its binding and the descriptor. An
    /// access to a single texel adds (value, limit) pairs for the mip level, the sample and each coordinate. A query of
    /// a level's size adds only the first pair.
    Image {
        /// The type of access.
        access_type: AccessType,
        /// What the descriptor derives from.
        root: AccessRoot,
    },
    /// The format that an image instruction expects. The operands are the index in the binding, the descriptor, and
    /// the id of the view's format.
    Format {
        /// The type of access.
        access_type: AccessType,
        /// What the descriptor derives from.
        root: AccessRoot,
        /// The format that a storage image is declared to have.
        declared: Option<Format>,
        /// The type of a texel's components, unless the instruction only locates the texel.
        texel: Option<super::Type>,
    },
    /// An access at a physical address. The operands are the address, an address in the region that it derives from,
    /// the index of its variable (all ones if unknown), and the size of the private region.
    Address {
        /// The type of access.
        access_type: AccessType,
        /// The size of the access.
        bytes: u32,
    },
}
