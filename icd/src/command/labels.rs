//! The regions of `VK_EXT_debug_utils`, which are recorded only for `TACHYLITE_TRACE`.

use super::CommandBuffer;
use crate::recording::Command;
use crate::recording::label::Label;
use crate::vk;

pub unsafe fn begin(commands: &mut CommandBuffer, info: &vk::DebugUtilsLabelEXT) {
    // SAFETY: the structure is valid.
    if let Some(label) = unsafe { Label::begin(info) } {
        commands.push(Command::Label(label));
    }
}

pub fn end(commands: &mut CommandBuffer) {
    if let Some(label) = Label::end() {
        commands.push(Command::Label(label));
    }
}
