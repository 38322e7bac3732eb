//! Test helpers that compile or assemble modules from text, and translate them.

use tachylite::ir::{self, Shader, Stage};
use tachylite::spirv::{self, Capabilities, Capability, Error, Options};
use tachylite_harness::tools;

pub fn assemble(version: &str, text: &str) -> Vec<u32> {
    tools::assemble_text(text, version).unwrap_or_else(|why| panic!("{why}"))
}

/// Compiles a compute shader in which `words` is the buffer at binding 0.
pub fn glsl(text: &str) -> Vec<u32> {
    glsl_with("comp", &[], text)
}

pub fn glsl_with(stage: &str, arguments: &[&str], text: &str) -> Vec<u32> {
    let extensions = [
        "EXT_shader_explicit_arithmetic_types",
        "EXT_scalar_block_layout",
        "EXT_buffer_reference",
        "EXT_null_initializer",
        "EXT_shared_memory_block",
        "KHR_shader_subgroup_arithmetic",
        "KHR_shader_subgroup_ballot",
        "KHR_shader_subgroup_clustered",
        "KHR_shader_subgroup_quad",
        "KHR_shader_subgroup_shuffle",
        "KHR_shader_subgroup_shuffle_relative",
        "KHR_shader_subgroup_vote",
    ];
    let extensions = extensions.map(|name| format!("#extension GL_{name} : enable\n")).concat();
    let source =
        format!("#version 460\n{extensions}layout(binding = 0) buffer Words {{ uint words[]; }};\n#line 1\n{text}");
    let arguments = [&["--target-env", "vulkan1.2"], arguments].concat();
    tools::glslang_text(&source, stage, &arguments).unwrap_or_else(|why| panic!("{why}"))
}

pub fn optimized(words: &[u32]) -> Vec<u32> {
    tools::optimize(words).unwrap_or_else(|why| panic!("{why}"))
}

/// Assembles a compute module with `body` as the rest of `main`. Its first block is open, `%a` and `%b` hold the first
/// two words of the buffer, and `%out` points to the first.
pub fn module(declarations: &str, body: &str) -> Vec<u32> {
    let numbers: String = (0..8).map(|n| format!("%c{n} = OpConstant %int {n}\n")).collect();
    let variables = declarations.lines().filter_map(|line| line.split_once("= OpVariable"));
    let interface: String = variables.map(|(name, _)| name).collect();
    let text = format!(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %buffer {interface}
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %array ArrayStride 4
        OpDecorate %word_pointer ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        %void = OpTypeVoid
        %bool = OpTypeBool
        %int = OpTypeInt 32 0
        %float = OpTypeFloat 32
        %procedure = OpTypeFunction %void
        %array = OpTypeRuntimeArray %int
        %block = OpTypeStruct %array
        %block_pointer = OpTypePointer StorageBuffer %block
        %word_pointer = OpTypePointer StorageBuffer %int
        %local_pointer = OpTypePointer Function %int
        %buffer = OpVariable %block_pointer StorageBuffer
        {numbers}
        {declarations}
        %main = OpFunction %void None %procedure
        %entry = OpLabel
        %out = OpAccessChain %word_pointer %buffer %c0 %c0
        %second = OpAccessChain %word_pointer %buffer %c0 %c1
        %a = OpLoad %int %out
        %b = OpLoad %int %second
        {body}
        OpFunctionEnd"#
    );
    assemble("1.4", &text)
}

pub fn capabilities_except(missing: &[Capability]) -> Capabilities {
    (0..1 << 13).filter_map(Capability::from_u32).filter(|each| !missing.contains(each)).collect()
}

pub fn options(capabilities: &Capabilities) -> Options<'_> {
    Options {
        entry_point: "main",
        stage: Stage::Compute,
        specialization: &[],
        capabilities,
        subgroup_size: 8,
        is_checked: false,
    }
}

/// Translates a module, and verifies the result if there is one.
pub fn translate_with(words: &[u32], options: &Options) -> Result<Shader, Error> {
    spirv::translate(words, options)
        .inspect(|shader| ir::verify(shader, ir::Level::Translated).unwrap_or_else(|why| panic!("{why}\n{shader}")))
}

pub fn translate(words: &[u32]) -> Shader {
    translate_with(words, &options(&capabilities_except(&[]))).unwrap_or_else(|why| panic!("{why}"))
}

#[track_caller]
pub fn assert_refused(words: &[u32], expected: &str) {
    let message = translate_with(words, &options(&capabilities_except(&[]))).expect_err(expected).to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
