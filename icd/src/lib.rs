//! Tachylite's Vulkan driver.
//!
//! The Vulkan loader reaches it through the three `vk_icd*` functions, and Rust programs can skip the loader with
//! [`entry`]. Inside, `entry_points` lists every command, `ffi` turns C arguments into Rust values, and most other
//! modules implement one kind of object. `docs/architecture/runtime.md` gives their layers.
//!
//! An `unsafe fn` here that states no contract has Vulkan's: the *valid usage* rules of the command it serves.

#![warn(missing_docs)]

mod acceleration_structure;
mod buffer;
mod command;
mod debug_utils;
mod descriptor;
mod device;
mod device_lifetime;
mod dispatchable;
mod entry_points;
mod extensions;
mod ffi;
mod file_descriptors;
mod generated_commands;
mod graphics;
mod image;
mod image_binding;
mod inspection;
mod instance;
mod instance_config;
mod loader;
mod memory;
mod messages;
mod monitor;
mod physical_device;
mod pipeline;
mod presentation;
mod private_data;
mod query;
mod queue;
mod recording;
mod sparse_binding;
mod sync;
mod timestamps;
mod usage_log;
mod wsi;

pub use inspection::{Inspection, Statistic};
pub use loader::entry;
pub use physical_device::offer::capabilities;

use vulkanalia_sys as vk;

/// A command's outcome. Every code but `VK_SUCCESS` is an `Err`.
type Result<T = ()> = std::result::Result<T, vk::Result>;

/// The Vulkan version that the driver implements.
pub const API_VERSION: u32 = vk::make_version(1, 4, 335);

/// The manifest that tells the Vulkan loader about this driver. Its `library_path` is that of a checkout.
pub const MANIFEST: &str = include_str!("../tachylite_icd.json");
