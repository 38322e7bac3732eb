//! Recorded commands, as plain values. A command buffer writes them, and the queue's thread executes them.
//!
//! Each submodule has the arguments of some commands, and reads those that lie in device memory when they execute.

pub mod condition;
pub mod feedback;
pub mod generated;
pub mod indirect;
pub mod label;
mod pushed_tables;
pub mod rays;

use crate::descriptor::BoundSet;
use crate::graphics::attachment::Clear;
use crate::monitor::Counter;
use crate::query::{Queries, Readback};
use crate::vk;
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi;
use tachylite_runtime::image::Operation;
use tachylite_runtime::raster::{self, Draw, RenderTarget};
use tachylite_runtime::{Grid, Variants};

/// A `VkPipelineBindPoint`. Each has its own descriptors and push constants.
#[derive(Clone, Copy)]
pub enum BindPoint {
    Compute,
    Graphics,
    RayTracing,
}

impl BindPoint {
    pub const ALL: [Self; 3] = [Self::Compute, Self::Graphics, Self::RayTracing];
}

impl From<vk::PipelineBindPoint> for BindPoint {
    fn from(point: vk::PipelineBindPoint) -> Self {
        match point {
            vk::PipelineBindPoint::COMPUTE => Self::Compute,
            vk::PipelineBindPoint::RAY_TRACING_KHR => Self::RayTracing,
            _ => Self::Graphics,
        }
    }
}

/// One recorded command.
///
/// Buffers, images and descriptor sets appear as host addresses: Vulkan has the application keep them alive.
pub enum Command {
    BindCompute(Arc<Variants>),
    BindGraphics(Arc<raster::LinkedShaders>, Arc<raster::DrawState>),
    /// `index` is the descriptor table that the set becomes, not the set number.
    BindSet {
        point: BindPoint,
        index: u32,
        set: BoundSet,
    },
    /// The records are in [`Recording::dynamic_buffers`], and end with a null descriptor.
    BindDynamicBuffers {
        point: BindPoint,
        table: u32,
        records: Range<usize>,
    },
    /// The bytes are in [`Recording::data`].
    PushConstants {
        point: BindPoint,
        offset: usize,
        bytes: Range<usize>,
    },
    BeginPass(Box<RenderTarget>),
    /// A load operation. Unlike `ClearAttachment`, it ignores conditional rendering.
    Clear(Clear),
    ClearAttachment(Clear),
    Draw(Draw),
    DrawMeshes([u32; 3]),
    DrawIndirect(Box<indirect::IndirectDraws>),
    DrawIndirectByteCount(indirect::ByteCountDraw),
    BeginFeedback(Box<feedback::BeginInfo>),
    /// Holds the counter buffers to write.
    EndFeedback(Box<feedback::PerBuffer>),
    SetCondition(Option<condition::Condition>),
    /// Makes all earlier work finish, the draws of the current pass included.
    Barrier,
    /// A barrier between passes that the stages before rasterisation need not wait for.
    BarrierExceptGeometry,
    /// A barrier within a pass that orders only accesses to attachments, each pixel by itself.
    RegionBarrier,
    Label(label::Label),
    EndPass,
    Dispatch(Grid),
    DispatchIndirect(abi::Buffer),
    Copy {
        from: abi::Buffer,
        to: abi::Buffer,
    },
    /// The bytes are in [`Recording::data`].
    Update {
        to: abi::Buffer,
        bytes: Range<usize>,
    },
    Fill {
        to: abi::Buffer,
        word: u32,
    },
    Transfer(Box<Operation>),
    CopyIndirect(Box<indirect::IndirectCopies>),
    Generated(Box<generated::GeneratedCommands>),
    Rays(Box<rays::RayCommand>),
    SetEvent {
        event: Counter,
        signalled: bool,
    },
    WaitEvent(Counter),
    ResetQueries(Arc<Queries>, Range<usize>),
    /// The pool, the query, and the vertex stream for a transform feedback query.
    BeginQuery(Arc<Queries>, usize, u32),
    /// As `BeginQuery`, but for a range: with multiview, a query or a timestamp takes one slot for each view.
    EndQuery(Arc<Queries>, Range<usize>, u32),
    /// An occlusion query needs no barrier: its result comes when its draws have run.
    BeginOcclusion,
    EndOcclusion(Arc<Queries>, Range<usize>),
    WriteTimestamp(Arc<Queries>, Range<usize>),
    CopyQueryResults(Arc<Queries>, Box<Readback>),
    /// A secondary command buffer.
    Execute(Arc<Recording>),
}

impl Command {
    /// Whether conditional rendering applies to this command.
    pub fn is_conditional(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Draw(_)
                | DrawMeshes(_)
                | DrawIndirect(_)
                | DrawIndirectByteCount(_)
                | Dispatch(_)
                | DispatchIndirect(_)
                | Generated(_)
                | ClearAttachment(_)
        )
    }
}

/// The contents of a command buffer.
#[derive(Default)]
pub struct Recording {
    pub commands: Vec<Command>,
    /// The levels of secondary command buffers below it.
    pub nesting: u32,
    /// The bytes of push constants and buffer updates.
    pub data: Vec<u8>,
    /// A table for each descriptor push.
    pub pushed_tables: pushed_tables::PushedTables,
    /// The tables of the descriptors that were made while recording, end to end.
    pub dynamic_buffers: Vec<abi::BufferDescriptor>,
}
