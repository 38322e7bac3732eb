//! Instruction selection for loads, stores and atomics. A strided access becomes plain moves and shuffles. Loads may
//! read a little past what they need, into `BUFFER_PADDING`.

use super::vector::EVEN_AND_ODD;
use super::{Regs, Selector};
use crate::backend::operands::Reg;
use crate::backend::x86::ops::{AccessPattern, Address, Alu, BoundsCheck, X86Op, all_lanes};
use crate::backend::x86::vex::{self, Vex};
use crate::ir::{AtomicOp, Op, Type, Value};
use crate::wave::UNCHECKED;

/// The prefetch distance for texels, in multiples of the distance from a wave's first lane to its last.
const WAVES_AHEAD: usize = 2;
/// Small enough that two such displacements and an access's span still fit in a signed 32-bit displacement.
const MAX_DISPLACEMENT: u64 = 1 << 29;

impl Selector<'_> {
    pub(super) fn select_memory(&mut self, value: Value) {
        let (inst, args) = (&self.function[value], self.function.args(value));
        match inst.op {
            Op::LoadInvariant => {
                let address = self.address(args[0], args[1]).plus(inst.imm as usize);
                self.load_uniform(value, address, inst.ty.bytes() as u8);
            }
            Op::LoadLanes => self.load_lanes(value),
            Op::StoreLanes => self.store_lanes(value),
            Op::GatherRows => self.gather_rows(value),
            Op::ScatterRows => self.scatter_rows(value),
            Op::TableLookup => {
                let (table, indices) = (self.base(args[0]), self.vectors(args[1]));
                let table: smallvec::SmallVec<[Reg; 2]> =
                    (0..inst.imm as usize / 8).map(|at| self.load(vex::VMOVUPS, table.plus(32 * at))).collect();
                self.regs[value] = self.each_register(value, |s, part| s.table_lookup(&table, indices[part]));
            }
            Op::Gather => {
                let (Address { base, displacement, .. }, offsets) = (self.base(args[0]), self.vectors(args[1]));
                let steps = (inst.access().stride != 0).then(|| self.vector_constant([0, 4, 8, 12, 16, 20, 24, 28]));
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

    fn address(&mut self, base: Value, offset: Value) -> Address<Reg> {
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

    fn load(&mut self, vex: Vex, address: Address<Reg>) -> Reg {
        self.vector_result(|dst| X86Op::Load { vex, imm: 0, dst, address, merged: None })
    }

    fn store(&mut self, vex: Vex, address: Address<Reg>, value: Reg, imm: u8) {
        self.effect(X86Op::Store { vex, imm, address, value });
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
        for part in 0..self.parts() {
            let loaded = self.load_part(address.plus(8 * stride * part), pattern);
            components.clone().zip(loaded).for_each(|(component, reg)| self.regs[component][part] = reg);
        }
    }

    /// Loads the components of eight lanes, with one register for each component.
    fn load_part(&mut self, address: Address<Reg>, pattern: AccessPattern) -> [Reg; 4] {
        let stride = pattern.stride as usize;
        let lane = |lane: usize| address.plus(lane * stride);
        match (pattern.components, pattern.bytes, stride) {
            (1, 1, 1) => [self.load(vex::VPMOVZXBD, address); 4],
            (1, 2, 2) => [self.load(vex::VPMOVZXWD, address); 4],
            (1, 4, 4) => [self.load(vex::VMOVUPS, address); 4],
            (1 | 2, 4, 8) => {
                let [first, second] = [0, 4].map(|at| self.load(vex::VMOVUPS, lane(at)));
                [0, 1, 0, 1].map(|which| self.every_other_word(first, second, which))
            }
            (1, bytes, _) => {
                let mut words = self.load(if stride == 4 { vex::VMOVUPS } else { vex::VBROADCASTSS }, address);
                for at in (1..8).filter(|_| stride != 4) {
                    let word = self.load(vex::VBROADCASTSS, lane(at));
                    words = self.binary_with(vex::VPBLENDD, words, word, 1 << at);
                }
                if bytes < 4 {
                    let low_bytes = self.vector_constant([(1 << (8 * bytes)) - 1; 8]);
                    words = self.binary(vex::VPAND, words, low_bytes);
                }
                [words; 4]
            }
            _ => {
                let rows = [0, 1, 2, 3].map(|at| self.load_two_lanes(lane(at), lane(at + 4)));
                self.transpose(rows)
            }
        }
    }

    fn gather_rows(&mut self, value: Value) {
        let args = self.function.args(value);
        let (base, offsets) = (self.base(args[0]), self.function[value].imm as i32);
        let last = self.lanes as usize - 1;
        let ahead = (self.function.constant(args[1]) == Some(1)).then(|| {
            let [first, last] = [0, last].map(|lane| self.offset_of(offsets, lane));
            let span = self.alu(Alu::Sub, true, last, first);
            [(); WAVES_AHEAD].into_iter().fold(base.base, |place, ()| self.alu(Alu::Add, true, place, span))
        });
        for part in 0..self.parts() {
            let lane = |s: &mut Self, lane: usize| {
                let index = s.offset_of(offsets, 8 * part + lane);
                // Prefetch for only four of sixteen lanes, each of which is in a different row and column of a stamp.
                if let Some(ahead) = ahead.filter(|_| [[0, 3], [4, 7]][part % 2].contains(&lane)) {
                    s.effect(X86Op::Prefetch { address: Address::new(ahead, base.displacement).indexed(index) });
                }
                base.indexed(index)
            };
            let components = if self.function.projs(value).len() == 2 {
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
                let rows = [0, 1, 2, 3].map(|row| {
                    let [low, high] = [row, row + 4].map(|at| lane(self, at));
                    self.load_two_lanes(low, high)
                });
                self.transpose(rows)
            };
            self.function.projs(value).zip(components).for_each(|(component, reg)| self.regs[component][part] = reg);
        }
    }

    /// Loads 128 bits from each address, into the two halves of a register.
    fn load_two_lanes(&mut self, low: Address<Reg>, high: Address<Reg>) -> Reg {
        let merged = Some(self.load(vex::VMOVUPS_128, low));
        self.vector_result(|dst| X86Op::Load { vex: vex::VINSERTF128, imm: 1, dst, address: high, merged })
    }

    /// Transposes the 4×4 words in each 128-bit half.
    fn transpose(&mut self, [a, b, c, d]: [Reg; 4]) -> [Reg; 4] {
        let mut split = |x, y| EVEN_AND_ODD.map(|words| self.binary_with(vex::VSHUFPS, x, y, words));
        let ([even_ab, odd_ab], [even_cd, odd_cd]) = (split(a, b), split(c, d));
        let ([first, third], [second, fourth]) = (split(even_ab, even_cd), split(odd_ab, odd_cd));
        [first, second, third, fourth]
    }

    fn store_lanes(&mut self, value: Value) {
        let args = self.function.args(value);
        let (mask, values) = (args[3], &args[4..]);
        let pattern = self.pattern(value, values.len());
        let is_masked = self.function.constant(mask) != Some(1);
        let is_contiguous = (pattern.components, pattern.bytes, pattern.stride) == (1, 4, 4);
        let lane_bits = if is_masked { self.lane_bits(mask) } else { self.immediate(all_lanes(pattern.lanes)) };
        let (address, end_access) = self.begin_access(args, pattern, lane_bits, is_masked && !is_contiguous);
        if pattern.stride == 0 {
            values
                .iter()
                .enumerate()
                .for_each(|(at, &value)| self.store_uniform(value, address.plus(4 * at), pattern.bytes));
        } else {
            let values: smallvec::SmallVec<[Regs; 4]> = values.iter().map(|&value| self.vectors(value)).collect();
            let mask = self.vectors(mask);
            for part in 0..self.parts() {
                let address = address.plus(8 * pattern.stride as usize * part);
                let components: smallvec::SmallVec<[Reg; 4]> = values.iter().map(|regs| regs[part]).collect();
                if is_contiguous && is_masked {
                    self.effect(X86Op::StoreMasked { address, value: components[0], mask: mask[part], lane_bits });
                } else if is_contiguous {
                    self.store(vex::VMOVUPS_STORE, address, components[0], 0);
                } else {
                    let lanes = std::array::from_fn(|lane| address.plus(lane * pattern.stride as usize));
                    self.store_part(lanes, pattern.bytes, &components);
                }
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
        let values: smallvec::SmallVec<[Regs; 4]> = args[2..].iter().map(|&value| self.vectors(value)).collect();
        for part in 0..self.parts() {
            let lanes = std::array::from_fn(|lane| base.indexed(self.offset_of(offsets, 8 * part + lane)));
            let components: smallvec::SmallVec<[Reg; 4]> = values.iter().map(|regs| regs[part]).collect();
            self.store_part(lanes, bytes, &components);
        }
    }

    /// Loads a lane's word of the array of offsets at `start` in the frame.
    fn offset_of(&mut self, start: i32, lane: usize) -> Reg {
        let address = Address::new(Reg::FRAME, start).plus(4 * lane);
        self.scalar_result(|dst| X86Op::LoadScalar { bytes: 4, dst, address })
    }

    /// Stores the components of eight lanes, leaving the bytes between lanes untouched.
    fn store_part(&mut self, lanes: [Address<Reg>; 8], bytes: u8, components: &[Reg]) {
        let lane = |lane: usize| lanes[lane];
        match *components {
            [a, b, c, d] => {
                let rows = self.transpose([a, b, c, d]);
                (0..4).for_each(|at| self.store(vex::VMOVUPS_STORE_128, lane(at), rows[at], 0));
                (0..4).for_each(|at| self.store(vex::VEXTRACTF128, lane(at + 4), rows[at], 1));
            }
            [a, b, c] => {
                self.store_part(lanes, bytes, &[a, b]);
                self.store_part(lanes.map(|lane| lane.plus(8)), bytes, &[c]);
            }
            [a, b] => {
                let [low, high] = [vex::VUNPCKLPS, vex::VUNPCKHPS].map(|vex| self.binary(vex, a, b));
                for (at, pairs) in [low, high, self.upper_half(low), self.upper_half(high)].into_iter().enumerate() {
                    self.store(vex::VMOVLPS_STORE, lane(2 * at), pairs, 0);
                    self.store(vex::VMOVHPS_STORE, lane(2 * at + 1), pairs, 0);
                }
            }
            _ => {
                let halves = [components[0], self.upper_half(components[0])];
                let vex = [vex::VPEXTRB, vex::VPEXTRW, vex::VPEXTRD][bytes.ilog2() as usize];
                (0..8).for_each(|at| self.store(vex, lane(at), halves[at / 4], at as u8 % 4 * (4 / bytes)));
            }
        }
    }
}
