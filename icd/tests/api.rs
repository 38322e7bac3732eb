//! The API's promises that need no shader to run, tested in process.

use ash::{ext, vk};
use std::ffi::c_void;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use tachylite_harness::{Gpu, GpuOptions};

/// Runs `test` on a new device, and returns the driver's messages.
fn with_device(test: impl FnOnce(&ash::Instance, &ash::Device)) -> Vec<String> {
    let options = GpuOptions { instance_extensions: &[ext::debug_utils::NAME], ..Default::default() };
    let mut gpu = Gpu::with_options(&vulkan_tachylite::entry(), options).unwrap();
    let messages = gpu.listen(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR).unwrap();
    test(gpu.instance(), gpu.device());
    messages.take()
}

#[test]
fn a_capability_that_is_not_offered_gives_a_null_handle_and_one_message() {
    let words = [0x0723_0203, 0x1_0000, 0, 1, 0, 2 << 16 | 17, tachylite::spirv::Capability::Kernel as u32];
    // SAFETY: the driver promises to refuse any words.
    let messages = with_device(|_, device| unsafe {
        let (info, mut module) = (vk::ShaderModuleCreateInfo::default().code(&words), vk::Handle::from_raw(1));
        let result = (device.fp_v1_0().create_shader_module)(device.handle(), &info, std::ptr::null(), &mut module);
        assert_eq!((result, module), (vk::Result::ERROR_UNKNOWN, vk::ShaderModule::null()));
    });
    assert!(matches!(&messages[..], [only] if only.contains("Kernel") && only.contains("word 5")), "{messages:?}");
}

#[test]
fn a_draw_with_no_pipeline_spoils_its_recording() {
    // SAFETY: the driver promises to refuse the draw.
    let messages = with_device(|_, device| unsafe {
        with_commands(device, |commands| {
            device.begin_command_buffer(commands, &Default::default()).unwrap();
            device.cmd_draw(commands, 3, 1, 0, 0);
            assert_eq!(device.end_command_buffer(commands), Err(vk::Result::ERROR_UNKNOWN));
        });
    });
    assert!(matches!(&messages[..], [only] if only.contains("a draw has no pipeline")), "{messages:?}");
}

/// Calls `test` with a command buffer.
///
/// # Safety
/// The command buffer must not be pending afterwards.
unsafe fn with_commands(device: &ash::Device, test: impl FnOnce(vk::CommandBuffer)) {
    // SAFETY: valid usage.
    unsafe {
        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        test(device.allocate_command_buffers(&info).unwrap()[0]);
        device.destroy_command_pool(pool, None);
    }
}

#[test]
fn a_command_that_fails_after_the_end_makes_its_buffer_unfit_to_submit() {
    // SAFETY: the driver promises to refuse the draw.
    let messages = with_device(|_, device| unsafe {
        with_commands(device, |commands| {
            device.begin_command_buffer(commands, &Default::default()).unwrap();
            device.end_command_buffer(commands).unwrap();
            device.cmd_draw(commands, 3, 1, 0, 0);
            let (buffers, queue) = ([commands], device.get_device_queue(0, 0));
            let batches = [vk::SubmitInfo::default().command_buffers(&buffers)];
            assert_eq!(device.queue_submit(queue, &batches, vk::Fence::null()), Err(vk::Result::ERROR_UNKNOWN));
        });
    });
    assert!(matches!(&messages[..], [_, last] if last.contains("without having ended")), "{messages:?}");
}

#[test]
fn a_query_that_its_pool_lacks_is_named() {
    // SAFETY: the driver promises to refuse these.
    let messages = with_device(|_, device| unsafe {
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::OCCLUSION).query_count(4);
        let pool = device.create_query_pool(&info, None).unwrap();
        device.reset_query_pool(pool, 0, 4);
        device.reset_query_pool(pool, 2, 3);
        let results = device.get_query_pool_results(pool, u32::MAX, &mut [0u32; 2], Default::default());
        assert_eq!(results, Err(vk::Result::ERROR_UNKNOWN));
        let records: [&dyn Fn(vk::CommandBuffer); 4] = [
            &|commands| device.cmd_reset_query_pool(commands, pool, 0, 5),
            &|commands| device.cmd_begin_query(commands, pool, 4, Default::default()),
            &|commands| device.cmd_end_query(commands, pool, 5),
            &|commands| device.cmd_write_timestamp(commands, vk::PipelineStageFlags::ALL_COMMANDS, pool, 6),
        ];
        for record in records {
            with_commands(device, |commands| {
                device.begin_command_buffer(commands, &Default::default()).unwrap();
                record(commands);
                assert_eq!(device.end_command_buffer(commands), Err(vk::Result::ERROR_UNKNOWN));
            });
        }
        device.destroy_query_pool(pool, None);
    });
    let expected = [
        ("vkResetQueryPool", 4),
        ("vkGetQueryPoolResults", u32::MAX),
        ("vkCmdResetQueryPool", 4),
        ("vkCmdBeginQuery", 4),
        ("vkCmdEndQuery", 5),
        ("vkCmdWriteTimestamp", 6),
    ];
    let message = |(command, query)| format!("tachylite: {command}: a pool of 4 queries has no query {query}");
    assert_eq!(messages, expected.map(message));
}

#[test]
fn a_device_gives_out_only_the_commands_that_it_enabled() {
    with_device(|instance, device| {
        // SAFETY: the device is live.
        let has =
            |name: &std::ffi::CStr| unsafe { instance.get_device_proc_addr(device.handle(), name.as_ptr()) }.is_some();
        let names = [c"vkQueueSubmit2", c"vkSetDebugUtilsObjectNameEXT", c"vkQueueSubmit2KHR", c"vkCreateDevice"];
        assert_eq!(names.map(has), [true, true, false, false]);
    });
}

#[test]
fn a_submission_may_wait_for_a_later_signal() {
    // SAFETY: valid usage.
    with_device(|_, device| unsafe {
        let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        let semaphore = device.create_semaphore(&info, None).unwrap();
        let fence = device.create_fence(&Default::default(), None).unwrap();
        let [wait, signal] = [3, 4].map(|value| [vk::SemaphoreSubmitInfo::default().semaphore(semaphore).value(value)]);
        let batch = vk::SubmitInfo2::default().wait_semaphore_infos(&wait).signal_semaphore_infos(&signal);
        device.queue_submit2(device.get_device_queue(0, 0), &[batch], fence).unwrap();
        assert_eq!(device.wait_for_fences(&[fence], true, 0), Err(vk::Result::TIMEOUT));

        device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(3)).unwrap();
        device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
        assert_eq!(device.get_semaphore_counter_value(semaphore), Ok(4));
        device.destroy_fence(fence, None);
        device.destroy_semaphore(semaphore, None);
    });
}

#[test]
fn objects_use_the_allocation_callbacks_and_survive_their_failure() {
    /// How many more allocations succeed.
    static ALLOWANCE: AtomicIsize = AtomicIsize::new(1);
    type Block = [u64; 64];
    extern "system" fn allocate(
        _: *mut c_void,
        size: usize,
        align: usize,
        _: vk::SystemAllocationScope,
    ) -> *mut c_void {
        if ALLOWANCE.load(Relaxed) == 0 || size > size_of::<Block>() || align > align_of::<Block>() {
            return std::ptr::null_mut();
        }
        ALLOWANCE.fetch_sub(1, Relaxed);
        Box::into_raw(Box::<Block>::new([0; _])).cast()
    }
    unsafe extern "system" fn free(_: *mut c_void, block: *mut c_void) {
        ALLOWANCE.fetch_add(1, Relaxed);
        // SAFETY: it came from `allocate`.
        drop(unsafe { Box::<Block>::from_raw(block.cast()) });
    }
    let callbacks = vk::AllocationCallbacks::default().pfn_allocation(Some(allocate)).pfn_free(Some(free));
    // SAFETY: the driver never reallocates, and the rest is valid usage.
    with_device(|_, device| unsafe {
        let event = device.create_event(&Default::default(), Some(&callbacks)).unwrap();
        let second = device.create_event(&Default::default(), Some(&callbacks));
        assert_eq!(second, Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY));
        device.destroy_event(event, Some(&callbacks));
        let huge = vk::MemoryAllocateInfo::default().allocation_size(u64::MAX);
        assert_eq!(device.allocate_memory(&huge, Some(&callbacks)), Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
    });
    assert_eq!(ALLOWANCE.load(Relaxed), 1);
}

#[test]
fn a_null_handle_or_pointer_fails_its_command_with_a_message() {
    const FAILED: vk::Result = vk::Result::ERROR_UNKNOWN;
    // SAFETY: the driver promises to refuse nulls.
    let messages = with_device(|_, device| unsafe {
        let samplers = [vk::Sampler::null()];
        let bindings = [vk::DescriptorSetLayoutBinding::default().immutable_samplers(&samplers)];
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        assert_eq!(device.create_descriptor_set_layout(&info, None), Err(FAILED));
        let (raw, mut fence) = (device.fp_v1_0(), vk::Fence::null());
        assert_eq!((raw.create_fence)(device.handle(), std::ptr::null(), std::ptr::null(), &mut fence), FAILED);
        assert_eq!((raw.reset_fences)(device.handle(), 1, std::ptr::null()), FAILED);
        // These are compiled on several threads.
        let created = device.create_compute_pipelines(vk::PipelineCache::null(), &[Default::default(); 4], None);
        assert_eq!(created, Err((vec![vk::Pipeline::null(); 4], FAILED)));

        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info).unwrap()[0];
        device.begin_command_buffer(commands, &Default::default()).unwrap();
        device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, vk::Pipeline::null());
        // The draw lacks a pipeline only because of the earlier error, so it is not reported.
        device.cmd_draw(commands, 3, 1, 0, 0);
        assert_eq!(device.end_command_buffer(commands), Err(FAILED));
        device.destroy_command_pool(pool, None);
    });
    let expected = [
        "vkCreateDescriptorSetLayout: a required VkSampler is VK_NULL_HANDLE",
        "vkCreateFence: a required pointer to VkFenceCreateInfo is NULL",
        "vkResetFences: a required pointer to VkFence is NULL",
        "vkCreateComputePipelines: a required VkPipelineLayout is VK_NULL_HANDLE",
        "vkCmdBindPipeline: a required VkPipeline is VK_NULL_HANDLE",
    ];
    assert_eq!(messages, expected.map(|message| format!("tachylite: {message}")));
}

#[test]
fn the_heaps_usage_counts_every_instance_of_the_process() {
    const BYTES: u64 = 256 << 20;
    let [one, other] = [(); 2].map(|()| Gpu::new(&vulkan_tachylite::entry()).unwrap());
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut properties = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
    // SAFETY: valid usage.
    unsafe {
        let info = vk::MemoryAllocateInfo::default().allocation_size(BYTES);
        let memory = one.device().allocate_memory(&info, None).unwrap();
        other.instance().get_physical_device_memory_properties2(other.physical(), &mut properties);
        one.device().free_memory(memory, None);
    }
    let size = properties.memory_properties.memory_heaps[0].size;
    assert!([BYTES, budget.heap_usage[0], budget.heap_budget[0], size].is_sorted());
}

#[test]
fn a_structure_of_the_most_instances_fits_in_a_buffer_and_no_indexing_claims_to_be_native() {
    let gpu = Gpu::with_rays(&vulkan_tachylite::entry(), &[], &[]).unwrap();
    let mut structures = vk::PhysicalDeviceAccelerationStructurePropertiesKHR::default();
    let mut indexing = vk::PhysicalDeviceDescriptorIndexingProperties::default();
    let mut buffers = vk::PhysicalDeviceMaintenance4Properties::default();
    let all = vk::PhysicalDeviceProperties2::default();
    let mut all = all.push_next(&mut structures).push_next(&mut indexing).push_next(&mut buffers);
    let geometries = [vk::AccelerationStructureGeometryKHR::default().geometry_type(vk::GeometryTypeKHR::INSTANCES)];
    let info = vk::AccelerationStructureBuildGeometryInfoKHR::default().geometries(&geometries);
    let mut sizes = vk::AccelerationStructureBuildSizesInfoKHR::default();
    // SAFETY: valid usage.
    unsafe {
        gpu.instance().get_physical_device_properties2(gpu.physical(), &mut all);
        let (on_device, counts) =
            (vk::AccelerationStructureBuildTypeKHR::DEVICE, [structures.max_instance_count as u32]);
        gpu.structure_commands().get_acceleration_structure_build_sizes(on_device, &info, &counts, &mut sizes);
    }
    assert!(sizes.acceleration_structure_size <= buffers.max_buffer_size);
    // Non-uniform indexing is not native: a wave handles one distinct descriptor at a time.
    let native = [
        indexing.shader_uniform_buffer_array_non_uniform_indexing_native,
        indexing.shader_storage_buffer_array_non_uniform_indexing_native,
        indexing.shader_sampled_image_array_non_uniform_indexing_native,
        indexing.shader_storage_image_array_non_uniform_indexing_native,
        indexing.shader_input_attachment_array_non_uniform_indexing_native,
    ];
    assert_eq!(native, [vk::FALSE; 5]);
}

#[test]
fn what_the_device_lacks_is_named() {
    // SAFETY: the driver promises to refuse these.
    let messages = with_device(|instance, _| unsafe {
        let (names, mut features) = (
            [ext::fragment_density_map::NAME.as_ptr()],
            vk::PhysicalDeviceProtectedMemoryFeatures::default().protected_memory(true),
        );
        let (physical, bare) = (instance.enumerate_physical_devices().unwrap()[0], vk::DeviceCreateInfo::default());
        for info in [bare.enabled_extension_names(&names), bare.push_next(&mut features)] {
            assert!(instance.create_device(physical, &info, None).is_err());
        }
    });
    let expected = [
        "vkCreateDevice: the extension \"VK_EXT_fragment_density_map\"",
        "vkCreateDevice: the device does not offer feature number 1 of VkPhysicalDeviceProtectedMemoryFeatures",
    ];
    assert!(messages.len() == 2 && messages.iter().zip(expected).all(|(it, part)| it.contains(part)), "{messages:?}");
}

#[test]
fn a_buffer_for_acceleration_structures_aligns_their_addresses() {
    let gpu = Gpu::with_rays(&vulkan_tachylite::entry(), &[], &[]).unwrap();
    let (device, plain) = (gpu.device(), vk::BufferCreateInfo::default().size(1024));
    let mut wide =
        vk::BufferUsageFlags2CreateInfoKHR::default().usage(vk::BufferUsageFlags2KHR::ACCELERATION_STRUCTURE_STORAGE);
    for info in [plain.usage(vk::BufferUsageFlags::ACCELERATION_STRUCTURE_STORAGE_KHR), plain.push_next(&mut wide)] {
        // SAFETY: valid usage, but that this driver gives an address to all memory.
        unsafe {
            let (buffer, mut foreseen) = (device.create_buffer(&info, None).unwrap(), Default::default());
            let vk::MemoryRequirements { size, alignment, .. } = device.get_buffer_memory_requirements(buffer);
            let query = vk::DeviceBufferMemoryRequirements::default().create_info(&info);
            device.get_device_buffer_memory_requirements(&query, &mut foreseen);
            assert_eq!(foreseen.memory_requirements.alignment, alignment);

            let room = vk::MemoryAllocateInfo::default().allocation_size(alignment + size);
            let memory = device.allocate_memory(&room, None).unwrap();
            device.bind_buffer_memory(buffer, memory, alignment).unwrap();
            let address = device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
            assert!(address != 0 && address.is_multiple_of(256), "{address:#x}");
            device.destroy_buffer(buffer, None);
            device.free_memory(memory, None);
        }
    }
}
