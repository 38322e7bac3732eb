//! The commands that begin and end passes, and clear their attachments.

use super::{Command, CommandBuffer};
use crate::ffi::{self, Object};
use crate::graphics::attachment::{Clear, Rendering, clear_words};
use crate::graphics::rect;
use crate::graphics::render_pass::{Instance, RenderPass};
use crate::image::view::ImageView;
use ash::vk;
use tachylite::graphics::COLOR_ATTACHMENTS;
use tachylite_runtime::image::{Operation, RegionError};
use tachylite_runtime::raster::Aspect;

/// The pass that a command buffer is in.
pub struct Pass {
    view_mask: u32,
    /// What follows its end.
    after: Vec<Operation>,
}

impl Pass {
    /// The pass that a secondary command buffer continues.
    pub unsafe fn inherited(info: &vk::CommandBufferInheritanceInfo) -> Self {
        // SAFETY: the render pass is live or null, and the chain is valid.
        let view_mask = unsafe {
            match RenderPass::try_get(info.render_pass) {
                Some(RenderPass(subpasses)) => subpasses.get(info.subpass as usize).map(|it| it.view_mask),
                None => ffi::find::<vk::CommandBufferInheritanceRenderingInfo>(info.p_next).map(|it| it.view_mask),
            }
        };
        Self { view_mask: view_mask.unwrap_or(0), after: Vec::new() }
    }

    /// How many queries one takes up.
    pub fn views(&self) -> u32 {
        self.view_mask.count_ones().max(1)
    }
}

fn push_all(commands: &mut CommandBuffer, operations: Vec<Operation>) {
    operations.into_iter().for_each(|operation| commands.push_boxed(operation, Command::Transfer));
}

fn begin(commands: &mut CommandBuffer, plan: Result<Rendering, RegionError>) {
    let Rendering { before, target, clears, after, .. } = match plan {
        Ok(rendering) => rendering,
        Err(error) => return commands.refuse(format_args!("a pass does not fit its attachments: {error}")),
    };
    push_all(commands, before);
    commands.pass = Some(Pass { view_mask: target.view_mask, after });
    commands.push_boxed(target, Command::BeginPass);
    clears.into_iter().for_each(|clear| commands.push(Command::Clear(clear)));
}

pub fn end(commands: &mut CommandBuffer) {
    if let Some(pass) = commands.pass.take() {
        commands.push(Command::EndPass);
        push_all(commands, pass.after);
    }
}

/// Attachments are drawn to in place, so suspending is ending with no resolves, and resuming is beginning with no
/// clears.
unsafe fn plan(info: &vk::RenderingInfo) -> Result<Rendering, RegionError> {
    let mut rendering = Rendering::new(info.render_area, info.layer_count, info.view_mask);
    // SAFETY: the structure's pointers are valid or null, and so are the views. Those for resolves count with a mode.
    unsafe {
        let colors = ffi::slice(info.p_color_attachments, info.color_attachment_count).iter().enumerate();
        let others = [(Aspect::Depth, info.p_depth_attachment), (Aspect::Stencil, info.p_stencil_attachment)];
        let others = others.into_iter().filter_map(|(aspect, it)| Some((aspect, it.as_ref()?)));
        for (aspect, it) in colors.map(|(index, it)| (Aspect::Color(index), it)).chain(others) {
            let Some(view) = ImageView::try_get(it.image_view) else { continue };
            rendering.attach(aspect, &view.attachment)?;
            if it.load_op == vk::AttachmentLoadOp::CLEAR && !info.flags.contains(vk::RenderingFlags::RESUMING) {
                rendering.clear(aspect, it.clear_value);
            }
            let ends = !info.flags.contains(vk::RenderingFlags::SUSPENDING);
            if ends && it.store_op == vk::AttachmentStoreOp::DONT_CARE {
                rendering.discard(aspect);
            }
            let resolves = ends && !it.resolve_mode.is_empty();
            if resolves && let Some(to) = ImageView::try_get(it.resolve_image_view) {
                rendering.resolve(aspect, &view.attachment, &to.attachment)?;
            }
        }
    }
    Ok(rendering)
}

pub unsafe fn begin_rendering(commands: &mut CommandBuffer, info: &vk::RenderingInfo) {
    if commands.has_room_for(0) {
        // SAFETY: the structure is valid.
        begin(commands, unsafe { plan(info) });
    }
}

pub unsafe fn begin_render_pass<Contents>(commands: &mut CommandBuffer, info: &vk::RenderPassBeginInfo, _: Contents) {
    if commands.has_room_for(0) {
        // SAFETY: the structure is valid.
        commands.render_pass = Some(unsafe { Instance::new(info) });
        next_subpass(commands, vk::SubpassContents::INLINE);
    }
}

pub fn next_subpass(commands: &mut CommandBuffer, _: vk::SubpassContents) {
    end(commands);
    if !commands.has_room_for(0) {
        return;
    }
    match commands.render_pass.as_mut().and_then(Instance::next_subpass) {
        Some(plan) => begin(commands, plan),
        None => commands.refuse("there is no next subpass"),
    }
}

pub fn next_subpass2(commands: &mut CommandBuffer, info: &vk::SubpassBeginInfo, _: &vk::SubpassEndInfo) {
    next_subpass(commands, info.contents);
}

pub fn end2(commands: &mut CommandBuffer, _: &vk::SubpassEndInfo) {
    end(commands);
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
            (it.aspect_mask.contains(Flags::COLOR) && index < COLOR_ATTACHMENTS).then_some(Aspect::Color(index)),
            it.aspect_mask.contains(Flags::DEPTH).then_some(Aspect::Depth),
            it.aspect_mask.contains(Flags::STENCIL).then_some(Aspect::Stencil),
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
