//! The plan of one pass over some attachments. Subpasses and dynamic rendering both become a [`Rendering`].

use super::state::{is_set, sample_count};
use crate::image::attachment::Attachment;
use crate::{ffi, vk};
use std::ops::Range;
use tachylite::graphics::{Formats, MAX_COLOR_ATTACHMENTS};
use tachylite::image::{Format, ResolveMode};
use tachylite_runtime::image::{Operation, RegionError, TexelBox};
use tachylite_runtime::raster::{AttachmentId, Rect, RenderTarget};

/// The member of a clear value that an aspect uses, as [`tachylite::image::encode_color`] takes it.
pub fn clear_words(value: vk::ClearValue, aspect: AttachmentId) -> [u32; 4] {
    // SAFETY: every member is plain words, and the application has set the one for this aspect.
    unsafe {
        match aspect {
            AttachmentId::Color(_) => value.color.uint32,
            AttachmentId::Depth => [value.depth_stencil.depth.to_bits(), 0, 0, 0],
            AttachmentId::Stencil => [value.depth_stencil.stencil & 0xff, 0, 0, 0],
        }
    }
}

/// Adds the format of the plane that an aspect of an attachment has, if it has one.
pub fn add_format(formats: &mut Formats, aspect: AttachmentId, format: vk::Format) {
    let Some(format) = Format::from_raw(format.as_raw()) else { return };
    match aspect {
        AttachmentId::Color(index) => formats.colors.get_mut(index).into_iter().for_each(|it| *it = Some(format)),
        AttachmentId::Depth => formats.depth = format.info().depth,
        AttachmentId::Stencil => formats.stencil = format.info().stencil,
    }
}

/// A clear of a rectangle in some layers of one attachment.
pub struct Clear {
    pub aspect: AttachmentId,
    pub value: [u32; 4],
    pub rect: Rect,
    pub layers: Range<u32>,
}

/// One pass of the rasteriser, with the transfers that precede it.
pub struct Rendering {
    /// Load-op clears that must be in memory before the first draw: those of input attachments and feedback loops.
    pub transfers_before: Vec<Operation>,
    pub target: RenderTarget,
    /// Load-op clears that the rasteriser does itself.
    pub clears: Vec<Clear>,
    /// The aspects that are stored even with `STORE_OP_DONT_CARE`.
    always_stored: Vec<AttachmentId>,
    /// With multisampled rendering to single-sampled attachments: the sample count, and the aspects that have only one.
    implicit_samples: Option<u32>,
    replicated: Vec<AttachmentId>,
}

/// The sample count with which single-sampled attachments are drawn to, if `chain` asks for that.
pub unsafe fn implicit_samples(chain: *const std::ffi::c_void) -> Option<u32> {
    // SAFETY: the chain is valid.
    let info = unsafe { ffi::find::<vk::MultisampledRenderToSingleSampledInfoEXT>(chain) }?;
    is_set(info.multisampled_render_to_single_sampled_enable).then(|| sample_count(info.rasterization_samples))
}

pub fn resolve_mode(mode: vk::ResolveModeFlags) -> ResolveMode {
    match mode {
        vk::ResolveModeFlags::AVERAGE => ResolveMode::Average,
        vk::ResolveModeFlags::MIN => ResolveMode::Min,
        vk::ResolveModeFlags::MAX => ResolveMode::Max,
        _ => ResolveMode::SampleZero,
    }
}

/// How an aspect is resolved.
#[derive(Clone, Copy)]
pub struct ResolveOptions {
    pub mode: vk::ResolveModeFlags,
    /// Whether sRGB values are averaged as they are encoded.
    pub skips_srgb: bool,
}

impl Rendering {
    /// A pass with no attachments yet.
    pub fn new(area: vk::Rect2D, layers: u32, view_mask: u32, implicit_samples: Option<u32>) -> Self {
        let target = RenderTarget { samples: 1, area: super::rect(area), layers, view_mask, ..RenderTarget::default() };
        let (transfers_before, clears, always_stored, replicated) = Default::default();
        Self { transfers_before, target, clears, always_stored, implicit_samples, replicated }
    }

    /// Makes one aspect of `attachment` a render target, if the attachment has that aspect.
    pub fn attach(&mut self, aspect: AttachmentId, attachment: &Attachment) -> Result<(), RegionError> {
        let Some(surface) = attachment.plane(aspect) else { return Ok(()) };
        self.render_areas(surface, self.target.view_mask).try_for_each(|area| area.map(drop))?;
        let mut plane = surface.plane();
        self.target.samples = surface.samples();
        if let (1, Some(samples @ 2..)) = (surface.samples(), self.implicit_samples) {
            (self.target.samples, plane.level.sample_pitch) = (samples, 0);
            self.replicated.push(aspect);
        }
        *match aspect {
            AttachmentId::Color(index) if index >= MAX_COLOR_ATTACHMENTS => return Err(RegionError::NoSuchAspect),
            AttachmentId::Color(index) => &mut self.target.colors[index],
            AttachmentId::Depth => &mut self.target.depth,
            AttachmentId::Stencil => &mut self.target.stencil,
        } = Some(plane);
        // Desktop GPUs store attachments despite `DONT_CARE`, and programs rely on that by mistake. Multisampled
        // attachments cost too much to store.
        if surface.samples() == 1 && (matches!(aspect, AttachmentId::Color(_)) || attachment.is_readable) {
            self.always_stored.push(aspect);
        }
        Ok(())
    }

    /// Adds a load-op clear of an attached aspect.
    pub fn clear(&mut self, aspect: AttachmentId, value: vk::ClearValue) {
        let RenderTarget { area, layers, .. } = self.target;
        self.clears.push(Clear { aspect, value: clear_words(value, aspect), rect: area, layers: 0..layers });
    }

    /// Clears an aspect of any attachment with a transfer before the pass. `views` is a view mask, or zero for all
    /// layers.
    pub fn clear_before(
        &mut self,
        aspect: AttachmentId,
        attachment: &Attachment,
        views: u32,
        value: vk::ClearValue,
    ) -> Result<(), RegionError> {
        let Some(surface) = attachment.plane(aspect) else { return Ok(()) };
        for area in self.render_areas(surface, views) {
            self.transfers_before.push(Operation::clear(area?, clear_words(value, aspect))?);
        }
        Ok(())
    }

    /// Whether an aspect is single-sampled but drawn to with several samples. It must then be resolved to itself.
    pub fn is_replicated(&self, aspect: AttachmentId) -> bool {
        self.replicated.contains(&aspect)
    }

    /// Adds a multisample resolve of an aspect, if both attachments have it.
    pub fn resolve(
        &mut self,
        aspect: AttachmentId,
        from: &Attachment,
        to: &Attachment,
        ResolveOptions { mode, skips_srgb }: ResolveOptions,
    ) -> Result<(), RegionError> {
        let Some((from, to)) = from.plane(aspect).zip(to.plane(aspect)) else { return Ok(()) };
        if self.is_replicated(aspect) && self.target.discards.contains(&aspect) {
            return Ok(());
        }
        let views = self.target.view_mask;
        self.render_areas(to, views).try_for_each(|area| area.map(drop))?;
        if (from.format(), to.samples()) != (to.format(), 1) {
            return Err(RegionError::Incompatible);
        }
        self.target.resolves.push((
            aspect,
            if skips_srgb { to.without_srgb() } else { to }.plane(),
            resolve_mode(mode),
        ));
        Ok(())
    }

    /// Applies a store operation to an attached aspect, before its resolve is added.
    pub fn store(&mut self, aspect: AttachmentId, op: vk::AttachmentStoreOp) {
        let is_unwanted = match op {
            vk::AttachmentStoreOp::DONT_CARE => !self.always_stored.contains(&aspect),
            // Tiles store only what changed, but a resolve would write all of the render area.
            vk::AttachmentStoreOp::NONE => self.is_replicated(aspect),
            _ => false,
        };
        if is_unwanted {
            self.target.discards.push(aspect);
        }
    }

    /// The render area of `surface` in each view of the mask `views`, or in all layers at once if the mask is zero.
    fn render_areas(
        &self,
        surface: TexelBox,
        views: u32,
    ) -> impl Iterator<Item = Result<TexelBox, RegionError>> + use<> {
        let RenderTarget { area: Rect { min, max }, layers, .. } = self.target;
        let ([x, y], [width, height]) = (min.map(i32::cast_unsigned), [0, 1].map(|at| max[at].abs_diff(min[at])));
        let each_view = (0..u32::BITS).filter(move |view| views >> view & 1 != 0).map(|view| (view, 1));
        let runs = (views == 0).then_some((0, layers)).into_iter().chain(each_view);
        runs.map(move |(first, count)| surface.sub_box([x, y, first], [width, height, count]))
    }
}
