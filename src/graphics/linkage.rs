//! Links adjacent graphics stages: decides which outputs of a stage are stored, and at which word of a vertex.

use crate::PreparedShader;
use crate::ir::{ArrayedIoKind, Capture, Op, Port, Shader, Slot};

/// The layout of a shaded vertex: which output slot each of its words holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linkage {
    pub(super) slots: Vec<Slot>,
    captures: Vec<Capture>,
}

/// The slots that the shader's instructions of the kinds `ops` read or write, sorted and without duplicates.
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
    /// The linkage of the last pre-rasterisation stage: the position first, then the other built-ins, and the locations
    /// that the fragment shader or transform feedback reads.
    pub fn to_rasterizer(last: &PreparedShader, fragment: Option<&PreparedShader>) -> Self {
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

    /// The linkage of the stage before `next`, a tessellation control or geometry shader: the layout that `next` reads.
    pub fn to_stage(next: &PreparedShader) -> Self {
        Self {
            slots: next.shader().primitives.arrayed_slots(ArrayedIoKind::VertexInputs).to_vec(),
            captures: Vec::new(),
        }
    }

    /// The stride between vertices, in words.
    pub fn words(&self) -> usize {
        self.slots.len().max(1).next_multiple_of(4)
    }

    /// The outputs that transform feedback captures.
    pub fn captures(&self) -> &[Capture] {
        &self.captures
    }

    /// Which word holds a slot, if any does.
    pub fn word_of(&self, slot: Slot) -> Option<usize> {
        self.slots.iter().position(|&kept| kept == slot)
    }

    /// The consecutive words that hold the slots of `port`.
    pub fn words_of(&self, port: Port) -> std::ops::Range<usize> {
        let first = self.slots.iter().position(|slot| slot.port == port).unwrap_or(0);
        first..first + self.slots.iter().filter(|slot| slot.port == port).count()
    }
}
