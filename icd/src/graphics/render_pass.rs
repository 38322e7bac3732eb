//! `VkRenderPass` and `VkFramebuffer`.
//!
//! Each subpass runs as one dynamic rendering instance, with a barrier before and after it. The subpass dependencies
//! decide only whether later geometry has to wait at those barriers.

use super::attachment::{Rendering, ResolveOptions, add_format, implicit_samples};
use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::image::attachment::Attachment;
use crate::image::view::ImageView;
use crate::vk::{self, PipelineStageFlags2 as Stages};
use std::sync::Arc;
use tachylite::graphics::{Formats, MAX_COLOR_ATTACHMENTS};
use tachylite_runtime::fallible::room_for;
use tachylite_runtime::image::RegionError;
use tachylite_runtime::raster::AttachmentId;

/// The reads of descriptors that the application keeps in its own memory.
pub const DESCRIPTOR_ACCESSES: vk::AccessFlags2 = vk::AccessFlags2::DESCRIPTOR_BUFFER_READ_EXT
    .union(vk::AccessFlags2::RESOURCE_HEAP_READ_EXT)
    .union(vk::AccessFlags2::SAMPLER_HEAP_READ_EXT);

pub struct RenderPass(pub Arc<[Subpass]>);
object!(RenderPass, vk::RenderPass);

/// One aspect of an attachment, which is given by its index in the render pass.
#[derive(Clone, Copy)]
struct AttachmentAspect {
    attachment: usize,
    aspect: AttachmentId,
}

/// A `LOAD_OP_CLEAR`, which happens in the first subpass that uses the attachment.
struct LoadClear {
    plane: AttachmentAspect,
    /// The views that no earlier subpass used, or zero without multiview.
    views: u32,
    /// Whether the rasteriser can do the clear: the attachment is only a render target here, and no view was used
    /// earlier.
    is_target: bool,
}

struct Resolve {
    from: AttachmentAspect,
    /// The index of the resolve attachment. Without one, the source is resolved only if it is replicated.
    to: Option<usize>,
    options: ResolveOptions,
}

#[derive(Default)]
pub struct Subpass {
    pub view_mask: u32,
    pub formats: Formats,
    implicit_samples: Option<u32>,
    /// The stages of this subpass that depend on earlier work; and for the last, those that depend on the render pass.
    waiting_stages: Stages,
    later_waiting_stages: Stages,
    targets: Vec<AttachmentAspect>,
    resolves: Vec<Resolve>,
    /// The input and resolve attachments.
    others: Vec<usize>,
    loads: Vec<LoadClear>,
    /// The store operations of the render targets, in the last subpass.
    stores: Vec<(AttachmentId, vk::AttachmentStoreOp)>,
}

const DEPTH_STENCIL: [AttachmentId; 2] = [AttachmentId::Depth, AttachmentId::Stencil];

fn used(attachment: u32) -> Option<usize> {
    (attachment != vk::ATTACHMENT_UNUSED).then_some(attachment as usize)
}

/// A subpass in either version of Vulkan's structures, with each reference reduced to its attachment.
struct SubpassDescription {
    view_mask: u32,
    inputs: Vec<u32>,
    colors: Vec<u32>,
    color_resolves: Vec<u32>,
    depth_stencil: Option<u32>,
    extensions: SubpassExtensions,
}

/// What the chain of a `VkSubpassDescription2` adds.
#[derive(Default)]
struct SubpassExtensions {
    depth_stencil_resolve: Option<u32>,
    /// For depth and for stencil.
    resolve_modes: [vk::ResolveModeFlags; 2],
    implicit_samples: Option<u32>,
}

impl SubpassExtensions {
    unsafe fn new(chain: *const std::ffi::c_void) -> Self {
        // SAFETY: the chain is valid.
        unsafe {
            let it = ffi::find::<vk::SubpassDescriptionDepthStencilResolve>(chain).copied().unwrap_or_default();
            Self {
                depth_stencil_resolve: it.depth_stencil_resolve_attachment.as_ref().map(|to| to.attachment),
                resolve_modes: [it.depth_resolve_mode, it.stencil_resolve_mode],
                implicit_samples: implicit_samples(chain),
            }
        }
    }
}

/// An attachment's format, and its load and store operations. In each pair the first is for colour or depth, and the
/// second for stencil.
struct AttachmentDescription {
    format: vk::Format,
    flags: vk::AttachmentDescriptionFlags,
    load: [vk::AttachmentLoadOp; 2],
    store: [vk::AttachmentStoreOp; 2],
}

/// The [`AttachmentDescription`] of each attachment of a `VkRenderPassCreateInfo` or a `VkRenderPassCreateInfo2`.
macro_rules! attachments {
    ($info:ident) => {
        Vec::from_iter(ffi::slice($info.attachments, $info.attachment_count).iter().map(|it| AttachmentDescription {
            format: it.format,
            flags: it.flags,
            load: [it.load_op, it.stencil_load_op],
            store: [it.store_op, it.stencil_store_op],
        }))
    };
}

/// A subpass dependency in either version of Vulkan's structures.
struct Dependency {
    source: u32,
    destination: u32,
    waiting_stages: Stages,
}

/// The [`Dependency`] of a `VkSubpassDependency` or a `VkSubpassDependency2`, whose stages a barrier may override.
macro_rules! dependency {
    ($it:ident, $barrier:expr) => {{
        let (barrier, stages): (Option<&vk::MemoryBarrier2>, _) = ($barrier, $it.dst_stage_mask.bits());
        let waiting_stages = barrier.map_or(Stages::from_bits_truncate(stages.into()), |barrier| {
            if barrier.dst_access_mask.intersects(DESCRIPTOR_ACCESSES) {
                Stages::ALL_COMMANDS
            } else {
                barrier.dst_stage_mask
            }
        });
        Dependency { source: $it.src_subpass, destination: $it.dst_subpass, waiting_stages }
    }};
}

/// The [`SubpassDescription`] of a `VkSubpassDescription` or a `VkSubpassDescription2`, whose members have the same
/// names.
macro_rules! describe {
    ($subpass:ident, $view_mask:expr, $extensions:expr) => {{
        let (inputs, colors) = ($subpass.input_attachment_count, $subpass.color_attachment_count);
        let lists = [
            ffi::slice($subpass.input_attachments, inputs),
            ffi::slice($subpass.color_attachments, colors),
            ffi::optional_slice($subpass.resolve_attachments, colors),
        ];
        let [inputs, colors, color_resolves] =
            lists.map(|references| references.iter().map(|it| it.attachment).collect());
        SubpassDescription {
            view_mask: $view_mask,
            inputs,
            colors,
            color_resolves,
            depth_stencil: $subpass.depth_stencil_attachment.as_ref().map(|it| it.attachment),
            extensions: $extensions,
        }
    }};
}

impl Subpass {
    fn new(description: &SubpassDescription, attachments: &[AttachmentDescription]) -> Self {
        let skip = vk::AttachmentDescriptionFlags::RESOLVE_SKIP_TRANSFER_FUNCTION_KHR;
        let skips_srgb = |to: usize| attachments.get(to).is_some_and(|it| it.flags.contains(skip));
        let SubpassExtensions { depth_stencil_resolve, resolve_modes, implicit_samples } = description.extensions;
        let mut subpass = Self { view_mask: description.view_mask, implicit_samples, ..Self::default() };
        let mut add = |attachment: u32, aspect, resolved: Option<u32>, mode: vk::ResolveModeFlags| {
            let Some(from) = used(attachment).map(|attachment| AttachmentAspect { attachment, aspect }) else {
                return;
            };
            subpass.targets.push(from);
            let to = resolved.and_then(used).filter(|_| !mode.is_empty());
            if to.is_some() || implicit_samples.is_some() {
                let options = ResolveOptions { mode, skips_srgb: skips_srgb(to.unwrap_or(from.attachment)) };
                subpass.resolves.push(Resolve { from, to, options });
            }
        };
        for (index, &color) in description.colors.iter().enumerate() {
            let resolved = description.color_resolves.get(index).copied();
            add(color, AttachmentId::Color(index), resolved, vk::ResolveModeFlags::AVERAGE);
        }
        if let Some(attachment) = description.depth_stencil {
            for (aspect, mode) in DEPTH_STENCIL.into_iter().zip(resolve_modes) {
                add(attachment, aspect, depth_stencil_resolve, mode);
            }
        }
        let others = description.inputs.iter().chain(&description.color_resolves).copied();
        subpass.others = others.chain(depth_stencil_resolve).filter_map(used).collect();
        subpass
    }

    fn attachments(&self) -> impl Iterator<Item = usize> {
        self.targets.iter().map(|plane| plane.attachment).chain(self.others.iter().copied())
    }

    /// Adds the clears of the attachments that this subpass is the first to use. `loaded` holds, for each attachment,
    /// the mask of views that earlier subpasses used.
    fn add_loads(&mut self, attachments: &[AttachmentDescription], loaded: &mut [u32]) {
        let all_views = self.view_mask.max(1);
        for attachment in self.attachments().collect::<Vec<_>>() {
            let new_views = all_views & !loaded[attachment];
            loaded[attachment] |= new_views;
            let [main_op, stencil_op] = attachments[attachment].load;
            let mut targets = self.targets.iter().filter(|plane| plane.attachment == attachment).map(|it| it.aspect);
            let target = targets.next();
            let is_only_drawn = new_views == all_views && !self.others.contains(&attachment);
            // The format is not known here, so list all three aspects. Those that the attachment lacks are skipped
            // later.
            let color = target.filter(|aspect| !DEPTH_STENCIL.contains(aspect));
            let planes = [
                (color.unwrap_or(AttachmentId::Color(0)), main_op, color.is_some()),
                (AttachmentId::Depth, main_op, target == Some(AttachmentId::Depth)),
                (AttachmentId::Stencil, stencil_op, target == Some(AttachmentId::Depth)),
            ];
            for (aspect, op, is_drawn) in planes {
                if op == vk::AttachmentLoadOp::CLEAR && new_views != 0 {
                    let (plane, views) = (AttachmentAspect { attachment, aspect }, new_views & self.view_mask);
                    self.loads.push(LoadClear { plane, views, is_target: is_drawn && is_only_drawn });
                }
            }
        }
    }
}

/// A render pass instance: the arguments of `vkCmdBeginRenderPass`, and the index of the next subpass.
pub struct RenderPassInstance {
    subpasses: Arc<[Subpass]>,
    attachments: Arc<[Arc<Attachment>]>,
    area: vk::Rect2D,
    layers: u32,
    clear_values: Vec<vk::ClearValue>,
    next: usize,
}

impl RenderPassInstance {
    pub unsafe fn new(info: &vk::RenderPassBeginInfo) -> Self {
        // SAFETY: the structure's handles, chain and arrays are valid. Clear values are read only if one is used.
        unsafe {
            let (subpasses, framebuffer) = (&RenderPass::get(info.render_pass).0, Framebuffer::get(info.framebuffer));
            let attachments = framebuffer.attachments.clone().unwrap_or_else(|| {
                let given = ffi::find::<vk::RenderPassAttachmentBeginInfo>(info.next).copied().unwrap_or_default();
                attachments_of(given.attachments, given.attachment_count)
            });
            let has_clears = subpasses.iter().any(|subpass| !subpass.loads.is_empty());
            let clear_values = ffi::slice(info.clear_values, if has_clears { info.clear_value_count } else { 0 });
            let (area, layers) = (info.render_area, framebuffer.layers);
            Self { subpasses: subpasses.clone(), attachments, area, layers, clear_values: clear_values.into(), next: 0 }
        }
    }

    /// The stages that have to wait before the next subpass, or after the last.
    pub fn waiting_stages(&self) -> Stages {
        let after_last = || self.subpasses.last().map(|last| last.later_waiting_stages);
        self.subpasses.get(self.next).map(|next| next.waiting_stages).or_else(after_last).unwrap_or_default()
    }

    /// The plan of the next subpass, if there is one.
    pub fn next_subpass(&mut self) -> Option<std::result::Result<Rendering, RegionError>> {
        self.next += 1;
        self.subpasses.get(self.next - 1).map(|subpass| self.plan(subpass))
    }

    fn plan(&self, subpass: &Subpass) -> std::result::Result<Rendering, RegionError> {
        let attachment = |index: usize| self.attachments.get(index).ok_or(RegionError::Incompatible);
        let mut rendering = Rendering::new(self.area, self.layers, subpass.view_mask, subpass.implicit_samples);
        for plane in &subpass.targets {
            rendering.attach(plane.aspect, attachment(plane.attachment)?)?;
        }
        for &LoadClear { plane, views, is_target } in &subpass.loads {
            // A clear of an aspect that the format lacks need not have a clear value.
            let Some(&value) = self.clear_values.get(plane.attachment) else { continue };
            let cleared = attachment(plane.attachment)?;
            if is_target && !cleared.allows_feedback_loop {
                rendering.clear(plane.aspect, value);
            } else {
                rendering.clear_before(plane.aspect, cleared, views, value)?;
            }
        }
        subpass.stores.iter().for_each(|&(aspect, op)| rendering.store(aspect, op));
        for &Resolve { from, to, options } in &subpass.resolves {
            let Some(to) = rendering.is_replicated(from.aspect).then_some(from.attachment).or(to) else { continue };
            rendering.resolve(from.aspect, attachment(from.attachment)?, attachment(to)?, options)?;
        }
        Ok(rendering)
    }
}

/// A bound on the memory that a subpass holds.
const BYTES_PER_SUBPASS: usize = 2 << 10;

fn render_pass(
    device: &Device,
    attachments: &[AttachmentDescription],
    dependencies: impl Iterator<Item = Dependency>,
    descriptions: impl Iterator<Item = SubpassDescription>,
) -> Result<RenderPass> {
    let mut loaded = vec![0; attachments.len()];
    room_for(descriptions.size_hint().0 * BYTES_PER_SUBPASS).map_err(ffi::no_memory)?;
    let subpasses = descriptions.enumerate().map(|(index, description)| {
        let fail = |cause| Err(device.context.messengers.fail(format_args!("subpass {index} {cause}")));
        let mut subpass = Subpass::new(&description, attachments);
        if description.colors.len() > MAX_COLOR_ATTACHMENTS {
            return fail(format_args!("has more than {MAX_COLOR_ATTACHMENTS} colour attachments"));
        }
        if subpass.attachments().any(|attachment| attachment >= attachments.len()) {
            return fail(format_args!("uses an attachment that its render pass lacks"));
        }
        subpass.add_loads(attachments, &mut loaded);
        for plane in &subpass.targets {
            add_format(&mut subpass.formats, plane.aspect, attachments[plane.attachment].format);
        }
        Ok(subpass)
    });
    let mut subpasses: Vec<Subpass> = subpasses.collect::<Result<_>>()?;
    // A subpass's dependency on itself only permits the barriers inside it.
    for Dependency { destination, waiting_stages, .. } in dependencies.filter(|it| it.source != it.destination) {
        match (destination as usize, &mut subpasses[..]) {
            (index, subpasses) if index < subpasses.len() => subpasses[index].waiting_stages |= waiting_stages,
            (_, [.., last]) => last.later_waiting_stages |= waiting_stages,
            (_, []) => {}
        }
    }
    // Only the last subpass discards. An earlier subpass's targets may be read later, even through another attachment
    // that aliases them.
    if let Some(last) = subpasses.last_mut() {
        let op = |plane: &AttachmentAspect| {
            attachments[plane.attachment].store[usize::from(plane.aspect == AttachmentId::Stencil)]
        };
        last.stores = last.targets.iter().map(|plane| (plane.aspect, op(plane))).collect();
    }
    Ok(RenderPass(subpasses.into()))
}

pub unsafe fn create(
    device: &Device,
    info: &vk::RenderPassCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::RenderPass>,
) -> Result {
    // SAFETY: the structure's chain and arrays are valid.
    let created = unsafe {
        let multiview = ffi::find::<vk::RenderPassMultiviewCreateInfo>(info.next).copied().unwrap_or_default();
        let mut view_masks = ffi::slice(multiview.view_masks, multiview.subpass_count).iter().copied();
        let dependencies = ffi::slice(info.dependencies, info.dependency_count).iter();
        let dependencies = dependencies.map(|it| dependency!(it, None));

        let subpasses = ffi::slice(info.subpasses, info.subpass_count).iter();
        render_pass(
            device,
            &attachments!(info),
            dependencies,
            subpasses.map(|it| describe!(it, view_masks.next().unwrap_or(0), Default::default())),
        )
    };
    device.create(allocator, out, created?)
}

pub unsafe fn create2(
    device: &Device,
    info: &vk::RenderPassCreateInfo2,
    allocator: HostAllocator,
    out: OutHandle<vk::RenderPass>,
) -> Result {
    // SAFETY: the structure's chains and arrays are valid.
    let created = unsafe {
        let dependencies = ffi::slice(info.dependencies, info.dependency_count).iter();
        let dependencies = dependencies.map(|it| dependency!(it, ffi::find(it.next)));

        let subpasses = ffi::slice(info.subpasses, info.subpass_count).iter();
        render_pass(
            device,
            &attachments!(info),
            dependencies,
            subpasses.map(|it| describe!(it, it.view_mask, SubpassExtensions::new(it.next))),
        )
    };
    device.create(allocator, out, created?)
}

/// Any render area is as good as another.
pub fn granularity<Pass>(_: vk::Device, _: Pass, out: Out<vk::Extent2D>) {
    out.write(vk::Extent2D { width: 1, height: 1 });
}

pub struct Framebuffer {
    /// None if it is imageless.
    attachments: Option<Arc<[Arc<Attachment>]>>,
    layers: u32,
}
object!(Framebuffer, vk::Framebuffer);

unsafe fn attachments_of(views: *const vk::ImageView, count: u32) -> Arc<[Arc<Attachment>]> {
    // SAFETY: the array holds live views.
    unsafe { ffi::slice(views, count).iter().map(|&view| ImageView::get(view).attachment.clone()).collect() }
}

pub unsafe fn create_framebuffer(
    device: &Device,
    info: &vk::FramebufferCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::Framebuffer>,
) -> Result {
    let has_images = !info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS);
    // SAFETY: unless it is imageless, the array is valid.
    let attachments = has_images.then(|| unsafe { attachments_of(info.attachments, info.attachment_count) });
    device.create(allocator, out, Framebuffer { attachments, layers: info.layers })
}
