//! Runs a function of the made-up target twice: with virtual registers, and as emitted. That tests what follows
//! allocation, namely block layout and the order of parallel copies.

use super::checker::{Cell, cell, is_clobbered};
use super::toy::{TOY, ToyFunction, ToyOp};
use crate::backend::emit::Encoder;
use crate::backend::machine::{InstKind, Operand};
use crate::backend::operands::{Location, Reg};
use crate::target::RegClass;
use fastrand::Rng;
use rustc_hash::FxHashMap;

const MAX_TRACE: usize = 300;

/// Each operation that ran: its `at`, and the values that it read in increasing order. A constant's value is its
/// register's number, and every result gets a new value.
pub(super) type Trace = Vec<(usize, Vec<u64>)>;

/// Runs an operation whose operands are kept under `keys`.
fn execute<K: Copy + Eq + std::hash::Hash>(
    trace: &mut Trace,
    values: &mut FxHashMap<K, u64>,
    code: &ToyFunction,
    (at, keys): (usize, Vec<K>),
    is_clobbered: impl Fn(K) -> bool,
) {
    let (results, sources): (Vec<_>, Vec<_>) =
        keys.iter().zip(&code.operands[at..]).partition(|(_, it)| it.role.is_def());
    let mut read: Vec<_> = sources.into_iter().map(|(key, _)| values.get(key).copied().unwrap_or(u64::MAX)).collect();
    read.sort_unstable();
    trace.push((at, read));
    values.retain(|&key, _| !is_clobbered(key));
    values.extend((0..).zip(results).map(|(number, (&key, _))| (key, (trace.len() as u64) << 32 | number)));
}

/// `path` seeds the outcomes of the tests.
pub(super) fn run_virtual(code: &ToyFunction, path: u64) -> Trace {
    let constants = (0..code.regs.len() as u32).map(Reg).filter(|&reg| code.is_constant(reg));
    let mut values: FxHashMap<Reg, u64> = constants.map(|reg| (reg, reg.0.into())).collect();
    let (mut trace, mut random, mut position) = (Trace::new(), Rng::with_seed(path), 0);
    while trace.len() < MAX_TRACE && position < code.insts.len() {
        let inst = &code.insts[position];
        position += 1;
        if let InstKind::Op(_) | InstKind::Branch { .. } = inst.kind {
            let regs = code.operands(inst).iter().map(|operand| operand.reg).collect();
            execute(&mut trace, &mut values, code, (inst.operand_range().start, regs), |_| false);
        }
        if let Some(edge) = inst.edge().filter(|_| matches!(inst.kind, InstKind::Jump { .. }) || holds(&mut random)) {
            let label = code.destination(edge);
            let passed: Vec<_> = code.args(edge).iter().map(|arg| values[arg]).collect();
            values.extend(code.params(label).iter().copied().zip(passed));
            position = code.insts.iter().position(|it| matches!(it.kind, InstKind::Label(l) if l == label)).unwrap();
        }
    }
    trace
}

/// The outcome of the next test. Most fail, so that loops repeat.
fn holds(random: &mut Rng) -> bool {
    random.u8(..4) == 0
}

#[derive(Clone, Copy)]
enum Emitted {
    Op(ToyOp<Location>),
    Copy { to: Cell, from: Cell },
    Jump(usize),
    Branch { test: ToyOp<Location>, taken_if: bool, to: usize },
    Return,
}

/// The made-up target's encoder.
#[derive(Default)]
pub(super) struct Recorder {
    code: Vec<Emitted>,
    /// The position of each label.
    labels: Vec<usize>,
}

impl Encoder for Recorder {
    type Op = ToyOp<()>;
    type Label = usize;
    /// A division, which runs out of line, with the labels of its start and of where it rejoins.
    type SlowPath = (ToyOp<Location>, [usize; 2]);
    type Output = Self;

    fn new_label(&mut self) -> usize {
        self.labels.push(usize::MAX);
        self.labels.len() - 1
    }

    fn bind(&mut self, label: usize, _: bool) {
        self.labels[label] = self.code.len();
    }

    fn prologue(&mut self) {}

    fn epilogue(&mut self) {
        self.exit();
    }

    fn exit(&mut self) {
        self.code.push(Emitted::Return);
    }

    fn jump(&mut self, to: usize, _: bool) {
        self.code.push(Emitted::Jump(to));
    }

    fn branch(&mut self, test: ToyOp<Location>, taken_if: bool, to: usize) {
        self.code.push(Emitted::Branch { test, taken_if, to });
    }

    fn copy(&mut self, class: RegClass, to: Location, from: Location) {
        self.code.push(Emitted::Copy { to: cell(class, to), from: cell(class, from) });
    }

    fn op(&mut self, op: ToyOp<Location>) -> Option<Self::SlowPath> {
        if let ToyOp::Divide { .. } = op {
            let [entry, back] = [(); 2].map(|()| self.new_label());
            self.jump(entry, false);
            self.bind(back, false);
            return Some((op, [entry, back]));
        }
        self.code.push(Emitted::Op(op));
        None
    }

    fn slow_path(&mut self, (op, [entry, back]): Self::SlowPath) {
        self.bind(entry, false);
        self.code.extend([Emitted::Op(op), Emitted::Jump(back)]);
    }

    fn finish(self) -> Self {
        self
    }
}

impl Recorder {
    /// Runs what was emitted for `code`, as [`run_virtual`] runs that.
    pub fn run(&self, code: &ToyFunction, path: u64) -> Trace {
        let constants = (0..).zip(&code.regs).filter_map(|(reg, info)| Some((cell(info.class, info.constant?), reg)));
        let mut values: FxHashMap<Cell, u64> = constants.collect();
        let (mut trace, mut random, mut position) = (Trace::new(), Rng::with_seed(path), 0);
        while trace.len() < MAX_TRACE {
            let emitted = self.code[position];
            position += 1;
            if let Emitted::Op(op) | Emitted::Branch { test: op, .. } = emitted {
                let (at, locations) = op.operands();
                let to_cell = |(location, operand): (_, &Operand)| cell(code.class(operand.reg), location);
                let cells = locations.into_iter().zip(&code.operands[at..]).map(to_cell).collect();
                let bare = op.without_operands();
                execute(&mut trace, &mut values, code, (at, cells), |cell| is_clobbered(bare, &TOY, cell));
            }
            match emitted {
                Emitted::Copy { to, from } => _ = values.insert(to, values[&from]),
                Emitted::Jump(to) => position = self.labels[to],
                Emitted::Branch { taken_if, to, .. } if holds(&mut random) == taken_if => position = self.labels[to],
                Emitted::Return => break,
                _ => {}
            }
        }
        trace
    }
}
