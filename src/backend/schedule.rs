//! Instruction scheduling: a bottom-up list scheduler, which runs on each basic block before register allocation.
//!
//! The cores reorder instructions themselves, but only within a window that a long chain of dependent ones soon fills.
//! So the order stays as it was, except that an instruction whose user would wait for it makes way for independent
//! work. That interleaves chains, and the registers of a wide wave, until registers run short. Then the instruction
//! that frees the most goes first, which finishes one chain before it starts the next.
//!
//! Scheduling from the bottom up places a value just before its first use, however early it was computed.

use super::machine::{InstKind, MachineFunction, MachineInst, Operand};
use super::operands::{MachineOp, MemoryEffect, Reg};
use crate::ir::{FenceOrder, Function, Op};
use crate::target::{RegClass, Target};

/// How many of the ready instructions are considered for each place. This bounds the time of scheduling.
const WINDOW: usize = 12;
/// The instructions that a core starts in a cycle.
const ISSUE_WIDTH: u32 = 3;
/// The registers of each class that are left for constants and for values from outside the loop.
const RESERVED: i32 = 2;

type PerClass<T> = [T; RegClass::ALL.len()];

/// An instruction of the block, in the dependence graph. Times count issue slots back from the block's end.
#[derive(Clone, Copy)]
struct Node {
    /// How many of the instructions that must follow it have not been placed.
    unplaced_successors: u32,
    /// The earliest time at which no user has to wait for it.
    ready_at: u32,
    latency: u32,
    memory: MemoryEffect,
    /// The last instruction before it that writes memory.
    last_write: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct Value {
    /// The position of its definition, before scheduling.
    position: u32,
    /// How many loops lie around its definition. It is `None` for a constant.
    depth: Option<u32>,
    is_live: bool,
}

struct Scheduler<'a, O> {
    code: &'a MachineFunction<O>,
    registers: PerClass<i32>,
    keeps_load_order: bool,
    values: Vec<Value>,
    /// For the function and each loop around the current position, how many of the values that it defines are live.
    live: Vec<PerClass<i32>>,
    /// The position of the block's first instruction, and how many of the block's values are live.
    start: u32,
    live_in_block: PerClass<i32>,
    nodes: Vec<Node>,
    /// The instructions whose successors are all placed, each after its priority. The highest comes last.
    ready: Vec<(u32, u32)>,
    /// The positions of the instructions so far, from the function's end.
    order: Vec<u32>,
}

/// Whether another thread could tell in which order wave code makes its loads: it has volatile or atomic loads, or a
/// fence for other workgroups. The machine IR does not show that, since x86 needs no instruction for either.
pub(super) fn is_load_order_visible(function: &Function) -> bool {
    function.values().map(|value| &function[value]).any(|inst| match inst.op {
        Op::Fence => inst.fence_order() != FenceOrder::Workgroup,
        Op::LoadLanes | Op::Gather => inst.access().volatile,
        _ => false,
    })
}

pub(super) fn schedule<O: MachineOp>(code: &mut MachineFunction<O>, target: &Target, keeps_load_order: bool) {
    let (values, depths) = definitions(code);
    let mut scheduler = Scheduler {
        code,
        registers: RegClass::ALL.map(|class| target.allocatable.count(class) as i32),
        keeps_load_order,
        values,
        live: vec![PerClass::default(); depths.iter().max().map_or(0, |&depth| depth as usize + 1)],
        start: 0,
        live_in_block: PerClass::default(),
        nodes: Vec::new(),
        ready: Vec::new(),
        order: Vec::with_capacity(code.insts.len()),
    };
    let mut end = code.insts.len();
    while end > 0 {
        let start = code.insts[..end].iter().rposition(is_boundary).map_or(0, |boundary| boundary + 1);
        if start < end {
            scheduler.schedule_block(start as u32, end as u32, depths[start]);
        }
        end = start.saturating_sub(1);
        if start > 0 {
            scheduler.place(end as u32);
        }
    }
    code.insts = scheduler.order.iter().rev().map(|&position| code.insts[position as usize].clone()).collect();
}

/// Whether nothing may move across an instruction. Nothing should across a call, which would have to spill it.
fn is_boundary<O: MachineOp>(inst: &MachineInst<O>) -> bool {
    !matches!(inst.kind, InstKind::Op(op) if !op.effects().is_call)
}

/// Where each value is defined, and how many loops lie around each instruction.
fn definitions<O: MachineOp>(code: &MachineFunction<O>) -> (Vec<Value>, Vec<u32>) {
    let (mut values, mut loops) = (vec![Value::default(); code.regs.len()], Vec::new());
    let depth_of = |(position, inst): (u32, &MachineInst<O>)| {
        match inst.kind {
            InstKind::Label(label) if code.is_loop(label) => loops.push(label),
            InstKind::Jump { edge } => _ = loops.pop_if(|&mut label| label == code.destination(edge)),
            _ => {}
        }
        let depth = loops.len() as u32;
        code.for_each_def(inst, |reg| values[reg.index()] = Value { position, depth: Some(depth), is_live: false });
        depth
    };
    let depths = (0..).zip(&code.insts).map(depth_of).collect();
    (values, depths)
}

impl<O: MachineOp> Scheduler<'_, O> {
    fn schedule_block(&mut self, start: u32, end: u32, depth: u32) {
        self.build_graph(start, end);
        let mut now = 0;
        while !self.ready.is_empty() {
            let is_short = RegClass::ALL.map(|class| self.is_short_of(class, depth));
            let cost = |&(_, node): &(u32, u32)| {
                let growth = if is_short.contains(&true) { self.growth(node, depth, is_short) } else { 0 };
                (growth, self.nodes[node as usize].ready_at.saturating_sub(now))
            };
            // While there are registers to spare, nothing beats an instruction that need not wait.
            let mut window = self.ready.iter().map(cost).enumerate().rev().take(WINDOW);
            let mut best = window.next().expect("an instruction is ready");
            while (best.1 != (0, 0) || is_short.contains(&true))
                && let Some(next) = window.next()
            {
                best = std::cmp::min_by_key(best, next, |&(_, cost)| cost);
            }
            let (at, (_, stall)) = best;
            let (priority, node) = self.ready.remove(at);
            now += stall + 1;
            self.place(start + node);
            self.release_predecessors(node, priority, now, depth);
        }
    }

    fn build_graph(&mut self, start: u32, end: u32) {
        let code = self.code;
        (self.start, self.live_in_block) = (start, PerClass::default());
        self.nodes.clear();
        let mut last_write = None;
        for (node, inst) in (0..).zip(&code.insts[start as usize..end as usize]) {
            let InstKind::Op(op) = inst.kind else { unreachable!("a block holds only operations") };
            let (memory, latency) = (op.effects().memory, ISSUE_WIDTH * u32::from(op.effects().latency));
            let memory =
                if self.keeps_load_order && memory == MemoryEffect::Reads { MemoryEffect::Ordered } else { memory };
            self.nodes.push(Node { unplaced_successors: 0, ready_at: 0, latency, memory, last_write });
            self.for_each_predecessor(node, |scheduler, before, _| {
                scheduler.nodes[before as usize].unplaced_successors += 1
            });
            code.for_each_def(inst, |reg| {
                self.live_in_block[code.class(reg) as usize] += i32::from(self.values[reg.index()].is_live)
            });
            if memory > MemoryEffect::Reads {
                last_write = Some(node);
            }
        }
        let roots = (0..).zip(&self.nodes).filter(|(_, node)| node.unplaced_successors == 0);
        self.ready.extend(roots.map(|(node, _)| (node, node)));
    }

    /// Visits the nodes that must come before one, each with whether it supplies an operand. Loads keep their order
    /// only with stores.
    fn for_each_predecessor(&mut self, node: u32, mut visit: impl FnMut(&mut Self, u32, bool)) {
        let (code, Node { memory, last_write, .. }) = (self.code, self.nodes[node as usize]);
        code.for_each_use(&code.insts[(self.start + node) as usize], |reg| {
            if self.is_in_block(reg) {
                visit(self, self.values[reg.index()].position - self.start, true);
            }
        });
        if let Some(write) = last_write.filter(|_| memory != MemoryEffect::None) {
            visit(self, write, false);
        }
        if memory > MemoryEffect::Reads {
            for read in last_write.map_or(0, |write| write + 1)..node {
                if self.nodes[read as usize].memory == MemoryEffect::Reads {
                    visit(self, read, false);
                }
            }
        }
    }

    /// Makes ready the nodes that waited only for `node`, which has just been placed.
    fn release_predecessors(&mut self, node: u32, priority: u32, now: u32, depth: u32) {
        self.for_each_predecessor(node, |scheduler, before, is_operand| {
            let waiting = &mut scheduler.nodes[before as usize];
            if is_operand {
                waiting.ready_at = waiting.ready_at.max(now + waiting.latency - 1);
            }
            waiting.unplaced_successors -= 1;
            if waiting.unplaced_successors == 0 {
                // One that frees registers sinks to here, whatever its place was.
                let sinks = scheduler.growth(before, depth, [true; _]) < 0;
                let entry = (if sinks { priority.max(before) } else { before }, before);
                let at = scheduler.ready.partition_point(|&other| other < entry);
                scheduler.ready.insert(at, entry);
            }
        });
    }

    /// Whether a value that the block uses is defined in it.
    fn is_in_block(&self, reg: Reg) -> bool {
        let value = self.values[reg.index()];
        value.depth.is_some() && value.position >= self.start
    }

    /// Whether one more live value would be spilled. Where that is bound to happen, the values from other blocks are
    /// the ones to go, so the block's own may always have half of the registers.
    fn is_short_of(&self, class: RegClass, depth: u32) -> bool {
        let (registers, live) = (self.registers[class as usize], self.live[depth as usize][class as usize]);
        registers > 0 && live >= registers - RESERVED && 2 * self.live_in_block[class as usize] >= registers
    }

    /// How many more of the loop's own values would be live above a node than below it, in the classes that count.
    fn growth(&self, node: u32, depth: u32, counts: PerClass<bool>) -> i32 {
        let operands = self.code.operands(&self.code.insts[(self.start + node) as usize]);
        let change = |(at, operand): (usize, &Operand)| {
            let value = self.values[operand.reg.index()];
            match operand.role.is_def() {
                _ if value.depth != Some(depth) || !counts[self.code.class(operand.reg) as usize] => 0,
                true => -i32::from(value.is_live),
                false => i32::from(!value.is_live && operands[..at].iter().all(|earlier| earlier.reg != operand.reg)),
            }
        };
        operands.iter().enumerate().map(change).sum()
    }

    /// Puts an instruction above those placed so far: its results are no longer live, and its sources are.
    fn place(&mut self, position: u32) {
        let (code, inst) = (self.code, &self.code.insts[position as usize]);
        self.order.push(position);
        code.for_each_def(inst, |reg| self.set_live(reg, false));
        code.for_each_use(inst, |reg| self.set_live(reg, true));
    }

    fn set_live(&mut self, reg: Reg, is_live: bool) {
        let (class, is_in_block) = (self.code.class(reg) as usize, self.is_in_block(reg));
        let value = &mut self.values[reg.index()];
        let change = i32::from(is_live) - i32::from(std::mem::replace(&mut value.is_live, is_live));
        if let Some(depth) = value.depth {
            self.live[depth as usize][class] += change;
            self.live_in_block[class] += change * i32::from(is_in_block);
        }
    }
}
