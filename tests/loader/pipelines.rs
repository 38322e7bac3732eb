//! Constants, executable properties, and compiling on several threads.

use crate::session::{COMPUTE, STAGE, Session, words};
use crate::shaders;
use ash::{khr, vk};
use std::thread;
use tachylite_harness::tools::to_bytes;
use tachylite_harness::{ComputeOptions, Dispatch};

#[test]
fn push_and_specialisation_constants() {
    let session = Session::new();
    let pushed =
        [vec![u32::from_ne_bytes([1, 2, 3, 4]), 1000_f32.to_bits()], (0..30).map(|n| n * n).collect()].concat();
    for (label, module) in shaders::builds("api/constants.comp") {
        for (constants, added) in
            [(&[30][..], 2 * 30 + 77), (&[7, 0, 0, 5], 2 * 7 + 5), (&[9, 1, 2.5_f32.to_bits()], 2500)]
        {
            let pipeline = &session
                .gpu
                .compute_pipeline(&module, &ComputeOptions { buffers: 1, constants, ..Default::default() })
                .unwrap();
            let (outputs, size) = (session.buffer(&[0; 30]), constants[0]);
            let dispatch = Dispatch {
                pipeline,
                buffers: &[&outputs],
                images: &[],
                push_constants: &to_bytes(&pushed),
                workgroups: [1; 3],
            };
            session.gpu.record(&[dispatch]).unwrap().run().unwrap();
            let expected = (0..30).map(|i| if i < size { (size - 1 - i).pow(2) + i % 4 + 1 + added } else { 0 });
            assert_eq!(words(&outputs), Vec::from_iter(expected), "{label} with {constants:?}");
        }
    }
}

#[test]
fn executable_properties_show_the_compilers_work() {
    let session = Session::new();
    let tools = khr::pipeline_executable_properties::Device::new(session.gpu.instance(), &session.device);
    let layout = session.layout(&[session.set_of(&session.buffer(&[0])).0]);
    let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(16);
    let info = session.pipeline_info(&shaders::compile("api/mark.comp"), layout);
    let flags =
        vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR | vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
    let pipeline = session.pipeline(info.stage(info.stage.push_next(&mut size)).flags(flags));
    let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline);
    // SAFETY: valid usage.
    unsafe {
        let all = tools.get_pipeline_executable_properties(&vk::PipelineInfoKHR::default().pipeline(pipeline)).unwrap();
        assert_eq!(Vec::from_iter(all.iter().map(|it| (it.stages, it.subgroup_size))), [(STAGE, 16)]);
        let statistics = tools.get_pipeline_executable_statistics(&executable).unwrap();
        assert!(statistics.iter().any(|it| it.name_as_c_str() == Ok(c"Instructions") && it.value.u64 > 0));

        let mut listings = tools.get_pipeline_executable_internal_representations(&executable).unwrap();
        let mut texts: Vec<_> = listings.iter().map(|listing| vec![0_u8; listing.data_size]).collect();
        listings.iter_mut().zip(&mut texts).for_each(|(listing, text)| listing.p_data = text.as_mut_ptr().cast());
        let fill = tools.fp().get_pipeline_executable_internal_representations_khr;
        fill(tools.device(), &executable, &mut (listings.len() as u32), listings.as_mut_ptr()).result().unwrap();
        for (name, part) in [(c"Lowered IR", "store_at"), (c"Assembly", "ret")] {
            let index = listings.iter().position(|listing| listing.name_as_c_str() == Ok(name)).unwrap();
            let text = std::ffi::CStr::from_bytes_with_nul(&texts[index]).unwrap().to_str().unwrap();
            assert!(text.contains(part), "{text}");
        }
    }
}

#[test]
fn threads_compile_at_once_through_one_cache() {
    let session = Session::new();
    let (device, grid) = (&session.device, session.buffer(&[0; 64]));
    let (set_layout, set) = session.set_of(&grid);
    let layout = session.layout(&[set_layout]);
    let info = session.pipeline_info(&shaders::compile("api/mark.comp"), layout);
    // SAFETY: valid usage.
    unsafe {
        let cache =
            session.own(device.create_pipeline_cache(&Default::default(), None), ash::Device::destroy_pipeline_cache);
        let compile = || device.create_compute_pipelines(cache, &[info; 2], None).unwrap();
        let pipelines = thread::scope(|scope| [(); 4].map(|()| scope.spawn(compile)).map(|it| it.join().unwrap()));
        session.run(|commands| {
            device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
            for (pipeline, digit) in pipelines.concat().into_iter().zip(1_u32..) {
                device.cmd_bind_pipeline(commands, COMPUTE, session.own(Ok(pipeline), ash::Device::destroy_pipeline));
                device.cmd_push_constants(commands, layout, STAGE, 0, &digit.to_ne_bytes());
                device.cmd_dispatch(commands, 4, 4, 4);
                session.barrier(commands);
            }
        });
    }
    assert_eq!(words(&grid), [12_345_678; 64]);
}
