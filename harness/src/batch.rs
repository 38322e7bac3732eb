//! Recording and running dispatches and draws.

use crate::pipeline::PUSH_CONSTANT_BYTES;
use crate::{Buffer, Error, Gpu, Image, Pipeline, RenderTarget, check};
use ash::vk;

/// One dispatch of a compute pipeline, or one launch of a ray tracing pipeline.
#[derive(Clone, Copy)]
pub struct Dispatch<'a, 'b> {
    /// The pipeline.
    pub pipeline: &'a Pipeline<'a>,
    /// Its buffers, in order of binding.
    pub buffers: &'b [&'a Buffer<'a>],
    /// Its images, in order of binding.
    pub images: &'b [&'a Image<'a>],
    /// The first bytes of the push constants: a multiple of 4, up to 128.
    pub push_constants: &'b [u8],
    /// The number of workgroups along each axis.
    pub workgroups: [u32; 3],
}

/// One draw.
#[derive(Clone, Copy)]
pub struct Draw<'a, 'b> {
    /// A graphics pipeline that was made for the render target.
    pub pipeline: &'a Pipeline<'a>,
    /// A buffer for each of its bindings.
    pub buffers: &'b [&'a Buffer<'a>],
    /// The first bytes of the push constants: a multiple of 4, up to 128.
    pub push_constants: &'b [u8],
    /// An index buffer of 32-bit indices, if the draw has one.
    pub indices: Option<&'a Buffer<'a>>,
    /// The number of vertices, and of instances. With a mesh shader, the columns and rows of workgroups.
    pub counts: [u32; 2],
}

/// A command buffer that holds either dispatches, with a barrier after each, or one render pass.
pub struct CommandBatch<'a> {
    gpu: &'a Gpu,
    descriptor_pool: vk::DescriptorPool,
    command_pool: vk::CommandPool,
    pub(crate) commands: vk::CommandBuffer,
    bound: vk::Pipeline,
}

impl Gpu {
    /// Records `dispatches`.
    ///
    /// # Panics
    /// If a pipeline is for graphics, or a dispatch's buffers, images or push constants do not suit it.
    pub fn record<'a>(&'a self, dispatches: &[Dispatch<'a, '_>]) -> Result<CommandBatch<'a>, Error> {
        let descriptors = dispatches.iter().map(|dispatch| dispatch.pipeline.buffers + dispatch.pipeline.images).sum();
        self.batch(dispatches.len() as u32, descriptors, |batch| {
            for &Dispatch { pipeline, buffers, images, push_constants, workgroups: [x, y, z] } in dispatches {
                assert!(pipeline.has_depth.is_none(), "a graphics pipeline cannot be dispatched");
                if let Some(tables) = &pipeline.tables {
                    batch.bind(vk::PipelineBindPoint::RAY_TRACING_KHR, pipeline, buffers, images, push_constants)?;
                    // SAFETY: the command buffer is recording, and the pipeline is bound.
                    unsafe { tables.trace(self, batch.commands, [x, y, z]) };
                    batch.barrier(vk::PipelineStageFlags::ALL_COMMANDS);
                    continue;
                }
                batch.bind(vk::PipelineBindPoint::COMPUTE, pipeline, buffers, images, push_constants)?;
                // SAFETY: the command buffer is recording, and the pipeline is bound.
                unsafe { self.device.cmd_dispatch(batch.commands, x, y, z) };
                batch.barrier(vk::PipelineStageFlags::COMPUTE_SHADER);
            }
            Ok(())
        })
    }

    /// Records a pass that clears `target` and makes `draws`.
    ///
    /// # Panics
    /// If a draw's pipeline does not suit the target, its buffers or push constants do not suit the pipeline, or it
    /// has too few indices.
    pub fn record_pass<'a>(
        &'a self,
        target: &'a RenderTarget,
        draws: &[Draw<'a, '_>],
    ) -> Result<CommandBatch<'a>, Error> {
        self.assert_owns(target.gpu);
        let (device, values) = (&self.device, target.clear_values());
        let begin = vk::RenderPassBeginInfo::default().render_pass(target.render_pass).framebuffer(target.framebuffer);
        let begin = begin.render_area(target.extent.into()).clear_values(&values);
        // SAFETY: the command buffer is recording, and each draw's pipeline is bound before it.
        self.batch(draws.len() as u32, draws.iter().map(|draw| draw.pipeline.buffers).sum(), |batch| unsafe {
            device.cmd_begin_render_pass(batch.commands, &begin, vk::SubpassContents::INLINE);
            for &Draw { pipeline, buffers, push_constants, indices, counts: [vertices, instances] } in draws {
                assert_eq!(pipeline.has_depth, Some(target.has_depth()), "a pipeline was not made for such a target");
                batch.bind(vk::PipelineBindPoint::GRAPHICS, pipeline, buffers, &[], push_constants)?;
                if pipeline.stages.contains(vk::ShaderStageFlags::MESH_EXT) {
                    let meshes = ash::ext::mesh_shader::Device::new(self.instance(), device);
                    meshes.cmd_draw_mesh_tasks(batch.commands, vertices, instances, 1);
                } else if let Some(indices) = indices {
                    assert!(vertices as usize <= indices.size / size_of::<u32>(), "a draw has too few indices");
                    let indices = indices.raw_for(self, vk::BufferUsageFlags::INDEX_BUFFER);
                    device.cmd_bind_index_buffer(batch.commands, indices, 0, vk::IndexType::UINT32);
                    device.cmd_draw_indexed(batch.commands, vertices, instances, 0, 0, 0);
                } else {
                    device.cmd_draw(batch.commands, vertices, instances, 0, 0);
                }
            }
            device.cmd_end_render_pass(batch.commands);
            batch.barrier(vk::PipelineStageFlags::ALL_COMMANDS);
            Ok(())
        })
    }

    /// Creates a batch whose descriptor pool holds `sets` sets and `descriptors` descriptors, and calls `record` to
    /// fill it.
    pub(crate) fn batch(
        &self,
        sets: u32,
        descriptors: u32,
        record: impl FnOnce(&mut CommandBatch) -> Result<(), Error>,
    ) -> Result<CommandBatch<'_>, Error> {
        let (device, descriptor_count) = (&self.device, descriptors.max(1));
        let (descriptor_pool, command_pool, commands, bound) = Default::default();
        let mut batch = CommandBatch { gpu: self, descriptor_pool, command_pool, commands, bound };
        let sizes = [vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::STORAGE_IMAGE]
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count });
        // SAFETY: each call gets valid structures, and handles from the calls before it.
        unsafe {
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(sets + 1).pool_sizes(&sizes);
            batch.descriptor_pool = check("vkCreateDescriptorPool", device.create_descriptor_pool(&info, None))?;
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.family);
            batch.command_pool = check("vkCreateCommandPool", device.create_command_pool(&info, None))?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(batch.command_pool).command_buffer_count(1);
            batch.commands = check("vkAllocateCommandBuffers", device.allocate_command_buffers(&info))?[0];
            check("vkBeginCommandBuffer", device.begin_command_buffer(batch.commands, &Default::default()))?;
            record(&mut batch)?;
            check("vkEndCommandBuffer", device.end_command_buffer(batch.commands))?;
        }
        Ok(batch)
    }
}

impl CommandBatch<'_> {
    /// Runs the commands, and waits for them.
    pub fn run(&self) -> Result<(), Error> {
        // SAFETY: the wait follows.
        unsafe { self.submit() }.and_then(|()| self.wait())
    }

    /// Starts the commands.
    ///
    /// # Safety
    /// The caller must [`wait`](Self::wait) before it drops the batch, submits it again, or reads or writes a
    /// buffer that the commands use.
    pub unsafe fn submit(&self) -> Result<(), Error> {
        let commands = [self.commands];
        let submit = vk::SubmitInfo::default().command_buffers(&commands);
        // SAFETY: the batch borrows all that it uses, and no other thread has the queue.
        check("vkQueueSubmit", unsafe { self.gpu.device.queue_submit(self.queue(), &[submit], vk::Fence::null()) })
    }

    /// Waits for all that has been submitted.
    pub fn wait(&self) -> Result<(), Error> {
        // SAFETY: no other thread has the queue.
        check("vkQueueWaitIdle", unsafe { self.gpu.device.queue_wait_idle(self.queue()) })
    }

    fn queue(&self) -> vk::Queue {
        // SAFETY: the device was made with that queue.
        unsafe { self.gpu.device.get_device_queue(self.gpu.family, 0) }
    }

    fn bind(
        &mut self,
        point: vk::PipelineBindPoint,
        pipeline: &Pipeline,
        buffers: &[&Buffer],
        images: &[&Image],
        push_constants: &[u8],
    ) -> Result<(), Error> {
        assert_eq!(buffers.len(), pipeline.buffers as usize, "a pipeline needs a buffer for each binding");
        assert_eq!(images.len(), pipeline.images as usize, "a pipeline needs an image for each binding");
        assert!(push_constants.len() <= PUSH_CONSTANT_BYTES as usize, "too many push constants");
        assert!(push_constants.len().is_multiple_of(4), "push constants must be whole words");
        self.gpu.assert_owns(pipeline.gpu);
        images.iter().for_each(|image| self.gpu.assert_owns(image.gpu));
        let (device, commands, layouts) = (&self.gpu.device, self.commands, [pipeline.set_layout]);
        // SAFETY: the command buffer is recording, and the pool has room for the set.
        unsafe {
            if std::mem::replace(&mut self.bound, pipeline.raw) != pipeline.raw {
                device.cmd_bind_pipeline(commands, point, pipeline.raw);
            }
            if !push_constants.is_empty() {
                device.cmd_push_constants(commands, pipeline.layout, pipeline.stages, 0, push_constants);
            }
            if let Some(set) = pipeline.shared_set {
                device.cmd_bind_descriptor_sets(commands, point, pipeline.layout, 1, &[set], &[]);
            }
            if buffers.is_empty() && images.is_empty() {
                return Ok(());
            }
            let info =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(self.descriptor_pool).set_layouts(&layouts);
            let sets = check("vkAllocateDescriptorSets", device.allocate_descriptor_sets(&info))?;
            let write =
                vk::WriteDescriptorSet::default().dst_set(sets[0]).descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
            for (binding, buffer) in (0..).zip(buffers) {
                let buffer = buffer.raw_for(self.gpu, vk::BufferUsageFlags::STORAGE_BUFFER);
                let range = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
                device.update_descriptor_sets(&[write.dst_binding(binding).buffer_info(&range)], &[]);
            }
            let write = write.descriptor_type(vk::DescriptorType::STORAGE_IMAGE);
            for (binding, image) in (pipeline.buffers..).zip(images) {
                let view =
                    [vk::DescriptorImageInfo::default().image_view(image.view).image_layout(vk::ImageLayout::GENERAL)];
                device.update_descriptor_sets(&[write.dst_binding(binding).image_info(&view)], &[]);
            }
            device.cmd_bind_descriptor_sets(commands, point, pipeline.layout, 0, &sets, &[]);
        }
        Ok(())
    }

    /// Records a memory barrier from writes in `stages` to later accesses in those stages and on the host.
    pub(crate) fn barrier(&self, stages: vk::PipelineStageFlags) {
        use vk::AccessFlags as Access;
        let barrier = vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE);
        let barriers = [barrier.dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)];
        let (device, later) = (&self.gpu.device, stages | vk::PipelineStageFlags::HOST);
        // SAFETY: the command buffer is recording.
        unsafe { device.cmd_pipeline_barrier(self.commands, stages, later, Default::default(), &barriers, &[], &[]) };
    }
}

impl Drop for CommandBatch<'_> {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and `run` waited for its work.
        unsafe {
            self.gpu.device.destroy_command_pool(self.command_pool, None);
            self.gpu.device.destroy_descriptor_pool(self.descriptor_pool, None);
        }
    }
}
