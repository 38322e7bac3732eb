//! Upper bounds on 32-bit integers, which make bounds checks, comparisons and polls needless.

use super::divergence::{Divergence, Shape};
use crate::ir::{Function, Op, PerValue, Type, Value};

/// A loop that repeats no more often than this, and has no loop inside, ends soon enough without polling.
const SHORT_LOOP: u32 = 1 << 12;

pub(super) struct Ranges {
    /// The largest unsigned value in any lane.
    pub most: PerValue<u32>,
    /// Whether a loop is sure to end soon.
    pub is_short: PerValue<bool>,
    /// The result of a comparison that the bounds settle.
    pub outcome: PerValue<Option<bool>>,
}

impl Ranges {
    pub fn new(function: &Function, divergence: &Divergence, lanes: u32) -> Self {
        let (most, is_short) = (PerValue::new(function, u32::MAX), PerValue::new(function, false));
        let mut ranges = Self { most, is_short, outcome: PerValue::new(function, None) };
        // The loop that has had no branch yet: its first is one that every iteration passes.
        let mut entered = None;
        let mut last_loop = None;
        // The counters that a loop's test has bounded. The bound holds for what is defined after the test.
        let mut bounded: Vec<(Value, u32)> = Vec::new();
        for value in function.values() {
            let (inst, args) = (&function[value], function.args(value));
            match inst.op {
                Op::Loop => (entered, last_loop) = (Some(value), Some(value)),
                Op::Branch if let Some(construct) = entered.take() => {
                    if let Some((counter, most)) = tested_counter(function, divergence, construct, value) {
                        bounded.push((counter, most));
                        ranges.is_short[construct] = most < SHORT_LOOP;
                    }
                }
                Op::End if function[inst.label()].op == Op::Loop => {
                    ranges.is_short[inst.label()] &= last_loop == Some(inst.label());
                    bounded.pop_if(|&mut (counter, _)| counter > inst.label());
                }
                Op::Ult if function.constant(args[1]).is_some_and(|limit| limit > ranges.most[args[0]].into()) => {
                    ranges.outcome[value] = Some(true);
                }
                Op::Ule if function.constant(args[0]).is_some_and(|limit| limit > ranges.most[args[1]].into()) => {
                    ranges.outcome[value] = Some(false);
                }
                _ if inst.ty == Type::I32 => {
                    let most = |at: usize| {
                        let tested = bounded.iter().rfind(|&&(counter, _)| counter == args[at]);
                        tested.map_or(ranges.most[args[at]], |&(_, most)| most)
                    };
                    let count = || function.constant(args[1]).map(|count| count as u32 % 32);
                    ranges.most[value] = match inst.op {
                        Op::Const => Some(inst.imm as u32),
                        Op::Lane => (inst.imm as u32).checked_mul(lanes - 1),
                        Op::Iadd => most(0).checked_add(most(1)),
                        Op::Imul => most(0).checked_mul(most(1)),
                        Op::Shl => count().and_then(|count| most(0).checked_mul(1 << count)),
                        Op::Ushr => Some(most(0) >> count().unwrap_or(0)),
                        Op::And | Op::Umin => Some(most(0).min(most(1))),
                        Op::Or | Op::Xor => Some(u32::MAX.unbounded_shr((most(0) | most(1)).leading_zeros())),
                        Op::Udiv => function.constant(args[1]).and_then(|by| most(0).checked_div(by as u32)),
                        Op::Urem => function.constant(args[1]).and_then(|by| (by as u32).checked_sub(1)),
                        Op::Select => Some(most(1).max(most(2))),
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

/// If `branch` leaves the loop once a uniform counter has climbed to a constant: the counter and its largest value in
/// the rest of the body.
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
    let most = match op {
        Op::Ule | Op::Sle => (limit as u32).checked_sub(1)?,
        Op::Ult | Op::Slt => limit as u32,
        _ => return None,
    };
    let Shape::Affine { stride: 0, zeros } = divergence.shape(counter) else { return None };
    Some((counter, most & u32::MAX.unbounded_shl(zeros)))
}
