//! Views and samplers, and the words that describe them to a shader.

use super::{Channel, Format, Level};

/// Where a component of a view comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Swizzle {
    /// Zero.
    Zero,
    /// One.
    One,
    /// The red channel.
    R,
    /// The green channel.
    G,
    /// The blue channel.
    B,
    /// The alpha channel.
    A,
}

impl Swizzle {
    /// Each component from its own channel.
    pub const IDENTITY: [Self; 4] = [Self::R, Self::G, Self::B, Self::A];
}

/// An image view or a texel buffer. Its dimensionality is the one that the shader declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// The format of the plane in view. One that is not [`Format::is_viewable`] gives the null descriptor.
    pub format: Format,
    /// The components of what is sampled or fetched. Storage images ignore it.
    pub swizzle: [Swizzle; 4],

    /// The samples in a texel.
    pub samples: u32,
    /// The width, the height, and the depth or the number of layers (six to a cube), all of the view's first level.
    /// A 1D array is `[width, 1, layers]` and a texel buffer `[texels, 1, 1]`.
    pub extent: [u32; 3],
    /// The image's layer or slice at which the view starts.
    pub base_layer: u32,
    /// The image's level at which the view starts.
    pub base_level: u32,
    /// The number of levels in view.
    pub levels: u32,
    /// The image's level `base_level`, as its table has it: `base_layer` is not included.
    pub first_level: Level,
}

impl View {
    /// A view of one level of single-sampled texels that are packed from the start of their memory.
    pub fn packed(format: Format, extent: [u32; 3]) -> Self {
        let row_pitch = extent[0].wrapping_mul(format.info().block_bytes);
        Self {
            format,
            swizzle: Swizzle::IDENTITY,

            samples: 1,
            extent,
            base_layer: 0,
            base_level: 0,
            levels: 1,
            first_level: Level { row_pitch, layer_pitch: row_pitch.wrapping_mul(extent[1]), ..Level::default() },
        }
    }
}

/// How neighbouring texels or levels are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Filter {
    /// The nearest alone.
    #[default]
    Nearest,
    /// Those on both sides, by distance.
    Linear,
}

/// What lies outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AddressMode {
    /// Copies of it.
    #[default]
    Repeat,
    /// Copies of it, every other one mirrored.
    MirroredRepeat,
    /// Its edge.
    ClampToEdge,
    /// The border colour.
    ClampToBorder,
    /// One mirrored copy, then the edge.
    MirrorClampToEdge,
}

/// When a reference passes against a texel's depth. The three bits stand for less, equal and greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Compare {
    /// Never.
    #[default]
    Never,
    /// `reference < depth`.
    Less,
    /// `reference == depth`.
    Equal,
    /// `reference <= depth`.
    LessOrEqual,
    /// `reference > depth`.
    Greater,
    /// `reference != depth`.
    NotEqual,
    /// `reference >= depth`.
    GreaterOrEqual,
    /// Always.
    Always,
}

/// What a filter makes of its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// Their weighted average.
    #[default]
    Average,
    /// The least of those with some weight.
    Min,
    /// The greatest of those with some weight.
    Max,
}

/// A sampler. The default takes the nearest texel of the first level, and repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampler {
    /// The filter where the level of detail is at most zero.
    pub mag_filter: Filter,
    /// The filter elsewhere.
    pub min_filter: Filter,
    /// The filter between levels.
    pub mip_filter: Filter,
    /// The address mode of each axis.
    pub address: [AddressMode; 3],
    /// Added to the level of detail.
    pub lod_bias: f32,
    /// The least level of detail.
    pub min_lod: f32,
    /// The greatest level of detail.
    pub max_lod: f32,
    /// The most taps along a footprint, up to [`Self::MAX_ANISOTROPY`]. One or less turns anisotropy off.
    pub max_anisotropy: f32,
    /// The test of instructions that have a depth reference.
    pub compare: Compare,
    /// How filters combine texels.
    pub reduction: Reduction,
    /// The border colour: the bits of floats or of integers, whichever the view has.
    pub border: [u32; 4],
    /// Coordinates count texels.
    pub unnormalized: bool,
    /// Cube faces are sampled as 2D images, with the address modes.
    pub seamed_cubes: bool,
}

impl Sampler {
    /// The greatest anisotropy.
    pub const MAX_ANISOTROPY: f32 = 16.0;
    /// The greatest magnitude of the sampler's and the shader's bias together.
    pub const MAX_LOD_BIAS: f32 = 16.0;
    /// The bits of a filter's weights, between texels and between levels.
    pub const WEIGHT_BITS: u32 = 8;
}

/// The words of a state. The static ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    Texel,
    ChannelOffsets,
    ChannelBits,
    Arrangement,
    Sampling,

    Width,
    Height,
    Depth,
    Offset,
    RowPitch,
    LayerPitch,
    SamplePitch,
    BaseLayer,
    BaseLevel,
    Levels,

    LodBias,
    MinLod,
    MaxLod,
    MaxAnisotropy,
    BorderR,
    BorderG,
    BorderB,
    BorderA,
    /// Keeps a descriptor's size a multiple of its alignment.
    Padding,
}

const STATIC_WORDS: usize = Word::Width as usize;
pub(super) const WORDS: usize = Word::Padding as usize + 1;

/// Some bits of a static word.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub word: Word,
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    pub const TEXEL_BYTES: Self = Self::new(Word::Texel, 0, 5);
    pub const NUMERIC: Self = Self::new(Word::Texel, 5, 4);
    pub const FORMAT: Self = Self::new(Word::Texel, 9, 8);
    pub const SKIPS_LAYERS: Self = Self::new(Word::Arrangement, 12, 1);
    pub const SAMPLES: Self = Self::new(Word::Arrangement, 14, 7);
    pub const IS_MIPMAPPED: Self = Self::new(Word::Arrangement, 21, 1);
    pub const MAG_FILTER: Self = Self::new(Word::Sampling, 9, 1);
    pub const MIN_FILTER: Self = Self::new(Word::Sampling, 10, 1);
    pub const MIP_FILTER: Self = Self::new(Word::Sampling, 11, 1);
    pub const COMPARE: Self = Self::new(Word::Sampling, 12, 3);
    pub const REDUCTION: Self = Self::new(Word::Sampling, 15, 2);
    pub const IS_ANISOTROPIC: Self = Self::new(Word::Sampling, 17, 1);
    pub const IS_UNNORMALIZED: Self = Self::new(Word::Sampling, 18, 1);
    pub const HAS_SEAMS: Self = Self::new(Word::Sampling, 19, 1);

    const fn new(word: Word, shift: u32, bits: u32) -> Self {
        Self { word, shift, bits }
    }

    pub const fn channel_offset(channel: usize) -> Self {
        Self::new(Word::ChannelOffsets, 8 * channel as u32, 8)
    }

    pub const fn channel_bits(channel: usize) -> Self {
        Self::new(Word::ChannelBits, 8 * channel as u32, 8)
    }

    pub const fn swizzle(component: usize) -> Self {
        Self::new(Word::Arrangement, 3 * component as u32, 3)
    }

    pub const fn address(axis: usize) -> Self {
        Self::new(Word::Sampling, 3 * axis as u32, 3)
    }
}

/// The part of a [`State`] that decides which code a shader needs: the key of a variant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StaticState(pub(super) [u32; STATIC_WORDS]);

/// What a shader knows of a descriptor: a view part and a sampler part. The default is the null descriptor.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct State(pub [u32; WORDS]);

impl State {
    /// The words that select a variant.
    pub fn static_state(&self) -> StaticState {
        StaticState(std::array::from_fn(|at| self.0[at]))
    }

    /// The state of a view, with no sampler. A format that is not viewable gives the null descriptor's.
    pub fn of_view(view: &View) -> Self {
        let mut state = Self::default();
        if view.format.is_viewable() {
            state.set_view(view);
        }
        state
    }

    fn set_view(&mut self, view: &View) {
        self.set_format(view.format);
        for (component, &source) in view.swizzle.iter().enumerate() {
            self.set(Field::swizzle(component), source as u32);
        }

        self.set(Field::SAMPLES, view.samples);
        self.set(Field::IS_MIPMAPPED, (view.levels > 1).into());
        // Only the table of levels leaves the base layer out.
        self.set(Field::SKIPS_LAYERS, (view.levels > 1 && view.base_layer > 0).into());
        let Level { offset, row_pitch, layer_pitch, sample_pitch } = view.first_level;
        let offset = offset.wrapping_add(view.base_layer.wrapping_mul(layer_pitch));
        self.set_words(Word::Width, &view.extent);
        self.set_words(Word::Offset, &[offset, row_pitch, layer_pitch, sample_pitch]);
        self.set_words(Word::BaseLayer, &[view.base_layer, view.base_level, view.levels]);
    }

    /// Replaces the sampler part.
    pub fn set_sampler(&mut self, sampler: &Sampler) {
        for (axis, &mode) in sampler.address.iter().enumerate() {
            self.set(Field::address(axis), mode as u32);
        }
        self.set(Field::MAG_FILTER, sampler.mag_filter as u32);
        self.set(Field::MIN_FILTER, sampler.min_filter as u32);
        self.set(Field::MIP_FILTER, sampler.mip_filter as u32);
        self.set(Field::COMPARE, sampler.compare as u32);
        self.set(Field::REDUCTION, sampler.reduction as u32);
        self.set(Field::IS_ANISOTROPIC, (sampler.max_anisotropy > 1.0).into());
        self.set(Field::IS_UNNORMALIZED, sampler.unnormalized.into());
        self.set(Field::HAS_SEAMS, sampler.seamed_cubes.into());
        let numbers = [sampler.lod_bias, sampler.min_lod, sampler.max_lod, sampler.max_anisotropy];
        self.set_words(Word::LodBias, &numbers.map(f32::to_bits));
        self.set_words(Word::BorderR, &sampler.border);
    }

    /// Describes the texels of a viewable format.
    pub(super) fn set_format(&mut self, format: Format) {
        let info = format.info();
        let mut channels = info.channels;
        // A 64-bit integer moves as two words.
        if channels[0].bits == 64 {
            channels[..2].copy_from_slice(&[0, 32].map(|offset| Channel { offset, bits: 32 }));
        }
        self.set(Field::FORMAT, format.id().into());
        self.set(Field::TEXEL_BYTES, info.block_bytes);
        self.set(Field::NUMERIC, info.numeric as u32);
        for (at, channel) in channels.into_iter().enumerate() {
            self.set(Field::channel_offset(at), channel.offset.into());
            self.set(Field::channel_bits(at), channel.bits.into());
        }
    }

    fn set(&mut self, field: Field, value: u32) {
        let (word, mask) = (&mut self.0[field.word as usize], ((1 << field.bits) - 1) << field.shift);
        *word = *word & !mask | value << field.shift & mask;
    }

    fn set_words(&mut self, first: Word, words: &[u32]) {
        self.0[first as usize..][..words.len()].copy_from_slice(words);
    }
}
