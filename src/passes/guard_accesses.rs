//! Guards a lowered shader's accesses against the two kinds of memory that plain loads and stores get wrong. Both are
//! rare, so only the variants that run while such memory exists have guards.

use crate::abi::{HANDLE_INDEX_BITS, TailRequest};
use crate::image::StaticState;
use crate::image::generate::RequestWords;
use crate::ir::{
    Access, Dimension, Expr, ExprBuilder, Function, ImageAccess, ImageOp, Inst, Mode, Op, OptLevel, Service, Shader,
    Type, Value, rewrite,
};

/// An offset that is out of bounds in every buffer, and stays so for the upper half of a 64-bit value.
const OUT_OF_BOUNDS: u32 = u32::MAX - 7;

/// Which guards a variant has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guards {
    /// Writes are dropped where a [page map](crate::abi::PAGE_MAP_TABLE) says that there is no memory.
    pub sparse_writes: bool,
    /// An access past a buffer's end is handed to the runtime, since it may be in a [tail](crate::abi::TAIL_TABLE).
    pub tails: bool,
}

impl Guards {
    /// The entry that ends the key of a variant with these guards, if there are any.
    #[inline]
    pub fn key(self) -> Option<StaticState> {
        (self != Self::default()).then(|| StaticState([self.sparse_writes.into(), self.tails.into(), 0, 0, 0]))
    }

    pub(crate) fn of_key(StaticState([sparse_writes, tails, ..]): StaticState) -> Self {
        Self { sparse_writes: sparse_writes != 0, tails: tails != 0 }
    }
}

/// Whether an instruction may access a texel buffer. Images are never bound to a tail.
pub(super) fn may_be_texel_buffer(access: ImageAccess) -> bool {
    access.dimension == Dimension::One
        && matches!(access.op, ImageOp::Fetch | ImageOp::Read | ImageOp::Write | ImageOp::Locate)
}

pub(crate) fn has_texel_buffers(function: &Function) -> bool {
    function.find_all(Op::Image).any(|value| may_be_texel_buffer(function[value].image()))
}

pub(crate) fn guard_accesses(shader: &mut Shader, guards: Guards, has_texel_buffers: bool) {
    let (function, scratch) = (shader.entry(), RequestWords::of(shader));
    shader.set_entry(rewrite(function, OptLevel::Simplify, |rewriter, value| {
        let inst = &function[value];
        let is_guarded = match inst.op {
            Op::BufferSize => guards.tails,
            Op::LoadAt | Op::StoreAt | Op::AtomicAt => {
                matches!(inst.access().mode, Mode::Uniform | Mode::Storage | Mode::Global | Mode::Image | Mode::Texture)
            }
            _ => false,
        };
        let args = is_guarded.then(|| rewriter.args(value))?;
        Some(ExprBuilder::with(&mut rewriter.b, |code| {
            let args: Vec<_> = args.iter().map(|&arg| code.wrap(arg)).collect();
            if inst.op == Op::BufferSize {
                let size = Access { bytes: 0, ..Access::new(Mode::Storage, Type::I32) };
                return request(scratch, Service::ReadTail, size, &[args[0]; 2], Type::I32).value;
            }
            let is_texel = matches!(inst.access().mode, Mode::Image | Mode::Texture);
            guarded(inst, args, Guards { tails: guards.tails && (has_texel_buffers || !is_texel), ..guards }, scratch)
        }))
    }));
    scratch.reserve(shader);
}

fn guarded(inst: &Inst, mut args: Vec<Expr>, guards: Guards, scratch: RequestWords) -> Value {
    let (code, access) = (args[0].code, inst.access());
    if access.mode == Mode::Global {
        // The index of an allocation is its handle too, if it fits.
        args[0] = args[0].unsigned_min((1u32 << HANDLE_INDEX_BITS) - 1);
    }
    if guards.sparse_writes && inst.op != Op::LoadAt {
        let [allocation, start] = [0, 1].map(|part| code.emit(Op::BufferOrigin, Type::I32, &[args[0].value], part));
        args[1] = (start + args[1]).is_unbound_in(allocation).select(OUT_OF_BOUNDS, args[1]);
    }
    let plain = code.emit(inst.op, inst.ty, &Vec::from_iter(args.iter().map(|arg| arg.value)), inst.imm);
    if !guards.tails {
        return plain.value;
    }
    let (size, bytes) = (code.emit(Op::BufferSize, Type::I32, &[args[0].value], 0), u32::from(access.bytes));
    let is_past_end = !args[1].unsigned_lt(size.binary(Op::Umax, bytes - 1) - (bytes - 1));
    if inst.op == Op::StoreAt {
        is_past_end.when([], || {
            request(scratch, Service::WriteTail, access, &args, Type::I32);
            []
        });
        return plain.value;
    }
    let service = if inst.op == Op::LoadAt { Service::ReadTail } else { Service::WriteTail };
    is_past_end.when([plain], || [request(scratch, service, access, &args, inst.ty)])[0].value
}

/// Makes a [`TailRequest`] for an access with the operands `args`, and gives its result.
fn request<'c>(scratch: RequestWords, service: Service, access: Access, args: &[Expr<'c>], ty: Type) -> Expr<'c> {
    let code = args[0].code;
    let halves = |at: usize| {
        let bits = match args.get(at) {
            None => code.literal(0),
            Some(flag) if flag.ty() == Type::Bool => flag.select(1, 0),
            Some(number) => number.bitcast(number.ty().as_int()),
        };
        let bits = code.wrap(code.build(|b| b.uconvert(Type::I64, bits.value)));
        [Op::Low, Op::High].map(|half| bits.unary(half, Type::I32))
    };
    let ([a, b], [c, d]) = (halves(2), halves(3));
    let words: [Expr; size_of::<TailRequest>() / 4] =
        [a, b, c, d, args[0], args[1], code.literal(access.encode() as u32)];
    scratch.request(service, &words);
    let [low, high] = [0, 1].map(|word| scratch.result(code, Type::I32, word));
    if ty == Type::Bool {
        return low.ne(0);
    }
    let bits = code.build(|b| {
        let whole = b.pack(Type::I64, low.value, high.value);
        b.uconvert(ty.as_int(), whole)
    });
    code.wrap(bits).bitcast(ty)
}
