//! Fills a thread's [page cache](tachylite::image::pages) with the decoded texels of compressed images.
//!
//! Nothing tells the cache when blocks are written. Instead, its tags last for one [epoch](crate::tasks::epoch), and a
//! page keeps a copy of its blocks. A page that is wanted again in a later epoch is decoded only if they differ.

use super::decoders::{Block, Decoder, MAX_BLOCK_SIDE, MIN_BLOCK_SIDE};
use crate::fallible::{TryGrow, try_box};
use crate::memory::span::ByteSpan;
use crate::memory::tables::AddressMap;
use crate::simd::prefetch_line;
use crate::tasks::epoch;
use crate::{Memory, OutOfMemory};
use rustc_hash::FxHashMap;
use std::array::from_fn;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tachylite::image::MipLayout;
use tachylite::image::pages::{
    CACHE_BYTES, FIRST_PAGE, MAX_SQUARE_TEXEL_BYTES, PAGE_BYTES, PAGES, PageKey, PageRequest, PageTag, ROW_TEXELS,
    TAGS, WIDTH,
};

/// The most blocks along an axis of a page, one of which is for the apron.
const MAX_BLOCKS: usize = (WIDTH / MIN_BLOCK_SIDE) as usize + 1;
const MAX_TEXEL_BYTES: usize = 2 * MAX_SQUARE_TEXEL_BYTES as usize;
/// The side of the whole decoded blocks that a page is cut out of. They may stick out at both ends.
const STAGING_SIDE: usize = (WIDTH + 2 * MAX_BLOCK_SIDE) as usize;
const STAGING_PITCH: usize = STAGING_SIDE * MAX_TEXEL_BYTES;
/// A page is evicted this many new pages before its memory is used again, since the invocations that run in lock step
/// with a request may have found it already. In the interpreter those are a whole workgroup, of Vulkan's largest size.
const EVICTION_LEAD: usize = 1024;

/// A cache starts with room for this many pages, and grows by as many.
const GROWTH_PAGES: usize = 4096;
const CACHE_LINE: usize = 64;

/// The pages by which the caches of all threads may still grow. That bounds their memory on machines with many cores.
static SPARE_PAGES: AtomicUsize = AtomicUsize::new(4 * PAGES as usize);

/// Pages are replaced in the order in which they were allocated. Memory is touched only as they are.
pub(super) struct PageCache {
    memory: Memory,
    pages: Vec<Page>,
    /// The index in `pages` of each one that has not been evicted.
    resident: FxHashMap<PageKey, usize>,
    /// The index of the next page to allocate, which wraps around at `capacity`.
    next: usize,
    capacity: usize,
    /// The epoch in which the tags were written, and the address of the table of allocations that their keys refer to.
    valid_for: (u64, u64),
    /// How often the tags have been dropped.
    generation: u64,
    /// The indices of the tags that were written since then, up to as many as there are tags.
    tagged: Vec<u32>,
    staging: [u8; STAGING_SIDE * STAGING_PITCH],
}

#[derive(Default)]
struct Page {
    key: PageKey,
    /// The index of its tag.
    tag: u32,
    /// What it was decoded from. `None` if it has only the texels of the request that allocated it.
    source: Option<Source>,
    /// The last generation in which the image had those blocks.
    checked_in: Option<u64>,
}

/// All that decides a page's texels, besides its key.
#[derive(PartialEq)]
struct Source {
    extent: [u16; 2],
    blocks: [[Block; MAX_BLOCKS]; MAX_BLOCKS],
}

impl PageCache {
    /// Makes the cache if there is none, and returns the address of its memory.
    pub fn prepare(cache: &mut Option<Box<Self>>) -> Result<u64, OutOfMemory> {
        let cache = match cache {
            Some(cache) => cache,
            None => cache.insert(try_box(Self::new()?)?),
        };
        Ok(cache.memory.record().base)
    }

    /// Drops the tags unless they are right for a shader that starts now, with this table of allocations. A key holds
    /// only an index into that table, and each device and each blit has its own.
    #[inline]
    pub fn validate(&mut self, allocations: u64) {
        let now = (epoch::current(), allocations);
        if std::mem::replace(&mut self.valid_for, now) != now {
            self.drop_tags();
        }
    }

    fn drop_tags(&mut self) {
        self.generation += 1;
        if self.tagged.len() == TAGS as usize {
            self.tagged.clear();
            self.tags().fill(PageTag::default());
        }
        while let Some(tag) = self.tagged.pop() {
            self.tags()[tag as usize] = PageTag::default();
        }
    }

    fn new() -> Result<Self, OutOfMemory> {
        let (memory, (pages, resident, tagged)) = (Memory::new(CACHE_BYTES as usize)?, Default::default());
        let capacity = GROWTH_PAGES;
        let mut cache = Self {
            memory,
            pages,
            resident,
            next: 0,
            capacity,
            valid_for: (0, 0),
            generation: 0,
            tagged,
            staging: [0; _],
        };
        cache.tagged.try_grow(TAGS as usize)?;
        cache.reserve(capacity).map(|()| cache)
    }

    fn reserve(&mut self, capacity: usize) -> Result<(), OutOfMemory> {
        // With twice the room, the map clears out removed entries instead of growing.
        self.resident.try_reserve(2 * capacity - self.resident.len())?;
        self.pages.try_grow(capacity - self.pages.len())
    }

    /// Raises the capacity, if the limits and the host's memory allow. Once refused, a cache stays as it is.
    fn grow(&mut self) {
        let take = |spare: usize| spare.checked_sub(GROWTH_PAGES);
        if self.capacity < PAGES as usize
            && self.reserve(self.capacity + GROWTH_PAGES).is_ok()
            && SPARE_PAGES.fetch_update(Relaxed, Relaxed, take).is_ok()
        {
            self.capacity += GROWTH_PAGES;
        }
    }

    #[inline]
    fn tags(&mut self) -> &mut [PageTag] {
        bytemuck::cast_slice_mut(&mut self.memory.bytes_mut()[..FIRST_PAGE as usize])
    }

    /// Serves one invocation, and returns the page's offset. Reads that are scattered over a large image would decode
    /// many texels in vain, so a page is decoded whole, and tagged, only when it is requested for the second time.
    #[inline]
    pub fn serve(&mut self, addresses: AddressMap, request: &PageRequest) -> u32 {
        let tag = self.tags()[request.tag as usize];
        if tag.key == request.key { tag.offset } else { self.fill(addresses, request) }
    }

    #[inline(never)]
    fn fill(&mut self, addresses: AddressMap, request: &PageRequest) -> u32 {
        let known = self.resident.get(&request.key).copied();
        if let Some(index) = known.filter(|&index| self.pages[index].checked_in == Some(self.generation)) {
            return self.tag(request, index);
        }
        let Some(blocks) = PageBlocks::new(addresses, request) else { return FIRST_PAGE };
        let index = known.unwrap_or_else(|| self.allocate(request));
        let offset = page_offset(index);
        let texels = &mut self.memory.bytes_mut()[offset as usize..][..PAGE_BYTES as usize];
        if known.is_none() {
            let wanted = from_fn(|axis| u32::from(request.texel[axis]) - blocks.axes[axis].origin);
            blocks.decode(
                wanted.map(|at| [at, at + 1]),
                |column, row| blocks.read(column, row),
                &mut self.staging,
                texels,
            );
            return offset;
        }
        // The shader is about to read most of the page, in an order that the hardware does not foresee.
        let used_bytes = (blocks.axes[1].len as usize + 1) * ROW_TEXELS as usize * blocks.texel_bytes;
        texels[..used_bytes].chunks(CACHE_LINE).for_each(|line| prefetch_line(line.as_ptr()));
        let source = Source { extent: request.extent, blocks: blocks.read_all() };
        if self.pages[index].source.as_ref() != Some(&source) {
            let all = blocks.axes.map(|axis| [0, axis.len]);
            blocks.decode(all, |column, row| source.blocks[row][column], &mut self.staging, texels);
            self.pages[index].source = Some(source);
        }
        self.pages[index].checked_in = Some(self.generation);
        self.tag(request, index)
    }

    /// Lets generated code find a page, and returns its offset.
    fn tag(&mut self, request: &PageRequest, index: usize) -> u32 {
        self.tags()[request.tag as usize] = PageTag { key: request.key, offset: page_offset(index) };
        if self.tagged.len() < TAGS as usize {
            self.tagged.push(request.tag);
        }
        page_offset(index)
    }

    fn allocate(&mut self, request: &PageRequest) -> usize {
        let index = self.next;
        if index + EVICTION_LEAD == self.capacity && index == self.pages.len() {
            self.grow();
        }
        self.next = (index + 1) % self.capacity;
        if let Some(&Page { key, tag, .. }) = self.pages.get((index + EVICTION_LEAD) % self.capacity) {
            self.resident.remove(&key);
            if self.tags()[tag as usize].key == key {
                self.tags()[tag as usize] = PageTag::default();
            }
        }
        self.pages.resize_with(self.pages.len().max(index + 1), Page::default);
        self.pages[index] = Page { key: request.key, tag: request.tag, ..Page::default() };
        self.resident.insert(request.key, index);
        index
    }
}

fn page_offset(index: usize) -> u32 {
    FIRST_PAGE + index as u32 * PAGE_BYTES
}

impl Drop for PageCache {
    fn drop(&mut self) {
        SPARE_PAGES.fetch_add(self.capacity - GROWTH_PAGES, Relaxed);
    }
}

/// The extent of a page along one axis.
#[derive(Clone, Copy)]
struct PageAxis {
    /// The level's texel at which it starts.
    origin: u32,
    /// Its texels that lie in the level. The apron follows them.
    len: u32,
    /// Whether the page ends at the level's edge, so that the apron repeats the level's first texel.
    wraps: bool,
    /// The texels of a block.
    block_side: u32,
    /// The index in the level of the first block.
    first_block: u32,
    /// The texels of the first block that lie before the page.
    lead: u32,
}

impl PageAxis {
    /// The page of `side` texels that has `texel`, unless that is outside the level's `extent`.
    fn new(texel: u32, extent: u32, side: u32, block_side: u32) -> Option<Self> {
        let origin = texel - texel % side;
        let (end, first_block, lead) = (extent.min(origin + side), origin / block_side, origin % block_side);
        (texel < extent).then(|| Self {
            origin,
            len: end - origin,
            wraps: end == extent,
            block_side,
            first_block,
            lead,
        })
    }

    /// Block `index` along the axis: its index in the level, and where it starts, in texels from the first block.
    fn block(self, index: usize) -> Option<(usize, u32)> {
        let (start, apron) = (index as u32 * self.block_side, self.lead + self.len);
        if start < apron + u32::from(!self.wraps) {
            return Some((self.first_block as usize + index, start));
        }
        (self.wraps && start < apron + self.block_side).then_some((0, apron))
    }
}

/// The blocks of a page, in the image's memory.
struct PageBlocks<'a> {
    layer: ByteSpan<'a>,
    layout: MipLayout,
    block_bytes: u32,
    texel_bytes: usize,
    decoder: Decoder,
    axes: [PageAxis; 2],
}

impl<'a> PageBlocks<'a> {
    /// `None` unless the descriptor is of a compressed image that has the texel.
    fn new(addresses: AddressMap<'a>, request: &PageRequest) -> Option<Self> {
        let state = addresses.image_state(request.handle);
        let format = state.format()?;
        let info = format.info();
        let texel_bytes = info.decoded?.info().block_bytes;
        let axis = |axis: usize, side: u32| {
            PageAxis::new(request.texel[axis].into(), request.extent[axis].into(), side, info.block_extent[axis])
        };
        let start = request.key[0].wrapping_sub(addresses.descriptor(request.handle)?.address as u32);
        Some(Self {
            layer: addresses.buffer_span(request.handle).skip(start as usize),
            layout: MipLayout { row_pitch: request.row_pitch, tiling: state.tiling(), ..MipLayout::default() },
            block_bytes: info.block_bytes,
            texel_bytes: texel_bytes as usize,
            decoder: Decoder::of(format)?,
            axes: [axis(0, WIDTH)?, axis(1, if texel_bytes <= MAX_SQUARE_TEXEL_BYTES { WIDTH } else { WIDTH / 2 })?],
        })
    }

    /// A block, by its indices in the page. It is zero if the page or the memory lacks it.
    #[inline]
    fn read(&self, column: usize, row: usize) -> Block {
        let Some(((x, _), (y, _))) = self.axes[0].block(column).zip(self.axes[1].block(row)) else { return [0; 2] };
        self.block_at(x, y)
    }

    #[inline]
    fn block_at(&self, x: usize, y: usize) -> Block {
        let offset = self.layout.texel_offset(self.block_bytes, [x as u32, y as u32, 0], 0);
        if self.block_bytes as usize == size_of::<Block>() {
            self.layer.get_or_zero(offset)
        } else {
            [self.layer.get_or_zero(offset), 0]
        }
    }

    /// What [`Self::read`] gives for each row and column.
    fn read_all(&self) -> [[Block; MAX_BLOCKS]; MAX_BLOCKS] {
        let mut blocks = [[Block::default(); MAX_BLOCKS]; MAX_BLOCKS];
        for (index, row) in blocks.iter_mut().enumerate() {
            let Some((y, _)) = self.axes[1].block(index) else { break };
            for (index, block) in row.iter_mut().enumerate() {
                let Some((x, _)) = self.axes[0].block(index) else { break };
                *block = self.block_at(x, y);
            }
        }
        blocks
    }

    /// Writes the page's texels from the first to the last of `wanted` along each axis.
    fn decode(&self, wanted: [[u32; 2]; 2], read: impl Fn(usize, usize) -> Block, staging: &mut [u8], page: &mut [u8]) {
        let blocks = |axis: usize| {
            let [first, last] = wanted[axis].map(|texel| texel + self.axes[axis].lead);
            let starts = (0..MAX_BLOCKS).map_while(move |index| Some((index, self.axes[axis].block(index)?.1)));
            starts.filter(move |&(_, start)| start <= last && first < start + self.axes[axis].block_side)
        };
        // The apron's blocks come last, and cover what lies past the level's edge in the blocks before them.
        for (row, y) in blocks(1) {
            for (column, x) in blocks(0) {
                let texels = &mut staging[y as usize * STAGING_PITCH + x as usize * self.texel_bytes..];
                self.decoder.decode(read(column, row), texels, STAGING_PITCH);
            }
        }
        let [left, top] = self.axes.map(|axis| axis.lead as usize);
        let staged = staging[top * STAGING_PITCH + left * self.texel_bytes..].chunks(STAGING_PITCH);
        let rows = page.chunks_exact_mut(ROW_TEXELS as usize * self.texel_bytes).zip(staged);
        for (to, from) in rows.take(wanted[1][1] as usize + 1).skip(wanted[1][0] as usize) {
            to.copy_from_slice(&from[..to.len()]);
        }
    }
}
