//! Translates what fragment shaders have: the `InterpolateAt` functions, input attachments, interlocks, discarding, and
//! derivatives, which a compute shader may ask for too.

use super::Result;
use super::interface::centroid_offset;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{MemoryLayout, TypeId, TypeKind};
use super::values::ScalarClass;
use crate::ir::{Builder, FenceOrder, Op, Stage, SystemValue, Type, Value, Values};
use spirv::{GlslStd450Op as Glsl, Op as Spv};

/// A screen axis. Its value is the bit of the lane index that differs between a quad's neighbours along it.
#[derive(Clone, Copy)]
pub enum ScreenAxis {
    X = 1,
    Y = 2,
}

/// An `f32` that is prepared for derivatives: the other lanes of its quad may read it, and it is zero in inactive
/// lanes.
#[derive(Clone, Copy)]
pub struct QuadValue(Value);

impl QuadValue {
    pub fn new(b: &mut Builder, value: Value) -> Self {
        let (value, zero) = (b.fconvert(Type::F32, value), b.constant(Type::F32, 0));
        Self(b.emit(Op::SetInactive, Type::F32, &[value, zero], 0))
    }

    /// The fine derivative: the difference within the lane's own row or column. The first lane of each pair negates its
    /// value, so that one shuffle and one addition give both lanes the same bits.
    pub fn fine(self, b: &mut Builder, axis: ScreenAxis) -> Value {
        let is_second = lane_bit(b, axis);
        let is_first = b.with_constant(Op::Xor, is_second, axis as u64);
        let sign = b.with_constant(Op::Shl, is_first, (axis as u32).leading_zeros().into());
        let bits = b.bitcast(Type::I32, self.0);
        let bits = b.xor(bits, sign);
        let own = b.bitcast(Type::F32, bits);
        let other = b.emit(Op::ShuffleXor, Type::F32, &[own], axis as u64);
        b.fadd(own, other)
    }

    /// The coarse derivative: the difference within the quad's first row or column.
    fn coarse(self, b: &mut Builder, axis: ScreenAxis) -> Value {
        let across = if let ScreenAxis::X = axis { ScreenAxis::Y } else { ScreenAxis::X };
        let (own, bit) = (self.fine(b, axis), lane_bit(b, across));
        let other = b.emit(Op::ShuffleXor, Type::F32, &[own], across as u64);
        let is_first = b.with_constant(Op::Ieq, bit, 0);
        b.select(is_first, own, other)
    }
}

fn lane_bit(b: &mut Builder, axis: ScreenAxis) -> Value {
    let index = b.system(SystemValue::LocalIndex);
    b.with_constant(Op::And, index, axis as u64)
}

impl Translator<'_> {
    pub fn require_fragment(&self) -> Result<()> {
        ensure!(self.shader.stage == Stage::Fragment, "the instruction is not supported in this stage");
        Ok(())
    }

    /// Whether the lanes form quads in which derivatives can be taken.
    pub fn has_derivatives(&self) -> bool {
        self.shader.stage == Stage::Fragment || self.modes.derivative_group.is_some()
    }

    /// Emits `demote`, `terminate` or `is_helper`, after checking the stage.
    pub fn fragment_op(&mut self, op: Op, ty: Type) -> Result<Value> {
        self.require_fragment()?;
        Ok(self.b.emit(op, ty, &[], 0))
    }

    /// Translates the start or the end of an interlock. One thread shades all of a pixel's fragments, in the order of
    /// their primitives, so it is enough that no access moves out of the critical section.
    pub fn interlock(&mut self) -> Result<()> {
        self.require_fragment()?;
        self.b.emit(Op::Fence, Type::Void, &[], FenceOrder::Workgroup as u64);
        Ok(())
    }

    /// Lists the descriptors of `variable`, if its type `ty` holds input attachments.
    pub fn declare_input_attachment(&mut self, ty: TypeId, variable: u64) {
        if matches!(self.types[self.types.innermost(ty).0].kind, TypeKind::Image(image) if image.is_attachment) {
            self.shader.input_attachments.extend(self.shader.variables[variable as usize].resource);
        }
    }

    /// Translates `OpDPdx` and its relatives. Where the choice is open it takes the fine derivative, which is cheaper.
    pub fn derivative(&mut self, op: Spv, operands: Operands) -> Result<Values> {
        ensure!(self.has_derivatives(), "the instruction is not supported in this stage without a derivative group");
        let is_coarse = matches!(op, Spv::DPdxCoarse | Spv::DPdyCoarse | Spv::FwidthCoarse);
        let along = if is_coarse { QuadValue::coarse } else { QuadValue::fine };
        self.map(operands, ScalarClass::Float, &|b, [value]| {
            let quad = QuadValue::new(b, value);
            let result = match op {
                Spv::DPdx | Spv::DPdxFine | Spv::DPdxCoarse => along(quad, b, ScreenAxis::X),
                Spv::DPdy | Spv::DPdyFine | Spv::DPdyCoarse => along(quad, b, ScreenAxis::Y),
                _ => {
                    let [x, y] = [ScreenAxis::X, ScreenAxis::Y].map(|axis| along(quad, b, axis));
                    let (x, y) = (b.fabs(x), b.fabs(y));
                    b.fadd(x, y)
                }
            };
            b.fconvert(b.ty(value), result)
        })
    }

    /// Translates the `InterpolateAt` instructions.
    pub fn interpolate(&mut self, op: Glsl, mut operands: Operands) -> Result<Values> {
        self.require_fragment()?;
        let pointer = self.pointer(operands.word()?)?;
        let ty = self.component(pointer.pointee, ScalarClass::Float)?;
        let offset = match op {
            Glsl::InterpolateAtCentroid => centroid_offset(&mut self.b),
            Glsl::InterpolateAtSample => {
                let sample = self.index(operands.word()?)?;
                [0, 1].map(|axis| self.b.emit(Op::SampleOffset, Type::F32, &[sample], axis))
            }
            _ => {
                let operand = self.vector_of(operands.word()?, ScalarClass::Float, 2)?;
                [0, 1].map(|axis| self.b.fconvert(Type::F32, operand[axis]))
            }
        };
        let fields = self.fields(pointer.pointee, MemoryLayout::Words)?;
        let path = self.b.function().deref_path(pointer.value);
        let Some((scalars, path)) = path.and_then(|path| Some((self.interface.inputs.get(&path.variable)?, path)))
        else {
            fail!("only an input variable, or a part of one, can be interpolated");
        };
        self.budget.spend(scalars.len())?;

        // With dynamic indices, interpolate every scalar that they could reach, and select among the results.
        let b = &mut self.b;
        let distance = path.indices.iter().fold(b.i32(0), |sum, &(index, stride)| {
            let bytes = b.with_constant(Op::Imul, index, stride.into());
            b.iadd(sum, bytes)
        });
        let can_reach = |bytes: u32| match path.indices[..] {
            [] => bytes == 0,
            [(_, stride)] => bytes.is_multiple_of(stride),
            _ => true,
        };
        let values = fields.iter().map(|field| {
            let mut result = b.constant(ty, 0);
            for scalar in scalars.iter().filter(|scalar| scalar.ty == ty) {
                if let Some(bytes) = scalar.offset.checked_sub(path.offset.wrapping_add(field.offset))
                    && can_reach(bytes)
                {
                    let is_chosen = b.with_constant(Op::Ieq, distance, bytes.into());
                    let value = scalar.read(b, Some(offset));
                    result = b.select(is_chosen, value, result);
                }
            }
            result
        });
        Ok(values.collect())
    }
}
