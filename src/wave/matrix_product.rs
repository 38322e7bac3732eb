//! Wave code for `matrix_multiply_add`: a register-blocked micro-kernel, as in BLIS. The wave is the subgroup.
//!
//! A and B are packed into the frame. Then, for as many of the result's columns as stay in registers, a loop loads each
//! column of A once and adds its product with a broadcast word of B to each of them.
//!
//! If the wave has more lanes than the result has rows, each *group* of lanes computes columns of its own. The choice
//! between the groups' words of B costs nothing where a group fills whole registers.

use super::frame::FrameLayout;
use super::lanes::affine_vector;
use super::memory::{LaneOffsets, WaveAccess};
use crate::Target;
use crate::ir::{Access, Builder, Function, MatrixProduct, MatrixTerm, Mode, Op, Type, Value, Values};
use crate::target::RegClass;

/// The loop is unrolled until it has this many multiply-adds, which hides its own cost.
const MIN_LOOP_INSTRUCTIONS: u32 = 16;
/// The registers that are left for the broadcast words of B, and for what an expanded dot product needs.
const FLOAT_TEMPORARIES: u32 = 2;
const INTEGER_TEMPORARIES: u32 = 5;

/// The frame memory that the products of a function need for their packed factors.
pub(super) fn packed_bytes(function: &Function, lanes: u32) -> u32 {
    let products = function.find_all(Op::MatrixMultiplyAdd).map(|value| function[value].matrix_product());
    products.map(|product| 4 * product.depth * (product.size.max(lanes) + product.size)).max().unwrap_or(0)
}

pub(super) struct MicroKernel<'a> {
    pub product: MatrixProduct,
    pub frame: &'a FrameLayout,
    pub target: &'a Target,
}

impl MicroKernel<'_> {
    /// Computes the results from the vectors of the operands.
    pub fn emit(&self, b: &mut Builder, args: &[Value], mask: Value) -> Values {
        let [left, right, addends] = self.product.operands(args, self.frame.lanes);
        let zero = b.constant(self.product.term.ty(), 0);
        let [left, mut right]: [Values; 2] =
            [left, right].map(|factor| factor.iter().map(|&vector| b.select(mask, vector, zero)).collect());
        let (left, mut results) = (self.columns(b, &left), Values::from_slice(addends));
        let term = self.with_mixed_signs(b, &left, &mut right, &mut results);
        self.pack(b, left.iter().chain(&right));

        let (row_blocks, width) = (self.row_blocks(), self.block_width());
        for row_block in 0..row_blocks {
            for first in (0..addends.len() as u32 / row_blocks).step_by(width as usize) {
                let places = (first..first + width).map(|column| (column * row_blocks + row_block) as usize);
                let sums =
                    self.sum_block(b, term, row_block, first, &Values::from_iter(places.clone().map(|at| results[at])));
                places.zip(sums).for_each(|(at, sum)| results[at] = sum);
            }
        }
        results
    }

    fn groups(&self) -> u32 {
        self.frame.lanes.div_ceil(self.product.size)
    }

    /// The vectors in a column of the result.
    fn row_blocks(&self) -> u32 {
        self.product.size.div_ceil(self.frame.lanes)
    }

    /// The bytes of a packed column of A, which every group has a copy of.
    fn column_bytes(&self) -> u32 {
        4 * self.product.size.max(self.frame.lanes)
    }

    /// Where the packed B starts.
    fn right_start(&self) -> u32 {
        self.product.depth * self.column_bytes()
    }

    /// How many vectors of sums fit in the registers, beside one of A.
    fn block_width(&self) -> u32 {
        let reserved = if self.product.term.ty().is_float() { FLOAT_TEMPORARIES } else { INTEGER_TEMPORARIES };
        let room = self.target.allocatable.count(RegClass::Vector) - reserved;
        let vectors = room / self.target.registers_per_value(self.frame.lanes) - 1;
        (1 << vectors.max(1).ilog2()).min(self.product.size / self.groups())
    }

    /// An access to the packed factors, at a constant plus a scalar number of bytes.
    fn packed(&self, b: &mut Builder, constant: u32, first: Value, stride: u32) -> WaveAccess {
        let (access, start) = (Access::new(Mode::Private, Type::I32), self.frame.matrices + u64::from(constant));
        WaveAccess::in_frame(b, access, start, LaneOffsets::Affine { first, stride })
    }

    /// `vpdpbusd` multiplies signed bytes by unsigned ones. Where both factors are of one kind, this flips the top bits
    /// of B's bytes, and takes the resulting bias out of the sums beforehand. It returns the term to add from then on.
    fn with_mixed_signs(&self, b: &mut Builder, left: &[Value], right: &mut [Value], sums: &mut [Value]) -> MatrixTerm {
        let mixed = match (self.product.term, self.target.has_extension("vnni")) {
            (MatrixTerm::Sdot4, true) => MatrixTerm::Sudot4,
            (MatrixTerm::Udot4, true) => MatrixTerm::Usdot4,
            (term, _) => return term,
        };
        let (top_bits, row_blocks) = (b.i32(0x8080_8080), self.row_blocks() as usize);
        right.iter_mut().for_each(|word| *word = b.xor(*word, top_bits));
        for row_block in 0..row_blocks {
            let bias = left[row_block..]
                .iter()
                .step_by(row_blocks)
                .fold(b.i32(0), |bias, &column| mixed.accumulate(bias, column, top_bits, |op, args| b.apply(op, args)));
            sums[row_block..].iter_mut().step_by(row_blocks).for_each(|sum| *sum = b.isub(*sum, bias));
        }
        mixed
    }

    /// The vectors of A's columns, with a copy of each for every group.
    fn columns(&self, b: &mut Builder, left: &[Value]) -> Values {
        let mut vectors = Values::new();
        for &vector in left {
            for column in 0..self.groups() {
                let copies = self.by_group(b, |b, group| match (group ^ column) * self.product.size {
                    0 => vector,
                    distance => b.emit(Op::ShuffleXor, b.ty(vector), &[vector], distance.into()),
                });
                vectors.push(copies);
            }
        }
        vectors
    }

    fn pack<'v>(&self, b: &mut Builder, vectors: impl Iterator<Item = &'v Value>) {
        let (zero, all) = (b.i32(0), b.bool(true));
        for (at, &vector) in (0..).zip(vectors) {
            self.packed(b, 4 * self.frame.lanes * at, zero, 4).store(b, self.frame, &[vector], false, all);
        }
    }

    /// The vector in which each group's lanes have what `of_group` gives for it.
    fn by_group(&self, b: &mut Builder, mut of_group: impl FnMut(&mut Builder, u32) -> Value) -> Value {
        let last = of_group(b, self.groups() - 1);
        (0..self.groups() - 1).rfold(last, |later, group| {
            let (lane, own) = (b.emit(Op::Lane, Type::I32, &[], 1), of_group(b, group));
            let is_reached = b.with_constant(Op::Ult, lane, ((group + 1) * self.product.size).into());
            b.select(is_reached, own, later)
        })
    }

    /// Adds all the terms to some neighbouring vectors of sums, the first of which is the `first` of its rows.
    fn sum_block(&self, b: &mut Builder, term: MatrixTerm, row_block: u32, first: u32, addends: &[Value]) -> Values {
        let MatrixProduct { size, depth, .. } = self.product;
        let instructions = addends.len() as u32 * self.target.registers_per_value(self.frame.lanes);
        let (ty, unrolled) = (term.ty(), MIN_LOOP_INSTRUCTIONS.div_ceil(instructions).min(depth));
        let initial: Values = addends.iter().copied().chain([b.i32(0)]).collect();
        let done = b.begin_block();
        let (repeat, mut sums) = b.begin_loop(&initial);
        let row_offset = sums.pop().expect("the loop has a counter");
        let column_offset = b.with_constant(Op::Imul, row_offset, self.groups().into());
        for step in 0..unrolled {
            let start = step * self.column_bytes() + 4 * self.frame.lanes * row_block;
            let column = self.packed(b, start, column_offset, 4).load(b, &[ty])[0];
            for (at, sum) in (first..).zip(&mut sums) {
                let factor = self.by_group(b, |b, group| {
                    let start = self.right_start() + 4 * (step * size + at * self.groups() + group);
                    let word = self.packed(b, start, row_offset, 0).load(b, &[ty])[0];
                    affine_vector(b, word, 0)
                });
                *sum = term.accumulate(*sum, column, factor, |op, args| b.apply(op, args));
            }
        }
        let next = b.with_constant(Op::Iadd, row_offset, (4 * size * unrolled).into());
        let is_last = b.with_constant(Op::Ieq, next, (4 * size * depth).into());
        b.branch_if(is_last, done, &sums);
        sums.push(next);
        b.branch(repeat, &sums);
        b.end_loop(repeat);
        b.end_block_of(&vec![ty; addends.len()])
    }
}
