//! Which outputs and input attachments of a fragment shader stand for which attachments, in dynamic rendering.

use crate::{ffi, vk};
use std::array::from_fn;
use tachylite::graphics::{ColorLocations, InputIndex, InputIndices, TileLayout};

pub unsafe fn color_locations(info: &vk::RenderingAttachmentLocationInfo) -> ColorLocations {
    // SAFETY: the array is null or valid.
    match unsafe { ffi::optional_slice(info.color_attachment_locations, info.color_attachment_count) } {
        [] => ColorLocations::default(),
        given => ColorLocations(from_fn(|at| u8::try_from(*given.get(at)?).ok())),
    }
}

pub unsafe fn input_indices(info: &vk::RenderingInputAttachmentIndexInfo) -> InputIndices {
    // SAFETY: the pointers are null or valid.
    let (colors, depth, stencil) = unsafe {
        (
            ffi::optional_slice(info.color_attachment_input_indices, info.color_attachment_count),
            info.depth_input_attachment_index.as_ref(),
            info.stencil_input_attachment_index.as_ref(),
        )
    };
    let given =
        |&index: &u32| if index == vk::ATTACHMENT_UNUSED { InputIndex::Unused } else { InputIndex::Number(index) };
    from_fn(|attachment| match attachment {
        TileLayout::DEPTH => depth.map_or(InputIndex::Undecorated, given),
        TileLayout::STENCIL => stencil.map_or(InputIndex::Undecorated, given),
        color if colors.is_empty() => InputIndex::Number(color as u32),
        color => colors.get(color).map_or(InputIndex::Unused, given),
    })
}

/// The indices with which dynamic rendering begins.
pub fn initial_input_indices() -> InputIndices {
    // SAFETY: the pointers are null.
    unsafe { input_indices(&Default::default()) }
}
