//! Compiles OpenCL C, and runs it in several ways that must agree.

use std::path::{Path, PathBuf};
use tachylite_compute::{Backend, Buffer, Kernel, Module, Range, Settings};
use tachylite_harness::tools;

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders/kernels").join(name)
}

pub fn compile(source: &Path, address_bits: u32, arguments: &[&str]) -> Vec<u8> {
    tools::to_bytes(&tools::opencl(source, address_bits, arguments).unwrap_or_else(|why| panic!("{why}")))
}

/// One source as modules for each address width and each back end.
pub struct Modules(Vec<(String, Module)>);

impl Modules {
    pub fn new(source: &Path, arguments: &[&str]) -> Self {
        let mut modules = Vec::new();
        for (bits, subgroup_size) in [(64, 8), (32, 16)] {
            let bytes = compile(source, bits, arguments);
            for (backend, threads) in [(Backend::detect(), 2), (Backend::Interpreter, 1)] {
                let settings = Settings { backend, threads, subgroup_size, ..Settings::from_env().unwrap() };
                modules.push((
                    format!("{bits} bits on {}", backend.name()),
                    Module::with_settings(&bytes, settings).unwrap(),
                ));
            }
        }
        Self(modules)
    }

    /// Keeps just one module for each width and each back end, for sources in which the two have nothing to do with
    /// each other.
    pub fn halved(mut self) -> Self {
        self.0.drain(1..3);
        self
    }

    /// What `run` gives for a kernel, which must be the same in every module.
    #[track_caller]
    pub fn agreed<T: PartialEq>(&self, name: &str, run: impl Fn(&mut Kernel, &str) -> T) -> T {
        let mut results = self.0.iter().map(|(way, module)| {
            (way, run(&mut module.kernel(Some(name)).unwrap_or_else(|why| panic!("{name}, {way}: {why}")), way))
        });
        let (_, first) = results.next().unwrap();
        results.for_each(|(way, result)| assert!(result == first, "{name} gives other bits with {way}"));
        first
    }

    /// Runs a kernel that takes only buffers, and gives what they hold afterwards.
    #[track_caller]
    pub fn run<const N: usize>(&self, name: &str, range: &Range, contents: [&[u64]; N]) -> [Vec<u64>; N] {
        self.agreed(name, |kernel, _| {
            let mut buffers = contents.map(|words| Buffer::from_slice(words).unwrap());
            kernel.run(range, buffers.iter_mut().map(Into::into)).unwrap();
            buffers.map(|mut buffer| buffer.as_mut_slice().to_vec())
        })
    }
}
