//! Generates the code of image instructions, following the "Image Operations" chapters of the Vulkan specification.
//!
//! Everything that depends on the view or the sampler is written as a select or a branch on the descriptor's words. In
//! a variant those words are constants, and the builder folds the choice away. That is the only difference between a
//! variant and the general path.

mod codec;
mod cube;
mod descriptor;
mod filter;
mod fixed_point;
mod footprint;
mod paging;
mod pairs;
mod request_words;
mod resolve;
mod sample;
mod texels;
mod ycbcr;

pub(super) use descriptor::DescriptorWords;
pub use resolve::ResolveMode;
pub(crate) use {codec::Codec, request_words::RequestWords, resolve::resolve_words};
pub(super) use {filter::Filtering, resolve::average, sample::SampleOperands, texels::TexelAccess};

use super::state::{BitField, Word};
use super::{DescriptorState, Format, Reduction, SamplerWords, StaticState};
use crate::ir::{Builder, Dimension, Expr, ExprBuilder, ImageAccess, ImageOp, ImageOperand, Mode, Value, Values};
use smallvec::{SmallVec, smallvec};

type Exprs<'c> = SmallVec<[Expr<'c>; 4]>;

/// What is known of an instruction's descriptors when its code is generated.
#[derive(Clone, Copy)]
pub(crate) struct KnownDescriptors {
    /// The states of its image and its sampler.
    pub states: [Option<StaticState>; 2],
    /// A sampler that is part of the shader.
    pub embedded_sampler: Option<SamplerWords>,
}

/// Generates an image instruction and returns its results.
pub(crate) fn instruction(
    b: &mut Builder,
    scratch: RequestWords,
    access: ImageAccess,
    args: &[Value],
    known: KnownDescriptors,
) -> Values {
    ExprBuilder::with(b, |code| {
        let args: Vec<_> = args.iter().map(|&arg| code.wrap(arg)).collect();
        results(scratch, access, &args, known).iter().map(|result| result.value).collect()
    })
}

fn results<'c>(scratch: RequestWords, access: ImageAccess, args: &[Expr<'c>], known: KnownDescriptors) -> Exprs<'c> {
    let group = |operand| access.group(args, operand);
    let single = |operand| group(operand).first().copied();
    let view = DescriptorWords::new(group(ImageOperand::Image)[0], known.states[0]);
    let is_storage = matches!(access.op, ImageOp::Read | ImageOp::Write);
    let texels = TexelAccess::new(view, if is_storage { Mode::Image } else { Mode::Texture }, access.volatile, scratch);
    let texels = if access.residency { texels.of_residency() } else { texels };
    let (coordinates, offset) = (group(ImageOperand::Coordinates), group(ImageOperand::Offset));
    let lod = single(ImageOperand::Lod);

    let address = |texels: &TexelAccess<'c>| {
        let mut moved = Exprs::from_slice(coordinates);
        moved.iter_mut().zip(offset).for_each(|(coordinate, &offset)| *coordinate = *coordinate + offset);
        texels.locate(&moved, access.dimension.axes(), lod, single(ImageOperand::Sample))
    };
    let filtering = || {
        let mut sampler = match &known.embedded_sampler {
            Some(words) => DescriptorWords::constant(view.code, &DescriptorState::of_sampler(words)),
            None => DescriptorWords::new(group(ImageOperand::Sampler)[0], known.states[1]),
        };
        if access.residency {
            sampler = sampler.without_border().with_field(BitField::REDUCTION, Reduction::Max as u32);
        }
        Filtering { texels, sampler, ty: access.texel, reference: single(ImageOperand::Reference) }
    };
    let (gradients, min_lod) = (group(ImageOperand::Gradients), single(ImageOperand::MinLod));
    let bias = single(ImageOperand::Bias);
    let operands = SampleOperands { dimension: access.dimension, coordinates, lod, gradients, bias, min_lod, offset };
    match access.op {
        ImageOp::Read => {
            with_declared_format(access.format, texels, |texels| texels.load(address(texels), access.texel)).into()
        }
        ImageOp::Fetch => {
            let mut address = address(&texels);
            address.exists = address.exists & !view.hides_level(lod.unwrap_or(view.code.literal(0)));
            texels.codec.swizzle(&texels.view, texels.load(address, access.texel)).into()
        }
        ImageOp::Write => {
            with_declared_format(access.format, texels, |texels| {
                texels.store(address(texels), std::array::from_fn(|at| group(ImageOperand::Texel)[at]));
                []
            });
            smallvec![]
        }
        ImageOp::Locate => {
            // An atomic that is wider than the view's texels would reach their neighbours, so it is dropped.
            let (address, width) = (address(&texels), access.format.map_or(4, |format| format.info().block_bytes));
            let fits = (texels.codec.bytes & (width - 1)).eq(0);
            smallvec![(address.exists & fits).select(address.offset, u32::MAX), view.texels()]
        }
        ImageOp::Sample => filtering().sample_and_convert(operands).into(),
        ImageOp::Gather => filtering()
            .gather_component(operands, group(ImageOperand::Offsets), group(ImageOperand::Component)[0])
            .into(),
        ImageOp::Lod => Exprs::from_slice(&filtering().query_lod(operands)),
        ImageOp::Size => size(&view, access, lod),
        ImageOp::Levels => smallvec![view.word(Word::Levels)],
        ImageOp::Samples => smallvec![view.field(BitField::SAMPLES)],
        ImageOp::Format => smallvec![view.field(BitField::FORMAT)],
    }
}

/// Generates an access in the view's format. Where that is known only at run time, the `declared` format gets a
/// specialised copy of the access, since the view nearly always has it.
fn with_declared_format<'c, const N: usize>(
    declared: Option<Format>,
    texels: TexelAccess<'c>,
    access: impl Fn(&TexelAccess<'c>) -> [Expr<'c>; N],
) -> [Expr<'c>; N] {
    let Some(format) = declared else { return access(&texels) };
    let is_declared = texels.view.field(BitField::FORMAT).eq(u32::from(format.id())) & !texels.view.is_tiled();
    is_declared.branch(|| access(&texels.with_format(format)), || access(&texels))
}

fn size<'c>(view: &DescriptorWords<'c>, access: ImageAccess, level: Option<Expr<'c>>) -> Exprs<'c> {
    let (axes, level) = (access.dimension.axes(), level.unwrap_or(view.code.literal(0)));
    let extent = view.level_layout(level, axes).extent;
    let layers = if access.dimension == Dimension::Cube { extent[2] / sample::CUBE_FACES } else { extent[2] };
    let exists = level.eq(0) | level.unsigned_lt(view.word(Word::Levels));
    extent[..axes].iter().copied().chain(access.arrayed.then_some(layers)).map(|size| exists.select(size, 0)).collect()
}
