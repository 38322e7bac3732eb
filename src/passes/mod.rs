//! Lowerings and optimisations on invocation code, one to a file.

pub(crate) mod legalize;
