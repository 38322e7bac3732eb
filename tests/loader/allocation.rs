//! Allocation callbacks, and allocations that fail.

use crate::session::{STORAGE, Session, binding};
use crate::shaders;
use ash::prelude::VkResult;
use ash::vk;
use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Mutex;

/// An allocator that gives out a limited number of blocks.
#[derive(Default)]
struct LimitedAllocator {
    allowance: usize,
    live: HashMap<*mut c_void, Layout>,
}

unsafe extern "system" fn allocate(
    heap: *mut c_void,
    size: usize,
    align: usize,
    _: vk::SystemAllocationScope,
) -> *mut c_void {
    // SAFETY: the user data is the heap.
    let mut heap = unsafe { &*heap.cast::<Mutex<LimitedAllocator>>() }.lock().unwrap();
    let Some(rest) = heap.allowance.checked_sub(1) else { return std::ptr::null_mut() };
    let layout = Layout::from_size_align(size.max(1), align).unwrap();
    // SAFETY: the size is not zero.
    let block = unsafe { alloc::alloc(layout) }.cast();
    heap.allowance = rest;
    heap.live.insert(block, layout);
    block
}

extern "system" fn refuse_to_grow(
    _: *mut c_void,
    _: *mut c_void,
    _: usize,
    _: usize,
    _: vk::SystemAllocationScope,
) -> *mut c_void {
    std::ptr::null_mut()
}

unsafe extern "system" fn free(heap: *mut c_void, block: *mut c_void) {
    if !block.is_null() {
        // SAFETY: the user data is the heap, which knows the layout of each live block.
        unsafe {
            alloc::dealloc(
                block.cast(),
                (*heap.cast::<Mutex<LimitedAllocator>>()).lock().unwrap().live.remove(&block).unwrap(),
            )
        }
    }
}

/// Fails each allocation of `create_and_destroy` in turn, and checks that none leaks.
fn exhaust(name: &str, create_and_destroy: impl Fn(Option<&vk::AllocationCallbacks>) -> VkResult<()>) {
    for allowance in 0.. {
        let heap = Mutex::new(LimitedAllocator { allowance, ..Default::default() });
        let callbacks = vk::AllocationCallbacks::default()
            .user_data((&raw const heap).cast_mut().cast())
            .pfn_allocation(Some(allocate))
            .pfn_reallocation(Some(refuse_to_grow))
            .pfn_free(Some(free));
        let result = create_and_destroy(Some(&callbacks));
        assert!(heap.into_inner().unwrap().live.is_empty(), "{name} leaks when {allowance} allocations succeed");
        if result.is_ok() {
            return assert_ne!(allowance, 0, "{name} ignores the callbacks");
        }
        assert_eq!(result, Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY), "{name}");
    }
}

#[test]
fn each_kind_of_object_uses_the_callbacks_and_survives_their_failure() {
    let session = Session::new();
    let (device, module, bindings) = (&session.device, shaders::compile("api/mark.comp"), [binding(0, STORAGE, 1)]);
    let set_layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    let pipeline = session.pipeline_info(&module, session.layout(&[session.set_layout(&set_layout)]));
    let sizes = [vk::DescriptorPoolSize { ty: STORAGE, descriptor_count: 4 }];
    macro_rules! exhaust_each {
        ($($create:ident, $destroy:ident, $info:expr;)*) => {
            $(exhaust(stringify!($create), |heap| device.$create(&$info, heap).map(|it| device.$destroy(it, heap)));)*
        };
    }
    // SAFETY: valid usage.
    unsafe {
        exhaust_each! {
            allocate_memory, free_memory, vk::MemoryAllocateInfo::default().allocation_size(4096);
            create_buffer, destroy_buffer, vk::BufferCreateInfo::default().size(4).usage(vk::BufferUsageFlags::TRANSFER_SRC);
            create_command_pool, destroy_command_pool, Default::default();
            create_descriptor_pool, destroy_descriptor_pool, vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            create_descriptor_set_layout, destroy_descriptor_set_layout, set_layout;
            create_event, destroy_event, Default::default();
            create_fence, destroy_fence, Default::default();
            create_pipeline_cache, destroy_pipeline_cache, Default::default();
            create_pipeline_layout, destroy_pipeline_layout, Default::default();
            create_query_pool, destroy_query_pool, vk::QueryPoolCreateInfo::default().query_count(1);
            create_semaphore, destroy_semaphore, Default::default();
            create_shader_module, destroy_shader_module, vk::ShaderModuleCreateInfo::default().code(&module);
        }
        exhaust("create_compute_pipelines", |heap| {
            let created = device.create_compute_pipelines(vk::PipelineCache::null(), &[pipeline; 2], heap);
            let (Ok(handles) | Err((handles, _))) = &created;
            handles.iter().for_each(|&handle| device.destroy_pipeline(handle, heap));
            created.map(drop).map_err(|(_, code)| code)
        });
    }
}

#[test]
fn exhausted_memory_and_pools_return_their_codes() {
    let session = Session::new();
    let layouts = [session.set_of(&session.buffer(&[0])).0; 2];
    let sets = vk::DescriptorSetAllocateInfo::default().descriptor_pool(session.descriptor_pool());
    // SAFETY: the driver promises to refuse any size.
    unsafe {
        let memory = session.device.allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(1 << 60), None);
        assert_eq!(memory, Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
        let allocate = |count| session.device.allocate_descriptor_sets(&sets.set_layouts(&layouts[..count])).map(drop);
        assert_eq!([2, 1].map(allocate), [Err(vk::Result::ERROR_OUT_OF_POOL_MEMORY), Ok(())]);
    }
}
