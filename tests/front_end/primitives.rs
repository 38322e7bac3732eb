//! Tests of tessellation and geometry shaders, and of transform feedback captures.

use crate::stages::{translate, try_translate};
use crate::tools::{assemble, capabilities_except, options, translate_with};
use tachylite::graphics::Tessellation;
use tachylite::ir::Stage::{self, Geometry, TessellationControl, TessellationEvaluation, Vertex};
use tachylite::ir::{ArrayedIoKind, Op, PrimitiveKind, Shader, Spacing, VertexOrder};
use tachylite::spirv::{Error, Options};
use tachylite::{PreparedShader, abi};

pub const CONTROL: &str = "layout(vertices = 3) out;
    layout(location = 0) in f16vec2 narrow[][2];
    layout(location = 0) out double wide[];
    layout(location = 1) patch out Patch { float first; vec2 rest[2]; } patches[2];
    void main() {
        wide[gl_InvocationID] = narrow[gl_InvocationID][words[0]].y;
        barrier();
        patches[1].rest[words[1]].x = float(wide[2]);
        gl_TessLevelOuter[gl_InvocationID] = 2.0;
    }";

pub const GEOMETRY: &str = "layout(lines_adjacency, invocations = 3) in;
    layout(points, max_vertices = 2) out;
    layout(location = 0, stream = 1, xfb_buffer = 2, xfb_offset = 4) out float late;
    void emit() { EmitStreamVertex(1); EndStreamPrimitive(1); }
    void set() { late = gl_in[words[0]].gl_Position.y; }
    void main() { emit(); set(); emit(); }";

/// An empty shader with these execution modes.
fn with_modes(stage: Stage, modes: &[&str]) -> Result<Shader, Error> {
    let modes: String = modes.iter().map(|mode| format!("OpExecutionMode %main {mode}\n")).collect();
    let text = format!(
        "OpCapability Tessellation\nOpMemoryModel Logical GLSL450\nOpEntryPoint {stage:?} %main \"main\"\n{modes}
        %void = OpTypeVoid\n%procedure = OpTypeFunction %void
        %main = OpFunction %void None %procedure\n%entry = OpLabel\nOpReturn\nOpFunctionEnd"
    );
    translate_with(&assemble("1.0", &text), &Options { stage, ..options(&capabilities_except(&[])) })
}

fn link(control: &[&str], evaluation: &[&str]) -> Result<Tessellation, &'static str> {
    let [control, evaluation] =
        [(TessellationControl, control), (TessellationEvaluation, evaluation)].map(|(stage, modes)| {
            PreparedShader::new(with_modes(stage, modes).unwrap(), &abi::Layout::default(), &Default::default())
                .unwrap()
        });
    Tessellation::new(&control, &evaluation)
}

#[test]
fn either_tessellation_stage_may_state_each_mode() {
    let modes = ["OutputVertices 3", "Isolines", "SpacingFractionalEven", "VertexOrderCw", "PointMode"];
    for (control, evaluation) in [modes.split_at(0), modes.split_at(2), modes.split_at(5), (&modes, &modes)] {
        let it = link(control, evaluation).unwrap();
        let expected = (PrimitiveKind::Isolines, Spacing::FractionalEven, VertexOrder::Clockwise, true);
        assert_eq!((it.domain, it.spacing, it.vertex_order, it.point_mode), expected);
    }
    assert!(link(&[], &modes[1..]).unwrap_err().contains("OutputVertices"));
    assert!(link(&modes[..1], &[]).unwrap_err().contains("Quads"));
}

#[test]
fn per_vertex_and_patch_variables_are_arrayed_io() {
    let arrayed_io = translate(TessellationControl, CONTROL).primitives.arrayed_io;
    let words = |kind| {
        let slots = arrayed_io.iter().filter(|io| io.kind == kind).flat_map(|io| &io.slots);
        Vec::from_iter(slots.filter(|slot| slot.port.name() == "location").map(|slot| slot.index))
    };
    assert_eq!(words(ArrayedIoKind::VertexInputs), [0, 1, 4, 5]);
    assert_eq!(words(ArrayedIoKind::VertexOutputs), [0, 1]);
    assert_eq!(words(ArrayedIoKind::PatchOutputs), [4, 8, 9, 12, 13, 16, 20, 21, 24, 25]);
}

#[test]
fn a_vertex_has_the_outputs_that_any_function_stores_to() {
    let shader = translate(Geometry, GEOMETRY);
    let ops = shader.functions.iter().flat_map(|function| function.values().map(|value| function[value].op));
    let ops = Vec::from_iter(ops.filter(|op| matches!(op, Op::Output | Op::EmitVertex | Op::EndPrimitive)));
    assert_eq!(ops, [Op::Output, Op::EmitVertex, Op::EndPrimitive]);
    assert_eq!(shader.primitives.modes.takes, Some(PrimitiveKind::LinesWithAdjacency));
}

#[test]
fn captures_are_packed_and_each_block_of_an_array_has_a_buffer() {
    let text = "struct Mixed { float narrow; double wide; };
        layout(location = 0, xfb_buffer = 0, xfb_offset = 8, xfb_stride = 32) out Mixed mixed;
        layout(location = 2, xfb_buffer = 1, xfb_stride = 8) out Block { float skipped; layout(xfb_offset = 4) int kept; } blocks[2];
        void main() {}";
    let captures = translate(Vertex, text).primitives.captures;
    let mut captures = Vec::from_iter(captures.iter().map(|it| (it.slot.index, it.buffer, it.offset, it.stride)));
    captures.sort_unstable();
    assert_eq!(captures, [(0, 0, 8, 32), (4, 0, 16, 32), (5, 0, 20, 32), (12, 1, 4, 8), (20, 2, 4, 8)]);
}

#[test]
fn exceeded_limits_are_named() {
    let geometry = |mode| with_modes(Geometry, &["InputPoints", "OutputPoints", mode]);
    let wide = "layout(points) in; layout(points, max_vertices = 256) out; layout(location = 0) out mat4 many[3];
        void main() { many[0][0][0] = 1.0; EmitVertex(); }";
    for (result, expected) in [
        (with_modes(TessellationControl, &["OutputVertices 33"]), "OutputVertices is 33, and must be from 1 to 32"),
        (geometry("OutputVertices 1025"), "must be from 0 to 1024"),
        (geometry("Invocations 0"), "Invocations is 0"),
        (geometry("Invocations 1"), "must state its input, its output and OutputVertices"),
        (try_translate(Geometry, wide), "256 vertices of 48 words pass the limit"),
    ] {
        let message = result.expect_err(expected).to_string();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}
