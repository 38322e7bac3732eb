//! The table of the VEX-encoded instructions that the back end uses.

/// How to encode one instruction, and what its operands allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Vex {
    pub opcode: u8,
    /// 1 for `0F`, 2 for `0F38`, 3 for `0F3A`.
    pub map: u8,
    /// 0 for none, 1 for `66`, 2 for `F3`, 3 for `F2`.
    pub prefix: u8,
    flags: u8,
}

/// `VEX.L` is zero: 128 bits, or a scalar.
const NARROW: u8 = 1;
/// `VEX.W` is one.
const WIDE: u8 = 2;
const IMM: u8 = 4;
const COMMUTES: u8 = 8;
const REGISTER_ONLY: u8 = 16;

impl Vex {
    /// Whether it works on 256 bits.
    pub const fn is_long(self) -> bool {
        self.flags & NARROW == 0
    }

    /// The `W` bit.
    pub const fn is_wide(self) -> bool {
        self.flags & WIDE != 0
    }

    pub const fn has_immediate(self) -> bool {
        self.flags & IMM != 0
    }

    pub const fn commutes(self) -> bool {
        self.flags & COMMUTES != 0
    }

    pub const fn takes_memory(self) -> bool {
        self.flags & REGISTER_ONLY == 0
    }

    /// The same instruction with the `W` bit set if `wide`: 64-bit scalars, or doubles for the fused multiply-adds.
    pub const fn wide_if(self, wide: bool) -> Self {
        Self { flags: self.flags | if wide { WIDE } else { 0 }, ..self }
    }

    /// The `pd` form of a `ps` instruction of the `0F` map, if `double`.
    pub const fn double_if(self, double: bool) -> Self {
        Self { prefix: double as u8, ..self }
    }
}

macro_rules! instructions {
    ($($name:ident = $prefix:literal $map:literal $opcode:literal $($flag:ident)*;)*) => {
        $(pub(super) const $name: Vex = Vex { opcode: $opcode, map: $map, prefix: $prefix, flags: 0 $(| $flag)* };)*

        #[cfg(test)]
        pub(super) const ALL: &[(&str, Vex)] = &[$((stringify!($name), $name),)*];
    };
}

// Each row is `NAME = prefix map opcode flags`. The name up to any underscore is the mnemonic.
instructions! {
    VMOVUPS = 0 1 0x10;
    VMOVUPS_STORE = 0 1 0x11;
    VMOVUPS_128 = 0 1 0x10 NARROW;
    VMOVUPS_STORE_128 = 0 1 0x11 NARROW;
    VMOVSS_STORE = 2 1 0x11 NARROW;
    VMOVLPS_STORE = 0 1 0x13 NARROW;
    VMOVHPS_STORE = 0 1 0x17 NARROW;
    VMASKMOVPS_STORE = 1 2 0x2e;
    VMOVD = 1 1 0x6e NARROW;
    VMOVD_OUT = 1 1 0x7e NARROW;
    VPEXTRB = 1 3 0x14 NARROW IMM;
    VPEXTRW = 1 3 0x15 NARROW IMM;
    VPEXTRD = 1 3 0x16 NARROW IMM;
    VBROADCASTSS = 1 2 0x18;
    VBROADCASTSD = 1 2 0x19;
    VPMOVZXBD = 1 2 0x31;
    VPMOVZXWD = 1 2 0x33;
    VPTEST = 1 2 0x17;
    VMOVMSKPS = 0 1 0x50 REGISTER_ONLY;
    VTESTPS = 1 2 0x0e;

    VINSERTF128 = 1 3 0x18 IMM;
    VEXTRACTF128 = 1 3 0x19 IMM;
    VUNPCKLPS = 0 1 0x14;
    VUNPCKHPS = 0 1 0x15;
    VSHUFPS = 0 1 0xc6 IMM;
    VPSHUFD = 1 1 0x70 IMM;
    VPSHUFB = 1 2 0x00;
    VPERMILPS = 1 2 0x0c;
    VPERMD = 1 2 0x36;
    VPERMQ = 1 3 0x00 WIDE IMM;
    VPBLENDD = 1 3 0x02 IMM;
    VBLENDVPS = 1 3 0x4a IMM;
    VPACKUSDW = 1 2 0x2b;

    VPADDD = 1 1 0xfe COMMUTES;
    VPSUBD = 1 1 0xfa;
    VPMULLD = 1 2 0x40 COMMUTES;
    VPMULLW = 1 1 0xd5 COMMUTES;
    VPMULHUW = 1 1 0xe4 COMMUTES;
    VPMADDWD = 1 1 0xf5 COMMUTES;
    VPMAXSW = 1 1 0xee COMMUTES;
    VPMULUDQ = 1 1 0xf4 COMMUTES;
    VPMULDQ = 1 2 0x28 COMMUTES;
    VPMINSD = 1 2 0x39 COMMUTES;
    VPMAXSD = 1 2 0x3d COMMUTES;
    VPMINUD = 1 2 0x3b COMMUTES;
    VPMAXUD = 1 2 0x3f COMMUTES;
    VPAND = 1 1 0xdb COMMUTES;
    VPANDN = 1 1 0xdf;
    VPOR = 1 1 0xeb COMMUTES;
    VPXOR = 1 1 0xef COMMUTES;
    VPSLLVD = 1 2 0x47;
    VPSRLVD = 1 2 0x45;
    VPSRAVD = 1 2 0x46;
    VPSLLD_GROUP = 1 1 0x72 IMM REGISTER_ONLY;
    VPCMPEQD = 1 1 0x76 COMMUTES;
    VPCMPGTD = 1 1 0x66;

    VADDPS = 0 1 0x58;
    VSUBPS = 0 1 0x5c;
    VMULPS = 0 1 0x59;
    VDIVPS = 0 1 0x5e;
    VSQRTPS = 0 1 0x51;
    VMINPS = 0 1 0x5d;
    VMAXPS = 0 1 0x5f;
    VCMPPS = 0 1 0xc2 IMM;
    VROUNDPS = 1 3 0x08 IMM;
    VROUNDPD = 1 3 0x09 IMM;
    VFMADD132PS = 1 2 0x98;
    VFMSUB132PS = 1 2 0x9a;
    VFNMADD132PS = 1 2 0x9c;

    VCVTDQ2PS = 0 1 0x5b;
    VCVTTPS2DQ = 2 1 0x5b;
    VCVTDQ2PD = 2 1 0xe6;
    VCVTTPD2DQ = 1 1 0xe6;
    VCVTPS2PD = 0 1 0x5a;
    VCVTPD2PS = 1 1 0x5a;
    VCVTPH2PS = 1 2 0x13;
    VCVTPS2PH = 1 3 0x1d IMM;

    SHLX = 1 2 0xf7 NARROW;
    SHRX = 3 2 0xf7 NARROW;
    SARX = 2 2 0xf7 NARROW;
}
