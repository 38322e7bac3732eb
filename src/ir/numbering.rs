//! Value numbering: finds an earlier instruction that is the same as a new one.
//!
//! An instruction is filed under its latest operand, which is mostly recent and has few users. So a search stays in the
//! cache however large the function is. Only constants, and the users that overflow a chain, need a hash table.

use super::{Function, Inst, Value};
use hashbrown::hash_table::{Entry, HashTable};
use std::hash::Hasher;

const LONGEST_CHAIN: usize = 4;
/// Ends a chain. The first instruction has no operand, so it is in none.
const END: Value = Value(0);

pub(super) struct Numbering {
    /// Two for each instruction: the first that is filed under it, and the next in its own chain.
    links: Vec<Value>,
    others: HashTable<Value>,
}

impl Numbering {
    pub fn new(expected_len: usize) -> Self {
        Self { links: vec![END; 2 * expected_len], others: HashTable::with_capacity(expected_len / 8) }
    }

    /// The instruction that is the same as `inst`, if that `is_usable`. Otherwise `inst` must be pushed next.
    #[inline]
    pub fn find_or_note(
        &mut self,
        function: &Function,
        inst: &Inst,
        args: &[Value],
        is_usable: impl Fn(Value) -> bool,
    ) -> Option<Value> {
        let identity = |inst: &Inst| (inst.op, inst.imm, inst.ty, inst.flags);
        let is_same =
            |&known: &Value| identity(&function[known]) == identity(inst) && function.args(known).iter().eq(args);
        let (fresh, next_of) = (function.end(), |value: Value| 2 * value.index() + 1);
        if let Some(latest) = args.iter().max() {
            if self.links.len() <= next_of(fresh) {
                self.links.resize(2 * next_of(fresh), END);
            }
            let mut link = 2 * latest.index();
            for _ in 0..LONGEST_CHAIN {
                match self.links[link] {
                    END => {}
                    other if !is_same(&other) => {
                        link = next_of(other);
                        continue;
                    }
                    known if is_usable(known) => return Some(known),
                    stale => self.links[next_of(fresh)] = self.links[next_of(stale)],
                }
                self.links[link] = fresh;
                return None;
            }
        }
        match self.others.entry(hash(inst, args), is_same, |&known| hash(&function[known], function.args(known))) {
            Entry::Occupied(entry) if is_usable(*entry.get()) => return Some(*entry.get()),
            Entry::Occupied(mut entry) => *entry.get_mut() = fresh,
            Entry::Vacant(entry) => _ = entry.insert(fresh),
        }
        None
    }
}

#[inline]
fn hash(inst: &Inst, args: &[Value]) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    hasher.write_u64(inst.imm ^ (inst.op as u64) << 56);
    args.iter().for_each(|arg| hasher.write_u32(arg.0));
    hasher.finish()
}
