//! Turns the binds of `vkQueueBindSparse` into runs of pages.

use crate::Result;
use crate::buffer::Buffer;
use crate::ffi::{self, Object, no_memory};
use crate::image::{Image, aspects};
use crate::memory::DeviceMemory;
use crate::messages::Messengers;
use crate::vk;
use std::sync::Arc;
use tachylite_runtime::fallible::TryGrow;
use tachylite_runtime::image::RegionError;
use tachylite_runtime::{Allocation, BindError, Memory};

/// A run of pages of a sparse resource, and the memory and offset that they get, if any.
pub struct PageRun {
    resource: Arc<Memory>,
    offset: u64,
    size: u64,
    source: Option<(Arc<Memory>, u64)>,
}

impl PageRun {
    pub fn bind(&self) -> std::result::Result<(), BindError> {
        self.resource.bind_pages(
            self.offset,
            self.size,
            self.source.as_ref().map(|(memory, offset)| (&**memory, *offset)),
        )
    }
}

/// The runs of a batch, in order.
pub unsafe fn page_runs(messengers: &Messengers, batch: &vk::BindSparseInfo) -> Result<Vec<PageRun>> {
    let mut runs = Vec::new();
    let mut add = |resource: Option<&Allocation>, bind: vk::SparseMemoryBind| {
        let resource = resource.ok_or_else(|| messengers.fail("a buffer or an image is not sparse"))?.memory().clone();
        // SAFETY: the memory is live or null.
        let source = unsafe { DeviceMemory::try_get(bind.memory) }
            .map(|it| (it.allocation.memory().clone(), bind.memory_offset));
        runs.try_push(PageRun { resource, offset: bind.resource_offset, size: bind.size, source }).map_err(no_memory)
    };
    // SAFETY: the arrays are valid, and their resources are live.
    unsafe {
        for it in ffi::slice(batch.buffer_binds, batch.buffer_bind_count) {
            ffi::slice(it.binds, it.bind_count)
                .iter()
                .try_for_each(|&bind| add(Buffer::get(it.buffer).sparse.as_ref(), bind))?;
        }
        for it in ffi::slice(batch.image_opaque_binds, batch.image_opaque_bind_count) {
            ffi::slice(it.binds, it.bind_count)
                .iter()
                .try_for_each(|&bind| add(Image::get(it.image).sparse.as_deref(), bind))?;
        }
        for it in ffi::slice(batch.image_binds, batch.image_bind_count) {
            let image = Image::get(it.image);
            for bind in ffi::slice(it.binds, it.bind_count) {
                let rows = tile_rows(image, bind)
                    .map_err(|cause| messengers.fail(format_args!("a sparse image cannot be bound: {cause}")))?;
                let (memory, mut memory_offset) = (bind.memory, bind.memory_offset);
                for (resource_offset, size) in rows {
                    add(
                        image.sparse.as_deref(),
                        vk::SparseMemoryBind { resource_offset, size, memory, memory_offset, flags: bind.flags },
                    )?;
                    memory_offset = memory_offset.saturating_add(size);
                }
            }
        }
    }
    Ok(runs)
}

fn tile_rows(
    image: &Image,
    bind: &vk::SparseImageMemoryBind,
) -> std::result::Result<impl Iterator<Item = (u64, u64)>, RegionError> {
    let &vk::SparseImageMemoryBind { subresource, offset, extent, .. } = bind;
    let aspect = aspects(subresource.aspect_mask).next().ok_or(RegionError::NoSuchAspect)?;
    let (z, depth) =
        if image.is_volume { (offset.z.cast_unsigned(), extent.depth) } else { (subresource.array_layer, 1) };
    let origin = [offset.x.cast_unsigned(), offset.y.cast_unsigned(), z];
    image.texels.layout().tile_rows(aspect, subresource.mip_level, origin, [extent.width, extent.height, depth])
}
