//! Generates the task and mesh kernels. Unlike the other stage kernels, each is a compute shader as it stands, of which
//! one call runs one workgroup. Only its inputs and outputs become accesses to buffers.

use super::primitive::OUT_OF_BOUNDS;
use super::stage::{argument, write};
use super::{KernelBuffer, Linkage, MeshArguments};
use crate::ir::{
    Access, ArrayedIoKind, Builder, Expr, ExprBuilder, Mode, Op, OptLevel, Port, PrimitiveKind, Rewriter, Shader, Slot,
    Stage, SystemValue, Type, Value,
};
use crate::{Options, PassManager, PreparedShader};
use std::mem::offset_of;

/// A mesh shader's execution modes, and the layout of its kernel's output.
///
/// The kernel writes its vertices as the [`Linkage`] lays them out, and a record for each primitive that starts with
/// three vertex indices. The caller zeroes both first.
#[derive(Clone, Debug)]
pub struct MeshLayout {
    /// Points, lines or triangles.
    pub emits: PrimitiveKind,
    /// The maximum vertices of a workgroup.
    pub max_vertices: u32,
    /// The maximum primitives of a workgroup.
    pub max_primitives: u32,
    /// The invocations of a workgroup.
    pub invocations: u32,
    /// The word of a record that is nonzero if the primitive is culled, if the shader can do that.
    pub cull: Option<usize>,
    /// For each output of a primitive: its word in the record, and the word of the provoking vertex that it goes to.
    pub attributes: Vec<(usize, usize)>,
    record: Vec<Slot>,
}

impl MeshLayout {
    /// Collects what a mesh shader declares, and keeps the outputs that `linkage` has.
    pub fn new(mesh: &PreparedShader, linkage: &Linkage) -> Self {
        let (shader, modes) = (mesh.shader(), mesh.shader().primitives.modes);
        let mut record = Vec::from_iter((0..3).map(|corner| Slot::new(Port::PrimitiveIndices, corner)));
        let written = shader.primitives.arrayed_slots(ArrayedIoKind::PrimitiveOutputs);
        record.extend(
            written.iter().filter(|&&slot| slot.port == Port::CullPrimitive || linkage.word_of(slot).is_some()),
        );
        Self {
            emits: modes.emits.unwrap_or(PrimitiveKind::Points),
            max_vertices: modes.output_vertices.unwrap_or(0),
            max_primitives: modes.output_primitives.unwrap_or(0),
            invocations: shader.invocations(),
            cull: record.iter().position(|slot| slot.port == Port::CullPrimitive),
            attributes: (0..).zip(&record).filter_map(|(word, &slot)| Some((word, linkage.word_of(slot)?))).collect(),
            record,
        }
    }

    /// The size of a primitive's record, in words.
    pub fn record_words(&self) -> usize {
        self.record.len()
    }
}

/// The size of a task shader's payload, in words.
pub fn payload_words(task: &PreparedShader) -> usize {
    let payloads = task.shader().variables.iter().filter(|variable| variable.mode == Mode::TaskPayload);
    payloads.map(|variable| variable.size.div_ceil(4) as usize).max().unwrap_or(0)
}

/// The kernel for a lowered task shader.
pub fn task_kernel(shader: &Shader) -> Shader {
    kernel(shader, |_, _, _| unreachable!("a task shader has no outputs"))
}

/// The kernel for a lowered mesh shader.
pub fn mesh_kernel(shader: &Shader, layout: &MeshLayout, linkage: &Linkage) -> Shader {
    kernel(shader, |is_per_primitive, element, word| {
        let (kind, buffer, kept, stride) = match is_per_primitive {
            true => (ArrayedIoKind::PrimitiveOutputs, KernelBuffer::Primitives, &layout.record, layout.record.len()),
            false => (ArrayedIoKind::VertexOutputs, KernelBuffer::Vertices, &linkage.slots, linkage.words()),
        };
        // For a constant word, this folds to its place.
        let places = (0u32..).zip(shader.primitives.arrayed_slots(kind));
        let place = places.fold(word.like(OUT_OF_BOUNDS), |found, (number, slot)| {
            kept.iter().position(|it| it == slot).map_or(found, |at| word.eq(number).select(4 * at as u32, found))
        });
        (place.constant() != Some(OUT_OF_BOUNDS)).then(|| (buffer, element * (4 * stride as u32) + place))
    })
}

/// `locate` takes whether an output is a primitive's, its element and its word. It gives a buffer and an offset, unless
/// nothing reads the output.
fn kernel(
    shader: &Shader,
    locate: impl for<'c> Fn(bool, Expr<'c>, Expr<'c>) -> Option<(KernelBuffer, Expr<'c>)>,
) -> Shader {
    let function = shader.entry();
    let mut rewriter = Rewriter::onto(function, Builder::new(OptLevel::Simplify, function.len()));
    let body = rewriter.b.begin_block();
    for value in function.values() {
        if !rewriter.visit(value) {
            continue;
        }
        let (inst, mut args) = (&function[value], rewriter.args(value));
        let b = &mut rewriter.b;
        let new = match inst.op {
            Op::Input => ExprBuilder::with(b, |code| match Slot::decode(inst.imm).0.port {
                Port::DrawIndex => argument(code, inst.ty, offset_of!(MeshArguments, draw_index)).value,
                Port::ViewIndex => argument(code, inst.ty, offset_of!(MeshArguments, view_index)).value,
                _ => code.number(inst.ty, 0).value,
            }),
            Op::ReadMesh | Op::WriteMesh => ExprBuilder::with(b, |code| {
                match (inst.op, locate(inst.imm != 0, code.wrap(args[0]), code.wrap(args[1]))) {
                    (Op::ReadMesh, Some((buffer, offset))) => {
                        let word = code.read(Access::new(Mode::Storage, Type::I32), buffer.handle(), offset);
                        return word.bitcast(inst.ty).value;
                    }
                    (Op::ReadMesh, None) => return code.number(inst.ty, 0).value,
                    (_, Some((buffer, offset))) => write(buffer, offset, code.wrap(args[2])),
                    (_, None) => {}
                }
                Value::default()
            }),
            Op::SetMeshCounts => ExprBuilder::with(b, |code| {
                code.system(SystemValue::LocalIndex).eq(0).when([], || {
                    (0u32..)
                        .zip(&args)
                        .for_each(|(at, &count)| write(KernelBuffer::Counts, code.literal(4 * at), code.wrap(count)));
                    []
                });
                Value::default()
            }),
            Op::LoadAt | Op::StoreAt | Op::AtomicAt if inst.access().mode == Mode::TaskPayload => {
                // Mesh workgroups share their payload, so only the task shader may change it.
                let mode = if shader.stage == Stage::Task { Mode::Storage } else { Mode::Uniform };
                args[0] = b.i32(KernelBuffer::Inputs.handle());
                match inst.op {
                    Op::StoreAt if mode == Mode::Uniform => continue,
                    Op::AtomicAt if mode == Mode::Uniform => b.constant(inst.ty, 0),
                    op => b.emit(op, inst.ty, &args, Access { mode, volatile: false, ..inst.access() }.encode()),
                }
            }
            Op::Terminate => {
                b.branch(body, &[]);
                continue;
            }
            Op::Return => continue,
            _ => {
                rewriter.copy(value);
                continue;
            }
        };
        rewriter.set(value, new);
    }
    let mut b = rewriter.b;
    b.end_block(body, &[]);
    b.emit(Op::Return, Type::Void, &[], 0);
    let mut kernel = Shader { functions: vec![b.finish()], ..shader.clone() };
    PassManager::new(&Options::default()).clean_up(&mut kernel, OptLevel::Simplify);
    kernel
}
