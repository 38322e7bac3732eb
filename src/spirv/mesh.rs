//! What the task and mesh stages add: their execution modes, and the instructions that say how much a workgroup makes.
//!
//! A mesh shader's outputs are arrayed I/O; see [`super::primitives`].

use super::Result;
use super::ids::Id;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{TypeId, TypeKind};
use super::values::ScalarClass;
use crate::ir::{ArrayedIoKind, Op, Port, PrimitiveModes, Stage, Type};
use spirv::Decoration;

impl Translator<'_> {
    pub fn check_mesh_modes(&self) -> Result<()> {
        let PrimitiveModes { emits, output_vertices, output_primitives, .. } = self.shader.primitives.modes;
        ensure!(
            self.shader.stage != Stage::Mesh || emits.and(output_vertices).and(output_primitives).is_some(),
            "a mesh shader must state its output, OutputVertices and OutputPrimitivesEXT"
        );
        Ok(())
    }

    /// Whether the output `id` of type `ty` has an element for each vertex or for each primitive. `built_in` is its
    /// port, if it is a built-in by itself.
    pub fn mesh_output_kind(&self, id: Id, ty: TypeId, built_in: Option<Port>) -> ArrayedIoKind {
        let is_decorated = |id| self.ids.decorations(id).any(|each| each.kind == Decoration::PerPrimitiveEXT);
        let block = match &self.types[self.types.innermost(ty).0].kind {
            TypeKind::Struct(members) => members.first().map(|member| member.parent),
            _ => None,
        };
        match built_in == Some(Port::PrimitiveIndices) || is_decorated(id) || block.is_some_and(is_decorated) {
            true => ArrayedIoKind::PrimitiveOutputs,
            false => ArrayedIoKind::VertexOutputs,
        }
    }

    /// Translates `OpSetMeshOutputsEXT`.
    pub fn set_mesh_outputs(&mut self, mut operands: Operands) -> Result<()> {
        self.set_mesh_counts(Stage::Mesh, &operands.words::<2>()?)
    }

    /// Translates `OpEmitMeshTasksEXT`. Its payload operand can only be the entry point's one payload.
    pub fn emit_mesh_tasks(&mut self, mut operands: Operands) -> Result<()> {
        self.set_mesh_counts(Stage::Task, &operands.words::<3>()?)?;
        self.b.emit(Op::Terminate, Type::Void, &[], 0);
        Ok(())
    }

    fn set_mesh_counts(&mut self, stage: Stage, given: &[Id]) -> Result<()> {
        ensure!(self.shader.stage == stage, "the instruction is not supported in this stage");
        let mut counts = [self.b.i32(0); 3];
        for (count, &id) in counts.iter_mut().zip(given) {
            let value = self.scalar(id, ScalarClass::Int)?;
            *count = self.b.uconvert(Type::I32, value);
        }
        self.b.emit(Op::SetMeshCounts, Type::Void, &counts, 0);
        Ok(())
    }
}
