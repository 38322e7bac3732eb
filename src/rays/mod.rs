//! The shader's side of ray tracing. Rays, hits and queries are structures in an invocation's private memory, which the
//! runtime reads and updates when the shader makes a `request`.

pub(crate) mod query;
pub(crate) mod stage;
mod values;

use crate::ir::{Builder, Op, Service, Type, Value};

/// A pointer, in the IR, to a structure that is shared with the runtime, such as those of [`crate::abi::rays`].
#[derive(Clone, Copy)]
pub(crate) struct StructPointer(pub Value);

impl StructPointer {
    fn field(self, b: &mut Builder, offset: usize) -> Self {
        Self(b.member(self.0, offset as u32))
    }

    pub fn load(self, b: &mut Builder, ty: Type, offset: usize) -> Value {
        let field = self.field(b, offset);
        b.load(ty, field.0)
    }

    /// Stores consecutive words.
    fn store(self, b: &mut Builder, offset: usize, words: &[Value]) {
        for (offset, &word) in (offset..).step_by(4).zip(words) {
            let field = self.field(b, offset);
            b.store(field.0, word);
        }
    }

    /// Whether the word at `offset` equals `bits`.
    fn equals(self, b: &mut Builder, offset: usize, bits: u32) -> Value {
        let word = self.load(b, Type::I32, offset);
        b.with_constant(Op::Ieq, word, bits.into())
    }

    /// Calls the runtime's `service` on the `bytes` that this points to.
    pub fn request(self, b: &mut Builder, service: Service, bytes: usize) {
        b.emit(Op::Request, Type::Void, &[self.0], service.encode(bytes as u32 / 4));
    }
}
