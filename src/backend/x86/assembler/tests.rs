//! Checks the assembler against an independent decoder, `iced-x86`.

use super::*;
use crate::backend::x86::vex;
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};

/// The mnemonics that change in the EVEX form, where they give the size of an element.
const EVEX_MNEMONICS: [(&str, &str); 8] = [
    ("VPAND", "VPANDD"),
    ("VPANDN", "VPANDND"),
    ("VPOR", "VPORD"),
    ("VPXOR", "VPXORD"),
    ("VINSERTF128", "VINSERTF32X4"),
    ("VEXTRACTF128", "VEXTRACTF32X4"),
    ("VROUNDPS", "VRNDSCALEPS"),
    ("VROUNDPD", "VRNDSCALEPD"),
];

fn decode(whole: Length, emit: impl FnOnce(&mut Assembler)) -> Instruction {
    let mut assembler = Assembler::new(whole);
    emit(&mut assembler);
    let bytes = assembler.finish();
    let instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
    assert!(!instruction.is_invalid() && instruction.len() == bytes.len(), "{bytes:02x?}");
    instruction
}

fn mnemonic(instruction: Instruction) -> String {
    format!("{:?}", instruction.mnemonic()).to_uppercase()
}

#[test]
fn every_form_of_every_instruction_is_the_one_that_its_row_names() {
    for &(name, vex) in vex::ALL.iter().filter(|&&(_, vex)| vex != vex::VPGATHERDD) {
        let vex_name = name.split('_').next().unwrap();
        let evex_name = EVEX_MNEMONICS.iter().find(|(of, _)| *of == vex_name).map_or(vex_name, |(_, name)| name);
        // The `reg` field of a group is part of the opcode.
        let reg = if vex == vex::VPROLD_GROUP { 1 } else { 6 };
        // 192 can be scaled by any operand's size, so it shows whether the table has that right.
        let rm = if vex.takes_memory() { Rm::indexed(13, 9, 192) } else { Rm::Register(5) };
        let check = |whole, reg, evex: Evex, expected: &str| {
            let decoded = decode(whole, |assembler| assembler.evex(vex, reg, 0, rm, 1, evex));
            assert_eq!(mnemonic(decoded), expected, "{name} of {whole:?}");
            assert_eq!(decoded.is_broadcast(), evex.broadcast, "{name}");
            assert!(!vex.takes_memory() || decoded.memory_displacement32() == 192, "{name} of {whole:?}");
        };
        if vex.has_vex_form() {
            check(Length::Ymm, reg, Evex::default(), vex_name);
        }
        if vex.has_evex_form() {
            let is_fixed_length = vex.length(Length::Zmm) != Length::Zmm;
            check(Length::Zmm, if is_fixed_length { reg + 16 } else { reg }, Evex::default(), evex_name);
        }
        if vex.broadcast_bytes().is_some() {
            check(Length::Ymm, reg, Evex { broadcast: true, ..Evex::default() }, evex_name);
        }
    }
}

#[test]
fn derived_forms_have_their_mnemonics() {
    for (vex, expected) in [
        (vex::VADDPS.double_if(true), "VADDPD"),
        (vex::VCMPPS_MASK.double_if(true), "VCMPPD"),
        (vex::VFMADD132PS.wide_if(true), "VFMADD132PD"),
        (vex::VPBLENDMD.wide_if(true), "VPBLENDMQ"),
        (vex::KANDW.for_lanes(8), "KANDB"),
        (vex::KORTESTW.for_lanes(8), "KORTESTB"),
        (vex::KMOVW_IN.for_lanes(8), "KMOVB"),
    ] {
        assert_eq!(mnemonic(decode(Length::Zmm, |assembler| assembler.vex(vex, 1, 0, Rm::Register(2), 0))), expected);
    }
}

#[test]
fn a_gather_takes_its_offsets_from_any_vector_register() {
    for index in 2..32 {
        let is_evex = index % 2 == 1 || index >= 16;
        let address = Rm::indexed(9, index, 192);
        let decoded = decode(Length::Ymm, |assembler| assembler.gather(0, 1, address, is_evex));
        assert_eq!(mnemonic(decoded), "VPGATHERDD");
        assert_eq!((decoded.memory_index(), decoded.memory_displacement32()), (Register::YMM0 + u32::from(index), 192));
        assert!(if is_evex { decoded.op_mask() == Register::K1 } else { decoded.op2_register() == Register::YMM1 });
    }
}

#[test]
fn every_register_and_mask_reaches_its_field() {
    for (whole, first) in [(Length::Ymm, Register::YMM0), (Length::Zmm, Register::ZMM0)] {
        for number in 0..32 {
            let registers @ [reg, other, rm] = [number, (number + 11) % 32, (number + 21) % 32];
            let evex = Evex { mask: number % 8, zeroing: number % 16 > 8, broadcast: false };
            let decoded = decode(whole, |assembler| assembler.evex(vex::VADDPS, reg, other, Rm::Register(rm), 0, evex));
            assert_eq!([0, 1, 2].map(|at| decoded.op_register(at)), registers.map(|number| first + u32::from(number)));
            let mask = if evex.mask == 0 { Register::None } else { Register::K0 + u32::from(evex.mask) };
            assert_eq!((decoded.op_mask(), decoded.zeroing_masking()), (mask, evex.zeroing));
        }
    }
}

#[test]
fn every_form_of_address_decodes_to_its_parts() {
    let indices = (0..16).filter(|&index| index != STACK).map(Some).chain([None]);
    for (base, index) in indices.flat_map(|index| (0..16).map(move |base| (base, index))) {
        for displacement in [0, 1, -128, 127, 128, -129, 64 * 127, 64 * 128, -64 * 128, i32::MAX] {
            let address = Rm::Memory { base, index, displacement };
            let scalar = decode(Length::Ymm, |assembler| assembler.load(4, 11, address));
            let [ymm, zmm] = [Length::Ymm, Length::Zmm]
                .map(|whole| decode(whole, |assembler| assembler.vex(vex::VADDPS, 11, 14, address, 0)));
            assert_eq!((ymm.op0_register(), ymm.op1_register()), (Register::YMM11, Register::YMM14));
            assert_eq!((zmm.op0_register(), zmm.op2_kind()), (Register::ZMM11, OpKind::Memory));
            assert_eq!(scalar.op0_register(), Register::R11D);
            for decoded in [scalar, ymm, zmm] {
                assert_eq!(decoded.memory_base(), Register::RAX + u32::from(base));
                assert_eq!(
                    decoded.memory_index(),
                    index.map_or(Register::None, |index| Register::RAX + u32::from(index))
                );
                assert_eq!(decoded.memory_displacement32() as i32, displacement);
            }
        }
    }
}
