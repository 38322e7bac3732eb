//! Generates the depth bounds, stencil and depth tests of a fragment kernel.

use super::stage::argument;
use super::work_list::WavePixels;
use super::{Formats, FragmentArguments, OutputState, StencilFace, StencilOp, TileLayout};
use crate::image::{Codec, CompareOp, Format};
use crate::ir::{Expr, Type};
use std::mem::offset_of;

const STENCIL_MAX: u32 = 0xff;

/// The tests that are on and have an attachment.
#[derive(Clone, Copy, Default)]
pub(super) struct DepthStencilTests {
    depth: Option<(Format, CompareOp)>,
    bounds: Option<Format>,
    stencil: Option<[StencilFace; 2]>,
    writes_depth: bool,
}

impl DepthStencilTests {
    pub fn new(state: &OutputState, formats: &Formats) -> Self {
        let depth = formats.depth.zip(state.depth_test);
        Self {
            depth,
            bounds: formats.depth.filter(|_| state.depth_bounds),
            stencil: state.stencil.filter(|_| formats.stencil.is_some()),
            writes_depth: state.depth_write && depth.is_some(),
        }
    }

    /// A bit for each attachment that the tests read, numbered as in [`TileLayout`].
    pub fn read(&self) -> u32 {
        u32::from(self.depth.is_some() || self.bounds.is_some()) << TileLayout::DEPTH | self.written()
    }

    /// The same for those that they may write.
    pub fn written(&self) -> u32 {
        u32::from(self.writes_depth) << TileLayout::DEPTH | u32::from(self.has_stencil()) << TileLayout::STENCIL
    }

    pub fn has_stencil(&self) -> bool {
        self.stencil.is_some()
    }

    pub fn is_only_depth(&self) -> bool {
        self.depth.is_some() && self.bounds.is_none() && self.stencil.is_none()
    }

    /// Whether a sample that fails the depth test has no effect, and would still fail after any of this draw's writes.
    pub fn depth_failure_is_final(&self) -> bool {
        self.failure_keeps_stencil()
            && self.depth.is_some_and(|(_, compare)| compare != CompareOp::NotEqual || !self.writes_depth)
    }

    /// Whether a failing sample leaves the stencil attachment unchanged. If so, it can be rejected before the shader
    /// has decided whether to discard it.
    pub fn failure_keeps_stencil(&self) -> bool {
        self.stencil.iter().flatten().all(|face| face.fail == StencilOp::Keep && face.depth_fail == StencilOp::Keep)
    }

    /// Tests one sample, and returns which of the `covered` lanes pass. Only with `commits` are the attachments
    /// updated. `exported` is the stencil reference that the shader wrote, if any.
    pub fn apply<'c>(
        &self,
        pixels: WavePixels,
        covered: Expr<'c>,
        depth: Expr<'c>,
        exported: Option<Expr<'c>>,
        is_front: Expr<'c>,
        commits: bool,
    ) -> Expr<'c> {
        let code = covered.code;
        let has_depth = self.read() >> TileLayout::DEPTH & 1 != 0;
        let stored = if has_depth { pixels.read(code, TileLayout::DEPTH, 1)[0] } else { code.literal(0) };
        // Depths are compared in the attachment's format, so a bound is rounded just as the stored depth was.
        let encode = |format, depth| Codec::of(code, format).encode([depth; 4])[0];
        let test = |format: Format, compare, encoded: Expr<'c>| match format {
            Format::D32_SFLOAT => passes(compare, encoded.bitcast(Type::F32), stored.bitcast(Type::F32)),
            _ => passes(compare, encoded, stored & ((1u32 << format.info().channels[0].bits) - 1)),
        };
        let mut covered = covered;
        if let Some(format) = self.bounds {
            for (at, compare) in [(0, CompareOp::LessOrEqual), (4, CompareOp::GreaterOrEqual)] {
                let bound = argument(code, Type::F32, offset_of!(FragmentArguments, depth_bounds) + at);
                covered = covered & test(format, compare, encode(format, bound));
                if format != Format::D32_SFLOAT {
                    // Encoding clamps an unrestricted bound, which must still fail every depth that lies beyond it.
                    covered = covered & passes(compare, bound, bound.clamp(0.0, 1.0));
                }
            }
        }
        let encoded = self.depth.map(|(format, _)| encode(format, depth));
        let depth_passes = match self.depth.zip(encoded) {
            Some(((format, compare), encoded)) => test(format, compare, encoded),
            None => code.literal(true),
        };

        let mut passed = covered & depth_passes;
        if let Some([front, back]) = self.stencil {
            let old = pixels.read(code, TileLayout::STENCIL, 1)[0];
            let test = |face: StencilFace, side: usize| {
                let field = offset_of!(FragmentArguments, stencil) + 12 * side;
                let [reference, compared, written] =
                    [0, 4, 8].map(|at| argument(code, Type::I32, field + at) & STENCIL_MAX);
                let reference = exported.map_or(reference, |exported| exported & STENCIL_MAX);
                let stencil_passes = passes(face.compare, reference & compared, old & compared);
                let [fail, depth_fail, pass] =
                    [face.fail, face.depth_fail, face.pass].map(|op| apply_stencil_op(op, old, reference));
                let new = stencil_passes.select(depth_passes.select(pass, depth_fail), fail);
                [stencil_passes, new & written | old & !written]
            };
            let [stencil_passes, new] = is_front.branch(|| test(front, 0), || test(back, 1));
            if commits {
                pixels.write(TileLayout::STENCIL, &[new], covered);
            }
            passed = passed & stencil_passes;
        }
        if let Some(new) = encoded.filter(|_| commits && self.writes_depth) {
            pixels.write(TileLayout::DEPTH, &[new], passed);
        }
        passed
    }
}

fn passes<'c>(compare: CompareOp, new: Expr<'c>, old: Expr<'c>) -> Expr<'c> {
    match compare {
        CompareOp::Never => new.code.literal(false),
        CompareOp::Less => new.lt(old),
        CompareOp::Equal => new.eq(old),
        CompareOp::LessOrEqual => new.le(old),
        CompareOp::Greater => old.lt(new),
        CompareOp::NotEqual => new.ne(old),
        CompareOp::GreaterOrEqual => old.le(new),
        CompareOp::Always => new.code.literal(true),
    }
}

/// The new stencil value, of which only the low byte counts.
fn apply_stencil_op<'c>(op: StencilOp, old: Expr<'c>, reference: Expr<'c>) -> Expr<'c> {
    match op {
        StencilOp::Keep => old,
        StencilOp::Zero => old.code.literal(0),
        StencilOp::Replace => reference,
        StencilOp::IncrementAndClamp => (old + 1).min(STENCIL_MAX),
        StencilOp::DecrementAndClamp => (old - 1).max(0),
        StencilOp::Invert => !old,
        StencilOp::IncrementAndWrap => old + 1,
        StencilOp::DecrementAndWrap => old - 1,
    }
}
