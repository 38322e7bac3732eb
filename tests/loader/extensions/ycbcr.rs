//! Y′CbCr images and sampler conversions, against the specification's formulas.

use crate::image::{GENERAL, Image, ImageShader, describe, run_with_image, sampler};
use crate::session::{Session, binding, write};
use ash::ext;
use ash::vk::{
    self, ChromaLocation as Location, DescriptorType as Type, Filter, Format, ImageAspectFlags as Aspect,
    ImageCreateFlags as Flags, ImageUsageFlags as Usage, SamplerYcbcrModelConversion as Model,
    SamplerYcbcrRange as Range,
};
use std::array::from_fn;

const EXTENT: [u32; 2] = [6, 4];
const PLANES: [Aspect; 3] = [Aspect::PLANE_0, Aspect::PLANE_1, Aspect::PLANE_2];
const CR: usize = 0;
const LUMA: usize = 1;
const CB: usize = 2;

/// A format, and a conversion of it.
#[derive(Clone, Copy, Debug)]
struct Case {
    bits: u32,
    subsampling: [u32; 2],
    /// The components in a block of each plane.
    planes: &'static [&'static [usize]],
    flags: Flags,
    conversion: vk::SamplerYcbcrConversionCreateInfo<'static>,
}

fn session() -> Session {
    let mut full_chroma = vk::PhysicalDeviceYcbcr2Plane444FormatsFeaturesEXT::default();
    let mut arrays = vk::PhysicalDeviceYcbcrImageArraysFeaturesEXT::default();
    let extensions = [ext::ycbcr_2plane_444_formats::NAME, ext::ycbcr_image_arrays::NAME];
    Session::with(&extensions, vec![&mut full_chroma, &mut arrays])
}

fn nv12() -> Case {
    let conversion = vk::SamplerYcbcrConversionCreateInfo::default().format(Format::G8_B8R8_2PLANE_420_UNORM);
    let conversion =
        conversion.ycbcr_model(Model::YCBCR_709).ycbcr_range(Range::ITU_NARROW).chroma_filter(Filter::LINEAR);
    let conversion = conversion.y_chroma_offset(Location::MIDPOINT);
    Case { bits: 8, subsampling: [2, 2], planes: &[&[LUMA], &[CB, CR]], flags: Flags::empty(), conversion }
}

/// An image whose planes each have memory of their own.
fn disjoint_image<'a>(session: &'a Session, info: vk::ImageCreateInfo<'static>, planes: &[Aspect]) -> Image<'a> {
    let device = &session.device;
    // SAFETY: valid usage.
    unsafe {
        let raw = session.own(device.create_image(&info, None), ash::Device::destroy_image);
        let chains = planes.iter().map(|&plane| vk::BindImagePlaneMemoryInfo::default().plane_aspect(plane));
        let mut chains = Vec::from_iter(chains);
        let bindings = Vec::from_iter(chains.iter_mut().map(|chain| {
            let mut plane = vk::ImagePlaneMemoryRequirementsInfo::default().plane_aspect(chain.plane_aspect);
            let (query, mut needs) = (vk::ImageMemoryRequirementsInfo2::default().image(raw), Default::default());
            device.get_image_memory_requirements2(&query.push_next(&mut plane), &mut needs);
            let vk::MemoryRequirements { size, alignment, .. } = needs.memory_requirements;
            let allocation = vk::MemoryAllocateInfo::default().allocation_size(alignment + size);
            let memory = session.own(device.allocate_memory(&allocation, None), ash::Device::free_memory);
            vk::BindImageMemoryInfo::default().image(raw).memory(memory).memory_offset(alignment).push_next(chain)
        }));
        device.bind_image_memory2(&bindings).unwrap();
        Image { session, raw, memory: bindings[0].memory, info, aspect: Aspect::COLOR }.in_general_layout()
    }
}

impl Case {
    fn extent(&self, component: usize) -> [u32; 2] {
        from_fn(|axis| if component == LUMA { EXTENT[axis] } else { EXTENT[axis] / self.subsampling[axis] })
    }

    /// An arbitrary code for each sample.
    fn code(&self, component: usize, [x, y, layer]: [u32; 3]) -> u32 {
        (1 + x + 8 * y + 64 * layer + 128 * component as u32).pow(2).wrapping_mul(0x9e37_79b9) >> (32 - self.bits)
    }

    /// An image of two layers, which holds [`Self::code`]. Any padding is all ones.
    fn image<'a>(&self, session: &'a Session, usage: Usage) -> Image<'a> {
        let info = describe(self.conversion.format, [EXTENT[0], EXTENT[1], 2], usage).flags(self.flags);
        let aspects = if self.planes.len() == 1 { &[Aspect::COLOR] } else { &PLANES[..self.planes.len()] };
        let is_disjoint = self.flags.contains(Flags::DISJOINT);
        let image = if is_disjoint { disjoint_image(session, info, aspects) } else { Image::new(session, info) };
        for (&aspect, &block) in aspects.iter().zip(self.planes) {
            let extents = block.iter().map(|&component| self.extent(component));
            let ([blocks, _], [width, height]) = (extents.clone().min().unwrap(), extents.max().unwrap());
            let (mut bytes, padding) = (Vec::new(), self.bits.next_multiple_of(8) - self.bits);
            for index in 0..blocks * height * 2 {
                for (at, &component) in block.iter().enumerate() {
                    let x = index % blocks * (self.extent(component)[0] / blocks);
                    let x = x + u32::from(block[..at].contains(&component));
                    let code = self.code(component, [x, index / blocks % height, index / blocks / height]);
                    bytes.extend(&(((code + 1) << padding) - 1).to_le_bytes()[..self.bits.div_ceil(8) as usize]);
                }
            }
            let plane = Image { aspect, ..image };
            plane.write(plane.whole(0).image_extent(vk::Extent3D { width, height, depth: 1 }), &bytes);
        }
        image
    }

    /// Applies the filter to `texel`, at a position in texels.
    fn filter(&self, position: [f64; 2], texel: impl Fn([f64; 2]) -> f64) -> f64 {
        if self.conversion.chroma_filter == Filter::NEAREST {
            return texel(position.map(f64::floor));
        }
        let [x, y] = position.map(|at| (at - 0.5).floor());
        let weight = |axis: usize, tap: f64| 1.0 - (position[axis] - 0.5 - tap).abs();
        let taps = [[x, y], [x + 1.0, y], [x, y + 1.0], [x + 1.0, y + 1.0]];
        taps.iter().map(|&[x, y]| weight(0, x) * weight(1, y) * texel([x, y])).sum()
    }

    /// A component of the second layer, as a code, at a position in luma texels.
    fn sample(&self, component: usize, position: [f64; 2]) -> f64 {
        let (info, extent) = (&self.conversion, self.extent(component));
        let implicit = |position: [f64; 2]| {
            let moved = from_fn(|axis| match [info.x_chroma_offset, info.y_chroma_offset][axis] {
                _ if extent[axis] == EXTENT[axis] => position[axis],
                Location::COSITED_EVEN if info.chroma_filter == Filter::LINEAR => (position[axis] + 0.5) / 2.0,
                _ => position[axis] / 2.0,
            });
            self.filter(moved, |texel| {
                let [x, y] = from_fn(|axis| (texel[axis] as u32).min(extent[axis] - 1));
                self.code(component, [x, y, 1]).into()
            })
        };
        match info.force_explicit_reconstruction {
            vk::FALSE => implicit(position),
            _ => self.filter(position, |texel| implicit(texel.map(|at| at + 0.5))),
        }
    }

    fn expected(&self, position: [f64; 2]) -> [f64; 3] {
        let info = &self.conversion;
        let [mut cr, luma, mut cb] = from_fn(|component| self.sample(component, position));
        if info.components.r == vk::ComponentSwizzle::B {
            (cr, cb) = (cb, cr);
        }
        let (max, step) = (f64::from((1 << self.bits) - 1), f64::from(1 << (self.bits - 8)));
        let [black, white, span] = if info.ycbcr_range == Range::ITU_NARROW {
            [16.0, 235.0, 224.0].map(|it| it * step)
        } else {
            [0.0, max, max]
        };
        let (y, [u, v]) = ((luma - black) / (white - black), [cb, cr].map(|code| (code - 128.0 * step) / span));
        match info.ycbcr_model {
            Model::RGB_IDENTITY => [cr, luma, cb].map(|code| code / max),
            Model::YCBCR_IDENTITY => [v, y, u],
            Model::YCBCR_601 => [y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u],
            Model::YCBCR_709 => [y + 1.5748 * v, y - 0.187324 * u - 0.468124 * v, y + 1.8556 * u],
            _ => [y + 1.4746 * v, y - 0.164553 * u - 0.571353 * v, y + 1.8814 * u],
        }
    }

    fn check(&self, session: &Session) {
        // SAFETY: valid usage.
        let created = unsafe { session.device.create_sampler_ycbcr_conversion(&self.conversion, None) };
        let conversion = session.own(created, ash::Device::destroy_sampler_ycbcr_conversion);
        let chain = vk::SamplerYcbcrConversionInfo::default().conversion(conversion);
        let (p_next, filter) = ((&raw const chain).cast(), self.conversion.chroma_filter);
        let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
        let info = vk::SamplerCreateInfo { p_next, mag_filter: filter, min_filter: filter, ..Default::default() };
        let samplers = [sampler(session, info.address_mode_u(edge).address_mode_v(edge).address_mode_w(edge))];
        let bindings = [binding(0, Type::COMBINED_IMAGE_SAMPLER, 1).immutable_samplers(&samplers)];
        let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
        let (shader, set) = (ImageShader::new(session, "api/video.comp", &[0; 256], layout), session.set(layout));
        let image = self.image(session, Usage::SAMPLED);
        let view = image.view_with(|view| (view.p_next, view.view_type) = (p_next, vk::ImageViewType::TYPE_2D_ARRAY));
        session.update(&[write(set, 0, Type::COMBINED_IMAGE_SAMPLER).image_info(&[view])]);
        session.run(|commands| shader.dispatch(commands, Some(set), [1; 3]));
        // Bytes are filtered in fixed point.
        let tolerance = if self.bits == 8 { 1e-3 } else { 1e-5 };
        for (index, found) in (0..).zip(shader.vectors()) {
            let wanted =
                self.expected(from_fn(|axis| f64::from(([index % 8, index / 8][axis] * 9 + 1) * EXTENT[axis]) / 64.0));
            let is_close = (0..3).all(|at| (f64::from(found[at]) - wanted[at]).abs() < tolerance);
            assert!(is_close && found[3] == 1.0, "{found:?} for {wanted:?} at {index} of {self:?}");
        }
    }
}

#[test]
fn each_layout_is_reconstructed_and_converted() {
    use vk::ComponentSwizzle as Swizzle;
    let (session, base) = (session(), nv12().conversion);
    let swapped = vk::ComponentMapping { r: Swizzle::B, b: Swizzle::R, ..Default::default() };
    let planar = base.format(Format::G10X6_B10X6_R10X6_3PLANE_420_UNORM_3PACK16).ycbcr_model(Model::YCBCR_2020);
    let packed = base.format(Format::B8G8R8G8_422_UNORM).ycbcr_model(Model::YCBCR_601).ycbcr_range(Range::ITU_FULL);
    let wide = base.format(Format::G16B16G16R16_422_UNORM).ycbcr_model(Model::YCBCR_IDENTITY);
    let full = base.format(Format::G12X4_B12X4R12X4_2PLANE_444_UNORM_3PACK16).ycbcr_model(Model::RGB_IDENTITY);
    for case in [
        nv12(),
        Case { conversion: base.chroma_filter(Filter::NEAREST).components(swapped), ..nv12() },
        Case {
            bits: 10,
            planes: &[&[LUMA], &[CB], &[CR]],
            flags: Flags::DISJOINT,
            conversion: planar.force_explicit_reconstruction(true),
            ..nv12()
        },
        Case { subsampling: [2, 1], planes: &[&[CB, LUMA, CR, LUMA]], conversion: packed, ..nv12() },
        Case {
            bits: 16,
            subsampling: [2, 1],
            planes: &[&[LUMA, CB, LUMA, CR]],
            conversion: wide.x_chroma_offset(Location::MIDPOINT),
            ..nv12()
        },
        Case { bits: 12, subsampling: [1, 1], conversion: full, ..nv12() },
    ] {
        case.check(&session);
    }
}

#[test]
fn a_plane_is_a_storage_image_and_can_be_copied_to_an_ordinary_one() {
    let session = session();
    let case = Case { flags: Flags::MUTABLE_FORMAT | Flags::EXTENDED_USAGE, ..nv12() };
    let chroma = Image { aspect: Aspect::PLANE_1, ..case.image(&session, Usage::STORAGE) };
    let view = chroma.view_with(|view| (view.format, view.subresource_range.layer_count) = (Format::R8G8_UINT, 1));
    run_with_image(&session, "api/store.comp", &[1, 2, 0, 0, 3, 4, 0, 0], (Type::STORAGE_IMAGE, view), [2, 1, 1]);

    let target = Image::new(&session, describe(Format::R8G8_UNORM, [3, 2, 2], Usage::empty()));
    let region = vk::ImageCopy::default().src_subresource(chroma.level(0)).dst_subresource(target.level(0));
    let regions = [region.extent(target.info.extent)];
    // SAFETY: valid usage.
    session.run(|it| unsafe { session.device.cmd_copy_image(it, chroma.raw, GENERAL, target.raw, GENERAL, &regions) });
    let untouched = (2..12).flat_map(|at| [CB, CR].map(|component| case.code(component, [at % 3, at / 3 % 2, at / 6])));
    assert_eq!(target.read(0, 2), Vec::from_iter((1..5).chain(untouched).map(|code| code as u8)));
}
