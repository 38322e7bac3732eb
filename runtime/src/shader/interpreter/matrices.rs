//! The interpreter's `matrix_multiply_add`: the textbook loops, over the layout that [`MatrixProduct`] describes.

use super::lanes::LaneState;
use super::registers::Registers;
use tachylite::ir::{Function, MatrixProduct, Value, evaluate};

pub(super) fn multiply_add(
    function: &Function,
    value: Value,
    subgroup_size: usize,
    lanes: &[LaneState],
    registers: &mut Registers,
) {
    let product @ MatrixProduct { term, size, depth } = function[value].matrix_product();
    let [a, b, c] = product.operands(function.args(value), subgroup_size as u32);
    let (size, ty) = (size as usize, term.ty());
    let apply = |op, args: &[u64]| evaluate(op, ty, ty, std::array::from_fn(|at| args.get(at).copied().unwrap_or(0)));
    let element = |at: usize, lane: usize| {
        let (first, index) = (lane - lane % subgroup_size, at * subgroup_size + lane % subgroup_size);
        let word = |factor: &[Value], index: usize| match first + index % subgroup_size {
            owner if lanes[owner] == LaneState::Active => registers.get(factor[index / subgroup_size], owner),
            _ => 0,
        };
        (0..depth as usize).fold(registers.get(c[at], lane), |sum, k| {
            term.accumulate(sum, word(a, k * size + index % size), word(b, k * size + index / size), apply)
        })
    };
    // The results may take the operands' rows.
    let results = Vec::from_iter((0..c.len() * lanes.len()).map(|at| element(at / lanes.len(), at % lanes.len())));
    for (result, row) in function.projs(value).zip(results.chunks(lanes.len())) {
        registers.fill(result, |_, lane| row[lane]);
    }
}
