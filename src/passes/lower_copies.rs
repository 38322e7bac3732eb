//! Lowers `copy` and `clear`.
//!
//! Shader compilers index a constant array by copying it to a variable first, at each use. A variable that only ever
//! receives one range of constant data becomes an alias of that data. The other copies and clears become loops.

use super::deref_analysis::{DerefLocation, deref_locations, for_each_in_scope};
use super::lower_constant_arrays::retype_as_constant;
use super::lower_pointers::constant_data;
use crate::ir::{Builder, Function, Mode, Op, OptLevel, PerValue, Shader, Type, Value, Variable, rewrite};

/// What is known of a variable that may still turn out to be a copy of constant data.
#[derive(Clone, Default)]
struct Candidate {
    /// The variable and the offset that it is copied from.
    source: Option<(u32, u32)>,
    /// Up to this position, a copy to the variable dominates.
    filled_until: Value,
}

pub(crate) fn lower_copies(shader: &mut Shader) {
    let Shader { functions, variables, data, .. } = shader;
    let function = functions.last_mut().expect("a shader has an entry point");
    if !function.values().any(|value| matches!(function[value].op, Op::Copy | Op::Clear)) {
        return;
    }
    let locations = deref_locations(function);
    alias_constant_data(function, &locations, variables);
    for value in function.values() {
        let is_write = matches!(function[value].op, Op::Store | Op::Copy | Op::Clear);
        let pointer = if is_write || function[value].op == Op::Load { function.args(value)[0] } else { value };
        match locations[pointer].map(|location| variables[location.variable as usize].mode) {
            Some(Mode::Constant) if is_write => function.remove(value),
            Some(Mode::Constant) => retype_as_constant(function, value),
            _ => {}
        }
    }
    drop_initial_clears(function, &locations, variables);
    *function = rewrite(function, OptLevel::Fold, |rewriter, value| match function[value].op {
        Op::Copy | Op::Clear => {
            let args = rewriter.args(value);
            copy_words(&mut rewriter.b, args[0], args.get(1).copied(), function[value].imm as u32 / 4);
            Some(Value::default())
        }
        // Fold loads at constant offsets, so that later passes see constants and not memory.
        Op::Load if let Some(DerefLocation { variable, offset: Some(offset) }) = locations[function.args(value)[0]] => {
            let (inst, variable) = (&function[value], &variables[variable as usize]);
            let own = data.get(variable.offset? as usize..)?.get(..variable.size as usize)?;
            constant_data(own, inst.access(), inst.ty, offset.into()).map(|bits| rewriter.b.constant(inst.ty, bits))
        }
        _ => None,
    });
}

fn is_private(variable: &Variable) -> bool {
    matches!(variable.mode, Mode::Function | Mode::Private)
}

/// Drops each `clear` that comes before any other use of its variable, which starts as zeros.
fn drop_initial_clears(function: &mut Function, locations: &PerValue<Option<DerefLocation>>, variables: &[Variable]) {
    let (mut is_fresh, mut loops_end): (Vec<bool>, _) = (variables.iter().map(is_private).collect(), Value(0));
    for value in function.values() {
        let variables = || function.args(value).iter().filter_map(|&arg| Some(locations[arg]?.variable as usize));
        match function[value].op {
            Op::Loop => loops_end = loops_end.max(function[value].label()),
            Op::DerefMember | Op::DerefElement => {}
            Op::Clear if value >= loops_end && variables().any(|variable| is_fresh[variable]) => function.remove(value),
            _ => variables().for_each(|variable| is_fresh[variable] = false),
        }
    }
}

/// Turns each variable that is only ever a copy of constant data into an alias of that data.
fn alias_constant_data(function: &Function, locations: &PerValue<Option<DerefLocation>>, variables: &mut [Variable]) {
    let mut candidates: Vec<_> =
        variables.iter().map(|variable| is_private(variable).then(Candidate::default)).collect();
    // In the order of their first copies, so that a source comes before what is copied from it.
    let mut filled = Vec::new();
    for_each_in_scope(function, |value, scope_end| {
        let (inst, args) = (&function[value], function.args(value));
        for (at, &arg) in args.iter().enumerate().rev() {
            let Some(DerefLocation { variable, offset }) = locations[arg] else { continue };
            let is_whole = offset == Some(0) && inst.imm == variables[variable as usize].size.into();
            candidates[variable as usize].take_if(|candidate| match (inst.op, at) {
                (Op::DerefMember | Op::DerefElement, _) => false,
                (Op::Load, _) | (Op::Copy, 1) => value >= candidate.filled_until,
                // Every read comes after a whole copy, so nothing sees what is written before the first.
                (Op::Store | Op::Clear, 0) => candidate.source.is_some(),
                (Op::Copy, _) if is_whole => {
                    let source = locations[args[1]].and_then(|location| Some((location.variable, location.offset?)));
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

/// Emits a loop that copies `count` words from `source`, or writes zeros if there is no source.
pub(super) fn copy_words(b: &mut Builder, target: Value, source: Option<Value>, count: u32) {
    b.repeat(count, |b, index| {
        let word_at = |b: &mut Builder, start| b.emit(Op::DerefElement, b.ty(start), &[start, index], 4);
        let word = match source.map(|source| word_at(b, source)) {
            Some(source) => b.load(Type::I32, source),
            None => b.i32(0),
        };
        let target = word_at(b, target);
        b.store(target, word);
    });
}
