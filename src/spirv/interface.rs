//! The inputs and outputs of the graphics stages. Each is a private variable: the entry point starts by filling the
//! inputs and ends by emitting the outputs that are stored to. Promotion to SSA removes the copies.

use super::Result;
use super::ids::Id;
use super::pointers::Pointer;
use super::slots::{Direction, Scalar, port};
use super::translator::Translator;
use super::types::{Layout, TypeId};
use crate::ir::{Builder, Interpolation, Mode, Op, Port, Slot, Stage, Type, Value};
use smallvec::SmallVec;
use spirv::Decoration;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Interface {
    /// The scalars of each input, by its index among the shader's variables.
    pub inputs: BTreeMap<u64, Vec<Scalar>>,
    outputs: BTreeMap<u64, Vec<Scalar>>,
    /// The variable and the [`Scalar::group`] of the outputs that are stored to.
    written: BTreeSet<(u64, u32)>,
}

/// Where in a private variable a pointer points.
pub struct Path {
    pub variable: u64,
    /// The offset when all dynamic indices are zero.
    pub offset: u32,
    /// Each dynamic index, and its stride.
    pub indices: SmallVec<[(Value, u32); 2]>,
}

impl Translator<'_> {
    /// Whether the input or output variable `id` is made of the stage's slots.
    pub fn has_slots(&self, id: Id, direction: Direction) -> bool {
        let stage = self.shader.stage;
        let built_in = self.ids.decoration(id, Decoration::BuiltIn);
        stage != Stage::Compute && built_in.is_none_or(|built_in| port(built_in, stage, direction).is_some())
    }

    /// Makes `variable`, which `id` declares to hold a `ty`, an input.
    pub fn declare_input(&mut self, id: Id, ty: TypeId, variable: u64) -> Result<()> {
        let scalars = self.assign_slots(id, ty, Direction::In)?;
        self.interface.inputs.insert(variable, scalars);
        Ok(())
    }

    /// Makes `variable`, which `id` declares to hold a `ty`, an output.
    pub fn declare_output(&mut self, id: Id, ty: TypeId, variable: u64, is_initialized: bool) -> Result<()> {
        let scalars = self.assign_slots(id, ty, Direction::Out)?;
        if is_initialized {
            self.interface.written.extend(scalars.iter().map(|scalar| (variable, scalar.group)));
        }
        self.interface.outputs.insert(variable, scalars);
        Ok(())
    }

    /// Follows a pointer back to its variable, unless it comes from a parameter.
    pub fn path(&self, mut pointer: Value) -> Option<Path> {
        let function = self.b.function();
        let (mut offset, mut indices) = (0u32, SmallVec::new());
        loop {
            let (inst, args) = (&function[pointer], function.args(pointer));
            match inst.op {
                Op::DerefVar => return Some(Path { variable: inst.imm, offset, indices }),
                Op::DerefMember => offset = offset.wrapping_add(inst.imm as u32),
                Op::DerefElement => indices.push((args[1], inst.imm as u32)),
                _ => return None,
            }
            pointer = args[0];
        }
    }

    /// Notes that what `pointer` points to may be stored to, in case that is an output.
    pub fn note_store(&mut self, pointer: Pointer) -> Result<()> {
        if self.b.ty(pointer.value) == Type::Ptr(Mode::Private)
            && let Some(Path { variable, offset, .. }) = self.path(pointer.value)
            && let Some(scalars) = self.interface.outputs.get(&variable)
        {
            self.budget.spend(scalars.len())?;
            let stored = offset..offset.saturating_add(self.types[pointer.pointee].size[Layout::Words]);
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

    /// Emits the outputs. Every function must have been translated, so that all stores are known.
    pub fn copy_outputs_out(&mut self) -> Result<()> {
        for (&variable, scalars) in &self.interface.outputs {
            for scalar in scalars.iter().filter(|scalar| self.interface.written.contains(&(variable, scalar.group))) {
                let pointer = scalar.pointer(&mut self.b, variable);
                let value = self.b.load(scalar.ty, pointer);
                scalar.write(&mut self.b, value);
            }
            self.check_size()?;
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

impl Scalar {
    fn pointer(&self, b: &mut Builder, variable: u64) -> Value {
        let start = b.emit(Op::DerefVar, Type::Ptr(Mode::Private), &[], variable);
        b.emit(Op::DerefMember, b.ty(start), &[start], self.offset.into())
    }

    /// The immediate that names its low or its high word.
    fn word(&self, at: u8) -> u64 {
        Slot::new(self.slot.port, self.slot.index + at).encode(self.interpolation)
    }

    /// Its value as an input, at an offset from the pixel's centre if there is one.
    pub fn read(&self, b: &mut Builder, offset: Option<[Value; 2]>) -> Value {
        if matches!(self.ty, Type::F16 | Type::F32) {
            let value = match offset.filter(|_| self.interpolation != Interpolation::Flat) {
                Some(offset) => b.emit(Op::Interpolate, Type::F32, &offset, self.word(0)),
                None => b.emit(Op::Input, Type::F32, &[], self.word(0)),
            };
            return b.fconvert(self.ty, value);
        }
        let low = b.emit(Op::Input, Type::I32, &[], self.word(0));
        match self.ty {
            Type::Bool => b.with_constant(Op::Ine, low, 0),
            Type::I64 | Type::F64 => {
                let high = b.emit(Op::Input, Type::I32, &[], self.word(1));
                b.pack(self.ty, low, high)
            }
            ty => b.uconvert(ty, low),
        }
    }

    fn write(&self, b: &mut Builder, value: Value) {
        let (low, high) = match self.ty {
            Type::I64 | Type::F64 => (b.low(value), Some(b.high(value))),
            Type::F16 | Type::F32 => (b.fconvert(Type::F32, value), None),
            Type::Bool => {
                let [one, zero] = [1, 0].map(|bits| b.i32(bits));
                (b.select(value, one, zero), None)
            }
            _ if self.signed => (b.sconvert(Type::I32, value), None),
            _ => (b.uconvert(Type::I32, value), None),
        };
        for (at, word) in (0..).zip(std::iter::once(low).chain(high)) {
            b.emit(Op::Output, Type::Void, &[word], self.word(at));
        }
    }
}
