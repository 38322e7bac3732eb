//! The commands that run compute shaders.

use super::CommandBuffer;
use crate::buffer::Buffer;
use crate::recording::Command;
use crate::vk;
use tachylite_runtime::Grid;

pub fn direct(commands: &mut CommandBuffer, width: u32, height: u32, depth: u32) {
    with_base(commands, 0, 0, 0, width, height, depth);
}

pub fn with_base(commands: &mut CommandBuffer, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32) {
    commands.push(Command::Dispatch(Grid { base: [x, y, z], count: [width, height, depth] }));
}

pub fn indirect(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64) {
    commands.push(Command::DispatchIndirect(buffer.range(offset, size_of::<vk::DispatchIndirectCommand>() as u64)));
}
