//! The trigonometric functions and their inverses, in radians and in multiples of pi.

use super::double_word::{DoubleWord, PI};
use super::reduction::reduce_by_half_pi;
use super::{alternating, inverse_factorial};
use crate::ir::Expr;
use std::f64::consts::FRAC_1_PI;

/// The sine and the cosine of `turns * pi/2 + angle`, where `|angle| <= pi/4`.
fn sincos_reduced([turns, angle]: [Expr; 2]) -> [Expr; 2] {
    let square = angle * angle;
    let odd = square.series(1..angle.by_width(5, 9), |n| alternating(n) * inverse_factorial(2 * n + 1));
    let even = square.series(0..angle.by_width(6, 9), |n| alternating(n) * inverse_factorial(2 * n));
    let odd = (angle * square).mul_add(odd, angle);
    [turns, turns + 1].map(|turns| {
        let value = (turns & 1).eq(0).select(odd, even);
        value.replace_if((turns & 2).ne(0), -value)
    })
}

pub(crate) fn sincos(x: Expr) -> [Expr; 2] {
    let [sine, cosine] = sincos_reduced(reduce_by_half_pi(x.abs()));
    [sine.times_sign_of(x), cosine]
}

pub(crate) fn tan(x: Expr) -> Expr {
    let [sine, cosine] = sincos(x);
    sine / cosine
}

/// The sine and the cosine of `pi * x`.
pub(crate) fn sincospi(x: Expr) -> [Expr; 2] {
    let within_turn = x.abs().minus_product((x.abs() * 0.5).floor(), 2.0);
    let turns = (within_turn * 2.0).round_even();
    let (rest, pi) = (within_turn.minus_product(turns, 0.5), DoubleWord::constant(x, PI));
    // Adding zero makes every zero positive, which gives the tangent the signs that OpenCL lists.
    let [sine, cosine] =
        sincos_reduced([turns.to_int(), rest.mul_add(pi.high, rest * pi.low)]).map(|value| value + 0.0);
    [sine.times_sign_of(x), cosine]
}

pub(crate) fn tanpi(x: Expr) -> Expr {
    let [sine, cosine] = sincospi(x);
    sine / cosine
}

/// The angle of the point `(x, |y|)`, as a multiple of `pi/4` and a remainder in radians.
fn octant<'c>(y: Expr<'c>, x: Expr<'c>) -> [Expr<'c>; 2] {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let (short, long) = (is_steep.select(run, rise), is_steep.select(rise, run));
    // Near the diagonal the angle is measured from `pi/4`, where `short - long` is exact (Sterbenz's lemma).
    let is_diagonal = (short * 2.0).gt(long) | short.is_infinite() & long.is_infinite();
    let scale = long.like(1.0).replace_if(long.gt(1e30), 0.5);
    let numerator = short.replace_if(is_diagonal, (short - long) * scale);
    let denominator = long.replace_if(is_diagonal, short.mul_add(scale, long * scale));
    let slope = (numerator / denominator).replace_if(short.eq(long), 0.0);
    let square = slope * slope;
    let series = square.series(1..x.by_width(12, 26), |n| alternating(n) / f64::from(2 * n + 1));
    let first = [x.like(0.0).replace_if(is_diagonal, 1.0), (slope * square).mul_add(series, slope)];
    [(is_steep, 2.0), (x.has_sign_bit(), 4.0)].into_iter().fold(first, |[eighths, angle], (is_mirrored, total)| {
        [eighths.replace_if(is_mirrored, total - eighths), angle.replace_if(is_mirrored, -angle)]
    })
}

pub(crate) fn atan2<'c>(y: Expr<'c>, x: Expr<'c>) -> Expr<'c> {
    let ([eighths, angle], eighth) = (octant(y, x), DoubleWord::constant(x, PI.map(|term| term / 4.0)));
    eighths.mul_add(eighth.high, eighths.mul_add(eighth.low, angle)).times_sign_of(y)
}

pub(crate) fn atan2pi<'c>(y: Expr<'c>, x: Expr<'c>) -> Expr<'c> {
    let [eighths, angle] = octant(y, x);
    angle.mul_add(FRAC_1_PI, eighths * 0.25).times_sign_of(y)
}

/// `sqrt(1 - x^2)`: the cosine of the angle whose sine is `x`, and vice versa.
pub(crate) fn sqrt_one_minus_square(x: Expr) -> Expr {
    x.like(1.0).minus_product(x, x).sqrt()
}
