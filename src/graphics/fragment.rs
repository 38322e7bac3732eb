//! Generates the fragment kernel: a loop over waves of fragments that runs the shader, blending, and the depth and
//! stencil tests that the rasteriser leaves to it. The tests come before the shader (early Z) wherever that cannot be
//! observed.

use super::blend::{ALPHA, Color};
use super::input_attachments::attachment_and_word;
use super::interpolate::{Fragments, Interpolator, is_per_lane, sample_offset};
use super::plan::KernelPlan;
use super::stage::{Outputs, argument, build_kernel, inline_shader, write};
use super::work_list::{FragmentWave, WaveKind, WorkList};
use super::{
    Formats, FragmentArguments, FragmentPlan, KernelBuffer, Linkage, MAX_COLOR_ATTACHMENTS, MAX_SAMPLES, OutputState,
    PrimitiveSetup, RasterState, TileLayout,
};
use crate::Options;
use crate::ir::{Expr, ExprBuilder, Op, Port, Shader, Slot, SystemValue, Type, Value};
use crate::wave::width::Workload;
use std::array::from_fn;
use std::mem::offset_of;

/// Up to this many instructions, a shader costs less than the work per stamp, so wider stamps pay off.
const SHORT_SHADER: usize = 24;

/// The inputs and decisions from which a fragment kernel is generated.
struct FragmentKernelBuilder<'a> {
    shader: Option<&'a Shader>,
    plan: &'a KernelPlan,
    interpolator: Interpolator<'a>,
    state: &'a OutputState,
    smooth_lines: bool,
}

/// Generates the kernel for a lowered fragment shader, and the plan by which the rasteriser feeds it. Without a shader,
/// the kernel only runs the tests.
pub fn fragment_kernel(
    shader: Option<&Shader>,
    linkage: &Linkage,
    state: &OutputState,
    formats: &Formats,
    raster: RasterState,
    options: &Options,
) -> (Shader, FragmentPlan) {
    assert!(state.samples as usize <= MAX_SAMPLES, "the tile has room for every sample");
    let mut plan = KernelPlan::new(shader, linkage, state, formats, options.drawing);
    let has_packed_waves = plan.shared.packing.is_some();
    let is_short = shader.is_none_or(|shader| shader.entry().len() <= SHORT_SHADER);
    let workload = Workload {
        // Sampling is a long chain of dependent instructions, whose latency a wider wave hides.
        is_latency_bound: plan.properties.samples_textures,
        // Small triangles waste the extra lanes of a wide stamp, unless they can be packed. A draw with no depth test
        // is taken to have large ones.
        shares_scalar_work: has_packed_waves || state.samples == 1 && (is_short || state.depth_test.is_none()),
        leaves_lanes_idle: false,
        needs_narrow_subgroups: plan.properties.uses_subgroup,
    };
    let lanes = workload.lanes(options.target).max(shader.map_or(0, |shader| shader.subgroup_size));
    shader.inspect(|shader| plan.weigh_packing(shader, state.samples, lanes));

    let FragmentPlan { has_effect, per_sample, counts_samples, ref inputs, .. } = plan.shared;
    let list =
        WorkList { layout: TileLayout::new(formats), lanes, samples: state.samples, per_sample, has_packed_waves };
    let interpolator =
        Interpolator { linkage, inputs, samples: state.sample_positions(), has_depth_bias: raster.depth_bias };
    let builder = FragmentKernelBuilder { shader, plan: &plan, interpolator, state, smooth_lines: raster.smooth_lines };
    let kernel = build_kernel(shader, lanes, |code, is_live| {
        if !has_effect {
            return;
        }
        let [passed] = code.repeat(list.len(code), [code.literal(0)], |number, [passed]| {
            [builder.wave(list.wave(number), is_live, passed)]
        });
        if counts_samples {
            write(KernelBuffer::Counts, code.system(SystemValue::LocalIndex) * 4, passed);
        }
    });
    (kernel, plan.shared)
}

impl FragmentKernelBuilder<'_> {
    /// Emits `generate` once for each kind of wave, so that it reads each lane's own primitive, and merges the results.
    fn per_lane<'c>(
        &self,
        code: &'c ExprBuilder,
        wave: FragmentWave,
        generate: impl Fn(Fragments) -> Vec<Expr<'c>>,
    ) -> Vec<Expr<'c>> {
        wave.by_kind(code, |kind| generate(self.interpolator.fragments(code, wave, kind)))
    }

    /// Runs the kernel's tests, and takes the samples that fail out of `covered`. `outputs` are the shader's, if it
    /// has run. Only with `commits` are the attachments updated.
    fn test<'c>(&self, wave: FragmentWave, covered: &mut [Expr<'c>], outputs: &Outputs<'c>, commits: bool) {
        let (code, samples) = (covered[0].code, self.interpolator.samples);
        let [written, exported] = [Port::FragDepth, Port::FragStencilRef].map(|port| outputs.get(Slot::new(port, 0)));
        let depths = self.per_lane(code, wave, |fragments| {
            let depth = |sample: u32| {
                let sample = wave.shaded_sample(code).unwrap_or(code.literal(sample));
                written.map_or_else(
                    || fragments.depth(code, (samples.len() > 1).then(|| sample_offset(samples, sample))),
                    |depth| fragments.clamp_depth(depth.bitcast(Type::F32)),
                )
            };
            (0..covered.len() as u32).map(depth).collect()
        });
        // All the primitives of a wave face the same way if that matters, so any of them will do.
        let any_fragment = self.interpolator.fragments(code, wave, WaveKind::Stamp);
        let is_front = any_fragment.field(code, Type::I32, offset_of!(PrimitiveSetup, is_front)).ne(0);
        for ((sample, covered), depth) in (0..).zip(covered).zip(depths) {
            *covered = self.plan.tests.apply(wave.pixels(sample), *covered, depth, exported, is_front, commits);
        }
    }

    /// Tests, shades and blends one wave. Returns `count` plus the samples that pass.
    fn wave<'c>(&self, wave: FragmentWave, is_live: Value, count: Expr<'c>) -> Expr<'c> {
        let (code, KernelPlan { properties, tests, colors, early_tests, prechecks_tests, .. }) =
            (count.code, self.plan);
        let mut covered = wave.by_kind(code, |kind| wave.covered(code, kind));
        let tests_before_shader = (*early_tests || *prechecks_tests) && tests.read() != 0;
        if tests_before_shader {
            self.test(wave, &mut covered, &Outputs::none(), *early_tests);
        }
        if self.plan.shared.masks_samples {
            let mask = argument(code, Type::I32, offset_of!(FragmentArguments, sample_mask));
            for (sample, covered) in (0u32..).zip(&mut covered) {
                *covered = *covered & (mask >> wave.shaded_sample(code).unwrap_or(code.literal(sample)) & 1).ne(0);
            }
        }
        let has_fragment = covered.iter().fold(code.literal(false), |any, &covered| any | covered);
        let any_left = if tests_before_shader && self.shader.is_some() {
            has_fragment.unary(Op::Ballot, Type::I32).ne(0)
        } else {
            code.literal(true)
        };
        any_left.when([count], || {
            code.build(|b| b.store(is_live, has_fragment.value));
            let outputs = self.shade(wave, &covered, has_fragment, is_live);
            // The extra colour, at `MAX_COLOR_ATTACHMENTS`, is the second source of dual-source blending.
            let mut sources: Vec<Color> =
                (0..=MAX_COLOR_ATTACHMENTS).map(|location| color_output(code, &outputs, location)).collect();
            if self.smooth_lines && self.is_float(0) {
                let coverage = self.per_lane(code, wave, |fragments| vec![fragments.line_coverage(code)])[0];
                sources[0][ALPHA] = sources[0][ALPHA].bitcast(Type::F32) * coverage;
            }
            let survives = if properties.discards {
                code.wrap(code.build(|b| b.load(Type::Bool, is_live)))
            } else {
                code.literal(true)
            };
            let alpha_samples = self.state.alpha_to_coverage.then(|| self.dithered_samples(wave, sources[0][ALPHA]));
            for (sample, covered) in (0u32..).zip(&mut covered) {
                let sample = wave.shaded_sample(code).unwrap_or(code.literal(sample));
                *covered = *covered & survives & keeps_sample(&outputs, alpha_samples, sample);
            }
            if self.state.alpha_to_one {
                (0..sources.len())
                    .filter(|&location| self.is_float(location))
                    .for_each(|location| sources[location][ALPHA] = code.literal(1.0));
            }
            if !early_tests && tests.read() != 0 {
                self.test(wave, &mut covered, &outputs, true);
            }
            for (color, (sample, &passed)) in
                colors.iter().flat_map(|color| (0..).zip(&covered).map(move |sample| (color, sample)))
            {
                color.apply(wave.pixels(sample), passed, [sources[color.location], sources[MAX_COLOR_ATTACHMENTS]]);
            }
            [covered.iter().fold(count, |count, passed| count + passed.select(1, 0))]
        })[0]
    }

    /// Whether the colour at `location` counts as floats: true unless it is written to an integer attachment.
    fn is_float(&self, location: usize) -> bool {
        !self.plan.colors.iter().any(|color| color.location == location && color.format.info().numeric.is_integer())
    }

    /// Inlines the shader, with its inputs. `is_live` points to a flag that is false in helper and discarded lanes.
    fn shade<'c>(
        &self,
        wave: FragmentWave,
        covered: &[Expr<'c>],
        has_fragment: Expr<'c>,
        is_live: Value,
    ) -> Outputs<'c> {
        let Some(shader) = self.shader else { return Outputs::none() };
        let (code, KernelPlan { properties, inputs, shared, .. }) = (has_fragment.code, self.plan);
        // Running every lane avoids masking. But inputs extrapolated far outside the primitive could make a loop
        // endless, and subgroup operations would see the extra lanes, so such shaders run only in covered quads.
        let runs = match shared.packing {
            _ if !properties.loops && !properties.uses_subgroup => code.literal(true),
            Some(packing) if !packing.needs_quads => has_fragment,
            _ => [1, 2]
                .into_iter()
                .fold(has_fragment, |any, other| any | code.emit(Op::ShuffleXor, Type::Bool, &[any.value], other)),
        };
        // The inputs that differ between stamps and packed waves are all computed first, under one branch on the kind.
        let early = inputs.iter().filter(|&&(slot, how)| shared.packing.is_some() && is_per_lane(slot, how));
        let early: Vec<u64> = early.map(|&(slot, how)| slot.encode(how)).collect();
        let values = self.per_lane(code, wave, |fragments| {
            early.iter().map(|&imm| fragments.read(code, Op::Input, imm, &[])).collect()
        });
        let values: Vec<Value> = values.iter().map(|input| input.value).collect();
        let fragments = self.interpolator.fragments(code, wave, WaveKind::Stamp);
        let post_depth_coverage = shared.masks_samples.then(|| wave.coverage_mask(covered).value);
        inline_shader(shader, runs, is_live, |code, op, imm, args| match op {
            Op::AttachmentInput => {
                let (attachment, word) = attachment_and_word(imm);
                wave.read_sample(attachment, word, code.wrap(args[0])).value
            }
            Op::Input
                if Slot::decode(imm).0.port == Port::SampleMask
                    && let Some(mask) = post_depth_coverage =>
            {
                mask
            }
            Op::Input if let Some(at) = early.iter().position(|&it| it == imm) => values[at],
            _ => fragments.read(code, op, imm, args).value,
        })
    }

    /// Alpha to coverage: the samples whose numbers are at most this stay covered. A 4×4 Bayer matrix decides the
    /// rounding, so that an alpha between two numbers of samples covers the right fraction of an area.
    fn dithered_samples<'c>(&self, wave: FragmentWave, alpha: Expr<'c>) -> Expr<'c> {
        let code = alpha.code;
        let pixel = wave.by_kind(code, |kind| wave.position(code, kind).into());
        let (x, y) = (pixel[0].to_int(), pixel[1].to_int());
        let rank = ((x ^ y) & 1) << 3 | (y & 1) << 2 | (x ^ y) & 2 | (y & 2) >> 1;
        alpha.bitcast(Type::F32) * self.state.samples as f32 - rank.to_float().mul_add(1.0 / 16.0, 1.0 / 32.0)
    }
}

/// Whether `sample` stays covered after the shader's sample mask, and after alpha to coverage if that is on.
fn keeps_sample<'c>(outputs: &Outputs<'c>, alpha_samples: Option<Expr<'c>>, sample: Expr<'c>) -> Expr<'c> {
    let mask = outputs.get(Slot::new(Port::SampleMask, 0));
    let kept = mask.map_or(sample.code.literal(true), |mask| (mask.bitcast(Type::I32) >> sample & 1).ne(0));
    alpha_samples.map_or(kept, |last| kept & sample.to_float().le(last))
}

/// The shader's colour output at `location`. Components that it does not write come from opaque black.
fn color_output<'c>(code: &'c ExprBuilder, outputs: &Outputs<'c>, location: usize) -> Color<'c> {
    from_fn(|at| {
        let missing = code.literal(if at == ALPHA { 1.0 } else { 0.0 });
        outputs.get(Slot::new(Port::Location, (4 * location + at) as u8)).unwrap_or(missing)
    })
}
