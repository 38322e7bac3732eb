//! What an instance was created with. Its physical device and its devices keep this, and not the `VkInstance` itself.

use crate::ffi::HostAllocator;
use crate::messages::Messengers;
use std::path::PathBuf;
use std::sync::Arc;
use tachylite_runtime::Settings;

pub struct InstanceConfig {
    pub settings: Settings,
    /// `TACHYLITE_DUMP`: where to save shader modules.
    pub dump_folder: Option<PathBuf>,
    pub messengers: Arc<Messengers>,
    pub allocator: HostAllocator,
    /// The minor version of Vulkan that the application asked for.
    pub minor_version: u32,
    pub extensions: Vec<&'static str>,
}
