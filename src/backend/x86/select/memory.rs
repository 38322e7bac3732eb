//! Instruction selection for loads, stores and atomics: their addresses and bounds checks. [`super::strided`] moves the
//! words.

use super::permute::EVEN_AND_ODD;
use super::{Regs, Selector};
use crate::backend::operands::Reg;
use crate::backend::x86::constants::Constant;
use crate::backend::x86::ops::{AccessPattern, Address, Alu, BoundsCheck, X86Op, all_lanes};
use crate::backend::x86::vex::{self, Length, Vex};
use crate::ir::{AtomicOp, Mode, Op, Type, Value};
use crate::target::RegClass;
use crate::wave::UNCHECKED;
use smallvec::SmallVec;

/// The prefetch distance for rows, in multiples of the distance from a wave's first lane to its last.
const WAVES_AHEAD: usize = 2;
/// The rows of a trilinear filter. Further gathers from the same memory are likely to be neighbouring taps, whose lines
/// these have prefetched.
const MAX_PREFETCHING_GATHERS: u32 = 4;
/// The prefetch distance for a stream of vectors, in bytes.
const STREAM_AHEAD: usize = 2048;
/// Small enough that two such displacements and an access's span still fit in a signed 32-bit displacement.
const MAX_DISPLACEMENT: u64 = 1 << 29;

impl Selector<'_> {
    pub(super) fn select_memory(&mut self, value: Value) {
        let (inst, args) = (&self.function[value], self.function.args(value));
        match inst.op {
            Op::LoadInvariant => {
                let address = self.address(args[0], args[1]).plus(inst.imm as usize);
                self.load_uniform(value, address, inst.ty.bytes() as u8);
                // An embedded broadcast reads a word of the frame as cheaply as a spill slot, so it needs none.
                if let (true, Reg::FRAME, None, 4) = (self.isa.has_avx512, address.base, address.index, inst.ty.bytes())
                {
                    let entry = self.pool_entry(Constant::FrameWord(address.displacement));
                    let all = self.code.constant(entry, RegClass::Vector);
                    if self.is_scalar(value) {
                        _ = self.broadcasts.insert(value, all)
                    } else {
                        self.regs[value] = [all; _]
                    }
                }
            }
            Op::LoadLanes => self.load_lanes(value),
            Op::StoreLanes => self.store_lanes(value),
            Op::GatherRows => self.gather_rows(value),
            Op::ScatterRows => self.scatter_rows(value),
            Op::TableLookup => {
                let (table, indices) = (self.base(args[0]), self.vectors(args[1]));
                let (len, lanes) = (inst.imm as usize, self.isa.lanes());
                // A table shorter than a register is repeated, so that indices wrap at its length.
                let load = if len < lanes { vex::VBROADCASTF32X8 } else { vex::VMOVUPS };
                let table: SmallVec<[Reg; 2]> =
                    (0..len).step_by(lanes).map(|at| self.load(load, table.plus(4 * at))).collect();
                self.regs[value] = self.each_register(value, |s, part| s.table_lookup(&table, indices[part]));
            }
            Op::Gather if self.isa.has_fast_gather && inst.access().stride == 0 => self.gather_instruction(value),
            Op::Gather => {
                let (Address { base, displacement, .. }, offsets) = (self.base(args[0]), self.vectors(args[1]));
                let steps = (inst.access().stride != 0).then(|| self.lane_constant(|lane| 4 * lane as u32));
                self.regs[value] = self.each_register(value, |s, part| {
                    s.vector_result(|dst| X86Op::Gather { displacement, dst, base, offsets: offsets[part], steps })
                });
            }
            _ => {
                let address = self.address(args[0], args[1]);
                let compares = inst.access().atomic == Some(AtomicOp::CompareExchange);
                let (operand, expected) = (self.scalar(args[2]), compares.then(|| self.scalar(args[3])));
                let wide = inst.ty == Type::I64;
                self.regs[value][0] =
                    self.scalar_result(|dst| X86Op::Atomic { wide, dst, address, value: operand, expected });
            }
        }
    }

    fn base(&mut self, base: Value) -> Address<Reg> {
        match self.function[base] {
            inst if inst.op == Op::FrameAddress => Address::new(Reg::FRAME, inst.imm as i32),
            _ if let Some((base, bytes @ ..MAX_DISPLACEMENT)) = self.function.matches_constant(base, Op::Iadd) => {
                Address::new(self.scalar(base), bytes as i32)
            }
            _ => Address::new(self.scalar(base), 0),
        }
    }

    pub(super) fn address(&mut self, base: Value, offset: Value) -> Address<Reg> {
        let base = self.base(base);
        match self.function.constant(offset) {
            Some(bytes @ ..MAX_DISPLACEMENT) => base.plus(bytes as usize),
            _ => base.indexed(self.scalar(offset)),
        }
    }

    fn pattern(&self, value: Value, components: usize) -> AccessPattern {
        let (inst, access) = (&self.function[value], self.function[value].access());
        AccessPattern {
            is_store: inst.op == Op::StoreLanes,
            lanes: if access.stride == 0 { 1 } else { self.lanes },
            stride: access.stride.into(),
            components: components as u32,
            bytes: access.bytes,
        }
    }

    /// Emits the bounds check of a strided access, unless it needs none. Returns the address of the first lane, and the
    /// operation that must follow the stores of a checked access.
    fn begin_access(
        &mut self,
        args: &[Value],
        pattern: AccessPattern,
        lane_bits: Reg,
        needs_all_lanes: bool,
    ) -> (Address<Reg>, Option<X86Op<Reg>>) {
        if self.function.constant(args[1]) == Some(UNCHECKED.into()) {
            return (self.address(args[0], args[2]), None);
        }
        let Address { base, displacement, .. } = self.base(args[0]);
        let (offset, constant) = self.function.matches_constant(args[2], Op::Iadd).unwrap_or((args[2], 0));
        let (size, offset) = (self.scalar(args[1]), self.scalar(offset));
        let check = self.bounds_checks.len() as u32;
        self.bounds_checks.push(BoundsCheck { pattern, displacement, constant: constant as u32, needs_all_lanes });
        let end = self.scalar_result(|end| X86Op::BeginAccess { check, end, base, size, offset, lane_bits });
        let first_lane = Address::new(base, displacement.wrapping_sub(pattern.span())).indexed(end);
        (first_lane, Some(X86Op::EndAccess { check, end, size }))
    }

    pub(super) fn load(&mut self, vex: Vex, address: Address<Reg>) -> Reg {
        self.vector_result(|dst| X86Op::Load { vex, imm: 0, dst, address, merged: None })
    }

    pub(super) fn store(&mut self, vex: Vex, address: Address<Reg>, value: Reg, imm: u8) {
        self.effect(X86Op::Store { vex, imm, address, value, mask: None });
    }

    fn load_uniform(&mut self, value: Value, address: Address<Reg>, bytes: u8) {
        if self.function[value].ty == Type::I32 && bytes == 4 {
            let all = self.load(vex::VBROADCASTSS, address);
            self.broadcasts.insert(value, all);
        }
        self.regs[value] = if self.function[value].ty.is_float() {
            [self.load(vex::VBROADCASTSS, address); 8]
        } else {
            [self.scalar_result(|dst| X86Op::LoadScalar { bytes, dst, address }); 8]
        };
    }

    fn load_lanes(&mut self, value: Value) {
        let components = self.function.projs(value);
        let pattern = self.pattern(value, components.len());
        let lane_bits = self.immediate(all_lanes(pattern.lanes));
        let (address, _) = self.begin_access(self.function.args(value), pattern, lane_bits, false);
        let stride = pattern.stride as usize;
        if stride == 0 {
            return components
                .enumerate()
                .for_each(|(at, component)| self.load_uniform(component, address.plus(4 * at), pattern.bytes));
        }
        // A load for each cache line trains the hardware's prefetcher less well than shorter ones do.
        if self.isa.whole == Length::Zmm && (8..=16).contains(&stride) {
            self.prefetch_stream(value, address, pattern.span() as usize);
        }
        for part in 0..self.parts() {
            let loaded = self.load_part(address.plus(self.isa.lanes() * stride * part), pattern);
            components.clone().zip(loaded).for_each(|(component, reg)| self.regs[component][part] = reg);
        }
    }

    /// Prefetches for a later wave's `load` of `bytes`, if that is from a storage buffer.
    pub(super) fn prefetch_stream(&mut self, load: Value, address: Address<Reg>, bytes: usize) {
        if matches!(self.function[load].access().mode, Mode::Storage | Mode::Global) {
            for line in (0..bytes).step_by(Length::Zmm.bytes()) {
                self.effect(X86Op::Prefetch { address: address.plus(STREAM_AHEAD + line) });
            }
        }
    }

    /// Offsets are unsigned, but the instruction's are signed. So they count from 2^31 bytes into the memory.
    fn gather_instruction(&mut self, value: Value) {
        let args = self.function.args(value);
        let (start, offsets, sign) = (self.base(args[0]), self.vectors(args[1]), self.splat_constant(1 << 31));
        let middle = self.scalar_result(|dst| X86Op::Lea { dst, address: Address::new(start.base, i32::MAX) });
        self.regs[value] = self.each_register(value, |s, part| {
            let address =
                Address::new(middle, start.displacement + 1).indexed(s.binary(vex::VPXOR, offsets[part], sign));
            let pending = s.code.new_reg(if s.isa.has_avx512 { RegClass::Mask } else { RegClass::Vector });
            s.vector_result(|dst| X86Op::GatherInstruction { dst, pending, address })
        });
    }

    fn gather_rows(&mut self, value: Value) {
        let args = self.function.args(value);
        let (base, offsets) = (self.base(args[0]), self.function[value].imm as i32);
        let last = self.lanes as usize - 1;
        let offsets = self.offset_array(offsets);
        let prefetching = self.function.constant(args[1]).expect("the lanes that prefetch are a constant");
        let earlier = self.prefetching_gathers.entry(args[0]).or_default();
        *earlier += u32::from(prefetching != 0);
        let prefetching = if *earlier <= MAX_PREFETCHING_GATHERS { prefetching } else { 0 };
        let ahead = (prefetching != 0).then(|| {
            let [first, last] = [0, last].map(|lane| self.offset_of(offsets, lane));
            let span = self.alu(Alu::Sub, true, last, first);
            [(); WAVES_AHEAD].into_iter().fold(base.base, |place, ()| self.alu(Alu::Add, true, place, span))
        });
        for part in 0..self.parts() {
            let lane = |s: &mut Self, lane: usize| {
                let lane = s.isa.lanes() * part + lane;
                let index = s.offset_of(offsets, lane);
                if let Some(ahead) = ahead.filter(|_| prefetching >> lane & 1 != 0) {
                    s.effect(X86Op::Prefetch { address: Address::new(ahead, base.displacement).indexed(index) });
                }
                base.indexed(index)
            };
            let components = if self.function.projs(value).len() == 2 && !self.isa.has_avx512 {
                let [first, second] = [[0, 1, 4, 5], [2, 3, 6, 7]].map(|lanes| {
                    (0..4).fold(Reg::NONE, |pairs, at| {
                        let address = lane(self, lanes[at]);
                        let pair = self.load(vex::VBROADCASTSD, address);
                        if at == 0 { pair } else { self.binary_with(vex::VPBLENDD, pairs, pair, 0b11 << (2 * at)) }
                    })
                });
                let [even, odd] = EVEN_AND_ODD.map(|words| self.binary_with(vex::VSHUFPS, first, second, words));
                [even, odd, Reg::NONE, Reg::NONE]
            } else {
                self.load_rows(lane)
            };
            self.function.projs(value).zip(components).for_each(|(component, reg)| self.regs[component][part] = reg);
        }
    }

    fn store_lanes(&mut self, value: Value) {
        let args = self.function.args(value);
        let (mask, values) = (args[3], &args[4..]);
        let pattern = self.pattern(value, values.len());
        let is_masked = self.function.constant(mask) != Some(1);
        let lane_bits = if is_masked { self.lane_bits(mask) } else { self.immediate(all_lanes(pattern.lanes)) };
        let (address, end_access) = self.begin_access(args, pattern, lane_bits, is_masked && !self.can_mask(pattern));
        if pattern.stride == 0 {
            values
                .iter()
                .enumerate()
                .for_each(|(at, &value)| self.store_uniform(value, address.plus(4 * at), pattern.bytes));
        } else {
            let values: SmallVec<[Regs; 4]> = values.iter().map(|&value| self.vectors(value)).collect();
            let mask = self.vectors(mask);
            for part in 0..self.parts() {
                let address = address.plus(self.isa.lanes() * pattern.stride as usize * part);
                let components: SmallVec<[Reg; 4]> = values.iter().map(|regs| regs[part]).collect();
                self.store_part(address, pattern, &components, is_masked.then_some((mask[part], lane_bits)));
            }
        }
        if let Some(end_access) = end_access {
            self.effect(end_access);
        }
    }

    fn store_uniform(&mut self, value: Value, address: Address<Reg>, bytes: u8) {
        if self.is_scalar(value) {
            let value = self.scalar(value);
            self.effect(X86Op::StoreScalar { bytes, address, value });
        } else {
            let reg = self.vectors(value)[0];
            self.store(vex::VMOVSS_STORE, address, reg, 0);
        }
    }

    fn scatter_rows(&mut self, value: Value) {
        let (args, bytes) = (self.function.args(value), self.function[value].access().bytes);
        let (base, offsets) = (self.base(args[0]), self.function[args[1]].imm as i32);
        let offsets = self.offset_array(offsets);
        let values: SmallVec<[Regs; 4]> = args[2..].iter().map(|&value| self.vectors(value)).collect();
        for part in 0..self.parts() {
            let components: SmallVec<[Reg; 4]> = values.iter().map(|regs| regs[part]).collect();
            self.store_rows(bytes, &components, |s, lane| {
                base.indexed(s.offset_of(offsets, s.isa.lanes() * part + lane))
            });
        }
    }

    /// The array of offsets at `start` in the frame. With a base register of its own, each load needs only a one-byte
    /// displacement, which matters because large shaders run as fast as their bytes are decoded.
    fn offset_array(&mut self, start: i32) -> Address<Reg> {
        Address::new(self.scalar_result(|dst| X86Op::Lea { dst, address: Address::new(Reg::FRAME, start) }), 0)
    }

    /// Loads a lane's word of an array of offsets.
    fn offset_of(&mut self, offsets: Address<Reg>, lane: usize) -> Reg {
        let address = offsets.plus(4 * lane);
        self.scalar_result(|dst| X86Op::LoadScalar { bytes: 4, dst, address })
    }
}
