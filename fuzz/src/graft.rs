//! The fuzzer's crossover: copies an instruction from a donor module into a host module, with its dependencies.

use crate::module::{Id, Instruction, Module};
use crate::pick;
use fastrand::Rng;
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

/// The maximum number of dependencies that are imported with one instruction.
const MAX_COPIES: usize = 64;

struct Graft<'a> {
    host: &'a mut Module,
    donor: &'a Module,
    random: &'a mut Rng,
    /// Where in the host the next instruction of a function goes.
    at: usize,
    /// The host's id for each of the donor's.
    ids: FxHashMap<Id, Id>,
}

/// Puts the donor's instruction `from` at `at`, and lets later code use its result.
pub fn graft(host: &mut Module, at: usize, donor: &Module, from: usize, random: &mut Rng) -> Option<()> {
    let mut graft = Graft { host, donor, random, at, ids: FxHashMap::default() };
    for capability in donor.code.iter().filter(|each| each.op() == Op::Capability) {
        if !graft.host.code.contains(capability) {
            graft.insert(0, capability.clone());
        }
    }
    let id = graft.copy(from)?;
    let position = host.definition_of(id)?;
    let ty = host.code[position].result_type();
    let old =
        pick(random, host.code[..position].iter().rev().filter(|each| each.result_type() == ty).take(4))?.result()?;
    host.replace_uses(position + 1, old, id);
    Some(())
}

impl Graft<'_> {
    fn insert(&mut self, at: usize, instruction: Instruction) {
        self.host.code.insert(at, instruction);
        self.at += usize::from(at <= self.at);
    }

    /// The host's stand-in for one of the donor's ids: a value of the same type if it has one, or else a copy.
    fn import(&mut self, id: Id) -> Option<Id> {
        if let Some(&known) = self.ids.get(&id) {
            return Some(known);
        }
        let from = self.donor.definition_of(id).filter(|_| self.ids.len() < MAX_COPIES)?;
        self.ids.insert(id, 0);
        let ty = self.donor.code[from].result_type().filter(|_| from >= self.donor.first_function());
        let own = ty.and_then(|ty| self.import(ty)).and_then(|ty| {
            let alike = self.host.visible_from(self.at).filter(|each| each.result_type() == Some(ty));
            pick(self.random, alike)?.result()
        });
        let new = own.or_else(|| self.copy(from))?;
        self.ids.insert(id, new);
        Some(new)
    }

    fn copy(&mut self, from: usize) -> Option<Id> {
        let (donor, mut copy) = (self.donor, self.donor.code[from].clone());
        if matches!(copy.op(), Op::Function | Op::FunctionParameter | Op::Label) {
            return None;
        }
        for position in copy.id_operands() {
            copy.operands[position] = self.import(copy.operands[position])?;
        }
        let (is_global, original) = (from < donor.first_function(), copy.result());
        let position = if is_global { self.host.first_function() } else { self.at };
        let Some(result) = copy.result_operand() else {
            self.insert(position, copy);
            return None;
        };
        let is_same = |other: &&Instruction| {
            let mut pairs = other.operands.iter().zip(&copy.operands).enumerate();
            (other.opcode, other.operands.len()) == (copy.opcode, copy.operands.len())
                && pairs.all(|(at, (a, b))| at == result || a == b)
        };
        if let Some(same) = self.host.code[..position].iter().find(is_same).filter(|_| copy.op() != Op::Variable) {
            return same.result();
        }

        let id = self.host.new_id();
        copy.operands[result] = id;
        if is_global && copy.op() == Op::Variable {
            self.host.code.iter_mut().filter(|each| each.op() == Op::EntryPoint).for_each(|it| it.operands.push(id));
        }
        self.insert(position, copy);
        for decoration in donor.code.iter().filter(|each| each.subject() == original && each.op().is_annotation()) {
            let first_type = self.host.code.iter().position(|each| each.op().is_type()).unwrap_or(0);
            self.insert(first_type, Instruction::new(decoration.op(), &[&[id], &decoration.operands[1..]].concat()));
        }
        Some(id)
    }
}
