//! `VK_KHR_pipeline_executable_properties`: the compiler's statistics and listings, for tools.

use super::Pipeline;
use crate::ffi::{self, Object, fixed_string};
use crate::{Inspection, Result, Statistic};
use ash::vk;

pub unsafe fn properties(
    _: vk::Device,
    info: &vk::PipelineInfoKHR,
    count: &mut u32,
    out: *mut vk::PipelineExecutablePropertiesKHR,
) -> Result {
    let fill = |pipeline: &Pipeline, out: &mut vk::PipelineExecutablePropertiesKHR| {
        out.stages = vk::ShaderStageFlags::COMPUTE;
        out.name = fixed_string("Compute shader");
        out.description = fixed_string("The function that runs one workgroup");
        out.subgroup_size = pipeline.subgroup_size;
    };
    // SAFETY: the pipeline is live, and the application's array has room for `count`.
    unsafe { ffi::enumerate_with([Pipeline::get(info.pipeline)], count, out, fill) }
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
        let statistics = Pipeline::get(info.pipeline).inspection.iter().flat_map(Inspection::statistics);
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
        if out.p_data.is_null() {
            out.data_size = text.len() + 1;
            return;
        }
        if out.data_size <= text.len() {
            whole = Err(vk::Result::INCOMPLETE);
        }
        let Some(room) = out.data_size.checked_sub(1) else { return };
        let (len, data) = (text.floor_char_boundary(room), out.p_data.cast::<u8>());
        // SAFETY: the application gave us `data_size` bytes, which is more than `len`.
        unsafe {
            data.copy_from_nonoverlapping(text.as_ptr(), len);
            data.add(len).write(0);
        }
        out.data_size = len + 1;
    };
    // SAFETY: the pipeline is live.
    let listings = unsafe { Pipeline::get(info.pipeline) }.inspection.iter().flat_map(|inspection| {
        [
            ("IR", "The shader as the front end translated it", inspection.translated.to_string()),
            ("Lowered IR", "One invocation's code, after the passes", inspection.lowered.to_string()),
            ("Wave code", "A whole wave's code, with masks and phases", inspection.wave.to_string()),
            ("Assembly", "The x86-64 code", inspection.assembly()),
        ]
    });
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate_with(listings, count, out, fill) }.and(whole)
}
