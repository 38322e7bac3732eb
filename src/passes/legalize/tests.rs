use super::*;
use crate::ir::{Inst, Shader, TypeConstraint, evaluate, from_f64, verify};
use Type::{Bool, F16, F32, F64, I8, I16, I32, I64};
use fastrand::Rng;

const TYPES: [Type; 8] = [Bool, I8, I16, I32, I64, F16, F32, F64];

/// A random value of `ty`, biased towards numbers next to a power of two or to a tie in rounding.
fn sample(random: &mut Rng, ty: Type) -> u64 {
    let (bits, nudge) = (random.u64(..), [0, 0, 1, u64::MAX][random.usize(..4)]);
    let [first, second] = [(); 2].map(|()| random.u64(..u64::from(ty.bits())));
    let integer = match random.u8(..6) {
        0 => bits,
        1 => (bits & ty.mask()) >> first,
        2 => 0,
        3 => 1 << first,
        4 => 1 << first | 1 << first >> 24,
        _ => bits >> first << first >> second,
    };
    let number = match random.u8(..8) {
        0..3 if ty.is_float() => from_f64(ty, f64::from(random.u8(..67)) * 0.5),
        3 if ty.is_float() => from_f64(ty, (f64::from(random.u8(..66))).exp2()),
        4 if ty.is_float() => from_f64(ty, [f64::INFINITY, 1.0 + 1.0 / 2048.0, bits as f64][first as usize % 3]),
        _ => integer,
    };
    let number = number.wrapping_add(nudge);
    let negated = if ty.is_float() { number ^ 1 << (ty.bits() - 1) } else { number.wrapping_neg() };
    (if random.u8(..3) == 0 { negated } else { number }) & ty.mask()
}

/// A function that applies `op` to its parameters, with `constant` as the last operand if given. `None` if the types do
/// not suit `op`.
fn function_of(op: Op, ty: Type, operands: &[Type], constant: Option<u64>) -> Option<Function> {
    let mut function = Function::default();
    let mut push = |op, ty, args: &[Value], imm| function.push(Inst::new(op, ty, imm), args);
    let params: Vec<Value> = (0..2 * operands.len()).map(|_| push(Op::Param, I32, &[], 0)).collect();
    let zero = push(Op::Const, I32, &[], 0);
    let args = operands.iter().zip(params.chunks(2)).map(|(&ty, words)| {
        let wide = push(Op::Pack, I64, words, 0);
        let int = push(Op::Uconvert, ty.as_int(), &[wide], 0);
        if ty == Bool { push(Op::Ine, ty, &[int, zero], 0) } else { push(Op::Bitcast, ty, &[int], 0) }
    });
    let mut args: Vec<Value> = args.collect();
    if let Some(bits) = constant {
        args[operands.len() - 1] = push(Op::Const, operands[operands.len() - 1], &[], bits);
    }
    let result = push(op, ty, &args, 0);
    // An empty block takes the result through a phi.
    let (always, block) = (push(Op::Const, Bool, &[], 1), push(Op::Block, Type::Void, &[], 0));
    push(Op::Branch, Type::Void, &[always, result], block.0.into());
    let end = push(Op::End, Type::Void, &[], block.0.into());
    let mut result = push(Op::Phi, ty, &[], 0);
    if ty != Bool {
        let int = push(Op::Bitcast, ty.as_int(), &[result], 0);
        let wide = push(Op::Uconvert, I64, &[int], 0);
        result = push(Op::Bitcast, F64, &[wide], 0);
    }
    push(Op::Return, Type::Void, &[result], 0);
    function[block].imm = end.0.into();
    let shader = Shader { functions: vec![function], ..Shader::new("", crate::ir::Stage::Compute, 8) };
    verify(&shader, crate::ir::Level::Lowered).ok().map(|()| shader.entry().clone())
}

fn run(function: &Function, inputs: &[u64]) -> u64 {
    let mut words = inputs.iter().flat_map(|input| [input & I32.mask(), input >> 32]);
    let mut bits = PerValue::new(function, 0);
    for value in function.values() {
        let (inst, args) = (&function[value], function.args(value));
        bits[value] = match inst.op {
            Op::Param => words.next().unwrap(),
            Op::Const | Op::Nop => inst.imm,
            Op::Return => return bits[args[0]],
            op => evaluate(op, inst.ty, function[args[0]].ty, [0, 1, 2].map(|at| args.get(at).map_or(0, |&a| bits[a]))),
        };
    }
    unreachable!("the function returns")
}

fn check(op: Op, ty: Type, operands: &[Type], random: &mut Rng) {
    let constants = (0..12).map(|_| Some(sample(random, operands[operands.len() - 1]))).collect::<Vec<_>>();
    for (round, constant) in [None, None].into_iter().chain(constants).enumerate() {
        let Some(function) = function_of(op, ty, operands, constant) else { return };
        let target = Target { native_ops: &[], ..Target::AVX2 };
        let legal = legalize(&function, &target, [OptLevel::Fold, OptLevel::Simplify][round % 2]);
        assert!(legal.values().all(|value| is_legal(&legal, value, &target)), "{function}became\n{legal}");
        for _ in 0..if constant.is_some() { 8 } else { 200 } {
            let mut inputs = [0, 1, 2].map(|at| operands.get(at).map_or(0, |&ty| sample(random, ty)));
            inputs[operands.len() - 1] = constant.unwrap_or(inputs[operands.len() - 1]);
            let want = evaluate(op, ty, operands[0], inputs);
            assert_eq!(run(&legal, &inputs), want, "{inputs:x?} in\n{function}which became\n{legal}");
        }
    }
}

#[test]
fn every_arithmetic_operation_keeps_its_bits() {
    let mut random = Rng::with_seed(1);
    for &op in Op::ALL.iter().filter(|op| op.info().effect == Effect::Arithmetic) {
        for (ty, from) in TYPES.into_iter().flat_map(|ty| TYPES.map(|from| (ty, from))) {
            let operand = |kind: &TypeConstraint| match *kind {
                TypeConstraint::Is(fixed) => fixed,
                TypeConstraint::Same => ty,
                _ => from,
            };
            let operands: Vec<Type> = op.info().operands.iter().map(operand).collect();
            if operands[0] == from {
                check(op, ty, &operands, &mut random);
            }
        }
    }
}

fn legalized(text: &str) -> String {
    legalize(text.parse::<Shader>().unwrap().entry(), &Target::AVX2, OptLevel::Fold).to_string()
}

#[test]
fn an_operation_is_expanded_unless_the_target_has_it() {
    let text = "%0: i32 = system [local_index]
        %1: i32 = popcount %0
        %2: i32 = clz %1
        store_at [storage 4] 1, %0, %2
        return";
    let target = Target { native_ops: &[Op::Popcount], ..Target::AVX2 };
    let legal = legalize(text.parse::<Shader>().unwrap().entry(), &target, OptLevel::Fold);
    assert_eq!([Op::Popcount, Op::Clz].map(|op| legal.find_all(op).count()), [1, 0]);
}

#[test]
fn memory_is_moved_in_words() {
    let text = "%at: i32 = system [local_index]
        %wide: f64 = load_at [storage 8] 1, %at
        %narrow: i8 = load_at [private 4] 0, %at
        %flag: bool = load_at [workgroup 4] 0, %at
        store_at [storage 1] 1, %at, %narrow
        store_at [storage 4] 1, %at, %flag
        return";
    let expected = "%0: i32 = system [local_index]
%1: i32 = iadd %0, 4
%2: i32 = load_at [storage 4] 1, %0
%3: i32 = load_at [storage 4] 1, %1
%4: f64 = pack %2, %3
%5: i32 = load_at [private 4] 0, %0
%6: i32 = and %5, 255
%7: i32 = load_at [workgroup 4] 0, %0
%8: bool = ine %7, 0
store_at [storage 1] 1, %0, %6
%9: i32 = select %8, 1, 0
store_at [storage 4] 1, %0, %9
return
";
    assert_eq!(legalized(text), expected);
}

#[test]
fn loops_and_shuffles_carry_both_halves() {
    let text = "loop L 0x100000002:i64\n%a: i64 = phi\n%b: i64 = shuffle_up [1] %a, -2\nbr L true, %b\nend";
    let expected = "loop L0 2, 1
  %0: i32 = phi
  %1: i32 = phi
  %2: i32 = shuffle_up [1] %0, -2
  %3: i32 = shuffle_up [1] %1, -1
  br L0 true, %2, %3
end
";
    assert_eq!(legalized(text), expected);
}

#[test]
fn small_unsigned_numbers_convert_directly() {
    let text = "%a: i32 = param\n%b: i32 = ushr %a, 8\n%c: f32 = utof %b\nreturn %c";
    assert_eq!(legalized(text), "%0: i32 = param\n%1: i32 = ushr %0, 8\n%2: f32 = stof %1\nreturn %2\n");
}
