//! The subpass or dynamic rendering instance that a command buffer is recording.

use crate::ffi::{self, Object};
use crate::graphics::render_pass::RenderPass;
use crate::vk;
use tachylite::graphics::InputIndices;

/// What recording needs to know about the current subpass or dynamic rendering instance.
pub struct CurrentPass {
    pub view_mask: u32,
}

impl CurrentPass {
    /// The pass that a secondary command buffer continues, with the input indices that it leaves to no pipeline.
    pub unsafe fn inherited(info: &vk::CommandBufferInheritanceInfo) -> (Self, InputIndices) {
        // SAFETY: the render pass is live or null, and the chain is valid.
        let inherited = unsafe {
            match RenderPass::try_get(info.render_pass) {
                Some(RenderPass(all)) => all.get(info.subpass as usize).map(|it| (it.view_mask, it.input_indices)),
                None => ffi::find::<vk::CommandBufferInheritanceRenderingInfo>(info.next)
                    .map(|it| (it.view_mask, InputIndices::default())),
            }
        };
        let (view_mask, input_indices) = inherited.unwrap_or_default();
        (Self { view_mask }, input_indices)
    }

    /// The number of views, which is how many slots a query takes.
    pub fn views(&self) -> u32 {
        self.view_mask.count_ones().max(1)
    }
}
