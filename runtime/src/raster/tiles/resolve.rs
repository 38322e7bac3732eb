//! Resolves a pass's multisampled attachments tile by tile, so that their samples need not go to memory and back.

use super::tile::Tile;
use crate::fallible::TryGrow;
use crate::memory::tables::table_of;
use crate::raster::kernels::Padded;
use crate::raster::{AttachmentPlane, RenderTarget};
use crate::shader::program::Frame;
use crate::{Compiler, OutOfMemory, Program};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use tachylite::abi::{Buffer, Header, RUNTIME_TABLE};
use tachylite::graphics::{KernelBuffer, ResolveArguments, TileLayout, resolve_kernel};
use tachylite::image::{Format, ResolveMode};

/// The cache of resolve kernels is emptied when it grows past this size.
const MAX_KERNELS: usize = 256;

/// A cache of resolve kernels.
pub(crate) struct TileResolver {
    compiler: Compiler,
    /// By format, mode, sample count, and the number of sheets in the tile's layout.
    kernels: FxHashMap<(Format, ResolveMode, u32, u32), Arc<Program>>,
}

/// The resolves of one pass.
#[derive(Default)]
pub(crate) struct Resolves(Vec<Resolve>);

struct Resolve {
    attachment: usize,
    to: AttachmentPlane,
    /// The kernel that combines the samples in sample 0, if any.
    kernel: Option<Arc<Program>>,
    /// How many samples are stored.
    samples: u32,
}

impl TileResolver {
    pub fn new(compiler: Compiler) -> Self {
        Self { compiler, kernels: FxHashMap::default() }
    }

    /// Finds or compiles the kernels for the resolves of `target`.
    pub fn prepare(&mut self, target: &RenderTarget) -> Result<Resolves, OutOfMemory> {
        let mut resolves = Vec::new();
        if self.kernels.len() > MAX_KERNELS {
            self.kernels.clear();
        }
        for &(id, to, mode) in &target.resolves {
            let (attachment, format) = (id.number(), to.format);
            if target.plane(attachment).is_none_or(|from| from.format.info().block_bytes != format.info().block_bytes) {
                continue;
            }
            let needs_kernel = match mode {
                ResolveMode::SampleZero => false,
                ResolveMode::Average => format.is_convertible() && !format.info().numeric.is_integer(),
                ResolveMode::Min | ResolveMode::Max => attachment >= TileLayout::DEPTH,
            };
            let key @ (.., samples, sheets) = (format, mode, target.samples, TileLayout::new(&target.formats()).sheets);
            let kernel = match self.kernels.entry(key) {
                _ if !needs_kernel => None,
                Entry::Occupied(known) => Some(known.get().clone()),
                Entry::Vacant(new) => {
                    let program = self.compiler.program((), || resolve_kernel(format, mode, samples, sheets))?;
                    Some(new.insert(Arc::new(program)).clone())
                }
            };
            resolves.try_push(Resolve { attachment, to, kernel, samples: 1 })?;
        }
        Ok(Resolves(resolves))
    }
}

impl Resolves {
    /// Adds a copy of all of an attachment's `samples`.
    pub fn add_copy(&mut self, attachment: usize, to: AttachmentPlane, samples: u32) -> Result<(), OutOfMemory> {
        self.0.try_push(Resolve { attachment, to, kernel: None, samples })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Resolves a tile. A kernel overwrites sample 0, so the tile must already have been stored.
    ///
    /// # Safety
    /// The target's memory must be valid.
    pub(super) unsafe fn run(&self, tile: &mut Tile, frame: &mut Frame, header: &Header) -> Result<(), OutOfMemory> {
        for Resolve { attachment, to, kernel, samples } in &self.0 {
            // A span that has only been cleared needs no kernel: `store_sample` writes its clear value.
            let spans = tile.uncleared(*attachment);
            // SAFETY: the caller vouches for the target.
            unsafe { tile.load(*attachment, spans) };
            if let Some(kernel) = kernel.as_ref().filter(|_| spans != 0) {
                let first_sheet = tile.layout.first_sheets[*attachment];
                let mut arguments = Padded::new(ResolveArguments { spans, first_sheet });
                let mut records = [Buffer::default(); KernelBuffer::Attributes as usize + 1];
                records[KernelBuffer::Arguments as usize] = arguments.record();
                records[KernelBuffer::Tile as usize] = tile.memory.record();
                let mut runner = frame.prepare(kernel, header)?;
                runner.set_table(RUNTIME_TABLE, table_of(&records));
                // SAFETY: the kernel uses only these records, and was made for the tile's layout.
                unsafe { runner.run([0; 3]) };
            }
            // SAFETY: the caller vouches for the target.
            (0..*samples).for_each(|sample| unsafe { tile.store_sample(*attachment, sample, spans, Some(to)) });
        }
        Ok(())
    }
}
