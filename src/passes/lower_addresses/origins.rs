//! Points-to and escape analysis: which memory each address may point into, and which variables' addresses escape.

use crate::ir::{AddressFormat, Function, Mode, Op, PerValue, Shader, Value, Values};
use rustc_hash::FxHashMap;

/// A set of the modes that have addresses. Every buffer counts as global.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ModeSet(u32);

impl ModeSet {
    const ALL: [Mode; 4] = [Mode::Global, Mode::Workgroup, Mode::Function, Mode::Constant];

    fn of(modes: &[Mode]) -> Self {
        Self(modes.iter().fold(0, |set, &mode| set | 1 << mode as u32))
    }

    /// The modes in this set that a pointer of mode `pointer` may reach.
    pub fn reached_as(self, pointer: Mode) -> impl Iterator<Item = Mode> + Clone {
        let allowed = match pointer {
            Mode::Generic => Self::of(&[Mode::Global, Mode::Workgroup, Mode::Function]),
            Mode::Uniform => Self::of(&[Mode::Global, Mode::Constant]),
            only => Self::of(&[only]),
        };
        Self::ALL.into_iter().filter(move |&mode| self.0 & allowed.0 & 1 << mode as u32 != 0)
    }
}

/// What an address was derived from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    /// Only null: the bottom of the lattice.
    Null,
    Variable(u32),
    Region(u32),
    /// More than one, or unknown: the top of the lattice.
    Several,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub provenance: Provenance,
    pub modes: ModeSet,
}

impl Origin {
    const NULL: Self = Self { provenance: Provenance::Null, modes: ModeSet(0) };
    const UNKNOWN: Self = Self { provenance: Provenance::Several, modes: ModeSet(u32::MAX) };

    fn of_constant(addresses: AddressFormat, address: u64) -> Self {
        let region = addresses.region_of(address);
        let mode = match region {
            0 => return Self::NULL,
            AddressFormat::PRIVATE => Mode::Function,
            AddressFormat::WORKGROUP => Mode::Workgroup,
            AddressFormat::CONSTANT => Mode::Constant,
            _ => Mode::Global,
        };
        Self { provenance: Provenance::Region(region), modes: ModeSet::of(&[mode]) }
    }

    fn join(self, other: Self) -> Self {
        let provenance = match (self.provenance, other.provenance) {
            (Provenance::Null, only) | (only, Provenance::Null) => only,
            (first, second) if first == second => first,
            _ => Provenance::Several,
        };
        Self { provenance, modes: ModeSet(self.modes.0 | other.modes.0) }
    }
}

pub struct Origins {
    pub of: PerValue<Origin>,
    /// For each function variable whose address is taken, whether it escapes.
    escapes: Vec<Option<bool>>,
}

impl Origins {
    pub fn new(shader: &Shader, addresses: AddressFormat) -> Self {
        let function = shader.entry();
        let mut of = PerValue::new(function, Origin::UNKNOWN);
        let mut escapes = vec![None; shader.variables.len()];
        // For each value, the values that inherit its origin.
        let mut inheritors: FxHashMap<Value, Values> = FxHashMap::default();
        for value in function.values() {
            let inst = &function[value];
            match inst.op {
                Op::Const => of[value] = Origin::of_constant(addresses, inst.imm),
                Op::AddressOf => {
                    let mode = shader.variables[inst.imm as usize].mode;
                    escapes[inst.imm as usize] = (mode == Mode::Function).then_some(false);
                    of[value] =
                        Origin { provenance: Provenance::Variable(inst.imm as u32), modes: ModeSet::of(&[mode]) };
                }
                Op::Phi | Op::Select | Op::Advance | Op::DerefAddress => of[value] = Origin::NULL,
                _ => {}
            }
            for_each_operand(function, value, |arg, inheritor| {
                inheritor.into_iter().for_each(|it| inheritors.entry(arg).or_default().push(it))
            });
        }

        let mut pending: Vec<Value> = inheritors.keys().copied().collect();
        while let Some(value) = pending.pop() {
            for &inheritor in inheritors.get(&value).into_iter().flatten() {
                let joined = of[inheritor].join(of[value]);
                if std::mem::replace(&mut of[inheritor], joined) != joined {
                    pending.push(inheritor);
                }
            }
        }

        let compares = |op| matches!(op, Op::Ieq | Op::Ine | Op::Ult | Op::Ule);
        for value in function.values().filter(|&value| !compares(function[value].op)) {
            for_each_operand(function, value, |arg, inheritor| {
                if let (Provenance::Variable(variable), None) = (of[arg].provenance, function[arg].ty.mode())
                    && let Some(escapes) = &mut escapes[variable as usize]
                {
                    *escapes |= inheritor.is_none_or(|inheritor| of[inheritor] != of[arg]);
                }
            });
        }
        Self { of, escapes }
    }

    /// The function variables whose address is taken: all of them, or those that do not escape.
    pub fn function_variables(&self, with_escaping: bool) -> impl Iterator<Item = usize> {
        (0..self.escapes.len()).filter(move |&at| self.escapes[at].is_some_and(|escapes| with_escaping || !escapes))
    }
}

/// Visits each operand of an instruction, with the value that inherits its origin, if there is one.
fn for_each_operand(function: &Function, value: Value, mut visit: impl FnMut(Value, Option<Value>)) {
    let (inst, args) = (&function[value], function.args(value));
    match inst.op {
        _ if let Some((construct, passed)) = function.edge(value) => {
            passed.iter().zip(function.phis(construct)).for_each(|(&arg, phi)| visit(arg, Some(phi)));
        }
        Op::Select => args[1..].iter().for_each(|&arg| visit(arg, Some(value))),
        Op::Advance | Op::DerefAddress => {
            args.iter().zip([Some(value), None]).for_each(|(&arg, inheritor)| visit(arg, inheritor));
        }
        _ => args.iter().for_each(|&arg| visit(arg, None)),
    }
}
