//! Starts a recording, with what a secondary command buffer inherits.

use super::descriptor_memory::inherit_heaps;
use super::{CommandBuffer, CurrentPass};
use crate::Result;
use crate::vk;

pub unsafe fn begin(buffer: &mut CommandBuffer, info: &vk::CommandBufferBeginInfo) -> Result {
    buffer.clear();
    // SAFETY: a secondary command buffer's inheritance info is valid, and so is its render pass with
    // `RENDER_PASS_CONTINUE`.
    unsafe {
        if buffer.is_secondary
            && let Some(inherited) = info.inheritance_info.as_ref()
        {
            buffer.drawing.edit_inputs().counts_samples = inherited.occlusion_query_enable != vk::FALSE;
            let continues = info.flags.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
            buffer.pass = continues.then(|| CurrentPass::inherited(inherited));
            inherit_heaps(buffer, inherited);
        }
    }
    Ok(())
}
