//! A small safe layer for running jobs on any Vulkan 1.3 driver.
//!
//! Open a [`Gpu`], make [`Buffer`]s, [`Image`]s and [`Pipeline`]s, record some [`Dispatch`]es as a [`CommandBatch`],
//! and run it. To draw, make the pipelines for a [`RenderTarget`] and record [`Draw`]s.
//!
//! Objects that do not suit each other cause a panic. Shaders and device addresses cannot be checked here, and are left
//! to the driver. Tachylite bounds their every access; loading any other driver takes `unsafe`, and vouches for them.

#![warn(missing_docs)]

mod batch;
mod buffer;
mod cache;
mod image;
mod mesh;
mod messages;
mod pipeline;
mod rays;
mod render_target;
mod structure;
mod texture;
pub mod tools;

pub use batch::{CommandBatch, Dispatch, Draw};
pub use buffer::Buffer;
pub use image::Image;
pub use mesh::{ReferenceHit, TriangleMesh};
pub use messages::Messages;
pub use pipeline::{ComputeOptions, Pipeline};
pub use rays::{RayOptions, ShaderRecord};
pub use render_target::RenderTarget;
pub use structure::{AccelerationStructure, Geometry, Instance};
pub use texture::Texture;

use ash::prelude::VkResult;
use ash::vk;
use std::cell::Cell;
use std::ffi::CStr;
use std::fmt;
use std::marker::PhantomData;

/// A Vulkan command failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    /// The command's name.
    pub command: &'static str,
    /// What it returned.
    pub code: vk::Result,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} returned VK_{:?}", self.command, self.code)
    }
}

impl std::error::Error for Error {}

fn check<T>(command: &'static str, result: VkResult<T>) -> Result<T, Error> {
    result.map_err(|code| Error { command, code })
}

/// What to enable on a [`Gpu`]. The default is nothing.
#[derive(Default)]
pub struct GpuOptions<'a> {
    /// Instance extensions.
    pub instance_extensions: &'a [&'a CStr],
    /// Device extensions.
    pub device_extensions: &'a [&'a CStr],
    /// Particular core features.
    pub core_features: vk::PhysicalDeviceFeatures,
    /// If set, enables every supported feature, both core and in these extension structures.
    pub features: Option<Vec<&'a mut dyn vk::ExtendsPhysicalDeviceFeatures2>>,
    /// Leaves `robustBufferAccess` off despite `features`, since it slows some drivers down.
    pub without_robustness: bool,
    /// Creates every queue of every family, and not only the one that this crate uses.
    pub with_all_queues: bool,
    /// Enables task and mesh shaders.
    pub with_mesh_shaders: bool,
}

/// The first device of a driver. It stays on one thread.
pub struct Gpu {
    device: ash::Device,
    physical: vk::PhysicalDevice,
    family: u32,
    cache: Cell<vk::PipelineCache>,
    shared_set: Cell<Option<(vk::DescriptorSetLayout, vk::DescriptorSet)>>,
    instance: OwnedInstance,
    _one_thread: PhantomData<*const ()>,
}

struct OwnedInstance {
    raw: ash::Instance,
    messengers: Vec<messages::DebugMessenger>,
    /// Keeps the library loaded.
    entry: ash::Entry,
}

impl Drop for OwnedInstance {
    fn drop(&mut self) {
        self.messengers.clear();
        // SAFETY: any device was destroyed first.
        unsafe { self.raw.destroy_instance(None) };
    }
}

impl Gpu {
    /// Creates an instance, and a device with all of its core features on.
    pub fn new(entry: &ash::Entry) -> Result<Self, Error> {
        Self::with_options(entry, GpuOptions { features: Some(Vec::new()), ..Default::default() })
    }

    /// Creates an instance and a device.
    pub fn with_options(entry: &ash::Entry, options: GpuOptions) -> Result<Self, Error> {
        let [of_instance, mut of_device] = [options.instance_extensions, options.device_extensions]
            .map(|names| Vec::from_iter(names.iter().map(|name| name.as_ptr())));
        let missing = |command| Error { command, code: vk::Result::ERROR_INITIALIZATION_FAILED };
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        // SAFETY: each call gets valid structures, and handles from the calls before it.
        unsafe {
            let info =
                vk::InstanceCreateInfo::default().application_info(&application).enabled_extension_names(&of_instance);
            let raw = check("vkCreateInstance", entry.create_instance(&info, None))?;
            let instance = OwnedInstance { raw, messengers: Vec::new(), entry: entry.clone() };
            let devices = check("vkEnumeratePhysicalDevices", instance.raw.enumerate_physical_devices())?;
            let physical = *devices.first().ok_or(missing("vkEnumeratePhysicalDevices"))?;
            let families = instance.raw.get_physical_device_queue_family_properties(physical);
            let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let family = family.ok_or(missing("vkGetPhysicalDeviceQueueFamilyProperties"))? as u32;

            let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
            let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
            let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
            let mut features = vk::PhysicalDeviceFeatures2::default()
                .features(options.core_features)
                .push_next(&mut v11)
                .push_next(&mut v12)
                .push_next(&mut v13);
            let mut meshes = vk::PhysicalDeviceMeshShaderFeaturesEXT::default().task_shader(true).mesh_shader(true);
            if options.with_mesh_shaders {
                of_device.push(ash::ext::mesh_shader::NAME.as_ptr());
                features = features.push_next(&mut meshes);
            }
            if let Some(further) = options.features {
                features = further.into_iter().fold(features, |chain, structure| chain.push_next(structure));
                instance.raw.get_physical_device_features2(physical, &mut features);
                features.features.robust_buffer_access &= u32::from(!options.without_robustness);
            }
            let priorities = vec![1.0; families.iter().map(|it| it.queue_count as usize).sum()];
            let request = |(family, count): (u32, u32)| {
                vk::DeviceQueueCreateInfo::default()
                    .queue_family_index(family)
                    .queue_priorities(&priorities[..count as usize])
            };
            let all = (0..).zip(families.iter().map(|it| it.queue_count));
            let queues = if options.with_all_queues { all.map(request).collect() } else { vec![request((family, 1))] };
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&of_device)
                .push_next(&mut features);
            let device = check("vkCreateDevice", instance.raw.create_device(physical, &info, None))?;
            Ok(Self {
                device,
                physical,
                family,
                cache: Cell::default(),
                shared_set: Cell::default(),
                instance,
                _one_thread: PhantomData,
            })
        }
    }

    /// Panics unless `owner`, the device of some object, is this one.
    #[track_caller]
    fn assert_owns(&self, owner: &Gpu) {
        assert!(std::ptr::eq(self, owner), "an object belongs to another device");
    }

    /// The instance, for calls that this crate does not wrap.
    pub fn instance(&self) -> &ash::Instance {
        &self.instance.raw
    }

    /// The physical device, for calls that this crate does not wrap.
    pub fn physical(&self) -> vk::PhysicalDevice {
        self.physical
    }

    /// The device, for calls that this crate does not wrap.
    pub fn device(&self) -> &ash::Device {
        &self.device
    }

    /// The device's properties.
    pub fn properties(&self) -> vk::PhysicalDeviceProperties {
        // SAFETY: the physical device is the instance's.
        unsafe { self.instance.raw.get_physical_device_properties(self.physical) }
    }

    /// The device's name.
    pub fn name(&self) -> String {
        self.properties().device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The names of the extensions that the device offers.
    pub fn extensions(&self) -> Result<Vec<String>, Error> {
        // SAFETY: the physical device is the instance's.
        let offered = unsafe { self.instance.raw.enumerate_device_extension_properties(self.physical) };
        let name =
            |it: &vk::ExtensionProperties| it.extension_name_as_c_str().unwrap_or_default().to_string_lossy().into();
        Ok(check("vkEnumerateDeviceExtensionProperties", offered)?.iter().map(name).collect())
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.stop_cache();
        // SAFETY: the device's objects borrowed it, so they are gone, and batches wait for their work.
        unsafe { self.device.destroy_device(None) };
    }
}
