//! The intermediate representation: scalar, typed SSA with structured control flow.

mod access;
mod address_format;
mod binding;
mod builder;
mod checks;
mod device_address;
mod evaluate;
mod expr;
mod function;
mod image;
mod io;
mod level;
mod matrix;
mod ops;
mod parse;
mod primitives;
mod print;
mod rays;
mod rewriter;
mod service;
mod shader;
mod simplify;
mod types;
mod uses;
mod value_numbering;
mod verify;

pub use access::{Access, AtomicOp, FenceOrder};
pub use address_format::AddressFormat;
pub use binding::{BindingName, ResourceKind};
pub use builder::{Builder, Label, OptLevel};
pub use checks::{AccessRoot, AccessType, Check, CheckedBinding, Checks};
pub use evaluate::{evaluate, from_f64, to_f64};
pub(crate) use expr::{Expr, ExprBuilder};
pub(crate) use function::DerefPath;
pub use function::{Flags, Function, Inst, PerValue, Value, Values};
pub use image::{Dimension, ImageAccess, ImageOp, ImageOperand};
pub use io::{FragmentModes, Interpolation, Port, Slot};
pub use level::{Level, Levels};
pub use matrix::{MatrixProduct, MatrixTerm};
pub use ops::{Effect, Imm, Op, OpInfo, TypeConstraint};
pub use parse::ParseError;
pub use primitives::{
    ArrayedIo, ArrayedIoKind, Capture, PrimitiveInfo, PrimitiveKind, PrimitiveModes, Spacing, VertexOrder,
};
pub use rays::RayValue;
pub(crate) use rewriter::{Rewriter, rewrite};
pub use service::Service;
pub use shader::{Resource, Shader, SourceLine, Variable};
pub use types::{Mode, Stage, SystemValue, Type};
pub(crate) use uses::Uses;
pub(crate) use verify::verify_between;
pub use verify::{VerifyError, verify};
