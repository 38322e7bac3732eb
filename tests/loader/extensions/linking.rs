//! Pipeline libraries, shader objects and dynamic state.

use super::ash_session;
use crate::canvas::{self, BLUE, COLOR_FORMAT, Canvas, HEIGHT, PipelineOptions, RED, Vertex, WHOLE, WIDTH};
use crate::canvas::{rectangle, topmost, vertex};
use crate::session::Session;
use crate::shaders;
use ash::vk::{self, ShaderStageFlags as Stages};
use ash::{ext, khr};

/// Two triangles that overlap, with a colour at each corner.
fn triangles() -> [Vertex; 6] {
    let corners = [[3.2, 9.9], [120.5, 30.1], [40.0, 111.7], [100.3, 2.0], [90.0, 125.0], [7.7, 60.4]];
    std::array::from_fn(|at| vertex(corners[at], 0.5, [0.1 * at as f32, 0.7, 1.0 / (1 + at) as f32, 0.5]))
}

fn additive_and_smooth() -> PipelineOptions<'static> {
    PipelineOptions { fragment: "draw/smooth.frag", ..PipelineOptions::additive() }
}

#[test]
fn a_pipeline_of_libraries_draws_what_a_whole_one_draws() {
    let extensions = [khr::pipeline_library::NAME, ext::graphics_pipeline_library::NAME];
    let session = ash_session::<vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT>(&extensions);
    let [whole, linked] = [false, true].map(|has_libraries| {
        let canvas = Canvas::new(&session);
        canvas.draw(PipelineOptions { has_libraries, ..additive_and_smooth() }, &triangles());
        canvas.colors()
    });
    assert!(whole.iter().any(|color| color[3] == 1.0) && whole == linked);
}

#[test]
fn write_masks_and_vertex_layouts_change_between_draws() {
    let mut masks = vk::PhysicalDeviceExtendedDynamicState3FeaturesEXT::default();
    let mut inputs = vk::PhysicalDeviceVertexInputDynamicStateFeaturesEXT::default();
    let extensions = [ext::extended_dynamic_state3::NAME, ext::vertex_input_dynamic_state::NAME];
    let session = Session::with(&extensions, vec![&mut masks, &mut inputs]);
    let masks = ext::extended_dynamic_state3::Device::new(session.gpu.instance(), &session.device);
    let inputs = ext::vertex_input_dynamic_state::Device::new(session.gpu.instance(), &session.device);
    let canvas = Canvas::new(&session);
    let dynamic = &[vk::DynamicState::COLOR_WRITE_MASK_EXT, vk::DynamicState::VERTEX_INPUT_EXT];
    let pipeline = canvas.pipeline(PipelineOptions { dynamic, ..Default::default() });
    let edges = [[0, 0, 64, 64], [64, 64, 128, 128]];
    let vertices = canvas.vertices(edges.map(|edges| rectangle(edges, 0.5, [1.0; 4])).as_flattened());
    canvas.run(|commands| {
        use vk::ColorComponentFlags as Mask;
        canvas.bind(commands, pipeline, &vertices, [0; 2]);
        for (first, mask) in [(0, Mask::R | Mask::A), (6, Mask::B | Mask::A)] {
            let (binding, attributes) = vertex_layout(first * size_of::<Vertex>() as u32);
            // SAFETY: valid usage.
            unsafe {
                masks.cmd_set_color_write_mask(commands, 0, &[mask]);
                inputs.cmd_set_vertex_input(commands, &[binding], &attributes);
                session.device.cmd_draw(commands, 6, 1, 0, 0);
            }
        }
    });
    canvas::expect(canvas.colors(), |x, y| topmost(&[(edges[0], RED), (edges[1], BLUE)], x, y));
}

/// The layout of [`Vertex`]es that start `offset` bytes into binding 0.
fn vertex_layout(
    offset: u32,
) -> (vk::VertexInputBindingDescription2EXT<'static>, [vk::VertexInputAttributeDescription2EXT<'static>; 2]) {
    let attribute = vk::VertexInputAttributeDescription2EXT::default().format(COLOR_FORMAT);
    let binding = vk::VertexInputBindingDescription2EXT::default().stride(size_of::<Vertex>() as u32).divisor(1);
    (binding, [0, 1].map(|at| attribute.location(at).offset(offset + 16 * at)))
}

/// The shader objects of [`additive_and_smooth`].
struct ShaderObjects<'a> {
    session: &'a Session,
    api: ext::shader_object::Device,
}

const STAGES: [Stages; 2] = [Stages::VERTEX, Stages::FRAGMENT];

impl<'a> ShaderObjects<'a> {
    fn session() -> Session {
        ash_session::<vk::PhysicalDeviceShaderObjectFeaturesEXT>(&[ext::shader_object::NAME])
    }

    fn new(session: &'a Session) -> Self {
        Self { session, api: ext::shader_object::Device::new(session.gpu.instance(), &session.device) }
    }

    fn create(&self, stage: Stages, ty: vk::ShaderCodeTypeEXT, code: &[u8]) -> Result<vk::ShaderEXT, vk::Result> {
        // A binary must be aligned to 16 bytes.
        let mut aligned = vec![0u128; code.len().div_ceil(16)];
        let aligned = &mut bytemuck::cast_slice_mut(&mut aligned)[..code.len()];
        aligned.copy_from_slice(code);
        let ranges = [vk::PushConstantRange { stage_flags: Stages::VERTEX, offset: 0, size: 16 }];
        let next = if stage == Stages::VERTEX { Stages::FRAGMENT } else { Stages::empty() };
        let info = vk::ShaderCreateInfoEXT::default().stage(stage).next_stage(next).code_type(ty).code(aligned);
        // SAFETY: valid usage.
        let created = unsafe { self.api.create_shaders(&[info.name(c"main").push_constant_ranges(&ranges)], None) };
        created.map(|all| all[0]).map_err(|(_, code)| code)
    }

    fn compile(&self) -> [vk::ShaderEXT; 2] {
        [0, 1].map(|at| {
            let words = shaders::compile(["draw/plain.vert", "draw/smooth.frag"][at]);
            self.create(STAGES[at], vk::ShaderCodeTypeEXT::SPIRV, bytemuck::cast_slice(&words)).unwrap()
        })
    }

    /// Gives a shader's binary, and destroys the shader.
    fn take_binary(&self, shader: vk::ShaderEXT) -> Vec<u8> {
        // SAFETY: valid usage.
        unsafe {
            let binary = self.api.get_shader_binary_data(shader).unwrap();
            self.api.destroy_shader(shader, None);
            binary
        }
    }

    /// Sets all the state that a draw needs.
    fn set_state(&self, commands: vk::CommandBuffer) {
        let (api, device, one) = (&self.api, &self.session.device, vk::BlendFactor::ONE);
        let viewport = vk::Viewport::default().width(WIDTH as f32).height(HEIGHT as f32).max_depth(1.0);
        let sum = vk::ColorBlendEquationEXT::default().src_color_blend_factor(one).dst_color_blend_factor(one);
        let sum = sum.src_alpha_blend_factor(one).dst_alpha_blend_factor(one);
        let (binding, attributes) = vertex_layout(0);
        // SAFETY: valid usage.
        unsafe {
            api.cmd_set_vertex_input(commands, &[binding], &attributes);
            device.cmd_set_primitive_topology(commands, vk::PrimitiveTopology::TRIANGLE_LIST);
            device.cmd_set_primitive_restart_enable(commands, false);
            device.cmd_set_viewport_with_count(commands, &[viewport]);
            device.cmd_set_scissor_with_count(commands, &[WHOLE]);
            device.cmd_set_rasterizer_discard_enable(commands, false);
            device.cmd_set_cull_mode(commands, vk::CullModeFlags::NONE);
            device.cmd_set_front_face(commands, vk::FrontFace::CLOCKWISE);
            api.cmd_set_polygon_mode(commands, vk::PolygonMode::FILL);
            api.cmd_set_provoking_vertex_mode(commands, vk::ProvokingVertexModeEXT::FIRST_VERTEX);
            api.cmd_set_rasterization_samples(commands, vk::SampleCountFlags::TYPE_1);
            api.cmd_set_sample_mask(commands, vk::SampleCountFlags::TYPE_1, &[1]);
            api.cmd_set_alpha_to_coverage_enable(commands, false);
            api.cmd_set_alpha_to_one_enable(commands, false);
            api.cmd_set_depth_clamp_enable(commands, false);
            device.cmd_set_depth_bias_enable(commands, false);
            device.cmd_set_depth_test_enable(commands, false);
            device.cmd_set_depth_write_enable(commands, false);
            device.cmd_set_depth_bounds_test_enable(commands, false);
            device.cmd_set_stencil_test_enable(commands, false);
            api.cmd_set_logic_op_enable(commands, false);
            api.cmd_set_color_blend_enable(commands, 0, &[vk::TRUE]);
            api.cmd_set_color_blend_equation(commands, 0, &[sum]);
            api.cmd_set_color_write_mask(commands, 0, &[vk::ColorComponentFlags::RGBA]);
        }
    }
}

#[test]
fn shader_objects_and_their_binaries_draw_what_a_pipeline_draws() {
    let session = ShaderObjects::session();
    let (objects, canvas) = (ShaderObjects::new(&session), Canvas::new(&session));
    canvas.draw(additive_and_smooth(), &triangles());
    let (expected, vertices) = (canvas.colors(), canvas.vertices(&triangles()));
    let layout = canvas.pipeline(Default::default()).layout;
    let absent = [Stages::TESSELLATION_CONTROL, Stages::TESSELLATION_EVALUATION, Stages::GEOMETRY];
    let draw = |shaders: [vk::ShaderEXT; 2]| {
        // SAFETY: valid usage.
        canvas.run(|commands| unsafe {
            objects.api.cmd_bind_shaders(commands, &STAGES, &shaders);
            objects.api.cmd_bind_shaders(commands, &absent, &[vk::ShaderEXT::null(); 3]);
            objects.set_state(commands);
            session.device.cmd_push_constants(commands, layout, Stages::VERTEX, 0, &[0; 16]);
            session.device.cmd_bind_vertex_buffers(commands, 0, &[vertices.raw()], &[0]);
            session.device.cmd_draw(commands, 6, 1, 0, 0);
        });
        assert!(canvas.colors() == expected);
        shaders.map(|shader| objects.take_binary(shader))
    };
    let binaries = draw(objects.compile());
    let loaded = [0, 1].map(|at| objects.create(STAGES[at], vk::ShaderCodeTypeEXT::BINARY, &binaries[at]).unwrap());
    assert_eq!(draw(loaded), binaries);
}

#[test]
fn a_damaged_shader_binary_is_refused() {
    let session = ShaderObjects::session();
    let objects = ShaderObjects::new(&session);
    let [binary, _] = objects.compile().map(|shader| objects.take_binary(shader));
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..100 {
        let (mut damaged, at) = (binary.clone(), random.usize(1..binary.len()));
        if round % 2 == 0 {
            damaged[at] ^= 1 << random.u8(..8)
        } else {
            damaged.truncate(at)
        }
        let created = objects.create(Stages::VERTEX, vk::ShaderCodeTypeEXT::BINARY, &damaged);
        assert_eq!(created, Err(vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT), "damage at {at}");
    }
    session.take_messages();
}
