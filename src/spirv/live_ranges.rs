//! Finds whether a loaded large value is dead before memory can next be written, in which case it needs no copy.
//!
//! Operands are not decoded: any word that equals an id counts as a use of it, which at worst costs a needless copy.

use super::Result;
use super::ids::Id;
use super::instructions::is_within;
use super::limits::Budget;
use super::reader::{Instruction, Instructions};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op as Spv;

pub struct LiveRanges<'a> {
    body: Instructions<'a>,
    /// The offset of the last instruction that may use each id. A use by a phi counts as the end of the function.
    last_use: FxHashMap<Id, usize>,
    /// By instruction offset, the large results that alias the memory of an operand: the result's id and the operand's.
    large_parts: FxHashMap<usize, (Id, Id)>,
}

impl<'a> LiveRanges<'a> {
    pub fn new(body: Instructions<'a>, is_large_type: impl Fn(Id) -> bool) -> Self {
        let (mut last_use, mut large_parts) = (FxHashMap::default(), FxHashMap::default());
        let instructions = body.clone().map_while(Result::ok).take_while(|it| it.op != Spv::FunctionEnd);
        for Instruction { op, offset, operands } in instructions {
            if let (Spv::CompositeExtract | Spv::CopyLogical | Spv::CopyObject, &[ty, part, whole, ..]) =
                (op, operands.rest())
                && is_large_type(ty)
            {
                large_parts.insert(offset, (part, whole));
            }
            let words = match (op, operands.rest()) {
                (Spv::Line, _) => &[],
                (Spv::CompositeExtract, [_, ids @ ..]) => &ids[..ids.len().min(2)],
                (_, words) => words,
            };
            for &word in words {
                let last = last_use.entry(word).or_insert(0);
                *last = if op == Spv::Phi { usize::MAX } else { offset.max(*last) };
            }
        }
        Self { body, last_use, large_parts }
    }

    /// Whether `id`, defined at `offset`, and all parts extracted from it are dead before anything that may write
    /// memory. With `may_end_with_store`, their last use may be the first such instruction if that is an `OpStore`.
    pub fn ends_before_write(
        &self,
        id: Id,
        offset: usize,
        may_end_with_store: bool,
        budget: &mut Budget,
    ) -> Result<bool> {
        let last_use = |id: Id| self.last_use.get(&id).copied().unwrap_or(usize::MAX);
        let (mut end, mut parts) = (last_use(id), FxHashSet::from_iter([id]));
        for instruction in self.body.starting_at(offset).skip(1) {
            let Instruction { op, offset, .. } = instruction?;
            budget.spend(1)?;
            match op {
                _ if offset > end => break,
                Spv::CompositeExtract | Spv::CopyLogical | Spv::CopyObject => {
                    if let Some(&(part, _)) = self.large_parts.get(&offset).filter(|(_, whole)| parts.contains(whole)) {
                        end = end.max(last_use(part));
                        parts.insert(part);
                    }
                }
                Spv::Line | Spv::NoLine | Spv::Load | Spv::AccessChain | Spv::InBoundsAccessChain => {}
                Spv::CompositeConstruct | Spv::CompositeInsert | Spv::Select => {}
                _ if is_within(op, Spv::ConvertFToU, Spv::FMod) => {}
                // These copy the value before they write any memory that it can have been loaded from.
                Spv::ReturnValue | Spv::FunctionCall => return Ok(offset == end),
                Spv::Store => return Ok(offset == end && may_end_with_store),
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}
