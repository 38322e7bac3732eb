//! Translates subgroup operations into ballots and shuffles. A subgroup has at most 32 lanes, so only the first word of
//! a ballot is ever used.

use super::Result;
use super::alu::fold;
use super::glsl450::find_bit;
use super::ids::Id;
use super::reader::Operands;
use super::translator::Translator;
use super::types::TypeId;
use super::values::ScalarClass;
use crate::ir::{Op, Type, Value, Values};
use smallvec::smallvec;
use spirv::{BuiltIn, GlslStd450Op as Glsl, GroupOperation, Op as Spv, Scope};

/// The operation that an arithmetic instruction combines lanes with.
fn combiner(op: Spv) -> Option<(Op, ScalarClass)> {
    Some(match op {
        Spv::GroupNonUniformIAdd => (Op::Iadd, ScalarClass::Int),
        Spv::GroupNonUniformIMul => (Op::Imul, ScalarClass::Int),
        Spv::GroupNonUniformSMin => (Op::Smin, ScalarClass::Int),
        Spv::GroupNonUniformSMax => (Op::Smax, ScalarClass::Int),
        Spv::GroupNonUniformUMin => (Op::Umin, ScalarClass::Int),
        Spv::GroupNonUniformUMax => (Op::Umax, ScalarClass::Int),
        Spv::GroupNonUniformBitwiseAnd => (Op::And, ScalarClass::Int),
        Spv::GroupNonUniformBitwiseOr => (Op::Or, ScalarClass::Int),
        Spv::GroupNonUniformBitwiseXor => (Op::Xor, ScalarClass::Int),
        Spv::GroupNonUniformFAdd => (Op::Fadd, ScalarClass::Float),
        Spv::GroupNonUniformFMul => (Op::Fmul, ScalarClass::Float),
        Spv::GroupNonUniformFMin => (Op::Fmin, ScalarClass::Float),
        Spv::GroupNonUniformFMax => (Op::Fmax, ScalarClass::Float),
        Spv::GroupNonUniformLogicalAnd => (Op::And, ScalarClass::Bool),
        Spv::GroupNonUniformLogicalOr => (Op::Or, ScalarClass::Bool),
        Spv::GroupNonUniformLogicalXor => (Op::Xor, ScalarClass::Bool),
        _ => return None,
    })
}

impl Translator<'_> {
    pub fn subgroup(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Values> {
        ensure!(self.constant_u32(operands.word()?)? == Scope::Subgroup as u32, "the execution scope must be Subgroup");
        self.unscoped_subgroup(op, ty, operands)
    }

    /// Translates an `OpGroupNonUniform*` from the operands after its scope.
    pub fn unscoped_subgroup(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Values> {
        if let Some((op, class)) = combiner(op) {
            return self.combine_lanes(op, class, operands);
        }
        Ok(smallvec![match op {
            Spv::GroupNonUniformElect => {
                let (first, lane) = (self.first_lane(), self.lane());
                self.b.ieq(first, lane)
            }
            Spv::GroupNonUniformAll => {
                let predicate = self.scalar(operands.word()?, ScalarClass::Bool)?;
                self.in_all_lanes(predicate)
            }
            Spv::GroupNonUniformAny => {
                let predicate = self.scalar(operands.word()?, ScalarClass::Bool)?;
                let lanes = self.ballot(predicate);
                self.b.with_constant(Op::Ine, lanes, 0)
            }
            Spv::GroupNonUniformAllEqual => self.all_equal(operands.word()?)?,
            Spv::GroupNonUniformBallot => {
                let predicate = self.scalar(operands.word()?, ScalarClass::Bool)?;
                let lanes = self.ballot(predicate);
                return Ok(self.ballot_vector(lanes));
            }
            Spv::GroupNonUniformInverseBallot | Spv::GroupNonUniformBallotBitExtract => {
                let lanes = self.ballot_operand(operands.word()?)?;
                let lane =
                    if op == Spv::GroupNonUniformInverseBallot { self.lane() } else { self.index(operands.word()?)? };
                let shifted = self.b.ushr(lanes, lane);
                let bit = self.b.with_constant(Op::And, shifted, 1);
                self.b.with_constant(Op::Ine, bit, 0)
            }
            Spv::GroupNonUniformBallotBitCount => {
                let counted = match operands.enumerant("group operation", GroupOperation::from_u32)? {
                    GroupOperation::Reduce => self.subgroup_mask(),
                    GroupOperation::InclusiveScan => self.lane_mask(BuiltIn::SubgroupLeMask),
                    GroupOperation::ExclusiveScan => self.lane_mask(BuiltIn::SubgroupLtMask),
                    operation => fail!("group operation {operation:?} is not supported"),
                };
                let lanes = self.ballot_operand(operands.word()?)?;
                let lanes = self.b.and(lanes, counted);
                let count = self.b.popcount(lanes);
                self.b.uconvert(self.component(ty, ScalarClass::Int)?, count)
            }
            Spv::GroupNonUniformBallotFindLSB | Spv::GroupNonUniformBallotFindMSB => {
                let (lanes, all) = (self.ballot_operand(operands.word()?)?, self.subgroup_mask());
                let lanes = self.b.and(lanes, all);
                let end = if op == Spv::GroupNonUniformBallotFindLSB { Glsl::FindILsb } else { Glsl::FindUMsb };
                let lane = find_bit(&mut self.b, end, lanes);
                self.b.sconvert(self.component(ty, ScalarClass::Int)?, lane)
            }
            _ => return self.exchange(op, operands),
        }])
    }

    /// Translates `OpGroupNonUniformQuadAllKHR` or its `Any` form, which combine a predicate with `op`.
    pub fn quad_vote(&mut self, op: Op, mut operands: Operands) -> Result<Value> {
        let predicate = self.scalar(operands.word()?, ScalarClass::Bool)?;
        self.combine(op, GroupOperation::ClusteredReduce, predicate, 4)
    }

    /// A ballot as SPIR-V's four words.
    pub fn ballot_vector(&mut self, lanes: Value) -> Values {
        let zero = self.b.i32(0);
        smallvec![lanes, zero, zero, zero]
    }

    fn ballot_operand(&mut self, id: Id) -> Result<Value> {
        Ok(self.vector_of(id, ScalarClass::Exactly(Type::I32), 4)?[0])
    }

    fn ballot(&mut self, predicate: Value) -> Value {
        self.b.emit(Op::Ballot, Type::I32, &[predicate], 0)
    }

    fn first_lane(&mut self) -> Value {
        let always = self.b.bool(true);
        let active = self.ballot(always);
        self.b.ctz(active)
    }

    fn in_all_lanes(&mut self, predicate: Value) -> Value {
        let fails = self.b.not(predicate);
        let lanes = self.ballot(fails);
        self.b.with_constant(Op::Ieq, lanes, 0)
    }

    fn all_equal(&mut self, id: Id) -> Result<Value> {
        let (vector, first) = (self.vector(id, ScalarClass::Any)?, self.first_lane());
        let equal = vector.iter().map(|&own| {
            let other = self.read_lane(own, first);
            match self.b.ty(own) {
                Type::Bool => {
                    let differs = self.b.xor(own, other);
                    self.b.not(differs)
                }
                ty if ty.is_float() => self.b.feq(own, other),
                _ => self.b.ieq(own, other),
            }
        });
        let equal: Values = equal.collect();
        let equal = fold(&mut self.b, Op::And, &equal);
        Ok(self.in_all_lanes(equal))
    }

    /// `value` in active lanes, and the constant with these bits in the others.
    fn set_inactive(&mut self, value: Value, bits: u64) -> Value {
        let ty = self.b.ty(value);
        let filler = self.b.constant(ty, bits);
        self.b.emit(Op::SetInactive, ty, &[value, filler], 0)
    }

    /// The `value` of lane `lane`, or zero if that lane is inactive.
    pub fn read_lane(&mut self, value: Value, lane: Value) -> Value {
        let filled = self.set_inactive(value, 0);
        let found = self.b.emit(Op::Shuffle, self.b.ty(value), &[filled, lane], 0);
        // In a partly filled subgroup, these bits of a lane index are set only for lanes that do not exist.
        let absent_bits = self.options.subgroup_size - self.shader.subgroup_size;
        if absent_bits == 0 {
            return found;
        }
        let (absence, zero) =
            (self.b.with_constant(Op::And, lane, absent_bits.into()), self.b.constant(self.b.ty(value), 0));
        let is_present = self.b.with_constant(Op::Ieq, absence, 0);
        self.b.select(is_present, found, zero)
    }

    fn shuffle_xor(&mut self, value: Value, mask: u64) -> Value {
        self.b.emit(Op::ShuffleXor, self.b.ty(value), &[value], mask)
    }

    /// The broadcasts, shuffles and quad operations, in which each lane reads the value of one other lane.
    fn exchange(&mut self, op: Spv, mut operands: Operands) -> Result<Values> {
        let vector = self.vector(operands.word()?, ScalarClass::Any)?;
        let mut operand =
            if op == Spv::GroupNonUniformBroadcastFirst { self.first_lane() } else { self.index(operands.word()?)? };
        if op == Spv::GroupNonUniformQuadSwap {
            // Directions 0, 1 and 2 (horizontal, vertical, diagonal) flip the lane index by 1, 2 and 3.
            operand = self.b.with_constant(Op::Iadd, operand, 1);
        }
        let flips = matches!(op, Spv::GroupNonUniformShuffleXor | Spv::GroupNonUniformQuadSwap);
        let mask = self.b.as_constant(operand).map(|mask| mask % u64::from(self.options.subgroup_size));
        if flips && let Some(mask) = mask.filter(|&mask| mask < self.shader.subgroup_size.into()) {
            let flipped = vector.iter().map(|&value| {
                let filled = self.set_inactive(value, 0);
                if mask == 0 { value } else { self.shuffle_xor(filled, mask) }
            });
            return Ok(flipped.collect());
        }
        let lane = self.lane();
        let source = match op {
            _ if flips => self.b.xor(lane, operand),
            Spv::GroupNonUniformShuffleUp => self.b.isub(lane, operand),
            Spv::GroupNonUniformShuffleDown => self.b.iadd(lane, operand),
            Spv::GroupNonUniformQuadBroadcast => self.within_cluster(operand, 4),
            Spv::GroupNonUniformRotateKHR => {
                let (moved, cluster) = (self.b.iadd(lane, operand), self.cluster_size(operands.optional())?);
                self.within_cluster(moved, cluster)
            }
            _ => operand,
        };
        Ok(vector.iter().map(|&value| self.read_lane(value, source)).collect())
    }

    /// The lane with index `index`, modulo `size`, in this lane's cluster of that size.
    fn within_cluster(&mut self, index: Value, size: u32) -> Value {
        if size == self.options.subgroup_size {
            return index;
        }
        let (lane, low_bits) = (self.lane(), u64::from(size - 1));
        let (first, index) =
            (self.b.with_constant(Op::And, lane, !low_bits), self.b.with_constant(Op::And, index, low_bits));
        self.b.or(first, index)
    }

    fn cluster_size(&self, operand: Option<Id>) -> Result<u32> {
        let size = operand.map_or(Ok(self.options.subgroup_size), |id| self.constant_u32(id))?;
        ensure!(size.is_power_of_two(), "a cluster's size must be a power of two");
        Ok(size.min(self.options.subgroup_size))
    }

    fn combine_lanes(&mut self, op: Op, class: ScalarClass, mut operands: Operands) -> Result<Values> {
        let operation = operands.enumerant("group operation", GroupOperation::from_u32)?;
        let vector = self.vector(operands.word()?, class)?;
        let cluster = self.cluster_size(operands.optional())?.min(self.shader.subgroup_size);
        vector.into_iter().map(|value| self.combine(op, operation, value, cluster)).collect()
    }

    /// The reduction or the scan of `value` over the active lanes.
    pub fn combine(&mut self, op: Op, operation: GroupOperation, mut value: Value, cluster: u32) -> Result<Value> {
        let identity = op.identity(self.b.ty(value));
        if matches!(op, Op::Fmin | Op::Fmax) {
            // This turns a NaN into the identity, so that it is ignored.
            value = self.b.with_constant(op, value, identity);
        }
        let filled = self.set_inactive(value, identity);
        match operation {
            GroupOperation::Reduce | GroupOperation::ClusteredReduce => Ok(self.reduce(op, filled, cluster)),
            GroupOperation::InclusiveScan => Ok(self.scan(op, filled)),
            GroupOperation::ExclusiveScan => {
                let previous = self.shuffle_up(op, filled, 1);
                Ok(self.scan(op, previous))
            }
            _ => fail!("group operation {operation:?} is not supported"),
        }
    }

    /// A butterfly reduction within clusters of `cluster` lanes.
    fn reduce(&mut self, op: Op, mut value: Value, cluster: u32) -> Value {
        let ty = self.b.ty(value);
        for step in 0..cluster.ilog2() {
            let other = self.shuffle_xor(value, 1 << step);
            value = self.b.apply(op, &[value, other]);
        }
        if !ty.is_float() || cluster == 1 {
            return value;
        }
        // Operand order decides between NaNs and between signed zeros, so all lanes take the first lane's result.
        let zero = self.b.i32(0);
        let first = self.within_cluster(zero, cluster);
        self.b.emit(Op::Shuffle, ty, &[value, first], 0)
    }

    /// An inclusive Hillis-Steele scan.
    fn scan(&mut self, op: Op, value: Value) -> Value {
        (0..self.shader.subgroup_size.ilog2()).fold(value, |value, step| {
            let earlier = self.shuffle_up(op, value, 1 << step);
            self.b.apply(op, &[earlier, value])
        })
    }

    /// The value of the lane `distance` below, or else the identity of `op`.
    fn shuffle_up(&mut self, op: Op, value: Value, distance: u64) -> Value {
        let ty = self.b.ty(value);
        let identity = self.b.constant(ty, op.identity(ty));
        self.b.emit(Op::ShuffleUp, ty, &[value, identity], distance)
    }
}
