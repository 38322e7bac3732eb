//! A function: one flat list of instructions, in which constructs nest like brackets.

use super::{Access, Effect, FenceOrder, ImageAccess, ImageOp, ImageOperand, Op, Port, Slot, SystemValue, Type};
use smallvec::SmallVec;
use std::ops::{Index, IndexMut, Range};

/// An instruction, and the value that it defines: its position in the function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Value(pub u32);

/// A short list of values.
pub type Values = SmallVec<[Value; 6]>;

impl Value {
    /// The position, for indexing.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The instruction after this one.
    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The precision that the module asks of an arithmetic instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Flags {
    /// `NoContraction`: the instruction may not be fused or rewritten in a way that changes its value.
    pub exact: bool,
    /// `RelaxedPrecision`: sixteen bits would do.
    pub relaxed: bool,
}

/// One instruction. [`Function::args`] gives its operands.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Inst {
    /// The operation.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// Its precision flags.
    pub flags: Flags,
    /// One more than an index into the shader's source lines; zero when unknown.
    pub line: u32,
    /// See [`super::Imm`].
    pub imm: u64,
    first_arg: u32,
    arg_count: u32,
}

impl Inst {
    /// An instruction with no flags and no source line.
    pub fn new(op: Op, ty: Type, imm: u64) -> Self {
        Self { op, ty, flags: Flags::default(), line: 0, imm, first_arg: 0, arg_count: 0 }
    }

    /// For `block` and `loop`, their `end`; for `end` and `br`, their `block` or `loop`.
    #[inline]
    pub fn label(&self) -> Value {
        Value(self.imm as u32)
    }

    /// The description of a memory operation.
    #[inline]
    pub fn access(&self) -> Access {
        Access::decode(self.imm)
    }

    /// The immediate of a `fence`.
    pub fn fence_order(&self) -> FenceOrder {
        FenceOrder::ALL[self.imm as usize]
    }

    /// For a `deref_element`: its stride, and the length of its array. The length is zero outside checked mode.
    #[inline]
    pub fn element(&self) -> (u32, u32) {
        (self.imm as u32, (self.imm >> 32) as u32)
    }

    /// The description of an image instruction.
    pub fn image(&self) -> ImageAccess {
        ImageAccess::decode(self.imm)
    }

    /// The operation's effect, refined by the memory that it reads.
    #[inline]
    pub fn effect(&self) -> Effect {
        match self.op.info().effect {
            Effect::Reads if self.access().mode.is_read_only() => Effect::Pure,
            Effect::Reads if self.access().volatile => Effect::Writes,
            Effect::Pinned if self.op == Op::Image && self.image().op == ImageOp::Write => Effect::Writes,
            effect => effect,
        }
    }

    /// Whether the instruction may be moved to anywhere that its operands are visible.
    #[inline]
    pub fn is_pure(&self) -> bool {
        matches!(self.effect(), Effect::Arithmetic | Effect::Pure)
    }

    /// The immediate of a `matrix_multiply_add`.
    pub fn matrix_product(&self) -> super::MatrixProduct {
        super::MatrixProduct::decode(self.imm).expect("the immediate is a matrix product")
    }

    /// Whether the instruction reads the system value `which`.
    pub(crate) fn is_system(&self, which: SystemValue) -> bool {
        self.op == Op::System && self.imm == which as u64
    }

    fn arg_range(&self) -> Range<usize> {
        self.first_arg as usize..(self.first_arg + self.arg_count) as usize
    }
}

/// A function in SSA form.
///
/// A value is visible from its definition to the `end` of the construct around it, and leaves only through a `phi`.
/// So dominance is scope, and a value that is uniform where it is defined is uniform at every use.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Function {
    insts: Vec<Inst>,
    args: Vec<Value>,
}

impl Function {
    /// An empty function with room for `len` instructions.
    pub(crate) fn with_capacity(len: usize) -> Self {
        Self { insts: Vec::with_capacity(len), args: Vec::with_capacity(2 * len) }
    }

    /// The number of instructions.
    pub fn len(&self) -> usize {
        self.insts.len()
    }

    /// Whether there are no instructions.
    pub fn is_empty(&self) -> bool {
        self.insts.is_empty()
    }

    /// The position that the next instruction will have.
    pub fn end(&self) -> Value {
        Value(self.insts.len() as u32)
    }

    /// Every instruction, in order.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.insts.len() as u32).map(Value)
    }

    /// The instructions with one operation, in order.
    pub(crate) fn find_all(&self, op: Op) -> impl DoubleEndedIterator<Item = Value> + Clone {
        (0..self.end().0).map(Value).filter(move |&value| self[value].op == op)
    }

    /// The instructions strictly between a `block` or `loop` and its `end`.
    pub fn body(&self, construct: Value) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (construct.0 + 1..self[construct].label().0).map(Value)
    }

    /// Appends an instruction as it is. Most code wants a [`super::Builder`] instead.
    #[inline]
    pub fn push(&mut self, inst: Inst, args: &[Value]) -> Value {
        let value = self.end();
        self.insts.push(Inst { first_arg: self.args.len() as u32, arg_count: args.len() as u32, ..inst });
        self.args.extend(args.iter().copied());
        value
    }

    /// Replaces an instruction's operands.
    pub(super) fn set_args(&mut self, value: Value, args: &[Value]) {
        (self[value].first_arg, self[value].arg_count) = (self.args.len() as u32, args.len() as u32);
        self.args.extend(args.iter().copied());
    }

    /// Turns an instruction into a `nop`.
    pub fn remove(&mut self, value: Value) {
        self[value] = Inst::new(Op::Nop, Type::Void, 0);
    }

    /// An instruction's operands.
    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        &self.args[self[value].arg_range()]
    }

    /// The bits of `value`, if it is a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        let inst = &self[value];
        (inst.op == Op::Const).then_some(inst.imm)
    }

    /// Whether `value` reads an input attachment. Only those image instructions address the fragment's own layer.
    pub(crate) fn reads_attachment(&self, value: Value) -> bool {
        let is_layer =
            |&at: &Value| self[at].op == Op::Input && Slot::decode(self[at].imm).0.port == Port::AttachmentLayer;
        self[value].op == Op::Image
            && self[value].image().group(self.args(value), ImageOperand::Coordinates).last().is_some_and(is_layer)
    }

    /// The operands of `value`, if its operation is `op`.
    #[inline]
    pub fn matches<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        if self[value].op == op { self.args(value).try_into().ok() } else { None }
    }

    /// If `value` is `op` with a constant second operand: the first operand and the constant.
    #[inline]
    pub(crate) fn matches_constant(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let [a, b] = self.matches(value, op)?;
        Some((a, self.constant(b)?))
    }

    /// The `phi`s of a `block` or `loop`.
    pub fn phis(&self, construct: Value) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        self.run_after(self.phi_anchor(construct), Op::Phi)
    }

    /// The `phi` at position `at` of a `block` or `loop`.
    pub(crate) fn phi(&self, construct: Value, at: u32) -> Value {
        Value(self.phi_anchor(construct).0 + 1 + at)
    }

    fn phi_anchor(&self, construct: Value) -> Value {
        if self[construct].op == Op::Block { self[construct].label() } else { construct }
    }

    /// The `proj`s of an instruction with several results.
    pub fn projs(&self, value: Value) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        self.run_after(value, Op::Proj)
    }

    /// The consecutive `op` instructions that directly follow `anchor`.
    fn run_after(&self, anchor: Value, op: Op) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        let first = anchor.next();
        let count = self.insts[first.index()..].iter().take_while(|inst| inst.op == op).count();
        (first.0..first.0 + count as u32).map(Value)
    }

    /// For a `loop` or a `br`: the construct whose `phi`s it feeds, and the values that it passes them.
    #[inline]
    pub(crate) fn edge(&self, value: Value) -> Option<(Value, &[Value])> {
        match self[value].op {
            Op::Loop => Some((value, self.args(value))),
            Op::Branch => Some((self[value].label(), &self.args(value)[1..])),
            _ => None,
        }
    }

    /// Follows a pointer back to its variable, if only `deref_member`s and `deref_element`s lie between.
    pub(crate) fn deref_path(&self, mut pointer: Value) -> Option<DerefPath> {
        let (mut offset, mut indices) = (0u32, SmallVec::new());
        loop {
            let (inst, args) = (&self[pointer], self.args(pointer));
            match inst.op {
                Op::DerefVar => return Some(DerefPath { variable: inst.imm, offset, indices }),
                Op::DerefMember => offset = offset.wrapping_add(inst.imm as u32),
                Op::DerefElement => indices.push((args[1], inst.element().0)),
                _ => return None,
            }
            pointer = args[0];
        }
    }

    /// The branch that repeats a loop.
    pub(crate) fn back_edge(&self, construct: Value) -> Option<Value> {
        let last = self.body(construct).rev().find(|&value| !matches!(self[value].op, Op::Const | Op::Nop))?;
        (self[last].op == Op::Branch && self[last].label() == construct).then_some(last)
    }

    /// Whether a `br` is always taken.
    pub(crate) fn is_unconditional(&self, branch: Value) -> bool {
        self.constant(self.args(branch)[0]) == Some(1)
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value.index()]
    }
}

/// A deref chain, flattened: a variable, a constant offset and the dynamic indices.
pub(crate) struct DerefPath {
    pub variable: u64,
    /// The offset when all dynamic indices are zero.
    pub offset: u32,
    /// Each dynamic index, and its stride.
    pub indices: SmallVec<[(Value, u32); 2]>,
}

/// A side table with an entry for each instruction of a function.
#[derive(Clone, Debug)]
pub struct PerValue<T>(Vec<T>);

impl<T: Clone> PerValue<T> {
    /// A table for `function` that holds `fill` everywhere.
    pub fn new(function: &Function, fill: T) -> Self {
        Self(vec![fill; function.len()])
    }
}

impl<T> Index<Value> for PerValue<T> {
    type Output = T;

    #[inline]
    fn index(&self, value: Value) -> &T {
        &self.0[value.index()]
    }
}

impl<T> IndexMut<Value> for PerValue<T> {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut T {
        &mut self.0[value.index()]
    }
}
