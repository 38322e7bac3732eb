//! The subpass or dynamic rendering instance that a command buffer is recording.

use crate::ffi::{self, Object};
use crate::graphics::render_pass::RenderPass;
use crate::vk;

/// What recording needs to know about the current subpass or dynamic rendering instance.
pub struct CurrentPass {
    pub view_mask: u32,
}

impl CurrentPass {
    /// The pass that a secondary command buffer continues.
    pub unsafe fn inherited(info: &vk::CommandBufferInheritanceInfo) -> Self {
        // SAFETY: the render pass is live or null, and the chain is valid.
        let view_mask = unsafe {
            match RenderPass::try_get(info.render_pass) {
                Some(RenderPass(subpasses)) => subpasses.get(info.subpass as usize).map(|it| it.view_mask),
                None => ffi::find::<vk::CommandBufferInheritanceRenderingInfo>(info.next).map(|it| it.view_mask),
            }
        };
        Self { view_mask: view_mask.unwrap_or(0) }
    }

    /// The number of views, which is how many slots a query takes.
    pub fn views(&self) -> u32 {
        self.view_mask.count_ones().max(1)
    }
}
