//! The errors of building acceleration structures and tracing rays.

use crate::OutOfMemory;
use std::fmt;

/// A reason to lose the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A ray was traced in something that is not a top-level structure.
    NotTopLevel,
    /// An instance refers to an address that has no bottom-level structure.
    NotBottomLevel(u64),
    /// The source of an update, a copy or a query is no structure.
    NotAStructure,
    /// Data to deserialise is not in this driver's format.
    NotSerialized,
    /// A structure's memory has been overwritten.
    Damaged,
    /// An update has other geometries than the build had.
    MismatchedUpdate,
    /// A destination is smaller than this required size.
    TooSmall(u64),
    /// A shader binding table holds a handle of another pipeline, or no handle.
    ForeignHandle,
    /// Rays are traced more deeply than this limit of the device.
    Recursion(u32),
    /// Nested shaders have overflowed a pipeline stack of this many bytes.
    StackOverflow(u64),
    /// The host refused to give memory.
    OutOfMemory,
}

impl From<OutOfMemory> for Fault {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotTopLevel => f.write_str("a ray was traced at an address with no top-level acceleration structure"),
            Self::NotBottomLevel(address) => {
                write!(f, "an instance refers to {address:#x}, where there is no bottom-level acceleration structure")
            }
            Self::NotAStructure => f.write_str("a command reads an acceleration structure that has not been built"),
            Self::NotSerialized => f.write_str("the data is no acceleration structure that this driver serialised"),
            Self::Damaged => f.write_str("an acceleration structure's memory has been overwritten"),
            Self::MismatchedUpdate => f.write_str("an update has other geometries than its acceleration structure"),
            Self::TooSmall(bytes) => {
                write!(f, "an acceleration structure needs {bytes} bytes, and its place has fewer")
            }
            Self::ForeignHandle => f.write_str("a shader binding table holds a handle that is not this pipeline's"),
            Self::Recursion(limit) => write!(f, "rays recurse past the device's maxRayRecursionDepth of {limit}"),
            Self::StackOverflow(bytes) => write!(
                f,
                "ray tracing shaders call each other so deeply that they overflow their stack of {bytes} bytes; \
                 vkCmdSetRayTracingPipelineStackSizeKHR sets a larger one"
            ),
            Self::OutOfMemory => f.write_str("no memory to build acceleration structures or trace rays in"),
        }
    }
}

impl std::error::Error for Fault {}
