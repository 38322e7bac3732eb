//! The interpreter's register file: a row for each SSA value, with a column for each lane. Rows are assigned by linear
//! scan and reused after a value's last use, so that a long shader with a large workgroup needs little memory.

use crate::OutOfMemory;
use crate::fallible::TryGrow;
use tachylite::ir::{Function, Op, PerValue, Value};

#[derive(Default)]
pub(super) struct Registers {
    lanes: usize,
    /// The first cell of each value's row.
    starts: Vec<usize>,
    cells: Vec<u64>,
    in_transit: Vec<u64>,
}

impl Registers {
    /// Gives every value of `function` a row, and fills those of the constants.
    pub(super) fn prepare(&mut self, function: &Function, lanes: usize) -> Result<(), OutOfMemory> {
        let (rows, count) = assign_rows(function);
        self.lanes = lanes;
        self.starts.clear();
        self.starts.extend(function.values().map(|value| rows[value] * lanes));
        self.cells.try_resize(count * lanes, 0)?;
        for value in function.values() {
            if let Some(bits) = function.constant(value) {
                self.fill(value, |_, _| bits);
            }
        }
        Ok(())
    }

    pub(super) fn get(&self, value: Value, lane: usize) -> u64 {
        self.cells[self.starts[value.index()] + lane]
    }

    /// Computes a value in every lane, lowest first.
    pub(super) fn fill(&mut self, value: Value, mut compute: impl FnMut(&Self, usize) -> u64) {
        let start = self.starts[value.index()];
        for lane in 0..self.lanes {
            self.cells[start + lane] = compute(self, lane);
        }
    }

    /// Computes a value in every lane from that lane's operands. If `args` has fewer than `N`, the first fills the
    /// rest.
    pub(super) fn map<const N: usize>(
        &mut self,
        value: Value,
        args: &[Value],
        mut compute: impl FnMut(usize, [u64; N]) -> u64,
    ) {
        let starts: [usize; N] = std::array::from_fn(|at| self.starts[args.get(at).unwrap_or(&args[0]).index()]);
        self.fill(value, |registers, lane| compute(lane, starts.map(|start| registers.cells[start + lane])));
    }

    /// A parallel copy of `values` to `phis`, in the given lanes.
    pub(super) fn copy_to_phis(
        &mut self,
        values: &[Value],
        phis: impl Iterator<Item = Value> + Clone,
        lanes: impl Iterator<Item = usize>,
    ) {
        for lane in lanes {
            self.in_transit.clear();
            self.in_transit.extend(values.iter().map(|value| self.cells[self.starts[value.index()] + lane]));
            for (phi, &bits) in phis.clone().zip(&self.in_transit) {
                self.cells[self.starts[phi.index()] + lane] = bits;
            }
        }
    }
}

/// Each instruction's row, and the number of rows.
fn assign_rows(function: &Function) -> (PerValue<usize>, usize) {
    let last_uses = last_uses(function);
    let mut by_last_use: Vec<Value> = function.values().collect();
    by_last_use.sort_by_key(|&value| last_uses[value]);
    let mut dying = by_last_use.into_iter().peekable();
    let (mut rows, mut count, mut free) = (PerValue::new(function, 0), 0, Vec::new());
    let mut assign = |rows: &mut PerValue<usize>, free: &mut Vec<usize>, value| {
        rows[value] = free.pop().unwrap_or(count);
        count = count.max(rows[value] + 1);
    };
    // Constants are set once, before anything runs.
    for value in function.values().filter(|&value| function[value].op == Op::Const) {
        assign(&mut rows, &mut free, value);
    }
    for value in function.values() {
        if matches!(function[value].op, Op::Block | Op::Loop) {
            function.phis(value).for_each(|phi| assign(&mut rows, &mut free, phi));
        }
        if !matches!(function[value].op, Op::Const | Op::Phi) {
            assign(&mut rows, &mut free, value);
        }
        while let Some(dead) = dying.next_if(|&each| last_uses[each] == value) {
            free.push(rows[dead]);
        }
    }
    (rows, count)
}

/// The last instruction at which each value is live.
fn last_uses(function: &Function) -> PerValue<Value> {
    let mut last = PerValue::new(function, Value(0));
    let mut loops: Vec<Value> = Vec::new();
    for value in function.values() {
        let inst = &function[value];
        last[value] = if inst.op == Op::Const { function.end() } else { value };
        for &arg in function.args(value) {
            // A value that is defined outside a loop and used inside it stays live until the loop's end.
            let outermost = loops.get(loops.partition_point(|&opener| opener < arg));
            last[arg] = last[arg].max(outermost.map_or(value, |&opener| function[opener].label()));
        }
        match inst.op {
            Op::Loop => loops.push(value),
            Op::End if loops.last() == Some(&inst.label()) => {
                function.phis(inst.label()).for_each(|phi| last[phi] = value);
                loops.pop();
            }
            _ => {}
        }
    }
    last
}
