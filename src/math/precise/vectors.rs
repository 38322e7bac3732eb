//! Vector length and normalisation, scaled so that no intermediate result overflows or underflows.

use crate::ir::Expr;

/// Whether `test` holds for some component.
fn any<'c>(vector: &[Expr<'c>], test: impl Fn(Expr<'c>) -> Expr<'c>) -> Expr<'c> {
    vector[1..].iter().fold(test(vector[0]), |found, &x| found | test(x))
}

pub(crate) fn square_sum<'c>(vector: &[Expr<'c>]) -> Expr<'c> {
    vector[1..].iter().fold(vector[0] * vector[0], |sum, &x| x.mul_add(x, sum))
}

/// The vector times a power of two that keeps its squares in range, and the inverse of that power.
fn scaled<'c>(vector: &[Expr<'c>]) -> (Vec<Expr<'c>>, Expr<'c>) {
    let rough = square_sum(vector);
    let (bound, factor) =
        rough.by_width((1e30, f64::from_bits((1023 + 90) << 52)), (1e270, f64::from_bits((1023 + 600) << 52)));
    let power = |up: f64| rough.like(1.0).replace_if(rough.gt(bound), 1.0 / up).replace_if(rough.lt(1.0 / bound), up);
    (vector.iter().map(|&x| x * power(factor)).collect(), power(1.0 / factor))
}

pub(crate) fn length<'c>(vector: &[Expr<'c>]) -> Expr<'c> {
    let (scaled, inverse) = scaled(vector);
    (square_sum(&scaled).sqrt() * inverse).replace_if(any(vector, Expr::is_infinite), f64::INFINITY)
}

/// As OpenCL defines it: a zero vector is unchanged, and if any component is infinite, the infinite ones count as one
/// and the others as zero.
pub(crate) fn normalize<'c>(vector: &[Expr<'c>]) -> Vec<Expr<'c>> {
    let is_infinite = any(vector, Expr::is_infinite);
    let tamed =
        |&x: &Expr<'c>| x.replace_if(is_infinite, (x * 0.0).replace_if(x.is_infinite(), x.like(1.0).times_sign_of(x)));
    fast_normalize(&scaled(&vector.iter().map(tamed).collect::<Vec<_>>()).0)
}

/// [`normalize`] of a vector whose squares are in range.
pub(crate) fn fast_normalize<'c>(vector: &[Expr<'c>]) -> Vec<Expr<'c>> {
    let length = square_sum(vector).sqrt();
    let factor = (1.0 / length).replace_if(length.eq(0.0), 1.0);
    vector.iter().map(|&x| x * factor).collect()
}
