//! Instruction selection: turns wave code into the machine IR, with virtual registers.
//!
//! A vector value takes one register for each eight lanes (a *part*), or two if its type has 64 bits. A mask has all
//! bits set in its true lanes. Uniform integers and booleans live in general registers. A uniform float is broadcast in
//! one part, which stands for all of them, so float arithmetic needs no scalar patterns.

mod memory;
mod scalar;
mod shuffle;
mod vector;

use super::machine::{Alu, Edge, LabelInfo, Location, MachineFunction, MachineInst, Opcode, Reg, RegClass, RegInfo};
use super::vex::{self, Vex};
use crate::ir::{Function, Op, PerValue, Type, Uses, Value};
use crate::wave::Wave;
use rustc_hash::FxHashMap;

/// The registers of a value: one scalar, or each part's in turn, low lanes first.
type Regs = [Reg; 8];

struct Selector<'a> {
    function: &'a Function,
    code: MachineFunction,
    lanes: u32,
    subgroup_size: u32,
    varying: PerValue<bool>,
    regs: PerValue<Regs>,
    /// For a vector that was computed by inverting another, that other vector. `vpandn` and blends can use it directly.
    complements: FxHashMap<Value, Regs>,
    /// For a scalar that was loaded, a broadcast load of the same word, which is faster than a move from a general
    /// register.
    broadcasts: FxHashMap<Value, Reg>,
    labels: PerValue<u32>,
    /// The index of each vector in the constant pool.
    pooled: FxHashMap<[u32; 8], u32>,
    constants: FxHashMap<(Location, RegClass), Reg>,
}

pub(super) fn select(wave: &Wave) -> MachineFunction {
    let function = wave.shader.entry();
    let mut selector = Selector {
        function,
        code: MachineFunction::default(),
        lanes: wave.lanes,
        subgroup_size: wave.shader.subgroup_size,
        varying: varying_values(function),
        regs: PerValue::new(function, Regs::default()),
        complements: FxHashMap::default(),
        broadcasts: FxHashMap::default(),
        labels: PerValue::new(function, 0),
        pooled: FxHashMap::default(),
        constants: FxHashMap::default(),
    };
    selector.code.insts.reserve(function.len() * selector.parts());
    let fixed = [Location::None, Location::Register(super::assembler::FRAME)];
    selector.code.regs.extend(fixed.map(|spill_location| RegInfo { class: RegClass::Scalar, spill_location }));
    function.values().for_each(|value| selector.select(value));
    selector.code.remove_dead_code();
    selector.code
}

/// Which values are vectors: those whose instruction makes lanes differ, and all that depend on them.
fn varying_values(function: &Function) -> PerValue<bool> {
    let mut varying = PerValue::new(function, false);
    // The `phi`s of loops that became vectors only at their back edge.
    let mut late = Vec::new();
    for value in function.values() {
        if let Some((construct, passed)) = function.edge(value) {
            for (phi, &arg) in function.phis(construct).zip(passed) {
                late.extend((varying[arg] && !varying[phi] && phi < value).then_some(phi));
                varying[phi] |= varying[arg];
            }
        } else if function[value].op == Op::Proj {
            varying[value] = varying[Value(value.0 - 1)];
        } else {
            let inherited = || function.args(value).iter().any(|&arg| varying[arg]);
            varying[value] = varying[value] || makes_vector(&function[value]).unwrap_or_else(inherited);
        }
    }
    if !late.is_empty() {
        let uses = Uses::new(function);
        while let Some(value) = late.pop() {
            for next in uses.dependants(function, value).filter(|&next| makes_vector(&function[next]).is_none()) {
                late.extend((!std::mem::replace(&mut varying[next], true)).then_some(next));
            }
        }
    }
    varying
}

/// Whether an instruction's results are vectors, if that does not depend on its operands.
fn makes_vector(inst: &crate::ir::Inst) -> Option<bool> {
    match inst.op {
        Op::LoadLanes => Some(inst.access().stride != 0),
        Op::Lane | Op::Splat | Op::Gather | Op::GatherRows | Op::TableLookup => Some(true),
        Op::Shuffle | Op::ShuffleXor | Op::ShuffleUp => Some(true),
        Op::LaneBits | Op::AnyLane | Op::Branch => Some(false),
        _ => None,
    }
}

impl Selector<'_> {
    fn select(&mut self, value: Value) {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        match inst.op {
            Op::Const | Op::Nop | Op::Phi | Op::Proj | Op::Fence => {}
            Op::Block => self.new_label(value),
            Op::Loop => {
                self.new_label(value);
                let edge = self.edge(value, args);
                self.effect(Opcode::Jump, &[], edge);
                self.effect(Opcode::Label, &[], self.labels[value] as i32);
            }
            Op::End if function[inst.label()].op == Op::Loop => {}
            Op::End => self.effect(Opcode::Label, &[], self.labels[inst.label()] as i32),
            Op::Branch => {
                let edge = self.edge(inst.label(), &args[1..]);
                if function.is_unconditional(value) {
                    self.effect(Opcode::Jump, &[], edge);
                } else {
                    let (test, cc, operands) = self.condition(args[0]);
                    self.effect(Opcode::Branch(test, cc), &operands, edge);
                }
            }
            Op::StoreLoadFence => self.effect(Opcode::StoreLoadFence, &[], 0),
            Op::Poll => self.effect(Opcode::Poll, &[], 0),
            Op::CallHost => self.effect(Opcode::CallHost, &[], 0),
            Op::Return => self.effect(Opcode::Return, &[], 0),
            Op::LoadInvariant | Op::LoadLanes | Op::Gather | Op::GatherRows | Op::TableLookup => {
                self.select_memory(value)
            }
            Op::StoreLanes | Op::ScatterRows | Op::ScalarAtomic => self.select_memory(value),
            Op::Shuffle | Op::ShuffleXor | Op::ShuffleUp => self.regs[value] = self.select_shuffle(value),
            op if self.is_scalar(value)
                && !matches!(op, Op::MultiplyHalves | Op::HighBytes)
                && !args.iter().any(|&arg| function[arg].ty.is_float()) =>
            {
                self.regs[value][0] = self.select_scalar(value);
            }
            _ => {
                let regs = self.select_vector(value);
                self.regs[value] = regs;
                if self.is_scalar(value) {
                    let word = self.scalar_result(Opcode::Extract(vex::VMOVD_OUT), &regs[..1], 0);
                    self.regs[value][0] =
                        if inst.ty == Type::Bool { self.alu_constant(Alu::And, word, 1) } else { word };
                }
            }
        }
    }

    /// Whether a value lives in a general register.
    fn is_scalar(&self, value: Value) -> bool {
        !self.varying[value] && !self.function[value].ty.is_float()
    }

    fn parts(&self) -> usize {
        self.lanes as usize / 8
    }

    /// The registers in each part of a value.
    fn halves(&self, value: Value) -> usize {
        if self.function[value].ty.bits() == 64 { 2 } else { 1 }
    }

    /// How many different vector registers it takes to compute a value.
    fn register_count(&self, value: Value) -> usize {
        self.halves(value) * if self.varying[value] { self.parts() } else { 1 }
    }

    /// Computes each register of a value with `compute`, which gets the register's number.
    fn each_register(&mut self, value: Value, mut compute: impl FnMut(&mut Self, usize) -> Reg) -> Regs {
        let count = self.register_count(value);
        let mut regs = Regs::default();
        for at in 0..self.halves(value) * self.parts() {
            regs[at] = if at < count { compute(self, at) } else { regs[at % count] };
        }
        regs
    }

    fn new_label(&mut self, construct: Value) {
        let start = self.code.lists.len();
        for phi in self.function.phis(construct) {
            if self.is_scalar(phi) {
                self.regs[phi][0] = self.new_reg(RegClass::Scalar);
                self.code.lists.push(self.regs[phi][0]);
            } else {
                self.regs[phi] = self.each_register(phi, |selector, _| selector.new_reg(RegClass::Vector));
                let count = self.register_count(phi);
                self.code.lists.extend(&self.regs[phi][..count]);
            }
        }
        self.labels[construct] = self.code.labels.len() as u32;
        // A loop that never repeats is only a label with one edge.
        let is_loop = self.function[construct].op == Op::Loop && self.function.back_edge(construct).is_some();
        self.code.labels.push(LabelInfo { params: start..self.code.lists.len(), is_loop });
    }

    /// Adds an edge to a construct's label that passes these values, and returns its index.
    fn edge(&mut self, construct: Value, passed: &[Value]) -> i32 {
        let start = self.code.lists.len();
        for (phi, &value) in self.function.phis(construct).zip(passed) {
            if self.is_scalar(phi) {
                let reg = self.scalar(value);
                self.code.lists.push(reg);
            } else {
                let (regs, count) = (self.vectors(value), self.register_count(phi));
                self.code.lists.extend(&regs[..count]);
            }
        }
        self.code.edges.push(Edge { label: self.labels[construct] as usize, args: start..self.code.lists.len() });
        self.code.edges.len() as i32 - 1
    }

    /// The general register of a uniform integer or boolean.
    fn scalar(&mut self, value: Value) -> Reg {
        debug_assert!(self.is_scalar(value));
        match self.function.constant(value) {
            Some(bits) if self.function[value].ty == Type::I64 => {
                let entry = self.pool_entry(repeated(bits, Type::I64));
                self.constant(entry, RegClass::Scalar)
            }
            Some(bits) => self.immediate(bits as u32),
            None => self.regs[value][0],
        }
    }

    /// The vector registers of any value. A scalar is broadcast.
    fn vectors(&mut self, value: Value) -> Regs {
        let ty = self.function[value].ty;
        if let Some(bits) = self.function.constant(value) {
            return [self.vector_constant(repeated(bits, ty)); 8];
        }
        if !self.is_scalar(value) {
            return self.regs[value];
        }
        if let Some(&all) = self.broadcasts.get(&value) {
            return [all; 8];
        }
        let mut word = self.scalar(value);
        if ty == Type::Bool {
            let zero = self.immediate(0);
            word = self.alu(Alu::Sub, false, zero, word);
        }
        let mut all = self.vector_result(Opcode::Broadcast, &[word], 0);
        if ty == Type::I64 {
            let high = self.high_word(word);
            let high = self.vector_result(Opcode::Broadcast, &[high], 0);
            all = self.binary(vex::VUNPCKLPS, all, high);
        }
        [all; 8]
    }

    fn immediate(&mut self, bits: u32) -> Reg {
        self.constant(Location::Immediate(bits), RegClass::Scalar)
    }

    fn vector_constant(&mut self, words: [u32; 8]) -> Reg {
        let entry = self.pool_entry(words);
        self.constant(entry, RegClass::Vector)
    }

    fn pool_entry(&mut self, words: [u32; 8]) -> Location {
        Location::Pool(*self.pooled.entry(words).or_insert_with(|| {
            self.code.pool.push(words);
            self.code.pool.len() as u32 - 1
        }))
    }

    fn constant(&mut self, spill_location: Location, class: RegClass) -> Reg {
        *self.constants.entry((spill_location, class)).or_insert_with(|| {
            self.code.regs.push(RegInfo { class, spill_location });
            Reg(self.code.regs.len() as u32 - 1)
        })
    }

    fn new_reg(&mut self, class: RegClass) -> Reg {
        let reg = Reg(self.code.regs.len() as u32);
        self.code.regs.push(RegInfo { class, spill_location: Location::Slot(reg) });
        reg
    }

    fn push(&mut self, op: Opcode, dst: Reg, sources: &[Reg], imm: i32) -> Reg {
        let src = std::array::from_fn(|at| sources.get(at).copied().unwrap_or_default());
        self.code.insts.push(MachineInst { op, dst, src, imm });
        dst
    }

    /// Emits an instruction with no result.
    fn effect(&mut self, op: Opcode, sources: &[Reg], imm: i32) {
        self.push(op, Reg::NONE, sources, imm);
    }

    fn scalar_result(&mut self, op: Opcode, sources: &[Reg], imm: i32) -> Reg {
        let dst = self.new_reg(RegClass::Scalar);
        self.push(op, dst, sources, imm)
    }

    fn vector_result(&mut self, op: Opcode, sources: &[Reg], imm: i32) -> Reg {
        let dst = self.new_reg(RegClass::Vector);
        self.push(op, dst, sources, imm)
    }

    fn unary(&mut self, vex: Vex, a: Reg, imm: u8) -> Reg {
        self.binary_with(vex, Reg::NONE, a, imm)
    }

    fn binary(&mut self, vex: Vex, a: Reg, b: Reg) -> Reg {
        self.binary_with(vex, a, b, 0)
    }

    fn binary_with(&mut self, vex: Vex, a: Reg, b: Reg, imm: u8) -> Reg {
        self.vector_result(Opcode::Vector(vex), &[a, b], imm.into())
    }

    fn upper_half(&mut self, reg: Reg) -> Reg {
        self.vector_result(Opcode::Extract(vex::VEXTRACTF128), &[reg], 1)
    }
}

/// The words of a vector with a constant in every lane.
fn repeated(bits: u64, ty: Type) -> [u32; 8] {
    match ty {
        Type::Bool => [(bits as u32).wrapping_neg(); 8],
        Type::I64 | Type::F64 => std::array::from_fn(|at| (bits >> (at % 2 * 32)) as u32),
        _ => [bits as u32; 8],
    }
}
