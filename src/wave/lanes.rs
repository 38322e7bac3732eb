//! Helpers for masks, and for moving between vectors and scalar code. Single lanes are reached through the frame's
//! staging area, since the IR has no lane extract or insert.

use super::frame::FrameLayout;
use super::memory::{LaneOffsets, WaveAccess};
use crate::ir::{Access, Builder, Label, Mode, Op, Type, Value, Values};

/// The vector whose lanes are `first + lane * stride`.
pub(super) fn affine_vector(b: &mut Builder, first: Value, stride: u32) -> Value {
    // A uniform float already fills a vector register.
    let ty = b.ty(first);
    let all = if ty.is_float() { first } else { b.emit(Op::Splat, ty, &[first], 0) };
    if stride == 0 {
        return all;
    }
    let steps = b.emit(Op::Lane, Type::I32, &[], stride.into());
    b.iadd(all, steps)
}

pub(super) fn any(b: &mut Builder, mask: Value) -> Value {
    b.emit(Op::AnyLane, Type::Bool, &[mask], 0)
}

pub(super) fn none(b: &mut Builder, mask: Value) -> Value {
    let any = any(b, mask);
    b.not(any)
}

/// The lanes of `mask` that are not in `other`.
pub(super) fn without(b: &mut Builder, mask: Value, other: Value) -> Value {
    let rest = b.not(other);
    b.and(mask, rest)
}

/// An access to a row of the staging area: the whole row, or the one word at `lane_offset`.
fn staging(b: &mut Builder, frame: &FrameLayout, row: u32, lane_offset: Option<Value>) -> WaveAccess {
    let offset = LaneOffsets::Affine {
        first: lane_offset.unwrap_or_else(|| b.i32(0)),
        stride: if lane_offset.is_some() { 0 } else { 4 },
    };
    WaveAccess::in_frame(b, Access::new(Mode::Private, Type::I32), frame.staging_row(row), offset)
}

/// Writes a vector to the first row of the staging area, and returns that row's offset in the frame.
pub(super) fn stage_vector(b: &mut Builder, frame: &FrameLayout, vector: Value) -> u64 {
    let all = b.bool(true);
    staging(b, frame, 0, None).store(b, frame, &[vector], false, all);
    frame.staging_row(0)
}

/// Extracts one lane of a vector. `lane_offset` is four times the lane's index.
pub(super) fn extract_lane(b: &mut Builder, frame: &FrameLayout, vector: Value, lane_offset: Value) -> Value {
    as_scalar(b, vector).unwrap_or_else(|| {
        stage_vector(b, frame, vector);
        staging(b, frame, 0, Some(lane_offset)).load(b, &[b.ty(vector)])[0]
    })
}

/// The scalar behind a `splat` or a constant.
fn as_scalar(b: &Builder, vector: Value) -> Option<Value> {
    b.function().matches(vector, Op::Splat).map(|[value]| value).or(b.as_constant(vector).map(|_| vector))
}

/// Four times the index of the highest lane in `mask`. If the mask is empty, the wave branches to `otherwise`.
pub(super) fn highest_lane(b: &mut Builder, mask: Value, otherwise: Label) -> Value {
    let bits = b.emit(Op::LaneBits, Type::I32, &[mask], 0);
    let is_empty = b.with_constant(Op::Ieq, bits, 0);
    b.branch_if(is_empty, otherwise, &[]);
    let above = b.clz(bits);
    let lane = b.with_constant(Op::Xor, above, 31);
    b.with_constant(Op::Shl, lane, 2)
}

/// Four times the index of the lowest lane in `bits`.
fn lowest_lane_offset(b: &mut Builder, bits: Value) -> Value {
    let lane = b.ctz(bits);
    b.with_constant(Op::Shl, lane, 2)
}

/// Writes each of `inputs` that differs between lanes to its row of the staging area.
fn stage_inputs(b: &mut Builder, frame: &FrameLayout, inputs: &[Value]) {
    let all = b.bool(true);
    for (row, &input) in (0..).zip(inputs) {
        if as_scalar(b, input).is_none() {
            staging(b, frame, row, None).store(b, frame, &[input], false, all);
        }
    }
}

/// One lane's word of an input that [`stage_inputs`] was given for `row`.
fn staged_word(b: &mut Builder, frame: &FrameLayout, row: u32, input: Value, lane_offset: Value) -> Value {
    as_scalar(b, input).unwrap_or_else(|| staging(b, frame, row, Some(lane_offset)).load(b, &[b.ty(input)])[0])
}

/// Emits a scalar loop that runs `body` for each lane of `mask`, lowest first, on that lane's words of `inputs`. The
/// first `outputs` results of `body` are collected into vectors, with zero in the other lanes.
pub(super) fn for_each_lane(
    b: &mut Builder,
    frame: &FrameLayout,
    mask: Value,
    inputs: &[Value],
    outputs: u32,
    body: impl FnOnce(&mut Builder, &[Value]) -> Values,
) -> Values {
    let (all, zero) = (b.bool(true), b.i32(0));
    let output_rows = inputs.len() as u32..inputs.len() as u32 + outputs;
    stage_inputs(b, frame, inputs);
    for row in output_rows.clone() {
        staging(b, frame, row, None).store(b, frame, &[zero], true, all);
    }

    let bits = b.emit(Op::LaneBits, Type::I32, &[mask], 0);
    let done = b.begin_block();
    let is_empty = b.ieq(bits, zero);
    b.branch_if(is_empty, done, &[]);
    let (repeat, carried) = b.begin_loop(&[bits]);
    let at = lowest_lane_offset(b, carried[0]);
    let lane: Values = (0..).zip(inputs).map(|(row, &input)| staged_word(b, frame, row, input, at)).collect();
    for (row, result) in output_rows.clone().zip(body(b, &lane)) {
        staging(b, frame, row, Some(at)).store(b, frame, &[result], true, all);
    }
    let below = b.with_constant(Op::Isub, carried[0], 1);
    let rest = b.and(carried[0], below);
    let is_last = b.ieq(rest, zero);
    b.branch_if(is_last, done, &[]);
    b.branch(repeat, &[rest]);
    b.end_loop(repeat);
    b.end_block_of(&[]);
    output_rows.map(|row| staging(b, frame, row, None).load(b, &[Type::I32])[0]).collect()
}

/// If every lane is in `mask`, runs a copy of `body` for each lane's words of `inputs`, lowest first, and branches to
/// `done`.
pub(super) fn unrolled_if_full<const INPUTS: usize>(
    b: &mut Builder,
    frame: &FrameLayout,
    mask: Value,
    inputs: [Value; INPUTS],
    done: Label,
    body: impl Fn(&mut Builder, [Value; INPUTS]),
) {
    let (partial, idle) = (b.begin_block(), b.not(mask));
    let is_partial = any(b, idle);
    b.branch_if(is_partial, partial, &[]);
    stage_inputs(b, frame, &inputs);
    for lane in 0..frame.lanes {
        let at = b.i32(4 * lane);
        let words = std::array::from_fn(|row| staged_word(b, frame, row as u32, inputs[row], at));
        body(b, words);
    }
    b.branch(done, &[]);
    b.end_block_of(&[]);
}

/// Emits a *waterfall loop*: runs `body` once for each distinct value that `keys` has in the lanes of `mask`, which
/// must not be empty. `body` gets the value as a scalar and the mask of the lanes that have it, and those lanes keep
/// its results.
pub(super) fn waterfall_loop(
    b: &mut Builder,
    frame: &FrameLayout,
    mask: Value,
    keys: Value,
    types: &[Type],
    body: impl FnOnce(&mut Builder, Value, Value) -> Values,
) -> Values {
    let initial: Values = [mask].into_iter().chain(types.iter().map(|&ty| b.constant(ty, 0))).collect();
    let done = b.begin_block();
    let (repeat, carried) = b.begin_loop(&initial);
    let bits = b.emit(Op::LaneBits, Type::I32, &carried[..1], 0);
    let lowest = lowest_lane_offset(b, bits);
    let key = extract_lane(b, frame, keys, lowest);
    let everywhere = affine_vector(b, key, 0);
    let has_key = b.ieq(keys, everywhere);
    let served = b.and(carried[0], has_key);
    let results = body(b, key, served);
    let mut next = Values::from_slice(&[without(b, carried[0], has_key)]);
    next.extend(results.iter().zip(&carried[1..]).map(|(&new, &old)| b.select(served, new, old)));
    let finished = none(b, next[0]);
    b.branch_if(finished, done, &next[1..]);
    b.branch(repeat, &next);
    b.end_loop(repeat);
    b.end_block_of(types)
}
