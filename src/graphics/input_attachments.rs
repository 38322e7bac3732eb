//! Lets a fragment shader read the attachments that it draws to from the tile, instead of through their descriptors.
//!
//! The tile is shaded in the order of the primitives, so such a read sees all that came before it with no barrier. That
//! gives rasterisation order attachment access, and local reads that never go to memory.
//!
//! The descriptor says which attachment a read is of. `InputAttachmentIndex` says the same in a valid program, but
//! drivers that ignore it have let many programs get it wrong.

use super::TileLayout;
use crate::PreparedShader;
use crate::image::{Codec, Format, StaticState};
use crate::ir::{
    Expr, ExprBuilder, ImageAccess, ImageOp, ImageOperand, Op, OptLevel, Shader, Type, Value, Values, rewrite,
};
use std::array::from_fn;

/// Only this many of a shader's input attachments are looked for in the tile. An array may have far more.
const MAX_SEARCHED: usize = 256;

/// A descriptor whose reads go to the tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct TileInput {
    handle: u32,
    attachment: usize,
    format: Format,
}

/// Those input attachments of a fragment shader that are also attachments of the pass. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TileInputs(Vec<TileInput>);

impl TileInputs {
    /// `attachment_of` gives the number and the format of the attachment that the descriptor with a handle is a view
    /// of, if any.
    pub fn new(shader: &PreparedShader, attachment_of: impl Fn(u32) -> Option<(usize, Format)>) -> Self {
        let input = |handle| attachment_of(handle).map(|(attachment, format)| TileInput { handle, attachment, format });
        Self(shader.input_attachments().take(MAX_SEARCHED).filter_map(input).collect())
    }

    /// Whether they are all of the shader's input attachments, so that it reads none from memory.
    pub fn are_all_of(&self, shader: &PreparedShader) -> bool {
        shader.input_attachments().nth(self.0.len()).is_none()
    }

    /// [`PreparedShader::variant`], in which these inputs are read with `attachment_input`.
    pub fn variant(&self, shader: &PreparedShader, static_state: &[StaticState]) -> Shader {
        if shader.input_attachments().next().is_none() {
            return shader.variant(static_state);
        }
        let function = shader.shader().entry();
        let lowered = rewrite(function, OptLevel::Simplify, |rewriter, value| {
            let access = function.reads_attachment(value).then(|| function[value].image())?;
            let args = rewriter.args(value);
            let texel =
                ExprBuilder::with(&mut rewriter.b, |code| read(code, &self.0, access, &args).map(|it| it.value));
            rewriter.set_all(function.projs(value), &texel);
            Some(Value::default())
        });
        shader.with_entry(lowered).variant(static_state)
    }
}

/// Reads from the first of `inputs` that has the instruction's descriptor, or else from memory. Unless the shader
/// indexes an array dynamically, the choice folds away.
fn read<'c>(code: &'c ExprBuilder, inputs: &[TileInput], access: ImageAccess, args: &[Value]) -> [Expr<'c>; 4] {
    let Some((&TileInput { handle, attachment, format }, others)) = inputs.split_first() else {
        return read_memory(code, access, args);
    };
    let from_tile = || {
        let sample = access.group(args, ImageOperand::Sample).first().copied().unwrap_or(code.literal(0).value);
        let words = from_fn(|word| match word < TileLayout::sheets_of(format) as usize {
            true => code.emit(Op::AttachmentInput, Type::I32, &[sample], (4 * attachment + word) as u64),
            false => code.literal(0),
        });
        let codec = Codec::of(code, format);
        codec.complete(codec.decode(words, access.texel))
    };
    code.wrap(args[0]).eq(handle).branch(from_tile, || read(code, others, access, args))
}

/// Reads through the descriptor. A multisampled subpass that renders to single-sampled images sees their one sample in
/// every sample.
fn read_memory<'c>(code: &'c ExprBuilder, access: ImageAccess, args: &[Value]) -> [Expr<'c>; 4] {
    let emit = |access: ImageAccess, args: &[Value]| {
        code.build(|b| b.emit_with_projs(Op::Image, &access.results(), args, access.encode()))
    };
    let mut args = Values::from_slice(args);
    let positions: Vec<usize> = (0..args.len()).collect();
    if let &[at] = access.group(&positions, ImageOperand::Sample) {
        let samples = emit(ImageAccess::new(ImageOp::Samples, access.dimension, access.arrayed, Type::I32), &args[..1]);
        args[at] = code.wrap(samples[0]).eq(1).select(0, code.wrap(args[at])).value;
    }
    let texel = emit(access, &args);
    from_fn(|at| code.wrap(texel[at]))
}

/// The attachment and the word of its texel that the immediate of an `attachment_input` names.
pub(super) fn attachment_and_word(imm: u64) -> (usize, u32) {
    (imm as usize / 4, imm as u32 % 4)
}
