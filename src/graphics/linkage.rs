//! Which of a vertex shader's outputs are kept, and where.

use crate::ir::{Op, Port, Shader, Slot};

/// The words of a shaded vertex: its position, what else the rasteriser reads, and what the fragment shader does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linkage {
    pub(super) slots: Vec<Slot>,
}

fn slots(shader: &Shader, ops: &[Op]) -> Vec<Slot> {
    let function = shader.entry();
    let mut slots: Vec<Slot> = function
        .values()
        .filter(|&at| ops.contains(&function[at].op))
        .map(|at| Slot::decode(function[at].imm).0)
        .collect();
    slots.sort_unstable();
    slots.dedup();
    slots
}

impl Linkage {
    /// The linkage of two shaders.
    pub fn new(vertex: &crate::Bound, fragment: Option<&crate::Bound>) -> Self {
        let read = fragment.map_or(Vec::new(), |fragment| slots(fragment.shader(), &[Op::Input, Op::Interpolate]));
        let is_needed =
            |slot: &Slot| slot.port != Port::Position && (slot.port != Port::Location || read.contains(slot));
        let position = (0..4).map(|index| Slot::new(Port::Position, index));
        Self { slots: position.chain(slots(vertex.shader(), &[Op::Output]).into_iter().filter(is_needed)).collect() }
    }

    /// The words from one vertex to the next.
    pub fn words(&self) -> usize {
        self.slots.len().next_multiple_of(4)
    }

    /// Which word holds a slot, if any does.
    pub fn word_of(&self, slot: Slot) -> Option<usize> {
        self.slots.iter().position(|&kept| kept == slot)
    }

    /// The words that hold a port's slots, which lie together.
    pub fn words_of(&self, port: Port) -> std::ops::Range<usize> {
        let first = self.slots.iter().position(|slot| slot.port == port).unwrap_or(0);
        first..first + self.slots.iter().filter(|slot| slot.port == port).count()
    }
}
