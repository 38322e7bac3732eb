//! The kernel that averages the samples of a tile, while they are still in the cache.

use super::TileLayout;
use super::fragment::Pixels;
use super::stage::{argument, build_kernel};
use crate::image::{Codec, Format, generate::average};
use crate::ir::{Shader, SystemValue, Type};

const LANES: u32 = 16;

/// A kernel that leaves the average of each pixel in its first sample. `format` has floats, and a sample of the tile
/// has so many `sheets`. Its one argument is the number of the attachment's first sheet.
pub fn resolve_kernel(format: Format, samples: u32, sheets: u32) -> Shader {
    let (layout, own_sheets) = (TileLayout { sheets, ..TileLayout::default() }, TileLayout::sheets_of(format));
    build_kernel(None, LANES, |code, _| {
        let lane = code.system(SystemValue::LocalIndex);
        let start = argument(code, Type::I32, 0).unsigned_min(sheets - own_sheets) * (4 * TileLayout::SHEET_WORDS);
        code.repeat(code.literal(TileLayout::EXTENT.pow(2) / LANES), [], |wave, []| {
            let pixels = |sample| Pixels { layout, place: start + (wave * LANES + lane) * 4, sample };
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
