//! The API's promises that need no shader to run, tested in process.

use ash::{ext, vk};
use std::ffi::c_void;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use tachylite_harness::{Gpu, GpuOptions};

/// Runs `test` on a new device, and returns the driver's messages.
fn with_device(test: impl FnOnce(&ash::Instance, &ash::Device)) -> Vec<String> {
    let options = GpuOptions { instance_extensions: &[ext::debug_utils::NAME], ..Default::default() };
    let mut gpu = Gpu::with_options(&vulkan_tachylite::entry(), options).unwrap();
    let messages = gpu.listen(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR).unwrap();
    test(gpu.instance(), gpu.device());
    messages.take()
}

#[test]
fn a_capability_that_is_not_offered_gives_a_null_handle_and_one_message() {
    let words = [0x0723_0203, 0x1_0000, 0, 1, 0, 2 << 16 | 17, tachylite::spirv::Capability::Kernel as u32];
    // SAFETY: the driver promises to refuse any words.
    let messages = with_device(|_, device| unsafe {
        let (info, mut module) = (vk::ShaderModuleCreateInfo::default().code(&words), vk::Handle::from_raw(1));
        let result = (device.fp_v1_0().create_shader_module)(device.handle(), &info, std::ptr::null(), &mut module);
        assert_eq!((result, module), (vk::Result::ERROR_UNKNOWN, vk::ShaderModule::null()));
    });
    assert!(matches!(&messages[..], [only] if only.contains("Kernel") && only.contains("word 5")), "{messages:?}");
}

#[test]
fn a_draw_with_no_pipeline_spoils_its_recording() {
    // SAFETY: the driver promises to refuse the draw.
    let messages = with_device(|_, device| unsafe {
        let pool = device.create_command_pool(&Default::default(), None).unwrap();
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info).unwrap()[0];
        device.begin_command_buffer(commands, &Default::default()).unwrap();
        device.cmd_draw(commands, 3, 1, 0, 0);
        assert_eq!(device.end_command_buffer(commands), Err(vk::Result::ERROR_UNKNOWN));
        device.destroy_command_pool(pool, None);
    });
    assert!(matches!(&messages[..], [only] if only.contains("a draw has no pipeline")), "{messages:?}");
}

#[test]
fn a_device_gives_out_only_the_commands_that_it_enabled() {
    with_device(|instance, device| {
        // SAFETY: the device is live.
        let has =
            |name: &std::ffi::CStr| unsafe { instance.get_device_proc_addr(device.handle(), name.as_ptr()) }.is_some();
        let names = [c"vkQueueSubmit2", c"vkSetDebugUtilsObjectNameEXT", c"vkQueueSubmit2KHR", c"vkCreateDevice"];
        assert_eq!(names.map(has), [true, true, false, false]);
    });
}

#[test]
fn a_submission_may_wait_for_a_later_signal() {
    // SAFETY: valid usage.
    with_device(|_, device| unsafe {
        let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        let semaphore = device.create_semaphore(&info, None).unwrap();
        let fence = device.create_fence(&Default::default(), None).unwrap();
        let [wait, signal] = [3, 4].map(|value| [vk::SemaphoreSubmitInfo::default().semaphore(semaphore).value(value)]);
        let batch = vk::SubmitInfo2::default().wait_semaphore_infos(&wait).signal_semaphore_infos(&signal);
        device.queue_submit2(device.get_device_queue(0, 0), &[batch], fence).unwrap();
        assert_eq!(device.wait_for_fences(&[fence], true, 0), Err(vk::Result::TIMEOUT));

        device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(3)).unwrap();
        device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
        assert_eq!(device.get_semaphore_counter_value(semaphore), Ok(4));
        device.destroy_fence(fence, None);
        device.destroy_semaphore(semaphore, None);
    });
}

#[test]
fn objects_use_the_allocation_callbacks_and_survive_their_failure() {
    /// How many more allocations succeed.
    static ALLOWANCE: AtomicIsize = AtomicIsize::new(1);
    type Block = [u64; 64];
    extern "system" fn allocate(
        _: *mut c_void,
        size: usize,
        align: usize,
        _: vk::SystemAllocationScope,
    ) -> *mut c_void {
        if ALLOWANCE.load(Relaxed) == 0 || size > size_of::<Block>() || align > align_of::<Block>() {
            return std::ptr::null_mut();
        }
        ALLOWANCE.fetch_sub(1, Relaxed);
        Box::into_raw(Box::<Block>::new([0; _])).cast()
    }
    unsafe extern "system" fn free(_: *mut c_void, block: *mut c_void) {
        ALLOWANCE.fetch_add(1, Relaxed);
        // SAFETY: it came from `allocate`.
        drop(unsafe { Box::<Block>::from_raw(block.cast()) });
    }
    let callbacks = vk::AllocationCallbacks::default().pfn_allocation(Some(allocate)).pfn_free(Some(free));
    // SAFETY: the driver never reallocates, and the rest is valid usage.
    with_device(|_, device| unsafe {
        let event = device.create_event(&Default::default(), Some(&callbacks)).unwrap();
        let second = device.create_event(&Default::default(), Some(&callbacks));
        assert_eq!(second, Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY));
        device.destroy_event(event, Some(&callbacks));
        let huge = vk::MemoryAllocateInfo::default().allocation_size(u64::MAX);
        assert_eq!(device.allocate_memory(&huge, Some(&callbacks)), Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
    });
    assert_eq!(ALLOWANCE.load(Relaxed), 1);
}
