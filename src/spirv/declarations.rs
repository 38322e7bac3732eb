//! Reflection: the specialisation constants and resources that a module declares, whether or not they are used.

use super::Result;
use super::buffer_contents::{BufferContents, NumberType};
use super::reader::Module;
use super::types::number_type;
use crate::ir::Type;
use spirv::{Decoration, Op as Spv, StorageClass};
use std::collections::{BTreeMap, BTreeSet};

/// The inputs that a module declares.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    /// The type of each specialisation constant, by its `SpecId`.
    pub constants: BTreeMap<u32, Type>,
    /// The set and the binding of each resource.
    pub bindings: BTreeSet<(u32, u32)>,
    /// Whether there is a block of push constants.
    pub has_push_constants: bool,
    contents: BufferContents,
    /// The set, the binding and the type of each variable that has a binding.
    resources: Vec<(u32, u32, u32)>,
}

impl Declarations {
    /// Scans a module, without translating anything.
    pub fn read(words: &[u32]) -> Result<Self> {
        let (mut found, mut types, mut decorations) = (Self::default(), BTreeMap::new(), BTreeMap::new());
        for instruction in Module::new(words)?.instructions() {
            let (op, mut operands) = instruction.map(|each| (each.op, each.operands))?;
            let decoration = |id, kind: Decoration| decorations.get(&(id, kind as u32)).copied();
            match (op, operands.rest()) {
                (Spv::Decorate, &[id, kind, value]) => _ = decorations.insert((id, kind), value),
                (Spv::GroupDecorate, &[group, ref ids @ ..]) => {
                    let kinds = [Decoration::SpecId, Decoration::DescriptorSet, Decoration::Binding];
                    for (kind, value) in kinds.map(|kind| Some((kind, decoration(group, kind)?))).into_iter().flatten()
                    {
                        decorations.extend(ids.iter().map(|&id| ((id, kind as u32), value)));
                    }
                }
                (Spv::TypeBool, &[id]) => _ = types.insert(id, Type::Bool),
                (Spv::TypeInt | Spv::TypeFloat, _) => {
                    let id = operands.word()?;
                    types.extend(number_type(op, operands).map(|ty| (id, ty)));
                }
                (Spv::SpecConstant | Spv::SpecConstantTrue | Spv::SpecConstantFalse, &[ty, id, ..]) => {
                    found.constants.extend(decoration(id, Decoration::SpecId).zip(types.get(&ty).copied()));
                }
                (Spv::Variable | Spv::UntypedVariableKHR, &[ty, id, class, ..]) => {
                    found.has_push_constants |= class == StorageClass::PushConstant as u32;
                    let set = decoration(id, Decoration::DescriptorSet).unwrap_or(0);
                    if let Some(binding) = decoration(id, Decoration::Binding) {
                        found.bindings.insert((set, binding));
                        found.resources.push((set, binding, ty));
                    }
                }
                _ => {}
            }
        }
        Ok(Self { contents: BufferContents::read(words)?, ..found })
    }

    /// The scalar types in the buffers of a binding. A type may be repeated if several variables alias the binding.
    pub fn binding_contents(&self, set: u32, binding: u32) -> Vec<NumberType> {
        let variables = self.resources.iter().filter(|it| (it.0, it.1) == (set, binding));
        variables.flat_map(|&(.., ty)| self.contents.behind(ty)).copied().collect()
    }

    /// The scalar types that a parameter of an OpenCL kernel points to.
    pub fn parameter_contents(&self, kernel: &str, index: usize) -> Vec<NumberType> {
        self.contents.behind_parameter(kernel, index).to_vec()
    }
}
