//! Generates the multisample resolve kernel, which combines a tile's samples while they are still in the cache.

use super::TileLayout;
use super::stage::{argument, build_kernel};
use super::work_list::{read_tile, write_tile};
use crate::image::{Format, ResolveMode, generate::resolve_words};
use crate::ir::{Shader, SystemValue, Type};
use std::array::from_fn;
use std::mem::offset_of;

const LANES: u32 = TileLayout::CELL_PIXELS;

/// The arguments of a resolve kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ResolveArguments {
    /// A bit for each span of the tile that is to be resolved.
    pub spans: u64,
    /// The attachment's first sheet.
    pub first_sheet: u32,
}

/// A kernel that replaces each pixel's first sample with the resolved value. Integers cannot be averaged, and
/// `sheets` is [`TileLayout::sheets`].
pub fn resolve_kernel(format: Format, mode: ResolveMode, samples: u32, sheets: u32) -> Shader {
    let (layout, own_sheets) = (TileLayout { sheets, ..TileLayout::default() }, TileLayout::sheets_of(format));
    build_kernel(None, LANES, |code, _| {
        let lane = code.system(SystemValue::LocalIndex);
        let first_sheet = argument(code, Type::I32, offset_of!(ResolveArguments, first_sheet));
        let start = first_sheet.unsigned_min(sheets - own_sheets) * (4 * TileLayout::SHEET_WORDS);
        let [low, high] = [0, 4].map(|half| argument(code, Type::I32, offset_of!(ResolveArguments, spans) + half));
        code.repeat(code.literal(TileLayout::PIXELS / LANES), [], |cell, []| {
            let span = cell / (TileLayout::SPAN_PIXELS / LANES);
            (span.lt(32).select(low, high) >> span & 1).ne(0).when([], || {
                let offset = |word, sample| start + (cell * LANES + lane) * 4 + 4 * layout.sheet(0, word, sample);
                let read =
                    |word, sample| if word < own_sheets { read_tile(offset(word, sample)) } else { code.literal(0) };
                let texels: Vec<[_; 4]> =
                    (0..samples).map(|sample| from_fn(|word| read(word as u32, sample))).collect();
                let words = texels.iter().flat_map(|texel| texel.iter().zip(texels[0]));
                let differences = words.fold(code.literal(0), |bits, (&word, first)| bits | (word ^ first));
                differences.ne(0).when([], || {
                    let resolved = resolve_words(format, mode, &texels);
                    (0..own_sheets).zip(resolved).for_each(|(word, bits)| write_tile(offset(word, 0), bits));
                    []
                })
            })
        });
    })
}
