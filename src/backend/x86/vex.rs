//! The table of the VEX and EVEX-encoded instructions that the back end uses.
//!
//! Most have both encodings, and the assembler takes the shorter that can express the operands. An instruction works on
//! whole registers of the function's vector length unless its row fixes a length.

/// How to encode one instruction, what its operands allow, and how long it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Vex {
    pub opcode: u8,
    /// 1 for `0F`, 2 for `0F38`, 3 for `0F3A`.
    pub map: u8,
    /// 0 for none, 1 for `66`, 2 for `F3`, 3 for `F2`.
    pub prefix: u8,
    /// The cycles until its result is ready, as a round figure for recent Intel and AMD cores.
    pub latency: u8,
    flags: u16,
}

/// A vector length, numbered as in the `L'L` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Length {
    Xmm,
    Ymm,
    Zmm,
}

impl Length {
    pub const fn bytes(self) -> usize {
        16 << self as usize
    }
}

/// `L` is zero: 128 bits, or a scalar.
const NARROW: u16 = 1;
/// `L` is one: 256 bits, or an operation on two masks.
const LONG: u16 = 1 << 1;
/// `W` is one.
const WIDE: u16 = 1 << 2;
/// `W` is one in the EVEX form alone, where it says that elements have 64 bits.
const QWORDS: u16 = 1 << 3;
const IMM: u16 = 1 << 4;
const COMMUTES: u16 = 1 << 5;
const REGISTER_ONLY: u16 = 1 << 6;
const VEX_ONLY: u16 = 1 << 7;
const EVEX_ONLY: u16 = 1 << 8;
/// In the EVEX form, the memory operand may be one element for all lanes: an *embedded broadcast*.
const BROADCAST: u16 = 1 << 9;
/// The memory operand is four bytes.
const WORD: u16 = 1 << 10;
/// The memory operand is some other part of a register.
const PARTIAL: u16 = 1 << 11;
/// The result is a mask register.
const TO_MASK: u16 = 1 << 12;

impl Vex {
    const fn has(self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    /// Its vector length, in a function whose registers have the length `whole`.
    pub const fn length(self, whole: Length) -> Length {
        match (self.has(NARROW), self.has(LONG)) {
            (true, _) => Length::Xmm,
            (_, true) => Length::Ymm,
            _ => whole,
        }
    }

    /// The `W` bit of one of its forms.
    pub const fn is_wide(self, is_evex: bool) -> bool {
        self.has(WIDE) || is_evex && self.has(QWORDS)
    }

    pub const fn has_vex_form(self) -> bool {
        !self.has(EVEX_ONLY)
    }

    pub const fn has_evex_form(self) -> bool {
        !self.has(VEX_ONLY)
    }

    pub const fn has_immediate(self) -> bool {
        self.has(IMM)
    }

    pub const fn commutes(self) -> bool {
        self.has(COMMUTES)
    }

    pub const fn takes_memory(self) -> bool {
        !self.has(REGISTER_ONLY)
    }

    pub const fn makes_mask(self) -> bool {
        self.has(TO_MASK)
    }

    /// The size of the element that its EVEX form can broadcast from memory.
    pub fn broadcast_bytes(self) -> Option<usize> {
        self.has(BROADCAST).then_some(if self.is_wide(true) { 8 } else { 4 })
    }

    /// The size of its memory operand, by which EVEX scales a one-byte displacement, if the table gives it.
    pub fn memory_bytes(self, whole: Length) -> Option<usize> {
        (!self.has(PARTIAL)).then_some(if self.has(WORD) { 4 } else { self.length(whole).bytes() })
    }

    /// The same instruction with the `W` bit set if `wide`: 64-bit scalars or elements.
    pub const fn wide_if(self, wide: bool) -> Self {
        Self { flags: self.flags | if wide { WIDE } else { 0 }, ..self }
    }

    /// The `pd` form of a `ps` instruction of the `0F` map, if `double`.
    pub const fn double_if(self, double: bool) -> Self {
        Self { prefix: double as u8, flags: self.flags | if double { QWORDS } else { 0 }, ..self }
    }

    /// The form of an operation on masks of 16 bits that suits masks of `lanes`, which may be 8.
    pub const fn for_lanes(self, lanes: usize) -> Self {
        Self { prefix: if lanes == 8 { 1 } else { self.prefix }, ..self }
    }
}

macro_rules! instructions {
    ($(latency $latency:literal { $($name:ident = $prefix:literal $map:literal $opcode:literal $($flag:ident)*;)* })*) => {
        $($(pub(super) const $name: Vex =
            Vex { opcode: $opcode, map: $map, prefix: $prefix, latency: $latency, flags: 0 $(| $flag)* };)*)*

        #[cfg(test)]
        pub(super) const ALL: &[(&str, Vex)] = &[$($((stringify!($name), $name),)*)*];
    };
}

// Each row is `NAME = prefix map opcode flags`. The name up to any underscore is the mnemonic.
instructions! {
    latency 1 {
        VMOVUPS = 0 1 0x10;
        VMOVUPS_STORE = 0 1 0x11;
        VMOVUPS_128 = 0 1 0x10 NARROW;
        VMOVUPS_STORE_128 = 0 1 0x11 NARROW;
        VMOVSS_STORE = 2 1 0x11 NARROW WORD;
        VMOVLPS_STORE = 0 1 0x13 NARROW PARTIAL;
        VMOVHPS_STORE = 0 1 0x17 NARROW PARTIAL;
        VMASKMOVPS_STORE = 1 2 0x2e VEX_ONLY;
        VBROADCASTSS = 1 2 0x18 WORD;
        VBROADCASTSS_256 = 1 2 0x18 LONG WORD;
        VBROADCASTSD = 1 2 0x19 QWORDS PARTIAL;

        VUNPCKLPS = 0 1 0x14;
        VUNPCKHPS = 0 1 0x15;
        VSHUFPS = 0 1 0xc6 IMM;
        VPSHUFD = 1 1 0x70 IMM;
        VPSHUFB = 1 2 0x00;
        VPERMILPS = 1 2 0x0c;
        VPACKUSDW = 1 2 0x2b;
        VPBLENDD = 1 3 0x02 LONG IMM VEX_ONLY;
        VPBLENDMD = 1 2 0x64 EVEX_ONLY BROADCAST;
        VPMOVM2D = 2 2 0x38 EVEX_ONLY REGISTER_ONLY;

        VPADDD = 1 1 0xfe COMMUTES BROADCAST;
        VPSUBD = 1 1 0xfa BROADCAST;
        VPMINSD = 1 2 0x39 COMMUTES BROADCAST;
        VPMAXSD = 1 2 0x3d COMMUTES BROADCAST;
        VPMINUD = 1 2 0x3b COMMUTES BROADCAST;
        VPMAXUD = 1 2 0x3f COMMUTES BROADCAST;
        VPMAXSW = 1 1 0xee COMMUTES;
        VPAND = 1 1 0xdb COMMUTES BROADCAST;
        VPANDN = 1 1 0xdf BROADCAST;
        VPOR = 1 1 0xeb COMMUTES BROADCAST;
        VPXOR = 1 1 0xef COMMUTES BROADCAST;
        VPXOR_128 = 1 1 0xef NARROW;
        VPTERNLOGD = 1 3 0x25 IMM EVEX_ONLY BROADCAST;
        VPSLLVD = 1 2 0x47 BROADCAST;
        VPSRLVD = 1 2 0x45 BROADCAST;
        VPSRAVD = 1 2 0x46 BROADCAST;
        VPSLLD_GROUP = 1 1 0x72 IMM REGISTER_ONLY;
        VPSLLW_GROUP = 1 1 0x71 IMM REGISTER_ONLY;
        VPROLD_GROUP = 1 1 0x72 IMM EVEX_ONLY REGISTER_ONLY;
        VPCMPEQD = 1 1 0x76 COMMUTES VEX_ONLY;
        VPCMPGTD = 1 1 0x66 VEX_ONLY;

        KMOVW = 0 1 0x90 NARROW VEX_ONLY;
        KMOVW_STORE = 0 1 0x91 NARROW VEX_ONLY;
        KANDW = 0 1 0x41 LONG VEX_ONLY REGISTER_ONLY;
        KANDNW = 0 1 0x42 LONG VEX_ONLY REGISTER_ONLY;
        KORW = 0 1 0x45 LONG VEX_ONLY REGISTER_ONLY;
        KXORW = 0 1 0x47 LONG VEX_ONLY REGISTER_ONLY;
        KXNORW = 0 1 0x46 LONG VEX_ONLY REGISTER_ONLY;
        KNOTW = 0 1 0x44 NARROW VEX_ONLY REGISTER_ONLY;
        KORTESTW = 0 1 0x98 NARROW VEX_ONLY REGISTER_ONLY;

        SHLX = 1 2 0xf7 NARROW VEX_ONLY;
        SHRX = 3 2 0xf7 NARROW VEX_ONLY;
        SARX = 2 2 0xf7 NARROW VEX_ONLY;
    }

    latency 2 {
        VBLENDVPS = 1 3 0x4a IMM VEX_ONLY;
        VINSERTF128 = 1 3 0x18 IMM PARTIAL;
        VINSERTF32X8 = 1 3 0x1a IMM EVEX_ONLY PARTIAL;
    }

    latency 3 {
        VMOVD = 1 1 0x6e NARROW WORD;
        VMOVD_OUT = 1 1 0x7e NARROW WORD;
        VPBROADCASTD_SCALAR = 1 2 0x7c EVEX_ONLY REGISTER_ONLY;
        VPEXTRB = 1 3 0x14 NARROW IMM PARTIAL;
        VPEXTRW = 1 3 0x15 NARROW IMM PARTIAL;
        VPEXTRD = 1 3 0x16 NARROW IMM WORD;
        VPMOVZXBD = 1 2 0x31 PARTIAL;
        VPMOVZXWD = 1 2 0x33 PARTIAL;
        VPMOVDB = 2 2 0x31 EVEX_ONLY PARTIAL;
        VPMOVDW = 2 2 0x33 EVEX_ONLY PARTIAL;
        VPTEST = 1 2 0x17 VEX_ONLY;
        VMOVMSKPS = 0 1 0x50 VEX_ONLY REGISTER_ONLY;
        VTESTPS = 1 2 0x0e VEX_ONLY;

        VEXTRACTF128 = 1 3 0x19 IMM PARTIAL;
        VEXTRACTF32X8 = 1 3 0x1b IMM EVEX_ONLY PARTIAL;
        VBROADCASTF32X8 = 1 2 0x1b EVEX_ONLY PARTIAL;
        VPERMB = 1 2 0x8d EVEX_ONLY;
        VPERMD = 1 2 0x36;
        VPERMT2D = 1 2 0x7e EVEX_ONLY;
        VPERMQ = 1 3 0x00 WIDE IMM;

        VPCMPD = 1 3 0x1f IMM EVEX_ONLY BROADCAST TO_MASK;
        VPCMPUD = 1 3 0x1e IMM EVEX_ONLY BROADCAST TO_MASK;
        VPTESTMD = 1 2 0x27 COMMUTES EVEX_ONLY BROADCAST TO_MASK;
        VPTESTNMD = 2 2 0x27 COMMUTES EVEX_ONLY BROADCAST TO_MASK;
        VPMOVD2M = 2 2 0x39 EVEX_ONLY REGISTER_ONLY TO_MASK;
        KMOVW_IN = 0 1 0x92 NARROW VEX_ONLY REGISTER_ONLY;
        KMOVW_OUT = 0 1 0x93 NARROW VEX_ONLY REGISTER_ONLY;
        KSHIFTLW = 1 3 0x32 NARROW WIDE IMM VEX_ONLY REGISTER_ONLY;
        KSHIFTRW = 1 3 0x30 NARROW WIDE IMM VEX_ONLY REGISTER_ONLY;

        VADDPS = 0 1 0x58 BROADCAST;
        VSUBPS = 0 1 0x5c BROADCAST;
        VMINPS = 0 1 0x5d BROADCAST;
        VMAXPS = 0 1 0x5f BROADCAST;
        VCMPPS = 0 1 0xc2 IMM VEX_ONLY;
    }

    latency 4 {
        VPMULLW = 1 1 0xd5 COMMUTES;
        VPMULHUW = 1 1 0xe4 COMMUTES;
        VPMULUDQ = 1 1 0xf4 COMMUTES QWORDS BROADCAST;
        VPMULDQ = 1 2 0x28 COMMUTES QWORDS BROADCAST;
        VPMADDWD = 1 1 0xf5 COMMUTES;
        VPMADDUBSW = 1 2 0x04;
        VPDPBUSD = 1 2 0x50 EVEX_ONLY BROADCAST;
        VPLZCNTD = 1 2 0x44 EVEX_ONLY;

        VMULPS = 0 1 0x59 BROADCAST;
        VCMPPS_MASK = 0 1 0xc2 IMM EVEX_ONLY BROADCAST TO_MASK;
        VFMADD132PS = 1 2 0x98 BROADCAST;
        VFMSUB132PS = 1 2 0x9a BROADCAST;
        VFNMADD132PS = 1 2 0x9c BROADCAST;

        VCVTDQ2PS = 0 1 0x5b;
        VCVTUDQ2PS = 3 1 0x7a EVEX_ONLY;
        VCVTTPS2DQ = 2 1 0x5b;
        VCVTTPS2UDQ = 0 1 0x78 EVEX_ONLY;
    }

    latency 6 {
        VPMULLD = 1 2 0x40 COMMUTES BROADCAST;
        VROUNDPS = 1 3 0x08 IMM;
        VROUNDPD = 1 3 0x09 IMM QWORDS;

        VCVTDQ2PD = 2 1 0xe6 PARTIAL;
        VCVTUDQ2PD = 2 1 0x7a EVEX_ONLY PARTIAL;
        VCVTTPD2DQ = 1 1 0xe6 QWORDS;
        VCVTTPD2UDQ = 0 1 0x78 EVEX_ONLY QWORDS;
        VCVTPS2PD = 0 1 0x5a PARTIAL;
        VCVTPD2PS = 1 1 0x5a QWORDS;
        VCVTPH2PS = 1 2 0x13 PARTIAL;
        VCVTPS2PH = 1 3 0x1d IMM PARTIAL;
    }

    latency 12 {
        VDIVPS = 0 1 0x5e BROADCAST;
    }

    latency 16 {
        VPGATHERDD = 1 2 0x90 WORD;
        VSQRTPS = 0 1 0x51;
    }
}
