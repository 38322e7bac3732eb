//! The commands of queries and timestamps.

#![expect(clippy::too_many_arguments, reason = "the signatures are Vulkan's")]

use super::{Command, CommandBuffer};
use crate::buffer::Buffer;
use crate::query::{self, QueryPool, Readback};
use ash::vk;
use std::ops::Range;

pub fn reset_queries(commands: &mut CommandBuffer, pool: &QueryPool, first: u32, count: u32) {
    commands.push(Command::ResetQueries(pool.0.clone(), query::range(first, count)));
}

/// The queries that a command fills: with multiview, one for each view.
fn query_of_each_view(commands: &CommandBuffer, first: u32) -> Range<usize> {
    query::range(first, commands.pass.as_ref().map_or(1, |pass| pass.views()))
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
    if pool.0.is_occlusion() {
        commands.drawing.edit().counts_samples = true;
    }
    commands.flush();
    commands.push(Command::BeginQuery(pool.0.clone(), query as usize, stream));
}

pub fn end_query(commands: &mut CommandBuffer, pool: &QueryPool, query: u32) {
    end_stream_query(commands, pool, query, 0);
}

pub fn end_stream_query(commands: &mut CommandBuffer, pool: &QueryPool, query: u32, stream: u32) {
    if pool.0.is_occlusion() {
        commands.drawing.edit().counts_samples = false;
    }
    commands.flush();
    commands.push(Command::EndQuery(pool.0.clone(), query_of_each_view(commands, query), stream));
}

pub fn write_timestamp<Stage>(commands: &mut CommandBuffer, _: Stage, pool: &QueryPool, query: u32) {
    commands.flush();
    commands.push(Command::WriteTimestamp(pool.0.clone(), query_of_each_view(commands, query)));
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
    let destination = buffer.range(offset, vk::WHOLE_SIZE);
    let readback = Readback { queries: query::range(first, count), destination, stride, flags };
    commands.push_boxed(readback, |readback| Command::CopyQueryResults(pool.0.clone(), readback));
}
