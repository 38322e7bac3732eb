//! The table of formats. A format's Vulkan name spells out its layout, so everything else is read from the name.

use super::YcbcrLayout;
use spirv::ImageFormat;
use std::sync::LazyLock;

macro_rules! formats {
    ($($name:ident = $number:literal,)*) => {
        /// A texel format. Names and numbers are those of `VkFormat`.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Format {
            $(#[doc = concat!("`VK_FORMAT_", stringify!($name), "`.")] $name = $number,)*
        }

        impl Format {
            /// Every format, in order of number.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The Vulkan name, without its prefix.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }
        }
    };
}

formats! {
    R4G4_UNORM_PACK8 = 1, R4G4B4A4_UNORM_PACK16 = 2, B4G4R4A4_UNORM_PACK16 = 3, R5G6B5_UNORM_PACK16 = 4,
    B5G6R5_UNORM_PACK16 = 5, R5G5B5A1_UNORM_PACK16 = 6, B5G5R5A1_UNORM_PACK16 = 7, A1R5G5B5_UNORM_PACK16 = 8,
    R8_UNORM = 9, R8_SNORM = 10, R8_USCALED = 11, R8_SSCALED = 12, R8_UINT = 13, R8_SINT = 14, R8_SRGB = 15,
    R8G8_UNORM = 16, R8G8_SNORM = 17, R8G8_USCALED = 18, R8G8_SSCALED = 19, R8G8_UINT = 20, R8G8_SINT = 21,
    R8G8_SRGB = 22, R8G8B8_UNORM = 23, R8G8B8_SNORM = 24, R8G8B8_USCALED = 25, R8G8B8_SSCALED = 26, R8G8B8_UINT = 27,
    R8G8B8_SINT = 28, R8G8B8_SRGB = 29, B8G8R8_UNORM = 30, B8G8R8_SNORM = 31, B8G8R8_USCALED = 32, B8G8R8_SSCALED = 33,
    B8G8R8_UINT = 34, B8G8R8_SINT = 35, B8G8R8_SRGB = 36, R8G8B8A8_UNORM = 37, R8G8B8A8_SNORM = 38,
    R8G8B8A8_USCALED = 39, R8G8B8A8_SSCALED = 40, R8G8B8A8_UINT = 41, R8G8B8A8_SINT = 42, R8G8B8A8_SRGB = 43,
    B8G8R8A8_UNORM = 44, B8G8R8A8_SNORM = 45, B8G8R8A8_USCALED = 46, B8G8R8A8_SSCALED = 47, B8G8R8A8_UINT = 48,
    B8G8R8A8_SINT = 49, B8G8R8A8_SRGB = 50, A8B8G8R8_UNORM_PACK32 = 51, A8B8G8R8_SNORM_PACK32 = 52,
    A8B8G8R8_USCALED_PACK32 = 53, A8B8G8R8_SSCALED_PACK32 = 54, A8B8G8R8_UINT_PACK32 = 55, A8B8G8R8_SINT_PACK32 = 56,
    A8B8G8R8_SRGB_PACK32 = 57, A2R10G10B10_UNORM_PACK32 = 58, A2R10G10B10_SNORM_PACK32 = 59,
    A2R10G10B10_USCALED_PACK32 = 60, A2R10G10B10_SSCALED_PACK32 = 61, A2R10G10B10_UINT_PACK32 = 62,
    A2R10G10B10_SINT_PACK32 = 63, A2B10G10R10_UNORM_PACK32 = 64, A2B10G10R10_SNORM_PACK32 = 65,
    A2B10G10R10_USCALED_PACK32 = 66, A2B10G10R10_SSCALED_PACK32 = 67, A2B10G10R10_UINT_PACK32 = 68,
    A2B10G10R10_SINT_PACK32 = 69, R16_UNORM = 70, R16_SNORM = 71, R16_USCALED = 72, R16_SSCALED = 73, R16_UINT = 74,
    R16_SINT = 75, R16_SFLOAT = 76, R16G16_UNORM = 77, R16G16_SNORM = 78, R16G16_USCALED = 79, R16G16_SSCALED = 80,
    R16G16_UINT = 81, R16G16_SINT = 82, R16G16_SFLOAT = 83, R16G16B16_UNORM = 84, R16G16B16_SNORM = 85,
    R16G16B16_USCALED = 86, R16G16B16_SSCALED = 87, R16G16B16_UINT = 88, R16G16B16_SINT = 89, R16G16B16_SFLOAT = 90,
    R16G16B16A16_UNORM = 91, R16G16B16A16_SNORM = 92, R16G16B16A16_USCALED = 93, R16G16B16A16_SSCALED = 94,
    R16G16B16A16_UINT = 95, R16G16B16A16_SINT = 96, R16G16B16A16_SFLOAT = 97, R32_UINT = 98, R32_SINT = 99,
    R32_SFLOAT = 100, R32G32_UINT = 101, R32G32_SINT = 102, R32G32_SFLOAT = 103, R32G32B32_UINT = 104,
    R32G32B32_SINT = 105, R32G32B32_SFLOAT = 106, R32G32B32A32_UINT = 107, R32G32B32A32_SINT = 108,
    R32G32B32A32_SFLOAT = 109, R64_UINT = 110, R64_SINT = 111, R64_SFLOAT = 112, R64G64_UINT = 113, R64G64_SINT = 114,
    R64G64_SFLOAT = 115, R64G64B64_UINT = 116, R64G64B64_SINT = 117, R64G64B64_SFLOAT = 118, R64G64B64A64_UINT = 119,
    R64G64B64A64_SINT = 120, R64G64B64A64_SFLOAT = 121, B10G11R11_UFLOAT_PACK32 = 122, E5B9G9R9_UFLOAT_PACK32 = 123,
    D16_UNORM = 124, X8_D24_UNORM_PACK32 = 125, D32_SFLOAT = 126, S8_UINT = 127, D16_UNORM_S8_UINT = 128,
    D24_UNORM_S8_UINT = 129, D32_SFLOAT_S8_UINT = 130, BC1_RGB_UNORM_BLOCK = 131, BC1_RGB_SRGB_BLOCK = 132,
    BC1_RGBA_UNORM_BLOCK = 133, BC1_RGBA_SRGB_BLOCK = 134, BC2_UNORM_BLOCK = 135, BC2_SRGB_BLOCK = 136,
    BC3_UNORM_BLOCK = 137, BC3_SRGB_BLOCK = 138, BC4_UNORM_BLOCK = 139, BC4_SNORM_BLOCK = 140, BC5_UNORM_BLOCK = 141,
    BC5_SNORM_BLOCK = 142, BC6H_UFLOAT_BLOCK = 143, BC6H_SFLOAT_BLOCK = 144, BC7_UNORM_BLOCK = 145,
    BC7_SRGB_BLOCK = 146, ETC2_R8G8B8_UNORM_BLOCK = 147, ETC2_R8G8B8_SRGB_BLOCK = 148, ETC2_R8G8B8A1_UNORM_BLOCK = 149,
    ETC2_R8G8B8A1_SRGB_BLOCK = 150, ETC2_R8G8B8A8_UNORM_BLOCK = 151, ETC2_R8G8B8A8_SRGB_BLOCK = 152,
    EAC_R11_UNORM_BLOCK = 153, EAC_R11_SNORM_BLOCK = 154, EAC_R11G11_UNORM_BLOCK = 155, EAC_R11G11_SNORM_BLOCK = 156,
    ASTC_4x4_UNORM_BLOCK = 157, ASTC_4x4_SRGB_BLOCK = 158, ASTC_5x4_UNORM_BLOCK = 159, ASTC_5x4_SRGB_BLOCK = 160,
    ASTC_5x5_UNORM_BLOCK = 161, ASTC_5x5_SRGB_BLOCK = 162, ASTC_6x5_UNORM_BLOCK = 163, ASTC_6x5_SRGB_BLOCK = 164,
    ASTC_6x6_UNORM_BLOCK = 165, ASTC_6x6_SRGB_BLOCK = 166, ASTC_8x5_UNORM_BLOCK = 167, ASTC_8x5_SRGB_BLOCK = 168,
    ASTC_8x6_UNORM_BLOCK = 169, ASTC_8x6_SRGB_BLOCK = 170, ASTC_8x8_UNORM_BLOCK = 171, ASTC_8x8_SRGB_BLOCK = 172,
    ASTC_10x5_UNORM_BLOCK = 173, ASTC_10x5_SRGB_BLOCK = 174, ASTC_10x6_UNORM_BLOCK = 175, ASTC_10x6_SRGB_BLOCK = 176,
    ASTC_10x8_UNORM_BLOCK = 177, ASTC_10x8_SRGB_BLOCK = 178, ASTC_10x10_UNORM_BLOCK = 179, ASTC_10x10_SRGB_BLOCK = 180,
    ASTC_12x10_UNORM_BLOCK = 181, ASTC_12x10_SRGB_BLOCK = 182, ASTC_12x12_UNORM_BLOCK = 183,
    ASTC_12x12_SRGB_BLOCK = 184, G8B8G8R8_422_UNORM = 1000156000, B8G8R8G8_422_UNORM = 1000156001,
    G8_B8_R8_3PLANE_420_UNORM = 1000156002, G8_B8R8_2PLANE_420_UNORM = 1000156003,
    G8_B8_R8_3PLANE_422_UNORM = 1000156004, G8_B8R8_2PLANE_422_UNORM = 1000156005,
    G8_B8_R8_3PLANE_444_UNORM = 1000156006, R10X6_UNORM_PACK16 = 1000156007, R10X6G10X6_UNORM_2PACK16 = 1000156008,
    R10X6G10X6B10X6A10X6_UNORM_4PACK16 = 1000156009, G10X6B10X6G10X6R10X6_422_UNORM_4PACK16 = 1000156010,
    B10X6G10X6R10X6G10X6_422_UNORM_4PACK16 = 1000156011, G10X6_B10X6_R10X6_3PLANE_420_UNORM_3PACK16 = 1000156012,
    G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16 = 1000156013, G10X6_B10X6_R10X6_3PLANE_422_UNORM_3PACK16 = 1000156014,
    G10X6_B10X6R10X6_2PLANE_422_UNORM_3PACK16 = 1000156015, G10X6_B10X6_R10X6_3PLANE_444_UNORM_3PACK16 = 1000156016,
    R12X4_UNORM_PACK16 = 1000156017, R12X4G12X4_UNORM_2PACK16 = 1000156018,
    R12X4G12X4B12X4A12X4_UNORM_4PACK16 = 1000156019, G12X4B12X4G12X4R12X4_422_UNORM_4PACK16 = 1000156020,
    B12X4G12X4R12X4G12X4_422_UNORM_4PACK16 = 1000156021, G12X4_B12X4_R12X4_3PLANE_420_UNORM_3PACK16 = 1000156022,
    G12X4_B12X4R12X4_2PLANE_420_UNORM_3PACK16 = 1000156023, G12X4_B12X4_R12X4_3PLANE_422_UNORM_3PACK16 = 1000156024,
    G12X4_B12X4R12X4_2PLANE_422_UNORM_3PACK16 = 1000156025, G12X4_B12X4_R12X4_3PLANE_444_UNORM_3PACK16 = 1000156026,
    G16B16G16R16_422_UNORM = 1000156027, B16G16R16G16_422_UNORM = 1000156028, G16_B16_R16_3PLANE_420_UNORM = 1000156029,
    G16_B16R16_2PLANE_420_UNORM = 1000156030, G16_B16_R16_3PLANE_422_UNORM = 1000156031,
    G16_B16R16_2PLANE_422_UNORM = 1000156032, G16_B16_R16_3PLANE_444_UNORM = 1000156033,
    G8_B8R8_2PLANE_444_UNORM = 1000330000, G10X6_B10X6R10X6_2PLANE_444_UNORM_3PACK16 = 1000330001,
    G12X4_B12X4R12X4_2PLANE_444_UNORM_3PACK16 = 1000330002, G16_B16R16_2PLANE_444_UNORM = 1000330003,
    A4R4G4B4_UNORM_PACK16 = 1000340000, A4B4G4R4_UNORM_PACK16 = 1000340001, A1B5G5R5_UNORM_PACK16 = 1000470000,
    A8_UNORM = 1000470001,
}

/// A format's numeric format: how the bits of a channel are interpreted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    /// A fraction from 0 to 1.
    Unorm,
    /// A fraction from -1 to 1.
    Snorm,
    /// An unsigned integer that shaders see as a float.
    Uscaled,
    /// A signed integer that shaders see as a float.
    Sscaled,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
    /// A half, a single or a double.
    Sfloat,
    /// A float with five bits of exponent and no sign.
    Ufloat,
    /// Like `Unorm`, with the sRGB transfer function on all but alpha.
    Srgb,
    /// Three mantissas, with their shared exponent in the alpha channel.
    SharedExponent,
}

impl Numeric {
    /// Whether shaders see integers.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::Uint | Self::Sint)
    }
}

/// Where a channel lies in a little-endian texel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Channel {
    /// The position of its lowest bit.
    pub offset: u8,
    /// Its width; zero if the format lacks it.
    pub bits: u8,
}

/// The layout and the numeric format of a [`Format`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FormatInfo {
    /// The size of a texel, or of a block. For a format of several planes, the sum of the planes' sizes.
    pub block_bytes: u32,
    /// The width and height of a block: one texel, unless the format is compressed or packed 4:2:2.
    pub block_extent: [u32; 2],
    /// Red, green, blue and alpha. Depth or stencil alone is red. Compressed and Y′CbCr formats have none, and
    /// nor does depth with stencil.
    pub channels: [Channel; 4],
    /// The numeric format; for depth with stencil, that of depth.
    pub numeric: Numeric,
    /// The format of the depth plane, which is also how copies lay depth out in buffers.
    pub depth: Option<Format>,
    /// The format of the stencil plane.
    pub stencil: Option<Format>,
    /// For a compressed format, the format of its decoded texels. Their alpha is one where the
    /// compressed format has none.
    pub decoded: Option<Format>,
    /// The planes and components of a format that needs a sampler Y′CbCr conversion.
    pub ycbcr: Option<YcbcrLayout>,
}

impl Format {
    /// The format with a `VkFormat` number.
    pub fn from_raw(number: i32) -> Option<Self> {
        Self::position(number).map(|at| Self::ALL[at])
    }

    fn position(number: i32) -> Option<usize> {
        Self::ALL.binary_search_by_key(&number, |&format| format as i32).ok()
    }

    /// A small number that identifies the format in a descriptor or an instruction. Zero stands for no format.
    pub(crate) fn id(self) -> u8 {
        const _: () = assert!(Format::ALL.len() <= u8::MAX as usize);
        Self::position(self as i32).expect("every format is listed") as u8 + 1
    }

    /// The format with an id, as [`crate::ir::ImageOp::Format`] gives it.
    pub fn from_id(id: u8) -> Option<Self> {
        Self::ALL.get(usize::from(id).checked_sub(1)?).copied()
    }

    /// The format's layout, from a table that is built on first use.
    pub fn info(self) -> &'static FormatInfo {
        static TABLE: LazyLock<Vec<FormatInfo>> = LazyLock::new(|| Format::ALL.iter().map(|f| f.describe()).collect());
        &TABLE[usize::from(self.id() - 1)]
    }

    /// Whether a [`super::View`] can have this format, for reading, sampling and writing alike. That leaves out
    /// compressed and Y′CbCr formats, which are only read; depth with stencil, whose planes are viewed instead; and
    /// 64-bit channels other than those of `R64_UINT` and `R64_SINT`.
    pub fn is_viewable(self) -> bool {
        let widest = self.widest_channel();
        (1..=32).contains(&widest) || matches!(self, Self::R64_UINT | Self::R64_SINT)
    }

    /// Whether it can be the target of a [`super::TransferShader`]. A source may also be compressed.
    pub fn is_convertible(self) -> bool {
        (1..=32).contains(&self.widest_channel())
    }

    /// Whether vertex attributes can have it.
    pub fn is_vertex_format(self) -> bool {
        let info = self.info();
        self.widest_channel() != 0 && info.depth.or(info.stencil).is_none() && info.numeric != Numeric::Srgb
    }

    /// Whether shaders can use atomic operations on it.
    pub fn has_atomics(self) -> bool {
        matches!(self, Self::R32_UINT | Self::R32_SINT | Self::R32_SFLOAT | Self::R64_UINT | Self::R64_SINT)
    }

    /// Whether it is compressed and has no alpha, though the format that it is decoded to has.
    pub(super) fn has_padded_alpha(self) -> bool {
        ["BC1_RGB_", "BC6H_", "ETC2_R8G8B8_"].iter().any(|prefix| self.name().starts_with(prefix))
    }

    fn widest_channel(self) -> u8 {
        self.info().channels.iter().fold(0, |widest, channel| widest.max(channel.bits))
    }

    /// The format that a shader's image type declares, unless that is `Unknown`.
    pub(crate) fn from_spirv(format: ImageFormat) -> Option<Self> {
        use ImageFormat::*;
        Some(match format {
            Unknown => return None,
            R8 => Self::R8_UNORM,
            R8Snorm => Self::R8_SNORM,
            R8i => Self::R8_SINT,
            R8ui => Self::R8_UINT,
            R16 => Self::R16_UNORM,
            R16Snorm => Self::R16_SNORM,
            R16f => Self::R16_SFLOAT,
            R16i => Self::R16_SINT,
            R16ui => Self::R16_UINT,
            R32f => Self::R32_SFLOAT,
            R32i => Self::R32_SINT,
            R32ui => Self::R32_UINT,
            Rg8 => Self::R8G8_UNORM,
            Rg8Snorm => Self::R8G8_SNORM,
            Rg8i => Self::R8G8_SINT,
            Rg8ui => Self::R8G8_UINT,
            Rg16 => Self::R16G16_UNORM,
            Rg16Snorm => Self::R16G16_SNORM,
            Rg16f => Self::R16G16_SFLOAT,
            Rg16i => Self::R16G16_SINT,
            Rg16ui => Self::R16G16_UINT,
            Rg32f => Self::R32G32_SFLOAT,
            Rg32i => Self::R32G32_SINT,
            Rg32ui => Self::R32G32_UINT,
            Rgba8 => Self::R8G8B8A8_UNORM,
            Rgba8Snorm => Self::R8G8B8A8_SNORM,
            Rgba8i => Self::R8G8B8A8_SINT,
            Rgba8ui => Self::R8G8B8A8_UINT,
            Rgba16 => Self::R16G16B16A16_UNORM,
            Rgba16Snorm => Self::R16G16B16A16_SNORM,
            Rgba16f => Self::R16G16B16A16_SFLOAT,
            Rgba16i => Self::R16G16B16A16_SINT,
            Rgba16ui => Self::R16G16B16A16_UINT,
            Rgba32f => Self::R32G32B32A32_SFLOAT,
            Rgba32i => Self::R32G32B32A32_SINT,
            Rgba32ui => Self::R32G32B32A32_UINT,
            R64i => Self::R64_SINT,
            R64ui => Self::R64_UINT,
            R11fG11fB10f => Self::B10G11R11_UFLOAT_PACK32,
            Rgb10A2 => Self::A2B10G10R10_UNORM_PACK32,
            Rgb10a2ui => Self::A2B10G10R10_UINT_PACK32,
        })
    }

    /// Derives the format's layout from its name.
    fn describe(self) -> FormatInfo {
        let name = self.name();
        let numeric = name.split('_').find_map(parse_numeric).expect("a name has a numeric kind");
        let plain = FormatInfo {
            block_bytes: 0,
            block_extent: [1; 2],
            channels: Default::default(),
            numeric: if name.starts_with('E') { Numeric::SharedExponent } else { numeric },
            depth: None,
            stencil: None,
            decoded: None,
            ycbcr: None,
        };
        if name.ends_with("_BLOCK") {
            let (block_bytes, block_extent, decoded) = parse_compressed(name, numeric);
            return FormatInfo { block_bytes, block_extent, decoded: Some(decoded), ..plain };
        }
        if let ycbcr @ Some(layout) = YcbcrLayout::parse(name) {
            let block_extent = if layout.is_packed() { layout.subsampling } else { [1; 2] };
            return FormatInfo { block_bytes: layout.block_bytes(), block_extent, ycbcr, ..plain };
        }
        let depth = [("D16", Self::D16_UNORM), ("D24", Self::X8_D24_UNORM_PACK32), ("D32", Self::D32_SFLOAT)];
        let depth = depth.into_iter().find(|(part, _)| name.contains(part)).map(|(_, plane)| plane);
        let stencil = name.ends_with("S8_UINT").then_some(Self::S8_UINT);
        let (block_bytes, channels) = match (depth, stencil) {
            (Some(depth), Some(_)) => (depth.describe().block_bytes + 1, plain.channels),
            _ => parse_channels(name),
        };
        FormatInfo { block_bytes, channels, depth, stencil, ..plain }
    }
}

fn parse_numeric(word: &str) -> Option<Numeric> {
    use Numeric::*;
    let kinds = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Sfloat, Ufloat, Srgb];
    kinds.into_iter().find(|kind| format!("{kind:?}").eq_ignore_ascii_case(word))
}

/// The size and channels of a name such as `B8G8R8_SRGB`. Packed formats name each word's highest bits first.
fn parse_channels(name: &str) -> (u32, [Channel; 4]) {
    let layout: String = name.split('_').take_while(|word| parse_numeric(word).is_none()).collect();
    let widths = layout.split(char::is_alphabetic).filter_map(|digits| digits.parse::<u8>().ok());
    let mut fields: Vec<_> = layout.chars().filter(char::is_ascii_alphabetic).zip(widths).collect();
    // The padding below a channel, as in `R10X6`, counts as part of it. GPUs treat these formats as 16-bit ones, and
    // video players rely on that to keep samples in the low bits.
    while let Some(at) = (1..fields.len()).find(|&at| fields[at].0 == 'X') {
        fields[at - 1].1 += fields.remove(at).1;
    }
    if name.contains("PACK") {
        let per_word = fields.len() / if name.contains("2PACK") { 2 } else { 1 };
        fields.chunks_mut(per_word).for_each(<[_]>::reverse);
    }
    let (mut channels, mut end) = ([Channel::default(); 4], 0);
    for (letter, bits) in fields {
        if let Some(at) = ["RDS", "G", "B", "AE"].iter().position(|letters| letters.contains(letter)) {
            channels[at] = Channel { offset: end as u8, bits };
        }
        end += u32::from(bits);
    }
    (end / 8, channels)
}

/// The size and the extent of a compressed format's block, and the format that it is decoded to.
fn parse_compressed(name: &str, numeric: Numeric) -> (u32, [u32; 2], Format) {
    use Format::*;
    let by_sign = |unsigned, signed| if numeric == Numeric::Unorm { unsigned } else { signed };
    let bytes = if numeric == Numeric::Srgb { R8G8B8A8_SRGB } else { R8G8B8A8_UNORM };
    let (block_bytes, decoded) = match name.split('_').collect::<Vec<_>>()[..] {
        ["ASTC", extent, ..] => {
            let (width, height) = extent.split_once('x').expect("the extent has two sides");
            let extent = [width, height].map(|side| side.parse().expect("a side is a number"));
            return (16, extent, if numeric == Numeric::Srgb { bytes } else { R16G16B16A16_SFLOAT });
        }
        ["BC1", ..] | ["ETC2", "R8G8B8" | "R8G8B8A1", ..] => (8, bytes),
        ["BC4", ..] => (8, by_sign(R8_UNORM, R8_SNORM)),
        ["BC5", ..] => (16, by_sign(R8G8_UNORM, R8G8_SNORM)),
        ["BC6H", ..] => (16, R16G16B16A16_SFLOAT),
        ["EAC", "R11", ..] => (8, by_sign(R16_UNORM, R16_SNORM)),
        ["EAC", ..] => (16, by_sign(R16G16_UNORM, R16G16_SNORM)),
        _ => (16, bytes),
    };
    (block_bytes, [4; 2], decoded)
}
