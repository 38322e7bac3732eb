//! Fetches operands and records results, as lists of scalars. The IR builder trusts its caller, so types are checked
//! here: an operand as it is fetched, and a result against its declared type.

use super::cooperative_matrix::is_elementwise;
use super::ids::{Def, Id};
use super::reader::Operands;
use super::translator::Translator;
use super::types::{MemoryLayout, ScalarFields, TypeId, TypeKind};
use super::{Result, limits};
use crate::ir::{Builder, Expr, Function, Mode, Op, OptLevel, Rewriter, Type, Value, Values, Variable};
use smallvec::SmallVec;
use std::ops::Range;

/// The longest chain of pointer arithmetic that is rematerialised, rather than carried out of scope in a variable.
const MAX_REMATERIALIZED_STEPS: u32 = 16;

/// The scalar types that an operand may have.
#[derive(Clone, Copy, Debug)]
pub enum ScalarClass {
    Bool,
    Int,
    Float,
    Any,
    Exactly(Type),
}

impl ScalarClass {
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
    /// Checks that values of `ty` can exist, and charges the budget for a walk over one.
    #[inline]
    pub fn check_value_type(&mut self, ty: TypeId) -> Result<()> {
        let info = &self.types[ty];
        if let Some(unusable_reason) = info.unusable_reason {
            fail!("{unusable_reason}");
        }
        ensure!(info.nodes <= limits::COMPOSITE_PARTS, "a value passes the limit of {} parts", limits::COMPOSITE_PARTS);
        self.budget.spend(info.nodes as usize)
    }

    /// The scalars of a value of type `ty`, and their offsets in `layout`.
    pub fn fields(&mut self, ty: TypeId, layout: MemoryLayout) -> Result<ScalarFields> {
        self.check_value_type(ty)?;
        let mut fields = ScalarFields::new();
        self.types.flatten(ty, layout, 0, &mut fields);
        Ok(fields)
    }

    /// The types of the scalars of a value of type `ty`.
    pub fn scalar_types(&mut self, ty: TypeId) -> Result<SmallVec<[Type; 16]>> {
        Ok(self.fields(ty, MemoryLayout::Words)?.iter().map(|field| field.ty).collect())
    }

    #[inline]
    pub fn type_of(&self, id: Id) -> Result<TypeId> {
        match self.ids.get(id) {
            Def::Value { ty, .. } | Def::Constant { ty, .. } | Def::Zero { ty, .. } | Def::InMemory { ty, .. } => {
                Ok(ty)
            }
            Def::Pointer(pointer) => Ok(pointer.ty),
            Def::Input(input) => Ok(input.ty),
            Def::Global(index) => Ok(self.globals[index as usize].ty),
            _ => self.ids.mismatch(id, "a value"),
        }
    }

    /// The type of the components of a scalar or vector type, or where the instruction allows, of a cooperative matrix.
    #[inline]
    pub fn component(&self, ty: TypeId, class: ScalarClass) -> Result<Type> {
        let info = &self.types[ty];
        match (&info.kind, info.component) {
            (TypeKind::Scalar(_) | TypeKind::Vector(_), Some(component)) => class.check(component),
            (TypeKind::CooperativeMatrix(..), Some(component)) if self.position.op.is_some_and(is_elementwise) => {
                class.check(component)
            }
            _ => fail!("found another type where a scalar or a vector is needed"),
        }
    }

    /// The scalars of any value.
    pub fn value(&mut self, id: Id) -> Result<Values> {
        let ty = self.type_of(id)?;
        self.check_value_type(ty)?;
        self.slice(id, 0..self.types[ty].scalars as usize)
    }

    /// Some of the scalars of a value. The range must lie within its type.
    pub fn slice(&mut self, id: Id, range: Range<usize>) -> Result<Values> {
        Ok(match self.ids.get(id) {
            Def::Value { first, .. } => range.map(|at| self.in_scope(self.scalars[first as usize + at])).collect(),
            Def::Constant { first, .. } => {
                self.constants[first as usize..][range].iter().map(|&(ty, bits)| self.b.constant(ty, bits)).collect()
            }
            Def::Zero { ty, .. } => self.scalar_types(ty)?[range].iter().map(|&ty| self.b.constant(ty, 0)).collect(),
            Def::InMemory { storage, .. } => {
                let storage = self.pointer_in_scope(storage);
                self.load(storage)?[range].into()
            }
            _ => Values::from_elem(self.pointer_value(id)?.value, 1),
        })
    }

    /// The components of a scalar or a vector.
    pub fn vector(&mut self, id: Id, class: ScalarClass) -> Result<Values> {
        let ty = self.type_of(id)?;
        self.component(ty, class)?;
        self.slice(id, 0..self.types[ty].scalars as usize)
    }

    /// The components of a scalar or a vector that must have `len` of them.
    pub fn vector_of(&mut self, id: Id, class: ScalarClass, len: usize) -> Result<Values> {
        let values = self.vector(id, class)?;
        ensure!(values.len() == len, "id %{id} has {} components where {len} are needed", values.len());
        Ok(values)
    }

    pub fn scalar(&mut self, id: Id, class: ScalarClass) -> Result<Value> {
        Ok(self.vector_of(id, class, 1)?[0])
    }

    /// An integer as the 32 bits that the IR indexes with.
    pub fn index(&mut self, id: Id) -> Result<Value> {
        let index = self.scalar(id, ScalarClass::Int)?;
        Ok(self.b.sconvert(Type::I32, index))
    }

    /// The next `N` operands, which are scalars or vectors of one type.
    pub fn vectors<const N: usize>(&mut self, operands: &mut Operands, class: ScalarClass) -> Result<[Values; N]> {
        let mut vectors: [Values; N] = std::array::from_fn(|_| Values::new());
        vectors[0] = self.vector(operands.word()?, class)?;
        let (class, len) = (self.class_of(&vectors[0]), vectors[0].len());
        for vector in &mut vectors[1..] {
            *vector = self.vector_of(operands.word()?, class, len)?;
        }
        Ok(vectors)
    }

    /// The class that admits only the component type of `vector`.
    pub fn class_of(&self, vector: &[Value]) -> ScalarClass {
        ScalarClass::Exactly(self.b.ty(vector[0]))
    }

    /// Applies `each` to the matching components of `N` operands of one type.
    pub fn map<const N: usize>(
        &mut self,
        mut operands: Operands,
        class: ScalarClass,
        each: &dyn Fn(&mut Builder, [Value; N]) -> Value,
    ) -> Result<Values> {
        let vectors: [Values; N] = self.vectors(&mut operands, class)?;
        Ok((0..vectors[0].len()).map(|at| each(&mut self.b, vectors.each_ref().map(|vector| vector[at]))).collect())
    }

    /// [`Self::map`] with a function of expressions.
    pub fn map_expr<const N: usize>(
        &mut self,
        operands: Operands,
        class: ScalarClass,
        each: &dyn for<'c> Fn([Expr<'c>; N]) -> Expr<'c>,
    ) -> Result<Values> {
        self.map(operands, class, &|b, args| b.expr(args, each))
    }

    /// Checks that `values` are the scalars of a `ty`.
    pub fn check_type(&mut self, values: &[Value], ty: TypeId) -> Result<()> {
        self.check_value_type(ty)?;
        let info = &self.types[ty];
        ensure!(
            values.len() == info.scalars as usize,
            "found {} scalars where {} are needed",
            values.len(),
            info.scalars
        );
        let check = |b: &Builder, value, ty| ScalarClass::Exactly(ty).check(b.ty(value)).map(drop);
        match info.component {
            Some(component) => values.iter().try_for_each(|&value| check(&self.b, value, component)),
            None => values.iter().zip(self.scalar_types(ty)?).try_for_each(|(&value, ty)| check(&self.b, value, ty)),
        }
    }

    /// The scalars of a value, which must match those of `ty`.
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

    /// `value`, or an equal value that is in scope here. SPIR-V allows a use wherever the definition dominates it, but
    /// the IR only within the definition's construct. A pointer is rematerialised, and anything else goes through a
    /// variable.
    #[inline]
    pub fn in_scope(&mut self, value: Value) -> Value {
        self.in_scope_within(value, MAX_REMATERIALIZED_STEPS)
    }

    fn in_scope_within(&mut self, value: Value, steps: u32) -> Value {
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
        // A pointer to per-invocation memory cannot be stored, so it is always rematerialised. Type depth bounds its
        // chain.
        if addresses && (steps > 0 || inst.ty.mode().is_some_and(Mode::is_per_invocation)) {
            let args = Values::from_slice(self.b.function().args(value));
            let args: Values = args.iter().map(|&arg| self.in_scope_within(arg, steps.saturating_sub(1))).collect();
            return self.b.emit(inst.op, inst.ty, &args, inst.imm);
        }
        let variable = Variable::new(Mode::Function, inst.ty.bytes().max(4));
        let carrier = *self.carriers.entry(value).or_insert_with(|| self.shader.add_variable(variable));
        let pointer = self.b.variable(Mode::Function, carrier);
        self.b.load(inst.ty, pointer)
    }

    /// Completes [`Self::in_scope`]'s work on a finished function: stores each carried value to its variable where it
    /// is defined.
    pub fn store_carried_values(&mut self, function: Function) -> Function {
        if self.carriers.is_empty() {
            return function;
        }
        let mut carriers = std::mem::take(&mut self.carriers).into_iter().peekable();
        let mut rewriter = Rewriter::new(&function, OptLevel::Fold);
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
