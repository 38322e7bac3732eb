//! The table of all Vulkan commands, behind `vkGetInstanceProcAddr` and `vkGetDeviceProcAddr`.

use crate::acceleration_structure::{self, AccelerationStructure};
use crate::command::{self, barriers, buffers, condition, descriptors, dispatch, draw, dynamic};
use crate::command::{descriptor_memory, feedback, generated, pass, queries, rays, transfer};
use crate::descriptor::{self, host_writes, update};
use crate::device::{self, Device, destroy};
use crate::ffi::{self, export::export};
use crate::graphics::render_pass;
use crate::image::{self, host_copy, sampler, sparse, view, ycbcr};
use crate::instance::{self, Instance};
use crate::physical_device::{self as physical, external, format, queue_families};
use crate::pipeline::{self, cache, deferred, executable_queries, module, ray_tracing, shader_object};
use crate::vk;
#[cfg(unix)]
use crate::wsi::linux::{wayland, x11};
#[cfg(windows)]
use crate::wsi::win32;
use crate::wsi::{surface, swapchain};
use crate::{
    buffer, debug_utils, device_lifetime, generated_commands, image_binding, memory, private_data, query, queue, sync,
    timestamps,
};
use std::ffi::c_char;

/// The kind of dispatchable handle that a command takes first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DispatchLevel {
    Global,
    Instance,
    PhysicalDevice,
    /// A device, a queue or a command buffer.
    Device,
}

struct CommandInfo {
    level: DispatchLevel,
    /// The minor version of Vulkan in which the command became core.
    core: Option<u32>,
    /// The extensions that provide the command. Each gives it a name with its own vendor's suffix.
    extensions: &'static [&'static str],
    /// The suffix of the name that was asked for, if that is an alias.
    vendor: &'static str,
    function: vk::PFN_vkVoidFunction,
}

impl CommandInfo {
    /// The extensions that provide the command under the name that was asked for.
    fn providers(&self) -> impl Iterator<Item = &'static str> {
        self.extensions.iter().copied().filter(|extension| extension["VK_".len()..].starts_with(self.vendor))
    }
}

/// `vkGetInstanceProcAddr`
pub fn for_instance(instance: Option<&Instance>, name: &str) -> vk::PFN_vkVoidFunction {
    let command = find(name)?;
    let available = match (instance, command.core, command.providers().next()) {
        (None, ..) => command.level == DispatchLevel::Global,
        (Some(instance), None, Some(extension)) => !instance::offers(extension) || instance.enables(extension),
        (Some(_), ..) => true,
    };
    command.function.filter(|_| available)
}

/// `vk_icdGetPhysicalDeviceProcAddr`
pub fn for_physical_device(name: &str) -> vk::PFN_vkVoidFunction {
    find(name).filter(|command| command.level == DispatchLevel::PhysicalDevice)?.function
}

/// `vkGetDeviceProcAddr`
unsafe fn for_device(device: &Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: the name is a C string.
    let command = find(&unsafe { ffi::string(name) }).filter(|command| command.level == DispatchLevel::Device)?;
    let available = match command.core {
        Some(minor) => minor <= device.minor_version(),
        None => command.providers().any(|extension| device.enables(extension)),
    };
    command.function.filter(|_| available)
}

/// Looks a command up by its own name, or else as an alias: that of a core command, or the `EXT` name of a `KHR` one.
fn find(name: &str) -> Option<CommandInfo> {
    let signature = format!("PFN_{name}");
    let vendor = ["KHR", "EXT"].into_iter().find(|vendor| name.ends_with(vendor)).unwrap_or_default();
    let stem = &signature[..signature.len() - vendor.len()];
    if let Some(command) = by_signature(&signature) {
        return Some(CommandInfo { vendor, ..command });
    }
    let command = by_signature(stem).filter(|it| it.core.is_some()).or_else(|| by_signature(&format!("{stem}KHR")))?;
    Some(CommandInfo { core: None, vendor, ..command })
        .filter(|it| !vendor.is_empty() && it.providers().next().is_some())
}

/// Defines `by_signature`. Each group is `DispatchLevel(core minor version; extensions) { PFN type / number of
/// arguments => function, .. }`. A command with no function belongs to an unsupported feature, and reports an error.
macro_rules! commands {
    ($($level:ident $source:tt { $($(#[$system:meta])? $pfn:ident / $arguments:tt $(=> $function:expr)?,)* })*) => {
        fn by_signature(signature: &str) -> Option<CommandInfo> {
            let (level, (core, extensions), function): (_, (_, &[&str]), _) = match signature {
                $($($(#[$system])? stringify!($pfn) => {
                    (DispatchLevel::$level, commands!(@source $source), export!($pfn / $arguments $(=> $function)?))
                })*)*
                _ => return None,
            };
            Some(CommandInfo { level, core, extensions, vendor: "", function })
        }
    };
    (@source ($core:literal $(; $($extension:ident)+)?)) => { (Some($core), &[$($(stringify!($extension)),+)?]) };
    (@source ($($extension:ident)+)) => { (None, &[$(stringify!($extension)),+]) };
}

commands! {
    Global(0) {
        PFN_vkCreateInstance / 3 => instance::create,
        PFN_vkEnumerateInstanceExtensionProperties / 3 => instance::extensions,
        PFN_vkEnumerateInstanceLayerProperties / 2 => instance::layers,
    }
    Global(1) {
        PFN_vkEnumerateInstanceVersion / 1 => instance::version,
    }
    Instance(0) {
        PFN_vkDestroyInstance / 2 => instance::destroy,
        PFN_vkEnumeratePhysicalDevices / 3 => instance::physical_devices,
    }
    Instance(1; VK_KHR_device_group_creation) {
        PFN_vkEnumeratePhysicalDeviceGroups / 3 => instance::physical_device_groups,
    }
    Instance(VK_EXT_debug_utils) {
        PFN_vkCreateDebugUtilsMessengerEXT / 4 => debug_utils::create,
        PFN_vkDestroyDebugUtilsMessengerEXT / 3 => debug_utils::destroy,
        PFN_vkSubmitDebugUtilsMessageEXT / 4 => debug_utils::submit,
    }
    PhysicalDevice(0) {
        PFN_vkCreateDevice / 4 => device_lifetime::create,
        PFN_vkEnumerateDeviceExtensionProperties / 4 => physical::extensions,
        PFN_vkEnumerateDeviceLayerProperties / 3 => physical::layers,
        PFN_vkGetPhysicalDeviceFeatures / 2 => physical::features,
        PFN_vkGetPhysicalDeviceProperties / 2 => physical::properties,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties / 3 => queue_families::properties,
        PFN_vkGetPhysicalDeviceMemoryProperties / 2 => physical::memory,
        PFN_vkGetPhysicalDeviceFormatProperties / 3 => format::properties,
        PFN_vkGetPhysicalDeviceImageFormatProperties / 7 => format::image_properties,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties / 8 => sparse::format_properties,
    }
    PhysicalDevice(1; VK_KHR_get_physical_device_properties2) {
        PFN_vkGetPhysicalDeviceFeatures2 / 2 => physical::features2,
        PFN_vkGetPhysicalDeviceProperties2 / 2 => physical::properties2,
        PFN_vkGetPhysicalDeviceQueueFamilyProperties2 / 3 => queue_families::properties2,
        PFN_vkGetPhysicalDeviceMemoryProperties2 / 2 => physical::memory2,
        PFN_vkGetPhysicalDeviceFormatProperties2 / 3 => format::properties2,
        PFN_vkGetPhysicalDeviceImageFormatProperties2 / 3 => format::image_properties2,
        PFN_vkGetPhysicalDeviceSparseImageFormatProperties2 / 4 => sparse::format_properties2,
    }
    PhysicalDevice(1; VK_KHR_external_memory_capabilities) {
        PFN_vkGetPhysicalDeviceExternalBufferProperties / 3 => external::buffer,
    }
    PhysicalDevice(1; VK_KHR_external_fence_capabilities) {
        PFN_vkGetPhysicalDeviceExternalFenceProperties / 3 => external::fence,
    }
    PhysicalDevice(1; VK_KHR_external_semaphore_capabilities) {
        PFN_vkGetPhysicalDeviceExternalSemaphoreProperties / 3 => external::semaphore,
    }
    PhysicalDevice(3; VK_EXT_tooling_info) {
        PFN_vkGetPhysicalDeviceToolProperties / 3 => physical::tools,
    }
    Instance(VK_KHR_surface) {
        PFN_vkDestroySurfaceKHR / 3 => surface::destroy,
    }
    Instance(VK_EXT_headless_surface) {
        PFN_vkCreateHeadlessSurfaceEXT / 4 => surface::create_headless,
    }
    Instance(VK_KHR_wayland_surface) {
        #[cfg(unix)]
        PFN_vkCreateWaylandSurfaceKHR / 4 => wayland::create_surface,
    }
    Instance(VK_KHR_win32_surface) {
        #[cfg(windows)]
        PFN_vkCreateWin32SurfaceKHR / 4 => win32::create_surface,
    }
    Instance(VK_KHR_xcb_surface) {
        #[cfg(unix)]
        PFN_vkCreateXcbSurfaceKHR / 4 => x11::create_xcb_surface,
    }
    Instance(VK_KHR_xlib_surface) {
        #[cfg(unix)]
        PFN_vkCreateXlibSurfaceKHR / 4 => x11::create_xlib_surface,
    }
    PhysicalDevice(VK_KHR_cooperative_matrix) {
        PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR / 3 => physical::cooperative_matrix::properties,
    }
    PhysicalDevice(VK_KHR_surface) {
        PFN_vkGetPhysicalDeviceSurfaceSupportKHR / 4 => surface::support,
        PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR / 3 => surface::capabilities,
        PFN_vkGetPhysicalDeviceSurfaceFormatsKHR / 4 => surface::formats,
        PFN_vkGetPhysicalDeviceSurfacePresentModesKHR / 4 => surface::present_modes,
    }
    PhysicalDevice(VK_KHR_get_surface_capabilities2) {
        PFN_vkGetPhysicalDeviceSurfaceCapabilities2KHR / 3 => surface::capabilities2,
        PFN_vkGetPhysicalDeviceSurfaceFormats2KHR / 4 => surface::formats2,
    }
    PhysicalDevice(VK_KHR_wayland_surface) {
        #[cfg(unix)]
        PFN_vkGetPhysicalDeviceWaylandPresentationSupportKHR / 3 => wayland::support,
    }
    PhysicalDevice(VK_KHR_win32_surface) {
        #[cfg(windows)]
        PFN_vkGetPhysicalDeviceWin32PresentationSupportKHR / 2 => win32::support,
    }
    PhysicalDevice(VK_KHR_xcb_surface) {
        #[cfg(unix)]
        PFN_vkGetPhysicalDeviceXcbPresentationSupportKHR / 4 => x11::xcb_support,
    }
    PhysicalDevice(VK_KHR_xlib_surface) {
        #[cfg(unix)]
        PFN_vkGetPhysicalDeviceXlibPresentationSupportKHR / 4 => x11::xlib_support,
    }
    PhysicalDevice(VK_KHR_swapchain) {
        PFN_vkGetPhysicalDevicePresentRectanglesKHR / 4 => surface::present_rectangles,
    }
    Device(VK_KHR_swapchain) {
        PFN_vkCreateSwapchainKHR / 4 => swapchain::create,
        PFN_vkDestroySwapchainKHR / 3 => destroy::<swapchain::Swapchain>,
        PFN_vkGetSwapchainImagesKHR / 4 => swapchain::images,
        PFN_vkAcquireNextImageKHR / 6 => swapchain::acquire,
        PFN_vkAcquireNextImage2KHR / 3 => swapchain::acquire2,
        PFN_vkQueuePresentKHR / 2 => swapchain::present,
        PFN_vkGetDeviceGroupPresentCapabilitiesKHR / 2 => surface::group_capabilities,
        PFN_vkGetDeviceGroupSurfacePresentModesKHR / 3 => surface::group_present_modes,
    }
    Device(0) {
        PFN_vkGetDeviceProcAddr / 2 => for_device,
        PFN_vkDestroyDevice / 2 => device_lifetime::destroy,
        PFN_vkGetDeviceQueue / 4 => device::queue,
        PFN_vkDeviceWaitIdle / 1 => queue::wait_for_device,
        PFN_vkQueueSubmit / 4 => queue::submit,
        PFN_vkQueueWaitIdle / 1 => queue::wait_idle,
        PFN_vkQueueBindSparse / 4 => queue::bind_sparse,

        PFN_vkAllocateMemory / 4 => memory::allocate,
        PFN_vkFreeMemory / 3 => destroy::<memory::DeviceMemory>,
        PFN_vkMapMemory / 6 => memory::map,
        PFN_vkUnmapMemory / 2 => memory::unmap,
        PFN_vkFlushMappedMemoryRanges / 3 => memory::make_coherent,
        PFN_vkInvalidateMappedMemoryRanges / 3 => memory::make_coherent,
        PFN_vkGetDeviceMemoryCommitment / 3 => memory::commitment,
        PFN_vkCreateBuffer / 4 => buffer::create,
        PFN_vkDestroyBuffer / 3 => destroy::<buffer::Buffer>,
        PFN_vkGetBufferMemoryRequirements / 3 => buffer::requirements,
        PFN_vkBindBufferMemory / 4 => buffer::bind,
        PFN_vkCreateBufferView / 4 => view::create_buffer_view,
        PFN_vkDestroyBufferView / 3 => destroy::<view::BufferView>,

        PFN_vkCreateImage / 4 => image::create,
        PFN_vkDestroyImage / 3 => destroy::<image::Image>,
        PFN_vkGetImageMemoryRequirements / 3 => image::requirements,
        PFN_vkGetImageSparseMemoryRequirements / 4 => sparse::requirements,
        PFN_vkBindImageMemory / 4 => image_binding::bind,
        PFN_vkGetImageSubresourceLayout / 4 => image::subresource_layout,
        PFN_vkCreateImageView / 4 => view::create_image_view,
        PFN_vkDestroyImageView / 3 => destroy::<view::ImageView>,
        PFN_vkCreateSampler / 4 => sampler::create,
        PFN_vkDestroySampler / 3 => destroy::<sampler::Sampler>,

        PFN_vkCreateFence / 4 => sync::create_fence,
        PFN_vkDestroyFence / 3 => destroy::<sync::Fence>,
        PFN_vkResetFences / 3 => sync::reset_fences,
        PFN_vkGetFenceStatus / 2 => sync::fence_status,
        PFN_vkWaitForFences / 5 => sync::wait_for_fences,
        PFN_vkCreateSemaphore / 4 => sync::create_semaphore,
        PFN_vkDestroySemaphore / 3 => destroy::<sync::Semaphore>,
        PFN_vkCreateEvent / 4 => sync::create_event,
        PFN_vkDestroyEvent / 3 => destroy::<sync::Event>,
        PFN_vkGetEventStatus / 2 => sync::event_status,
        PFN_vkSetEvent / 2 => sync::set_event,
        PFN_vkResetEvent / 2 => sync::reset_event,
        PFN_vkCreateQueryPool / 4 => query::create,
        PFN_vkDestroyQueryPool / 3 => destroy::<query::QueryPool>,
        PFN_vkGetQueryPoolResults / 8 => query::results,

        PFN_vkCreateShaderModule / 4 => module::create,
        PFN_vkDestroyShaderModule / 3 => destroy::<module::ShaderModule>,
        PFN_vkCreatePipelineCache / 4 => cache::create,
        PFN_vkDestroyPipelineCache / 3 => destroy::<cache::PipelineCache>,
        PFN_vkGetPipelineCacheData / 4 => cache::data,
        PFN_vkMergePipelineCaches / 4 => cache::merge,
        PFN_vkCreateComputePipelines / 6 => pipeline::create::<vk::ComputePipelineCreateInfo>,
        PFN_vkDestroyPipeline / 3 => destroy::<pipeline::Pipeline>,
        PFN_vkCreatePipelineLayout / 4 => descriptor::create_pipeline_layout,
        PFN_vkDestroyPipelineLayout / 3 => destroy::<descriptor::PipelineLayout>,
        PFN_vkCreateDescriptorSetLayout / 4 => descriptor::create_set_layout,
        PFN_vkDestroyDescriptorSetLayout / 3 => destroy::<descriptor::DescriptorSetLayout>,
        PFN_vkCreateDescriptorPool / 4 => descriptor::pool::create,
        PFN_vkDestroyDescriptorPool / 3 => destroy::<descriptor::pool::DescriptorPool>,
        PFN_vkResetDescriptorPool / 3 => descriptor::pool::reset,
        PFN_vkAllocateDescriptorSets / 3 => descriptor::pool::allocate,
        PFN_vkFreeDescriptorSets / 4 => descriptor::pool::free,
        PFN_vkUpdateDescriptorSets / 5 => update::update_sets,

        PFN_vkCreateCommandPool / 4 => command::pool::create,
        PFN_vkDestroyCommandPool / 3 => destroy::<command::pool::CommandPool>,
        PFN_vkResetCommandPool / 3 => command::pool::reset,
        PFN_vkAllocateCommandBuffers / 3 => command::pool::allocate,
        PFN_vkFreeCommandBuffers / 4 => command::pool::free,
        PFN_vkBeginCommandBuffer / 2 => command::beginning::begin,
        PFN_vkEndCommandBuffer / 1 => command::end,
        PFN_vkResetCommandBuffer / 2 => command::reset,
        PFN_vkCmdExecuteCommands / 3 => command::execute_commands,
        PFN_vkCmdBindPipeline / 3 => command::bind_pipeline,
        PFN_vkCmdBindDescriptorSets / 8 => descriptors::bind_descriptor_sets,
        PFN_vkCmdPushConstants / 6 => descriptors::push_constants,
        PFN_vkCmdDispatch / 4 => dispatch::direct,
        PFN_vkCmdDispatchIndirect / 3 => dispatch::indirect,
        PFN_vkCmdCopyBuffer / 5 => buffers::copy_buffer,
        PFN_vkCmdUpdateBuffer / 5 => buffers::update_buffer,
        PFN_vkCmdFillBuffer / 5 => buffers::fill_buffer,
        PFN_vkCmdCopyImage / 7 => transfer::copy_image::<vk::ImageCopy>,
        PFN_vkCmdBlitImage / 8 => transfer::blit_image::<vk::ImageBlit>,
        PFN_vkCmdResolveImage / 7 => transfer::resolve_image::<vk::ImageResolve>,
        PFN_vkCmdCopyBufferToImage / 6 => transfer::copy_buffer_to_image::<vk::BufferImageCopy>,
        PFN_vkCmdCopyImageToBuffer / 6 => transfer::copy_image_to_buffer::<vk::BufferImageCopy>,
        PFN_vkCmdClearColorImage / 6 => transfer::clear_color,
        PFN_vkCmdClearDepthStencilImage / 6 => transfer::clear_depth_stencil,
        PFN_vkCmdSetEvent / 3 => barriers::set_event::<vk::PipelineStageFlags>,
        PFN_vkCmdResetEvent / 3 => barriers::reset_event::<vk::PipelineStageFlags>,
        PFN_vkCmdWaitEvents / 11 => barriers::wait_events,
        PFN_vkCmdPipelineBarrier / 10 => barriers::pipeline_barrier,
        PFN_vkCmdBeginQuery / 4 => queries::begin_query,
        PFN_vkCmdEndQuery / 3 => queries::end_query,
        PFN_vkCmdResetQueryPool / 4 => queries::reset_queries,
        PFN_vkCmdWriteTimestamp / 4 => queries::write_timestamp::<vk::PipelineStageFlags>,
        PFN_vkCmdCopyQueryPoolResults / 8 => queries::copy_query_results,

        PFN_vkCreateFramebuffer / 4 => render_pass::create_framebuffer,
        PFN_vkDestroyFramebuffer / 3 => destroy::<render_pass::Framebuffer>,
        PFN_vkCreateRenderPass / 4 => render_pass::create,
        PFN_vkDestroyRenderPass / 3 => destroy::<render_pass::RenderPass>,
        PFN_vkCreateGraphicsPipelines / 6 => pipeline::create::<vk::GraphicsPipelineCreateInfo>,
        PFN_vkGetRenderAreaGranularity / 3 => render_pass::granularity::<vk::RenderPass>,
        PFN_vkCmdClearAttachments / 5 => pass::clear_attachments,
        PFN_vkCmdBeginRenderPass / 3 => pass::begin_render_pass::<vk::SubpassContents>,
        PFN_vkCmdNextSubpass / 2 => pass::next_subpass,
        PFN_vkCmdEndRenderPass / 1 => pass::end_render_pass,
        PFN_vkCmdSetViewport / 4 => dynamic::viewports,
        PFN_vkCmdSetScissor / 4 => dynamic::scissors,
        PFN_vkCmdSetLineWidth / 2 => dynamic::line_width,
        PFN_vkCmdSetDepthBias / 4 => dynamic::depth_bias,
        PFN_vkCmdSetBlendConstants / 2 => dynamic::blend_constants,
        PFN_vkCmdSetDepthBounds / 3 => dynamic::depth_bounds,
        PFN_vkCmdSetStencilCompareMask / 3 => dynamic::stencil_compare_mask,
        PFN_vkCmdSetStencilWriteMask / 3 => dynamic::stencil_write_mask,
        PFN_vkCmdSetStencilReference / 3 => dynamic::stencil_reference,
        PFN_vkCmdBindIndexBuffer / 4 => draw::bind_index_buffer,
        PFN_vkCmdBindVertexBuffers / 5 => draw::bind_vertex_buffers,
        PFN_vkCmdDraw / 5 => draw::direct,
        PFN_vkCmdDrawIndexed / 6 => draw::indexed,
        PFN_vkCmdDrawIndirect / 5 => draw::indirect::<vk::DrawIndirectCommand>,
        PFN_vkCmdDrawIndexedIndirect / 5 => draw::indirect::<vk::DrawIndexedIndirectCommand>,
    }
    Device(1) {
        PFN_vkGetDeviceQueue2 / 3 => device::queue2,
    }
    Device(1; VK_KHR_bind_memory2) {
        PFN_vkBindBufferMemory2 / 3 => buffer::bind2,
        PFN_vkBindImageMemory2 / 3 => image_binding::bind2,
    }
    Device(1; VK_KHR_descriptor_update_template) {
        PFN_vkCreateDescriptorUpdateTemplate / 4 => update::create_template,
        PFN_vkDestroyDescriptorUpdateTemplate / 3 => destroy::<update::Template>,
        PFN_vkUpdateDescriptorSetWithTemplate / 4 => update::update_with_template,
    }
    Device(1; VK_KHR_device_group) {
        PFN_vkGetDeviceGroupPeerMemoryFeatures / 5 => memory::peer_features,
        PFN_vkCmdSetDeviceMask / 2 => command::set_device_mask,
        PFN_vkCmdDispatchBase / 7 => dispatch::with_base,
    }
    Device(1; VK_KHR_get_memory_requirements2) {
        PFN_vkGetBufferMemoryRequirements2 / 3 => buffer::requirements2,
        PFN_vkGetImageMemoryRequirements2 / 3 => image::requirements2,
        PFN_vkGetImageSparseMemoryRequirements2 / 4 => sparse::requirements2,
    }
    Device(1; VK_KHR_maintenance1) {
        PFN_vkTrimCommandPool / 3 => command::pool::trim,
    }
    Device(1; VK_KHR_maintenance3) {
        PFN_vkGetDescriptorSetLayoutSupport / 3 => descriptor::set_layout_support,
    }
    Device(1; VK_KHR_sampler_ycbcr_conversion) {
        PFN_vkCreateSamplerYcbcrConversion / 4 => ycbcr::create,
        PFN_vkDestroySamplerYcbcrConversion / 3 => destroy::<ycbcr::Conversion>,
    }
    Device(2; VK_EXT_host_query_reset) {
        PFN_vkResetQueryPool / 4 => query::reset,
    }
    Device(2; VK_KHR_buffer_device_address) {
        PFN_vkGetBufferDeviceAddress / 2 => buffer::device_address,
        PFN_vkGetBufferOpaqueCaptureAddress / 2 => memory::opaque_capture_address,
        PFN_vkGetDeviceMemoryOpaqueCaptureAddress / 2 => memory::opaque_capture_address,
    }
    Device(2; VK_KHR_create_renderpass2) {
        PFN_vkCreateRenderPass2 / 4 => render_pass::create2,
        PFN_vkCmdBeginRenderPass2 / 3 => pass::begin_render_pass::<&vk::SubpassBeginInfo>,
        PFN_vkCmdNextSubpass2 / 3 => pass::next_subpass2,
        PFN_vkCmdEndRenderPass2 / 2 => pass::end2,
    }
    Device(2; VK_KHR_draw_indirect_count) {
        PFN_vkCmdDrawIndirectCount / 7 => draw::indirect_count::<vk::DrawIndirectCommand>,
        PFN_vkCmdDrawIndexedIndirectCount / 7 => draw::indirect_count::<vk::DrawIndexedIndirectCommand>,
    }
    Device(2; VK_KHR_timeline_semaphore) {
        PFN_vkGetSemaphoreCounterValue / 3 => sync::semaphore_value,
        PFN_vkWaitSemaphores / 3 => sync::wait_for_semaphores,
        PFN_vkSignalSemaphore / 2 => sync::signal_semaphore,
    }
    Device(3; VK_EXT_extended_dynamic_state VK_EXT_shader_object) {
        PFN_vkCmdSetCullMode / 2 => dynamic::cull_mode,
        PFN_vkCmdSetFrontFace / 2 => dynamic::front_face,
        PFN_vkCmdSetPrimitiveTopology / 2 => dynamic::topology,
        PFN_vkCmdSetViewportWithCount / 3 => dynamic::viewports_with_count,
        PFN_vkCmdSetScissorWithCount / 3 => dynamic::scissors_with_count,
        PFN_vkCmdBindVertexBuffers2 / 7 => draw::bind_vertex_buffers2,
        PFN_vkCmdSetDepthTestEnable / 2 => dynamic::depth_test_enable,
        PFN_vkCmdSetDepthWriteEnable / 2 => dynamic::depth_write_enable,
        PFN_vkCmdSetDepthCompareOp / 2 => dynamic::depth_compare,
        PFN_vkCmdSetDepthBoundsTestEnable / 2 => dynamic::depth_bounds_test_enable,
        PFN_vkCmdSetStencilTestEnable / 2 => dynamic::stencil_test_enable,
        PFN_vkCmdSetStencilOp / 6 => dynamic::stencil_ops,
    }
    Device(3; VK_EXT_extended_dynamic_state2 VK_EXT_shader_object) {
        PFN_vkCmdSetRasterizerDiscardEnable / 2 => dynamic::rasterizer_discard_enable,
        PFN_vkCmdSetDepthBiasEnable / 2 => dynamic::depth_bias_enable,
        PFN_vkCmdSetPrimitiveRestartEnable / 2 => dynamic::primitive_restart,
    }
    Device(3; VK_EXT_private_data) {
        PFN_vkCreatePrivateDataSlot / 4 => private_data::create_slot,
        PFN_vkDestroyPrivateDataSlot / 3 => destroy::<private_data::PrivateDataSlot>,
        PFN_vkSetPrivateData / 5 => private_data::set,
        PFN_vkGetPrivateData / 5 => private_data::get,
    }
    Device(3; VK_KHR_copy_commands2) {
        PFN_vkCmdCopyBuffer2 / 2 => buffers::copy_buffer2,
        PFN_vkCmdCopyImage2 / 2 => transfer::copy_image2,
        PFN_vkCmdBlitImage2 / 2 => transfer::blit_image2,
        PFN_vkCmdResolveImage2 / 2 => transfer::resolve_image2,
        PFN_vkCmdCopyBufferToImage2 / 2 => transfer::copy_buffer_to_image2,
        PFN_vkCmdCopyImageToBuffer2 / 2 => transfer::copy_image_to_buffer2,
    }
    Device(3; VK_KHR_dynamic_rendering) {
        PFN_vkCmdBeginRendering / 2 => pass::begin_rendering,
        PFN_vkCmdEndRendering / 1 => pass::end,
    }
    Device(3; VK_KHR_maintenance4) {
        PFN_vkGetDeviceBufferMemoryRequirements / 3 => buffer::requirements_for_info,
        PFN_vkGetDeviceImageMemoryRequirements / 3 => image::requirements_for_info,
        PFN_vkGetDeviceImageSparseMemoryRequirements / 4 => sparse::requirements_for_info,
    }
    Device(3; VK_KHR_synchronization2) {
        PFN_vkQueueSubmit2 / 4 => queue::submit2,
        PFN_vkCmdSetEvent2 / 3 => barriers::set_event::<&vk::DependencyInfo>,
        PFN_vkCmdResetEvent2 / 3 => barriers::reset_event::<vk::PipelineStageFlags2>,
        PFN_vkCmdWaitEvents2 / 4 => barriers::wait_events2,
        PFN_vkCmdPipelineBarrier2 / 2 => barriers::pipeline_barrier2,
        PFN_vkCmdWriteTimestamp2 / 4 => queries::write_timestamp::<vk::PipelineStageFlags2>,
    }
    Device(4; VK_EXT_host_image_copy) {
        PFN_vkCopyMemoryToImage / 2 => host_copy::memory_to_image,
        PFN_vkCopyImageToMemory / 2 => host_copy::image_to_memory,
        PFN_vkCopyImageToImage / 2 => host_copy::image_to_image,
        PFN_vkTransitionImageLayout / 3 => host_copy::transition,
    }
    Device(4; VK_KHR_dynamic_rendering_local_read) {
        PFN_vkCmdSetRenderingAttachmentLocations / 2 => dynamic::color_locations,
        PFN_vkCmdSetRenderingInputAttachmentIndices / 2 => dynamic::input_indices,
    }
    Device(4; VK_KHR_line_rasterization VK_EXT_line_rasterization) {
        PFN_vkCmdSetLineStipple / 3 => dynamic::stipple,
    }
    Device(4; VK_KHR_maintenance5) {
        PFN_vkCmdBindIndexBuffer2 / 5 => draw::bind_index_buffer2,
        PFN_vkGetRenderingAreaGranularity / 3 => render_pass::granularity::<&vk::RenderingAreaInfo>,
        PFN_vkGetDeviceImageSubresourceLayout / 3 => image::subresource_layout_for_info,
    }
    Device(4; VK_KHR_maintenance5 VK_EXT_host_image_copy) {
        PFN_vkGetImageSubresourceLayout2 / 4 => image::subresource_layout2,
    }
    Device(4; VK_KHR_maintenance6) {
        PFN_vkCmdBindDescriptorSets2 / 2 => descriptors::bind_descriptor_sets2,
        PFN_vkCmdPushConstants2 / 2 => descriptors::push_constants2,
        PFN_vkCmdPushDescriptorSet2 / 2 => descriptors::push_descriptors2,
        PFN_vkCmdPushDescriptorSetWithTemplate2 / 2 => descriptors::push_descriptors_with_template2,
    }
    Device(4; VK_KHR_map_memory2) {
        PFN_vkMapMemory2 / 3 => memory::map2,
        PFN_vkUnmapMemory2 / 2 => memory::unmap2,
    }
    Device(4; VK_KHR_push_descriptor) {
        PFN_vkCmdPushDescriptorSet / 6 => descriptors::push_descriptors,
        PFN_vkCmdPushDescriptorSetWithTemplate / 5 => descriptors::push_descriptors_with_template,
    }
    Device(VK_EXT_debug_utils) {
        PFN_vkSetDebugUtilsObjectNameEXT / 2 => debug_utils::name,
        PFN_vkSetDebugUtilsObjectTagEXT / 2 => debug_utils::tag,
        PFN_vkQueueBeginDebugUtilsLabelEXT / 2 => queue::begin_label,
        PFN_vkQueueInsertDebugUtilsLabelEXT / 2 => debug_utils::label::<vk::Queue>,
        PFN_vkQueueEndDebugUtilsLabelEXT / 1 => queue::end_label,
        PFN_vkCmdBeginDebugUtilsLabelEXT / 2 => command::labels::begin,
        PFN_vkCmdInsertDebugUtilsLabelEXT / 2 => debug_utils::label::<vk::CommandBuffer>,
        PFN_vkCmdEndDebugUtilsLabelEXT / 1 => command::labels::end,
    }
    Device(VK_EXT_device_fault) {
        PFN_vkGetDeviceFaultInfoEXT / 3 => device::fault,
    }
    Device(VK_EXT_extended_dynamic_state2 VK_EXT_shader_object) {
        PFN_vkCmdSetLogicOpEXT / 2 => dynamic::logic_op,
        PFN_vkCmdSetPatchControlPointsEXT / 2 => dynamic::patch_vertices,
    }
    Device(VK_EXT_extended_dynamic_state3 VK_EXT_shader_object) {
        PFN_vkCmdSetTessellationDomainOriginEXT / 2 => dynamic::domain_origin,
        PFN_vkCmdSetDepthClampEnableEXT / 2 => dynamic::depth_clamp_enable,
        PFN_vkCmdSetPolygonModeEXT / 2 => dynamic::polygon_mode,
        PFN_vkCmdSetRasterizationSamplesEXT / 2 => dynamic::samples,
        PFN_vkCmdSetSampleMaskEXT / 3 => dynamic::sample_mask,
        PFN_vkCmdSetAlphaToCoverageEnableEXT / 2 => dynamic::alpha_to_coverage_enable,
        PFN_vkCmdSetAlphaToOneEnableEXT / 2 => dynamic::alpha_to_one_enable,
        PFN_vkCmdSetLogicOpEnableEXT / 2 => dynamic::logic_op_enable,
        PFN_vkCmdSetColorBlendEnableEXT / 4 => dynamic::blend_enables,
        PFN_vkCmdSetColorBlendEquationEXT / 4 => dynamic::blend_equations,
        PFN_vkCmdSetColorWriteMaskEXT / 4 => dynamic::color_write_masks,
        PFN_vkCmdSetRasterizationStreamEXT / 2 => dynamic::rasterization_stream,
        PFN_vkCmdSetDepthClipEnableEXT / 2 => dynamic::depth_clip_enable,
        PFN_vkCmdSetSampleLocationsEnableEXT / 2 => dynamic::sample_locations_enable,
        PFN_vkCmdSetColorBlendAdvancedEXT / 4 => dynamic::advanced_blends,
        PFN_vkCmdSetProvokingVertexModeEXT / 2 => dynamic::provoking_vertex,
        PFN_vkCmdSetLineRasterizationModeEXT / 2 => dynamic::line_mode,
        PFN_vkCmdSetLineStippleEnableEXT / 2 => dynamic::stipple_enable,
        PFN_vkCmdSetDepthClipNegativeOneToOneEXT / 2 => dynamic::near_is_negative_one,
        PFN_vkCmdSetConservativeRasterizationModeEXT / 2,
        PFN_vkCmdSetExtraPrimitiveOverestimationSizeEXT / 2,
        PFN_vkCmdSetCoverageModulationModeNV / 2,
        PFN_vkCmdSetCoverageModulationTableEnableNV / 2,
        PFN_vkCmdSetCoverageModulationTableNV / 3,
        PFN_vkCmdSetCoverageReductionModeNV / 2,
        PFN_vkCmdSetCoverageToColorEnableNV / 2,
        PFN_vkCmdSetCoverageToColorLocationNV / 2,
        PFN_vkCmdSetRepresentativeFragmentTestEnableNV / 2,
        PFN_vkCmdSetShadingRateImageEnableNV / 2,
        PFN_vkCmdSetViewportSwizzleNV / 4,
        PFN_vkCmdSetViewportWScalingEnableNV / 2,
    }
    Device(VK_EXT_shader_object) {
        PFN_vkCreateShadersEXT / 5 => shader_object::create,
        PFN_vkDestroyShaderEXT / 3 => destroy::<shader_object::ShaderObject>,
        PFN_vkGetShaderBinaryDataEXT / 4 => shader_object::binary_data,
        PFN_vkCmdBindShadersEXT / 4 => command::bind_shaders,
    }
    Device(VK_EXT_attachment_feedback_loop_dynamic_state) {
        PFN_vkCmdSetAttachmentFeedbackLoopEnableEXT / 2 => dynamic::feedback_loop_enable,
    }
    Device(VK_EXT_color_write_enable) {
        PFN_vkCmdSetColorWriteEnableEXT / 3 => dynamic::color_write_enables,
    }
    Device(VK_EXT_depth_bias_control) {
        PFN_vkCmdSetDepthBias2EXT / 2 => dynamic::depth_bias2,
    }
    PhysicalDevice(VK_EXT_sample_locations) {
        PFN_vkGetPhysicalDeviceMultisamplePropertiesEXT / 3 => physical::multisample_properties,
    }
    Device(VK_EXT_sample_locations) {
        PFN_vkCmdSetSampleLocationsEXT / 2 => dynamic::sample_locations,
    }
    Device(VK_EXT_vertex_input_dynamic_state VK_EXT_shader_object) {
        PFN_vkCmdSetVertexInputEXT / 5 => dynamic::vertex_input,
    }
    Device(VK_EXT_conditional_rendering) {
        PFN_vkCmdBeginConditionalRenderingEXT / 2 => condition::begin,
        PFN_vkCmdEndConditionalRenderingEXT / 1 => condition::end,
    }
    Device(VK_EXT_transform_feedback) {
        PFN_vkCmdBindTransformFeedbackBuffersEXT / 6 => feedback::bind_buffers,
        PFN_vkCmdBeginTransformFeedbackEXT / 5 => feedback::begin,
        PFN_vkCmdEndTransformFeedbackEXT / 5 => feedback::end,
        PFN_vkCmdBeginQueryIndexedEXT / 5 => queries::begin_stream_query,
        PFN_vkCmdEndQueryIndexedEXT / 4 => queries::end_stream_query,
        PFN_vkCmdDrawIndirectByteCountEXT / 7 => draw::indirect_byte_count,
    }
    Device(VK_KHR_acceleration_structure) {
        PFN_vkCreateAccelerationStructureKHR / 4 => acceleration_structure::create,
        PFN_vkDestroyAccelerationStructureKHR / 3 => destroy::<AccelerationStructure>,
        PFN_vkGetAccelerationStructureDeviceAddressKHR / 2 => acceleration_structure::device_address,
        PFN_vkGetAccelerationStructureBuildSizesKHR / 5 => acceleration_structure::build_sizes,
        PFN_vkGetDeviceAccelerationStructureCompatibilityKHR / 3 => acceleration_structure::compatibility,
        PFN_vkCmdBuildAccelerationStructuresKHR / 4 => rays::build,
        PFN_vkCmdBuildAccelerationStructuresIndirectKHR / 6 => rays::build_indirect,
        PFN_vkCmdCopyAccelerationStructureKHR / 2 => rays::copy,
        PFN_vkCmdCopyAccelerationStructureToMemoryKHR / 2 => rays::serialize,
        PFN_vkCmdCopyMemoryToAccelerationStructureKHR / 2 => rays::deserialize,
        PFN_vkCmdWriteAccelerationStructuresPropertiesKHR / 6 => rays::write_properties,
        PFN_vkBuildAccelerationStructuresKHR / 5,
        PFN_vkCopyAccelerationStructureKHR / 3,
        PFN_vkCopyAccelerationStructureToMemoryKHR / 3,
        PFN_vkCopyMemoryToAccelerationStructureKHR / 3,
        PFN_vkWriteAccelerationStructuresPropertiesKHR / 7,
    }
    Device(VK_KHR_deferred_host_operations) {
        PFN_vkCreateDeferredOperationKHR / 3 => deferred::create,
        PFN_vkDestroyDeferredOperationKHR / 3 => destroy::<deferred::DeferredOperation>,
        PFN_vkGetDeferredOperationMaxConcurrencyKHR / 2 => deferred::max_concurrency,
        PFN_vkGetDeferredOperationResultKHR / 2 => deferred::finished,
        PFN_vkDeferredOperationJoinKHR / 2 => deferred::finished,
    }
    Device(VK_KHR_ray_tracing_pipeline) {
        PFN_vkCreateRayTracingPipelinesKHR / 7 => ray_tracing::create,
        PFN_vkGetRayTracingShaderGroupHandlesKHR / 6 => ray_tracing::group_handles,
        PFN_vkGetRayTracingShaderGroupStackSizeKHR / 4 => ray_tracing::group_stack_size,
        PFN_vkGetRayTracingCaptureReplayShaderGroupHandlesKHR / 6,
        PFN_vkCmdSetRayTracingPipelineStackSizeKHR / 2 => rays::set_stack_size,
        PFN_vkCmdTraceRaysKHR / 8 => rays::trace,
        PFN_vkCmdTraceRaysIndirectKHR / 6 => rays::trace_indirect,
    }
    Device(VK_KHR_ray_tracing_maintenance1) {
        PFN_vkCmdTraceRaysIndirect2KHR / 2 => rays::trace_indirect2,
    }
    Device(VK_KHR_pipeline_executable_properties) {
        PFN_vkGetPipelineExecutablePropertiesKHR / 4 => executable_queries::properties,
        PFN_vkGetPipelineExecutableStatisticsKHR / 4 => executable_queries::statistics,
        PFN_vkGetPipelineExecutableInternalRepresentationsKHR / 4 => executable_queries::representations,
    }
    PhysicalDevice(VK_KHR_calibrated_timestamps VK_EXT_calibrated_timestamps) {
        PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR / 3 => timestamps::domains,
    }
    Device(VK_KHR_calibrated_timestamps VK_EXT_calibrated_timestamps) {
        PFN_vkGetCalibratedTimestampsKHR / 5 => timestamps::read,
    }
    Device(VK_KHR_maintenance10) {
        PFN_vkCmdEndRendering2KHR / 2 => pass::end_rendering2,
    }
    Device(VK_KHR_swapchain_maintenance1 VK_EXT_swapchain_maintenance1) {
        PFN_vkReleaseSwapchainImagesKHR / 2 => swapchain::release,
    }
    Device(VK_EXT_descriptor_buffer) {
        PFN_vkGetDescriptorSetLayoutSizeEXT / 3 => descriptor::set_layout_size,
        PFN_vkGetDescriptorSetLayoutBindingOffsetEXT / 4 => descriptor::binding_offset,
        PFN_vkGetDescriptorEXT / 4 => host_writes::for_buffer,
        PFN_vkCmdBindDescriptorBuffersEXT / 3 => descriptor_memory::bind_buffers,
        PFN_vkCmdSetDescriptorBufferOffsetsEXT / 7 => descriptor_memory::set_buffer_offsets,
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplersEXT / 4 => descriptor_memory::bind_embedded_samplers,
        PFN_vkCmdSetDescriptorBufferOffsets2EXT / 2 => descriptor_memory::set_buffer_offsets2,
        PFN_vkCmdBindDescriptorBufferEmbeddedSamplers2EXT / 2 => descriptor_memory::bind_embedded_samplers2,
        PFN_vkGetBufferOpaqueCaptureDescriptorDataEXT / 3,
        PFN_vkGetImageOpaqueCaptureDescriptorDataEXT / 3,
        PFN_vkGetImageViewOpaqueCaptureDescriptorDataEXT / 3,
        PFN_vkGetSamplerOpaqueCaptureDescriptorDataEXT / 3,
        PFN_vkGetAccelerationStructureOpaqueCaptureDescriptorDataEXT / 3,
    }
    PhysicalDevice(VK_EXT_descriptor_heap) {
        PFN_vkGetPhysicalDeviceDescriptorSizeEXT / 2 => host_writes::size_in_heap,
    }
    Device(VK_EXT_descriptor_heap) {
        PFN_vkWriteResourceDescriptorsEXT / 4 => host_writes::for_resource_heap,
        PFN_vkWriteSamplerDescriptorsEXT / 4 => host_writes::for_sampler_heap,
        PFN_vkRegisterCustomBorderColorEXT / 4 => host_writes::register_border_color,
        PFN_vkUnregisterCustomBorderColorEXT / 2 => host_writes::unregister_border_color,
        PFN_vkCmdBindResourceHeapEXT / 2 => descriptor_memory::bind_resource_heap,
        PFN_vkCmdBindSamplerHeapEXT / 2 => descriptor_memory::bind_sampler_heap,
        PFN_vkCmdPushDataEXT / 2 => descriptor_memory::push_data,
        PFN_vkGetImageOpaqueCaptureDataEXT / 4,
    }
    Device(VK_EXT_device_generated_commands) {
        PFN_vkCreateIndirectCommandsLayoutEXT / 4 => generated_commands::create_layout,
        PFN_vkDestroyIndirectCommandsLayoutEXT / 3 => destroy::<generated_commands::CommandsLayout>,
        PFN_vkCreateIndirectExecutionSetEXT / 4 => generated_commands::create_set,
        PFN_vkDestroyIndirectExecutionSetEXT / 3 => destroy::<generated_commands::ExecutionSet>,
        PFN_vkUpdateIndirectExecutionSetPipelineEXT / 4 => generated_commands::update_pipelines,
        PFN_vkUpdateIndirectExecutionSetShaderEXT / 4 => generated_commands::update_shaders,
        PFN_vkGetGeneratedCommandsMemoryRequirementsEXT / 3 => generated_commands::requirements,
        PFN_vkCmdPreprocessGeneratedCommandsEXT / 3 => generated::preprocess,
        PFN_vkCmdExecuteGeneratedCommandsEXT / 3 => generated::execute,
    }
    Device(VK_KHR_copy_memory_indirect) {
        PFN_vkCmdCopyMemoryIndirectKHR / 2 => generated::copy_memory,
        PFN_vkCmdCopyMemoryToImageIndirectKHR / 2 => generated::copy_memory_to_image,
    }
    Device(VK_EXT_external_memory_host) {
        PFN_vkGetMemoryHostPointerPropertiesEXT / 4 => memory::host_pointer_properties,
    }
    Device(VK_KHR_external_memory_fd) {
        PFN_vkGetMemoryFdKHR / 3 => memory::export,
        PFN_vkGetMemoryFdPropertiesKHR / 4 => memory::file_properties,
    }
    Device(VK_KHR_external_fence_fd) {
        PFN_vkGetFenceFdKHR / 3 => sync::export_fence,
        PFN_vkImportFenceFdKHR / 2 => sync::import_fence,
    }
    Device(VK_KHR_external_semaphore_fd) {
        PFN_vkGetSemaphoreFdKHR / 3 => sync::export_semaphore,
        PFN_vkImportSemaphoreFdKHR / 2 => sync::import_semaphore,
    }
    Device(VK_EXT_mesh_shader) {
        PFN_vkCmdDrawMeshTasksEXT / 4 => draw::meshes,
        PFN_vkCmdDrawMeshTasksIndirectEXT / 5 => draw::indirect::<vk::DrawMeshTasksIndirectCommandEXT>,
        PFN_vkCmdDrawMeshTasksIndirectCountEXT / 7 => draw::indirect_count::<vk::DrawMeshTasksIndirectCommandEXT>,
    }
    Device(VK_EXT_multi_draw) {
        PFN_vkCmdDrawMultiEXT / 6 => draw::multi,
        PFN_vkCmdDrawMultiIndexedEXT / 7 => draw::multi_indexed,
    }
    Device(VK_EXT_pageable_device_local_memory) {
        PFN_vkSetDeviceMemoryPriorityEXT / 3 => memory::set_priority,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::CStr;

    #[test]
    fn an_alias_needs_its_own_vendor_and_extension() {
        for (name, extension) in [
            ("vkResetQueryPoolEXT", "VK_EXT_host_query_reset"),
            ("vkCmdSetLineStippleKHR", "VK_KHR_line_rasterization"),
            ("vkCmdSetLineStippleEXT", "VK_EXT_line_rasterization"),
            ("vkGetCalibratedTimestampsKHR", "VK_KHR_calibrated_timestamps"),
            ("vkGetCalibratedTimestampsEXT", "VK_EXT_calibrated_timestamps"),
        ] {
            let alias = find(name).unwrap();
            assert_eq!((alias.core, alias.providers().next()), (None, Some(extension)));
        }
        for name in [
            "vkResetQueryPoolKHR",
            "vkCreateBufferKHR",
            "vkQueuePresentEXT",
            "vkCmdPushDescriptorSetKHRKHR",
            "",
            "vké€",
        ] {
            assert!(find(name).is_none(), "{name}");
        }
    }

    #[test]
    fn every_core_command_exists() {
        let load = |name: &CStr| {
            let function = find(name.to_str().unwrap()).and_then(|command| command.function);
            function.unwrap_or_else(|| panic!("{name:?} is missing")) as *const std::ffi::c_void
        };
        ash::EntryFnV1_0::load(load);
        ash::EntryFnV1_1::load(load);
        ash::InstanceFnV1_0::load(load);
        ash::InstanceFnV1_1::load(load);
        ash::InstanceFnV1_3::load(load);
        ash::DeviceFnV1_0::load(load);
        ash::DeviceFnV1_1::load(load);
        ash::DeviceFnV1_2::load(load);
        ash::DeviceFnV1_3::load(load);
    }
}
