//! Lays out test images, and runs shaders on them on each back end, as general code, as variants and with routines.

use std::sync::Arc;
use tachylite::image::{DescriptorState, Format, ImageDescriptor, LevelTable, MipLayout, Sampler, TEXEL_PADDING, View};
use tachylite::{Options, PreparedShader, abi, ir, spirv};
use tachylite_harness::tools;
use tachylite_runtime::{Backend, Cancellation, Dispatcher, Memory, Program, Workers};

/// An image, a view of all of it, and its sampler.
#[derive(Clone)]
pub struct TestImage {
    pub view: View,
    pub sampler: Sampler,
    pub levels: Vec<MipLayout>,
    pub bytes: Vec<u8>,
    pub is_volume: bool,
}

impl TestImage {
    /// One level of these texels.
    pub fn packed(format: Format, extent: [u32; 3], bytes: &[u8]) -> Self {
        let mut image = Self::blank(View::packed(format, extent), false);
        image.bytes[..bytes.len()].copy_from_slice(bytes);
        image
    }

    /// Zeros in the shape of `view`, whose first level is ignored.
    pub fn blank(view: View, is_volume: bool) -> Self {
        let mut image = Self { view, sampler: Sampler::default(), levels: Vec::new(), bytes: Vec::new(), is_volume };
        for level in 0..view.levels {
            let [width, height, depth] = image.extent(level);
            let [width, height] =
                [0, 1].map(|axis| [width, height][axis].div_ceil(view.format.info().block_extent[axis]));
            let row_pitch = width * view.format.info().block_bytes;
            let layer_pitch = row_pitch * height;
            let offset = image.bytes.len() as u32;
            let sample_pitch = layer_pitch * depth;
            image.levels.push(MipLayout { offset, row_pitch, layer_pitch, sample_pitch, ..MipLayout::default() });
            image.bytes.resize((offset + layer_pitch * depth * view.samples) as usize, 0);
        }
        image.view.first_level = image.levels[0];
        image
    }

    /// `R32_SFLOAT` texels, which `value` gives from their level and position.
    pub fn floats(extent: [u32; 3], levels: u32, value: impl Fn(u32, [u32; 3]) -> f32) -> Self {
        let view = View { levels, ..View::packed(Format::R32_SFLOAT, extent) };
        let mut image = Self::blank(view, false);
        for level in 0..levels {
            for at in positions(image.extent(level)) {
                let range = image.texel(level, at, 0);
                image.bytes[range].copy_from_slice(&value(level, at).to_le_bytes());
            }
        }
        image
    }

    pub fn extent(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.view.extent.map(|size| (size >> level).max(1));
        [width, height, if self.is_volume { depth } else { self.view.extent[2] }]
    }

    /// The range of `bytes` that holds a texel, or a compressed block.
    pub fn texel(&self, level: u32, at: [u32; 3], sample: u32) -> std::ops::Range<usize> {
        let size = self.view.format.info().block_bytes;
        let start = self.levels[level as usize].texel_offset(size, at, sample);
        start..start + size as usize
    }

    pub fn state(&self) -> DescriptorState {
        let mut state = DescriptorState::of_view(&self.view);
        state.set_sampler(&self.sampler);
        state
    }
}

pub fn positions([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

pub fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The handle of a descriptor: 0 is the buffer of inputs and outputs, and the images follow.
pub fn handle(record: u32) -> u32 {
    Dispatcher::plain_layout(1).bindings[0].first + record
}

/// `shader` for each back end.
pub fn programs(shader: &ir::Shader) -> Vec<Program> {
    // Optional extensions change nothing that images use but gathers, which the random shaders test.
    let mut backends = Vec::from_iter(Backend::available());
    backends.dedup_by_key(|backend| backend.name());
    backends.into_iter().map(|backend| Program::new(shader, &Options::default(), backend).unwrap()).collect()
}

/// Runs each program from the same start, and checks that all leave the same buffer and texels.
pub fn run_all<'a>(
    programs: impl IntoIterator<Item = &'a Program>,
    workgroups: [u32; 3],
    pushed: &[u8],
    buffer: &mut Vec<u8>,
    images: &mut [TestImage],
) {
    let before: Vec<Vec<u8>> = [buffer.clone()]
        .into_iter()
        .chain(images.iter().map(|image| [&image.bytes[..], &[0xff; TEXEL_PADDING as usize]].concat()))
        .chain(images.iter().map(|image| bytemuck::bytes_of(&LevelTable::new(&image.levels)).to_vec()))
        .collect();
    let describe = |(number, image): (u32, &TestImage)| {
        let level_table = abi::allocation_of(Dispatcher::plain_descriptor(images.len() as u32 + number).address);
        let state = TestImage { view: View { level_table, ..image.view }, ..image.clone() }.state();
        ImageDescriptor { texels: Dispatcher::plain_descriptor(number), state }
    };
    let descriptors: Vec<_> =
        [Dispatcher::plain_descriptor(0).into()].into_iter().chain((1..).zip(&*images).map(describe)).collect();
    let mut dispatcher = Dispatcher::new(Arc::new(Workers::new(1)), Cancellation::default());
    dispatcher.push_constants_mut()[..pushed.len()].copy_from_slice(pushed);
    let mut outcomes = programs.into_iter().map(|program| {
        let mut memories: Vec<_> = before.iter().map(|bytes| Memory::new(bytes.len()).unwrap()).collect();
        memories.iter_mut().zip(&before).for_each(|(memory, bytes)| memory.bytes_mut().copy_from_slice(bytes));
        // SAFETY: the tests build only compute shaders with checked accesses and image instructions.
        unsafe { dispatcher.run_with_descriptors(program, workgroups, &mut memories, &descriptors) }.unwrap();
        memories.iter_mut().map(|memory| memory.bytes_mut().to_vec()).collect::<Vec<_>>()
    });
    let after = outcomes.next().expect("there is a program");
    for (number, other) in outcomes.enumerate() {
        assert!(other == after, "program {} differs from the first with {:?}", number + 1, images[0].view);
    }
    let texels = &after[1..];
    images.iter_mut().zip(texels).for_each(|(image, bytes)| image.bytes = bytes[..image.bytes.len()].to_vec());
    buffer.clone_from(&after[0]);
}

/// The inputs `a`, `b` and `c` of one invocation. GLSL sees them as `uvec4`s, and as `vec4`s named `fa`, `fb` and `fc`.
pub type Operands = [[u32; 4]; 3];

pub fn floats(numbers: &[f32]) -> Operands {
    words(&numbers.iter().map(|number| number.to_bits()).collect::<Vec<_>>())
}

pub fn words(words: &[u32]) -> Operands {
    std::array::from_fn(|row| std::array::from_fn(|at| words.get(4 * row + at).copied().unwrap_or(0)))
}

/// A compute shader in which each invocation turns its [`Operands`] into a `result`.
pub struct TestShader {
    prepared: PreparedShader,
    /// The general path, and a variant that knows no descriptor and so calls routines.
    general: Vec<Program>,
    pub pushed: Vec<u8>,
}

const WORKGROUP_SIZE: usize = 16;

impl TestShader {
    /// Binding `n` of set 1 is an array of the images from number `n` on.
    pub fn new(declarations: &str, body: &str) -> Self {
        let shader = translate(declarations, body);
        let mut layout = Dispatcher::plain_layout(1);
        layout.bindings.extend((0..4).map(|at| abi::Binding { set: 1, binding: at, first: handle(1 + at), count: 4 }));
        let prepared = PreparedShader::new(shader, &layout, &Options::default()).unwrap();
        let general = [prepared.general(), prepared.variant(&[])].iter().flat_map(programs).collect();
        Self { general, prepared, pushed: Vec::new() }
    }

    /// A shader whose result is a `vec4` expression of the uniform `picture`.
    pub fn sampling(ty: &str, expression: &str) -> Self {
        Self::new(&format!("BIND(0) {ty} picture;"), &format!("result = floatBitsToUint(vec4({expression}));"))
    }

    pub fn variant(&self, images: &[TestImage]) -> ir::Shader {
        let image = |at: u32| images.get(at.checked_sub(handle(1))? as usize);
        let static_state = |at| image(at).map(|it| it.state().static_state()).unwrap_or_default();
        self.prepared.variant(&self.prepared.image_handles(&self.pushed).map(static_state).collect::<Vec<_>>())
    }

    pub fn run(&self, images: &mut [TestImage], inputs: &[Operands]) -> Vec<[u32; 4]> {
        self.run_beside(&self.general, images, inputs)
    }

    /// As [`Self::run`], for work that is too long for the general path.
    pub fn run_variant(&self, images: &mut [TestImage], inputs: &[Operands]) -> Vec<[u32; 4]> {
        self.run_beside(&[], images, inputs)
    }

    fn run_beside(&self, others: &[Program], images: &mut [TestImage], inputs: &[Operands]) -> Vec<[u32; 4]> {
        let variant = programs(&self.variant(images));
        let mut buffer = bytes_of(inputs.as_flattened().as_flattened());
        let workgroups = [inputs.len().div_ceil(WORKGROUP_SIZE) as u32, 1, 1];
        run_all(others.iter().chain(&variant), workgroups, &self.pushed, &mut buffer, images);
        let result = |item: &[u8]| std::array::from_fn(|at| u32::from_le_bytes(item.as_chunks().0[at]));
        buffer.chunks(size_of::<Operands>()).map(result).collect()
    }

    pub fn run_floats(&self, image: &TestImage, inputs: &[Operands]) -> Vec<[f32; 4]> {
        self.run(&mut [image.clone()], inputs).into_iter().map(|result| result.map(f32::from_bits)).collect()
    }

    /// The first component of each result.
    pub fn run_red(&self, image: &TestImage, inputs: &[&[f32]]) -> Vec<f32> {
        let inputs: Vec<_> = inputs.iter().map(|numbers| floats(numbers)).collect();
        self.run_floats(image, &inputs).into_iter().map(|result| result[0]).collect()
    }
}

pub fn translate(declarations: &str, body: &str) -> ir::Shader {
    let extensions = [
        "AMD_gpu_shader_half_float",
        "AMD_gpu_shader_half_float_fetch",
        "ARB_sparse_texture_clamp",
        "EXT_nonuniform_qualifier",
        "EXT_shader_atomic_float",
        "EXT_shader_explicit_arithmetic_types",
        "EXT_shader_image_int64",
        "EXT_shader_image_load_formatted",
    ];
    let extensions = extensions.map(|name| format!("#extension GL_{name} : enable\n")).concat();
    let source = format!(
        "#version 460\n{extensions}#define BIND(n) layout(set = 1, binding = n) uniform
        layout(local_size_x = {WORKGROUP_SIZE}) in;
        layout(binding = 0) buffer Items {{ uvec4 items[][3]; }};
        {declarations}
        void main() {{
            uint id = gl_GlobalInvocationID.x;
            if (id >= items.length()) return;
            uvec4 a = items[id][0], b = items[id][1], c = items[id][2], result = uvec4(0);
            vec4 fa = uintBitsToFloat(a), fb = uintBitsToFloat(b), fc = uintBitsToFloat(c);
            {body}
            items[id][0] = result;
        }}"
    );
    translate_source(&source)
}

pub fn translate_source(source: &str) -> ir::Shader {
    let words =
        tools::glslang_text(source, "comp", &["--target-env", "vulkan1.2"]).unwrap_or_else(|why| panic!("{why}"));
    let capabilities = &(0..1 << 13).filter_map(spirv::Capability::from_u32).collect();
    let stage = ir::Stage::Compute;
    let options = spirv::Options {
        entry_point: "main",
        stage,
        specialization: &[],
        capabilities,
        subgroup_size: 8,
        is_checked: false,
    };
    spirv::translate(&words, &options).unwrap_or_else(|why| panic!("{why}"))
}
