//! Fetches operands and records results. The builder trusts its caller, so types are checked here: an operand as it
//! is fetched, and a result against its declared type.

use super::ids::{Def, Id};
use super::reader::Operands;
use super::translator::Translator;
use super::types::{Layout, Leaves, Shape, TypeId};
use super::{Result, limits};
use crate::ir::{Builder, Effort, Function, Mode, Op, Rewriter, Type, Value, Values, Variable};
use smallvec::SmallVec;
use std::ops::Range;

/// How long a chain of pointer arithmetic is repeated, at most, to keep its result out of a variable.
const REPEATED_STEPS: u32 = 16;

/// The scalar types that an instruction takes.
#[derive(Clone, Copy, Debug)]
pub enum Class {
    Bool,
    Int,
    Float,
    Any,
    Exactly(Type),
}

impl Class {
    fn check(self, ty: Type) -> Result<Type> {
        let (fits, expected) = match self {
            Self::Bool => (ty == Type::Bool, "a boolean"),
            Self::Int => (ty.is_int(), "an integer"),
            Self::Float => (ty.is_float(), "a float"),
            Self::Any => return Ok(ty),
            Self::Exactly(expected) => {
                ensure!(ty == expected, "found {ty:?} where {expected:?} is needed");
                return Ok(ty);
            }
        };
        ensure!(fits, "found {ty:?} where {expected} is needed");
        Ok(ty)
    }
}

impl Translator<'_> {
    /// Checks that there can be values of `ty`, and pays for a walk over one.
    #[inline]
    pub fn admit_value(&mut self, ty: TypeId) -> Result<()> {
        let info = &self.types[ty];
        if let Some(obstacle) = info.obstacle {
            fail!("{obstacle}");
        }
        ensure!(info.parts <= limits::COMPOSITE_PARTS, "a value passes the limit of {} parts", limits::COMPOSITE_PARTS);
        self.budget.spend(info.parts as usize)
    }

    /// The scalars of a value of type `ty`, and their places in `layout`.
    pub fn leaves(&mut self, ty: TypeId, layout: Layout) -> Result<Leaves> {
        self.admit_value(ty)?;
        let mut leaves = Leaves::new();
        self.types.flatten(ty, layout, 0, &mut leaves);
        Ok(leaves)
    }

    /// The types of the scalars of a value of type `ty`.
    pub fn scalar_types(&mut self, ty: TypeId) -> Result<SmallVec<[Type; 16]>> {
        Ok(self.leaves(ty, Layout::Words)?.iter().map(|leaf| leaf.ty).collect())
    }

    #[inline]
    pub fn type_of(&self, id: Id) -> Result<TypeId> {
        match self.ids.get(id) {
            Def::Value { ty, .. } | Def::Constant { ty, .. } | Def::Zero { ty, .. } | Def::Stored { ty, .. } => Ok(ty),
            Def::Pointer(pointer) => Ok(pointer.ty),
            Def::Input(input) => Ok(input.ty),
            Def::Global(index) => Ok(self.globals[index as usize].ty),
            _ => self.ids.mismatch(id, "a value"),
        }
    }

    /// The type of the components of a scalar or vector type.
    #[inline]
    pub fn component(&self, ty: TypeId, class: Class) -> Result<Type> {
        let info = &self.types[ty];
        match (&info.shape, info.component) {
            (Shape::Scalar(_) | Shape::Vector(_), Some(component)) => class.check(component),
            _ => fail!("found another type where a scalar or a vector is needed"),
        }
    }

    /// The scalars of any value.
    pub fn value(&mut self, id: Id) -> Result<Values> {
        let ty = self.type_of(id)?;
        self.admit_value(ty)?;
        self.slice(id, 0..self.types[ty].scalars as usize)
    }

    /// Some of the scalars of a value. The range must lie within its type.
    pub fn slice(&mut self, id: Id, range: Range<usize>) -> Result<Values> {
        Ok(match self.ids.get(id) {
            Def::Value { first, .. } => range.map(|at| self.visible(self.scalars[first as usize + at])).collect(),
            Def::Constant { first, .. } => {
                self.constants[first as usize..][range].iter().map(|&(ty, bits)| self.b.constant(ty, bits)).collect()
            }
            Def::Zero { ty, .. } => self.scalar_types(ty)?[range].iter().map(|&ty| self.b.constant(ty, 0)).collect(),
            Def::Stored { place, .. } => {
                let place = self.visible_pointer(place);
                self.load(place)?[range].into()
            }
            _ => Values::from_elem(self.pointer(id)?.value, 1),
        })
    }

    /// The components of a scalar or a vector.
    pub fn vector(&mut self, id: Id, class: Class) -> Result<Values> {
        let ty = self.type_of(id)?;
        self.component(ty, class)?;
        self.slice(id, 0..self.types[ty].scalars as usize)
    }

    /// The components of a scalar or a vector that must have `len` of them.
    pub fn vector_of(&mut self, id: Id, class: Class, len: usize) -> Result<Values> {
        let values = self.vector(id, class)?;
        ensure!(values.len() == len, "id %{id} has {} components where {len} are needed", values.len());
        Ok(values)
    }

    pub fn scalar(&mut self, id: Id, class: Class) -> Result<Value> {
        Ok(self.vector_of(id, class, 1)?[0])
    }

    /// An integer as the 32 bits that the IR indexes with.
    pub fn index(&mut self, id: Id) -> Result<Value> {
        let index = self.scalar(id, Class::Int)?;
        Ok(self.b.sconvert(Type::I32, index))
    }

    /// The next `N` operands, which are scalars or vectors of one type.
    pub fn vectors<const N: usize>(&mut self, operands: &mut Operands, class: Class) -> Result<[Values; N]> {
        let mut vectors: [Values; N] = std::array::from_fn(|_| Values::new());
        vectors[0] = self.vector(operands.word()?, class)?;
        let (class, len) = (self.class_of(&vectors[0]), vectors[0].len());
        for vector in &mut vectors[1..] {
            *vector = self.vector_of(operands.word()?, class, len)?;
        }
        Ok(vectors)
    }

    /// The class of exactly the components of `vector`.
    pub fn class_of(&self, vector: &[Value]) -> Class {
        Class::Exactly(self.b.ty(vector[0]))
    }

    /// Applies `each` to the matching components of `N` operands of one type.
    pub fn map<const N: usize>(
        &mut self,
        mut operands: Operands,
        class: Class,
        each: &dyn Fn(&mut Builder, [Value; N]) -> Value,
    ) -> Result<Values> {
        let vectors: [Values; N] = self.vectors(&mut operands, class)?;
        Ok((0..vectors[0].len()).map(|at| each(&mut self.b, vectors.each_ref().map(|vector| vector[at]))).collect())
    }

    /// Checks that `values` are the scalars of a `ty`.
    pub fn check_type(&mut self, values: &[Value], ty: TypeId) -> Result<()> {
        self.admit_value(ty)?;
        let info = &self.types[ty];
        ensure!(
            values.len() == info.scalars as usize,
            "found {} scalars where {} are needed",
            values.len(),
            info.scalars
        );
        let check = |b: &Builder, value, ty| Class::Exactly(ty).check(b.ty(value)).map(drop);
        match info.component {
            Some(component) => values.iter().try_for_each(|&value| check(&self.b, value, component)),
            None => values.iter().zip(self.scalar_types(ty)?).try_for_each(|(&value, ty)| check(&self.b, value, ty)),
        }
    }

    /// The scalars of a value that must have the same ones as `ty`.
    pub fn value_of(&mut self, id: Id, ty: TypeId) -> Result<Values> {
        let values = self.value(id)?;
        self.check_type(&values, ty)?;
        Ok(values)
    }

    pub fn define(&mut self, id: Id, ty: TypeId, values: &[Value]) -> Result<()> {
        self.check_type(values, ty)?;
        let first = self.scalars.len() as u32;
        self.scalars.extend_from_slice(values);
        self.ids.define(id, Def::Value { ty, first })
    }

    /// `value`, or a copy that may be used here. SPIR-V allows a use wherever the definition dominates it, but the IR
    /// only within the definition's construct.
    #[inline]
    pub fn visible(&mut self, value: Value) -> Value {
        self.visible_within(value, REPEATED_STEPS)
    }

    fn visible_within(&mut self, value: Value, steps: u32) -> Value {
        if self.b.is_visible(value) {
            return value;
        }
        let inst = self.b.function()[value];
        let addresses = matches!(
            inst.op,
            Op::DerefVar
                | Op::DerefMember
                | Op::DerefElement
                | Op::ResourceIndex
                | Op::ResourceReindex
                | Op::LoadDescriptor
        );
        // A pointer to an invocation's own memory cannot be stored, and its chain is no longer than a type is deep.
        if addresses && (steps > 0 || inst.ty.mode().is_some_and(Mode::is_per_invocation)) {
            let args = Values::from_slice(self.b.function().args(value));
            let args: Values = args.iter().map(|&arg| self.visible_within(arg, steps.saturating_sub(1))).collect();
            return self.b.emit(inst.op, inst.ty, &args, inst.imm);
        }
        let variable = Variable::new(Mode::Function, inst.ty.bytes().max(4));
        let carrier = *self.carriers.entry(value).or_insert_with(|| self.shader.add_variable(variable));
        let pointer = self.b.variable(Mode::Function, carrier);
        self.b.load(inst.ty, pointer)
    }

    /// Completes [`Self::visible`]'s work on a finished function: each carried value is stored where it is defined.
    pub fn store_carried_values(&mut self, function: Function) -> Function {
        if self.carriers.is_empty() {
            return function;
        }
        let mut carriers = std::mem::take(&mut self.carriers).into_iter().peekable();
        let mut rewriter = Rewriter::new(&function, Effort::Fold);
        for value in function.values() {
            if rewriter.visit(value) {
                rewriter.copy(value);
            }
            if let Some((_, carrier)) = carriers.next_if(|&(carried, _)| carried == value) {
                let pointer = rewriter.b.variable(Mode::Function, carrier);
                let value = rewriter.get(value);
                rewriter.b.store(pointer, value);
            }
        }
        rewriter.b.finish()
    }
}
