//! Decodes the blocks of compressed formats. Any bytes are a block that decodes to something.

mod astc;
mod etc;

use std::array::from_fn;
use tachylite::image::{Format, Numeric};

/// The smallest width or height of a block, and that of all formats but ASTC.
pub(super) const MIN_BLOCK_SIDE: u32 = 4;
/// The largest width or height of a block.
pub(super) const MAX_BLOCK_SIDE: u32 = 12;

/// The bytes of a block, padded with zeros.
pub(super) type Block = [u64; 2];

/// The decoder of one compressed format.
#[derive(Clone, Copy)]
pub(super) enum Decoder {
    FourByFour(fn(block: &[u8], texels: &mut [u8], pitch: usize)),
    Astc { extent: [u32; 2], is_srgb: bool },
}

impl Decoder {
    pub fn of(format: Format) -> Option<Self> {
        use Format::*;
        Some(Self::FourByFour(match format {
            BC1_RGB_UNORM_BLOCK | BC1_RGB_SRGB_BLOCK => |block, texels, pitch| {
                bcdec_rs::bc1(block, texels, pitch);
                each_texel(texels, pitch, 4).for_each(|texel| texel[3] = u8::MAX);
            },
            BC1_RGBA_UNORM_BLOCK | BC1_RGBA_SRGB_BLOCK => bcdec_rs::bc1,
            BC2_UNORM_BLOCK | BC2_SRGB_BLOCK => bcdec_rs::bc2,
            BC3_UNORM_BLOCK | BC3_SRGB_BLOCK => bcdec_rs::bc3,
            BC4_UNORM_BLOCK => |block, texels, pitch| bcdec_rs::bc4(block, texels, pitch, false),
            BC4_SNORM_BLOCK => |block, texels, pitch| bcdec_rs::bc4(block, texels, pitch, true),
            BC5_UNORM_BLOCK => |block, texels, pitch| bcdec_rs::bc5(block, texels, pitch, false),
            BC5_SNORM_BLOCK => |block, texels, pitch| bcdec_rs::bc5(block, texels, pitch, true),
            BC6H_UFLOAT_BLOCK => |block, texels, pitch| bc6h(block, texels, pitch, false),
            BC6H_SFLOAT_BLOCK => |block, texels, pitch| bc6h(block, texels, pitch, true),
            BC7_UNORM_BLOCK | BC7_SRGB_BLOCK => bcdec_rs::bc7,
            ETC2_R8G8B8_UNORM_BLOCK | ETC2_R8G8B8_SRGB_BLOCK => {
                |block, texels, pitch| store(etc::color(block, false), texels, pitch)
            }
            ETC2_R8G8B8A1_UNORM_BLOCK | ETC2_R8G8B8A1_SRGB_BLOCK => {
                |block, texels, pitch| store(etc::color(block, true), texels, pitch)
            }
            ETC2_R8G8B8A8_UNORM_BLOCK | ETC2_R8G8B8A8_SRGB_BLOCK => {
                |block, texels, pitch| store(etc::color_with_alpha(block), texels, pitch)
            }
            EAC_R11_UNORM_BLOCK => eac::<1, false>,
            EAC_R11_SNORM_BLOCK => eac::<1, true>,
            EAC_R11G11_UNORM_BLOCK => eac::<2, false>,
            EAC_R11G11_SNORM_BLOCK => eac::<2, true>,
            _ => {
                let (extent, is_srgb) = (format.info().block_extent, format.info().numeric == Numeric::Srgb);
                return format.name().starts_with("ASTC").then_some(Self::Astc { extent, is_srgb });
            }
        }))
    }

    /// Decodes a block into rows that are `pitch` bytes apart, in the format that `FormatInfo::decoded` names.
    #[inline]
    pub fn decode(self, block: Block, texels: &mut [u8], pitch: usize) {
        match self {
            Self::FourByFour(decode) => decode(bytemuck::bytes_of(&block), texels, pitch),
            Self::Astc { extent, is_srgb } => {
                astc::decode(u128::from_le_bytes(bytemuck::cast(block)), extent, is_srgb, texels, pitch)
            }
        }
    }
}

/// The texels of a 4x4 block, row by row.
fn each_texel(texels: &mut [u8], pitch: usize, bytes: usize) -> impl Iterator<Item = &mut [u8]> {
    texels.chunks_mut(pitch).take(4).flat_map(move |row| row[..4 * bytes].chunks_exact_mut(bytes))
}

/// Writes the texels of a 4x4 block, which are given row by row.
fn store<Texel: bytemuck::Pod>(decoded: [Texel; 16], texels: &mut [u8], pitch: usize) {
    for (to, from) in texels.chunks_mut(pitch).zip(decoded.chunks(4)) {
        to[..size_of_val(from)].copy_from_slice(bytemuck::cast_slice(from));
    }
}

fn bc6h(block: &[u8], texels: &mut [u8], pitch: usize, is_signed: bool) {
    let mut colors = [[0; 3]; 16];
    bcdec_rs::bc6h_half(block, colors.as_flattened_mut(), 12, is_signed);
    store(colors.map(|[red, green, blue]| [red, green, blue, half::f16::ONE.to_bits()]), texels, pitch);
}

fn eac<const CHANNELS: usize, const IS_SIGNED: bool>(block: &[u8], texels: &mut [u8], pitch: usize) {
    let channels: [_; CHANNELS] = from_fn(|channel| etc::channel(&block[8 * channel..], IS_SIGNED));
    store(from_fn(|texel| channels.each_ref().map(|channel| channel[texel])), texels, pitch);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The decoded texels of one block, over bytes that were `old`.
    fn decoded(format: Format, block: Block, old: u8) -> Vec<u8> {
        let [width, height] = format.info().block_extent;
        let pitch = (width * format.info().decoded.unwrap().info().block_bytes) as usize;
        let mut texels = vec![old; pitch * height as usize];
        Decoder::of(format).unwrap().decode(block, &mut texels, pitch);
        texels
    }

    #[test]
    fn every_compressed_format_writes_all_texels_from_any_block() {
        let mut random = fastrand::Rng::with_seed(1);
        for &format in Format::ALL {
            assert_eq!(Decoder::of(format).is_some(), format.info().decoded.is_some(), "{format:?}");
            // The first byte chooses the mode, reserved ones included.
            for mode in (0..=0xff).filter(|_| format.info().decoded.is_some()) {
                let block = [random.u64(..) << 8 | mode, random.u64(..)];
                assert_eq!(decoded(format, block, 0), decoded(format, block, u8::MAX), "{format:?} {block:?}");
            }
        }
    }

    /// The hashed texels equal those of the Vulkan CTS's decoders, but for the lowest bits of signed EAC.
    #[test]
    fn random_blocks_decode_as_the_specification_says() {
        let hash = |prefix: &str, blocks: usize| {
            let (mut random, mut hasher) = (fastrand::Rng::with_seed(2), xxhash_rust::xxh3::Xxh3::new());
            for &format in Format::ALL.iter().filter(|format| format.name().starts_with(prefix)) {
                (0..blocks).for_each(|_| hasher.update(&decoded(format, from_fn(|_| random.u64(..)), 0)));
            }
            hasher.digest() as u32
        };
        // About one random ASTC block in ten is legal.
        assert_eq!([hash("ETC2", 200), hash("EAC", 200), hash("ASTC", 400)], [0xfddb456d, 0x13ff1b52, 0xd1118d66]);
    }
}
