//! A SPIR-V module, and the choice of an entry point.

use crate::device::Device;
use crate::{Error, Kernel, Result, Settings, Shader, Stage, Type, ensure};
use std::sync::Arc;
use tachylite::spirv::{self, Declarations, DeclaredEntryPoint, Index};
use tachylite::{abi, ir};
use tachylite_runtime::{Compiler, FloatMode, Program, SUBGROUP_SIZES};

/// A SPIR-V module, with the values of its specialisation constants.
#[derive(Clone)]
pub struct Module {
    words: Arc<[u32]>,
    index: Arc<Index>,
    settings: Settings,
    pub(crate) declarations: Arc<Declarations>,
    specialization: Vec<(u32, u64)>,
}

impl Module {
    /// The module in the bytes of a `.spv` file, in either byte order. The `TACHYLITE_*` environment variables say how
    /// it is run.
    pub fn new(bytes: &[u8]) -> Result<Self> {
        tachylite_runtime::trace::start_from_env().map_err(Error::new)?;
        Self::with_settings(bytes, Settings::from_env().map_err(Error::new)?)
    }

    /// Like [`Self::new`], but ignores the environment.
    pub fn with_settings(bytes: &[u8], settings: Settings) -> Result<Self> {
        ensure!(settings.backend.is_available(), "this CPU cannot run the {} back end", settings.backend.name());
        for lanes in [settings.subgroup_size].into_iter().chain(settings.wave_lanes) {
            ensure!(
                SUBGROUP_SIZES.contains(&lanes),
                "a subgroup or a wave cannot have {lanes} lanes, only {SUBGROUP_SIZES:?}"
            );
        }
        let (words, rest) = bytes.as_chunks();
        ensure!(rest.is_empty(), "not SPIR-V: its {} bytes end inside a word, at word {}", bytes.len(), words.len());
        let is_big_endian = words.first() == Some(&spirv::MAGIC_NUMBER.to_be_bytes());
        let word = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let words: Arc<[u32]> = words.iter().copied().map(word).collect();
        // An unknown instruction most likely comes with an unsupported capability, which makes the better error.
        let first_cause = |error| {
            let (shaders, kernels) = (spirv::Capabilities::vulkan(), spirv::OpenClKernel::capabilities());
            Error::new(spirv::check(&words, &shaders.iter().chain(kernels.iter()).collect()).err().unwrap_or(error))
        };
        let declarations = Arc::new(Declarations::read(&words).map_err(first_cause)?);
        let index = Arc::new(Index::new(&words).map_err(first_cause)?);
        Ok(Self { words, index, settings, declarations, specialization: Vec::new() })
    }

    /// The name and the stage of the entry point with this name, or of the only one.
    ///
    /// Where stages share a name, `NAME:STAGE` chooses one, as in `main:vertex`. The name alone is that of the compute
    /// shader or the kernel. This holds for every method that takes a name.
    pub fn entry_point(&self, name: Option<&str>) -> Result<(String, Stage)> {
        self.choose_entry_point(name, Stage::is_dispatched)
    }

    fn choose_entry_point(&self, name: Option<&str>, is_preferred: impl Fn(Stage) -> bool) -> Result<(String, Stage)> {
        ensure!(!self.index.entry_points().is_empty(), "the module has no entry point");
        let mut found: Vec<_> = name.map_or(self.index.entry_points(), |name| self.index.named(name)).iter().collect();
        if let (true, Some((name, stage))) = (found.is_empty(), name.and_then(|name| name.rsplit_once(':'))) {
            found.extend(self.index.named(name).iter().filter(|entry| entry.stage_name == stage));
        }
        let Some(&&DeclaredEntryPoint { name: ref first, stage_name, .. }) = found.first() else {
            let (name, all) = (name.unwrap_or_default(), self.list_entry_points());
            return Err(Error::new(format_args!("no entry point is named {name}; the module has: {all}")));
        };
        let mut found: Vec<_> = found.iter().filter_map(|entry| Some((&entry.name, entry.stage?))).collect();
        ensure!(!found.is_empty(), "{first} is a {stage_name} entry point, and {stage_name} shaders are not supported");
        if name.is_some() && found.iter().any(|&(_, stage)| is_preferred(stage)) {
            found.retain(|&(_, stage)| is_preferred(stage));
        }
        ensure!(found.len() == 1, "choose an entry point; the module has: {}", self.list_entry_points());
        Ok((found[0].0.clone(), found[0].1))
    }

    /// Lists the entry points, adding `:STAGE` where a name is ambiguous.
    fn list_entry_points(&self) -> String {
        let describe = |entry: &DeclaredEntryPoint| match self.index.named(&entry.name) {
            [_] => entry.name.clone(),
            _ => format!("{}:{}", entry.name, entry.stage_name),
        };
        self.index.entry_points().iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    /// The type of the specialisation constant with this id.
    pub fn constant_type(&self, id: u32) -> Result<Type> {
        let constants = &self.declarations.constants;
        constants.get(&id).copied().ok_or_else(|| {
            let known: Vec<_> = constants.iter().map(|(id, ty)| format!("{id} ({ty})")).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            Error::new(format_args!("no specialisation constant has id {id}; the module has: {known}"))
        })
    }

    /// Sets the bits of a specialisation constant.
    pub fn specialize(&mut self, id: u32, bits: u64) -> Result<()> {
        self.constant_type(id)?;
        self.specialization.insert(0, (id, bits));
        Ok(())
    }

    /// The OpenCL kernel with this name, or the only one.
    pub fn kernel(&self, name: Option<&str>) -> Result<Kernel> {
        Kernel::new(self.clone(), self.entry_point_of(Stage::Kernel, name)?)
    }

    /// The Vulkan compute shader with this name, or the only one.
    pub fn shader(&self, name: Option<&str>) -> Result<Shader> {
        Shader::new(self.clone(), &self.entry_point_of(Stage::Compute, name)?)
    }

    /// The IR of an entry point of any stage, for inspection.
    pub fn to_ir(&self, name: Option<&str>) -> Result<ir::Shader> {
        let (name, stage) = self.entry_point(name)?;
        let plain = Self { settings: Settings { is_checked: false, ..self.settings }, ..self.clone() };
        Ok(plain.translate(&name, stage, None)?.shader)
    }

    fn entry_point_of(&self, wanted: Stage, name: Option<&str>) -> Result<String> {
        let (name, stage) = self.choose_entry_point(name, |stage| stage == wanted)?;
        ensure!(stage == wanted, "{name} is a {} entry point, not a {} one", stage.name(), wanted.name());
        Ok(name)
    }

    pub(crate) fn translate(
        &self,
        name: &str,
        stage: Stage,
        launch: Option<&spirv::KernelLaunch>,
    ) -> Result<spirv::OpenClKernel> {
        let capabilities =
            if stage == Stage::Kernel { spirv::OpenClKernel::capabilities() } else { spirv::Capabilities::vulkan() };
        let options = spirv::Options {
            entry_point: name,
            stage,
            specialization: &self.specialization,
            capabilities: &capabilities,
            subgroup_size: self.settings.subgroup_size,
            is_checked: self.settings.is_checked,
        };
        let _mode = FloatMode::enter();
        self.index.excerpt(&self.words, name).translate_kernel(&options, launch).map_err(Error::new)
    }

    pub(crate) fn compile(&self, shader: ir::Shader, layout: &abi::Layout) -> Result<Program> {
        let (options, _mode) = (self.settings.compiler_options(), FloatMode::enter());
        let lowered = tachylite::lower(shader, layout, &options).map_err(Error::new)?;
        Compiler::from(&self.settings).program((), || lowered).map_err(Error::new)
    }

    pub(crate) fn device(&self) -> Device {
        Device::new(&self.settings)
    }
}
