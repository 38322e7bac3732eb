//! Checks the assembler, and the code that orders memory, with an independent decoder. These tests run on any machine.

use super::assembler::{Address, Assembler, Reach, Transfer, Width};
use super::opcodes::{self, Cc, Opcode, Shift};
use crate::{Options, Target};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Operand};

fn decode(word: u32) -> Instruction {
    let decoded = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes()));
    decoded.unwrap_or_else(|error| panic!("{word:#010x}: {error}"))
}

fn listing(words: &[u32]) -> String {
    words.iter().map(|&word| decode(word).to_string()).collect::<Vec<_>>().join("; ")
}

fn assemble(emit: impl FnOnce(&mut Assembler)) -> String {
    let mut assembler = Assembler::default();
    emit(&mut assembler);
    listing(&assembler.finish(Reach::ARCHITECTURAL))
}

/// Asserts that each listing is the expected one, and shows all that are not.
fn expect<'a>(cases: impl IntoIterator<Item = (String, &'a str)>) {
    let wrong: Vec<_> = cases.into_iter().filter(|(actual, expected)| actual != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_opcode_is_the_instruction_that_its_row_says() {
    expect(opcodes::ALL.iter().map(|&(opcode, text)| (listing(&[opcode.bits]), text)));
}

#[test]
fn registers_and_immediates_go_to_their_fields() {
    let two = |opcode| assemble(|a| a.emit(opcode, 29, 18, 0));
    let three = |opcode| assemble(|a| a.emit(opcode, 29, 18, 23));
    expect([
        (three(opcodes::FMLS.double_if(true)), "fmls v29.2d, v18.2d, v23.2d"),
        (three(opcodes::FMLA_BY_LANE.by_lane(1)), "fmla v29.4s, v18.4s, v23.s[1]"),
        (three(opcodes::FMUL_BY_LANE.by_lane(2)), "fmul v29.4s, v18.4s, v23.s[2]"),
        (three(opcodes::EXT.starting_at(3)), "ext v29.16b, v18.16b, v23.16b, #0xc"),
        (three(opcodes::ADD.wide_if(true).shifting(Shift::Right, 32)), "add x29, x18, x23, lsr #32"),
        (three(opcodes::MSUB.with_addend(7)), "msub w29, w18, w23, w7"),
        (three(opcodes::CSEL.selecting(Cc::LESS.mirrored())), "csel w29, w18, w23, gt"),
        (three(opcodes::CSEL.selecting(Cc::LOWER_OR_SAME.mirrored())), "csel w29, w18, w23, hs"),
        (three(opcodes::CAS.wide_access_if(true)), "cas x23, x29, [x18]"),
        (three(opcodes::NEG), "neg w29, w23"),
        (two(opcodes::DUP_LANE.of_lane(3)), "mov v29.4s, v18.s[3]"),
        (two(opcodes::SLI_4S.left_by(31)), "sli v29.4s, v18.4s, #0x1f"),
        (two(opcodes::USRA_4S.right_by(5)), "usra v29.4s, v18.4s, #0x5"),
        (two(opcodes::FCVTL.double_if(true).upper_half_if(true)), "fcvtl2 v29.2d, v18.4s"),
        (two(Opcode::shift_immediate(Shift::Left, false, 3)), "lsl w29, w18, #0x3"),
        (two(Opcode::shift_immediate(Shift::Right, true, 32)), "lsr x29, x18, #0x20"),
        (two(Opcode::shift_immediate(Shift::Arithmetic, false, 31)), "asr w29, w18, #0x1f"),
    ]);
}

#[test]
fn exactly_the_logical_immediates_that_exist_are_encoded() {
    let mut existing = Vec::new();
    for fields in 0..1 << 11 {
        let word = opcodes::EOR_IMMEDIATE.bits | (fields >> 6) << 16 | (fields & 63) << 10;
        if let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes()))
            && let Operand::Immediate(value) = instruction.operands[2]
            && ![0, u32::MAX].contains(&value)
        {
            existing.push(value);
        }
    }
    existing.sort_unstable();
    existing.dedup();
    assert_eq!(existing.len(), 1302);
    for value in existing.iter().flat_map(|&value| [value, value ^ 0x100, value - 1, value + 1]) {
        let encoded = opcodes::EOR_IMMEDIATE.with_logical_immediate(value).map(|it| decode(it.bits).operands[2]);
        assert_eq!(encoded, existing.binary_search(&value).ok().map(|_| Operand::Immediate(value)), "{value:#x}");
    }
}

#[test]
fn constants_of_any_size_are_built() {
    let constant = |value| assemble(|a| a.move_immediate(3, value));
    let sum = |addend| assemble(|a| a.add_immediate(true, 3, 4, addend));
    expect([
        (constant(0x12_0000), "mov w3, #0x120000"),
        (constant(0xffff_1234), "mov w3, #0xffff1234"),
        (constant(0x00ff_00ff), "mov w3, #0xff00ff"),
        (constant(0x1234_5678), "mov w3, #0x5678; movk w3, #0x1234, lsl #16"),
        (sum(0), "add x3, x4, #0x0"),
        (sum(-4095), "sub x3, x4, #0xfff"),
        (sum(0xab_cdef), "add x3, x4, #0xabc, lsl #12; add x3, x3, #0xdef"),
        (sum(-0x100_0000), "mov w17, #0xff000000; add x3, x4, w17, sxtw"),
    ]);
}

#[test]
fn every_displacement_is_reached() {
    let (near, indexed) = (|displacement| Address::new(4, displacement), |it| Address::new(4, it).indexed(5));
    let load = |width, address| assemble(|a| a.transfer(Transfer::Load, width, 3, address));
    let pair = |width, address| assemble(|a| a.transfer_pair(Transfer::Store, width, [3, 9], address));
    let lane = |bytes, lane| assemble(|a| a.transfer_lane(Transfer::Store, Width::vector(bytes), 3, lane, 4));
    expect([
        (load(Width::scalar(1), near(4095)), "ldrb w3, [x4, #0xfff]"),
        (load(Width::scalar(2), near(255)), "ldurh w3, [x4, #0xff]"),
        (load(Width::X, near(-256)), "ldur x3, [x4, #-0x100]"),
        (load(Width::Q, near(0xfff0)), "ldr q3, [x4, #0xfff0]"),
        (load(Width::Q, near(0x1_0010)), "add x16, x4, #0x10, lsl #12; ldr q3, [x16, #0x10]"),
        (load(Width::Q, near(260)), "add x16, x4, #0x104; ldr q3, [x16]"),
        (load(Width::D, near(0x2000_0008)), "mov w17, #0x20000000; add x16, x4, w17, sxtw; ldr d3, [x16, #0x8]"),
        (load(Width::S, indexed(0)), "ldr s3, [x4, x5]"),
        (load(Width::W, indexed(8)), "add x16, x4, x5; ldr w3, [x16, #0x8]"),
        (pair(Width::Q, near(-1024)), "stp q3, q9, [x4, #-0x400]"),
        (pair(Width::Q, near(1024)), "str q3, [x4, #0x400]; str q9, [x4, #0x410]"),
        (pair(Width::Q, near(1028)), "add x16, x4, #0x404; stp q3, q9, [x16]"),
        (pair(Width::W, near(256)), "add x16, x4, #0x100; stp w3, w9, [x16]"),
        (pair(Width::X, near(504)), "stp x3, x9, [x4, #0x1f8]"),
        (pair(Width::D, indexed(8)), "add x16, x4, x5; stp d3, d9, [x16, #0x8]"),
        (lane(1, 12), "st1 {v3.b}[12], [x4]"),
        (lane(2, 6), "st1 {v3.h}[6], [x4]"),
        (lane(4, 3), "st1 {v3.s}[3], [x4]"),
        (lane(8, 1), "st1 {v3.d}[1], [x4]"),
    ]);
}

#[test]
fn a_reference_takes_a_longer_form_when_it_must() {
    let with_reach = |short, long| {
        let mut a = Assembler::default();
        let (start, end) = (a.asm_label_here(), a.new_asm_label());
        a.data_address(26);
        a.jump_if(Cc::LESS, end);
        a.call(end);
        a.jump_if_zero(true, true, 3, start);
        a.bind(end);
        listing(&a.finish(Reach { short, long }))
    };
    expect([
        (with_reach(20, 20), "adr x26, $+0x40; b.lt $+0xc; bl $+0x8; cbz x3, $-0xc"),
        // The first branch is in reach until the last has grown.
        (
            with_reach(4, 20),
            "adr x26, $+0x0; mov w17, #0x40; movk w17, #0x0, lsl #16; add x26, x26, w17, sxtw; \
             b.ge $+0x8; b $+0x10; bl $+0xc; cbnz x3, $+0x8; b $-0x20",
        ),
        (
            with_reach(2, 2),
            "adr x26, $+0x0; mov w17, #0x80; movk w17, #0x0, lsl #16; add x26, x26, w17, sxtw; \
             b.ge $+0x18; adr x16, $+0x0; mov w17, #0x40; movk w17, #0x0, lsl #16; add x16, x16, w17, sxtw; br x16; \
             adr x16, $+0x0; mov w17, #0x2c; movk w17, #0x0, lsl #16; add x16, x16, w17, sxtw; blr x16; \
             cbnz x3, $+0x18; adr x16, $+0x0; mov w17, #0xffc0; movk w17, #0xffff, lsl #16; add x16, x16, w17, sxtw; br x16",
        ),
    ]);
}

/// The mnemonics of the barriers and atomic accesses in the code for some lowered IR, and of the `ld1` and `st1`.
fn ordering_instructions(target: &'static Target, body: &str) -> String {
    let text = format!("workgroup_size 64 1 1\n%at: i32 = system [local_index]\n{}\nreturn", body.replace(';', "\n"));
    let options = Options { target, wave_lanes: Some(8), ..Options::default() };
    let code = crate::backend::compile(&crate::widen(&text.parse().unwrap(), &options));
    let words = code.bytes[..code.text_len].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let name = |text: String| match text.split(' ').next() {
        Some("dmb") => Some(text),
        name => name.filter(|name| ["ldxr", "stxr", "ldadd", "cas", "ld1", "st1"].contains(name)).map(str::to_owned),
    };
    words.map(|word| decode(word).to_string()).filter_map(name).collect::<Vec<_>>().join("; ")
}

/// An emulator on x86 cannot show the weaker order, so this looks at the instructions.
#[test]
fn fences_and_atomics_become_barriers_and_exclusive_accesses() {
    let (plain, extended) = (|body| ordering_instructions(&Target::NEON, body), &Target::NEON_EXTENDED);
    let add = "fence [acquire_release]; %old: i32 = atomic_at [storage 4 add] 1, 0, 1, 0; fence [acquire]";
    expect([
        (plain("store_at [workgroup 4] 0, 0, 1; fence; barrier; store_at [workgroup 4] 0, 4, 1"), ""),
        (plain("barrier; fence [acquire_release]; store_at [storage 4] 1, 0, 1"), "dmb ish"),
        (plain("store_load_fence"), "dmb ish"),
        (plain(add), "dmb ish; ldxr; stxr; dmb ishld"),
        (ordering_instructions(extended, add), "dmb ish; ldadd; dmb ishld"),
        (ordering_instructions(extended, "%old: i32 = atomic_at [storage 4 umax] 1, 0, 1, 0"), "cas"),
        (
            plain(
                "%offset: i32 = shl %at, 2; %word: i32 = load_at [storage 4 volatile] 1, %offset
                store_at [storage 4 volatile] 2, %offset, %word",
            ),
            "ld1; ld1; st1; st1",
        ),
    ]);
}
