//! What the stages that see whole primitives add: their execution modes, arrayed I/O, and emitting vertices.
//!
//! *Arrayed I/O* is the variables that hold an element for each vertex of a primitive, and a patch's own outputs. They
//! are not copied like other inputs and outputs: `lower_arrayed_io` turns each access into a read or write of a word.

use super::Result;
use super::ids::Id;
use super::reader::Operands;
use super::slots::{IoDirection, port};
use super::translator::Translator;
use super::types::{MemoryLayout, TypeId, TypeKind};
use crate::ir::{
    ArrayedIo, ArrayedIoKind, Capture, Function, Op, OptLevel, Port, PrimitiveKind, PrimitiveModes, Slot, Spacing,
    Stage, Type, VertexOrder, rewrite,
};
use spirv::{Decoration, ExecutionMode, Op as Spv};

/// The maximum words in the arrayed I/O variables of one kind.
const MAX_ARRAYED_IO_WORDS: usize = 512;
/// The maximum words that one invocation of a geometry shader may declare that it emits.
const MAX_EMITTED_WORDS: usize = 8192;

impl Translator<'_> {
    /// Records an execution mode if it concerns primitives, and otherwise ignores it.
    pub fn declare_primitive_mode(&mut self, mode: ExecutionMode, mut operands: Operands) -> Result<()> {
        use {ExecutionMode as Mode, PrimitiveKind::*};
        let (stage, modes) = (self.shader.stage, &mut self.shader.primitives.modes);
        let is_geometry = stage == Stage::Geometry;
        let is_tessellation = matches!(stage, Stage::TessellationControl | Stage::TessellationEvaluation);
        let mut count = |min: u32, max: u32| {
            let count = operands.word()?;
            ensure!((min..=max).contains(&count), "{mode:?} is {count}, and must be from {min} to {max}");
            Ok(Some(count))
        };
        match mode {
            Mode::Xfb => self.interface.is_captured = true,
            Mode::Triangles if is_geometry || is_tessellation => modes.takes = Some(Triangles),
            _ if is_tessellation => match mode {
                Mode::Quads => modes.takes = Some(Quads),
                Mode::Isolines => modes.takes = Some(Isolines),
                Mode::SpacingEqual => modes.spacing = Some(Spacing::Equal),
                Mode::SpacingFractionalEven => modes.spacing = Some(Spacing::FractionalEven),
                Mode::SpacingFractionalOdd => modes.spacing = Some(Spacing::FractionalOdd),
                Mode::VertexOrderCw => modes.vertex_order = Some(VertexOrder::Clockwise),
                Mode::VertexOrderCcw => modes.vertex_order = Some(VertexOrder::CounterClockwise),
                Mode::PointMode => modes.point_mode = true,
                Mode::OutputVertices => modes.output_vertices = count(1, PrimitiveModes::MAX_PATCH_VERTICES)?,
                _ => {}
            },
            _ if is_geometry => match mode {
                Mode::InputPoints => modes.takes = Some(Points),
                Mode::InputLines => modes.takes = Some(Lines),
                Mode::InputLinesAdjacency => modes.takes = Some(LinesWithAdjacency),
                Mode::InputTrianglesAdjacency => modes.takes = Some(TrianglesWithAdjacency),
                Mode::OutputPoints => modes.emits = Some(Points),
                Mode::OutputLineStrip => modes.emits = Some(Lines),
                Mode::OutputTriangleStrip => modes.emits = Some(Triangles),
                Mode::OutputVertices => modes.output_vertices = count(0, PrimitiveModes::MAX_EMITTED_VERTICES)?,
                Mode::Invocations => modes.invocations = count(1, PrimitiveModes::MAX_INVOCATIONS)?,
                _ => {}
            },
            _ if stage == Stage::Mesh => match mode {
                Mode::OutputPoints => modes.emits = Some(Points),
                Mode::OutputLinesEXT => modes.emits = Some(Lines),
                Mode::OutputTrianglesEXT => modes.emits = Some(Triangles),
                Mode::OutputVertices => modes.output_vertices = count(0, PrimitiveModes::MAX_MESH_OUTPUTS)?,
                Mode::OutputPrimitivesEXT => modes.output_primitives = count(0, PrimitiveModes::MAX_MESH_OUTPUTS)?,
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    /// The kind of arrayed I/O that the input or output variable `id` of type `ty` is, if any.
    pub fn arrayed_io_kind(&self, id: Id, ty: TypeId, direction: IoDirection) -> Option<ArrayedIoKind> {
        let stage = self.shader.stage;
        let built_in = self.ids.decoration(id, Decoration::BuiltIn).and_then(|it| port(it, stage, direction));
        let has_patch = |id| self.ids.decorations(id).any(|each| each.kind == Decoration::Patch);
        let is_per_vertex = match (built_in, &self.types[self.types.innermost(ty).0].kind) {
            (Some((port, _)), _) => {
                matches!(port, Port::Position | Port::PointSize | Port::ClipDistance | Port::CullDistance)
            }
            (None, TypeKind::Struct(members)) if members.first().is_some_and(|member| has_patch(member.parent)) => {
                false
            }
            (None, _) => !has_patch(id),
        };
        match (stage, direction) {
            (Stage::Mesh, IoDirection::Out) => Some(self.mesh_output_kind(id, ty, built_in.map(|(port, _)| port))),
            (Stage::TessellationControl, IoDirection::Out) if is_per_vertex => Some(ArrayedIoKind::VertexOutputs),
            (Stage::TessellationControl, IoDirection::Out) => Some(ArrayedIoKind::PatchOutputs),
            (Stage::TessellationControl | Stage::TessellationEvaluation | Stage::Geometry, IoDirection::In) => {
                is_per_vertex.then_some(ArrayedIoKind::VertexInputs)
            }
            _ => None,
        }
    }

    /// Registers `variable`, the IR variable of `id`, as arrayed I/O of type `ty`.
    pub fn declare_arrayed_io(&mut self, id: Id, ty: TypeId, variable: u64, kind: ArrayedIoKind) -> Result<()> {
        let ty = match (kind, &self.types[ty].kind) {
            (ArrayedIoKind::PatchOutputs, _) => ty,
            (_, TypeKind::Array(vertices)) => vertices.element,
            _ => fail!("variable %{id} must be an array, with an element for each vertex"),
        };
        let direction = if kind == ArrayedIoKind::VertexInputs { IoDirection::In } else { IoDirection::Out };
        let (scalars, words) =
            (self.assign_slots(id, ty, direction)?, self.types[ty].size[MemoryLayout::Words] as usize / 4);
        let arrayed_io = &mut self.shader.primitives.arrayed_io;
        let earlier: usize = arrayed_io.iter().filter(|it| it.kind == kind).map(|io| io.slots.len()).sum();
        ensure!(
            earlier + words <= MAX_ARRAYED_IO_WORDS,
            "the {} pass the limit of {MAX_ARRAYED_IO_WORDS} words",
            kind.name()
        );
        let mut slots = vec![Slot::PADDING; words];
        for scalar in scalars {
            slots[scalar.offset as usize / 4..].iter_mut().zip(scalar.slots()).for_each(|(word, slot)| *word = slot);
        }
        arrayed_io.extend((words != 0).then_some(ArrayedIo { kind, variable: Some(variable), slots }));
        Ok(())
    }

    /// Translates `OpEmitVertex`, `OpEndPrimitive` and their forms for streams.
    pub fn emit_to_stream(&mut self, op: Spv, mut operands: Operands) -> Result<()> {
        ensure!(self.shader.stage == Stage::Geometry, "the instruction is not supported in this stage");
        let has_stream = matches!(op, Spv::EmitStreamVertex | Spv::EndStreamPrimitive);
        let stream = if has_stream { self.constant_u32(operands.word()?)? } else { 0 };
        ensure!(stream < Capture::STREAMS as u32, "stream {stream} passes the limit of {} streams", Capture::STREAMS);
        let op = if matches!(op, Spv::EmitVertex | Spv::EmitStreamVertex) { Op::EmitVertex } else { Op::EndPrimitive };
        self.b.emit(op, Type::Void, &[], stream.into());
        Ok(())
    }

    /// Puts a geometry shader's outputs before each `emit_vertex`, now that it is known which of them are stored to.
    pub fn copy_outputs_to_vertices(&mut self, functions: &mut [Function]) -> Result<()> {
        if self.shader.stage != Stage::Geometry {
            return Ok(());
        }
        let PrimitiveModes { takes: Some(_), emits: Some(_), output_vertices: Some(vertices), .. } =
            self.shader.primitives.modes
        else {
            fail!("a geometry shader must state its input, its output and OutputVertices");
        };
        let outputs = self.interface.written_outputs();
        let words: usize = outputs.iter().map(|(_, scalar)| scalar.slots().count()).sum();
        ensure!(
            words * vertices as usize <= MAX_EMITTED_WORDS,
            "{vertices} vertices of {words} words pass the limit of {MAX_EMITTED_WORDS} words"
        );
        for function in functions {
            let emits = function.find_all(Op::EmitVertex).count();
            // Each emitted word takes several instructions, which count against the budget too.
            self.budget.spend(32 * emits * words)?;
            if emits != 0 {
                *function = rewrite(function, OptLevel::Fold, |rewriter, value| {
                    if rewriter.old[value].op == Op::EmitVertex {
                        outputs.iter().for_each(|(variable, scalar)| scalar.copy_out(&mut rewriter.b, *variable));
                    }
                    None
                });
            }
        }
        Ok(())
    }
}
