//! Runs a shader over buffers, with a chosen back end and compile options.

use std::panic::{AssertUnwindSafe, catch_unwind};
use tachylite::Options;
use tachylite::ir::{Builder, Mode, Op, Shader, Type, Value};
use tachylite_runtime::{Backend, Cancellation, Dispatcher, Memory, Program, Workers};

/// A back end, and how to compile for it.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub backend: Backend,
    pub optimize: bool,
    pub wave_lanes: Option<u32>,
    pub force_spills: bool,
}

impl Config {
    pub const ORACLE: Self =
        Self { backend: Backend::Interpreter, optimize: false, wave_lanes: None, force_spills: false };

    fn options(self) -> Options {
        let Self { backend, optimize, wave_lanes, force_spills } = self;
        Options { target: backend.target(), optimize, wave_lanes, force_spills, ..Options::default() }
    }
}

/// For the first target of each family that this CPU runs: every wave width with and without forced spills, and
/// unoptimised code once. The others differ from it in a few instructions, and run once.
pub fn native_configs() -> impl Iterator<Item = Config> {
    Backend::available().filter(|&backend| backend != Backend::Interpreter).flat_map(|backend| {
        let plain = Config { backend, optimize: true, ..Config::ORACLE };
        let at_width =
            move |lanes| [false, true].map(|force_spills| Config { wave_lanes: Some(lanes), force_spills, ..plain });
        let is_first = Backend::available().find(|other| other.name() == backend.name()) == Some(backend);
        let widths = [8, 16, 32].into_iter().filter(move |_| is_first).flat_map(at_width);
        widths.chain([Config { optimize: !is_first, ..plain }])
    })
}

/// The contents of each buffer.
pub type Buffers = Vec<Vec<u8>>;

/// A dispatch and its inputs. The push constants are the start of the first buffer.
#[derive(Clone)]
pub struct TestCase {
    pub shader: Shader,
    pub workgroups: [u32; 3],
    pub buffers: Buffers,
}

/// The binding that is an array of all the buffers. Before it, each has one of its own.
pub const ARRAY_BINDING: u32 = 100;

/// The start of descriptor `index` of a binding.
pub fn descriptor(b: &mut Builder, mode: Mode, binding: u32, index: Value) -> Value {
    let resource = b.emit(Op::ResourceIndex, Type::Resource, &[index], binding.into());
    b.emit(Op::LoadDescriptor, Type::Ptr(mode), &[resource], 0)
}

/// The start of a storage buffer.
pub fn buffer(b: &mut Builder, binding: u32) -> Value {
    let first = b.i32(0);
    descriptor(b, Mode::Storage, binding, first)
}

/// `pointer + index * stride + offset`.
pub fn element(b: &mut Builder, pointer: Value, index: Value, stride: u32, offset: u32) -> Value {
    let element = b.emit(Op::DerefElement, b.ty(pointer), &[pointer, index], stride.into());
    member(b, element, offset)
}

/// `pointer + offset`.
pub fn member(b: &mut Builder, pointer: Value, offset: u32) -> Value {
    b.emit(Op::DerefMember, b.ty(pointer), &[pointer], offset.into())
}

impl TestCase {
    pub fn lowered(&self, config: Config) -> Shader {
        let count = self.buffers.len() as u32;
        let mut layout = Dispatcher::plain_layout(count);
        layout.bindings.push(tachylite::abi::Binding { binding: ARRAY_BINDING, count, ..layout.bindings[0] });
        tachylite::lower(self.shader.clone(), &layout, &config.options()).unwrap()
    }

    pub fn run(&self, config: Config) -> Buffers {
        self.run_lowered(&self.lowered(config), config)
    }

    /// Runs another shader in place of its own.
    pub fn run_lowered(&self, lowered: &Shader, config: Config) -> Buffers {
        let program = Program::new(lowered, &config.options(), config.backend).unwrap();
        let mut dispatcher = Dispatcher::new(Workers::new(1).into(), Cancellation::default());
        dispatcher.push_constants_mut().iter_mut().zip(&self.buffers[0]).for_each(|(to, from)| *to = *from);
        let upload = |bytes: &Vec<u8>| {
            let mut memory = Memory::new(bytes.len()).unwrap();
            memory.bytes_mut().copy_from_slice(bytes);
            memory
        };
        let mut memories: Vec<Memory> = self.buffers.iter().map(upload).collect();
        // SAFETY: the shader is well-formed code, whose every access is checked or in bounds.
        unsafe { dispatcher.run(&program, self.workgroups, &mut memories) }.unwrap();
        memories.iter_mut().map(|memory| memory.bytes_mut().to_vec()).collect()
    }

    /// Describes how the results under `config` differ from `expected`, if they do.
    pub fn mismatch(&self, config: Config, expected: &Buffers) -> Option<String> {
        let Ok(actual) = catch_unwind(AssertUnwindSafe(|| self.run(config))) else { return Some("a panic".into()) };
        let index = (0..actual.len()).find(|&index| actual[index] != expected[index])?;
        let (word, (got, want)) =
            actual[index].chunks(4).zip(expected[index].chunks(4)).enumerate().find(|(_, (got, want))| got != want)?;
        Some(format!("buffer {index} has {got:02x?} at byte {}, not {want:02x?}", 4 * word))
    }
}
