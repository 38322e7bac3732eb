//! Expands the vector operations whose instructions depend on where their operands lie.

use super::{X86Encoder, register};
use crate::backend::emit::Encoder;
use crate::backend::operands::Location;
use crate::backend::x86::assembler::{Evex, FRAME, MASK_SCRATCH, Rm, SCRATCH, SECOND_VECTOR_SCRATCH, VECTOR_SCRATCH};
use crate::backend::x86::ops::{Cc, Condition, FlagTest, all_lanes};
use crate::backend::x86::vex::{self, Length, Vex};
use crate::target::RegClass;

impl X86Encoder<'_> {
    /// The element of `bytes` that a source repeats, if it is such a constant and AVX-512 can broadcast it.
    fn element(&self, source: Location, bytes: Option<usize>) -> Option<Rm> {
        let Location::Pool(entry) = source else { return None };
        self.pool.element(entry, bytes.filter(|_| self.isa.has_avx512)?)
    }

    /// An instruction whose last source may lie anywhere.
    pub(super) fn compute(&mut self, vex: Vex, dst: u8, left: u8, right: Location, imm: u8, evex: Evex) {
        match self.element(right, vex.broadcast_bytes()) {
            Some(element) => self.a.evex(vex, dst, left, element, imm, Evex { broadcast: true, ..evex }),
            None if let (vex::VMOVUPS, Some(word)) = (vex, self.element(right, Some(4))) => {
                self.a.evex(vex::VBROADCASTSS, dst, 0, word, 0, evex)
            }
            None if matches!(right, Location::Pool(entry) if self.pool.whole(entry).is_none()) => {
                self.load_vector(SECOND_VECTOR_SCRATCH, right);
                self.a.evex(vex, dst, left, Rm::Register(SECOND_VECTOR_SCRATCH), imm, evex)
            }
            None => self.a.evex(vex, dst, left, self.rm(right), imm, evex),
        }
    }

    pub(super) fn load_vector(&mut self, to: u8, from: Location) {
        match from {
            Location::Pool(entry) if self.pool.is_zero(entry) => {
                self.a.vex(vex::VPXOR_128, to, to, Rm::Register(to), 0)
            }
            _ => self.compute(vex::VMOVUPS, to, 0, from, 0, Evex::default()),
        }
    }

    /// Sets a mask register to a constant.
    pub(super) fn load_mask(&mut self, to: u8, lanes: u32) {
        let count = self.isa.lanes();
        if lanes == 0 || lanes == all_lanes(count as u32) {
            let vex = if lanes == 0 { vex::KXORW } else { vex::KXNORW };
            self.a.vex(vex.for_lanes(count), to, MASK_SCRATCH, Rm::Register(MASK_SCRATCH), 0);
        } else {
            self.a.load_immediate(SCRATCH, lanes);
            self.a.vex(vex::KMOVW_IN, to, 0, Rm::Register(SCRATCH), 0);
        }
    }

    pub(super) fn broadcast(&mut self, dst: Location, src: Location) {
        let (to, from) = (register(dst), self.rm(src));
        match src {
            Location::Register(_) if self.isa.has_avx512 => self.a.vex(vex::VPBROADCASTD_SCALAR, to, 0, from, 0),
            Location::Register(_) => {
                self.a.vex(vex::VMOVD, to, 0, from, 0);
                self.a.vex(vex::VBROADCASTSS, to, 0, Rm::Register(to), 0);
            }
            _ => self.a.vex(vex::VBROADCASTSS, to, 0, from, 0),
        }
    }

    pub(super) fn blend(&mut self, wide: bool, dst: Location, no: Location, yes: Location, mask: Location) {
        let [dst, no, mask] = [dst, no, mask].map(register);
        if self.isa.has_avx512 {
            self.compute(vex::VPBLENDMD.wide_if(wide), dst, no, yes, 0, Evex { mask, ..Evex::default() });
        } else {
            self.a.vex(vex::VBLENDVPS, dst, no, self.rm(yes), mask << 4);
        }
    }

    pub(super) fn masked(
        &mut self,
        vex: Vex,
        imm: u8,
        dst: Location,
        mask: Location,
        kept: Option<Location>,
        (left, right): (Option<Location>, Location),
    ) {
        let (to, left) = (register(dst), left.map_or(0, register));
        match kept.filter(|&kept| kept != dst) {
            // A copy of what is kept could overwrite a source, and would cost as much as this blend.
            Some(kept) => {
                self.compute(vex, to, left, right, imm, Evex::default());
                self.blend(false, dst, kept, dst, mask);
            }
            None => {
                let zeroing = kept.is_none() && !vex.makes_mask();
                self.compute(vex, to, left, right, imm, Evex { mask: register(mask), zeroing, broadcast: false });
            }
        }
    }

    pub(super) fn ternary(&mut self, vex: Vex, imm: u8, dst: Location, [first, second, third]: [Location; 3]) {
        let result =
            if dst != first && [second, third].contains(&dst) { Location::Register(VECTOR_SCRATCH) } else { dst };
        self.copy(RegClass::Vector, result, first);
        self.compute(vex, register(result), register(second), third, imm, Evex::default());
        self.copy(RegClass::Vector, dst, result);
    }

    /// The source that the result overwrites must come first, so it changes places, in the table too.
    pub(super) fn ternary_logic(&mut self, table: u8, dst: Location, mut sources: [Location; 3]) {
        let tied = sources.iter().position(|&source| source == dst).unwrap_or(0);
        sources.swap(0, tied);
        let exchanged = 4 | 4 >> tied;
        let old_row = |row: u8| if (row & exchanged).count_ones() == 1 && tied != 0 { row ^ exchanged } else { row };
        let table = (0..8).fold(0, |new, row| new | (table >> old_row(row) & 1) << row);
        self.ternary(vex::VPTERNLOGD, table, dst, sources);
    }

    /// Picks the 132, 213 or 231 form, by which source the result overwrites. Each keeps the order in which NaNs win.
    pub(super) fn fused(&mut self, form_132: Vex, dst: Location, left: Location, right: Location, addend: Location) {
        let (step, second, third) = if dst == left && dst != addend {
            let loaded = if let Location::Register(_) = addend { addend } else { Location::Register(VECTOR_SCRATCH) };
            self.copy(RegClass::Vector, loaded, addend);
            (0, loaded, right)
        } else if dst == right && dst != addend {
            (0x10, left, addend)
        } else {
            self.copy(RegClass::Vector, dst, addend);
            (0x20, left, right)
        };
        let mut form = form_132;
        form.opcode += step;
        self.compute(form, register(dst), register(second), third, 0, Evex::default());
    }

    /// Starts the test of whether `offsets` are the first lane's plus `steps`, and gives the condition that they are
    /// not.
    pub(super) fn test_consecutive(&mut self, offsets: Location, steps: Location) -> Condition<Location> {
        const NOT_EQUAL: u8 = 4;
        self.a.vex(vex::VBROADCASTSS, VECTOR_SCRATCH, 0, self.rm(offsets), 0);
        self.a.vex(vex::VPADDD, VECTOR_SCRATCH, VECTOR_SCRATCH, self.rm(steps), 0);
        let (vex, test, differences) = match self.isa.has_avx512 {
            true => (vex::VPCMPD, FlagTest::Masks, MASK_SCRATCH),
            false => (vex::VPXOR, FlagTest::Bits, VECTOR_SCRATCH),
        };
        self.a.vex(vex, differences, VECTOR_SCRATCH, self.rm(offsets), NOT_EQUAL);
        let differences = Location::Register(differences);
        Condition { test, cc: Cc::NOT_EQUAL, left: differences, right: differences }
    }

    pub(super) fn gather_instruction(&mut self, dst: Location, pending: Location, address: Rm) {
        let (dst, pending) = (register(dst), register(pending));
        if self.isa.has_avx512 {
            self.load_mask(pending, all_lanes(self.isa.lanes() as u32));
        } else {
            self.a.vex(vex::VPCMPEQD, pending, pending, Rm::Register(pending), 0);
        }
        // The instruction merges into its result, so this saves waiting for the register's last value.
        self.a.vex(vex::VPXOR_128, dst, dst, Rm::Register(dst), 0);
        self.a.gather(dst, pending, address, self.isa.has_avx512);
    }

    /// Gathers with a load and a blend for each lane.
    pub(super) fn gather(&mut self, dst: Location, base: Location, offsets: Location, displacement: i32) {
        let word = Rm::indexed(register(base), SCRATCH, displacement);
        self.copy(RegClass::Vector, Location::Slot(self.frame.spare_slot), offsets);
        let offsets = self.frame.slot_offset(self.frame.spare_slot);
        let gather_eight = |encoder: &mut Self, to: u8, first_lane: i32| {
            for lane in 0..8 {
                encoder.a.load(4, SCRATCH, Rm::at(FRAME, offsets + 4 * (first_lane + lane)));
                encoder.a.vex(vex::VBROADCASTSS_256, if lane == 0 { to } else { VECTOR_SCRATCH }, 0, word, 0);
                if lane > 0 {
                    encoder.a.vex(vex::VPBLENDD, to, to, Rm::Register(VECTOR_SCRATCH), 1 << lane);
                }
            }
        };
        // `vpblendd` reaches only the first sixteen registers.
        let to = register(dst);
        let low = if to < 16 { to } else { SECOND_VECTOR_SCRATCH };
        gather_eight(self, low, 0);
        self.copy(RegClass::Vector, dst, Location::Register(low));
        if self.isa.whole == Length::Zmm {
            gather_eight(self, SECOND_VECTOR_SCRATCH, 8);
            self.a.vex(vex::VINSERTF32X8, to, to, Rm::Register(SECOND_VECTOR_SCRATCH), 1);
        }
    }
}
