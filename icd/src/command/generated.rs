//! The commands whose work is described in device memory: generated commands and indirect copies.

use super::CommandBuffer;
use crate::ffi::Object;
use crate::generated_commands::{CommandsLayout, ExecutionSet};
use crate::image::Image;
use crate::recording::Command;
use crate::recording::generated::{BoundState, GeneratedCommands};
use crate::recording::indirect::IndirectCopies;
use crate::vk;

pub fn preprocess(_: vk::CommandBuffer, _: &vk::GeneratedCommandsInfoEXT, _: vk::CommandBuffer) {}

pub unsafe fn execute(commands: &mut CommandBuffer, _: vk::Bool32, info: &vk::GeneratedCommandsInfoEXT) {
    // SAFETY: the layout is live, and the set is live or null.
    let (layout, set) = unsafe {
        (CommandsLayout::get(info.indirect_commands_layout), ExecutionSet::try_get(info.indirect_execution_set))
    };
    let generated = GeneratedCommands {
        layout: layout.clone(),
        execution_set: set.cloned(),
        sequences: (info.indirect_address, info.indirect_address_size),
        max_sequences: info.max_sequence_count,
        count_address: info.sequence_count_address,
        max_draws: info.max_draw_count,
        bound: BoundState {
            setup: commands.drawing.setup().clone(),
            indices: commands.drawing.indices(),
            ray_pipeline: commands.ray_pipeline.clone(),
            ray_stack_bytes: commands.ray_stack_bytes,
        },
    };
    commands.push_boxed(generated, Command::Generated);
}

pub fn copy_memory(commands: &mut CommandBuffer, info: &vk::CopyMemoryIndirectInfoKHR) {
    let copies = IndirectCopies { arguments: info.copy_address_range, count: info.copy_count, image: None };
    commands.push_boxed(copies, Command::CopyIndirect);
}

pub unsafe fn copy_memory_to_image(commands: &mut CommandBuffer, info: &vk::CopyMemoryToImageIndirectInfoKHR) {
    if commands.check_memory(0) {
        // SAFETY: the image is live.
        let image = Some(unsafe { Image::get(info.dst_image) }.clone());
        let copies = IndirectCopies { arguments: info.copy_address_range, count: info.copy_count, image };
        commands.push_boxed(copies, Command::CopyIndirect);
    }
}
