//! Copies an application's shader into a kernel.

use super::{Linkage, Record};
use crate::ir::{
    Access, Builder, Code, Effort, Expr, Inst, Mode, Op, Rewriter, Service, Shader, Slot, Stage, Type, Value, Values,
    Variable,
};
use crate::passes::{lower_vars_to_ssa::lower_vars_to_ssa, opt_dce::opt_dce, run};
use crate::wave::clear_private_memory;

/// What a shader does that the code around it must allow for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traits {
    pub writes_memory: bool,
    pub discards: bool,
    pub loops: bool,
    /// It depends on the size of its subgroup, beyond having whole quads.
    pub sees_subgroup: bool,
    pub samples_textures: bool,
}

impl Traits {
    pub fn of(shader: &Shader) -> Self {
        let (function, mut traits) = (shader.entry(), Self::default());
        for inst in function.values().map(|value| &function[value]) {
            match inst.op {
                _ if is_visible(inst) => traits.writes_memory = true,
                Op::LoadAt => traits.samples_textures |= inst.access().mode == Mode::Texture,
                Op::Demote | Op::Terminate => traits.discards = true,
                Op::Loop => traits.loops = true,
                Op::Ballot | Op::Shuffle | Op::ShuffleUp => traits.sees_subgroup = true,
                _ => {}
            }
        }
        traits
    }

    /// Makes every lane live, and says which ones run the shader on entry `number` of a list. The list is padded with a
    /// real entry, so running the padding is harmless unless it shows.
    pub fn runs<'c>(self, number: Expr<'c>, count: Expr<'c>, is_live: Value) -> Expr<'c> {
        let yes = number.code.literal(true);
        number.code.build(|b| b.store(is_live, yes.value));
        if self.writes_memory || self.sees_subgroup { number.lt(count) } else { yes }
    }
}

/// Whether an instruction has an effect outside its invocation, which helpers and padding must not have.
fn is_visible(inst: &Inst) -> bool {
    match inst.op {
        Op::StoreAt | Op::AtomicAt => inst.access().mode.is_buffer(),
        Op::RequestAt => matches!(Service::decode(inst.imm), Some((Service::Print, _))),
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

    /// Stores what the linkage keeps, as vertex `number`.
    pub fn store(&self, linkage: &Linkage, number: Expr<'c>) {
        let start = number * (4 * linkage.words() as u32);
        for word in 0..linkage.words() {
            let value = linkage.slots.get(word).and_then(|&slot| self.get(slot));
            write(Record::Vertices, start + 4 * word as u32, value.unwrap_or(number.code.literal(0)));
        }
    }
}

/// A kernel of so many lanes, with the memory of any `shader`. `body` gets a pointer to a `bool` of its own.
pub(super) fn build_kernel(shader: Option<&Shader>, lanes: u32, body: impl FnOnce(&Code, Value)) -> Shader {
    build_kernel_with(shader, lanes, |code, [flag]| body(code, flag))
}

/// [`build_kernel`] with any number of variables, of a word each.
pub(super) fn build_kernel_with<const N: usize>(
    shader: Option<&Shader>,
    lanes: u32,
    body: impl FnOnce(&Code, [Value; N]),
) -> Shader {
    let (name, stage) = shader.map_or(("", Stage::Fragment), |shader| (&shader.name, shader.stage));
    let mut kernel = Shader::new(name, stage, lanes);
    kernel.workgroup_size[0] = lanes;
    if let Some(shader) = shader {
        (kernel.data, kernel.lines, kernel.private_bytes) =
            (shader.data.clone(), shader.lines.clone(), shader.private_bytes);
        kernel.checks.clone_from(&shader.checks);
    }

    let mut b = Builder::new(Effort::Simplify, 512 + shader.map_or(0, |shader| shader.entry().len()));
    let variables = [(); N].map(|()| kernel.add_variable(Variable::new(Mode::Function, 4)));
    let pointers = variables.map(|variable| b.variable(Mode::Function, variable));
    Code::with(&mut b, |code| body(code, pointers));
    b.emit(Op::Return, Type::Void, &[], 0);
    kernel.functions.push(b.finish());
    run(&mut kernel, "lower_vars_to_ssa", |kernel| {
        lower_vars_to_ssa(kernel.entry(), &kernel.variables, Effort::Simplify)
    });
    run(&mut kernel, "opt_dce", |kernel| opt_dce(kernel.entry(), Effort::Fold));
    kernel.variables.clear();
    kernel
}

/// Runs `shader` in the lanes where `runs` holds. Those where the `bool` at `is_live` is false are helpers, and
/// discarding clears it. `port` stands in for the instructions that read the stage's inputs, and for those with which a
/// control or geometry shader makes its outputs.
pub(super) fn invoke<'c>(
    shader: &Shader,
    runs: Expr<'c>,
    is_live: Value,
    mut port: impl FnMut(&Code, Op, u64, &[Value]) -> Value,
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
        clear_private_memory(&mut rewriter.b, zero, shader.private_bytes);
        for value in function.values() {
            let inst = &function[value];
            if !rewriter.visit(value) {
                continue;
            }
            let (args, b) = (rewriter.args(value), &mut rewriter.b);
            let new = match inst.op {
                Op::Input | Op::Interpolate | Op::SampleOffset | Op::VertexInput | Op::ReadPatch => {
                    let word = Code::with(b, |code| port(code, inst.op, inst.imm, &args));
                    b.bitcast(inst.ty, word)
                }
                Op::Output if !emits => continue,
                Op::Output | Op::WritePatch | Op::EmitVertex | Op::EndPrimitive => {
                    Code::with(b, |code| port(code, inst.op, inst.imm, &args))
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
                _ if is_visible(inst) => {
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

/// A word of one of the kernel's records that does not change while it runs.
pub(super) fn fixed<'c>(ty: Type, record: Record, offset: Expr<'c>, field: usize) -> Expr<'c> {
    let args = [offset.code.literal(record.handle()).value, (offset + field as u32).value];
    offset.code.emit(Op::LoadAt, ty, &args, Access::new(Mode::Uniform, ty).encode())
}

/// An entry of one of the kernel's records, which has at least one and does not change while the kernel runs. Its
/// offset is clamped once, so its words need no checks.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    record: Record,
    offset: Value,
    bytes: usize,
}

impl Entry {
    pub fn new(record: Record, offset: Expr, bytes: usize) -> Self {
        Self { record, offset: offset.unsigned_min(size_of_record(offset.code, record) - bytes as u32).value, bytes }
    }

    pub fn field<'c>(&self, code: &'c Code, ty: Type, field: usize) -> Expr<'c> {
        assert!(field + ty.bytes() as usize <= self.bytes, "a field lies in its entry");
        let args = [code.literal(self.record.handle()).value, (code.wrap(self.offset) + field as u32).value];
        code.emit(Op::LoadAt, ty, &args, Access { is_bounded: true, ..Access::new(Mode::Uniform, ty) }.encode())
    }
}

pub(super) fn size_of_record(code: &Code, record: Record) -> Expr<'_> {
    code.emit(Op::BufferSize, Type::I32, &[code.literal(record.handle()).value], 0)
}

/// A field of the kernel's arguments.
pub(super) fn argument(code: &Code, ty: Type, field: usize) -> Expr<'_> {
    fixed(ty, Record::Arguments, code.literal(0), field)
}

pub(super) fn write(record: Record, offset: Expr, word: Expr) {
    offset.code.write(Access::new(Mode::Storage, Type::I32), record.handle(), offset, word);
}
