//! Lays out the variables whose addresses escape.
//!
//! Any access may reach an escaping variable, so it is live for the whole of its function's call. Each gets memory of
//! its own, unless that takes much more than a real call stack, on which successive calls reuse the same memory.

use super::allocate;
use crate::ir::{Mode, Op, OptLevel, Shader, Value, Variable, rewrite};
use crate::passes::color_private_memory::MIN_SAVING_IN_LOOPS;
use crate::passes::inline_functions::CallTree;
use crate::passes::lower_copies::copy_words;
use rustc_hash::FxHashMap;

pub struct StackLayout {
    pub offsets: FxHashMap<usize, u64>,
    pub bytes: u64,
    /// Whether variables of different calls overlap.
    is_shared: bool,
}

impl StackLayout {
    pub fn new(variables: &[Variable], mut escaping: Vec<usize>, calls: &CallTree) -> Self {
        let mut bytes = 0;
        let offsets = escaping.iter().map(|&variable| (variable, allocate(&mut bytes, &variables[variable]))).collect();
        let apart = Self { offsets, bytes, is_shared: false };

        escaping.sort_by_key(|&variable| calls.owner(variable));
        let (mut escaping, mut offsets) = (escaping.into_iter().peekable(), FxHashMap::default());
        // Where the variables of each call end.
        let mut ends: Vec<u64> = Vec::new();
        for (call, caller) in calls.callers().enumerate() {
            let mut end = caller.map_or(0, |caller| ends[caller]);
            while let Some(variable) = escaping.next_if(|&variable| calls.owner(variable) == call) {
                offsets.insert(variable, allocate(&mut end, &variables[variable]));
            }
            ends.push(end);
        }
        let shared = Self { offsets, bytes: ends.into_iter().max().unwrap_or(0), is_shared: true };
        if shared.bytes + MIN_SAVING_IN_LOOPS <= apart.bytes { shared } else { apart }
    }

    /// Adds the variable that stands for the whole stack, and returns its index. On a shared stack, each variable is
    /// also zeroed at its `declare`, since an earlier call may have written there.
    pub fn add_to(&self, shader: &mut Shader) -> u64 {
        let whole = shader.add_variable(Variable::new(Mode::Function, self.bytes as u32));
        if self.is_shared {
            let function = shader.entry();
            let cleared = rewrite(function, OptLevel::Fold, |rewriter, value| {
                let variable = (function[value].op == Op::Declare).then_some(function[value].imm as usize)?;
                let (&offset, start) = (self.offsets.get(&variable)?, rewriter.b.variable(Mode::Function, whole));
                let own = rewriter.b.member(start, offset as u32);
                copy_words(&mut rewriter.b, own, None, shader.variables[variable].size.div_ceil(4));
                Some(Value::default())
            });
            shader.set_entry(cleared);
        }
        whole
    }
}
