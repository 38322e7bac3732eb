//! Tests every arithmetic operation at every type, with each operand varying, uniform or constant.

use crate::harness::{Config, TestCase, buffer, element, native_configs};
use crate::random::Random;
use std::sync::LazyLock;
use tachylite::ir::{
    Builder, Effect, Level, Op, OptLevel, Shader, Stage, SystemValue, Type, TypeConstraint, Value, evaluate, verify,
};

pub const SCALARS: [Type; 8] = [Type::Bool, Type::I8, Type::I16, Type::I32, Type::I64, Type::F16, Type::F32, Type::F64];

#[derive(Clone, Debug)]
pub struct Signature {
    pub op: Op,
    pub result: Type,
    pub operands: Vec<Type>,
}

/// Every signature that the verifier accepts.
pub static SIGNATURES: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    let ops = Op::ALL.iter().filter(|op| op.info().effect == Effect::Arithmetic);
    let candidates = ops.flat_map(|&op| SCALARS.map(|result| SCALARS.map(|first| Signature::new(op, result, first))));
    candidates.flatten().flatten().filter(Signature::is_valid).collect()
});

impl Signature {
    fn new(op: Op, result: Type, first: Type) -> Option<Self> {
        let operand = |kind: &TypeConstraint| match *kind {
            TypeConstraint::Is(ty) => ty,
            TypeConstraint::Same => result,
            _ => first,
        };
        let operands: Vec<Type> = op.info().operands.iter().map(operand).collect();
        (operands[0] == first).then_some(Self { op, result, operands })
    }

    /// Emits the operation, with operands for which it is defined.
    pub fn emit(&self, b: &mut Builder, args: &[Value]) -> Value {
        if self.op == Op::UnpackHalf {
            let bits = b.with_constant(Op::And, args[0], Type::F16.mask());
            return b.unpack_half(bits);
        }
        b.emit(self.op, self.result, args, 0)
    }

    fn is_valid(&self) -> bool {
        let operands: Vec<String> = self.operands.iter().map(|ty| format!("0x0:{ty}")).collect();
        let text = format!("%0: {} = {} {}\nreturn", self.result, self.op.info().name, operands.join(", "));
        verify(&text.parse().unwrap(), Level::Translated).is_ok()
    }
}

const WORKGROUPS: u32 = 8;
const WORKGROUP_SIZE: u32 = 32;
/// The room for one number in a buffer.
const CELL: u32 = 8;

#[derive(Clone, Copy, Debug)]
enum OperandSource {
    Varying,
    Uniform,
    Constant(u64),
}

/// Every mix of varying and uniform operands, and some with a constant in each place.
fn mixes(signature: &Signature, random: &mut Random) -> Vec<Vec<OperandSource>> {
    let count = signature.operands.len();
    let mix = |bits: u32| {
        (0..count).map(|at| [OperandSource::Varying, OperandSource::Uniform][(bits >> at & 1) as usize]).collect()
    };
    let mut mixes: Vec<Vec<OperandSource>> = (0..1 << count).map(mix).collect();
    for (at, &ty) in signature.operands.iter().enumerate().filter(|_| count > 1) {
        for round in 0..if at == 0 { 2 } else { 8 } {
            let mut sources: Vec<OperandSource> = mix(if round % 2 == 0 { 0 } else { u32::MAX });
            sources[at] = OperandSource::Constant(random.number(ty));
            mixes.push(sources);
        }
    }
    mixes
}

/// Operand `n` comes from buffer `n`, and the last buffer gets a row of results for each invocation.
fn shader(signature: &Signature, mixes: &[Vec<OperandSource>]) -> Shader {
    let mut builder = Builder::new(OptLevel::Fold, 0);
    let b = &mut builder;
    let (local, group) = (b.system(SystemValue::LocalIndex), b.system(SystemValue::WorkgroupIdX));
    let first = b.with_constant(Op::Imul, group, WORKGROUP_SIZE.into());
    let global = b.iadd(first, local);
    for (column, sources) in (0..).zip(mixes) {
        let operand = |(at, (&source, &ty))| {
            let index = match source {
                OperandSource::Constant(bits) => return b.constant(ty, bits),
                OperandSource::Varying => global,
                OperandSource::Uniform => group,
            };
            let start = buffer(b, at);
            let pointer = element(b, start, index, CELL, 0);
            b.load(ty, pointer)
        };
        let args: Vec<Value> = (0..).zip(sources.iter().zip(&signature.operands)).map(operand).collect();
        let (result, results) = (signature.emit(b, &args), buffer(b, args.len() as u32));
        let pointer = element(b, results, global, CELL * mixes.len() as u32, CELL * column);
        b.store(pointer, result);
    }
    b.emit(Op::Return, Type::Void, &[], 0);
    let functions = vec![builder.finish()];
    Shader { workgroup_size: [WORKGROUP_SIZE, 1, 1], functions, ..Shader::new("main", Stage::Compute, 8) }
}

fn check(signature: &Signature, config: Config, random: &mut Random) {
    let mixes = mixes(signature, random);
    let column = |&ty: &Type| (0..WORKGROUPS * WORKGROUP_SIZE).map(|_| random.number(ty)).collect();
    let inputs: Vec<Vec<u64>> = signature.operands.iter().map(column).collect();
    let mut buffers: Vec<Vec<u8>> =
        inputs.iter().map(|numbers| numbers.iter().flat_map(|number| number.to_le_bytes()).collect()).collect();
    buffers.push(vec![0; (WORKGROUPS * WORKGROUP_SIZE * CELL) as usize * mixes.len()]);
    let results = TestCase { shader: shader(signature, &mixes), workgroups: [WORKGROUPS, 1, 1], buffers }
        .run(config)
        .pop()
        .unwrap();
    for (index, &cell) in results.as_chunks().0.iter().enumerate() {
        let (invocation, sources) = (index / mixes.len(), &mixes[index % mixes.len()]);
        let operands = [0, 1, 2].map(|at| match sources.get(at) {
            Some(OperandSource::Varying) => inputs[at][invocation],
            Some(OperandSource::Uniform) => inputs[at][invocation / WORKGROUP_SIZE as usize],
            Some(&OperandSource::Constant(bits)) => bits,
            None => 0,
        });
        let (got, want) =
            (u64::from_le_bytes(cell), evaluate(signature.op, signature.result, signature.operands[0], operands));
        assert!(got == want, "{signature:?} of {sources:x?} {operands:x?} is {got:#x}, not {want:#x}, on {config:?}");
    }
}

#[test]
fn every_operation_matches_its_definition() {
    let mut random = Random(0);
    let mut configs: Vec<Config> = native_configs().filter(|config| !config.force_spills).collect();
    if configs.is_empty() {
        configs.push(Config::ORACLE);
    }
    // Types that the back end has natively are tested in every configuration, and the others in one, by turns.
    for (signature, &turn) in SIGNATURES.iter().zip(configs.iter().cycle()) {
        let is_native =
            signature.operands.iter().all(|ty| matches!(ty, Type::Bool | Type::I32 | Type::F32 | Type::F64));
        for &config in if is_native { &configs[..] } else { std::slice::from_ref(&turn) } {
            check(signature, config, &mut random);
        }
    }
}
