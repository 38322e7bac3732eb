//! A module as a list of instructions, with just enough grammar to tell ids from literals. Any words are accepted.

use rspirv::grammar::{self, INSTRUCTION_TABLE, OperandKind as Kind, OperandQuantifier};
use rspirv::spirv::{MAGIC_NUMBER, Op};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;

pub const HEADER_WORDS: usize = 5;
/// The index of the header's generator word. The compiler ignores it, so the fuzzer uses it to seed options and state.
pub const SEED_WORD: usize = 2;
const BOUND: usize = 3;

pub type Id = u32;

pub static GRAMMAR: LazyLock<FxHashMap<u16, &grammar::Instruction>> =
    LazyLock::new(|| INSTRUCTION_TABLE.iter().map(|entry| (entry.opcode as u16, entry)).collect());

#[derive(Clone, PartialEq)]
pub struct Instruction {
    pub opcode: u16,
    pub operands: Vec<u32>,
}

impl Instruction {
    pub fn new(op: Op, operands: &[u32]) -> Self {
        Self { opcode: op as u16, operands: operands.to_vec() }
    }

    pub fn op(&self) -> Op {
        Op::from_u32(self.opcode.into()).unwrap_or(Op::Nop)
    }

    fn grammar(&self) -> &'static [grammar::LogicalOperand] {
        GRAMMAR.get(&self.opcode).map_or(&[], |entry| entry.operands)
    }

    /// The index of the operand that is the result id.
    pub fn result_operand(&self) -> Option<usize> {
        self.grammar().iter().take(self.operands.len().min(2)).position(|operand| operand.kind == Kind::IdResult)
    }

    pub fn result(&self) -> Option<Id> {
        self.result_operand().map(|at| self.operands[at])
    }

    pub fn result_type(&self) -> Option<Id> {
        (self.result_operand() == Some(1)).then(|| self.operands[0])
    }

    /// The indices of the operands that refer to ids.
    pub fn id_operands(&self) -> Vec<usize> {
        let (mut positions, mut at, end) = (Vec::new(), 0, self.operands.len());
        for operand in self.grammar() {
            let rest = at.min(end)..end;
            let len = match (operand.kind, operand.quantifier) {
                (_, OperandQuantifier::ZeroOrMore) => rest.len(),
                (Kind::ImageOperands | Kind::LiteralSpecConstantOpInteger, _) => rest.len(),
                (Kind::LiteralString, _) => {
                    1 + self.operands[rest.clone()].iter().take_while(|&w| w >> 24 != 0).count()
                }
                _ => 1,
            };
            let words = rest.take(len);
            match operand.kind {
                Kind::IdResultType | Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics | Kind::PairIdRefIdRef => {
                    positions.extend(words);
                }
                Kind::ImageOperands | Kind::LiteralSpecConstantOpInteger => positions.extend(words.skip(1)),
                Kind::PairLiteralIntegerIdRef => positions.extend(words.skip(1).step_by(2)),
                _ => {}
            }
            at += len;
        }
        positions
    }

    pub fn uses(&self) -> impl Iterator<Item = Id> {
        self.id_operands().into_iter().map(|at| self.operands[at])
    }

    /// The target of a debug name, an execution mode or a decoration.
    pub fn subject(&self) -> Option<Id> {
        let is_note = matches!(self.op(), Op::Name | Op::MemberName | Op::ExecutionMode | Op::ExecutionModeId);
        self.operands.first().copied().filter(|_| is_note || self.op().is_annotation())
    }
}

#[derive(Clone)]
pub struct Module {
    pub header: [u32; HEADER_WORDS],
    pub code: Vec<Instruction>,
}

/// Cuts an input into modules, each of which starts with the magic number.
pub fn split(input: &[u32]) -> impl Iterator<Item = &[u32]> {
    input.chunk_by(|_, &next| next != MAGIC_NUMBER)
}

impl Module {
    pub fn parse(words: &[u32]) -> Option<Self> {
        let ((&header, mut rest), mut code) = (words.split_first_chunk()?, Vec::new());
        while let Some(&first) = rest.first() {
            let words = rest.split_off(..(first as usize >> 16).clamp(1, rest.len()))?;
            code.push(Instruction { opcode: first as u16, operands: words[1..].to_vec() });
        }
        Some(Self { header, code })
    }

    pub fn to_words(&self) -> Vec<u32> {
        let mut words = self.header.to_vec();
        for Instruction { opcode, operands } in &self.code {
            words.push((operands.len() as u32 + 1) << 16 | u32::from(*opcode));
            words.extend(operands);
        }
        words
    }

    pub fn new_id(&mut self) -> Id {
        let id = self.header[BOUND];
        self.header[BOUND] = id.wrapping_add(1);
        id
    }

    /// The index of the instruction that defines `id`.
    pub fn definition_of(&self, id: Id) -> Option<usize> {
        self.code.iter().position(|each| each.operands.iter().take(2).any(|&it| it == id) && each.result() == Some(id))
    }

    /// The index of the first `OpFunction`, where the global declarations end.
    pub fn first_function(&self) -> usize {
        self.code.iter().position(|each| each.op() == Op::Function).unwrap_or(self.code.len())
    }

    /// The global declarations, and the instructions before `at` in the same function.
    pub fn visible_from(&self, at: usize) -> impl Iterator<Item = &Instruction> {
        let globals = self.first_function().min(at);
        let function = self.code[..at].iter().rposition(|each| each.op() == Op::Function).unwrap_or(at);
        self.code[..globals].iter().chain(&self.code[function..at])
    }

    /// Replaces the uses of `old` with `new`, in the instructions from index `from` on.
    pub fn replace_uses(&mut self, from: usize, old: Id, new: Id) {
        for user in self.code[from..].iter_mut().filter(|each| each.operands.contains(&old)) {
            for at in user.id_operands() {
                if user.operands[at] == old {
                    user.operands[at] = new;
                }
            }
        }
    }

    /// A module for each entry point, with only what that reaches.
    pub fn by_entry_point(&self) -> Vec<Self> {
        // Functions are kept or dropped whole, so each instruction in one is filed under the function's id.
        let (mut function, mut owned) = (None, FxHashMap::<_, Vec<_>>::default());
        for (at, each) in self.code.iter().enumerate() {
            function = if each.op() == Op::Function { each.result() } else { function };
            let declared = each.operands.first().copied().filter(|_| each.op() == Op::TypeForwardPointer);
            owned.entry(function.or(each.result()).or(each.subject()).or(declared)).or_default().push(at);
        }
        let is_entry = |&at: &usize| self.code[at].op() == Op::EntryPoint;
        let (entries, common): (Vec<_>, Vec<_>) =
            owned.remove(&None).unwrap_or_default().into_iter().partition(is_entry);
        let reached_from = |entry: usize| {
            let (mut kept, mut seen, mut next) = ([&common[..], &[entry]].concat(), FxHashSet::default(), 0);
            while let Some(each) = kept.get(next).map(|&at| &self.code[at]) {
                let ids = each.uses().chain(each.result()).filter(|&id| seen.insert(id));
                kept.extend(ids.filter_map(|id| owned.get(&Some(id))).flatten());
                next += 1;
            }
            kept.sort_unstable();
            Self { header: self.header, code: kept.into_iter().map(|at| self.code[at].clone()).collect() }
        };
        entries.into_iter().map(reached_from).collect()
    }
}
