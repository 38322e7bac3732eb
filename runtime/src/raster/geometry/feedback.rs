//! Transform feedback.
//!
//! A geometry task only notes which of its vertices are captured. Once all tasks are done, a prefix sum of their counts
//! gives each task its offset in the buffers, and the copies can run in parallel.

use crate::OutOfMemory;
use crate::fallible::{TryGrow, try_collect};
use crate::raster::Statistics;
use crate::raster::binning::bins::{Bins, CapturedPrimitives};
use crate::raster::scene::DrawCall;
use crate::raster::state::CaptureLayout;
use tachylite::abi::Buffer;
use tachylite::ir::Capture;

/// A buffer that primitives are captured in.
#[derive(Clone, Copy, Debug, Default)]
pub struct FeedbackBuffer {
    /// Its bound range.
    pub range: Buffer,
    /// The byte offset in the range at which the next vertex goes.
    pub offset: u32,
}

/// The transform feedback bindings. Output to an unbound buffer is dropped.
pub type FeedbackBuffers = [Option<FeedbackBuffer>; Capture::BUFFERS];

/// Vertices to copy to one buffer, which has room for them.
pub(crate) struct FeedbackCopy<'a> {
    captures: &'a CaptureLayout,
    bins: &'a Bins,
    vertices: &'a [u32],
    address: u64,
}

/// Assigns buffer space to the primitives that fit, in draw order, and advances the buffers' offsets.
pub(crate) fn plan<'a>(
    buffers: &mut FeedbackBuffers,
    bins: &'a [Bins],
    call_of: impl Fn(u32) -> DrawCall<'a>,
    statistics: &mut Statistics,
) -> Result<Vec<FeedbackCopy<'a>>, OutOfMemory> {
    let mut all = try_collect(bins.iter().flat_map(|bins| bins.captured.iter().map(move |it| (it, bins))))?;
    // All of a step's vertices are in the same bins, in order.
    all.sort_unstable_by_key(|(captured, _)| (captured.step, captured.vertices.start));
    let mut copies = Vec::new();
    for (CapturedPrimitives { step, stream, vertices }, bins) in all {
        let call = call_of(*step);
        let (corners, captures) = (call.topology.corners(), call.pipeline.captures.iter());
        let captures = captures.filter(|captures| captures.stream == *stream);
        let room = captures.clone().filter_map(|captures| {
            let FeedbackBuffer { range, offset } = buffers[captures.buffer]?;
            Some(range.size.saturating_sub(offset.into()) as usize / (corners * captures.stride as usize))
        });
        let needed = vertices.len() / corners;
        let written = room.min().unwrap_or(0).min(needed);
        statistics.feedback_needed[*stream as usize] += needed as u64;
        statistics.feedback_written[*stream as usize] += written as u64;
        for captures in captures {
            let Some(FeedbackBuffer { range, offset }) = &mut buffers[captures.buffer] else { continue };
            let vertices = &bins.captured_vertices[vertices.start..][..written * corners];
            copies.try_push(FeedbackCopy { captures, bins, vertices, address: range.base + u64::from(*offset) })?;
            *offset += vertices.len() as u32 * captures.stride;
        }
    }
    Ok(copies)
}

impl FeedbackCopy<'_> {
    pub fn vertices(&self) -> usize {
        self.vertices.len()
    }

    /// # Safety
    /// The buffer must be valid.
    pub unsafe fn run(&self) {
        for (address, &start) in (self.address..).step_by(self.captures.stride as usize).zip(self.vertices) {
            let vertex = &self.bins.vertices[start as usize..];
            for &(word, offset) in &self.captures.words {
                // SAFETY: the plan found room for each vertex's stride, and the pipeline keeps each word within that.
                unsafe { ((address + u64::from(offset)) as *mut u32).write_unaligned(vertex[word]) };
            }
        }
    }
}
