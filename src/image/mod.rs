//! Images, formats and samplers: the descriptor layout that the runtime fills in, and the generator of the code for
//! image instructions.
//!
//! Image instructions become plain arithmetic and bounded memory accesses, so back ends know nothing of them, and no
//! descriptor can make them hurt the host.
//!
//! # Descriptors
//! The descriptor of an image view, a sampler, both, or a texel buffer is an [`ImageDescriptor`]. Shaders read its
//! bytes in the `descriptor` and `sampler` modes, and its texels through the same handle.
//!
//! # Variants
//! Part of a descriptor, its [`StaticState`], decides which code is needed. The *general path* reads those words at run
//! time. A *variant* comes from the same generator with the words as constants, so it is much faster and gives the same
//! bits. See [`crate::PreparedShader`]. Where an index that is known only as the shader runs chooses the descriptor,
//! a variant calls a [`Routine`].

mod color_encoder;
mod descriptor;
mod format;
pub(crate) mod generate;
mod layout;
pub mod pages;
mod pushed_handle;
mod routine;
pub(crate) mod specialization;
mod state;
mod transfer;
mod ycbcr;

pub use color_encoder::ColorEncoder;
pub use descriptor::ImageDescriptor;
pub use format::{Channel, Format, FormatInfo, Numeric};
pub(crate) use generate::Codec;
pub use generate::ResolveMode;
pub use layout::{LevelTable, MipLayout, PlaneAddress, TEXEL_PADDING, Tiling};
pub use routine::Routine;
pub use state::{
    AddressMode, CompareOp, DescriptorState, Filter, Reduction, Sampler, SamplerWords, StaticState, Swizzle, View,
};
pub use transfer::{BlitRegion, TransferShader, encode_color};
pub use ycbcr::{ColorModel, ComponentGroup, YcbcrConversion, YcbcrLayout};
