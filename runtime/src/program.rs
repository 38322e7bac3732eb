//! A shader that is ready to run, and the memory that it runs in.

use crate::cancellation::Flag;
use crate::fallible::Claim;
use crate::label::{Label, PipelineName};
use crate::os::CodeMemory;
use crate::private_memory::PrivateMemory;
use crate::watchdog::Pulse;
use crate::{Backend, Compiler, FloatMode, Memory, OutOfMemory, fallible, interpreter};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use tachylite::{Options, abi, ir, x86};

/// A bound on the memory that the back end holds at once, for each instruction of lowered IR.
const BYTES_PER_INSTRUCTION: usize = 1 << 10;

/// A compute shader, compiled for one back end.
pub struct Program {
    label: Label,
    engine: Engine,
    /// In each of a dispatch's workgroups, of which one run does so many.
    invocations: u32,
    pub(crate) packs: u32,
    workgroup_bytes: usize,
    frame_bytes: usize,
    private_bytes: usize,
    /// What a workgroup is expected to take. It starts high, so that an unknown shader gets all the workers.
    workgroup_nanos: AtomicU32,
}

enum Engine {
    Native(CodeMemory),
    Interpreted(Box<ir::Shader>),
}

/// A program as plain data, which a cache can hold.
#[derive(Serialize, Deserialize)]
pub(crate) struct Compiled {
    name: String,
    stage: ir::Stage,
    code: Code,
    invocations: u32,
    workgroup_bytes: usize,
    frame_bytes: usize,
    private_bytes: usize,
}

#[derive(Serialize, Deserialize)]
enum Code {
    Native(#[serde(with = "serde_bytes")] Vec<u8>),
    Interpreted(Box<ir::Shader>),
}

impl Compiled {
    pub fn new(lowered: &ir::Shader, options: &Options, backend: Backend) -> Result<Self, OutOfMemory> {
        let _claim = Claim::new(lowered.entry().len() * BYTES_PER_INSTRUCTION)?;
        let (code, frame_bytes, private_bytes) = match backend {
            Backend::Avx2 if lowered.checks.is_none() => {
                let code = x86::compile(&tachylite::widen(lowered, options));
                (Code::Native(code.bytes), code.frame_bytes, code.private_bytes)
            }
            _ => (Code::Interpreted(Box::new(lowered.clone())), 0, 0),
        };
        if frame_bytes > abi::MAX_FRAME_BYTES {
            return Err(OutOfMemory);
        }
        let workgroup_bytes = lowered.workgroup_bytes as usize;
        let frame_bytes = frame_bytes.max(abi::WORKGROUP_MEMORY_OFFSET + workgroup_bytes);
        let name = format!("{} shader {:?}", lowered.stage.name().replace('_', " "), lowered.name);
        Ok(Self {
            name,
            stage: lowered.stage,
            code,
            invocations: lowered.invocations(),
            workgroup_bytes,
            frame_bytes,
            private_bytes,
        })
    }

    pub fn load(self, pipeline: PipelineName, has_perf_map: bool) -> Result<Program, OutOfMemory> {
        let Self { name, stage, code, invocations, workgroup_bytes, frame_bytes, private_bytes } = self;
        let engine = match code {
            Code::Native(bytes) => Engine::Native(CodeMemory::new(&bytes)?),
            Code::Interpreted(shader) => Engine::Interpreted(shader),
        };
        if let (Engine::Native(code), true) = (&engine, has_perf_map) {
            code.add_to_perf_map(&name);
        }
        let label = Label::new(name, stage, pipeline);
        Ok(Program {
            label,
            engine,
            invocations,
            packs: 1,
            workgroup_bytes,
            frame_bytes,
            private_bytes,
            workgroup_nanos: Program::UNMEASURED.into(),
        })
    }
}

impl Program {
    const UNMEASURED: u32 = u32::MAX;

    /// Finishes compiling the result of [`tachylite::lower`], with no cache.
    ///
    /// # Panics
    /// If `backend` is not available on this CPU.
    pub fn new(lowered: &ir::Shader, options: &Options, backend: Backend) -> Result<Self, OutOfMemory> {
        Compiler::new(*options, backend).program((), || lowered.clone())
    }

    /// The invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        self.invocations
    }

    /// Says that it came from [`tachylite::Bound::packed`].
    pub(crate) fn packing(self, packs: u32) -> Self {
        Self { invocations: self.invocations / packs, packs, ..self }
    }

    pub(crate) fn backend(&self) -> Backend {
        if let Engine::Native(_) = self.engine { Backend::Avx2 } else { Backend::Interpreter }
    }

    /// What reports call it, if it was compiled for checked mode.
    pub(crate) fn name_if_checked(&self) -> Option<String> {
        matches!(&self.engine, Engine::Interpreted(shader) if shader.checks.is_some()).then(|| self.label.describe())
    }

    /// The nanoseconds that a workgroup is expected to take: at least one.
    pub(crate) fn expected_nanos(&self) -> u64 {
        self.workgroup_nanos.load(Relaxed).max(1).into()
    }

    /// Learns from a run. Running a heavy dispatch alone costs more than sharing a light one, so the expectation
    /// rises at once and falls by halves.
    pub(crate) fn record_time(&self, workgroups: u64, elapsed: Duration) {
        let Some(measured) = (elapsed.as_nanos() as u64).checked_div(workgroups) else { return };
        let measured = measured.min(u64::from(Self::UNMEASURED - 1)) as u32;
        let previous = self.workgroup_nanos.load(Relaxed);
        let floor = if previous == Self::UNMEASURED { 0 } else { previous / 2 };
        self.workgroup_nanos.store(measured.max(floor), Relaxed);
    }
}

/// One thread's working memory, kept from dispatch to dispatch.
#[derive(Default)]
pub(crate) struct Frame {
    memory: Option<Memory>,
    pulse: Option<Pulse>,
    scratch: interpreter::Scratch,
    /// For shaders that call each other: the frames that no level is using. The outermost level's is last.
    pub nested: Vec<Frame>,
}

impl Frame {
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
        // SAFETY: the memory is aligned for a header, and `frame_bytes` includes one.
        unsafe {
            let own = memory.cast::<abi::Header>();
            own.copy_from_nonoverlapping(header, 1);
            (*own).private_memory = private.as_ref().map_or(0, |private| private.memory.as_ptr() as u64);
        }
        let pulse = self.pulse.get_or_insert_with(Pulse::new);
        pulse.prepare(memory.addr() as u64, header.cancel, &program.label);
        Ok(Runner { program, memory, pulse, scratch: &mut self.scratch, _private: private, _mode: FloatMode::enter() })
    }
}

/// A frame that is set up to run workgroups.
pub(crate) struct Runner<'a> {
    program: &'a Program,
    memory: *mut u8,
    pulse: &'a Pulse,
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

    /// Runs so many invocations of a ray tracing shader.
    ///
    /// # Safety
    /// As for [`Self::run`], and `batch` must be the address of the [`crate::rays::Batch`] that has them.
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
    /// The addresses in the header must be valid, as [`abi`] describes.
    pub unsafe fn run(&mut self, workgroup_id: [u32; 3]) {
        let header = self.memory.cast::<abi::Header>();
        self.pulse.beat();
        // SAFETY: `prepare` made the frame large enough for this program and wrote its header, and a `Compiler`
        // checked the CPU. The caller vouches for the rest.
        unsafe {
            (*header).workgroup_id = workgroup_id;
            match &self.program.engine {
                Engine::Native(code) => {
                    if self.program.workgroup_bytes != 0 {
                        self.memory.add(abi::WORKGROUP_MEMORY_OFFSET).write_bytes(0, self.program.workgroup_bytes);
                    }
                    code.call(self.memory);
                }
                Engine::Interpreted(shader) => {
                    let name = || self.program.label.describe();
                    if interpreter::run_workgroup(shader, name, &*header, self.scratch).is_err() {
                        Flag::of(&*header).fail(fmt::from_fn(|f| write!(f, "{}: out of host memory", name())));
                    }
                }
            }
        }
        self.pulse.beat();
    }
}
