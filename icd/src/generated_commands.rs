//! The objects of `VK_EXT_device_generated_commands`: layouts of tokens, and the sets from which tokens choose shaders.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Object, OutHandle, object};
use crate::memory;
use crate::physical_device::limits::MAX_VERTEX_BINDINGS;
use crate::physical_device::stages::RAY_STAGES;
use crate::pipeline::shader_object::{ShaderKind, ShaderObject};
use crate::pipeline::{Pipeline, PipelineKind};
use crate::vk::{self, IndirectCommandsTokenTypeEXT as TokenType};
use parking_lot::Mutex;
use std::sync::Arc;
use tachylite::abi::PUSH_CONSTANT_BYTES;

/// What a token does with its part of a sequence.
#[derive(Clone, Copy)]
pub enum Token {
    /// Binds this many entries of the execution set.
    Bind(u32),
    /// Holds an offset in the push constants, and a size.
    PushConstants(usize, usize),
    /// Holds the offset in the push constants that gets the index.
    SequenceIndex(usize),
    IndexBuffer {
        has_dxgi_format: bool,
    },
    /// Holds the binding.
    VertexBuffer(usize),
    /// If it `is_list`, its data says where the arguments of its draws are.
    Draw {
        shape: DrawShape,
        is_list: bool,
    },
    Dispatch,
    TraceRays,
}

#[derive(Clone, Copy)]
pub enum DrawShape {
    Plain,
    Indexed,
    Meshes,
}

#[derive(Clone)]
pub struct CommandsLayout {
    pub bind_point: vk::PipelineBindPoint,
    pub stride: u32,
    /// Each after its offset in a sequence.
    pub tokens: Arc<[(u32, Token)]>,
}
object!(CommandsLayout, vk::IndirectCommandsLayoutEXT);

/// `None` if the token is unknown, or names something past a limit.
unsafe fn read_token(token: &vk::IndirectCommandsLayoutTokenEXT) -> Option<Token> {
    // SAFETY: the type says which member of the union is given, and that is valid.
    unsafe {
        let pushed = |size: Option<usize>| {
            let range = token.data.push_constant.as_ref()?.update_range;
            let (offset, size) = (range.offset as usize, size.unwrap_or(range.size as usize));
            (offset + size <= PUSH_CONSTANT_BYTES).then_some((offset, size))
        };
        let draw = |shape, is_list| Token::Draw { shape, is_list };
        Some(match token.type_ {
            TokenType::EXECUTION_SET => {
                let it = token.data.execution_set.as_ref()?;
                let has_pipelines = it.type_ == vk::IndirectExecutionSetInfoTypeEXT::PIPELINES;
                Token::Bind(if has_pipelines { 1 } else { it.shader_stages.bits().count_ones() })
            }
            TokenType::PUSH_CONSTANT | TokenType::PUSH_DATA => {
                pushed(None).map(|(offset, size)| Token::PushConstants(offset, size))?
            }
            TokenType::SEQUENCE_INDEX | TokenType::PUSH_DATA_SEQUENCE_INDEX => Token::SequenceIndex(pushed(Some(4))?.0),
            TokenType::INDEX_BUFFER => Token::IndexBuffer {
                has_dxgi_format: token.data.index_buffer.as_ref()?.mode
                    == vk::IndirectCommandsInputModeFlagsEXT::DXGI_INDEX_BUFFER,
            },
            TokenType::VERTEX_BUFFER => {
                let binding = token.data.vertex_buffer.as_ref()?.vertex_binding_unit as usize;
                (binding < MAX_VERTEX_BINDINGS).then_some(Token::VertexBuffer(binding))?
            }
            TokenType::DRAW => draw(DrawShape::Plain, false),
            TokenType::DRAW_COUNT => draw(DrawShape::Plain, true),
            TokenType::DRAW_INDEXED => draw(DrawShape::Indexed, false),
            TokenType::DRAW_INDEXED_COUNT => draw(DrawShape::Indexed, true),
            TokenType::DRAW_MESH_TASKS => draw(DrawShape::Meshes, false),
            TokenType::DRAW_MESH_TASKS_COUNT => draw(DrawShape::Meshes, true),
            TokenType::DISPATCH => Token::Dispatch,
            TokenType::TRACE_RAYS2 => Token::TraceRays,
            _ => return None,
        })
    }
}

pub unsafe fn create_layout(
    device: &Device,
    info: &vk::IndirectCommandsLayoutCreateInfoEXT,
    allocator: HostAllocator,
    out: OutHandle<vk::IndirectCommandsLayoutEXT>,
) -> Result {
    let read = |(index, token): (usize, &vk::IndirectCommandsLayoutTokenEXT)| {
        let invalid = || device.context.messengers.fail(format_args!("token {index} is unknown, or past a limit"));
        // SAFETY: the token is valid.
        Ok((token.offset, unsafe { read_token(token) }.ok_or_else(invalid)?))
    };
    // SAFETY: the array is valid.
    let tokens =
        unsafe { ffi::slice(info.tokens, info.token_count) }.iter().enumerate().map(read).collect::<Result<_>>()?;
    let bind_point = match info.shader_stages {
        vk::ShaderStageFlags::COMPUTE => vk::PipelineBindPoint::COMPUTE,
        stages if stages.intersects(RAY_STAGES) => vk::PipelineBindPoint::RAY_TRACING_KHR,
        _ => vk::PipelineBindPoint::GRAPHICS,
    };
    device.create(allocator, out, CommandsLayout { bind_point, stride: info.indirect_stride, tokens })
}

#[derive(Clone)]
pub enum SetEntry {
    Pipeline(PipelineKind),
    Shader(ShaderKind),
}

/// Clones share the entries, which may be written after a command buffer has been recorded.
#[derive(Clone)]
pub struct ExecutionSet(Arc<Mutex<Vec<Option<SetEntry>>>>);
object!(ExecutionSet, vk::IndirectExecutionSetEXT);

impl ExecutionSet {
    pub fn entry(&self, index: u32) -> Option<SetEntry> {
        self.0.lock().get(index as usize)?.clone()
    }

    fn write(&self, index: u32, entry: SetEntry) {
        if let Some(place) = self.0.lock().get_mut(index as usize) {
            *place = Some(entry);
        }
    }

    unsafe fn write_pipeline(&self, index: u32, pipeline: vk::Pipeline) {
        // SAFETY: the pipeline is live.
        self.write(index, SetEntry::Pipeline(unsafe { Pipeline::get(pipeline) }.kind.clone()));
    }

    unsafe fn write_shader(&self, index: u32, shader: vk::ShaderEXT) {
        // SAFETY: the shader is live.
        self.write(index, SetEntry::Shader(unsafe { ShaderObject::get(shader) }.kind.clone()));
    }

    fn with_room(len: u32) -> Result<Self> {
        let mut entries = ffi::try_vec(len as usize)?;
        entries.resize(len as usize, None);
        Ok(Self(Arc::new(Mutex::new(entries))))
    }
}

pub unsafe fn create_set(
    device: &Device,
    info: &vk::IndirectExecutionSetCreateInfoEXT,
    allocator: HostAllocator,
    out: OutHandle<vk::IndirectExecutionSetEXT>,
) -> Result {
    let set;
    // SAFETY: the type says which member of the union is given, and that is valid.
    unsafe {
        if info.type_ == vk::IndirectExecutionSetInfoTypeEXT::PIPELINES {
            let it = &*ffi::required(info.info.pipeline_info.cast_mut());
            set = ExecutionSet::with_room(it.max_pipeline_count)?;
            set.write_pipeline(0, it.initial_pipeline);
        } else {
            let it = &*ffi::required(info.info.shader_info.cast_mut());
            set = ExecutionSet::with_room(it.max_shader_count)?;
            (0..)
                .zip(ffi::slice(it.initial_shaders, it.shader_count))
                .for_each(|(at, &shader)| set.write_shader(at, shader));
        }
    }
    device.create(allocator, out, set)
}

pub unsafe fn update_pipelines(
    _: vk::Device,
    set: &ExecutionSet,
    count: u32,
    writes: *const vk::WriteIndirectExecutionSetPipelineEXT,
) {
    // SAFETY: the array is valid, and its pipelines are live.
    unsafe { ffi::slice(writes, count).iter().for_each(|it| set.write_pipeline(it.index, it.pipeline)) }
}

pub unsafe fn update_shaders(
    _: vk::Device,
    set: &ExecutionSet,
    count: u32,
    writes: *const vk::WriteIndirectExecutionSetShaderEXT,
) {
    // SAFETY: the array is valid, and its shaders are live.
    unsafe { ffi::slice(writes, count).iter().for_each(|it| set.write_shader(it.index, it.shader)) }
}

/// A size of zero says that no preprocess buffer is needed.
pub unsafe fn requirements(
    _: vk::Device,
    _: &vk::GeneratedCommandsMemoryRequirementsInfoEXT,
    out: &mut vk::MemoryRequirements2,
) {
    // SAFETY: the chain is valid.
    unsafe { memory::fill_requirements(memory::requirements(0), out) }
}
