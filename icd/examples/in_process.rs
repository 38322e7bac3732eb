//! Runs a compute shader with no Vulkan loader and no GPU: `cargo run -p tachylite-icd --example in_process`.
//!
//! Only `vulkan_tachylite::entry()` is particular to Tachylite. The rest is the `ash` that you would write anyway.

use ash::prelude::VkResult;
use ash::vk;

/// `shaders/square.comp`, whose workgroups take 64 numbers each.
const SQUARE: &[u8] = include_bytes!("../../shaders/square.spv");

fn main() -> VkResult<()> {
    println!("{:?}", square(&vulkan_tachylite::entry(), &[1.0, 2.0, 3.0])?);
    Ok(())
}

#[test]
fn the_shader_squares_its_numbers() {
    assert_eq!(square(&vulkan_tachylite::entry(), &[-1.5; 100]), Ok(vec![2.25; 100]));
}

/// To stay short, this takes the first device, queue and memory type, and cleans up only after success.
fn square(entry: &ash::Entry, numbers: &[f32]) -> VkResult<Vec<f32>> {
    // SAFETY: each call gets valid structures, and handles from the calls before it.
    unsafe {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance =
            entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions = [ash::khr::push_descriptor::NAME.as_ptr()];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        let device = instance.create_device(instance.enumerate_physical_devices()?[0], &info, None)?;

        // A buffer with the numbers.
        let info = vk::BufferCreateInfo::default().size(size_of_val(numbers) as u64);
        let buffer = device.create_buffer(&info.usage(vk::BufferUsageFlags::STORAGE_BUFFER), None)?;
        let info =
            vk::MemoryAllocateInfo::default().allocation_size(device.get_buffer_memory_requirements(buffer).size);
        let memory = device.allocate_memory(&info, None)?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast::<f32>();
        mapped.copy_from(numbers.as_ptr(), numbers.len());

        // The pipeline.
        let (storage, compute) = (vk::DescriptorType::STORAGE_BUFFER, vk::ShaderStageFlags::COMPUTE);
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(storage)
            .descriptor_count(1)
            .stage_flags(compute)];
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let info = info.flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
        let sets = [device.create_descriptor_set_layout(&info, None)?];
        let layout =
            device.create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&sets), None)?;
        let words = ash::util::read_spv(&mut std::io::Cursor::new(SQUARE)).expect("it is SPIR-V");
        let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(compute).module(module).name(c"main");
        let infos = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout)];
        let pipeline = device.create_compute_pipelines(Default::default(), &infos, None).map_err(|(_, code)| code)?[0];

        // One dispatch, whose results the host may read.
        let pool = device.create_command_pool(&Default::default(), None)?;
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let (commands, point) = (device.allocate_command_buffers(&info)?[0], vk::PipelineBindPoint::COMPUTE);
        device.begin_command_buffer(commands, &Default::default())?;
        device.cmd_bind_pipeline(commands, point, pipeline);
        let range = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
        let writes = [vk::WriteDescriptorSet::default().descriptor_type(storage).buffer_info(&range)];
        let push = ash::khr::push_descriptor::Device::new(&instance, &device);
        push.cmd_push_descriptor_set(commands, point, layout, 0, &writes);
        device.cmd_dispatch(commands, numbers.len().div_ceil(64) as u32, 1, 1);
        let written = vk::MemoryBarrier::default().src_access_mask(vk::AccessFlags::SHADER_WRITE);
        let barriers = [written.dst_access_mask(vk::AccessFlags::HOST_READ)];
        let (shader, host) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
        device.cmd_pipeline_barrier(commands, shader, host, Default::default(), &barriers, &[], &[]);
        device.end_command_buffer(commands)?;
        let queue = device.get_device_queue(0, 0);
        device.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], vk::Fence::null())?;
        device.queue_wait_idle(queue)?;
        let squares = std::slice::from_raw_parts(mapped, numbers.len()).to_vec();

        device.destroy_command_pool(pool, None);
        device.destroy_pipeline(pipeline, None);
        device.destroy_shader_module(module, None);
        device.destroy_pipeline_layout(layout, None);
        device.destroy_descriptor_set_layout(sets[0], None);
        device.destroy_buffer(buffer, None);
        device.free_memory(memory, None);
        device.destroy_device(None);
        instance.destroy_instance(None);
        Ok(squares)
    }
}
