//! Clear colours, blits and resolves for transfer commands, built from the same generators as image instructions.

use super::generate::{DescriptorWords, Filtering, RequestWords, SampleOperands, TexelAccess, average, resolve_words};
use super::state::BitField;
use super::{AddressMode, ColorEncoder, DescriptorState, Filter, Format, ResolveMode, Sampler, StaticState};
use crate::ir::{Access, Builder, Dimension, Expr, ExprBuilder, Mode, Op, OptLevel, Shader, Stage, SystemValue, Type};
use crate::{Options, PassManager};
use std::array::from_fn;

/// Encodes a clear colour as a texel, in the first `block_bytes` of the result.
///
/// `color` holds the bits of four floats or four integers, as `VkClearColorValue` does; depth or stencil goes first.
/// For 64-bit channels it holds just red and green, which are copied. The format must not be compressed or have two
/// planes.
pub fn encode_color(format: Format, color: [u32; 4]) -> [u8; 32] {
    let mut bytes = [0; 32];
    bytes[..16].copy_from_slice(ColorEncoder::new(format).encode(color).map(u32::to_le_bytes).as_flattened());
    bytes
}

/// A compute shader that carries out a transfer command.
///
/// It reads one view and writes another. Both are of one level and one plane, have a format that
/// [`Format::is_convertible`], and need no sampler. Their formats may differ, but are both floats to a shader, or both
/// unsigned, or both signed. Layers count as the third axis, so one dispatch covers them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TransferShader {
    /// Scales, mirrors and converts.
    Blit {
        /// The filter.
        filter: Filter,
        /// Whether the source is a 3D image, so that the filter also works along the third axis.
        is_volume: bool,
    },
    /// Averages the samples of each texel. For integer formats it takes sample zero.
    Resolve,
    /// Resolves a plane of depth or stencil, which both views give as unsigned integers of its size.
    ResolveDepthStencil {
        /// The plane's own format.
        format: Format,
        /// How its samples are combined.
        mode: ResolveMode,
    },
}

impl TransferShader {
    /// Generates the shader, in the form that [`crate::lower`] gives. Both arrays describe the source and then the
    /// destination. A [`BlitRegion`] says how to dispatch it.
    pub fn shader(self, handles: [u32; 2], static_state: [StaticState; 2]) -> Shader {
        let mut b = Builder::new(OptLevel::Simplify, 0);
        ExprBuilder::with(&mut b, |code| {
            let view = |at: usize| DescriptorWords::new(code.literal(handles[at]), Some(static_state[at]));
            self.generate(
                code,
                TexelAccess::new(view(0), Mode::Texture, false, RequestWords::FIRST),
                TexelAccess::new(view(1), Mode::Image, false, RequestWords::FIRST),
            );
        });
        b.emit(Op::Return, Type::Void, &[], 0);
        let functions = vec![b.finish()];
        let mut shader =
            Shader { workgroup_size: WORKGROUP_SIZE, functions, ..Shader::new("transfer", Stage::Compute, 8) };
        PassManager::new(&Options::default()).finish_kernel(&mut shader, OptLevel::Simplify);
        RequestWords::FIRST.reserve(&mut shader);
        shader
    }

    fn generate<'c>(self, code: &'c ExprBuilder, source: TexelAccess<'c>, target: TexelAccess<'c>) {
        let pushed = |word: usize| code.read(Access::new(Mode::PushConstant, Type::I32), 0, 4 * word as u32);
        let [from, to]: [[[Expr; 3]; 2]; 2] =
            from_fn(|side| from_fn(|corner| from_fn(|axis| pushed(6 * side + 3 * corner + axis))));
        let id = invocation_id(code);
        let position: [Expr; 3] = from_fn(|axis| to[0][axis].min(to[1][axis]) + id[axis]);
        let is_inside = |axis: usize| position[axis].lt(to[0][axis].max(to[1][axis]));
        let is_integer = source.codec.is_integer().constant() == Some(1);
        let ty = if is_integer { Type::I32 } else { Type::F32 };
        (is_inside(0) & is_inside(1)).when([], || {
            let samples = || load_samples(source, from_fn(|axis| from[0][axis] + id[axis]), ty);
            let texel = match self {
                Self::Blit { filter, is_volume } => {
                    let centre = from_fn(|axis| {
                        let [source, target] = [from, to].map(|ends| (ends[1][axis] - ends[0][axis]).to_float());
                        let along = (position[axis] - to[0][axis]).to_float() + 0.5;
                        along.mul_add(source / target, from[0][axis].to_float())
                    });
                    blit(source, centre, filter, is_volume, ty)
                }
                Self::Resolve if is_integer => samples()[0],
                Self::Resolve => average(samples()),
                Self::ResolveDepthStencil { format, mode } => resolve_words(format, mode, &samples()),
            };
            target.store(target.locate(&position, 3, None, None), texel);
            []
        });
    }
}

fn invocation_id(code: &ExprBuilder) -> [Expr<'_>; 3] {
    use SystemValue::{LocalIndex, WorkgroupIdX, WorkgroupIdY, WorkgroupIdZ};
    let [index, x, y, z] = [LocalIndex, WorkgroupIdX, WorkgroupIdY, WorkgroupIdZ].map(|which| code.system(which));
    let [width, height, _] = WORKGROUP_SIZE;
    [x * width + (index & (width - 1)), y * height + index / width, z]
}

fn blit<'c>(
    source: TexelAccess<'c>,
    [x, y, z]: [Expr<'c>; 3],
    filter: Filter,
    is_volume: bool,
    ty: Type,
) -> [Expr<'c>; 4] {
    let mut state = DescriptorState::default();
    let address = [AddressMode::ClampToEdge; 3];
    state.set_sampler(&Sampler {
        mag_filter: filter,
        min_filter: filter,
        address,
        unnormalized: true,
        ..Sampler::default()
    });
    let (dimension, z) = if is_volume { (Dimension::Three, z) } else { (Dimension::Two, z.floor()) };
    let operands = SampleOperands {
        dimension,
        coordinates: &[x, y, z],
        lod: None,
        gradients: &[],
        bias: None,
        min_lod: None,
        offset: &[],
    };
    Filtering { texels: source, sampler: DescriptorWords::constant(x.code, &state), ty, reference: None }
        .sample(operands)
}

fn load_samples<'c>(source: TexelAccess<'c>, position: [Expr<'c>; 3], ty: Type) -> Vec<[Expr<'c>; 4]> {
    let load = |sample: u32| source.load(source.locate(&position, 3, None, Some(source.view.code.literal(sample))), ty);
    (0..source.view.field(BitField::SAMPLES).constant().unwrap_or(1).max(1)).map(load).collect()
}

const WORKGROUP_SIZE: [u32; 3] = [32, 8, 1];

/// Two boxes of texels, each given by opposite corners as in `VkImageBlit`. Those of a resolve have the same size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlitRegion {
    /// The box that is read.
    pub source: [[i32; 3]; 2],
    /// The box that is written.
    pub target: [[i32; 3]; 2],
}

impl BlitRegion {
    /// The size of the dispatch.
    pub fn workgroups(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.target[0][axis].abs_diff(self.target[1][axis]).div_ceil(WORKGROUP_SIZE[axis]))
    }

    /// The first bytes of the push constants.
    pub fn push_constants(&self) -> Vec<u8> {
        [self.source, self.target].as_flattened().as_flattened().iter().flat_map(|at| at.to_le_bytes()).collect()
    }
}
