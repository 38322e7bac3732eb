//! The circular functions and their inverses, in radians and in half turns.

use super::reduction::quarter_turns;
use super::twofold::{PI, Twofold};
use super::{Number, alternating, inverse_factorial};
use std::f64::consts::FRAC_1_PI;

/// The sine and the cosine of some quarter turns plus at most an eighth of one.
fn turned([turns, angle]: [Number; 2]) -> [Number; 2] {
    let square = angle * angle;
    let odd = square.series(1..angle.by_width(5, 9), |n| alternating(n) * inverse_factorial(2 * n + 1));
    let even = square.series(0..angle.by_width(6, 9), |n| alternating(n) * inverse_factorial(2 * n));
    let odd = (angle * square).mul_add(odd, angle);
    [turns, turns + 1].map(|turns| {
        let value = (turns & 1).eq(0).select(odd, even);
        value.unless((turns & 2).ne(0), -value)
    })
}

pub(crate) fn sincos(x: Number) -> [Number; 2] {
    let [sine, cosine] = turned(quarter_turns(x.abs()));
    [sine.times_sign_of(x), cosine]
}

pub(crate) fn tan(x: Number) -> Number {
    let [sine, cosine] = sincos(x);
    sine / cosine
}

/// The sine and the cosine of `x` half turns.
pub(crate) fn sincospi(x: Number) -> [Number; 2] {
    let within_turn = x.abs().minus_product((x.abs() * 0.5).floor(), 2.0);
    let turns = (within_turn * 2.0).round_even();
    let (rest, pi) = (within_turn.minus_product(turns, 0.5), Twofold::constant(x, PI));
    // Adding zero makes every zero positive, which gives the tangent the signs that OpenCL lists.
    let [sine, cosine] = turned([turns.to_int(), rest.mul_add(pi.high, rest * pi.low)]).map(|value| value + 0.0);
    [sine.times_sign_of(x), cosine]
}

pub(crate) fn tanpi(x: Number) -> Number {
    let [sine, cosine] = sincospi(x);
    sine / cosine
}

/// The angle of the point `(x, |y|)`, as whole eighths of a turn and radians.
fn octant<'c>(y: Number<'c>, x: Number<'c>) -> [Number<'c>; 2] {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let (short, long) = (is_steep.select(run, rise), is_steep.select(rise, run));
    // Nearer to the diagonal, the angle is measured from that. The difference is then exact.
    let is_diagonal = (short * 2.0).gt(long) | short.is_infinite() & long.is_infinite();
    let scale = long.like(1.0).unless(long.gt(1e30), 0.5);
    let numerator = short.unless(is_diagonal, (short - long) * scale);
    let denominator = long.unless(is_diagonal, short.mul_add(scale, long * scale));
    let slope = (numerator / denominator).unless(short.eq(long), 0.0);
    let square = slope * slope;
    let series = square.series(1..x.by_width(12, 26), |n| alternating(n) / f64::from(2 * n + 1));
    let first = [x.like(0.0).unless(is_diagonal, 1.0), (slope * square).mul_add(series, slope)];
    [(is_steep, 2.0), (x.has_sign_bit(), 4.0)].into_iter().fold(first, |[eighths, angle], (is_mirrored, total)| {
        [eighths.unless(is_mirrored, total - eighths), angle.unless(is_mirrored, -angle)]
    })
}

pub(crate) fn atan2<'c>(y: Number<'c>, x: Number<'c>) -> Number<'c> {
    let ([eighths, angle], eighth) = (octant(y, x), Twofold::constant(x, PI.map(|term| term / 4.0)));
    eighths.mul_add(eighth.high, eighths.mul_add(eighth.low, angle)).times_sign_of(y)
}

pub(crate) fn atan2pi<'c>(y: Number<'c>, x: Number<'c>) -> Number<'c> {
    let [eighths, angle] = octant(y, x);
    angle.mul_add(FRAC_1_PI, eighths * 0.25).times_sign_of(y)
}

/// The cosine of the angle whose sine is `x`, or the other way round.
pub(crate) fn other_leg(x: Number) -> Number {
    x.like(1.0).minus_product(x, x).sqrt()
}
