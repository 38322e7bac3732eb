//! What a shader that is translated for checked mode asks the interpreter to look at.
//!
//! The front end puts a `touch` before each access that the module makes, and gives each index the length of its array.
//! Lowering turns those into `check`s. So nothing that the compiler adds, moves or merges later is ever checked.

use crate::image::Format;
use serde::{Deserialize, Serialize};

named_enum! {
    /// What an instruction does with memory or a descriptor.
    Verb {
        /// It reads.
        Read = "read",
        /// It writes.
        Write = "write",
        /// It is atomic.
        Update = "update",
        /// It needs only the descriptor.
        Use = "use",
    }
}

impl Verb {
    /// The immediate of a `touch` of so many bytes.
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
    /// What the immediate of a `check` picks.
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

    /// Adds a site, and gives the immediate that picks it.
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
    /// The name of its variable, if it has just one.
    pub name: String,
    /// The handle of its first descriptor.
    pub first: u32,
    /// The number of its descriptors. If the layout lacks it, there are none.
    pub count: u32,
}

/// What a pointer or a descriptor derives from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Root {
    /// A variable that has no descriptor.
    Variable(super::Variable),
    /// One of [`Checks::bindings`].
    Binding(usize),
    /// Something that is known only by its value, in memory of this mode.
    Unknown(super::Mode),
}

/// What a `check` looks at, which decides its operands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Check {
    /// Nothing: the operands are what reports call the invocation. They depend on the stage.
    Identity,
    /// An access through a pointer. The operands are the index in the binding, the root's pointer, the 64-bit offset
    /// from there, and the indices that `lengths` bound.
    Memory {
        /// What it does.
        verb: Verb,
        /// How many bytes it reaches.
        bytes: u32,
        /// What the pointer derives from.
        root: Root,
        /// The lengths of the arrays on the way, outermost first.
        lengths: Vec<u32>,
    },
    /// A use of an image or a sampler. The operands are the index in the binding, the descriptor, and for a single
    /// texel some pairs of a number and its limit: the level, the sample and each coordinate. A query of
    /// a level's size has only the first pair.
    Image {
        /// What it does.
        verb: Verb,
        /// What the descriptor derives from.
        root: Root,
    },
    /// The format that an image instruction expects. The operands are the index in the binding, the descriptor, and
    /// the id of the view's format.
    Format {
        /// What it does.
        verb: Verb,
        /// What the descriptor derives from.
        root: Root,
        /// The format that a storage image is declared to have.
        declared: Option<Format>,
        /// The type of a texel's components, unless the instruction only locates the texel.
        texel: Option<super::Type>,
    },
    /// An access at a physical address. The operands are the address, one in the region that it is meant for, the
    /// number of its variable or all ones, and the size of the private region.
    Address {
        /// What it does.
        verb: Verb,
        /// How many bytes it reaches.
        bytes: u32,
    },
}
