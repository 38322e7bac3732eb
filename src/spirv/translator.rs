//! The state of a translation. The other files of this module add its methods, one subject each.

use super::aggregates::Aggregates;
use super::debugging::Debugging;
use super::entry_point::{EntryPoint, ExecutionModes};
use super::error::ModulePosition;
use super::functions::Functions;
use super::ids::Ids;
use super::interface::Interface;
use super::kernel::KernelState;
use super::limits::Budget;
use super::lines::Lines;
use super::reader::Module;
use super::types::Types;
use super::variables::Global;
use super::{Options, Result};
use crate::ir::{Builder, OptLevel, Shader, Type, Value};
use std::collections::BTreeMap;

/// About how many words a typical instruction has, for sizing tables.
pub const WORDS_PER_INSTRUCTION: usize = 4;

pub struct Translator<'a> {
    pub module: Module<'a>,
    pub options: &'a Options<'a>,
    pub shader: Shader,
    /// The current instruction, which an error will refer to.
    pub position: ModulePosition,
    pub budget: Budget,

    pub ids: Ids<'a>,
    pub types: Types,
    /// The scalars of all constants.
    pub constants: Vec<(Type, u64)>,
    pub globals: Vec<Global>,
    pub interface: Interface,
    pub functions: Functions<'a>,
    pub lines: Lines,
    pub entry: Option<EntryPoint>,
    pub modes: ExecutionModes,
    pub kernel: KernelState,
    pub debugging: Debugging,
    pub aggregates: Aggregates<'a>,

    /// Builds the current function. Before the first, it folds the module's constants.
    pub b: Builder,
    /// The scalars of the results of the current function's instructions.
    pub scalars: Vec<Value>,
    /// For each value that is used outside its construct, the variable that carries it there; see [`Self::in_scope`].
    pub carriers: BTreeMap<Value, u64>,
}

impl<'a> Translator<'a> {
    pub fn new(module: Module<'a>, options: &'a Options<'a>) -> Self {
        Self {
            module,
            options,
            shader: Shader {
                checks: options.is_checked.then(Default::default),
                ..Shader::new(options.entry_point, options.stage, options.subgroup_size)
            },
            position: ModulePosition::default(),
            budget: Budget::new(),
            ids: Ids::new(module.bound, module.len() / WORDS_PER_INSTRUCTION),
            types: Types::default(),
            constants: Vec::new(),
            globals: Vec::new(),
            interface: Interface::default(),
            functions: Functions::default(),
            lines: Lines::default(),
            entry: None,
            modes: ExecutionModes::default(),
            kernel: KernelState::default(),
            debugging: Debugging::default(),
            aggregates: Aggregates::default(),
            b: Builder::new(OptLevel::Fold, 0),
            scalars: Vec::new(),
            carriers: BTreeMap::new(),
        }
    }

    pub fn run(mut self) -> Result<Self> {
        match self.translate() {
            Ok(()) => Ok(self),
            Err(error) => Err(error.at(self.position, self.source_line())),
        }
    }

    fn translate(&mut self) -> Result<()> {
        let subgroup_size = self.options.subgroup_size;
        ensure!(matches!(subgroup_size, 8 | 16 | 32), "a subgroup size of {subgroup_size} is not supported");
        self.read_module()?;
        let entry = self.resolve_entry_point()?;
        self.translate_functions(entry)
    }
}
