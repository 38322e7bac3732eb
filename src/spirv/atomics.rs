//! Translates atomic operations and barriers.

use super::Result;
use super::ids::Id;
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{TypeId, TypeKind};
use super::values::ScalarClass;
use crate::ir::{AccessType, AtomicOp, Builder, FenceOrder, Op, Stage, Type, Value};
use crate::math;
use spirv::{MemorySemantics, Op as Spv, Scope};

/// The memory semantics that both acquire and release.
const ACQUIRE_AND_RELEASE: MemorySemantics =
    MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SEQUENTIALLY_CONSISTENT);
/// The memory that no other workgroup can see, and the memory that others can.
const LOCAL_MEMORY: MemorySemantics = MemorySemantics::SUBGROUP_MEMORY.union(MemorySemantics::WORKGROUP_MEMORY);
const DEVICE_MEMORY: MemorySemantics =
    MemorySemantics::UNIFORM_MEMORY.union(MemorySemantics::CROSS_WORKGROUP_MEMORY).union(MemorySemantics::IMAGE_MEMORY);

impl Translator<'_> {
    pub fn control_barrier(&mut self, op: Spv, mut operands: Operands) -> Result<()> {
        let scope = self.constant_u32(operands.word()?)?;
        let mut order = FenceOrder::Workgroup;
        if op == Spv::ControlBarrier {
            let memory = operands.words()?;
            self.fence_if_sequential(memory);
            order = self.fence_order(memory, MemorySemantics::RELEASE);
        }
        match (Scope::from_u32(scope), self.shader.stage) {
            (Some(Scope::Workgroup), Stage::Kernel) => self.kernel_barrier(order),
            (Some(Scope::Workgroup), Stage::Compute | Stage::TessellationControl | Stage::Task | Stage::Mesh) => {
                self.workgroup_barrier(order)
            }
            (Some(Scope::Workgroup), _) => fail!("this stage has no workgroups"),
            // A subgroup's lanes run in lock step, so a fence is enough.
            (Some(Scope::Subgroup | Scope::Invocation), _) => self.fence(order),
            _ => fail!("a barrier's execution scope must be Workgroup or Subgroup"),
        }
        Ok(())
    }

    pub fn workgroup_barrier(&mut self, order: FenceOrder) {
        if order != FenceOrder::Workgroup {
            self.fence(order);
        }
        self.b.emit(Op::Barrier, Type::Void, &[], 0);
    }

    pub fn memory_barrier(&mut self, mut operands: Operands) -> Result<()> {
        let memory = operands.words()?;
        self.fence_if_sequential(memory);
        self.fence(self.fence_order(memory, MemorySemantics::RELEASE));
        Ok(())
    }

    /// Whether a scope has other workgroups in it. One thread runs a whole workgroup, so a narrower scope needs nothing
    /// of the CPU.
    fn spans_workgroups(&self, scope: Id) -> bool {
        let scope = self.constant_u32(scope).ok().and_then(Scope::from_u32);
        !matches!(scope, Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation))
    }

    /// Emits a store-load fence if the semantics are sequentially consistent.
    fn fence_if_sequential(&mut self, [scope, semantics]: [Id; 2]) {
        if self.spans_workgroups(scope) && self.semantics(semantics).contains(MemorySemantics::SEQUENTIALLY_CONSISTENT)
        {
            self.b.emit(Op::StoreLoadFence, Type::Void, &[], 0);
        }
    }

    /// What other workgroups must see of a fence with this scope and these semantics, which does at most `strongest`.
    fn fence_order(&self, [scope, semantics]: [Id; 2], strongest: MemorySemantics) -> FenceOrder {
        let semantics = self.semantics(semantics);
        let is_local = semantics.intersects(LOCAL_MEMORY) && !semantics.intersects(DEVICE_MEMORY);
        let has = |order: MemorySemantics| semantics.intersects(order | ACQUIRE_AND_RELEASE);
        if is_local || !self.spans_workgroups(scope) {
            FenceOrder::Workgroup
        } else if strongest == MemorySemantics::RELEASE && has(MemorySemantics::RELEASE) {
            FenceOrder::AcquireRelease
        } else if has(MemorySemantics::ACQUIRE) {
            FenceOrder::Acquire
        } else {
            FenceOrder::Workgroup
        }
    }

    fn semantics(&self, id: Id) -> MemorySemantics {
        // If the semantics are not constant, assume the strongest.
        self.constant_u32(id).map_or(ACQUIRE_AND_RELEASE, MemorySemantics::from_bits_retain)
    }

    fn fence(&mut self, order: FenceOrder) {
        self.b.emit(Op::Fence, Type::Void, &[], order as u64);
    }

    /// Translates any `OpAtomic*`, and returns the old value. A store has no `result` type, and returns nothing of use.
    pub fn atomic(&mut self, op: Spv, result: Option<TypeId>, mut operands: Operands) -> Result<Value> {
        let [pointer, scope, semantics] = operands.words()?;
        let accessed = if op == Spv::AtomicStore { Some(self.type_of(operands.clone().word()?)?) } else { result };
        let pointer = if let Some(ty) = accessed { self.pointer_to(pointer, ty)? } else { self.pointer(pointer)? };
        let mut pointer = Pointer { volatile: true, ..pointer };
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
        self.fence_if([scope, semantics], MemorySemantics::RELEASE);
        let old = self.unordered_atomic(op, pointer, ty, operands)?;
        // An atomic store may become a plain store, which needs the fence. On x86, the other operations that write are
        // full fences already, and on Arm so is the release fence before the next sequentially consistent one.
        if op == Spv::AtomicStore {
            self.fence_if_sequential([scope, semantics]);
        }
        self.fence_if([scope, semantics], MemorySemantics::ACQUIRE);
        Ok(if op == Spv::AtomicFlagTestAndSet { self.b.with_constant(Op::Ine, old, 0) } else { old })
    }

    fn fence_if(&mut self, [scope, semantics]: [Id; 2], order: MemorySemantics) {
        if self.semantics(semantics).intersects(order | ACQUIRE_AND_RELEASE) {
            self.fence(self.fence_order([scope, semantics], order));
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
