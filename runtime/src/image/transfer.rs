//! Copies, clears, blits and resolves. Operations that only move bytes run here, and those that convert formats run as
//! generated shaders.

use super::texel_box::RowIndex;
use super::{RegionError, TexelBox};
use crate::tasks::graph::Plan;
use crate::{Compiler, Dispatcher, FloatMode, OutOfMemory, Program};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use tachylite::abi::Buffer;
use tachylite::image::{
    BlitRegion, Filter, Format, ImageDescriptor, ResolveMode, StaticState, TransferShader, encode_color,
};

/// About how many bytes one thread moves in a nanosecond.
const BYTES_PER_NANO: u64 = 4;
/// A clear copies from a buffer of repeated texels. Its size is a multiple of every texel size.
const PATTERN_BYTES: usize = 96 * 16;
/// The cache of conversion programs is emptied when it grows past this size.
const MAX_PROGRAMS: usize = 256;

/// One region of a transfer command, whose source and destination are known to be compatible.
#[derive(Clone, Debug)]
pub struct Operation(OperationKind);

#[derive(Clone, Debug)]
enum OperationKind {
    Copy { from: TexelBox, to: TexelBox },
    Clear { to: TexelBox, texel: [u8; 32] },
    Convert { transfer: TransferShader, boxes: [TexelBox; 2], region: BlitRegion },
}

impl Operation {
    /// Copies blocks as they are.
    pub fn copy(from: TexelBox, to: TexelBox) -> Result<Self, RegionError> {
        require((from.block_bytes, from.samples, from.extent) == (to.block_bytes, to.samples, to.extent))?;
        Ok(Self(OperationKind::Copy { from, to }))
    }

    /// Fills a box with a colour, given as [`encode_color`] takes it.
    pub fn clear(to: TexelBox, color: [u32; 4]) -> Result<Self, RegionError> {
        require(to.format.info().decoded.is_none() && to.format.info().ycbcr.is_none())?;
        let _mode = FloatMode::enter();
        Ok(Self(OperationKind::Clear { to, texel: encode_color(to.format, color) }))
    }

    /// Scales, mirrors and converts a region. Both boxes are whole layers, and the filter may read anywhere in `from`.
    pub fn blit(
        mut from: TexelBox,
        mut to: TexelBox,
        region: BlitRegion,
        filter: Filter,
        is_volume: bool,
    ) -> Result<Self, RegionError> {
        // A nearest blit within one format only moves bits, so all formats of one size can share a program.
        if let Some(bits) = plain_format(from.block_bytes).filter(|_| filter == Filter::Nearest)
            && from.format == to.format
        {
            (from.format, to.format) = (bits, bits);
        }
        Self::convert(TransferShader::Blit { filter, is_volume }, [from, to], region)
    }

    /// Resolves a multisampled box into a single-sampled one. Depth and stencil follow `mode`. Colours are averaged,
    /// unless they are integers, which take sample zero.
    pub fn resolve(mut from: TexelBox, mut to: TexelBox, mode: ResolveMode) -> Result<Self, RegionError> {
        require((from.format, from.extent) == (to.format, to.extent))?;
        let (format, mut shader) = (from.format, TransferShader::Resolve);
        if let Some(bits) = format.info().depth.or(format.info().stencil).and(plain_format(from.block_bytes)) {
            require(mode != ResolveMode::Average || format.info().stencil.is_none())?;
            (from.format, to.format, shader) = (bits, bits, TransferShader::ResolveDepthStencil { format, mode });
        }
        let corners = |TexelBox { origin: [x, y, _], extent: [width, height, layers], .. }| {
            [[x, y, 0], [x + width, y + height, layers]].map(|corner| corner.map(u32::cast_signed))
        };
        Self::convert(shader, [from, to], BlitRegion { source: corners(from), target: corners(to) })
    }

    /// The memory that it may read, the memory that it may write, and about how many bytes it writes.
    pub fn footprint(&self) -> (Buffer, Buffer, u64) {
        let (from, to) = match &self.0 {
            OperationKind::Clear { to, .. } => (to, to),
            OperationKind::Copy { from, to } | OperationKind::Convert { boxes: [from, to], .. } => (from, to),
        };
        (from.memory, to.memory, to.row_count() * to.row_bytes() as u64)
    }

    fn convert(transfer: TransferShader, boxes: [TexelBox; 2], region: BlitRegion) -> Result<Self, RegionError> {
        let [from, to] = boxes.map(|texel_box| texel_box.format);
        require(from.info().decoded.unwrap_or(from).is_convertible() && to.is_convertible())?;
        // The shader is safe with any region, but would waste time on a huge one.
        let extent = boxes[1].view().extent;
        let is_inside = |corner: &[i32; 3]| (0..3).all(|axis| corner[axis].cast_unsigned() <= extent[axis]);
        if !region.target.iter().all(is_inside) {
            return Err(RegionError::OutsideImage);
        }
        Ok(Self(OperationKind::Convert { transfer, boxes, region }))
    }
}

fn require(is_compatible: bool) -> Result<(), RegionError> {
    is_compatible.then_some(()).ok_or(RegionError::Incompatible)
}

/// An unsigned integer format of a given size.
fn plain_format(bytes: u32) -> Option<Format> {
    use Format::*;
    [R8_UINT, R16_UINT, R32_UINT, R32G32_UINT, R32G32B32A32_UINT].into_iter().find(|it| it.info().block_bytes == bytes)
}

/// # Safety
/// The box's memory must be valid, and `row` inside the box.
unsafe fn fill_row(to: &TexelBox, row: RowIndex, pattern: &[u8; PATTERN_BYTES]) {
    let mut x = 0;
    while x < to.extent[0] {
        let (start, blocks) = to.run_at(row, x);
        let bytes = blocks as usize * to.block_bytes as usize;
        for at in (0..bytes).step_by(PATTERN_BYTES) {
            // SAFETY: this lies in the row, and is no longer than the pattern.
            unsafe { start.add(at).copy_from_nonoverlapping(pattern.as_ptr(), PATTERN_BYTES.min(bytes - at)) };
        }
        x += blocks;
    }
}

/// # Safety
/// The boxes' memory must be valid, their sizes equal, and `row` inside them.
unsafe fn copy_row(from: &TexelBox, to: &TexelBox, row: RowIndex) {
    let mut x = 0;
    while x < to.extent[0] {
        let ((source, readable), (target, writable)) = (from.run_at(row, x), to.run_at(row, x));
        let blocks = readable.min(writable);
        // SAFETY: so many blocks lie together in both rows.
        unsafe { target.copy_from(source, blocks as usize * to.block_bytes as usize) };
        x += blocks;
    }
}

/// Runs operations, with the workers if they are large. Several threads may use it at once.
pub struct TransferEngine {
    compiler: Compiler,
    programs: Mutex<FxHashMap<ProgramKey, Arc<Program>>>,
}

type ProgramKey = (TransferShader, [StaticState; 2]);

impl TransferEngine {
    /// An engine that compiles its conversions with `compiler`.
    pub fn new(compiler: Compiler) -> Self {
        Self { compiler, programs: Mutex::default() }
    }

    /// Carries an operation out, unless cancelled. It may change the dispatcher's tables and push constants.
    ///
    /// # Safety
    /// The memory of the operation's boxes must be valid, and nothing else may use what it writes. The compiler's
    /// cache must be [trusted](crate::Program#trust).
    pub unsafe fn run(&self, dispatcher: &mut Dispatcher, operation: &Operation) -> Result<(), OutOfMemory> {
        let each_row = |texel_box: &TexelBox, row_nanos, work: &(dyn Fn(RowIndex) + Sync)| {
            let plan = Plan::of_small_items(&"image transfer", row_nanos);
            dispatcher.graph.for_each(plan, texel_box.row_count(), |index| work(texel_box.row(index)));
        };
        let nanos =
            |texel_box: &TexelBox| u64::from(texel_box.extent[0]) * u64::from(texel_box.block_bytes) / BYTES_PER_NANO;
        match &operation.0 {
            // SAFETY: the caller vouches for the memory, and `Operation::copy` checked that the sizes match.
            OperationKind::Copy { from, to } => each_row(to, nanos(to), &|row| unsafe { copy_row(from, to, row) }),
            OperationKind::Clear { to, texel } => {
                let mut pattern = [0; PATTERN_BYTES];
                pattern.chunks_exact_mut(to.block_bytes as usize).for_each(|it| it.copy_from_slice(&texel[..it.len()]));
                // SAFETY: the caller vouches for the memory, and the row is one of the box's.
                each_row(to, nanos(to), &|row| unsafe { fill_row(to, row, &pattern) });
            }
            OperationKind::Convert { transfer, boxes, region } => {
                // SAFETY: the caller vouches for the memory.
                unsafe { self.convert(dispatcher, *transfer, boxes, region) }?
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn convert(
        &self,
        dispatcher: &mut Dispatcher,
        transfer: TransferShader,
        boxes: &[TexelBox; 2],
        region: &BlitRegion,
    ) -> Result<(), OutOfMemory> {
        let descriptors =
            [0, 1].map(|at| ImageDescriptor::new(&boxes[at].view(), Dispatcher::plain_descriptor(at as u32)));
        let static_state = descriptors.each_ref().map(|descriptor| descriptor.state.static_state());

        let mut programs = self.programs.lock();
        if programs.len() > MAX_PROGRAMS {
            programs.clear();
        }
        let program = match programs.entry((transfer, static_state)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                let bindings = Dispatcher::plain_layout(2).bindings;
                let shader = || transfer.shader([0, 1].map(|at| bindings[at].first), static_state);
                new.insert(Arc::new(self.compiler.program((), shader)?)).clone()
            }
        };
        drop(programs);
        let constants = region.push_constants();
        dispatcher.push_constants_mut()[..constants.len()].copy_from_slice(&constants);
        let texels = boxes.iter().map(|texel_box| texel_box.memory);
        // SAFETY: the caller vouches for the texels.
        unsafe { dispatcher.run_on_host_memory(&program, region.workgroups(), texels, &descriptors) }
    }
}
