//! Exact conversion between types of numbers.

use crate::numbers::ScalarType;
use std::fmt;
use tachylite::ir::{Type, from_f64, to_f64};

/// The type of an array's numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ElementType {
    Bool,
    Number(ScalarType),
}

/// A number of any type.
#[derive(Clone, Copy)]
pub enum AnyNumber {
    Integer(i128),
    Float(f64),
}

impl ElementType {
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Number(number) => number.ty.bytes() as usize,
        }
    }

    fn decode(self, bytes: &[u8]) -> AnyNumber {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self {
            Self::Bool => AnyNumber::Integer((bits != 0).into()),
            Self::Number(ScalarType { letter: 'f', ty }) => AnyNumber::Float(to_f64(ty, bits)),
            Self::Number(ScalarType { letter: 'i', ty }) if bits >> (ty.bits() - 1) != 0 => {
                AnyNumber::Integer(i128::from(bits) - (1 << ty.bits()))
            }
            Self::Number(_) => AnyNumber::Integer(bits.into()),
        }
    }

    /// The bits of `value`, if this type can represent it exactly.
    fn encode(self, value: AnyNumber) -> Option<u64> {
        let (letter, ty, span) = match self {
            Self::Bool => ('u', Type::I8, 2),
            Self::Number(ScalarType { letter, ty }) => (letter, ty, 1i128 << ty.bits()),
        };
        if letter == 'f' {
            let float = value.to_float()?;
            return Some(from_f64(ty, float)).filter(|&bits| float.is_nan() || to_f64(ty, bits) == float);
        }
        let min = if letter == 'i' { -span / 2 } else { 0 };
        value.to_integer().filter(|integer| (min..min + span).contains(integer)).map(|integer| integer as u64)
    }

    /// Converts little-endian numbers of this type to `to`. Fails with the index and the value of the first that `to`
    /// cannot represent.
    pub fn convert(self, from: &[u8], to: Self, out: &mut [u8]) -> Result<(), (usize, AnyNumber)> {
        for (index, (from, out)) in from.chunks(self.bytes()).zip(out.chunks_mut(to.bytes())).enumerate() {
            let value = self.decode(from);
            out.copy_from_slice(&to.encode(value).ok_or((index, value))?.to_le_bytes()[..to.bytes()]);
        }
        Ok(())
    }
}

impl AnyNumber {
    fn to_float(self) -> Option<f64> {
        match self {
            Self::Integer(integer) => Some(integer as f64).filter(|&float| float as i128 == integer),
            Self::Float(float) => Some(float),
        }
    }

    fn to_integer(self) -> Option<i128> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Float(float) => Some(float as i128).filter(|&integer| integer as f64 == float),
        }
    }
}

/// Writes NumPy's name for the type.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Number(ScalarType { letter: 'f', ty }) => write!(f, "float{}", ty.bits()),
            Self::Number(ScalarType { letter: 'i', ty }) => write!(f, "int{}", ty.bits()),
            Self::Number(ScalarType { ty, .. }) => write!(f, "uint{}", ty.bits()),
        }
    }
}

impl fmt::Display for AnyNumber {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}
