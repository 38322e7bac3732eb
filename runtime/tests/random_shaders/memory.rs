//! Generates memory accesses that cannot race. Inputs are only read, each byte of an output has one owner, counters are
//! only combined in ways that commute, and workgroup memory changes hands at barriers.

use crate::generator::Generator;
use crate::harness::{ARRAY_BINDING, Buffers, buffer, descriptor, element, member};
use crate::random::Random;
use tachylite::ir::{Access, AtomicOp, Mode, Op, Shader, Type, Value, Variable};

/// A pointer into an input buffer, or null.
pub const INPUT_POINTER: Type = Type::Ptr(Mode::Storage);

/// The binding of the first of two input buffers.
const INPUTS: u32 = 0;
/// The binding of the first of two output buffers, which have the same regions.
const OUTPUTS: u32 = 2;
/// The binding of the trace buffer. Each statement that writes to it has a row of its own.
const TRACE: u32 = 4;

const COUNTERS: u32 = 8;
const COMMUTATIVE: [AtomicOp; 8] = {
    use AtomicOp::*;
    [Add, Smin, Smax, Umin, Umax, And, Or, Xor]
};

/// Part of an output, in which each invocation owns `stride` bytes.
#[derive(Clone, Copy)]
struct OutputRegion {
    start: u32,
    stride: u32,
    /// The owner of slot `n` is invocation `n ^ scramble`.
    scramble: u32,
}

/// An array that each invocation has a copy of.
#[derive(Clone, Copy)]
pub struct Local {
    variable: u64,
    ty: Type,
    len: u32,
    is_indexed: bool,
}

pub struct BufferLayout {
    workgroups: u32,
    invocations: u32,
    regions: Vec<OutputRegion>,
    output_bytes: u32,
    trace_bytes: u32,
    push_constants: u64,
    /// Two workgroup arrays, and the bytes in them for each invocation.
    tiles: ([u64; 2], u32),
}

impl BufferLayout {
    pub fn new(random: &mut Random, shader: &mut Shader, workgroups: u32) -> Self {
        let invocations = workgroups * shader.invocations();
        let mut output_bytes = 0;
        let region = |_| {
            let (stride, scramble) = (random.pick(&[1, 2, 4, 4, 4, 8, 8, 12, 16, 16, 40]), random.pick(&[0, 0, 0, 5]));
            let start = output_bytes;
            output_bytes += stride * invocations.next_multiple_of(8);
            OutputRegion { start, stride, scramble }
        };
        let regions = (0..3).map(region).collect();
        let push_constants =
            shader.add_variable(Variable { offset: Some(0), ..Variable::new(Mode::PushConstant, 256) });
        let stride = random.pick(&[4, 4, 8, 16]);
        let tiles =
            [(); 2].map(|()| shader.add_variable(Variable::new(Mode::Workgroup, stride * shader.invocations())));
        Self { workgroups, invocations, regions, output_bytes, trace_bytes: 0, push_constants, tiles: (tiles, stride) }
    }

    /// The outputs are too short for their regions, by different amounts.
    pub fn buffers(&self, random: &mut Random) -> Buffers {
        let inputs = [2048 + random.below(64), random.pick(&[0, 3, 16, 100, 257, 700])];
        let outputs = [4, 1].map(|part| self.output_bytes - random.below(self.output_bytes / part));
        let mut buffers: Buffers = inputs.into_iter().chain(outputs).map(|len| random.bytes(len)).collect();
        buffers.push(vec![0x55; self.trace_bytes as usize]);
        buffers
    }
}

impl Generator {
    fn variable(&mut self, variable: u64) -> Value {
        self.b.emit(Op::DerefVar, Type::Ptr(self.shader.variables[variable as usize].mode), &[], variable)
    }

    /// A pointer to the start of buffer `first` or `first + 1`, formed in a random way. Sometimes it is null.
    fn one_of_two(&mut self, first: u32, mode: Mode, uniform: bool) -> Value {
        let which = if self.random.one_in(3) { self.index(uniform) } else { self.b.i32(self.random.below(3) / 2) };
        let which = self.b.with_constant(Op::And, which, 1);
        let number = self.b.with_constant(Op::Iadd, which, first.into());
        let zero = self.b.i32(0);
        if mode == Mode::Global {
            let allocation = self.b.with_constant(Op::Iadd, number, 1);
            let high = self.b.with_constant(Op::Shl, allocation, (tachylite::abi::ALLOCATION_SHIFT - 32).into());
            // The address may start below its buffer.
            let (start, below) = (self.b.pack(Type::I64, zero, high), self.random.pick(&[0, 0, 4, 1 << 30]));
            let address = self.b.with_constant(Op::Isub, start, below.into());
            let pointer = self.b.bitcast(Type::Ptr(mode), address);
            return member(&mut self.b, pointer, below);
        }
        if self.random.one_in(6) {
            let start = self.b.i32(first);
            let resource = self.b.emit(Op::ResourceIndex, Type::Resource, &[start], ARRAY_BINDING.into());
            let resource = self.b.emit(Op::ResourceReindex, Type::Resource, &[resource, which], 0);
            return self.b.emit(Op::LoadDescriptor, Type::Ptr(mode), &[resource], 0);
        }
        if self.random.one_in(2) {
            return descriptor(&mut self.b, mode, ARRAY_BINDING, number);
        }
        let [yes, no] = [first, first + 1].map(|binding| descriptor(&mut self.b, mode, binding, zero));
        let no = if self.random.one_in(6) { self.b.constant(Type::Ptr(mode), 0) } else { no };
        let condition = self.b.ieq(which, zero);
        self.b.select(condition, yes, no)
    }

    /// `pointer`, advanced by some multiple of `size`.
    fn random_element(&mut self, pointer: Value, size: u32, uniform: bool) -> Value {
        let (index, stride) = (self.index(uniform), size * self.random.pick(&[1, 1, 1, 1, 2, 3, 4, 4, 9]));
        element(&mut self.b, pointer, index, stride, size * self.random.pick(&[0, 0, 1, 2, 16]))
    }

    pub fn input_pointer(&mut self, uniform: bool) -> Value {
        let start = self.one_of_two(INPUTS, Mode::Storage, uniform);
        if self.random.one_in(2) { start } else { self.random_element(start, 4, uniform) }
    }

    fn readable(&mut self, ty: Type, uniform: bool) -> Value {
        let start = match self.random.below(10) {
            0 => self.variable(self.layout.push_constants),
            1 => self.one_of_two(INPUTS, Mode::Uniform, uniform),
            2 => self.one_of_two(INPUTS, Mode::Global, uniform),
            3 | 4 => self.value(INPUT_POINTER, uniform),
            _ => buffer(&mut self.b, INPUTS),
        };
        let size = if self.random.one_in(30) { 1 } else { ty.bytes() };
        self.random_element(start, size, uniform)
    }

    pub fn input(&mut self, ty: Type, uniform: bool) -> Value {
        let pointer = self.readable(ty, uniform);
        self.b.load(ty, pointer)
    }

    fn load_components(&mut self, pointer: Value, ty: Type, count: u32, uniform: bool) {
        for component in 0..count {
            let pointer = member(&mut self.b, pointer, component * ty.bytes());
            let access = Access { volatile: self.random.one_in(20), ..self.b.access(pointer, ty) };
            let value = self.b.emit(Op::Load, ty, &[pointer], access.encode());
            self.remember(value, uniform);
        }
    }

    fn store_components(&mut self, pointer: Value, ty: Type, count: u32) {
        let values: Vec<Value> = (0..count).map(|_| self.value(ty, false)).collect();
        for (component, value) in (0..).zip(values) {
            let pointer = member(&mut self.b, pointer, component * ty.bytes());
            self.b.store(pointer, value);
        }
    }

    pub fn read_input(&mut self) {
        let (ty, uniform, count) = (self.scalar_type(), self.random.one_in(4), 1 + self.random.below(4));
        let pointer = self.readable(ty, uniform);
        self.load_components(pointer, ty, count, uniform);
        if self.random.one_in(8) {
            let pointer = self.value(INPUT_POINTER, uniform);
            let left = self.b.emit(Op::BytesLeft, Type::I32, &[pointer], 0);
            self.remember(left, uniform);
        }
    }

    /// Folds a run of an input's words, which may go past its end, in a loop that writes nothing.
    pub fn sum_loop(&mut self) {
        let (ty, uniform) = (self.scalar_type(), self.random.one_in(3));
        let (start, count, zero) = (self.readable(ty, false), self.index(uniform), self.b.i32(0));
        let (count, initial) = (self.b.with_constant(Op::Urem, count, 11), self.b.constant(ty.as_int(), 0));
        let done = self.b.begin_block();
        let (repeat, carried) = self.b.begin_loop(&[zero, initial]);
        let is_done = self.b.ule(count, carried[0]);
        self.b.branch_if(is_done, done, &carried[1..]);
        let pointer = element(&mut self.b, start, carried[0], 4, 0);
        let (word, scaled) = (self.b.load(ty.as_int(), pointer), self.b.with_constant(Op::Imul, carried[1], 3));
        let next = [self.b.with_constant(Op::Iadd, carried[0], 1), self.b.iadd(scaled, word)];
        self.b.branch(repeat, &next);
        self.b.end_loop(repeat);
        let folded = self.b.end_block_of(&[ty.as_int()])[0];
        self.observe(folded);
    }

    /// A type, and a run of components that fits in `room` bytes: its offset and its length.
    fn run_within(&mut self, room: u32) -> (Type, u32, u32) {
        let ty = self.scalar_type();
        let ty = [ty, Type::I16, Type::I8].into_iter().find(|ty| ty.bytes() <= room).expect("a slot has room");
        let fitting = room / ty.bytes();
        let first = if self.random.one_in(3) { self.random.below(fitting) } else { 0 };
        let max = (fitting - first).min(4);
        (ty, first * ty.bytes(), if self.random.one_in(3) { 1 + self.random.below(max) } else { max })
    }

    pub fn access_output(&mut self) {
        let (region, mode) = (self.random.pick(&self.layout.regions), self.random.pick(&[Mode::Storage, Mode::Global]));
        let (start, owner) = (self.one_of_two(OUTPUTS, mode, false), self.global_index());
        let slot = self.b.with_constant(Op::Xor, owner, region.scramble.into());
        let (ty, offset, count) = self.run_within(region.stride);
        let pointer = element(&mut self.b, start, slot, region.stride, region.start + offset);
        match self.random.below(6) {
            0 | 1 => self.load_components(pointer, ty, count, false),
            2 if ty.bits() >= 32 => self.ordered_atomic(pointer, ty),
            _ => self.store_components(pointer, ty, count),
        }
    }

    /// A new row of the trace, with `count` slots of `stride` bytes; gives the one at `index`.
    fn trace_slot(&mut self, index: Value, count: u32, stride: u32) -> Value {
        let (start, row) = (buffer(&mut self.b, TRACE), self.layout.trace_bytes);
        self.layout.trace_bytes += (count * stride).next_multiple_of(8);
        element(&mut self.b, start, index, stride, row)
    }

    /// Makes a value part of the results.
    pub fn observe(&mut self, value: Value) {
        if !self.b.is_reachable() {
            return;
        }
        let value = if self.b.ty(value) == INPUT_POINTER { self.b.load(Type::I32, value) } else { value };
        let owner = self.global_index();
        let pointer = self.trace_slot(owner, self.layout.invocations, self.b.ty(value).bytes());
        self.b.store(pointer, value);
    }

    /// Whichever invocations get here store the same value in the same place.
    pub fn broadcast_store(&mut self) {
        let (workgroup, ty) = (self.workgroup_index(), self.scalar_type());
        let (pointer, value) = (self.trace_slot(workgroup, self.layout.workgroups, ty.bytes()), self.constant(ty));
        self.b.store(pointer, value);
    }

    /// An atomic whose order does not matter, and whose result is not used.
    pub fn commutative_atomic(&mut self) {
        let (ty, uniform) = (self.random.pick(&[Type::I32, Type::I32, Type::I64]), self.random.one_in(2));
        let index = self.index(uniform);
        let index = self.b.with_constant(Op::Urem, index, COUNTERS.into());
        let (pointer, value) = (self.trace_slot(index, COUNTERS, ty.bytes()), self.value(ty, false));
        self.b.atomic(self.random.pick(&COMMUTATIVE), pointer, value, None);
    }

    fn ordered_atomic(&mut self, pointer: Value, ty: Type) {
        let op = match self.random.below(4) {
            0 => AtomicOp::Exchange,
            _ if ty.is_float() => AtomicOp::Fadd,
            1 => AtomicOp::CompareExchange,
            2 => AtomicOp::Add,
            _ => self.random.pick(&COMMUTATIVE),
        };
        let expected = (op == AtomicOp::CompareExchange).then(|| self.b.load(ty, pointer));
        let value = self.value(ty, false);
        let old = self.b.atomic(op, pointer, value, expected);
        self.remember(old, false);
    }

    /// Every eight lanes, the narrowest wave, write to one address. They do so in a defined order.
    pub fn contend(&mut self) {
        let (size, local) = (8, self.local_index());
        let subgroups = self.shader.invocations().div_ceil(size);
        let subgroup = if subgroups == 1 { self.b.i32(0) } else { self.b.with_constant(Op::Udiv, local, size.into()) };
        let (index, ty) = (self.across_workgroups(subgroup, subgroups), self.scalar_type());
        let pointer = self.trace_slot(index, subgroups * self.layout.workgroups, ty.bytes());
        if ty.bits() >= 32 && !self.random.one_in(3) {
            self.ordered_atomic(pointer, ty);
        } else {
            self.store_components(pointer, ty, 1);
        }
    }

    fn tile(&mut self) -> Value {
        let [yes, no] = self.layout.tiles.0.map(|tile| self.variable(tile));
        let condition = if self.random.one_in(4) { self.condition(false) } else { self.b.bool(self.random.one_in(2)) };
        self.b.select(condition, yes, no)
    }

    /// Uses the invocation's own part of workgroup memory, and where there may be barriers, reads the others'.
    pub fn exchange(&mut self) {
        let (tile, local, stride) = (self.tile(), self.local_index(), self.layout.tiles.1);
        let (ty, offset, count) = self.run_within(stride);
        let own = element(&mut self.b, tile, local, stride, offset);
        match self.random.below(8) {
            0 => self.load_components(own, ty, count, false),
            1 if ty.bits() >= 32 => self.ordered_atomic(own, ty),
            _ => self.store_components(own, ty, count),
        }
        if self.convergent {
            self.b.emit(Op::Barrier, Type::Void, &[], 0);
            let (tile, uniform) = (self.tile(), self.random.one_in(3));
            let other = self.random_element(tile, ty.bytes(), uniform);
            self.load_components(other, ty, count, false);
            self.b.emit(Op::Barrier, Type::Void, &[], 0);
        }
    }

    /// Between two barriers, all invocations combine values into workgroup memory, or one of them writes there.
    pub fn workgroup_atomic(&mut self) {
        if !self.convergent {
            return;
        }
        self.b.emit(Op::Barrier, Type::Void, &[], 0);
        let (tile, uniform) = (self.tile(), self.random.one_in(2));
        let ty = self.random.pick(&[Type::I32, Type::I32, Type::I64]);
        let (pointer, value) = (self.random_element(tile, ty.bytes(), uniform), self.value(ty, false));
        if self.random.one_in(2) {
            self.b.atomic(self.random.pick(&COMMUTATIVE), pointer, value, None);
        } else {
            let local = self.local_index();
            let is_chosen = self.b.with_constant(Op::Ieq, local, self.random.pick(&[0, 0, 9]));
            self.b.when(is_chosen, &[], |b| {
                b.store(pointer, value);
                Default::default()
            });
        }
        self.b.emit(Op::Barrier, Type::Void, &[], 0);
        self.load_components(pointer, ty, 1, false);
        self.b.emit(Op::Barrier, Type::Void, &[], 0);
    }

    /// Indexes an array of constants, which lowering may move to the shader's data.
    pub fn look_up(&mut self) {
        let (ty, len) = (self.scalar_type(), self.random.pick(&[3, 8, 20]));
        let local = self.new_local(Mode::Function, ty, len);
        self.initialise(local);
        let uniform = self.random.one_in(2);
        let index = self.index(uniform);
        let pointer = self.local_element(local, index);
        self.load_components(pointer, ty, 1, uniform);
    }

    fn new_local(&mut self, mode: Mode, ty: Type, len: u32) -> Local {
        let variable = self.shader.add_variable(Variable::new(mode, len * ty.bytes().max(4)));
        if mode == Mode::Function {
            self.b.emit(Op::Declare, Type::Void, &[], variable);
        }
        Local { variable, ty, len, is_indexed: self.random.one_in(2) }
    }

    fn initialise(&mut self, local: Local) {
        for at in 0..local.len {
            let (index, value) = (self.b.i32(at), self.constant(local.ty));
            let pointer = self.local_element(local, index);
            self.b.store(pointer, value);
        }
    }

    /// Gives the function some variables. Private ones stay for the functions that follow.
    pub fn declare_locals(&mut self) {
        let variables = &self.shader.variables;
        self.locals.retain(|local| variables[local.variable as usize].mode == Mode::Private);
        for _ in 0..1 + self.random.below(3) {
            let (ty, len) = (self.any_type(), self.random.pick(&[1, 1, 2, 4, 5, 9]));
            let mode = self.random.pick(&[Mode::Function, Mode::Function, Mode::Private]);
            let local = self.new_local(mode, ty, len);
            self.locals.push(local);
            if ty != INPUT_POINTER && self.random.one_in(2) {
                self.initialise(local);
            }
        }
    }

    fn local_element(&mut self, local: Local, index: Value) -> Value {
        let start = self.variable(local.variable);
        element(&mut self.b, start, index, local.ty.bytes().max(4), 0)
    }

    pub fn access_local(&mut self) {
        let (local, uniform) = (self.random.pick(&self.locals), self.random.one_in(2));
        let index = if local.is_indexed { self.index(uniform) } else { self.b.i32(self.random.below(local.len)) };
        let bound = self.random.pick(&[local.len, local.len + 1, u32::MAX]);
        let index = self.b.with_constant(Op::Urem, index, bound.into());
        let pointer = self.local_element(local, index);
        if self.random.one_in(2) {
            self.load_components(pointer, local.ty, 1, false);
        } else {
            self.store_components(pointer, local.ty, 1);
        }
    }

    pub fn observe_locals(&mut self) {
        for local in self.locals.clone() {
            let index = self.b.i32(self.random.below(local.len));
            let pointer = self.local_element(local, index);
            self.load_components(pointer, local.ty, 1, false);
        }
    }
}
