//! Builds a function from front to back, folding constants, numbering values and pruning control flow as it goes.
//! Every pass writes its output through here, so these optimisations need no passes of their own.

mod constructs;

use super::numbering::Numbering;
use super::simplify::simplify;
use super::{
    Access, AtomicOp, Checks, Effect, Flags, Function, Inst, Kind, Mode, Op, SystemValue, Type, Value, Values,
};
use super::{evaluate, from_f64};
pub use constructs::Label;
use constructs::{Construct, Scope, is_open};

/// How hard a [`Builder`] tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Fold constants and reuse pure values.
    Fold,
    /// Also apply algebraic rules, and reuse reads of memory that nothing has written since.
    Simplify,
}

/// Builds a [`Function`]. In unreachable code it emits nothing, and gives zeros as results.
pub struct Builder {
    function: Function,
    effort: Effort,
    numbering: Numbering,
    scopes: Vec<Scope>,
    scope_of: Vec<u32>,
    open: Vec<Construct>,
    reachable: bool,
    /// The last block that closed with a single branch to it, directly within it: that branch, and the block's scope.
    skipped: Option<(Value, u32)>,
    /// Reads that lie before this position may be stale.
    memory_changed: Value,
    /// The flags that new arithmetic gets.
    pub flags: Flags,
    /// The source line that new instructions get; see [`Inst::line`].
    pub line: u32,
}

impl Builder {
    /// A builder for a function of about `expected_len` instructions.
    pub fn new(effort: Effort, expected_len: usize) -> Self {
        Self {
            function: Function::with_capacity(expected_len),
            effort,
            numbering: Numbering::new(expected_len),
            scopes: vec![Scope::Open],
            scope_of: Vec::with_capacity(expected_len),
            open: Vec::new(),
            reachable: true,
            skipped: None,
            memory_changed: Value(0),
            flags: Flags::default(),
            line: 0,
        }
    }

    /// Moves the builder out of its place, and leaves an empty one there.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(Effort::Fold, 0))
    }

    /// The finished function.
    pub fn finish(self) -> Function {
        debug_assert!(self.open.is_empty(), "a construct was left open");
        self.function
    }

    /// What has been built so far.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    /// The bits of a value that is constant.
    #[inline]
    pub(crate) fn as_constant(&self, value: Value) -> Option<u64> {
        self.function.constant(value)
    }

    /// Whether any lane can get to the current position.
    pub fn is_reachable(&self) -> bool {
        self.reachable
    }

    /// A constant, from the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let inst = Inst::new(Op::Const, ty, bits & ty.mask());
        self.numbering.find_or_note(&self.function, &inst, &[], |_| true).unwrap_or_else(|| {
            self.scope_of.push(0);
            self.function.push(inst, &[])
        })
    }

    /// A boolean constant.
    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::Bool, value.into())
    }

    /// A 32-bit integer constant.
    pub fn i32(&mut self, bits: u32) -> Value {
        self.constant(Type::I32, bits.into())
    }

    /// The constant of float type `ty` that is nearest to `number`.
    pub(crate) fn float(&mut self, ty: Type, number: f64) -> Value {
        self.constant(ty, from_f64(ty, number))
    }

    /// Arithmetic whose result has the type that the table fixes, or else that of the first operand.
    pub(crate) fn apply(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = if let Kind::Is(fixed) = op.info().result { fixed } else { self.ty(args[0]) };
        self.emit(op, ty, args, 0)
    }

    /// `op` of a value and a constant of the same type.
    pub fn with_constant(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.ty(value), bits);
        self.apply(op, &[value, constant])
    }

    /// `op` of a float and the constant of its type that is nearest to `number`.
    pub(crate) fn with_float(&mut self, op: Op, value: Value, number: f64) -> Value {
        self.with_constant(op, value, from_f64(self.ty(value), number))
    }

    /// One where `condition` holds, else zero.
    pub(crate) fn bool_to_int(&mut self, ty: Type, condition: Value) -> Value {
        let [one, zero] = [1, 0].map(|bits| self.constant(ty, bits));
        self.select(condition, one, zero)
    }

    /// `yes` where `condition` holds, else `no`.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Op::Select, self.ty(yes), &[condition, yes, no], 0)
    }

    /// A system value.
    pub fn system(&mut self, which: SystemValue) -> Value {
        self.emit(Op::System, Type::I32, &[], which as u64)
    }

    /// The pointer to the start of a variable.
    pub(crate) fn variable(&mut self, mode: Mode, variable: u64) -> Value {
        self.emit(Op::DerefVar, Type::Ptr(mode), &[], variable)
    }

    /// `pointer` advanced by some bytes.
    pub(crate) fn member(&mut self, pointer: Value, bytes: u32) -> Value {
        self.emit(Op::DerefMember, self.ty(pointer), &[pointer], bytes.into())
    }

    /// A plain read through a pointer.
    pub fn load(&mut self, ty: Type, pointer: Value) -> Value {
        self.emit(Op::Load, ty, &[pointer], self.access(pointer, ty).encode())
    }

    /// A plain write through a pointer.
    pub fn store(&mut self, pointer: Value, value: Value) {
        self.emit(Op::Store, Type::Void, &[pointer, value], self.access(pointer, self.ty(value)).encode());
    }

    /// An atomic operation through a pointer. Only a compare-exchange has an `expected` value.
    pub fn atomic(&mut self, op: AtomicOp, pointer: Value, value: Value, expected: Option<Value>) -> Value {
        let ty = self.ty(value);
        let expected = expected.unwrap_or_else(|| self.constant(ty, 0));
        let access = Access { atomic: Some(op), ..self.access(pointer, ty) };
        self.emit(Op::Atomic, ty, &[pointer, value, expected], access.encode())
    }

    /// The description of a plain access to a `ty` through `pointer`.
    pub fn access(&self, pointer: Value, ty: Type) -> Access {
        Access::new(self.ty(pointer).mode().expect("memory is accessed through a pointer"), ty)
    }

    /// Emits any operation but control flow and `part`, or finds a value that equals it.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        let mut inst = Inst::new(op, ty, imm);
        inst.line = self.line;
        match op {
            Op::Const => return self.constant(ty, imm),
            _ if !self.reachable => return if ty == Type::Void { Value(0) } else { self.constant(ty, 0) },
            Op::Return => self.reachable = false,
            _ => {}
        }
        match inst.effect() {
            Effect::Arithmetic => self.arithmetic(inst, args),
            Effect::Pure if ty != Type::Void => self.rewritten(&inst, args).unwrap_or_else(|| self.number(inst, args)),
            Effect::Reads if ty != Type::Void && self.effort == Effort::Simplify => self.number(inst, args),
            Effect::Writes => {
                self.memory_changed = self.function.end();
                self.push(inst, args)
            }
            _ => self.push(inst, args),
        }
    }

    /// Emits an operation with several results, and its `part`s.
    pub fn emit_parts(&mut self, op: Op, types: &[Type], args: &[Value], imm: u64) -> Values {
        self.emit(op, Type::Void, args, imm);
        types.iter().map(|&ty| self.emit(Op::Part, ty, &[], 0)).collect()
    }

    fn arithmetic(&mut self, mut inst: Inst, args: &[Value]) -> Value {
        if args.iter().all(|&arg| self.function[arg].op == Op::Const) {
            let bits = std::array::from_fn(|at| args.get(at).map_or(0, |&arg| self.function[arg].imm));
            return self.constant(inst.ty, evaluate(inst.op, inst.ty, self.ty(args[0]), bits));
        }
        // Constants go last, and other operands in order of definition.
        let rank = |value: Value| (self.function[value].op == Op::Const, value);
        let swapped;
        let args = match *args {
            [a, b] if inst.op.is_commutative() && rank(a) > rank(b) => {
                swapped = [b, a];
                &swapped
            }
            _ => args,
        };
        // Only floats can be inexact, and flags on the rest would keep equal values apart.
        inst.flags = Flags { exact: self.flags.exact && inst.ty.is_float(), ..self.flags };
        self.rewritten(&inst, args).unwrap_or_else(|| self.number(inst, args))
    }

    fn rewritten(&mut self, inst: &Inst, args: &[Value]) -> Option<Value> {
        match inst.op {
            Op::Bitcast | Op::Uconvert | Op::Sconvert | Op::Fconvert if self.ty(args[0]) == inst.ty => Some(args[0]),
            Op::Select if let Some(condition) = self.as_constant(args[0]) => Some(args[2 - condition as usize]),
            Op::DerefElement if let Some(index) = self.as_constant(args[1]) => {
                let (index, (stride, length)) = (index as u32, inst.element());
                // Checked mode keeps an index that it may have to report.
                let is_safe = length == 0 || index < length && length != Checks::RUN_TIME_LENGTH;
                let bytes = member_offset(inst.ty, i64::from(index as i32) * i64::from(stride)).filter(|_| is_safe)?;
                Some(self.emit(Op::DerefMember, inst.ty, &args[..1], bytes))
            }
            Op::DerefMember if inst.imm == 0 => Some(args[0]),
            Op::DerefMember if let Some([base]) = self.function.matches(args[0], Op::DerefMember) => {
                let bytes = [self.function[args[0]].imm, inst.imm].map(|bytes| i64::from(bytes as i32));
                Some(self.emit(Op::DerefMember, inst.ty, &[base], member_offset(inst.ty, bytes[0] + bytes[1])?))
            }
            _ if self.effort == Effort::Simplify => simplify(self, inst.op, inst.ty, args),
            _ => None,
        }
    }

    fn number(&mut self, inst: Inst, args: &[Value]) -> Value {
        let is_usable = |known: Value| {
            (known >= self.memory_changed || inst.is_pure()) && is_open(&self.scopes, self.scope_of[known.index()])
        };
        self.numbering.find_or_note(&self.function, &inst, args, is_usable).unwrap_or_else(|| self.push(inst, args))
    }

    fn push(&mut self, inst: Inst, args: &[Value]) -> Value {
        self.scope_of.push(self.current_scope());
        self.function.push(inst, args)
    }
}

/// The immediate of a `deref_member` that advances a pointer by so many bytes. Offsets wrap, and addresses do not.
fn member_offset(pointer: Type, bytes: i64) -> Option<u64> {
    (pointer != Type::Ptr(Mode::Global) || i32::try_from(bytes).is_ok()).then_some((bytes as u32).into())
}
