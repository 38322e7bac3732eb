//! Generates subgroup operations, in the forms that the front end gives them.

use crate::generator::Generator;
use tachylite::ir::{Op, Type};

impl Generator {
    pub fn ballot(&mut self) {
        let condition = if self.random.one_in(3) { self.b.bool(true) } else { self.value(Type::Bool, false) };
        let bits = self.b.emit(Op::Ballot, Type::I32, &[condition], 0);
        self.remember(bits, false);
    }

    /// A shuffle, a reduction or a scan.
    pub fn shuffle(&mut self) {
        let ty = self.scalar_type();
        let (value, identity) = (self.value(ty, false), self.constant(ty));
        let value = self.b.emit(Op::SetInactive, ty, &[value, identity], 0);
        let combine = match ty {
            Type::Bool => self.random.pick(&[Op::And, Op::Or, Op::Xor]),
            _ if ty.is_float() => self.random.pick(&[Op::Fadd, Op::Fmul, Op::Fmin]),
            _ => self.random.pick(&[Op::Iadd, Op::Imul, Op::Umax, Op::Smin, Op::Xor]),
        };
        let size = self.shader.subgroup_size;
        let distances = (0..size.ilog2()).map(|step| 1 << step);
        let result = match self.random.below(5) {
            0 => distances.fold(value, |sum, distance| {
                let other = self.b.emit(Op::ShuffleXor, ty, &[sum], distance);
                self.b.emit(combine, ty, &[sum, other], 0)
            }),
            1 => distances.fold(value, |sum, distance| {
                let earlier = self.b.emit(Op::ShuffleUp, ty, &[sum, identity], distance);
                self.b.emit(combine, ty, &[earlier, sum], 0)
            }),
            2 => self.b.emit(Op::ShuffleXor, ty, &[value], self.random.below(size).into()),
            _ => {
                let uniform = self.random.one_in(2);
                let lane = self.index(uniform);
                self.b.emit(Op::Shuffle, ty, &[value, lane], 0)
            }
        };
        self.remember(result, false);
    }
}
