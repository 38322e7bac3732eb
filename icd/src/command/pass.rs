//! The commands that begin and end render passes, subpasses and dynamic rendering, and `vkCmdClearAttachments`.

use super::CommandBuffer;
use super::current_pass::CurrentPass;
use crate::ffi::{self, Object};
use crate::graphics::attachment::{Clear, Rendering, ResolveOptions, clear_words, implicit_samples};
use crate::graphics::rect;
use crate::graphics::render_pass::RenderPassInstance;
use crate::graphics::state::is_set;
use crate::image::view::ImageView;
use crate::recording::Command;
use crate::vk;
use tachylite::graphics::MAX_COLOR_ATTACHMENTS;
use tachylite_runtime::image::{Operation, RegionError};
use tachylite_runtime::raster::AttachmentId;

/// Records the transfers that belong to the start of a pass. No barrier of the application's covers them.
fn push_all(commands: &mut CommandBuffer, operations: Vec<Operation>) {
    if !operations.is_empty() {
        commands.barrier_except_geometry();
        operations.into_iter().for_each(|operation| commands.push_boxed(operation, Command::Transfer));
        commands.barrier_except_geometry();
    }
}

fn begin(commands: &mut CommandBuffer, plan: Result<Rendering, RegionError>) {
    let Rendering { transfers_before, target, clears, .. } = match plan {
        Ok(rendering) => rendering,
        Err(error) => return commands.refuse(format_args!("a pass does not fit its attachments: {error}")),
    };
    push_all(commands, transfers_before);
    commands.pass = Some(CurrentPass { view_mask: target.view_mask });
    commands.push_boxed(target, Command::BeginPass);
    clears.into_iter().for_each(|clear| commands.push(Command::Clear(clear)));
}

pub fn end(commands: &mut CommandBuffer) {
    if commands.pass.take().is_some() {
        commands.push(Command::EndPass);
    }
}

pub fn end_rendering2(commands: &mut CommandBuffer, _: *const vk::RenderingEndInfoKHR) {
    end(commands);
}

/// Plans a dynamic rendering instance. Attachments are drawn to in place, so suspending is ending with no resolves, and
/// resuming is beginning with no clears. Only a replicated attachment is resolved each time.
unsafe fn plan(info: &vk::RenderingInfo) -> Result<Rendering, RegionError> {
    // SAFETY: the chain is valid.
    let samples = unsafe { implicit_samples(info.next) };
    let mut rendering = Rendering::new(info.render_area, info.layer_count, info.view_mask, samples);
    // SAFETY: the pointers and views are valid or null. A resolve view is read only if there is a resolve mode.
    unsafe {
        let colors = ffi::slice(info.color_attachments, info.color_attachment_count).iter().enumerate();
        let others = [(AttachmentId::Depth, info.depth_attachment), (AttachmentId::Stencil, info.stencil_attachment)];
        let others = others.into_iter().filter_map(|(aspect, it)| Some((aspect, it.as_ref()?)));
        for (aspect, it) in colors.map(|(index, it)| (AttachmentId::Color(index), it)).chain(others) {
            let Some(view) = ImageView::try_get(it.image_view) else { continue };
            rendering.attach(aspect, &view.attachment)?;
            if it.load_op == vk::AttachmentLoadOp::CLEAR && !info.flags.contains(vk::RenderingFlags::RESUMING) {
                let feedback_loop = ffi::find::<vk::AttachmentFeedbackLoopInfoEXT>(it.next);
                if it.image_layout == vk::ImageLayout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT
                    || feedback_loop.is_some_and(|it| is_set(it.feedback_loop_enable))
                {
                    rendering.clear_before(aspect, &view.attachment, info.view_mask, it.clear_value)?;
                } else {
                    rendering.clear(aspect, it.clear_value);
                }
            }
            let ends = !info.flags.contains(vk::RenderingFlags::SUSPENDING);
            if ends {
                rendering.store(aspect, it.store_op);
            }
            let to = match rendering.is_replicated(aspect) {
                true => Some(view),
                false if ends && !it.resolve_mode.is_empty() => ImageView::try_get(it.resolve_image_view),
                false => None,
            };
            if let Some(to) = to {
                let flags =
                    ffi::find::<vk::RenderingAttachmentFlagsInfoKHR>(it.next).map(|it| it.flags).unwrap_or_default();
                let skips_srgb = flags.contains(vk::RenderingAttachmentFlagsKHR::RESOLVE_SKIP_TRANSFER_FUNCTION);
                rendering.resolve(
                    aspect,
                    &view.attachment,
                    &to.attachment,
                    ResolveOptions { mode: it.resolve_mode, skips_srgb },
                )?;
            }
        }
    }
    Ok(rendering)
}

pub unsafe fn begin_rendering(commands: &mut CommandBuffer, info: &vk::RenderingInfo) {
    if commands.check_memory(0) {
        commands.drawing.set(|it| &mut it.color_locations, Default::default());
        // SAFETY: the structure is valid.
        begin(commands, unsafe { plan(info) });
    }
}

pub unsafe fn begin_render_pass<Contents>(commands: &mut CommandBuffer, info: &vk::RenderPassBeginInfo, _: Contents) {
    if commands.check_memory(0) {
        // SAFETY: the structure is valid.
        commands.render_pass = Some(unsafe { RenderPassInstance::new(info) });
        next_subpass(commands, vk::SubpassContents::INLINE);
    }
}

/// Ends the current subpass, if any, and records the barrier before the next one, or before whatever follows the last.
fn end_subpass(commands: &mut CommandBuffer) {
    end(commands);
    commands.barrier_before(commands.render_pass.as_ref().map(RenderPassInstance::waiting_stages).unwrap_or_default());
}

pub fn next_subpass(commands: &mut CommandBuffer, _: vk::SubpassContents) {
    end_subpass(commands);
    if !commands.check_memory(0) {
        return;
    }
    match commands.render_pass.as_mut().and_then(RenderPassInstance::next_subpass) {
        Some(plan) => begin(commands, plan),
        None => commands.refuse("there is no next subpass"),
    }
}

pub fn next_subpass2(commands: &mut CommandBuffer, info: &vk::SubpassBeginInfo, _: &vk::SubpassEndInfo) {
    next_subpass(commands, info.contents);
}

pub fn end_render_pass(commands: &mut CommandBuffer) {
    end_subpass(commands);
}

pub fn end2(commands: &mut CommandBuffer, _: &vk::SubpassEndInfo) {
    end_render_pass(commands);
}

pub unsafe fn clear_attachments(
    commands: &mut CommandBuffer,
    count: u32,
    attachments: *const vk::ClearAttachment,
    rect_count: u32,
    rects: *const vk::ClearRect,
) {
    use vk::ImageAspectFlags as Flags;
    // SAFETY: the arrays are valid.
    let (attachments, rects) = unsafe { (ffi::slice(attachments, count), ffi::slice(rects, rect_count)) };
    for it in attachments {
        let index = it.color_attachment as usize;
        let aspects = [
            (it.aspect_mask.contains(Flags::COLOR) && index < MAX_COLOR_ATTACHMENTS)
                .then_some(AttachmentId::Color(index)),
            it.aspect_mask.contains(Flags::DEPTH).then_some(AttachmentId::Depth),
            it.aspect_mask.contains(Flags::STENCIL).then_some(AttachmentId::Stencil),
        ];
        for aspect in aspects.into_iter().flatten() {
            let value = clear_words(it.clear_value, aspect);
            for part in rects {
                let layers = part.base_array_layer..part.base_array_layer.saturating_add(part.layer_count);
                commands.push(Command::ClearAttachment(Clear { aspect, value, rect: rect(part.rect), layers }));
            }
        }
    }
}
