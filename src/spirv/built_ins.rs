//! Built-in inputs that are computed from system values wherever they are read, and so need no variable.

use super::Result;
use super::entry_point::DerivativeGroup;
use super::ids::{Def, Id, Ids};
use super::pointers::Pointer;
use super::translator::Translator;
use super::types::{MemoryLayout, TypeId};
use super::values::ScalarClass;
use crate::ir::{Mode, Op, Stage, SystemValue, Type, Value, Values, Variable};
use smallvec::smallvec;
use spirv::{BuiltIn, Decoration};

pub const WORKGROUP_ID: [SystemValue; 3] =
    [SystemValue::WorkgroupIdX, SystemValue::WorkgroupIdY, SystemValue::WorkgroupIdZ];
const WORKGROUP_COUNT: [SystemValue; 3] =
    [SystemValue::WorkgroupCountX, SystemValue::WorkgroupCountY, SystemValue::WorkgroupCountZ];

/// A pointer to a built-in input, or to one of its components.
#[derive(Clone, Copy)]
pub struct BuiltInInput {
    /// The pointer's type.
    pub ty: TypeId,
    pub built_in: BuiltIn,
    pub component: Option<u32>,
}

impl BuiltInInput {
    /// The definition of the `Input` variable `id`.
    pub fn declare(ids: &Ids, id: Id, ty: TypeId) -> Def {
        match ids.decoration(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32) {
            Some(built_in) => Def::Input(Self { ty, built_in, component: None }),
            None => Def::Unusable("this stage has only built-in inputs"),
        }
    }
}

impl Translator<'_> {
    pub fn load_input(&mut self, input: BuiltInInput) -> Result<Values> {
        let values = match self.shader.stage {
            Stage::Kernel => self.resized_built_in(input)?,
            _ => self.built_in(input.built_in)?,
        };
        let Some(component) = input.component else { return Ok(values) };
        let Some(&value) = values.get(component as usize) else { fail!("index {component} is out of range") };
        Ok(smallvec![value])
    }

    /// A built-in of an OpenCL kernel, converted to the width of its variable, which is usually that of `size_t`.
    fn resized_built_in(&mut self, input: BuiltInInput) -> Result<Values> {
        let ty = self.component(self.pointer_type(input.ty)?.1, ScalarClass::Int)?;
        let values = self.kernel_built_in(input.built_in).map_or_else(|| self.built_in(input.built_in), Ok)?;
        Ok(values.into_iter().map(|value| self.b.uconvert(ty, value)).collect())
    }

    /// Copies an input to memory, for the rare uses that need its address.
    pub fn input_pointer(&mut self, input: BuiltInInput) -> Result<Pointer> {
        let (_, pointee) = self.pointer_type(input.ty)?;
        let variable =
            self.shader.add_variable(Variable::new(Mode::Private, self.types[pointee].size[MemoryLayout::Words]));
        let value = self.b.variable(Mode::Private, variable);
        let pointer = Pointer { ty: input.ty, pointee, value, volatile: false };
        let values = self.load_input(input)?;
        self.store(pointer, &values)?;
        Ok(pointer)
    }

    /// `SubgroupLocalInvocationId`.
    pub fn lane(&mut self) -> Value {
        let index = self.b.system(SystemValue::LocalIndex);
        self.b.with_constant(Op::And, index, (self.shader.subgroup_size - 1).into())
    }

    /// The first word of the `Subgroup*Mask` built-in `relation`.
    pub fn lane_mask(&mut self, relation: BuiltIn) -> Value {
        let (lane, all) = (self.lane(), self.subgroup_mask());
        let first =
            self.b.i32(if matches!(relation, BuiltIn::SubgroupLeMask | BuiltIn::SubgroupGtMask) { 2 } else { 1 });
        let bit = self.b.shl(first, lane);
        if relation == BuiltIn::SubgroupEqMask {
            return bit;
        }
        let below = self.b.with_constant(Op::Isub, bit, 1);
        if matches!(relation, BuiltIn::SubgroupLtMask | BuiltIn::SubgroupLeMask) {
            below
        } else {
            self.b.xor(below, all)
        }
    }

    /// A bit for each lane of a subgroup.
    pub fn subgroup_mask(&mut self) -> Value {
        self.b.i32(u32::MAX >> (32 - self.options.subgroup_size))
    }

    pub fn built_in(&mut self, built_in: BuiltIn) -> Result<Values> {
        let stage = self.shader.stage;
        Ok(match built_in {
            BuiltIn::DeviceIndex => smallvec![self.b.i32(0)],
            BuiltIn::SubgroupSize => smallvec![self.b.i32(self.options.subgroup_size)],
            BuiltIn::SubgroupLocalInvocationId => smallvec![self.lane()],
            BuiltIn::SubgroupEqMask
            | BuiltIn::SubgroupGeMask
            | BuiltIn::SubgroupGtMask
            | BuiltIn::SubgroupLeMask
            | BuiltIn::SubgroupLtMask => {
                let mask = self.lane_mask(built_in);
                self.ballot_vector(mask)
            }
            BuiltIn::HelperInvocation if stage == Stage::Fragment => {
                smallvec![self.fragment_op(Op::IsHelper, Type::Bool)?]
            }
            _ if stage.is_ray_tracing()
                && let Some(which) = super::rays::system_value(built_in) =>
            {
                self.ray_value(which)
            }
            _ if stage.has_workgroups()
                && let Some(values) = self.workgroup_built_in(built_in) =>
            {
                values
            }
            _ => fail!("built-in {built_in:?} is not supported in this stage"),
        })
    }

    fn workgroup_built_in(&mut self, built_in: BuiltIn) -> Option<Values> {
        let (size, subgroup_size) = (self.shader.workgroup_size, self.shader.subgroup_size);
        Some(match built_in {
            BuiltIn::NumWorkgroups => WORKGROUP_COUNT.iter().map(|&axis| self.b.system(axis)).collect(),
            BuiltIn::WorkgroupId => WORKGROUP_ID.iter().map(|&axis| self.b.system(axis)).collect(),
            BuiltIn::WorkgroupSize => size.iter().map(|&len| self.b.i32(len)).collect(),
            BuiltIn::LocalInvocationId => (0..3).map(|axis| self.local_id(axis)).collect(),
            BuiltIn::GlobalInvocationId => (0..3).map(|axis| self.global_id(axis)).collect(),
            BuiltIn::LocalInvocationIndex => smallvec![self.local_index()],
            BuiltIn::NumSubgroups => smallvec![self.b.i32(self.shader.invocations().div_ceil(subgroup_size))],
            BuiltIn::SubgroupId => {
                let index = self.b.system(SystemValue::LocalIndex);
                smallvec![self.b.with_constant(Op::Ushr, index, subgroup_size.ilog2().into())]
            }
            _ => return None,
        })
    }

    /// `LocalInvocationIndex`. A quad is four consecutive lanes, so where quads must be squares, the lanes take each
    /// pair of rows two columns at a time. Otherwise they take the invocations in order.
    fn local_index(&mut self) -> Value {
        let (position, width) = (self.b.system(SystemValue::LocalIndex), self.shader.workgroup_size[0]);
        if self.modes.derivative_group != Some(DerivativeGroup::Quads) || width == 2 {
            return position;
        }
        self.b.expr([position], |[position]| {
            let in_rows = position.binary(Op::Urem, position.like(2 * width));
            let (column, row) = (in_rows >> 2 << 1 | position & 1, position >> 1 & 1);
            position - in_rows + row * width + column
        })
    }

    pub fn local_id(&mut self, axis: usize) -> Value {
        let size = self.shader.workgroup_size;
        if size[axis] == 1 {
            return self.b.i32(0);
        }
        let mut id = self.local_index();
        let inner: u32 = size[..axis].iter().product();
        if inner > 1 {
            id = self.b.with_constant(Op::Udiv, id, inner.into());
        }
        if size[axis + 1..].iter().any(|&outer| outer > 1) {
            id = self.b.with_constant(Op::Urem, id, size[axis].into());
        }
        id
    }

    fn global_id(&mut self, axis: usize) -> Value {
        let (workgroup, len) = (self.b.system(WORKGROUP_ID[axis]), self.shader.workgroup_size[axis]);
        if len == 1 {
            return workgroup;
        }
        let (first, local) = (self.b.with_constant(Op::Imul, workgroup, len.into()), self.local_id(axis));
        self.b.iadd(first, local)
    }
}
