//! Tests of the ray tracing stages and of ray queries.

use crate::tools::{capabilities_except, glsl_with, options, translate_with};
use tachylite::ir::{Mode, Shader, Stage};
use tachylite::spirv::{Capability, Error, Options};

const CLOSEST_HIT: &str = "#extension GL_EXT_ray_tracing : require
    layout(location = 0) rayPayloadInEXT float incoming;
    layout(location = 1) rayPayloadEXT vec2 outgoing;
    layout(location = 2) callableDataEXT vec3 argument;
    hitAttributeEXT vec4 attributes;
    layout(shaderRecordEXT) buffer Record { uvec2 world; };
    void main() {
        traceRayEXT(accelerationStructureEXT(world), 0, 1, 0, 0, 0, gl_ObjectToWorldEXT[3], 0.0, vec3(1), 1.0, 1);
        executeCallableEXT(0, 2);
        incoming = attributes.w;
    }";

fn translate(stage: Stage, suffix: &str, text: &str, missing: &[Capability]) -> Result<Shader, Error> {
    translate_with(&glsl_with(suffix, &[], text), &Options { stage, ..options(&capabilities_except(missing)) })
}

#[test]
fn ray_storage_classes_map_to_ir_modes() {
    let shader = translate(Stage::ClosestHit, "rchit", CLOSEST_HIT, &[]).unwrap();
    let mode = |name| shader.variables.iter().find(|variable| variable.name == name).map(|variable| variable.mode);
    let expected = [Mode::CallData, Mode::Private, Mode::Private, Mode::HitAttribute].map(Some);
    assert_eq!(["incoming", "outgoing", "argument", "attributes"].map(mode), expected);
    let text = shader.to_string();
    assert!(text.contains("*uniform = ray_value [shader_record 0]") && text.contains("[object_to_world 11]"), "{text}");
    assert!(shader.variables.iter().all(|variable| variable.mode != Mode::Uniform), "the record is no variable");
    assert_eq!(text.parse::<Shader>().unwrap().to_string(), text);
}

#[test]
fn missing_ray_capabilities_are_refused_by_name() {
    let query = "#extension GL_EXT_ray_query : require
        void main() { rayQueryEXT query; words[0] = uint(rayQueryProceedEXT(query)); }";
    for (stage, suffix, text, capability) in [
        (Stage::ClosestHit, "rchit", CLOSEST_HIT, Capability::RayTracingKHR),
        (Stage::Compute, "comp", query, Capability::RayQueryKHR),
    ] {
        assert!(translate(stage, suffix, text, &[]).is_ok());
        let message = translate(stage, suffix, text, &[capability]).unwrap_err().to_string();
        assert!(message.contains(&format!("{capability:?}")), "{message}");
    }
}

#[test]
fn a_ray_query_can_be_loaded_and_stored() {
    let declarations = "%query = OpTypeRayQueryKHR\n%query_pointer = OpTypePointer Function %query";
    let body = "%one = OpVariable %query_pointer Function\n%other = OpVariable %query_pointer Function
        %copy = OpLoad %query %one\nOpStore %other %copy\n%more = OpRayQueryProceedKHR %bool %other\nOpReturn";
    let text = crate::tools::translate(&crate::tools::module(declarations, body)).to_string();
    let words = size_of::<tachylite::abi::rays::Query>() / 4;
    assert_eq!(
        (text.matches("store [").count(), text.contains(&format!("request [proceed {words}]"))),
        (words, true),
        "{text}"
    );
}
