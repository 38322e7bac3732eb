//! Instruction selection: turns wave code into the machine IR, with virtual registers.
//!
//! A vector value takes one register for each four lanes (a *part*), or two if its type has 64 bits. A mask has all
//! bits set in its true lanes. Uniform integers and booleans live in general registers. A uniform float is broadcast in
//! one register, which stands for all of them, and a multiplication may take it from a single word of a register
//! instead.

mod conversions;
mod float_ranges;
mod floats;
mod integers;
mod loads;
mod memory;
mod scalar;
mod shuffle;
mod stores;

use super::Extensions;
use super::opcodes::{self, Opcode};
use super::ops::{ArmOp, BoundsCheck};
use crate::backend::machine::{InstKind, MachineFunction};
use crate::backend::operands::{Location, Reg};
use crate::backend::vector_values::varying_values;
use crate::ir::{FenceOrder, Function, Op, PerValue, Type, Value};
use crate::target::RegClass;
use crate::wave::Wave;
use float_ranges::{FloatRange, float_ranges};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A function, and the tables that its operations refer to.
pub(super) struct Selection {
    pub code: MachineFunction<ArmOp<()>>,
    /// The constant pool.
    pub pool: Vec<[u32; 4]>,
    pub bounds_checks: Vec<BoundsCheck>,
}

/// The most registers that a value takes: 32 lanes of 64 bits.
const MAX_REGS: usize = 16;

/// The registers of a value: one scalar, or each part's in turn, low lanes first.
type Regs = [Reg; MAX_REGS];

/// One word of a vector register.
#[derive(Clone, Copy)]
struct Element {
    reg: Reg,
    lane: usize,
}

struct Selector<'a> {
    wave: &'a Wave,
    function: &'a Function,
    extensions: Extensions,
    code: MachineFunction<ArmOp<()>>,
    pool: Vec<[u32; 4]>,
    bounds_checks: Vec<BoundsCheck>,
    varying: PerValue<bool>,
    is_foldable: PerValue<bool>,
    ranges: PerValue<FloatRange>,
    regs: PerValue<Regs>,
    /// For a vector that was computed by inverting another, that other vector. `bic` and blends can use it directly.
    complements: FxHashMap<Value, Regs>,
    /// For a scalar that vector instructions can compute, their result.
    broadcasts: FxHashMap<Value, Reg>,
    /// For a uniform single that was loaded, the word that it was loaded to. Up to four share a register.
    elements: FxHashMap<Value, Element>,
    /// The same for constant factors, by their bits, and the pool entry that took the last of them.
    constant_elements: (FxHashMap<u32, Element>, usize),
    /// The sums of a base and an offset that have been computed since the last label.
    addresses: FxHashMap<[Reg; 2], Reg>,
    labels: PerValue<u32>,
    /// The index of each vector in the constant pool.
    pooled: FxHashMap<[u32; 4], u32>,
}

pub(super) fn select(wave: &Wave) -> Selection {
    let function = wave.shader.entry();
    let mut selector = Selector {
        wave,
        function,
        extensions: Extensions::of(wave.target),
        code: MachineFunction::new(wave.target, function.len() * wave.target.registers_per_value(wave.lanes) as usize),
        pool: Vec::new(),
        bounds_checks: Vec::new(),
        varying: varying_values(function),
        is_foldable: foldable_values(function),
        ranges: float_ranges(function),
        regs: PerValue::new(function, Regs::default()),
        complements: FxHashMap::default(),
        broadcasts: FxHashMap::default(),
        elements: FxHashMap::default(),
        constant_elements: Default::default(),
        addresses: FxHashMap::default(),
        labels: PerValue::new(function, 0),
        pooled: FxHashMap::default(),
    };
    function.values().for_each(|value| selector.select(value));
    Selection { code: selector.code, pool: selector.pool, bounds_checks: selector.bounds_checks }
}

/// Which values have only one use, with no loop's header between. Folding one into its user then repeats no work.
fn foldable_values(function: &Function) -> PerValue<bool> {
    let (mut is_used, mut is_foldable) = (PerValue::new(function, false), PerValue::new(function, false));
    let mut last_header = Value(0);
    for value in function.values() {
        for &arg in function.args(value) {
            is_foldable[arg] = !std::mem::replace(&mut is_used[arg], true) && arg >= last_header;
        }
        if function[value].op == Op::Loop {
            last_header = value;
        }
    }
    is_foldable
}

impl Selector<'_> {
    fn select(&mut self, value: Value) {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        match inst.op {
            Op::Const | Op::Nop | Op::Phi | Op::Proj => {}
            Op::Block => self.new_label(value),
            Op::Loop => {
                self.new_label(value);
                let edge = self.edge(value, args);
                self.code.push(InstKind::Jump { edge });
                self.bind_label(value);
            }
            Op::End if function[inst.label()].op == Op::Loop => {}
            Op::End => self.bind_label(inst.label()),
            Op::Branch => {
                let edge = self.edge(inst.label(), &args[1..]);
                if function.is_unconditional(value) {
                    self.code.push(InstKind::Jump { edge });
                } else {
                    let test = ArmOp::Test { condition: self.condition(args[0]) };
                    self.code.push(InstKind::Branch { test, edge });
                }
            }
            Op::Fence => match inst.fence_order() {
                FenceOrder::Workgroup => {}
                FenceOrder::Acquire => self.effect(ArmOp::Fence { opcode: opcodes::DMB_ISHLD }),
                FenceOrder::AcquireRelease => self.effect(ArmOp::Fence { opcode: opcodes::DMB_ISH }),
            },
            Op::StoreLoadFence => self.effect(ArmOp::Fence { opcode: opcodes::DMB_ISH }),
            Op::Poll => self.effect(ArmOp::Poll {}),
            Op::CallHost => self.effect(ArmOp::CallHost {}),
            Op::Return => self.code.push(InstKind::Return),
            Op::LoadInvariant => self.load_invariant(value),
            Op::LoadLanes => self.load_lanes(value),
            Op::Gather => self.gather(value),
            Op::GatherRows => self.gather_rows(value),
            Op::LoadPattern => self.load_pattern(value),
            Op::FirstLane => {
                let first = self.vectors(args[0])[0];
                self.regs[value][0] = self.scalar_unary(opcodes::UMOV_WORD, first);
            }
            Op::TableLookup => self.table_lookup(value),
            Op::StoreLanes => self.store_lanes(value),
            Op::ScatterRows => self.scatter_rows(value),
            Op::ScalarAtomic => self.atomic(value),
            Op::Shuffle | Op::ShuffleXor | Op::ShuffleUp => self.regs[value] = self.select_shuffle(value),
            _ if !self.is_scalar(value) => self.regs[value] = self.select_vector(value),
            _ if let Some(reg) = self.select_scalar(value) => self.regs[value][0] = reg,
            op => {
                let all = self.select_vector(value)[0];
                self.broadcasts.insert(value, all);
                self.regs[value][0] = match op {
                    Op::Feq | Op::Fne | Op::Flt | Op::Fle => self.materialize(value),
                    _ => self.scalar_unary(opcodes::UMOV_WORD, all),
                };
            }
        }
    }

    fn select_vector(&mut self, value: Value) -> Regs {
        let regs = self.select_conversion(value).or_else(|| self.select_float(value));
        regs.unwrap_or_else(|| self.select_integer(value))
    }

    /// Whether a value lives in a general register.
    fn is_scalar(&self, value: Value) -> bool {
        !self.varying[value] && !self.function[value].ty.is_float()
    }

    fn parts(&self) -> usize {
        self.wave.lanes as usize / 4
    }

    /// How many different vector registers it takes to compute a value.
    fn register_count(&self, value: Value) -> usize {
        match (self.varying[value], self.function[value].ty.bits()) {
            (false, _) => 1,
            (true, 64) => 2 * self.parts(),
            (true, _) => self.parts(),
        }
    }

    /// Computes each register of a value with `compute`, which gets the register's number.
    fn each_register(&mut self, value: Value, mut compute: impl FnMut(&mut Self, usize) -> Reg) -> Regs {
        let mut regs = [compute(self, 0); MAX_REGS];
        (1..self.register_count(value)).for_each(|at| regs[at] = compute(self, at));
        regs
    }

    /// The operands of `value`, if it is an `op` that its user may compute as part of one instruction.
    fn foldable<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        self.function.matches(value, op).filter(|_| self.is_foldable[value])
    }

    /// The first operand and the constant count of `value`, if it is such a foldable shift.
    fn foldable_shift(&self, value: Value, op: Op) -> Option<(Value, u32)> {
        let (shifted, count) = self.function.matches_constant(value, op)?;
        (self.is_foldable[value] && (1..32).contains(&count)).then_some((shifted, count as u32))
    }

    fn new_label(&mut self, construct: Value) {
        let mut params: SmallVec<[Reg; 16]> = SmallVec::new();
        for phi in self.function.phis(construct) {
            let class = if self.is_scalar(phi) { RegClass::Scalar } else { RegClass::Vector };
            self.regs[phi] = self.each_register(phi, |selector, _| selector.code.new_reg(class));
            params.extend_from_slice(&self.regs[phi][..self.register_count(phi)]);
        }
        // A loop that never repeats is only a label with one edge.
        let is_loop = self.function[construct].op == Op::Loop && self.function.back_edge(construct).is_some();
        self.labels[construct] = self.code.new_label(&params, is_loop);
    }

    fn bind_label(&mut self, construct: Value) {
        self.addresses.clear();
        self.code.push(InstKind::Label(self.labels[construct]));
    }

    /// Adds an edge to a construct's label that passes these values.
    fn edge(&mut self, construct: Value, passed: &[Value]) -> u32 {
        let mut args: SmallVec<[Reg; 16]> = SmallVec::new();
        for (phi, &value) in self.function.phis(construct).zip(passed) {
            if self.is_scalar(phi) {
                args.push(self.scalar(value));
            } else {
                args.extend_from_slice(&self.vectors(value)[..self.register_count(phi)]);
            }
        }
        self.code.new_edge(self.labels[construct], &args)
    }

    /// The general register of a uniform integer or boolean.
    fn scalar(&mut self, value: Value) -> Reg {
        debug_assert!(self.is_scalar(value));
        match self.function.constant(value) {
            Some(bits) if let Ok(word) = u32::try_from(bits) => self.immediate(word),
            Some(bits) => {
                let entry = self.pool_entry(repeated(bits, Type::I64));
                self.code.constant(entry, RegClass::Scalar)
            }
            None => self.regs[value][0],
        }
    }

    /// The vector registers of any value. A scalar is broadcast.
    fn vectors(&mut self, value: Value) -> Regs {
        let ty = self.function[value].ty;
        let all = match self.function.constant(value) {
            Some(bits) => self.vector_constant(repeated(bits, ty)),
            None if !self.is_scalar(value) => return self.regs[value],
            None if let Some(&all) = self.broadcasts.get(&value) => all,
            None => {
                let word = self.scalar(value);
                let word = if ty == Type::Bool { self.scalar_binary(opcodes::NEG, word, word) } else { word };
                self.unary(if ty == Type::I64 { opcodes::DUP_DOUBLEWORD } else { opcodes::DUP_WORD }, word)
            }
        };
        [all; MAX_REGS]
    }

    /// The vector registers of the first operands of `value`.
    fn operands<const N: usize>(&mut self, value: Value) -> [Regs; N] {
        let args = self.function.args(value);
        std::array::from_fn(|at| self.vectors(args[at]))
    }

    fn immediate(&mut self, bits: u32) -> Reg {
        self.code.constant(Location::Immediate(bits), RegClass::Scalar)
    }

    fn vector_constant(&mut self, words: [u32; 4]) -> Reg {
        let entry = self.pool_entry(words);
        self.code.constant(entry, RegClass::Vector)
    }

    fn pool_entry(&mut self, words: [u32; 4]) -> Location {
        Location::Pool(*self.pooled.entry(words).or_insert_with(|| {
            self.pool.push(words);
            self.pool.len() as u32 - 1
        }))
    }

    /// Emits an operation with no result.
    fn effect(&mut self, op: ArmOp<Reg>) {
        self.code.push(InstKind::Op(op));
    }

    /// Emits the operation that `op` makes for `N` new registers of this class.
    fn results<const N: usize>(&mut self, class: RegClass, op: impl FnOnce([Reg; N]) -> ArmOp<Reg>) -> [Reg; N] {
        let results = std::array::from_fn(|_| self.code.new_reg(class));
        self.effect(op(results));
        results
    }

    fn scalar_result(&mut self, op: impl FnOnce(Reg) -> ArmOp<Reg>) -> Reg {
        self.results(RegClass::Scalar, |[dst]| op(dst))[0]
    }

    fn vector_result(&mut self, op: impl FnOnce(Reg) -> ArmOp<Reg>) -> Reg {
        self.results(RegClass::Vector, |[dst]| op(dst))[0]
    }

    fn scalar_unary(&mut self, opcode: Opcode, src: Reg) -> Reg {
        self.scalar_result(|dst| ArmOp::Unary { opcode, dst, src })
    }

    fn scalar_binary(&mut self, opcode: Opcode, left: Reg, right: Reg) -> Reg {
        self.scalar_result(|dst| ArmOp::Binary { opcode, dst, left, right })
    }

    fn unary(&mut self, opcode: Opcode, src: Reg) -> Reg {
        self.vector_result(|dst| ArmOp::Unary { opcode, dst, src })
    }

    fn binary(&mut self, opcode: Opcode, left: Reg, right: Reg) -> Reg {
        self.vector_result(|dst| ArmOp::Binary { opcode, dst, left, right })
    }

    fn accumulate(&mut self, opcode: Opcode, accumulator: Reg, left: Reg, right: Option<Reg>) -> Reg {
        self.vector_result(|dst| ArmOp::Accumulate { opcode, dst, accumulator, left, right })
    }

    fn blend(&mut self, mask: Reg, yes: Reg, no: Reg) -> Reg {
        self.vector_result(|dst| ArmOp::Blend { dst, mask, yes, no })
    }

    /// Computes `value` by applying some instructions in turn to `source`.
    fn chain(&mut self, value: Value, source: Value, steps: &[Opcode]) -> Regs {
        let source = self.vectors(source);
        steps.iter().fold(source, |regs, &opcode| self.each_register(value, |s, at| s.unary(opcode, regs[at])))
    }

    /// Computes `value` with one instruction on two sources.
    fn lanewise(&mut self, value: Value, opcode: Opcode, sources: [Value; 2]) -> Regs {
        let [a, b] = sources.map(|source| self.vectors(source));
        self.each_register(value, |s, at| s.binary(opcode, a[at], b[at]))
    }

    /// Computes `value` as the inverse of `opposite`, and records that for users that can take `opposite` directly.
    fn complement(&mut self, value: Value, opposite: Regs) -> Regs {
        self.complements.insert(value, opposite);
        self.each_register(value, |s, at| s.unary(opcodes::MVN_16B, opposite[at]))
    }
}

/// The words of a vector with a constant in every lane.
fn repeated(bits: u64, ty: Type) -> [u32; 4] {
    match ty {
        Type::Bool => [(bits as u32).wrapping_neg(); 4],
        Type::I64 | Type::F64 => std::array::from_fn(|at| (bits >> (at % 2 * 32)) as u32),
        _ => [bits as u32; 4],
    }
}
