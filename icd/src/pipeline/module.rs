//! `VkShaderModule`. Creation only checks and indexes the SPIR-V. Translation needs the entry point and the
//! specialisation constants, so it waits for a pipeline.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, OutHandle, object};
use crate::vk;
use parking_lot::Mutex;
use std::io::{self, Write};
use std::path::Path;
use std::{fmt, fs};
use tachylite::spirv;
use tachylite_runtime::fallible::{room_for, try_collect};
use xxhash_rust::xxh3::xxh3_64;

/// An approximate upper bound on the memory of a [`spirv::Index`], for each word of the module.
const INDEX_BYTES_PER_WORD: usize = 12;

pub struct ShaderModule {
    pub words: Vec<u32>,
    pub index: spirv::Index,
    pub name: ModuleName,
}
object!(ShaderModule, vk::ShaderModule);

/// What messages call a module: the file that `TACHYLITE_DUMP` saves it in, and any name that the application gave it.
pub struct ModuleName {
    hash: u64,
    debug_name: Mutex<String>,
}

impl ModuleName {
    /// The name of the dump file. It is a hash of the code, and so stable between runs.
    pub fn file(&self) -> String {
        format!("{:016x}.spv", self.hash)
    }

    pub fn set_debug_name(&self, name: &str) {
        name.clone_into(&mut self.debug_name.lock());
    }
}

impl fmt::Display for ModuleName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "module {}", self.file())?;
        let debug_name = self.debug_name.lock();
        if debug_name.is_empty() { Ok(()) } else { write!(f, " ({debug_name:?})") }
    }
}

impl ShaderModule {
    pub unsafe fn new(device: &Device, info: &vk::ShaderModuleCreateInfo) -> Result<Self> {
        let (messengers, size) = (&device.context.messengers, info.code_size);
        // SAFETY: the application passes `size` bytes. They are read as bytes, since programs often forget to align
        // them.
        let bytes = unsafe { std::slice::from_raw_parts(ffi::required(info.code.cast_mut()).cast::<u8>(), size) };
        let name = ModuleName { hash: xxh3_64(bytes), debug_name: Mutex::default() };
        // Dump before checking, since an invalid module is the one most worth inspecting.
        if let Some(folder) = &device.context.instance.dump_folder
            && let Err(why) = dump(folder, &name.file(), bytes)
        {
            messengers.error(format_args!("cannot save {name} in {} (TACHYLITE_DUMP): {why}", folder.display()));
        }
        let fail = |cause: &dyn fmt::Display| messengers.fail(format_args!("{name}: {cause}"));
        let (whole, []) = bytes.as_chunks() else {
            return Err(fail(&format_args!("SPIR-V of {size} bytes ends inside a word, at word {}", size / 4)));
        };
        let words = try_collect(whole.iter().copied().map(u32::from_ne_bytes)).map_err(ffi::no_memory)?;
        spirv::check(&words, &device.capabilities).map_err(|error| fail(&error))?;
        room_for(INDEX_BYTES_PER_WORD * words.len()).map_err(ffi::no_memory)?;
        let index = spirv::Index::new(&words).map_err(|error| fail(&error))?;
        Ok(Self { words, index, name })
    }
}

/// Saves a module. The file is not truncated, since other threads and processes may be writing the same bytes to it.
fn dump(folder: &Path, file: &str, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::File::options().write(true).create(true).truncate(false).open(folder.join(file))?.write_all(bytes)
}

pub unsafe fn create(
    device: &Device,
    info: &vk::ShaderModuleCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::ShaderModule>,
) -> Result {
    // SAFETY: the create info is valid.
    device.create(allocator, out, unsafe { ShaderModule::new(device, info) }?)
}
