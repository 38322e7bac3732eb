//! Guesses *lane patterns*: by how much an integer in each lane differs from that in the first. Tiled kernels and
//! block-quantised data make addresses such as `index / 4 * 18 + index % 4 * 4`, which are not affine, but whose
//! pattern is the same in most waves.
//!
//! The guess evaluates the code on the lanes' numbers, as if uniform values were well aligned, and far from where they
//! would clamp or wrap. It affects only speed: code that relies on it tests for the pattern at run time.

use super::divergence::Divergence;
use super::group_accesses::is_shader_data;
use crate::ir::{Access, Effect, Function, Op, PerValue, Shader, SystemValue, Type, Value, evaluate};
use rustc_hash::FxHashSet;

/// The lanes of a pattern lie at most this many bytes apart, so that each can be a displacement.
const MAX_SPAN: u32 = 1 << 20;
/// A guess that is still too hopeful after this many sweeps only fails its test.
const MAX_SWEEPS: u32 = 3;

/// What a value is likely to be in each lane.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Guess {
    Unknown,
    /// The same in all.
    Flat,
    /// A uniform number plus the entries of the table with this index.
    Table(u32),
}

pub(super) struct LanePatterns {
    lanes: u32,
    guesses: PerValue<Guess>,
    tables: Vec<Vec<u32>>,
}

impl LanePatterns {
    /// `None` if no load could use a guess. A stage kernel's vertices and pixels get their addresses from data.
    pub fn of(shader: &Shader, divergence: &Divergence, lanes: u32) -> Option<Self> {
        let function = shader.entry();
        let is_gather = |load: Value| divergence.shape(function.args(load)[1]).stride().is_none();
        let mut loads = function.find_all(Op::LoadAt).filter(|&load| is_shader_data(function[load].access()));
        if shader.is_stage_kernel() || !loads.any(is_gather) {
            return None;
        }
        let mut changing = FxHashSet::default();
        for _ in 1..MAX_SWEEPS {
            let known = changing.len();
            let patterns = Self::sweep(function, divergence, lanes, &mut changing);
            if changing.len() == known {
                return Some(patterns);
            }
        }
        Some(Self::sweep(function, divergence, lanes, &mut changing))
    }

    /// One forward pass. It assumes that the `phi`s of loops keep their first patterns, except for those in `changing`,
    /// to which it adds the ones that do not.
    fn sweep(function: &Function, divergence: &Divergence, lanes: u32, changing: &mut FxHashSet<Value>) -> Self {
        let mut patterns = Self { lanes, guesses: PerValue::new(function, Guess::Unknown), tables: Vec::new() };
        // For the `phi`s of blocks, what the first branch passes.
        let mut first_passed = PerValue::new(function, None);
        for value in function.values() {
            let (inst, args) = (&function[value], function.args(value));
            match inst.op {
                Op::Loop => {
                    let is_index = |(phi, _): &(Value, _)| function[*phi].ty == Type::I32 && !changing.contains(phi);
                    for (phi, &initial) in function.phis(value).zip(args).filter(is_index) {
                        patterns.guesses[phi] = patterns.guesses[initial];
                    }
                }
                Op::Branch if function[inst.label()].op == Op::Loop => {
                    for (phi, &next) in function.phis(inst.label()).zip(&args[1..]) {
                        if patterns.distances(phi).is_some_and(|first| Some(first) != patterns.distances(next)) {
                            changing.insert(phi);
                        }
                    }
                }
                Op::Branch => {
                    for (phi, &passed) in function.phis(inst.label()).zip(&args[1..]) {
                        let (guess, earlier) = (patterns.guesses[passed], first_passed[phi]);
                        let stays_together = !divergence.is_divergent(inst.label()) && guess == patterns.guesses[phi];
                        match earlier {
                            None => (first_passed[phi], patterns.guesses[phi]) = (Some(passed), guess),
                            Some(first) if first == passed || stays_together => {}
                            Some(_) => patterns.guesses[phi] = Guess::Unknown,
                        }
                    }
                }
                _ if inst.ty == Type::Void => {}
                _ if divergence.shape(value).is_uniform() => patterns.guesses[value] = Guess::Flat,
                Op::Phi => {}
                _ => patterns.guesses[value] = patterns.guess(function, value),
            }
        }
        patterns
    }

    /// For a load at `offset`, each lane's likely distance from the first, if all are near. A volatile load must be
    /// made as it stands, and one that reads ahead has a better way.
    pub fn of_load(&self, offset: Value, access: Access) -> Option<Vec<i32>> {
        self.distances(offset).filter(|_| is_shader_data(access) && !access.volatile && access.stride == 0)
    }

    fn distances(&self, value: Value) -> Option<Vec<i32>> {
        let table = match self.guesses[value] {
            Guess::Unknown => return None,
            Guess::Flat => return Some(vec![0; self.lanes as usize]),
            Guess::Table(index) => &self.tables[index as usize],
        };
        let distances = table.iter().map(|entry| entry.wrapping_sub(table[0]) as i32);
        distances.map(|distance| (distance.unsigned_abs() < MAX_SPAN / 2).then_some(distance)).collect()
    }

    fn table(&mut self, entry: impl Fn(&Self, usize) -> u32) -> Guess {
        let table = Vec::from_iter((0..self.lanes as usize).map(|lane| entry(self, lane)));
        if table.iter().all(|&each| each == table[0]) {
            return Guess::Flat;
        }
        self.tables.push(table);
        Guess::Table(self.tables.len() as u32 - 1)
    }

    /// The guess for an instruction that is not known to be uniform.
    fn guess(&mut self, function: &Function, value: Value) -> Guess {
        use Guess::{Flat, Table, Unknown};
        let (inst, args) = (&function[value], function.args(value));
        let are_flat = args.iter().all(|&arg| self.guesses[arg] == Flat);
        match inst.op {
            Op::Lane => self.table(|_, lane| (lane as u32).wrapping_mul(inst.imm as u32)),
            _ if inst.is_system(SystemValue::LocalIndex) => self.table(|_, lane| lane as u32),
            Op::LoadAt if are_flat && !inst.access().mode.is_per_invocation() => Flat,
            _ if inst.effect() != Effect::Arithmetic => Unknown,
            _ if are_flat => Flat,
            _ if inst.ty != Type::I32 => Unknown,
            Op::Select => match [1, 2].map(|at| self.guesses[args[at]]) {
                [table @ Table(_), Flat] | [Flat, table @ Table(_)] => table,
                _ => Unknown,
            },
            op if let [x, y] = *args => self.binary(op, [x, y].map(|arg| self.guesses[arg]), function.constant(y)),
            _ => Unknown,
        }
    }

    fn binary(&mut self, op: Op, operands: [Guess; 2], constant: Option<u64>) -> Guess {
        use Guess::{Flat, Table, Unknown};
        use Op::*;
        let compute = |x: u32, y: u32| evaluate(op, Type::I32, Type::I32, [x.into(), y.into(), 0]) as u32;
        match (op, operands, constant.map(|bits| bits as u32)) {
            (Iadd | Isub | And | Or | Xor, [Table(x), Table(y)], _) => {
                self.table(|it, lane| compute(it.tables[x as usize][lane], it.tables[y as usize][lane]))
            }
            // A negative constant would make the lanes wrap, which the uniform part usually prevents.
            (Iadd | And | Or | Xor | Imul | Shl | Ushr | Sshr, [Table(x), _], Some(y)) if op != Iadd || y < 1 << 31 => {
                self.table(|it, lane| compute(it.tables[x as usize][lane], y))
            }
            (Udiv | Urem, [Table(x), _], Some(y)) if self.tables[x as usize].iter().any(|&entry| entry >= y / 2) => {
                Unknown
            }
            (Udiv | Sdiv, [Table(_), Flat], _) => Flat,
            (Isub | Urem | Srem, [table @ Table(_), Flat], _) => table,
            (
                Iadd | And | Or | Xor | Smin | Smax | Umin | Umax,
                [table @ Table(_), Flat] | [Flat, table @ Table(_)],
                _,
            ) => table,
            _ => Unknown,
        }
    }
}
