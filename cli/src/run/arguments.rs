//! Parses the `ARG` of `tachylite run`: a file, a size of local memory, or literal numbers.

use crate::numbers::ScalarType;
use anyhow::{Context, ensure};
use std::path::PathBuf;
use std::str::FromStr;
use tachylite_compute::Type;

/// Literal numbers: their type, and their little-endian bytes.
pub type Literal = (Type, Vec<u8>);

#[derive(Clone)]
pub enum Argument {
    File(FileArgument),
    Local(u32),
    Literal(Type, Vec<u8>),
}

#[derive(Clone)]
pub struct FileArgument {
    pub path: PathBuf,
    pub direction: FileDirection,
}

#[derive(Clone, Copy)]
pub enum FileDirection {
    In,
    InOut,
    /// The element type and the element count.
    Out(ScalarType, u64),
}

impl FromStr for Argument {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let forms = "expected in:FILE, inout:FILE, out:FILE:TYPE:COUNT, local:BYTES or TYPE:V[,V...]";
        let (path, direction) = match text.split_once(':').context(forms)? {
            ("in", path) => (path, FileDirection::In),
            ("inout", path) => (path, FileDirection::InOut),
            ("out", rest) => {
                // The path may have colons of its own.
                let parts = rest.rsplit_once(':').and_then(|(rest, count)| Some((rest.rsplit_once(':')?, count)));
                let ((path, number), count) = parts.context("expected out:FILE:TYPE:COUNT")?;
                (path, FileDirection::Out(number.parse()?, count.parse().context("COUNT must be a whole number")?))
            }
            ("local", bytes) => {
                return Ok(Self::Local(bytes.parse().context("BYTES must be a whole number below 2^32")?));
            }
            _ => return parse_values(text).map(|(ty, bytes)| Self::Literal(ty, bytes)),
        };
        ensure!(!path.is_empty(), "the file has no name");
        Ok(Self::File(FileArgument { path: path.into(), direction }))
    }
}

pub fn parse_values(text: &str) -> anyhow::Result<Literal> {
    let (number, values) = text.split_once(':').context("expected TYPE:V[,V...], such as f32:0.5")?;
    let (number, mut bytes) = (number.parse::<ScalarType>()?, Vec::new());
    for value in values.split(',') {
        bytes.extend(&number.parse(value)?.to_le_bytes()[..number.ty.bytes() as usize]);
    }
    Ok((number.ty, bytes))
}
