//! Decodes the block-compressed formats BC1 to BC7.

use tachylite::image::Format;

/// The width and height of a block.
pub(super) const BLOCK_SIDE: u32 = 4;

/// The bytes of a block, padded with zeros.
pub(super) type Block = [u64; 2];

/// Decodes one block into rows of texels that are `pitch` bytes apart, in the format that `FormatInfo::decoded` names.
pub(super) type Decoder = fn(block: &[u8], texels: &mut [u8], pitch: usize);

/// The decoder of a compressed format.
pub(super) fn decoder(format: Format) -> Option<Decoder> {
    use Format::*;
    Some(match format {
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
        _ => return None,
    })
}

fn each_texel(texels: &mut [u8], pitch: usize, bytes: usize) -> impl Iterator<Item = &mut [u8]> {
    let side = BLOCK_SIDE as usize;
    texels.chunks_mut(pitch).take(side).flat_map(move |row| row[..side * bytes].chunks_exact_mut(bytes))
}

fn bc6h(block: &[u8], texels: &mut [u8], pitch: usize, is_signed: bool) {
    const HALF_ONE: u16 = 0x3c00;
    let mut colors = [[0; 3]; 16];
    bcdec_rs::bc6h_half(block, colors.as_flattened_mut(), 12, is_signed);
    for (texel, [red, green, blue]) in each_texel(texels, pitch, 8).zip(colors) {
        texel.copy_from_slice([red, green, blue, HALF_ONE].map(u16::to_le_bytes).as_flattened());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_compressed_format_writes_all_texels_from_any_block() {
        let mut seed = 1u64;
        for &format in Format::ALL {
            let info = format.info();
            assert_eq!(decoder(format).is_some(), info.decoded.is_some(), "{format:?}");
            let Some((decode, decoded)) = decoder(format).zip(info.decoded) else { continue };
            // The first byte chooses the mode, reserved ones included.
            for mode in 0..=u8::MAX {
                let mut next = || {
                    seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
                    (seed >> 56) as u8
                };
                let block: Vec<_> = (0..info.block_bytes).map(|at| if at == 0 { mode } else { next() }).collect();
                let mut outputs = [0, u8::MAX].map(|old| vec![old; 16 * decoded.info().block_bytes as usize]);
                outputs.iter_mut().for_each(|texels| decode(&block, texels, 4 * decoded.info().block_bytes as usize));
                assert_eq!(outputs[0], outputs[1], "{format:?} {block:?}");
            }
        }
    }
}
