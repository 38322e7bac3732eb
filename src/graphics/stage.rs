//! What all stage kernels share: building the kernel, inlining the application's shader, and accessing buffers.

use super::{KernelBuffer, Linkage};
use crate::ir::{
    Access, Builder, Expr, ExprBuilder, Inst, Mode, Op, OptLevel, Rewriter, Service, Shader, Slot, Stage, Type, Value,
    Values, Variable,
};
use crate::wave::clear_private_memory;
use crate::{Options, PassManager, Target};

/// The properties of a shader that the fixed-function code around it must allow for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ShaderProperties {
    pub writes_memory: bool,
    pub discards: bool,
    pub loops: bool,
    /// Whether the shader has subgroup operations that reach beyond a quad.
    pub uses_subgroup: bool,
    pub samples_textures: bool,
}

impl ShaderProperties {
    pub fn of(shader: &Shader) -> Self {
        let (function, mut properties) = (shader.entry(), Self::default());
        for inst in function.values().map(|value| &function[value]) {
            match inst.op {
                _ if has_side_effect(inst) => properties.writes_memory = true,
                Op::LoadAt => properties.samples_textures |= inst.access().mode == Mode::Texture,
                Op::RequestAt
                    if matches!(Service::decode(inst.imm), Some((Service::Image | Service::DecodePage, _))) =>
                {
                    properties.samples_textures = true
                }
                Op::Demote | Op::Terminate => properties.discards = true,
                Op::Loop => properties.loops = true,
                Op::Ballot | Op::Shuffle | Op::ShuffleUp => properties.uses_subgroup = true,
                _ => {}
            }
        }
        properties
    }

    /// Marks every lane live, and returns which lanes run the shader on item `number` of a list of `count`. The list is
    /// padded with a valid item, so the padding is masked off only if side effects or subgroup operations could reveal
    /// it.
    pub fn runs<'c>(self, number: Expr<'c>, count: Expr<'c>, is_live: Value) -> Expr<'c> {
        let yes = number.code.literal(true);
        number.code.build(|b| b.store(is_live, yes.value));
        if self.writes_memory || self.uses_subgroup { number.lt(count) } else { yes }
    }

    /// The lanes of a kernel whose invocations are vertices: a register's worth, unless the shader could tell.
    pub fn vertex_lanes(&self, shader: &Shader, target: &Target) -> u32 {
        shader.subgroup_size.max(if self.uses_subgroup { 0 } else { target.min_wave_lanes })
    }
}

/// Whether an instruction has a side effect outside its invocation, which helper invocations and padding must not have.
fn has_side_effect(inst: &Inst) -> bool {
    match inst.op {
        Op::StoreAt | Op::AtomicAt => inst.access().mode.is_buffer(),
        Op::RequestAt => matches!(Service::decode(inst.imm), Some((Service::Print | Service::WriteTail, _))),
        op => op == Op::Check,
    }
}

/// The values that a shader gave its outputs.
pub(super) struct Outputs<'c>(pub Vec<(Slot, Expr<'c>)>);

impl<'c> Outputs<'c> {
    pub fn none() -> Self {
        Self(Vec::new())
    }

    pub fn get(&self, slot: Slot) -> Option<Expr<'c>> {
        self.0.iter().rfind(|(written, _)| *written == slot).map(|&(_, value)| value)
    }

    /// Stores the outputs that `linkage` keeps, as vertex `number`.
    pub fn store(&self, linkage: &Linkage, number: Expr<'c>) {
        let start = number * (4 * linkage.words() as u32);
        for word in 0..linkage.words() {
            let value = linkage.slots.get(word).and_then(|&slot| self.get(slot));
            write(KernelBuffer::Vertices, start + 4 * word as u32, value.unwrap_or(number.code.literal(0)));
        }
    }
}

/// Builds a kernel of `lanes` lanes, with the constant data and private memory of `shader`. `body` generates its code,
/// and gets a pointer to a `bool` variable for use as the `is_live` of [`inline_shader`].
pub(super) fn build_kernel(shader: Option<&Shader>, lanes: u32, body: impl FnOnce(&ExprBuilder, Value)) -> Shader {
    build_kernel_with(shader, lanes, |code, [flag]| body(code, flag))
}

/// [`build_kernel`] with any number of variables, of a word each.
pub(super) fn build_kernel_with<const N: usize>(
    shader: Option<&Shader>,
    lanes: u32,
    body: impl FnOnce(&ExprBuilder, [Value; N]),
) -> Shader {
    let (name, stage) = shader.map_or(("", Stage::Fragment), |shader| (&shader.name, shader.stage));
    let mut kernel = Shader::new(name, stage, lanes);
    (kernel.workgroup_size[0], kernel.min_wave_lanes) = (lanes, lanes);
    if let Some(shader) = shader {
        (kernel.data, kernel.lines, kernel.private_bytes) =
            (shader.data.clone(), shader.lines.clone(), shader.private_bytes);
        kernel.scratch_bytes = shader.scratch_bytes;
        kernel.checks.clone_from(&shader.checks);
    }

    let mut b = Builder::new(OptLevel::Simplify, 512 + shader.map_or(0, |shader| shader.entry().len()));
    let variables = [(); N].map(|()| kernel.add_variable(Variable::new(Mode::Function, 4)));
    let pointers = variables.map(|variable| b.variable(Mode::Function, variable));
    ExprBuilder::with(&mut b, |code| body(code, pointers));
    b.emit(Op::Return, Type::Void, &[], 0);
    kernel.functions.push(b.finish());
    PassManager::new(&Options::default()).finish_kernel(&mut kernel, OptLevel::Fold);
    kernel
}

/// Inlines `shader`, to run in the lanes where `runs` holds, and returns its outputs.
///
/// Lanes in which the `bool` at `is_live` is false are helper invocations; discarding clears it. `lower_io` generates
/// the replacement for each instruction that reads a stage input, and for those with which a tessellation control or
/// geometry shader writes its outputs.
pub(super) fn inline_shader<'c>(
    shader: &Shader,
    runs: Expr<'c>,
    is_live: Value,
    mut lower_io: impl FnMut(&ExprBuilder, Op, u64, &[Value]) -> Value,
) -> Outputs<'c> {
    let function = shader.entry();
    let emits = shader.stage == Stage::Geometry;
    let outputs = function
        .find_all(Op::Output)
        .filter(|_| !emits)
        .map(|output| (Slot::decode(function[output].imm).0, function.args(output)[0]));
    let results = runs.code.build(|b| {
        let mut rewriter = Rewriter::onto(function, b.take());
        let zeros: Values = outputs.clone().map(|(_, value)| rewriter.b.constant(function[value].ty, 0)).collect();
        let (done, idle) = (rewriter.b.begin_block(), rewriter.b.not(runs.value));
        rewriter.b.branch_if(idle, done, &zeros);
        let (zero, no) = (rewriter.b.i32(0), rewriter.b.bool(false));
        clear_private_memory(&mut rewriter.b, zero, shader.cleared_bytes());
        for value in function.values() {
            let inst = &function[value];
            if !rewriter.visit(value) {
                continue;
            }
            let (args, b) = (rewriter.args(value), &mut rewriter.b);
            let new = match inst.op {
                Op::Input
                | Op::Interpolate
                | Op::SampleOffset
                | Op::AttachmentInput
                | Op::VertexInput
                | Op::ReadPatch => {
                    let word = ExprBuilder::with(b, |code| lower_io(code, inst.op, inst.imm, &args));
                    b.bitcast(inst.ty, word)
                }
                Op::Output if !emits => continue,
                Op::Output | Op::WritePatch | Op::EmitVertex | Op::EndPrimitive => {
                    ExprBuilder::with(b, |code| lower_io(code, inst.op, inst.imm, &args))
                }
                Op::Return => continue,
                Op::Demote | Op::Terminate => {
                    b.store(is_live, no);
                    if inst.op == Op::Terminate {
                        b.branch(done, &zeros);
                    }
                    continue;
                }
                Op::IsHelper => {
                    let live = b.load(Type::Bool, is_live);
                    b.not(live)
                }
                _ if has_side_effect(inst) => {
                    let (live, count) = (b.load(Type::Bool, is_live), usize::from(inst.op == Op::AtomicAt));
                    let otherwise: Values = (0..count).map(|_| b.constant(inst.ty, 0)).collect();
                    let old = b.when(live, &otherwise, |b| {
                        Values::from_slice(&[b.emit(inst.op, inst.ty, &args, inst.imm)][..count])
                    });
                    old.first().copied().unwrap_or_default()
                }
                _ => {
                    rewriter.copy(value);
                    continue;
                }
            };
            rewriter.set(value, new);
        }
        let values: Values = if rewriter.b.is_reachable() {
            outputs.clone().map(|(_, value)| rewriter.get(value)).collect()
        } else {
            zeros
        };
        let results = rewriter.b.end_block(done, &values);
        *b = rewriter.b;
        results
    });
    Outputs(outputs.zip(results).map(|((slot, _), value)| (slot, runs.code.wrap(value))).collect())
}

/// Loads the word at `offset + field` of a buffer that does not change while the kernel runs.
pub(super) fn load_uniform<'c>(ty: Type, buffer: KernelBuffer, offset: Expr<'c>, field: usize) -> Expr<'c> {
    let args = [offset.code.literal(buffer.handle()).value, (offset + field as u32).value];
    offset.code.emit(Op::LoadAt, ty, &args, Access::new(Mode::Uniform, ty).encode())
}

/// An element of a read-only kernel buffer, which must hold at least one. The element's offset is clamped once, so
/// loads of its fields need no bounds checks.
#[derive(Clone, Copy)]
pub(super) struct BufferElement {
    buffer: KernelBuffer,
    offset: Value,
    bytes: usize,
}

impl BufferElement {
    pub fn new(buffer: KernelBuffer, offset: Expr, bytes: usize) -> Self {
        Self { buffer, offset: offset.unsigned_min(buffer_size(offset.code, buffer) - bytes as u32).value, bytes }
    }

    pub fn field<'c>(&self, code: &'c ExprBuilder, ty: Type, field: usize) -> Expr<'c> {
        assert!(field + ty.bytes() as usize <= self.bytes, "a field lies in its entry");
        let args = [code.literal(self.buffer.handle()).value, (code.wrap(self.offset) + field as u32).value];
        code.emit(Op::LoadAt, ty, &args, Access { is_bounded: true, ..Access::new(Mode::Uniform, ty) }.encode())
    }
}

pub(super) fn buffer_size(code: &ExprBuilder, buffer: KernelBuffer) -> Expr<'_> {
    code.emit(Op::BufferSize, Type::I32, &[code.literal(buffer.handle()).value], 0)
}

/// Loads the field at byte offset `field` of the kernel's arguments.
pub(super) fn argument(code: &ExprBuilder, ty: Type, field: usize) -> Expr<'_> {
    load_uniform(ty, KernelBuffer::Arguments, code.literal(0), field)
}

pub(super) fn write(buffer: KernelBuffer, offset: Expr, word: Expr) {
    offset.code.write(Access::new(Mode::Storage, Type::I32), buffer.handle(), offset, word);
}
