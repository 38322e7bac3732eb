//! The commands that set dynamic state.

use super::CommandBuffer;
use crate::ffi;
use crate::graphics::state::{self, GraphicsState, is_set, stencil_face, store};
use crate::graphics::vertex_input;
use crate::vk;
use tachylite_runtime::raster::DepthBias;

/// Defines commands that store their one argument in the member of the dynamic state with the same name.
macro_rules! setters {
    ($($member:ident: $type:ty,)*) => {$(
        pub fn $member(commands: &mut CommandBuffer, value: $type) {
            commands.drawing.set(|it| &mut it.$member, value.into());
        }
    )*};
}

setters! {
    topology: vk::PrimitiveTopology,
    primitive_restart: vk::Bool32,
    patch_vertices: u32,
    domain_origin: vk::TessellationDomainOrigin,
    near_is_negative_one: vk::Bool32,
    rasterizer_discard_enable: vk::Bool32,
    rasterization_stream: u32,
    provoking_vertex: vk::ProvokingVertexModeEXT,
    depth_clamp_enable: vk::Bool32,
    depth_clip_enable: vk::Bool32,
    polygon_mode: vk::PolygonMode,
    cull_mode: vk::CullModeFlags,
    front_face: vk::FrontFace,
    depth_bias_enable: vk::Bool32,
    line_mode: vk::LineRasterizationMode,
    line_width: f32,
    stipple_enable: vk::Bool32,
    depth_test_enable: vk::Bool32,
    depth_write_enable: vk::Bool32,
    depth_compare: vk::CompareOp,
    depth_bounds_test_enable: vk::Bool32,
    stencil_test_enable: vk::Bool32,
    samples: vk::SampleCountFlags,
    sample_locations_enable: vk::Bool32,
    alpha_to_coverage_enable: vk::Bool32,
    alpha_to_one_enable: vk::Bool32,
    logic_op_enable: vk::Bool32,
    logic_op: vk::LogicOp,
}

/// Sets the elements of an array from `first` on, each to what `convert` makes of an item of a C array.
unsafe fn set_elements<Item, T: Copy + PartialEq, const N: usize>(
    commands: &mut CommandBuffer,
    member: impl Fn(&mut GraphicsState) -> &mut [T; N],
    (first, count, items): (u32, u32, *const Item),
    convert: impl Fn(&Item) -> T,
) {
    // SAFETY: the array is valid.
    let items = unsafe { ffi::slice(items, count) };
    commands.drawing.update(member, |array| store(array, first, items.iter().map(convert)));
}

pub unsafe fn viewports(commands: &mut CommandBuffer, first: u32, count: u32, viewports: *const vk::Viewport) {
    // SAFETY: the array is valid.
    unsafe { set_elements(commands, |it| &mut it.viewports, (first, count, viewports), |&it| it) }
}

pub unsafe fn viewports_with_count(commands: &mut CommandBuffer, count: u32, all: *const vk::Viewport) {
    commands.drawing.set(|it| &mut it.viewport_count, count);
    // SAFETY: the array is valid.
    unsafe { viewports(commands, 0, count, all) }
}

pub unsafe fn scissors(commands: &mut CommandBuffer, first: u32, count: u32, scissors: *const vk::Rect2D) {
    // SAFETY: the array is valid.
    unsafe { set_elements(commands, |it| &mut it.scissors, (first, count, scissors), |&it| it) }
}

/// The count is not stored, since Vulkan requires it to equal the viewport count.
pub unsafe fn scissors_with_count(commands: &mut CommandBuffer, count: u32, all: *const vk::Rect2D) {
    // SAFETY: the array is valid.
    unsafe { scissors(commands, 0, count, all) }
}

pub fn depth_bias(commands: &mut CommandBuffer, constant: f32, clamp: f32, slope: f32) {
    commands.drawing.set(|it| &mut it.depth_bias, DepthBias { constant, slope, clamp, ..DepthBias::default() });
}

pub unsafe fn depth_bias2(commands: &mut CommandBuffer, info: &vk::DepthBiasInfoEXT) {
    let factors = [info.depth_bias_constant_factor, info.depth_bias_clamp, info.depth_bias_slope_factor];
    // SAFETY: the chain is valid.
    commands.drawing.set(|it| &mut it.depth_bias, unsafe { state::depth_bias(factors, info.next) });
}

pub unsafe fn vertex_input(
    commands: &mut CommandBuffer,
    binding_count: u32,
    bindings: *const vk::VertexInputBindingDescription2EXT,
    attribute_count: u32,
    attributes: *const vk::VertexInputAttributeDescription2EXT,
) {
    if !commands.check_memory(0) {
        return;
    }
    // SAFETY: the arrays are valid.
    let (bindings, attributes) =
        unsafe { (ffi::slice(bindings, binding_count), ffi::slice(attributes, attribute_count)) };
    match vertex_input::flatten2(commands.messengers(), bindings.iter().copied(), attributes.iter().copied()) {
        Ok((inputs, strides)) => {
            commands.drawing.set(|it| &mut it.vertex_inputs, inputs.into());
            commands.drawing.set(|it| &mut it.strides, strides);
        }
        Err(error) => commands.fail(error),
    }
}

pub unsafe fn sample_mask(commands: &mut CommandBuffer, _: vk::SampleCountFlags, mask: *const vk::SampleMask) {
    // SAFETY: the mask is null or has a word.
    commands.drawing.set(|it| &mut it.sample_mask, unsafe { mask.as_ref() }.copied().unwrap_or(u32::MAX));
}

pub unsafe fn sample_locations(commands: &mut CommandBuffer, info: &vk::SampleLocationsInfoEXT) {
    // SAFETY: the structure is valid.
    commands.drawing.set(|it| &mut it.sample_locations, unsafe { state::sample_locations(info) });
}

pub unsafe fn blend_enables(commands: &mut CommandBuffer, first: u32, count: u32, enables: *const vk::Bool32) {
    // SAFETY: the array is valid.
    unsafe { set_elements(commands, |it| &mut it.blend_enables, (first, count, enables), |&it| is_set(it)) }
}

pub unsafe fn blend_equations(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    equations: *const vk::ColorBlendEquationEXT,
) {
    // SAFETY: the array is valid.
    unsafe {
        set_elements(commands, |it| &mut it.blend_equations, (first, count, equations), state::blend_equations);
        set_elements(commands, |it| &mut it.advanced_blends, (first, count, equations), |_| None);
    }
}

pub unsafe fn advanced_blends(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    blends: *const vk::ColorBlendAdvancedEXT,
) {
    // SAFETY: the array is valid.
    unsafe { set_elements(commands, |it| &mut it.advanced_blends, (first, count, blends), state::advanced_blend) }
}

pub unsafe fn color_write_masks(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    masks: *const vk::ColorComponentFlags,
) {
    let convert = |&mask: &_| state::color_write_mask(mask);
    // SAFETY: the array is valid.
    unsafe { set_elements(commands, |it| &mut it.color_write_masks, (first, count, masks), convert) }
}

pub unsafe fn color_write_enables(commands: &mut CommandBuffer, count: u32, enables: *const vk::Bool32) {
    // SAFETY: the array is valid.
    commands.drawing.set(|it| &mut it.color_write_disables, unsafe { state::color_write_disables(enables, count) });
}

pub unsafe fn color_locations(commands: &mut CommandBuffer, info: &vk::RenderingAttachmentLocationInfo) {
    // SAFETY: the structure is valid.
    commands.drawing.set(|it| &mut it.color_locations, unsafe { state::color_locations(info) });
}

/// An input attachment is recognised by its descriptor, so its index is not needed.
pub fn input_indices(_: vk::CommandBuffer, _: &vk::RenderingInputAttachmentIndexInfo) {}

/// An attachment is laid out like any other image, so sampling one needs only the application's barriers.
pub fn feedback_loop_enable(_: vk::CommandBuffer, _: vk::ImageAspectFlags) {}

pub fn depth_bounds(commands: &mut CommandBuffer, min: f32, max: f32) {
    commands.drawing.set(|it| &mut it.depth_bounds, [min, max]);
}

pub fn stipple(commands: &mut CommandBuffer, factor: u32, pattern: u16) {
    commands.drawing.set(|it| &mut it.stipple, (factor, pattern));
}

pub unsafe fn blend_constants(commands: &mut CommandBuffer, constants: *const f32) {
    // SAFETY: the argument is an array of four.
    let constants = unsafe { ffi::required(constants.cast_mut()).cast::<[f32; 4]>().read() };
    commands.drawing.set(|it| &mut it.blend_constants, constants);
}

fn set_faces<T: Copy + PartialEq>(
    commands: &mut CommandBuffer,
    member: impl Fn(&mut GraphicsState) -> &mut [T; 2],
    faces: vk::StencilFaceFlags,
    value: T,
) {
    commands.drawing.update(member, |pair| {
        for (slot, face) in pair.iter_mut().zip([vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK]) {
            if faces.contains(face) {
                *slot = value;
            }
        }
    });
}

pub fn stencil_ops(
    commands: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    fail: vk::StencilOp,
    pass: vk::StencilOp,
    depth_fail: vk::StencilOp,
    compare: vk::CompareOp,
) {
    set_faces(commands, |it| &mut it.stencil_faces, faces, stencil_face([fail, pass, depth_fail], compare));
}

pub fn stencil_compare_mask(commands: &mut CommandBuffer, faces: vk::StencilFaceFlags, mask: u32) {
    set_faces(commands, |it| &mut it.stencil_compare_masks, faces, mask);
}

pub fn stencil_write_mask(commands: &mut CommandBuffer, faces: vk::StencilFaceFlags, mask: u32) {
    set_faces(commands, |it| &mut it.stencil_write_masks, faces, mask);
}

pub fn stencil_reference(commands: &mut CommandBuffer, faces: vk::StencilFaceFlags, reference: u32) {
    set_faces(commands, |it| &mut it.stencil_references, faces, reference);
}
