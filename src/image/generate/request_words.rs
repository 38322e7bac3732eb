//! Generates the requests that image instructions make of the runtime.

use crate::ir::{Access, Expr, ExprBuilder, Mode, Op, OptLevel, Service, Shader, Type, rewrite};

/// The words of private memory through which those requests pass. They follow the shader's own.
#[derive(Clone, Copy)]
pub struct RequestWords {
    start: u32,
}

impl RequestWords {
    /// For a kernel with no private memory of its own.
    pub const FIRST: Self = Self { start: 0 };

    pub fn of(shader: &Shader) -> Self {
        Self { start: shader.private_bytes.next_multiple_of(4) }
    }

    /// Requests a service on `words`, each of which has 32 bits.
    pub(crate) fn request(self, service: Service, words: &[Expr]) {
        let code = words[0].code;
        for (offset, &word) in (self.start..).step_by(4).zip(words) {
            code.write(Access::new(Mode::Private, word.ty()), 0, code.literal(offset), word);
        }
        let args = [0, self.start].map(|number| code.literal(number).value);
        code.emit(Op::RequestAt, Type::Void, &args, service.encode(words.len() as u32));
    }

    /// A word as the last request left it.
    pub(crate) fn result(self, code: &ExprBuilder, ty: Type, word: usize) -> Expr<'_> {
        let args = [0, self.start + 4 * word as u32].map(|number| code.literal(number).value);
        code.emit(Op::LoadAt, ty, &args, Access::new(Mode::Private, ty).encode())
    }

    /// Gives `shader` the private memory that its requests need, and keeps its own indices out of that.
    pub fn reserve(self, shader: &mut Shader) {
        let function = shader.entry();
        let is_ours = |&request: &_| function.constant(function.args(request)[1]) == Some(self.start.into());
        let requests = function.find_all(Op::RequestAt).filter(is_ours);
        let Some(words) = requests.filter_map(|request| Some(Service::decode(function[request].imm)?.1)).max() else {
            return;
        };
        let end = self.start + 4 * words;
        if self.start != 0 {
            shader.set_entry(rewrite(function, OptLevel::Simplify, |rewriter, value| {
                let inst = &function[value];
                let is_private = matches!(inst.op, Op::LoadAt | Op::StoreAt) && inst.access().mode.is_per_invocation();
                if !is_private || function.constant(function.args(value)[1]).is_some() {
                    return None;
                }
                let mut args = rewriter.args(value);
                args[1] = rewriter.b.expr([args[1]], |[at]| at.unsigned_lt(at.like(self.start)).select(at, end));
                Some(rewriter.b.emit(inst.op, inst.ty, &args, inst.imm))
            }));
        }
        (shader.private_bytes, shader.scratch_bytes) = (end, 4 * words);
    }
}
