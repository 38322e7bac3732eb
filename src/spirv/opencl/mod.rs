//! Translates the OpenCL.std extended instructions.

mod floats;
mod integers;
mod memory;

use super::Result;
use super::reader::Operands;
use super::translator::Translator;
use super::types::TypeId;
use super::values::ScalarClass;
use crate::ir::{Builder, Expr, Op, Type, Value, Values};
use crate::math::{BinaryFn, UnaryFn, precise};
use spirv::OpenclStd100Op as Cl;

type TernaryFn = for<'c> fn(Expr<'c>, Expr<'c>, Expr<'c>) -> Expr<'c>;

/// A scalar function of one, two or three operands, which is applied component by component.
#[derive(Clone, Copy)]
enum ScalarFunction {
    Of1(UnaryFn),
    Of2(BinaryFn),
    Of3(TernaryFn),
}

impl ScalarFunction {
    fn operands(self) -> usize {
        match self {
            Self::Of1(_) => 1,
            Self::Of2(_) => 2,
            Self::Of3(_) => 3,
        }
    }

    fn apply<'c>(self, x: &[Expr<'c>]) -> Vec<Expr<'c>> {
        vec![match self {
            Self::Of1(function) => function(x[0]),
            Self::Of2(function) => function(x[0], x[1]),
            Self::Of3(function) => function(x[0], x[1], x[2]),
        }]
    }
}

impl Translator<'_> {
    pub fn opencl(&mut self, op: Cl, ty: TypeId, mut operands: Operands) -> Result<Values> {
        match op {
            Cl::printf => self.printf(operands),
            Cl::prefetch => Ok(Values::new()),
            Cl::shuffle | Cl::shuffle2 => self.shuffle(op, operands),
            Cl::select | Cl::bitselect => self.select_components(op, ty, &mut operands),
            _ if (Cl::vloadn..=Cl::vstorea_halfn_r).contains(&op) => self.vload_or_vstore(op, ty, operands),
            _ if (Cl::cross..=Cl::fast_normalize).contains(&op) => self.geometric(op, operands),
            _ if op < Cl::cross => self.float_function(op, ty, operands),
            _ => self.integer_function(op, ty, operands),
        }
    }

    /// Reads operands of the given classes, and applies `each` component by component. An operand is as long as the
    /// result type `ty`, or is a scalar that is broadcast. `each` returns one or two scalars, which form the two
    /// vectors.
    fn componentwise(
        &mut self,
        ty: TypeId,
        classes: &[ScalarClass],
        operands: &mut Operands,
        each: &dyn Fn(&mut Builder, &[Value]) -> Values,
    ) -> Result<[Values; 2]> {
        self.component(ty, ScalarClass::Any)?;
        let (len, mut vectors) = (self.types[ty].scalars as usize, Vec::new());
        for &class in classes {
            let vector = self.vector(operands.word()?, class)?;
            ensure!(
                [1, len].contains(&vector.len()),
                "an operand has {} components where {len} are needed",
                vector.len()
            );
            vectors.push(vector);
        }
        let mut results = [Values::new(), Values::new()];
        for at in 0..len {
            let args: Values = vectors.iter().map(|vector| vector[at % vector.len()]).collect();
            results.iter_mut().zip(each(&mut self.b, &args)).for_each(|(result, value)| result.push(value));
        }
        Ok(results)
    }

    fn select_components(&mut self, op: Cl, ty: TypeId, operands: &mut Operands) -> Result<Values> {
        let (component, is_vector) = (self.component(ty, ScalarClass::Any)?, self.types[ty].scalars > 1);
        ensure!(component != Type::Bool, "the operands must be numbers");
        let function: TernaryFn = match op {
            Cl::bitselect => |no, yes, mask| (no.bits() & !mask.bits() | yes.bits() & mask.bits()).bitcast(no.ty()),
            _ if is_vector => |no, yes, mask| mask.lt(0).select(yes, no),
            _ => |no, yes, mask| mask.ne(0).select(yes, no),
        };
        let class = ScalarClass::Exactly(component);
        let classes = [class, class, if op == Cl::select { ScalarClass::Int } else { class }];
        let each =
            |b: &mut Builder, args: &[Value]| precise::build(b, args, |x| ScalarFunction::Of3(function).apply(x));
        self.componentwise(ty, &classes, operands, &each).map(|[result, _]| result)
    }

    fn shuffle(&mut self, op: Cl, mut operands: Operands) -> Result<Values> {
        let mut source = self.vector(operands.word()?, ScalarClass::Any)?;
        if op == Cl::shuffle2 {
            source.extend(self.vector_of(operands.word()?, self.class_of(&source), source.len())?);
        }
        let (mask, b) = (self.vector(operands.word()?, ScalarClass::Int)?, &mut self.b);
        let pick = |index: Value| {
            let (index, mut left) = (b.uconvert(Type::I32, index), source.clone());
            // Each bit of the index halves the candidates, and higher bits are ignored.
            for bit in 0..source.len().next_power_of_two().ilog2() {
                let masked = b.with_constant(Op::And, index, 1 << bit);
                let is_odd = b.with_constant(Op::Ine, masked, 0);
                left = left.chunks(2).map(|pair| b.select(is_odd, pair[pair.len() - 1], pair[0])).collect();
            }
            left[0]
        };
        Ok(mask.into_iter().map(pick).collect())
    }
}
