//! Vulkan compute shaders that work on buffers.

use crate::device::Device;
use crate::{Buffer, Error, Module, NumberType, Printed, Result, Stage, ensure};
use std::collections::BTreeSet;
use tachylite::abi::{self, Layout, PUSH_CONSTANT_BYTES};
use tachylite::ir::{self, Mode, Op, Resource, Variable};
use tachylite_runtime::{Dispatcher, Program};

/// A buffer for a descriptor. Several with the same set and binding fill an array, in their order.
pub struct Binding<'a> {
    /// The descriptor set.
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
    /// The buffer.
    pub buffer: &'a mut Buffer,
}

/// A Vulkan compute shader. It is compiled at its first run.
pub struct Shader {
    module: Module,
    shader: ir::Shader,
    /// The resources that the shader statically uses, sorted by set and binding.
    resources: Vec<(Resource, Variable)>,
    push_bytes: Option<u32>,
    program: Option<(Layout, Program)>,
    device: Device,
}

impl Shader {
    pub(crate) fn new(module: Module, name: &str) -> Result<Self> {
        let shader = module.translate(name, Stage::Compute, None)?.shader;
        let instructions = shader.functions.iter().flat_map(|function| function.values().map(|value| &function[value]));
        let named = instructions.filter(|inst| inst.op == Op::ResourceIndex);
        let named: BTreeSet<_> =
            named.map(|inst| tachylite::ir::BindingName::decode(inst.imm)).map(|it| (it.set, it.binding)).collect();
        let mut resources: Vec<_> = shader.variables.iter().filter_map(|it| Some((it.resource?, it.clone()))).collect();
        resources.retain(|(resource, _)| named.contains(&(resource.set, resource.binding)));
        resources.sort_by_key(|(resource, _)| (resource.set, resource.binding));
        for (Resource { set, binding, .. }, variable) in &resources {
            let is_buffer = matches!(variable.mode, Mode::Storage | Mode::Uniform);
            ensure!(
                is_buffer,
                "{set}.{binding} is not a storage or uniform buffer, so only the Vulkan driver can bind it"
            );
        }
        let push_bytes = shader.variables.iter().filter(|it| it.mode == Mode::PushConstant).map(|it| it.size).max();
        let device = module.device();
        Ok(Self { module, shader, resources, push_bytes, program: None, device })
    }

    /// Its name and what it uses, such as `main(0.0: storage buffer, 8 bytes of push constants)`.
    pub fn signature(&self) -> String {
        let resource = |(Resource { set, binding, count }, variable): &(Resource, Variable)| {
            let array = match count {
                0 => "[]".to_owned(),
                1 => String::new(),
                _ => format!("[{count}]"),
            };
            let name = if variable.name.is_empty() { String::new() } else { format!(" {}", variable.name) };
            let size = if variable.size == 0 { String::new() } else { format!(" of at least {} bytes", variable.size) };
            format!("{set}.{binding}: {} buffer{name}{array}{size}", variable.mode.name())
        };
        let push = self.push_bytes.map(|bytes| format!("{bytes} bytes of push constants"));
        let parts: Vec<_> = self.resources.iter().map(resource).chain(push).collect();
        tachylite_runtime::escape_controls(&format!("{}({})", self.shader.name, parts.join(", ")))
    }

    /// The scalar types in the buffer block at a binding.
    pub fn binding_contents(&self, set: u32, binding: u32) -> Vec<NumberType> {
        self.module.declarations.binding_contents(set, binding)
    }

    /// Dispatches `groups` workgroups along each axis, and returns what they printed.
    ///
    /// After a timeout the buffers hold what was written so far. After any other error nothing has run.
    pub fn run<'a>(
        &mut self,
        groups: [u32; 3],
        bindings: impl IntoIterator<Item = Binding<'a>>,
        push_constants: &[u8],
    ) -> Result<Printed> {
        let mut bindings: Vec<_> = bindings.into_iter().collect();
        bindings.sort_by_key(|each| (each.set, each.binding));
        let checked = self.check_bindings(&bindings).and_then(|()| self.check_push_constants(push_constants.len()));
        checked.map_err(|error| Error::new(format_args!("{error}\nthe shader is {}", self.signature())))?;

        let (plain, mut layout, mut next) = (Dispatcher::plain_layout(bindings.len() as u32), Layout::default(), 0);
        for array in bindings.chunk_by(|a, b| (a.set, a.binding) == (b.set, b.binding)) {
            let (set, binding, count) = (array[0].set, array[0].binding, array.len() as u32);
            layout.bindings.push(abi::Binding { set, binding, count, ..plain.bindings[next] });
            next += array.len();
        }
        let program = match self.program.take() {
            Some((known, program)) if known == layout => program,
            _ => self.module.compile(self.shader.clone(), &layout)?,
        };
        let (_, program) = self.program.insert((layout, program));

        let mut memories: Vec<_> = bindings.into_iter().map(|each| &mut each.buffer.0).collect();
        #[expect(unsafe_code, reason = "it runs generated code")]
        // SAFETY: the program is a compute shader that the front end translated, compiled unchanged and with no cache.
        self.device.run(push_constants, |dispatcher| unsafe { dispatcher.run(program, groups, &mut memories) })
    }

    fn check_bindings(&self, bindings: &[Binding]) -> Result<()> {
        for &Binding { set, binding, .. } in bindings {
            ensure!(self.module.declarations.bindings.contains(&(set, binding)), "there is no binding {set}.{binding}");
        }
        for &(Resource { set, binding, count }, Variable { size, .. }) in &self.resources {
            let given = || bindings.iter().filter(|each| (each.set, each.binding) == (set, binding));
            let Some(min_size) = given().map(|each| each.buffer.size()).min() else {
                return Err(Error::new(format_args!("nothing is bound to {set}.{binding}")));
            };
            let len = given().count();
            ensure!(
                [0, len].contains(&(count as usize)),
                "the number of buffers for {set}.{binding} is {len}, but must be {count}"
            );
            ensure!(min_size >= size as usize, "the buffer for {set}.{binding} has {min_size} bytes, but needs {size}");
        }
        Ok(())
    }

    fn check_push_constants(&self, given: usize) -> Result<()> {
        ensure!(
            given <= PUSH_CONSTANT_BYTES,
            "{given} bytes of push constants pass the limit of {PUSH_CONSTANT_BYTES}"
        );
        let needed = match self.push_bytes {
            None if self.module.declarations.has_push_constants => given,
            bytes => bytes.unwrap_or(0) as usize,
        };
        // Vulkan's push constant sizes are multiples of four, so allow for that padding.
        let fits = (needed..=needed.next_multiple_of(4)).contains(&given);
        ensure!(fits, "there are {given} bytes of push constants, but there must be {needed}");
        Ok(())
    }
}
