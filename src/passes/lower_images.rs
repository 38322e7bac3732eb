//! Replaces image instructions with arithmetic, loads and stores, from the generator in [`crate::image`].

use crate::abi::Layout;
use crate::image::{StaticState, generate};
use crate::ir::{Function, ImageOperand, Op, OptLevel, Shader, Value, rewrite};

pub(crate) fn has_images(shader: &Shader) -> bool {
    shader.entry().find_all(Op::Image).next().is_some()
}

/// The descriptors of the layout that image instructions name by constant handles, in increasing order.
pub(crate) fn constant_handles(function: &Function, layout: &Layout) -> Vec<u32> {
    let descriptors = |value: Value| {
        let access = function[value].image();
        [ImageOperand::Image, ImageOperand::Sampler].map(|operand| access.group(function.args(value), operand))
    };
    let mut handles: Vec<u32> = function
        .find_all(Op::Image)
        .flat_map(descriptors)
        .flatten()
        .filter_map(|&descriptor| Some(function.constant(descriptor)? as u32))
        .collect();
    handles.sort_unstable();
    handles.dedup();
    handles.retain(|&handle| layout.bindings.iter().any(|binding| handle.wrapping_sub(binding.first) < binding.count));
    handles
}

/// `known` gives the static state of the descriptor with a handle, if this variant is specialised for it.
pub(crate) fn lower_images(function: &Function, known: &dyn Fn(u32) -> Option<StaticState>) -> Function {
    // Specialisation relies on folding, so the algebraic rules are not optional here.
    rewrite(function, OptLevel::Simplify, |rewriter, value| {
        if function[value].op != Op::Image {
            return None;
        }
        let args = rewriter.args(value);
        let results = generate::instruction(&mut rewriter.b, function[value].image(), &args, known);
        rewriter.set_all(function.projs(value), &results);
        Some(Value::default())
    })
}
