//! Live intervals, use positions and register pressure for the virtual registers.
//!
//! Control flow is structured and values leave a construct only as label parameters, so a register's live range is one
//! interval: from its definition to its last use, or to the end of the outermost loop that uses it but does not define
//! it.

use crate::backend::machine::{InstKind, MachineFunction};
use crate::backend::operands::{MachineOp, Reg};
use crate::target::RegClass;

pub(super) struct Liveness {
    /// The position of each register's definition, which is an index of an instruction; zero for a constant.
    pub start: Vec<u32>,
    /// The position at which each register's interval ends.
    pub end: Vec<u32>,
    /// For each label, the position of the first and of the last branch to it.
    pub edges_span: Vec<(u32, u32)>,
    /// The label parameter that a register is passed to, if any.
    pub passed_to: Vec<Reg>,
    /// The positions of all uses, by register and then in order.
    pub uses: Vec<u32>,
    /// Where each register's uses start in `uses`. A final entry ends the last register's.
    pub first_use: Vec<u32>,
    /// For each position and class, how many registers that are not constants are live after it.
    pub pressure: Vec<[u32; RegClass::ALL.len()]>,
}

impl Liveness {
    pub fn new<O: MachineOp>(code: &MachineFunction<O>) -> Self {
        let count = code.regs.len();
        let mut live = Self {
            start: vec![0; count],
            end: vec![0; count],
            edges_span: vec![(u32::MAX, 0); code.labels.len()],
            passed_to: vec![Reg::NONE; count],
            uses: Vec::new(),
            first_use: vec![0; count + 1],
            pressure: Vec::new(),
        };
        for (position, inst) in (0..).zip(&code.insts) {
            code.for_each_use(inst, |reg| live.first_use[reg.index() + 1] += 1);
            if let Some(edge) = inst.edge() {
                let label = code.destination(edge);
                let span = &mut live.edges_span[label as usize];
                *span = (span.0.min(position), position);
                for (&arg, &param) in code.args(edge).iter().zip(code.params(label)) {
                    // The last edge wins. That is the back edge if there is one, where a copy would cost most.
                    live.passed_to[arg.index()] = param;
                }
            }
        }
        (0..count).for_each(|reg| live.first_use[reg + 1] += live.first_use[reg]);
        live.find_intervals(code);
        live.count_pressure(code);
        live
    }

    fn find_intervals<O: MachineOp>(&mut self, code: &MachineFunction<O>) {
        self.uses = vec![0; self.first_use[code.regs.len()] as usize];
        let mut next_use = self.first_use.clone();
        // The positions of the label and the back edge of each open loop, outermost first.
        let mut loops: Vec<(u32, u32)> = Vec::new();
        for (position, inst) in (0..).zip(&code.insts) {
            while loops.pop_if(|&mut (_, end)| end < position).is_some() {}
            code.for_each_use(inst, |reg| {
                self.uses[next_use[reg.index()] as usize] = position;
                next_use[reg.index()] += 1;
                // The first of the open loops that began after the definition.
                let entered = loops.partition_point(|&(start, _)| start <= self.start[reg.index()]);
                // Past the back edge, so that the value is still there for the next iteration.
                let end = loops.get(entered).map_or(position, |&(_, end)| end + 1);
                self.end[reg.index()] = self.end[reg.index()].max(end);
            });
            code.for_each_def(inst, |reg| (self.start[reg.index()], self.end[reg.index()]) = (position, position));
            if let InstKind::Label(label) = inst.kind
                && code.is_loop(label)
            {
                loops.push((position, self.edges_span[label as usize].1));
            }
        }
    }

    fn count_pressure<O: MachineOp>(&mut self, code: &MachineFunction<O>) {
        // First the change at each position, and then the running sum.
        self.pressure = vec![[0; RegClass::ALL.len()]; code.insts.len() + 1];
        for reg in (0..code.regs.len() as u32).map(Reg).filter(|&reg| !code.is_constant(reg)) {
            let class = code.class(reg) as usize;
            for (position, change) in [(self.start[reg.index()], 1), (self.end[reg.index()], -1)] {
                let count = &mut self.pressure[position as usize][class];
                *count = count.wrapping_add_signed(change);
            }
        }
        let mut live = [0u32; RegClass::ALL.len()];
        for counts in &mut self.pressure {
            for class in 0..live.len() {
                live[class] = live[class].wrapping_add(counts[class]);
            }
            *counts = live;
        }
    }
}
