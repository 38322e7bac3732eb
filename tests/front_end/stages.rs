//! Tests of the inputs, outputs and special instructions of vertex and fragment shaders.

use crate::interpreter::outputs;
use crate::subgroups::first_store;
use crate::tools::{capabilities_except, glsl_with, options, translate_with};
use tachylite::ir::Stage::{self, Fragment, Vertex};
use tachylite::ir::{FragmentModes, Op, Port, Shader, Slot};
use tachylite::spirv::{Error, Options};

pub fn module(stage: Stage, text: &str) -> Vec<u32> {
    let extensions = "#extension GL_EXT_demote_to_helper_invocation : enable\n";
    let suffix = match stage {
        Stage::TessellationControl => "tesc",
        Stage::TessellationEvaluation => "tese",
        _ => &stage.name()[..4],
    };
    glsl_with(suffix, &[], &format!("{extensions}{text}"))
}

pub fn try_translate(stage: Stage, text: &str) -> Result<Shader, Error> {
    translate_with(&module(stage, text), &Options { stage, ..options(&capabilities_except(&[])) })
}

pub fn translate(stage: Stage, text: &str) -> Shader {
    try_translate(stage, text).unwrap_or_else(|why| panic!("{why}"))
}

fn located(words: &[(u8, u32)]) -> Vec<(Slot, u32)> {
    words.iter().map(|&(index, bits)| (Slot::new(Port::Location, index), bits)).collect()
}

fn floats(shader: &Shader) -> Vec<f32> {
    outputs(shader).iter().map(|&(_, bits)| f32::from_bits(bits)).collect()
}

pub const PACKED_OUTPUTS: &str = "struct Pair { int first; uint second[2]; };
    layout(location = 1) out Block {
        Pair pair;
        layout(location = 6, component = 2) u16vec2 narrow;
        i64vec3 wide;
        layout(location = 9) int16_t negative;
    };
    layout(location = 6, component = 1) out float16_t half_float;
    layout(location = 30) out mat2 matrix;
    void main() {
        pair = Pair(1, uint[](2, 3));
        narrow = u16vec2(4, 0xffff);
        wide = i64vec3(0x600000005l, 7, -8);
        negative = -9s;
        half_float = 1.5hf;
        matrix = mat2(2.0);
    }";

#[test]
fn outputs_are_split_into_words() {
    let [one_and_a_half, two] = [1.5, 2.0].map(f32::to_bits);
    let pair = [(4, 1), (8, 2), (12, 3)];
    let narrow = [(25, one_and_a_half), (26, 4), (27, 0xffff)];
    let wide = [(28, 5), (29, 6), (30, 7), (31, 0), (32, -8i32 as u32), (33, u32::MAX), (36, -9i32 as u32)];
    let matrix = [(120, two), (121, 0), (124, 0), (125, two)];
    assert_eq!(outputs(&translate(Vertex, PACKED_OUTPUTS)), located(&[&pair[..], &narrow, &wide, &matrix].concat()));
}

#[test]
fn inputs_are_made_of_words() {
    let text = "layout(location = 2) in u64vec3 wide;
        layout(location = 4, component = 3) in float16_t halves[2];
        layout(location = 6) in mat3x2 matrix;
        void main() {
            uvec2 last = unpackUint2x32(wide.z);
            gl_Position = vec4(last, halves[gl_VertexIndex + 1], matrix[2].y);
        }";
    assert_eq!(floats(&translate(Vertex, text)), [12.0, 13.0, 23.0, 33.0]);
}

#[test]
fn only_what_is_stored_to_is_emitted() {
    let text = "layout(location = 0) out vec4 never;
        layout(location = 1) out ivec2 partly;
        out float gl_CullDistance[2];
        void cull() { gl_CullDistance[gl_InstanceIndex] = 1.0; }
        void main() { partly.y = int(never.x + gl_PointSize); cull(); }";
    let slots: Vec<_> = outputs(&translate(Vertex, text)).iter().map(|(slot, _)| (slot.port, slot.index)).collect();
    assert_eq!(slots, [(Port::Location, 4), (Port::Location, 5), (Port::CullDistance, 0), (Port::CullDistance, 1)]);
}

#[test]
fn the_second_blend_source_follows_the_colours() {
    let text = "layout(location = 0, index = 1) out uint second; void main() { second = 7; }";
    assert_eq!(outputs(&translate(Fragment, text)), located(&[(32, 7)]));
}

#[test]
fn slots_past_the_limits_are_refused() {
    for (stage, text, expected) in [
        (Vertex, "layout(location = 31) out dvec3 x; void main() { x.x = 1.0; }", "location 32 passes the limit"),
        (Fragment, "layout(location = 8) out int x; void main() { x = 1; }", "limit of 8 locations"),
    ] {
        let message = try_translate(stage, text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn qualifiers_choose_the_interpolation() {
    let text = "layout(location = 0) in Block { float a; flat float b; noperspective centroid float c; flat int d; };
        void main() { gl_FragDepth = a + gl_FragCoord.w; }";
    let text = translate(Fragment, text).to_string();
    for expected in [
        "f32 = input [location 0 perspective]",
        "f32 = input [location 4]",
        "f32 = input [centroid_offset 1]",
        "f32 = interpolate [location 8 linear]",
        "i32 = input [location 12]",
        "f32 = input [frag_coord 3]",
        "output [frag_depth 0]",
    ] {
        assert!(text.contains(expected), "{text} lacks {expected}");
    }
}

pub const INTERPOLANTS: &str = "layout(location = 0) in Block { vec2 rows[3]; flat float level; };
    layout(location = 4) flat in ivec4 indices;
    layout(location = 0) out vec4 color;
    float at_sample(int which) { return interpolateAtSample(rows[1].y, which); }
    void main() {
        color.xy = interpolateAtOffset(rows[indices.z - 16], vec2(0.25, 0.0));
        color.z = at_sample(3);
        color.w = interpolateAtOffset(level, vec2(0.25));
    }";

#[test]
fn interpolation_follows_access_chains() {
    assert_eq!(floats(&translate(Fragment, INTERPOLANTS)), [258.0, 259.0, 3005.0, 12.0]);
}

#[test]
fn fragment_modes() {
    for (text, early_tests, per_sample) in [
        ("void main() {}", false, false),
        ("layout(early_fragment_tests) in; void main() {}", true, false),
        ("void main() { words[0] = gl_SampleID; }", false, true),
        ("void main() { words[0] = gl_SampleMaskIn[0]; }", false, false),
        ("layout(location = 0) in Block { sample float x; }; void main() { gl_FragDepth = x; }", false, true),
    ] {
        assert_eq!(
            translate(Fragment, text).fragment,
            FragmentModes { early_tests, per_sample, post_depth_coverage: false },
            "{text}"
        );
    }
}

#[test]
fn discarding() {
    let text = "void kill() { discard; } void main() { demote; if (helperInvocationEXT()) kill(); }";
    let shader = translate(Fragment, text);
    let ops = shader.functions.iter().flat_map(|function| function.values().map(|value| function[value].op));
    let ops: Vec<_> = ops.filter(|op| matches!(op, Op::Demote | Op::Terminate | Op::IsHelper)).collect();
    assert_eq!(ops, [Op::Terminate, Op::Demote, Op::IsHelper]);
}

#[test]
fn derivatives_are_differences_within_a_quad() {
    // The quads hold 0, 1, 4, 9 and 16, 25, 36, 49.
    for (function, expected) in [
        ("dFdxFine", [1, 1, 5, 5, 9, 9, 13, 13]),
        ("dFdyFine", [4, 8, 4, 8, 20, 24, 20, 24]),
        ("dFdxCoarse", [1, 1, 1, 1, 9, 9, 9, 9]),
        ("dFdyCoarse", [4, 4, 4, 4, 20, 20, 20, 20]),
        ("fwidth", [5, 9, 9, 13, 29, 33, 33, 37]),
    ] {
        let text =
            format!("#define i gl_SubgroupInvocationID\nvoid main() {{ words[0] = uint({function}(float(i * i))); }}");
        assert_eq!(first_store(&translate(Fragment, &text), std::array::from_fn(|lane| lane)), expected, "{function}");
    }
}

#[test]
fn implicit_levels_become_gradients_and_attachments_become_arrays() {
    let text = "layout(binding = 1) uniform sampler2DArray layers;
        layout(binding = 2, input_attachment_index = 0) uniform subpassInputMS attachment;
        layout(location = 0) in vec3 at;
        layout(location = 0) out vec4 color;
        void main() {
            color = texture(layers, at, 1.0) + textureQueryLod(layers, at.xy).y + subpassLoad(attachment, 2);
        }";
    let text = translate(Fragment, text).to_string();
    for expected in [
        "[sample 2d array f32 gradients bias]",
        "[lod 2d f32 gradients]",
        "input [attachment_layer 0]",
        "[read 2d array f32 sample]",
    ] {
        assert!(text.contains(expected), "{text} lacks {expected}");
    }
}

#[test]
fn an_invariant_output_forbids_fusing() {
    let is_exact = |qualifier: &str| {
        let text = format!("layout(location = 0) in vec4 x; {qualifier} void main() {{ gl_Position = x * x + x; }}");
        translate(Vertex, &text).to_string().contains("exact")
    };
    assert!(is_exact("invariant gl_Position;") && !is_exact(""));
}
