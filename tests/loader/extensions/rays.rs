//! `VK_KHR_ray_tracing_maintenance1`, `VK_KHR_ray_tracing_position_fetch` and `VK_EXT_pipeline_library_group_handles`,
//! with the shaders of `shaders/tests/rays/positions.glsl`.

use crate::rays::{measure, triangles};
use crate::session::Session;
use crate::shaders;
use ash::vk::{self, BuildAccelerationStructureFlagsKHR as BuildFlags, ShaderStageFlags as Stages};
use ash::{ext, khr};
use bytemuck::{Pod, Zeroable};
use tachylite_harness::{AccelerationStructure, Dispatch, Geometry, Instance, RayOptions, ShaderRecord};

/// More than a leaf holds. One more ray misses them all.
const TRIANGLES: usize = 21;

type Triangle = [[f32; 3]; 3];

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
struct Found {
    candidate: Triangle,
    committed: Triangle,
    cull_mask: f32,
}

fn session() -> Session {
    let mut structures = vk::PhysicalDeviceAccelerationStructureFeaturesKHR::default();
    let mut queries = vk::PhysicalDeviceRayQueryFeaturesKHR::default();
    let mut pipelines = vk::PhysicalDeviceRayTracingPipelineFeaturesKHR::default();
    let mut maintenance = vk::PhysicalDeviceRayTracingMaintenance1FeaturesKHR::default();
    let mut positions = vk::PhysicalDeviceRayTracingPositionFetchFeaturesKHR::default();
    let mut handles = vk::PhysicalDevicePipelineLibraryGroupHandlesFeaturesEXT::default();
    let extensions = [
        ext::pipeline_library_group_handles::NAME,
        khr::acceleration_structure::NAME,
        khr::deferred_host_operations::NAME,
        khr::pipeline_library::NAME,
        khr::ray_query::NAME,
        khr::ray_tracing_maintenance1::NAME,
        khr::ray_tracing_pipeline::NAME,
        khr::ray_tracing_position_fetch::NAME,
    ];
    Session::with(
        &extensions,
        vec![&mut structures, &mut queries, &mut pipelines, &mut maintenance, &mut positions, &mut handles],
    )
}

/// The triangle that ray `n` hits, in its instance's space.
fn triangle(n: usize) -> Triangle {
    let x = n as f32;
    [[x, 0.0, 1.0 + x], [x + 1.0, 0.125, 2.0 + x], [x + 0.0625, 1.0, 3.0 + x]]
}

/// The triangles, and an instance that moves them along the rays.
fn scene(session: &Session) -> [AccelerationStructure<'_>; 2] {
    let all = Vec::from_iter((0..TRIANGLES).map(triangle));
    let part = session.gpu.unbuilt_structure(&[triangles(&all, false)], BuildFlags::ALLOW_DATA_ACCESS).unwrap();
    part.record_build().unwrap().run().unwrap();
    let world = session.gpu.structure(&[Geometry::Instances(&[Instance::new(&part, 1.0, [0.0, 0.0, 7.0])])]).unwrap();
    [part, world]
}

/// Runs `trace` with the shaders' push constants, and checks the vertices. Gives the cull masks.
fn check(session: &Session, trace: impl FnOnce(&[u8])) -> Vec<f32> {
    let ([_part, world], results) = (scene(session), session.buffer(&[0; (TRIANGLES + 1) * size_of::<Found>() / 4]));
    trace(bytemuck::bytes_of(&[world.address(), results.address()]));
    let found: Vec<Found> = bytemuck::pod_collect_to_vec(&results.read());
    for (n, found) in found.iter().enumerate() {
        // The first ray's cull mask is zero.
        let expected = if (1..TRIANGLES).contains(&n) { triangle(n) } else { Triangle::default() };
        assert_eq!([found.candidate, found.committed], [expected; 2], "ray {n}");
    }
    found.iter().map(|found| found.cull_mask).collect()
}

fn compile(stage: &str) -> Vec<u32> {
    shaders::compile_part("rays/positions.glsl", stage, stage)
}

#[test]
fn a_query_fetches_the_vertices_of_its_hits() {
    let session = session();
    let pipeline = &session.gpu.compute_pipeline(&compile("comp"), &Default::default()).unwrap();
    check(&session, |push_constants| {
        let workgroups = [TRIANGLES as u32 + 1, 1, 1];
        let dispatch = Dispatch { pipeline, buffers: &[], images: &[], push_constants, workgroups };
        session.gpu.record(&[dispatch]).unwrap().run().unwrap();
    });
}

#[test]
fn shaders_of_an_indirect_launch_see_vertices_and_cull_masks() {
    let (session, modules) = (session(), ["rgen", "rmiss", "rahit", "rchit"].map(compile));
    let stages = [Stages::RAYGEN_KHR, Stages::MISS_KHR, Stages::ANY_HIT_KHR, Stages::CLOSEST_HIT_KHR];
    let shaders = Vec::from_iter(stages.into_iter().zip(modules.iter().map(Vec::as_slice)));
    let [generation, unused, miss, hit] =
        [0..1, 0..0, 1..2, 2..4].map(|group| ShaderRecord { shaders: &shaders[group], data: &[] });
    let options = RayOptions { tables: [&[generation], &[unused, miss], &[hit], &[]], recursion: 1, buffers: 0 };
    let pipeline = session.gpu.ray_tracing_pipeline(&options).unwrap();
    let (first, width) = (pipeline.records().unwrap().address(), TRIANGLES as u64 + 1);
    // A `VkTraceRaysIndirectCommand2KHR`.
    let command = [first, 64, first + 64, 128, 64, first + 192, 64, 64, 0, 0, 0, width | 1 << 32, 1];
    let command = session.buffer(bytemuck::cast_slice(&command));
    let (device, ranges) =
        (&session.device, [vk::PushConstantRange { stage_flags: Stages::ALL, offset: 0, size: 128 }]);
    // SAFETY: valid usage.
    let masks = check(&session, |push_constants| unsafe {
        let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
        let layout = session.own(device.create_pipeline_layout(&info, None), ash::Device::destroy_pipeline_layout);
        session.run(|commands| {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::RAY_TRACING_KHR, pipeline.raw());
            device.cmd_push_constants(commands, layout, Stages::ALL, 0, push_constants);
            khr::ray_tracing_maintenance1::Device::new(session.gpu.instance(), device)
                .cmd_trace_rays_indirect2(commands, command.address());
        });
    });
    let expected = (0..=TRIANGLES).map(|n| if (1..TRIANGLES).contains(&n) { n as f32 } else { -1.0 - n as f32 });
    assert_eq!(masks, Vec::from_iter(expected));
}

#[test]
fn a_group_of_a_library_keeps_its_handle_in_the_pipelines_that_link_it() {
    let session = session();
    let (device, commands, unused) = (&session.device, session.gpu.ray_commands(), vk::SHADER_UNUSED_KHR);
    let ranges = [vk::PushConstantRange { stage_flags: Stages::ALL, offset: 0, size: 16 }];
    let group = vk::RayTracingShaderGroupCreateInfoKHR::default().closest_hit_shader(unused);
    let groups = [group.any_hit_shader(unused).intersection_shader(unused)];
    let interface = vk::RayTracingPipelineInterfaceCreateInfoKHR::default().max_pipeline_ray_payload_size(4);
    // SAFETY: valid usage.
    unsafe {
        let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
        let layout = session.own(device.create_pipeline_layout(&info, None), ash::Device::destroy_pipeline_layout);
        let create = |name, stage, flags, libraries: &[vk::Pipeline]| {
            let stages = [session.pipeline_info(&compile(name), layout).stage.stage(stage)];
            let libraries = vk::PipelineLibraryCreateInfoKHR::default().libraries(libraries);
            let info = vk::RayTracingPipelineCreateInfoKHR::default().stages(&stages).groups(&groups).layout(layout);
            let info = info.flags(flags).library_info(&libraries).library_interface(&interface);
            let created = commands.create_ray_tracing_pipelines(Default::default(), Default::default(), &[info], None);
            session.own(created.map(|all| all[0]).map_err(|(_, code)| code), ash::Device::destroy_pipeline)
        };
        let handle = |pipeline, group| commands.get_ray_tracing_shader_group_handles(pipeline, group, 1, 32).unwrap();
        let [first, second] =
            [(); 2].map(|()| create("rmiss", Stages::MISS_KHR, vk::PipelineCreateFlags::LIBRARY_KHR, &[]));
        for libraries in [[first, second], [second, first]] {
            let linked = create("rgen", Stages::RAYGEN_KHR, Default::default(), &libraries);
            assert_eq!([1, 2].map(|group| handle(linked, group)), libraries.map(|library| handle(library, 0)));
            assert!(libraries.iter().all(|&library| handle(library, 0) != handle(linked, 0)));
        }
    }
}

#[test]
fn queries_give_a_structures_size_and_its_number_of_instances() {
    use vk::QueryType as Type;
    let session = session();
    for (instances, structure) in (0..).zip(&scene(&session)) {
        let [size, pointers, serialized] = [
            Type::ACCELERATION_STRUCTURE_SIZE_KHR,
            Type::ACCELERATION_STRUCTURE_SERIALIZATION_BOTTOM_LEVEL_POINTERS_KHR,
            Type::ACCELERATION_STRUCTURE_SERIALIZATION_SIZE_KHR,
        ]
        .map(|ty| measure(&session, structure, ty));
        // Serialised data is Vulkan's header, the instances' addresses and the structure.
        assert_eq!([pointers, serialized], [instances, 56 + 8 * instances + size]);
    }
}
