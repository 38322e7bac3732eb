//! Lowers `copy` and `clear`.
//!
//! Compilers index a constant array by copying it to a variable first, at each use. A variable that only ever receives
//! one piece of constant data becomes another name for that data. The other copies and clears become loops.

use super::tables::retype_as_constant;
use super::variables::{Place, for_each_in_scope, places};
use crate::ir::{Builder, Effort, Function, Mode, Op, PerValue, Shader, Type, Value, Variable, rewrite};

/// What is known of a variable that may still turn out to be a copy of constant data.
#[derive(Clone, Default)]
struct Candidate {
    /// The variable and the offset that it is copied from.
    source: Option<(u32, u32)>,
    /// Up to here, it is sure to have been copied to.
    filled_until: Value,
}

pub(super) fn lower_copies(shader: &mut Shader) {
    let Shader { functions, variables, .. } = shader;
    let function = functions.last_mut().expect("a shader has an entry point");
    if !function.values().any(|value| matches!(function[value].op, Op::Copy | Op::Clear)) {
        return;
    }
    let places = places(function);
    alias_constant_data(function, &places, variables);
    for value in function.values() {
        let is_write = matches!(function[value].op, Op::Store | Op::Copy | Op::Clear);
        let pointer = if is_write || function[value].op == Op::Load { function.args(value)[0] } else { value };
        match places[pointer].map(|place| variables[place.variable as usize].mode) {
            Some(Mode::Constant) if is_write => function.remove(value),
            Some(Mode::Constant) => retype_as_constant(function, value),
            _ => {}
        }
    }
    *function = expand_to_loops(function);
}

/// Moves each variable that is only a copy of constant data to where that data lies.
fn alias_constant_data(function: &Function, places: &PerValue<Option<Place>>, variables: &mut [Variable]) {
    let is_own = |variable: &Variable| matches!(variable.mode, Mode::Function | Mode::Private);
    let mut candidates: Vec<_> = variables.iter().map(|variable| is_own(variable).then(Candidate::default)).collect();
    // In the order of their first copies, so that a source comes before what is copied from it.
    let mut filled = Vec::new();
    for_each_in_scope(function, |value, scope_end| {
        let (inst, args) = (&function[value], function.args(value));
        for (at, &arg) in args.iter().enumerate().rev() {
            let Some(Place { variable, offset }) = places[arg] else { continue };
            let is_whole = offset == Some(0) && inst.imm == variables[variable as usize].size.into();
            candidates[variable as usize].take_if(|candidate| match (inst.op, at) {
                (Op::DerefMember | Op::DerefElement, _) => false,
                (Op::Load, _) | (Op::Copy, 1) => value >= candidate.filled_until,
                // Every read comes after a whole copy, so nothing sees what is written before the first.
                (Op::Store | Op::Clear, 0) => candidate.source.is_some(),
                (Op::Copy, _) if is_whole => {
                    let source = places[args[1]].and_then(|place| Some((place.variable, place.offset?)));
                    if candidate.source.is_none() {
                        candidate.source = source;
                        filled.push(variable as usize);
                    }
                    candidate.filled_until = candidate.filled_until.max(scope_end);
                    source.is_none() || source != candidate.source
                }
                _ => true,
            });
        }
    });
    for variable in filled {
        if let Some(Candidate { source: Some((source, offset)), .. }) = candidates[variable]
            && let Variable { mode: Mode::Constant, offset: Some(start), size, .. } = variables[source as usize]
            && size.checked_sub(offset).is_some_and(|room| room >= variables[variable].size)
        {
            (variables[variable].mode, variables[variable].offset) = (Mode::Constant, Some(start + offset));
        }
    }
}

fn expand_to_loops(function: &Function) -> Function {
    rewrite(function, Effort::Fold, |rewriter, value| {
        let inst = &function[value];
        if !matches!(inst.op, Op::Copy | Op::Clear) {
            return None;
        }
        let args = rewriter.args(value);
        rewriter.b.repeat(inst.imm as u32 / 4, |b, index| {
            let word_at = |b: &mut Builder, start| b.emit(Op::DerefElement, b.ty(start), &[start, index], 4);
            let word = match args.get(1).map(|&source| word_at(b, source)) {
                Some(source) => b.load(Type::I32, source),
                None => b.i32(0),
            };
            let target = word_at(b, args[0]);
            b.store(target, word);
        });
        Some(Value::default())
    })
}
