//! Takes an input through the whole compiler, as the driver would.

use crate::module::{self, SEED_WORD};
use crate::state::{self, any};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use tachylite::graphics::*;
use tachylite::ir::{self, Level, PrimitiveModes, Shader, Stage};
use tachylite::spirv::{self, Capabilities, Capability, Declarations, KernelLaunch, OpenClKernel};
use tachylite::{Options, PreparedShader, Target, abi, backend};

/// Every SPIR-V capability. The front end must not panic, whichever are enabled.
static CAPABILITIES: LazyLock<Capabilities> = LazyLock::new(|| (0..1 << 13).filter_map(Capability::from_u32).collect());

/// Compiles an input, and returns the stages that compiled. A rejected module is fine, but a panic is a bug.
pub fn compile(input: &[u32]) -> Vec<Stage> {
    let mut compilation = Compilation::new(input);
    let shaders: Vec<_> = module::split(input).take(5).filter_map(|words| compilation.bind(words)).collect();
    for shader in shaders.iter().filter(|it| !it.stage().is_graphics()) {
        let packed = shader.packed().filter(|_| compilation.random.bool());
        compilation.compile_variant(packed.as_ref().map_or(shader, |(packed, _)| packed), |shader, _| shader);
    }
    compilation.link(|stage| shaders.iter().find(|shader| shader.stage() == stage));
    compilation.compiled
}

/// The compilation of one input, with options drawn at random from the seed in its header.
pub struct Compilation {
    random: Rng,
    options: Options,
    is_checked: bool,
    compiled: Vec<Stage>,
}

impl Compilation {
    pub fn new(input: &[u32]) -> Self {
        let mut random = Rng::with_seed(input.get(SEED_WORD).map_or(0, |&word| word.into()));
        let wave_lanes = any(&mut random, &[None, None, None, Some(8), Some(16), Some(32)]);
        let (target, force_spills) = (any(&mut random, Target::ALL), random.u8(..8) == 0);
        let options = Options { target, optimize: random.u8(..4) != 0, wave_lanes, force_spills, ..Options::default() };
        Self { is_checked: random.clone().u8(..8) == 0, random, options, compiled: Vec::new() }
    }

    pub fn bind(&mut self, words: &[u32]) -> Option<PreparedShader> {
        let random = &mut self.random;
        let constants = Declarations::read(words).map(|it| it.constants).unwrap_or_default();
        spirv::check(words, &CAPABILITIES).ok()?;
        let (name, stage) = spirv::entry_points(words).ok()?.into_iter().next()?;
        let bits = [0, 1, 2, 3, 64, 1 << 31, u64::MAX];
        let mut specialization = Vec::from_iter(constants.keys().map(|&id| (id, any(random, &bits))));
        specialization.retain(|_| random.u8(..4) == 0);
        let capabilities = if stage == Stage::Kernel { &OpenClKernel::capabilities() } else { &*CAPABILITIES };
        let subgroup_size = any(random, &[8, 8, 16, 32]);
        let options = spirv::Options {
            entry_point: &name,
            stage,
            specialization: &specialization,
            capabilities,
            subgroup_size,
            is_checked: self.is_checked,
        };
        let size = any(random, &[[1, 1, 1], [7, 3, 1], [64, 1, 1]]);
        let launch = KernelLaunch {
            enqueued_size: size,
            workgroup_size: size,
            local_bytes: vec![256],
            has_offset: random.bool(),
        };
        let launch = Some(&launch).filter(|_| stage == Stage::Kernel);
        let shader = spirv::translate_kernel(words, &options, launch).ok()?.shader;
        verify(&shader, Level::Translated);
        let layout = layout(&shader, random);
        PreparedShader::new(shader, &layout, &self.options).ok()
    }

    /// Specialises a shader to random sampler and image state, has `make` turn it into a stage kernel, and compiles
    /// that.
    fn compile_variant(&mut self, prepared: &PreparedShader, make: impl FnOnce(Shader, &mut Rng) -> Shader) {
        let handles = prepared.image_handles(&[]).count();
        let known = if self.random.u8(..4) == 0 { 0 } else { handles };
        let mut static_state: Vec<_> = (0..known).map(|_| state::static_state(&mut self.random)).collect();
        if known == handles {
            static_state.extend(state::guards(&mut self.random).key());
        }
        let kernel = make(prepared.variant(&static_state), &mut self.random);
        verify(&kernel, Level::Lowered);
        assert!(self.is_checked || backend::compile(&tachylite::widen(&kernel, &self.options)).text_len > 0);
        self.compiled.push(prepared.stage());
    }

    /// Compiles the graphics stages that are present, each linked to the next.
    fn link<'a>(&mut self, find: impl Fn(Stage) -> Option<&'a PreparedShader>) -> Option<()> {
        let [vertex, geometry, mesh, fragment] =
            [Stage::Vertex, Stage::Geometry, Stage::Mesh, Stage::Fragment].map(&find);
        let options = self.options;
        let tessellation = find(Stage::TessellationControl).zip(find(Stage::TessellationEvaluation));
        let (control, evaluation) = tessellation.unzip();
        if let Some(task) = find(Stage::Task) {
            self.compile_variant(task, |shader, _| task_kernel(&shader));
        }
        let last = Linkage::to_rasterizer(mesh.or(geometry).or(evaluation).or(vertex)?, fragment, &self.options);
        let linkage_to = |next: Option<&PreparedShader>| next.map_or_else(|| last.clone(), Linkage::to_stage);
        if let Some(vertex) = vertex {
            let linkage = linkage_to(control.or(geometry));
            self.compile_variant(vertex, |shader, random| {
                vertex_kernel(&shader, &linkage, &state::attributes(random), random.bool(), options.target)
            });
        }
        if let Some((control, evaluation)) = tessellation {
            let link = Tessellation::new(control, evaluation).ok()?;
            let vertices = self.random.u32(1..=PrimitiveModes::MAX_PATCH_VERTICES);
            self.compile_variant(control, |shader, _| control_kernel(&shader, &link, vertices));
            self.compile_variant(evaluation, |shader, _| {
                evaluation_kernel(&shader, &link, &linkage_to(geometry), options.target)
            });
        }
        if let Some(geometry) = geometry {
            self.compile_variant(geometry, |shader, _| geometry_kernel(&shader, &GeometryLayout::new(geometry), &last));
        }
        if let Some(mesh) = mesh {
            self.compile_variant(mesh, |shader, _| mesh_kernel(&shader, &MeshLayout::new(mesh, &last), &last));
        }
        self.compile_variant(fragment?, |shader, random| {
            let (output, formats) = (state::output(random), state::formats(random));
            let raster = RasterState { smooth_lines: random.bool(), depth_bias: random.bool() };
            fragment_kernel(Some(&shader), &last, &output, &formats, raster, &options).0
        });
        Some(())
    }
}

fn verify(shader: &Shader, level: Level) {
    ir::verify(shader, level).unwrap_or_else(|why| panic!("{why}\n{shader}"));
}

/// A layout that mostly suits the shader. Some bindings are missing, and some have the wrong size.
fn layout(shader: &Shader, random: &mut Rng) -> abi::Layout {
    let resources = shader.variables.iter().filter_map(|variable| variable.resource);
    let counts: BTreeMap<_, _> = resources.map(|it| ((it.set, it.binding), it.count.clamp(1, 64))).collect();
    if random.u8(..4) == 0 {
        let mappings = counts.into_keys().map(|(set, binding)| state::heap_mapping(random, set, binding)).collect();
        return abi::Layout { bindings: Vec::new(), heap_mappings: Some(mappings) };
    }
    let binding = |(((set, binding), count), number): (_, u32)| {
        let count = any(random, &[count, count, count, count, 0, 3]);
        let first = abi::handle(abi::FIRST_DESCRIPTOR_TABLE, 64 * number);
        (random.u8(..16) != 0).then_some(abi::Binding { set, binding, first, count })
    };
    Vec::from_iter(counts.into_iter().zip(0u32..).filter_map(binding)).into()
}
