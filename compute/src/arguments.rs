//! A kernel's arguments.

use crate::{Buffer, Type};
use std::fmt;

/// One argument. Buffers, numbers and arrays of numbers turn into one with `into`.
pub enum Arg<'a> {
    /// For a `global` or `constant` pointer, or with the bytes of a struct that is passed by value.
    Buffer(&'a mut Buffer),
    /// For a `local` pointer: its size in bytes.
    Local(u32),
    /// For a scalar, a vector or a struct: the component type, and the bytes.
    Value(Type, Vec<u8>),
}

/// A number that a kernel can take.
pub trait Scalar: Copy {
    /// The IR type, which has no signedness.
    const TYPE: Type;

    /// The little-endian bytes.
    fn bytes(self) -> impl Iterator<Item = u8>;
}

macro_rules! scalars {
    ($($ty:ident: $($rust:ty),+;)*) => {
        $($(impl Scalar for $rust {
            const TYPE: Type = Type::$ty;

            fn bytes(self) -> impl Iterator<Item = u8> {
                self.to_le_bytes().into_iter()
            }
        })+)*
    };
}

scalars! {
    I8: i8, u8;
    I16: i16, u16;
    I32: i32, u32;
    I64: i64, u64;
    F16: half::f16;
    F32: f32;
    F64: f64;
}

impl<T: Scalar> From<T> for Arg<'_> {
    fn from(number: T) -> Self {
        [number].into()
    }
}

impl<T: Scalar, const N: usize> From<[T; N]> for Arg<'_> {
    fn from(numbers: [T; N]) -> Self {
        Self::Value(T::TYPE, numbers.into_iter().flat_map(T::bytes).collect())
    }
}

impl<'a> From<&'a mut Buffer> for Arg<'a> {
    fn from(buffer: &'a mut Buffer) -> Self {
        Self::Buffer(buffer)
    }
}

impl Arg<'_> {
    /// The bytes to pass for a by-value parameter of `size` bytes, or `None` if the argument does not match it. A
    /// three-component vector may omit its padding.
    pub(crate) fn value_for(&mut self, size: u32, components: Option<(Type, u32)>) -> Option<&[u8]> {
        let (bytes, unpadded) = match self {
            Self::Value(ty, bytes) if components.is_none_or(|(wanted, _)| *ty == wanted) => {
                (&bytes[..], components.map_or(size, |(ty, len)| len * ty.bytes()))
            }
            Self::Buffer(buffer) if components.is_none() => (&*buffer.as_mut_slice(), size),
            _ => return None,
        };
        [size as usize, unpadded as usize].contains(&bytes.len()).then_some(bytes)
    }
}

/// Describes the argument, for error messages.
impl fmt::Display for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Buffer(buffer) => write!(f, "a buffer of {} bytes", buffer.size()),
            Self::Local(bytes) => write!(f, "{bytes} bytes of local memory"),
            Self::Value(ty, bytes) => match bytes.len() / ty.bytes().max(1) as usize {
                1 => write!(f, "an {ty} value"),
                len => write!(f, "{len} {ty} values ({} bytes)", bytes.len()),
            },
        }
    }
}
