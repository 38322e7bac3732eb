//! Turns accesses to per-vertex and per-patch variables ([`ArrayedIo`]) into `vertex_input`, `read_patch` and
//! `write_patch`, and packs the words that are used. A control shader's outputs are laid out with the per-patch words
//! first, and then each vertex's. A mesh shader's become `read_mesh` and `write_mesh`.

use crate::ir::{
    ArrayedIo, ArrayedIoKind, Builder, DerefPath, Function, Op, OptLevel, PrimitiveModes, Shader, Slot, Stage, Type,
    Value, rewrite,
};
use smallvec::SmallVec;

/// A word index that is out of range for every vertex and patch.
const OUT_OF_BOUNDS: u32 = 1 << 20;

/// A decoded load or store of an interface variable. Each dynamic index comes with its stride in words.
struct IoAccess {
    /// An index into the shader's list of [`ArrayedIo`].
    io: usize,
    /// The vertex and the word when all dynamic indices are zero.
    vertex: u32,
    word: usize,
    vertex_indices: SmallVec<[(Value, u32); 1]>,
    word_indices: SmallVec<[(Value, u32); 1]>,
}

fn decode_access(function: &Function, variables: &[ArrayedIo], access: Value) -> Option<IoAccess> {
    if !matches!(function[access].op, Op::Load | Op::Store) {
        return None;
    }
    let DerefPath { variable, offset, indices } = function.deref_path(function.args(access)[0])?;
    let io = variables.iter().position(|io| io.variable == Some(variable))?;
    let (words, is_arrayed) = (variables[io].slots.len() as u32, variables[io].kind != ArrayedIoKind::PatchOutputs);
    let in_words = indices.into_iter().map(|(index, stride)| (index, stride / 4));
    let (vertex_indices, word_indices) = in_words.partition(|&(_, stride)| is_arrayed && stride == words);
    let (vertex, word) =
        if is_arrayed { ((offset / 4).checked_div(words)?, offset / 4 % words) } else { (0, offset / 4) };
    Some(IoAccess { io, vertex, word: word as usize, vertex_indices, word_indices })
}

fn accessed_type(function: &Function, access: Value) -> Type {
    function.args(access).get(1).map_or(function[access].ty, |&stored| function[stored].ty)
}

/// Merges the variables of each kind, keeping only the words that are accessed. Also returns, for each word of each
/// variable, its index in the merged layout.
fn lay_out(function: &Function, variables: &[ArrayedIo]) -> (Vec<ArrayedIo>, Vec<Vec<u32>>) {
    let mut used: Vec<Vec<bool>> = variables.iter().map(|io| vec![false; io.slots.len()]).collect();
    for access in function.values() {
        if let Some(io_access) = decode_access(function, variables, access) {
            let words = accessed_type(function, access).bytes().div_ceil(4) as usize;
            let reach = if io_access.word_indices.is_empty() { words } else { usize::MAX };
            used[io_access.io].iter_mut().skip(io_access.word).take(reach).for_each(|used| *used = true);
        }
    }
    let mut merged: Vec<ArrayedIo> =
        ArrayedIoKind::ALL.iter().map(|&kind| ArrayedIo { kind, variable: None, slots: Vec::new() }).collect();
    let packed_indices = variables.iter().zip(used).map(|(io, used)| {
        let kept = &mut merged[io.kind as usize].slots;
        let packed_index = |(&slot, is_used): (&Slot, bool)| {
            kept.extend(is_used.then_some(slot));
            if is_used { kept.len() as u32 - 1 } else { OUT_OF_BOUNDS }
        };
        io.slots.iter().zip(used).map(packed_index).collect()
    });
    let packed_indices = packed_indices.collect();
    (merged, packed_indices)
}

pub(crate) fn lower_arrayed_io(shader: &mut Shader) {
    let (function, variables) = (shader.entry(), &shader.primitives.arrayed_io);
    if variables.is_empty() {
        return;
    }
    let (mut merged, packed_indices) = lay_out(function, variables);
    let len = |kind: ArrayedIoKind| merged[kind as usize].slots.len() as u64;
    let is_mesh = shader.stage == Stage::Mesh;
    let lowered = rewrite(function, OptLevel::Fold, |rewriter, access| {
        let io_access = decode_access(function, variables, access)?;
        let (kind, packed_indices, ty) =
            (variables[io_access.io].kind, &packed_indices[io_access.io], accessed_type(function, access));
        let mut vertex = rewriter.b.i32(io_access.vertex);
        for &(index, _) in &io_access.vertex_indices {
            let index = rewriter.get(index);
            vertex = rewriter.b.iadd(vertex, index);
        }
        let mut step = rewriter.b.i32(0);
        for &(index, stride) in &io_access.word_indices {
            let index = rewriter.get(index);
            let words = rewriter.b.with_constant(Op::Imul, index, stride.into());
            step = rewriter.b.iadd(step, words);
        }
        let stored = function.args(access).get(1).map(|&stored| rewriter.get(stored));
        let b = &mut rewriter.b;
        // A copy of the whole array counts its words straight through.
        if is_mesh && io_access.vertex_indices.is_empty() && io_access.word == 0 {
            let skipped = b.with_constant(Op::Udiv, step, packed_indices.len() as u64);
            (vertex, step) = (b.iadd(vertex, skipped), b.with_constant(Op::Urem, step, packed_indices.len() as u64));
        }
        let is_per_primitive = u64::from(kind == ArrayedIoKind::PrimitiveOutputs);
        let word = |b: &mut Builder, at: u8| {
            let first = io_access.word + usize::from(at);
            let is_inside = b.with_constant(Op::Ult, step, packed_indices.len().saturating_sub(first) as u64);
            let inside = b.with_constant(
                Op::Iadd,
                step,
                packed_indices.get(first).map_or(0, |&packed_index| packed_index.into()),
            );
            let out_of_bounds = b.i32(OUT_OF_BOUNDS);
            let word = b.select(is_inside, inside, out_of_bounds);
            if kind != ArrayedIoKind::VertexOutputs || is_mesh {
                return word;
            }
            let vertex = b.with_constant(Op::Umin, vertex, PrimitiveModes::MAX_PATCH_VERTICES.into());
            let start = b.with_constant(Op::Imul, vertex, len(kind));
            let word = b.with_constant(Op::Iadd, word, len(ArrayedIoKind::PatchOutputs));
            b.iadd(start, word)
        };
        let Some(stored) = stored else {
            return Some(b.join_port_words(ty, |b, ty, at| match (kind, word(b, at)) {
                (ArrayedIoKind::VertexInputs, word) => b.emit(Op::VertexInput, ty, &[vertex, word], 0),
                (_, word) if is_mesh => b.emit(Op::ReadMesh, ty, &[vertex, word], is_per_primitive),
                (_, word) => b.emit(Op::ReadPatch, ty, &[word], 0),
            }));
        };
        // A module may not store to an input.
        if kind != ArrayedIoKind::VertexInputs {
            for (at, value) in (0..).zip(b.split_port_words(stored, false)) {
                let word = word(b, at);
                match is_mesh {
                    true => b.emit(Op::WriteMesh, Type::Void, &[vertex, word, value], is_per_primitive),
                    false => b.emit(Op::WritePatch, Type::Void, &[word, value], 0),
                };
            }
        }
        Some(stored)
    });
    shader.set_entry(lowered);
    merged.retain(|io| !io.slots.is_empty());
    shader.primitives.arrayed_io = merged;
}
