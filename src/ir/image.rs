//! Describes an image instruction: its operation, its image type and its operands, in a form that fits an immediate.

use super::Type;
use crate::image::Format;
use smallvec::{SmallVec, smallvec};
use std::fmt;

named_enum! {
    /// What an image instruction does. Texels have four components.
    ImageOp {
        /// Reads a texel of a storage image.
        Read = "read",
        /// Writes a texel of a storage image.
        Write = "write",
        /// `OpImageTexelPointer`: gives the offset and the handle of a storage image's texel, for an atomic operation.
        Locate = "locate",
        /// Reads a texel of a sampled image, with no sampler.
        Fetch = "fetch",
        /// Gives a filtered texel.
        Sample = "sample",
        /// Gives one component of four texels.
        Gather = "gather",
        /// `OpImageQueryLod`: gives the mip level that a sample would read, and the level of detail before clamping.
        Lod = "lod",
        /// Gives the extent along each axis, and then the length of an array.
        Size = "size",
        /// Gives the number of mip levels.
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
    /// SPIR-V's `Dim`. A texel buffer is a 1D image.
    Dimension {
        /// 1D.
        One = "1d",
        /// 2D.
        Two = "2d",
        /// 3D.
        Three = "3d",
        /// A cube map. Except in sampling, gathering and size queries, it acts as a 2D array.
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
    /// A group of operands of an image instruction. The groups that are present come in this order.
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
        /// The minimum level of detail.
        MinLod = "min_lod",
        /// Texels to add along each axis.
        Offset = "offset",
        /// An offset for each of a gather's texels.
        Offsets = "offsets",
        /// The sample index.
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
    /// The operation.
    pub op: ImageOp,
    /// The image's dimensionality.
    pub dimension: Dimension,
    /// Whether the image has layers.
    pub arrayed: bool,
    /// The type of a texel's components: `f32`, `i32` or `i64`. The view's format decides what their bits mean.
    pub texel: Type,
    /// The format that a storage image is declared to have. It is only a hint: the view's format decides the result.
    pub format: Option<Format>,
    /// As in [`super::Access::volatile`].
    pub volatile: bool,
    /// Whether it reads, instead of each texel, floats that are one if the texel has no memory and else zero. A filter
    /// takes their maximum.
    pub residency: bool,
    /// A bit for each [`ImageOperand`].
    operands: u16,
}

impl ImageAccess {
    /// An instruction with only the operands that `op` requires.
    pub fn new(op: ImageOp, dimension: Dimension, arrayed: bool, texel: Type) -> Self {
        use ImageOperand::{Component, Coordinates, Image, Sampler, Texel};
        let needed: &[_] = match op {
            ImageOp::Size | ImageOp::Levels | ImageOp::Samples | ImageOp::Format => &[Image],
            ImageOp::Read | ImageOp::Locate | ImageOp::Fetch => &[Image, Coordinates],
            ImageOp::Write => &[Image, Coordinates, Texel],
            ImageOp::Sample | ImageOp::Lod => &[Image, Sampler, Coordinates],
            ImageOp::Gather => &[Image, Sampler, Coordinates, Component],
        };
        let bare = Self { op, dimension, arrayed, texel, format: None, volatile: false, residency: false, operands: 0 };
        needed.iter().fold(bare, |access, &operand| access.with(operand))
    }

    /// Adds a group of operands.
    pub(crate) fn with(self, operand: ImageOperand) -> Self {
        Self { operands: self.operands | 1 << operand as u32, ..self }
    }

    /// The instruction that finds the residency of the texels which this one reads.
    pub(crate) fn of_residency(self) -> Self {
        let operands = self.operands & !(1 << ImageOperand::Reference as u32);
        Self { texel: Type::F32, format: None, volatile: false, residency: true, operands, ..self }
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

    /// The operands in `args` that belong to one group; empty if the instruction lacks the group.
    pub fn group<T>(self, args: &[T], operand: ImageOperand) -> &[T] {
        let len = |wanted: &dyn Fn(ImageOperand) -> bool| {
            self.operands().filter(|&each| wanted(each)).map(|each| self.signature(each).1).sum()
        };
        &args[len(&|each| each < operand)..len(&|each| each <= operand)]
    }

    /// The types of the `proj`s.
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
        let flags = u8::from(self.arrayed) | u8::from(self.volatile) << 1 | u8::from(self.residency) << 2 | texel << 3;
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
            texel: TEXEL_TYPES[usize::from(flags >> 3)].0,
            format: Format::from_id(format),
            volatile: flags & 2 != 0,
            residency: flags & 4 != 0,
            operands: u16::from_le_bytes([low, high]),
        }
    }

    /// Applies one of the words that follow the dimension in the text form. Returns `None` for any other word.
    pub(super) fn with_word(self, word: &str) -> Option<Self> {
        Some(match word {
            "array" => Self { arrayed: true, ..self },
            "volatile" => Self { volatile: true, ..self },
            "residency" => Self { residency: true, ..self },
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
            .chain(self.residency.then_some("residency"))
            .chain(Self { operands: self.operands & !needed, ..*self }.operands().map(ImageOperand::name))
            .try_for_each(|word| write!(out, " {word}"))
    }
}
