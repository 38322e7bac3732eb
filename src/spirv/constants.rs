//! Declares constants and specialisation constants. Composites and `OpSpecConstantOp` go through the ordinary
//! translation of instructions, which constant-folds them.

use super::Result;
use super::entry_point::WorkgroupSize;
use super::ids::{Def, Id};
use super::reader::Operands;
use super::translator::Translator;
use super::types::{TypeId, TypeKind};
use crate::ir::Type;
use spirv::{BuiltIn, Decoration, Op as Spv};

impl Translator<'_> {
    pub fn declare_constant(&mut self, op: Spv, mut operands: Operands) -> Result<()> {
        let (ty, id) = (self.ids.ty(operands.word()?)?, operands.word()?);
        let first = self.constants.len() as u32;
        match op {
            Spv::Undef | Spv::ConstantNull => {
                return self.ids.define(id, Def::Zero { ty, undefined: op == Spv::Undef });
            }
            Spv::ConstantComposite | Spv::SpecConstantComposite => self.fold(Spv::CompositeConstruct, ty, operands)?,
            Spv::ConstantCompositeReplicateEXT | Spv::SpecConstantCompositeReplicateEXT => {
                self.fold(Spv::CompositeConstructReplicateEXT, ty, operands)?
            }
            Spv::ConstantSizeOfEXT => self.descriptor_size(ty, operands)?,
            Spv::SpecConstantOp => self.fold(operands.enumerant("opcode", Spv::from_u32)?, ty, operands)?,
            _ => self.declare_scalar(op, ty, id, operands)?,
        }
        if self.ids.decoration(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32) {
            self.modes.workgroup_size = Some(WorkgroupSize::BuiltIn(id));
        }
        self.ids.define(id, Def::Constant { ty, first })
    }

    fn declare_scalar(&mut self, op: Spv, ty: TypeId, id: Id, mut operands: Operands) -> Result<()> {
        let TypeKind::Scalar(ty) = self.types[ty].kind else { fail!("the result type must be a scalar") };
        let is_number = matches!(op, Spv::Constant | Spv::SpecConstant);
        ensure!(is_number != (ty == Type::Bool), "the result type does not suit the instruction");
        let default = match op {
            Spv::ConstantTrue | Spv::SpecConstantTrue => 1,
            Spv::ConstantFalse | Spv::SpecConstantFalse => 0,
            _ => operands.literal(ty.bits() == 64)?,
        };
        let given = self.ids.decoration(id, Decoration::SpecId).and_then(|wanted| {
            self.options.specialization.iter().find(|&&(spec_id, _)| spec_id == wanted).map(|&(_, bits)| bits)
        });
        let bits = given.unwrap_or(default);
        self.constants.push((ty, if is_number { bits & ty.mask() } else { u64::from(bits != 0) }));
        Ok(())
    }

    fn fold(&mut self, op: Spv, ty: TypeId, operands: Operands) -> Result<()> {
        let values = self.translate_pure(op, ty, operands)?;
        self.check_type(&values, ty)?;
        for value in values {
            let Some(bits) = self.b.as_constant(value) else { fail!("the result of Op{op:?} is not constant") };
            self.constants.push((self.b.ty(value), bits));
        }
        Ok(())
    }

    /// The components of an integer constant that has `N` of them.
    pub fn constant_integers<const N: usize>(&self, id: Id) -> Result<[u32; N]> {
        let fits = |ty| self.types[ty].scalars as usize == N && self.types[ty].component.is_some_and(Type::is_int);
        let mut numbers = [0; N];
        match self.ids.get(id) {
            Def::Zero { ty, .. } if fits(ty) => {}
            Def::Constant { ty, first } if fits(ty) => {
                for (number, &(_, bits)) in numbers.iter_mut().zip(&self.constants[first as usize..]) {
                    ensure!(bits <= u32::MAX.into(), "constant %{id} is too large");
                    *number = bits as u32;
                }
            }
            _ => return self.ids.mismatch(id, "an integer constant of the right size"),
        }
        Ok(numbers)
    }

    pub fn constant_u32(&self, id: Id) -> Result<u32> {
        self.constant_integers(id).map(|[number]| number)
    }
}
