//! The UUIDs that keep compiled code from being used by a driver that would have compiled it otherwise.

use crate::vk;
use std::hash::Hash;
use tachylite_runtime::Settings;
use xxhash_rust::xxh3::Xxh3Default;

fn uuid_of(what: impl Hash) -> [u8; vk::UUID_SIZE] {
    let mut hasher = Xxh3Default::new();
    what.hash(&mut hasher);
    hasher.digest128().to_le_bytes()
}

/// A hash of the sources of the compiler, the runtime and the driver.
pub fn build_uuid() -> [u8; vk::UUID_SIZE] {
    uuid_of([tachylite::SOURCE_HASH, tachylite_runtime::SOURCE_HASH, env!("TACHYLITE_SOURCE_HASH")])
}

/// A shader object's binary has no SPIR-V to compile again, so its UUID covers the settings too.
pub fn shader_binary_uuid(settings: &Settings) -> [u8; vk::UUID_SIZE] {
    uuid_of((build_uuid(), settings.backend, settings.compiler_options(), settings.subgroup_size, settings.is_checked))
}
