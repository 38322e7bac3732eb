//! Finds the chosen entry point, and reads its execution modes.

use super::error::ModulePosition;
use super::fast_math::FastMath;
use super::ids::Id;
use super::reader::Operands;
use super::translator::Translator;
use super::{Result, limits};
use crate::ir::Stage;
use spirv::{ExecutionMode, ExecutionModel, Op as Spv};

/// An `OpEntryPoint`.
pub struct EntryPoint {
    pub name: String,
    /// None for a stage that the IR lacks.
    pub stage: Option<Stage>,
    /// The stage's name in messages.
    pub stage_name: &'static str,
    function: Id,
    /// The listed global variables, sorted.
    interface: Vec<Id>,
    position: ModulePosition,
}

impl EntryPoint {
    /// Reads the operands of an `OpEntryPoint`.
    pub fn read(mut operands: Operands) -> Result<Self> {
        let model = ExecutionModel::from_u32(operands.word()?);
        let stage = match model {
            Some(ExecutionModel::GLCompute) => Some(Stage::Compute),
            Some(ExecutionModel::Kernel) => Some(Stage::Kernel),
            Some(ExecutionModel::Vertex) => Some(Stage::Vertex),
            Some(ExecutionModel::TessellationControl) => Some(Stage::TessellationControl),
            Some(ExecutionModel::TessellationEvaluation) => Some(Stage::TessellationEvaluation),
            Some(ExecutionModel::Geometry) => Some(Stage::Geometry),
            Some(ExecutionModel::TaskEXT) => Some(Stage::Task),
            Some(ExecutionModel::MeshEXT) => Some(Stage::Mesh),
            Some(ExecutionModel::Fragment) => Some(Stage::Fragment),
            Some(ExecutionModel::RayGenerationKHR) => Some(Stage::RayGeneration),
            Some(ExecutionModel::IntersectionKHR) => Some(Stage::Intersection),
            Some(ExecutionModel::AnyHitKHR) => Some(Stage::AnyHit),
            Some(ExecutionModel::ClosestHitKHR) => Some(Stage::ClosestHit),
            Some(ExecutionModel::MissKHR) => Some(Stage::Miss),
            Some(ExecutionModel::CallableKHR) => Some(Stage::Callable),
            _ => None,
        };
        let stage_name = match (stage, model) {
            (Some(stage), _) => stage.name(),
            (_, Some(ExecutionModel::MeshNV)) => "MeshNV",
            (_, Some(ExecutionModel::TaskNV)) => "TaskNV",
            _ => "unknown",
        };
        let (function, name) = (operands.word()?, operands.string()?);
        let mut interface = operands.rest().to_vec();
        interface.sort_unstable();
        Ok(Self { name, stage, stage_name, function, interface, position: ModulePosition::default() })
    }

    /// Whether the entry point's interface lists the global `variable`.
    pub fn lists(&self, variable: Id) -> bool {
        self.interface.binary_search(&variable).is_ok()
    }
}

/// The entry point's execution modes, and other module-wide facts that affect its translation.
#[derive(Default)]
pub struct ExecutionModes {
    pub workgroup_size: Option<WorkgroupSize>,
    /// Whether float operations must not be fused (contracted).
    pub exact: bool,
    pub fast_math: FastMath,
    pub derivative_group: Option<DerivativeGroup>,
    /// Whether the module declares untyped pointers, so that objects of one type may overlap in part.
    pub has_untyped_pointers: bool,
    /// Whether workgroup variables are blocks with an explicit layout. If not, layout decorations on them are ignored.
    pub explicit_workgroup_layout: bool,
    /// Whether some image variable is coherent or volatile.
    pub has_coherent_images: bool,
}

/// Which invocations of a workgroup form the quads that derivatives are taken in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DerivativeGroup {
    /// Four with consecutive indices.
    Linear,
    /// A square of two by two.
    Quads,
}

/// The ways to declare the workgroup size. Constants are kept as ids, because they are defined after the modes.
#[derive(Clone, Copy)]
pub enum WorkgroupSize {
    Literals([u32; 3]),
    Constants([Id; 3]),
    /// A constant vector that is decorated `WorkgroupSize`. It overrides the execution modes.
    BuiltIn(Id),
}

impl Translator<'_> {
    pub fn declare_entry_point(&mut self, operands: Operands) -> Result<()> {
        let entry = EntryPoint::read(operands)?;
        if entry.stage == Some(self.options.stage) && entry.name == self.options.entry_point {
            ensure!(self.entry.is_none(), "two entry points of one stage are named {:?}", entry.name);
            self.entry = Some(EntryPoint { position: self.position, ..entry });
        }
        Ok(())
    }

    pub fn declare_execution_mode(&mut self, mut operands: Operands) -> Result<()> {
        let function = operands.word()?;
        if self.entry.as_ref().is_none_or(|entry| entry.function != function) {
            return Ok(());
        }
        let is_fragment = self.shader.stage == Stage::Fragment;
        match operands.enumerant("execution mode", ExecutionMode::from_u32)? {
            ExecutionMode::LocalSize => self.modes.workgroup_size = Some(WorkgroupSize::Literals(operands.words()?)),
            ExecutionMode::LocalSizeId => self.modes.workgroup_size = Some(WorkgroupSize::Constants(operands.words()?)),
            ExecutionMode::ContractionOff => self.modes.exact = true,
            ExecutionMode::FPFastMathDefault => self.modes.fast_math.declared.push(operands.words()?),
            ExecutionMode::DerivativeGroupLinearKHR if self.shader.stage.has_workgroups() => {
                self.modes.derivative_group = Some(DerivativeGroup::Linear)
            }
            ExecutionMode::DerivativeGroupQuadsKHR if self.shader.stage.has_workgroups() => {
                self.modes.derivative_group = Some(DerivativeGroup::Quads)
            }
            mode @ (ExecutionMode::DenormFlushToZero | ExecutionMode::RoundingModeRTZ) => {
                fail!("execution mode {mode:?} is not supported")
            }
            ExecutionMode::EarlyFragmentTests => self.shader.fragment.early_tests = is_fragment,
            ExecutionMode::PostDepthCoverage => self.shader.fragment.post_depth_coverage = is_fragment,
            mode @ (ExecutionMode::OriginLowerLeft | ExecutionMode::PixelCenterInteger) if is_fragment => {
                fail!("Vulkan does not allow execution mode {mode:?}")
            }
            // Of the remaining modes, those about primitives matter. The others are hints, ask for what the IR always
            // does, such as maximal reconvergence and full quads, or belong to another stage that shares the function.
            mode => self.declare_primitive_mode(mode, operands)?,
        }
        Ok(())
    }

    /// Once the module has been read, fixes the workgroup and subgroup sizes and returns the entry point's function.
    pub fn resolve_entry_point(&mut self) -> Result<Id> {
        (self.position, self.b.line) = (ModulePosition::default(), 0);
        let Some(entry) = &self.entry else {
            let (stage, name) = (self.options.stage.name(), self.options.entry_point);
            fail!("the module has no {stage} entry point named {name:?}; it has {}", self.list_entry_points()?);
        };
        let function = entry.function;
        self.position = entry.position;
        if self.shader.stage.is_ray_tracing() {
            self.require(spirv::Capability::RayTracingKHR)?;
        }
        if matches!(self.shader.stage, Stage::Task | Stage::Mesh) {
            self.require(spirv::Capability::MeshShadingEXT)?;
            self.check_mesh_modes()?;
        }
        if self.shader.stage == Stage::Kernel {
            self.require(spirv::Capability::Kernel)?;
        }
        if self.shader.stage.has_workgroups() {
            self.resolve_workgroup_size()?;
        }
        self.resolve_fast_math_defaults()?;
        // A subgroup may be partly filled. Lanes that can never be active are left out of waves and of reductions.
        let filled = if self.shader.stage.has_workgroups() { self.shader.invocations().next_power_of_two() } else { 0 };
        self.shader.subgroup_size = filled.clamp(8, self.options.subgroup_size);
        Ok(function)
    }

    /// For an error message: the first few entry points and their stages, starting with any of the requested name.
    fn list_entry_points(&self) -> Result<String> {
        const MAX_LISTED: usize = 8;
        let mut entries = Vec::new();
        self.module
            .for_each(Spv::EntryPoint, |operands| EntryPoint::read(operands).map(|entry| entries.push(entry)))?;
        entries.sort_by_key(|entry| entry.name != self.options.entry_point);
        let describe = |entry: &EntryPoint| format!("{:?} ({})", entry.name, entry.stage_name);
        let listed = entries.iter().take(MAX_LISTED).map(describe).collect::<Vec<_>>().join(", ");
        Ok(match entries.len() {
            0 => "none".into(),
            1..=MAX_LISTED => listed,
            count => format!("{listed} and {} more", count - MAX_LISTED),
        })
    }

    fn resolve_workgroup_size(&mut self) -> Result<()> {
        let declared = match self.modes.workgroup_size {
            Some(WorkgroupSize::Literals(size)) => Some(size),
            Some(WorkgroupSize::Constants([x, y, z])) => {
                Some([self.constant_u32(x)?, self.constant_u32(y)?, self.constant_u32(z)?])
            }
            Some(WorkgroupSize::BuiltIn(vector)) => Some(self.constant_integers(vector)?),
            None => None,
        };
        let size = match declared {
            _ if self.shader.stage == Stage::Kernel => self.kernel_workgroup_size(declared),
            Some(size) => size,
            None => fail!("the entry point has no workgroup size"),
        };
        let [x, y, z] = size;
        let (invocations, limit) = (x.saturating_mul(y).saturating_mul(z), limits::WORKGROUP_INVOCATIONS);
        ensure!(invocations != 0, "a workgroup of {x} x {y} x {z} is empty");
        ensure!(invocations <= limit, "a workgroup of {x} x {y} x {z} passes the limit of {limit} invocations");
        let fits_quads = self.modes.derivative_group != Some(DerivativeGroup::Quads) || (x | y).is_multiple_of(2);
        ensure!(fits_quads, "a workgroup of {x} x {y} x {z} cannot be divided into quads for derivatives");
        self.shader.workgroup_size = size;
        Ok(())
    }
}
