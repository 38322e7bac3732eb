//! Generates a random shader whose results are defined: it has no race, its barriers are in uniform control flow, and
//! its loops end. This file generates values; [`crate::control`], [`crate::memory`] and [`crate::subgroup`] add
//! statements.

use crate::control::{Callee, Exit};
use crate::harness::TestCase;
use crate::memory::{BufferLayout, INPUT_POINTER, Local};
use crate::operations::{SCALARS, SIGNATURES};
use crate::random::Random;
use tachylite::ir::{Builder, Op, OptLevel, Shader, Stage, SystemValue, Type, Value};

/// A value that is in scope.
#[derive(Clone, Copy)]
pub struct ScopedValue {
    pub value: Value,
    /// It is the same throughout the workgroup, although the compiler may be unable to tell.
    pub uniform: bool,
    pub used: bool,
}

/// The type and uniformity that a value must have.
#[derive(Clone, Copy)]
pub struct ValueType {
    pub ty: Type,
    pub uniform: bool,
}

pub struct Generator {
    pub random: Random,
    pub b: Builder,
    pub shader: Shader,
    pub workgroups: [u32; 3],
    pub layout: BufferLayout,
    pub known: Vec<ScopedValue>,
    pub exits: Vec<Exit>,
    /// The counter of each open loop, and whether it is uniform.
    pub counters: Vec<(Value, bool)>,
    pub callees: Vec<Callee>,
    pub locals: Vec<Local>,
    /// Every invocation that has not returned from the shader gets here, so there may be a barrier.
    pub convergent: bool,
    /// How many more statements the function gets.
    pub budget: u32,
    types: Vec<Type>,
    /// Each shader leaves out some kinds of statement and favours others, so that rare ones meet.
    statements: Vec<Statement>,
}

const WORKGROUP_SIZES: [[u32; 3]; 12] = [
    [1, 1, 1],
    [3, 1, 1],
    [8, 1, 1],
    [13, 1, 1],
    [16, 1, 1],
    [32, 1, 1],
    [64, 1, 1],
    [71, 1, 1],
    [8, 8, 1],
    [5, 7, 1],
    [4, 2, 3],
    [32, 3, 1],
];

type Statement = fn(&mut Generator);

/// Each kind of statement, and its weight.
const STATEMENTS: [(Statement, usize); 20] = [
    (Generator::arithmetic, 8),
    (Generator::pressure, 1),
    (Generator::conditional, 4),
    (Generator::block, 1),
    (Generator::repeat, 3),
    (Generator::leave, 3),
    (Generator::call, 2),
    (Generator::read_input, 3),
    (Generator::access_output, 3),
    (Generator::access_local, 3),
    (Generator::exchange, 2),
    (Generator::workgroup_atomic, 1),
    (Generator::look_up, 1),
    (Generator::sum_loop, 1),
    (Generator::commutative_atomic, 1),
    (Generator::contend, 1),
    (Generator::broadcast_store, 1),
    (Generator::ballot, 1),
    (Generator::shuffle, 1),
    (Generator::observe_any, 2),
];

pub fn generate(seed: u64) -> TestCase {
    let mut random = Random(seed);
    let mut shader = Shader::new("main", Stage::Compute, random.pick(&[8, 8, 16, 32]));
    shader.workgroup_size = random.pick(&WORKGROUP_SIZES);
    let workgroups = random.pick(&[[1, 1, 1], [2, 1, 1], [3, 1, 1], [2, 2, 1], [1, 1, 2]]);
    let layout = BufferLayout::new(&mut random, &mut shader, workgroups.iter().product());
    let mut types = vec![Type::I32, Type::I32, Type::F32, Type::Bool];
    types.extend(SCALARS.into_iter().chain([INPUT_POINTER]).filter(|_| random.one_in(3)));
    let weighted = |(statement, weight)| std::iter::repeat_n(statement, weight * random.pick(&[0, 1, 1, 1, 5]));
    let statements = STATEMENTS.into_iter().flat_map(weighted).chain([STATEMENTS[0].0]).collect();
    let size = random.pick(&[8, 16, 32, 64, 100]);
    let mut generator = Generator {
        random,
        b: Builder::new(OptLevel::Fold, 0),
        shader,
        workgroups,
        layout,
        known: Vec::new(),
        exits: Vec::new(),
        counters: Vec::new(),
        callees: Vec::new(),
        locals: Vec::new(),
        convergent: true,
        budget: 0,
        types,
        statements,
    };
    for _ in 0..generator.random.below(3) {
        generator.callee(size / 4);
    }
    generator.entry(size);
    let buffers = generator.layout.buffers(&mut generator.random);
    TestCase { shader: generator.shader, workgroups, buffers }
}

impl Generator {
    /// Generates up to `max` statements.
    pub fn statements(&mut self, max: u32) {
        for _ in 0..max {
            if self.budget > 0 && self.b.is_reachable() {
                self.budget -= 1;
                self.random.pick(&self.statements)(self);
            }
        }
    }

    /// Runs `body`, and then takes its values out of scope. Unused ones are stored to the results, so that they are not
    /// dead code.
    pub fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.known.len();
        let result = body(self);
        for known in self.known.split_off(outer) {
            if !known.used {
                self.observe(known.value);
            }
        }
        result
    }

    pub fn remember(&mut self, value: Value, uniform: bool) -> Value {
        self.known.push(ScopedValue { value, uniform, used: false });
        value
    }

    /// One of the types that this shader works with.
    pub fn any_type(&mut self) -> Type {
        self.random.pick(&self.types)
    }

    /// As [`Self::any_type`], but never a pointer.
    pub fn scalar_type(&mut self) -> Type {
        Some(self.any_type()).filter(|&ty| ty != INPUT_POINTER).unwrap_or(Type::I32)
    }

    pub fn wants(&mut self, max: u32) -> Vec<ValueType> {
        (0..self.random.below(max + 1))
            .map(|_| ValueType { ty: self.any_type(), uniform: self.random.one_in(3) })
            .collect()
    }

    pub fn values(&mut self, wants: &[ValueType]) -> Vec<Value> {
        wants.iter().map(|want| self.value(want.ty, want.uniform)).collect()
    }

    /// A value of type `ty`, which may vary unless it must be `uniform`. Recent ones are likelier.
    pub fn value(&mut self, ty: Type, uniform: bool) -> Value {
        let fits = |known: &ScopedValue| self.b.ty(known.value) == ty && (known.uniform || !uniform);
        let candidates: Vec<usize> = (0..self.known.len()).rev().filter(|&at| fits(&self.known[at])).collect();
        if candidates.is_empty() || self.random.one_in(4) {
            let uniform = uniform || self.random.one_in(4);
            return self.fresh(ty, uniform);
        }
        let reach = self.random.pick(&[2, 5, usize::MAX]).min(candidates.len());
        let known = &mut self.known[self.random.pick(&candidates[..reach])];
        known.used = true;
        known.value
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        self.b.constant(ty, self.random.number(ty))
    }

    fn fresh(&mut self, ty: Type, uniform: bool) -> Value {
        match ty {
            INPUT_POINTER => self.input_pointer(uniform),
            Type::Bool if !self.random.one_in(8) => self.condition(uniform),
            _ if self.random.one_in(3) => self.constant(ty),
            Type::I32 if self.random.one_in(2) => self.index(uniform),
            _ => self.input(ty, uniform),
        }
    }

    /// A condition that is often true, often false, and often the same for a whole subgroup.
    pub fn condition(&mut self, uniform: bool) -> Value {
        let word = if self.random.one_in(2) { self.index(uniform) } else { self.value(Type::I32, uniform) };
        if self.random.one_in(2) {
            let op = self.random.pick(&[Op::Ult, Op::Ule, Op::Slt, Op::Sle, Op::Ieq, Op::Ine]);
            let bound = if self.random.one_in(3) { self.index(true) } else { self.b.i32(self.random.below(70)) };
            let args = self.random.pick(&[[word, bound], [bound, word]]);
            return self.b.emit(op, Type::Bool, &args, 0);
        }
        let bits = self.b.with_constant(Op::And, word, self.random.pick(&[1, 1, 2, 3, 7, 8, 16, 32]));
        self.b.with_constant(self.random.pick(&[Op::Ieq, Op::Ine]), bits, 0)
    }

    pub fn local_index(&mut self) -> Value {
        self.b.system(SystemValue::LocalIndex)
    }

    pub fn workgroup_index(&mut self) -> Value {
        let ids = [SystemValue::WorkgroupIdX, SystemValue::WorkgroupIdY, SystemValue::WorkgroupIdZ];
        ids.into_iter().zip(self.workgroups).rfold(self.b.i32(0), |outer, (id, count)| {
            let (scaled, id) = (self.b.with_constant(Op::Imul, outer, count.into()), self.b.system(id));
            self.b.iadd(scaled, id)
        })
    }

    /// The dispatch-wide index of item `within` of this workgroup, where every workgroup has `each` items.
    pub fn across_workgroups(&mut self, within: Value, each: u32) -> Value {
        let workgroup = self.workgroup_index();
        let first = self.b.with_constant(Op::Imul, workgroup, each.into());
        self.b.iadd(first, within)
    }

    pub fn global_index(&mut self) -> Value {
        let local = self.local_index();
        self.across_workgroups(local, self.shader.invocations())
    }

    /// An integer like those that real shaders index with: mostly small, and often affine across lanes.
    pub fn index(&mut self, uniform: bool) -> Value {
        let counters: Vec<_> = self.counters.iter().filter(|&&(_, is_uniform)| is_uniform || !uniform).collect();
        if !counters.is_empty() && self.random.one_in(3) {
            return self.random.pick(&counters).0;
        }
        match self.random.below(if uniform { 6 } else { 14 }) {
            0 => self.b.i32(self.random.below(12)),
            1 => self.workgroup_index(),
            2 => self.b.system(self.random.pick(&SystemValue::ALL[1..])),
            3 | 6 => {
                let word = self.value(Type::I32, uniform);
                self.b.with_constant(Op::And, word, self.random.pick(&[1, 3, 7, 31, 63, 255, u64::MAX]))
            }
            4 | 7 | 8 => {
                let (left, right) = (self.index(uniform), self.index(true));
                let op = self.random.pick(&[Op::Iadd, Op::Iadd, Op::Iadd, Op::Isub, Op::Imul, Op::Umin, Op::Smax]);
                let args = self.random.pick(&[[left, right], [left, right], [right, left]]);
                self.b.emit(op, Type::I32, &args, 0)
            }
            5 | 9 => {
                let (index, width) = (self.index(uniform), self.shader.workgroup_size[0].into());
                let (op, constant) = self.random.pick(&[
                    (Op::Udiv, width),
                    (Op::Urem, width),
                    (Op::Ushr, 3),
                    (Op::Ushr, 5),
                    (Op::And, 15),
                    (Op::Shl, 1),
                    (Op::Or, 64),
                    (Op::Xor, 1),
                    (Op::Imul, 3),
                    (Op::Isub, 5),
                    (Op::Iadd, 0x3fff_fffb),
                    (Op::Iadd, 0x7fff_fffb),
                ]);
                self.b.with_constant(op, index, constant)
            }
            10 | 11 => self.local_index(),
            _ => self.global_index(),
        }
    }

    /// A zero that the compiler takes to be varying: no square has its second bit set.
    pub fn hidden_zero(&mut self) -> Value {
        let local = self.local_index();
        let square = self.b.imul(local, local);
        self.b.with_constant(Op::And, square, 2)
    }

    fn arithmetic(&mut self) {
        let (ty, uniform) = (self.any_type(), self.random.one_in(4));
        if ty == INPUT_POINTER {
            let [condition, yes, no] = [Type::Bool, ty, ty].map(|ty| self.value(ty, uniform));
            let pointer = self.b.select(condition, yes, no);
            self.remember(pointer, uniform);
            return;
        }
        let is_common = self.random.one_in(3);
        let common = [Op::Iadd, Op::Isub, Op::Imul, Op::Fadd, Op::Fsub, Op::Fmul, Op::Select, Op::And, Op::Not];
        let fitting = SIGNATURES.iter().filter(|signature| {
            signature.result == ty
                && signature.operands.iter().all(|operand| self.types.contains(operand))
                && (!is_common || common.contains(&signature.op))
        });
        let signature = self.random.pick(&fitting.collect::<Vec<_>>());
        let args: Vec<Value> = signature.operands.iter().map(|&operand| self.value(operand, uniform)).collect();
        self.b.flags.exact = self.random.one_in(4);
        let result = signature.emit(&mut self.b, &args);
        self.remember(result, uniform);
    }

    /// Keeps more values alive than there are registers.
    fn pressure(&mut self) {
        let first = self.known.len();
        (0..8 + self.random.below(24)).for_each(|_| self.arithmetic());
        let held: Vec<Value> = self.known[first..].iter().map(|known| known.value).collect();
        self.statements(3);
        held.into_iter().for_each(|value| self.observe(value));
    }

    fn observe_any(&mut self) {
        let ty = self.any_type();
        let value = self.value(ty, false);
        self.observe(value);
    }
}
