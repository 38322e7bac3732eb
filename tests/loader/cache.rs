//! Pipeline caches.

use crate::session::{COMPUTE, STAGE, STORAGE, Session, binding, words};
use crate::shaders;
use ash::vk::{self, PipelineCreationFeedbackFlags as Feedback};
use tachylite_harness::{ComputeOptions, Dispatch, Pipeline};

fn cache_of(session: &Session, data: &[u8]) -> vk::PipelineCache {
    let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
    // SAFETY: valid usage.
    session.own(unsafe { session.device.create_pipeline_cache(&info, None) }, ash::Device::destroy_pipeline_cache)
}

/// Creates a pipeline, and returns whether it was a cache hit. `FAIL_ON_PIPELINE_COMPILE_REQUIRED` must agree.
fn create(session: &Session, cache: vk::PipelineCache, info: vk::ComputePipelineCreateInfo) -> (vk::Pipeline, bool) {
    let make = |info| {
        // SAFETY: valid usage.
        let made =
            unsafe { session.device.create_compute_pipelines(cache, &[info], None) }.map_err(|(_, code)| code)?;
        Ok::<_, vk::Result>(session.own(Ok(made[0]), ash::Device::destroy_pipeline))
    };
    let refusal = make(info.flags(vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED)).err();
    let mut feedback = vk::PipelineCreationFeedback::default();
    let mut request = vk::PipelineCreationFeedbackCreateInfo::default().pipeline_creation_feedback(&mut feedback);
    let pipeline = make({ info }.push_next(&mut request)).unwrap();
    let is_hit = feedback.flags.contains(Feedback::APPLICATION_PIPELINE_CACHE_HIT);
    assert_eq!(refusal, (!is_hit).then_some(vk::Result::PIPELINE_COMPILE_REQUIRED));
    (pipeline, is_hit)
}

/// Runs a shader on a new device whose cache starts as `data`. Gives whether that was a hit, and the cache's data.
fn run_with(data: &[u8], module: &[u32]) -> (bool, Vec<u8>) {
    let session = Session::new();
    let (device, grid, cache) = (&session.device, session.buffer(&[0; 64]), cache_of(&session, data));
    let (set_layout, set) = session.set_of(&grid);
    let layout = session.layout(&[set_layout]);
    let (pipeline, is_hit) = create(&session, cache, session.pipeline_info(module, layout));
    // SAFETY: valid usage.
    unsafe {
        session.run(|commands| {
            device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
            device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
            device.cmd_push_constants(commands, layout, STAGE, 0, &7u32.to_ne_bytes());
            device.cmd_dispatch(commands, 4, 4, 4);
        });
        assert_eq!(words(&grid), [7; 64]);
        (is_hit, device.get_pipeline_cache_data(cache).unwrap())
    }
}

#[test]
fn stored_code_is_used_unless_it_is_damaged_or_another_builds() {
    let module = shaders::compile("api/mark.comp");
    let (is_hit, data) = run_with(&[], &module);
    assert!(!is_hit);
    assert_eq!(run_with(&data, &module), (true, data.clone()));
    let uuid = 20;
    for at in [0, uuid, 32, 50, 60, data.len() / 2, data.len() - 1] {
        let mut changed = data.clone();
        changed[at] ^= 0x10;
        for bad in [&changed[..], &data[..at]] {
            let (is_hit, mended) = run_with(bad, &module);
            assert!(mended == data && (at > 60 || !is_hit), "at byte {at}");
        }
    }
}

#[test]
fn whatever_changes_the_code_misses() {
    let session = Session::new();
    let [cache, merged] = [(); 2].map(|()| cache_of(&session, &[]));
    let layout_of = |bindings: &[_]| {
        session.layout(&[session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings))])
    };
    let [mark, constants] = ["api/mark.comp", "api/constants.comp"].map(shaders::compile);
    let plain = session.pipeline_info(&constants, layout_of(&[binding(0, STORAGE, 1)]));
    let entries = [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 4 }];
    let values =
        [&[3, 0, 0, 0], &[4, 0, 0, 0]].map(|data| vk::SpecializationInfo::default().map_entries(&entries).data(data));
    let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(16);
    let infos = [
        plain,
        session.pipeline_info(&mark, plain.layout),
        plain.layout(layout_of(&[binding(0, vk::DescriptorType::STORAGE_BUFFER_DYNAMIC, 1)])),
        plain.stage(plain.stage.specialization_info(&values[0])),
        plain.stage(plain.stage.specialization_info(&values[1])),
        plain.stage(plain.stage.push_next(&mut size)),
    ];
    assert_eq!(infos.map(|info| create(&session, cache, info).1), [false; 6]);
    // SAFETY: valid usage.
    unsafe { session.device.merge_pipeline_caches(merged, &[cache]) }.unwrap();
    assert_eq!(infos.map(|info| create(&session, merged, info).1), [true; 6]);
}

#[test]
fn code_that_is_compiled_at_first_use_joins_the_cache_but_not_between_two_queries() {
    let session = Session::new();
    let (gpu, module) = (&session.gpu, shaders::compile("api/paint.comp"));
    let create =
        || gpu.compute_pipeline(&module, &ComputeOptions { buffers: 1, images: 1, ..Default::default() }).unwrap();
    let paint = |pipeline: &Pipeline| {
        let texel = session.buffer(&[0]);
        let image = gpu.image([1, 1], &texel).unwrap();
        let dispatch =
            Dispatch { pipeline, buffers: &[&texel], images: &[&image], push_constants: &[], workgroups: [1; 3] };
        gpu.record(&[dispatch]).unwrap().run().unwrap();
        assert_eq!(f32::from_bits(words(&texel)[0]), 1.0);
        gpu.cache_data().unwrap()
    };
    gpu.start_cache().unwrap();
    let (pipeline, unused) = (create(), gpu.cache_data().unwrap());
    assert!(paint(&pipeline) == unused);
    drop(create());
    let used = gpu.cache_data().unwrap();
    assert!(used.len() > unused.len());
    for start in [&[][..], &used] {
        // SAFETY: the data is the driver's own.
        unsafe { gpu.load_cache(start) }.unwrap();
        assert!(paint(&create()) == used);
    }
}

#[test]
fn graphics_pipelines_that_share_a_cache_draw_as_they_do_without() {
    let session = Session::new();
    let plain = crate::rasterization::sensitive_picture(&session);
    session.gpu.start_cache().unwrap();
    assert!(crate::rasterization::sensitive_picture(&session) == plain);
    let data = session.gpu.cache_data().unwrap();
    // SAFETY: the data is the driver's own.
    unsafe { session.gpu.load_cache(&data) }.unwrap();
    assert!(crate::rasterization::sensitive_picture(&session) == plain);
    assert!(data.len() > 1000 && session.gpu.cache_data().unwrap() == data);
}
