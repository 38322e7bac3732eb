//! The arguments of `vkCmdExecuteGeneratedCommandsEXT`. The queue's thread interprets the sequences, so there is nothing
//! to preprocess.

use crate::generated_commands::{CommandsLayout, ExecutionSet};
use crate::pipeline::DrawSetup;
use std::sync::Arc;
use tachylite_runtime::raster::Indices;
use tachylite_runtime::rays;

pub struct GeneratedCommands {
    pub layout: CommandsLayout,
    pub execution_set: Option<ExecutionSet>,
    /// The device address and the size of the sequences.
    pub sequences: (u64, u64),
    pub max_sequences: u32,
    /// The device address of the number of sequences, or zero.
    pub count_address: u64,
    pub max_draws: u32,
    pub bound: BoundState,
}

/// The part of a command buffer's state that tokens may replace.
#[derive(Clone)]
pub struct BoundState {
    pub setup: DrawSetup,
    pub indices: Indices,
    pub ray_pipeline: Option<Arc<rays::Pipeline>>,
    pub ray_stack_bytes: u32,
}
