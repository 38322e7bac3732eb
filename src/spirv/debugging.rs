//! Debugging aids: `DebugPrintf`, and the instrumentation for checked mode.

use super::Result;
use super::ids::{Def, Id};
use super::interface::flat_input;
use super::reader::Operands;
use super::translator::Translator;
use super::types::TypeKind;
use super::values::ScalarClass;
use crate::ir::{AccessType, Check, Mode, Op, Port, RayValue, Stage, Type, Value, Values, Variable};
use crate::print;
use spirv::BuiltIn;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Debugging {
    /// The private variable that holds each message while the runtime reads it.
    message: Option<u64>,
    /// The ids of the workgroup variables that have an initialiser.
    pub initialized: BTreeSet<Id>,
}

impl Translator<'_> {
    pub fn is_checked(&self) -> bool {
        self.shader.checks.is_some()
    }

    /// In checked mode, emits the `mark_access` that marks an access made by the module itself.
    #[inline]
    pub fn mark_access(&mut self, access_type: AccessType, pointer: Value, bytes: u32) {
        if self.is_checked() {
            self.b.emit(Op::MarkAccess, Type::Void, &[pointer], access_type.encode(bytes));
        }
    }

    /// In checked mode, records the ids or coordinates by which reports identify the invocation.
    pub fn identify_invocation(&mut self) -> Result<()> {
        let Some(checks) = &mut self.shader.checks else { return Ok(()) };
        let site = checks.add(Check::Identity);
        let mut inputs = |ty, port, len| (0..len).map(|at| flat_input(&mut self.b, ty, port, at)).collect::<Values>();
        let mut pair =
            |first, (ty, second, len)| [inputs(Type::I32, first, 1), inputs(ty, second, len)].concat().into();
        let identity: Values = match self.shader.stage {
            Stage::Vertex => pair(Port::InstanceIndex, (Type::I32, Port::VertexIndex, 1)),
            Stage::TessellationControl | Stage::Geometry => pair(Port::PrimitiveId, (Type::I32, Port::InvocationId, 1)),
            Stage::TessellationEvaluation => pair(Port::PrimitiveId, (Type::F32, Port::TessCoord, 2)),
            Stage::Fragment => inputs(Type::F32, Port::FragCoord, 2),
            Stage::Kernel => self.kernel_built_in(BuiltIn::GlobalInvocationId).unwrap_or_default(),
            Stage::Compute | Stage::Task | Stage::Mesh => self.built_in(BuiltIn::GlobalInvocationId)?,
            _ => self.ray_value(RayValue::LaunchId),
        };
        self.b.emit(Op::Check, Type::Void, &identity, site);
        Ok(())
    }

    /// Translates a `DebugPrintf`. `operands` start at its format string.
    pub fn debug_printf(&mut self, mut operands: Operands) -> Result<()> {
        ensure!(self.has_reached_functions(), "the instruction must be in a function");
        let id = operands.word()?;
        let Def::String(format) = self.ids.get(id) else { return self.ids.mismatch(id, "a string") };
        let mut arguments = Vec::new();
        for &id in operands.rest() {
            let is_pointer = matches!(self.types[self.type_of(id)?].kind, TypeKind::Pointer(_));
            arguments.push(if is_pointer { self.value(id)? } else { self.vector(id, ScalarClass::Any)? });
        }
        let message = Variable::new(Mode::Private, 0);
        let variable = *self.debugging.message.get_or_insert_with(|| self.shader.add_variable(message));
        let pointer = self.b.variable(Mode::Private, variable);
        let bytes = print::send(&mut self.b, pointer, self.lines.string(format), &arguments);
        let size = &mut self.shader.variables[variable as usize].size;
        *size = bytes.max(*size);
        self.check_size()
    }
}
