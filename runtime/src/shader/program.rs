//! A compiled shader ([`Program`]), and the per-thread memory that it runs in ([`Frame`]).

use super::interpreter;
use super::page_cache::PageCache;
use crate::fallible::Claim;
use crate::memory::private_memory::PrivateMemory;
use crate::os::CodeMemory;
use crate::tasks::cancellation::CancelFlag;
use crate::tasks::label::{PipelineName, ShaderLabel};
use crate::tasks::watchdog::Heartbeat;
use crate::{Backend, FloatMode, Memory, OutOfMemory, fallible};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use tachylite::image::Routine;
use tachylite::{Options, abi, backend, ir};

/// An upper bound on the back end's peak memory for each instruction of lowered IR.
const BYTES_PER_INSTRUCTION: usize = 1 << 10;

/// A lowered shader, compiled for one back end. Whatever its stage, it runs a workgroup at a time.
///
/// # Trust
/// IR is trusted, as machine code is. It can call an access `bounded`, name a host address or misstate its sizes, and
/// no verifier can refute all such claims. So making a program is safe, and every function that runs one is `unsafe`
/// and asks for a *trusted* program: one that keeps to the memory that [`abi`] gives it.
///
/// Whatever [`tachylite::spirv`] translates, from any words at all, gives a trusted program when it is lowered and
/// compiled unchanged, with no cache or with one whose entries were made in this way under keys that cover them. IR
/// that was parsed, deserialised, built or edited is trusted only if its author can vouch for it.
pub struct Program {
    pub(crate) label: ShaderLabel,
    executable: Executable,
    backend: Backend,
    /// The invocations in one of the application's workgroups.
    invocations: u32,
    /// How many of the application's workgroups one run does: more than one for a packed shader.
    pub(crate) pack_size: u32,
    cleared_workgroup_bytes: usize,
    pub(super) frame_bytes: usize,
    private_bytes: usize,
    /// Whether it reads compressed images, and whether it calls image routines.
    pub(crate) reads_pages: bool,
    pub(crate) calls_routines: bool,
    has_perf_map: bool,
    /// The expected time of a workgroup. It starts high, so that an unmeasured shader gets all the workers.
    workgroup_nanos: AtomicU32,
}

enum Executable {
    Native(CodeMemory),
    Interpreted(Box<ir::Shader>),
}

/// A program as plain data, which a cache can hold.
#[derive(Serialize, Deserialize)]
pub(crate) struct Compiled {
    name: String,
    stage: ir::Stage,
    code: CompiledCode,
    invocations: u32,
    cleared_workgroup_bytes: usize,
    frame_bytes: usize,
    private_bytes: usize,
    reads_pages: bool,
    calls_routines: bool,
}

#[derive(Serialize, Deserialize)]
enum CompiledCode {
    Native(#[serde(with = "serde_bytes")] Vec<u8>),
    Interpreted(Box<ir::Shader>),
}

impl Compiled {
    pub fn new(lowered: &ir::Shader, options: &Options, backend: Backend) -> Result<Self, OutOfMemory> {
        let _claim = Claim::new(lowered.entry().len() * BYTES_PER_INSTRUCTION)?;
        let (code, frame_bytes, private_bytes, cleared_workgroup_bytes) = match backend {
            Backend::Native(_) if lowered.checks.is_none() => {
                let wave = tachylite::widen(lowered, options);
                let (code, cleared) = (backend::compile(&wave), wave.cleared_workgroup_bytes as usize);
                (CompiledCode::Native(code.bytes), code.frame_bytes, code.private_bytes, cleared)
            }
            _ => (CompiledCode::Interpreted(Box::new(lowered.clone())), 0, 0, 0),
        };
        if frame_bytes > abi::MAX_FRAME_BYTES {
            return Err(OutOfMemory);
        }
        let frame_bytes = frame_bytes.max(abi::WORKGROUP_MEMORY_OFFSET + cleared_workgroup_bytes);
        let name = format!("{} shader {:?}", lowered.stage.name().replace('_', " "), lowered.name);
        let insts = || lowered.entry().values().map(|value| &lowered.entry()[value]);
        let is_call = |imm| matches!(ir::Service::decode(imm), Some((ir::Service::Image, _)));
        Ok(Self {
            reads_pages: insts().any(|it| it.op == ir::Op::LoadAt && it.access().mode == ir::Mode::PageCache),
            calls_routines: insts().any(|it| it.op == ir::Op::RequestAt && is_call(it.imm)),
            name,
            stage: lowered.stage,
            code,
            invocations: lowered.invocations(),
            cleared_workgroup_bytes,
            frame_bytes,
            private_bytes,
        })
    }

    pub fn load(self, backend: Backend, pipeline: PipelineName, has_perf_map: bool) -> Result<Program, OutOfMemory> {
        let Self { name, stage, code, invocations, cleared_workgroup_bytes, frame_bytes, private_bytes, .. } = self;
        let (executable, backend) = match code {
            CompiledCode::Native(bytes) => (Executable::Native(CodeMemory::new(&bytes)?), backend),
            CompiledCode::Interpreted(shader) => (Executable::Interpreted(shader), Backend::Interpreter),
        };
        let label = ShaderLabel::new(name, stage, pipeline);
        if let (Executable::Native(code), true) = (&executable, has_perf_map) {
            code.add_to_perf_map(&label.unique());
        }
        Ok(Program {
            label,
            executable,
            backend,
            invocations,
            pack_size: 1,
            cleared_workgroup_bytes,
            frame_bytes,
            private_bytes,
            reads_pages: self.reads_pages,
            calls_routines: self.calls_routines,
            has_perf_map,
            workgroup_nanos: Program::UNMEASURED.into(),
        })
    }
}

impl Program {
    const UNMEASURED: u32 = u32::MAX;

    /// The invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        self.invocations
    }

    /// Marks the program as compiled from [`tachylite::PreparedShader::packed`].
    pub(crate) fn packing(self, pack_size: u32) -> Self {
        Self { invocations: self.invocations / pack_size, pack_size, ..self }
    }

    pub(crate) fn backend(&self) -> Backend {
        self.backend
    }

    /// Its name in reports, if it was compiled for checked mode.
    pub(crate) fn name_if_checked(&self) -> Option<String> {
        matches!(&self.executable, Executable::Interpreted(shader) if shader.checks.is_some())
            .then(|| self.label.describe())
    }

    /// Runs the workgroup that the header of `frame` names.
    ///
    /// # Safety
    /// The program must be [trusted](Program#trust), `frame` as large as it needs, and the header valid, as [`abi`]
    /// describes.
    #[inline]
    pub(super) unsafe fn run_in(&self, frame: *mut u8, scratch: &mut interpreter::Scratch) {
        let header = frame.cast::<abi::Header>();
        // SAFETY: a `Compiler` checked the CPU, and the caller vouches for the rest.
        unsafe {
            // This waits until now because the rasteriser binds its tables after it has prepared the frame.
            if self.reads_pages
                && let Some(pages) = &mut (*((*header).images as *mut ImageCaches)).pages
            {
                pages.validate((*header).tables[abi::ALLOCATION_TABLE as usize].records);
            }
            match &self.executable {
                Executable::Native(code) => {
                    if self.cleared_workgroup_bytes != 0 {
                        frame.add(abi::WORKGROUP_MEMORY_OFFSET).write_bytes(0, self.cleared_workgroup_bytes);
                    }
                    code.call(frame);
                }
                Executable::Interpreted(shader) => {
                    let name = || self.label.describe();
                    if interpreter::run_workgroup(shader, name, &*header, scratch).is_err() {
                        CancelFlag::of(&*header).fail(fmt::from_fn(|f| write!(f, "{}: out of host memory", name())));
                    }
                }
            }
        }
    }

    /// The nanoseconds that a workgroup is expected to take: at least one.
    pub(crate) fn expected_nanos(&self) -> u64 {
        self.workgroup_nanos.load(Relaxed).max(1).into()
    }

    /// Updates the expected time from a run. Running a heavy dispatch alone costs more than sharing a light one, so the
    /// estimate rises at once but falls by at most half.
    pub(crate) fn record_time(&self, workgroups: u64, elapsed: Duration) {
        let Some(measured) = (elapsed.as_nanos() as u64).checked_div(workgroups) else { return };
        let measured = measured.min(u64::from(Self::UNMEASURED - 1)) as u32;
        let previous = self.workgroup_nanos.load(Relaxed);
        let floor = if previous == Self::UNMEASURED { 0 } else { previous / 2 };
        self.workgroup_nanos.store(measured.max(floor), Relaxed);
    }
}

/// What a frame keeps for the requests of image instructions. [`abi::Header::images`] points to it.
#[derive(Default)]
pub(super) struct ImageCaches {
    pub pages: Option<Box<PageCache>>,
    pub routines: Routines,
}

#[derive(Default)]
pub(super) struct Routines {
    pub programs: FxHashMap<Routine, Program>,
    /// Their back end, which is their callers', and whether they are listed for `perf`.
    pub compiled_for: Option<(Backend, bool)>,
    /// The frame that they run in.
    pub frame: Option<Memory>,
    pub scratch: interpreter::Scratch,
}

/// One thread's working memory, kept from dispatch to dispatch.
#[derive(Default)]
pub(crate) struct Frame {
    memory: Option<Memory>,
    heartbeat: Option<Heartbeat>,
    scratch: interpreter::Scratch,
    images: ImageCaches,
    /// Spare frames for ray tracing shaders, which need one for each level of calls. The outermost level takes the
    /// last.
    pub nested: Vec<Frame>,
}

impl Frame {
    /// Frees its page cache and its routines.
    pub fn forget_images(&mut self) {
        self.images = ImageCaches::default();
    }

    /// Sets the frame up for one dispatch.
    pub fn prepare<'a>(&'a mut self, program: &'a Program, header: &abi::Header) -> Result<Runner<'a>, OutOfMemory> {
        let memory = match &mut self.memory {
            Some(memory) if memory.size() >= program.frame_bytes => memory.as_ptr(),
            outgrown => {
                *outgrown = None;
                let memory = Memory::new(program.frame_bytes)?;
                fallible::headroom()?;
                outgrown.insert(memory).as_ptr()
            }
        };
        let private = (program.private_bytes != 0).then(|| PrivateMemory::new(program.private_bytes)).transpose()?;
        let page_cache = if program.reads_pages { PageCache::prepare(&mut self.images.pages)? } else { 0 };
        let (routines, compiled_for) = (&mut self.images.routines, Some((program.backend, program.has_perf_map)));
        if program.calls_routines && std::mem::replace(&mut routines.compiled_for, compiled_for) != compiled_for {
            routines.programs.clear();
        }
        // SAFETY: the memory is aligned for a header, and `frame_bytes` includes one.
        unsafe {
            let own = memory.cast::<abi::Header>();
            own.copy_from_nonoverlapping(header, 1);
            ((*own).page_cache, (*own).images) = (page_cache, (&raw mut self.images).expose_provenance() as u64);
            (*own).private_memory = private.as_ref().map_or(0, |private| private.memory.as_ptr() as u64);
        }
        let heartbeat = self.heartbeat.get_or_insert_with(Heartbeat::new);
        heartbeat.prepare(memory.addr() as u64, header.cancel, &program.label);
        Ok(Runner {
            program,
            memory,
            heartbeat,
            scratch: &mut self.scratch,
            _private: private,
            _mode: FloatMode::enter(),
        })
    }
}

/// A frame that is set up to run workgroups.
pub(crate) struct Runner<'a> {
    program: &'a Program,
    memory: *mut u8,
    heartbeat: &'a Heartbeat,
    scratch: &'a mut interpreter::Scratch,
    /// Private memory that is too large to keep from one dispatch to the next.
    _private: Option<PrivateMemory>,
    _mode: FloatMode,
}

impl Runner<'_> {
    /// Replaces one of the header's tables.
    pub fn set_table(&mut self, index: u32, table: abi::Table) {
        // SAFETY: `prepare` wrote a header here.
        unsafe { (*self.memory.cast::<abi::Header>()).tables[index as usize] = table };
    }

    /// Replaces the size of the dispatch.
    pub fn set_workgroup_count(&mut self, count: [u32; 3]) {
        // SAFETY: `prepare` wrote a header here.
        unsafe { (*self.memory.cast::<abi::Header>()).workgroup_count = count };
    }

    /// Replaces the first of the header's tables and push constants.
    #[inline]
    pub fn bind(&mut self, tables: &[abi::Table], push_constants: &[u8]) {
        // SAFETY: `prepare` wrote a header here, and no shader is running in the frame.
        let header = unsafe { &mut *self.memory.cast::<abi::Header>() };
        header.tables[..tables.len()].copy_from_slice(tables);
        header.push_constants[..push_constants.len()].copy_from_slice(push_constants);
    }

    /// Runs a ray tracing shader on a batch of `invocations`.
    ///
    /// # Safety
    /// As for [`Self::run`], and `batch` must be the address of a `&mut dyn` [`RayCalls`](super::services::RayCalls)
    /// for them.
    pub unsafe fn run_batch(&mut self, invocations: u32, batch: u64) {
        let header = self.memory.cast::<abi::Header>();
        // SAFETY: `prepare` wrote a header here, and the caller vouches for the rest.
        unsafe {
            ((*header).workgroup_count, (*header).context) = ([invocations, 1, 1], batch);
            self.run([0; 3]);
        }
    }

    /// Runs one workgroup.
    ///
    /// # Safety
    /// The program must be [trusted](Program#trust), and the addresses in the header valid, as [`abi`] describes.
    pub unsafe fn run(&mut self, workgroup_id: [u32; 3]) {
        let header = self.memory.cast::<abi::Header>();
        self.heartbeat.beat();
        // SAFETY: `prepare` made the frame large enough for this program and wrote its header. The caller vouches
        // for the rest.
        unsafe {
            (*header).workgroup_id = workgroup_id;
            self.program.run_in(self.memory, self.scratch);
        }
        self.heartbeat.beat();
    }
}
