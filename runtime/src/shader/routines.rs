//! Runs the [`Routine`]s that do a wave's image instruction when a dynamic index chooses its descriptor.
//!
//! Each thread compiles and keeps its own. That takes no longer than waiting for another thread would, and a call then
//! needs no lock.

use super::compiler::Compiler;
use super::page_cache::PageCache;
use super::program::ImageCaches;
use crate::memory::tables::{AddressMap, empty_table, table_of};
use crate::{Memory, OutOfMemory};
use tachylite::Options;
use tachylite::abi::{self, Header};
use tachylite::image::{DescriptorState, Routine, SamplerWords};

/// A thread that has this many routines forgets them all.
const MAX_ROUTINES: usize = 1024;

/// Serves the image request in `header`: once for each pair of image and sampler that the active lanes name.
///
/// # Safety
/// The header must be that of a trusted program which this thread is running, and which has just made the request.
/// [`Header::images`] must point to its frame's caches.
#[inline]
pub(super) unsafe fn call(header: &Header) -> Result<(), OutOfMemory> {
    let abi::Request { lanes, words, active: mut left, .. } = header.request;
    let rows = abi::Buffer { base: header.request.words_address(), size: (4 * words * lanes).into() };
    // SAFETY: the caller vouches for the tables.
    let addresses = unsafe { AddressMap::new(&header.tables) };
    while left != 0 {
        // SAFETY: the request's words are this thread's, and nothing writes them while they are borrowed.
        let words = unsafe { std::slice::from_raw_parts(rows.base as *const u32, (words * lanes) as usize) };
        let (row, lane) = (|word: usize| &words[word * lanes as usize..][..lanes as usize], left.trailing_zeros());
        let handles = Routine::HANDLE_WORDS.map(|word| row(word)[lane as usize]);
        let served = lanes_with(handles, Routine::HANDLE_WORDS.map(row), left);
        let mut states = handles.map(|handle| addresses.image_state(handle).static_state());
        let mut tables = handles.map(|handle| addresses.table_from(handle));
        let embedded: [SamplerWords; 1];
        if handles[1] >> abi::HANDLE_INDEX_BITS == abi::heaps::PLACEHOLDER_TABLE
            && let Some(first) = (words.len() / lanes as usize).checked_sub(size_of::<SamplerWords>() / 4)
        {
            embedded = [std::array::from_fn(|word| row(first + word)[lane as usize])];
            (states[1], tables[1]) = (DescriptorState::of_sampler(&embedded[0]).static_state(), table_of(&embedded));
        }
        let instruction = u64::from(row(0)[lane as usize]) | u64::from(row(1)[lane as usize]) << 32;
        // SAFETY: the caller's promise.
        unsafe { run(header, &Routine { instruction, lanes, states }, rows, tables, served) }?;
        left &= !served;
    }
    Ok(())
}

/// Those lanes of `mask` that have these two words in these rows.
#[inline]
fn lanes_with(words: [u32; 2], [first, second]: [&[u32]; 2], mask: u32) -> u32 {
    let difference = |first: u32, second: u32| first ^ words[0] | second ^ words[1];
    // Usually all lanes agree, and this loop becomes vector code.
    if first.iter().zip(second).fold(0, |any, (&first, &second)| any | difference(first, second)) == 0 {
        return mask;
    }
    let (mut found, mut left) = (0, mask);
    while left != 0 {
        let lane = left.trailing_zeros() as usize;
        found |= u32::from(difference(first[lane], second[lane]) == 0) << lane;
        left &= left - 1;
    }
    found
}

/// Runs a routine for the lanes in `mask`. `tables` start with the image's descriptor and the sampler's.
///
/// # Safety
/// As for [`call`], and `rows` must be the request's words.
#[inline]
unsafe fn run(
    caller: &Header,
    routine: &Routine,
    rows: abi::Buffer,
    tables: [abi::Table; 2],
    mask: u32,
) -> Result<(), OutOfMemory> {
    let caches = caller.images as *mut ImageCaches;
    // SAFETY: routines make no image requests, so nothing else uses this field meanwhile.
    let routines = unsafe { &mut (*caches).routines };
    let program = match routines.programs.get(routine) {
        Some(program) => program,
        None => {
            if routines.programs.len() >= MAX_ROUTINES {
                routines.programs.clear();
            }
            routines.programs.try_reserve(1)?;
            let (backend, has_perf_map) = routines.compiled_for.expect("the frame was prepared for routines");
            let program = Compiler::new(Options::default(), backend)
                .with_perf_map(has_perf_map)
                .program((), || routine.shader())?;
            if routines.frame.as_ref().is_none_or(|frame| frame.size() < program.frame_bytes) {
                let frame = routines.frame.insert(Memory::new(program.frame_bytes)?);
                // SAFETY: the memory is aligned for a header, and `frame_bytes` includes one.
                unsafe { frame.as_ptr().cast::<Header>().write(Header { tables: [empty_table(); _], ..*caller }) };
            }
            routines.programs.entry(*routine).or_insert(program)
        }
    };
    let frame = routines.frame.as_ref().expect("it was made with the first routine").as_ptr();
    let buffers = [rows, abi::Buffer::default()];
    // SAFETY: the frame has a header, and is large enough for every routine. Those are trusted, and their tables are
    // parts of the caller's.
    unsafe {
        let header = &mut *frame.cast::<Header>();
        (header.cancel, header.images) = (caller.cancel, caller.images);
        if program.reads_pages {
            header.page_cache = PageCache::prepare(&mut (*caches).pages)?;
        }
        for table in [abi::ALLOCATION_TABLE, abi::PAGE_MAP_TABLE] {
            header.tables[table as usize] = caller.tables[table as usize];
        }
        header.tables[abi::RUNTIME_TABLE as usize] = table_of(&buffers);
        Routine::TABLES.into_iter().zip(tables).for_each(|(index, table)| header.tables[index as usize] = table);
        header.push_constants[..4].copy_from_slice(&mask.to_ne_bytes());
        program.run_in(frame, &mut routines.scratch);
    }
    Ok(())
}
