//! Draws seeded random scenes with the optimisations of drawing on and off. The attachments and the counts of samples
//! must be the same. `TACHYLITE_SEEDS=0..1000` draws others.

use fastrand::Rng;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use tachylite::graphics::*;
use tachylite::image::{CompareOp, Format, ImageDescriptor, MipLayout, View, encode_color};
use tachylite::ir::{Port, Stage};
use tachylite::{Options, PreparedShader, abi, spirv};
use tachylite_harness::tools::glslang_text;
use tachylite_runtime::raster::*;
use tachylite_runtime::{Backend, Cancellation, Compiler, Dispatcher, Memory, Workers, table_of};

/// Neither is a multiple of a tile, a span or a cell.
const EXTENT: [u32; 2] = [150, 75];

/// A draw of this many triangles has several instances.
const INSTANCED_TRIANGLES: usize = 5;

const VERTEX_SHADER: &str = "#version 450
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 paint;
layout(location = 0) out vec4 color;
layout(location = 1) out vec2 linear;
layout(location = 2) out float shade;
layout(location = 3) out vec3 tint;
layout(location = 4) out ivec2 codes;
layout(location = 5) out vec2 corner;
void main() {
    gl_Position = position + vec4(0.05 * gl_InstanceIndex, 0.0, 0.0, 0.0);
    gl_PointSize = 1.0 + 6.0 * paint.x;
    color = paint;
    linear = paint.yx;
    shade = floor(paint.w * 1.1);
    // Constants, and a value that is both flat and interpolated.
    tint = vec3(0.75, -0.0, shade);
    codes = ivec2(3, -1);
    corner = vec2(paint.z, 0.5);
}";

const FRAGMENT_SHADER: &str = "#version 450
#extension GL_ARB_post_depth_coverage : enable
#extension GL_ARB_shader_stencil_export : enable
#extension GL_EXT_fragment_shader_barycentric : enable
DECLARATIONS
layout(location = 0) in vec4 color;
layout(location = 1) noperspective in vec2 linear;
layout(location = 2) flat in float shade;
layout(location = 3) in vec3 tint;
layout(location = 4) flat in ivec2 codes;
layout(location = 0) out vec4 first;
layout(location = 1) out vec4 second;
void main() {
    // Enough arithmetic that packing pays.
    first = fract(color + 0.01 * sin(40.0 * color) * exp(color.yzwx));
    BODY
}";

/// The declarations and the last statements of each fragment shader. Between them, they have all that decides which
/// optimisations apply.
const VARIATIONS: [[&str; 2]; 19] = [
    ["", "second = vec4(linear, gl_FragCoord.zw);"],
    ["", "first.x = shade; first.yzw *= tint; first.zw += codes / 8.0; second = fract(gl_FragCoord.xyxy / 7.0);"],
    ["", "first.xy += vec2(dFdx(color.z), dFdyCoarse(linear.x)); second = fwidth(color);"],
    ["", "if (color.y < 0.4) discard; second = color;"],
    ["", "first.y = gl_FrontFacing ? 0.2 : fract(gl_PrimitiveID / 9.0); first.zw *= gl_PointCoord;"],
    ["", "for (float x = color.x; x < 1.0; x += 0.3) first = first.yzwx; second = first;"],
    ["", "gl_FragDepth = color.z; second = color;"],
    ["layout(early_fragment_tests) in;", "if (color.x > 0.7) discard; second = dFdx(first);"],
    ["", "first.x = gl_SampleMaskIn[0] / 255.0; second = interpolateAtCentroid(color);"],
    ["", "first.xy = gl_SamplePosition; second = color;"],
    ["", "first.x = dFdx(gl_HelperInvocation ? 1.0 : 0.5); second = color;"],
    ["", "gl_SampleMask[0] = int(color.x * 256.0); second = color;"],
    ["", "gl_FragStencilRefARB = int(color.x * 4.0); second = color;"],
    ["layout(post_depth_coverage) in;", "first.x = gl_SampleMaskIn[0] / 255.0; second = color;"],
    [
        "layout(location = 5) pervertexEXT in vec2 corner[];",
        "first.xyz = gl_BaryCoordEXT; second = vec4(corner[1], corner[int(color.x * 3)].x, gl_BaryCoordNoPerspEXT.z);",
    ],
    [INPUTS, "first = fract(first + subpassLoad(inputs[0], 0)); second = color;"],
    [INPUTS, "first.x = subpassLoad(inputs[2], 0).x; first.y = subpassLoad(stencil, 0).x / 4.0; second = color;"],
    [INPUTS, "first.xy += dFdx(subpassLoad(inputs[int(color.x * 3.0)], int(color.y * 4.0)).xy); second = color;"],
    [INPUTS, "first = color; second = fract(color + subpassLoad(inputs[0], gl_SampleID ^ 1));"],
];

/// The two colour attachments and depth, and then stencil.
const INPUTS: &str = "layout(binding = 0, input_attachment_index = 0) uniform subpassInputMS inputs[3];
layout(binding = 1, input_attachment_index = 3) uniform usubpassInputMS stencil;";

/// The vertex shader, and then the fragment shaders.
static MODULES: LazyLock<Vec<Vec<u32>>> = LazyLock::new(|| {
    let fragment = |[declarations, body]: [&str; 2]| {
        (FRAGMENT_SHADER.replace("DECLARATIONS", declarations).replace("BODY", body), "frag")
    };
    let sources = [(VERTEX_SHADER.to_owned(), "vert")].into_iter().chain(VARIATIONS.map(fragment));
    sources.map(|(source, stage)| glslang_text(&source, stage, &["-V"]).unwrap()).collect()
});

/// A format of each size of texel.
const COLOR_FORMATS: [Format; 8] = [
    Format::R8_UNORM,
    Format::R5G6B5_UNORM_PACK16,
    Format::R8G8B8_UNORM,
    Format::R8G8B8A8_UNORM,
    Format::B8G8R8A8_SRGB,
    Format::R16G16B16A16_SFLOAT,
    Format::R32G32B32_SFLOAT,
    Format::R32G32B32A32_SFLOAT,
];

const COMPARISONS: [CompareOp; 8] = {
    use CompareOp::*;
    [Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always]
};

/// Clip coordinates and a colour.
type Vertex = [[f32; 4]; 2];

enum Step {
    Clear(AttachmentId, [u32; 4], Rect),
    Draw { variation: Option<usize>, state: Box<DrawState>, vertices: Vec<Vertex> },
    Flush,
}

struct Scene {
    attachments: Vec<(AttachmentId, Format)>,
    samples: u32,
    area: Rect,
    steps: Vec<Step>,
}

/// One of the [`MODULES`], with subgroups of `lanes`.
fn prepare(module: usize, stage: Stage, lanes: u32, options: &Options) -> PreparedShader {
    let capabilities = &spirv::Capabilities::vulkan();
    let (entry_point, specialization, is_checked) = ("main", &[][..], false);
    let how = spirv::Options { entry_point, stage, specialization, capabilities, subgroup_size: lanes, is_checked };
    let binding = |(binding, first, count)| abi::Binding {
        set: 0,
        binding,
        first: abi::handle(abi::FIRST_DESCRIPTOR_TABLE, first),
        count,
    };
    let layout = abi::Layout::from([(0, 0, 3), (1, 3, 1)].map(binding).to_vec());
    PreparedShader::new(spirv::translate(&MODULES[module], &how).unwrap(), &layout, options).unwrap()
}

fn one_in(random: &mut Rng, count: u32) -> bool {
    random.u32(..count) == 0
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// The whole framebuffer, or once in `rarity` times a part of it.
fn random_rect(random: &mut Rng, rarity: u32) -> Rect {
    let max = EXTENT.map(u32::cast_signed);
    if !one_in(random, rarity) {
        return Rect { min: [0; 2], max };
    }
    Rect { min: max.map(|end| random.i32(0..end / 2)), max: max.map(|end| random.i32(end / 2..=end)) }
}

/// A value for [`encode_color`].
fn random_value(random: &mut Rng, id: AttachmentId) -> [u32; 4] {
    [(); 4].map(|()| if id == AttachmentId::Stencil { random.u32(..4) } else { random.f32().to_bits() })
}

fn random_vertices(random: &mut Rng) -> Vec<Vertex> {
    // The sizes are in halves of the framebuffer.
    let (size, triangles) =
        pick(random, &[(0.03, 1500), (0.08, 400), (0.2, INSTANCED_TRIANGLES), (0.3, 40), (1.5, 6), (30.0, 4)]);
    // Few depths, so that many are equal.
    let (is_level, depths) = (random.bool(), pick(random, &[&[0.25, 0.5, 0.75][..], &[0.1], &[0.9]]));
    let mut vertices = Vec::new();
    for _ in 0..triangles {
        let (centre, depth) = ([(); 2].map(|()| 2.0 * random.f32() - 1.0), pick(random, depths));
        for _ in 0..3 {
            let [x, y] = centre.map(|at| at + size * (2.0 * random.f32() - 1.0));
            let (z, w) = if is_level { (depth, 1.0) } else { (depth + 0.3 * (random.f32() - 0.5), 1.0 + random.f32()) };
            vertices.push([[x * w, y * w, z * w, w], [(); 4].map(|()| random.f32())]);
        }
    }
    vertices
}

fn random_state(random: &mut Rng, samples: u32, usual_test: CompareOp) -> DrawState {
    let equation = |random: &mut Rng| {
        let [source, destination] = [(); 2].map(|()| pick(random, &BlendFactor::ALL[..15]));
        BlendEquation { source, destination, op: pick(random, BlendOp::ALL) }
    };
    let blend = |random: &mut Rng| Blend {
        equations: one_in(random, 5).then(|| [equation(random), equation(random)]),
        advanced: one_in(random, 15).then(|| AdvancedBlend {
            op: pick(random, AdvancedBlendOp::ALL),
            source_is_premultiplied: random.bool(),
            destination_is_premultiplied: random.bool(),
            overlap: pick(random, BlendOverlap::ALL),
        }),
        write_mask: if one_in(random, 10) { random.u8(..16) } else { 15 },
    };
    let face = |random: &mut Rng| {
        let keeps = random.bool();
        let [fail, depth_fail] = [(); 2].map(|()| if keeps { StencilOp::Keep } else { pick(random, StencilOp::ALL) });
        StencilFace { compare: pick(random, &COMPARISONS), fail, depth_fail, pass: pick(random, StencilOp::ALL) }
    };
    let output = OutputState {
        samples,
        sample_locations: one_in(random, 4).then(|| [(); MAX_SAMPLES].map(|()| [random.u8(..16), random.u8(..16)])),
        sample_shading: one_in(random, 20),
        alpha_to_coverage: one_in(random, 15),
        alpha_to_one: false,
        depth_test: (!one_in(random, 6))
            .then(|| if one_in(random, 4) { pick(random, &COMPARISONS) } else { usual_test }),
        depth_write: !one_in(random, 4),
        depth_bounds: one_in(random, 15),
        stencil: one_in(random, 5).then(|| [face(random), face(random)]),
        logic_op: one_in(random, 20).then(|| pick(random, LogicOp::ALL)),
        blends: [(); MAX_COLOR_ATTACHMENTS].map(|()| blend(random)),
        locations: match one_in(random, 8) {
            true => ColorLocations([(); MAX_COLOR_ATTACHMENTS].map(|()| pick(random, &[None, Some(0), Some(1)]))),
            false => ColorLocations::default(),
        },
        counts_samples: random.bool(),
    };
    let (depth, scissor) =
        (if one_in(random, 4) { pick(random, &[[0.8, 0.3], [-0.5, 1.5]]) } else { [0.0, 1.0] }, random_rect(random, 4));
    let is_clamped = one_in(random, 6);
    DrawState {
        topology: if one_in(random, 8) {
            pick(random, &[Topology::PointList, Topology::LineList])
        } else {
            Topology::TriangleList
        },
        last_vertex_provokes: random.bool(),
        viewports: vec![Viewport { origin: [0.0; 2], extent: EXTENT.map(|side| side as f32), depth, scissor }],
        depth_clip: !is_clamped,
        near_is_negative_one: one_in(random, 8),
        depth_clamp: is_clamped,
        depth_is_unrestricted: random.bool(),
        depth_bias: one_in(random, 5).then_some(DepthBias { constant: 3.0, slope: -1.5, ..DepthBias::default() }),
        culls: [false, one_in(random, 3)],
        line_mode: pick(random, &[LineMode::Rectangular, LineMode::Bresenham, LineMode::Smooth]),
        line_width: 1.5,
        sample_mask: if one_in(random, 10) { random.u32(..) } else { u32::MAX },
        output,
        depth_bounds: [0.25, 0.6],
        stencil: [(); 2].map(|()| StencilValues { reference: random.u32(..4), compare_mask: 3, write_mask: 0xff }),
        blend_constants: [0.2, 0.4, 0.6, 0.8],
        ..DrawState::default()
    }
}

impl Scene {
    fn random(random: &mut Rng) -> Self {
        let colors = pick(random, &[0, 1, 1, 1, 2, 2]);
        let mut attachments: Vec<_> =
            (0..colors).map(|at| (AttachmentId::Color(at), pick(random, &COLOR_FORMATS))).collect();
        let depth = pick(random, &[Format::D16_UNORM, Format::X8_D24_UNORM_PACK32, Format::D32_SFLOAT]);
        attachments.extend((!one_in(random, 6)).then_some((AttachmentId::Depth, depth)));
        attachments.extend(random.bool().then_some((AttachmentId::Stencil, Format::S8_UINT)));
        let samples = pick(random, &[1, 1, 1, 2, 4, 8]);
        let usual_test = pick(random, &[CompareOp::Less, CompareOp::LessOrEqual, CompareOp::GreaterOrEqual]);

        let mut steps = Vec::new();
        for draw in 0..8 {
            for &(id, _) in &attachments {
                if one_in(random, if draw == 0 { 2 } else { 12 }) {
                    steps.push(Step::Clear(id, random_value(random, id), random_rect(random, 2)));
                }
            }
            // The first three allow every optimisation.
            let variations = if random.bool() { 3 } else { VARIATIONS.len() };
            let variation = (!one_in(random, 10)).then(|| random.usize(..variations));
            let state = Box::new(random_state(random, samples, usual_test));
            steps.push(Step::Draw { variation, state, vertices: random_vertices(random) });
            steps.extend(one_in(random, 15).then_some(Step::Flush));
        }
        Self { attachments, samples, area: random_rect(random, 4), steps }
    }

    /// Each attachment before the pass: its samples' images, one after another.
    fn initial_contents(&self) -> Vec<Vec<u8>> {
        let contents = |&(id, format): &(AttachmentId, Format)| {
            let (mut random, bytes) = (Rng::with_seed(0), format.info().block_bytes as usize);
            let palette = [(); 8].map(|()| encode_color(format, random_value(&mut random, id)));
            let texels = 0..EXTENT[0] * EXTENT[1] * self.samples;
            texels.flat_map(|_| pick(&mut random, &palette).into_iter().take(bytes)).collect()
        };
        self.attachments.iter().map(contents).collect()
    }

    /// The table of allocations, and the descriptors of [`INPUTS`], which a null one and padding follow.
    fn input_attachments(&self, images: &[Memory]) -> (Vec<abi::Buffer>, [ImageDescriptor; 6]) {
        let (mut allocations, mut descriptors) = (vec![abi::Buffer::default()], [ImageDescriptor::default(); 6]);
        for (&(id, format), image) in self.attachments.iter().zip(images) {
            let texels =
                abi::BufferDescriptor::new(abi::allocation_address(allocations.len() as u32), image.size() as u32);
            allocations.push(image.record());
            descriptors[match id {
                AttachmentId::Color(at) => at,
                AttachmentId::Depth => 2,
                AttachmentId::Stencil => 3,
            }] = ImageDescriptor::new(&View::packed(format, [EXTENT[0], EXTENT[1], 1]), texels);
        }
        allocations.push(abi::Buffer::default());
        (allocations, descriptors)
    }

    /// Gives the attachments, the samples that passed in each draw, and the statistics. The kernels' waves have at
    /// least `lanes`.
    fn draw(&self, backend: Backend, drawing: Optimizations, lanes: u32) -> (Vec<Vec<u8>>, Vec<u64>, Statistics) {
        let options = Options { drawing, target: backend.target(), ..Options::default() };
        let compiler = || Compiler::new(options, backend);
        let shader = |module, stage| GraphicsShader::new(prepare(module, stage, lanes, &options), compiler());
        let in_memory = |bytes: &[u8]| {
            let mut memory = Memory::new(bytes.len()).unwrap();
            memory.bytes_mut().copy_from_slice(bytes);
            memory
        };

        let mut images: Vec<Memory> = self.initial_contents().iter().map(|bytes| in_memory(bytes)).collect();
        let samples = if images.is_empty() { 1 } else { self.samples };
        let mut target = RenderTarget { samples, area: self.area, layers: 1, ..RenderTarget::default() };
        for (&(id, format), image) in self.attachments.iter().zip(&images) {
            let row_pitch = EXTENT[0] * format.info().block_bytes;
            let level = MipLayout { row_pitch, sample_pitch: row_pitch * EXTENT[1], ..MipLayout::default() };
            *match id {
                AttachmentId::Color(at) => &mut target.colors[at],
                AttachmentId::Depth => &mut target.depth,
                AttachmentId::Stencil => &mut target.stencil,
            } = Some(AttachmentPlane { memory: image.record(), format, level });
        }

        let mut dispatcher = Dispatcher::new(Arc::new(Workers::new(2)), Cancellation::default());
        let (allocations, descriptors) = self.input_attachments(&images);
        dispatcher.set_table(abi::ALLOCATION_TABLE, table_of(&allocations));
        dispatcher.set_table(abi::FIRST_DESCRIPTOR_TABLE, table_of(&descriptors[..5]));
        let (mut renderer, mut buffers, mut counters) = (Renderer::new(compiler()), Vec::new(), Vec::new());
        // SAFETY: the images outlive the pass.
        unsafe { renderer.begin(target) };
        for step in &self.steps {
            let (variation, state, vertices) = match step {
                Step::Draw { variation, state, vertices } => (variation, state, vertices),
                &Step::Clear(id, value, rect) => {
                    renderer.clear(id, value, rect, 0..1).unwrap();
                    continue;
                }
                Step::Flush => {
                    renderer.flush(&mut dispatcher).unwrap();
                    continue;
                }
            };
            let (vertex, fragment) = (shader(0, Stage::Vertex), variation.map(|at| shader(1 + at, Stage::Fragment)));
            let pipeline = Shaders { vertex: Some(vertex), fragment, ..Shaders::default() }.link().unwrap();
            let buffer = in_memory(bytemuck::cast_slice(vertices));
            let source = |location: u8| VertexSource {
                attribute: Attribute { location, format: Format::R32G32B32A32_SFLOAT, per_instance: false },
                buffer: buffer.record().subrange(16 * u64::from(location), u64::MAX),
                stride: size_of::<Vertex>() as u32,
                divisor: 1,
            };
            let state = Arc::new(DrawState { sources: vec![source(0), source(1)], ..DrawState::clone(state) });
            let instances = if vertices.len() == 3 * INSTANCED_TRIANGLES { 20 } else { 1 };
            let draw = Draw { count: vertices.len() as u32, instances, ..Draw::default() };
            counters.push(Arc::new(AtomicU64::new(0)));
            renderer.count_samples(counters.last().cloned());
            // SAFETY: the buffer outlives the pass, and the shaders came from the front end.
            unsafe { renderer.draw(&mut dispatcher, &pipeline, &state, draw) }.unwrap();
            buffers.push(buffer);
        }
        renderer.end(&mut dispatcher).and(renderer.finish(&mut dispatcher)).unwrap();
        let passed = counters.iter().map(|counter| counter.load(Relaxed)).collect();
        (images.iter_mut().map(|image| image.bytes_mut().to_vec()).collect(), passed, renderer.statistics())
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("TACHYLITE_SEEDS") else { return 0..32 };
    let (first, end) = text.split_once("..").expect("TACHYLITE_SEEDS is a range, such as 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn no_optimisation_changes_a_bit_or_a_count() {
    let switches: [fn(&mut Optimizations) -> &mut bool; _] = [
        |it| &mut it.linked_varyings,
        |it| &mut it.mixed_instances,
        |it| &mut it.early_depth,
        |it| &mut it.hierarchical_depth,
        |it| &mut it.hidden_surface_removal,
        |it| &mut it.packed_waves,
    ];
    // The last is the interpreter, which is too slow for this unless there is no other.
    let mut backends = Vec::from_iter(Backend::available());
    backends.truncate((backends.len() - 1).max(1));
    let (mut plain_invocations, mut invocations) = (0, 0);
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let scene = Scene::random(random);
        let (expected, expected_passed, plain) = scene.draw(Backend::detect(), Optimizations::all(false), 8);
        let mut all_but_one = Optimizations::all(true);
        *switches[seed as usize % switches.len()](&mut all_but_one) = false;
        for drawing in [Optimizations::all(true), all_but_one] {
            let (backend, lanes) = (pick(random, &backends), pick(random, &[8, 16, 32]));
            let case = format!("seed {seed}, {}, {lanes} lanes, {drawing:?}", backend.name());
            let (images, passed, counted) = scene.draw(backend, drawing, lanes);
            assert_eq!(passed, expected_passed, "{case}");
            for ((attachment, image), expected) in scene.attachments.iter().zip(images).zip(&expected) {
                let difference = image.iter().zip(expected).position(|(own, expected)| own != expected);
                assert_eq!(difference, None, "{case}, {attachment:?}");
            }
            // Vulkan lets early tests save invocations.
            assert!(counted.fragment_invocations <= plain.fragment_invocations, "seed {seed}");
            let fragment_invocations = plain.fragment_invocations;
            assert_eq!(Statistics { fragment_invocations, ..counted }, plain, "{case}");
            plain_invocations += plain.fragment_invocations;
            invocations += counted.fragment_invocations;
        }
    }
    assert!(invocations < plain_invocations);
}

#[test]
fn a_vertex_holds_no_constant_and_nothing_twice() {
    let stored = [false, true].map(|on| {
        let options = Options { drawing: Optimizations::all(on), ..Options::default() };
        let (vertex, fragment) = (prepare(0, Stage::Vertex, 8, &options), prepare(2, Stage::Fragment, 8, &options));
        Linkage::to_rasterizer(&vertex, Some(&fragment), &options).words_of(Port::Location).len()
    });
    // What stays is `color`, `shade`, and the -1, whose bits are a NaN's.
    assert_eq!(stored, [10, 6]);
}

#[test]
fn clears_change_exactly_their_texels_in_every_size() {
    let backends = Vec::from_iter(Backend::available());
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let (id, format) = (AttachmentId::Color(0), COLOR_FORMATS[seed as usize % COLOR_FORMATS.len()]);
        let values = [(); 2].map(|()| random_value(random, id));
        let mut step = || {
            if one_in(random, 5) { Step::Flush } else { Step::Clear(id, pick(random, &values), random_rect(random, 1)) }
        };
        let steps = (0..5).map(|_| step()).collect();
        let scene = Scene {
            attachments: vec![(id, format)],
            samples: pick(random, &[1, 2]),
            area: random_rect(random, 2),
            steps,
        };

        let (mut expected, bytes) = (scene.initial_contents(), format.info().block_bytes as usize);
        for step in &scene.steps {
            let &Step::Clear(_, value, rect) = step else { continue };
            let texel = encode_color(format, value);
            for (at, old) in (0..).zip(expected[0].chunks_mut(bytes)) {
                let pixel = [at % EXTENT[0], at / EXTENT[0] % EXTENT[1]].map(u32::cast_signed);
                if [rect, scene.area]
                    .iter()
                    .all(|it| (0..2).all(|axis| (it.min[axis]..it.max[axis]).contains(&pixel[axis])))
                {
                    old.copy_from_slice(&texel[..bytes]);
                }
            }
        }
        assert!(
            scene.draw(pick(random, &backends), Optimizations::all(true), 8).0 == expected,
            "seed {seed}, {format:?}"
        );
    }
}
