//! Turns descriptors into the handles that the pipeline layout gives them.

use crate::abi::Layout;
use crate::ir::{BindingName, Function, Op, OptLevel, Type, rewrite};

pub(crate) fn lower_descriptors(function: &Function, layout: &Layout, opt_level: OptLevel) -> Function {
    rewrite(function, opt_level, |rewriter, value| {
        let inst = &function[value];
        if !matches!(inst.op, Op::ResourceIndex | Op::ResourceReindex | Op::LoadDescriptor) {
            return None;
        }
        let args = rewriter.args(value);
        let b = &mut rewriter.b;
        let zero = b.i32(0);
        let first = b.bitcast(Type::I32, args[0]);
        let handle = match inst.op {
            // A pointer has the offset in its low half, and the handle in its high half.
            Op::LoadDescriptor => return Some(b.pack(inst.ty, zero, first)),
            Op::ResourceReindex => b.iadd(first, args[1]),
            _ => {
                let BindingName { set, binding, .. } = BindingName::decode(inst.imm);
                let binding = layout.bindings.iter().find(|it| (it.set, it.binding) == (set, binding));
                // Handle 0 is the null buffer, for a binding that the layout lacks or an index past its end.
                binding.map_or(zero, |binding| {
                    let exists = b.with_constant(Op::Ult, first, binding.count.into());
                    let handle = b.with_constant(Op::Iadd, first, binding.first.into());
                    b.select(exists, handle, zero)
                })
            }
        };
        Some(b.bitcast(Type::Resource, handle))
    })
}
