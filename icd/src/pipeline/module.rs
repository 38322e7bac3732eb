//! Shader modules. They only hold their words: what a module means depends on its pipeline.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, Allocator, New, object};
use ash::vk;

pub struct ShaderModule {
    pub words: Vec<u32>,
}
object!(ShaderModule, vk::ShaderModule);

impl ShaderModule {
    pub unsafe fn new(device: &Device, info: &vk::ShaderModuleCreateInfo) -> Result<Self> {
        let messengers = &device.context.messengers;
        let (size, count) = (info.code_size, info.code_size / size_of::<u32>());
        if size != count * size_of::<u32>() {
            return Err(messengers.fail(format_args!("SPIR-V of {size} bytes ends inside a word, at word {count}")));
        }
        let mut words: Vec<u32> = ffi::try_vec(count)?;
        // SAFETY: the application passes `size` bytes, which fill the room that was reserved. They are copied as bytes,
        // since programs often forget to align them.
        unsafe {
            words.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(info.p_code.cast(), size);
            words.set_len(count);
        }
        tachylite::spirv::check(&words, &device.capabilities).map_err(|error| messengers.fail(error))?;
        Ok(Self { words })
    }
}

pub unsafe fn create(
    device: &Device,
    info: &vk::ShaderModuleCreateInfo,
    allocator: Allocator,
    out: New<vk::ShaderModule>,
) -> Result {
    // SAFETY: the create info is valid.
    device.create(allocator, out, unsafe { ShaderModule::new(device, info) }?)
}
