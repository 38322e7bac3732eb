//! Generates the fragment kernel: a loop over stamps that runs the depth and stencil tests, the shader and blending.
//! The tests come before the shader (early Z) wherever that cannot be observed.

use super::blend::{ALPHA, Color, ColorWrite};
use super::depth_stencil::DepthStencilTests;
use super::interpolate::{StampFragments, sample_offset};
use super::linkage::slots;
use super::stage::{BufferElement, Outputs, ShaderProperties, buffer_size, build_kernel, inline_shader, write};
use super::{
    Formats, KernelBuffer, Linkage, MAX_COLOR_ATTACHMENTS, MAX_SAMPLES, OutputState, PrimitiveSetup, RasterState,
    Stamp, TileLayout,
};
use crate::Target;
use crate::ir::{Access, Expr, ExprBuilder, Mode, Op, Port, Shader, Slot, SystemValue, Type, Value};
use crate::wave::width::Workload;
use std::array::from_fn;
use std::mem::offset_of;

/// Up to this many instructions, a shader costs less than the work per stamp, so wider stamps pay off.
const SHORT_SHADER: usize = 24;

/// A fragment kernel, and what the rasteriser needs to know to run it.
#[derive(Clone, Debug)]
pub struct FragmentKernel {
    /// The kernel. Its invocations are a stamp's pixels.
    pub shader: Shader,
    /// Whether sample shading is on, so that the rasteriser must emit a separate stamp for each sample.
    pub per_sample: bool,
    /// A bit for each attachment that the kernel reads or writes, numbered as in [`TileLayout`].
    pub uses: u32,
    /// A bit for each attachment that the kernel may write.
    pub writes: u32,
}

/// Addresses one sample of a stamp's pixels in the tile's memory.
#[derive(Clone, Copy)]
pub(super) struct StampPixels<'c> {
    pub layout: TileLayout,
    /// Each lane's byte offset within a sheet. It is clamped already, so accesses need no bounds check.
    pub tile_offset: Expr<'c>,
    pub sample: u32,
}

impl<'c> StampPixels<'c> {
    fn offset(&self, attachment: usize, word: u32) -> Expr<'c> {
        self.tile_offset + 4 * self.layout.sheet(attachment, word, self.sample)
    }

    fn access() -> Access {
        Access { is_bounded: true, ..Access::new(Mode::Storage, Type::I32) }
    }

    pub fn read(&self, attachment: usize, word: u32) -> Expr<'c> {
        self.tile_offset.code.read(Self::access(), KernelBuffer::Tile.handle(), self.offset(attachment, word))
    }

    /// Reads a texel of `sheets` words, padded with zeros.
    pub fn read_texel(&self, attachment: usize, sheets: u32) -> [Expr<'c>; 4] {
        [0, 1, 2, 3]
            .map(|word| if word < sheets { self.read(attachment, word) } else { self.tile_offset.code.literal(0) })
    }

    /// Writes all lanes, unmasked. One thread owns the tile, so an uncovered lane can write back what it read.
    pub fn write(&self, attachment: usize, word: u32, bits: Expr<'c>) {
        bits.code.write(Self::access(), KernelBuffer::Tile.handle(), self.offset(attachment, word), bits);
    }
}

/// The inputs and decisions from which a fragment kernel is generated.
struct FragmentKernelBuilder<'a> {
    shader: Option<&'a Shader>,
    properties: ShaderProperties,
    linkage: &'a Linkage,
    state: &'a OutputState,
    layout: TileLayout,
    tests: DepthStencilTests,
    colors: Vec<ColorWrite>,
    per_sample: bool,
    raster: RasterState,
    /// Whether the depth and stencil tests, with their writes, run before the shader (early Z).
    early_tests: bool,
    /// Whether the tests run after the shader, but also read-only before it, to skip samples that will fail.
    prechecks_tests: bool,
}

/// Generates the kernel for a lowered fragment shader. Without a shader, it only runs the tests.
pub fn fragment_kernel(
    shader: Option<&Shader>,
    linkage: &Linkage,
    state: &OutputState,
    formats: &Formats,
    raster: RasterState,
    target: &Target,
) -> FragmentKernel {
    assert!(state.samples as usize <= MAX_SAMPLES, "the tile has room for every sample");
    let written = shader.map_or(Vec::new(), |shader| slots(shader, &[Op::Output]));
    let writes = |port| written.iter().any(|slot| slot.port == port);
    let color = |(attachment, format): (usize, &Option<_>)| {
        let is_written =
            written.iter().any(|slot| slot.port == Port::Location && usize::from(slot.index / 4) == attachment);
        let blend = state.blends[attachment];
        Some(ColorWrite {
            attachment,
            format: format.filter(|_| is_written && blend.write_mask != 0)?,
            blend,
            logic_op: state.logic_op,
        })
    };
    let (properties, modes) = shader.map(|shader| (ShaderProperties::of(shader), shader.fragment)).unwrap_or_default();
    let tests = DepthStencilTests::new(state, formats);
    let may_test_early = !properties.writes_memory && !writes(Port::FragDepth);
    let drops_samples = properties.discards || writes(Port::SampleMask) || state.alpha_to_coverage;
    let early_tests = modes.early_tests || may_test_early && !drops_samples;
    let kernel = FragmentKernelBuilder {
        shader,
        properties,
        linkage,
        state,
        layout: TileLayout::new(formats),
        tests,
        colors: formats.colors.iter().enumerate().filter_map(color).collect(),
        per_sample: state.samples > 1 && shader.is_some() && (state.sample_shading || modes.per_sample),
        raster,
        early_tests,
        prechecks_tests: !early_tests && may_test_early && tests.failure_keeps_stencil(),
    };
    let is_short = shader.is_none_or(|shader| shader.entry().len() <= SHORT_SHADER);
    let workload = Workload {
        // The steps of sampling depend on each other.
        is_latency_bound: properties.samples_textures,
        // The extra lanes are wasted on small triangles, but draws of those mostly have a depth test.
        shares_scalar_work: state.samples == 1 && (is_short || state.depth_test.is_none()),
        leaves_lanes_idle: false,
        needs_narrow_subgroups: properties.uses_subgroup,
    };
    let lanes = workload.lanes(target).max(shader.map_or(0, |shader| shader.subgroup_size));
    let colors = kernel.colors.iter().fold(0, |bits, color| bits | 1 << color.attachment);
    let [uses, writes] = tests.attachments().map(|bits| bits | colors);
    FragmentKernel {
        shader: build_kernel(shader, lanes, |code, is_live| kernel.build(code, lanes, is_live)),
        per_sample: kernel.per_sample,
        uses,
        writes,
    }
}

impl FragmentKernelBuilder<'_> {
    /// Generates the loop over the stamps.
    fn build(&self, code: &ExprBuilder, lanes: u32, is_live: Value) {
        let lane = code.system(SystemValue::LocalIndex);
        let bytes = size_of::<Stamp>() as u32 + 4 * if self.per_sample { 2 } else { self.state.samples };
        let last_sample = if self.per_sample { self.state.samples - 1 } else { 0 };
        let max_offset = 4 * (self.layout.sheet(0, 0, last_sample) + TileLayout::EXTENT.pow(2) - lanes);
        let [passed] =
            code.repeat(buffer_size(code, KernelBuffer::Work) / bytes, [code.literal(0)], |number, [passed]| {
                let stamp = BufferElement::new(KernelBuffer::Work, number * bytes, bytes as usize);
                let tile_offset =
                    stamp.field(code, Type::I32, offset_of!(Stamp, tile_offset)).unsigned_min(max_offset) + lane * 4;
                [self.stamp(stamp, tile_offset, lane, is_live, passed)]
            });
        if self.state.counts_samples {
            write(KernelBuffer::Counts, lane * 4, passed);
        }
    }

    /// Tests, shades and blends one stamp, whose lanes are at `tile_offset`. Returns `count` plus the samples that
    /// pass.
    fn stamp<'c>(
        &self,
        stamp: BufferElement,
        tile_offset: Expr<'c>,
        lane: Expr<'c>,
        is_live: Value,
        count: Expr<'c>,
    ) -> Expr<'c> {
        let code = lane.code;
        let field = |ty, field| stamp.field(code, ty, field);
        let extra = |word: u32| field(Type::I32, size_of::<Stamp>() + 4 * word as usize);
        let samples = 0..if self.per_sample { 1 } else { self.state.samples };
        let mut covered: Vec<Expr> =
            samples.clone().map(|sample| (extra(sample) & (code.literal(1) << lane)).ne(0)).collect();
        let shaded_sample = self.per_sample.then(|| extra(1));
        let number = |sample: u32| shaded_sample.unwrap_or(code.literal(sample));
        let as_bits = |covered: &[Expr<'c>]| {
            (0..)
                .zip(covered)
                .fold(code.literal(0), |bits, (sample, is)| bits | is.select(code.literal(1) << number(sample), 0))
        };

        let in_stamp = [lane & 1 | lane >> 1 & 2, lane >> 1 & 1 | lane >> 2 & !1];
        let corner = field(Type::I32, offset_of!(Stamp, pixel));
        let fragments = StampFragments {
            linkage: self.linkage,
            samples: self.state.samples,
            has_depth_bias: self.raster.depth_bias,
            primitive: BufferElement::new(
                KernelBuffer::Primitives,
                field(Type::I32, offset_of!(Stamp, primitive)),
                size_of::<PrimitiveSetup>(),
            ),
            pixel: [(corner & 0xffff) + in_stamp[0], (corner >> 16) + in_stamp[1]].map(|coordinate| coordinate.value),
            centre: from_fn(|axis| {
                (field(Type::F32, offset_of!(Stamp, from_origin) + 4 * axis) + in_stamp[axis].to_float()).value
            }),
            sample: shaded_sample.map(|sample| sample.value),
            coverage: as_bits(&covered).value,
        };

        let pixels = |sample| StampPixels { layout: self.layout, tile_offset, sample };
        let test = |covered: &mut [Expr<'c>], replaced: Option<Expr<'c>>, commits| {
            let is_front = fragments.field(code, Type::I32, offset_of!(PrimitiveSetup, is_front)).ne(0);
            for (sample, covered) in (0..).zip(covered) {
                let offset = (self.state.samples > 1).then(|| sample_offset(self.state.samples, number(sample)));
                let depth = replaced.map_or_else(
                    || fragments.depth(code, offset),
                    |depth| fragments.clamp_depth(depth.bitcast(Type::F32)),
                );
                *covered = self.tests.apply(pixels(sample), *covered, depth, is_front, commits);
            }
        };

        let tests_before_shader = (self.early_tests || self.prechecks_tests) && self.tests.attachments()[0] != 0;
        if tests_before_shader {
            test(&mut covered, None, self.early_tests);
        }
        let has_fragment = covered.iter().fold(code.literal(false), |any, &covered| any | covered);
        let any_left = if tests_before_shader && self.shader.is_some() {
            has_fragment.unary(Op::Ballot, Type::I32).ne(0)
        } else {
            code.literal(true)
        };
        any_left.when([count], || {
            code.build(|b| b.store(is_live, has_fragment.value));
            let outputs = self.shade(fragments, has_fragment, is_live);
            let mut sources: Vec<Color> =
                (0..=MAX_COLOR_ATTACHMENTS).map(|location| color_output(code, &outputs, location)).collect();
            if self.raster.smooth_lines && self.is_float(0) {
                sources[0][ALPHA] = sources[0][ALPHA].bitcast(Type::F32) * fragments.line_coverage(code);
            }
            let survives = if self.properties.discards {
                code.wrap(code.build(|b| b.load(Type::Bool, is_live)))
            } else {
                code.literal(true)
            };
            for (sample, covered) in (0..).zip(&mut covered) {
                *covered = *covered & survives & self.keeps_sample(&outputs, sources[0][ALPHA], number(sample));
            }
            if self.state.alpha_to_one {
                (0..sources.len())
                    .filter(|&location| self.is_float(location))
                    .for_each(|location| sources[location][ALPHA] = code.literal(1.0));
            }
            if !self.early_tests {
                test(&mut covered, outputs.get(Slot::new(Port::FragDepth, 0)), true);
            }
            for (color, (sample, &passed)) in
                self.colors.iter().flat_map(|color| (0..).zip(&covered).map(move |sample| (color, sample)))
            {
                color.apply(pixels(sample), passed, [sources[color.attachment], sources[MAX_COLOR_ATTACHMENTS]]);
            }
            [covered.iter().fold(count, |count, passed| count + passed.select(1, 0))]
        })[0]
    }

    /// Whether the colour at `location` counts as floats: true unless it is written to an integer attachment.
    fn is_float(&self, location: usize) -> bool {
        !self.colors.iter().any(|color| color.attachment == location && color.format.info().numeric.is_integer())
    }

    fn shade<'c>(&self, fragments: StampFragments, has_fragment: Expr<'c>, is_live: Value) -> Outputs<'c> {
        let Some(shader) = self.shader else { return Outputs::none() };
        let code = has_fragment.code;
        // Running every lane avoids masking. But inputs extrapolated far outside the primitive could make a loop
        // endless, and subgroup operations would see the extra lanes, so such shaders run only in covered quads.
        let runs = if self.properties.loops || self.properties.uses_subgroup {
            [1, 2]
                .into_iter()
                .fold(has_fragment, |any, other| any | code.emit(Op::ShuffleXor, Type::Bool, &[any.value], other))
        } else {
            code.literal(true)
        };
        inline_shader(shader, runs, is_live, |code, op, imm, args| fragments.read(code, op, imm, args).value)
    }

    /// Whether `sample` stays covered after the shader's sample mask and alpha to coverage.
    fn keeps_sample<'c>(&self, outputs: &Outputs<'c>, alpha: Expr<'c>, sample: Expr<'c>) -> Expr<'c> {
        let mask = outputs.get(Slot::new(Port::SampleMask, 0));
        let kept = mask.map_or(sample.code.literal(true), |mask| (mask.bitcast(Type::I32) >> sample & 1).ne(0));
        let threshold = (sample.to_float() + 0.5) / self.state.samples as f32;
        if self.state.alpha_to_coverage { kept & threshold.le(alpha.bitcast(Type::F32)) } else { kept }
    }
}

/// The shader's colour output at `location`. Components that it does not write come from opaque black.
fn color_output<'c>(code: &'c ExprBuilder, outputs: &Outputs<'c>, location: usize) -> Color<'c> {
    from_fn(|at| {
        let missing = code.literal(if at == ALPHA { 1.0 } else { 0.0 });
        outputs.get(Slot::new(Port::Location, (4 * location + at) as u8)).unwrap_or(missing)
    })
}
