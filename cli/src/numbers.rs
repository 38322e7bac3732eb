//! Parses numeric types, such as `u32`, and values of those types on the command line.

use anyhow::{Context, ensure};
use std::fmt;
use std::str::FromStr;
use tachylite::ir::{Type, from_f64, to_f64};

/// A scalar type with its signedness: `TYPE` in the usage text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScalarType {
    /// `i`, `u` or `f`, which are also NumPy's kind codes.
    pub letter: char,
    pub ty: Type,
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.letter, self.ty.bits())
    }
}

impl FromStr for ScalarType {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let integers =
            [Type::I8, Type::I16, Type::I32, Type::I64].map(|ty| ['i', 'u'].map(|letter| Self { letter, ty }));
        let floats = [Type::F16, Type::F32, Type::F64].map(|ty| Self { letter: 'f', ty });
        let found = integers.into_iter().flatten().chain(floats).find(|number| number.to_string() == text);
        found.with_context(|| format!("`{text}` is not a type: use i8 to i64, u8 to u64, f16, f32 or f64"))
    }
}

impl ScalarType {
    /// Parses a value of this type, and returns its bits. An integer may be hexadecimal.
    pub fn parse(self, text: &str) -> anyhow::Result<u64> {
        let text = text.trim();
        let misspelt = || format!("`{text}` is not a number of type {self}");
        if self.ty.is_float() {
            // Parse an `f32` directly, since going through `f64` would round twice.
            let number = if self.ty == Type::F32 { text.parse::<f32>().map(f64::from) } else { text.parse() };
            let bits = from_f64(self.ty, number.ok().with_context(misspelt)?);
            let is_named = text.to_lowercase().contains('n');
            ensure!(is_named || to_f64(self.ty, bits).is_finite(), "{text} is out of range for {self}");
            return Ok(bits);
        }
        let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
        let (number, span) = (number.ok().with_context(misspelt)?, 1i128 << self.ty.bits());
        let min = if self.letter == 'i' { -span / 2 } else { 0 };
        ensure!((min..min + span).contains(&number), "{text} is out of range for {self}");
        Ok(number as u64 & self.ty.mask())
    }
}

/// The bits of a specialisation constant of type `ty`.
pub fn parse_constant(ty: Type, text: &str) -> anyhow::Result<u64> {
    match (ty, text) {
        (Type::Bool, "true" | "1") => Ok(1),
        (Type::Bool, "false" | "0") => Ok(0),
        (Type::Bool, _) => anyhow::bail!("`{text}` is neither true nor false"),
        _ if ty.is_float() => ScalarType { letter: 'f', ty }.parse(text),
        _ => ScalarType { letter: if text.starts_with('-') { 'i' } else { 'u' }, ty }.parse(text),
    }
}
