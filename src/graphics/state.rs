//! The fixed-function state that is compiled into kernels. Enumerations have Vulkan's numbers, so `ALL` converts them.

use crate::image::{Compare, Format};

/// The most colour attachments.
pub const COLOR_ATTACHMENTS: usize = 8;
/// The most samples in a pixel.
pub const MAX_SAMPLES: usize = 8;

macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident { $first:ident $($variant:ident)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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

/// How colour, or alpha, is combined with what is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Equation {
    /// The weight of the fragment's.
    pub source: BlendFactor,
    /// The weight of the attachment's.
    pub destination: BlendFactor,
    /// What is done with the two.
    pub op: BlendOp,
}

/// How one colour attachment is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Blend {
    /// The equations for colour and for alpha, if blending is on.
    pub equations: Option<[Equation; 2]>,
    /// A bit for each component that is written, red lowest.
    pub write_mask: u8,
}

/// The stencil test of one face. Its masks and reference are arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StencilFace {
    /// When the reference passes against what is there.
    pub compare: Compare,
    /// What happens when it fails.
    pub fail: StencilOp,
    /// What happens when it passes and the depth test fails.
    pub depth_fail: StencilOp,
    /// What happens when both pass.
    pub pass: StencilOp,
}

/// What happens to a fragment after rasterisation. Tests and writes of attachments that are absent are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct OutputState {
    /// The samples that are rasterised: 1, 2, 4 or 8.
    pub samples: u32,
    /// Whether the shader runs for each sample, even if it does not ask to.
    pub sample_shading: bool,
    /// Whether the first colour's alpha takes samples away.
    pub alpha_to_coverage: bool,
    /// Whether alpha then becomes one.
    pub alpha_to_one: bool,
    /// The depth test, if it is on.
    pub depth_test: Option<Compare>,
    /// Whether fragments that pass the depth test replace the depth.
    pub depth_write: bool,
    /// Whether the depth bounds test is on.
    pub depth_bounds: bool,
    /// The front and the back face, if the stencil test is on.
    pub stencil: Option<[StencilFace; 2]>,
    /// The logic operation, if it is on.
    pub logic_op: Option<LogicOp>,
    /// Each colour attachment's blending.
    pub blends: [Blend; COLOR_ATTACHMENTS],
    /// Whether the samples that pass are counted, for an occlusion query.
    pub counts_samples: bool,
}

/// The state of rasterisation that a fragment kernel depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RasterState {
    /// Whether lines are smooth, so that their coverage scales the first colour's alpha.
    pub smooth_lines: bool,
    /// Whether depth bias is on.
    pub depth_bias: bool,
}

/// The formats of the planes that are drawn to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Formats {
    /// The colour attachments'.
    pub colors: [Option<Format>; COLOR_ATTACHMENTS],
    /// The depth plane's.
    pub depth: Option<Format>,
    /// The stencil plane's.
    pub stencil: Option<Format>,
}

/// How a vertex shader's input location is fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    /// The location. A format of more than 16 bytes fills the next one too.
    pub location: u8,
    /// The format in the buffer.
    pub format: Format,
    /// Whether all the vertices of an instance have the same value.
    pub per_instance: bool,
}
