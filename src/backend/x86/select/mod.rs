//! Instruction selection: turns wave code into the machine IR, with virtual registers.
//!
//! A vector value takes one register for each *part* of the wave, of eight or sixteen lanes, or two if its type has 64
//! bits. With AVX2 a mask has all bits set in its true lanes, and with AVX-512 it is a mask register. Uniform integers
//! and booleans live in general registers. A uniform float is broadcast in one part, which stands for all of them, so
//! float arithmetic needs no scalar patterns.
//!
//! A pattern that covers several instructions is selected at its root. The others have been selected alone by then,
//! and dead code elimination drops that form.

mod bitwise;
mod conversions;
mod masks;
mod memory;
mod patterns;
mod permute;
mod scalar;
mod strided;
mod vector;

use super::Isa;
use super::constants::{Constant, Vector};
use super::ops::{Alu, BoundsCheck, Shift, X86Op, all_lanes};
use super::vex::{self, Vex};
use crate::backend::machine::{InstKind, MachineFunction};
use crate::backend::operands::{Location, Reg};
use crate::backend::vector_values::varying_values;
use crate::ir::{Effect, Function, Op, PerValue, Type, Value};
use crate::target::RegClass;
use crate::wave::Wave;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A function, and the tables that its operations refer to.
pub(super) struct Selection {
    pub code: MachineFunction<X86Op<()>>,
    /// The entries of the constant pool.
    pub constants: Vec<Constant>,
    pub bounds_checks: Vec<BoundsCheck>,
}

/// The registers of a value: one scalar, or each part's in turn, low lanes first.
type Regs = [Reg; 8];

struct Selector<'a> {
    function: &'a Function,
    code: MachineFunction<X86Op<()>>,
    isa: Isa,
    constants: Vec<Constant>,
    bounds_checks: Vec<BoundsCheck>,
    lanes: u32,
    subgroup_size: u32,
    varying: PerValue<bool>,
    /// How many instructions use each value, up to a saturating count.
    use_counts: PerValue<u8>,
    /// The last control flow instruction so far.
    last_control: Value,
    regs: PerValue<Regs>,
    /// For a vector that was computed by inverting another, that other vector. `vpandn` and blends can use it directly.
    complements: FxHashMap<Value, Regs>,
    /// For a scalar that was loaded or came from a vector, its vector form, which is quicker to get than by a move from
    /// a general register.
    broadcasts: FxHashMap<Value, Reg>,
    /// For a word that holds two halves: where they were last sorted apart, and the result.
    sorted_halves: FxHashMap<Value, (Value, Regs)>,
    /// For a base address, how many gathers of rows have asked to prefetch from it.
    prefetching_gathers: FxHashMap<Value, u32>,
    labels: PerValue<u32>,
    /// The index of each entry of the constant pool.
    pooled: FxHashMap<Constant, u32>,
}

pub(super) fn select(wave: &Wave) -> Selection {
    let function = wave.shader.entry();
    let mut use_counts = PerValue::new(function, 0u8);
    for &arg in function.values().flat_map(|value| function.args(value)) {
        use_counts[arg] = use_counts[arg].saturating_add(1);
    }
    let mut selector = Selector {
        function,
        code: MachineFunction::new(wave.target, function.len() * wave.target.registers_per_value(wave.lanes) as usize),
        isa: Isa::of(wave),
        constants: Vec::new(),
        bounds_checks: Vec::new(),
        lanes: wave.lanes,
        subgroup_size: wave.shader.subgroup_size,
        varying: varying_values(function),
        use_counts,
        last_control: Value(0),
        regs: PerValue::new(function, Regs::default()),
        complements: FxHashMap::default(),
        broadcasts: FxHashMap::default(),
        sorted_halves: FxHashMap::default(),
        prefetching_gathers: FxHashMap::default(),
        labels: PerValue::new(function, 0),
        pooled: FxHashMap::default(),
    };
    function.values().for_each(|value| selector.select(value));
    Selection { code: selector.code, constants: selector.constants, bounds_checks: selector.bounds_checks }
}

impl Selector<'_> {
    fn select(&mut self, value: Value) {
        let function = self.function;
        let (inst, args) = (&function[value], function.args(value));
        if inst.effect() == Effect::Control {
            self.last_control = value;
        }
        match inst.op {
            Op::Const | Op::Nop | Op::Phi | Op::Proj | Op::Fence => {}
            Op::Block => self.new_label(value),
            Op::Loop => {
                self.new_label(value);
                let edge = self.edge(value, args);
                self.code.push(InstKind::Jump { edge });
                self.code.push(InstKind::Label(self.labels[value]));
            }
            Op::End if function[inst.label()].op == Op::Loop => {}
            Op::End => self.code.push(InstKind::Label(self.labels[inst.label()])),
            Op::Branch => {
                let edge = self.edge(inst.label(), &args[1..]);
                if function.is_unconditional(value) {
                    self.code.push(InstKind::Jump { edge });
                } else {
                    let test = X86Op::Test { condition: self.condition(args[0]) };
                    self.code.push(InstKind::Branch { test, edge });
                }
            }
            Op::StoreLoadFence => self.effect(X86Op::StoreLoadFence {}),
            Op::Poll => self.effect(X86Op::Poll {}),
            Op::CallHost => self.effect(X86Op::CallHost {}),
            Op::Return => self.code.push(InstKind::Return),
            Op::LoadInvariant | Op::LoadLanes | Op::Gather | Op::GatherRows | Op::TableLookup => {
                self.select_memory(value)
            }
            Op::LoadPattern => self.load_pattern(value),
            Op::FirstLane => {
                let src = self.vectors(args[0])[0];
                self.regs[value][0] =
                    self.scalar_result(|dst| X86Op::Extract { vex: vex::VMOVD_OUT, imm: 0, dst, src });
            }
            Op::StoreLanes | Op::ScatterRows | Op::ScalarAtomic => self.select_memory(value),
            Op::Shuffle | Op::ShuffleXor | Op::ShuffleUp => self.regs[value] = self.select_shuffle(value),
            op if self.is_scalar(value) && !is_packed(op) && !args.iter().any(|&arg| function[arg].ty.is_float()) => {
                self.regs[value][0] = self.select_scalar(value);
            }
            _ => {
                let regs = self.select_vector(value);
                self.regs[value] = regs;
                if self.is_scalar(value) {
                    self.broadcasts.insert(value, regs[0]);
                    let word = match self.vector_class(value) {
                        RegClass::Mask => self.part_bits(regs[0]),
                        _ => {
                            self.scalar_result(|dst| X86Op::Extract { vex: vex::VMOVD_OUT, imm: 0, dst, src: regs[0] })
                        }
                    };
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

    /// The class of the registers that hold a value for all lanes.
    fn vector_class(&self, value: Value) -> RegClass {
        if self.isa.has_avx512 && self.function[value].ty == Type::Bool { RegClass::Mask } else { RegClass::Vector }
    }

    /// Whether the current instruction may absorb the vector operation that it uses: nothing else wants its result, and
    /// it runs as often.
    fn can_fuse(&self, value: Value) -> bool {
        self.use_counts[value] == 1 && value > self.last_control && self.varying[value]
    }

    fn parts(&self) -> usize {
        self.lanes as usize / self.isa.lanes()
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
        let mut params: SmallVec<[Reg; 16]> = SmallVec::new();
        for phi in self.function.phis(construct) {
            if self.is_scalar(phi) {
                self.regs[phi][0] = self.code.new_reg(RegClass::Scalar);
                params.push(self.regs[phi][0]);
            } else {
                let class = self.vector_class(phi);
                self.regs[phi] = self.each_register(phi, |selector, _| selector.code.new_reg(class));
                params.extend_from_slice(&self.regs[phi][..self.register_count(phi)]);
            }
        }
        // A loop that never repeats is only a label with one edge.
        let is_loop = self.function[construct].op == Op::Loop && self.function.back_edge(construct).is_some();
        self.labels[construct] = self.code.new_label(&params, is_loop);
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
            Some(bits) if self.function[value].ty == Type::I64 => {
                let entry = self.pool_entry(Constant::Vector(repeated(bits, Type::I64)));
                self.code.constant(entry, RegClass::Scalar)
            }
            Some(bits) => self.immediate(bits as u32),
            None => self.regs[value][0],
        }
    }

    /// The vector or mask registers of any value. A scalar is broadcast.
    fn vectors(&mut self, value: Value) -> Regs {
        let (ty, is_mask) = (self.function[value].ty, self.vector_class(value) == RegClass::Mask);
        match self.function.constant(value) {
            Some(bit) if is_mask => return [self.mask_constant(bit as u32 * all_lanes(self.isa.lanes() as u32)); 8],
            Some(bits) => return [self.vector_constant(repeated(bits, ty)); 8],
            None => {}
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
        if is_mask {
            return [self.mask_unary(vex::KMOVW_IN, word, 0); 8];
        }
        let mut all = self.vector_result(|dst| X86Op::Broadcast { dst, src: word });
        if ty == Type::I64 {
            let high = self.high_word(word);
            let high = self.vector_result(|dst| X86Op::Broadcast { dst, src: high });
            all = self.binary(vex::VUNPCKLPS, all, high);
        }
        [all; 8]
    }

    fn immediate(&mut self, bits: u32) -> Reg {
        self.code.constant(Location::Immediate(bits), RegClass::Scalar)
    }

    fn vector_constant(&mut self, words: Vector) -> Reg {
        let entry = self.pool_entry(Constant::Vector(words));
        self.code.constant(entry, RegClass::Vector)
    }

    /// A constant with this word in every lane.
    fn splat_constant(&mut self, word: u32) -> Reg {
        self.vector_constant([word; _])
    }

    /// A constant with the word that `word` gives for each lane of a register.
    fn lane_constant(&mut self, word: impl Fn(usize) -> u32) -> Reg {
        let lanes = self.isa.lanes();
        self.vector_constant(std::array::from_fn(|lane| word(lane % lanes)))
    }

    fn pool_entry(&mut self, constant: Constant) -> Location {
        Location::Pool(*self.pooled.entry(constant).or_insert_with(|| {
            self.constants.push(constant);
            self.constants.len() as u32 - 1
        }))
    }

    /// Emits an operation with no result.
    fn effect(&mut self, op: X86Op<Reg>) {
        self.code.push(InstKind::Op(op));
    }

    /// Emits the operation that `op` makes for a new register of this class.
    fn result(&mut self, class: RegClass, op: impl FnOnce(Reg) -> X86Op<Reg>) -> Reg {
        let dst = self.code.new_reg(class);
        self.effect(op(dst));
        dst
    }

    fn scalar_result(&mut self, op: impl FnOnce(Reg) -> X86Op<Reg>) -> Reg {
        self.result(RegClass::Scalar, op)
    }

    fn vector_result(&mut self, op: impl FnOnce(Reg) -> X86Op<Reg>) -> Reg {
        self.result(RegClass::Vector, op)
    }

    fn unary(&mut self, vex: Vex, src: Reg, imm: u8) -> Reg {
        self.result(result_class(vex), |dst| X86Op::Unary { vex, imm, dst, src })
    }

    fn binary(&mut self, vex: Vex, left: Reg, right: Reg) -> Reg {
        self.binary_with(vex, left, right, 0)
    }

    fn binary_with(&mut self, vex: Vex, left: Reg, right: Reg, imm: u8) -> Reg {
        self.result(result_class(vex), |dst| X86Op::Binary { vex, imm, dst, left, right })
    }

    fn shift_lanes(&mut self, kind: Shift, src: Reg, count: u8) -> Reg {
        self.shift_by(vex::VPSLLD_GROUP, kind.vector_extension(), src, count)
    }

    fn shift_by(&mut self, vex: Vex, extension: u8, src: Reg, count: u8) -> Reg {
        self.vector_result(|dst| X86Op::VectorShift { vex, extension, count, dst, src })
    }

    fn extract(&mut self, vex: Vex, src: Reg, imm: u8) -> Reg {
        self.vector_result(|dst| X86Op::Extract { vex, imm, dst, src })
    }
}

/// Whether an operation works on parts of a word, as only vector registers can.
fn is_packed(op: Op) -> bool {
    use Op::*;
    matches!(op, MultiplyHalves | UmulhiHalves | SmaxHalves | HighBytes | Sdot2 | Sdot4 | Udot4 | Sudot4)
}

fn result_class(vex: Vex) -> RegClass {
    if vex.makes_mask() { RegClass::Mask } else { RegClass::Vector }
}

/// The words of a vector with a constant in every lane.
fn repeated(bits: u64, ty: Type) -> Vector {
    match ty {
        Type::Bool => [(bits as u32).wrapping_neg(); _],
        Type::I64 | Type::F64 => std::array::from_fn(|at| (bits >> (at % 2 * 32)) as u32),
        _ => [bits as u32; _],
    }
}
