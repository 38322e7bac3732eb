//! Resolves a pass's multisampled attachments tile by tile, so that their samples need not go to memory and back.

use super::tile::Tile;
use crate::fallible::TryGrow;
use crate::memory::tables::table_of;
use crate::raster::kernels::Padded;
use crate::raster::{AttachmentId, AttachmentPlane, RenderTarget};
use crate::shader::program::Frame;
use crate::{Compiler, OutOfMemory, Program};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use tachylite::abi::{Buffer, Header, RUNTIME_TABLE};
use tachylite::graphics::{KernelBuffer, ResolveArguments, TileLayout, resolve_kernel};
use tachylite::image::Format;

/// The cache of resolve kernels is emptied when it grows past this size.
const MAX_KERNELS: usize = 256;

/// A cache of resolve kernels.
pub(crate) struct TileResolver {
    compiler: Compiler,
    /// By format, sample count, and the number of sheets in the tile's layout.
    kernels: FxHashMap<(Format, u32, u32), Arc<Program>>,
}

/// The resolves of one pass.
#[derive(Default)]
pub(crate) struct Resolves(Vec<Resolve>);

struct Resolve {
    attachment: usize,
    to: AttachmentPlane,
    /// The kernel that averages the samples, or `None` to take sample 0.
    kernel: Option<Arc<Program>>,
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
        for &(id, to) in &target.resolves {
            let (attachment, format) = (id.number(), to.format);
            if target.plane(attachment).is_none_or(|from| from.format.info().block_bytes != format.info().block_bytes) {
                continue;
            }
            let averages =
                matches!(id, AttachmentId::Color(_)) && !format.info().numeric.is_integer() && format.is_convertible();
            let key @ (_, samples, sheets) = (format, target.samples, TileLayout::new(&target.formats()).sheets);
            let kernel = match self.kernels.entry(key) {
                _ if !averages => None,
                Entry::Occupied(known) => Some(known.get().clone()),
                Entry::Vacant(new) => {
                    let program = self.compiler.program((), || resolve_kernel(format, samples, sheets))?;
                    Some(new.insert(Arc::new(program)).clone())
                }
            };
            resolves.try_push(Resolve { attachment, to, kernel })?;
        }
        Ok(Resolves(resolves))
    }
}

impl Resolves {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Resolves a tile. Averaging overwrites sample 0, so the tile must already have been stored.
    ///
    /// # Safety
    /// The target's memory must be valid.
    pub(super) unsafe fn run(&self, tile: &mut Tile, frame: &mut Frame, header: &Header) -> Result<(), OutOfMemory> {
        for Resolve { attachment, to, kernel } in &self.0 {
            // A span that has only been cleared needs no averaging: `store_sample` writes its clear value.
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
            unsafe { tile.store_sample(*attachment, 0, spans, Some(to)) };
        }
        Ok(())
    }
}
