//! Generates the code that gives a fragment shader its inputs: interpolated attributes and built-ins.
//!
//! An attribute is interpolated from its values at the three shaded vertices, with barycentric weights that are
//! relative to the unclipped primitive. So attributes need no plane equations at set-up, and clipping makes no new
//! vertices.

use super::stage::{BufferElement, argument};
use super::work_list::{FragmentWave, WaveKind};
use super::{FragmentArguments, InputLayout, KernelBuffer, Linkage, PrimitiveSetup};
use crate::ir::{Expr, ExprBuilder, Interpolation, Op, Port, Slot, Type, Value};
use std::mem::offset_of;

/// The byte offsets in a [`PrimitiveSetup`] of a plane equation: the value at the origin, and the steps along x and y.
type GradientOffsets = [usize; 3];

const fn gradient(first: usize, stride: usize) -> GradientOffsets {
    [first, first + stride, first + 2 * stride]
}

const fn nth_gradient(number: usize) -> GradientOffsets {
    gradient(offset_of!(PrimitiveSetup, planes.gradients) + 4 * number, size_of::<[f32; 4]>())
}

const DEPTH: GradientOffsets = nth_gradient(0);
const INVERSE_W: GradientOffsets = nth_gradient(1);
const WEIGHTS: [GradientOffsets; 2] = [nth_gradient(2), nth_gradient(3)];

/// What interpolation depends on, apart from the wave.
#[derive(Clone, Copy)]
pub(super) struct Interpolator<'a> {
    pub linkage: &'a Linkage,
    pub inputs: &'a InputLayout,
    /// The position of each sample.
    pub samples: &'a [[u8; 2]],
    pub has_depth_bias: bool,
}

/// The fragments of one wave, one for each lane: their positions, coverage and primitives.
#[derive(Clone, Copy)]
pub(super) struct Fragments<'a> {
    interpolator: Interpolator<'a>,
    primitive: BufferElement,
    /// The pixel's column and row in the tile, as floats.
    pixel: [Value; 2],
    /// The vector from the primitive's origin to the pixel's centre.
    centre: [Value; 2],
    /// The sample that is shaded, if the kernel runs per sample.
    sample: Option<Value>,
    /// A bit for each sample that is covered.
    coverage: Value,
}

impl<'a> Interpolator<'a> {
    pub fn fragments(self, code: &ExprBuilder, wave: FragmentWave, kind: WaveKind) -> Fragments<'a> {
        let bytes = 4 * self.inputs.stride();
        let primitive = BufferElement::new(KernelBuffer::Primitives, wave.primitive(code, kind) * bytes as u32, bytes);
        let (pixel, sample) = (wave.position(code, kind), wave.shaded_sample(code));
        let origin =
            |axis: usize| primitive.field(code, Type::F32, offset_of!(PrimitiveSetup, planes.origin) + 4 * axis);
        let coverage = wave.coverage_mask(&wave.covered(code, kind));
        Fragments {
            interpolator: self,
            primitive,
            pixel: pixel.map(|at| at.value),
            centre: [0, 1].map(|axis| (pixel[axis] - origin(axis)).value),
            sample: sample.map(|sample| sample.value),
            coverage: coverage.value,
        }
    }
}

/// Whether an input can differ between the lanes of a packed wave.
pub(super) fn is_per_lane(slot: Slot, interpolation: Interpolation) -> bool {
    use Port::*;
    interpolation != Interpolation::Flat
        || matches!(slot.port, FragCoord | PointCoord | PrimitiveId | SampleMask | CentroidOffset)
}

/// The offset of a sample from its pixel's centre, in pixels.
pub(super) fn sample_offset<'c>(positions: &[[u8; 2]], sample: Expr<'c>) -> [Expr<'c>; 2] {
    let samples = positions.len() as u32;
    [0, 1].map(|axis| {
        // All positions along one axis fit in a word, at four bits each, so the table needs no memory.
        let sixteenths = positions.iter().rev().fold(0, |word, position| word << 4 | u32::from(position[axis]));
        ((sample.code.literal(sixteenths) >> ((sample & (samples - 1)) * 4)) & 15).to_float().mul_add(1.0 / 16.0, -0.5)
    })
}

impl Fragments<'_> {
    pub fn field<'c>(&self, code: &'c ExprBuilder, ty: Type, field: usize) -> Expr<'c> {
        self.primitive.field(code, ty, field)
    }

    /// The offset from the pixel's centre at which the shader runs: the sample's with sample shading, else none.
    fn shading_offset<'c>(&self, code: &'c ExprBuilder) -> Option<[Expr<'c>; 2]> {
        self.sample.map(|sample| sample_offset(self.interpolator.samples, code.wrap(sample)))
    }

    /// The position, relative to the primitive's origin, of the point at `offset` from the pixel's centre.
    fn position<'c>(&self, code: &'c ExprBuilder, offset: Option<[Expr<'c>; 2]>) -> [Expr<'c>; 2] {
        let centre = self.centre.map(|at| code.wrap(at));
        offset.map_or(centre, |offset| [0, 1].map(|axis| centre[axis] + offset[axis]))
    }

    /// Evaluates a plane equation at `offset` from the pixel's centre.
    fn gradient<'c>(&self, code: &'c ExprBuilder, fields: GradientOffsets, offset: Option<[Expr<'c>; 2]>) -> Expr<'c> {
        let [origin, along_x, along_y] = fields.map(|field| self.field(code, Type::F32, field));
        let [x, y] = self.position(code, offset);
        x.mul_add(along_x, y.mul_add(along_y, origin))
    }

    /// The depth at an offset from the pixel's centre.
    pub fn depth<'c>(&self, code: &'c ExprBuilder, offset: Option<[Expr<'c>; 2]>) -> Expr<'c> {
        let depth = self.gradient(code, DEPTH, offset);
        let bias = || self.field(code, Type::F32, offset_of!(PrimitiveSetup, planes.depth_bias));
        self.clamp_depth(if self.interpolator.has_depth_bias { depth + bias() } else { depth })
    }

    fn point_coord<'c>(&self, code: &'c ExprBuilder, axis: usize, offset: Option<[Expr<'c>; 2]>) -> Expr<'c> {
        let [origin, step] =
            [offset_of!(PrimitiveSetup, point_coord) + 4 * axis, offset_of!(PrimitiveSetup, point_step)]
                .map(|field| self.field(code, Type::F32, field));
        self.position(code, offset)[axis].mul_add(step, origin)
    }

    /// The fraction of the pixel that a smooth (antialiased) line covers.
    pub fn line_coverage<'c>(&self, code: &'c ExprBuilder) -> Expr<'c> {
        let [across, along] = [0, 1].map(|axis| {
            let distance = gradient(offset_of!(PrimitiveSetup, line_distance) + axis * size_of::<super::Gradient>(), 4);
            let radius = self.field(code, Type::F32, offset_of!(PrimitiveSetup, line_radius) + 4 * axis);
            (radius - self.gradient(code, distance, None).abs()).clamp(0.0, 1.0)
        });
        across * along
    }

    pub fn clamp_depth<'c>(&self, depth: Expr<'c>) -> Expr<'c> {
        let [min, max] =
            [0, 4].map(|at| self.field(depth.code, Type::F32, offset_of!(PrimitiveSetup, depth_range) + at));
        depth.clamp(min, max)
    }

    /// The barycentric weights of the second and the third vertex.
    fn weights<'c>(
        &self,
        code: &'c ExprBuilder,
        interpolation: Interpolation,
        offset: Option<[Expr<'c>; 2]>,
    ) -> [Expr<'c>; 2] {
        [0, 1].map(|at| {
            let over_w = self.gradient(code, WEIGHTS[at], offset);
            over_w
                * match interpolation {
                    Interpolation::Linear => self.field(code, Type::F32, offset_of!(PrimitiveSetup, w) + 4 * at),
                    _ => self.gradient(code, INVERSE_W, offset).recip(),
                }
        })
    }

    /// The weights of the three vertices, in the order in which they were assembled.
    fn barycentrics<'c>(
        &self,
        code: &'c ExprBuilder,
        interpolation: Interpolation,
        offset: Option<[Expr<'c>; 2]>,
    ) -> [Expr<'c>; 3] {
        let [second, third] = self.weights(code, interpolation, offset);
        let is_swapped = self.field(code, Type::I32, 4 * self.interpolator.inputs.vertex_order_start()).ne(0);
        [1.0 - second - third, is_swapped.select(third, second), is_swapped.select(second, third)]
    }

    /// Interpolates the input that the immediate `imm` names, or takes it from the provoking vertex if it is flat.
    fn interpolate<'c>(&self, code: &'c ExprBuilder, imm: u64, offset: Option<[Expr<'c>; 2]>) -> Expr<'c> {
        let (slot, interpolation) = Slot::decode(imm);
        if slot.port == Port::BaryCoord {
            return self.barycentrics(code, interpolation, offset)[usize::from(slot.index).min(2)];
        }
        let Some(word) = self.interpolator.linkage.word_of(slot) else { return self.constant(code, imm, offset) };
        let inputs @ InputLayout { interpolated, flat, per_vertex, .. } = self.interpolator.inputs;
        if let Some(vertex) = interpolation.vertex() {
            let at = per_vertex.iter().position(|&it| it == word).expect("the layout has every input");
            return self.field(code, Type::I32, 4 * (inputs.vertex_order_start() + 1 + 3 * at + vertex));
        }
        let input = |ty, row: usize, at: usize| {
            self.field(code, ty, size_of::<PrimitiveSetup>() + 4 * (row * interpolated.len() + at))
        };
        if interpolation == Interpolation::Flat {
            return input(Type::I32, 3, flat.iter().position(|&it| it == word).expect("the layout has every input"));
        }
        let [first, to_second, to_third] = [0, 1, 2].map(|row| input(Type::F32, row, word - interpolated.start));
        let [second_weight, third_weight] = self.weights(code, interpolation, offset);
        third_weight.mul_add(to_third, second_weight.mul_add(to_second, first))
    }

    /// An input that the vertices do not hold. A constant is interpolated like any other value, so that it gives the
    /// same bits as if it were stored.
    fn constant<'c>(&self, code: &'c ExprBuilder, imm: u64, offset: Option<[Expr<'c>; 2]>) -> Expr<'c> {
        let (slot, interpolation) = Slot::decode(imm);
        match self.interpolator.linkage.constant_of(slot) {
            Some(bits) if interpolation.is_interpolated() => {
                let [second, third] = self.weights(code, interpolation, offset);
                third.mul_add(0.0, second.mul_add(0.0, f32::from_bits(bits)))
            }
            bits => code.literal(bits.unwrap_or(0)),
        }
    }

    /// The offset for centroid interpolation: the centre of a fully covered or uncovered pixel, else its first covered
    /// sample.
    fn centroid_offset<'c>(&self, code: &'c ExprBuilder) -> [Expr<'c>; 2] {
        self.shading_offset(code).unwrap_or_else(|| {
            let (coverage, samples) = (code.wrap(self.coverage), self.interpolator.samples.len());
            let is_partial = coverage.ne(0) & coverage.ne((1u32 << samples) - 1) & (samples > 1);
            sample_offset(self.interpolator.samples, coverage.unary(Op::Ctz, Type::I32))
                .map(|offset| is_partial.select(offset, 0.0))
        })
    }

    /// Generates the value of an `input`, `interpolate` or `sample_offset` instruction. The caller casts its bits.
    pub fn read<'c>(&self, code: &'c ExprBuilder, op: Op, imm: u64, args: &[Value]) -> Expr<'c> {
        match op {
            Op::SampleOffset => {
                return sample_offset(self.interpolator.samples, code.wrap(args[0]))[usize::from(imm != 0)];
            }
            Op::Interpolate => return self.interpolate(code, imm, Some([0, 1].map(|axis| code.wrap(args[axis])))),
            _ => {}
        }
        let (Slot { port, index }, offset) = (Slot::decode(imm).0, self.shading_offset(code));
        let axis = usize::from(index & 1);
        let in_pixel = || offset.map_or(code.literal(0.5), |offset| offset[axis] + 0.5);
        match (port, index) {
            (Port::FragCoord, 0 | 1) => {
                let tile = argument(code, Type::F32, offset_of!(FragmentArguments, tile_origin) + 4 * axis);
                code.wrap(self.pixel[axis]) + (tile + in_pixel())
            }
            (Port::FragCoord, 2) => self.depth(code, offset),
            (Port::FragCoord, _) => self.gradient(code, INVERSE_W, offset),
            (Port::PointCoord, _) => self.point_coord(code, axis, offset),
            (Port::FrontFacing, _) => self.field(code, Type::I32, offset_of!(PrimitiveSetup, is_front)),
            (Port::PrimitiveId, _) => self.field(code, Type::I32, offset_of!(PrimitiveSetup, planes.id)),
            (Port::ViewIndex, _) => argument(code, Type::I32, offset_of!(FragmentArguments, view_index)),
            (Port::AttachmentLayer, _) => argument(code, Type::I32, offset_of!(FragmentArguments, layer)),
            (Port::SampleId, _) => self.sample.map_or(code.literal(0), |sample| code.wrap(sample)),
            (Port::SamplePosition, _) => in_pixel(),
            (Port::SampleMask, 0) => code.wrap(self.coverage),
            (Port::CentroidOffset, _) => self.centroid_offset(code)[axis],
            _ => self.interpolate(code, imm, offset),
        }
    }
}
