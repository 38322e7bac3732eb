//! The front end's error: why a module was refused, and where.

use crate::ir::SourceLine;
use spirv::Op as Spv;
use std::fmt;

pub(super) type Result<T> = std::result::Result<T, Error>;

/// Returns an error with a formatted cause. The translator adds its position later.
macro_rules! fail {
    ($($cause:tt)*) => {
        return Err($crate::spirv::Error::new(format_args!($($cause)*)))
    };
}

/// Fails unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($cause:tt)*) => {
        if !$condition {
            fail!($($cause)*);
        }
    };
}

/// The word offset and the opcode of an instruction in a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ModulePosition {
    pub offset: usize,
    pub op: Option<Spv>,
}

/// A module that is malformed, needs something unsupported, or passes a [limit](super::limits).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    cause: String,
    position: Option<ModulePosition>,
    line: Option<SourceLine>,
}

impl Error {
    #[cold]
    pub(super) fn new(cause: fmt::Arguments) -> Self {
        Self(Box::new(Details { cause: cause.to_string(), position: None, line: None }))
    }

    /// Sets the error's position, unless it has one already.
    #[cold]
    pub(super) fn at(mut self, position: ModulePosition, line: Option<&SourceLine>) -> Self {
        if self.0.position.is_none() {
            self.0.position = Some(position);
            self.0.line = line.cloned();
        }
        self
    }

    /// The same error, with its word offset mapped through `moved`.
    pub(super) fn moved(mut self, moved: impl FnOnce(usize) -> usize) -> Self {
        if let Some(position) = &mut self.0.position {
            position.offset = moved(position.offset);
        }
        self
    }

    /// The index of the first word of the instruction at fault; zero for a fault of the whole module.
    pub fn word_offset(&self) -> usize {
        self.0.position.unwrap_or_default().offset
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (at word {}", self.0.cause, self.word_offset())?;
        if let Some(ModulePosition { op: Some(op), .. }) = self.0.position {
            write!(f, ", Op{op:?}")?;
        }
        if let Some(SourceLine { file, line }) = &self.0.line {
            write!(f, ", {file}:{line}")?;
        }
        f.write_str(")")
    }
}

impl std::error::Error for Error {}
