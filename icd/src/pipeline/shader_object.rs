//! `VkShaderEXT`: one stage of a pipeline, with no state. Draws link their shaders anyway, so it makes no difference
//! whether the application asks for that here.
//!
//! A binary is the data of a pipeline cache that holds only this shader, and is checked in the same way.

use super::creation::in_parallel;
use super::stage::{PipelineBuilder, variants};
use crate::Result;
use crate::descriptor::PipelineLayout;
use crate::device::Device;
use crate::ffi::{self, FromRaw, HostAllocator, Object, OutHandle, no_memory, object};
use crate::physical_device::build_uuid::shader_binary_uuid;
use crate::physical_device::stages::compiler_stage;
use crate::vk;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use tachylite::PreparedShader;
use tachylite::ir::Stage;
use tachylite_runtime::fallible::headroom;
use tachylite_runtime::raster::GraphicsShader;
use tachylite_runtime::{CodeCache, Compiler, PipelineName, Variants};

pub struct ShaderObject {
    pub kind: ShaderKind,
    name: PipelineName,
    /// The pieces of its binary, once that has been asked for.
    binary: OnceLock<Vec<Arc<[u8]>>>,
}
object!(ShaderObject, vk::ShaderEXT);

#[derive(Clone)]
pub enum ShaderKind {
    Compute(Arc<Variants>),
    Graphics(Arc<GraphicsShader>),
}

/// Sets the name that messages use for a shader object. An empty name selects the handle, in hexadecimal.
pub unsafe fn set_name(handle: vk::ShaderEXT, name: &str) {
    // SAFETY: the shader is live.
    unsafe { ShaderObject::get(handle) }.name.set(super::object::display_name(handle, name));
}

/// A compiler that keeps its results for a shader of `stage` in a binary.
fn binary_compiler(device: &Device, entries: &Arc<CodeCache>, stage: Stage) -> Compiler {
    let settings = &device.context.instance.settings;
    Compiler::from(settings).with_cache(entries.clone(), &shader_binary_uuid(settings)).keyed_by(stage)
}

impl ShaderObject {
    unsafe fn new(device: &Device, info: &vk::ShaderCreateInfoEXT) -> Result<Self> {
        let stage = compiler_stage(info.stage).filter(|stage| !stage.is_ray_tracing()).ok_or_else(|| {
            device.context.messengers.fail(format_args!("a shader object cannot have stage {:#x}", info.stage.bits()))
        })?;
        // SAFETY: the create info is valid.
        let (shader, compiler) = unsafe {
            match info.code_type {
                vk::ShaderCodeTypeEXT::BINARY => load(device, info, stage),
                _ => translate(device, info, stage),
            }
        }?;
        let name = compiler.pipeline().clone();
        let kind = match stage {
            Stage::Compute => ShaderKind::Compute(variants(device, shader, compiler)?),
            _ => ShaderKind::Graphics(GraphicsShader::new(shader, compiler)),
        };
        Ok(Self { kind, name, binary: OnceLock::new() })
    }

    /// A compute shader's binary has its machine code too. That of a graphics shader depends on each draw's state.
    fn serialize(&self, device: &Device) -> Result<Vec<Arc<[u8]>>> {
        let shader = match &self.kind {
            ShaderKind::Compute(variants) => variants.prepared(),
            ShaderKind::Graphics(shader) => shader.prepared(),
        };
        let entries = Arc::default();
        let compiler = binary_compiler(device, &entries, shader.stage()).sized_for(shader);
        let claim = compiler.claim_memory().map_err(no_memory)?;
        let copy = compiler.cached(|| Result::Ok(shader.clone()))?;
        drop(claim);
        if shader.stage() == Stage::Compute {
            variants(device, copy, compiler)?;
        }
        entries.entries().map_err(no_memory)
    }
}

unsafe fn translate(
    device: &Device,
    info: &vk::ShaderCreateInfoEXT,
    stage: Stage,
) -> Result<(PreparedShader, Compiler)> {
    let module = vk::ShaderModuleCreateInfo {
        next: info.next,
        code_size: info.code_size,
        code: info.code.cast(),
        ..Default::default()
    };
    let as_stage = vk::PipelineShaderStageCreateInfo {
        next: (&raw const module).cast(),
        stage: info.stage,
        name: info.name,
        specialization_info: info.specialization_info,
        ..Default::default()
    };
    let mut flags = vk::PipelineCreateFlags2::empty();
    flags.set(
        vk::PipelineCreateFlags2::DESCRIPTOR_HEAP_EXT,
        info.flags.contains(vk::ShaderCreateFlagsEXT::DESCRIPTOR_HEAP),
    );
    // SAFETY: the set layouts are live, and the stage's pointers and chain are those of the valid create info.
    let bound = unsafe {
        let layout = PipelineLayout::new(device, ffi::slice(info.set_layouts, info.set_layout_count))?;
        PipelineBuilder::new(device, None, Some(&layout), flags)?.bind(&as_stage, stage)
    }?;
    Ok((bound.shader, bound.compiler))
}

unsafe fn load(device: &Device, info: &vk::ShaderCreateInfoEXT, stage: Stage) -> Result<(PreparedShader, Compiler)> {
    // SAFETY: the application passes so many bytes, and Vulkan requires them to have come from `binary_data`.
    let entries = unsafe { CodeCache::from_whole_data(ffi::bytes(info.code, info.code_size)) }.map_err(no_memory)?;
    let entries = Arc::new(entries.ok_or(vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT)?);
    let compiler = binary_compiler(device, &entries, stage);
    let shader = compiler.cached(|| Err(vk::Result::INCOMPATIBLE_SHADER_BINARY_EXT))?;
    // The key does not cover the shader, and so cannot tell apart the kernels of the shaders that it is drawn with.
    let compiler = if stage == Stage::Compute { compiler } else { Compiler::from(&device.context.instance.settings) };
    let compiler = compiler.sized_for(&shader);
    Ok((shader, compiler))
}

pub unsafe fn create(
    device: &Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT,
    allocator: HostAllocator,
    out: *mut vk::ShaderEXT,
) -> Result {
    // SAFETY: there are `count` valid create infos, and room for as many handles.
    unsafe {
        let (handles, infos) = (ffi::null_handles(out, count), ffi::slice(infos, count));
        headroom().map_err(no_memory)?;
        let shaders = in_parallel(device, ("pCreateInfos", infos), |info| ShaderObject::new(device, info))?;
        shaders.into_iter().zip(handles).try_for_each(|(shader, handle)| {
            headroom().map_err(no_memory)?;
            device.create(allocator, OutHandle::from_raw(&raw mut *handle), shader?)?;
            set_name(*handle, "");
            Ok(())
        })
    }
}

pub unsafe fn binary_data(device: &Device, shader: &ShaderObject, size: &mut usize, out: *mut c_void) -> Result {
    let pieces = match shader.binary.get() {
        Some(pieces) => pieces,
        None => {
            let pieces = shader.serialize(device)?;
            shader.binary.get_or_init(|| pieces)
        }
    };
    let needed = pieces.iter().map(|piece| piece.len()).sum();
    if !out.is_null() {
        if *size < needed {
            *size = 0;
            return Err(vk::Result::INCOMPLETE);
        }
        // SAFETY: the application gave us at least `needed` bytes.
        pieces.iter().fold(out.cast::<u8>(), |to, piece| unsafe {
            to.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
            to.add(piece.len())
        });
    }
    *size = needed;
    Ok(())
}
