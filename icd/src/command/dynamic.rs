//! The commands that set dynamic state.

use super::CommandBuffer;
use crate::ffi;
use crate::graphics::state::{self, stencil_face, store};
use crate::graphics::vertex_input;
use crate::vk;
use tachylite_runtime::raster::DepthBias;

/// Defines commands that store their one argument in the member of the dynamic state with the same name.
macro_rules! setters {
    ($($member:ident: $type:ty,)*) => {$(
        pub fn $member(commands: &mut CommandBuffer, value: $type) {
            commands.drawing.edit().dynamic_state.$member = value;
        }
    )*};
}

setters! {
    topology: vk::PrimitiveTopology,
    primitive_restart: vk::Bool32,
    patch_vertices: u32,
    rasterizer_discard_enable: vk::Bool32,
    cull_mode: vk::CullModeFlags,
    front_face: vk::FrontFace,
    depth_bias_enable: vk::Bool32,
    line_width: f32,
    depth_test_enable: vk::Bool32,
    depth_write_enable: vk::Bool32,
    depth_compare: vk::CompareOp,
    depth_bounds_test_enable: vk::Bool32,
    stencil_test_enable: vk::Bool32,
    logic_op: vk::LogicOp,
}

pub unsafe fn viewports(commands: &mut CommandBuffer, first: u32, count: u32, viewports: *const vk::Viewport) {
    // SAFETY: the array is valid.
    store(&mut commands.drawing.edit().dynamic_state.viewports, first, unsafe { ffi::slice(viewports, count) });
}

pub unsafe fn viewports_with_count(commands: &mut CommandBuffer, count: u32, all: *const vk::Viewport) {
    commands.drawing.edit().dynamic_state.viewport_count = count;
    // SAFETY: the array is valid.
    unsafe { viewports(commands, 0, count, all) }
}

pub unsafe fn scissors(commands: &mut CommandBuffer, first: u32, count: u32, scissors: *const vk::Rect2D) {
    // SAFETY: the array is valid.
    store(&mut commands.drawing.edit().dynamic_state.scissors, first, unsafe { ffi::slice(scissors, count) });
}

/// The count is not stored, since Vulkan requires it to equal the viewport count.
pub unsafe fn scissors_with_count(commands: &mut CommandBuffer, count: u32, all: *const vk::Rect2D) {
    // SAFETY: the array is valid.
    unsafe { scissors(commands, 0, count, all) }
}

pub fn depth_bias(commands: &mut CommandBuffer, constant: f32, clamp: f32, slope: f32) {
    commands.drawing.edit().dynamic_state.depth_bias = DepthBias { constant, slope, clamp, ..DepthBias::default() };
}

pub unsafe fn depth_bias2(commands: &mut CommandBuffer, info: &vk::DepthBiasInfoEXT) {
    let factors = [info.depth_bias_constant_factor, info.depth_bias_clamp, info.depth_bias_slope_factor];
    // SAFETY: the chain is valid.
    commands.drawing.edit().dynamic_state.depth_bias = unsafe { state::depth_bias(factors, info.next) };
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
            let state = &mut commands.drawing.edit().dynamic_state;
            (state.vertex_inputs, state.strides) = (inputs.into(), strides);
        }
        Err(error) => commands.fail(error),
    }
}

pub unsafe fn sample_locations(commands: &mut CommandBuffer, info: &vk::SampleLocationsInfoEXT) {
    // SAFETY: the structure is valid.
    commands.drawing.edit().dynamic_state.sample_locations = unsafe { state::sample_locations(info) };
}

pub unsafe fn color_write_enables(commands: &mut CommandBuffer, count: u32, enables: *const vk::Bool32) {
    // SAFETY: the array is valid.
    commands.drawing.edit().dynamic_state.color_write_disables = unsafe { state::color_write_disables(enables, count) };
}

pub unsafe fn color_locations(commands: &mut CommandBuffer, info: &vk::RenderingAttachmentLocationInfo) {
    // SAFETY: the structure is valid.
    commands.drawing.edit().dynamic_state.color_locations = unsafe { state::color_locations(info) };
}

/// An input attachment is recognised by its descriptor, so its index is not needed.
pub fn input_indices(_: vk::CommandBuffer, _: &vk::RenderingInputAttachmentIndexInfo) {}

/// An attachment is laid out like any other image, so sampling one needs only the application's barriers.
pub fn feedback_loop_enable(_: vk::CommandBuffer, _: vk::ImageAspectFlags) {}

pub fn depth_bounds(commands: &mut CommandBuffer, min: f32, max: f32) {
    commands.drawing.edit().dynamic_state.depth_bounds = [min, max];
}

pub fn stipple(commands: &mut CommandBuffer, factor: u32, pattern: u16) {
    commands.drawing.edit().dynamic_state.stipple = (factor, pattern);
}

pub unsafe fn blend_constants(commands: &mut CommandBuffer, constants: *const f32) {
    // SAFETY: the argument is an array of four.
    let constants = unsafe { ffi::required(constants.cast_mut()).cast::<[f32; 4]>().read() };
    commands.drawing.edit().dynamic_state.blend_constants = constants;
}

fn set_faces<T: Copy>(pair: &mut [T; 2], faces: vk::StencilFaceFlags, value: T) {
    for (slot, face) in pair.iter_mut().zip([vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK]) {
        if faces.contains(face) {
            *slot = value;
        }
    }
}

pub fn stencil_ops(
    commands: &mut CommandBuffer,
    faces: vk::StencilFaceFlags,
    fail: vk::StencilOp,
    pass: vk::StencilOp,
    depth_fail: vk::StencilOp,
    compare: vk::CompareOp,
) {
    let face = stencil_face([fail, pass, depth_fail], compare);
    set_faces(&mut commands.drawing.edit().dynamic_state.stencil_faces, faces, face);
}

pub fn stencil_compare_mask(commands: &mut CommandBuffer, faces: vk::StencilFaceFlags, mask: u32) {
    set_faces(&mut commands.drawing.edit().dynamic_state.stencil_compare_masks, faces, mask);
}

pub fn stencil_write_mask(commands: &mut CommandBuffer, faces: vk::StencilFaceFlags, mask: u32) {
    set_faces(&mut commands.drawing.edit().dynamic_state.stencil_write_masks, faces, mask);
}

pub fn stencil_reference(commands: &mut CommandBuffer, faces: vk::StencilFaceFlags, reference: u32) {
    set_faces(&mut commands.drawing.edit().dynamic_state.stencil_references, faces, reference);
}
