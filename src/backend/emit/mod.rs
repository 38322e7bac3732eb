//! Walks allocated code in the order of its layout, and has the target encode each piece: the prologue, the body and
//! the epilogue, and then the code that rarely runs.

mod layout;
mod parallel_copy;

use super::allocate::{Move, RegAllocation, Step};
use super::machine::{InstKind, MachineFunction, MachineInst};
use super::operands::{Location, MachineOp};
use crate::target::RegClass;
use layout::Layout;
use std::ops::Range;

pub(super) use parallel_copy::sequentialize;

/// An operation whose operands have locations.
pub(super) type Allocated<O> = <O as MachineOp>::With<Location>;

/// A target's half of emission. Each method appends to the code.
pub(super) trait Encoder {
    type Op: MachineOp;
    /// A position in the code, which may be jumped to before it is bound.
    type Label: Copy;
    /// What is needed to encode an operation's slow path later.
    type SlowPath;
    type Output;

    fn new_label(&mut self) -> Self::Label;
    fn bind(&mut self, label: Self::Label, is_loop: bool);
    /// Saves the callee-saved registers, and sets the frame register.
    fn prologue(&mut self);
    fn epilogue(&mut self);
    /// Jumps to the epilogue.
    fn exit(&mut self);
    /// A jump that is `cold` returns from out-of-line code, and is not worth aligning.
    fn jump(&mut self, to: Self::Label, is_cold: bool);
    /// Jumps if the outcome of `test` is `taken_if`.
    fn branch(&mut self, test: Allocated<Self::Op>, taken_if: bool, to: Self::Label);
    /// A move between any two locations, which disturbs no allocatable register and no other slot.
    fn copy(&mut self, class: RegClass, to: Location, from: Location);
    /// Encodes an operation, but for the slow path that it may return.
    fn op(&mut self, op: Allocated<Self::Op>) -> Option<Self::SlowPath>;
    fn slow_path(&mut self, path: Self::SlowPath);
    fn finish(self) -> Self::Output;
}

/// Rarely run code that is emitted after the body.
enum OutOfLine<E: Encoder> {
    SlowPath(E::SlowPath),
    /// The copies of a branch's edge, and then a jump to its label.
    Edge {
        entry: E::Label,
        edge: u32,
    },
    /// Steps that end by leaving a loop.
    LoopExit {
        entry: E::Label,
        steps: Range<usize>,
    },
}

struct Emitter<'a, E: Encoder> {
    encoder: E,
    code: &'a MachineFunction<E::Op>,
    allocation: &'a RegAllocation,
    layout: Layout<'a, E::Op>,
    labels: Vec<E::Label>,
    out_of_line: Vec<OutOfLine<E>>,
}

pub(super) fn emit<E: Encoder>(code: &MachineFunction<E::Op>, allocation: &RegAllocation, mut encoder: E) -> E::Output {
    let labels = code.labels.iter().map(|_| encoder.new_label()).collect();
    let layout = Layout { code, allocation };
    let mut emitter = Emitter { encoder, code, allocation, layout, labels, out_of_line: Vec::new() };
    emitter.encoder.prologue();
    emitter.body();
    emitter.encoder.epilogue();
    while let Some(piece) = emitter.out_of_line.pop() {
        emitter.emit_out_of_line(piece);
    }
    emitter.encoder.finish()
}

impl<E: Encoder> Emitter<'_, E> {
    fn body(&mut self) {
        let code = self.code;
        let mut loops: Vec<u32> = Vec::new();
        let mut at = 0;
        while at < self.allocation.steps.len() {
            match self.layout.inst(at).map(|inst| (inst, inst.kind)) {
                Some((inst, InstKind::Branch { test, edge }))
                    if let Some(after) = loops.last().and_then(|&label| self.layout.skipped_exit(at, edge, label)) =>
                {
                    let (test, entry) = (self.allocated(inst, test), self.encoder.new_label());
                    self.encoder.branch(test, false, entry);
                    self.out_of_line.push(OutOfLine::LoopExit { entry, steps: at + 1..after });
                    self.edge_copies(edge);
                    at = after;
                    continue;
                }
                Some((inst, InstKind::Branch { test, edge }))
                    if let Some(label) = self.layout.skipped_back_edge(at, edge) =>
                {
                    let test = self.allocated(inst, test);
                    self.encoder.branch(test, false, self.labels[label as usize]);
                    loops.pop();
                    at += 2;
                    continue;
                }
                Some((_, InstKind::Label(label))) if code.is_loop(label) => loops.push(label),
                Some((_, InstKind::Jump { edge })) => _ = loops.pop_if(|&mut label| label == code.destination(edge)),
                _ => {}
            }
            self.step(at, true);
            at += 1;
        }
    }

    /// Emits one step. Unless it is `in_line`, it cannot fall through to a label or to the epilogue.
    fn step(&mut self, at: usize, in_line: bool) {
        let (code, allocation) = (self.code, self.allocation);
        let inst = match allocation.steps[at] {
            Step::Inst(position) => &code.insts[position as usize],
            Step::Move(Move { class, to, from }) => {
                return self.encoder.copy(class, allocation.location(to), allocation.location(from));
            }
        };
        match inst.kind {
            InstKind::Op(op) => {
                let op = self.allocated(inst, op);
                if let Some(path) = self.encoder.op(op) {
                    self.out_of_line.push(OutOfLine::SlowPath(path));
                }
            }
            InstKind::Label(label) => self.encoder.bind(self.labels[label as usize], code.is_loop(label)),
            InstKind::Jump { edge } => {
                self.edge_copies(edge);
                if !(in_line && self.layout.falls_into(at + 1, code.destination(edge))) {
                    self.encoder.jump(self.label_of(edge), false);
                }
            }
            InstKind::Branch { test, edge } => {
                let mut to = self.label_of(edge);
                if !allocation.copies[edge as usize].is_empty() {
                    to = self.encoder.new_label();
                    self.out_of_line.push(OutOfLine::Edge { entry: to, edge });
                }
                let test = self.allocated(inst, test);
                self.encoder.branch(test, true, to);
            }
            InstKind::Return if in_line && at + 1 == allocation.steps.len() => {}
            InstKind::Return => self.encoder.exit(),
        }
    }

    fn emit_out_of_line(&mut self, piece: OutOfLine<E>) {
        match piece {
            OutOfLine::SlowPath(path) => self.encoder.slow_path(path),
            OutOfLine::Edge { entry, edge } => {
                self.encoder.bind(entry, false);
                self.edge_copies(edge);
                self.encoder.jump(self.label_of(edge), true);
            }
            OutOfLine::LoopExit { entry, steps } => {
                self.encoder.bind(entry, false);
                steps.for_each(|at| self.step(at, false));
            }
        }
    }

    fn label_of(&self, edge: u32) -> E::Label {
        self.labels[self.code.destination(edge) as usize]
    }

    /// The operation of `inst`, with the locations of its operands.
    fn allocated(&self, inst: &MachineInst<E::Op>, op: E::Op) -> Allocated<E::Op> {
        let mut places = self.allocation.places[inst.operand_range()].iter();
        op.fill(|| self.allocation.location(*places.next().expect("each operand has a place")))
    }

    fn edge_copies(&mut self, edge: u32) {
        let allocation = self.allocation;
        for class in RegClass::ALL {
            let copies = allocation.copies[edge as usize].iter().filter(|copy| copy.class == class);
            let copies: Vec<_> =
                copies.map(|copy| (allocation.location(copy.to), allocation.location(copy.from))).collect();
            if !copies.is_empty() {
                let spare = Location::Slot(allocation.spare_slot);
                sequentialize(copies, spare, |to, from| self.encoder.copy(class, to, from));
            }
        }
    }
}
