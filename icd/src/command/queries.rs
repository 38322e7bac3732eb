//! The commands of queries and timestamps.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::CommandBuffer;
use crate::buffer::Buffer;
use crate::query::{QueryPool, Readback};
use crate::recording::Command;
use crate::vk;
use std::ops::Range;

/// A range of a pool's queries. If the pool lacks any of them, fails the recording.
pub(super) fn checked_range(
    commands: &mut CommandBuffer,
    pool: &QueryPool,
    first: u32,
    count: u32,
) -> Option<Range<usize>> {
    pool.0.range(commands.messengers(), first, count).map_err(|error| commands.fail(error)).ok()
}

/// The queries that a command fills: with multiview, one for each view.
fn query_of_each_view(commands: &mut CommandBuffer, pool: &QueryPool, first: u32) -> Option<Range<usize>> {
    let views = commands.pass.as_ref().map_or(1, |pass| pass.views());
    checked_range(commands, pool, first, views)
}

pub fn reset_queries(commands: &mut CommandBuffer, pool: &QueryPool, first: u32, count: u32) {
    let Some(queries) = checked_range(commands, pool, first, count) else { return };
    commands.push(Command::ResetQueries(pool.0.clone(), queries));
}

pub fn begin_query(commands: &mut CommandBuffer, pool: &QueryPool, query: u32, flags: vk::QueryControlFlags) {
    begin_stream_query(commands, pool, query, flags, 0);
}

pub fn begin_stream_query(
    commands: &mut CommandBuffer,
    pool: &QueryPool,
    query: u32,
    _: vk::QueryControlFlags,
    stream: u32,
) {
    let Some(queries) = query_of_each_view(commands, pool, query) else { return };
    if pool.0.is_occlusion() {
        commands.drawing.edit_inputs().counts_samples = true;
        return commands.push(Command::BeginOcclusion);
    }
    commands.barrier();
    commands.push(Command::BeginQuery(pool.0.clone(), queries.start, stream));
}

pub fn end_query(commands: &mut CommandBuffer, pool: &QueryPool, query: u32) {
    end_stream_query(commands, pool, query, 0);
}

pub fn end_stream_query(commands: &mut CommandBuffer, pool: &QueryPool, query: u32, stream: u32) {
    let Some(queries) = query_of_each_view(commands, pool, query) else { return };
    if pool.0.is_occlusion() {
        commands.drawing.edit_inputs().counts_samples = false;
        return commands.push(Command::EndOcclusion(pool.0.clone(), queries));
    }
    commands.barrier();
    commands.push(Command::EndQuery(pool.0.clone(), queries, stream));
}

pub fn write_timestamp<Stage>(commands: &mut CommandBuffer, _: Stage, pool: &QueryPool, query: u32) {
    let Some(queries) = query_of_each_view(commands, pool, query) else { return };
    commands.barrier();
    commands.push(Command::WriteTimestamp(pool.0.clone(), queries));
}

pub fn copy_query_results(
    commands: &mut CommandBuffer,
    pool: &QueryPool,
    first: u32,
    count: u32,
    buffer: &Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    let Some(queries) = checked_range(commands, pool, first, count) else { return };
    let destination = buffer.range(offset, vk::WHOLE_SIZE);
    let readback = Readback { queries, destination, stride, flags };
    commands.push_boxed(readback, |readback| Command::CopyQueryResults(pool.0.clone(), readback));
}
