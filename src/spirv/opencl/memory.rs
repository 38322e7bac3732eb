//! OpenCL's `vload`, `vstore` and `printf`.

use super::{Cl, Operands, Result, ScalarClass, Translator, TypeId};
use crate::ir::{AccessType, Stage, Type, Values};
use crate::spirv::OpenClKernel;
use crate::{math, print};
use smallvec::smallvec;
use spirv::FPRoundingMode;

impl Translator<'_> {
    /// Every form of `vload` and `vstore`.
    pub(super) fn vload_or_vstore(&mut self, op: Cl, ty: TypeId, mut operands: Operands) -> Result<Values> {
        // The other forms convert between halves in memory and wider floats.
        let is_plain = matches!(op, Cl::vloadn | Cl::vstoren);
        let class = if is_plain { ScalarClass::Any } else { ScalarClass::Float };
        let is_load = matches!(op, Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn);
        let data = if is_load { None } else { Some(operands.word()?) };
        let vector = data.map_or(Ok(ty), |id| self.type_of(id))?;
        let (component, len) = (self.component(vector, class)?, self.types[vector].scalars);
        let stored = if is_plain { component } else { Type::F16 };

        let (index, ((start, mode), _)) =
            (self.scalar(operands.word()?, ScalarClass::Int)?, self.address(operands.word()?)?);
        // In the aligned forms, a vector of three takes the room of four.
        let is_aligned = matches!(op, Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r);
        let address =
            self.advance_address(start, index, stored.bytes() * if is_aligned { len.next_power_of_two() } else { len });
        let pointer = self.deref((address, mode), stored.bytes() * len);
        self.mark_access(if is_load { AccessType::Read } else { AccessType::Write }, pointer, stored.bytes() * len);
        let Some(data) = data else {
            let components = (0..len).map(|at| {
                let element = self.b.member(pointer, at * stored.bytes());
                let loaded = self.b.load(stored, element);
                if is_plain { loaded } else { self.b.fconvert(component, loaded) }
            });
            return Ok(components.collect());
        };

        ensure!(!mode.is_read_only(), "constant memory cannot be written");
        let rounding = match op {
            Cl::vstore_half_r | Cl::vstore_halfn_r | Cl::vstorea_halfn_r => {
                operands.enumerant("rounding mode", FPRoundingMode::from_u32)?
            }
            _ => FPRoundingMode::RTE,
        };
        let mut values = self.vector(data, class)?;
        if !is_plain {
            values
                .iter_mut()
                .for_each(|value| *value = self.b.expr([*value], |[x]| math::convert_rounded(x, stored, rounding)));
        }
        for (at, value) in (0..).zip(values) {
            let element = self.b.member(pointer, at * stored.bytes());
            self.b.store(element, value);
        }
        Ok(Values::new())
    }

    /// Appends the format's address and the arguments to the kernel's log. Gives 0, or -1 if they do not fit.
    pub(super) fn printf(&mut self, mut operands: Operands) -> Result<Values> {
        ensure!(self.shader.stage == Stage::Kernel, "only a kernel can call printf");
        let ((format, _), _) = self.address(operands.word()?)?;
        let argument =
            |&id| if self.is_address(self.type_of(id)?) { self.value(id) } else { self.vector(id, ScalarClass::Any) };
        let arguments: Vec<Values> = operands.rest().iter().map(argument).collect::<Result<_>>()?;
        self.kernel.prints = true;
        let order = self.print_order();
        let fits = print::append(&mut self.b, OpenClKernel::LOG, order, format, &arguments);
        let [success, failure] = [0, u32::MAX].map(|code| self.b.i32(code));
        Ok(smallvec![self.b.select(fits, success, failure)])
    }
}
