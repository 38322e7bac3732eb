//! Value numbering (hash-consing): finds an earlier instruction that is identical to a new one.
//!
//! Most instructions bypass the hash table. Each is put on a short chain that hangs off its latest operand, which is
//! usually recent and has few users, so a search stays in the CPU's cache however large the function is. Only
//! instructions without operands, and those that overflow a chain, are hashed.

use super::{Function, Inst, Value};
use hashbrown::hash_table::{Entry, HashTable};
use std::hash::Hasher;

const MAX_CHAIN_LENGTH: usize = 4;
/// Ends a chain. The first instruction has no operands, so it is never on a chain.
const END: Value = Value(0);

pub(super) struct ValueNumbering {
    /// Two for each instruction: the head of the chain that hangs off it, and its successor on the chain that it is on.
    links: Vec<Value>,
    overflow: HashTable<Value>,
}

impl ValueNumbering {
    pub fn new(expected_len: usize) -> Self {
        Self { links: vec![END; 2 * expected_len], overflow: HashTable::with_capacity(expected_len / 8) }
    }

    /// Returns an instruction identical to `inst`, if there is one that `is_usable`. Otherwise records `inst`, which
    /// the caller must push next.
    #[inline]
    pub fn find_or_insert(
        &mut self,
        function: &Function,
        inst: &Inst,
        args: &[Value],
        is_usable: impl Fn(Value) -> bool,
    ) -> Option<Value> {
        let identity = |inst: &Inst| (inst.op, inst.imm, inst.ty, inst.flags);
        let is_same =
            |&known: &Value| identity(&function[known]) == identity(inst) && function.args(known).iter().eq(args);
        let (new, next_of) = (function.end(), |value: Value| 2 * value.index() + 1);
        if let Some(latest) = args.iter().max() {
            if self.links.len() <= next_of(new) {
                self.links.resize(2 * next_of(new), END);
            }
            let mut link = 2 * latest.index();
            for _ in 0..MAX_CHAIN_LENGTH {
                match self.links[link] {
                    END => {}
                    other if !is_same(&other) => {
                        link = next_of(other);
                        continue;
                    }
                    known if is_usable(known) => return Some(known),
                    stale => self.links[next_of(new)] = self.links[next_of(stale)],
                }
                self.links[link] = new;
                return None;
            }
        }
        match self.overflow.entry(hash(inst, args), is_same, |&known| hash(&function[known], function.args(known))) {
            Entry::Occupied(entry) if is_usable(*entry.get()) => return Some(*entry.get()),
            Entry::Occupied(mut entry) => *entry.get_mut() = new,
            Entry::Vacant(entry) => _ = entry.insert(new),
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
