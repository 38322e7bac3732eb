//! What the selection of loads and stores shares: addresses, bounds checks and transposition. Also atomics.

use super::Selector;
use crate::backend::aarch64::assembler::{Address, Width};
use crate::backend::aarch64::opcodes;
use crate::backend::aarch64::ops::{AccessPattern, ArmOp, BoundsCheck};
use crate::backend::operands::Reg;
use crate::ir::{AtomicOp, Op, Type, Value};
use crate::wave::UNCHECKED;

/// The displacements that a load of a word can hold. A base that is farther from its register gets a register.
const NEAR_BYTES: u64 = 4 << 12;
/// Small enough that two such displacements and an access's span still fit in a signed 32-bit displacement.
const MAX_DISPLACEMENT: u64 = 1 << 29;

impl Selector<'_> {
    fn base(&mut self, base: Value) -> Address<Reg> {
        match self.function[base] {
            inst if inst.op == Op::FrameAddress && inst.imm < NEAR_BYTES => Address::new(Reg::FRAME, inst.imm as i32),
            _ if let Some((base, bytes @ ..NEAR_BYTES)) = self.function.matches_constant(base, Op::Iadd) => {
                Address::new(self.scalar(base), bytes as i32)
            }
            _ => Address::new(self.scalar(base), 0),
        }
    }

    /// An address with no index, so that any number of accesses can be displaced from it. Neighbours share the sum.
    pub(super) fn address(&mut self, base: Value, offset: Value) -> Address<Reg> {
        let base = self.base(base);
        if let Some(bytes @ ..MAX_DISPLACEMENT) = self.function.constant(offset) {
            return base.plus(bytes as usize);
        }
        let terms = [base.base, self.scalar(offset)];
        let sum = match self.addresses.get(&terms) {
            Some(&sum) => sum,
            None => self.scalar_binary(opcodes::ADD.wide_if(true), terms[0], terms[1]),
        };
        self.addresses.insert(terms, sum);
        Address { base: sum, ..base }
    }

    /// The addresses of eight lanes, from a base and the array of offsets at `start` in the frame.
    pub(super) fn row_addresses(&mut self, base: Value, start: u64, first_lane: usize) -> [Address<Reg>; 8] {
        let (base, offsets) = (Address::new(self.scalar(base), 0), Address::new(Reg::FRAME, start as i32));
        std::array::from_fn(|lane| {
            let address = offsets.plus(4 * (first_lane + lane));
            base.indexed(self.scalar_result(|dst| ArmOp::Load { width: Width::W, dst, address }))
        })
    }

    pub(super) fn pattern(&self, value: Value, components: usize) -> AccessPattern {
        let (inst, access) = (&self.function[value], self.function[value].access());
        AccessPattern {
            is_store: inst.op == Op::StoreLanes,
            lanes: if access.stride == 0 { 1 } else { self.wave.lanes },
            stride: access.stride.into(),
            components: components as u32,
            bytes: access.bytes.into(),
        }
    }

    /// Whether other threads may access the same words meanwhile, so that none of them may tear.
    pub(super) fn is_atomic(&self, value: Value) -> bool {
        let access = self.function[value].access();
        access.volatile && access.mode.is_buffer()
    }

    /// Emits the bounds check of a strided access, unless it needs none. Returns the address of the first lane, and the
    /// operation that must follow the stores of a checked access.
    pub(super) fn begin_access(
        &mut self,
        args: &[Value],
        pattern: AccessPattern,
        idle_lanes: Option<Reg>,
        needs_all_lanes: bool,
    ) -> (Address<Reg>, Option<ArmOp<Reg>>) {
        let function = self.function;
        if function.constant(args[1]) == Some(UNCHECKED.into()) {
            return (self.address(args[0], args[2]), None);
        }
        let (offset, constant) = match function.matches_constant(args[2], Op::Iadd) {
            Some((offset, constant)) => (Some(offset), constant),
            None => function.constant(args[2]).map_or((Some(args[2]), 0), |constant| (None, constant)),
        };
        let (base, size, offset) = (self.scalar(args[0]), self.scalar(args[1]), offset.map(|it| self.scalar(it)));
        let check = self.bounds_checks.len() as u32;
        self.bounds_checks.push(BoundsCheck { pattern, constant: constant as u32, needs_all_lanes });
        let address =
            self.scalar_result(|address| ArmOp::BeginAccess { check, address, base, size, offset, idle_lanes });
        (Address::new(address, 0), Some(ArmOp::EndAccess { check, address }))
    }

    /// Transposes 4×4 words. What only unused results need is dead code.
    pub(super) fn transpose(&mut self, [a, b, c, d]: [Reg; 4]) -> [Reg; 4] {
        let [[first, second], [third, fourth]] = [opcodes::ZIP1_4S, opcodes::ZIP2_4S].map(|zip| {
            let (low, high) = (self.binary(zip, a, b), self.binary(zip, c, d));
            [opcodes::ZIP1_2D, opcodes::ZIP2_2D].map(|zip| self.binary(zip, low, high))
        });
        [first, second, third, fourth]
    }

    pub(super) fn atomic(&mut self, value: Value) {
        let (inst, args) = (&self.function[value], self.function.args(value));
        let [base, offset, operand] = [0, 1, 2].map(|at| self.scalar(args[at]));
        let address = self.scalar_binary(opcodes::ADD.wide_if(true), base, offset);
        let expected = (inst.access().atomic == Some(AtomicOp::CompareExchange)).then(|| self.scalar(args[3]));
        let wide = inst.ty == Type::I64;
        self.regs[value][0] = self.scalar_result(|dst| ArmOp::Atomic { wide, dst, address, value: operand, expected });
    }
}
