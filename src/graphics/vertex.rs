//! Generates the vertex kernel, which fetches attributes, runs the shader and stores the outputs that are needed.

use super::stage::{ShaderProperties, argument, build_kernel, inline_shader, load_uniform};
use super::{Attribute, KernelBuffer, Linkage, VertexArguments};
use crate::image::{Codec, Numeric};
use crate::ir::{Access, Expr, Mode, Port, Shader, Slot, SystemValue, Type};
use std::array::from_fn;
use std::mem::offset_of;

/// The kernel for a lowered vertex shader.
pub fn vertex_kernel(shader: &Shader, linkage: &Linkage, attributes: &[Attribute]) -> Shader {
    let (lanes, properties) = (shader.subgroup_size, ShaderProperties::of(shader));
    build_kernel(Some(shader), lanes, |code, is_live| {
        let lane = code.system(SystemValue::LocalIndex);
        let count = argument(code, Type::I32, offset_of!(VertexArguments, count));
        code.repeat((count + (lanes - 1)) / lanes, [], |wave, []| {
            let number = wave * lanes + lane;
            let index = load_uniform(Type::I32, KernelBuffer::Work, number * 4, 0).value;
            let runs = properties.runs(number, count, is_live);
            let fetched: Vec<(u8, _)> = attributes
                .iter()
                .flat_map(|attribute| {
                    let words = fetch(*attribute, code.wrap(index));
                    (4 * attribute.location..).zip(words.into_iter().map(|word| word.value))
                })
                .collect();
            let outputs = inline_shader(shader, runs, is_live, |code, _, imm, _| {
                let (slot, _) = Slot::decode(imm);
                let field = match slot.port {
                    Port::VertexIndex => return index,
                    Port::InstanceIndex => offset_of!(VertexArguments, instance_index),
                    Port::BaseVertex => offset_of!(VertexArguments, base_vertex),
                    Port::BaseInstance => offset_of!(VertexArguments, base_instance),
                    Port::DrawIndex => offset_of!(VertexArguments, draw_index),
                    Port::ViewIndex => offset_of!(VertexArguments, view_index),
                    port => {
                        let word = fetched.iter().find(|&&(index, _)| port == Port::Location && index == slot.index);
                        return word.map_or(code.literal(0).value, |&(_, word)| word);
                    }
                };
                argument(code, Type::I32, field).value
            });
            outputs.store(linkage, number);
            []
        });
    })
}

/// Fetches and decodes vertex `index` of an attribute: the words of its location, and of the next location if 64-bit
/// channels need it. An index out of range reads zero bits.
fn fetch(attribute: Attribute, index: Expr<'_>) -> Vec<Expr<'_>> {
    let (code, info) = (index.code, attribute.format.info());
    let field = offset_of!(VertexArguments, attributes) + 8 * usize::from(attribute.location);
    let [stride, elements] = [0, 4].map(|at| argument(code, Type::I32, field + at));
    let index = if attribute.per_instance { code.literal(0) } else { index };
    let (exists, start) = (index.unsigned_lt(elements), index * stride);
    let word = |at: u32| {
        let handle = KernelBuffer::Attributes.handle() + u32::from(attribute.location);
        let piece = |at: u32, bytes: u32| {
            code.read(Access { bytes: bytes as u8, ..Access::new(Mode::Uniform, Type::I32) }, handle, start + at)
        };
        let bits = match info.block_bytes.saturating_sub(4 * at) {
            0 => code.literal(0),
            3 => piece(4 * at, 2) | piece(4 * at + 2, 1) << 16,
            left => piece(4 * at, left.min(4)),
        };
        exists.select(bits, 0)
    };
    if info.channels[0].bits == 64 {
        return (0..info.block_bytes / 4).map(word).collect();
    }
    let codec = Codec::of(code, attribute.format);
    codec.complete(codec.decode(from_fn(|at| word(at as u32)), shader_type(info.numeric))).into()
}

/// The type that shaders see a format's channels as.
pub(super) fn shader_type(numeric: Numeric) -> Type {
    if numeric.is_integer() { Type::I32 } else { Type::F32 }
}
