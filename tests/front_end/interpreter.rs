//! A minimal interpreter for one invocation of the front end's output. It runs no pass, so that none can hide a front
//! end bug or be blamed for one.

use std::collections::HashMap;
use tachylite::ir::{AtomicOp, Effect, Function, Inst, Mode, Op, PerValue, Shader, SystemValue, Type, Value, evaluate};
use tachylite::ir::{Slot, from_f64, to_f64};

/// A pointer's high word identifies its memory: a variable's index plus one, or this plus a descriptor's array index.
const BUFFERS: u64 = 1 << 20;

struct ScalarInterpreter<'a> {
    shader: &'a Shader,
    memory: HashMap<u64, u8>,
    buffer_bytes: u64,
    local_index: u64,
    outputs: Vec<(Slot, u32)>,
}

/// Runs the first invocation with `words` in the buffer at binding 0, and gives what is there afterwards. Every other
/// binding aliases it.
pub fn run(shader: &Shader, words: &[u32]) -> Vec<u32> {
    run_as(0, shader, words)
}

/// Like [`run`], for the invocation `local_index` of the workgroup whose id is (2, 3, 4).
pub fn run_as(local_index: u64, shader: &Shader, words: &[u32]) -> Vec<u32> {
    let start = BUFFERS << 32;
    let mut memory: HashMap<u64, u8> = (start..).zip(words.iter().flat_map(|word| word.to_le_bytes())).collect();
    for (number, variable) in (1..).zip(&shader.variables).filter(|(_, variable)| variable.mode == Mode::Constant) {
        let data = &shader.data[variable.offset.unwrap() as usize..][..variable.size as usize];
        memory.extend((number << 32..).zip(data.iter().copied()));
    }
    let mut interpreter =
        ScalarInterpreter { shader, memory, buffer_bytes: size_of_val(words) as u64, local_index, outputs: Vec::new() };
    interpreter.call(shader.entry(), &[]);
    (start..).step_by(4).take(words.len()).map(|address| interpreter.read(address, 4) as u32).collect()
}

/// Runs a graphics stage and gives its outputs, in order. Each input word holds its own index, and grows by 1000 for
/// each pixel to the right. Sample `n` is `n` pixels to the right.
pub fn outputs(shader: &Shader) -> Vec<(Slot, u32)> {
    let mut interpreter =
        ScalarInterpreter { shader, memory: HashMap::new(), buffer_bytes: 0, local_index: 0, outputs: Vec::new() };
    interpreter.call(shader.entry(), &[]);
    interpreter.outputs.sort();
    interpreter.outputs
}

impl ScalarInterpreter<'_> {
    fn read(&self, address: u64, bytes: u8) -> u64 {
        (0..bytes)
            .rev()
            .fold(0, |bits, at| bits << 8 | u64::from(*self.memory.get(&(address + u64::from(at))).unwrap_or(&0)))
    }

    fn write(&mut self, address: u64, bytes: u8, bits: u64) {
        self.memory.extend((address..).zip(bits.to_le_bytes()).take(bytes.into()));
    }

    fn call(&mut self, function: &Function, arguments: &[u64]) -> Vec<u64> {
        let mut values = PerValue::new(function, 0);
        // The values that the next `param`, `phi` or `part` instructions receive.
        let mut passed = Vec::from(arguments).into_iter();
        let mut next = Value(0);
        loop {
            let (here, inst) = (next, &function[next]);
            let args: Vec<u64> =
                function.args(here).iter().map(|&arg| function.constant(arg).unwrap_or(values[arg])).collect();
            let advanced = |bytes: u64| args[0] >> 32 << 32 | args[0].wrapping_add(bytes) & Type::I32.mask();
            next = here.next();
            match inst.op {
                Op::Return => return args,
                Op::Call => passed = self.call(&self.shader.functions[inst.imm as usize], &args).into_iter(),
                Op::Loop => passed = args.into_iter(),
                Op::Branch if args[0] != 0 => {
                    let target = &function[inst.label()];
                    next = if target.op == Op::Loop { inst.label() } else { target.label() }.next();
                    passed = Vec::from(&args[1..]).into_iter();
                }
                Op::Store => self.write(args[0], inst.access().bytes, args[1]),
                Op::Copy | Op::Clear => (0..inst.imm).step_by(4).for_each(|at| {
                    self.write(args[0] + at, 4, args.get(1).map_or(0, |&source| self.read(source + at, 4)));
                }),
                Op::Output => self.outputs.push((Slot::decode(inst.imm).0, args[0] as u32)),
                _ if inst.ty == Type::Void => {}
                op => {
                    values[here] = match op {
                        Op::Const => inst.imm,
                        Op::Param | Op::Phi | Op::Proj => passed.next().unwrap(),
                        Op::System if inst.imm == SystemValue::LocalIndex as u64 => self.local_index,
                        Op::System => inst.imm + 1,
                        Op::Input if inst.ty == Type::I32 => Slot::decode(inst.imm).0.index.into(),
                        Op::Input | Op::Interpolate => {
                            let x = args.first().map_or(0.0, |&x| to_f64(Type::F32, x));
                            from_f64(Type::F32, f64::from(Slot::decode(inst.imm).0.index) + 1000.0 * x)
                        }
                        Op::SampleOffset => from_f64(Type::F32, args[0] as f64),
                        Op::ResourceIndex => BUFFERS + args[0],
                        Op::ResourceReindex => advanced(args[1]),
                        Op::LoadDescriptor => args[0] << 32,
                        Op::DerefVar => (inst.imm + 1) << 32,
                        Op::DerefMember => advanced(inst.imm),
                        Op::DerefElement => advanced(args[1] * inst.imm),
                        Op::BytesLeft => self.buffer_bytes - (args[0] & Type::I32.mask()),
                        Op::Load => self.read(args[0], inst.access().bytes),
                        Op::Atomic => self.atomic(inst, &args),
                        _ => {
                            assert_eq!(inst.effect(), Effect::Arithmetic, "{op:?}");
                            let from = function[function.args(here)[0]].ty;
                            evaluate(op, inst.ty, from, std::array::from_fn(|at| args.get(at).copied().unwrap_or(0)))
                        }
                    }
                }
            }
        }
    }

    fn atomic(&mut self, inst: &Inst, args: &[u64]) -> u64 {
        let (access, old) = (inst.access(), self.read(args[0], inst.access().bytes));
        let op = access.atomic.unwrap();
        let new = op.combiner().map_or(args[1], |op| evaluate(op, inst.ty, inst.ty, [old, args[1], 0]));
        if op != AtomicOp::CompareExchange || old == args[2] {
            self.write(args[0], access.bytes, new);
        }
        old
    }
}
