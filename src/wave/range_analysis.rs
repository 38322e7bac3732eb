//! Range analysis: unsigned upper bounds on 32-bit integers, in one forward pass. They remove bounds checks,
//! comparisons and polls for cancellation.

use super::divergence::{Divergence, VectorShape};
use crate::ir::{Function, Op, PerValue, Type, Value};

/// An innermost loop with fewer iterations than this ends soon enough without polling.
const MAX_SHORT_LOOP: u32 = 1 << 12;

pub(super) struct RangeAnalysis {
    /// The maximum unsigned value in any lane.
    pub upper_bound: PerValue<u32>,
    /// Whether a loop is sure to end soon.
    pub is_short: PerValue<bool>,
    /// The result of each comparison that the bounds decide.
    pub outcome: PerValue<Option<bool>>,
}

impl RangeAnalysis {
    pub fn new(function: &Function, divergence: &Divergence, lanes: u32) -> Self {
        let (upper_bound, is_short) = (PerValue::new(function, u32::MAX), PerValue::new(function, false));
        let mut ranges = Self { upper_bound, is_short, outcome: PerValue::new(function, None) };
        // The loop whose first branch is still to come. Every iteration reaches that branch, so it can bound a counter.
        let mut entered = None;
        let mut last_loop = None;
        // The counters that a loop's test has bounded. The bound holds for what is defined after the test.
        let mut bounded: Vec<(Value, u32)> = Vec::new();
        for value in function.values() {
            let (inst, args) = (&function[value], function.args(value));
            match inst.op {
                Op::Loop => (entered, last_loop) = (Some(value), Some(value)),
                Op::Branch if let Some(construct) = entered.take() => {
                    if let Some((counter, upper_bound)) = tested_counter(function, divergence, construct, value) {
                        bounded.push((counter, upper_bound));
                        ranges.is_short[construct] = upper_bound < MAX_SHORT_LOOP;
                    }
                }
                Op::End if function[inst.label()].op == Op::Loop => {
                    ranges.is_short[inst.label()] &= last_loop == Some(inst.label());
                    bounded.pop_if(|&mut (counter, _)| counter > inst.label());
                }
                Op::Ult
                    if function.constant(args[1]).is_some_and(|limit| limit > ranges.upper_bound[args[0]].into()) =>
                {
                    ranges.outcome[value] = Some(true);
                }
                Op::Ule
                    if function.constant(args[0]).is_some_and(|limit| limit > ranges.upper_bound[args[1]].into()) =>
                {
                    ranges.outcome[value] = Some(false);
                }
                _ if inst.ty == Type::I32 => {
                    let upper_bound = |at: usize| {
                        let tested = bounded.iter().rfind(|&&(counter, _)| counter == args[at]);
                        tested.map_or(ranges.upper_bound[args[at]], |&(_, upper_bound)| upper_bound)
                    };
                    let count = || function.constant(args[1]).map(|count| count as u32 % 32);
                    ranges.upper_bound[value] = match inst.op {
                        Op::Const => Some(inst.imm as u32),
                        Op::Lane => (inst.imm as u32).checked_mul(lanes - 1),
                        Op::Iadd => upper_bound(0).checked_add(upper_bound(1)),
                        Op::Imul => upper_bound(0).checked_mul(upper_bound(1)),
                        Op::Shl => count().and_then(|count| upper_bound(0).checked_mul(1 << count)),
                        Op::Ushr => Some(upper_bound(0) >> count().unwrap_or(0)),
                        Op::And | Op::Umin => Some(upper_bound(0).min(upper_bound(1))),
                        Op::Or | Op::Xor => {
                            Some(u32::MAX.unbounded_shr((upper_bound(0) | upper_bound(1)).leading_zeros()))
                        }
                        Op::Udiv => function.constant(args[1]).and_then(|by| upper_bound(0).checked_div(by as u32)),
                        Op::Urem => function.constant(args[1]).and_then(|by| (by as u32).checked_sub(1)),
                        Op::Select => Some(upper_bound(1).max(upper_bound(2))),
                        Op::LoadAt => Some(u32::MAX >> (32 - 8 * inst.access().bytes)),
                        _ => None,
                    }
                    .unwrap_or(u32::MAX);
                }
                _ => {}
            }
        }
        ranges
    }
}

/// If `branch` leaves the loop once a uniform induction variable has climbed to a constant: that variable, and its
/// maximum in the rest of the body.
fn tested_counter(
    function: &Function,
    divergence: &Divergence,
    construct: Value,
    branch: Value,
) -> Option<(Value, u32)> {
    let condition = function.args(branch)[0];
    let op = function[condition].op;
    let [limit, counter] = function.matches(condition, op).filter(|_| function[branch].label() < construct)?;
    let at = function.phis(construct).position(|phi| phi == counter)?;
    let (stepped, step) = function.matches_constant(function.args(function.back_edge(construct)?)[at + 1], Op::Iadd)?;
    let (first, limit) = (function.constant(function.args(construct)[at])?, function.constant(limit)?);
    // Small enough that signed and unsigned agree, and that nothing wraps.
    if stepped != counter || step == 0 || first.max(limit).max(step) >= 1 << 30 {
        return None;
    }
    let upper_bound = match op {
        Op::Ule | Op::Sle => (limit as u32).checked_sub(1)?,
        Op::Ult | Op::Slt => limit as u32,
        _ => return None,
    };
    let VectorShape::Affine { stride: 0, align_log2 } = divergence.shape(counter) else { return None };
    Some((counter, upper_bound & u32::MAX.unbounded_shl(align_log2)))
}
