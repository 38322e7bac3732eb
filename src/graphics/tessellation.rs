//! Generates the tessellation control and evaluation kernels, and lays out the patch data that passes between them.

use super::linkage::slots;
use super::primitive::{InputPrimitive, OUT_OF_BOUNDS, element_offset};
use super::stage::{ShaderProperties, argument, build_kernel, inline_shader, load_uniform, write};
use super::{DomainPoint, KernelBuffer, Linkage, PrimitiveArguments};
use crate::PreparedShader;
use crate::Target;
use crate::ir::{
    Access, ArrayedIoKind, ExprBuilder, Mode, Op, Port, PrimitiveKind, Shader, Slot, Spacing, SystemValue, Type,
    VertexOrder,
};
use std::mem::offset_of;

/// A linked pair of tessellation shaders: their merged execution modes, and the layout of a patch.
///
/// For each wave of patches, the control kernel writes one *row* for each output word of a patch; a row has that word
/// for every lane. The last row stays zero, for inputs that nothing writes. The evaluation kernel reads a patch as its
/// `PrimitiveId` followed by the words from the rows in [`Self::sources`].
#[derive(Clone, Debug)]
pub struct Tessellation {
    /// Triangles, quads or isolines.
    pub domain: PrimitiveKind,
    /// How edges are divided.
    pub spacing: Spacing,
    /// How triangles wind, as the shaders state it.
    pub vertex_order: VertexOrder,
    /// Whether each vertex becomes a point instead.
    pub point_mode: bool,
    /// The patches in a wave.
    pub lanes: u32,
    /// The number of rows for each wave.
    pub rows: u32,
    /// The rows that hold the four outer and the two inner tessellation levels.
    pub levels: [u32; 6],
    /// The rows that the evaluation shader reads: the per-patch inputs, and then each vertex's.
    pub sources: Vec<u32>,
    vertices: u32,
    patch_inputs: Vec<Slot>,
}

impl Tessellation {
    /// Links two shaders. The error names a required execution mode that neither declares.
    pub fn new(control: &PreparedShader, evaluation: &PreparedShader) -> Result<Self, &'static str> {
        let (control, evaluation) = (control.shader(), evaluation.shader());
        let modes = control.primitives.modes.or(evaluation.primitives.modes);
        let vertices = modes.output_vertices.ok_or("neither tessellation shader states OutputVertices")?;
        let [of_patch, of_vertex] = [ArrayedIoKind::PatchOutputs, ArrayedIoKind::VertexOutputs]
            .map(|kind| control.primitives.arrayed_slots(kind));
        let vertex_start = |vertex: u32| of_patch.len() as u32 + vertex * of_vertex.len() as u32;
        let zeros = vertex_start(vertices);
        let row = |written: &[Slot], start: u32, slot: Slot| {
            written.iter().position(|&each| each == slot).map_or(zeros, |word| start + word as u32)
        };

        let mut patch_inputs = slots(evaluation, &[Op::Input]);
        patch_inputs.retain(|slot| matches!(slot.port, Port::Location | Port::TessLevelOuter | Port::TessLevelInner));
        let mut sources: Vec<u32> = patch_inputs.iter().map(|&slot| row(of_patch, 0, slot)).collect();
        for start in (0..vertices).map(vertex_start) {
            let read = evaluation.primitives.arrayed_slots(ArrayedIoKind::VertexInputs);
            sources.extend(read.iter().map(|&slot| row(of_vertex, start, slot)));
        }
        let level = |at: u8| Slot::new(if at < 4 { Port::TessLevelOuter } else { Port::TessLevelInner }, at % 4);
        Ok(Self {
            domain: modes.takes.ok_or("neither tessellation shader states Triangles, Quads or Isolines")?,
            spacing: modes.spacing.unwrap_or(Spacing::Equal),
            vertex_order: modes.vertex_order.unwrap_or(VertexOrder::CounterClockwise),
            point_mode: modes.point_mode,
            lanes: control.subgroup_size,
            rows: zeros + 1,
            levels: std::array::from_fn(|at| row(of_patch, 0, level(at as u8))),
            sources,
            vertices,
            patch_inputs,
        })
    }

    /// The size of a patch in words, as the evaluation kernel reads it.
    pub fn patch_words(&self) -> usize {
        1 + self.sources.len()
    }
}

/// The kernel for a lowered control shader whose input patches have `vertices` control points.
///
/// Each lane has a patch, and the workgroup has one wave for each `InvocationId`. So that id is uniform, every lane is
/// busy whatever the size of a patch, and the shader's barrier is an ordinary workgroup barrier.
pub fn control_kernel(shader: &Shader, tessellation: &Tessellation, vertices: u32) -> Shader {
    let (&Tessellation { lanes, rows, .. }, properties) = (tessellation, ShaderProperties::of(shader));
    let mut kernel = build_kernel(Some(shader), lanes, |code, is_live| {
        let [index, wave] = [SystemValue::LocalIndex, SystemValue::WorkgroupIdX].map(|it| code.system(it));
        let (lane, invocation) = (index & (lanes - 1), index >> lanes.ilog2());
        let number = wave * lanes + lane;
        let patch = InputPrimitive { shader, number: number.value, vertices, invocation: invocation.value };
        let first_row = (wave * (rows * lanes) + lane).value;
        let runs = properties.runs(number, argument(code, Type::I32, offset_of!(PrimitiveArguments, count)), is_live);
        inline_shader(shader, runs, is_live, |code, op, imm, args| {
            let offset = || code.wrap(first_row) * 4 + element_offset(code.wrap(args[0]), rows - 1, 4 * lanes);
            match op {
                Op::ReadPatch => {
                    code.read(Access::new(Mode::Storage, Type::I32), KernelBuffer::Vertices.handle(), offset()).value
                }
                Op::WritePatch => {
                    write(KernelBuffer::Vertices, offset(), code.wrap(args[1]));
                    args[1]
                }
                _ => patch.read(code, op, imm, args).value,
            }
        });
    });
    kernel.workgroup_size[1] = tessellation.vertices;
    kernel
}

/// The kernel for a lowered evaluation shader. It loops over [`DomainPoint`]s, and a wave may span several patches.
pub fn evaluation_kernel(shader: &Shader, tessellation: &Tessellation, linkage: &Linkage, target: &Target) -> Shader {
    let properties = ShaderProperties::of(shader);
    let lanes = properties.vertex_lanes(shader, target);
    let vertex_words = shader.primitives.arrayed_slots(ArrayedIoKind::VertexInputs).len() as u32;
    build_kernel(Some(shader), lanes, |code, is_live| {
        let lane = code.system(SystemValue::LocalIndex);
        let count = argument(code, Type::I32, offset_of!(PrimitiveArguments, count));
        code.repeat((count + (lanes - 1)) / lanes, [], |wave, []| {
            let number = wave * lanes + lane;
            let field =
                |ty, field| load_uniform(ty, KernelBuffer::Work, number * size_of::<DomainPoint>() as u32, field);
            let patch = field(Type::I32, offset_of!(DomainPoint, patch)).value;
            let [u, v] = [0, 4].map(|at| field(Type::F32, offset_of!(DomainPoint, coordinates) + at));
            let w = if tessellation.domain == PrimitiveKind::Triangles {
                code.literal(1.0) - u - v
            } else {
                code.literal(0.0)
            };
            let tess_coord = [u, v, w].map(|coordinate| coordinate.value);
            let read = |code: &ExprBuilder, op, imm, args: &[_]| {
                let word = |offset, word: usize| load_uniform(Type::I32, KernelBuffer::Inputs, offset, 4 * word).value;
                let patch = code.wrap(patch);
                if op == Op::VertexInput {
                    let (vertex, at) = (code.wrap(args[0]), code.wrap(args[1]));
                    let is_inside = vertex.unsigned_lt(tessellation.vertices) & at.unsigned_lt(vertex_words);
                    let first = 1 + tessellation.patch_inputs.len() as u32;
                    let (vertex, at) = (vertex * (4 * vertex_words), (at + first) * 4);
                    return word(patch + is_inside.select(vertex, OUT_OF_BOUNDS) + is_inside.select(at, 0), 0);
                }
                let (slot, _) = Slot::decode(imm);
                match (slot.port, tessellation.patch_inputs.iter().position(|&each| each == slot)) {
                    (_, Some(at)) => word(patch, 1 + at),
                    (Port::PrimitiveId, _) => word(patch, 0),
                    (Port::TessCoord, _) => tess_coord[usize::from(slot.index).min(2)],
                    (Port::PatchVertices, _) => code.literal(tessellation.vertices).value,
                    _ => argument(code, Type::I32, offset_of!(PrimitiveArguments, view_index)).value,
                }
            };
            inline_shader(shader, properties.runs(number, count, is_live), is_live, read).store(linkage, number);
            []
        });
    })
}
