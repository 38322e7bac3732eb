//! Instruction selection for logic and shifts in vector registers, with AVX-512's rotations and ternary logic.

use super::{Regs, Selector};
use crate::backend::x86::ops::{Shift, X86Op};
use crate::backend::x86::vex::{self, Vex};
use crate::ir::{Op, Value};
use smallvec::SmallVec;

/// The most operations that join the root of a `vpternlogd`. Few useful functions take more.
const MAX_ABSORBED: usize = 4;
/// The truth table of each of `vpternlogd`'s sources.
const SOURCE_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];

type Sources = SmallVec<[Value; 4]>;

impl Selector<'_> {
    /// An `and`, `or`, `xor` or `not`.
    pub(super) fn logic(&mut self, value: Value) -> Regs {
        let (op, args) = (self.function[value].op, self.function.args(value));
        if let Some((rotated, count)) = self.as_rotation(value) {
            const ROTATE_LEFT: u8 = 1;
            let words = self.vectors(rotated);
            return self.each_register(value, |s, at| s.shift_by(vex::VPROLD_GROUP, ROTATE_LEFT, words[at], count));
        }
        if let Some(sources) = self.logic_sources(value) {
            let table = self.truth_table(value, &sources);
            let [a, b, c] = [0, 1, 2].map(|at| self.vectors(sources[at.min(sources.len() - 1)]));
            return self.each_register(value, |s, at| {
                s.vector_result(|dst| X86Op::TernaryLogic { table, dst, first: a[at], second: b[at], third: c[at] })
            });
        }
        let inverted = |at: usize| Some((*self.complements.get(&args[at])?, args[1 - at]));
        match op {
            Op::Not => {
                let opposite = self.vectors(args[0]);
                self.complement(value, opposite)
            }
            Op::And if let Some((opposite, other)) = [1, 0].into_iter().find_map(inverted) => {
                let other = self.vectors(other);
                self.each_register(value, |s, at| s.binary(vex::VPANDN, opposite[at], other[at]))
            }
            Op::And => self.lanewise(value, vex::VPAND),
            Op::Or => self.lanewise(value, vex::VPOR),
            _ => self.lanewise(value, vex::VPXOR),
        }
    }

    /// Computes `value` as the inverse of `opposite`, and records that for users that can take `opposite` directly.
    pub(super) fn complement(&mut self, value: Value, opposite: Regs) -> Regs {
        self.complements.insert(value, opposite);
        let ones = self.splat_constant(u32::MAX);
        self.each_register(value, |s, at| s.binary(vex::VPXOR, opposite[at], ones))
    }

    /// If AVX-512 can compute a value by rotating another left: that one, and the count.
    fn as_rotation(&self, value: Value) -> Option<(Value, u8)> {
        let function = self.function;
        let joins_bits = self.isa.has_avx512 && matches!(function[value].op, Op::Or | Op::Xor);
        let shifted = |op| function.args(value).iter().find_map(|&arg| function.matches_constant(arg, op));
        let ((left, up), (right, down)) = joins_bits.then(|| shifted(Op::Shl).zip(shifted(Op::Ushr)))??;
        (left == right && (1..32).contains(&up) && up + down == 32).then_some((left, up as u8))
    }

    /// The at most three values that a tree of two or more logic operations is a function of, with any constant last.
    fn logic_sources(&self, root: Value) -> Option<Sources> {
        let function = self.function;
        let replacing = |sources: &[Value], absorbed: Value| {
            let mut all: Sources = sources.iter().chain(function.args(absorbed)).copied().collect();
            all.retain(|source| *source != absorbed);
            all.sort_unstable_by_key(|&source| (function[source].op == Op::Const, source));
            all.dedup();
            all
        };
        let absorb_one = |sources: &Sources| {
            let is_logic = |&&source: &&Value| {
                matches!(function[source].op, Op::And | Op::Or | Op::Xor | Op::Not)
                    && self.can_fuse(source)
                    && self.as_rotation(source).is_none()
            };
            sources.iter().filter(is_logic).map(|&source| replacing(sources, source)).find(|all| all.len() <= 3)
        };
        let own = self.isa.has_avx512.then(|| replacing(&[], root));
        std::iter::successors(own, absorb_one).skip(1).take(MAX_ABSORBED).last()
    }

    fn truth_table(&self, value: Value, sources: &[Value]) -> u8 {
        if let Some(at) = sources.iter().position(|&source| source == value) {
            return SOURCE_TABLES[at];
        }
        let operand = |at: usize| self.truth_table(self.function.args(value)[at], sources);
        match self.function[value].op {
            Op::And => operand(0) & operand(1),
            Op::Or => operand(0) | operand(1),
            Op::Xor => operand(0) ^ operand(1),
            _ => !operand(0),
        }
    }

    pub(super) fn shift(&mut self, value: Value, kind: Shift, vex: Vex) -> Regs {
        let count = self.function.args(value)[1];
        let [a, counts] = self.operand_pair(value);
        if let Some(count) = self.function.constant(count) {
            return self.each_register(value, |s, at| s.shift_lanes(kind, a[at], count as u8 & 31));
        }
        let is_in_range = self.function.matches_constant(count, Op::And).is_some_and(|(_, bits)| bits < 32);
        let low_bits = self.splat_constant(31);
        self.each_register(value, |s, at| {
            let count = if is_in_range { counts[at] } else { s.binary(vex::VPAND, counts[at], low_bits) };
            s.binary(vex, a[at], count)
        })
    }
}
