//! Image views and samplers, and their encoding as the words of a descriptor.

use super::{Channel, ComponentGroup, Format, MipLayout, Numeric, Tiling, YcbcrConversion};

/// `VkComponentSwizzle`: where a component of a view comes from.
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
    /// The format of the plane in view. One that is not compressed, Y′CbCr or [`Format::is_viewable`] gives the null
    /// descriptor.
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
    /// The layout of the image's level `base_level`. Its offset does not include `base_layer`.
    pub first_level: MipLayout,
    /// The allocation that holds the image's [`super::LevelTable`]. Only a mipmapped or Y′CbCr view needs it.
    pub level_table: u32,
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
            level_table: 0,
            first_level: MipLayout {
                row_pitch,
                layer_pitch: row_pitch.wrapping_mul(extent[1]),
                ..MipLayout::default()
            },
        }
    }
}

/// `VkFilter` or `VkSamplerMipmapMode`: how neighbouring texels or mip levels are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Filter {
    /// Takes the nearest.
    #[default]
    Nearest,
    /// Interpolates linearly between the two neighbours.
    Linear,
}

/// `VkSamplerAddressMode`: what is sampled outside an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AddressMode {
    /// The image repeats.
    #[default]
    Repeat,
    /// The image repeats, with every other copy mirrored.
    MirroredRepeat,
    /// The nearest edge texel.
    ClampToEdge,
    /// The border colour.
    ClampToBorder,
    /// One mirrored copy, then the edge.
    MirrorClampToEdge,
}

/// `VkCompareOp`. The three bits of its number accept less, equal and greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CompareOp {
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

/// `VkSamplerReductionMode`: how a filter combines its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The weighted average.
    #[default]
    Average,
    /// The minimum of the texels with non-zero weight.
    Min,
    /// The maximum of the texels with non-zero weight.
    Max,
}

/// A sampler. The default takes the nearest texel of the first level, and repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampler {
    /// The filter where the level of detail is at most zero.
    pub mag_filter: Filter,
    /// The filter where the level of detail is above zero.
    pub min_filter: Filter,
    /// The filter between levels.
    pub mip_filter: Filter,
    /// The address mode of each axis.
    pub address: [AddressMode; 3],
    /// Added to the level of detail.
    pub lod_bias: f32,
    /// The minimum level of detail.
    pub min_lod: f32,
    /// The maximum level of detail.
    pub max_lod: f32,
    /// The maximum anisotropy, up to [`Self::MAX_ANISOTROPY`]. One or less turns anisotropic filtering off.
    pub max_anisotropy: f32,
    /// The test of instructions that have a depth reference.
    pub compare: CompareOp,
    /// How filters combine texels.
    pub reduction: Reduction,
    /// The border colour: the bits of floats or of integers, whichever the view has.
    pub border: [u32; 4],
    /// Whether coordinates are in texels, rather than from 0 to 1.
    pub unnormalized: bool,
    /// Whether cube maps are non-seamless: each face is sampled as a 2D image, with the address modes.
    pub non_seamless_cube_map: bool,
}

impl Sampler {
    /// The limit on anisotropy.
    pub const MAX_ANISOTROPY: f32 = 16.0;
    /// The limit on the magnitude of the sum of the sampler's and the shader's bias.
    pub const MAX_LOD_BIAS: f32 = 16.0;
    /// The fractional bits of filter weights, between texels and between mip levels.
    pub const WEIGHT_BITS: u32 = 8;

    /// The form that descriptors hold.
    pub fn encode(&self) -> SamplerWords {
        let mut state = DescriptorState::default();
        state.set_sampler(self);
        *state.sampler_mut()
    }
}

/// The numbers that a [`DescriptorState`] holds. Those before `Width` are its [`StaticState`].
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
    LevelTable,
    BaseLayer,
    BaseLevel,
    Levels,

    LodBias,
    MinLod,
    MaxLod,
    /// The amount by which the maximum anisotropy exceeds one, in [`ANISOTROPY_STEP`]s.
    MaxAnisotropy,
    BorderR,
    BorderG,
    BorderB,
    BorderA,

    /// The view's own limit on the level that is read, counted from its first.
    ViewMinLod,
}

const STATIC_WORDS: usize = Word::Width as usize;
pub(super) const WORDS: usize = Word::ViewMinLod as usize + 1;
pub(super) const ANISOTROPY_STEP: f32 = 1.0 / 256.0;

/// The stored words of the view, which those of the sampler follow.
pub(super) const VIEW_WORDS: usize = 12;

/// A sampler, encoded for shaders to read.
pub type SamplerWords = [u32; 8];

/// For each [`Word`], the stored word that holds it, its first bit there, and how many it has.
#[rustfmt::skip]
pub(super) const PLACES: [(usize, u32, u32); WORDS] = [
    // Texel to Sampling.
    (0, 0, 32), (1, 0, 32), (2, 0, 32), (3, 0, 32), (12, 0, 20),
    // Width to Depth, and Offset to LayerPitch.
    (4, 0, 32), (5, 0, 16), (5, 16, 16), (6, 0, 32), (7, 0, 32), (8, 0, 32),
    // A multisampled view has one level, so SamplePitch and LevelTable share a word. Then BaseLayer to Levels.
    (9, 0, 32), (9, 0, 32), (10, 0, 16), (10, 16, 8), (10, 24, 8),
    // LodBias to MaxAnisotropy, the border, and ViewMinLod.
    (13, 0, 32), (14, 0, 32), (15, 0, 32), (12, 20, 12), (16, 0, 32), (17, 0, 32), (18, 0, 32), (19, 0, 32), (11, 0, 32),
];

/// A bit field in one of the static words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BitField {
    pub word: Word,
    pub shift: u32,
    pub bits: u32,
}

impl BitField {
    pub const TEXEL_BYTES: Self = Self::new(Word::Texel, 0, 5);
    pub const NUMERIC: Self = Self::new(Word::Texel, 5, 4);
    pub const FORMAT: Self = Self::new(Word::Texel, 9, 8);
    pub const IS_COMPRESSED: Self = Self::new(Word::Texel, 17, 1);
    pub const COLOR_MODEL: Self = Self::new(Word::Texel, 18, 3);
    pub const IS_NARROW: Self = Self::new(Word::Texel, 21, 1);
    pub const IS_EXPLICIT: Self = Self::new(Word::Texel, 22, 1);
    pub const TILE_ROW_BITS: Self = Self::new(Word::Texel, 25, 4);
    pub const TILE_DEPTH_BITS: Self = Self::new(Word::Texel, 29, 3);
    pub const HAS_BASE_LAYER: Self = Self::new(Word::Arrangement, 12, 1);
    pub const HAS_MIN_LOD: Self = Self::new(Word::Arrangement, 13, 1);
    pub const SAMPLES: Self = Self::new(Word::Arrangement, 14, 7);
    pub const IS_MIPMAPPED: Self = Self::new(Word::Arrangement, 21, 1);
    /// The size of a texel or a compressed block, in a tiled view.
    pub const BLOCK_BYTES: Self = Self::new(Word::Arrangement, 22, 5);
    pub const MAG_FILTER: Self = Self::new(Word::Sampling, 9, 1);
    pub const MIN_FILTER: Self = Self::new(Word::Sampling, 10, 1);
    pub const MIP_FILTER: Self = Self::new(Word::Sampling, 11, 1);
    pub const COMPARE: Self = Self::new(Word::Sampling, 12, 3);
    pub const REDUCTION: Self = Self::new(Word::Sampling, 15, 2);
    pub const IS_ANISOTROPIC: Self = Self::new(Word::Sampling, 17, 1);
    pub const IS_UNNORMALIZED: Self = Self::new(Word::Sampling, 18, 1);
    pub const IS_NON_SEAMLESS: Self = Self::new(Word::Sampling, 19, 1);

    const fn new(word: Word, shift: u32, bits: u32) -> Self {
        Self { word, shift, bits }
    }

    pub const fn chroma_at_midpoint(axis: usize) -> Self {
        Self::new(Word::Texel, 23 + axis as u32, 1)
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

/// The part of a [`DescriptorState`] that decides which code a shader needs: the key of a variant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StaticState(pub(crate) [u32; STATIC_WORDS]);

/// The view and the sampler of a descriptor, encoded for shaders to read. The default is the null descriptor.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct DescriptorState(pub [u32; VIEW_WORDS + size_of::<SamplerWords>() / 4]);

impl DescriptorState {
    /// The words that select a variant.
    #[inline]
    pub fn static_state(&self) -> StaticState {
        StaticState(std::array::from_fn(|at| self.word(at)))
    }

    /// The view's format, if it has one.
    pub fn format(&self) -> Option<Format> {
        Format::from_id(self.get(BitField::FORMAT) as u8)
    }

    /// The shape of the view's tiles.
    pub fn tiling(&self) -> Tiling {
        Tiling {
            row_bits: self.get(BitField::TILE_ROW_BITS) as u8,
            depth_bits: self.get(BitField::TILE_DEPTH_BITS) as u8,
        }
    }

    /// The byte offset of the first texel of a view that is not 3D.
    pub fn offset(&self) -> u32 {
        let [offset, layer, pitch] = [Word::Offset, Word::BaseLayer, Word::LayerPitch].map(|it| self.word(it as usize));
        if self.tiling().row_bytes().is_some() { offset.wrapping_add(layer.wrapping_mul(pitch)) } else { offset }
    }

    /// The sampler part.
    #[inline]
    pub fn sampler_mut(&mut self) -> &mut SamplerWords {
        self.0.last_chunk_mut().expect("the sampler comes last")
    }

    /// The state of an encoded sampler, with no view.
    #[inline]
    pub fn of_sampler(words: &SamplerWords) -> Self {
        let mut state = Self::default();
        *state.sampler_mut() = *words;
        state
    }

    /// The state of a view, with no sampler.
    pub fn of_view(view: &View) -> Self {
        let mut state = Self::default();
        if view.format.is_viewable() || view.format.info().decoded.is_some() || view.format.info().ycbcr.is_some() {
            state.set_view(view);
        }
        state
    }

    fn set_view(&mut self, view: &View) {
        self.set_format(view.format);
        self.set_swizzle(view.swizzle);

        self.set(BitField::SAMPLES, view.samples);
        self.set(BitField::IS_MIPMAPPED, (view.levels > 1).into());
        let MipLayout { offset, row_pitch, layer_pitch, sample_pitch, tiling } = view.first_level;
        // Among tiles, a layer is not found by adding a constant, so code adds the base layer to its index.
        let skipped_layers = if tiling.row_bytes().is_some() { 0 } else { view.base_layer };
        // The level table's offsets exclude the base layer, so code that uses the table must add it.
        self.set(BitField::HAS_BASE_LAYER, (view.levels > 1 && skipped_layers > 0).into());
        self.set(BitField::TILE_ROW_BITS, tiling.row_bits.into());
        self.set(BitField::TILE_DEPTH_BITS, tiling.depth_bits.into());
        self.set(BitField::BLOCK_BYTES, tiling.row_bytes().map_or(0, |_| view.format.info().block_bytes));
        let offset = offset.wrapping_add(skipped_layers.wrapping_mul(layer_pitch));
        self.set_words(Word::Width, &view.extent);
        let last = if view.samples > 1 { sample_pitch } else { view.level_table };
        self.set_words(Word::Offset, &[offset, row_pitch, layer_pitch, last]);
        self.set_words(Word::BaseLayer, &[view.base_layer, view.base_level, view.levels]);
    }

    pub(super) fn set_swizzle(&mut self, swizzle: [Swizzle; 4]) {
        for (component, source) in swizzle.into_iter().enumerate() {
            self.set(BitField::swizzle(component), source as u32);
        }
    }

    /// Keeps reads from the view's levels below `min_lod`, which is counted from its first.
    pub fn set_min_lod(&mut self, min_lod: f32) {
        let min_lod = min_lod.min(self.word(Word::Levels as usize).saturating_sub(1) as f32).max(0.0);
        self.set(BitField::HAS_MIN_LOD, (min_lod > 0.0).into());
        self.set_words(Word::ViewMinLod, &[min_lod.to_bits()]);
    }

    /// Sets how samples are converted, if the view has a Y′CbCr format.
    pub fn set_conversion(&mut self, conversion: &YcbcrConversion) {
        self.set(BitField::COLOR_MODEL, conversion.model as u32);
        self.set(BitField::IS_NARROW, conversion.is_narrow_range.into());
        self.set(BitField::IS_EXPLICIT, conversion.explicit_reconstruction.into());
        for (axis, chroma_at_midpoint) in conversion.chroma_at_midpoint.into_iter().enumerate() {
            self.set(BitField::chroma_at_midpoint(axis), chroma_at_midpoint.into());
        }
    }

    /// Replaces the sampler part.
    pub fn set_sampler(&mut self, sampler: &Sampler) {
        for (axis, &mode) in sampler.address.iter().enumerate() {
            self.set(BitField::address(axis), mode as u32);
        }
        self.set(BitField::MAG_FILTER, sampler.mag_filter as u32);
        self.set(BitField::MIN_FILTER, sampler.min_filter as u32);
        self.set(BitField::MIP_FILTER, sampler.mip_filter as u32);
        self.set(BitField::COMPARE, sampler.compare as u32);
        self.set(BitField::REDUCTION, sampler.reduction as u32);
        self.set(BitField::IS_ANISOTROPIC, (sampler.max_anisotropy > 1.0).into());
        self.set(BitField::IS_UNNORMALIZED, sampler.unnormalized.into());
        self.set(BitField::IS_NON_SEAMLESS, sampler.non_seamless_cube_map.into());
        self.set_words(Word::LodBias, &[sampler.lod_bias, sampler.min_lod, sampler.max_lod].map(f32::to_bits));
        let excess = sampler.max_anisotropy.min(Sampler::MAX_ANISOTROPY) - 1.0;
        self.set_words(Word::MaxAnisotropy, &[(excess / ANISOTROPY_STEP).round() as u32]);
        self.set_words(Word::BorderR, &sampler.border);
    }

    /// Describes the texels of a viewable format, those that a compressed one decodes to, or a Y′CbCr format's luma.
    pub(super) fn set_format(&mut self, format: Format) {
        let info = format.info().decoded.unwrap_or(format).info();
        self.set(BitField::FORMAT, format.id().into());
        self.set(BitField::IS_COMPRESSED, format.info().decoded.is_some().into());
        if let Some(layout) = &info.ycbcr {
            return self.set_components(&layout.luma);
        }
        let mut channels = info.channels;
        // A 64-bit integer moves as two words.
        if channels[0].bits == 64 {
            channels[..2].copy_from_slice(&[0, 32].map(|offset| Channel { offset, bits: 32 }));
        }
        // Without this, the border colour's alpha would show.
        if format.has_padded_alpha() {
            channels[3] = Channel::default();
        }
        self.set_texels(info.block_bytes, info.numeric, channels);
    }

    pub(super) fn set_components(&mut self, group: &ComponentGroup) {
        self.set_texels(group.texel_bytes, Numeric::Unorm, group.channels);
    }

    fn set_texels(&mut self, bytes: u32, numeric: Numeric, channels: [Channel; 4]) {
        self.set(BitField::TEXEL_BYTES, bytes);
        self.set(BitField::NUMERIC, numeric as u32);
        for (at, channel) in channels.into_iter().enumerate() {
            self.set(BitField::channel_offset(at), channel.offset.into());
            self.set(BitField::channel_bits(at), channel.bits.into());
        }
    }

    /// The [`Word`] with a number.
    #[inline]
    pub(super) fn word(&self, number: usize) -> u32 {
        let (at, shift, bits) = PLACES[number];
        self.0[at] >> shift & mask(bits)
    }

    #[inline]
    fn get(&self, field: BitField) -> u32 {
        self.word(field.word as usize) >> field.shift & mask(field.bits)
    }

    fn set(&mut self, field: BitField, value: u32) {
        let (at, shift, _) = PLACES[field.word as usize];
        self.set_bits((at, shift + field.shift, field.bits), value);
    }

    fn set_words(&mut self, first: Word, words: &[u32]) {
        PLACES[first as usize..].iter().zip(words).for_each(|(&place, &word)| self.set_bits(place, word));
    }

    fn set_bits(&mut self, (at, shift, bits): (usize, u32, u32), value: u32) {
        self.0[at] = self.0[at] & !(mask(bits) << shift) | (value & mask(bits)) << shift;
    }
}

/// The lowest `bits` bits, of which there is at least one.
pub(super) const fn mask(bits: u32) -> u32 {
    u32::MAX >> (u32::BITS - bits)
}
