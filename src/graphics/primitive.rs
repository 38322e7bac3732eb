//! The inputs of the stages that see a whole primitive: tessellation control and geometry.

use super::stage::{argument, fixed};
use super::{PrimitiveArguments, Record};
use crate::ir::{Code, Expr, Op, Port, Shader, Slot, Type, Value, WindowKind};
use std::mem::offset_of;

/// An offset beyond every record. Two of them and a true offset still do not wrap.
pub(super) const NOWHERE: u32 = 1 << 30;

/// The offset of an element of an array, or [`NOWHERE`].
pub(super) fn place_in(index: Expr<'_>, len: u32, stride: u32) -> Expr<'_> {
    index.unsigned_lt(len).select(index * stride, NOWHERE)
}

/// A primitive of [`Record::Work`], where each is its id and then the offsets of its vertices in [`Record::Inputs`].
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    pub shader: &'a Shader,
    /// Its place in the list.
    pub number: Value,
    pub vertices: u32,
    pub invocation: Value,
}

impl Listed<'_> {
    /// The bits of an `input` or a `vertex_input`.
    pub fn read<'c>(&self, code: &'c Code, op: Op, imm: u64, args: &[Value]) -> Expr<'c> {
        let entry = code.wrap(self.number) * (4 + 4 * self.vertices);
        if op == Op::VertexInput {
            let (vertex, words) = (code.wrap(args[0]), self.shader.primitives.window(WindowKind::VertexInputs).len());
            let start = fixed(Type::I32, Record::Work, entry + vertex.unsigned_min(self.vertices - 1) * 4, 4);
            let start = vertex.unsigned_lt(self.vertices).select(start, NOWHERE);
            return fixed(Type::I32, Record::Inputs, start + place_in(code.wrap(args[1]), words as u32, 4), 0);
        }
        match Slot::decode(imm).0.port {
            Port::PrimitiveId => fixed(Type::I32, Record::Work, entry, 0),
            Port::InvocationId => code.wrap(self.invocation),
            Port::PatchVertices => code.literal(self.vertices),
            Port::ViewIndex => argument(code, Type::I32, offset_of!(PrimitiveArguments, view_index)),
            _ => code.literal(0),
        }
    }
}
