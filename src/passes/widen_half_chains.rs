//! Keeps the intermediate results of half arithmetic in singles. CPUs compute halves as singles, so rounding each
//! result would cost two conversions, and would keep multiplies from being fused. Vulkan allows fewer roundings in
//! operations that are not `exact`.
//!
//! Any other user of a result, such as a store, a comparison or a `phi`, still sees a half. Like `fuse_ffma`, the pass
//! changes results, so it ignores everything that an optional pass could change.

use crate::ir::{Function, Op, OptLevel, PerValue, Type, Value, Values, rewrite};

/// Returns `None` if there is no chain.
pub(crate) fn widen_half_chains(function: &Function) -> Option<Function> {
    let is_link = |value: Value| {
        let inst = &function[value];
        let is_arithmetic = matches!(inst.op, Op::Fadd | Op::Fsub | Op::Fmul | Op::Ffma | Op::Fsqrt);
        inst.ty == Type::F16 && !inst.flags.exact && is_arithmetic
    };
    let mut is_chained = PerValue::new(function, false);
    for value in function.values().filter(|&value| is_link(value)) {
        for &arg in function.args(value).iter().filter(|&&arg| is_link(arg)) {
            (is_chained[value], is_chained[arg]) = (true, true);
        }
    }
    function.values().find(|&value| is_chained[value])?;
    let mut singles = PerValue::new(function, None);
    Some(rewrite(function, OptLevel::Fold, |rewriter, value| {
        is_chained[value].then(|| {
            let widen = |&arg: &Value| {
                let half = rewriter.get(arg);
                singles[arg].unwrap_or_else(|| rewriter.b.fconvert(Type::F32, half))
            };
            let args: Values = function.args(value).iter().map(widen).collect();
            let single = rewriter.b.apply(function[value].op, &args);
            singles[value] = Some(single);
            rewriter.b.fconvert(Type::F16, single)
        })
    }))
}
