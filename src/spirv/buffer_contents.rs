//! Reflection of the scalar types that a module expects in its buffers, so that a host can check the data it passes.

use super::Result;
use super::entry_point::EntryPoint;
use super::reader::Module;
use super::types::number_type;
use crate::ir::Type;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use spirv::{Capability, Decoration, Op as Spv};

/// A scalar type in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberType {
    /// Its width, and whether it is a float.
    pub ty: Type,
    /// Whether an integer is signed. OpenCL kernels do not declare signedness.
    pub is_signed: Option<bool>,
    /// Whether it is in a packed struct, and so need not be aligned to its size.
    pub is_packed: bool,
}

/// The distinct scalar types that occur in a type.
type NumberTypes = SmallVec<[NumberType; 2]>;

/// The scalar types that a module's variables and parameters point to.
#[derive(Clone, Debug, Default)]
pub(super) struct BufferContents {
    of_type: FxHashMap<u32, NumberTypes>,
    pointees: FxHashMap<u32, u32>,
    packed_structs: FxHashSet<u32>,
    /// The name and the function id of each entry point.
    entry_points: Vec<(String, u32)>,
    /// The types of each function's parameters.
    parameters: FxHashMap<u32, Vec<u32>>,
}

impl BufferContents {
    pub fn read(words: &[u32]) -> Result<Self> {
        let (mut found, mut is_kernel, mut function) = (Self::default(), false, 0);
        for instruction in Module::new(words)?.instructions() {
            let (op, mut operands) = instruction.map(|each| (each.op, each.operands))?;
            match (op, operands.rest()) {
                (Spv::Capability, &[capability]) => is_kernel |= capability == Capability::Kernel as u32,
                (Spv::EntryPoint, &[_, function, ..]) => {
                    found.entry_points.push((EntryPoint::read(operands)?.name, function));
                }
                (Spv::Decorate, &[id, kind]) if kind == Decoration::CPacked as u32 => {
                    _ = found.packed_structs.insert(id)
                }
                (Spv::TypeInt | Spv::TypeFloat, &[id, _, ref sign @ ..]) => {
                    operands.word()?;
                    let is_signed = (op == Spv::TypeInt && !is_kernel).then(|| sign == [1]);
                    found.of_type.extend(
                        number_type(op, operands)
                            .map(|ty| (id, smallvec![NumberType { ty, is_signed, is_packed: false }])),
                    );
                }
                (Spv::TypeVector | Spv::TypeMatrix | Spv::TypeArray | Spv::TypeRuntimeArray, &[id, element, ..]) => {
                    found.add_composite(id, &[element]);
                }
                (Spv::TypeStruct, &[id, ref members @ ..]) => found.add_composite(id, members),
                (Spv::TypePointer, &[id, _, pointee]) => {
                    found.pointees.insert(id, pointee);
                    found
                        .of_type
                        .insert(id, smallvec![NumberType { ty: Type::I64, is_signed: None, is_packed: false }]);
                }
                (Spv::Function, &[_, id, ..]) => function = id,
                (Spv::FunctionParameter, &[ty, _]) => found.parameters.entry(function).or_default().push(ty),
                _ => {}
            }
        }
        Ok(found)
    }

    fn add_composite(&mut self, id: u32, parts: &[u32]) {
        let mut all = NumberTypes::new();
        for number in parts.iter().filter_map(|part| self.of_type.get(part)).flatten() {
            let number = NumberType { is_packed: number.is_packed || self.packed_structs.contains(&id), ..*number };
            if !all.contains(&number) {
                all.push(number);
            }
        }
        self.of_type.insert(id, all);
    }

    /// The scalar types in the pointee of the pointer type `pointer`.
    pub fn behind(&self, pointer: u32) -> &[NumberType] {
        self.pointees.get(&pointer).and_then(|pointee| self.of_type.get(pointee)).map_or(&[], |numbers| numbers)
    }

    pub fn behind_parameter(&self, entry_point: &str, index: usize) -> &[NumberType] {
        let function = self.entry_points.iter().find(|(name, _)| name == entry_point).map(|(_, function)| function);
        let ty = function.and_then(|function| self.parameters.get(function)?.get(index));
        ty.map_or(&[], |&pointer| self.behind(pointer))
    }
}
