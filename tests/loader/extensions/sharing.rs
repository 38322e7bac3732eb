//! Memory, semaphores and fences that are shared with the host program or with another process.

use crate::canvas::{self, Canvas, GREEN, PipelineOptions, rectangle, topmost};
use crate::image::ImageShader;
use crate::session::{STORAGE, Session, binding, words, write};
use crate::settings::rerun;
use ash::vk::{self, BufferUsageFlags as Usage, ExternalMemoryHandleTypeFlags as Handle};
use ash::{ext, khr};

const SIZE: usize = 1 << 16;

/// A buffer of [`SIZE`] bytes that fills memory which `source` imports or marks for export.
fn shared_buffer(
    session: &Session,
    ty: Handle,
    source: &mut dyn vk::ExtendsMemoryAllocateInfo,
) -> (vk::Buffer, vk::DeviceMemory) {
    let (device, mut external) = (&session.device, vk::ExternalMemoryBufferCreateInfo::default().handle_types(ty));
    let usage = Usage::STORAGE_BUFFER | Usage::UNIFORM_TEXEL_BUFFER | Usage::VERTEX_BUFFER;
    let info = vk::BufferCreateInfo::default().size(SIZE as u64).push_next(&mut external);
    let info = info.usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
    // SAFETY: valid usage.
    unsafe {
        let buffer = session.own(device.create_buffer(&info, None), ash::Device::destroy_buffer);
        let needs = device.get_buffer_memory_requirements(buffer);
        assert_eq!(needs.size, SIZE as u64);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).push_next(source);
        let info = info.memory_type_index(needs.memory_type_bits.trailing_zeros());
        let memory = session.own(device.allocate_memory(&info, None), ash::Device::free_memory);
        device.bind_buffer_memory(buffer, memory, 0).unwrap();
        (buffer, memory)
    }
}

/// Imports `contents` as the end of host memory after which any access faults. The pages stay mapped.
fn import_before_a_guard(session: &Session, contents: &[u8]) -> (vk::Buffer, *const u8) {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new, and the part that is written is made writable first.
    let start = unsafe {
        let start = libc::mmap(std::ptr::null_mut(), 2 * SIZE, libc::PROT_NONE, flags, -1, 0);
        assert_eq!(libc::mprotect(start, SIZE, libc::PROT_READ | libc::PROT_WRITE), 0);
        start.add(SIZE - contents.len()).copy_from(contents.as_ptr().cast(), contents.len());
        start
    };
    let ty = Handle::HOST_ALLOCATION_EXT;
    let mut import = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(ty).host_pointer(start);
    (shared_buffer(session, ty, &mut import).0, start.cast())
}

#[test]
fn shaders_reach_the_last_byte_of_imported_memory_and_no_further() {
    let session = Session::with(&[ext::external_memory_host::NAME], Vec::new());
    let contents = Vec::from_iter(0..=255);
    let (buffer, start) = import_before_a_guard(&session, &contents);
    let texels = vk::DescriptorType::UNIFORM_TEXEL_BUFFER;
    let bindings = [binding(0, STORAGE, 1), binding(1, texels, 1)];
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let (shader, set) = (ImageShader::new(&session, "api/last_bytes.comp", &[9; 64], layout), session.set(layout));
    let info = vk::BufferViewCreateInfo::default().buffer(buffer).format(vk::Format::R8_UINT).range(vk::WHOLE_SIZE);
    // SAFETY: valid usage.
    let view = session.own(unsafe { session.device.create_buffer_view(&info, None) }, ash::Device::destroy_buffer_view);
    let whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
    session.update(&[write(set, 0, STORAGE).buffer_info(&whole), write(set, 1, texels).texel_buffer_view(&[view])]);
    session.run(|commands| shader.dispatch(commands, Some(set), [1; 3]));

    let last_words = &tachylite_harness::tools::to_words(&contents)[56..];
    for (at, results) in (0..).zip(words(&shader.buffer).chunks(4)) {
        let (word, byte) = last_words.get(at as usize).map_or((0, 0), |&word| (word, 248 + at));
        assert_eq!(results, [word, byte, byte, 255 - at * at], "invocation {at}");
    }
    // SAFETY: the bytes are mapped, and the device is idle.
    assert_eq!(unsafe { start.add(SIZE - 9).cast::<[u8; 9]>().read() }, [247, 0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn the_last_vertex_of_imported_memory_is_drawn() {
    let session = Session::with(&[ext::external_memory_host::NAME], Vec::new());
    let (canvas, edges) = (Canvas::new(&session), [8, 16, 40, 90]);
    let vertices = rectangle(edges, 0.5, GREEN);
    let (buffer, _) = import_before_a_guard(&session, bytemuck::cast_slice(&vertices));
    let (pipeline, other) = (canvas.pipeline(PipelineOptions::default()), canvas.vertices(&vertices));
    // SAFETY: valid usage. The vertices past the end are zeros, by robustness.
    canvas.run(|commands| unsafe {
        canvas.bind(commands, pipeline, &other, [0; 2]);
        session.device.cmd_bind_vertex_buffers(commands, 0, &[buffer; 2], &[(SIZE - size_of_val(&vertices)) as u64; 2]);
        session.device.cmd_draw(commands, 12, 1, 0, 0);
    });
    canvas::expect(canvas.colors(), |x, y| topmost(&[(edges, GREEN)], x, y));
}

/// The variable in which the second process gets the file descriptors of the memory, the semaphore and the fence.
const SHARED_FILES: &str = "SHARED_FILES";

/// This process fills a word and signals 1. The other waits for that, copies the word, and signals 2 and the fence.
#[test]
fn two_processes_take_turns_on_one_buffer() {
    let extensions = [khr::external_memory_fd::NAME, khr::external_semaphore_fd::NAME, khr::external_fence_fd::NAME];
    let session = Session::with(&extensions, Vec::new());
    let (instance, device) = (session.gpu.instance(), &session.device);
    let memories = khr::external_memory_fd::Device::new(instance, device);
    let semaphores = khr::external_semaphore_fd::Device::new(instance, device);
    let fences = khr::external_fence_fd::Device::new(instance, device);
    let (of_semaphore, of_fence) =
        (vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD, vk::ExternalFenceHandleTypeFlags::OPAQUE_FD);
    let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(of_semaphore);
    let semaphore = vk::SemaphoreCreateInfo::default().push_next(&mut timeline).push_next(&mut export);
    let mut export = vk::ExportFenceCreateInfo::default().handle_types(of_fence);
    let fence = vk::FenceCreateInfo::default().push_next(&mut export);
    // SAFETY: valid usage.
    unsafe {
        let semaphore = session.own(device.create_semaphore(&semaphore, None), ash::Device::destroy_semaphore);
        let fence = session.own(device.create_fence(&fence, None), ash::Device::destroy_fence);
        let take_turn = |turn: u64, fence, commands| {
            let it = vk::SemaphoreSubmitInfo::default().semaphore(semaphore);
            let [waits, signals] =
                [turn, turn + 1].map(|value| [it.value(value).stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)]);
            let commands = [vk::CommandBufferSubmitInfo::default().command_buffer(commands)];
            let info = vk::SubmitInfo2::default().wait_semaphore_infos(&waits).signal_semaphore_infos(&signals);
            device.queue_submit2(session.queue, &[info.command_buffer_infos(&commands)], fence).unwrap();
        };
        let copy = |from, to, dst_offset, size| {
            let region = vk::BufferCopy { src_offset: 0, dst_offset, size };
            session.record(|commands| device.cmd_copy_buffer(commands, from, to, &[region]))
        };

        if let Ok(files) = std::env::var(SHARED_FILES) {
            let files: [i32; 3] = serde_json::from_str(&files).unwrap();
            let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(Handle::OPAQUE_FD).fd(files[0]);
            let (buffer, _) = shared_buffer(&session, Handle::OPAQUE_FD, &mut import);
            let import = vk::ImportSemaphoreFdInfoKHR::default().semaphore(semaphore).handle_type(of_semaphore);
            semaphores.import_semaphore_fd(&import.fd(files[1])).unwrap();
            let import = vk::ImportFenceFdInfoKHR::default().fence(fence).handle_type(of_fence);
            fences.import_fence_fd(&import.fd(files[2])).unwrap();
            take_turn(1, fence, copy(buffer, buffer, 4, 4));
            return device.queue_wait_idle(session.queue).unwrap();
        }

        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(Handle::OPAQUE_FD);
        let (buffer, memory) = shared_buffer(&session, Handle::OPAQUE_FD, &mut export);
        let files = [
            memories.get_memory_fd(&vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(Handle::OPAQUE_FD)),
            semaphores
                .get_semaphore_fd(&vk::SemaphoreGetFdInfoKHR::default().semaphore(semaphore).handle_type(of_semaphore)),
            fences.get_fence_fd(&vk::FenceGetFdInfoKHR::default().fence(fence).handle_type(of_fence)),
        ]
        .map(Result::unwrap);
        // The other process inherits them.
        files.iter().for_each(|&file| assert_eq!(libc::fcntl(file, libc::F_SETFD, 0), 0));
        let (first, result) = (session.buffer(&[42, 0]), session.buffer(&[0; 2]));
        take_turn(0, vk::Fence::null(), copy(first.raw(), buffer, 0, 8));
        take_turn(2, vk::Fence::null(), copy(buffer, result.raw(), 0, 8));
        assert_eq!(device.get_fence_status(fence), Ok(false));
        rerun(&[(SHARED_FILES, &format!("{files:?}"))], &["--exact", std::thread::current().name().unwrap()]);
        device.wait_for_fences(&[fence], true, u64::MAX).unwrap();
        device.queue_wait_idle(session.queue).unwrap();
        assert_eq!((words(&result), device.get_semaphore_counter_value(semaphore)), (vec![42; 2], Ok(3)));
        files.iter().for_each(|&file| assert_eq!(libc::close(file), 0));
    }
}
