//! A ray tracing pipeline: its shaders, their groups, and the shader group handles.

use super::Fault;
use crate::{OutOfMemory, Variants, fallible};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tachylite::ir::Stage;

/// The size of a shader group's handle.
pub const HANDLE_BYTES: usize = size_of::<GroupHandle>();
/// The greatest depth of rays that a pipeline may ask for.
pub const MAX_RECURSION: u32 = 31;
/// About what the runtime keeps for each invocation that is running or waiting, beside its private memory.
const CALL_BYTES: u64 = 512;
/// Stack beyond what Vulkan promises, since applications that ask for too little mostly work on GPUs.
const SPARE_STACK_BYTES: u64 = 2 << 20;

/// A bound on the memory that a pipeline needs for each of its groups and shaders.
const BYTES_PER_GROUP: usize = 128;

/// A compiled shader of a ray tracing stage.
#[derive(Clone)]
pub struct RayShader {
    /// Its stage.
    pub stage: Stage,
    /// Its programs.
    pub variants: Arc<Variants>,
}

impl RayShader {
    /// The pipeline stack that an invocation takes until it returns.
    pub(super) fn stack_bytes(&self) -> u64 {
        u64::from(self.variants.private_bytes) + CALL_BYTES
    }
}

/// A ray tracing pipeline, or a library for one.
pub struct Pipeline {
    /// For the pipeline and each library in it: its serial number, and its own groups. The number is unique within the
    /// process, so a handle means the same in a library and in all that link it, and nothing in other pipelines.
    parts: Vec<(u64, Range<usize>)>,
    pub(super) shaders: Vec<RayShader>,
    /// The numbers of each group's shaders.
    groups: Vec<Vec<u32>>,
    pub(super) max_recursion: u32,
    /// Ray flags that every ray is traced with.
    pub(super) ray_flags: u32,
}

/// A shader group handle. It holds no address, so a forged one can do no harm.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
pub(super) struct GroupHandle {
    pipeline: u64,
    group: u64,
    mark: [u8; 16],
}

/// Other bytes of a buffer are unlikely to match this by chance.
const MARK: [u8; 16] = *b"tachylite group\0";

impl Pipeline {
    /// A pipeline whose groups list their shaders by number. The shaders and the groups of `libraries` follow its own,
    /// so its groups may name their shaders too.
    pub fn new(
        mut shaders: Vec<RayShader>,
        groups: impl ExactSizeIterator<Item = Vec<u32>>,
        libraries: &[&Self],
        max_recursion: u32,
        ray_flags: u32,
    ) -> Result<Self, OutOfMemory> {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let linked: usize =
            libraries.iter().map(|library| library.groups.len() + library.shaders.len() + library.parts.len()).sum();
        fallible::room_for((groups.len() + shaders.len() + linked) * BYTES_PER_GROUP)?;
        let mut groups: Vec<_> = groups.collect();
        let mut parts = vec![(SERIAL.fetch_add(1, Relaxed), 0..groups.len())];
        for library in libraries {
            let (first, start) = (shaders.len() as u32, groups.len());
            parts.extend(library.parts.iter().map(|(serial, own)| (*serial, start + own.start..start + own.end)));
            groups.extend(library.groups.iter().map(|group| group.iter().map(|shader| first + shader).collect()));
            shaders.extend_from_slice(&library.shaders);
        }
        groups.iter_mut().for_each(|group| group.retain(|&shader| (shader as usize) < shaders.len()));
        parts.sort_unstable_by_key(|&(serial, _)| serial);
        Ok(Self { parts, shaders, groups, max_recursion: max_recursion.min(MAX_RECURSION), ray_flags })
    }

    /// The handle of a group, if there is such a group.
    pub fn handle(&self, group: u64) -> Option<[u8; HANDLE_BYTES]> {
        let (serial, own) = self.parts.iter().find(|(_, own)| own.contains(&(group as usize)))?;
        Some(bytemuck::cast(GroupHandle { pipeline: *serial, group: group - own.start as u64, mark: MARK }))
    }

    /// The stack size of a group's shader for any of `stages`, or zero if it has none.
    pub fn group_stack_bytes(&self, group: u32, stages: &[Stage]) -> u64 {
        let shaders = self.groups.get(group as usize).into_iter().flatten().map(|&it| &self.shaders[it as usize]);
        shaders.filter(|shader| stages.contains(&shader.stage)).map(RayShader::stack_bytes).max().unwrap_or(0)
    }

    /// The pipeline stack size for one ray generation invocation, where the application has set `requested`.
    pub(super) fn stack_bytes(&self, requested: u32) -> u64 {
        // No less than Vulkan's default: ray generation, each level of rays, an any-hit shader and two callable ones.
        let largest = self.shaders.iter().map(RayShader::stack_bytes).max().unwrap_or(0);
        (largest * u64::from(self.max_recursion + 4)).max(requested.into()) + SPARE_STACK_BYTES
    }

    /// The number of a group's shader for a stage. A handle of zeros has none.
    #[inline]
    pub(super) fn shader(&self, handle: GroupHandle, stage: Stage) -> Result<Option<u32>, Fault> {
        let part = self.parts.binary_search_by_key(&handle.pipeline, |&(serial, _)| serial).ok();
        let group = part.and_then(|part| self.groups[self.parts[part].1.clone()].get(handle.group as usize));
        match group.filter(|_| handle.mark == MARK) {
            Some(group) => Ok(group.iter().copied().find(|&it| self.shaders[it as usize].stage == stage)),
            None if handle == GroupHandle::zeroed() => Ok(None),
            None => Err(Fault::ForeignHandle),
        }
    }
}
