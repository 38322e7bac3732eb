//! The fixed-function state that is compiled into stage kernels. Enumerations are numbered as in Vulkan, so indexing
//! `ALL` converts a Vulkan value.

use super::sample_positions;
use crate::image::{CompareOp, Format};

/// The maximum number of colour attachments.
pub const MAX_COLOR_ATTACHMENTS: usize = 8;
/// The maximum number of samples in a pixel.
pub const MAX_SAMPLES: usize = 8;

macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident { $first:ident $($variant:ident)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[expect(missing_docs, reason = "the Vulkan specification defines each")]
        pub enum $name {
            #[default]
            $first,
            $($variant,)*
        }

        impl $name {
            /// Every variant, indexed by its number.
            pub const ALL: &[Self] = &[Self::$first, $(Self::$variant,)*];
        }
    };
}

numbered! {
    /// `VkBlendFactor`.
    BlendFactor {
        Zero One SrcColor OneMinusSrcColor DstColor OneMinusDstColor SrcAlpha OneMinusSrcAlpha DstAlpha OneMinusDstAlpha
        ConstantColor OneMinusConstantColor ConstantAlpha OneMinusConstantAlpha SrcAlphaSaturate
        Src1Color OneMinusSrc1Color Src1Alpha OneMinusSrc1Alpha
    }
}

numbered! {
    /// `VkBlendOp`.
    BlendOp { Add Subtract ReverseSubtract Min Max }
}

numbered! {
    /// The advanced operations of `VkBlendOp`, numbered from `VK_BLEND_OP_ZERO_EXT`.
    AdvancedBlendOp {
        Zero Src Dst SrcOver DstOver SrcIn DstIn SrcOut DstOut SrcAtop DstAtop Xor Multiply Screen Overlay Darken
        Lighten ColorDodge ColorBurn HardLight SoftLight Difference Exclusion Invert InvertRgb LinearDodge LinearBurn
        VividLight LinearLight PinLight HardMix HslHue HslSaturation HslColor HslLuminosity Plus PlusClamped
        PlusClampedAlpha PlusDarker Minus MinusClamped Contrast InvertOvg Red Green Blue
    }
}

numbered! {
    /// `VkBlendOverlapEXT`.
    BlendOverlap { Uncorrelated Disjoint Conjoint }
}

numbered! {
    /// `VkLogicOp`.
    LogicOp {
        Clear And AndReverse Copy AndInverted NoOp Xor Or Nor Equivalent Invert OrReverse
        CopyInverted OrInverted Nand Set
    }
}

numbered! {
    /// `VkStencilOp`.
    StencilOp { Keep Zero Replace IncrementAndClamp DecrementAndClamp Invert IncrementAndWrap DecrementAndWrap }
}

/// The blend equation for colour or for alpha.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlendEquation {
    /// The factor of the fragment's value.
    pub source: BlendFactor,
    /// The factor of the attachment's value.
    pub destination: BlendFactor,
    /// How the two products are combined.
    pub op: BlendOp,
}

/// An advanced blend operation, which works on whole colours and has no factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AdvancedBlend {
    /// The operation.
    pub op: AdvancedBlendOp,
    /// Whether the fragment's colour has been multiplied by its alpha.
    pub source_is_premultiplied: bool,
    /// The same for the attachment's.
    pub destination_is_premultiplied: bool,
    /// How the parts of the pixel that the two alphas stand for overlap.
    pub overlap: BlendOverlap,
}

/// For each colour attachment, the location of the output that is written to it. The default is its own number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColorLocations(pub [Option<u8>; MAX_COLOR_ATTACHMENTS]);

impl Default for ColorLocations {
    fn default() -> Self {
        Self(std::array::from_fn(|attachment| Some(attachment as u8)))
    }
}

/// The position of each sample, in sixteenths of a pixel from its top left corner. Each is less than 16.
pub type SampleLocations = [[u8; 2]; MAX_SAMPLES];

/// How one colour attachment is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Blend {
    /// The equations for colour and for alpha, if blending is on.
    pub equations: Option<[BlendEquation; 2]>,
    /// The advanced operation that replaces the equations, if any.
    pub advanced: Option<AdvancedBlend>,
    /// A bit for each component that is written, red lowest.
    pub write_mask: u8,
}

/// The stencil state of one face. Its masks and reference are not compiled in; see [`super::FragmentArguments`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StencilFace {
    /// How the reference is compared with the stored value.
    pub compare: CompareOp,
    /// The operation when the stencil test fails.
    pub fail: StencilOp,
    /// The operation when the stencil test passes and the depth test fails.
    pub depth_fail: StencilOp,
    /// The operation when both tests pass.
    pub pass: StencilOp,
}

/// What happens to a fragment after rasterisation. Tests and writes of attachments that are absent are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct OutputState {
    /// The samples that are rasterised: 1, 2, 4 or 8.
    pub samples: u32,
    /// Where they lie, if not at the standard locations. A single sample always lies at the centre.
    pub sample_locations: Option<SampleLocations>,
    /// Whether the shader runs for each sample, even if it does not ask to.
    pub sample_shading: bool,
    /// Whether the first colour's alpha generates a coverage mask.
    pub alpha_to_coverage: bool,
    /// Whether alpha is replaced by one, after alpha to coverage.
    pub alpha_to_one: bool,
    /// The depth test, if it is on.
    pub depth_test: Option<CompareOp>,
    /// Whether fragments that pass the depth test replace the depth.
    pub depth_write: bool,
    /// Whether the depth bounds test is on.
    pub depth_bounds: bool,
    /// The front and the back face, if the stencil test is on.
    pub stencil: Option<[StencilFace; 2]>,
    /// The logic operation, if it is on.
    pub logic_op: Option<LogicOp>,
    /// Each colour attachment's blending.
    pub blends: [Blend; MAX_COLOR_ATTACHMENTS],
    /// Each colour attachment's output.
    pub locations: ColorLocations,
    /// Whether the samples that pass are counted, for an occlusion query.
    pub counts_samples: bool,
}

impl OutputState {
    /// The position of each sample, as in [`SampleLocations`].
    #[inline]
    pub fn sample_positions(&self) -> &[[u8; 2]] {
        match &self.sample_locations {
            Some(locations) if self.samples > 1 => &locations[..self.samples as usize],
            _ => sample_positions(self.samples),
        }
    }
}

/// The state of rasterisation that a fragment kernel depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RasterState {
    /// Whether lines are smooth, so that their coverage scales the first colour's alpha.
    pub smooth_lines: bool,
    /// Whether depth bias is on.
    pub depth_bias: bool,
}

/// The formats of the attachments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Formats {
    /// The format of each colour attachment.
    pub colors: [Option<Format>; MAX_COLOR_ATTACHMENTS],
    /// The format of the depth plane.
    pub depth: Option<Format>,
    /// The format of the stencil plane.
    pub stencil: Option<Format>,
}

impl Formats {
    /// The format of each attachment, in the order of [`super::TileLayout`].
    pub fn all(&self) -> impl Iterator<Item = Option<Format>> + use<> {
        self.colors.into_iter().chain([self.depth, self.stencil])
    }
}

/// How a vertex shader's input location is fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    /// The location. A format of more than 16 bytes fills the next one too.
    pub location: u8,
    /// The format in the buffer.
    pub format: Format,
    /// Whether the input rate is per instance, rather than per vertex.
    pub per_instance: bool,
}
