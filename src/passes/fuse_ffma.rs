//! Contracts multiplies and the adds or subtracts that use them into fused multiply-adds, unless either is `exact`.
//!
//! Fusing changes results, so the pass ignores everything that an optional pass could change, such as use counts.

use crate::ir::{Function, Op, OptLevel, Stage, Type, Value, rewrite};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// With this many accumulators, a loop has enough independent chains to hide the latency of longer ones.
const MIN_ACCUMULATORS: usize = 8;
/// The products in a dot product of vectors.
const MAX_PRODUCTS: usize = 4;

/// A `phi`, and the factors of the products that an instruction adds to it.
type Accumulation = (Value, SmallVec<[[Value; 2]; MAX_PRODUCTS]>);

/// The operands of `value`, if it is an `op` that is not exact.
fn inexact(function: &Function, value: Value, op: Op) -> Option<[Value; 2]> {
    function.matches(value, op).filter(|_| !function[value].flags.exact)
}

/// Recognises `phi + dot(x, y)`.
fn accumulation(function: &Function, value: Value) -> Option<Accumulation> {
    let [phi, mut sum] = inexact(function, value, Op::Fadd).filter(|&[phi, _]| function[phi].op == Op::Phi)?;
    let mut products = smallvec![];
    while let Some([earlier, last]) = inexact(function, sum, Op::Fadd).filter(|_| products.len() + 1 < MAX_PRODUCTS) {
        products.push(inexact(function, last, Op::Fmul)?);
        sum = earlier;
    }
    products.push(inexact(function, sum, Op::Fmul)?);
    products.reverse();
    Some((phi, products))
}

/// The accumulations of loops that have many, as in a tile of a matrix product. Each product can then go straight into
/// its accumulator, which saves an addition and a register.
fn tile_accumulations(function: &Function) -> FxHashMap<Value, Accumulation> {
    let (mut found, mut loops) = (FxHashMap::default(), Vec::<Vec<_>>::new());
    for value in function.values() {
        match function[value].op {
            Op::Loop => loops.push(Vec::new()),
            Op::End if function[function[value].label()].op == Op::Loop => {
                found.extend(loops.pop().filter(|own| own.len() >= MIN_ACCUMULATORS).into_iter().flatten())
            }
            Op::Fadd if let Some(own) = loops.last_mut() => {
                own.extend(accumulation(function, value).map(|found| (value, found)))
            }
            _ => {}
        }
    }
    found
}

/// `stage` matters because Vulkan also allows a sum to be reassociated, and OpenCL does not.
pub(crate) fn fuse_ffma(function: &Function, stage: Stage) -> Function {
    let factors = |value: Value| inexact(function, value, Op::Fmul);
    let accumulations = if stage == Stage::Kernel { FxHashMap::default() } else { tile_accumulations(function) };
    rewrite(function, OptLevel::Fold, |rewriter, value| {
        let inst = &function[value];
        // Halves are computed as singles, so fusing them would round twice and save nothing.
        if !matches!(inst.op, Op::Fadd | Op::Fsub) || inst.flags.exact || inst.ty == Type::F16 {
            return None;
        }
        if let Some((phi, products)) = accumulations.get(&value) {
            return Some(products.iter().fold(rewriter.get(*phi), |sum, factors| {
                let [a, b] = factors.map(|factor| rewriter.get(factor));
                rewriter.b.ffma(a, b, sum)
            }));
        }
        let [left, right] = function.matches(value, inst.op)?;
        let difference = |value: Value| {
            let [first, second] = inexact(function, value, Op::Fsub)?;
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
