//! Interprets generated commands and indirect copies. Whatever device memory holds, they reach only live allocations:
//! an index or vertex buffer is cut off where its allocation ends, and anything else that is invalid loses the device.

use super::{Executor, GraphicsBinding};
use crate::Result;
use crate::generated_commands::{DrawShape, SetEntry, Token};
use crate::memory::{read_struct, read_words};
use crate::pipeline::PipelineKind;
use crate::pipeline::shader_object::ShaderKind;
use crate::recording::BindPoint;
use crate::recording::generated::{BoundState, GeneratedCommands};
use crate::recording::indirect::{self, DrawKind, IndirectCopies, IndirectDraws};
use crate::recording::rays::{RayCommand, TraceArguments};
use crate::vk;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::fallible::headroom;
use tachylite_runtime::raster::{DrawState, Indices, LinkedShaders};
use tachylite_runtime::{Allocations, Grid, Variants};

const COMMAND: &str = "vkCmdExecuteGeneratedCommandsEXT";

/// The `DXGI_FORMAT`s of one and two-byte indices.
const DXGI_R8_UINT: i32 = 62;
const DXGI_R16_UINT: i32 = 57;

/// The state that a call's tokens have made so far.
struct Interpreter<'a> {
    commands: &'a GeneratedCommands,
    allocations: Arc<Allocations>,
    bound: BoundState,
    compute: Option<Arc<Variants>>,
    /// What draws use, unless a token has changed it since the last.
    resolved: Option<(Arc<LinkedShaders>, Arc<DrawState>)>,
}

impl Interpreter<'_> {
    /// Binds an entry of the execution set, if it has been written.
    fn bind(&mut self, index: u32) -> Option<()> {
        let BoundState { setup, ray_pipeline, .. } = &mut self.bound;
        match self.commands.execution_set.as_ref()?.entry(index)? {
            SetEntry::Pipeline(PipelineKind::Compute(shader)) | SetEntry::Shader(ShaderKind::Compute(shader)) => {
                self.compute = Some(shader)
            }
            SetEntry::Pipeline(PipelineKind::RayTracing(pipeline)) => *ray_pipeline = Some(pipeline),
            SetEntry::Pipeline(PipelineKind::Graphics(pipeline)) => {
                let is_same = setup.pipeline.as_ref().is_some_and(|bound| Arc::ptr_eq(bound, &pipeline));
                self.resolved.take_if(|_| !is_same);
                setup.pipeline = Some(pipeline);
            }
            SetEntry::Shader(ShaderKind::Graphics(shader)) => {
                let stage = shader.prepared().stage();
                (*setup.shader_objects.stage_mut(stage)?, setup.pipeline, self.resolved) = (Some(shader), None, None);
            }
        }
        Some(())
    }

    /// Applies a token that only sets state. `None` if its data is missing or invalid.
    ///
    /// # Safety
    /// The data's memory must be alive.
    unsafe fn set_state(&mut self, token: Token, data: abi::Buffer) -> Option<()> {
        // SAFETY: the caller's promise, and the structures are made of integers.
        unsafe {
            match token {
                Token::Bind(count) => (0..count.into())
                    .try_for_each(|at: u64| self.bind(read_words::<1>(data.subrange(4 * at, vk::WHOLE_SIZE))?[0]))?,
                Token::IndexBuffer { has_dxgi_format } => {
                    let it: vk::BindIndexBufferIndirectCommandEXT = read_struct(data)?;
                    let bytes = match (has_dxgi_format, it.index_type.as_raw(), it.index_type) {
                        (true, DXGI_R8_UINT, _) | (false, _, vk::IndexType::UINT8) => 1,
                        (true, DXGI_R16_UINT, _) | (false, _, vk::IndexType::UINT16) => 2,
                        _ => 4,
                    };
                    let buffer = self.allocations.resolve(it.buffer_address).subrange(0, it.size.into());
                    self.bound.indices = Indices { buffer, bytes, vertex_offset: 0 };
                }
                Token::VertexBuffer(binding) => {
                    let (it, setup): (vk::BindVertexBufferIndirectCommandEXT, _) =
                        (read_struct(data)?, &mut self.bound.setup);
                    setup.inputs.vertex_buffers[binding] =
                        self.allocations.resolve(it.buffer_address).subrange(0, it.size.into());
                    (setup.dynamic_state.strides[binding], self.resolved) = (it.stride, None);
                }
                _ => unreachable!("the token sets no state"),
            }
        }
        Some(())
    }

    /// # Safety
    /// The data's memory must be alive.
    unsafe fn draws(&self, shape: DrawShape, is_list: bool, data: abi::Buffer) -> Option<IndirectDraws> {
        let kind = match shape {
            DrawShape::Plain => DrawKind::Plain,
            DrawShape::Indexed => DrawKind::Indexed(self.bound.indices),
            DrawShape::Meshes => DrawKind::Meshes,
        };
        if !is_list {
            return Some(IndirectDraws { kind, arguments: data, stride: 0, max_count: 1, count: None });
        }
        // SAFETY: the caller's promise, and the structure is made of integers.
        let list: vk::DrawIndirectCountIndirectCommandEXT = unsafe { read_struct(data) }?;
        let (arguments, max_count) =
            (self.allocations.resolve(list.buffer_address), list.command_count.min(self.commands.max_draws));
        Some(IndirectDraws { kind, arguments, stride: list.stride, max_count, count: None })
    }
}

impl Executor<'_> {
    /// `compute` is the bound compute shader.
    ///
    /// # Safety
    /// As for [`Self::run_commands`].
    pub(super) unsafe fn run_generated(
        &mut self,
        commands: &GeneratedCommands,
        compute: Option<&Arc<Variants>>,
    ) -> Result {
        // A pass keeps its own snapshot alive until its draws have run.
        let allocations =
            self.pass.as_ref().map_or_else(|| self.context.address_space.snapshot(), |it| it.allocations.clone());
        let count = match commands.count_address {
            0 => commands.max_sequences,
            // SAFETY: the snapshot keeps the memory alive.
            address => unsafe { read_words(allocations.resolve(address)) }
                .map_or(0, |[count]| commands.max_sequences.min(count)),
        };
        let mut state = Interpreter {
            commands,
            allocations,
            bound: commands.bound.clone(),
            compute: compute.cloned(),
            resolved: None,
        };
        for sequence in 0..count {
            for &(offset, token) in &*commands.layout.tokens {
                let offset = u64::from(sequence) * u64::from(commands.layout.stride) + u64::from(offset);
                // SAFETY: the caller's promise.
                unsafe { self.run_token(&mut state, sequence, token, offset) }?;
            }
            self.context.monitor.check()?;
        }
        Ok(())
    }

    /// Runs a token whose data is `offset` bytes into the sequences.
    ///
    /// # Safety
    /// As for [`Self::run_commands`].
    unsafe fn run_token(&mut self, state: &mut Interpreter, sequence: u32, token: Token, offset: u64) -> Result {
        let (context, (start, size)) = (self.context, state.commands.sequences);
        let data = state.allocations.resolve(start).subrange(0, size).subrange(offset, vk::WHOLE_SIZE);
        let lose_device = |cause: &str| {
            context.monitor.cancellation.fail(format_args!("{COMMAND}: sequence {sequence}: {cause}"));
            vk::Result::ERROR_DEVICE_LOST
        };
        let invalid = || lose_device("a token lies outside its buffer, or names an entry that the execution set lacks");
        let dispatcher = &mut self.dispatchers[BindPoint::from(state.commands.layout.bind_point) as usize];
        // SAFETY: the caller's promise, and the snapshot keeps the data alive.
        unsafe {
            match token {
                Token::Bind(_) | Token::IndexBuffer { .. } | Token::VertexBuffer(_) => {
                    state.set_state(token, data).ok_or_else(invalid)?
                }
                Token::SequenceIndex(offset) => dispatcher.write_push_constants(offset, &sequence.to_ne_bytes()),
                Token::PushConstants(offset, size) => {
                    for at in (0..size / 4).map(|word| 4 * word) {
                        let [word] = read_words(data.subrange(at as u64, 4)).ok_or_else(invalid)?;
                        dispatcher.write_push_constants(offset + at, &word.to_ne_bytes());
                    }
                }
                Token::Dispatch => {
                    let grid = Grid { base: [0; 3], count: read_words(data).ok_or_else(invalid)? };
                    self.dispatch(state.compute.as_deref(), grid, false)?;
                }
                Token::TraceRays => {
                    let pipeline =
                        state.bound.ray_pipeline.clone().ok_or_else(|| lose_device("no pipeline is bound"))?;
                    read_struct::<vk::TraceRaysIndirectCommand2KHR>(data).ok_or_else(invalid)?;
                    let (stack_bytes, arguments) =
                        (state.bound.ray_stack_bytes, TraceArguments::Indirect(start + offset));
                    self.rays(&RayCommand::Trace { pipeline, stack_bytes, arguments }, false)?;
                }
                Token::Draw { shape, is_list } => {
                    if state.resolved.is_none() {
                        headroom().map_err(|_| self.out_of_memory(COMMAND))?;
                        state.resolved =
                            Some((state.bound.setup.link().map_err(lose_device)?, state.bound.setup.draw_state()));
                    }
                    let bound: Option<GraphicsBinding> =
                        state.resolved.as_ref().map(|(shaders, state)| (shaders, state));
                    self.draw_indirect(bound, &state.draws(shape, is_list, data).ok_or_else(invalid)?)?;
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// Any image of the copies must be alive.
    pub(super) unsafe fn copy_indirect(&mut self, copies: &IndirectCopies) -> Result {
        let allocations = self.context.address_space.snapshot();
        for (index, arguments) in copies.arguments(&allocations).enumerate() {
            let mut outcome = Ok(());
            // SAFETY: the caller's promise, and the snapshot keeps all else alive. No copy is left running.
            let checked = unsafe {
                match &copies.image {
                    Some(image) => indirect::image_copy(&allocations, arguments, image, |operation| {
                        outcome = outcome.and_then(|()| self.transfer(|it| it.operate(&operation, false)))
                    }),
                    None => indirect::buffer_copy(&allocations, arguments)
                        .map(|[from, to]| outcome = self.transfer(|it| it.copy(from, to, false))),
                }
            };
            checked.map_err(|cause| self.lose_device(format_args!("indirect copy {index}: {cause}"))).and(outcome)?;
        }
        Ok(())
    }
}
