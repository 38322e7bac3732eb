//! Structure-aware mutation of SPIR-V. Most mutations keep a module valid enough to pass the front end, so that they
//! exercise the later passes.

use crate::graft::graft;
use crate::module::{self, GRAMMAR, HEADER_WORDS, Id, Instruction, Module, SEED_WORD};
use crate::pick;
use fastrand::Rng;
use rspirv::spirv::Op;

/// Applies one to five random mutations to one module of an input.
pub fn mutate(input: &[u32], random: &mut Rng) -> Vec<u32> {
    edit(input, random, |module, random| {
        let (mut left, mut tries) = (1 + random.u32(..).trailing_zeros().min(4), 0..20);
        while left > 0 && !module.code.is_empty() && tries.next().is_some() {
            let at = choose_position(module, random);
            let change = MUTATIONS[random.usize(..MUTATIONS.len())];
            left -= u32::from(change(module, at, random).is_some());
        }
    })
}

/// Crossover: grafts a random instruction of `donor` into an input.
pub fn cross(input: &[u32], donor: &[u32], random: &mut Rng) -> Vec<u32> {
    let donor = pick(random, module::split(donor)).and_then(Module::parse).filter(|donor| !donor.code.is_empty());
    edit(input, random, |host, random| {
        if let Some((donor, at)) = donor.zip(pick(random, insertion_points(host))) {
            graft(host, at, &donor, choose_position(&donor, random), random);
        }
    })
}

fn edit(input: &[u32], random: &mut Rng, change: impl FnOnce(&mut Module, &mut Rng)) -> Vec<u32> {
    let mut modules: Vec<_> = module::split(input).filter_map(Module::parse).collect();
    if let Some(module) = random.choice(&mut modules) {
        change(module, random);
    }
    modules.iter().flat_map(Module::to_words).collect()
}

/// A random instruction index, biased towards function bodies.
fn choose_position(module: &Module, random: &mut Rng) -> usize {
    let first = if random.bool() { module.first_function().min(module.code.len() - 1) } else { 0 };
    random.usize(first..module.code.len())
}

/// The indices in function bodies at which an ordinary instruction may be inserted.
fn insertion_points(module: &Module) -> impl Iterator<Item = usize> {
    (module.first_function() + 1..module.code.len()).filter(|&at| is_insertion_point(module, at))
}

fn is_insertion_point(module: &Module, at: usize) -> bool {
    use Op::*;
    at > module.first_function()
        && !matches!(module.code[at].op(), Function | FunctionParameter | FunctionEnd | Label | Phi | Variable)
        && !matches!(module.code[at - 1].op(), SelectionMerge | LoopMerge)
}

/// Mutates the instruction at an index, or returns `None` if the mutation does not apply there.
type Mutation = fn(&mut Module, usize, &mut Rng) -> Option<()>;

const MUTATIONS: [Mutation; 20] = [
    use_similar_id,
    use_similar_id,
    use_similar_id,
    use_any_id,
    change_literal,
    change_literal,
    change_literal,
    change_opcode,
    change_opcode,
    change_length,
    change_header,
    remove,
    remove,
    duplicate,
    duplicate,
    move_elsewhere,
    copy_from_elsewhere,
    enclose,
    leave_early,
    end_differently,
];

/// Whether the results of two instructions are interchangeable: values of one type, results of one opcode, or two
/// types.
fn are_alike(a: &Instruction, b: &Instruction) -> bool {
    match a.result_type() {
        _ if a.op() == Op::Function || b.op() == Op::Function => a.opcode == b.opcode,
        Some(ty) => b.result_type() == Some(ty),
        None => a.opcode == b.opcode || a.op().is_type() && b.op().is_type(),
    }
}

fn similar_id(module: &Module, at: usize, id: Id, random: &mut Rng) -> Option<Id> {
    let position = module.definition_of(id)?;
    let is_alike = |each: &&Instruction| are_alike(&module.code[position], each) && each.result() != Some(id);
    let later = &module.code[at..][..if position > at { module.code.len() - at } else { 0 }];
    pick(random, module.visible_from(at).chain(later).filter(is_alike))?.result()
}

fn use_similar_id(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    let position = pick(random, module.code[at].id_operands())?;
    module.code[at].operands[position] = similar_id(module, at, module.code[at].operands[position], random)?;
    Some(())
}

fn use_any_id(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    let id = random.choice(&module.code)?.result()?;
    *random.choice(&mut module.code[at].operands)? = id;
    Some(())
}

fn vary(word: u32, random: &mut Rng) -> u32 {
    let power = 1u32 << random.u32(..32);
    let near = word.wrapping_add_signed(random.i32(-4..=4));
    let extreme = random.i32(-2..3).cast_unsigned();
    let choices = [word ^ power, power, power - 1, near, near, extreme, random.u32(..70), random.u32(4400..6100)];
    choices[random.usize(..choices.len())]
}

fn change_literal(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    let instruction = &mut module.code[at];
    let (ids, result) = (instruction.id_operands(), instruction.result_operand());
    let literals =
        (0..instruction.operands.len()).filter(|position| !ids.contains(position) && Some(*position) != result);
    let word = &mut instruction.operands[pick(random, literals)?];
    *word = vary(*word, random);
    Some(())
}

fn change_opcode(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    let old = module.code[at].opcode;
    let new = match random.u8(..4) {
        0 => random.u16(..410),
        1 => *random.choice(GRAMMAR.keys())?,
        _ => old.wrapping_add_signed(random.i16(-12..=12)),
    };
    GRAMMAR.contains_key(&new).then(|| module.code[at].opcode = new)
}

fn change_length(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    let id = pick(random, module.visible_from(at).filter_map(Instruction::result))?;
    let operands = &mut module.code[at].operands;
    match random.u8(..4) {
        0 => _ = operands.pop()?,
        1 => operands.extend_from_within(operands.len().checked_sub(random.usize(1..=2))?..),
        2 => operands.push(id),
        _ => operands.extend([1 << random.u32(..16), id]),
    }
    Some(())
}

fn change_header(module: &mut Module, _: usize, random: &mut Rng) -> Option<()> {
    match random.u8(..16) {
        0 => module.header[random.usize(1..HEADER_WORDS)] ^= 1 << random.u32(..32),
        _ => module.header[SEED_WORD] = random.u32(..),
    }
    Some(())
}

fn remove(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    if let Some(old) = module.code[at].result()
        && let Some(new) = similar_id(module, at, old, random)
    {
        module.replace_uses(0, old, new);
    }
    module.code.remove(at);
    Some(())
}

/// Duplicates an instruction. The copy takes over the later uses, and has the original's result as an operand if the
/// types allow it. So types nest more deeply, and chains of arithmetic grow.
fn duplicate(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    let mut copy = module.code[at].clone();
    if let Some(result) = copy.result_operand() {
        let (old, new) = (copy.operands[result], module.new_id());
        let is_alike =
            |id| module.definition_of(id).is_some_and(|position| are_alike(&module.code[position], &module.code[at]));
        if let Some(position) = pick(random, copy.id_operands().into_iter().filter(|&it| is_alike(copy.operands[it]))) {
            copy.operands[position] = old;
        }
        copy.operands[result] = new;
        module.replace_uses(random.usize(at + 1..=module.code.len()), old, new);
    }
    module.code.insert(at + 1, copy);
    Some(())
}

fn move_elsewhere(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    let moved = module.code.remove(at);
    module.code.insert(at.saturating_add_signed(random.isize(-20..20)).min(module.code.len()), moved);
    Some(())
}

fn copy_from_elsewhere(module: &mut Module, from: usize, random: &mut Rng) -> Option<()> {
    let (mut copy, at) = (module.code[from].clone(), pick(random, insertion_points(module))?);
    if let Some(result) = copy.result_operand() {
        copy.operands[result] = module.new_id();
    }
    module.code.insert(at, copy);
    Some(())
}

/// A boolean that is available at `at`, and the instructions to insert there if it has to be made by comparing
/// integers.
fn condition(module: &mut Module, at: usize, random: &mut Rng) -> Option<(Id, Vec<Instruction>)> {
    let type_of = |op| module.code.iter().find(|each| each.op() == op)?.result();
    let (boolean, integer) = (type_of(Op::TypeBool)?, type_of(Op::TypeInt)?);
    let mut any = |ty| pick(random, module.visible_from(at).filter(|it| it.result_type() == Some(ty)))?.result();
    if let Some(known) = any(boolean) {
        return Some((known, Vec::new()));
    }
    let (a, b, id) = (any(integer)?, any(integer)?, module.new_id());
    Some((id, vec![Instruction::new(Op::ULessThan, &[boolean, id, a, b])]))
}

/// Puts a run of instructions in a selection or a loop.
fn enclose(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    let ends = (at..module.code.len()).take_while(|&end| module.code[end].op() != Op::FunctionEnd).take(40);
    let end =
        pick(random, ends.filter(|&end| is_insertion_point(module, end))).filter(|_| is_insertion_point(module, at))?;
    let is_loop = random.bool();
    let (test, tests) = condition(module, if is_loop { end } else { at }, random)?;
    let [header, body, latch, merge] = [(); 4].map(|()| module.new_id());
    let (new, label) = (Instruction::new, |id| Instruction::new(Op::Label, &[id]));
    let jump = |id| vec![new(Op::Branch, &[id]), label(id)];
    let branch = |to| vec![new(Op::BranchConditional, &[test, to, merge])];
    let (before, after) = if is_loop {
        let before = [jump(header), vec![new(Op::LoopMerge, &[merge, latch, 0])], jump(body)].concat();
        (before, [jump(latch), tests, branch(header), vec![label(merge)]].concat())
    } else {
        ([tests, vec![new(Op::SelectionMerge, &[merge, 0])], branch(body), vec![label(body)]].concat(), jump(merge))
    };
    module.code.splice(end..end, after);
    module.code.splice(at..at, before);
    Some(())
}

/// Adds a conditional branch to where another branch goes: a break, a continue, or a jump that has no structure.
fn leave_early(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    let branches = module.visible_from(at).filter(|each| matches!(each.op(), Op::LoopMerge | Op::BranchConditional));
    let labels = branches.flat_map(|each| each.uses().skip(usize::from(each.op() == Op::BranchConditional)));
    let target = pick(random, labels).filter(|_| is_insertion_point(module, at))?;
    let ((test, mut code), next) = (condition(module, at, random)?, module.new_id());
    code.extend([Instruction::new(Op::BranchConditional, &[test, target, next]), Instruction::new(Op::Label, &[next])]);
    module.code.splice(at..at, code);
    Some(())
}

fn end_differently(module: &mut Module, at: usize, random: &mut Rng) -> Option<()> {
    use Op::*;
    let op = random.choice([Return, Unreachable, Kill, TerminateInvocation, IgnoreIntersectionKHR, TerminateRayKHR])?;
    let branch = module.code[at..].iter_mut().find(|each| each.op() == Branch)?;
    *branch = Instruction::new(op, &[]);
    Some(())
}
