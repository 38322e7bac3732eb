//! Runs OpenCL kernels: checks the arguments, compiles a program for each workgroup size, and dispatches the NDRange.

use crate::device::{Device, LOG_BYTES};
use crate::{Arg, Buffer, Error, Module, NumberType, Printed, Range, Result, Stage, Type, ensure};
use std::collections::HashMap;
use tachylite::abi::Layout;
use tachylite::ir::AddressFormat;
use tachylite::spirv::{self, KernelLaunch, ParameterKind};
use tachylite_runtime::Program;

/// The size past which a kernel's cache of compiled programs is cleared.
const MAX_PROGRAMS: usize = 64;

/// An OpenCL kernel. It is compiled at its first run with each workgroup size, and its module's `global` variables
/// keep their values from run to run.
pub struct Kernel {
    module: Module,
    name: String,
    /// The kernel translated with no launch parameters, for its signature, globals and required workgroup size.
    interface: spirv::OpenClKernel,
    globals: Buffer,
    programs: HashMap<KernelLaunch, Program>,
    device: Device,
}

/// The arguments of a run, grouped by how they are passed.
#[derive(Default)]
struct KernelArguments<'a> {
    buffers: Vec<&'a mut Buffer>,
    local_bytes: Vec<u32>,
    values: Vec<u8>,
}

impl Kernel {
    pub(crate) fn new(module: Module, name: String) -> Result<Self> {
        let interface = module.translate(&name, Stage::Kernel, None)?;
        let (globals, device) = (Buffer::from_slice(&interface.globals)?, module.device());
        Ok(Self { module, name, interface, globals, programs: HashMap::new(), device })
    }

    /// Its name and its parameters, such as `scale(global f32*, f32)`.
    pub fn signature(&self) -> String {
        let parameters: Vec<_> = self.interface.parameters.iter().map(|each| each.declaration.as_str()).collect();
        tachylite_runtime::escape_controls(&format!("{}({})", self.name, parameters.join(", ")))
    }

    /// The scalar types in the pointee of parameter `index`, counted from zero. Empty if the parameter is not a
    /// pointer.
    pub fn parameter_contents(&self, index: usize) -> Vec<NumberType> {
        self.module.declarations.parameter_contents(&self.name, index)
    }

    /// Runs every work-item of `range`, and gives what they printed.
    ///
    /// After a timeout the buffers hold what was written so far. After any other error nothing has run.
    pub fn run<'a>(&mut self, range: &Range, arguments: impl IntoIterator<Item = Arg<'a>>) -> Result<Printed> {
        let with_signature = |error| Error::new(format_args!("{error}\nthe kernel is {}", self.signature()));
        let KernelArguments { buffers, local_bytes, values } =
            self.classify_arguments(arguments.into_iter().collect()).map_err(with_signature)?;
        let addresses = self.interface.shader.addresses;
        let last_id = addresses.map_or(Type::I32, AddressFormat::ty).mask();
        let (range, enqueued_size) = range.resolve(self.interface.required_size, last_id)?;

        if self.programs.len() > MAX_PROGRAMS {
            self.programs.clear();
        }
        let mut dispatches = Vec::new();
        for (workgroup_size, count) in split_range(range.size, enqueued_size) {
            let (local_bytes, has_offset) = (local_bytes.clone(), range.offset != [0; 3]);
            let launch = KernelLaunch { enqueued_size, workgroup_size, local_bytes, has_offset };
            if !self.programs.contains_key(&launch) {
                let shader = self.module.translate(&self.name, Stage::Kernel, Some(&launch))?.shader;
                self.programs.insert(launch.clone(), self.module.compile(shader, &Layout::default())?);
            }
            dispatches.push((launch, count));
        }

        let (mut values, mut unused) = (Buffer::from_slice(&values)?, Buffer::zeroed(0)?);
        let mut log = Buffer::zeroed(if self.interface.prints { LOG_BYTES } else { 0 })?;
        const _: () = assert!(
            spirv::OpenClKernel::ARGUMENTS == 1 && spirv::OpenClKernel::LOG == 2 && AddressFormat::GLOBALS == 4
        );
        let mut memories = vec![&mut values.0, &mut log.0, &mut unused.0, &mut self.globals.0];
        memories.extend(buffers.into_iter().map(|buffer| &mut buffer.0));
        let output = self.device.run(&range.to_bytes(), |dispatcher| {
            #[expect(unsafe_code, reason = "it runs generated code")]
            dispatches.iter().try_for_each(|(launch, count)| {
                // SAFETY: the program is a kernel that the front end translated, compiled unchanged and with no cache.
                unsafe { dispatcher.run(&self.programs[launch], *count, &mut memories) }
            })
        })?;
        let strings = addresses.map_or(0, |addresses| addresses.start(AddressFormat::CONSTANT));
        let logged = Printed::read(log.as_mut_slice(), &self.interface.shader.data, strings);
        Ok(Printed {
            text: logged.text + &output.text,
            is_incomplete: logged.is_incomplete || output.is_incomplete,
            reports: output.reports,
        })
    }

    /// Checks each argument against its parameter.
    fn classify_arguments<'a>(&self, arguments: Vec<Arg<'a>>) -> Result<KernelArguments<'a>> {
        let (given, needed) = (arguments.len(), self.interface.parameters.len());
        ensure!(given == needed, "the number of arguments is {given}, but must be {needed}");
        let max_bytes = self.interface.shader.addresses.map_or(0, AddressFormat::max_bytes);
        let mut classified = KernelArguments::default();
        for (number, (parameter, mut argument)) in (1..).zip(self.interface.parameters.iter().zip(arguments)) {
            if let ParameterKind::Value { offset, size, components } = parameter.kind
                && let Some(bytes) = argument.value_for(size, components)
            {
                classified.values.resize(offset as usize, 0);
                classified.values.extend(bytes);
                continue;
            }
            match (parameter.kind, argument) {
                (ParameterKind::Buffer, Arg::Buffer(buffer)) => {
                    let size = buffer.size() as u64;
                    ensure!(
                        size <= max_bytes,
                        "argument {number} has {size} bytes, and 32-bit addresses leave it {max_bytes}"
                    );
                    classified.buffers.push(buffer);
                }
                (ParameterKind::Local, Arg::Local(bytes)) => {
                    let limit = tachylite::MAX_WORKGROUP_BYTES;
                    ensure!(
                        (1..=limit).contains(&bytes),
                        "argument {number} must have 1 to {limit} bytes, not {bytes}"
                    );
                    classified.local_bytes.push(bytes);
                }
                (_, argument) => {
                    let declaration = &parameter.declaration;
                    return Err(Error::new(format_args!(
                        "argument {number} is {argument}, which does not fit `{declaration}`"
                    )));
                }
            }
        }
        Ok(classified)
    }
}

/// Splits an NDRange with non-uniform workgroups into at most eight uniform dispatches: the interior, and the remainder
/// along each combination of axes. Yields each one's workgroup size and workgroup count.
fn split_range(global: [u32; 3], local: [u32; 3]) -> impl Iterator<Item = ([u32; 3], [u32; 3])> {
    let part = move |edges: usize| {
        let axes = [0, 1, 2].map(|axis| match edges >> axis & 1 {
            0 => (local[axis], global[axis] / local[axis]),
            _ => (global[axis] % local[axis], 1),
        });
        (axes.map(|(size, _)| size), axes.map(|(_, count)| count))
    };
    (0..8).map(part).filter(|(size, count)| !size.contains(&0) && !count.contains(&0))
}
