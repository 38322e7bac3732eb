//! Which of a stage's outputs are kept, and where.

use crate::Bound;
use crate::ir::{Capture, Op, Port, Shader, Slot, WindowKind};

/// The words of a shaded vertex.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linkage {
    pub(super) slots: Vec<Slot>,
    captures: Vec<Capture>,
}

/// The slots that some operations of a shader name, in order.
pub(super) fn slots(shader: &Shader, ops: &[Op]) -> Vec<Slot> {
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
    /// The linkage of the last shader before the rasteriser: its position, what else the rasteriser reads, and what
    /// the fragment shader and transform feedback do.
    pub fn to_rasterizer(last: &Bound, fragment: Option<&Bound>) -> Self {
        let captures = last.shader().primitives.captures.clone();
        let mut read = fragment.map_or(Vec::new(), |fragment| slots(fragment.shader(), &[Op::Input, Op::Interpolate]));
        read.extend(captures.iter().map(|capture| capture.slot));
        let is_needed =
            |slot: &Slot| slot.port != Port::Position && (slot.port != Port::Location || read.contains(slot));
        let position = (0..4).map(|index| Slot::new(Port::Position, index));
        Self {
            slots: position.chain(slots(last.shader(), &[Op::Output]).into_iter().filter(is_needed)).collect(),
            captures,
        }
    }

    /// The linkage of the shader before a control or a geometry shader, which is in the layout that this one reads.
    pub fn to_stage(next: &Bound) -> Self {
        Self { slots: next.shader().primitives.window(WindowKind::VertexInputs).to_vec(), captures: Vec::new() }
    }

    /// The words from one vertex to the next.
    pub fn words(&self) -> usize {
        self.slots.len().max(1).next_multiple_of(4)
    }

    /// What transform feedback keeps.
    pub fn captures(&self) -> &[Capture] {
        &self.captures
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
