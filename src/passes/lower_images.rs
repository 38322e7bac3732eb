//! Replaces image instructions with arithmetic, loads and stores, from the generator in [`crate::image`].
//!
//! | The instruction's descriptor | In a variant it becomes |
//! |---|---|
//! | Has a constant handle, or a [`PushedHandle`] | Code for that descriptor's state |
//! | Is in a short array; if sampled, at an index that seems uniform | A branch to code for each state in the array |
//! | Any other | A call of a [`Routine`], or for the cheaper instructions the general path |

use super::guard_accesses::{Guards, may_be_texel_buffer};
use crate::abi::Layout;
use crate::image::generate::{self, KnownDescriptors, RequestWords};
use crate::image::{PushedHandle, Routine, StaticState};
use crate::ir::{
    Builder, Function, ImageAccess, ImageOp, ImageOperand, Op, OptLevel, PerValue, Shader, SystemValue, Value, Values,
    rewrite,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// The longest array whose descriptors all select the variant. It is enough for the planes of a video frame.
const MAX_SHORT_ARRAY: u64 = 8;
/// A shader with more image instructions than this would grow too much if those with dynamic handles were specialised.
const MAX_SPECIALIZED_INSTRUCTIONS: usize = 256;

/// The descriptors whose states select a variant.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct SpecializedHandles {
    /// Those of the layout that have constant handles or are in short arrays, in increasing order.
    pub constant: Vec<u32>,
    pub pushed: Vec<PushedHandle>,
}

/// What a variant is specialised for.
#[derive(Clone, Copy)]
pub(crate) struct KnownStates<'a> {
    pub handles: &'a SpecializedHandles,
    /// The states of the constant handles, and then of the pushed ones. Any that it lacks are unknown.
    pub states: &'a [StaticState],
}

impl SpecializedHandles {
    pub fn new(function: &Function, layout: &Layout) -> Self {
        let arrays = short_arrays(function);
        let mut constant: Vec<u32> = function
            .find_all(Op::Image)
            .flat_map(|value| handles(function[value].image(), function.args(value)))
            .filter_map(|descriptor| Some(function.constant(descriptor)? as u32))
            .chain(arrays.values().cloned().flatten())
            .collect();
        constant.sort_unstable();
        constant.dedup();
        if layout.heap_mappings.is_none() {
            constant.retain(|&handle| layout.bindings.iter().any(|it| handle.wrapping_sub(it.first) < it.count));
        }
        let mut pushed = Vec::new();
        for value in candidates(function).filter(|value| !arrays.contains_key(value)) {
            // Knowing only one of an instruction's two descriptors would make variants, and gain nothing.
            let handles = handles(function[value].image(), function.args(value));
            let dynamic = handles.into_iter().filter(|&it| function.constant(it).is_none());
            let expressions: Option<Vec<_>> = dynamic.map(|it| PushedHandle::of(function, it)).collect();
            for expression in expressions.into_iter().flatten() {
                if !pushed.contains(&expression) {
                    pushed.push(expression);
                }
            }
        }
        Self { constant, pushed }
    }

    pub fn len(&self) -> usize {
        self.constant.len() + self.pushed.len()
    }

    fn position_of_pushed(&self, function: &Function, handle: Value) -> Option<usize> {
        let expression = PushedHandle::of(function, handle)?;
        Some(self.constant.len() + self.pushed.iter().position(|it| *it == expression)?)
    }
}

impl KnownStates<'_> {
    fn of_constant(self, handle: u32) -> Option<StaticState> {
        self.states.get(self.handles.constant.binary_search(&handle).ok()?).copied()
    }

    fn of_pushed(self, function: &Function, handle: Value) -> Option<StaticState> {
        self.states.get(self.handles.position_of_pushed(function, handle)?).copied()
    }
}

pub(crate) fn has_images(shader: &Shader) -> bool {
    shader.entry().find_all(Op::Image).next().is_some()
}

/// The handles of an instruction's image and sampler. If it has no sampler, both are the image's.
fn handles(access: ImageAccess, args: &[Value]) -> [Value; 2] {
    [args[0], access.group(args, ImageOperand::Sampler).first().copied().unwrap_or(args[0])]
}

/// The image instructions that may be specialised even if their handles are not constant.
fn candidates(function: &Function) -> impl Iterator<Item = Value> {
    let all = function.find_all(Op::Image);
    (all.clone().count() <= MAX_SPECIALIZED_INSTRUCTIONS).then_some(all).into_iter().flatten()
}

/// For each instruction that is to branch on the states in a short array: the array's handles. Where the index varies,
/// each load becomes a waterfall loop, and sampling has so many that a routine is faster.
fn short_arrays(function: &Function) -> FxHashMap<Value, Range<u32>> {
    let mut arrays = FxHashMap::default();
    if candidates(function).next().is_none() {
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
        let embedded_sampler = b.as_constant(handles(access, &args)[1]).filter(|_| access.op.needs_sampler());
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
