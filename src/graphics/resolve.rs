//! Generates the multisample resolve kernel, which averages a tile's samples while they are still in the cache.

use super::TileLayout;
use super::fragment::StampPixels;
use super::stage::{argument, build_kernel};
use crate::image::{Codec, Format, generate::average};
use crate::ir::{Shader, SystemValue, Type};

const LANES: u32 = 16;

/// A kernel that replaces each pixel's first sample with the average of its samples. `format` must not be an integer
/// format, and `sheets` is [`TileLayout::sheets`]. The kernel's only argument is the attachment's first sheet.
pub fn resolve_kernel(format: Format, samples: u32, sheets: u32) -> Shader {
    let (layout, own_sheets) = (TileLayout { sheets, ..TileLayout::default() }, TileLayout::sheets_of(format));
    build_kernel(None, LANES, |code, _| {
        let lane = code.system(SystemValue::LocalIndex);
        let start = argument(code, Type::I32, 0).unsigned_min(sheets - own_sheets) * (4 * TileLayout::SHEET_WORDS);
        code.repeat(code.literal(TileLayout::EXTENT.pow(2) / LANES), [], |wave, []| {
            let pixels = |sample| StampPixels { layout, tile_offset: start + (wave * LANES + lane) * 4, sample };
            let texels: Vec<_> = (0..samples).map(|sample| pixels(sample).read_texel(0, own_sheets)).collect();
            let words = texels.iter().flat_map(|texel| texel.iter().zip(texels[0]));
            let differences = words.fold(code.literal(0), |bits, (&word, first)| bits | (word ^ first));
            differences.ne(0).when([], || {
                let codec = Codec::of(code, format);
                let mean =
                    average(texels.iter().map(|&words| codec.complete(codec.decode(words, Type::F32))).collect());
                (0..own_sheets).zip(codec.encode(mean)).for_each(|(word, bits)| pixels(0).write(0, word, bits));
                []
            })
        });
    })
}
