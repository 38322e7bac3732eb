//! Generates the conversion between a texel's bits and its channel values. The format may be a constant, which folds to
//! specialised code, or be read from the descriptor at run time.

use super::descriptor::DescriptorWords;
use crate::image::state::BitField;
use crate::image::{DescriptorState, Format, Numeric, Swizzle};
use crate::ir::{Expr, ExprBuilder, Op, Type};
use crate::math::ROUNDER;
use std::array::from_fn;

/// Red, green, blue and alpha.
pub type Texel<'c> = [Expr<'c>; 4];
/// A texel as it lies in memory, padded with zeros.
pub type RawTexel<'c> = [Expr<'c>; 4];

const ALPHA: usize = 3;
const F32_FRACTION_BITS: u32 = 23;
const F32_BIAS: u32 = 127;
/// The biased shared exponent of `E5B9G9R9` at which a mantissa's unit is one.
const SHARED_BIAS: u32 = 15 + SHARED_MANTISSA_BITS;
const SHARED_MANTISSA_BITS: u32 = 9;

/// The position and width of a channel, as values of the generated code.
#[derive(Clone, Copy)]
struct ChannelExprs<'c> {
    offset: Expr<'c>,
    bits: Expr<'c>,
    is_signed: Expr<'c>,
}

impl<'c> ChannelExprs<'c> {
    /// 32 minus the channel's width.
    fn spare_bits(self) -> Expr<'c> {
        -self.bits + 32
    }

    fn mask(self) -> Expr<'c> {
        self.bits.code.literal(u32::MAX) >> self.spare_bits()
    }

    /// The maximum integer that the channel can hold.
    fn max_value(self) -> Expr<'c> {
        self.mask() >> self.is_signed.select(1, 0)
    }

    /// The nearest integer that the channel can hold.
    fn saturate(self, value: Expr<'c>) -> Expr<'c> {
        let max_value = self.max_value();
        self.bits
            .eq(32)
            .select(value, self.is_signed.select(value.clamp(!max_value, max_value), value.unsigned_min(max_value)))
    }

    fn extract(self, words: RawTexel<'c>) -> Expr<'c> {
        let (word, shift) = ((self.offset >> 5).pick(&words), self.offset & 31);
        let signed = (word << (self.spare_bits() - shift)).signed_shr(self.spare_bits());
        self.is_signed.select(signed, (word >> shift) & self.mask())
    }

    fn insert(self, words: RawTexel<'c>, value: Expr<'c>) -> RawTexel<'c> {
        let placed = self.bits.eq(0).select(0, (value & self.mask()) << (self.offset & 31));
        from_fn(|at| words[at] | (self.offset >> 5).eq(at as u32).select(placed, 0))
    }
}

/// Encodes and decodes the texels of one format.
#[derive(Clone, Copy)]
pub struct Codec<'c> {
    pub bytes: Expr<'c>,
    numeric: Expr<'c>,
    channels: [ChannelExprs<'c>; 4],
}

impl<'c> Codec<'c> {
    pub fn new(view: &DescriptorWords<'c>) -> Self {
        let numeric = view.field(BitField::NUMERIC);
        let is_signed = is_among(numeric, &[Numeric::Snorm, Numeric::Sscaled, Numeric::Sint]);
        let channels = from_fn(|at| ChannelExprs {
            offset: view.field(BitField::channel_offset(at)),
            bits: view.field(BitField::channel_bits(at)),
            is_signed,
        });
        Self { bytes: view.field(BitField::TEXEL_BYTES), numeric, channels }
    }

    /// The codec of a format that is known while generating.
    pub fn of(code: &'c ExprBuilder, format: Format) -> Self {
        Self::new(&DescriptorWords::constant(code, &DescriptorState::default()).with_format(format))
    }

    pub fn is(&self, kinds: &[Numeric]) -> Expr<'c> {
        is_among(self.numeric, kinds)
    }

    pub fn is_integer(&self) -> Expr<'c> {
        self.is(&[Numeric::Uint, Numeric::Sint])
    }

    /// Whether the format is known while generating, so that decoding is short.
    pub fn is_static(&self) -> bool {
        self.numeric.constant().is_some()
    }

    /// Whether each channel is a byte, in UNORM or sRGB.
    pub fn has_unorm_bytes(&self) -> Expr<'c> {
        let is_unorm = self.is(&[Numeric::Unorm, Numeric::Srgb]) & self.bytes.ne(0);
        self.channels.iter().fold(is_unorm, |all, channel| all & (channel.bits & !8).eq(0))
    }

    /// Reorders four values from the texel's byte order to RGBA.
    pub fn arrange_bytes(&self, bytes: [Expr<'c>; 4]) -> Texel<'c> {
        self.channels.map(|channel| (channel.offset >> 3).pick(&bytes))
    }

    /// Decodes a texel to values of type `ty`. Channels that the format lacks are garbage until [`Self::complete`].
    ///
    /// The format alone decides between integers and floats, as on a GPU: a shader that expects the other kind gets the
    /// same bits.
    pub fn decode(&self, words: RawTexel<'c>, ty: Type) -> Texel<'c> {
        if ty == Type::I64 {
            return [self.bytes.code.emit(Op::Pack, ty, &[words[0].value, words[1].value], 0); 4];
        }
        let raw = self.channels.map(|channel| channel.extract(words));
        let floats = || {
            self.by_numeric(
                || self.decode_fixed(raw),
                || from_fn(|at| self.decode_float(self.channels[at], raw[at])),
                || raw.map(|mantissa| mantissa.to_float() * power_of_two(raw[ALPHA] - SHARED_BIAS)),
            )
        };
        if ty.is_float() { floats() } else { (!self.is_integer()).when(raw, || floats().map(|it| it.bitcast(ty))) }
    }

    /// The number one, as an integer or a float according to the format, in a value of type `ty`.
    fn one(&self, ty: Type) -> Expr<'c> {
        match ty {
            Type::I64 => self.bytes.code.number(ty, 1),
            _ => self.is_integer().select(1, 1f32.to_bits()).bitcast(ty),
        }
    }

    /// Fills the channels that the format lacks from (0, 0, 0, 1). For a null descriptor, alpha is zero too.
    pub fn complete(&self, texel: Texel<'c>) -> Texel<'c> {
        let (code, ty) = (self.bytes.code, texel[0].ty());
        let (zero, one) = (code.number(ty, 0), self.one(ty));
        from_fn(|at| {
            let is_missing = self.channels[at].bits.eq(0) | (ty == Type::I64 && at > 0);
            if at == ALPHA {
                (is_missing | self.is(&[Numeric::SharedExponent])).select(self.bytes.eq(0).select(zero, one), texel[at])
            } else {
                is_missing.select(zero, texel[at])
            }
        })
    }

    /// Applies the view's component mapping to the result of [`Self::complete`].
    pub fn swizzle(&self, view: &DescriptorWords<'c>, [r, g, b, a]: Texel<'c>) -> Texel<'c> {
        const _: () = assert!(Swizzle::Zero as u8 == 0 && Swizzle::One as u8 == 1 && Swizzle::A as u8 == 5);
        let sources = [view.code.number(r.ty(), 0), self.one(r.ty()), r, g, b, a];
        from_fn(|component| view.field(BitField::swizzle(component)).pick(&sources))
    }

    /// Encodes channel values as the nearest texel. As in [`Self::decode`], the format decides whether their bits are
    /// integers or floats.
    pub fn encode(&self, texel: Texel<'c>) -> RawTexel<'c> {
        let zero = self.bytes.code.literal(0);
        if texel[0].ty() == Type::I64 {
            return [texel[0].unary(Op::Low, Type::I32), texel[0].unary(Op::High, Type::I32), zero, zero];
        }
        let integers = || from_fn(|at| self.channels[at].saturate(texel[at].bitcast(Type::I32)));
        let floats = || {
            let texel = texel.map(|it| it.bitcast(Type::F32));
            self.by_numeric(
                || self.encode_fixed(texel),
                || from_fn(|at| self.encode_float(self.channels[at], texel[at])),
                || encode_shared_exponent(texel),
            )
        };
        let raw = self.is_integer().branch(integers, floats);
        self.channels.iter().zip(raw).fold([zero; 4], |words, (channel, value)| channel.insert(words, value))
    }

    /// For a normalised format, clamps a float to its range and turns a NaN into zero.
    pub fn saturate(&self, value: Expr<'c>) -> Expr<'c> {
        let raised = self.is(&[Numeric::Snorm]).select(value.zero_if_nan().max(-1.0), value.max(0.0));
        self.is(&[Numeric::Unorm, Numeric::Snorm, Numeric::Srgb]).select(raised.min(1.0), value)
    }

    /// Branches on the numeric format. Integer formats take the `float` arm, which passes their bits through.
    fn by_numeric(
        &self,
        fixed: impl FnOnce() -> Texel<'c>,
        float: impl FnOnce() -> Texel<'c>,
        shared_exponent: impl FnOnce() -> Texel<'c>,
    ) -> Texel<'c> {
        self.is(&[Numeric::Sfloat, Numeric::Ufloat, Numeric::Uint, Numeric::Sint])
            .branch(float, || self.is(&[Numeric::SharedExponent]).branch(shared_exponent, fixed))
    }

    /// If the format is sRGB, applies the transfer function `function` to red, green and blue.
    fn transfer(&self, texel: Texel<'c>, function: fn(Expr<'c>) -> Expr<'c>) -> Texel<'c> {
        self.is(&[Numeric::Srgb])
            .when(texel, || from_fn(|at| if at == ALPHA { texel[at] } else { function(texel[at]) }))
    }

    fn decode_fixed(&self, raw: Texel<'c>) -> Texel<'c> {
        let is_scaled = self.is(&[Numeric::Uscaled, Numeric::Sscaled]);
        let texel = from_fn(|at| {
            let (channel, number) = (self.channels[at], raw[at].to_float());
            let max_value = channel.max_value().to_float();
            // Multiplying by the reciprocal is within an ULP and exact at 0 and 1: enough for narrow channels, but not
            // for depth. With the reciprocal's rounding error, it is the quotient for every 16 and 24-bit number.
            let reciprocal = max_value.recip();
            let error = number.like(1.0).minus_product(reciprocal, max_value) / max_value;
            let fraction = channel.bits.le(10).select(number * reciprocal, number.mul_add(reciprocal, number * error));
            is_scaled.select(number, channel.is_signed.select(fraction.max(-1.0), fraction))
        });
        self.transfer(texel, srgb_to_linear)
    }

    fn encode_fixed(&self, texel: Texel<'c>) -> Texel<'c> {
        let is_scaled = self.is(&[Numeric::Uscaled, Numeric::Sscaled]);
        let texel = self.transfer(texel, linear_to_srgb);
        from_fn(|at| {
            let (channel, number) = (self.channels[at], texel[at]);
            let max_value = channel.max_value().to_float();
            let min_value = channel.is_signed.select(is_scaled.select(-max_value - 1.0, -1.0), 0.0);
            let number = channel.is_signed.select(number.zero_if_nan(), number);
            let (number, scale) =
                (number.clamp(min_value, is_scaled.select(max_value, 1.0)), is_scaled.select(1.0, max_value));
            let rounded = number.mul_add(scale, ROUNDER).bitcast(Type::I32);
            // Only 24-bit depth, in the red channel, is too wide for `ROUNDER`. An FMA corrects the double rounding of
            // its product.
            (channel.bits.gt(22) & (at == 0)).when([rounded], || {
                let rough = (number * scale).round_even();
                [(rough + number.mul_add(scale, -rough).round_even()).to_int()]
            })[0]
        })
    }

    /// Decodes a float channel. An unsigned 10 or 11-bit float is a half without its sign and its lowest bits.
    fn decode_float(&self, channel: ChannelExprs<'c>, raw: Expr<'c>) -> Expr<'c> {
        let half = self.is(&[Numeric::Ufloat]).select(raw << (-channel.bits + 15), raw) & 0xffff;
        (channel.bits.eq(32) | self.is_integer()).select(raw.bitcast(Type::F32), half.unary(Op::UnpackHalf, Type::F32))
    }

    fn encode_float(&self, channel: ChannelExprs<'c>, number: Expr<'c>) -> Expr<'c> {
        let pack = |number: Expr<'c>| number.unary(Op::PackHalf, Type::I32);
        let signed = channel.bits.eq(32).select(number.bitcast(Type::I32), pack(number));
        self.is(&[Numeric::Ufloat]).when([signed], || {
            let fraction_bits = channel.bits - 5;
            let finite = number.clamp(0.0, -power_of_two(-fraction_bits + 15) + 65536.0);
            // The sum's ULP is the format's, so adding rounds once and leaves a number that is exact as a half.
            let rounder = power_of_two(exponent(finite).max(-14) - fraction_bits + F32_FRACTION_BITS);
            let half = pack(number.eq(f32::INFINITY).select(number, finite + rounder - rounder));
            [number.eq(number).select(half >> (-channel.bits + 15), channel.mask())]
        })[0]
    }
}

fn is_among<'c>(numeric: Expr<'c>, kinds: &[Numeric]) -> Expr<'c> {
    let set = kinds.iter().fold(0u32, |set, &kind| set | 1 << kind as u32);
    ((numeric.code.literal(set) >> numeric) & 1).ne(0)
}

fn power_of_two(exponent: Expr) -> Expr {
    ((exponent + F32_BIAS) << F32_FRACTION_BITS).bitcast(Type::F32)
}

/// The exponent of a single that is not negative.
fn exponent(number: Expr) -> Expr {
    (number.bitcast(Type::I32) >> F32_FRACTION_BITS) - F32_BIAS
}

fn encode_shared_exponent<'c>(texel: Texel<'c>) -> Texel<'c> {
    const MAX_VALUE: f32 = 511.0 * 128.0;
    let [r, g, b, _] = texel.map(|number| number.clamp(0.0, MAX_VALUE));
    // Rounds to nearest, with ties upwards.
    let mantissa =
        |number: Expr<'c>, shared: Expr<'c>| ((number * power_of_two(-shared + (SHARED_BIAS + 1))).to_int() + 1) >> 1;
    let max_channel = r.max(g).max(b);
    let shared = (exponent(max_channel) + 16).max(0);
    let shared = shared + (mantissa(max_channel, shared) >> SHARED_MANTISSA_BITS);
    [mantissa(r, shared), mantissa(g, shared), mantissa(b, shared), shared]
}

/// The sRGB EOTF, by a minimax polynomial with a relative error of 2^-15, which is exact at one.
fn srgb_to_linear(encoded: Expr) -> Expr {
    const SLOPE: [f32; 8] =
        [0.99915856, 0.963267, 0.487254, -0.44473127, 0.6939361, -0.8510864, 0.6144832, -0.18812265];
    encoded.le(0.04045).select(encoded * (1.0 / 12.92), (encoded - 1.0).mul_add(encoded.polynomial(&SLOPE), 1.0))
}

/// The inverse sRGB EOTF, by a minimax polynomial in the fourth root, within 1/2000 of an 8-bit step.
fn linear_to_srgb(linear: Expr) -> Expr {
    const CURVE: [f32; 7] = [-0.059546508, 0.13960306, 1.3659254, -0.8529663, 0.6571978, -0.318421, 0.068208985];
    let linear = linear.clamp(0.0, 1.0);
    linear.le(0.0031308).select(linear * 12.92, linear.sqrt().sqrt().polynomial(&CURVE))
}
