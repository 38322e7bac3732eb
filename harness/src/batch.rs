//! Recording and running dispatches.

use crate::kernel::PUSH_CONSTANT_BYTES;
use crate::{Buffer, Error, Gpu, Kernel, check};
use ash::vk;

/// One run of a kernel.
#[derive(Clone, Copy)]
pub struct Dispatch<'a, 'b> {
    /// The kernel.
    pub kernel: &'a Kernel<'a>,
    /// A buffer for each of its bindings.
    pub buffers: &'b [&'a Buffer<'a>],
    /// The first bytes of the push constants: a multiple of 4, up to 128.
    pub push_constants: &'b [u8],
    /// The number of workgroups along each axis.
    pub workgroups: [u32; 3],
}

/// Recorded dispatches, with a barrier after each.
pub struct Batch<'a> {
    gpu: &'a Gpu,
    descriptor_pool: vk::DescriptorPool,
    command_pool: vk::CommandPool,
    commands: vk::CommandBuffer,
}

impl Gpu {
    /// Records `dispatches`.
    ///
    /// # Panics
    /// If a dispatch's buffers or push constants do not suit its kernel.
    pub fn record<'a>(&'a self, dispatches: &[Dispatch<'a, '_>]) -> Result<Batch<'a>, Error> {
        let device = &self.device;
        let (descriptor_pool, command_pool, commands) = Default::default();
        let mut batch = Batch { gpu: self, descriptor_pool, command_pool, commands };
        let descriptor_count = dispatches.iter().map(|dispatch| dispatch.kernel.buffers).sum::<u32>().max(1);
        let sizes = [vk::DescriptorPoolSize { ty: vk::DescriptorType::STORAGE_BUFFER, descriptor_count }];
        // SAFETY: each call gets valid structures, and handles from the calls before it.
        unsafe {
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(dispatches.len() as u32 + 1).pool_sizes(&sizes);
            batch.descriptor_pool = check("vkCreateDescriptorPool", device.create_descriptor_pool(&info, None))?;
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.family);
            batch.command_pool = check("vkCreateCommandPool", device.create_command_pool(&info, None))?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(batch.command_pool).command_buffer_count(1);
            batch.commands = check("vkAllocateCommandBuffers", device.allocate_command_buffers(&info))?[0];
            check("vkBeginCommandBuffer", device.begin_command_buffer(batch.commands, &Default::default()))?;
            dispatches.iter().try_for_each(|dispatch| batch.add(dispatch))?;
            check("vkEndCommandBuffer", device.end_command_buffer(batch.commands))?;
        }
        Ok(batch)
    }
}

impl Batch<'_> {
    /// Runs the dispatches, and waits for them.
    pub fn run(&self) -> Result<(), Error> {
        let (device, commands) = (&self.gpu.device, [self.commands]);
        let submit = vk::SubmitInfo::default().command_buffers(&commands);
        // SAFETY: the batch borrows all that it uses, and no other thread has the queue.
        unsafe {
            let queue = device.get_device_queue(self.gpu.family, 0);
            check("vkQueueSubmit", device.queue_submit(queue, &[submit], vk::Fence::null()))?;
            check("vkQueueWaitIdle", device.queue_wait_idle(queue))
        }
    }

    fn add(&self, &Dispatch { kernel, buffers, push_constants, workgroups }: &Dispatch) -> Result<(), Error> {
        const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
        assert_eq!(buffers.len(), kernel.buffers as usize, "a dispatch needs a buffer for each binding");
        assert!(push_constants.len() <= PUSH_CONSTANT_BYTES as usize, "too many push constants");
        let (device, commands, [x, y, z]) = (&self.gpu.device, self.commands, workgroups);
        let whole =
            |buffer: &&Buffer| vk::DescriptorBufferInfo { buffer: buffer.raw(), offset: 0, range: vk::WHOLE_SIZE };
        let ranges: Vec<_> = buffers.iter().map(whole).collect();
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE | vk::AccessFlags::HOST_READ);
        let (shaders, host) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
        // SAFETY: the command buffer is recording, and the pool has room for the set.
        unsafe {
            let layouts = [kernel.set_layout];
            let info =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(self.descriptor_pool).set_layouts(&layouts);
            let sets = check("vkAllocateDescriptorSets", device.allocate_descriptor_sets(&info))?;
            let write =
                vk::WriteDescriptorSet::default().dst_set(sets[0]).descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
            for (binding, range) in (0..).zip(ranges.chunks(1)) {
                device.update_descriptor_sets(&[write.dst_binding(binding).buffer_info(range)], &[]);
            }
            device.cmd_bind_pipeline(commands, COMPUTE, kernel.pipeline);
            device.cmd_bind_descriptor_sets(commands, COMPUTE, kernel.layout, 0, &sets, &[]);
            if !push_constants.is_empty() {
                device.cmd_push_constants(commands, kernel.layout, vk::ShaderStageFlags::COMPUTE, 0, push_constants);
            }
            device.cmd_dispatch(commands, x, y, z);
            device.cmd_pipeline_barrier(commands, shaders, shaders | host, Default::default(), &[barrier], &[], &[]);
        }
        Ok(())
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and `run` waited for its work.
        unsafe {
            self.gpu.device.destroy_command_pool(self.command_pool, None);
            self.gpu.device.destroy_descriptor_pool(self.descriptor_pool, None);
        }
    }
}
