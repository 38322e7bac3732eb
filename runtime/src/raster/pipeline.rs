//! A graphics pipeline: its linked shaders, and caches of the stage kernels that are compiled from them.

use super::state::{CaptureLayout, JOB_PRIMITIVES};
use super::{DrawState, LineMode, Topology};
use crate::memory::tables::AddressMap;
use crate::{Compiler, OutOfMemory, PipelineName, Program};
use parking_lot::Mutex;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;
use tachylite::PreparedShader;
use tachylite::graphics::{
    Attribute, Formats, GeometryLayout, Linkage, OutputState, RasterState, Tessellation, control_kernel,
    evaluation_kernel, fragment_kernel, geometry_kernel, vertex_kernel,
};
use tachylite::image::StaticState;
use tachylite::ir::{self, Capture, Port, PrimitiveKind, PrimitiveModes, Shader};

/// Once a stage has this many kernels, new ones are not specialised for images.
const MAX_VARIANTS: usize = 32;
/// Limits a job's input primitives, so that a geometry shader can emit only about this many vertices for them.
const JOB_EMITTED_VERTICES: u32 = 1 << 14;

/// The shaders of a graphics pipeline.
pub struct Shaders {
    /// The vertex shader.
    pub vertex: PreparedShader,
    /// The tessellation control and evaluation shaders.
    pub tessellation: Option<(PreparedShader, PreparedShader)>,
    /// The geometry shader.
    pub geometry: Option<PreparedShader>,
    /// The fragment shader.
    pub fragment: Option<PreparedShader>,
}

/// Linked shaders. Kernels are compiled at the first draw that needs them.
pub struct Pipeline {
    vertex: VertexStage<Vec<Attribute>>,
    tessellation: Option<TessellationStages>,
    geometry: Option<(VertexStage<()>, GeometryLayout)>,
    fragment: Option<PreparedShader>,
    fragment_kernels: KernelCache<(OutputState, Formats, RasterState), FragmentProgram>,
    /// The vertex layout between the last pre-rasterisation stage and the rasteriser.
    linkage: Linkage,
    pub(super) words: VertexWords,
    pub(super) captures: Vec<CaptureLayout>,
    /// The limit on a geometry job's primitives. A single patch may exceed it.
    pub(super) job_primitives: u32,
    compiler: Compiler,
}

/// A vertex, tessellation evaluation or geometry shader, with its output layout and its kernels.
struct VertexStage<Key> {
    shader: PreparedShader,
    outputs: Linkage,
    kernels: KernelCache<Key, Program>,
}

struct TessellationStages {
    link: Tessellation,
    control: PreparedShader,
    /// By the size of the input patch.
    control_kernels: KernelCache<u32, Program>,
    evaluation: VertexStage<()>,
}

/// The stage kernels of one draw call.
#[derive(Clone)]
pub(super) struct CallKernels {
    pub vertex: Arc<Program>,
    pub control: Option<Arc<Program>>,
    pub evaluation: Option<Arc<Program>>,
    pub geometry: Option<Arc<Program>>,
    /// `None` if rasteriser discard is on.
    pub fragment: Option<Arc<FragmentProgram>>,
}

/// The word indices of the built-in outputs in a shaded vertex of `count` words. The position comes first.
pub(super) struct VertexWords {
    pub count: usize,
    pub point_size: Option<usize>,
    pub layer: Option<usize>,
    pub viewport: Option<usize>,
    pub primitive_id: Option<usize>,
    pub clip_distances: Range<usize>,
    pub cull_distances: Range<usize>,
}

pub(super) struct FragmentProgram {
    pub program: Program,
    pub has_shader: bool,
    pub per_sample: bool,
    /// A bit for each attachment that the kernel reads or writes, and for each that it may write.
    pub uses: u32,
    pub writes: u32,
}

/// A stage's kernels, by fixed-function state and image state. An empty image state marks a kernel for any images.
struct KernelCache<Key, Compiled>(Mutex<Vec<KernelVariant<Key, Compiled>>>);

type KernelVariant<Key, Compiled> = (Key, Vec<StaticState>, Arc<Compiled>);

impl<Key, Compiled> KernelCache<Key, Compiled> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(
        &self,
        prepared: Option<&PreparedShader>,
        addresses: AddressMap,
        is_for: impl Fn(&Key) -> bool,
        compile: impl FnOnce(&[StaticState]) -> Result<(Key, Compiled), OutOfMemory>,
    ) -> Result<Arc<Compiled>, OutOfMemory> {
        let mut static_state = prepared.map(|prepared| addresses.static_state(prepared)).unwrap_or_default();
        let mut kernels = self.0.lock();
        let find = |static_state: &[StaticState]| {
            kernels.iter().find(|(state, images, _)| images == static_state && is_for(state))
        };
        if find(&static_state).is_none() && kernels.len() >= MAX_VARIANTS {
            static_state.clear();
        }
        if let Some((_, _, kernel)) = find(&static_state) {
            return Ok(kernel.clone());
        }
        let (state, kernel) = compile(&static_state)?;
        Ok(kernels.push_mut((state, static_state.into_vec(), Arc::new(kernel))).2.clone())
    }
}

impl<Key> VertexStage<Key> {
    fn new(shader: PreparedShader, outputs: Linkage) -> Self {
        Self { shader, outputs, kernels: KernelCache::new() }
    }
}

fn captures(linkage: &Linkage) -> Vec<CaptureLayout> {
    let of_buffer = |buffer: usize| {
        let all = linkage.captures().iter().filter(|capture| usize::from(capture.buffer) == buffer);
        let &Capture { stream, stride, .. } = all.clone().find(|capture| capture.stride != 0)?;
        let inside = all.filter(|capture| capture.offset.saturating_add(4) <= stride);
        let words = inside.filter_map(|capture| Some((linkage.word_of(capture.slot)?, capture.offset))).collect();
        Some(CaptureLayout { buffer, stream: stream.into(), stride, words })
    };
    (0..Capture::BUFFERS).filter_map(of_buffer).collect()
}

impl Pipeline {
    /// Links shaders, which the key of `compiler` must cover, or says why they are incompatible.
    pub fn new(shaders: Shaders, compiler: Compiler) -> Result<Self, &'static str> {
        let Shaders { vertex, tessellation, geometry, fragment } = shaders;
        let last = geometry.as_ref().or(tessellation.as_ref().map(|(_, evaluation)| evaluation)).unwrap_or(&vertex);
        let linkage = Linkage::to_rasterizer(last, fragment.as_ref());
        let linkage_to = |next: Option<&PreparedShader>| next.map_or_else(|| linkage.clone(), Linkage::to_stage);
        let vertex = VertexStage::new(
            vertex,
            linkage_to(tessellation.as_ref().map(|(control, _)| control).or(geometry.as_ref())),
        );
        let tessellation = tessellation.map(|(control, evaluation)| {
            let link = Tessellation::new(&control, &evaluation)?;
            let evaluation = VertexStage::new(evaluation, linkage_to(geometry.as_ref()));
            Ok(TessellationStages { link, control, control_kernels: KernelCache::new(), evaluation })
        });
        let tessellation = tessellation.transpose()?;
        let geometry = geometry.map(|shader| {
            let emission = GeometryLayout::new(&shader);
            (VertexStage::new(shader, linkage.clone()), emission)
        });
        let job_primitives = geometry.as_ref().map_or(JOB_PRIMITIVES, |(_, emission)| {
            let waves = JOB_EMITTED_VERTICES / (emission.lanes * emission.invocations * emission.rows());
            JOB_PRIMITIVES.min(waves.max(1) * emission.lanes)
        });
        let word = |port| linkage.words_of(port).next();
        let words = VertexWords {
            count: linkage.words(),
            point_size: word(Port::PointSize),
            layer: word(Port::Layer),
            viewport: word(Port::ViewportIndex),
            primitive_id: word(Port::PrimitiveId),
            clip_distances: linkage.words_of(Port::ClipDistance),
            cull_distances: linkage.words_of(Port::CullDistance),
        };
        let (captures, fragment_kernels) = (captures(&linkage), KernelCache::new());
        Ok(Self {
            vertex,
            tessellation,
            geometry,
            fragment,
            fragment_kernels,
            linkage,
            words,
            captures,
            job_primitives,
            compiler,
        })
    }

    /// Its debug name.
    pub fn name(&self) -> &PipelineName {
        self.compiler.pipeline()
    }

    pub(super) fn tessellation(&self) -> Option<&Tessellation> {
        self.tessellation.as_ref().map(|stages| &stages.link)
    }

    pub(super) fn emission(&self) -> Option<&GeometryLayout> {
        self.geometry.as_ref().map(|(_, emission)| emission)
    }

    /// The words of a vertex that the vertex shader makes.
    pub(super) fn vertex_words(&self) -> usize {
        self.vertex.outputs.words()
    }

    /// The words of a vertex that the evaluation shader makes.
    pub(super) fn evaluation_words(&self) -> usize {
        self.tessellation.as_ref().map_or(0, |stages| stages.evaluation.outputs.words())
    }

    /// The topology that reaches the rasteriser, or `None` if `drawn` does not suit the pipeline's stages.
    pub(super) fn rasterized_topology(&self, drawn: Topology) -> Option<Topology> {
        let topology = match (self.tessellation(), drawn) {
            (None, Topology::PatchList(_)) => return None,
            (None, _) => drawn,
            (Some(link), Topology::PatchList(_))
                if (1..=PrimitiveModes::MAX_PATCH_VERTICES).contains(&drawn.vertices()) =>
            {
                match link.domain {
                    _ if link.point_mode => Topology::PointList,
                    PrimitiveKind::Isolines => Topology::LineList,
                    _ => Topology::TriangleList,
                }
            }
            (Some(_), _) => return None,
        };
        let Some(emission) = self.emission() else { return Some(topology) };
        (emission.input_vertices == topology.vertices()).then_some(match emission.emits {
            PrimitiveKind::Points => Topology::PointList,
            PrimitiveKind::Lines => Topology::LineStrip,
            _ => Topology::TriangleStrip,
        })
    }

    /// The kernel of a pre-rasterisation stage. `is_for` recognises a cached key. On a miss, `key` builds the key and
    /// `make` the kernel's IR.
    fn kernel<Key: Hash>(
        &self,
        (prepared, kernels): (&PreparedShader, &KernelCache<Key, Program>),
        addresses: AddressMap,
        (is_for, key): (impl Fn(&Key) -> bool, impl FnOnce() -> Key),
        make: impl FnOnce(&Shader, &Key) -> Shader,
    ) -> Result<Arc<Program>, OutOfMemory> {
        let compile = |static_state: &[StaticState]| {
            let key = key();
            let program = self
                .compiler
                .program((prepared.stage(), &key, static_state), || make(&prepared.variant(static_state), &key))?;
            Ok((key, program))
        };
        kernels.get(Some(prepared), addresses, is_for, compile)
    }

    pub(super) fn kernels(
        &self,
        addresses: AddressMap,
        state: &DrawState,
        formats: &Formats,
    ) -> Result<CallKernels, OutOfMemory> {
        let (attributes, vertices) = (state.sources.iter().map(|source| source.attribute), state.topology.vertices());
        let VertexStage { shader, outputs, kernels } = &self.vertex;
        let is_for = |known: &Vec<Attribute>| known.iter().copied().eq(attributes.clone());
        let make = |shader: &Shader, attributes: &Vec<Attribute>| vertex_kernel(shader, outputs, attributes);
        let vertex = self.kernel((shader, kernels), addresses, (is_for, || attributes.clone().collect()), make)?;
        let mut all = CallKernels { vertex, control: None, evaluation: None, geometry: None, fragment: None };
        let stateless = (|_: &()| true, || ());
        if let Some(TessellationStages { link, control, control_kernels, evaluation }) = &self.tessellation {
            let (key, make) = ((|&known: &u32| known == vertices, || vertices), |shader: &Shader, _: &u32| {
                control_kernel(shader, link, vertices)
            });
            all.control = Some(self.kernel((control, control_kernels), addresses, key, make)?);
            let make = |shader: &Shader, _: &()| evaluation_kernel(shader, link, &evaluation.outputs);
            all.evaluation =
                Some(self.kernel((&evaluation.shader, &evaluation.kernels), addresses, stateless, make)?);
        }
        if let Some((VertexStage { shader, outputs, kernels }, emission)) = &self.geometry {
            let make = |shader: &Shader, _: &()| geometry_kernel(shader, emission, outputs);
            all.geometry = Some(self.kernel((shader, kernels), addresses, stateless, make)?);
        }
        all.fragment = (!state.discards).then(|| self.fragment_program(addresses, state, formats)).transpose()?;
        Ok(all)
    }

    fn fragment_program(
        &self,
        addresses: AddressMap,
        state: &DrawState,
        formats: &Formats,
    ) -> Result<Arc<FragmentProgram>, OutOfMemory> {
        let raster =
            RasterState { smooth_lines: state.line_mode == LineMode::Smooth, depth_bias: state.depth_bias.is_some() };
        let key = (state.output, *formats, raster);
        let compile = |static_state: &[StaticState]| {
            let (program, (per_sample, uses, writes)) =
                self.compiler.program_with_facts((ir::Stage::Fragment, key, static_state), || {
                    let shader = self.fragment.as_ref().map(|prepared| prepared.variant(static_state));
                    let kernel = fragment_kernel(shader.as_ref(), &self.linkage, &key.0, &key.1, key.2);
                    (kernel.shader, (kernel.per_sample, kernel.uses, kernel.writes))
                })?;
            Ok((key, FragmentProgram { program, has_shader: self.fragment.is_some(), per_sample, uses, writes }))
        };
        self.fragment_kernels.get(self.fragment.as_ref(), addresses, |known| *known == key, compile)
    }
}
