//! Generates the geometry kernel: each lane has one input primitive, and a loop runs the shader's invocations.

use super::primitive::InputPrimitive;
use super::stage::{Outputs, ShaderProperties, argument, build_kernel_with, inline_shader, write};
use super::{KernelBuffer, Linkage, PrimitiveArguments};
use crate::PreparedShader;
use crate::ir::{Capture, ExprBuilder, Op, PrimitiveKind, Shader, Slot, SystemValue, Type, Value};
use std::mem::offset_of;

/// A geometry shader's execution modes, and the layout of its kernel's output.
///
/// For each wave of primitives and each invocation, the kernel writes [`Self::rows`] *rows*. A row has a vertex and a
/// tag for every lane. An invocation's `n`th vertex goes to row `n`, so lanes that emit in step write contiguously. The
/// last row absorbs vertices beyond `max_vertices`, and its tag finally holds the number of vertices emitted.
#[derive(Clone, Copy, Debug)]
pub struct GeometryLayout {
    /// The vertices of an input primitive, adjacent ones included.
    pub input_vertices: u32,
    /// The output primitive: points, line strips or triangle strips.
    pub emits: PrimitiveKind,
    /// The maximum number of vertices that an invocation emits.
    pub max_vertices: u32,
    /// The invocations for each primitive.
    pub invocations: u32,
    /// A bit for each vertex stream that the shader emits to.
    pub streams: u8,
    /// The primitives in a wave.
    pub lanes: u32,
}

impl GeometryLayout {
    /// The bit of a tag which says that its vertex starts a strip. The bits below are its stream.
    pub const STARTS_STRIP: u32 = Capture::STREAMS as u32;

    /// Collects what a geometry shader declares.
    pub fn new(geometry: &PreparedShader) -> Self {
        let (function, modes) = (geometry.shader().entry(), geometry.shader().primitives.modes);
        let emits = function.find_all(Op::EmitVertex);
        Self {
            input_vertices: match modes.takes {
                Some(PrimitiveKind::Lines) => 2,
                Some(PrimitiveKind::Triangles) => 3,
                Some(PrimitiveKind::LinesWithAdjacency) => 4,
                Some(PrimitiveKind::TrianglesWithAdjacency) => 6,
                _ => 1,
            },
            emits: modes.emits.unwrap_or(PrimitiveKind::Points),
            max_vertices: modes.output_vertices.unwrap_or(0),
            invocations: modes.invocations.unwrap_or(1),
            streams: emits.fold(0, |streams, emit| streams | 1 << function[emit].imm),
            lanes: geometry.shader().subgroup_size,
        }
    }

    /// The number of output rows for one invocation of a wave.
    pub fn rows(&self) -> u32 {
        self.max_vertices + 1
    }
}

/// The kernel for a lowered geometry shader.
pub fn geometry_kernel(shader: &Shader, layout: &GeometryLayout, linkage: &Linkage) -> Shader {
    let (&GeometryLayout { lanes, invocations, max_vertices, .. }, properties) = (layout, ShaderProperties::of(shader));
    // `strip_restarts` has a bit for each stream whose next vertex starts a strip.
    build_kernel_with(Some(shader), lanes, |code, [is_live, emitted, strip_restarts]| {
        let lane = code.system(SystemValue::LocalIndex);
        let count = argument(code, Type::I32, offset_of!(PrimitiveArguments, count));
        let get = |code: &ExprBuilder, variable: Value| code.build(|b| b.load(Type::I32, variable));
        let set = |code: &ExprBuilder, variable: Value, value: Value| code.build(|b| b.store(variable, value));
        code.repeat((count + (lanes - 1)) / lanes, [], |wave, []| {
            code.repeat(code.literal(invocations), [], |invocation, []| {
                let number = wave * lanes + lane;
                let vertices = layout.input_vertices;
                let primitive = InputPrimitive { shader, number: number.value, vertices, invocation: invocation.value };
                let first_row = (wave * invocations + invocation) * (layout.rows() * lanes) + lane;
                set(code, emitted, code.literal(0).value);
                set(code, strip_restarts, code.literal(u32::MAX).value);
                let (start, mut outputs) = (first_row.value, Vec::new());
                inline_shader(shader, properties.runs(number, count, is_live), is_live, |code, op, imm, args| {
                    match op {
                        Op::Output => outputs.push((Slot::decode(imm).0, args[0])),
                        Op::EndPrimitive => {
                            set(code, strip_restarts, (code.wrap(get(code, strip_restarts)) | 1u32 << imm).value)
                        }
                        Op::EmitVertex => {
                            let (row, before) = (code.wrap(get(code, emitted)), code.wrap(get(code, strip_restarts)));
                            let (vertex, stream) = (code.wrap(start) + row * lanes, imm as u32);
                            Outputs(outputs.drain(..).map(|(slot, word)| (slot, code.wrap(word))).collect())
                                .store(linkage, vertex);
                            write(
                                KernelBuffer::Tags,
                                vertex * 4,
                                ((before >> stream & 1) * GeometryLayout::STARTS_STRIP) | stream,
                            );
                            set(code, emitted, (row + 1).unsigned_min(max_vertices).value);
                            set(code, strip_restarts, (before & !(1u32 << stream)).value);
                        }
                        _ => return primitive.read(code, op, imm, args).value,
                    }
                    Value::default()
                });
                write(KernelBuffer::Tags, (first_row + max_vertices * lanes) * 4, code.wrap(get(code, emitted)));
                []
            })
        });
    })
}
