//! Vulkan 1.4's core commands, and the extensions that add commands.

use super::{Features, properties};
use crate::canvas::{self, BLUE, Canvas, GREEN, PipelineOptions, RED, rectangle, topmost};
use crate::commands::Marker;
use crate::session::{LOADER, Session};
use ash::{ext, khr, vk};
use std::ffi::CString;
use vulkanalia_sys as newer;

#[test]
fn vulkan_1_4_has_its_features_properties_and_commands() {
    let session = Session::new();
    let (limits, version) = (session.gpu.properties().limits, session.gpu.properties().api_version);
    assert_eq!((vk::api_version_minor(version), limits.max_push_constants_size), (4, 256));
    let core: newer::PhysicalDeviceVulkan14Properties = properties(&session);
    assert_eq!((core.max_push_descriptors, core.supports_non_zero_first_instance), (32, vk::TRUE));
    assert_eq!(core.default_robustness_images, newer::PipelineRobustnessImageBehavior::ROBUST_IMAGE_ACCESS_2);

    let application = vk::ApplicationInfo::default().api_version(version);
    let mut features = Features::<newer::PhysicalDeviceVulkan14Features>::default();
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    // SAFETY: valid usage.
    unsafe {
        let instance = LOADER.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None);
        let instance = instance.unwrap();
        let physical = instance.enumerate_physical_devices().unwrap()[0];
        let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut features);
        instance.get_physical_device_features2(physical, &mut chain);
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut chain);
        let device = instance.create_device(physical, &info, None).unwrap();
        for name in ["vkMapMemory2", "vkCmdSetLineStipple", "vkCmdPushConstants2", "vkCmdPushDescriptorSet"] {
            let exists = |suffix| {
                let name = CString::new(format!("{name}{suffix}")).unwrap();
                instance.get_device_proc_addr(device.handle(), name.as_ptr()).is_some()
            };
            assert_eq!(["", "KHR"].map(exists), [true, false], "{name}");
        }
        device.destroy_device(None);
        instance.destroy_instance(None);
    }
    let Features(it) = features;
    let wanted =
        [it.global_priority_query, it.bresenham_lines, it.index_type_uint8, it.maintenance6, it.push_descriptor];
    assert_eq!((wanted, it.pipeline_robustness, it.pipeline_protected_access), ([vk::TRUE; 5], vk::TRUE, vk::TRUE));
}

#[test]
fn each_of_several_draws_has_its_own_vertices_and_number() {
    let session = Session::with(&[ext::multi_draw::NAME], vec![&mut vk::PhysicalDeviceMultiDrawFeaturesEXT::default()]);
    let (canvas, multi) =
        (Canvas::new(&session), ext::multi_draw::Device::new(session.gpu.instance(), &session.device));
    let shapes = [([0, 0, 9, 9], RED), ([20, 0, 30, 9], GREEN), ([40, 0, 50, 9], BLUE)];
    let vertices = canvas.vertices(shapes.map(|(edges, color)| rectangle(edges, 0.0, color)).as_flattened());
    let pipeline = canvas.pipeline(PipelineOptions {
        shaders: &["draw/numbered.vert"],
        fragment: "draw/smooth.frag",
        ..Default::default()
    });
    let indices = session.buffer(&Vec::from_iter(0..12));
    let check = |order: [usize; 2], draw: &dyn Fn(vk::CommandBuffer)| {
        canvas.run(|commands| {
            canvas.bind(commands, pipeline, &vertices, [0; 2]);
            // SAFETY: valid usage.
            unsafe { session.device.cmd_bind_index_buffer(commands, indices.raw(), 0, vk::IndexType::UINT32) };
            draw(commands);
        });
        let drawn = [0, 1].map(|number| {
            let (edges, [r, g, b, _]) = shapes[order[number]];
            (edges, [r, g, b, number as f32])
        });
        canvas::expect(canvas.colors(), |x, y| topmost(&drawn, x, y));
    };
    // Every second item is skipped by the stride.
    let plain = [12, 6, 0].map(|first_vertex| vk::MultiDrawInfoEXT { first_vertex, vertex_count: 6 });
    // SAFETY: valid usage.
    check([2, 0], &|it| unsafe { (multi.fp().cmd_draw_multi_ext)(it, 2, plain.as_ptr(), 1, 0, 16) });
    let indexed = [(6, 6), (0, 0)].map(|(first_index, vertex_offset)| vk::MultiDrawIndexedInfoEXT {
        first_index,
        index_count: 6,
        vertex_offset,
    });
    for (order, offset) in [([2, 0], std::ptr::null()), ([2, 1], std::ptr::from_ref(&6))] {
        // SAFETY: valid usage.
        check(order, &|it| unsafe {
            (multi.fp().cmd_draw_multi_indexed_ext)(it, 2, indexed.as_ptr(), 1, 0, 12, offset)
        });
    }
}

/// A session and a secondary command buffer with `levels` of others below it. The outermost append digits around it.
fn with_nest(work: impl FnOnce(&Session, &Marker, &dyn Fn(u32) -> vk::CommandBuffer)) {
    let mut features = vk::PhysicalDeviceNestedCommandBufferFeaturesEXT::default();
    let session = Session::with(&[ext::nested_command_buffer::NAME], vec![&mut features]);
    let marker = Marker::new(&session);
    let nest = |levels| {
        let secondary = vk::CommandBufferLevel::SECONDARY;
        (0..levels).fold(session.record_at(secondary, |it| marker.mark(it, 5)), |inner, level| {
            session.record_at(secondary, |commands| {
                let digits = if level == levels - 1 { [Some(1), Some(9)] } else { [None; 2] };
                digits[0].inspect(|&digit| marker.mark(commands, digit));
                // SAFETY: valid usage.
                unsafe { session.device.cmd_execute_commands(commands, &[inner]) };
                digits[1].inspect(|&digit| marker.mark(commands, digit));
            })
        })
    };
    work(&session, &marker, &nest);
}

#[test]
fn command_buffers_nest_up_to_the_limit() {
    with_nest(|session, marker, nest| {
        let limit: newer::PhysicalDeviceNestedCommandBufferPropertiesEXT = properties(session);
        let outermost = nest(limit.max_command_buffer_nesting_level);
        // SAFETY: valid usage.
        session.run(|commands| unsafe { session.device.cmd_execute_commands(commands, &[outermost]) });
        assert_eq!(marker.first_cell(), 159);
    });
}

#[test]
fn nesting_past_the_limit_gives_an_error_or_nothing() {
    with_nest(|session, marker, nest| {
        let too_deep = nest(33);
        let (device, commands) = (&session.device, session.record(|_| {}));
        // SAFETY: the limit is broken, which Tachylite survives.
        unsafe {
            device.begin_command_buffer(commands, &Default::default()).unwrap();
            device.cmd_execute_commands(commands, &[too_deep]);
            assert_eq!((device.end_command_buffer(commands), marker.first_cell()), (Err(vk::Result::ERROR_UNKNOWN), 0));
        }
        assert!(session.take_messages()[0].contains("may be nested 32 levels deep"));
    });
}

#[test]
fn a_timestamp_lies_between_calibrated_ones() {
    use vk::TimeDomainKHR as Domain;
    let session = Session::with(&[ext::calibrated_timestamps::NAME, khr::calibrated_timestamps::NAME], Vec::new());
    let (instance, device) = (session.gpu.instance(), &session.device);
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(1);
    let (domains, mut written) = ([Domain::DEVICE, Domain::CLOCK_MONOTONIC, Domain::CLOCK_MONOTONIC_RAW], [0u64]);
    let infos = domains.map(|domain| vk::CalibratedTimestampInfoKHR::default().time_domain(domain));
    // SAFETY: valid usage.
    unsafe {
        let of_instance = ext::calibrated_timestamps::Instance::new(&LOADER, instance);
        assert_eq!(
            of_instance.get_physical_device_calibrateable_time_domains(session.gpu.physical()).unwrap(),
            domains
        );
        let pool = session.own(device.create_query_pool(&info, None), ash::Device::destroy_query_pool);
        device.reset_query_pool(pool, 0, 1);
        let (before, first_error) =
            ext::calibrated_timestamps::Device::new(instance, device).get_calibrated_timestamps(&infos).unwrap();
        session.run(|it| device.cmd_write_timestamp(it, vk::PipelineStageFlags::TRANSFER, pool, 0));
        let (after, second_error) =
            khr::calibrated_timestamps::Device::new(instance, device).get_calibrated_timestamps(&infos).unwrap();
        device.get_query_pool_results(pool, 0, &mut written, vk::QueryResultFlags::TYPE_64).unwrap();
        assert!((before[0]..=after[0]).contains(&written[0]));
        assert!((after[0] - before[0]).abs_diff(after[1] - before[1]) <= first_error + second_error);
    }
}
