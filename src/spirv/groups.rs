//! Translates OpenCL's group collectives and asynchronous copies. A workgroup collective runs in each subgroup, and
//! then combines the subgroups' results in order through workgroup memory.

use super::Result;
use super::reader::Operands;
use super::translator::Translator;
use super::types::TypeId;
use super::values::ScalarClass;
use crate::ir::{FenceOrder, Mode, Op, SystemValue, Type, Value, Values, Variable};
use smallvec::smallvec;
use spirv::{GroupOperation, Op as Spv, Scope};

impl Translator<'_> {
    /// Reads an execution scope, and says whether it is the workgroup.
    fn spans_workgroup(&self, operands: &mut Operands) -> Result<bool> {
        match Scope::from_u32(self.constant_u32(operands.word()?)?) {
            Some(Scope::Workgroup) if self.shader.stage.has_workgroups() => Ok(true),
            Some(Scope::Subgroup) => Ok(false),
            _ => fail!("the execution scope must be Subgroup, or Workgroup in a stage that has them"),
        }
    }

    /// Translates the instructions from `OpGroupAll` to `OpGroupSMax`.
    pub fn collective(&mut self, op: Spv, mut operands: Operands) -> Result<Values> {
        let spans_workgroup = self.spans_workgroup(&mut operands)?;
        let (op, class) = match op {
            Spv::GroupAll => (Op::And, ScalarClass::Bool),
            Spv::GroupAny => (Op::Or, ScalarClass::Bool),
            Spv::GroupIAdd => (Op::Iadd, ScalarClass::Int),
            Spv::GroupUMin => (Op::Umin, ScalarClass::Int),
            Spv::GroupSMin => (Op::Smin, ScalarClass::Int),
            Spv::GroupUMax => (Op::Umax, ScalarClass::Int),
            Spv::GroupSMax => (Op::Smax, ScalarClass::Int),
            Spv::GroupFAdd => (Op::Fadd, ScalarClass::Float),
            Spv::GroupFMin => (Op::Fmin, ScalarClass::Float),
            Spv::GroupFMax => (Op::Fmax, ScalarClass::Float),
            _ => return self.broadcast(spans_workgroup, operands),
        };
        let operation = match class {
            ScalarClass::Bool => GroupOperation::Reduce,
            _ => operands.enumerant("group operation", GroupOperation::from_u32)?,
        };
        let (vector, lanes) = (self.vector(operands.word()?, class)?, self.shader.subgroup_size);
        let combined = vector.into_iter().map(|value| {
            let own = self.combine(op, operation, value, lanes)?;
            if !spans_workgroup || self.shader.invocations() <= lanes {
                return Ok(own);
            }
            if operation == GroupOperation::Reduce {
                return Ok(self.join_subgroups(op, own, false));
            }
            let total = self.combine(op, GroupOperation::Reduce, value, lanes)?;
            let earlier = self.join_subgroups(op, total, true);
            Ok(self.b.apply(op, &[earlier, own]))
        });
        combined.collect()
    }

    /// The pointer to the slot of workgroup memory in which `subgroup` leaves its value.
    fn exchange_slot(&mut self, subgroup: Value) -> Value {
        let slots = Variable::new(Mode::Workgroup, 8 * self.shader.invocations().div_ceil(self.shader.subgroup_size));
        let variable = *self.kernel.exchange.get_or_insert_with(|| self.shader.add_variable(slots));
        let start = self.b.variable(Mode::Workgroup, variable);
        self.b.emit(Op::DerefElement, self.b.ty(start), &[start, subgroup], 8)
    }

    /// Combines the totals of all subgroups, or only of those before this one.
    fn join_subgroups(&mut self, op: Op, total: Value, only_earlier: bool) -> Value {
        let (ty, lanes, index) = (self.b.ty(total), self.shader.subgroup_size, self.b.system(SystemValue::LocalIndex));
        let own = self.b.with_constant(Op::Ushr, index, lanes.ilog2().into());
        let slot = self.exchange_slot(own);
        self.b.store(slot, total);
        self.kernel_barrier(FenceOrder::Workgroup);
        let (first, identity) = (self.b.i32(0), self.b.constant(ty, op.identity(ty)));
        let end = if only_earlier { own } else { self.b.i32(self.shader.invocations().div_ceil(lanes)) };
        let joined = self.emit_counted_loop(first, end, 1, &[identity], |this, subgroup, so_far| {
            let slot = this.exchange_slot(subgroup);
            let total = this.b.load(ty, slot);
            smallvec![this.b.apply(op, &[so_far[0], total])]
        });
        self.kernel_barrier(FenceOrder::Workgroup);
        joined[0]
    }

    fn broadcast(&mut self, spans_workgroup: bool, mut operands: Operands) -> Result<Values> {
        let (vector, id) =
            (self.vector(operands.word()?, ScalarClass::Any)?, self.vector(operands.word()?, ScalarClass::Int)?);
        ensure!(id.len() <= 3, "a local id cannot have {} components", id.len());
        let source = id.iter().zip(self.shader.workgroup_size).rfold(self.b.i32(0), |outer, (&id, size)| {
            let (first, id) = (self.b.with_constant(Op::Imul, outer, size.into()), self.b.uconvert(Type::I32, id));
            self.b.iadd(first, id)
        });
        if !spans_workgroup {
            return Ok(vector.iter().map(|&value| self.read_lane(value, source)).collect());
        }
        let (index, first) = (self.b.system(SystemValue::LocalIndex), self.b.i32(0));
        let (is_source, slot) = (self.b.ieq(index, source), self.exchange_slot(first));
        let shared = vector.iter().map(|&value| {
            self.b.when(is_source, &[], |b| {
                b.store(slot, value);
                Values::new()
            });
            self.kernel_barrier(FenceOrder::Workgroup);
            let shared = self.b.load(self.b.ty(value), slot);
            self.kernel_barrier(FenceOrder::Workgroup);
            shared
        });
        Ok(shared.collect())
    }

    /// `OpGroupAsyncCopy`. The invocations share the copy and do it at once, so an event holds nothing and waiting for
    /// one is just a barrier.
    pub fn async_copy(&mut self, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let (mut first, mut step) = (self.b.system(SystemValue::LocalIndex), self.shader.invocations());
        if !self.spans_workgroup(&mut operands)? {
            // If the last subgroup is not full it must still copy everything, so then each invocation copies every
            // element.
            let lanes = self.shader.subgroup_size;
            (first, step) = if step.is_multiple_of(lanes) { (self.lane(), lanes) } else { (self.b.i32(0), 1) };
        }
        let ((to, element), (from, _)) = (self.address(operands.word()?)?, self.address(operands.word()?)?);
        ensure!(!to.1.is_read_only(), "constant memory cannot be written");
        self.component(element, ScalarClass::Any)?;
        let (size, address) = (self.size_of(element), self.b.ty(to.0));
        let numbers =
            [first, self.scalar(operands.word()?, ScalarClass::Int)?, self.scalar(operands.word()?, ScalarClass::Int)?];
        let [first, count, stride] = numbers.map(|number| self.b.uconvert(address, number));
        // No memory has more elements than this, and a 32-bit counter keeps the accesses consecutive.
        let count = self.b.with_constant(Op::Umin, count, i32::MAX as u64);
        let [first, count] = [first, count].map(|number| self.b.uconvert(Type::I32, number));
        self.emit_counted_loop(first, count, step, &[], |this, index, _| {
            let dense = this.b.uconvert(address, index);
            let spread = if this.b.as_constant(stride) == Some(1) { dense } else { this.b.imul(dense, stride) };
            let [to, from] = [to, from].map(|(start, mode)| {
                (this.advance_address(start, if mode == Mode::Workgroup { dense } else { spread }, size), mode)
            });
            this.copy_pieces(to, from, size, 4, false);
            Values::new()
        });
        self.value_of(operands.word()?, ty)
    }
}
