//! Divides the work on a draw's fragments between the rasteriser and the fragment kernel, and decides which of the
//! rasteriser's [`Optimizations`] cannot be observed by this shader and state.

use super::blend::ColorWrite;
use super::depth_stencil::DepthStencilTests;
use super::input_attachments::attachment_and_word;
use super::linkage::slots;
use super::stage::ShaderProperties;
use super::{Formats, Linkage, MAX_COLOR_ATTACHMENTS, OutputState, PrimitiveSetup};
use crate::ir::{Interpolation, Op, Port, Shader, Slot, SystemValue};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ops::Range;

/// Switches for the optimisations of drawing, so that tests can show that none changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Optimizations {
    /// A vertex has no words for outputs that are constant or repeat another.
    pub linked_varyings: bool,
    /// Vertices of several small instances share a wave.
    pub mixed_instances: bool,
    /// The rasteriser tests depth, so that the kernel gets only the fragments that pass.
    pub early_depth: bool,
    /// The rasteriser skips the parts of a primitive that lie behind all of a span's depths.
    pub hierarchical_depth: bool,
    /// Fragments that a later one replaces are not shaded.
    pub hidden_surface_removal: bool,
    /// Fragments of several primitives share a wave.
    pub packed_waves: bool,
}

impl Optimizations {
    /// Every optimisation on, or every one off.
    pub const fn all(on: bool) -> Self {
        Self {
            linked_varyings: on,
            mixed_instances: on,
            early_depth: on,
            hierarchical_depth: on,
            hidden_surface_removal: on,
            packed_waves: on,
        }
    }
}

/// What the rasteriser does about depth before it gives fragments to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EarlyDepth {
    /// Nothing.
    Off,
    /// It drops the samples that are sure to fail. The kernel still does the tests.
    Cull,
    /// It does the test and writes depth. The kernel has no tests.
    Test,
}

/// How a kernel takes packed waves.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Packing {
    /// Whether the shader takes derivatives, so that a pixel brings the rest of its quad.
    pub needs_quads: bool,
    /// Up to this many useful lanes, a stamp's fragments cost less as part of a packed wave.
    pub max_lanes: u32,
}

/// The words of the vertices that follow a [`PrimitiveSetup`], in this order:
///
/// 1. The `interpolated` words of the first vertex.
/// 2. Those of the second vertex less those of the first, as floats.
/// 3. The same for the third vertex.
/// 4. The `flat` words of the provoking vertex.
/// 5. If the shader `uses_vertex_order`: whether set-up swapped the second and the third vertex, and then each of the
///    `per_vertex` words at the three vertices, in their original order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InputLayout {
    /// Its length is a multiple of four, so it may reach past the end of the vertex.
    pub interpolated: Range<usize>,
    /// These are the same for all the primitives of a wave, so that they stay uniform.
    pub flat: Vec<usize>,
    /// The words of `PerVertexKHR` inputs.
    pub per_vertex: Vec<usize>,
    /// Whether there are any of those, or barycentric coordinates.
    pub uses_vertex_order: bool,
    /// Whether any input is interpolated without perspective, and so needs [`PrimitiveSetup::w`].
    pub uses_w: bool,
    /// Whether facing is used. It too is then the same for all the primitives of a wave.
    pub uses_facing: bool,
}

impl InputLayout {
    fn new(inputs: &[(Slot, Interpolation)], linkage: &Linkage, tests: &DepthStencilTests) -> Self {
        let words = |is_chosen: fn(Interpolation) -> bool| {
            inputs.iter().filter(move |&&(_, how)| is_chosen(how)).filter_map(|&(slot, _)| linkage.word_of(slot))
        };
        let interpolated = words(Interpolation::is_interpolated);
        let (first, end) = (interpolated.clone().min().unwrap_or(0), interpolated.max().map_or(0, |last| last + 1));
        let per_vertex: BTreeSet<usize> = words(|how| how.vertex().is_some()).collect();
        Self {
            interpolated: first..first + (end - first).next_multiple_of(4),
            flat: words(|how| how == Interpolation::Flat).collect(),
            uses_vertex_order: !per_vertex.is_empty() || inputs.iter().any(|(slot, _)| slot.port == Port::BaryCoord),
            per_vertex: per_vertex.into_iter().collect(),
            uses_w: inputs.iter().any(|&(_, how)| how == Interpolation::Linear),
            uses_facing: tests.has_stencil() || inputs.iter().any(|(slot, _)| slot.port == Port::FrontFacing),
        }
    }

    /// The words from one [`PrimitiveSetup`] to the next.
    #[inline]
    pub fn stride(&self) -> usize {
        let ordered = usize::from(self.uses_vertex_order) + 3 * self.per_vertex.len();
        self.vertex_order_start() + ordered.next_multiple_of(4)
    }

    /// The words from a [`PrimitiveSetup`] to the fifth part of its inputs.
    #[inline]
    pub fn vertex_order_start(&self) -> usize {
        size_of::<PrimitiveSetup>() / 4 + 3 * self.interpolated.len() + self.flat.len().next_multiple_of(4)
    }
}

/// What the rasteriser must know to feed a fragment kernel. Sets of attachments have a bit for each, numbered as in
/// [`super::TileLayout`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FragmentPlan {
    /// Whether there is a shader, whose invocations count.
    pub has_shader: bool,
    /// Whether the kernel has any effect. In a pass that only writes depth, it has none.
    pub has_effect: bool,
    /// Whether sample shading is on, so that the kernel needs a separate stamp for each sample.
    pub per_sample: bool,
    /// The rasteriser's part in the depth test.
    pub early_depth: EarlyDepth,
    /// Whether the rasteriser may skip the spans in which a primitive lies behind all the depths.
    pub hierarchical_depth: bool,
    /// Whether the kernel counts the samples that pass. If not, all that reach it pass.
    pub counts_samples: bool,
    /// The attachments that the kernel's tests read.
    pub tested: u32,
    /// The attachments that the shader reads. It must see all that was drawn before it, and nothing drawn after.
    pub read: u32,
    /// Whether the kernel applies the sample mask, after its tests, so that the rasteriser must not.
    pub masks_samples: bool,
    /// The attachments that the kernel may write.
    pub written: u32,
    /// The attachments in which every sample that reaches the kernel gets a value that is independent of its old one.
    pub replaced: u32,
    /// Whether a sample may be dropped if a later primitive replaces it.
    pub can_be_hidden: bool,
    /// `None` if the kernel takes only stamps.
    pub packing: Option<Packing>,
    /// The inputs that it needs for each primitive.
    pub inputs: InputLayout,
}

/// A [`FragmentPlan`], with the decisions that matter only inside the kernel.
pub(super) struct KernelPlan {
    pub shared: FragmentPlan,
    pub properties: ShaderProperties,
    /// The inputs that the shader reads, with no duplicates.
    pub inputs: Vec<(Slot, Interpolation)>,
    /// The tests that are left to the kernel.
    pub tests: DepthStencilTests,
    pub colors: Vec<ColorWrite>,
    /// Whether the tests, with their writes, run before the shader (early Z).
    pub early_tests: bool,
    /// Whether the tests run after the shader, but also read-only before it, to skip samples that will fail.
    pub prechecks_tests: bool,
}

/// What a shader can tell of the other lanes of its wave.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum LaneUse {
    #[default]
    None,
    /// The values in its quad.
    Quad,
    /// Its place in the wave, or which lanes have fragments.
    Wave,
}

impl LaneUse {
    fn of(shader: &Shader) -> Self {
        let function = shader.entry();
        let of_instruction = |value| {
            let takes_index = function.args(value).iter().any(|&arg| function[arg].is_system(SystemValue::LocalIndex));
            match function[value].op {
                Op::ShuffleXor if function[value].imm < 4 => Self::Quad,
                Op::ShuffleXor | Op::Shuffle | Op::ShuffleUp | Op::Ballot | Op::IsHelper => Self::Wave,
                _ if !takes_index => Self::None,
                _ if function.matches_constant(value, Op::And).is_some_and(|(_, bits)| bits < 4) => Self::Quad,
                _ => Self::Wave,
            }
        };
        function.values().map(of_instruction).max().unwrap_or_default()
    }
}

impl KernelPlan {
    pub fn new(
        shader: Option<&Shader>,
        linkage: &Linkage,
        state: &OutputState,
        formats: &Formats,
        optimizations: Optimizations,
    ) -> Self {
        let outputs = shader.map_or(Vec::new(), |shader| slots(shader, &[Op::Output]));
        let inputs = shader.map_or(Vec::new(), inputs_of);
        let writes = |port| outputs.iter().any(|slot| slot.port == port);
        let reads = |port| inputs.iter().any(|(slot, _)| slot.port == port);
        let color = |(attachment, format): (usize, &Option<_>)| {
            let location = state.locations.0[attachment].map(usize::from).filter(|&it| it < MAX_COLOR_ATTACHMENTS)?;
            let is_written =
                outputs.iter().any(|slot| slot.port == Port::Location && usize::from(slot.index / 4) == location);
            let blend = state.blends[attachment];
            let format = format.filter(|_| is_written && blend.write_mask != 0)?;
            Some(ColorWrite { attachment, location, format, blend, logic_op: state.logic_op })
        };
        let colors: Vec<ColorWrite> = formats.colors.iter().enumerate().filter_map(color).collect();
        let attachments = |is_chosen: &dyn Fn(&ColorWrite) -> bool| {
            colors.iter().filter(|color| is_chosen(color)).fold(0, |bits, color| bits | 1 << color.attachment)
        };
        let (properties, modes, lane_use) = shader
            .map(|shader| (ShaderProperties::of(shader), shader.fragment, LaneUse::of(shader)))
            .unwrap_or_default();

        let mut tests = DepthStencilTests::new(state, formats);
        let read = shader.map_or(0, attachments_read);
        let sets_tested_values = writes(Port::FragDepth) || writes(Port::FragStencilRef) && tests.has_stencil();
        let may_test_early = !properties.writes_memory && !sets_tested_values;
        let masks_samples = modes.early_tests && modes.post_depth_coverage;
        let drops_samples = properties.discards || writes(Port::SampleMask) || state.alpha_to_coverage || masks_samples;
        let sees_test_writes = read & tests.written() != 0;
        let early_tests =
            modes.early_tests || may_test_early && !sees_test_writes && (!drops_samples || tests.written() == 0);
        let prechecks_tests = !early_tests && may_test_early && tests.failure_keeps_stencil();
        // These inputs come from the coverage as it was before any test.
        let sees_coverage =
            reads(Port::SampleMask) && !masks_samples || reads(Port::CentroidOffset) && state.samples > 1;
        let early_depth = match () {
            () if !optimizations.early_depth || sees_coverage => EarlyDepth::Off,
            () if early_tests && tests.is_only_depth() && !sees_test_writes => EarlyDepth::Test,
            () if (early_tests || prechecks_tests) && tests.depth_failure_is_final() => EarlyDepth::Cull,
            () => EarlyDepth::Off,
        };
        if early_depth == EarlyDepth::Test {
            tests = DepthStencilTests::default();
        }

        let keeps_all_samples = !drops_samples && tests.read() == 0;
        let counts_samples = state.counts_samples && !keeps_all_samples;
        let has_other_effects = properties.writes_memory || tests.read() != 0 || counts_samples;
        // A shader with a loop may wait for another, or never end.
        let has_effect = has_other_effects || properties.loops || !colors.is_empty();
        let per_sample = state.samples > 1 && shader.is_some() && (state.sample_shading || modes.per_sample);
        // Packing keeps the order of primitives only for each sample by itself.
        let sees_other_samples = read != 0 && (state.samples > 1 || lane_use != LaneUse::None);
        // A packed wave's inputs are all made before the shader starts, so none may depend on its values.
        let can_pack = shader.is_some_and(|shader| shader.entry().find_all(Op::Interpolate).next().is_none())
            && !(per_sample || properties.writes_memory || lane_use == LaneUse::Wave || sees_other_samples);
        let removes_hidden = optimizations.hidden_surface_removal && read == 0;
        let shared = FragmentPlan {
            has_shader: shader.is_some(),
            has_effect,
            per_sample,
            early_depth,
            hierarchical_depth: optimizations.hierarchical_depth,
            counts_samples,
            tested: tests.read(),
            read,
            masks_samples,
            written: tests.written() | attachments(&|_| true),
            replaced: attachments(&|color| removes_hidden && keeps_all_samples && !color.reads_destination()),
            can_be_hidden: removes_hidden
                && !(has_other_effects || sees_coverage || masks_samples || lane_use == LaneUse::Wave),
            packing: (optimizations.packed_waves && can_pack && has_effect)
                .then_some(Packing { needs_quads: lane_use == LaneUse::Quad, max_lanes: 0 }),
            inputs: InputLayout::new(&inputs, linkage, &tests),
        };
        Self { shared, properties, inputs, tests, colors, early_tests, prechecks_tests }
    }

    /// Sets [`Packing::max_lanes`] for waves of `lanes`, from a rough count of the instructions for eight of them.
    pub fn weigh_packing(&mut self, shader: &Shader, samples: u32, lanes: u32) {
        /// A loop is taken to run this many times.
        const ITERATIONS: usize = 3;
        const FIXED_WORK: usize = 40;
        /// What a packed wave pays for each word that its lanes gather, and for each that they scatter.
        const GATHER: usize = 6;
        const SCATTER: usize = 20;

        let FragmentPlan { packing: Some(packing), inputs, tested, read, .. } = &mut self.shared else { return };
        let accesses = self.colors.iter().map(|color| color.sheets() * (1 + u32::from(color.reads_destination())));
        let accesses = (samples * (accesses.sum::<u32>() + 2 * tested.count_ones() + read.count_ones())) as usize;
        let in_stamp = FIXED_WORK + shader.entry().len() * if self.properties.loops { ITERATIONS } else { 1 };
        let extra =
            FIXED_WORK + GATHER * (16 + 3 * (inputs.interpolated.len() + inputs.per_vertex.len())) + SCATTER * accesses;
        packing.max_lanes = (lanes as usize * in_stamp / (in_stamp + extra)) as u32;
    }
}

/// A bit for each attachment that the shader reads from the tile.
fn attachments_read(shader: &Shader) -> u32 {
    let function = shader.entry();
    function.find_all(Op::AttachmentInput).fold(0, |bits, at| bits | 1 << attachment_and_word(function[at].imm).0)
}

fn inputs_of(shader: &Shader) -> Vec<(Slot, Interpolation)> {
    let function = shader.entry();
    let reads = function.values().filter(|&at| matches!(function[at].op, Op::Input | Op::Interpolate));
    let mut immediates: Vec<u64> = reads.map(|at| function[at].imm).collect();
    immediates.sort_unstable();
    immediates.dedup();
    immediates.into_iter().map(Slot::decode).collect()
}
