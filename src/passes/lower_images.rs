//! Replaces image instructions with arithmetic, loads and stores, from the generator in [`crate::image`].
//!
//! | The instruction's descriptor | In a variant it becomes |
//! |---|---|
//! | Has a constant handle, or one that the push constants decide | Code for that descriptor's state |
//! | Is in a short array; if sampled, at an index that seems uniform | A branch to code for each state in the array |
//! | Any other | A call of a [`Routine`], or for the cheaper instructions the general path |

use super::guard_accesses::{Guards, may_be_texel_buffer};
use crate::image::generate::{self, KnownDescriptors, RequestWords};
use crate::image::specialization::{KnownStates, SpecializedHandles, handles, short_arrays};
use crate::image::{Routine, StaticState};
use crate::ir::{Builder, Function, ImageAccess, ImageOp, Op, OptLevel, PerValue, Shader, Value, Values, rewrite};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) fn has_images(shader: &Shader) -> bool {
    shader.entry().find_all(Op::Image).next().is_some()
}

/// Estimates the number of instructions in the largest variant of `function`.
pub(crate) fn expected_size(function: &Function, specialized: &SpecializedHandles) -> usize {
    const CALL_INSTRUCTIONS: usize = 64;
    const INLINED_INSTRUCTIONS: usize = 1500;
    let arrays = short_arrays(function);
    let size = |value: Value| {
        let access = function[value].image();
        let is_unknown = |it| function.constant(it).is_none() && specialized.position_of_pushed(function, it).is_none();
        let is_dynamic = handles(access, function.args(value)).into_iter().any(is_unknown);
        let is_call = is_dynamic && Routine::suits(access) && !arrays.contains_key(&value);
        if is_call { CALL_INSTRUCTIONS } else { INLINED_INSTRUCTIONS }
    };
    function.len() + function.find_all(Op::Image).map(size).sum::<usize>()
}

/// Without `known`, every instruction takes the general path.
pub(crate) fn lower_images(shader: &mut Shader, known: Option<KnownStates>, guards: Guards) {
    let (function, scratch) = (shader.entry(), RequestWords::of(shader));
    let arrays = if known.is_some() { short_arrays(function) } else { FxHashMap::default() };
    let mut is_used = PerValue::new(function, false);
    function.values().flat_map(|value| function.args(value)).for_each(|&arg| is_used[arg] = true);
    // Specialisation relies on folding, so the algebraic rules are not optional here.
    shader.set_entry(rewrite(function, OptLevel::Simplify, |rewriter, value| {
        if function[value].op != Op::Image {
            return None;
        }
        let (access, args) = (function[value].image(), rewriter.args(value));
        let b = &mut rewriter.b;
        // Simplifying may make a handle constant, and may change the expression of a pushed one.
        let [old, new] = [function.args(value), &args].map(|args| handles(access, args));
        let states = [0, 1].map(|at| match b.as_constant(new[at]) {
            Some(handle) => known?.of_constant(handle as u32),
            None => known?.of_pushed(function, old[at]),
        });
        let embedded_sampler = b.as_constant(new[1]).filter(|_| access.op.needs_sampler());
        let embedded_sampler = embedded_sampler.and_then(|it| shader.heaps.embedded_sampler(it as u32).copied());
        // Routines have no guards.
        let suits_routine = Routine::suits(access) && !(guards.tails && may_be_texel_buffer(access));
        let array = arrays.get(&value).and_then(|array| {
            array
                .clone()
                .map(|handle| Some((handle, known?.of_constant(handle)?)))
                .collect::<Option<SmallVec<[_; 8]>>>()
        });
        let results = match array {
            Some(array) => branch_on_state(b, access, args[0], &array, |b, state| {
                let [image, sampler] = handles(access, &args);
                let states = [Some(state), if sampler == image { Some(state) } else { states[1] }];
                generate::instruction(b, scratch, access, &args, KnownDescriptors { states, embedded_sampler })
            }),
            None if known.is_some() && states.contains(&None) && suits_routine => {
                let used = (0..).zip(function.projs(value)).map(|(at, proj)| u8::from(is_used[proj]) << at).sum();
                Routine::call(b, scratch, access, &args, embedded_sampler, used)
            }
            None => generate::instruction(b, scratch, access, &args, KnownDescriptors { states, embedded_sampler }),
        };
        rewriter.set_all(function.projs(value), &results);
        Some(Value::default())
    }));
    scratch.reserve(shader);
}

/// Runs what `generate` makes for the state that `array` gives for `handle`. The null handle gives zeros.
fn branch_on_state(
    b: &mut Builder,
    access: ImageAccess,
    handle: Value,
    array: &[(u32, StaticState)],
    generate: impl Fn(&mut Builder, StaticState) -> Values,
) -> Values {
    let mut results: Values = access.results().iter().map(|&ty| b.constant(ty, 0)).collect();
    // Without a branch, instructions share what they read from the descriptor. The null one has no texel to write.
    if let [(_, state), ref rest @ ..] = *array
        && rest.iter().all(|&(_, other)| other == state)
        && access.op != ImageOp::Locate
    {
        let (found, exists) = (generate(b, state), b.with_constant(Op::Ine, handle, 0));
        return found.into_iter().zip(results).map(|(result, zero)| b.select(exists, result, zero)).collect();
    }
    for (at, &(_, state)) in array.iter().enumerate() {
        if array[..at].iter().all(|&(_, earlier)| earlier != state) {
            let has_state = b.expr([handle], |[handle]| {
                let alike = array.iter().filter(|&&(_, other)| other == state);
                alike.fold(handle.code.literal(false), |any, &(element, _)| any | handle.eq(element))
            });
            results = b.when(has_state, &results, |b| generate(b, state));
        }
    }
    results
}
