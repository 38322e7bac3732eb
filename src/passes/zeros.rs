//! Drops the zeros with which a shader clears its workgroup memory, which starts as zeros.

use crate::ir::{Function, Mode, Op, Type, Value};

pub(super) fn drop_initial_zeros(function: &mut Function) {
    let (mut zeros, mut loops) = (Vec::new(), Vec::new());
    for value in function.values() {
        let inst = &function[value];
        match inst.op {
            Op::Loop => loops.push(value),
            Op::End => _ = loops.pop_if(|&mut start| start == inst.label()),
            Op::Store | Op::Atomic if function[function.args(value)[0]].ty == Type::Ptr(Mode::Workgroup) => {
                if inst.op == Op::Atomic
                    || inst.access().volatile
                    || function.constant(function.args(value)[1]) != Some(0)
                {
                    // Whatever shares a loop with this write may come after it.
                    zeros.retain(|&zero: &Value| loops.first().is_none_or(|&start| zero < start));
                    break;
                }
                zeros.push(value);
            }
            _ => {}
        }
    }
    zeros.into_iter().for_each(|zero| function.remove(zero));
}
