//! Translates `SPV_KHR_cooperative_matrix`. A matrix is a short list of scalars in each invocation, so all but three
//! instructions treat it as a vector. Loads and stores are ordinary accesses to those scalars, and a product is one
//! [`MatrixProduct`].
//!
//! Consecutive lanes hold consecutive *lines*: the columns of B, and the rows of the others. With a line for each lane,
//! either order in memory gives every access a constant stride. With fewer lanes, each takes several lines. With more,
//! *groups* of lanes share each line.

use super::alu::saturating_add;
use super::conversions::bitcast_vector;
use super::ids::Id;
use super::instructions::is_within;
use super::linear_algebra::scale;
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{Sequence, TypeId, TypeKind};
use super::values::ScalarClass;
use super::{Result, bfloat16};
use crate::ir::{MatrixProduct, MatrixTerm, Mode, Op, Stage, Type, Value, Values};
use smallvec::smallvec;
use spirv::{
    CooperativeMatrixLayout as Layout, CooperativeMatrixOperands as Flags, CooperativeMatrixUse as Use, FPRoundingMode,
    Op as Spv, Scope,
};

/// What a cooperative matrix type declares besides its component type.
#[derive(Clone, Copy)]
pub struct MatrixShape {
    usage: Use,
    lines: u32,
    line_len: u32,
    subgroup_size: u32,
}

impl MatrixShape {
    /// The scalars that each invocation holds.
    pub fn scalars(self) -> u32 {
        self.lines * self.line_len / self.subgroup_size
    }

    fn lines_per_lane(self) -> u32 {
        self.lines.div_ceil(self.subgroup_size)
    }

    fn groups(self) -> u32 {
        self.subgroup_size.div_ceil(self.lines)
    }

    /// How far along a line it is from one group's elements to the next's, and from one of a lane's to its next. An
    /// accumulator's groups take turns, as the IR lists it. Those of A and B each hold one run, which loads faster.
    /// That reorders the terms of a product, but in the same way in both factors.
    fn steps(self) -> [u32; 2] {
        if self.usage == Use::MatrixAccumulatorKHR { [1, self.groups()] } else { [self.line_len / self.groups(), 1] }
    }
}

/// Whether an instruction applies to each element of a cooperative matrix, as it would to a vector.
pub fn is_elementwise(op: Spv) -> bool {
    op == Spv::Bitcast || is_within(op, Spv::ConvertFToU, Spv::FConvert) || is_within(op, Spv::SNegate, Spv::FDiv)
}

impl Translator<'_> {
    /// Reads the operands of `OpTypeCooperativeMatrixKHR` that follow the component type.
    pub fn matrix_shape(&self, mut operands: Operands) -> Result<MatrixShape> {
        let [scope, rows, columns, usage] = operands.words()?.map(|id| self.constant_u32(id));
        let (rows, columns, sizes) = (rows?, columns?, MatrixProduct::SIZES);
        ensure!(scope? == Scope::Subgroup as u32, "a cooperative matrix's scope must be Subgroup");
        ensure!(
            sizes.contains(&rows) && sizes.contains(&columns),
            "a cooperative matrix of {rows} x {columns} is not supported: each side must be one of {sizes:?}"
        );
        let Some(usage) = Use::from_u32(usage?) else { fail!("the cooperative matrix's use is unknown") };
        let (lines, line_len) = if usage == Use::MatrixBKHR { (columns, rows) } else { (rows, columns) };
        Ok(MatrixShape { usage, lines, line_len, subgroup_size: self.options.subgroup_size })
    }

    pub fn is_cooperative_matrix(&self, ty: TypeId) -> bool {
        matches!(self.types[ty].kind, TypeKind::CooperativeMatrix(..))
    }

    fn cooperative_matrix(&self, ty: TypeId) -> Result<(Sequence, MatrixShape)> {
        match self.types[ty].kind {
            TypeKind::CooperativeMatrix(elements, shape) => Ok((elements, shape)),
            _ => fail!("found another type where a cooperative matrix is needed"),
        }
    }

    /// Fails unless every subgroup has all the lanes that a matrix is spread over.
    fn require_full_subgroups(&self) -> Result<()> {
        let (invocations, size) = (self.shader.invocations(), self.options.subgroup_size);
        ensure!(self.shader.stage == Stage::Compute, "only compute shaders have cooperative matrices");
        ensure!(
            invocations.is_multiple_of(size),
            "cooperative matrices need full subgroups, but a workgroup of {invocations} is no multiple of {size}"
        );
        Ok(())
    }

    pub fn matrix_length(&mut self, mut operands: Operands) -> Result<Values> {
        let (elements, _) = self.cooperative_matrix(self.ids.ty(operands.word()?)?)?;
        Ok(smallvec![self.b.i32(elements.len)])
    }

    /// Translates `OpMatrixTimesScalar`.
    pub fn scale_matrix(&mut self, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let elements = self.value_of(operands.word()?, ty)?;
        let factor = self.scalar(operands.word()?, self.class_of(&elements))?;
        if self.b.ty(factor).is_float() {
            return Ok(scale(&mut self.b, &elements, factor));
        }
        Ok(elements.into_iter().map(|element| self.b.imul(element, factor)).collect())
    }

    pub fn load_matrix(&mut self, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let pointers = self.element_pointers(ty, operands.word()?, operands)?;
        pointers.into_iter().map(|pointer| Ok(self.load(pointer)?[0])).collect()
    }

    pub fn store_matrix(&mut self, mut operands: Operands) -> Result<()> {
        let [pointer, matrix] = operands.words()?;
        let (pointers, elements) =
            (self.element_pointers(self.type_of(matrix)?, pointer, operands)?, self.value(matrix)?);
        pointers.into_iter().zip(elements).try_for_each(|(pointer, element)| self.store(pointer, &[element]))
    }

    /// Where each of this invocation's elements lies. `operands` are the layout, the stride and the memory operands.
    fn element_pointers(&mut self, ty: TypeId, start: Id, mut operands: Operands) -> Result<Vec<Pointer>> {
        self.require_full_subgroups()?;
        let (Sequence { element, len, .. }, shape) = self.cooperative_matrix(ty)?;
        let are_lines_contiguous = match Layout::from_u32(self.constant_u32(operands.word()?)?) {
            Some(Layout::RowMajorKHR) => shape.usage != Use::MatrixBKHR,
            Some(Layout::ColumnMajorKHR) => shape.usage == Use::MatrixBKHR,
            _ => fail!("a cooperative matrix must be in row-major or column-major order"),
        };
        let stride = self.scalar(operands.word()?, ScalarClass::Int)?;
        let (mut start, _) = self.access_operands(start, element, operands)?;
        let mode = self.resolve_pointer(&mut start)?;
        ensure!(
            matches!(mode, Mode::Workgroup | Mode::Storage | Mode::Global),
            "a cooperative matrix cannot lie in {} memory",
            mode.name()
        );
        self.component(start.pointee, ScalarClass::Any)?;

        // The distances between lines and along them, each as a count and the bytes of its unit.
        let [unit, element_bytes] = [start.pointee, element].map(|ty| self.types[ty].size[self.layout(mode)]);
        let unit = if self.types.is_untyped(start.ty) { 1 } else { unit };
        let (far, near) = ((self.b.uconvert(Type::I32, stride), unit), (self.b.i32(1), element_bytes));
        let [across, along] = if are_lines_contiguous { [far, near] } else { [near, far] };

        let ([group_step, step], lines_per_lane, lane) = (shape.steps(), shape.lines_per_lane(), self.lane());
        let b = &mut self.b;
        let (line, group) = match shape.groups() {
            1 => (lane, b.i32(0)),
            _ => [Op::Urem, Op::Udiv].map(|op| b.with_constant(op, lane, shape.lines.into())).into(),
        };
        let mut advance = |pointer: Value, index: Value, by: u32, (count, bytes): (Value, u32)| {
            let index = b.with_constant(Op::Imul, index, by.into());
            let index = b.imul(index, count);
            b.emit(Op::DerefElement, Type::Ptr(mode), &[pointer, index], bytes.into())
        };
        let own_line = advance(start.value, line, 1, across);
        let (first, one) = (advance(own_line, group, group_step, along), near.0);
        let pointers = (0..len).map(|at| {
            let line = advance(first, one, at % lines_per_lane * shape.subgroup_size, across);
            Pointer { pointee: element, value: advance(line, one, at / lines_per_lane * step, along), ..start }
        });
        Ok(pointers.collect())
    }

    /// Translates `OpCooperativeMatrixMulAddKHR`. Floats are summed as singles, and rounded to the result's type once.
    pub fn multiply_matrices(&mut self, ty: TypeId, mut operands: Operands) -> Result<Values> {
        self.require_full_subgroups()?;
        let ids @ [_, _, addend] = operands.words()?;
        let flags = Flags::from_bits_retain(operands.optional().unwrap_or(0));
        let [a, b, c] = ids.map(|id| self.cooperative_matrix(self.type_of(id)?).map(|(_, shape)| shape));
        let (a, b, c, (Sequence { element, .. }, result)) = (a?, b?, c?, self.cooperative_matrix(ty)?);
        let fits = |shape: MatrixShape, usage, len| (shape.usage, shape.lines, shape.line_len) == (usage, a.lines, len);
        ensure!(
            a.usage == Use::MatrixAKHR
                && fits(b, Use::MatrixBKHR, a.line_len)
                && [c, result].into_iter().all(|shape| fits(shape, Use::MatrixAccumulatorKHR, a.lines)),
            "the factors must be an A and a B matrix whose product is square, and has the accumulator's shape"
        );
        let component = self.component(element, ScalarClass::Any)?;

        if component.is_float() || self.types[ty].is_bfloat16 {
            let singles = ids.into_iter().map(|id| self.as_singles(id)).collect::<Result<Vec<_>>>()?.concat();
            let sums =
                self.emit_product(MatrixProduct { term: MatrixTerm::Ffma, size: a.lines, depth: a.line_len }, &singles);
            let round = |sum| match component {
                Type::I16 => self.b.expr([sum], |[sum]| bfloat16::narrow(sum, FPRoundingMode::RTE)),
                _ => self.b.fconvert(component, sum),
            };
            return Ok(sums.into_iter().map(round).collect());
        }

        let is_signed = [Flags::MATRIX_A_SIGNED_COMPONENTS_KHR, Flags::MATRIX_B_SIGNED_COMPONENTS_KHR];
        let term = match is_signed.map(|flag| flags.contains(flag)) {
            [true, true] => MatrixTerm::Sdot4,
            [true, false] => MatrixTerm::Sudot4,
            [false, true] => MatrixTerm::Usdot4,
            [false, false] => MatrixTerm::Udot4,
        };
        let (mut args, addends) = (self.as_packed_bytes(ids[0], a)?, self.value(addend)?);
        ensure!([component, self.b.ty(addends[0])] == [Type::I32; 2], "an integer accumulator must have 32 bits");
        let product = MatrixProduct { term, size: a.lines, depth: args.len() as u32 * a.subgroup_size / a.lines };
        args.extend(self.as_packed_bytes(ids[1], b)?);
        if !flags.contains(Flags::SATURATING_ACCUMULATION_KHR) {
            args.extend(addends);
            return Ok(self.emit_product(product, &args));
        }
        args.extend(std::iter::repeat_n(self.b.i32(0), addends.len()));
        let is_signed = flags.contains(Flags::MATRIX_RESULT_SIGNED_COMPONENTS_KHR);
        let sums = self.emit_product(product, &args).into_iter().zip(addends);
        Ok(sums.map(|(sum, addend)| saturating_add(&mut self.b, is_signed, sum, addend)).collect())
    }

    fn emit_product(&mut self, product: MatrixProduct, args: &[Value]) -> Values {
        let [_, results] = product.values(self.options.subgroup_size);
        self.b.emit_with_projs(Op::MatrixMultiplyAdd, &vec![product.term.ty(); results], args, product.encode())
    }

    fn as_singles(&mut self, id: Id) -> Result<Vec<Value>> {
        let (elements, is_bfloat16) = (self.value(id)?, self.is_bfloat16(id)?);
        ensure!(
            is_bfloat16 || matches!(self.b.ty(elements[0]), Type::F16 | Type::F32),
            "a product of floats takes matrices of 16 or 32-bit floats"
        );
        let widen = |element| match is_bfloat16 {
            true => self.b.expr([element], |[bits]| bfloat16::widen(bits)),
            false => self.b.fconvert(Type::F32, element),
        };
        Ok(elements.into_iter().map(widen).collect())
    }

    /// A factor as words, each with four bytes of one line. A run of fewer is padded with zeros.
    fn as_packed_bytes(&mut self, id: Id, shape: MatrixShape) -> Result<Values> {
        let (elements, lines, zero) = (self.value(id)?, shape.lines_per_lane() as usize, self.b.constant(Type::I8, 0));
        ensure!(self.b.ty(elements[0]) == Type::I8, "a product of integers takes matrices of 8-bit integers");
        let bytes = elements.chunks(4 * lines).flat_map(|run| {
            (0..lines).flat_map(move |line| (0..4).map(move |at| run.get(at * lines + line).copied().unwrap_or(zero)))
        });
        Ok(bitcast_vector(&mut self.b, &Values::from_iter(bytes), Type::I32))
    }
}
