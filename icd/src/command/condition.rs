//! `VK_EXT_conditional_rendering`. The predicate is read once, when the begin command executes.

use super::CommandBuffer;
use crate::buffer::Buffer;
use crate::ffi::Object;
use crate::recording::Command;
use crate::recording::condition::Condition;
use crate::vk;

pub unsafe fn begin(commands: &mut CommandBuffer, info: &vk::ConditionalRenderingBeginInfoEXT) {
    // SAFETY: the buffer is live.
    let predicate = unsafe { Buffer::get(info.buffer) }.range(info.offset, 4);
    let is_inverted = info.flags.contains(vk::ConditionalRenderingFlagsEXT::INVERTED);
    commands.push(Command::SetCondition(Some(Condition { predicate, is_inverted })));
}

pub fn end(commands: &mut CommandBuffer) {
    commands.push(Command::SetCondition(None));
}
