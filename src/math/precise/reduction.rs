//! Range reduction by `pi/2` for angles of any size: Cody-Waite for moderate ones, Payne-Hanek beyond.

use super::double_word::{DoubleWord, PI};
use crate::ir::{Expr, Op, Type, from_f64, to_f64};
use std::f64::consts::FRAC_2_PI;

/// The third term of pi, after the two doubles of [`PI`].
const PI_REST: f64 = -2.9947698097183397e-33;

/// The bits of 2/pi, from 64 places before the point.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 20] = [
    0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// Splits a non-negative `x` into `turns * pi/2 + angle`. Only the low two bits of `turns` are sure to be right.
pub fn reduce_by_half_pi(x: Expr) -> [Expr; 2] {
    let turns = (x * FRAC_2_PI).round_even();
    let mut terms = [PI[0], PI[1], PI_REST].map(|term| term / 2.0);
    for at in 0..2 {
        let kept = to_f64(x.ty(), from_f64(x.ty(), terms[at]));
        terms[at + 1] += std::mem::replace(&mut terms[at], kept) - kept;
    }
    let angle = terms.into_iter().fold(x, |rest, term| rest.minus_product(turns, term));
    (x.gt(x.by_width(1e5, 1e9)) & x.is_finite()).when([turns.to_int(), angle], || {
        let [turns, angle] = payne_hanek(x.to_float_of(Type::F64), x.by_width(2, 5));
        [turns, angle.to_float_of(x.ty())]
    })
}

/// Payne-Hanek reduction: multiplies the significand by just those bits of 2/pi that matter modulo four. The first of
/// them lies within the table's first `2^levels` words.
fn payne_hanek(x: Expr, levels: u32) -> [Expr; 2] {
    let significand = x.bits() & ((1i64 << 52) - 1) | (1i64 << 52);
    let skipped = (x.apply(Op::High) >> 20) - (1023 + 52 + 2 - 64);
    let mut words: Vec<_> = TWO_OVER_PI.iter().map(|&word| significand.like(word as i64)).collect();
    for level in (0..levels).rev() {
        let moves = (skipped & (64 << level)).ne(0);
        let moved =
            |at: usize| words.get(at + (1 << level)).map_or(words[at], |&later| words[at].replace_if(moves, later));
        words = (0..3 + (1 << level)).map(moved).collect();
    }
    let shift = (skipped & 63).unary(Op::Uconvert, Type::I64);
    let [first, second, third] = [0, 1, 2].map(|at| words[at] << shift | words[at + 1] >> 1 >> !shift);

    let carried = significand.binary(Op::Umulhi, third);
    let low = significand * second + carried;
    let high = significand * first + significand.binary(Op::Umulhi, second);
    let high = high.replace_if(low.unsigned_lt(carried), high + 1);
    let turns = (high + (1i64 << 61)) >> 62;
    let rest = high - (turns << 62);

    let mut scale = 1.0 / f64::from(1 << 30);
    let mut fraction = DoubleWord::from(rest.apply(Op::High).to_float_of(Type::F64) * scale);
    for word in [rest.apply(Op::Low), low.apply(Op::High), low.apply(Op::Low)] {
        scale /= (1u64 << 32) as f64;
        fraction = fraction + word.unary(Op::UtoF, Type::F64) * scale;
    }
    [turns.apply(Op::Low), (fraction * PI.map(|term| term / 2.0)).rounded()]
}
