//! Generates the code of image instructions, after the "Image Operations" chapters of the Vulkan specification.
//!
//! Every choice that a state makes is written as a select or a branch on its words. Where those are constants the
//! builder folds the choice away, and nothing else tells a variant from the general path.

mod codec;
mod cube;
mod descriptor;
mod filter;
mod footprint;
mod sample;
mod texels;

pub(super) use descriptor::Descriptor;
pub(crate) use {codec::Codec, filter::average};
pub(super) use {filter::Filtering, sample::Lookup, texels::Texels};

use super::state::{Field, Word};
use super::{Format, StaticState};
use crate::ir::{Builder, Code, Dimension, Expr, ImageAccess, ImageOp, ImageOperand, Mode, Value, Values};
use smallvec::{SmallVec, smallvec};

type Exprs<'c> = SmallVec<[Expr<'c>; 4]>;

/// Builds an image instruction and gives its results. `known` gives the static words behind a handle.
pub(crate) fn instruction(
    b: &mut Builder,
    access: ImageAccess,
    args: &[Value],
    known: &dyn Fn(u32) -> Option<StaticState>,
) -> Values {
    Code::with(b, |code| {
        let args: Vec<_> = args.iter().map(|&arg| code.wrap(arg)).collect();
        results(access, &args, known).iter().map(|result| result.value).collect()
    })
}

fn results<'c>(access: ImageAccess, args: &[Expr<'c>], known: &dyn Fn(u32) -> Option<StaticState>) -> Exprs<'c> {
    let group = |operand| access.group(args, operand);
    let single = |operand| group(operand).first().copied();
    let descriptor = |operand| Descriptor::new(group(operand)[0], group(operand)[0].constant().and_then(known));
    let view = descriptor(ImageOperand::Image);
    let is_storage = matches!(access.op, ImageOp::Read | ImageOp::Write);
    let texels = Texels::new(view, if is_storage { Mode::Image } else { Mode::Texture }, access.volatile);
    let (coordinates, offset) = (group(ImageOperand::Coordinates), group(ImageOperand::Offset));
    let lod = single(ImageOperand::Lod);

    let place = |texels: &Texels<'c>| {
        let mut moved = Exprs::from_slice(coordinates);
        moved.iter_mut().zip(offset).for_each(|(coordinate, &offset)| *coordinate = *coordinate + offset);
        texels.locate(&moved, access.dimension.axes(), lod, single(ImageOperand::Sample))
    };
    let filtering = || {
        let (sampler, reference) = (descriptor(ImageOperand::Sampler), single(ImageOperand::Reference));
        Filtering { texels, sampler, ty: access.texel, reference }
    };
    let (gradients, min_lod) = (group(ImageOperand::Gradients), single(ImageOperand::MinLod));
    let bias = single(ImageOperand::Bias);
    let lookup = Lookup { dimension: access.dimension, coordinates, lod, gradients, bias, min_lod, offset };
    match access.op {
        ImageOp::Read => expecting(access.format, texels, |texels| texels.load(place(texels), access.texel)).into(),
        ImageOp::Fetch => texels.codec.swizzle(&view, texels.load(place(&texels), access.texel)).into(),
        ImageOp::Write => {
            expecting(access.format, texels, |texels| {
                texels.store(place(texels), std::array::from_fn(|at| group(ImageOperand::Texel)[at]));
                []
            });
            smallvec![]
        }
        ImageOp::Locate => {
            // An atomic that is wider than the view's texels would reach their neighbours, so it is dropped.
            let (place, width) = (place(&texels), access.format.map_or(4, |format| format.info().block_bytes));
            let fits = (texels.codec.bytes & (width - 1)).eq(0);
            smallvec![(place.exists & fits).select(place.offset, u32::MAX), view.texels()]
        }
        ImageOp::Sample => filtering().sample(lookup).into(),
        ImageOp::Gather => {
            filtering().gather_component(lookup, group(ImageOperand::Offsets), group(ImageOperand::Component)[0]).into()
        }
        ImageOp::Lod => Exprs::from_slice(&filtering().query_lod(lookup)),
        ImageOp::Size => size(&view, access, lod),
        ImageOp::Levels => smallvec![view.word(Word::Levels)],
        ImageOp::Samples => smallvec![view.field(Field::SAMPLES)],
        ImageOp::Format => smallvec![view.field(Field::FORMAT)],
    }
}

/// Generates an access in the view's format. Where that is known only at run time, the `declared` format gets a
/// specialised copy of the access, since the view nearly always has it.
fn expecting<'c, const N: usize>(
    declared: Option<Format>,
    texels: Texels<'c>,
    access: impl Fn(&Texels<'c>) -> [Expr<'c>; N],
) -> [Expr<'c>; N] {
    let Some(format) = declared else { return access(&texels) };
    let is_declared = texels.view.field(Field::FORMAT).eq(u32::from(format.id()));
    is_declared.branch(|| access(&texels.with_format(format)), || access(&texels))
}

fn size<'c>(view: &Descriptor<'c>, access: ImageAccess, level: Option<Expr<'c>>) -> Exprs<'c> {
    let (axes, level) = (access.dimension.axes(), level.unwrap_or(view.code.literal(0)));
    let extent = view.surface(level, axes).extent;
    let layers = if access.dimension == Dimension::Cube { extent[2] / sample::CUBE_FACES } else { extent[2] };
    let exists = level.eq(0) | level.unsigned_lt(view.word(Word::Levels));
    extent[..axes].iter().copied().chain(access.arrayed.then_some(layers)).map(|size| exists.select(size, 0)).collect()
}
