//! Translates atomic operations and barriers.

use super::Result;
use super::ids::Id;
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::TypeKind;
use super::values::ScalarClass;
use crate::ir::{AccessType, AtomicOp, Builder, Op, Stage, Type, Value};
use crate::math;
use spirv::{MemorySemantics, Op as Spv, Scope};

/// The memory semantics that both acquire and release.
const ACQUIRE_AND_RELEASE: MemorySemantics =
    MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

impl Translator<'_> {
    pub fn control_barrier(&mut self, op: Spv, mut operands: Operands) -> Result<()> {
        let scope = self.constant_u32(operands.word()?)?;
        if op == Spv::ControlBarrier {
            self.fence_if_sequential(operands.words()?);
        }
        let op = match Scope::from_u32(scope) {
            Some(Scope::Workgroup) if self.shader.stage == Stage::Kernel => {
                self.kernel_barrier();
                return Ok(());
            }
            Some(Scope::Workgroup) if self.shader.stage == Stage::Compute => Op::Barrier,
            Some(Scope::Workgroup) if self.shader.stage == Stage::TessellationControl => Op::Barrier,
            Some(Scope::Workgroup) => fail!("this stage has no workgroups"),
            // A subgroup's lanes run in lock step, so a fence is enough.
            Some(Scope::Subgroup | Scope::Invocation) => Op::Fence,
            _ => fail!("a barrier's execution scope must be Workgroup or Subgroup"),
        };
        self.b.emit(op, Type::Void, &[], 0);
        Ok(())
    }

    pub fn memory_barrier(&mut self, mut operands: Operands) -> Result<()> {
        self.fence_if_sequential(operands.words()?);
        self.fence();
        Ok(())
    }

    /// Emits a store-load fence if the semantics are sequentially consistent. One thread runs a whole workgroup, so
    /// workgroup and narrower scopes need none.
    fn fence_if_sequential(&mut self, [scope, semantics]: [Id; 2]) {
        let scope = self.constant_u32(scope).ok().and_then(Scope::from_u32);
        let is_local = matches!(scope, Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation));
        if !is_local && self.semantics(semantics).contains(MemorySemantics::SEQUENTIALLY_CONSISTENT) {
            self.b.emit(Op::StoreLoadFence, Type::Void, &[], 0);
        }
    }

    fn semantics(&self, id: Id) -> MemorySemantics {
        // If the semantics are not constant, assume the strongest.
        self.constant_u32(id).map_or(ACQUIRE_AND_RELEASE, MemorySemantics::from_bits_retain)
    }

    fn fence(&mut self) {
        self.b.emit(Op::Fence, Type::Void, &[], 0);
    }

    /// Translates any `OpAtomic*`, and returns the old value. For a store, the result is meaningless.
    pub fn atomic(&mut self, op: Spv, mut operands: Operands) -> Result<Value> {
        let [pointer, scope, semantics] = operands.words()?;
        let mut pointer = Pointer { volatile: true, ..self.pointer(pointer)? };
        let mode = self.resolve_pointer(&mut pointer)?;
        let TypeKind::Scalar(ty @ (Type::I32 | Type::I64 | Type::F32 | Type::F64)) = self.types[pointer.pointee].kind
        else {
            fail!("an atomic operation needs a number of 32 or 64 bits");
        };
        let is_addressed = self.is_address(pointer.ty);
        ensure!(is_addressed || !mode.is_per_invocation(), "{} memory allows no atomic operations", mode.name());
        if mode.is_read_only() {
            ensure!(op == Spv::AtomicLoad, "{} memory cannot be written", mode.name());
            return Ok(self.load(pointer)?[0]);
        }
        let on_floats = matches!(op, Spv::AtomicFAddEXT | Spv::AtomicFMinEXT | Spv::AtomicFMaxEXT);
        let on_both = matches!(op, Spv::AtomicLoad | Spv::AtomicStore | Spv::AtomicExchange);
        ensure!(on_both || on_floats == ty.is_float(), "the operation does not apply to {ty:?}");

        self.mark_access(AccessType::Atomic, pointer.value, ty.bytes());
        self.fence_if(semantics, MemorySemantics::RELEASE);
        let old = self.unordered_atomic(op, pointer, ty, operands)?;
        // An atomic store may become a plain store, which needs the fence. Read-modify-write operations are locked
        // instructions, which are full fences already.
        if op == Spv::AtomicStore {
            self.fence_if_sequential([scope, semantics]);
        }
        self.fence_if(semantics, MemorySemantics::ACQUIRE);
        Ok(if op == Spv::AtomicFlagTestAndSet { self.b.with_constant(Op::Ine, old, 0) } else { old })
    }

    fn fence_if(&mut self, semantics: Id, order: MemorySemantics) {
        if self.semantics(semantics).intersects(order | ACQUIRE_AND_RELEASE) {
            self.fence();
        }
    }

    /// The memory access of an atomic operation, without the fences that its semantics need.
    fn unordered_atomic(&mut self, op: Spv, pointer: Pointer, ty: Type, mut operands: Operands) -> Result<Value> {
        let address = pointer.value;
        if matches!(op, Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak) {
            let _unequal_semantics = operands.word()?;
        }
        let value = match op {
            Spv::AtomicLoad | Spv::AtomicFlagClear => self.b.constant(ty, 0),
            Spv::AtomicIIncrement | Spv::AtomicFlagTestAndSet => self.b.constant(ty, 1),
            Spv::AtomicIDecrement => self.b.constant(ty, u64::MAX),
            _ => self.scalar(operands.word()?, ScalarClass::Exactly(ty))?,
        };
        // A plain 32-bit access is atomic. A 64-bit one would be split, so it needs a real atomic operation; and so
        // does checked mode, which would otherwise report a race.
        let (is_plain, is_checked) = (ty.bits() == 32 && !self.is_checked(), self.is_checked());
        let retry = |b: &mut Builder, combine: math::BinaryFn| {
            let guess = if is_checked { b.constant(ty.as_int(), 0) } else { b.load(ty.as_int(), address) };
            compare_exchange_loop(b, address, guess, value, |b, x, y| b.expr([x, y], |[x, y]| combine(x, y)))
        };
        let combine = match op {
            Spv::AtomicLoad if is_plain => return Ok(self.load(pointer)?[0]),
            Spv::AtomicStore if is_plain => return self.store(pointer, &[value]).map(|()| value),
            Spv::AtomicLoad | Spv::AtomicIAdd | Spv::AtomicIIncrement | Spv::AtomicIDecrement => AtomicOp::Add,
            Spv::AtomicStore | Spv::AtomicExchange | Spv::AtomicFlagTestAndSet | Spv::AtomicFlagClear => {
                AtomicOp::Exchange
            }
            Spv::AtomicSMin => AtomicOp::Smin,
            Spv::AtomicSMax => AtomicOp::Smax,
            Spv::AtomicUMin => AtomicOp::Umin,
            Spv::AtomicUMax => AtomicOp::Umax,
            Spv::AtomicAnd => AtomicOp::And,
            Spv::AtomicOr => AtomicOp::Or,
            Spv::AtomicXor => AtomicOp::Xor,
            Spv::AtomicISub => {
                let negated = super::alu::negate(&mut self.b, value);
                return Ok(self.b.atomic(AtomicOp::Add, address, negated, None));
            }
            Spv::AtomicCompareExchange | Spv::AtomicCompareExchangeWeak => {
                let expected = self.scalar(operands.word()?, ScalarClass::Exactly(ty))?;
                return Ok(self.b.atomic(AtomicOp::CompareExchange, address, value, Some(expected)));
            }
            Spv::AtomicFAddEXT => return Ok(self.b.atomic(AtomicOp::Fadd, address, value, None)),
            Spv::AtomicFMinEXT => return Ok(retry(&mut self.b, math::nmin)),
            Spv::AtomicFMaxEXT => return Ok(retry(&mut self.b, math::nmax)),
            _ => fail!("the instruction is not supported"),
        };
        let bits = self.b.bitcast(ty.as_int(), value);
        let old = self.b.atomic(combine, address, bits, None);
        Ok(self.b.bitcast(ty, old))
    }
}

/// An atomic operation that the IR lacks, as a loop around a compare-exchange.
fn compare_exchange_loop(
    b: &mut Builder,
    address: Value,
    guess: Value,
    value: Value,
    combine: impl Fn(&mut Builder, Value, Value) -> Value,
) -> Value {
    let (ty, int) = (b.ty(value), b.ty(value).as_int());
    let done = b.begin_block();
    let (again, expected) = b.begin_loop(&[guess]);
    let current = b.bitcast(ty, expected[0]);
    let combined = combine(b, current, value);
    let bits = b.bitcast(int, combined);
    let old = b.atomic(AtomicOp::CompareExchange, address, bits, Some(expected[0]));
    let exchanged = b.ieq(old, expected[0]);
    b.branch_if(exchanged, done, &[current]);
    b.branch(again, &[old]);
    b.end_loop(again);
    b.end_block_of(&[ty])[0]
}
