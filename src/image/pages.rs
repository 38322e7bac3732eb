//! The layout of a *page cache*: one thread's memory of decoded texels, through which shaders read compressed images.
//!
//! A *page* is a rectangle of one layer of one level, and an *apron*: the column to its right and the row below it,
//! which wrap around at the level's edge. So with a repeating sampler, all four taps of a linear filter lie in the page
//! of the first. That also serves clamping to the edge, if a tap of no weight may hold any bits. In other cases each
//! tap is looked up by itself.
//!
//! The memory starts with a hash table of [`PageTag`]s, and the pages follow. Generated code looks for a page's tag,
//! and if that is missing, makes a [`PageRequest`]. The runtime writes both the tags and the pages.

use bytemuck::{Pod, Zeroable};

/// The width of a page, without its apron.
pub const WIDTH: u32 = 16;
/// Pages of decoded texels up to this size are square. Pages of larger texels are half as high.
pub const MAX_SQUARE_TEXEL_BYTES: u32 = 4;
/// The texels from one row of a page to the next.
pub const ROW_TEXELS: u32 = WIDTH + 1;
/// The bytes from one page to the next.
pub const PAGE_BYTES: u32 = 1280;
/// The most pages that a cache can hold.
pub const PAGES: u32 = 1 << 15;
/// The number of tags, a power of two.
pub const TAGS: u32 = 1 << 14;
/// Where the first page starts.
pub const FIRST_PAGE: u32 = TAGS * size_of::<PageTag>() as u32;
/// The size of the whole memory.
pub const CACHE_BYTES: u32 = FIRST_PAGE + PAGES * PAGE_BYTES;

/// What identifies a page within one table of allocations: the device address of its layer, low half first, and a word
/// with its format and its place in the layer. That word is never zero.
pub type PageKey = [u32; 3];

/// An entry of the hash table. All zeros is an empty one.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct PageTag {
    /// The page that it is for.
    pub key: PageKey,
    /// Where the page starts in the cache.
    pub offset: u32,
}

/// The words of a [`crate::ir::Service::DecodePage`] request. The first is replaced by the [`PageTag::offset`] of a
/// page that holds the texel and its three neighbours to the right and below. Those texels stay there while the
/// workgroup's other invocations make one such request each.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct PageRequest {
    /// The page.
    pub key: PageKey,
    /// The index of the tag in which it was looked for.
    pub tag: u32,
    /// The image's descriptor.
    pub handle: u32,
    /// The stride between the level's rows of blocks.
    pub row_pitch: u32,
    /// The level's width and height, in texels.
    pub extent: [u16; 2],
    /// The texel that is wanted.
    pub texel: [u16; 2],
}
