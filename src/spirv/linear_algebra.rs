//! Translates products of vectors and matrices, determinants and inverses. Sums of products are separate
//! multiplications and additions, which `fuse_ffma` fuses later where that is allowed.

use super::Result;
use super::ids::Id;
use super::reader::Operands;
use super::translator::Translator;
use super::types::TypeKind;
use super::values::ScalarClass;
use crate::ir::{Builder, Value, Values};
use smallvec::smallvec;
use spirv::Op as Spv;

/// A matrix of floats, in column-major order.
pub struct Matrix {
    values: Values,
    rows: usize,
}

impl Matrix {
    fn column(values: Values) -> Self {
        Self { rows: values.len(), values }
    }

    fn row(values: Values) -> Self {
        Self { rows: 1, values }
    }

    fn columns(&self) -> usize {
        self.values.len() / self.rows
    }

    fn row_at(&self, row: usize) -> Values {
        self.values[row..].iter().step_by(self.rows).copied().collect()
    }

    /// The matrix without one column and one row.
    fn minor(&self, column: usize, row: usize) -> Self {
        let kept = self.values.iter().enumerate().filter(|(at, _)| at / self.rows != column && at % self.rows != row);
        Self { values: kept.map(|(_, &value)| value).collect(), rows: self.rows - 1 }
    }

    /// Laplace expansion along the first column. The builder's value numbering shares repeated minors.
    pub fn determinant(&self, b: &mut Builder) -> Value {
        if self.rows == 1 {
            return self.values[0];
        }
        let term = |b: &mut Builder, row| {
            let minor = self.minor(0, row).determinant(b);
            b.fmul(self.values[row], minor)
        };
        (1..self.rows).fold(term(b, 0), |sum, row| {
            let term = term(b, row);
            if row % 2 == 0 { b.fadd(sum, term) } else { b.fsub(sum, term) }
        })
    }

    /// The adjugate divided by the determinant.
    pub fn inverse(&self, b: &mut Builder) -> Values {
        let determinant = self.determinant(b);
        let one = b.float(b.ty(determinant), 1.0);
        let scale = b.fdiv(one, determinant);
        let scales = [scale, b.fneg(scale)];
        let entries = (0..self.values.len()).map(|at| {
            let (column, row) = (at / self.rows, at % self.rows);
            let minor = self.minor(row, column).determinant(b);
            b.fmul(minor, scales[(column + row) % 2])
        });
        entries.collect()
    }
}

pub fn dot(b: &mut Builder, x: &[Value], y: &[Value]) -> Value {
    x.iter().zip(y).skip(1).fold(b.fmul(x[0], y[0]), |sum, (&x, &y)| {
        let product = b.fmul(x, y);
        b.fadd(sum, product)
    })
}

pub fn scale(b: &mut Builder, values: &[Value], factor: Value) -> Values {
    values.iter().map(|&value| b.fmul(value, factor)).collect()
}

impl Translator<'_> {
    pub fn linear_algebra(&mut self, op: Spv, mut operands: Operands) -> Result<Values> {
        let first = operands.word()?;
        if op == Spv::Transpose {
            let matrix = self.matrix(first)?;
            return Ok((0..matrix.rows).flat_map(|row| matrix.row_at(row)).collect());
        }
        let second = operands.word()?;
        let left = match op {
            Spv::MatrixTimesScalar | Spv::MatrixTimesVector | Spv::MatrixTimesMatrix => self.matrix(first)?,
            Spv::OuterProduct => Matrix::column(self.vector(first, ScalarClass::Float)?),
            _ => Matrix::row(self.vector(first, ScalarClass::Float)?),
        };
        let class = self.class_of(&left.values);
        let right = match op {
            Spv::VectorTimesScalar | Spv::MatrixTimesScalar => {
                let factor = self.scalar(second, class)?;
                return Ok(scale(&mut self.b, &left.values, factor));
            }
            Spv::VectorTimesMatrix | Spv::MatrixTimesMatrix => self.matrix(second)?,
            Spv::OuterProduct => Matrix::row(self.vector(second, class)?),
            _ => Matrix::column(self.vector(second, class)?),
        };
        let fits = left.columns() == right.rows && self.b.ty(left.values[0]) == self.b.ty(right.values[0]);
        ensure!(fits, "the factors' types do not fit each other");
        let mut product = smallvec![];
        for column in right.values.chunks(right.rows) {
            product.extend((0..left.rows).map(|row| dot(&mut self.b, &left.row_at(row), column)));
        }
        Ok(product)
    }

    fn matrix(&mut self, id: Id) -> Result<Matrix> {
        let TypeKind::Matrix(matrix) = self.types[self.type_of(id)?].kind else { fail!("id %{id} is not a matrix") };
        Ok(Matrix { values: self.value(id)?, rows: self.types[matrix.element].scalars as usize })
    }

    pub fn square_matrix(&mut self, id: Id) -> Result<Matrix> {
        let matrix = self.matrix(id)?;
        ensure!(matrix.columns() == matrix.rows, "matrix %{id} is not square");
        Ok(matrix)
    }
}
