//! Which descriptors a variant is specialised for: those whose handles are known before the shader runs.

use super::StaticState;
use super::pushed_handle::PushedHandle;
use crate::abi::Layout;
use crate::ir::{Function, ImageAccess, ImageOperand, Op, PerValue, SystemValue, Value};
use rustc_hash::FxHashMap;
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

    pub fn position_of_pushed(&self, function: &Function, handle: Value) -> Option<usize> {
        let expression = PushedHandle::of(function, handle)?;
        Some(self.constant.len() + self.pushed.iter().position(|it| *it == expression)?)
    }
}

impl KnownStates<'_> {
    pub fn of_constant(self, handle: u32) -> Option<StaticState> {
        self.states.get(self.handles.constant.binary_search(&handle).ok()?).copied()
    }

    pub fn of_pushed(self, function: &Function, handle: Value) -> Option<StaticState> {
        self.states.get(self.handles.position_of_pushed(function, handle)?).copied()
    }
}

/// The handles of an instruction's image and sampler. If it has no sampler, both are the image's.
pub(crate) fn handles(access: ImageAccess, args: &[Value]) -> [Value; 2] {
    [args[0], access.group(args, ImageOperand::Sampler).first().copied().unwrap_or(args[0])]
}

/// The image instructions that may be specialised even if their handles are not constant.
fn candidates(function: &Function) -> impl Iterator<Item = Value> {
    let all = function.find_all(Op::Image);
    (all.clone().count() <= MAX_SPECIALIZED_INSTRUCTIONS).then_some(all).into_iter().flatten()
}

/// For each instruction that is to branch on the states in a short array: the array's handles. Where the index varies,
/// each load becomes a waterfall loop, and sampling has so many that a routine is faster.
pub(crate) fn short_arrays(function: &Function) -> FxHashMap<Value, Range<u32>> {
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
