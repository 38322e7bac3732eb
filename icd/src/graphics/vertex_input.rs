//! Vertex attributes, and the buffers that they come from.

use crate::messages::Messengers;
use crate::physical_device::limits::MAX_VERTEX_BINDINGS;
use crate::vk;
use crate::{Result, ffi};
use tachylite::abi;
use tachylite::graphics::Attribute;
use tachylite::image::Format;
use tachylite::ir::Slot;
use tachylite_runtime::raster::VertexSource;

/// An array with one item for each vertex input binding.
pub type PerBinding<T> = [T; MAX_VERTEX_BINDINGS];

/// A vertex attribute, with its binding's instance divisor.
#[derive(PartialEq)]
pub struct VertexInput {
    attribute: Attribute,
    binding: usize,
    offset: u32,
    divisor: u32,
}

impl VertexInput {
    /// Where the attribute is fetched from, given the bound vertex buffers.
    pub fn source(&self, buffers: &PerBinding<abi::Buffer>, strides: &PerBinding<u32>) -> VertexSource {
        let buffer = buffers[self.binding].subrange(self.offset.into(), vk::WHOLE_SIZE);
        VertexSource { attribute: self.attribute, buffer, stride: strides[self.binding], divisor: self.divisor }
    }
}

/// [`flatten2`] for a pipeline's state.
pub unsafe fn flatten(
    messengers: &Messengers,
    info: &vk::PipelineVertexInputStateCreateInfo,
) -> Result<(Vec<VertexInput>, PerBinding<u32>)> {
    // SAFETY: the structure's chain and arrays are valid.
    let (bindings, attributes, divisors) = unsafe {
        let divisors = ffi::find::<vk::PipelineVertexInputDivisorStateCreateInfo>(info.next);
        (
            ffi::slice(info.vertex_binding_descriptions, info.vertex_binding_description_count),
            ffi::slice(info.vertex_attribute_descriptions, info.vertex_attribute_description_count),
            divisors.map_or(&[][..], |it| ffi::slice(it.vertex_binding_divisors, it.vertex_binding_divisor_count)),
        )
    };
    let bindings = bindings.iter().map(|&vk::VertexInputBindingDescription { binding, stride, input_rate }| {
        let divisor = divisors.iter().find(|it| it.binding == binding).map_or(1, |it| it.divisor);
        vk::VertexInputBindingDescription2EXT { binding, stride, input_rate, divisor, ..Default::default() }
    });
    let attributes =
        attributes.iter().map(|&vk::VertexInputAttributeDescription { location, binding, format, offset }| {
            vk::VertexInputAttributeDescription2EXT { location, binding, format, offset, ..Default::default() }
        });
    flatten2(messengers, bindings, attributes)
}

/// The attributes in order of location, and the stride of each binding.
pub fn flatten2(
    messengers: &Messengers,
    bindings: impl Iterator<Item = vk::VertexInputBindingDescription2EXT> + Clone,
    attributes: impl Iterator<Item = vk::VertexInputAttributeDescription2EXT>,
) -> Result<(Vec<VertexInput>, PerBinding<u32>)> {
    let mut strides = PerBinding::default();
    let input = |vk::VertexInputAttributeDescription2EXT { location, binding, format, offset, .. }| {
        let fail = |cause| messengers.fail(format_args!("the vertex attribute at location {location} {cause}"));
        let location = u8::try_from(location).ok().filter(|&location| location < Slot::LOCATIONS);
        let location = location.ok_or_else(|| fail("is past the limit"))?;
        let format = Format::from_raw(format.as_raw()).filter(|format| format.is_vertex_format());
        let format = format.ok_or_else(|| fail("has a format that vertex buffers cannot"))?;
        let described = bindings.clone().find(|it| it.binding == binding && (binding as usize) < strides.len());
        let described = described.ok_or_else(|| fail("has a binding that is not described, or is past the limit"))?;
        strides[binding as usize] = described.stride;
        let per_instance = described.input_rate == vk::VertexInputRate::INSTANCE;
        let attribute = Attribute { location, format, per_instance };
        Ok(VertexInput { attribute, binding: binding as usize, offset, divisor: described.divisor })
    };
    let mut inputs = attributes.map(input).collect::<Result<Vec<_>>>()?;
    inputs.sort_by_key(|input| input.attribute.location);
    Ok((inputs, strides))
}
