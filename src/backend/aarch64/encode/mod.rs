//! Encodes allocated code for AArch64. The constant pool and the shader's constant data follow the instructions.

mod bounds_checks;
mod memory;
mod operations;

use super::assembler::{Address, AsmLabel, Assembler, Reach, STACK, Transfer, VALUE_SCRATCH, Width};
use super::opcodes::{self, Cc};
use super::ops::{AccessPattern, ArmOp, BOUNCE_BUFFER, BoundsCheck, Condition, FRAME, POOL, VECTOR_SCRATCH, scratch};
use crate::abi::{BUFFER_PADDING, FRAME_ALIGN};
use crate::backend::Encoded;
use crate::backend::emit::Encoder;
use crate::backend::frame::Frame;
use crate::backend::operands::Location;
use crate::target::RegClass;
use crate::wave::Wave;

pub(super) use bounds_checks::scratch_bytes;

/// The instructions that most cores fetch at once.
const LOOP_ALIGN_WORDS: usize = 4;
const FRAME_POINTER: u8 = 29;
/// The first of each pair of registers that the caller expects back, as they lie on the stack. The first pair is the
/// frame record, which lets debuggers and profilers walk past the shader.
const SAVED_PAIRS: [(Width, u8); 10] = [
    (Width::X, FRAME_POINTER),
    (Width::X, 19),
    (Width::X, 21),
    (Width::X, 23),
    (Width::X, 25),
    (Width::X, 27),
    (Width::D, 8),
    (Width::D, 10),
    (Width::D, 12),
    (Width::D, 14),
];
const STACK_BYTES: i32 = 16 * SAVED_PAIRS.len() as i32;

/// The slow path of an operation: where it starts, and where it rejoins.
pub(super) struct SlowPath {
    op: ArmOp<Location>,
    entry: AsmLabel,
    back: AsmLabel,
}

pub(super) struct ArmEncoder<'a> {
    a: Assembler,
    wave: &'a Wave,
    frame: Frame,
    pool: &'a [[u32; 4]],
    bounds_checks: &'a [BoundsCheck],
    /// The routines that fill or drain the bounce buffer, which have been called so far.
    routines: Vec<(AccessPattern, AsmLabel)>,
    exit: AsmLabel,
    /// How many instructions lie before the out-of-line code.
    in_line_instructions: u32,
}

fn register(location: Location) -> u8 {
    match location {
        Location::Register(register) => register,
        _ => unreachable!("the allocator keeps this operand in a register"),
    }
}

fn in_registers(Address { base, index, displacement }: Address<Location>) -> Address {
    Address { base: register(base), index: index.map(register), displacement }
}

impl Encoder for ArmEncoder<'_> {
    type Op = ArmOp<()>;
    type Label = AsmLabel;
    type SlowPath = SlowPath;
    type Output = Encoded;

    fn new_label(&mut self) -> AsmLabel {
        self.a.new_asm_label()
    }

    fn bind(&mut self, label: AsmLabel, is_loop: bool) {
        while is_loop && !self.a.words.len().is_multiple_of(LOOP_ALIGN_WORDS) {
            self.a.bare(opcodes::NOP);
        }
        self.a.bind(label);
    }

    fn prologue(&mut self) {
        self.a.add_immediate(true, STACK, STACK, -STACK_BYTES);
        self.transfer_saved_registers(Transfer::Store);
        self.a.add_immediate(true, FRAME_POINTER, STACK, 0);
        self.a.move_scalar(FRAME, self.wave.target.convention.argument);
        self.a.add_immediate(true, BOUNCE_BUFFER, FRAME, self.bounce_buffer_offset());
        self.a.data_address(POOL);
    }

    fn epilogue(&mut self) {
        self.a.bind(self.exit);
        self.transfer_saved_registers(Transfer::Load);
        self.a.add_immediate(true, STACK, STACK, STACK_BYTES);
        self.a.bare(opcodes::RET);
        self.in_line_instructions = self.a.words.len() as u32;
    }

    fn exit(&mut self) {
        self.a.jump(self.exit);
    }

    fn jump(&mut self, to: AsmLabel, _is_cold: bool) {
        self.a.jump(to);
    }

    fn branch(&mut self, test: ArmOp<Location>, taken_if: bool, to: AsmLabel) {
        let ArmOp::Test { condition } = test else { unreachable!("only a test decides a branch") };
        let condition = if taken_if { condition } else { condition.inverted() };
        let (Condition { test, cc, left, .. }, wide) = (condition, condition.test.is_wide());
        if test == opcodes::CMP_IMMEDIATE.wide_if(wide) && matches!(cc, Cc::EQUAL | Cc::NOT_EQUAL) {
            return self.a.jump_if_zero(cc == Cc::EQUAL, wide, register(left), to);
        }
        self.set_flags(condition);
        self.a.jump_if(cc, to);
    }

    fn copy(&mut self, class: RegClass, to: Location, from: Location) {
        let (width, scratch) =
            if class == RegClass::Scalar { (Width::X, VALUE_SCRATCH) } else { (Width::Q, VECTOR_SCRATCH) };
        match (to, from) {
            _ if to == from => {}
            (Location::Register(to), Location::Immediate(bits)) => self.a.move_immediate(to, bits),
            (Location::Register(to), Location::Register(from)) if width == Width::X => self.a.move_scalar(to, from),
            (Location::Register(to), Location::Register(from)) => self.a.emit(opcodes::ORR_16B, to, from, from),
            (Location::Register(to), Location::Pool(entry))
                if width == Width::Q && self.pool[entry as usize] == [0; 4] =>
            {
                self.a.emit(opcodes::ZERO_2D, to, 0, 0)
            }
            // Other constants are loaded even if `movi` could make them, since the vector pipes are the busier ones.
            (Location::Register(to), _) => self.a.transfer(Transfer::Load, width, to, self.home(from)),
            (_, Location::Register(from)) => self.a.transfer(Transfer::Store, width, from, self.home(to)),
            _ => {
                self.copy(class, Location::Register(scratch), from);
                self.copy(class, to, Location::Register(scratch));
            }
        }
    }

    fn op(&mut self, op: ArmOp<Location>) -> Option<SlowPath> {
        self.fast_path(op)
    }

    fn slow_path(&mut self, SlowPath { op, entry, back }: SlowPath) {
        self.a.bind(entry);
        self.out_of_line(op);
        self.a.jump(back);
    }

    fn finish(mut self) -> Encoded {
        self.emit_routines();
        let mut bytes: Vec<u8> = self.a.finish(Reach::ARCHITECTURAL).into_iter().flat_map(u32::to_le_bytes).collect();
        let text_len = bytes.len();
        bytes.resize(text_len.next_multiple_of(FRAME_ALIGN), 0);
        bytes.extend(self.pool.iter().flatten().flat_map(|word| word.to_le_bytes()));
        bytes.extend(self.wave.shader.data.iter().chain(&[0; BUFFER_PADDING]));
        Encoded { bytes, text_len, instructions: self.in_line_instructions }
    }
}

impl<'a> ArmEncoder<'a> {
    /// An encoder for a function of about `insts` machine instructions.
    pub fn new(
        wave: &'a Wave,
        frame: Frame,
        pool: &'a [[u32; 4]],
        bounds_checks: &'a [BoundsCheck],
        insts: usize,
    ) -> Self {
        let mut a = Assembler::default();
        a.words.reserve(2 * insts);
        Self {
            wave,
            frame,
            pool,
            bounds_checks,
            routines: Vec::new(),
            exit: a.new_asm_label(),
            in_line_instructions: 0,
            a,
        }
    }

    fn bounce_buffer_offset(&self) -> i32 {
        self.frame.scratch_offset().wrapping_add(scratch::FIXED_BYTES)
    }

    /// The address of a spill slot or of a constant.
    fn home(&self, location: Location) -> Address {
        match location {
            Location::Slot(slot) => {
                Address::new(BOUNCE_BUFFER, self.frame.slot_offset(slot).wrapping_sub(self.bounce_buffer_offset()))
            }
            Location::Pool(entry) => Address::new(POOL, 16 * entry as i32),
            _ => unreachable!("{location:?} is not in memory"),
        }
    }

    fn transfer_saved_registers(&mut self, transfer: Transfer) {
        for (offset, (width, first)) in (0..).step_by(16).zip(SAVED_PAIRS) {
            self.a.transfer_pair(transfer, width, [first, first + 1], Address::new(STACK, offset));
        }
    }

    fn set_flags(&mut self, Condition { test, left, right, .. }: Condition<Location>) {
        self.a.emit(test, 0, register(left), right.map_or(0, register));
    }

    /// Has `fast_path` encode an operation, given the label of its slow path. That rejoins after it.
    fn with_slow_path(&mut self, op: ArmOp<Location>, fast_path: impl FnOnce(&mut Self, AsmLabel)) -> SlowPath {
        let entry = self.a.new_asm_label();
        fast_path(self, entry);
        SlowPath { op, entry, back: self.a.asm_label_here() }
    }
}
