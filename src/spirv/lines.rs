//! Tracks source lines, from `OpLine` and from non-semantic debug information.

use super::Result;
use super::ids::{Def, Id, InstructionSet};
use super::reader::Operands;
use super::translator::Translator;
use crate::ir::SourceLine;
use rustc_hash::FxHashMap;
use spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op as Spv};
use std::sync::Arc;

/// The one instruction of `NonSemantic.DebugPrintf`.
const DEBUG_PRINTF: u32 = 1;

#[derive(Default)]
pub struct Lines {
    strings: Vec<Arc<str>>,
    /// Maps a file's string index and a line to the line id that IR instructions carry. Zero is no line.
    numbers: FxHashMap<(u32, u32), u32>,
}

impl Lines {
    /// The text of a [`Def::String`].
    pub fn string(&self, index: u32) -> &str {
        &self.strings[index as usize]
    }
}

impl Translator<'_> {
    pub fn declare_string(&mut self, mut operands: Operands) -> Result<()> {
        self.ids.define(operands.word()?, Def::String(self.lines.strings.len() as u32))?;
        self.lines.strings.push(operands.string()?.into());
        Ok(())
    }

    /// Handles an `OpLine` or an `OpNoLine`.
    pub fn set_line(&mut self, op: Spv, mut operands: Operands) -> Result<()> {
        self.b.line = if op == Spv::Line { self.line_number(operands.word()?, operands.word()?) } else { 0 };
        Ok(())
    }

    /// Handles an `OpExtInst` if its set is non-semantic, and returns whether it was.
    pub fn non_semantic(&mut self, mut operands: Operands) -> Result<bool> {
        let [_, id, set, number] = operands.words()?;
        match self.ids.get(set) {
            Def::Import(InstructionSet::ShaderDebugInfo) => {}
            Def::Import(InstructionSet::DebugPrintf) if number == DEBUG_PRINTF => {
                return self.debug_printf(operands).map(|()| true);
            }
            Def::Import(set) => return Ok(matches!(set, InstructionSet::Ignored | InstructionSet::DebugPrintf)),
            _ => return self.ids.mismatch(set, "an instruction set"),
        }
        match (DebugOp::from_u32(number), operands.rest()) {
            // A `DebugSource` is defined as its file name.
            (Some(DebugOp::DebugSource), &[file, ..]) if let name @ Def::String(_) = self.ids.get(file) => {
                self.ids.define(id, name)?;
            }
            (Some(DebugOp::DebugLine), &[source, line, ..]) => {
                self.b.line = self.constant_u32(line).map_or(0, |line| self.line_number(source, line));
            }
            (Some(DebugOp::DebugNoLine), _) => self.b.line = 0,
            _ => {}
        }
        Ok(true)
    }

    /// The line of the instruction being translated.
    pub fn source_line(&self) -> Option<&SourceLine> {
        self.shader.lines.get(self.b.line.checked_sub(1)? as usize)
    }

    fn line_number(&mut self, file: Id, line: u32) -> u32 {
        let Def::String(file) = self.ids.get(file) else { return 0 };
        *self.lines.numbers.entry((file, line)).or_insert_with(|| {
            self.shader.lines.push(SourceLine { file: self.lines.strings[file as usize].clone(), line });
            self.shader.lines.len() as u32
        })
    }
}
