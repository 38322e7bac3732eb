//! The draws of a scene, with what is bound for each.
//!
//! Only the queue's thread adds draws, so that must be cheap: it stores what has changed since the last draw, and reads
//! no descriptor. The first task that needs a draw finds its kernels.

use super::linked_shaders::CallKernels;
use super::{Draw, DrawState, LinkedShaders, Topology};
use crate::fallible::TryGrow;
use crate::memory::tables::AddressMap;
use crate::tasks::trace::DebugLabel;
use crate::{Dispatcher, OutOfMemory};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use tachylite::abi::{Header, Table};
use tachylite::graphics::Formats;
use tachylite::ir::Stage;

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
    pub label: &'a DebugLabel,
    /// The shaders' header is this one, with its first tables and push constants replaced.
    pub blank_header: &'a Header,
    pub tables: &'a [Table],
    pub push_constants: &'a [u8],
}

/// The shaders and state of consecutive draws.
struct BoundState {
    pipeline: Arc<LinkedShaders>,
    state: Arc<DrawState>,
    topology: Topology,
    is_captured: bool,
    label: DebugLabel,
}

/// The descriptor tables of consecutive draws that have the same [`BoundState`], and so the same kernels.
struct BoundTables {
    state: u32,
    tables: Range<u32>,
    kernels: OnceLock<Result<CallKernels, OutOfMemory>>,
}

struct StoredDraw {
    bound: u32,
    push_constants: Range<u32>,
    draw: Draw,
}

#[derive(Default)]
pub(super) struct DrawList {
    /// The blank header and the attachments' formats, once there is a draw.
    common: Option<(Header, Formats)>,
    draws: Vec<StoredDraw>,
    states: Vec<BoundState>,
    bound: Vec<BoundTables>,
    tables: Vec<Table>,
    push_constants: Vec<u8>,
    /// The kernels that are sure to need compiling: an index into `bound`, and a stage.
    new_kernels: Vec<(u32, Stage)>,
}

fn part<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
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
    pub fn push(&mut self, new: NewDraw, dispatcher: &Dispatcher, formats: &Formats) -> Result<(), OutOfMemory> {
        let (NewDraw { pipeline, state, draw, topology, is_captured }, label) = (new, DebugLabel::current());
        if self.common.is_none() {
            self.common = Some((dispatcher.blank_header(), *formats));
        }
        let is_same = |it: &BoundState| {
            Arc::ptr_eq(&it.pipeline, pipeline)
                && Arc::ptr_eq(&it.state, state)
                && (it.is_captured, &it.label) == (is_captured, &label)
        };
        if !self.states.last().is_some_and(is_same) {
            if pipeline.mark_used() {
                self.new_kernels.try_extend(pipeline.stages(state).map(|stage| (self.bound.len() as u32, stage)))?;
            }
            let (pipeline, state) = (pipeline.clone(), state.clone());
            self.states.try_push(BoundState { pipeline, state, topology, is_captured, label })?;
        }
        let (tables, push_constants) = dispatcher.bindings();
        let (state, tables) = (self.states.len() as u32 - 1, store(&mut self.tables, tables)?);
        if self.bound.last().is_none_or(|last| (last.state, &last.tables) != (state, &tables)) {
            self.bound.try_push(BoundTables { state, tables, kernels: OnceLock::new() })?;
        }
        let push_constants = store(&mut self.push_constants, push_constants)?;
        self.draws.try_push(StoredDraw { bound: self.bound.len() as u32 - 1, push_constants, draw: *draw })
    }

    /// Calls `find` with all that selects the kernels of some draws.
    ///
    /// # Safety
    /// Their tables must be valid.
    unsafe fn with_key<T>(
        &self,
        bound: &BoundTables,
        find: impl FnOnce(&LinkedShaders, AddressMap, &DrawState, &Formats) -> T,
    ) -> T {
        let (BoundState { pipeline, state, .. }, (header, formats)) =
            (&self.states[bound.state as usize], self.common());
        let mut tables = header.tables;
        tables[..bound.tables.len()].copy_from_slice(part(&self.tables, &bound.tables));
        // SAFETY: the caller's promise.
        find(pipeline, unsafe { AddressMap::new(&tables) }, state, formats)
    }

    fn common(&self) -> &(Header, Formats) {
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
        let (bound, stage) = self.new_kernels[index];
        let compile = |shaders: &LinkedShaders, addresses: AddressMap, state: &_, formats: &_| {
            shaders.compile(stage, addresses, state, formats)
        };
        // SAFETY: the caller's promise.
        unsafe { self.with_key(&self.bound[bound as usize], compile) }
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
        let bound = &self.bound[self.draws[index].bound as usize];
        // SAFETY: the caller's promise.
        let kernels = bound.kernels.get_or_init(|| unsafe { self.with_key(bound, LinkedShaders::kernels) });
        kernels.as_ref().map(|_| self.get(index)).map_err(|&error| error)
    }

    /// A draw that has been through [`Self::resolve`].
    #[inline]
    pub fn get(&self, index: usize) -> DrawCall<'_> {
        let StoredDraw { bound, push_constants, draw } = &self.draws[index];
        let BoundTables { state, tables, kernels } = &self.bound[*bound as usize];
        let BoundState { pipeline, state, topology, is_captured, label } = &self.states[*state as usize];
        DrawCall {
            pipeline,
            state,
            draw,
            kernels: kernels.get().and_then(|found| found.as_ref().ok()).expect("the draw has been resolved"),
            topology: *topology,
            is_captured: *is_captured,
            label,
            blank_header: &self.common().0,
            tables: part(&self.tables, tables),
            push_constants: part(&self.push_constants, push_constants),
        }
    }

    pub fn clear(&mut self) {
        self.common = None;
        self.draws.clear();
        self.states.clear();
        self.bound.clear();
        self.tables.clear();
        self.push_constants.clear();
        self.new_kernels.clear();
    }
}
