//! Attachments, and the plan of one pass over them. Subpasses and dynamic rendering both become a [`Rendering`].

use crate::image::Image;
use ash::vk;
use std::ops::Range;
use tachylite::graphics::COLOR_ATTACHMENTS;
use tachylite::image::Format;
use tachylite_runtime::image::{self, Operation, RegionError, Surface};
use tachylite_runtime::raster::{Aspect, Rect, Target};

/// What can be drawn to through an image view: its first level, in all planes whatever its aspect mask says.
#[derive(Default)]
pub struct Attachment {
    color: Option<Surface>,
    depth: Option<Surface>,
    stencil: Option<Surface>,
    /// If its texels are an image's compressed blocks, what decodes them.
    decoding: Vec<Operation>,
    /// Whether its image can be sampled or copied from.
    is_readable: bool,
}

impl Attachment {
    /// Some layers, or slices, of one level of `image`, with its colours taken to be in `format`.
    pub fn new(image: &Image, format: Format, level: u32, layers: Range<u32>) -> Result<Self, RegionError> {
        let plane = |aspect| image.texels.surface(aspect, level).ok().map(|it| it.layers(layers.clone())).transpose();
        let blocks = plane(image::Aspect::Color)?;
        let decoding = blocks.into_iter().flat_map(|blocks| image.texels.decode(level, blocks));
        Ok(Self {
            color: blocks.map(|blocks| blocks.reinterpret(format)).transpose()?,
            depth: plane(image::Aspect::Depth)?,
            stencil: plane(image::Aspect::Stencil)?,
            decoding: decoding.collect::<Result<_, _>>()?,
            is_readable: image.usage.intersects(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_SRC),
        })
    }

    fn plane(&self, aspect: Aspect) -> Option<Surface> {
        match aspect {
            Aspect::Color(_) => self.color,
            Aspect::Depth => self.depth,
            Aspect::Stencil => self.stencil,
        }
    }
}

/// The member of a clear value that an aspect uses, as [`tachylite::image::encode_color`] takes it.
pub fn clear_words(value: vk::ClearValue, aspect: Aspect) -> [u32; 4] {
    // SAFETY: every member is plain words, and the application has set the one for this aspect.
    unsafe {
        match aspect {
            Aspect::Color(_) => value.color.uint32,
            Aspect::Depth => [value.depth_stencil.depth.to_bits(), 0, 0, 0],
            Aspect::Stencil => [value.depth_stencil.stencil & 0xff, 0, 0, 0],
        }
    }
}

/// A clear of a part of the target.
pub struct Clear {
    pub aspect: Aspect,
    pub value: [u32; 4],
    pub rect: Rect,
    pub layers: Range<u32>,
}

/// One pass of the renderer, and the work around it.
pub struct Rendering {
    /// Clears of what the renderer does not draw to.
    pub before: Vec<Operation>,
    pub target: Target,
    /// The renderer's first work.
    pub clears: Vec<Clear>,
    /// What decodes the compressed blocks that were drawn to.
    pub after: Vec<Operation>,
    /// The planes that are stored whatever their store operation says.
    kept: Vec<Aspect>,
}

impl Rendering {
    /// A pass with no attachments yet.
    pub fn new(area: vk::Rect2D, layers: u32, view_mask: u32) -> Self {
        let target = Target { samples: 1, area: super::rect(area), layers, view_mask, ..Target::default() };
        Self { before: Vec::new(), target, clears: Vec::new(), after: Vec::new(), kept: Vec::new() }
    }

    /// Draws to one plane of `attachment`, if it has that plane.
    pub fn attach(&mut self, aspect: Aspect, attachment: &Attachment) -> Result<(), RegionError> {
        let Some(surface) = attachment.plane(aspect) else { return Ok(()) };
        self.windows(surface, self.target.view_mask).try_for_each(|window| window.map(drop))?;
        self.target.samples = surface.samples();
        *match aspect {
            Aspect::Color(index) if index >= COLOR_ATTACHMENTS => return Err(RegionError::NoSuchAspect),
            Aspect::Color(index) => &mut self.target.colors[index],
            Aspect::Depth => &mut self.target.depth,
            Aspect::Stencil => &mut self.target.stencil,
        } = Some(surface.plane());
        self.after.extend_from_slice(&attachment.decoding);
        // Desktop GPUs keep what a pass need not store, and programs read it by mistake. Samples cost too much to keep.
        if surface.samples() == 1 && (matches!(aspect, Aspect::Color(_)) || attachment.is_readable) {
            self.kept.push(aspect);
        }
        Ok(())
    }

    /// Starts by clearing a plane that is attached.
    pub fn clear(&mut self, aspect: Aspect, value: vk::ClearValue) {
        let Target { area, layers, .. } = self.target;
        self.clears.push(Clear { aspect, value: clear_words(value, aspect), rect: area, layers: 0..layers });
    }

    /// Clears a plane of any attachment beforehand: some of its views, or with no `views` all its layers.
    pub fn clear_before(
        &mut self,
        aspect: Aspect,
        attachment: &Attachment,
        views: u32,
        value: vk::ClearValue,
    ) -> Result<(), RegionError> {
        let Some(surface) = attachment.plane(aspect) else { return Ok(()) };
        for window in self.windows(surface, views) {
            self.before.push(Operation::clear(window?, clear_words(value, aspect))?);
        }
        Ok(())
    }

    /// Ends by resolving a plane, if both attachments have it. Depth and stencil take their first sample.
    pub fn resolve(&mut self, aspect: Aspect, from: &Attachment, to: &Attachment) -> Result<(), RegionError> {
        let Some((from, to)) = from.plane(aspect).zip(to.plane(aspect)) else { return Ok(()) };
        let views = self.target.view_mask;
        self.windows(to, views).try_for_each(|window| window.map(drop))?;
        if (from.format(), to.samples()) != (to.format(), 1) {
            return Err(RegionError::Incompatible);
        }
        self.target.resolves.push((aspect, to.plane()));
        Ok(())
    }

    /// Says that a plane that is attached need not be kept.
    pub fn discard(&mut self, aspect: Aspect) {
        if !self.kept.contains(&aspect) {
            self.target.discards.push(aspect);
        }
    }

    /// The render area in each of `views`, or with none in all the layers at once.
    fn windows(&self, surface: Surface, views: u32) -> impl Iterator<Item = Result<Surface, RegionError>> + use<> {
        let Target { area: Rect { min, max }, layers, .. } = self.target;
        let ([x, y], [width, height]) = (min.map(i32::cast_unsigned), [0, 1].map(|at| max[at].abs_diff(min[at])));
        let each_view = (0..u32::BITS).filter(move |view| views >> view & 1 != 0).map(|view| (view, 1));
        let runs = (views == 0).then_some((0, layers)).into_iter().chain(each_view);
        runs.map(move |(first, count)| surface.window([x, y, first], [width, height, count]))
    }
}
