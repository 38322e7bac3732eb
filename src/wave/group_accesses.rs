//! Groups adjacent accesses of one size, such as a vector's components, so that they share a bounds check and become
//! wide loads and stores. It is the analysis of NIR's `nir_opt_load_store_vectorize`, within straight-line code.

use super::divergence::Divergence;
use super::memory::MAX_STRIDE;
use crate::ir::{Access, Effect, Function, Mode, Op, PerValue, Value};
use smallvec::SmallVec;

/// The maximum words that one lane loads or stores at once.
pub(super) const MAX_VECTOR_WORDS: u32 = 4;
/// The maximum words of a uniform load that share a bounds check.
const MAX_UNIFORM_WORDS: u32 = 16;

/// Whether an access is to a buffer or to workgroup memory, in which the shader itself lays out its data.
pub(super) fn is_shader_data(access: Access) -> bool {
    matches!(access.mode, Mode::Uniform | Mode::Storage | Mode::Global | Mode::Workgroup) && !access.is_bounded
}

/// Accesses to consecutive components.
#[derive(Clone, Debug)]
pub(super) struct AccessGroup {
    /// The part of the offset that is not constant, if there is one.
    pub dynamic: Option<Value>,
    /// The constant part of the first component's offset.
    pub constant: u32,
    /// The `load_at` or `store_at` of each component. Reads may leave gaps.
    pub members: SmallVec<[Option<Value>; 4]>,
}

/// An access's address, with the constant part of its offset split off. Sorting brings neighbours together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SplitAddress {
    mode: Mode,
    handle: Value,
    dynamic: Option<Value>,
    bytes: u32,
    constant: u32,
}

impl SplitAddress {
    fn of(function: &Function, access: Value) -> Self {
        let args = function.args(access);
        let (dynamic, constant) = match (function.constant(args[1]), function.matches_constant(args[1], Op::Iadd)) {
            (Some(constant), _) => (None, constant),
            (_, Some((dynamic, constant))) => (Some(dynamic), constant),
            _ => (Some(args[1]), 0),
        };
        let Access { mode, bytes, .. } = function[access].access();
        Self { mode, handle: args[0], dynamic, bytes: bytes.into(), constant: constant as u32 }
    }

    fn shares_base(self, other: Self) -> bool {
        Self { constant: other.constant, ..self } == other
    }
}

pub(super) struct AccessGroups {
    groups: Vec<AccessGroup>,
    /// For a group's *leader*, the group's index. The whole group is emitted at its leader: its first load or last
    /// store.
    led_by: PerValue<Option<u32>>,
}

impl AccessGroups {
    pub fn new(function: &Function, divergence: &Divergence) -> Self {
        let mut groups = Self { groups: Vec::new(), led_by: PerValue::new(function, None) };
        let mut reads: Vec<(SplitAddress, Value)> = Vec::new();
        let mut writes: Vec<(SplitAddress, Value)> = Vec::new();
        for value in function.values() {
            let inst = &function[value];
            if !matches!(inst.op, Op::LoadAt | Op::StoreAt | Op::AtomicAt) {
                if matches!(inst.effect(), Effect::Control | Effect::Writes) {
                    groups.form(function, divergence, &mut reads);
                    groups.form(function, divergence, &mut writes);
                }
                continue;
            }
            let (access, address) = (inst.access(), SplitAddress::of(function, value));
            let may_merge = inst.op != Op::AtomicAt
                && !access.volatile
                && if access.bytes == 4 { !access.mode.is_per_invocation() } else { is_shader_data(access) };
            let may_alias = |&(other, _): &(SplitAddress, Value)| {
                other.mode == access.mode || (other.mode.is_buffer() && access.mode.is_buffer())
            };
            if access.volatile || inst.op != Op::LoadAt && !access.mode.is_per_invocation() {
                groups.form(function, divergence, &mut reads);
            }
            // Stores keep their order, so a store joins a group only if it writes the next component.
            let continues = may_merge
                && inst.op == Op::StoreAt
                && writes.last().is_some_and(|&(last, _)| {
                    last.shares_base(address) && last.constant.checked_add(last.bytes) == Some(address.constant)
                });
            if !continues && (inst.op != Op::LoadAt || access.volatile || writes.last().is_some_and(may_alias)) {
                groups.form(function, divergence, &mut writes);
            }
            match inst.op {
                _ if !may_merge => groups.form(function, divergence, &mut vec![(address, value)]),
                Op::LoadAt => reads.push((address, value)),
                _ => writes.push((address, value)),
            }
        }
        groups.form(function, divergence, &mut reads);
        groups.form(function, divergence, &mut writes);
        groups
    }

    /// The group to emit at `access`; `None` unless it is the leader.
    pub fn led_by(&self, access: Value) -> Option<&AccessGroup> {
        self.led_by[access].map(|number| &self.groups[number as usize])
    }

    /// Drains `accesses` into groups. They must be all loads or all stores, and free to be reordered.
    fn form(&mut self, function: &Function, divergence: &Divergence, accesses: &mut Vec<(SplitAddress, Value)>) {
        accesses.sort_unstable();
        let mut rest = &accesses[..];
        while let Some(&(start, first)) = rest.first() {
            let is_read = function[first].op == Op::LoadAt;
            let stride = start.dynamic.map_or(Some(0), |dynamic| divergence.shape(dynamic).stride());
            let max_words = match stride {
                Some(..4) if start.bytes < 4 => 0,
                Some(0) if is_read => MAX_UNIFORM_WORDS,
                Some(stride @ ..=MAX_STRIDE) => (stride / 4).clamp(1, MAX_VECTOR_WORDS),
                _ => MAX_VECTOR_WORDS,
            };
            let mut members: SmallVec<[Option<Value>; 4]> = SmallVec::new();
            for &(address, access) in rest.iter().take_while(|(address, _)| address.shares_base(start)) {
                let distance = address.constant - start.constant;
                let (index, fits) = ((distance / start.bytes) as usize, distance / 4 < max_words || distance == 0);
                if !distance.is_multiple_of(start.bytes) || !fits || index < members.len() {
                    break;
                }
                members.resize(index, None);
                members.push(Some(access));
            }
            if !is_read {
                // Narrow stores merge only into whole words.
                let per_word = (4 / start.bytes).max(1) as usize;
                members.truncate((members.len() / per_word * per_word).max(1));
            }
            rest = &rest[members.iter().flatten().count()..];
            let present = members.iter().flatten().copied();
            let leader = if is_read { present.min() } else { present.max() };
            self.led_by[leader.unwrap_or(first)] = Some(self.groups.len() as u32);
            self.groups.push(AccessGroup { dynamic: start.dynamic, constant: start.constant, members });
        }
        accesses.clear();
    }
}
