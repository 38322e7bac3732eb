//! Builds a function from front to back, with constant folding, value numbering and control-flow simplification on the
//! way. Every pass writes its output through the builder, so these optimisations need no passes of their own.

mod constructs;

use super::simplify::simplify;
use super::value_numbering::ValueNumbering;
use super::{
    Access, AtomicOp, Checks, Effect, Flags, Function, Inst, Mode, Op, SystemValue, Type, TypeConstraint, Value, Values,
};
use super::{evaluate, from_f64};
pub use constructs::Label;
use constructs::{Construct, ScopeState, is_open};

/// Which optimisations a [`Builder`] applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptLevel {
    /// Constant folding, and value numbering of pure instructions.
    Fold,
    /// Also algebraic rules, if-conversion, and reuse of loads with no store since.
    Simplify,
}

/// Builds a [`Function`]. In unreachable code it emits nothing, and gives zeros as results.
pub struct Builder {
    function: Function,
    opt_level: OptLevel,
    value_numbering: ValueNumbering,
    /// One for the function, and one for each construct that was ever opened.
    scopes: Vec<ScopeState>,
    /// For each instruction, the index of the scope that defines it.
    scope_of: Vec<u32>,
    open: Vec<Construct>,
    reachable: bool,
    /// The candidate for jump threading. For the last block that closed with a single branch to it, directly in its
    /// body: that branch, and the block's scope.
    threadable: Option<(Value, u32)>,
    /// The latest store or loop header. Loads before this position may be stale.
    last_clobber: Value,
    /// The flags that new arithmetic gets.
    pub flags: Flags,
    /// The source line that new instructions get; see [`Inst::line`].
    pub line: u32,
}

impl Builder {
    /// A builder for a function of about `expected_len` instructions.
    pub fn new(opt_level: OptLevel, expected_len: usize) -> Self {
        Self { scopes: vec![ScopeState::Open], ..Self::without_scope(opt_level, expected_len) }
    }

    fn without_scope(opt_level: OptLevel, expected_len: usize) -> Self {
        Self {
            function: Function::with_capacity(expected_len),
            opt_level,
            value_numbering: ValueNumbering::new(expected_len),
            scopes: Vec::new(),
            scope_of: Vec::with_capacity(expected_len),
            open: Vec::new(),
            reachable: true,
            threadable: None,
            last_clobber: Value(0),
            flags: Flags::default(),
            line: 0,
        }
    }

    /// Like [`std::mem::take`]. What is left allocates nothing, and must be replaced before it is used.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::without_scope(OptLevel::Fold, 0))
    }

    /// The finished function.
    pub fn finish(self) -> Function {
        debug_assert!(self.open.is_empty(), "a construct was left open");
        self.function
    }

    /// The function built so far.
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

    /// Whether the current position is reachable.
    pub fn is_reachable(&self) -> bool {
        self.reachable
    }

    /// A constant, from the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let inst = Inst::new(Op::Const, ty, bits & ty.mask());
        self.value_numbering.find_or_insert(&self.function, &inst, &[], |_| true).unwrap_or_else(|| {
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

    /// Emits an arithmetic operation. The result has the type that the operation table gives, or else the first
    /// operand's.
    pub(crate) fn apply(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = if let TypeConstraint::Is(fixed) = op.info().result { fixed } else { self.ty(args[0]) };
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

    /// Emits any operation except control flow and `proj`, or returns an equal value that already exists.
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
            Effect::Pure if ty != Type::Void => {
                self.simplified(&inst, args).unwrap_or_else(|| self.find_or_push(inst, args))
            }
            Effect::Reads if ty != Type::Void && self.opt_level == OptLevel::Simplify => self.find_or_push(inst, args),
            Effect::Writes => {
                self.last_clobber = self.function.end();
                self.push(inst, args)
            }
            _ => self.push(inst, args),
        }
    }

    /// Emits an operation with several results, followed by a `proj` for each.
    pub fn emit_with_projs(&mut self, op: Op, types: &[Type], args: &[Value], imm: u64) -> Values {
        self.emit(op, Type::Void, args, imm);
        types.iter().map(|&ty| self.emit(Op::Proj, ty, &[], 0)).collect()
    }

    fn arithmetic(&mut self, mut inst: Inst, args: &[Value]) -> Value {
        if args.iter().all(|&arg| self.function[arg].op == Op::Const) {
            let bits = std::array::from_fn(|at| args.get(at).map_or(0, |&arg| self.function[arg].imm));
            return self.constant(inst.ty, evaluate(inst.op, inst.ty, self.ty(args[0]), bits));
        }
        // Canonical order for commutative operations: constants last, and other operands in order of definition.
        let rank = |value: Value| (self.function[value].op == Op::Const, value);
        let swapped;
        let args = match *args {
            [a, b] if inst.op.is_commutative() && rank(a) > rank(b) => {
                swapped = [b, a];
                &swapped
            }
            _ => args,
        };
        // `exact` means something only for floats. On other types it would only defeat value numbering.
        inst.flags = Flags { exact: self.flags.exact && inst.ty.is_float(), ..self.flags };
        self.simplified(&inst, args).unwrap_or_else(|| self.find_or_push(inst, args))
    }

    /// A simpler equivalent of the instruction, from the rules that always apply and then from the algebraic rules.
    fn simplified(&mut self, inst: &Inst, args: &[Value]) -> Option<Value> {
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
            _ if self.opt_level == OptLevel::Simplify => simplify(self, inst.op, inst.ty, args),
            _ => None,
        }
    }

    /// Value numbering: returns an earlier identical instruction that is still visible and valid, or else appends
    /// `inst`.
    fn find_or_push(&mut self, inst: Inst, args: &[Value]) -> Value {
        let is_usable = |known: Value| {
            (known >= self.last_clobber || inst.is_pure()) && is_open(&self.scopes, self.scope_of[known.index()])
        };
        self.value_numbering
            .find_or_insert(&self.function, &inst, args, is_usable)
            .unwrap_or_else(|| self.push(inst, args))
    }

    fn push(&mut self, inst: Inst, args: &[Value]) -> Value {
        self.scope_of.push(self.current_scope());
        self.function.push(inst, args)
    }
}

/// The immediate of a `deref_member` that advances a pointer by `bytes`. Offsets wrap at 2^32, but device addresses do
/// not, so a `global` pointer has none if `bytes` does not fit.
fn member_offset(pointer: Type, bytes: i64) -> Option<u64> {
    (pointer != Type::Ptr(Mode::Global) || i32::try_from(bytes).is_ok()).then_some((bytes as u32).into())
}
