//! A device opened through the loader, and shorthands for the Vulkan objects that the harness does not make.

use ash::prelude::VkResult;
use ash::{ext, khr, vk};
use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::LazyLock;
use tachylite_harness::{Buffer, Gpu, GpuOptions, Messages, tools};

pub const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
pub const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;
pub const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

/// The system's loader, with Tachylite as its only driver.
pub static LOADER: LazyLock<ash::Entry> = LazyLock::new(|| {
    let manifest = tools::manifest_of_this_build().unwrap();
    // SAFETY: the only code here that reads the environment without the standard library's lock is the loader, which
    // no thread can reach until this returns.
    unsafe {
        tools::loader_environment(&manifest).into_iter().for_each(|(name, value)| std::env::set_var(name, value));
        ash::Entry::load().expect("the Vulkan loader is missing; scripts/test installs it")
    }
});

type Destroy<H> = unsafe fn(&ash::Device, H, Option<&vk::AllocationCallbacks>);

/// A device with every feature on. It destroys the objects that it owns, and fails the test if the driver reported an
/// error that the test did not take.
pub struct Session {
    pub gpu: Gpu,
    pub device: ash::Device,
    pub queue: vk::Queue,
    has_rays: bool,
    destructors: RefCell<Vec<Box<dyn FnOnce()>>>,
    /// Declared last so that it is dropped last: the validation layer reports leaked objects when the device is
    /// destroyed.
    errors: UnexpectedErrors,
}

/// The driver's error messages. Dropping this fails the test if any were not taken.
struct UnexpectedErrors(Messages);

impl Session {
    pub fn new() -> Self {
        Self::with(&[], Vec::new())
    }

    /// A session with further device extensions, and all that the device offers in further feature structures.
    pub fn with(extensions: &[&CStr], features: Vec<&mut dyn vk::ExtendsPhysicalDeviceFeatures2>) -> Self {
        let mut robustness = vk::PhysicalDeviceRobustness2FeaturesEXT::default();
        let mut float_atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
        let mut executables = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default();
        let mut small_indices = vk::PhysicalDeviceIndexTypeUint8FeaturesEXT::default();
        let mut divisors = vk::PhysicalDeviceVertexAttributeDivisorFeaturesEXT::default();
        let mut conditions = vk::PhysicalDeviceConditionalRenderingFeaturesEXT::default();
        let mut feedback = vk::PhysicalDeviceTransformFeedbackFeaturesEXT::default();
        let mut provoking = vk::PhysicalDeviceProvokingVertexFeaturesEXT::default();
        let mut dynamic_patches = vk::PhysicalDeviceExtendedDynamicState2FeaturesEXT::default();
        let common_extensions = [
            ext::conditional_rendering::NAME,
            ext::extended_dynamic_state2::NAME,
            ext::index_type_uint8::NAME,
            ext::provoking_vertex::NAME,
            ext::robustness2::NAME,
            ext::shader_atomic_float::NAME,
            ext::transform_feedback::NAME,
            ext::vertex_attribute_divisor::NAME,
            khr::pipeline_executable_properties::NAME,
            khr::push_descriptor::NAME,
            khr::swapchain::NAME,
        ];
        let mut all_features: Vec<&mut dyn vk::ExtendsPhysicalDeviceFeatures2> = vec![
            &mut robustness,
            &mut float_atomics,
            &mut executables,
            &mut small_indices,
            &mut divisors,
            &mut conditions,
            &mut feedback,
            &mut provoking,
            &mut dynamic_patches,
        ];
        all_features.extend(features.into_iter().map(|structure| structure as _));
        let options = GpuOptions {
            instance_extensions: &[
                ext::debug_utils::NAME,
                ext::headless_surface::NAME,
                ext::surface_maintenance1::NAME,
                khr::get_surface_capabilities2::NAME,
                khr::surface::NAME,
                khr::wayland_surface::NAME,
                khr::xlib_surface::NAME,
            ],
            device_extensions: &[&common_extensions, extensions].concat(),
            features: Some(all_features),
            ..Default::default()
        };
        Self::on(Gpu::with_options(&LOADER, options).unwrap())
    }

    pub fn with_rays() -> Self {
        let more = [ext::conditional_rendering::NAME, ext::device_fault::NAME, ext::transform_feedback::NAME];
        let mut session = Self::on(Gpu::with_rays(&LOADER, &[ext::debug_utils::NAME], &more).unwrap());
        session.has_rays = true;
        session
    }

    /// A session whose device has every queue, and only core features.
    pub fn with_all_queues() -> Self {
        let device_extensions = &[ext::conditional_rendering::NAME, ext::transform_feedback::NAME];
        let (instance_extensions, features) = (&[ext::debug_utils::NAME], Some(Vec::new()));
        let options = GpuOptions {
            instance_extensions,
            device_extensions,
            features,
            with_all_queues: true,
            ..Default::default()
        };
        Self::on(Gpu::with_options(&LOADER, options).unwrap())
    }

    fn on(mut gpu: Gpu) -> Self {
        assert!(gpu.name().starts_with("Tachylite"), "the loader chose {}", gpu.name());

        let messages = gpu.listen(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR).unwrap();
        // SAFETY: the device has that queue.
        let (device, queue) = (gpu.device().clone(), unsafe { gpu.device().get_device_queue(0, 0) });
        Self {
            gpu,
            device,
            queue,
            has_rays: false,
            destructors: RefCell::default(),
            errors: UnexpectedErrors(messages),
        }
    }

    /// The errors that were reported since the last call.
    pub fn take_messages(&self) -> Vec<String> {
        self.errors.0.take()
    }

    /// Unwraps a new object, which will be destroyed with the session.
    #[track_caller]
    pub fn own<H: Copy + 'static>(&self, created: VkResult<H>, destroy: Destroy<H>) -> H {
        let handle = created.unwrap_or_else(|code| panic!("{code:?}: {:?}", self.take_messages()));
        let device = self.device.clone();
        // SAFETY: this runs once, when the device is idle.
        self.destructors.borrow_mut().push(Box::new(move || unsafe { destroy(&device, handle, None) }));
        handle
    }

    /// A buffer that suits any use.
    pub fn buffer(&self, words: &[u32]) -> Buffer<'_> {
        use vk::BufferUsageFlags as Usage;
        let in_shaders = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | Usage::SHADER_DEVICE_ADDRESS;
        let in_commands = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::INDIRECT_BUFFER;
        let in_feedback = Usage::TRANSFORM_FEEDBACK_BUFFER_EXT | Usage::TRANSFORM_FEEDBACK_COUNTER_BUFFER_EXT;
        let in_draws = Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER | Usage::CONDITIONAL_RENDERING_EXT | in_feedback;
        self.gpu.buffer_with_usage(&tools::to_bytes(words), in_shaders | in_commands | in_draws).unwrap()
    }

    pub fn set_layout(&self, info: &vk::DescriptorSetLayoutCreateInfo) -> vk::DescriptorSetLayout {
        // SAFETY: valid usage.
        let created = unsafe { self.device.create_descriptor_set_layout(info, None) };
        self.own(created, ash::Device::destroy_descriptor_set_layout)
    }

    /// A layout with 128 bytes of push constants.
    pub fn layout(&self, sets: &[vk::DescriptorSetLayout]) -> vk::PipelineLayout {
        let ranges = [vk::PushConstantRange { stage_flags: STAGE, offset: 0, size: 128 }];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(sets).push_constant_ranges(&ranges);
        // SAFETY: valid usage.
        self.own(unsafe { self.device.create_pipeline_layout(&info, None) }, ash::Device::destroy_pipeline_layout)
    }

    /// A pool with room for any one set of these tests.
    pub fn descriptor_pool(&self) -> vk::DescriptorPool {
        use vk::DescriptorType as Type;
        let (dynamic, inline) =
            ([Type::STORAGE_BUFFER_DYNAMIC, Type::UNIFORM_BUFFER_DYNAMIC], Type::INLINE_UNIFORM_BLOCK);
        let opaque = (Type::SAMPLER.as_raw()..=Type::STORAGE_TEXEL_BUFFER.as_raw()).map(Type::from_raw);
        let types = [STORAGE, Type::UNIFORM_BUFFER, Type::INPUT_ATTACHMENT, inline]
            .into_iter()
            .chain(self.has_rays.then_some(Type::ACCELERATION_STRUCTURE_KHR))
            .chain(dynamic)
            .chain(opaque);
        let sizes: Vec<_> = types.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 64 }).collect();
        let mut blocks = vk::DescriptorPoolInlineUniformBlockCreateInfo::default().max_inline_uniform_block_bindings(1);
        let info = vk::DescriptorPoolCreateInfo::default()
            .flags(vk::DescriptorPoolCreateFlags::UPDATE_AFTER_BIND)
            .max_sets(1)
            .pool_sizes(&sizes)
            .push_next(&mut blocks);
        // SAFETY: valid usage.
        self.own(unsafe { self.device.create_descriptor_pool(&info, None) }, ash::Device::destroy_descriptor_pool)
    }

    pub fn set(&self, layout: vk::DescriptorSetLayout) -> vk::DescriptorSet {
        let (pool, layouts) = (self.descriptor_pool(), [layout]);
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        // SAFETY: valid usage.
        unsafe { self.device.allocate_descriptor_sets(&info) }.unwrap()[0]
    }

    /// A set that holds `buffer` at binding 0, and its layout.
    pub fn set_of(&self, buffer: &Buffer) -> (vk::DescriptorSetLayout, vk::DescriptorSet) {
        let layout = self.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&[binding(0, STORAGE, 1)]));
        let set = self.set(layout);
        self.update(&[write(set, 0, STORAGE).buffer_info(&[range(buffer, 0, vk::WHOLE_SIZE)])]);
        (layout, set)
    }

    pub fn update(&self, writes: &[vk::WriteDescriptorSet]) {
        // SAFETY: valid usage.
        unsafe { self.device.update_descriptor_sets(writes, &[]) }
    }

    /// The create info of a compute pipeline for this module's `main`.
    pub fn pipeline_info(&self, words: &[u32], layout: vk::PipelineLayout) -> vk::ComputePipelineCreateInfo<'static> {
        // SAFETY: valid usage.
        let created =
            unsafe { self.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None) };
        let module = self.own(created, ash::Device::destroy_shader_module);
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(module).name(c"main");
        vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout)
    }

    pub fn pipeline(&self, info: vk::ComputePipelineCreateInfo) -> vk::Pipeline {
        // SAFETY: valid usage.
        let created = unsafe { self.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
        self.own(created.map(|all| all[0]).map_err(|(_, code)| code), ash::Device::destroy_pipeline)
    }

    pub fn fence(&self) -> vk::Fence {
        // SAFETY: valid usage.
        self.own(unsafe { self.device.create_fence(&Default::default(), None) }, ash::Device::destroy_fence)
    }

    /// Records a command buffer that ends with a barrier.
    pub fn record_at(
        &self,
        level: vk::CommandBufferLevel,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> vk::CommandBuffer {
        self.record_for(0, level, record)
    }

    /// The same, for the queues of any family.
    pub fn record_for(
        &self,
        family: u32,
        level: vk::CommandBufferLevel,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> vk::CommandBuffer {
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        let (device, inheritance) = (&self.device, Default::default());
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
            .inheritance_info(&inheritance);
        // SAFETY: valid usage.
        unsafe {
            let pool = self.own(device.create_command_pool(&pool, None), ash::Device::destroy_command_pool);
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).level(level).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info).unwrap()[0];
            device.begin_command_buffer(commands, &begin).unwrap();
            record(commands);
            self.barrier(commands);
            device.end_command_buffer(commands).unwrap();
            commands
        }
    }

    pub fn record(&self, record: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        self.record_at(vk::CommandBufferLevel::PRIMARY, record)
    }

    /// Records a full barrier, including against the host.
    pub fn barrier(&self, commands: vk::CommandBuffer) {
        let barriers = [vk::MemoryBarrier2::default()
            .src_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .src_access_mask(vk::AccessFlags2::MEMORY_WRITE)
            .dst_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS | vk::PipelineStageFlags2::HOST)
            .dst_access_mask(vk::AccessFlags2::MEMORY_READ | vk::AccessFlags2::MEMORY_WRITE)];
        // SAFETY: valid usage.
        unsafe {
            self.device.cmd_pipeline_barrier2(commands, &vk::DependencyInfo::default().memory_barriers(&barriers))
        }
    }

    /// Submits a command buffer and waits for it.
    pub fn submit(&self, commands: vk::CommandBuffer) {
        let (commands, fence) = ([commands], self.fence());
        // SAFETY: valid usage.
        unsafe {
            self.device
                .queue_submit(self.queue, &[vk::SubmitInfo::default().command_buffers(&commands)], fence)
                .unwrap();
            self.device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
        }
    }

    pub fn run(&self, record: impl FnOnce(vk::CommandBuffer)) {
        self.submit(self.record(record));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A test that failed may have left work on the queue, so its objects are leaked.
        if !std::thread::panicking() {
            self.destructors.take().into_iter().rev().for_each(|destroy| destroy());
        }
    }
}

impl Drop for UnexpectedErrors {
    fn drop(&mut self) {
        let messages = self.0.take();
        if std::thread::panicking() {
            return eprintln!("the driver said {messages:?}");
        }
        assert!(messages.is_empty(), "the driver said {messages:?}");
    }
}

pub fn binding(number: u32, ty: vk::DescriptorType, count: u32) -> vk::DescriptorSetLayoutBinding<'static> {
    vk::DescriptorSetLayoutBinding::default()
        .binding(number)
        .descriptor_type(ty)
        .descriptor_count(count)
        .stage_flags(STAGE)
}

pub fn write<'a>(set: vk::DescriptorSet, binding: u32, ty: vk::DescriptorType) -> vk::WriteDescriptorSet<'a> {
    vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding).descriptor_type(ty)
}

pub fn range(buffer: &Buffer, offset: u64, range: u64) -> vk::DescriptorBufferInfo {
    vk::DescriptorBufferInfo { buffer: buffer.raw(), offset, range }
}

pub fn words(buffer: &Buffer) -> Vec<u32> {
    tools::to_words(&buffer.read())
}
