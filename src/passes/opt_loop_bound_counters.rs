//! Removes the exit test of a 64-bit loop counter that would take centuries to reach zero.
//!
//! WebGPU's shader compilers give each loop such a counter, in two words, so that no loop is formally infinite. Left
//! in, it takes two registers, and hides the loop's real trip count from unrolling.

use crate::ir::{Function, Op, OptLevel, Type, Value, Values, rewrite};
use rustc_hash::{FxHashMap, FxHashSet};

/// With a high word of at least this, a counter takes 2^63 steps to run out.
const MIN_HIGH_WORD: u64 = 1 << 31;
/// The search visits two pairs of values for each construct that carries the counter. This cap keeps the pass linear.
const MAX_VISITED: usize = 128;

/// The high and the low word of a counter.
type CounterWords = [Value; 2];

/// Returns `None` if there is no such test.
pub(crate) fn opt_loop_bound_counters(function: &Function) -> Option<Function> {
    let is_zero = |test: Value| function.matches_constant(test, Op::Ieq).filter(|it| it.1 == 0).map(|it| it.0);
    let words = |value: Value| {
        let [first, second] = function.matches(value, Op::And).filter(|_| function[value].ty == Type::Bool)?;
        Some((value, [is_zero(first)?, is_zero(second)?]))
    };
    let tests = Vec::from_iter(function.values().filter_map(words));
    tests.first()?;
    let counters = Counters::new(function);
    let never_holds =
        |&(_, [a, b]): &(Value, CounterWords)| counters.stays_large([a, b]) || counters.stays_large([b, a]);
    let dropped: FxHashSet<Value> = tests.into_iter().filter(never_holds).map(|(test, _)| test).collect();
    (!dropped.is_empty()).then(|| {
        rewrite(function, OptLevel::Fold, |rewriter, value| dropped.contains(&value).then(|| rewriter.b.bool(false)))
    })
}

struct Counters<'a> {
    function: &'a Function,
    /// For each `phi`, its construct and its incoming values, edge by edge.
    phis: FxHashMap<Value, (Value, Values)>,
}

impl<'a> Counters<'a> {
    fn new(function: &'a Function) -> Self {
        let mut phis: FxHashMap<Value, (Value, Values)> = FxHashMap::default();
        for (construct, passed) in function.values().filter_map(|value| function.edge(value)) {
            for (phi, &arg) in function.phis(construct).zip(passed) {
                phis.entry(phi).or_insert_with(|| (construct, Values::new())).1.push(arg);
            }
        }
        Self { function, phis }
    }

    /// Whether on every path the counter starts as a large constant and is only decremented by one.
    fn stays_large(&self, counter: CounterWords) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![counter]);
        while let Some(counter @ [high, low]) = pending.pop() {
            let is_large = self.function.constant(high).is_some_and(|bits| bits >= MIN_HIGH_WORD);
            if self.function[low].ty != Type::I32 || seen.len() > MAX_VISITED {
                return false;
            }
            match (self.phis.get(&high), self.phis.get(&low)) {
                _ if is_large || !seen.insert(counter) => {}
                (Some((construct, highs)), Some((same, lows))) if construct == same => {
                    pending.extend(highs.iter().zip(lows).map(|(&high, &low)| [high, low]));
                }
                _ if let Some(earlier) = self.before_decrement(counter) => pending.push(earlier),
                _ => return false,
            }
        }
        true
    }

    /// If these words are the result of a 64-bit decrement: the words before it.
    fn before_decrement(&self, [high, low]: CounterWords) -> Option<CounterWords> {
        let function = self.function;
        let (earlier_low, 1) = function.matches_constant(low, Op::Isub)? else { return None };
        let [earlier_high, borrow] = function.matches(high, Op::Isub)?;
        let [wraps, one, zero] = function.matches(borrow, Op::Select)?;
        let is_borrow = [one, zero].map(|arm| function.constant(arm)) == [Some(1), Some(0)]
            && [(earlier_low, 0), (low, u32::MAX.into())].contains(&function.matches_constant(wraps, Op::Ieq)?);
        is_borrow.then_some([earlier_high, earlier_low])
    }
}
