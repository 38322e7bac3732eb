//! Descriptor set layouts and pipeline layouts.

use super::{dynamic_table, set_table};
use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, Out, OutHandle, object};
use crate::image::sampler::Sampler;
use crate::physical_device::limits::{MAX_BOUND_SETS, MAX_DESCRIPTORS, MAX_INLINE_UNIFORM_BYTES};
use crate::vk;
use std::sync::Arc;
use tachylite::{abi, image};

/// The size of every kind of descriptor in a descriptor buffer.
pub const RECORD_BYTES: u32 = size_of::<abi::ImageDescriptor>() as u32;

/// How a type of descriptor is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorClass {
    Buffer,
    DynamicBuffer,
    /// An inline uniform block. Its descriptor count is a size in bytes.
    InlineBlock,
    /// An image view, a sampler or both.
    Image {
        has_view: bool,
        has_sampler: bool,
    },
    TexelBuffer,
    AccelerationStructure,
    /// Whichever of the others was last written to it, but for dynamic buffers and inline uniform blocks.
    Mutable,
}

impl DescriptorClass {
    pub fn of(ty: vk::DescriptorType) -> Self {
        use vk::DescriptorType as Type;
        match ty {
            Type::UNIFORM_BUFFER | Type::STORAGE_BUFFER => Self::Buffer,
            Type::ACCELERATION_STRUCTURE_KHR => Self::AccelerationStructure,
            Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC => Self::DynamicBuffer,
            Type::INLINE_UNIFORM_BLOCK => Self::InlineBlock,
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => Self::TexelBuffer,
            Type::MUTABLE_EXT => Self::Mutable,
            Type::SAMPLER => Self::Image { has_view: false, has_sampler: true },
            _ => Self::Image { has_view: true, has_sampler: ty == Type::COMBINED_IMAGE_SAMPLER },
        }
    }

    /// Whether shaders read more of the descriptor than an address and a size. If so, every record in its set is as
    /// large as an [`ImageDescriptor`](abi::ImageDescriptor).
    pub fn is_read_by_shaders(self) -> bool {
        matches!(self, Self::Image { .. } | Self::TexelBuffer | Self::AccelerationStructure | Self::Mutable)
    }
}

pub struct LayoutBinding {
    pub number: u32,
    pub kind: DescriptorClass,
    pub count: u32,
    /// With `VARIABLE_DESCRIPTOR_COUNT`, each set chooses its own count, up to `count`.
    pub is_variable: bool,
    /// Whether its descriptors are made when the set is bound, and so are in the set's second table.
    pub is_dynamic: bool,
    /// The index of the binding's first record in its table.
    pub first: u32,
    /// Where it starts in a descriptor buffer, in bytes from the start of the set.
    pub offset: u64,
    /// One for each array element, or empty.
    pub immutable_samplers: Vec<image::Sampler>,
}

impl LayoutBinding {
    /// The number of descriptors. An inline uniform block counts as one.
    fn descriptors(&self) -> u32 {
        if self.kind == DescriptorClass::InlineBlock { self.count.min(1) } else { self.count }
    }
}

#[derive(Default)]
pub struct SetLayout {
    /// Sorted by binding number, so a binding with a variable count is last.
    pub bindings: Vec<LayoutBinding>,
    /// The number of descriptors in the set's first table, and in its second.
    pub records: u32,
    pub dynamic_buffers: u32,
}

impl SetLayout {
    /// The layout of `bindings`, or `None` if they are past the limits.
    fn new(mut bindings: Vec<LayoutBinding>, flags: vk::DescriptorSetLayoutCreateFlags) -> Option<Self> {
        let descriptors: u64 = bindings.iter().map(|binding| u64::from(binding.descriptors())).sum();
        let too_large =
            |it: &LayoutBinding| it.kind == DescriptorClass::InlineBlock && it.count > MAX_INLINE_UNIFORM_BYTES;
        if descriptors > MAX_DESCRIPTORS.into() || bindings.iter().any(too_large) {
            return None;
        }
        bindings.sort_unstable_by_key(|binding| binding.number);
        let (mut records, mut dynamic_buffers) = (0u32, 0);
        for binding in &mut bindings {
            let is_block_in_buffer = binding.kind == DescriptorClass::InlineBlock
                && flags.contains(vk::DescriptorSetLayoutCreateFlags::DESCRIPTOR_BUFFER_EXT);
            binding.is_dynamic = binding.kind == DescriptorClass::DynamicBuffer || is_block_in_buffer;
            binding.offset = u64::from(records) * u64::from(RECORD_BYTES);
            let next = if binding.is_dynamic { &mut dynamic_buffers } else { &mut records };
            binding.first = *next;
            *next += binding.descriptors();
            if is_block_in_buffer {
                records = Some(records + binding.count.div_ceil(RECORD_BYTES))
                    .filter(|it| it >> (abi::HANDLE_INDEX_BITS - 1) == 0)?;
            }
        }
        Some(Self { bindings, records, dynamic_buffers })
    }

    /// The descriptors of the inline uniform blocks of a set that starts at an address in a descriptor buffer.
    pub fn blocks_at(&self, address: u64) -> impl Iterator<Item = abi::BufferDescriptor> {
        let blocks = self.bindings.iter().filter(|binding| binding.is_dynamic && binding.count != 0);
        blocks.map(move |block| abi::BufferDescriptor::new(address.wrapping_add(block.offset), block.count))
    }

    /// The array elements from `element` of binding `number` on. They continue into the following bindings, as Vulkan's
    /// consecutive binding updates do.
    pub fn elements(&self, number: u32, mut element: u32) -> impl Iterator<Item = (&LayoutBinding, u32)> {
        let start = self.bindings.partition_point(|binding| binding.number < number);
        self.bindings[start..].iter().flat_map(move |binding| {
            let skipped = element.min(binding.count);
            element -= skipped;
            (skipped..binding.count).map(move |element| (binding, element))
        })
    }
}

unsafe fn read_bindings(info: &vk::DescriptorSetLayoutCreateInfo) -> Result<Vec<LayoutBinding>> {
    // SAFETY: the structure's array and chain are valid.
    let (given, flags) = unsafe {
        let flags = ffi::find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>(info.next);
        let flags = flags.map_or(&[][..], |flags| ffi::optional_slice(flags.binding_flags, flags.binding_count));
        (ffi::slice(info.bindings, info.binding_count), flags)
    };
    let mut bindings = ffi::try_vec(given.len())?;
    for (index, binding) in given.iter().enumerate() {
        let (kind, count) = (DescriptorClass::of(binding.descriptor_type), binding.descriptor_count);
        let mut immutable_samplers = Vec::new();
        if let DescriptorClass::Image { has_sampler: true, .. } = kind {
            // SAFETY: for these types the array is null or holds live samplers.
            unsafe {
                let handles = ffi::optional_slice(binding.immutable_samplers, count);
                immutable_samplers = ffi::try_vec(handles.len())?;
                immutable_samplers.extend(handles.iter().map(|&sampler| Sampler::get(sampler).0));
            }
        }
        let is_variable =
            flags.get(index).is_some_and(|it| it.contains(vk::DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT));
        bindings.push(LayoutBinding {
            number: binding.binding,
            kind,
            count,
            is_variable,
            is_dynamic: false,
            first: 0,
            offset: 0,
            immutable_samplers,
        });
    }
    Ok(bindings)
}

/// Sets and pipeline layouts share the layout, and may outlive its handle.
pub struct DescriptorSetLayout(pub Arc<SetLayout>);
object!(DescriptorSetLayout, vk::DescriptorSetLayout);

pub unsafe fn create_set_layout(
    device: &Device,
    info: &vk::DescriptorSetLayoutCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::DescriptorSetLayout>,
) -> Result {
    // SAFETY: the create info is valid.
    let layout = SetLayout::new(unsafe { read_bindings(info) }?, info.flags).ok_or_else(|| {
        device.context.messengers.error(format_args!(
            "a descriptor set may have {MAX_DESCRIPTORS} descriptors, and an inline uniform block \
             {MAX_INLINE_UNIFORM_BYTES} bytes"
        ));
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
    })?;
    device.create(allocator, out, DescriptorSetLayout(Arc::new(layout)))
}

pub unsafe fn set_layout_support(
    _: vk::Device,
    info: &vk::DescriptorSetLayoutCreateInfo,
    out: &mut vk::DescriptorSetLayoutSupport,
) {
    // SAFETY: the create info and the output chain are valid.
    let (bindings, variable_support) = unsafe {
        (read_bindings(info), ffi::find_mut::<vk::DescriptorSetVariableDescriptorCountLayoutSupport>(out.next))
    };
    let layout = bindings.ok().and_then(|bindings| SetLayout::new(bindings, info.flags));
    out.supported = layout.is_some().into();
    if let Some(support) = variable_support {
        let bindings = layout.map(|layout| layout.bindings).unwrap_or_default();
        let fixed: u32 = bindings.iter().filter(|binding| !binding.is_variable).map(LayoutBinding::descriptors).sum();
        support.max_variable_descriptor_count = match bindings.iter().find(|binding| binding.is_variable) {
            None => 0,
            Some(binding) if binding.kind == DescriptorClass::InlineBlock => MAX_INLINE_UNIFORM_BYTES,
            Some(_) => MAX_DESCRIPTORS - fixed,
        };
    }
}

pub fn set_layout_size(_: vk::Device, layout: &DescriptorSetLayout, out: Out<u64>) {
    out.write(u64::from(layout.0.records) * u64::from(RECORD_BYTES));
}

pub fn binding_offset(_: vk::Device, layout: &DescriptorSetLayout, number: u32, out: Out<u64>) {
    let bindings = &layout.0.bindings;
    out.write(bindings.binary_search_by_key(&number, |it| it.number).map_or(0, |at| bindings[at].offset));
}

pub struct PipelineLayout {
    pub sets: Vec<Arc<SetLayout>>,
}
object!(PipelineLayout, vk::PipelineLayout);

impl PipelineLayout {
    /// # Safety
    /// Each layout must be live or null.
    pub unsafe fn new(device: &Device, layouts: &[vk::DescriptorSetLayout]) -> Result<Self> {
        if layouts.len() > MAX_BOUND_SETS as usize {
            return Err(device
                .context
                .messengers
                .fail(format_args!("a pipeline layout may have {MAX_BOUND_SETS} sets")));
        }
        // SAFETY: the caller's promise.
        let set =
            |&layout| unsafe { DescriptorSetLayout::try_get(layout) }.map_or_else(Arc::default, |it| it.0.clone());
        Ok(Self { sets: layouts.iter().map(set).collect() })
    }

    /// The compiler's view of the layout: the first handle and the count of each binding.
    pub fn to_abi(&self) -> abi::Layout {
        let mut bindings = Vec::new();
        for (set, layout) in (0..).zip(&self.sets) {
            for binding in &layout.bindings {
                let first =
                    abi::handle(if binding.is_dynamic { dynamic_table(set) } else { set_table(set) }, binding.first);
                bindings.push(abi::Binding { set, binding: binding.number, first, count: binding.descriptors() });
            }
        }
        bindings.into()
    }
}

pub unsafe fn create_pipeline_layout(
    device: &Device,
    info: &vk::PipelineLayoutCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::PipelineLayout>,
) -> Result {
    // SAFETY: the array is valid.
    let layout = unsafe { PipelineLayout::new(device, ffi::slice(info.set_layouts, info.set_layout_count)) }?;
    device.create(allocator, out, layout)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(bindings: &[(u32, DescriptorClass, u32)]) -> Option<SetLayout> {
        let binding = |&(number, kind, count)| LayoutBinding {
            number,
            kind,
            count,
            is_variable: false,
            is_dynamic: false,
            first: 0,
            offset: 0,
            immutable_samplers: Vec::new(),
        };
        SetLayout::new(bindings.iter().map(binding).collect(), Default::default())
    }

    #[test]
    fn an_update_runs_over_into_later_bindings() {
        let layout = layout(&[
            (7, DescriptorClass::Buffer, 2),
            (2, DescriptorClass::Buffer, 3),
            (4, DescriptorClass::Buffer, 0),
        ])
        .unwrap();
        let from =
            |number, element| layout.elements(number, element).map(|(it, at)| (it.number, at)).collect::<Vec<_>>();
        assert_eq!(from(2, 2), [(2, 2), (7, 0), (7, 1)]);
        assert_eq!(from(2, 4), [(7, 1)]);
    }

    #[test]
    fn each_kind_of_binding_gets_its_table() {
        let set = [
            (0, DescriptorClass::InlineBlock, 64),
            (1, DescriptorClass::DynamicBuffer, 2),
            (2, DescriptorClass::TexelBuffer, 9),
            (3, DescriptorClass::Buffer, 4),
        ];
        let set = Arc::new(layout(&set).unwrap());
        let bindings = PipelineLayout { sets: vec![set.clone(), set] }.to_abi().bindings;
        let second_set = [
            abi::Binding { set: 1, binding: 0, first: abi::handle(set_table(1), 0), count: 1 },
            abi::Binding { set: 1, binding: 1, first: abi::handle(dynamic_table(1), 0), count: 2 },
            abi::Binding { set: 1, binding: 2, first: abi::handle(set_table(1), 1), count: 9 },
            abi::Binding { set: 1, binding: 3, first: abi::handle(set_table(1), 10), count: 4 },
        ];
        assert_eq!(bindings[4..], second_set);
    }

    #[test]
    fn a_layout_past_the_limits_is_refused() {
        assert!(layout(&[(0, DescriptorClass::Buffer, MAX_DESCRIPTORS)]).is_some());
        assert!(layout(&[(0, DescriptorClass::Buffer, u32::MAX), (1, DescriptorClass::TexelBuffer, 2)]).is_none());
        assert!(layout(&[(0, DescriptorClass::InlineBlock, MAX_INLINE_UNIFORM_BYTES + 4)]).is_none());
    }
}
