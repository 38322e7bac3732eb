//! `VkDevice`: the state that its objects share, and the queries on it.

use crate::Result;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::instance_config::InstanceConfig;
use crate::messages::Messengers;
use crate::monitor::Monitor;
use crate::vk;
use std::sync::{Arc, OnceLock};
use tachylite::spirv::Capabilities;
use tachylite_runtime::{AddressSpace, Workers};

/// What a device shares with its objects and its queues' threads.
pub struct DeviceContext {
    pub instance: Arc<InstanceConfig>,
    pub extensions: Vec<&'static str>,
    pub messengers: Arc<Messengers>,
    pub monitor: Monitor,
    pub address_space: AddressSpace,
    workers: OnceLock<Arc<Workers>>,
}

impl DeviceContext {
    pub fn new(instance: &Arc<InstanceConfig>, extensions: Vec<&'static str>) -> Self {
        Self {
            instance: instance.clone(),
            extensions,
            messengers: instance.messengers.clone(),
            monitor: Monitor::new(instance.messengers.clone()),
            address_space: AddressSpace::default(),
            workers: OnceLock::new(),
        }
    }

    /// Whether descriptors may lie in memory that shaders can write.
    pub fn has_descriptor_memory(&self) -> bool {
        self.extensions.iter().any(|it| matches!(*it, "VK_EXT_descriptor_buffer" | "VK_EXT_descriptor_heap"))
    }

    /// The device's share of the worker threads. The first call starts them, which creating a device need not wait for.
    pub fn workers(&self) -> &Arc<Workers> {
        self.workers.get_or_init(|| Workers::shared(self.instance.settings.threads))
    }
}

pub struct Device {
    pub context: Arc<DeviceContext>,
    pub capabilities: Capabilities,
    pub allocator: HostAllocator,
    /// Its queues, each after its family and its index there. They live as long as it does.
    pub queues: Vec<([u32; 2], vk::Queue)>,
}
object!(Device, vk::Device, DEVICE);

impl Device {
    /// Creates an object, with the device's allocator if it was given none.
    pub fn create<T: Object>(&self, allocator: HostAllocator, out: OutHandle<T::Handle>, value: T) -> Result {
        out.create(allocator.or(self.allocator), value)
    }

    /// Whether the device or its instance was created with `extension`.
    pub fn enables(&self, extension: &str) -> bool {
        self.context.extensions.contains(&extension) || self.context.instance.extensions.contains(&extension)
    }

    /// The minor version of Vulkan that the application asked for.
    pub fn minor_version(&self) -> u32 {
        self.context.instance.minor_version
    }
}

/// The command that destroys a device's object of type `T`.
pub unsafe fn destroy<T: Object>(_: vk::Device, object: T::Handle, _: HostAllocator) {
    // SAFETY: the application gives the handle up.
    unsafe { ffi::destroy::<T>(object) }
}

pub fn queue(device: &Device, family: u32, index: u32, out: Out<vk::Queue>) {
    queue2(device, &vk::DeviceQueueInfo2 { queue_family_index: family, queue_index: index, ..Default::default() }, out);
}

pub fn queue2(device: &Device, info: &vk::DeviceQueueInfo2, out: Out<vk::Queue>) {
    let wanted = [info.queue_family_index, info.queue_index];
    let found = device.queues.iter().find(|&&(place, _)| place == wanted && info.flags.is_empty());
    out.write(found.map(|&(_, queue)| queue).unwrap_or_default());
}

/// `vkGetDeviceFaultInfoEXT`. It reports only a description of why the device was lost: no addresses and no vendor
/// data.
pub unsafe fn fault(
    device: &Device,
    counts: &mut vk::DeviceFaultCountsEXT,
    info: *mut vk::DeviceFaultInfoEXT,
) -> Result {
    (counts.address_info_count, counts.vendor_info_count, counts.vendor_binary_size) = (0, 0, 0);
    // SAFETY: the structure is null or valid.
    if let Some(info) = unsafe { info.as_mut() } {
        let cause = device.context.monitor.cancellation.cause().unwrap_or_default();
        info.description = ffi::fixed_string(&cause[..cause.floor_char_boundary(vk::MAX_DESCRIPTION_SIZE - 1)]);
    }
    Ok(())
}
