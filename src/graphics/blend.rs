//! Generates the colour output of a fragment kernel: blending, logic operations and write masks.

use super::stage::argument;
use super::vertex::shader_type;
use super::work_list::WavePixels;
use super::{AdvancedBlend, Blend, BlendEquation, BlendFactor, BlendOp, FragmentArguments, LogicOp, TileLayout, srgb};
use crate::image::{Codec, Format, Numeric};
use crate::ir::{Expr, Type};
use std::array::from_fn;
use std::mem::offset_of;

pub(super) type Color<'c> = [Expr<'c>; 4];
pub(super) const ALPHA: usize = 3;

/// How one attachment is written.
#[derive(Clone, Copy)]
pub(super) struct ColorWrite {
    pub attachment: usize,
    /// The location of the shader's output.
    pub location: usize,
    pub format: Format,
    pub blend: Blend,
    pub logic_op: Option<LogicOp>,
}

impl ColorWrite {
    /// The 32-bit words of a texel, each of which has a sheet of the tile.
    pub fn sheets(&self) -> u32 {
        TileLayout::sheets_of(self.format)
    }

    fn may_blend(&self) -> bool {
        self.logic_op.is_none() && !self.format.info().numeric.is_integer()
    }

    /// The blend equations, if they apply to the format.
    fn equations(&self) -> Option<[BlendEquation; 2]> {
        self.blend.equations.filter(|_| self.may_blend())
    }

    /// The advanced blend operation, if it applies to the format.
    fn advanced(&self) -> Option<AdvancedBlend> {
        self.blend.advanced.filter(|_| self.may_blend())
    }

    /// The logic operation, if it applies to the format.
    fn logic_op(&self) -> Option<LogicOp> {
        use Numeric::*;
        self.logic_op.filter(|_| matches!(self.format.info().numeric, Unorm | Snorm | Uint | Sint))
    }

    /// The bits of the destination that the write mask leaves unchanged.
    fn preserved_bits(&self) -> u128 {
        let kept = (0..4).filter(|at| self.blend.write_mask >> at & 1 == 0).map(|at| self.format.info().channels[at]);
        kept.fold(0, |bits, channel| bits | ((1 << channel.bits) - 1) << channel.offset)
    }

    /// Whether the new texel depends on the old.
    pub fn reads_destination(&self) -> bool {
        self.equations().is_some()
            || self.advanced().is_some()
            || self.logic_op().is_some()
            || self.preserved_bits() != 0
    }

    /// The components that are sRGB, with the offset of each one's byte in the texel's only word.
    fn srgb_bytes(&self) -> impl Iterator<Item = (usize, u32)> + use<> {
        let info = self.format.info();
        let present = (0..ALPHA).filter(|&at| info.numeric == Numeric::Srgb && info.channels[at].bits != 0);
        present.map(|at| (at, info.channels[at].offset.into()))
    }

    /// The destination colour of blending.
    fn decode<'c>(&self, codec: &Codec<'c>, texel: [Expr<'c>; 4]) -> Color<'c> {
        let mut color = codec.complete(codec.decode(texel, Type::F32));
        self.srgb_bytes().for_each(|(at, offset)| color[at] = srgb::decode(texel[0] >> offset & 0xff));
        color
    }

    /// The texel of a blended colour.
    fn encode<'c>(&self, codec: &Codec<'c>, color: Color<'c>) -> [Expr<'c>; 4] {
        let mut linear_channels = color;
        self.srgb_bytes().for_each(|(at, _)| linear_channels[at] = color[at].like(0.0));
        let mut texel = codec.encode(linear_channels);
        self.srgb_bytes().for_each(|(at, offset)| texel[0] = texel[0] | srgb::encode(color[at]) << offset);
        texel
    }

    /// Writes one sample in the lanes that `passed`. `sources` are the shader's two colours for dual-source blending.
    pub fn apply<'c>(&self, pixels: WavePixels, passed: Expr<'c>, sources: [Color<'c>; 2]) {
        let (code, info) = (passed.code, self.format.info());
        let codec = Codec::of(code, self.format);
        let old = if self.reads_destination() { pixels.read(code, self.attachment, self.sheets()) } else { Vec::new() };
        let old = from_fn(|word| old.get(word).copied().unwrap_or(code.literal(0)));
        let sources = sources.map(|color| color.map(|bits| bits.bitcast(shader_type(info.numeric))));
        let new = match (self.advanced(), self.equations()) {
            (None, None) => codec.encode(sources[0]),
            (Some(advanced), _) => {
                let source = sources[0].map(|value| codec.saturate(value));
                let step = |at: usize| match (info.numeric, info.channels[at].bits) {
                    (Numeric::Unorm, bits @ 1..) => 1.0 / ((1u32 << bits) - 1) as f32,
                    _ => 0.0,
                };
                self.encode(&codec, advanced.apply(source, self.decode(&codec, old), from_fn(step)))
            }
            (None, Some(equations)) => {
                let constant =
                    from_fn(|at| argument(code, Type::F32, offset_of!(FragmentArguments, blend_constants) + 4 * at));
                let [source, second, constant] =
                    [sources[0], sources[1], constant].map(|color| color.map(|value| codec.saturate(value)));
                let (destination, is_snorm) = (self.decode(&codec, old), info.numeric == Numeric::Snorm);
                let terms = BlendInputs { source, second, constant, destination, is_snorm };
                self.encode(&codec, from_fn(|at| terms.blend(equations[usize::from(at == ALPHA)], at)))
            }
        };
        let merge = |(word, (new, old)): (u32, (Expr<'c>, Expr<'c>))| {
            let kept = (self.preserved_bits() >> (32 * word)) as u32;
            self.logic_op().map_or(new, |op| apply_logic_op(op, new, old)) & !kept | old & kept
        };
        let texel: Vec<_> = (0..self.sheets()).zip(new.into_iter().zip(old)).map(merge).collect();
        pixels.write(self.attachment, &texel, passed);
    }
}

/// The four colours that blend factors are taken from. `second` is the second source of dual-source blending.
struct BlendInputs<'c> {
    source: Color<'c>,
    second: Color<'c>,
    constant: Color<'c>,
    destination: Color<'c>,
    is_snorm: bool,
}

impl<'c> BlendInputs<'c> {
    /// Applies the blend equation to component `at`.
    fn blend(&self, equation: BlendEquation, at: usize) -> Expr<'c> {
        let (source, destination) = (self.source[at], self.destination[at]);
        let terms = [(source, equation.source), (destination, equation.destination)];
        let ([first, second], subtracts) = match equation.op {
            BlendOp::Min => return source.min(destination),
            BlendOp::Max => return source.max(destination),
            BlendOp::Add => (terms, false),
            BlendOp::Subtract => (terms, true),
            BlendOp::ReverseSubtract => ([terms[1], terms[0]], true),
        };
        let first = match first {
            (_, BlendFactor::Zero) => source.code.literal(0.0),
            (value, BlendFactor::One) => value,
            (value, factor) => value * self.factor(factor, at),
        };
        match (if subtracts { -second.0 } else { second.0 }, second.1) {
            (_, BlendFactor::Zero) => first,
            (value, factor) => value.mul_add(self.factor(factor, at), first),
        }
    }

    fn factor(&self, factor: BlendFactor, at: usize) -> Expr<'c> {
        use BlendFactor::*;
        let one = self.source[at].code.literal(1.0);
        match factor {
            Zero => one.code.literal(0.0),
            One => one,
            SrcColor => self.source[at],
            DstColor => self.destination[at],
            ConstantColor => self.constant[at],
            Src1Color => self.second[at],
            SrcAlpha => self.source[ALPHA],
            DstAlpha => self.destination[ALPHA],
            ConstantAlpha => self.constant[ALPHA],
            Src1Alpha => self.second[ALPHA],
            SrcAlphaSaturate if at == ALPHA => one,
            SrcAlphaSaturate => self.source[ALPHA].min(one - self.destination[ALPHA]),
            // Each remaining factor is `OneMinusX`, which Vulkan numbers directly after `X`.
            _ => {
                let complement = one - self.factor(BlendFactor::ALL[factor as usize - 1], at);
                // With SNORM, one minus a value can exceed 1, and Vulkan clamps factors to the format's range.
                if self.is_snorm { complement.min(one) } else { complement }
            }
        }
    }
}

/// Applies a logic operation. The four bits of a `VkLogicOp`'s number are its truth table.
fn apply_logic_op<'c>(op: LogicOp, source: Expr<'c>, destination: Expr<'c>) -> Expr<'c> {
    let cases = [source & destination, source & !destination, !source & destination, !source & !destination];
    let true_cases = (0..4).filter(|case| op as u32 >> case & 1 != 0);
    true_cases.fold(source.code.literal(0), |bits, case| bits | cases[case])
}
