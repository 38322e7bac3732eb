//! What drawing needs besides shaders: attachments, render passes and fixed-function state.

pub mod attachment;
pub mod pipeline_state;
pub mod render_pass;
pub mod state;
pub mod vertex_input;

use crate::vk;
use tachylite_runtime::raster::Rect;

/// Converts a rectangle from an offset and an extent to two corners.
pub fn rect(vk::Rect2D { offset, extent }: vk::Rect2D) -> Rect {
    let max = [offset.x.saturating_add_unsigned(extent.width), offset.y.saturating_add_unsigned(extent.height)];
    Rect { min: [offset.x, offset.y], max }
}

/// Converts a Vulkan enum value by indexing `all`, which lists the variants in Vulkan's order.
fn from_vk_enum<T: Copy + Default>(all: &[T], number: i32) -> T {
    all.get(number as usize).copied().unwrap_or_default()
}
