//! Generates the input reads of the stages that see a whole primitive: tessellation control and geometry.

use super::stage::{argument, load_uniform};
use super::{KernelBuffer, PrimitiveArguments};
use crate::ir::{ArrayedIoKind, Expr, ExprBuilder, Op, Port, Shader, Slot, Type, Value};
use std::mem::offset_of;

/// An offset beyond the end of every buffer, so that reads give zero and writes are dropped. Adding it twice to a valid
/// offset still does not wrap.
pub(super) const OUT_OF_BOUNDS: u32 = 1 << 30;

/// The offset of element `index` of an array, or [`OUT_OF_BOUNDS`] if the index is out of range.
pub(super) fn element_offset(index: Expr<'_>, len: u32, stride: u32) -> Expr<'_> {
    index.unsigned_lt(len).select(index * stride, OUT_OF_BOUNDS)
}

/// An input primitive in [`KernelBuffer::Work`]. Each is its id, and then its vertices' offsets in
/// [`KernelBuffer::Inputs`].
#[derive(Clone, Copy)]
pub(super) struct InputPrimitive<'a> {
    pub shader: &'a Shader,
    /// The primitive's index in the list.
    pub number: Value,
    pub vertices: u32,
    pub invocation: Value,
}

impl InputPrimitive<'_> {
    /// Generates the value of an `input` or a `vertex_input` instruction. The caller casts its bits.
    pub fn read<'c>(&self, code: &'c ExprBuilder, op: Op, imm: u64, args: &[Value]) -> Expr<'c> {
        let entry = code.wrap(self.number) * (4 + 4 * self.vertices);
        if op == Op::VertexInput {
            let (vertex, words) =
                (code.wrap(args[0]), self.shader.primitives.arrayed_slots(ArrayedIoKind::VertexInputs).len());
            let start =
                load_uniform(Type::I32, KernelBuffer::Work, entry + vertex.unsigned_min(self.vertices - 1) * 4, 4);
            let start = vertex.unsigned_lt(self.vertices).select(start, OUT_OF_BOUNDS);
            return load_uniform(
                Type::I32,
                KernelBuffer::Inputs,
                start + element_offset(code.wrap(args[1]), words as u32, 4),
                0,
            );
        }
        match Slot::decode(imm).0.port {
            Port::PrimitiveId => load_uniform(Type::I32, KernelBuffer::Work, entry, 0),
            Port::InvocationId => code.wrap(self.invocation),
            Port::PatchVertices => code.literal(self.vertices),
            Port::ViewIndex => argument(code, Type::I32, offset_of!(PrimitiveArguments, view_index)),
            _ => code.literal(0),
        }
    }
}
