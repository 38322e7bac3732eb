//! Linked graphics shaders: the interfaces between their stages, and the stage kernels for each draw's state.

use super::attachment_key::AttachmentKey;
use super::state::{CaptureLayout, TASK_PRIMITIVES};
use super::{Draw, DrawState, LineMode, Topology};
use crate::memory::tables::{AddressMap, empty_table};
use crate::shader::variant_cache::VariantCache;
use crate::{Compiler, OutOfMemory, PipelineName, Program, Workers};
use smallvec::SmallVec;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tachylite::PreparedShader;
use tachylite::graphics::{
    Attribute, Formats, FragmentPlan, GeometryLayout, Linkage, MeshLayout, OutputState, RasterState, Tessellation,
    TileInputs, control_kernel, evaluation_kernel, fragment_kernel, geometry_kernel, may_mix_instances, mesh_kernel,
    payload_words, task_kernel, vertex_kernel,
};
use tachylite::image::StaticState;
use tachylite::ir::{self, Capture, Port, PrimitiveKind, PrimitiveModes, Shader};

/// Limits a task's input primitives, so that a geometry shader can emit only about this many vertices for them.
const TASK_EMITTED_VERTICES: u32 = 1 << 14;

/// The instances of a draw share waves if there are this many, with no more than this many vertices or indices each.
/// Larger ones gain more from a wave of their own, in which all that depends on the instance is uniform.
const MIN_MIXED_INSTANCES: u32 = 8;
const MAX_MIXED_VERTICES: u32 = 48;

pub(super) const NO_FIRST_STAGE: &str = "a graphics pipeline has no vertex shader and no mesh shader";

/// A set of graphics shaders with the interfaces between them laid out, and their stage kernels.
pub struct LinkedShaders {
    vertex: Option<VertexStage<(Attributes, bool)>>,
    may_mix_instances: bool,
    tessellation: Option<TessellationStages>,
    geometry: Option<(VertexStage<()>, GeometryLayout)>,
    task: Option<TaskStage>,
    mesh: Option<(VertexStage<()>, MeshLayout)>,
    fragment: Option<Arc<PreparedShader>>,
    fragment_kernels: VariantCache<(OutputState, Formats, RasterState, TileInputs), Arc<FragmentProgram>>,
    /// The vertex layout between the last pre-rasterisation stage and the rasteriser.
    linkage: Linkage,
    pub(super) words: VertexWords,
    pub(super) captures: Vec<CaptureLayout>,
    /// The limit on a geometry task's primitives. A single patch may exceed it.
    pub(super) task_primitives: u32,
    /// The words of the push constants that choose a descriptor for which a kernel is specialised, as one bit for each.
    pub(super) selecting_words: u64,
    compiler: Compiler,
    /// Whether any kernels have been asked for.
    is_used: AtomicBool,
}

/// The attributes that are compiled into a vertex kernel. Collecting them for a draw does not allocate.
type Attributes = SmallVec<[Attribute; ir::Slot::LOCATIONS as usize]>;

/// A vertex, tessellation evaluation, geometry or mesh shader, with its output layout and its kernels.
struct VertexStage<State> {
    shader: Arc<PreparedShader>,
    outputs: Linkage,
    kernels: VariantCache<State, Arc<Program>>,
}

struct TessellationStages {
    link: Tessellation,
    control: Arc<PreparedShader>,
    /// By the size of the input patch.
    control_kernels: VariantCache<u32, Arc<Program>>,
    evaluation: VertexStage<()>,
}

struct TaskStage {
    shader: Arc<PreparedShader>,
    payload_words: usize,
    kernels: VariantCache<(), Arc<Program>>,
}

/// All that selects the kernels of a draw.
#[derive(Clone, Copy)]
pub(super) struct KernelKey<'a> {
    pub addresses: AddressMap<'a>,
    pub push_constants: &'a [u8],
    pub state: &'a DrawState,
    pub attachments: &'a AttachmentKey,
    pub mixes_instances: bool,
}

impl KernelKey<'_> {
    fn static_state(self, shader: &PreparedShader) -> SmallVec<[StaticState; 8]> {
        self.addresses.static_state(shader, self.push_constants)
    }
}

/// The stage kernels of one draw call.
pub(super) struct CallKernels {
    pub vertex: Option<Arc<Program>>,
    /// Whether the vertex kernel takes an instance for each vertex.
    pub mixes_instances: bool,
    pub control: Option<Arc<Program>>,
    pub evaluation: Option<Arc<Program>>,
    pub geometry: Option<Arc<Program>>,
    pub task: Option<Arc<Program>>,
    pub mesh: Option<Arc<Program>>,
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
    pub plan: FragmentPlan,
}

impl<State: Clone + PartialEq> VertexStage<State> {
    fn new(shader: Arc<PreparedShader>, outputs: Linkage) -> Self {
        Self { shader, outputs, kernels: VariantCache::new() }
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

impl LinkedShaders {
    /// Links the shaders of each stage, or says why they do not fit together. The key of `compiler` must cover them all.
    pub(super) fn new(stages: [Option<Arc<PreparedShader>>; 7], compiler: Compiler) -> Result<Self, &'static str> {
        let selecting_words = stages.iter().flatten().fold(0, |words, shader| words | shader.selecting_words());
        let [vertex, control, evaluation, geometry, task, mesh, fragment] = stages;
        let first = vertex.as_deref().or(mesh.as_deref()).ok_or(NO_FIRST_STAGE)?;
        if [&task, &mesh].iter().any(|it| it.is_some()) && [&vertex, &control, &geometry].iter().any(|it| it.is_some())
        {
            return Err("a task or mesh shader cannot go with a vertex, tessellation or geometry shader");
        }
        if control.is_some() != evaluation.is_some() {
            return Err("a graphics pipeline has only one of the two tessellation shaders");
        }
        let last = geometry.as_deref().or(evaluation.as_deref()).unwrap_or(first);
        let linkage = Linkage::to_rasterizer(last, fragment.as_deref(), compiler.options());
        let linkage_to = |next: Option<&PreparedShader>| next.map_or_else(|| linkage.clone(), Linkage::to_stage);
        let is_last = control.is_none() && geometry.is_none();
        let may_mix_instances =
            is_last && compiler.options().drawing.mixed_instances && vertex.as_deref().is_some_and(may_mix_instances);
        let vertex = vertex.map(|it| VertexStage::new(it, linkage_to(control.as_deref().or(geometry.as_deref()))));
        let tessellation = control.zip(evaluation).map(|(control, evaluation)| {
            let link = Tessellation::new(&control, &evaluation)?;
            let evaluation = VertexStage::new(evaluation, linkage_to(geometry.as_deref()));
            Ok(TessellationStages { link, control, control_kernels: VariantCache::new(), evaluation })
        });
        let tessellation = tessellation.transpose()?;
        let geometry = geometry.map(|shader| {
            let emission = GeometryLayout::new(&shader);
            (VertexStage::new(shader, linkage.clone()), emission)
        });
        let task = task.map(|shader| TaskStage {
            payload_words: payload_words(&shader),
            shader,
            kernels: VariantCache::new(),
        });
        let mesh = mesh.map(|shader| {
            let layout = MeshLayout::new(&shader, &linkage);
            (VertexStage::new(shader, linkage.clone()), layout)
        });
        let task_primitives = geometry.as_ref().map_or(TASK_PRIMITIVES, |(_, emission)| {
            let waves = TASK_EMITTED_VERTICES / (emission.lanes * emission.invocations * emission.rows());
            TASK_PRIMITIVES.min(waves.max(1) * emission.lanes)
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
        let (captures, fragment_kernels) = (captures(&linkage), VariantCache::new());
        Ok(Self {
            vertex,
            may_mix_instances,
            tessellation,
            geometry,
            task,
            mesh,
            fragment,
            fragment_kernels,
            linkage,
            words,
            captures,
            task_primitives,
            selecting_words,
            compiler,
            is_used: false.into(),
        })
    }

    /// Its debug name.
    pub fn name(&self) -> &PipelineName {
        self.compiler.pipeline()
    }

    /// The windows on descriptor heaps that a draw must have.
    #[inline]
    pub fn windows(&self) -> &[tachylite::abi::heaps::Window] {
        self.fragment.as_deref().map_or(&[], PreparedShader::windows)
    }

    pub(super) fn tessellation(&self) -> Option<&Tessellation> {
        self.tessellation.as_ref().map(|stages| &stages.link)
    }

    pub(super) fn emission(&self) -> Option<&GeometryLayout> {
        self.geometry.as_ref().map(|(_, emission)| emission)
    }

    pub(super) fn mesh(&self) -> Option<&MeshLayout> {
        self.mesh.as_ref().map(|(_, layout)| layout)
    }

    /// The size of the payload in words, if there is a task shader.
    pub(super) fn payload_words(&self) -> Option<usize> {
        self.task.as_ref().map(|task| task.payload_words)
    }

    /// Whether there is a tessellation or a geometry shader.
    #[inline]
    pub(super) fn amplifies(&self) -> bool {
        self.tessellation.is_some() || self.geometry.is_some()
    }

    /// Whether the vertices of several instances of a draw share a wave.
    #[inline]
    pub(super) fn mixes_instances(&self, draw: &Draw) -> bool {
        draw.instances >= MIN_MIXED_INSTANCES && draw.count <= MAX_MIXED_VERTICES && self.may_mix_instances
    }

    /// Whether a draw reads any input attachment from memory, and not from the tile.
    pub(super) fn reads_attachment_memory(&self, attachments: &AttachmentKey, addresses: AddressMap) -> bool {
        self.fragment.as_ref().is_some_and(|it| !attachments.tile_inputs(it, addresses).are_all_of(it))
    }

    /// The words of a vertex that the vertex shader makes.
    pub(super) fn vertex_words(&self) -> usize {
        self.vertex.as_ref().map_or(0, |stage| stage.outputs.words())
    }

    /// The words of a vertex that the evaluation shader makes.
    pub(super) fn evaluation_words(&self) -> usize {
        self.tessellation.as_ref().map_or(0, |stages| stages.evaluation.outputs.words())
    }

    /// The topology that reaches the rasteriser, or `None` if `drawn` does not suit the pipeline's stages.
    pub(super) fn rasterized_topology(&self, drawn: Topology) -> Option<Topology> {
        let topology = match (self.tessellation(), drawn) {
            _ if self.vertex.is_none() => return None,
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

    /// The kernel of a pre-rasterisation stage for `state`. On a miss, `make` generates its IR around the shader's.
    fn kernel<State: Clone + PartialEq + Hash>(
        &self,
        (prepared, kernels): (&PreparedShader, &VariantCache<State, Arc<Program>>),
        key: KernelKey,
        state: &State,
        make: impl FnOnce(&Shader) -> Shader,
    ) -> Result<Arc<Program>, OutOfMemory> {
        let compile = |images: &[StaticState]| {
            self.compiler.program((prepared.stage(), state, images), || make(&prepared.variant(images))).map(Arc::new)
        };
        kernels.get(state, &key.static_state(prepared), compile)
    }

    /// The stages that have a kernel when drawn with `state`, the last first: it tends to take longest to compile.
    pub(super) fn stages(&self, state: &DrawState) -> impl Iterator<Item = ir::Stage> + use<> {
        let stages = [
            (ir::Stage::Fragment, !state.discards),
            (ir::Stage::Geometry, self.geometry.is_some()),
            (ir::Stage::TessellationEvaluation, self.tessellation.is_some()),
            (ir::Stage::TessellationControl, self.tessellation.is_some()),
            (ir::Stage::Vertex, self.vertex.is_some()),
            (ir::Stage::Mesh, self.mesh.is_some()),
            (ir::Stage::Task, self.task.is_some()),
        ];
        stages.into_iter().filter_map(|(stage, is_present)| is_present.then_some(stage))
    }

    fn shaders(&self) -> impl Iterator<Item = &PreparedShader> {
        let tessellation = self.tessellation.as_ref();
        let all = [
            self.vertex.as_ref().map(|it| &it.shader),
            tessellation.map(|it| &it.control),
            tessellation.map(|it| &it.evaluation.shader),
            self.geometry.as_ref().map(|(it, _)| &it.shader),
            self.task.as_ref().map(|it| &it.shader),
            self.mesh.as_ref().map(|(it, _)| &it.shader),
            self.fragment.as_ref(),
        ];
        all.into_iter().flatten().map(Arc::as_ref)
    }

    /// Gives true at the first call only. A draw that gets true will have to compile every stage.
    #[inline]
    pub(super) fn mark_used(&self) -> bool {
        !self.is_used.load(Relaxed) && !self.is_used.swap(true, Relaxed)
    }

    /// Compiles the kernels for draws with `state` and `formats`, side by side. It does nothing if any shader uses
    /// images, since a kernel then depends on the descriptors too.
    pub fn compile_ahead(
        &self,
        workers: &Arc<Workers>,
        state: &DrawState,
        formats: &Formats,
    ) -> Result<(), OutOfMemory> {
        if self.shaders().any(PreparedShader::uses_images) {
            return Ok(());
        }
        self.mark_used();
        let tables = [empty_table(); _];
        // SAFETY: empty tables are valid.
        let addresses = unsafe { AddressMap::new(&tables) };
        let attachments = &AttachmentKey { formats: *formats, ..AttachmentKey::default() };
        let key = KernelKey { addresses, push_constants: &[], state, attachments, mixes_instances: false };
        workers.map("compile", self.stages(state), |stage| self.compile(stage, key))?.into_iter().collect()
    }

    /// Compiles the kernel of one of [`Self::stages`], for [`Self::kernels`] to find.
    pub(super) fn compile(&self, stage: ir::Stage, key: KernelKey) -> Result<(), OutOfMemory> {
        match stage {
            ir::Stage::Vertex => self.vertex_program(key).map(drop),
            ir::Stage::TessellationControl => self.control_program(key).map(drop),
            ir::Stage::TessellationEvaluation => self.evaluation_program(key).map(drop),
            ir::Stage::Geometry => self.geometry_program(key).map(drop),
            ir::Stage::Task => self.task_program(key).map(drop),
            ir::Stage::Mesh => self.mesh_program(key).map(drop),
            _ => self.fragment_program(key).map(drop),
        }
    }

    /// The kernels for a draw. Each stage's key holds only the part of the state that is compiled into that stage, so
    /// a change of blending, say, compiles no new vertex kernel.
    pub(super) fn kernels(&self, key: KernelKey) -> Result<CallKernels, OutOfMemory> {
        Ok(CallKernels {
            vertex: self.vertex_program(key)?,
            mixes_instances: key.mixes_instances,
            control: self.control_program(key)?,
            evaluation: self.evaluation_program(key)?,
            geometry: self.geometry_program(key)?,
            task: self.task_program(key)?,
            mesh: self.mesh_program(key)?,
            fragment: (!key.state.discards).then(|| self.fragment_program(key)).transpose()?,
        })
    }

    fn vertex_program(&self, key: KernelKey) -> Result<Option<Arc<Program>>, OutOfMemory> {
        let Some(VertexStage { shader, outputs, kernels }) = &self.vertex else { return Ok(None) };
        let state =
            (key.state.sources.iter().map(|source| source.attribute).collect::<Attributes>(), key.mixes_instances);
        self.kernel((shader, kernels), key, &state, |shader| {
            vertex_kernel(shader, outputs, &state.0, state.1, self.compiler.options().target)
        })
        .map(Some)
    }

    fn control_program(&self, key: KernelKey) -> Result<Option<Arc<Program>>, OutOfMemory> {
        let Some(TessellationStages { link, control, control_kernels, .. }) = &self.tessellation else {
            return Ok(None);
        };
        let vertices = key.state.topology.vertices();
        let make = |shader: &Shader| control_kernel(shader, link, vertices);
        self.kernel((control, control_kernels), key, &vertices, make).map(Some)
    }

    fn evaluation_program(&self, key: KernelKey) -> Result<Option<Arc<Program>>, OutOfMemory> {
        let Some(TessellationStages { link, evaluation, .. }) = &self.tessellation else { return Ok(None) };
        let make =
            |shader: &Shader| evaluation_kernel(shader, link, &evaluation.outputs, self.compiler.options().target);
        self.kernel((&evaluation.shader, &evaluation.kernels), key, &(), make).map(Some)
    }

    fn geometry_program(&self, key: KernelKey) -> Result<Option<Arc<Program>>, OutOfMemory> {
        let Some((VertexStage { shader, outputs, kernels }, emission)) = &self.geometry else { return Ok(None) };
        self.kernel((shader, kernels), key, &(), |shader| geometry_kernel(shader, emission, outputs)).map(Some)
    }

    fn task_program(&self, key: KernelKey) -> Result<Option<Arc<Program>>, OutOfMemory> {
        let Some(TaskStage { shader, kernels, .. }) = &self.task else { return Ok(None) };
        self.kernel((shader, kernels), key, &(), task_kernel).map(Some)
    }

    fn mesh_program(&self, key: KernelKey) -> Result<Option<Arc<Program>>, OutOfMemory> {
        let Some((VertexStage { shader, outputs, kernels }, layout)) = &self.mesh else { return Ok(None) };
        self.kernel((shader, kernels), key, &(), |shader| mesh_kernel(shader, layout, outputs)).map(Some)
    }

    fn fragment_program(&self, key: KernelKey) -> Result<Arc<FragmentProgram>, OutOfMemory> {
        let KernelKey { addresses, state, attachments, .. } = key;
        let images = self.fragment.as_ref().map(|prepared| key.static_state(prepared)).unwrap_or_default();
        let raster =
            RasterState { smooth_lines: state.line_mode == LineMode::Smooth, depth_bias: state.depth_bias.is_some() };
        let inputs = self.fragment.as_ref().map(|prepared| attachments.tile_inputs(prepared, addresses));
        let key = (state.output, attachments.formats, raster, inputs.unwrap_or_default());
        let compile = |images: &[StaticState]| {
            let (program, plan) = self.compiler.program_with_facts((ir::Stage::Fragment, &key, images), || {
                let shader = self.fragment.as_ref().map(|prepared| key.3.variant(prepared, images));
                fragment_kernel(shader.as_ref(), &self.linkage, &key.0, &key.1, key.2, self.compiler.options())
            })?;
            Ok(Arc::new(FragmentProgram { program, plan }))
        };
        self.fragment_kernels.get(&key, &images, compile)
    }
}
