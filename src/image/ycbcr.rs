//! The layouts of Y′CbCr formats, and the sampler conversions that turn their samples into RGB.

use super::format::{Channel, Format};

/// `VkSamplerYcbcrModelConversion`: the colour model of the samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColorModel {
    /// They are RGB already, and their range is not expanded.
    #[default]
    RgbIdentity,
    /// Their range is expanded, but they stay Y′CbCr.
    YcbcrIdentity,
    /// BT.709.
    Bt709,
    /// BT.601.
    Bt601,
    /// BT.2020.
    Bt2020,
}

/// A sampler Y′CbCr conversion. Its component mapping is kept in the view's swizzle, and its chroma filter in the
/// sampler's filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct YcbcrConversion {
    /// The colour model.
    pub model: ColorModel,
    /// Whether the codes have headroom and footroom, as 16 to 235 does in 8 bits.
    pub is_narrow_range: bool,
    /// For x and y, whether chroma samples lie midway between luma samples, rather than on the even ones.
    pub chroma_at_midpoint: [bool; 2],
    /// Whether chroma is reconstructed at each luma sample before filtering, rather than by the filter itself.
    pub explicit_reconstruction: bool,
}

/// Components that lie together and have one resolution, and so are filtered as an image of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComponentGroup {
    /// The index of the plane that holds them.
    pub plane: usize,
    pub(super) texel_bytes: u32,
    /// Cr, Y′, Cb and alpha, without their padding.
    pub(super) channels: [Channel; 4],
}

/// The layout of a format that is sampled only through a [`YcbcrConversion`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct YcbcrLayout {
    /// The format that each plane is compatible with. All are `None` for a single-plane format.
    pub planes: [Option<Format>; 3],
    /// The luma samples for each chroma sample, along x and y.
    pub subsampling: [u32; 2],
    /// The components that have the full resolution.
    pub luma: ComponentGroup,
    /// The others. Those of a packed 4:2:2 format share the only plane with luma.
    pub chroma: [Option<ComponentGroup>; 2],
}

/// The channel that holds luma.
pub(super) const LUMA: usize = 1;

impl YcbcrLayout {
    /// Reads a name such as `G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16`, whose leading parts each describe a plane.
    pub(super) fn parse(name: &str) -> Option<Self> {
        let subsampling = [("_420", [2, 2]), ("_422", [2, 1]), ("_444", [1, 1]), ("_4PACK16", [1, 1])];
        let (_, subsampling) = subsampling.into_iter().find(|(word, _)| name.contains(word))?;
        let bits: u8 = name[1..].split(char::is_alphabetic).next()?.trim_end_matches('_').parse().ok()?;
        let stride = bits.next_multiple_of(8);
        let group = |plane: usize, letters: &[char]| ComponentGroup {
            plane,
            texel_bytes: letters.len() as u32 * u32::from(stride / 8),
            channels: ['R', 'G', 'B', 'A'].map(|wanted| {
                let position = letters.iter().position(|&letter| letter == wanted);
                position.map_or_else(Channel::default, |at| Channel { offset: (at as u8 + 1) * stride - bits, bits })
            }),
        };
        let words = name.split('_').take_while(|word| word.starts_with(['R', 'G', 'B']));
        let planes: Vec<Vec<_>> =
            words.map(|word| word.matches(['R', 'G', 'B', 'A']).flat_map(str::chars).collect()).collect();
        let (luma, chroma) = match &planes[..] {
            // Each half of a packed 4:2:2 block has a luma sample at the same place.
            [block] if subsampling[0] == 2 => {
                let without = |letters: &[char], unwanted: &[char]| {
                    Vec::from_iter(letters.iter().map(|letter| if unwanted.contains(letter) { 'X' } else { *letter }))
                };
                (group(0, &without(&block[..2], &['R', 'B'])), [Some(group(0, &without(block, &['G']))), None])
            }
            _ => (group(0, &planes[0]), [1, 2].map(|plane| Some(group(plane, planes.get(plane)?)))),
        };
        let compatible = |plane: usize| Some(plane_format(bits, planes.get(plane).filter(|_| planes.len() > 1)?.len()));
        Some(Self { planes: std::array::from_fn(compatible), subsampling, luma, chroma })
    }

    /// The size of a block of a format of one plane, or else the sum of the planes' texel sizes.
    pub(super) fn block_bytes(&self) -> u32 {
        let chroma: u32 = self.chroma.iter().flatten().map(|group| group.texel_bytes).sum();
        if self.is_packed() { chroma } else { self.luma.texel_bytes + chroma }
    }

    /// Whether it is a 4:2:2 format of one plane, whose blocks are two texels wide.
    pub fn is_packed(&self) -> bool {
        self.chroma[0].is_some_and(|group| group.plane == 0)
    }
}

fn plane_format(bits: u8, channels: usize) -> Format {
    use Format::*;
    let formats = match bits {
        8 => [R8_UNORM, R8G8_UNORM],
        10 => [R10X6_UNORM_PACK16, R10X6G10X6_UNORM_2PACK16],
        12 => [R12X4_UNORM_PACK16, R12X4G12X4_UNORM_2PACK16],
        _ => [R16_UNORM, R16G16_UNORM],
    };
    formats[channels - 1]
}
