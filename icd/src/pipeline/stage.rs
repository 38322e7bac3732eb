//! Compiles each shader stage of a pipeline as far as possible before a draw or a dispatch.
//!
//! To *bind* a stage is to translate it and lower it against the pipeline layout, or to fetch that result from the
//! pipeline cache. Compute and ray tracing stages then go on to machine code.

use super::cache::PipelineCache;
use super::executable_info::{Executable, InspectedShader};
use super::module::ShaderModule;
use super::out_of_memory_cause;
use crate::descriptor::{PipelineLayout, mappings};
use crate::device::Device;
use crate::ffi::{self, Object, no_memory};
use crate::physical_device::build_uuid::build_uuid;
use crate::vk::{self, PipelineCreateFlags2 as Flags};
use crate::{Inspection, Result};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use tachylite::{PreparedShader, abi, ir, spirv};
use tachylite_runtime::fallible::{self, Claim};
use tachylite_runtime::{Compiler, SUBGROUP_SIZES, Variants};

/// An upper bound on the memory for each binding of an [`abi::Layout`], including `Vec` growth.
const BYTES_PER_BINDING: usize = 4 * size_of::<abi::Binding>();

/// An upper bound on the memory of an [`Inspection`], for each IR instruction.
const INSPECTION_BYTES_PER_INSTRUCTION: usize = 2 << 10;

/// What the stages of one pipeline share while it is being created.
pub struct PipelineBuilder<'a> {
    pub device: &'a Device,
    pub flags: Flags,
    pub compiler: Compiler,
    layout: abi::Layout,
    has_compiled: AtomicBool,
}

/// A stage that is bound to the pipeline's layout.
pub struct BoundStage {
    pub shader: PreparedShader,
    /// A compiler whose cache key includes this stage's module, entry point and specialisation.
    pub compiler: Compiler,
    pub executable: Executable,
}

impl<'a> PipelineBuilder<'a> {
    pub fn new(
        device: &'a Device,
        cache: Option<&PipelineCache>,
        layout: Option<&PipelineLayout>,
        flags: Flags,
    ) -> Result<Self> {
        let bindings: usize = layout.iter().flat_map(|it| &it.sets).map(|set| set.bindings.len()).sum();
        fallible::room_for(bindings * BYTES_PER_BINDING).map_err(no_memory)?;
        // `DISABLE_OPTIMIZATION` is ignored: programs set it to compile faster, which it would not achieve here.
        let mut compiler = Compiler::from(&device.context.instance.settings);
        let layout = layout.map(PipelineLayout::to_abi).unwrap_or_default();
        if let Some(cache) = cache {
            compiler = compiler.with_cache(cache.code.clone(), &build_uuid());
        }
        Ok(Self { device, flags, compiler: compiler.keyed_by(&layout), layout, has_compiled: AtomicBool::new(false) })
    }

    /// Whether any stage missed the pipeline cache.
    pub fn has_compiled(&self) -> bool {
        self.has_compiled.load(Relaxed)
    }

    pub unsafe fn bind(&self, info: &vk::PipelineShaderStageCreateInfo, stage: ir::Stage) -> Result<BoundStage> {
        // SAFETY: the stage is valid.
        unsafe { self.with_module(info, stage, |module| self.bind_module(info, stage, module)) }
    }

    /// Calls `work` with a stage's module, which may be given inline (`VK_KHR_maintenance5`). Errors are prefixed with
    /// the stage, the entry point and the module.
    unsafe fn with_module<T>(
        &self,
        info: &vk::PipelineShaderStageCreateInfo,
        stage: ir::Stage,
        work: impl FnOnce(&ShaderModule) -> Result<T>,
    ) -> Result<T> {
        let (device, messengers) = (self.device, &self.device.context.messengers);
        // SAFETY: the name is a C string.
        let entry_point = unsafe { ffi::string(ffi::required(info.name.cast_mut())) };
        let stage_name = &fmt::from_fn(|f| write!(f, "{} shader {entry_point:?}", stage.name().replace('_', " ")));
        let inline_module;
        // SAFETY: the structure's handle and chain are valid.
        let module = unsafe {
            match (ShaderModule::try_get(info.module), ffi::find(info.next)) {
                (Some(module), _) => module,
                (None, Some(code)) => {
                    inline_module = messengers.with_context(stage_name, || ShaderModule::new(device, code))?;
                    if let Some(name) = ffi::find::<vk::DebugUtilsObjectNameInfoEXT>(info.next) {
                        inline_module.name.set_debug_name(&ffi::string(name.object_name));
                    }
                    &inline_module
                }
                (None, None) => return Err(messengers.fail(format_args!("{stage_name} has no module"))),
            }
        };
        if device.context.instance.dump_folder.is_some() {
            self.compiler.pipeline().add_module(stage, module.name.file());
        }
        messengers.with_context(format_args!("{stage_name} of {}", module.name), || work(module))
    }

    unsafe fn bind_module(
        &self,
        info: &vk::PipelineShaderStageCreateInfo,
        stage: ir::Stage,
        module: &ShaderModule,
    ) -> Result<BoundStage> {
        let (device, messengers) = (self.device, &self.device.context.messengers);
        // SAFETY: the structure's chain and pointers are valid.
        let (name, specialization, required) = unsafe {
            let required = ffi::find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(info.next);
            (ffi::string(info.name), specialization(device, info.specialization_info.as_ref())?, required)
        };
        let excerpt = module.index.excerpt(&module.words, &name);
        let claim = Compiler::claim_to_translate(excerpt.words()).map_err(no_memory)?;
        let subgroup_size =
            required.map_or(device.context.instance.settings.subgroup_size, |it| it.required_subgroup_size);
        if !SUBGROUP_SIZES.contains(&subgroup_size) {
            return Err(
                messengers.fail(format_args!("the subgroup size {subgroup_size} is none of {SUBGROUP_SIZES:?}"))
            );
        }
        let (entry_point, specialization, capabilities) = (&*name, &specialization[..], &device.capabilities);
        let translate = |is_checked| {
            let options =
                spirv::Options { entry_point, stage, specialization, capabilities, subgroup_size, is_checked };
            excerpt.translate(&options).map_err(|error| messengers.fail(error))
        };

        let is_checked = device.context.instance.settings.is_checked;
        // SAFETY: the chain is valid.
        let heap_mappings =
            self.flags.contains(Flags::DESCRIPTOR_HEAP_EXT).then(|| unsafe { mappings::read(info.next) });
        let mapped = abi::Layout { bindings: Vec::new(), heap_mappings };
        let layout = if mapped.heap_mappings.is_some() { &mapped } else { &self.layout };
        let compiler = self.compiler.keyed_by((
            excerpt.words(),
            entry_point,
            stage,
            specialization,
            subgroup_size,
            is_checked,
            &mapped,
        ));
        let shader = compiler.cached(|| {
            self.has_compiled.store(true, Relaxed);
            if self.flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) {
                return Err(vk::Result::PIPELINE_COMPILE_REQUIRED);
            }
            let shader = translate(is_checked)?;
            drop(claim);
            let _claim = Compiler::claim_to_bind(&shader).map_err(no_memory)?;
            PreparedShader::new(shader, layout, compiler.options()).map_err(|error| messengers.fail(error))
        })?;
        let compiler = compiler.sized_for(&shader);
        let is_inspected =
            self.flags.intersects(Flags::CAPTURE_STATISTICS_KHR | Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR);
        let inspect = || {
            let _claim =
                Claim::new(shader.expected_variant_size() * INSPECTION_BYTES_PER_INSTRUCTION).map_err(no_memory)?;
            self.inspect(translate(false)?, layout)
        };
        let inspected = is_inspected.then(inspect).transpose()?;
        Ok(BoundStage { shader, compiler, executable: Executable { stage: info.stage, subgroup_size, inspected } })
    }

    /// Compiles a stage whose code depends on no other stage and on no state.
    pub unsafe fn compile(
        &self,
        info: &vk::PipelineShaderStageCreateInfo,
        stage: ir::Stage,
    ) -> Result<(Arc<Variants>, Executable)> {
        let compile = |module: &_| {
            // SAFETY: the stage is valid.
            let BoundStage { shader, compiler, executable } = unsafe { self.bind_module(info, stage, module) }?;
            Ok((variants(self.device, shader, compiler)?, executable))
        };
        // SAFETY: the stage is valid.
        unsafe { self.with_module(info, stage, compile) }
    }

    fn inspect(&self, shader: ir::Shader, layout: &abi::Layout) -> Result<InspectedShader> {
        if !Inspection::supports_stage(shader.stage) {
            return Ok(InspectedShader::Translated(Arc::new(shader)));
        }
        let inspection = Inspection::new(shader, layout, self.compiler.options());
        Ok(InspectedShader::Compiled(Arc::new(inspection.map_err(|error| self.device.context.messengers.fail(error))?)))
    }
}

/// Compiles a bound compute or ray tracing shader, as far as it can be without its descriptors.
pub fn variants(device: &Device, shader: PreparedShader, compiler: Compiler) -> Result<Arc<Variants>> {
    Variants::new(shader, compiler).map(Arc::new).map_err(|error| {
        device.context.messengers.error(out_of_memory_cause());
        no_memory(error)
    })
}

/// The id and the bits of each specialisation constant.
unsafe fn specialization(device: &Device, info: Option<&vk::SpecializationInfo>) -> Result<Vec<(u32, u64)>> {
    let Some(info) = info else { return Ok(Vec::new()) };
    // SAFETY: the structure's arrays are valid.
    let (entries, data) = unsafe {
        let size = u32::try_from(info.data_size).unwrap_or(u32::MAX);
        (ffi::slice(info.map_entries, info.map_entry_count), ffi::slice(info.data.cast::<u8>(), size))
    };
    let read = |entry: &vk::SpecializationMapEntry| {
        let id = entry.constant_id;
        let bytes = data.get(entry.offset as usize..).and_then(|rest| rest.get(..entry.size)).ok_or_else(|| {
            device.context.messengers.fail(format_args!("specialisation constant {id} lies outside its data"))
        })?;
        Ok((id, bytes.iter().take(size_of::<u64>()).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))))
    };
    entries.iter().map(read).collect()
}
