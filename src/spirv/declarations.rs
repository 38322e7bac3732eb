//! What a module offers to whoever runs it, whether or not an entry point uses it.

use super::Result;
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
}

impl Declarations {
    /// Reads them without translating anything.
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
                (Spv::Variable, &[_, id, class, ..]) => {
                    found.has_push_constants |= class == StorageClass::PushConstant as u32;
                    let set = decoration(id, Decoration::DescriptorSet).unwrap_or(0);
                    found.bindings.extend(decoration(id, Decoration::Binding).map(|binding| (set, binding)));
                }
                _ => {}
            }
        }
        Ok(found)
    }
}
