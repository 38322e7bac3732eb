//! `VkDevice`: creation, its one queue, and the state that its objects share.

use crate::Result;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, Owned, object};
use crate::image::view::BlockViews;
use crate::instance::{self, InstanceContext};
use crate::messenger::Messengers;
use crate::physical_device::{PhysicalDevice, offer};
use crate::queue::{self, Queue};
use crate::sync::Monitor;
use ash::vk;
use std::ffi::CStr;
use std::sync::{Arc, OnceLock};
use tachylite::spirv::Capabilities;
use tachylite_runtime::{AddressSpace, Workers};

/// What a device shares with its objects and its queue's thread.
pub struct DeviceContext {
    pub instance: Arc<InstanceContext>,
    pub messengers: Arc<Messengers>,
    pub monitor: Monitor,
    pub address_space: AddressSpace,
    pub block_views: BlockViews,
    workers: OnceLock<Arc<Workers>>,
}

impl DeviceContext {
    /// The device's share of the worker threads. The first call starts them, which creating a device need not wait for.
    pub fn workers(&self) -> &Arc<Workers> {
        self.workers.get_or_init(|| Workers::shared(self.instance.settings.threads))
    }
}

pub struct Device {
    pub context: Arc<DeviceContext>,
    pub capabilities: Capabilities,
    pub allocator: HostAllocator,
    extensions: Vec<&'static CStr>,
    queue: Owned<Queue>,
}
object!(Device, vk::Device, DEVICE);

impl Device {
    /// Creates an object, with the device's allocator if it was given none.
    pub fn create<T: Object>(&self, allocator: HostAllocator, out: OutHandle<T::Handle>, value: T) -> Result {
        out.create(allocator.or(self.allocator), value)
    }

    pub fn queue(&self) -> &Queue {
        // SAFETY: the device owns its queue.
        unsafe { Queue::get(self.queue.handle()) }
    }

    /// Whether the device or its instance was created with `extension`.
    pub fn enables(&self, extension: &CStr) -> bool {
        self.extensions.contains(&extension) || self.context.instance.extensions.contains(&extension)
    }

    /// The minor version of Vulkan that the application asked for.
    pub fn minor_version(&self) -> u32 {
        self.context.instance.minor_version
    }
}

pub unsafe fn create(
    physical: &PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Device>,
) -> Result {
    let messengers = &physical.instance.messengers;
    // SAFETY: the structure's pointers are valid.
    let extensions = unsafe {
        offer::check_features(messengers, info.p_next)?;
        if let Some(&features) = info.p_enabled_features.as_ref() {
            let features = vk::PhysicalDeviceFeatures2::default().features(features);
            offer::check_features(messengers, (&raw const features).cast())?;
        }
        let (names, count) = (info.pp_enabled_extension_names, info.enabled_extension_count);
        instance::enable_extensions(messengers, names, count, offer::extensions())?
    };
    let context = Arc::new(DeviceContext {
        instance: physical.instance.clone(),
        messengers: physical.instance.messengers.clone(),
        monitor: Monitor::new(physical.instance.messengers.clone()),
        address_space: AddressSpace::default(),
        block_views: BlockViews::default(),
        workers: OnceLock::new(),
    });
    let allocator = allocator.or(physical.instance.allocator);
    let queue = Owned::new(allocator, Queue::start(context.clone())?)?;
    out.create(allocator, Device { context, capabilities: offer::capabilities(), allocator, extensions, queue })
}

pub unsafe fn destroy_device(device: vk::Device, _: HostAllocator) {
    // SAFETY: the application gives the handle up.
    unsafe { ffi::destroy::<Device>(device) }
}

/// The command that destroys a device's object of type `T`.
pub unsafe fn destroy<T: Object>(_: vk::Device, object: T::Handle, _: HostAllocator) {
    // SAFETY: the application gives the handle up.
    unsafe { ffi::destroy::<T>(object) }
}

pub fn queue(device: &Device, family: u32, index: u32, out: Out<vk::Queue>) {
    queue2(device, &vk::DeviceQueueInfo2::default().queue_family_index(family).queue_index(index), out);
}

pub fn queue2(device: &Device, info: &vk::DeviceQueueInfo2, out: Out<vk::Queue>) {
    let exists = info.flags.is_empty() && info.queue_family_index == 0 && info.queue_index == 0;
    out.write(if exists { device.queue.handle() } else { vk::Queue::null() });
}

pub fn wait_idle(device: &Device) -> Result {
    queue::wait_idle(device.queue())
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
