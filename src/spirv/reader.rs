//! Splits a module's words into instructions, and instructions into operands.

use super::error::ModulePosition;
use super::{Error, Result, limits};
use spirv::Op as Spv;

pub const HEADER_WORDS: usize = 5;

/// A module whose header has been checked.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    words: &'a [u32],
    /// The major and minor version of SPIR-V.
    pub version: (u8, u8),
    /// Every id is below this.
    pub bound: u32,
}

impl<'a> Module<'a> {
    pub fn new(words: &'a [u32]) -> Result<Self> {
        let Some(&[magic, version, _, bound, _]) = words.first_chunk::<HEADER_WORDS>() else {
            fail!("the module is shorter than a SPIR-V header");
        };
        ensure!(magic.swap_bytes() != spirv::MAGIC_NUMBER, "the module is not in the host's byte order");
        ensure!(magic == spirv::MAGIC_NUMBER, "this is not SPIR-V: the magic number is {magic:#010x}");
        let [_, major, minor, _] = version.to_be_bytes();
        ensure!(major == 1 && minor <= 6, "SPIR-V {major}.{minor} is not supported");
        ensure!(words.len() <= limits::MODULE_WORDS, "the module passes the limit of {} words", limits::MODULE_WORDS);
        ensure!(bound <= limits::ID_BOUND, "the id bound {bound} passes the limit of {}", limits::ID_BOUND);
        Ok(Self { words, version: (major, minor), bound })
    }

    /// The number of words.
    pub fn len(self) -> usize {
        self.words.len()
    }

    pub fn instructions(self) -> Instructions<'a> {
        Instructions { words: self.words, offset: HEADER_WORDS }
    }

    /// Visits the instructions with one opcode.
    pub fn for_each(self, op: Spv, mut visit: impl FnMut(Operands<'a>) -> Result<()>) -> Result<()> {
        for instruction in self.instructions() {
            let instruction = instruction?;
            if instruction.op == op {
                visit(instruction.operands).map_err(|error| error.at(instruction.position(), None))?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Spv,
    pub offset: usize,
    pub operands: Operands<'a>,
}

impl Instruction<'_> {
    pub fn position(&self) -> ModulePosition {
        ModulePosition { offset: self.offset, op: Some(self.op) }
    }
}

/// An iterator over the instructions from some offset to the end of the module. It does not advance past an error.
#[derive(Clone)]
pub struct Instructions<'a> {
    words: &'a [u32],
    offset: usize,
}

impl Instructions<'_> {
    /// The word at which the next instruction starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The instructions from a later word of the module on.
    pub fn starting_at(&self, offset: usize) -> Self {
        Self { offset, ..*self }
    }

    #[cold]
    fn malformed(&self, opcode: u32, len: usize) -> Error {
        let op = Spv::from_u32(opcode);
        let error = match op {
            _ if len == 0 => Error::new(format_args!("an instruction has a word count of zero")),
            Some(_) => Error::new(format_args!("an instruction runs past the end of the module")),
            None => Error::new(format_args!("opcode {opcode} is unknown")),
        };
        error.at(ModulePosition { offset: self.offset, op }, None)
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Result<Instruction<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let offset = self.offset;
        let first = *self.words.get(offset)?;
        let (opcode, len) = (first & 0xffff, (first >> 16) as usize);
        let (Some(op), Some(operands)) = (Spv::from_u32(opcode), self.words.get(offset + 1..offset + len)) else {
            return Some(Err(self.malformed(opcode, len)));
        };
        self.offset += len;
        Some(Ok(Instruction { op, offset, operands: Operands(operands) }))
    }
}

/// The operands of an instruction that have not been read yet.
#[derive(Clone, Copy)]
pub struct Operands<'a>(&'a [u32]);

impl<'a> Operands<'a> {
    #[inline]
    pub fn words<const N: usize>(&mut self) -> Result<[u32; N]> {
        let Some((words, rest)) = self.0.split_first_chunk() else { fail!("the instruction has too few operands") };
        self.0 = rest;
        Ok(*words)
    }

    #[inline]
    pub fn word(&mut self) -> Result<u32> {
        self.words().map(|[word]| word)
    }

    #[inline]
    pub fn optional(&mut self) -> Option<u32> {
        self.0.split_off_first().copied()
    }

    /// A number of one word or, if it is `wide`, two.
    pub fn literal(&mut self, wide: bool) -> Result<u64> {
        let low = self.word()?;
        let high = if wide { self.word()? } else { 0 };
        Ok(u64::from(high) << 32 | u64::from(low))
    }

    /// Reads an enumerant with `decode`. `what` names the enumeration in an error.
    pub fn enumerant<T>(&mut self, what: &str, decode: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word()?;
        let Some(value) = decode(word) else { fail!("{what} {word} is unknown") };
        Ok(value)
    }

    pub fn string(&mut self) -> Result<String> {
        let bytes: Vec<u8> = self.0.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
        let Some(rest) = self.0.get(bytes.len() / 4 + 1..) else { fail!("a string has no terminator") };
        self.0 = rest;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn rest(self) -> &'a [u32] {
        self.0
    }
}
