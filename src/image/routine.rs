//! *Routines*: small programs that each do one kind of image instruction on one kind of descriptor.
//!
//! A variant cannot know the descriptor that a dynamic index will choose. It puts the instruction and its operands in a
//! [`Service::Image`] request, and the runtime runs the routine for the descriptor that it finds.

use super::generate::{self, KnownDescriptors, RequestWords};
use super::state::Word;
use super::{SamplerWords, StaticState};
use crate::abi::{FIRST_DESCRIPTOR_TABLE, RUNTIME_TABLE, handle};
use crate::ir::{
    Access, Builder, Expr, ExprBuilder, ImageAccess, ImageOp, ImageOperand, Mode, Op, OptLevel, Service, Shader, Stage,
    SystemValue, Type, Value, Values,
};
use crate::{Options, PassManager};
use std::array::from_fn;
use std::hash::{Hash, Hasher};

/// Where [`Routine::instruction`] has a bit for each result that is used, above the encoded [`ImageAccess`].
const USED_SHIFT: u32 = 60;

/// All that is compiled into a routine.
///
/// A routine is one workgroup, with an invocation for each lane of the wave that made the request. The request's words
/// are the first buffer of [`RUNTIME_TABLE`]: the instruction in two, the handles of the image and the sampler, the
/// other operands, and the words of an embedded sampler. Its first push constant is a mask, and for those lanes the
/// results replace the first four words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routine {
    /// The first two words of the request.
    pub instruction: u64,
    /// The lanes by which the words are interleaved.
    pub lanes: u32,
    /// The state of the image's descriptor, and of the sampler's.
    pub states: [StaticState; 2],
}

/// Every call looks its routine up, so the hash is of a single word.
impl Hash for Routine {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let word = |descriptor: usize, word: Word| u64::from(self.states[descriptor].0[word as usize]);
        let view = word(0, Word::Texel) << 24 ^ word(0, Word::Arrangement) << 42;
        hasher.write_u64(self.instruction ^ view ^ word(1, Word::Sampling) << 4);
    }
}

impl Routine {
    /// The words of a request that hold the handles of the image and of the sampler.
    pub const HANDLE_WORDS: [usize; 2] = [2, 3];
    /// The tables whose first records must be those two descriptors.
    pub const TABLES: [u32; 2] = [FIRST_DESCRIPTOR_TABLE, FIRST_DESCRIPTOR_TABLE + 1];
    const FIRST_OPERAND_WORD: u32 = 4;

    /// Whether an instruction is better done by a routine than by the general path. Queries are too short to gain, and
    /// so are reads of a declared format. Writes stay in the shader, where helper invocations are kept from them.
    pub(crate) fn suits(access: ImageAccess) -> bool {
        let reads_texels = matches!(access.op, ImageOp::Sample | ImageOp::Gather | ImageOp::Fetch | ImageOp::Read);
        reads_texels && access.format.is_none() && access.texel != Type::I64
    }

    /// Generates the call of a routine, and returns the results. Only those with a bit in `used` mean anything.
    pub(crate) fn call(
        b: &mut Builder,
        scratch: RequestWords,
        access: ImageAccess,
        args: &[Value],
        embedded_sampler: Option<SamplerWords>,
        used: u8,
    ) -> Values {
        ExprBuilder::with(b, |code| {
            let instruction = access.encode() | u64::from(used) << USED_SHIFT;
            let handles = 1 + usize::from(access.op.needs_sampler());
            let operands = [args[0]].into_iter().chain(args[handles - 1..].iter().copied()).map(|arg| code.wrap(arg));
            let halves = [instruction as u32, (instruction >> 32) as u32].map(|half| code.literal(half));
            let sampler = embedded_sampler.into_iter().flatten().map(|word| code.literal(word));
            scratch.request(Service::Image, &halves.into_iter().chain(operands).chain(sampler).collect::<Vec<_>>());
            (0..4).map(|word| scratch.result(code, access.texel, word).value).collect()
        })
    }

    /// Generates the routine, in the form that [`crate::lower`] gives.
    pub fn shader(&self) -> Shader {
        let mut b = Builder::new(OptLevel::Simplify, 0);
        ExprBuilder::with(&mut b, |code| self.generate(code));
        b.emit(Op::Return, Type::Void, &[], 0);
        let (workgroup_size, functions) = ([self.lanes, 1, 1], vec![b.finish()]);
        let mut shader = Shader { workgroup_size, functions, ..Shader::new("image routine", Stage::Compute, 8) };
        // A wider wave would reach past the request's words. Only the interpreter makes requests of fewer lanes.
        shader.min_wave_lanes = self.lanes.max(shader.subgroup_size);
        PassManager::new(&Options::default()).finish_kernel(&mut shader, OptLevel::Simplify);
        RequestWords::FIRST.reserve(&mut shader);
        shader
    }

    fn generate(&self, code: &ExprBuilder) {
        let (access, lane) = (ImageAccess::decode(self.instruction), code.system(SystemValue::LocalIndex));
        let (words, memory) = (code.literal(handle(RUNTIME_TABLE, 0)), Access::new(Mode::Storage, Type::I32));
        let memory = Access { is_bounded: true, ..memory };
        let offset = |word: u32| lane * 4 + 4 * self.lanes * word;
        let load = |ty, word| code.emit(Op::LoadAt, ty, &[words.value, offset(word).value], memory.encode());
        let is_active = (code.read(Access::new(Mode::PushConstant, Type::I32), 0, 0) & code.literal(1) << lane).ne(0);
        let results: [Expr; 4] = is_active.when(from_fn(|word| load(access.texel, word as u32)), || {
            let (mut args, mut next_word) = (Values::new(), Self::FIRST_OPERAND_WORD..);
            for operand in access.operands() {
                let (ty, count) = access.signature(operand);
                match operand {
                    ImageOperand::Image => args.push(code.literal(handle(Self::TABLES[0], 0)).value),
                    ImageOperand::Sampler => args.push(code.literal(handle(Self::TABLES[1], 0)).value),
                    _ => args.extend(next_word.by_ref().take(count).map(|word| load(ty, word).value)),
                }
            }
            let known = KnownDescriptors { states: self.states.map(Some), embedded_sampler: None };
            let results = code.build(|b| generate::instruction(b, RequestWords::FIRST, access, &args, known));
            from_fn(|at| code.wrap(results[at]))
        });
        for (word, result) in (0..).zip(results).filter(|(word, _)| self.instruction >> (USED_SHIFT + word) & 1 != 0) {
            code.write(memory, words, offset(word), result);
        }
    }
}
