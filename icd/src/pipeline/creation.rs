//! The part of creating pipelines that all kinds share: compiling in parallel, creation feedback and errors.

use super::cache::PipelineCache;
use super::executable_info::Executable;
use super::stage::PipelineBuilder;
use super::{Pipeline, PipelineKind, set_name};
use crate::Result;
use crate::descriptor::PipelineLayout;
use crate::device::Device;
use crate::ffi::{self, FromRaw, HostAllocator, Object, OutHandle, no_memory};
use crate::messages::capture_errors;
use crate::vk::{self, PipelineCreateFlags2 as Flags, PipelineCreationFeedbackFlags as Feedback};
use std::ffi::c_void;
use std::time::Instant;
use tachylite_runtime::{fallible, trace};

/// A `Vk*PipelineCreateInfo`.
pub trait CreateInfo {
    /// The `pNext` and `flags` members.
    fn common(&self) -> (*const c_void, vk::PipelineCreateFlags);

    /// The `layout` member, unless there is no shader for it.
    ///
    /// # Safety
    /// The structure must be valid.
    unsafe fn layout(&self, flags: Flags) -> Option<vk::PipelineLayout>;

    /// # Safety
    /// The structure must be valid.
    unsafe fn compile(&self, builder: &PipelineBuilder) -> Result<(PipelineKind, Vec<Executable>)>;
}

/// Maps `compile` over `infos` on the worker threads. Errors are reported on the calling thread, prefixed with
/// `array[index]`.
///
/// # Safety
/// `compile` runs on several threads at once, so it may only read the structures and what they point to.
pub unsafe fn in_parallel<Info, T: Send>(
    device: &Device,
    (array, infos): (&str, &[Info]),
    compile: impl Fn(&Info) -> T,
) -> Result<Vec<T>> {
    struct AssertSync<T>(T);
    // SAFETY: the caller's promise. The application may not change any of it during the command.
    unsafe impl<T> Sync for AssertSync<T> {}
    let shared = &AssertSync(|index: usize| capture_errors(|| compile(&infos[index])));
    let workers = device.context.workers();
    let outcomes =
        workers.map("create pipeline", 0..infos.len(), move |index| { shared }.0(index)).map_err(no_memory)?;
    trace::flush().unwrap_or_else(|error| device.context.messengers.error(error));
    for (index, (_, errors)) in outcomes.iter().enumerate() {
        errors.iter().for_each(|error| device.context.messengers.error(format_args!("{array}[{index}]: {error}")));
    }
    fallible::try_collect(outcomes.into_iter().map(|(made, _)| made)).map_err(no_memory)
}

/// The result of compiling one create info, before a handle is allocated.
struct CompiledPipeline {
    pipeline: Result<Pipeline>,
    flags: Flags,
    feedback: vk::PipelineCreationFeedback,
}

unsafe fn compile(device: &Device, cache: Option<&PipelineCache>, info: &impl CreateInfo) -> Result<CompiledPipeline> {
    let (start, (chain, flags)) = (Instant::now(), info.common());
    // SAFETY: the structure is valid, and its layout is live.
    let (pipeline, builder) = unsafe {
        let wide = ffi::find::<vk::PipelineCreateFlags2CreateInfo>(chain);
        let flags = wide.map_or(Flags::from_bits_truncate(flags.bits().into()), |wide| wide.flags);
        let layout = info.layout(flags).filter(|_| !flags.contains(Flags::DESCRIPTOR_HEAP_EXT));
        let builder = PipelineBuilder::new(device, cache, layout.map(|it| PipelineLayout::get(it)), flags)?;
        (info.compile(&builder), builder)
    };
    let name = builder.compiler.pipeline().clone();
    let pipeline = pipeline.map(|(kind, executables)| Pipeline { kind, executables, name });
    let is_hit = cache.is_some() && !builder.has_compiled();
    let flags = if is_hit { Feedback::VALID | Feedback::APPLICATION_PIPELINE_CACHE_HIT } else { Feedback::VALID };
    let feedback = vk::PipelineCreationFeedback { flags, duration: start.elapsed().as_nanos() as u64 };
    Ok(CompiledPipeline { pipeline, flags: builder.flags, feedback })
}

/// Fills in the `VkPipelineCreationFeedbackCreateInfo` in `chain`, if there is one.
unsafe fn write_feedback(chain: *const c_void, feedback: vk::PipelineCreationFeedback) {
    // SAFETY: the chain is valid, and the request has room for its answers.
    unsafe {
        let Some(request) = ffi::find::<vk::PipelineCreationFeedbackCreateInfo>(chain) else { return };
        ffi::required(request.pipeline_creation_feedback).write(feedback);
        for stage in 0..request.pipeline_stage_creation_feedback_count as usize {
            ffi::required(request.pipeline_stage_creation_feedbacks).add(stage).write(feedback);
        }
    }
}

pub unsafe fn create<Info: CreateInfo>(
    device: &Device,
    cache: Option<&PipelineCache>,
    count: u32,
    infos: *const Info,
    allocator: HostAllocator,
    out: *mut vk::Pipeline,
) -> Result {
    let mut result = Ok(());
    // SAFETY: there are `count` valid create infos, and room for as many handles.
    unsafe {
        let handles = ffi::null_handles(out, count);
        let infos = ffi::slice(infos, count);
        fallible::headroom().map_err(no_memory)?;
        let outcomes = in_parallel(device, ("pCreateInfos", infos), |info| compile(device, cache, info));
        cache.inspect(|cache| cache.mark_modified());
        for (index, outcome) in outcomes?.into_iter().enumerate() {
            let CompiledPipeline { pipeline, flags, feedback } = outcome?;
            let pipeline = pipeline.and_then(|it| fallible::headroom().map(|()| it).map_err(no_memory));
            let created =
                pipeline.and_then(|it| device.create(allocator, OutHandle::from_raw(&raw mut handles[index]), it));
            if created.is_ok() {
                set_name(handles[index], "");
            }
            write_feedback(infos[index].common().0, created.map(|()| feedback).unwrap_or_default());
            if created.is_err() {
                // A real error takes precedence over `VK_PIPELINE_COMPILE_REQUIRED`.
                if matches!(result, Ok(()) | Err(vk::Result::PIPELINE_COMPILE_REQUIRED)) {
                    result = created;
                }
                if flags.contains(Flags::EARLY_RETURN_ON_FAILURE) {
                    break;
                }
            }
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::debug_utils::tests::on_error;
    use parking_lot::Mutex;
    use std::thread;
    use tachylite_harness::Gpu;

    #[test]
    fn errors_of_parallel_compiles_reach_the_calling_thread() {
        let (gpu, heard) = (Gpu::new(&crate::entry()).unwrap(), Mutex::new(Vec::new()));
        let note = || heard.lock().push(thread::current().id());
        // SAFETY: the device is live, the closure outlives its messenger, and nothing is written to the lists.
        unsafe {
            let device = Device::get(ffi::Handle::from_bits(ash::vk::Handle::as_raw(gpu.device().handle())));
            let _messenger = on_error(&device.context.messengers, &note);
            let fail = |(): &()| {
                thread::sleep(std::time::Duration::from_millis(10));
                device.context.messengers.error("a bad stage");
            };
            in_parallel(device, ("outer", &[(); 4]), |()| in_parallel(device, ("inner", &[(); 2]), fail)).unwrap();
        }
        assert_eq!(heard.into_inner(), [thread::current().id(); 8]);
    }
}
