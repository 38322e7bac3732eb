//! The table of A64 instructions. Nearly all name their result in bits 0 to 4, their first source in bits 5 to 9 and
//! their second in bits 16 to 20, so an [`Opcode`] is simply the instruction with zeros there.
//!
//! `mov`, `mvn` and `neg` have only a second source. Their first is the zero register, whose number has all bits set,
//! so any register may be given for it.

/// An instruction without its registers. Its immediates are filled in by the methods here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Opcode {
    pub bits: u32,
    /// Roughly that of a Neoverse core, in cycles.
    pub latency: u8,
}

/// Declares each instruction by its bits, its latency and its assembly, which a test compares with a decoder's. That
/// spells some by their alias `mov`, and leaves out `uxtw`.
macro_rules! opcodes {
    ($($name:ident = $bits:literal, $latency:literal, $text:literal;)*) => {
        $(#[doc = concat!("`", $text, "`")] pub(super) const $name: Opcode = Opcode { bits: $bits, latency: $latency };)*

        #[cfg(test)]
        pub(super) const ALL: &[(Opcode, &str)] = &[$(($name, $text)),*];
    };
}

opcodes! {
    // General registers.
    ADD = 0x0b00_0000, 1, "add w0, w0, w0";
    SUB = 0x4b00_0000, 1, "sub w0, w0, w0";
    AND = 0x0a00_0000, 1, "and w0, w0, w0";
    ORR = 0x2a00_0000, 1, "orr w0, w0, w0";
    EOR = 0x4a00_0000, 1, "eor w0, w0, w0";
    BIC = 0x0a20_0000, 1, "bic w0, w0, w0";
    ADD_IMMEDIATE = 0x1100_0000, 1, "add w0, w0, #0x0";
    SUB_IMMEDIATE = 0x5100_0000, 1, "sub w0, w0, #0x0";
    AND_IMMEDIATE = 0x1200_0000, 1, "and w0, w0, #0x1";
    ORR_IMMEDIATE = 0x3200_0000, 1, "orr w0, w0, #0x1";
    EOR_IMMEDIATE = 0x5200_0000, 1, "eor w0, w0, #0x1";
    ADD_UNSIGNED_WORD = 0x8b20_4000, 2, "add x0, x0, w0";
    ADD_SIGNED_WORD = 0x8b20_c000, 2, "add x0, x0, w0, sxtw";
    MOV = 0x2a00_03e0, 1, "mov w0, w0";
    MVN = 0x2a20_03e0, 1, "mvn w0, w0";
    NEG = 0x4b00_03e0, 1, "neg w0, w0";
    MOVZ = 0x5280_0000, 1, "mov w0, #0x0";
    MOVN = 0x1280_0000, 1, "mov w0, #0xffffffff";
    MOVK = 0x7280_0000, 1, "movk w0, #0x0";
    LSL = 0x1ac0_2000, 1, "lsl w0, w0, w0";
    LSR = 0x1ac0_2400, 1, "lsr w0, w0, w0";
    ASR = 0x1ac0_2800, 1, "asr w0, w0, w0";
    UBFM = 0x5300_0000, 1, "ubfx w0, w0, #0x0, #0x1";
    SBFM = 0x1300_0000, 1, "sbfx w0, w0, #0x0, #0x1";
    CLZ = 0x5ac0_1000, 1, "clz w0, w0";
    RBIT = 0x5ac0_0000, 1, "rbit w0, w0";
    MUL = 0x1b00_7c00, 2, "mul w0, w0, w0";
    UDIV = 0x1ac0_0800, 12, "udiv w0, w0, w0";
    MADD = 0x1b00_0000, 2, "madd w0, w0, w0, w0";
    MSUB = 0x1b00_8000, 2, "msub w0, w0, w0, w0";
    UMULL = 0x9ba0_7c00, 2, "umull x0, w0, w0";
    SMULL = 0x9b20_7c00, 2, "smull x0, w0, w0";
    CMP = 0x6b00_001f, 1, "cmp w0, w0";
    CMP_IMMEDIATE = 0x7100_001f, 1, "cmp w0, #0x0";
    CMN_IMMEDIATE = 0x3100_001f, 1, "cmn w0, #0x0";
    TST_IMMEDIATE = 0x7200_001f, 1, "tst w0, #0x1";
    FCMP = 0x1e20_2000, 2, "fcmp s0, s0";
    CSEL = 0x1a80_0000, 1, "csel w0, w0, w0, eq";
    CSET_UNLESS = 0x1a9f_07e0, 1, "cset w0, ne";

    // Between general and vector registers.
    DUP_WORD = 0x4e04_0c00, 3, "dup v0.4s, w0";
    DUP_DOUBLEWORD = 0x4e08_0c00, 3, "dup v0.2d, x0";
    UMOV_WORD = 0x0e04_3c00, 2, "mov w0, v0.s[0]";
    UMOV_LOW = 0x4e08_3c00, 2, "mov x0, v0.d[0]";
    UMOV_HIGH = 0x4e18_3c00, 2, "mov x0, v0.d[1]";

    // Vectors of integers.
    ADD_4S = 0x4ea0_8400, 2, "add v0.4s, v0.4s, v0.4s";
    SUB_4S = 0x6ea0_8400, 2, "sub v0.4s, v0.4s, v0.4s";
    SMIN_4S = 0x4ea0_6c00, 2, "smin v0.4s, v0.4s, v0.4s";
    SMAX_4S = 0x4ea0_6400, 2, "smax v0.4s, v0.4s, v0.4s";
    UMIN_4S = 0x6ea0_6c00, 2, "umin v0.4s, v0.4s, v0.4s";
    UMAX_4S = 0x6ea0_6400, 2, "umax v0.4s, v0.4s, v0.4s";
    USHL_4S = 0x6ea0_4400, 2, "ushl v0.4s, v0.4s, v0.4s";
    SSHL_4S = 0x4ea0_4400, 2, "sshl v0.4s, v0.4s, v0.4s";
    CMEQ_4S = 0x6ea0_8c00, 2, "cmeq v0.4s, v0.4s, v0.4s";
    CMGT_4S = 0x4ea0_3400, 2, "cmgt v0.4s, v0.4s, v0.4s";
    CMGE_4S = 0x4ea0_3c00, 2, "cmge v0.4s, v0.4s, v0.4s";
    CMHI_4S = 0x6ea0_3400, 2, "cmhi v0.4s, v0.4s, v0.4s";
    CMHS_4S = 0x6ea0_3c00, 2, "cmhs v0.4s, v0.4s, v0.4s";
    CMTST_4S = 0x4ea0_8c00, 2, "cmtst v0.4s, v0.4s, v0.4s";
    ADDP_4S = 0x4ea0_bc00, 2, "addp v0.4s, v0.4s, v0.4s";
    MUL_4S = 0x4ea0_9c00, 5, "mul v0.4s, v0.4s, v0.4s";
    MLA_4S = 0x4ea0_9400, 5, "mla v0.4s, v0.4s, v0.4s";
    MLS_4S = 0x6ea0_9400, 5, "mls v0.4s, v0.4s, v0.4s";
    MUL_8H = 0x4e60_9c00, 5, "mul v0.8h, v0.8h, v0.8h";
    NEG_4S = 0x6ea0_b800, 2, "neg v0.4s, v0.4s";
    CLZ_4S = 0x6ea0_4800, 2, "clz v0.4s, v0.4s";
    SHL_4S = 0x4f21_5400, 2, "shl v0.4s, v0.4s, #0x1";
    USHR_4S = 0x6f3f_0400, 2, "ushr v0.4s, v0.4s, #0x1";
    SSHR_4S = 0x4f3f_0400, 2, "sshr v0.4s, v0.4s, #0x1";
    SLI_4S = 0x6f21_5400, 2, "sli v0.4s, v0.4s, #0x1";
    USRA_4S = 0x6f3f_1400, 4, "usra v0.4s, v0.4s, #0x1";
    SSRA_4S = 0x4f3f_1400, 4, "ssra v0.4s, v0.4s, #0x1";
    USHR_8H_BY_8 = 0x6f18_0400, 2, "ushr v0.8h, v0.8h, #0x8";
    AND_16B = 0x4e20_1c00, 2, "and v0.16b, v0.16b, v0.16b";
    ORR_16B = 0x4ea0_1c00, 2, "mov v0.16b, v0.16b";
    EOR_16B = 0x6e20_1c00, 2, "eor v0.16b, v0.16b, v0.16b";
    BIC_16B = 0x4e60_1c00, 2, "bic v0.16b, v0.16b, v0.16b";
    ORN_16B = 0x4ee0_1c00, 2, "orn v0.16b, v0.16b, v0.16b";
    BSL_16B = 0x6e60_1c00, 2, "bsl v0.16b, v0.16b, v0.16b";
    BIT_16B = 0x6ea0_1c00, 2, "bit v0.16b, v0.16b, v0.16b";
    BIF_16B = 0x6ee0_1c00, 2, "bif v0.16b, v0.16b, v0.16b";
    MVN_16B = 0x6e20_5800, 2, "mvn v0.16b, v0.16b";
    CNT_16B = 0x4e20_5800, 2, "cnt v0.16b, v0.16b";
    RBIT_16B = 0x6e60_5800, 2, "rbit v0.16b, v0.16b";
    REV32_16B = 0x6e20_0800, 2, "rev32 v0.16b, v0.16b";
    ZERO_2D = 0x6f00_e400, 2, "movi v0.2d, #0x0";
    UMULL_2D = 0x2ea0_c000, 4, "umull v0.2d, v0.2s, v0.2s";
    SMULL_2D = 0x0ea0_c000, 4, "smull v0.2d, v0.2s, v0.2s";
    UMULL2_2D = 0x6ea0_c000, 4, "umull2 v0.2d, v0.4s, v0.4s";
    SMULL2_2D = 0x4ea0_c000, 4, "smull2 v0.2d, v0.4s, v0.4s";
    UMULL_4S = 0x2e60_c000, 4, "umull v0.4s, v0.4h, v0.4h";
    SMULL_4S = 0x0e60_c000, 4, "smull v0.4s, v0.4h, v0.4h";
    UMULL2_4S = 0x6e60_c000, 4, "umull2 v0.4s, v0.8h, v0.8h";
    SMULL2_4S = 0x4e60_c000, 4, "smull2 v0.4s, v0.8h, v0.8h";
    SMAX_8H = 0x4e60_6400, 2, "smax v0.8h, v0.8h, v0.8h";
    UMULL_8H = 0x2e20_c000, 4, "umull v0.8h, v0.8b, v0.8b";
    SMULL_8H = 0x0e20_c000, 4, "smull v0.8h, v0.8b, v0.8b";
    UMULL2_8H = 0x6e20_c000, 4, "umull2 v0.8h, v0.16b, v0.16b";
    SMULL2_8H = 0x4e20_c000, 4, "smull2 v0.8h, v0.16b, v0.16b";
    UADDLP_8H = 0x6e20_2800, 2, "uaddlp v0.8h, v0.16b";
    UADDLP_4S = 0x6e60_2800, 2, "uaddlp v0.4s, v0.8h";
    SADDLP_4S = 0x4e60_2800, 2, "saddlp v0.4s, v0.8h";
    ADDV_8H = 0x4e71_b800, 5, "addv h0, v0.8h";
    ADDHN_4H = 0x0e60_4000, 2, "addhn v0.4h, v0.4s, v0.4s";
    SDOT = 0x4e80_9400, 2, "sdot v0.4s, v0.16b, v0.16b";
    UDOT = 0x6e80_9400, 2, "udot v0.4s, v0.16b, v0.16b";

    // Widening and narrowing integers.
    UXTL_8H = 0x2f08_a400, 2, "ushll v0.8h, v0.8b, #0x0";
    UXTL_4S = 0x2f10_a400, 2, "ushll v0.4s, v0.4h, #0x0";
    UXTL2_4S = 0x6f10_a400, 2, "ushll2 v0.4s, v0.8h, #0x0";
    UXTL_2D = 0x2f20_a400, 2, "ushll v0.2d, v0.2s, #0x0";
    SXTL_2D = 0x0f20_a400, 2, "sshll v0.2d, v0.2s, #0x0";
    XTN_8B = 0x0e21_2800, 2, "xtn v0.8b, v0.8h";
    XTN_4H = 0x0e61_2800, 2, "xtn v0.4h, v0.4s";
    SHRN_4H_BY_16 = 0x0f10_8400, 2, "shrn v0.4h, v0.4s, #0x10";
    SQXTN_2S = 0x0ea1_4800, 4, "sqxtn v0.2s, v0.2d";
    UQXTN_2S = 0x2ea1_4800, 4, "uqxtn v0.2s, v0.2d";

    // Permutations.
    ZIP1_4S = 0x4e80_3800, 2, "zip1 v0.4s, v0.4s, v0.4s";
    ZIP2_4S = 0x4e80_7800, 2, "zip2 v0.4s, v0.4s, v0.4s";
    UZP1_4S = 0x4e80_1800, 2, "uzp1 v0.4s, v0.4s, v0.4s";
    UZP2_4S = 0x4e80_5800, 2, "uzp2 v0.4s, v0.4s, v0.4s";
    ZIP1_2D = 0x4ec0_3800, 2, "zip1 v0.2d, v0.2d, v0.2d";
    ZIP2_2D = 0x4ec0_7800, 2, "zip2 v0.2d, v0.2d, v0.2d";
    UZP1_8H = 0x4e40_1800, 2, "uzp1 v0.8h, v0.8h, v0.8h";
    UZP2_8H = 0x4e40_5800, 2, "uzp2 v0.8h, v0.8h, v0.8h";
    TRN1_8H = 0x4e40_2800, 2, "trn1 v0.8h, v0.8h, v0.8h";
    REV64_4S = 0x4ea0_0800, 2, "rev64 v0.4s, v0.4s";
    EXT = 0x6e00_0000, 2, "ext v0.16b, v0.16b, v0.16b, #0x0";
    DUP_LANE = 0x4e04_0400, 2, "mov v0.4s, v0.s[0]";
    TBL_1 = 0x4e00_0000, 2, "tbl v0.16b, {v0.16b}, v0.16b";
    TBL_2 = 0x4e00_2000, 2, "tbl v0.16b, {v0.16b, v1.16b}, v0.16b";
    TBL_4 = 0x4e00_6000, 4, "tbl v0.16b, {v0.16b, v1.16b, v2.16b, v3.16b}, v0.16b";

    // Vectors of singles, or with `double_if` of doubles.
    FADD = 0x4e20_d400, 2, "fadd v0.4s, v0.4s, v0.4s";
    FSUB = 0x4ea0_d400, 2, "fsub v0.4s, v0.4s, v0.4s";
    FABD = 0x6ea0_d400, 2, "fabd v0.4s, v0.4s, v0.4s";
    FMIN = 0x4ea0_f400, 2, "fmin v0.4s, v0.4s, v0.4s";
    FMAX = 0x4e20_f400, 2, "fmax v0.4s, v0.4s, v0.4s";
    FMINNM = 0x4ea0_c400, 2, "fminnm v0.4s, v0.4s, v0.4s";
    FMAXNM = 0x4e20_c400, 2, "fmaxnm v0.4s, v0.4s, v0.4s";
    FCMEQ = 0x4e20_e400, 2, "fcmeq v0.4s, v0.4s, v0.4s";
    FCMGT = 0x6ea0_e400, 2, "fcmgt v0.4s, v0.4s, v0.4s";
    FCMGE = 0x6e20_e400, 2, "fcmge v0.4s, v0.4s, v0.4s";
    FMUL = 0x6e20_dc00, 3, "fmul v0.4s, v0.4s, v0.4s";
    FMLA = 0x4e20_cc00, 4, "fmla v0.4s, v0.4s, v0.4s";
    FMLS = 0x4ea0_cc00, 4, "fmls v0.4s, v0.4s, v0.4s";
    FDIV = 0x6e20_fc00, 10, "fdiv v0.4s, v0.4s, v0.4s";
    FSQRT = 0x6ea1_f800, 10, "fsqrt v0.4s, v0.4s";
    FNEG = 0x6ea0_f800, 2, "fneg v0.4s, v0.4s";
    FABS = 0x4ea0_f800, 2, "fabs v0.4s, v0.4s";
    FRINTN = 0x4e21_8800, 4, "frintn v0.4s, v0.4s";
    FRINTM = 0x4e21_9800, 4, "frintm v0.4s, v0.4s";
    FRINTP = 0x4ea1_8800, 4, "frintp v0.4s, v0.4s";
    FRINTZ = 0x4ea1_9800, 4, "frintz v0.4s, v0.4s";
    SCVTF = 0x4e21_d800, 4, "scvtf v0.4s, v0.4s";
    UCVTF = 0x6e21_d800, 4, "ucvtf v0.4s, v0.4s";
    FCVTNS = 0x4e21_a800, 4, "fcvtns v0.4s, v0.4s";
    FCVTMS = 0x4e21_b800, 4, "fcvtms v0.4s, v0.4s";
    FCVTPS = 0x4ea1_a800, 4, "fcvtps v0.4s, v0.4s";
    FCVTZS = 0x4ea1_b800, 4, "fcvtzs v0.4s, v0.4s";
    FCVTZU = 0x6ea1_b800, 4, "fcvtzu v0.4s, v0.4s";
    FMUL_BY_LANE = 0x4f80_9000, 3, "fmul v0.4s, v0.4s, v0.s[0]";
    FMLA_BY_LANE = 0x4f80_1000, 4, "fmla v0.4s, v0.4s, v0.s[0]";
    FMLS_BY_LANE = 0x4f80_5000, 4, "fmls v0.4s, v0.4s, v0.s[0]";

    // Between halves and singles, or with `double_if` between singles and doubles.
    FCVTL = 0x0e21_7800, 4, "fcvtl v0.4s, v0.4h";
    FCVTN = 0x0e21_6800, 4, "fcvtn v0.4h, v0.4s";

    // Vectors of halves.
    FADD_8H = 0x4e40_1400, 2, "fadd v0.8h, v0.8h, v0.8h";
    FSUB_8H = 0x4ec0_1400, 2, "fsub v0.8h, v0.8h, v0.8h";
    FCMEQ_8H = 0x4e40_2400, 2, "fcmeq v0.8h, v0.8h, v0.8h";
    FCMGT_8H = 0x6ec0_2400, 2, "fcmgt v0.8h, v0.8h, v0.8h";
    FCMGE_8H = 0x6e40_2400, 2, "fcmge v0.8h, v0.8h, v0.8h";
    FMUL_8H = 0x6e40_1c00, 3, "fmul v0.8h, v0.8h, v0.8h";

    // Memory, at the address in the first source.
    LD1 = 0x4c40_7800, 5, "ld1 {v0.4s}, [x0]";
    LD2 = 0x4c40_8800, 7, "ld2 {v0.4s, v1.4s}, [x0]";
    LD3 = 0x4c40_4800, 8, "ld3 {v0.4s, v1.4s, v2.4s}, [x0]";
    LD4 = 0x4c40_0800, 10, "ld4 {v0.4s, v1.4s, v2.4s, v3.4s}, [x0]";
    LD1_2 = 0x4c40_a800, 5, "ld1 {v0.4s, v1.4s}, [x0]";
    LD1_4 = 0x4c40_2800, 7, "ld1 {v0.4s, v1.4s, v2.4s, v3.4s}, [x0]";
    ST1 = 0x4c00_7800, 2, "st1 {v0.4s}, [x0]";
    ST3 = 0x4c00_4800, 6, "st3 {v0.4s, v1.4s, v2.4s}, [x0]";
    LDXR = 0x885f_7c00, 4, "ldxr w0, [x0]";
    STXR = 0x8800_7c00, 4, "stxr w0, w0, [x0]";
    LDADD = 0xb820_0000, 4, "ldadd w0, w0, [x0]";
    CAS = 0x88a0_7c00, 4, "cas w0, w0, [x0]";
    DMB_ISH = 0xd503_3bbf, 1, "dmb ish";
    DMB_ISHLD = 0xd503_39bf, 1, "dmb ishld";

    // Control flow.
    B = 0x1400_0000, 1, "b $+0x0";
    BL = 0x9400_0000, 1, "bl $+0x0";
    B_IF = 0x5400_0000, 1, "b.eq $+0x0";
    CBZ = 0x3400_0000, 1, "cbz w0, $+0x0";
    CBNZ = 0x3500_0000, 1, "cbnz w0, $+0x0";
    ADR = 0x1000_0000, 1, "adr x0, $+0x0";
    BR = 0xd61f_0000, 1, "br x0";
    BLR = 0xd63f_0000, 1, "blr x0";
    RET = 0xd65f_03c0, 1, "ret";
    NOP = 0xd503_201f, 1, "nop";
}

/// A shift of a general register, by its number in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shift {
    Left = 0,
    Right = 1,
    Arithmetic = 2,
}

/// A condition code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cc(u8);

impl Cc {
    pub const EQUAL: Self = Self(0);
    pub const NOT_EQUAL: Self = Self(1);
    pub const LOWER: Self = Self(3);
    /// After `fcmp`, an ordered "less than".
    pub const MINUS: Self = Self(4);
    pub const HIGHER: Self = Self(8);
    /// After `fcmp`, an ordered "less or equal".
    pub const LOWER_OR_SAME: Self = Self(9);
    pub const LESS: Self = Self(11);
    pub const GREATER: Self = Self(12);
    pub const LESS_OR_EQUAL: Self = Self(13);

    pub fn inverted(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The condition that holds of two integers with their places exchanged.
    pub fn mirrored(self) -> Self {
        match self.0 {
            2 | 3 | 8 | 9 => Self(11 - self.0),
            10..=13 => Self(23 - self.0),
            _ => self,
        }
    }
}

impl Opcode {
    /// Replaces `width` bits, from bit `lowest` up.
    fn with_field(mut self, lowest: u32, width: u32, value: u32) -> Self {
        debug_assert!(value >> width == 0, "{value} does not fit in {width} bits");
        self.bits = self.bits & !(((1 << width) - 1) << lowest) | value << lowest;
        self
    }

    /// The 64-bit form of an instruction on general registers.
    pub fn wide_if(self, wide: bool) -> Self {
        if wide { self.with_field(31, 1, 1) } else { self }
    }

    pub fn is_wide(self) -> bool {
        self.bits >> 31 != 0
    }

    /// The 64-bit form of an exclusive or atomic access.
    pub fn wide_access_if(self, wide: bool) -> Self {
        self.with_field(30, 1, wide.into())
    }

    pub fn double_if(self, double: bool) -> Self {
        if double { self.with_field(22, 1, 1) } else { self }
    }

    /// The form of a widening instruction that reads the upper half of its source, such as `fcvtl2`.
    pub fn upper_half_if(self, upper: bool) -> Self {
        self.with_field(30, 1, upper.into())
    }

    /// With the addend of `madd` or `msub`.
    pub fn with_addend(self, register: u8) -> Self {
        self.with_field(10, 5, register.into())
    }

    /// For an addition, a subtraction or a comparison with an immediate: twelve bits, perhaps shifted by twelve.
    pub fn with_arithmetic_immediate(self, value: u64) -> Option<Self> {
        let shifted = [0, 1].into_iter().find(|shifted| value & !(0xfff << (12 * shifted)) == 0)?;
        Some(self.with_field(10, 13, shifted << 12 | (value >> (12 * shifted)) as u32))
    }

    /// For a 32-bit logical instruction with an immediate: a repeated element that is a rotated run of ones.
    pub fn with_logical_immediate(self, value: u32) -> Option<Self> {
        let size = [2, 4, 8, 16, 32].into_iter().find(|&size| value.rotate_left(size) == value)?;
        // Rotating right by this brings the start of a run to bit zero.
        let start = (value & !value.rotate_left(1)).trailing_zeros();
        let ones = value.rotate_right(start).trailing_ones();
        (start < 32 && value.count_ones() == ones * (32 / size)).then(|| {
            let size_and_length = !(2 * size - 1) & 0x3f | (ones - 1);
            self.with_field(16, 6, (size - start) % size).with_field(10, 6, size_and_length)
        })
    }

    /// For `movz`, `movn` and `movk`: sixteen bits, for the low (0) or the high (1) half of a word.
    pub fn with_halfword(self, half: u32, value: u32) -> Self {
        self.with_field(21, 2, half).with_field(5, 16, value & 0xffff)
    }

    /// Shifts the second source of an arithmetic or a logical instruction.
    pub fn shifting(self, shift: Shift, count: u32) -> Self {
        self.with_field(22, 2, shift as u32).with_field(10, 6, count)
    }

    /// The shift of a general register by a constant, which is a bit-field move.
    pub fn shift_immediate(shift: Shift, wide: bool, count: u32) -> Self {
        let bits = if wide { 64 } else { 32 };
        let (opcode, rotation, top) = match shift {
            Shift::Left => (UBFM, (bits - count) % bits, bits - 1 - count),
            Shift::Right => (UBFM, count, bits - 1),
            Shift::Arithmetic => (SBFM, count, bits - 1),
        };
        opcode.wide_if(wide).with_field(22, 1, wide.into()).with_field(16, 6, rotation).with_field(10, 6, top)
    }

    /// The condition of `csel` or `cset`.
    pub fn selecting(self, cc: Cc) -> Self {
        self.with_field(12, 4, cc.0.into())
    }

    /// The condition of a branch.
    pub fn branching(self, cc: Cc) -> Self {
        self.with_field(0, 4, cc.0.into())
    }

    /// For a left shift of words by 0 to 31.
    pub fn left_by(self, count: u32) -> Self {
        self.with_field(16, 7, 32 + count)
    }

    /// For a right shift of words by 1 to 32.
    pub fn right_by(self, count: u32) -> Self {
        self.with_field(16, 7, 64 - count)
    }

    /// For `ext`: the word of the first source at which the result starts.
    pub fn starting_at(self, lane: usize) -> Self {
        self.with_field(11, 4, 4 * lane as u32)
    }

    /// For `dup`: the word to copy.
    pub fn of_lane(self, lane: usize) -> Self {
        self.with_field(19, 2, lane as u32)
    }

    /// For a multiplication by element: the word of the second source.
    pub fn by_lane(self, lane: usize) -> Self {
        self.with_field(11, 1, lane as u32 >> 1).with_field(21, 1, lane as u32 & 1)
    }
}
