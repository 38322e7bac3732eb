//! Ray tracing pipelines, with the shaders of `shaders/tests/rays/pipeline.glsl`.

use super::{FIRST_HIT, OPAQUE, SKIP_CLOSEST_HIT, assert_lost, triangles, wall};
use crate::debugging::CHECKED;
use crate::session::{STORAGE, Session, binding, range, write};
use crate::settings::is_rerun_with;
use crate::shaders;
use ash::vk::{self, ShaderStageFlags as Stages};
use bytemuck::{Pod, Zeroable};
use std::sync::LazyLock;
use tachylite_harness::{
    AccelerationStructure, Dispatch, Error, Geometry, Instance, Pipeline, RayOptions, ShaderRecord,
};

const BACK_FACE: u32 = 0xff;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
struct Payload {
    depth: u32,
    log: [f32; 15],
}

type Shader = (Stages, &'static [u32]);

macro_rules! shaders {
    ($($function:ident: $stage:ident, $suffix:literal, $name:literal;)*) => {
        $(fn $function() -> Shader {
            static WORDS: LazyLock<Vec<u32>> = LazyLock::new(|| shaders::compile_part("rays/pipeline.glsl", $suffix, $name));
            (Stages::$stage, &WORDS)
        })*
    };
}

shaders! {
    generate: RAYGEN_KHR, "rgen", "GENERATE";
    call: RAYGEN_KHR, "rgen", "CALL";
    callable: CALLABLE_KHR, "rcall", "CALLABLE";
    slab: INTERSECTION_KHR, "rint", "SLAB";
    miss: MISS_KHR, "rmiss", "MISS";
    recurse: CLOSEST_HIT_KHR, "rchit", "RECURSE";
    judge: ANY_HIT_KHR, "rahit", "JUDGE";
    describe: CLOSEST_HIT_KHR, "rchit", "DESCRIBE";
}

/// A pipeline with these shader binding tables. Each record is a group's shaders and a tag for its data.
fn pipeline<'a>(session: &'a Session, tables: [&[(&[Shader], u32)]; 4], recursion: u32) -> Pipeline<'a> {
    let records = tables.map(|table| {
        Vec::from_iter(table.iter().map(|(shaders, tag)| ShaderRecord { shaders, data: bytemuck::bytes_of(tag) }))
    });
    session
        .gpu
        .ray_tracing_pipeline(&RayOptions { tables: records.each_ref().map(Vec::as_slice), recursion, buffers: 1 })
        .unwrap()
}

fn push_constants(world: u64, flags: u32, depth: u32) -> Vec<u8> {
    [bytemuck::bytes_of(&world), bytemuck::bytes_of(&[flags, depth])].concat()
}

fn launch(
    session: &Session,
    pipeline: &Pipeline,
    size: [u32; 3],
    push_constants: &[u8],
) -> Result<Vec<Payload>, Error> {
    let results = session.buffer(&vec![0; 16 * size.iter().product::<u32>() as usize]);
    session
        .gpu
        .record(&[Dispatch { pipeline, buffers: &[&results], images: &[], push_constants, workgroups: size }])?
        .run()?;
    Ok(bytemuck::pod_collect_to_vec(&results.read()))
}

/// A bottom-level structure of the geometries, and a top-level one that instances it at twice the size, moved to (2, 0,
/// 1).
fn scene<'a>(session: &'a Session, geometries: &[Geometry]) -> [AccelerationStructure<'a>; 2] {
    let part = session.gpu.structure(geometries).unwrap();
    let placed = Instance { custom_index: 77, record: 1, ..Instance::new(&part, 2.0, [2.0, 0.0, 1.0]) };
    let world = session.gpu.structure(&[Geometry::Instances(&[Instance { structure: 0, ..placed }, placed])]).unwrap();
    [part, world]
}

#[test]
fn each_ray_runs_the_shader_of_its_record_with_its_built_ins() {
    let session = Session::with_rays();
    let right = wall(1.0).map(|[x, y, z]| [x + 3.0, y, z]);
    let [_part, world] = scene(&session, &[triangles(&[wall(9.0), wall(3.0)], true), triangles(&[right], true)]);
    let hits: &[(&[Shader], u32)] = &[(&[], 0), (&[describe()], 10), (&[describe()], 11)];
    let pipeline = pipeline(&session, [&[(&[generate()], 0)], &[(&[miss()], 5), (&[], 6)], hits, &[]], 1);
    for flags in [OPAQUE, SKIP_CLOSEST_HIT] {
        let results = launch(&session, &pipeline, [19, 11, 2], &push_constants(world.address(), flags, 0)).unwrap();
        for (index, Payload { log, .. }) in results.into_iter().enumerate() {
            let (x, y) = ((index % 19) as f32 + 0.5, (index / 19 % 11) as f32 + 0.5);
            let hit = |tag, z: f32, left: f32, primitive, geometry| {
                let (t, u, v) = (z + 0.5, (x - left) / 400.0, y / 400.0);
                [tag, t, BACK_FACE as f32, u, v, 0.0, primitive, geometry, 1.0, 77.0, z, 1.0, 0.5, 0.25, flags as f32]
            };
            let mut expected = [0.0; 15];
            match index % 19 {
                0 => expected[..2].copy_from_slice(&[-5.0, 50.0]),
                2..8 if flags == OPAQUE => expected = hit(10.0, 3.0, 2.0, 1.0, 0.0),
                8.. if flags == OPAQUE => expected = hit(11.0, 1.0, 8.0, 0.0, 1.0),
                _ => {}
            }
            assert!(
                log.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6),
                "ray {index}: {log:?} is not {expected:?}"
            );
        }
    }
}

#[test]
fn any_hit_shaders_ignore_hits_and_end_rays() {
    let session = Session::with_rays();
    let [a, b, c] = wall(7.0);
    let [_part, world] = scene(&session, &[triangles(&[wall(1.0), wall(2.0), wall(3.0), [a, c, b]], false)]);
    let outcome = |shaders: &[Shader], tag: u32, flags: u32| {
        let pipeline = pipeline(&session, [&[(&[generate()], 0)], &[], &[(&[], 0), (shaders, tag)], &[]], 1);
        let last = launch(&session, &pipeline, [70, 1, 1], &push_constants(world.address(), flags, 0)).unwrap()[69];
        (last.depth, last.log[1])
    };
    assert_eq!(outcome(&[judge(), describe()], BACK_FACE, 0), (4, 7.5));
    assert_eq!(outcome(&[judge(), describe()], BACK_FACE, OPAQUE), (0, 1.5));
    assert_eq!(outcome(&[describe()], BACK_FACE, 0), (0, 1.5));
    assert_eq!(outcome(&[judge(), describe()], 1000, 0).0, 1);
    assert_eq!(outcome(&[judge(), describe()], 0, FIRST_HIT).0, 1);
}

#[test]
fn an_intersection_shader_learns_what_became_of_each_report() {
    let session = Session::with_rays();
    let [_part, world] = scene(&session, &[Geometry::Boxes(&[[[0.0; 3], [9.0; 3]]])]);
    let outcome = |shaders: &[Shader], tag: u32, flags: u32| {
        let pipeline = pipeline(&session, [&[(&[generate()], 0)], &[], &[(&[], 0), (shaders, tag)], &[]], 1);
        let last = launch(&session, &pipeline, [9, 9, 1], &push_constants(world.address(), flags, 0)).unwrap()[80];
        (last.depth, *last.log[1..].first_chunk::<5>().unwrap())
    };
    // The any-hit shader's runs; and the distance, the kind, the turn, the hits accepted before and the far end then.
    let all = [slab(), judge(), describe()];
    assert_eq!(outcome(&all, 5, 0), (2, [2.0, 1.0, 1.0, 1.0, 4.0]));
    assert_eq!(outcome(&all, 1, 0), (3, [3.0, 2.0, 2.0, 1.0, 4.0]));
    assert_eq!(outcome(&all, 0, 0), (2, [2.0, 1.0, 1.0, 0.0, 50.0]));
    assert_eq!(outcome(&all, 1, OPAQUE), (0, [2.0, 1.0, 1.0, 1.0, 4.0]));
    assert_eq!(outcome(&all, 1000, 0), (1, [4.0, 0.0, 0.0, 0.0, 50.0]));
    assert_eq!(outcome(&all, 5, FIRST_HIT), (1, [4.0, 0.0, 0.0, 0.0, 50.0]));
    assert_eq!(outcome(&[], 0, 0), (0, [0.0; 5]));
}

/// Launches rays that recurse to a `depth`, in a pipeline that states a `limit`.
fn recurse_to(session: &Session, depth: u32, limit: u32) -> Result<Vec<Payload>, Error> {
    let [_part, world] = scene(session, &[triangles(&[wall(1.0)], true)]);
    let pipeline = pipeline(session, [&[(&[generate()], 0)], &[], &[(&[], 0), (&[recurse()], 0)], &[]], limit);
    launch(session, &pipeline, [12, 9, 1], &push_constants(world.address(), 0, depth))
}

#[test]
fn rays_recurse_to_the_limit_and_no_further() {
    let session = Session::with_rays();
    for (index, payload) in recurse_to(&session, 31, 31).unwrap().into_iter().enumerate() {
        assert_eq!((payload.depth, payload.log[0]), if index % 12 < 2 { (0, 0.0) } else { (31, 496.0) });
    }
    assert_lost(&session, recurse_to(&session, 32, 31), "maxRayRecursionDepth of 31");
}

#[test]
fn rays_recurse_past_the_pipelines_depth_and_checked_mode_says_so() {
    is_rerun_with(&[CHECKED]);
    let session = Session::with_rays();
    assert_eq!(recurse_to(&session, 5, 2).unwrap(), recurse_to(&session, 5, 5).unwrap());
    let messages = session.take_messages();
    assert_eq!(messages.len(), usize::from(std::env::var_os(CHECKED[0].0).is_some()), "{messages:?}");
    for message in messages {
        assert!(message.starts_with("tachylite: recursion past maxPipelineRayRecursionDepth\n  90 times"), "{message}");
        assert!(message.ends_with("launch index (2, 0, 0) traces a ray at depth 3 of 2"), "{message}");
    }
}

#[test]
fn callable_shaders_nest_within_a_limit() {
    let session = Session::with_rays();
    let pipeline = pipeline(&session, [&[(&[call()], 0)], &[], &[], &[(&[callable()], 1), (&[callable()], 2)]], 0);
    let results = launch(&session, &pipeline, [100, 1, 1], &push_constants(0, 0, 2)).unwrap();
    for (index, payload) in results.into_iter().enumerate() {
        assert_eq!(payload.log[0], [0.0, 211.0, 1112.0, 21112.0][index % 4], "invocation {index}");
    }
    assert_eq!(launch(&session, &pipeline, [2, 1, 1], &push_constants(0, 0, 2000)).unwrap()[1].depth, 2001);
    assert_lost(
        &session,
        launch(&session, &pipeline, [2, 1, 1], &push_constants(0, 0, u32::MAX)),
        "overflow their stack",
    );
}

#[test]
fn a_handle_of_another_pipeline_loses_the_device() {
    let session = Session::with_rays();
    let [own, other] = [(); 2].map(|()| pipeline(&session, [&[(&[generate()], 0)], &[(&[miss()], 1)], &[], &[]], 1));
    let [own_records, other_records] = [&own, &other].map(|pipeline| pipeline.records().unwrap().read());
    own.records().unwrap().write(&[&own_records[..64], &other_records[64..]].concat());
    assert_lost(&session, launch(&session, &own, [1; 3], &push_constants(0, 0, 0)), "not this pipeline's");
}

#[test]
fn a_deferred_pipeline_of_libraries_traces_an_indirect_size() {
    trace_with_a_library(&[0], &[0]);
}

#[test]
fn a_deferred_pipeline_of_libraries_may_name_their_shaders_in_its_groups() {
    trace_with_a_library(&[0, 1], &[]);
}

/// Links a ray generation shader with a library that has a miss shader. Each has a group for each shader index listed.
fn trace_with_a_library(own_groups: &[u32], library_groups: &[u32]) {
    let session = Session::with_rays();
    let (device, commands) = (&session.device, session.gpu.ray_commands());
    let deferral = ash::khr::deferred_host_operations::Device::new(session.gpu.instance(), device);
    let bindings = [binding(0, STORAGE, 1).stage_flags(Stages::ALL)];
    let set_layouts = [session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings))];
    let (set, results, size) = (session.set(set_layouts[0]), session.buffer(&[0; 16 * 4]), session.buffer(&[3, 1, 1]));
    session.update(&[write(set, 0, STORAGE).buffer_info(&[range(&results, 0, vk::WHOLE_SIZE)])]);
    let ranges = [vk::PushConstantRange { stage_flags: Stages::ALL, offset: 0, size: 16 }];
    let unused = vk::SHADER_UNUSED_KHR;
    let group = vk::RayTracingShaderGroupCreateInfoKHR::default()
        .closest_hit_shader(unused)
        .any_hit_shader(unused)
        .intersection_shader(unused);
    // SAFETY: valid usage.
    unsafe {
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts).push_constant_ranges(&ranges);
        let layout = session.own(device.create_pipeline_layout(&info, None), ash::Device::destroy_pipeline_layout);
        let operation = deferral.create_deferred_operation(None).unwrap();
        let create = |(stage, words): Shader, groups: &[u32], flags, libraries: &[vk::Pipeline]| {
            let groups = Vec::from_iter(groups.iter().map(|&shader| group.general_shader(shader)));
            let stages = [session.pipeline_info(words, layout).stage.stage(stage)];
            let libraries = vk::PipelineLibraryCreateInfoKHR::default().libraries(libraries);
            let interface = vk::RayTracingPipelineInterfaceCreateInfoKHR::default().max_pipeline_ray_payload_size(64);
            let info = vk::RayTracingPipelineCreateInfoKHR::default()
                .stages(&stages)
                .groups(&groups)
                .layout(layout)
                .flags(flags);
            let info = info.library_info(&libraries).library_interface(&interface).max_pipeline_ray_recursion_depth(1);
            let (pipelines, code) =
                commands.create_ray_tracing_pipelines(operation, Default::default(), &[info], None).unwrap_err();
            assert_eq!(
                (code, deferral.get_deferred_operation_result(operation)),
                (vk::Result::OPERATION_NOT_DEFERRED_KHR, Ok(()))
            );
            pipelines[0]
        };
        let library = create(miss(), library_groups, vk::PipelineCreateFlags::LIBRARY_KHR, &[]);
        let pipeline = session
            .own(Ok(create(generate(), own_groups, Default::default(), &[library])), ash::Device::destroy_pipeline);
        device.destroy_pipeline(library, None);
        deferral.destroy_deferred_operation(operation, None);
        let stack_size = |group, shader| commands.get_ray_tracing_shader_group_stack_size(pipeline, group, shader);
        assert!(stack_size(1, vk::ShaderGroupShaderKHR::GENERAL) > size_of::<Payload>() as u64);

        let handles = commands.get_ray_tracing_shader_group_handles(pipeline, 0, 2, 64).unwrap();
        let usage = vk::BufferUsageFlags::SHADER_BINDING_TABLE_KHR | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
        let table = session.gpu.buffer_with_usage(&[&handles[..], &8u32.to_ne_bytes()].concat(), usage).unwrap();
        let region =
            |at, stride, size| vk::StridedDeviceAddressRegionKHR { device_address: table.address() + at, stride, size };
        let (generation, misses, none) = (region(0, 32, 32), region(32, 0, 36), Default::default());
        session.run(|buffer| {
            let point = vk::PipelineBindPoint::RAY_TRACING_KHR;
            device.cmd_bind_pipeline(buffer, point, pipeline);
            device.cmd_bind_descriptor_sets(buffer, point, layout, 0, &[set], &[]);
            device.cmd_push_constants(buffer, layout, Stages::ALL, 0, &push_constants(0, 0, 0));
            (commands.fp().cmd_trace_rays_indirect_khr)(buffer, &generation, &misses, &none, &none, size.address());
        });
    }
    let payloads: Vec<Payload> = bytemuck::pod_collect_to_vec(&results.read());
    assert_eq!(Vec::from_iter(payloads.iter().map(|payload| payload.log[0])), [-8.0, -8.0, -8.0, 0.0]);
}
