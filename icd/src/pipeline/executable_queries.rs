//! `VK_KHR_pipeline_executable_properties`: the compiler's statistics, IR and assembly, for tools.

use super::Pipeline;
use super::executable_info::{Executable, InspectedShader};
use crate::ffi::{self, Object, fixed_string};
use crate::physical_device::stages::RAY_STAGES;
use crate::vk;
use crate::{Result, Statistic};

unsafe fn inspected<'a>(info: &vk::PipelineExecutableInfoKHR) -> Option<&'a InspectedShader> {
    // SAFETY: the pipeline is live.
    unsafe { Pipeline::get(info.pipeline) }.executables.get(info.executable_index as usize)?.inspected.as_ref()
}

pub unsafe fn properties(
    _: vk::Device,
    info: &vk::PipelineInfoKHR,
    count: &mut u32,
    out: *mut vk::PipelineExecutablePropertiesKHR,
) -> Result {
    let fill = |executable: &Executable, out: &mut vk::PipelineExecutablePropertiesKHR| {
        let (name, description) = match executable.stage {
            vk::ShaderStageFlags::VERTEX => ("Vertex shader", "What is compiled with the fetching of attributes"),
            vk::ShaderStageFlags::TESSELLATION_CONTROL => ("Control shader", "What runs a wave of patches"),
            vk::ShaderStageFlags::TESSELLATION_EVALUATION => {
                ("Evaluation shader", "What runs on the tessellator's points")
            }
            vk::ShaderStageFlags::GEOMETRY => ("Geometry shader", "What emits the strips of a wave of primitives"),
            vk::ShaderStageFlags::TASK_EXT => ("Task shader", "What launches mesh workgroups"),
            vk::ShaderStageFlags::MESH_EXT => ("Mesh shader", "What makes the primitives of one workgroup"),
            vk::ShaderStageFlags::FRAGMENT => ("Fragment shader", "What is compiled with the tests and the blending"),
            stage if RAY_STAGES.contains(stage) => ("Ray tracing shader", "The function that runs one batch of rays"),
            _ => ("Compute shader", "The function that runs one workgroup"),
        };
        (out.stages, out.subgroup_size) = (executable.stage, executable.subgroup_size);
        (out.name, out.description) = (fixed_string(name), fixed_string(description));
    };
    // SAFETY: the pipeline is live, and the application's array has room for `count`.
    unsafe { ffi::enumerate_with(&Pipeline::get(info.pipeline).executables, count, out, fill) }
}

pub unsafe fn statistics(
    _: vk::Device,
    info: &vk::PipelineExecutableInfoKHR,
    count: &mut u32,
    out: *mut vk::PipelineExecutableStatisticKHR,
) -> Result {
    let fill = |statistic: Statistic, out: &mut vk::PipelineExecutableStatisticKHR| {
        out.name = fixed_string(statistic.name);
        out.description = fixed_string(statistic.description);
        out.format = vk::PipelineExecutableStatisticFormatKHR::UINT64;
        out.value = vk::PipelineExecutableStatisticValueKHR { u64: statistic.value };
    };
    // SAFETY: the pipeline is live, and the application's array has room for `count`.
    unsafe {
        let statistics = inspected(info).into_iter().flat_map(InspectedShader::statistics);
        ffi::enumerate_with(statistics, count, out, fill)
    }
}

pub unsafe fn representations(
    _: vk::Device,
    info: &vk::PipelineExecutableInfoKHR,
    count: &mut u32,
    out: *mut vk::PipelineExecutableInternalRepresentationKHR,
) -> Result {
    let mut whole = Ok(());
    let fill = |(name, description, text): (&str, &str, String),
                out: &mut vk::PipelineExecutableInternalRepresentationKHR| {
        out.name = fixed_string(name);
        out.description = fixed_string(description);
        out.is_text = vk::TRUE;
        if out.data.is_null() {
            out.data_size = text.len() + 1;
            return;
        }
        if out.data_size <= text.len() {
            whole = Err(vk::Result::INCOMPLETE);
        }
        let Some(room) = out.data_size.checked_sub(1) else { return };
        let (len, data) = (text.floor_char_boundary(room), out.data.cast::<u8>());
        // SAFETY: the application gave us `data_size` bytes, which is more than `len`.
        unsafe {
            data.copy_from_nonoverlapping(text.as_ptr(), len);
            data.add(len).write(0);
        }
        out.data_size = len + 1;
    };
    // SAFETY: the pipeline is live.
    let internal_representations =
        unsafe { inspected(info) }.into_iter().flat_map(InspectedShader::internal_representations);
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate_with(internal_representations, count, out, fill) }.and(whole)
}
