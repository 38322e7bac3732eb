//! Contracts multiplies and the adds or subtracts that use them into fused multiply-adds, unless either is `exact`.
//!
//! Fusing changes results, so the pass ignores everything that an optional pass could change, such as use counts.

use crate::ir::{Function, Op, OptLevel, Stage, Type, Value, rewrite};

/// `stage` matters because Vulkan also allows a sum to be reassociated, and OpenCL does not.
pub(crate) fn fuse_ffma(function: &Function, stage: Stage) -> Function {
    let factors = |value: Value| function.matches::<2>(value, Op::Fmul).filter(|_| !function[value].flags.exact);
    rewrite(function, OptLevel::Fold, |rewriter, value| {
        let inst = &function[value];
        // Halves are computed as singles, so fusing them would round twice and save nothing.
        if !matches!(inst.op, Op::Fadd | Op::Fsub) || inst.flags.exact || inst.ty == Type::F16 {
            return None;
        }
        let [left, right] = function.matches(value, inst.op)?;
        let difference = |value: Value| {
            let [first, second] = function.matches(value, Op::Fsub).filter(|_| !function[value].flags.exact)?;
            factors(first).zip(factors(second))
        };
        // `(a * b - c * d) + e`, as in a complex multiply-add or a 2D rotation and translation, becomes two fused
        // steps.
        let chain =
            difference(left).zip(Some(right)).or(difference(right).zip(Some(left))).filter(|_| stage != Stage::Kernel);
        if let (Op::Fadd, Some((([a, b], [c, d]), addend))) = (inst.op, chain) {
            let [a, b, c, d, addend] = [a, b, c, d, addend].map(|arg| rewriter.get(arg));
            let rest = rewriter.b.ffnma(c, d, addend);
            return Some(rewriter.b.ffma(a, b, rest));
        }
        // With two products, fuse the right-hand one, so that a sum of products becomes a single chain.
        let (op, [a, b], addend) = match (inst.op, factors(left), factors(right)) {
            (Op::Fadd, _, Some(product)) => (Op::Ffma, product, left),
            (Op::Fadd, Some(product), _) => (Op::Ffma, product, right),
            // `a * b - c * d` is zero for equal products only if both are rounded.
            (_, Some(_), Some(_)) => return None,
            (_, Some(product), _) => (Op::Ffms, product, right),
            (_, _, Some(product)) => (Op::Ffnma, product, left),
            _ => return None,
        };
        let args = [a, b, addend].map(|arg| rewriter.get(arg));
        Some(rewriter.b.emit(op, inst.ty, &args, 0))
    })
}
