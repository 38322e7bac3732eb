//! Replaces image instructions with arithmetic, loads and stores, from the generator in [`crate::image`].
//!
//! | The instruction's descriptor | In a variant it becomes |
//! |---|---|
//! | Has a constant handle | Code for that descriptor's state |
//! | Is in a short array; if sampled, at an index that seems uniform | A branch to code for each state in the array |
//! | Any other | A call of a [`Routine`], or for the cheaper instructions the general path |

use super::guard_accesses::{Guards, may_be_texel_buffer};
use crate::abi::Layout;
use crate::image::generate::{self, KnownDescriptors, RequestWords};
use crate::image::{Routine, StaticState};
use crate::ir::{
    Builder, Function, ImageAccess, ImageOp, ImageOperand, Op, OptLevel, PerValue, Shader, SystemValue, Value, Values,
    rewrite,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// The longest array whose descriptors all select the variant. It is enough for the planes of a video frame.
const MAX_SHORT_ARRAY: u64 = 8;
/// A shader with more image instructions than this would grow too much if each had code for several states.
const MAX_BRANCHING_INSTRUCTIONS: usize = 256;

/// The static state of the descriptor with a handle, if a variant is specialised for it.
pub(crate) type KnownStates<'a> = &'a dyn Fn(u32) -> Option<StaticState>;

pub(crate) fn has_images(shader: &Shader) -> bool {
    shader.entry().find_all(Op::Image).next().is_some()
}

/// The handles of an instruction's image and sampler. If it has no sampler, both are the image's.
fn handles(access: ImageAccess, args: &[Value]) -> [Value; 2] {
    [args[0], access.group(args, ImageOperand::Sampler).first().copied().unwrap_or(args[0])]
}

/// The descriptors of the layout whose states select a variant, in increasing order.
pub(crate) fn specialized_handles(function: &Function, layout: &Layout) -> Vec<u32> {
    let mut handles: Vec<u32> = function
        .find_all(Op::Image)
        .flat_map(|value| handles(function[value].image(), function.args(value)))
        .filter_map(|descriptor| Some(function.constant(descriptor)? as u32))
        .chain(short_arrays(function).into_values().flatten())
        .collect();
    handles.sort_unstable();
    handles.dedup();
    if layout.heap_mappings.is_none() {
        handles
            .retain(|&handle| layout.bindings.iter().any(|binding| handle.wrapping_sub(binding.first) < binding.count));
    }
    handles
}

/// For each instruction that is to branch on the states in a short array: the array's handles. Where the index varies,
/// each load becomes a waterfall loop, and sampling has so many that a routine is faster.
fn short_arrays(function: &Function) -> FxHashMap<Value, Range<u32>> {
    let mut arrays = FxHashMap::default();
    if function.find_all(Op::Image).count() > MAX_BRANCHING_INSTRUCTIONS {
        return arrays;
    }
    // A wrong guess only costs time, so back edges are ignored.
    let mut varies = PerValue::new(function, false);
    for value in function.values() {
        let (inst, args) = (&function[value], function.args(value));
        match inst.op {
            Op::Loop => function.phis(value).zip(args).for_each(|(phi, &arg)| varies[phi] = varies[arg]),
            Op::End if function[inst.label()].op == Op::Block => {
                function.phis(inst.label()).for_each(|phi| varies[phi] = true)
            }
            Op::Phi => {}
            Op::Image => {
                let [image, sampler] = handles(inst.image(), args);
                if !(varies[image] && inst.image().op.needs_sampler())
                    && (sampler == image || function.constant(sampler).is_some())
                {
                    arrays.extend(short_array(function, image).map(|array| (value, array)));
                }
            }
            Op::Input | Op::Interpolate | Op::AttachmentInput | Op::VertexInput => varies[value] = true,
            Op::LoadAt if inst.access().mode.is_per_invocation() => varies[value] = true,
            _ => {
                let is_source = !inst.is_pure() && inst.op != Op::LoadAt || inst.is_system(SystemValue::LocalIndex);
                varies[value] = is_source || args.iter().any(|&arg| varies[arg]);
            }
        }
    }
    arrays
}

/// If `handle` is what `lower_descriptors` makes of an index into a short array: all that it can be, other than null.
fn short_array(function: &Function, handle: Value) -> Option<Range<u32>> {
    let [exists, element, null] = function.matches(handle, Op::Select)?;
    let (index, count) = function.matches_constant(exists, Op::Ult)?;
    // The builder joins the array's first handle to any constant in the index.
    let split = |sum| function.matches_constant(sum, Op::Iadd).unwrap_or((sum, 0));
    let ((variable, in_index), (same, in_element)) = (split(index), split(element));
    let first = in_element.wrapping_sub(in_index) as u32;
    let is_array = variable == same && function.constant(null) == Some(0) && count <= MAX_SHORT_ARRAY;
    is_array.then_some(first..first.checked_add(count as u32)?)
}

/// Estimates the number of instructions in the largest variant of `function`.
pub(crate) fn expected_size(function: &Function) -> usize {
    const CALL_INSTRUCTIONS: usize = 64;
    const INLINED_INSTRUCTIONS: usize = 1500;
    let arrays = short_arrays(function);
    let size = |value: Value| {
        let access = function[value].image();
        let is_dynamic = handles(access, function.args(value)).iter().any(|&it| function.constant(it).is_none());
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
        let states = handles(access, &args).map(|handle| known?(b.as_constant(handle)? as u32));
        let embedded_sampler = b.as_constant(handles(access, &args)[1]).filter(|_| access.op.needs_sampler());
        let embedded_sampler = embedded_sampler.and_then(|it| shader.heaps.embedded_sampler(it as u32).copied());
        // Routines have no guards.
        let suits_routine = Routine::suits(access) && !(guards.tails && may_be_texel_buffer(access));
        let array = arrays.get(&value).and_then(|array| {
            array.clone().map(|handle| Some((handle, known?(handle)?))).collect::<Option<SmallVec<[_; 8]>>>()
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
