//! Encodes allocated code for x86-64. The constant pool and the shader's constant data follow the instructions.

mod bounds_checks;
mod operations;
mod vector;

use super::assembler::{AsmLabel, Assembler, FRAME, MASK_SCRATCH, Rm, SCRATCH, VECTOR_SCRATCH};
use super::constants::{Constant, ConstantPool};
use super::ops::{Alu, BoundsCheck, Cc, Condition, FlagTest, X86Op, all_lanes};
use super::{Isa, vex};
use crate::abi::{BUFFER_PADDING, FRAME_ALIGN};
use crate::backend::Encoded;
use crate::backend::emit::Encoder;
use crate::backend::frame::Frame;
use crate::backend::operands::Location;
use crate::target::RegClass;
use crate::wave::Wave;

pub(super) use bounds_checks::BounceBuffer;

const VZEROUPPER: [u8; 3] = [0xc5, 0xf8, 0x77];
const LOOP_ALIGN: usize = 16;

/// The slow path of an operation: where it starts, and where it rejoins.
pub(super) struct SlowPath {
    op: X86Op<Location>,
    entry: AsmLabel,
    back: AsmLabel,
}

pub(super) struct X86Encoder<'a> {
    a: Assembler,
    wave: &'a Wave,
    frame: Frame,
    isa: Isa,
    pool: ConstantPool,
    bounds_checks: &'a [BoundsCheck],
    bounce_buffer: BounceBuffer,
    exit: AsmLabel,
    data_start: AsmLabel,
    /// How many instructions lie before the out-of-line code.
    in_line_instructions: u32,
}

fn register(location: Location) -> u8 {
    match location {
        Location::Register(register) => register,
        _ => unreachable!("the allocator keeps this operand in a register"),
    }
}

impl Encoder for X86Encoder<'_> {
    type Op = X86Op<()>;
    type Label = AsmLabel;
    type SlowPath = SlowPath;
    type Output = Encoded;

    fn new_label(&mut self) -> AsmLabel {
        self.a.new_asm_label()
    }

    fn bind(&mut self, label: AsmLabel, is_loop: bool) {
        if is_loop {
            self.a.align(LOOP_ALIGN);
        }
        self.a.bind(label);
    }

    fn prologue(&mut self) {
        let convention = &self.wave.target.convention;
        convention.callee_saved.numbers(RegClass::Scalar).for_each(|register| self.a.push(register));
        self.a.load(8, FRAME, Rm::Register(convention.argument));
    }

    fn epilogue(&mut self) {
        self.a.bind(self.exit);
        self.a.raw(&VZEROUPPER);
        let saved = self.wave.target.convention.callee_saved;
        saved.numbers(RegClass::Scalar).rev().for_each(|register| self.a.pop(register));
        self.a.ret();
        self.in_line_instructions = self.a.instructions;
    }

    fn exit(&mut self) {
        self.a.jump(None, self.exit);
    }

    fn jump(&mut self, to: AsmLabel, is_cold: bool) {
        if is_cold { self.a.jump(None, to) } else { self.a.jump_aligned(None, to, |_| {}) }
    }

    fn branch(&mut self, test: X86Op<Location>, taken_if: bool, to: AsmLabel) {
        let X86Op::Test { condition } = test else { unreachable!("only a test decides a branch") };
        self.jump_if(if taken_if { condition } else { condition.inverted() }, to);
    }

    /// It leaves the flags alone.
    fn copy(&mut self, class: RegClass, to: Location, from: Location) {
        match (class, to, from) {
            _ if to == from => {}
            (RegClass::Scalar, Location::Register(to), Location::Immediate(bits)) => self.a.load_immediate(to, bits),
            (RegClass::Scalar, Location::Register(to), _) => self.a.load(8, to, self.rm(from)),
            (RegClass::Scalar, _, Location::Register(from)) => self.a.store(8, self.rm(to), from),
            (RegClass::Vector, Location::Register(to), _) => self.load_vector(to, from),
            (RegClass::Vector, _, Location::Register(from)) => self.a.vex(vex::VMOVUPS_STORE, from, 0, self.rm(to), 0),
            (RegClass::Mask, Location::Register(to), Location::Immediate(lanes)) => self.load_mask(to, lanes),
            (RegClass::Mask, Location::Register(to), _) => self.a.vex(vex::KMOVW, to, 0, self.rm(from), 0),
            (RegClass::Mask, _, Location::Register(from)) => self.a.vex(vex::KMOVW_STORE, from, 0, self.rm(to), 0),
            _ => {
                let scratch = Location::Register([SCRATCH, VECTOR_SCRATCH, MASK_SCRATCH][class as usize]);
                self.copy(class, scratch, from);
                self.copy(class, to, scratch);
            }
        }
    }

    fn op(&mut self, op: X86Op<Location>) -> Option<SlowPath> {
        self.fast_path(op)
    }

    fn slow_path(&mut self, SlowPath { op, entry, back }: SlowPath) {
        self.a.bind(entry);
        self.out_of_line(op);
        self.a.jump(None, back);
    }

    fn finish(self) -> Encoded {
        let mut a = self.a;
        self.bounce_buffer.emit_subroutines(&mut a);
        let text_len = a.bytes.len();
        a.align(FRAME_ALIGN);
        self.pool.emit(&mut a);
        a.align(FRAME_ALIGN);
        a.bind(self.data_start);
        a.bytes.extend(self.wave.shader.data.iter().chain(&[0; BUFFER_PADDING]));
        Encoded { bytes: a.finish(), text_len, instructions: self.in_line_instructions }
    }
}

impl<'a> X86Encoder<'a> {
    /// An encoder for a function of about `insts` machine instructions.
    pub fn new(
        wave: &'a Wave,
        frame: Frame,
        constants: &[Constant],
        bounds_checks: &'a [BoundsCheck],
        insts: usize,
    ) -> Self {
        let isa = Isa::of(wave);
        let mut a = Assembler::new(isa.whole);
        // Every CPU with either of these is newer than the erratum, or is not Intel's.
        a.aligns_jumps = !isa.has_vbmi && !isa.has_fast_gather;
        a.bytes.reserve(8 * insts);
        Self {
            wave,
            frame,
            isa,
            pool: ConstantPool::new(&mut a, constants),
            bounds_checks,
            bounce_buffer: BounceBuffer::new(frame.scratch_offset()),
            exit: a.new_asm_label(),
            data_start: a.new_asm_label(),
            in_line_instructions: 0,
            a,
        }
    }

    fn rm(&self, location: Location) -> Rm {
        match location {
            Location::Slot(slot) => Rm::at(FRAME, self.frame.slot_offset(slot)),
            Location::Pool(entry) => self.pool.whole(entry).expect("only `compute` reads a frame word"),
            _ => Rm::Register(register(location)),
        }
    }

    /// A closure that emits the instruction which sets the flags. It may be called again after padding.
    fn test(&self, Condition { test, left, right, .. }: Condition<Location>) -> impl Fn(&mut Assembler) + use<> {
        let (first, kortest) = (self.rm(left), vex::KORTESTW.for_lanes(self.isa.lanes()));
        let second = if let Location::Immediate(bits) = right { Err(bits) } else { Ok(self.rm(right)) };
        move |assembler| match (test, second) {
            (FlagTest::Compare { wide }, Ok(second)) => assembler.alu(Alu::Cmp, wide, register(left), second),
            (FlagTest::Compare { wide }, Err(bits)) => assembler.alu_immediate(Alu::Cmp, wide, first, bits as i32),
            (FlagTest::Bits, _) => assembler.vex(vex::VPTEST, register(left), 0, second.unwrap_or(first), 0),
            (FlagTest::Masks, _) => assembler.vex(kortest, register(left), 0, second.unwrap_or(first), 0),
            (FlagTest::Lanes, _) => assembler.vex(vex::VTESTPS, register(left), 0, second.unwrap_or(first), 0),
        }
    }

    fn jump_if(&mut self, condition: Condition<Location>, to: AsmLabel) {
        let test = self.test(condition);
        self.a.jump_aligned(Some(condition.cc), to, test);
    }

    /// The condition that `lane_bits` lacks some lane of the wave.
    fn is_partial(&self, lane_bits: Location) -> Condition<Location> {
        Condition::compare(false, lane_bits, Cc::NOT_EQUAL, Location::Immediate(all_lanes(self.wave.lanes)))
    }

    /// Branches to the slow path of `op` if the condition holds. That rejoins after `rest` of the fast path.
    fn slow_path_if(
        &mut self,
        condition: Condition<Location>,
        op: X86Op<Location>,
        rest: impl FnOnce(&mut Self, &SlowPath),
    ) -> SlowPath {
        let path = SlowPath { op, entry: self.a.new_asm_label(), back: self.a.new_asm_label() };
        self.jump_if(condition, path.entry);
        rest(self, &path);
        self.a.bind(path.back);
        path
    }
}
