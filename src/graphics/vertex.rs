//! Generates the vertex kernel, which fetches attributes, runs the shader and stores the outputs that are needed.

use super::stage::{ShaderProperties, argument, build_kernel, inline_shader, load_uniform};
use super::{Attribute, AttributeElements, KernelBuffer, Linkage, VertexArguments};
use crate::PreparedShader;
use crate::Target;
use crate::image::{Codec, Numeric};
use crate::ir::{Access, Expr, Mode, Op, Port, Shader, Slot, SystemValue, Type};
use std::array::from_fn;
use std::mem::offset_of;

/// Whether a vertex shader cannot tell which other vertices share its wave.
pub fn may_mix_instances(shader: &PreparedShader) -> bool {
    let function = shader.shader().entry();
    let sees_lanes = |op| matches!(op, Op::System | Op::Ballot | Op::Shuffle | Op::ShuffleXor | Op::ShuffleUp);
    !function.values().any(|value| sees_lanes(function[value].op))
}

/// The kernel for a lowered vertex shader. If it `mixes_instances`, each vertex has an instance of its own.
pub fn vertex_kernel(
    shader: &Shader,
    linkage: &Linkage,
    attributes: &[Attribute],
    mixes_instances: bool,
    target: &Target,
) -> Shader {
    let properties = ShaderProperties::of(shader);
    let lanes = properties.vertex_lanes(shader, target);
    build_kernel(Some(shader), lanes, |code, is_live| {
        let lane = code.system(SystemValue::LocalIndex);
        let count = argument(code, Type::I32, offset_of!(VertexArguments, count));
        code.repeat((count + (lanes - 1)) / lanes, [], |wave, []| {
            let number = wave * lanes + lane;
            let index = load_uniform(Type::I32, KernelBuffer::Work, number * 4, 0).value;
            let instance = match mixes_instances {
                true => load_uniform(Type::I32, KernelBuffer::Inputs, number * 4, 0),
                false => argument(code, Type::I32, offset_of!(VertexArguments, instance)),
            };
            let runs = properties.runs(number, count, is_live);
            let fetched: Vec<(u8, _)> = attributes
                .iter()
                .filter(|attribute| attribute.location < Slot::LOCATIONS)
                .flat_map(|attribute| {
                    let words = fetch(*attribute, code.wrap(index), instance);
                    (4 * attribute.location..).zip(words.into_iter().map(|word| word.value))
                })
                .collect();
            let instance_index =
                (instance + argument(code, Type::I32, offset_of!(VertexArguments, base_instance))).value;
            let outputs = inline_shader(shader, runs, is_live, |code, _, imm, _| {
                let (slot, _) = Slot::decode(imm);
                let field = match slot.port {
                    Port::VertexIndex => return index,
                    Port::InstanceIndex => return instance_index,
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

/// Fetches and decodes a vertex's element of an attribute: the words of its location, and of the next location if
/// 64-bit channels need it. An element out of range reads zero bits.
fn fetch<'c>(attribute: Attribute, vertex: Expr<'c>, instance: Expr<'c>) -> Vec<Expr<'c>> {
    let (code, info, location) = (vertex.code, attribute.format.info(), usize::from(attribute.location));
    let first_field = offset_of!(VertexArguments, attributes) + location * size_of::<AttributeElements>();
    let field = |offset| argument(code, Type::I32, first_field + offset);
    let index = if attribute.per_instance { instance / field(offset_of!(AttributeElements, divisor)) } else { vertex };
    let exists = index.unsigned_lt(field(offset_of!(AttributeElements, elements)));
    let handle = code.literal(KernelBuffer::Attributes.handle() + location as u32);
    // Clamping the start once spares each word a bounds check.
    let last_start =
        code.emit(Op::BufferSize, Type::I32, &[handle.value], 0).binary(Op::Umax, info.block_bytes) - info.block_bytes;
    let start = (index * field(offset_of!(AttributeElements, stride))).unsigned_min(last_start);
    let word = |at: u32| {
        let piece = |at: u32, bytes: u32| {
            let access = Access { bytes: bytes as u8, is_bounded: true, ..Access::new(Mode::Uniform, Type::I32) };
            code.read(access, handle, start + at)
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
