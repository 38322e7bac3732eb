//! Turns accesses to the variables of [`Window`]s into `vertex_input`, `read_patch` and `write_patch`, and lays out the
//! words that those reach. A control shader's patch has its own outputs first, and then each vertex's.

use crate::ir::{
    Builder, Effort, Function, Op, Path, PrimitiveModes, Shader, Slot, Type, Value, Window, WindowKind, rewrite,
};
use smallvec::SmallVec;

/// A word that lies beyond every vertex and patch.
const NOWHERE: u32 = 1 << 20;

/// Where a load or a store goes. Each dynamic index comes with its stride in words.
struct Target {
    window: usize,
    /// The vertex and the word when all dynamic indices are zero.
    vertex: u32,
    word: usize,
    vertex_indices: SmallVec<[(Value, u32); 1]>,
    word_indices: SmallVec<[(Value, u32); 1]>,
}

fn target(function: &Function, windows: &[Window], access: Value) -> Option<Target> {
    if !matches!(function[access].op, Op::Load | Op::Store) {
        return None;
    }
    let Path { variable, offset, indices } = function.path(function.args(access)[0])?;
    let window = windows.iter().position(|window| window.variable == Some(variable))?;
    let (words, is_arrayed) = (windows[window].slots.len() as u32, windows[window].kind != WindowKind::PatchOutputs);
    let in_words = indices.into_iter().map(|(index, stride)| (index, stride / 4));
    let (vertex_indices, word_indices) = in_words.partition(|&(_, stride)| is_arrayed && stride == words);
    let (vertex, word) =
        if is_arrayed { ((offset / 4).checked_div(words)?, offset / 4 % words) } else { (0, offset / 4) };
    Some(Target { window, vertex, word: word as usize, vertex_indices, word_indices })
}

fn accessed_type(function: &Function, access: Value) -> Type {
    function.args(access).get(1).map_or(function[access].ty, |&stored| function[stored].ty)
}

/// One window of each kind, and for each word of each of the old ones, its place there.
fn lay_out(function: &Function, windows: &[Window]) -> (Vec<Window>, Vec<Vec<u32>>) {
    let mut used: Vec<Vec<bool>> = windows.iter().map(|window| vec![false; window.slots.len()]).collect();
    for access in function.values() {
        if let Some(target) = target(function, windows, access) {
            let words = accessed_type(function, access).bytes().div_ceil(4) as usize;
            let reach = if target.word_indices.is_empty() { words } else { usize::MAX };
            used[target.window].iter_mut().skip(target.word).take(reach).for_each(|used| *used = true);
        }
    }
    let mut merged: Vec<Window> =
        WindowKind::ALL.iter().map(|&kind| Window { kind, variable: None, slots: Vec::new() }).collect();
    let places = windows.iter().zip(used).map(|(window, used)| {
        let kept = &mut merged[window.kind as usize].slots;
        let place = |(&slot, is_used): (&Slot, bool)| {
            kept.extend(is_used.then_some(slot));
            if is_used { kept.len() as u32 - 1 } else { NOWHERE }
        };
        window.slots.iter().zip(used).map(place).collect()
    });
    let places = places.collect();
    (merged, places)
}

pub(super) fn lower_arrayed_io(shader: &mut Shader) {
    let (function, windows) = (shader.entry(), &shader.primitives.windows);
    if windows.is_empty() {
        return;
    }
    let (mut merged, places) = lay_out(function, windows);
    let len = |kind: WindowKind| merged[kind as usize].slots.len() as u64;
    let lowered = rewrite(function, Effort::Fold, |rewriter, access| {
        let target = target(function, windows, access)?;
        let (kind, places, ty) = (windows[target.window].kind, &places[target.window], accessed_type(function, access));
        let mut vertex = rewriter.b.i32(target.vertex);
        for &(index, _) in &target.vertex_indices {
            let index = rewriter.get(index);
            vertex = rewriter.b.iadd(vertex, index);
        }
        let mut step = rewriter.b.i32(0);
        for &(index, stride) in &target.word_indices {
            let index = rewriter.get(index);
            let words = rewriter.b.with_constant(Op::Imul, index, stride.into());
            step = rewriter.b.iadd(step, words);
        }
        let stored = function.args(access).get(1).map(|&stored| rewriter.get(stored));
        let b = &mut rewriter.b;
        let word = |b: &mut Builder, at: u8| {
            let first = target.word + usize::from(at);
            let is_inside = b.with_constant(Op::Ult, step, places.len().saturating_sub(first) as u64);
            let inside = b.with_constant(Op::Iadd, step, places.get(first).map_or(0, |&place| place.into()));
            let nowhere = b.i32(NOWHERE);
            let word = b.select(is_inside, inside, nowhere);
            if kind != WindowKind::VertexOutputs {
                return word;
            }
            let vertex = b.with_constant(Op::Umin, vertex, PrimitiveModes::MAX_PATCH_VERTICES.into());
            let start = b.with_constant(Op::Imul, vertex, len(kind));
            let word = b.with_constant(Op::Iadd, word, len(WindowKind::PatchOutputs));
            b.iadd(start, word)
        };
        let Some(stored) = stored else {
            return Some(b.join_port_words(ty, |b, ty, at| match (kind, word(b, at)) {
                (WindowKind::VertexInputs, word) => b.emit(Op::VertexInput, ty, &[vertex, word], 0),
                (_, word) => b.emit(Op::ReadPatch, ty, &[word], 0),
            }));
        };
        // A module may not store to an input.
        if kind != WindowKind::VertexInputs {
            for (at, value) in (0..).zip(b.split_port_words(stored, false)) {
                let word = word(b, at);
                b.emit(Op::WritePatch, Type::Void, &[word, value], 0);
            }
        }
        Some(stored)
    });
    shader.set_entry(lowered);
    merged.retain(|window| !window.slots.is_empty());
    shader.primitives.windows = merged;
}
