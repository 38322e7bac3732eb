//! `VK_EXT_conditional_rendering`. The predicate is read once, when the begin command executes.

use super::{Command, CommandBuffer};
use crate::buffer::Buffer;
use crate::ffi::Object;
use crate::memory::read_words;
use ash::vk;
use tachylite::abi;

pub struct Condition {
    predicate: abi::Buffer,
    is_inverted: bool,
}

impl Condition {
    /// Reads the predicate, and returns whether conditional commands are to be skipped.
    ///
    /// # Safety
    /// The predicate's buffer must be alive.
    pub unsafe fn is_false(&self) -> bool {
        // SAFETY: the caller's promise.
        (unsafe { read_words(self.predicate) }.unwrap_or_default() == [0]) != self.is_inverted
    }
}

impl Command {
    /// Whether conditional rendering applies to this command.
    pub(super) fn is_conditional(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Draw(_)
                | DrawIndirect(_)
                | DrawIndirectByteCount(_)
                | Dispatch(_)
                | DispatchIndirect(_)
                | ClearAttachment(_)
        )
    }
}

pub unsafe fn begin(commands: &mut CommandBuffer, info: &vk::ConditionalRenderingBeginInfoEXT) {
    // SAFETY: the buffer is live.
    let predicate = unsafe { Buffer::get(info.buffer) }.range(info.offset, 4);
    let is_inverted = info.flags.contains(vk::ConditionalRenderingFlagsEXT::INVERTED);
    commands.push(Command::SetCondition(Some(Condition { predicate, is_inverted })));
}

pub fn end(commands: &mut CommandBuffer) {
    commands.push(Command::SetCondition(None));
}
