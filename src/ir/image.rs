//! The immediate of an image instruction.

use super::Type;
use crate::image::Format;
use smallvec::{SmallVec, smallvec};
use std::fmt;

named_enum! {
    /// What an image instruction does. Texels have four components.
    ImageOp {
        /// Gives a texel of a storage image.
        Read = "read",
        /// Replaces a texel of a storage image.
        Write = "write",
        /// Gives the offset and the handle of a storage image's texel.
        Locate = "locate",
        /// Gives a texel of a sampled image.
        Fetch = "fetch",
        /// Gives a filtered texel.
        Sample = "sample",
        /// Gives one component of four texels.
        Gather = "gather",
        /// Gives the level that a sample would read, and then its level of detail before any clamping.
        Lod = "lod",
        /// Gives the extent along each axis, and then the length of an array.
        Size = "size",
        /// Gives the number of levels.
        Levels = "levels",
        /// Gives the number of samples.
        Samples = "samples",
        /// Gives the id of the view's format, for checked mode.
        Format = "format",
    }
}

impl ImageOp {
    /// Whether it takes a sampler, and so has floats for coordinates.
    pub(crate) const fn needs_sampler(self) -> bool {
        matches!(self, Self::Sample | Self::Gather | Self::Lod)
    }
}

named_enum! {
    /// The shape of an image. A texel buffer is a 1D image.
    Dimension {
        /// A row.
        One = "1d",
        /// A rectangle.
        Two = "2d",
        /// A box.
        Three = "3d",
        /// Six squares. Only sampling, gathering and sizes tell them from a 2D array.
        Cube = "cube",
    }
}

impl Dimension {
    /// The axes of one layer or face.
    pub const fn axes(self) -> usize {
        if matches!(self, Self::Cube) { 2 } else { self.coordinates() }
    }

    /// The components of a position or a gradient, not counting a layer.
    pub(crate) const fn coordinates(self) -> usize {
        match self {
            Self::One => 1,
            Self::Two => 2,
            Self::Three | Self::Cube => 3,
        }
    }
}

named_enum! {
    /// A group of operands of an image instruction. Those that it has come in this order.
    ImageOperand {
        /// The image's descriptor.
        Image = "image",
        /// The sampler's descriptor.
        Sampler = "sampler",
        /// The position, and then the layer of an array.
        Coordinates = "coordinates",
        /// The depth to compare with.
        Reference = "reference",
        /// The level of detail.
        Lod = "lod",
        /// The position's derivatives in x, and then in y.
        Gradients = "gradients",
        /// What to add to the level of detail.
        Bias = "bias",
        /// The least level of detail.
        MinLod = "min_lod",
        /// Texels to add along each axis.
        Offset = "offset",
        /// An offset for each of a gather's texels.
        Offsets = "offsets",
        /// The sample's number.
        Sample = "sample",
        /// The component to gather.
        Component = "component",
        /// The texel to write.
        Texel = "texel",
    }
}

/// The types that a texel's components can have.
const TEXEL_TYPES: [(Type, &str); 3] = [(Type::F32, "f32"), (Type::I32, "i32"), (Type::I64, "i64")];

/// Describes an image instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageAccess {
    /// What it does.
    pub op: ImageOp,
    /// The image's shape.
    pub dimension: Dimension,
    /// Whether the image has layers.
    pub arrayed: bool,
    /// The type of a texel's components: `f32`, `i32` or `i64`. The view's format decides what their bits mean.
    pub texel: Type,
    /// The format that a storage image is declared to have. The view's own format decides the result, and this
    /// one only says which is likely.
    pub format: Option<Format>,
    /// As in [`super::Access::volatile`].
    pub volatile: bool,
    /// A bit for each [`ImageOperand`].
    operands: u16,
}

impl ImageAccess {
    /// An instruction with just the operands that `op` cannot do without.
    pub fn new(op: ImageOp, dimension: Dimension, arrayed: bool, texel: Type) -> Self {
        use ImageOperand::{Component, Coordinates, Image, Sampler, Texel};
        let needed: &[_] = match op {
            ImageOp::Size | ImageOp::Levels | ImageOp::Samples | ImageOp::Format => &[Image],
            ImageOp::Read | ImageOp::Locate | ImageOp::Fetch => &[Image, Coordinates],
            ImageOp::Write => &[Image, Coordinates, Texel],
            ImageOp::Sample | ImageOp::Lod => &[Image, Sampler, Coordinates],
            ImageOp::Gather => &[Image, Sampler, Coordinates, Component],
        };
        let bare = Self { op, dimension, arrayed, texel, format: None, volatile: false, operands: 0 };
        needed.iter().fold(bare, |access, &operand| access.with(operand))
    }

    /// The same with one more group of operands.
    pub(crate) fn with(self, operand: ImageOperand) -> Self {
        Self { operands: self.operands | 1 << operand as u32, ..self }
    }

    /// The groups of operands, in order.
    pub fn operands(self) -> impl Iterator<Item = ImageOperand> {
        ImageOperand::ALL.iter().copied().filter(move |&operand| self.operands & 1 << operand as u32 != 0)
    }

    /// The type and the number of the operands in a group. Lowering turns resources into 32-bit handles.
    pub fn signature(self, operand: ImageOperand) -> (Type, usize) {
        let position = if self.op.needs_sampler() { Type::F32 } else { Type::I32 };
        match operand {
            ImageOperand::Image | ImageOperand::Sampler => (Type::Resource, 1),
            ImageOperand::Coordinates => (position, self.dimension.coordinates() + usize::from(self.arrayed)),
            ImageOperand::Reference | ImageOperand::Bias | ImageOperand::MinLod => (Type::F32, 1),
            ImageOperand::Lod => (position, 1),
            ImageOperand::Gradients => (Type::F32, 2 * self.dimension.coordinates()),
            ImageOperand::Offset => (Type::I32, self.dimension.axes()),
            ImageOperand::Offsets => (Type::I32, 4 * self.dimension.axes()),
            ImageOperand::Sample | ImageOperand::Component => (Type::I32, 1),
            ImageOperand::Texel => (self.texel, 4),
        }
    }

    /// One group of an instruction's operands; empty if it has none such.
    pub fn group<T>(self, args: &[T], operand: ImageOperand) -> &[T] {
        let len = |wanted: &dyn Fn(ImageOperand) -> bool| {
            self.operands().filter(|&each| wanted(each)).map(|each| self.signature(each).1).sum()
        };
        &args[len(&|each| each < operand)..len(&|each| each <= operand)]
    }

    /// The types of the `part`s.
    pub fn results(self) -> SmallVec<[Type; 4]> {
        match self.op {
            ImageOp::Write => smallvec![],
            ImageOp::Locate => smallvec![Type::I32; 2],
            ImageOp::Read | ImageOp::Fetch | ImageOp::Sample | ImageOp::Gather => smallvec![self.texel; 4],
            ImageOp::Lod => smallvec![Type::F32; 2],
            ImageOp::Size => smallvec![Type::I32; self.dimension.axes() + usize::from(self.arrayed)],
            ImageOp::Levels | ImageOp::Samples | ImageOp::Format => smallvec![Type::I32],
        }
    }

    /// The form that an instruction's immediate holds.
    pub fn encode(self) -> u64 {
        let texel = TEXEL_TYPES.iter().position(|&(ty, _)| ty == self.texel).expect("a texel has a texel type") as u8;
        let flags = u8::from(self.arrayed) | u8::from(self.volatile) << 1 | texel << 2;
        let format = self.format.map_or(0, Format::id);
        let [low, high] = self.operands.to_le_bytes();
        u64::from_le_bytes([self.op as u8, self.dimension as u8, flags, format, low, high, 0, 0])
    }

    /// The inverse of [`Self::encode`].
    pub fn decode(imm: u64) -> Self {
        let [op, dimension, flags, format, low, high, ..] = imm.to_le_bytes();
        Self {
            op: ImageOp::ALL[usize::from(op)],
            dimension: Dimension::ALL[usize::from(dimension)],
            arrayed: flags & 1 != 0,
            texel: TEXEL_TYPES[usize::from(flags >> 2)].0,
            format: Format::from_id(format),
            volatile: flags & 2 != 0,
            operands: u16::from_le_bytes([low, high]),
        }
    }

    /// The same with what a word of the text form says, if it is one of those that follow the dimension.
    pub(super) fn with_word(self, word: &str) -> Option<Self> {
        Some(match word {
            "array" => Self { arrayed: true, ..self },
            "volatile" => Self { volatile: true, ..self },
            _ if let Some(operand) = ImageOperand::from_name(word) => self.with(operand),
            _ if let Some(&(texel, _)) = TEXEL_TYPES.iter().find(|(_, name)| *name == word) => Self { texel, ..self },
            _ => Self { format: Some(*Format::ALL.iter().find(|format| format.name() == word)?), ..self },
        })
    }
}

impl fmt::Display for ImageAccess {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.op.name(), self.dimension.name())?;
        let needed = Self::new(self.op, self.dimension, self.arrayed, self.texel).operands;
        let texel = TEXEL_TYPES.iter().find(|&&(ty, _)| ty == self.texel).map(|&(_, name)| name);
        [self.arrayed.then_some("array"), texel, self.format.map(Format::name), self.volatile.then_some("volatile")]
            .into_iter()
            .flatten()
            .chain(Self { operands: self.operands & !needed, ..*self }.operands().map(ImageOperand::name))
            .try_for_each(|word| write!(out, " {word}"))
    }
}
