//! The inputs and outputs of the graphics stages. Each becomes a private variable: the entry point starts by filling
//! the inputs, and ends by emitting the outputs that are stored to. `lower_vars_to_ssa` later removes the copies.
//!
//! Per-vertex arrays and per-patch outputs are *arrayed I/O* instead; see [`super::primitives`].

use super::Result;
use super::ids::Id;
use super::pointers::Pointer;
use super::slots::{IoDirection, IoScalar, port};
use super::translator::Translator;
use super::types::{MemoryLayout, TypeId, TypeKind};
use crate::ir::{Builder, DerefPath, Interpolation, Mode, Op, Port, Slot, Stage, Type, Value};
use spirv::Decoration;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Interface {
    /// The scalars of each input, by its index among the shader's variables.
    pub inputs: BTreeMap<u64, Vec<IoScalar>>,
    outputs: BTreeMap<u64, Vec<IoScalar>>,
    /// The variable and the [`IoScalar::group`] of the outputs that are stored to.
    written: BTreeSet<(u64, u32)>,
    /// Whether the entry point has the `Xfb` mode.
    pub is_captured: bool,
    /// Whether an output that a patch's invocations share has an initialiser, which calls for a barrier.
    initializes_patch: bool,
}

impl Interface {
    /// The scalars that may be stored to, each with its variable.
    pub fn written_outputs(&self) -> Vec<(u64, IoScalar)> {
        let all = self.outputs.iter().flat_map(|(&variable, scalars)| scalars.iter().map(move |&it| (variable, it)));
        all.filter(|(variable, scalar)| self.written.contains(&(*variable, scalar.group))).collect()
    }
}

impl Translator<'_> {
    /// Whether the input or output variable `id` is passed in interface slots, rather than computed or unsupported.
    pub fn has_slots(&self, id: Id, direction: IoDirection) -> bool {
        let stage = self.shader.stage;
        let built_in = self.ids.decoration(id, Decoration::BuiltIn);
        stage.is_graphics()
            && (stage, direction) != (Stage::Task, IoDirection::Out)
            && built_in.is_none_or(|built_in| port(built_in, stage, direction).is_some())
    }

    /// Registers `variable`, the IR variable of `id`, as a stage input of type `ty`.
    pub fn declare_input(&mut self, id: Id, ty: TypeId, variable: u64) -> Result<()> {
        if let Some(kind) = self.arrayed_io_kind(id, ty, IoDirection::In) {
            return self.declare_arrayed_io(id, ty, variable, kind);
        }
        let scalars = match self.is_per_vertex_input(id, ty) {
            true => self.assign_per_vertex_slots(id, ty)?,
            false => self.assign_slots(id, ty, IoDirection::In)?,
        };
        self.interface.inputs.insert(variable, scalars);
        Ok(())
    }

    /// Whether a fragment shader's input, or the members of its block, are decorated `PerVertexKHR`.
    fn is_per_vertex_input(&self, id: Id, ty: TypeId) -> bool {
        let is_decorated = |id| self.ids.decorations(id).any(|each| each.kind == Decoration::PerVertexKHR);
        let block = match &self.types[self.types.innermost(ty).0].kind {
            TypeKind::Struct(members) => members.first().map(|member| member.parent),
            _ => None,
        };
        self.shader.stage == Stage::Fragment && (is_decorated(id) || block.is_some_and(is_decorated))
    }

    /// The scalars of a `PerVertexKHR` input: an array whose elements read the same slots, each at its own vertex.
    fn assign_per_vertex_slots(&mut self, id: Id, ty: TypeId) -> Result<Vec<IoScalar>> {
        let TypeKind::Array(array) = self.types[ty].kind else {
            fail!("variable %{id} must be an array, with an element for each vertex");
        };
        self.check_value_type(ty)?;
        let (scalars, stride) =
            (self.assign_slots(id, array.element, IoDirection::In)?, array.stride[MemoryLayout::Words]);
        let vertices = (0..array.len).zip(Interpolation::VERTICES);
        let at_vertex = |(vertex, interpolation): (u32, _)| {
            scalars.iter().map(move |&it| IoScalar { offset: it.offset + vertex * stride, interpolation, ..it })
        };
        Ok(vertices.flat_map(at_vertex).collect())
    }

    /// Registers `variable`, the IR variable of `id`, as a stage output of type `ty`.
    pub fn declare_output(&mut self, id: Id, ty: TypeId, variable: u64, is_initialized: bool) -> Result<()> {
        if let Some(kind) = self.arrayed_io_kind(id, ty, IoDirection::Out) {
            self.interface.initializes_patch |= is_initialized;
            return self.declare_arrayed_io(id, ty, variable, kind);
        }
        let scalars = self.assign_slots(id, ty, IoDirection::Out)?;
        if is_initialized {
            self.interface.written.extend(scalars.iter().map(|scalar| (variable, scalar.group)));
        }
        self.interface.outputs.insert(variable, scalars);
        Ok(())
    }

    /// If `pointer` points into an output variable, marks the scalars there as written.
    pub fn mark_output_written(&mut self, pointer: Pointer) -> Result<()> {
        if self.b.ty(pointer.value) == Type::Ptr(Mode::Private)
            && let Some(DerefPath { variable, offset, .. }) = self.b.function().deref_path(pointer.value)
            && let Some(scalars) = self.interface.outputs.get(&variable)
        {
            self.budget.spend(scalars.len())?;
            let stored = offset..offset.saturating_add(self.types[pointer.pointee].size[MemoryLayout::Words]);
            let scalars = scalars.iter().filter(|scalar| stored.contains(&scalar.offset));
            self.interface.written.extend(scalars.map(|scalar| (variable, scalar.group)));
        }
        Ok(())
    }

    pub fn copy_inputs_in(&mut self) -> Result<()> {
        for (&variable, scalars) in &self.interface.inputs {
            for scalar in scalars {
                let offset = scalar.centroid.then(|| centroid_offset(&mut self.b));
                let (value, pointer) = (scalar.read(&mut self.b, offset), scalar.pointer(&mut self.b, variable));
                self.b.store(pointer, value);
            }
            self.check_size()?;
        }
        Ok(())
    }

    /// Every invocation initialises the patch's outputs. A barrier keeps a late one from overwriting another's stores.
    pub fn await_initialized_outputs(&mut self) {
        if self.interface.initializes_patch {
            self.b.emit(Op::Barrier, Type::Void, &[], 0);
        }
    }

    /// Emits the outputs. Every function must have been translated, so that all stores are known.
    pub fn copy_outputs_out(&mut self) -> Result<()> {
        // A geometry shader's outputs are emitted with each vertex instead.
        if self.shader.stage != Stage::Geometry {
            for (variable, scalar) in self.interface.written_outputs() {
                scalar.copy_out(&mut self.b, variable);
                self.check_size()?;
            }
        }
        Ok(())
    }
}

/// A word of an input that is not interpolated.
pub fn flat_input(b: &mut Builder, ty: Type, port: Port, index: u8) -> Value {
    b.emit(Op::Input, ty, &[], Slot::new(port, index).encode(Interpolation::Flat))
}

pub fn centroid_offset(b: &mut Builder) -> [Value; 2] {
    [0, 1].map(|axis| flat_input(b, Type::F32, Port::CentroidOffset, axis))
}

impl IoScalar {
    fn pointer(&self, b: &mut Builder, variable: u64) -> Value {
        let start = b.variable(Mode::Private, variable);
        b.member(start, self.offset)
    }

    /// The slots of its words, the low word first.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        let first = self.slot;
        (0..self.ty.bytes().div_ceil(4) as u8).map(move |at| Slot::new(first.port, first.index + at))
    }

    /// Reads it as an input, interpolated at `offset` from the pixel's centre if that is given.
    pub fn read(&self, b: &mut Builder, offset: Option<[Value; 2]>) -> Value {
        b.join_port_words(self.ty, |b, ty, at| {
            let word = Slot::new(self.slot.port, self.slot.index + at).encode(self.interpolation);
            match offset.filter(|_| self.interpolation.is_interpolated()) {
                Some(offset) => b.emit(Op::Interpolate, ty, &offset, word),
                None => b.emit(Op::Input, ty, &[], word),
            }
        })
    }

    /// Emits it as an output, with the value that it has in `variable`.
    pub fn copy_out(&self, b: &mut Builder, variable: u64) {
        let pointer = self.pointer(b, variable);
        let value = b.load(self.ty, pointer);
        for (slot, word) in self.slots().zip(b.split_port_words(value, self.signed)) {
            b.emit(Op::Output, Type::Void, &[word], slot.encode(self.interpolation));
        }
    }
}
