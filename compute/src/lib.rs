//! Runs OpenCL kernels and Vulkan compute shaders on the CPU.
//!
//! ```no_run
//! use tachylite_compute::{Buffer, Module, Range};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut kernel = Module::new(&std::fs::read("scale.spv")?)?.kernel(None)?;
//! let mut numbers = Buffer::from_slice(&[1.0f32, 2.0, 3.0])?;
//! kernel.run(&Range::new([3]), [(&mut numbers).into(), 10.0f32.into()])?;
//! assert_eq!(numbers.as_mut_slice::<f32>(), [10.0, 20.0, 30.0]);
//! # Ok(())
//! # }
//! ```
//!
//! No module and no argument can make this crate touch memory that it was not given.

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod arguments;
mod buffer;
mod device;
mod kernel;
mod module;
mod range;
mod shader;

pub use arguments::{Arg, Scalar};
pub use buffer::Buffer;
pub use kernel::Kernel;
pub use module::Module;
pub use range::Range;
pub use shader::{Binding, Shader};
pub use tachylite::ir::{Stage, Type};
pub use tachylite::spirv::NumberType;
pub use tachylite_runtime::{Backend, Printed, Settings};

use std::fmt;

/// Why a module was refused, or a run did not start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The cause may quote a module, so it is escaped.
    fn new(cause: impl fmt::Display) -> Self {
        Self(tachylite_runtime::escape_controls(&cause.to_string()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Fails with a formatted cause unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($cause:tt)*) => {
        if !$condition {
            return Err($crate::Error::new(format_args!($($cause)*)));
        }
    };
}
use ensure;
