//! Slices a module of many entry points down to what one of them needs, so that the cost of translating each depends on
//! its own size and not the module's.
//!
//! Most operands are not decoded: any word that equals an id counts as a use of it, which at worst keeps too much.

use super::entry_point::EntryPoint;
use super::ids::Id;
use super::instructions::is_within;
use super::reader::{HEADER_WORDS, Instruction, Module};
use super::{KernelLaunch, OpenClKernel, Options, Result};
use crate::ir::{Shader, Stage};
use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Decoration, Op as Spv};
use std::borrow::Cow;

/// A module with no more entry points than this is translated whole.
const MAX_UNINDEXED_ENTRY_POINTS: usize = 4;

/// A run of whole instructions: the offset of its first word, and that of the word after its last.
type WordRange = (u32, u32);

/// An entry point that a module declares.
#[derive(Clone, Debug)]
pub struct DeclaredEntryPoint {
    /// Its name.
    pub name: String,
    /// Its stage, unless that is not supported.
    pub stage: Option<Stage>,
    /// The stage's name in messages.
    pub stage_name: &'static str,
    span: WordRange,
}

/// A module's entry points and, if there are many, the instructions that concern each id.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// Sorted by name.
    entry_points: Vec<DeclaredEntryPoint>,
    /// The instructions that every entry point needs.
    common: Vec<WordRange>,
    /// The instructions that define, name or decorate each id, sorted by id.
    by_id: Vec<(Id, WordRange)>,
    /// The functions, sorted by id.
    functions: Vec<(Id, WordRange)>,
}

/// A slice of a module: a smaller module with everything that the entry points of one name need.
pub struct Excerpt<'a> {
    words: Cow<'a, [u32]>,
    /// For each run of words, its offset here and in the original module.
    origins: Vec<(usize, usize)>,
}

impl Index {
    /// Indexes a module.
    pub fn new(words: &[u32]) -> Result<Self> {
        let (module, mut index) = (Module::new(words)?, Self::default());
        // A malformed instruction is left for translation to report, because a missing capability is a better error.
        for instruction in module.instructions().map_while(Result::ok).take_while(|it| it.op != Spv::Function) {
            if instruction.op == Spv::EntryPoint {
                let entry = EntryPoint::read(instruction.operands).map_err(|it| it.at(instruction.position(), None))?;
                let EntryPoint { name, stage, stage_name, .. } = entry;
                index.entry_points.push(DeclaredEntryPoint { name, stage, stage_name, span: span_of(&instruction) });
            }
        }
        index.entry_points.sort_by(|a, b| a.name.cmp(&b.name));
        if index.entry_points.len() > MAX_UNINDEXED_ENTRY_POINTS && index.index_instructions(module).is_err() {
            index.functions.clear();
        }
        Ok(index)
    }

    /// Fills in `common`, `by_id` and `functions`.
    fn index_instructions(&mut self, module: Module) -> Result<()> {
        const WORKGROUP_SIZE: [u32; 2] = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];
        let mut instructions = module.instructions();
        while let Some(instruction) = instructions.next().transpose()? {
            let (span, mut operands) = (span_of(&instruction), instruction.operands);
            match instruction.op {
                Spv::EntryPoint | Spv::Line | Spv::NoLine | Spv::Source | Spv::SourceContinued => {}
                Spv::Function => {
                    while instructions.next().transpose()?.is_some_and(|it| it.op != Spv::FunctionEnd) {}
                    self.functions.push((operands.words::<2>()?[1], (span.0, instructions.offset() as u32)));
                }
                // The `WorkgroupSize` built-in applies to every entry point, even if none refers to it.
                Spv::Decorate if operands.rest().get(1..) == Some(&WORKGROUP_SIZE) => self.common.push(span),
                op if has_subject_first(op) => self.by_id.push((operands.word()?, span)),
                op if has_result_type(op) => self.by_id.push((operands.words::<2>()?[1], span)),
                _ => self.common.push(span),
            }
        }
        self.by_id.sort_unstable();
        self.functions.sort_unstable();
        Ok(())
    }

    /// All the entry points, sorted by name.
    pub fn entry_points(&self) -> &[DeclaredEntryPoint] {
        &self.entry_points
    }

    /// The entry points with a name.
    pub fn named(&self, name: &str) -> &[DeclaredEntryPoint] {
        let rest = &self.entry_points[self.entry_points.partition_point(|entry| *entry.name < *name)..];
        &rest[..rest.partition_point(|entry| entry.name == name)]
    }

    /// The slice of `words` that the entry points called `name` need.
    ///
    /// # Panics
    /// May panic if `words` is not the module that was indexed.
    pub fn excerpt<'a>(&self, words: &'a [u32], name: &str) -> Excerpt<'a> {
        let entries = self.named(name);
        let (Ok(module), false) = (Module::new(words), self.functions.is_empty() || entries.is_empty()) else {
            return Excerpt { words: words.into(), origins: Vec::new() };
        };
        let mut spans: Vec<WordRange> =
            entries.iter().map(|entry| entry.span).chain(self.common.iter().copied()).collect();
        let (mut used, mut called, mut scanned) = (FxHashSet::default(), FxHashSet::default(), 0);
        while let Some(&(start, end)) = spans.get(scanned) {
            scanned += 1;
            let instructions = module.instructions().starting_at(start as usize).map_while(Result::ok);
            for Instruction { op, operands, .. } in instructions.take_while(|it| it.offset < end as usize) {
                if let (Spv::EntryPoint, &[_, callee, ..]) | (Spv::FunctionCall, &[_, _, callee, ..]) =
                    (op, operands.rest())
                    && called.insert(callee)
                {
                    spans.extend(ranges_of(&self.functions, callee));
                }
                for &id in possible_ids(op, operands.rest()).iter().filter(|&&id| used.insert(id)) {
                    spans.extend(ranges_of(&self.by_id, id));
                }
            }
        }
        spans.sort_unstable();
        let (mut kept, mut origins) = (words[..HEADER_WORDS].to_vec(), Vec::with_capacity(spans.len()));
        for (start, end) in spans {
            origins.push((kept.len(), start as usize));
            kept.extend(&words[start as usize..end as usize]);
        }
        Excerpt { words: kept.into(), origins }
    }
}

impl Excerpt<'_> {
    /// The words of the module.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// As [`super::translate`]. An error's word offset refers to the original module.
    pub fn translate(&self, options: &Options) -> Result<Shader> {
        super::translate(&self.words, options).map_err(|error| error.moved(|offset| self.origin(offset)))
    }

    /// As [`super::translate_kernel`]. An error's word offset refers to the original module.
    pub fn translate_kernel(&self, options: &Options, launch: Option<&KernelLaunch>) -> Result<OpenClKernel> {
        super::translate_kernel(&self.words, options, launch).map_err(|error| error.moved(|offset| self.origin(offset)))
    }

    fn origin(&self, offset: usize) -> usize {
        let earlier = &self.origins[..self.origins.partition_point(|&(here, _)| here <= offset)];
        earlier.last().map_or(offset, |&(here, original)| offset - here + original)
    }
}

fn span_of(instruction: &Instruction) -> WordRange {
    (instruction.offset as u32, (instruction.offset + 1 + instruction.operands.rest().len()) as u32)
}

fn ranges_of(table: &[(Id, WordRange)], id: Id) -> impl Iterator<Item = WordRange> {
    let rest = &table[table.partition_point(|&(other, _)| other < id)..];
    rest.iter().take_while(move |&&(other, _)| other == id).map(|&(_, span)| span)
}

/// Whether the first operand of an instruction outside the functions is the id that it defines or describes.
fn has_subject_first(op: Spv) -> bool {
    use Spv::*;
    is_within(op, TypeVoid, TypeForwardPointer)
        || matches!(op, TypeCooperativeMatrixKHR | TypeBufferEXT | MemberDecorateIdEXT)
        || matches!(op, TypeAccelerationStructureKHR | TypeRayQueryKHR | String | ExtInstImport | DecorationGroup)
        || matches!(op, TypeUntypedPointerKHR | Name | MemberName | ExecutionMode | ExecutionModeId)
        || matches!(op, Decorate | DecorateId | DecorateString | MemberDecorate | MemberDecorateString)
}

/// Whether an instruction outside the functions starts with a type and the id that it defines.
fn has_result_type(op: Spv) -> bool {
    is_within(op, Spv::ConstantTrue, Spv::SpecConstantOp)
        || is_within(op, Spv::ConstantCompositeReplicateEXT, Spv::SpecConstantCompositeReplicateEXT)
        || matches!(op, Spv::Undef | Spv::ConstantSizeOfEXT | Spv::Variable | Spv::UntypedVariableKHR)
        || matches!(op, Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR)
}

/// The operands, without the literals that are most often mistaken for ids.
fn possible_ids(op: Spv, operands: &[u32]) -> &[u32] {
    use Spv::*;
    let count = match op {
        Capability | MemoryModel => 0,
        Line | Name | MemberName | Decorate | MemberDecorate | ExecutionMode | GroupDecorate | GroupMemberDecorate => 1,
        Constant | SpecConstant => 2,
        _ => operands.len(),
    };
    &operands[..count.min(operands.len())]
}
