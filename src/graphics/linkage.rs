//! Links adjacent graphics stages: decides which outputs of a stage are stored, and at which word of a vertex.

use crate::ir::{ArrayedIoKind, Capture, Op, Port, Shader, Slot, Stage};
use crate::{Options, PreparedShader};
use std::collections::{BTreeMap, BTreeSet};

/// The layout of a shaded vertex: which output slot each of its words holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linkage {
    pub(super) slots: Vec<Slot>,
    /// Outputs that repeat a stored one, each with the slot that it repeats. They have no word of their own.
    repeats: Vec<(Slot, Slot)>,
    /// Outputs that are the same finite constant in every vertex, each with its bits. They are not stored.
    constants: Vec<(Slot, u32)>,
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

/// The slots that the last pre-rasterisation stage writes for the rasteriser, sorted. A mesh shader's outputs for a
/// primitive are among them, since they end up in its provoking vertex.
fn outputs(shader: &Shader) -> Vec<Slot> {
    if shader.stage != Stage::Mesh {
        return slots(shader, &[Op::Output]);
    }
    let written = shader.primitives.arrayed_io.iter().flat_map(|io| &io.slots).copied();
    let is_passed = |slot: &Slot| !matches!(slot.port, Port::PrimitiveIndices | Port::CullPrimitive | Port::Padding);
    written.filter(is_passed).collect::<BTreeSet<_>>().into_iter().collect()
}

impl Linkage {
    /// The linkage of the last pre-rasterisation stage: the position first, then the other built-ins, and the locations
    /// that the fragment shader or transform feedback reads.
    pub fn to_rasterizer(last: &PreparedShader, fragment: Option<&PreparedShader>, options: &Options) -> Self {
        let captures = last.shader().primitives.captures.clone();
        let mut read = fragment.map_or(Vec::new(), |fragment| slots(fragment.shader(), &[Op::Input, Op::Interpolate]));
        read.extend(captures.iter().map(|capture| capture.slot));
        let is_needed =
            |slot: &Slot| slot.port != Port::Position && (slot.port != Port::Location || read.contains(slot));
        let position = (0..4).map(|index| Slot::new(Port::Position, index));
        let slots = position.chain(outputs(last.shader()).into_iter().filter(is_needed)).collect();
        let mut linkage = Self { slots, captures, ..Self::default() };
        // A geometry shader gives its outputs new values for each vertex.
        if options.drawing.linked_varyings && last.stage() != Stage::Geometry {
            linkage.drop_redundant_locations(last.shader());
        }
        linkage
    }

    /// Frees the words of the locations to which `shader` gives a constant, or the value of an earlier location.
    fn drop_redundant_locations(&mut self, shader: &Shader) {
        let function = shader.entry();
        let outputs = function.find_all(Op::Output).map(|at| (Slot::decode(function[at].imm).0, function.args(at)[0]));
        let values: BTreeMap<Slot, _> = outputs.collect();
        let mut stored = Vec::new();
        self.slots.retain(|&slot| {
            let Some(&value) = values.get(&slot).filter(|_| slot.port == Port::Location) else { return true };
            let constant = function.constant(value).map(|bits| bits as u32);
            // Transform feedback copies from words. An infinity or a NaN does not interpolate to itself.
            let is_captured = self.captures.iter().any(|capture| capture.slot == slot);
            if let Some(bits) = constant.filter(|&bits| !is_captured && f32::from_bits(bits).is_finite()) {
                self.constants.push((slot, bits));
            } else if let Some(&(original, _)) = stored.iter().find(|&&(_, earlier)| earlier == value) {
                self.repeats.push((slot, original));
            } else {
                stored.push((slot, value));
                return true;
            }
            false
        });
    }

    /// The linkage of the stage before `next`, a tessellation control or geometry shader: the layout that `next` reads.
    pub fn to_stage(next: &PreparedShader) -> Self {
        Self { slots: next.shader().primitives.arrayed_slots(ArrayedIoKind::VertexInputs).to_vec(), ..Self::default() }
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
        let slot = self.repeats.iter().find(|&&(repeat, _)| repeat == slot).map_or(slot, |&(_, original)| original);
        self.slots.iter().position(|&kept| kept == slot)
    }

    /// The bits of a slot that no word holds: its constant, or `None` if nothing writes it.
    pub(super) fn constant_of(&self, slot: Slot) -> Option<u32> {
        self.constants.iter().find(|&&(constant, _)| constant == slot).map(|&(_, bits)| bits)
    }

    /// The consecutive words that hold the slots of `port`.
    pub fn words_of(&self, port: Port) -> std::ops::Range<usize> {
        let first = self.slots.iter().position(|slot| slot.port == port).unwrap_or(0);
        first..first + self.slots.iter().filter(|slot| slot.port == port).count()
    }
}
