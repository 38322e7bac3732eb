//! The draws of a scene, with what is bound for each.
//!
//! Only the queue's thread adds draws, so that must be cheap: it stores only what earlier draws have not, and reads no
//! descriptor. The first task that needs a [`Binding`] finds its kernels.

use super::attachment_key::AttachmentKey;
use super::linked_shaders::{CallKernels, KernelKey};
use super::{Draw, DrawState, LinkedShaders, Topology};
use crate::fallible::TryGrow;
use crate::memory::tables::AddressMap;
use crate::tasks::trace::DebugLabel;
use crate::{Dispatcher, OutOfMemory};
use rustc_hash::FxHasher;
use std::hash::Hasher;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use tachylite::abi::{Header, Table};
use tachylite::ir::Stage;

/// The entries of the direct-mapped table in which draws find an earlier [`Binding`].
const TABLE_LEN: usize = 1024;

/// A draw, as the renderer is given it.
#[derive(Clone, Copy)]
pub(super) struct NewDraw<'a> {
    pub pipeline: &'a Arc<LinkedShaders>,
    pub state: &'a Arc<DrawState>,
    pub draw: &'a Draw,
    /// The topology that reaches the rasteriser.
    pub topology: Topology,
    /// Whether transform feedback is active.
    pub is_captured: bool,
    pub samples_passed: Option<&'a Arc<AtomicU64>>,
}

/// A draw, with its shaders, state, kernels, descriptor tables and push constants.
#[derive(Clone, Copy)]
pub(super) struct DrawCall<'a> {
    pub pipeline: &'a LinkedShaders,
    pub state: &'a DrawState,
    pub draw: &'a Draw,
    pub kernels: &'a CallKernels,
    /// The topology that reaches the rasteriser.
    pub topology: Topology,
    /// Whether transform feedback is active.
    pub is_captured: bool,
    /// The counter of the active occlusion query.
    pub samples_passed: Option<&'a AtomicU64>,
    pub label: &'a DebugLabel,
    /// The shaders' header is this one, with its first tables and push constants replaced.
    pub blank_header: &'a Header,
    pub tables: &'a [Table],
    pub push_constants: &'a [u8],
}

/// The shaders, state and descriptor tables of some draws, and the kernels that those select.
struct Binding {
    pipeline: Arc<LinkedShaders>,
    state: Arc<DrawState>,
    tables: Range<u32>,
    /// Those of the first draw. The others' differ in no word that selects a kernel.
    push_constants: Range<u32>,
    topology: Topology,
    is_captured: bool,
    mixes_instances: bool,
    samples_passed: Option<Arc<AtomicU64>>,
    label: DebugLabel,
    kernels: OnceLock<Result<CallKernels, OutOfMemory>>,
}

struct StoredDraw {
    binding: u32,
    push_constants: Range<u32>,
    draw: Draw,
}

#[derive(Default)]
pub(super) struct DrawList {
    /// The blank header and the attachments, once there is a draw.
    common: Option<(Header, AttachmentKey)>,
    draws: Vec<StoredDraw>,
    bindings: Vec<Binding>,
    /// A candidate in `bindings` for each hash. It may be stale, so a hit is confirmed.
    by_hash: Vec<u16>,
    tables: Vec<Table>,
    push_constants: Vec<u8>,
    /// The kernels that are sure to need compiling: an index into `bindings`, and a stage.
    new_kernels: Vec<(u32, Stage)>,
}

fn part<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}

/// The words of `bytes` that have a bit in `mask`. Bytes past the end are zeros.
#[inline]
fn words_at(bytes: &[u8], mut mask: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let start = 4 * NonZero::new(mask)?.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(u32::from_le_bytes(std::array::from_fn(|at| bytes.get(start + at).copied().unwrap_or(0))))
    })
}

/// Makes `items` end with `new`, and gives its range.
#[inline]
fn store<T: Copy + PartialEq>(items: &mut Vec<T>, new: &[T]) -> Result<Range<u32>, OutOfMemory> {
    if !items.ends_with(new) {
        items.try_grow(new.len())?;
        items.extend_from_slice(new);
    }
    Ok((items.len() - new.len()) as u32..items.len() as u32)
}

impl DrawList {
    pub fn len(&self) -> usize {
        self.draws.len()
    }

    /// Adds a draw with the dispatcher's present tables and push constants.
    #[inline]
    pub fn push(
        &mut self,
        new: NewDraw,
        dispatcher: &Dispatcher,
        attachments: &AttachmentKey,
    ) -> Result<(), OutOfMemory> {
        if self.common.is_none() {
            self.by_hash.try_resize(TABLE_LEN, 0)?;
            self.common = Some((dispatcher.blank_header(), *attachments));
        }
        let (tables, push_constants) = dispatcher.bindings();
        let push_constants = store(&mut self.push_constants, push_constants)?;
        let binding = self.find_binding(new, tables, push_constants.clone())?;
        self.draws.try_push(StoredDraw { binding, push_constants, draw: *new.draw })
    }

    /// The index of a draw's binding, which is added unless the table finds it.
    #[inline]
    fn find_binding(&mut self, new: NewDraw, tables: &[Table], push_constants: Range<u32>) -> Result<u32, OutOfMemory> {
        let NewDraw { pipeline, state, draw, topology, is_captured, samples_passed } = new;
        let (mixes_instances, label, mut hasher) =
            (pipeline.mixes_instances(draw), DebugLabel::current(), FxHasher::default());
        hasher.write_usize(Arc::as_ptr(state).addr() ^ Arc::as_ptr(pipeline).addr().rotate_left(32));
        tables.iter().for_each(|table| hasher.write_u64(table.records));
        let selecting = |range: &Range<u32>| words_at(part(&self.push_constants, range), pipeline.selecting_words);
        selecting(&push_constants).for_each(|word| hasher.write_u32(word));
        let known = &mut self.by_hash[hasher.finish() as usize % TABLE_LEN];
        let is_same = |it: &Binding| {
            Arc::ptr_eq(&it.state, state)
                && Arc::ptr_eq(&it.pipeline, pipeline)
                && part(&self.tables, &it.tables) == tables
                && selecting(&it.push_constants).eq(selecting(&push_constants))
                && it.samples_passed.as_ref().map(Arc::as_ptr) == samples_passed.map(Arc::as_ptr)
                && (it.is_captured, it.mixes_instances, &it.label) == (is_captured, mixes_instances, &label)
        };
        if self.bindings.get(usize::from(*known)).is_some_and(is_same) {
            return Ok((*known).into());
        }
        let index = self.bindings.len() as u32;
        *known = index as u16;
        let (tables, kernels) = (store(&mut self.tables, tables)?, OnceLock::new());
        let (pipeline, state) = (pipeline.clone(), state.clone());
        self.bindings.try_push(Binding {
            pipeline,
            state,
            tables,
            push_constants,
            topology,
            is_captured,
            mixes_instances,
            samples_passed: samples_passed.cloned(),
            label,
            kernels,
        })?;
        if new.pipeline.mark_used() {
            self.new_kernels.try_extend(new.pipeline.stages(new.state).map(|stage| (index, stage)))?;
        }
        Ok(index)
    }

    /// Calls `find` with all that selects the kernels of a binding.
    ///
    /// # Safety
    /// Its tables must be valid.
    unsafe fn with_key<T>(&self, binding: &Binding, find: impl FnOnce(&LinkedShaders, KernelKey) -> T) -> T {
        let (Binding { pipeline, state, mixes_instances, .. }, (header, attachments)) = (binding, self.common());
        let mut tables = header.tables;
        tables[..binding.tables.len()].copy_from_slice(part(&self.tables, &binding.tables));
        // SAFETY: the caller's promise.
        let addresses = unsafe { AddressMap::new(&tables) };
        let push_constants = part(&self.push_constants, &binding.push_constants);
        find(pipeline, KernelKey { addresses, push_constants, state, attachments, mixes_instances: *mixes_instances })
    }

    fn common(&self) -> &(Header, AttachmentKey) {
        self.common.as_ref().expect("the list has a draw")
    }

    /// The number of kernels that are sure to need compiling. Others are compiled by the task that finds them missing.
    pub fn new_kernels(&self) -> usize {
        self.new_kernels.len()
    }

    /// Compiles one of [`Self::new_kernels`].
    ///
    /// # Safety
    /// The draws' tables must be valid.
    pub unsafe fn compile(&self, index: usize) -> Result<(), OutOfMemory> {
        let (binding, stage) = self.new_kernels[index];
        // SAFETY: the caller's promise.
        unsafe { self.with_key(&self.bindings[binding as usize], |shaders, key| shaders.compile(stage, key)) }
    }

    /// Notes that [`Self::new_kernels`] have all been compiled.
    pub fn forget_new_kernels(&mut self) {
        self.new_kernels.clear();
    }

    /// A draw, after finding its kernels if no task has yet.
    ///
    /// # Safety
    /// The draw's tables must be valid.
    #[inline]
    pub unsafe fn resolve(&self, index: usize) -> Result<DrawCall<'_>, OutOfMemory> {
        let binding = &self.bindings[self.draws[index].binding as usize];
        // SAFETY: the caller's promise.
        let kernels = binding.kernels.get_or_init(|| unsafe { self.with_key(binding, LinkedShaders::kernels) });
        kernels.as_ref().map(|_| self.get(index)).map_err(|&error| error)
    }

    /// A draw that has been through [`Self::resolve`].
    #[inline]
    pub fn get(&self, index: usize) -> DrawCall<'_> {
        let StoredDraw { binding, push_constants, draw } = &self.draws[index];
        let Binding { pipeline, state, tables, topology, is_captured, samples_passed, label, kernels, .. } =
            &self.bindings[*binding as usize];
        DrawCall {
            pipeline,
            state,
            draw,
            kernels: kernels.get().and_then(|found| found.as_ref().ok()).expect("the draw has been resolved"),
            topology: *topology,
            is_captured: *is_captured,
            samples_passed: samples_passed.as_deref(),
            label,
            blank_header: &self.common().0,
            tables: part(&self.tables, tables),
            push_constants: part(&self.push_constants, push_constants),
        }
    }

    pub fn clear(&mut self) {
        self.common = None;
        self.draws.clear();
        self.bindings.clear();
        self.tables.clear();
        self.push_constants.clear();
        self.new_kernels.clear();
    }
}
