//! Tests of capabilities, entry points, variables, constants and debug information.

use crate::interpreter::run;
use crate::tools::*;
use tachylite::ir::{Mode, Op, Resource, Stage};
use tachylite::spirv::{self, Capability, Options};

/// Two compute entry points and a vertex one. `main` lists only `%used`, and stores to `target`.
fn several_entry_points(version: &str, target: &str) -> Vec<u32> {
    let listed = if version < "1.4" { "" } else { "%used" };
    let text = format!(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %other "main" %position
        OpEntryPoint GLCompute %other "other"
        OpEntryPoint GLCompute %main "main" {listed}
        OpExecutionMode %other LocalSize 2 1 1
        OpExecutionModeId %main LocalSizeId %zero_plus_four %four %four
        OpSource !1000 1
        OpDecorate %group DescriptorSet 3
        %group = OpDecorationGroup
        OpGroupDecorate %group %used %unused
        OpDecorate %used Binding 1
        OpDecorate %unused Binding 2
        OpDecorate %block BufferBlock
        OpMemberDecorate %block 0 Offset 8
        %void = OpTypeVoid
        %int = OpTypeInt 32 0
        %zero = OpConstantNull %int
        %four = OpConstant %int 4
        %zero_plus_four = OpSpecConstantOp %int IAdd %zero %four
        %procedure = OpTypeFunction %void
        %block = OpTypeStruct %int
        %block_pointer = OpTypePointer Uniform %block
        %word_pointer = OpTypePointer Uniform %int
        %output_pointer = OpTypePointer Output %int
        %used = OpVariable %block_pointer Uniform
        %unused = OpVariable %block_pointer Uniform
        %position = OpVariable %output_pointer Output
        %other = OpFunction %void None %procedure
        %other_entry = OpLabel
        OpReturn
        OpFunctionEnd
        %main = OpFunction %void None %procedure
        %entry = OpLabel
        %word = OpAccessChain %word_pointer {target} %zero
        OpStore %word %four
        OpReturn
        OpFunctionEnd"#
    );
    assemble(version, &text)
}

#[test]
fn a_capability_is_refused_by_name_just_when_the_table_lacks_it() {
    for capability in
        [Capability::VariablePointers, Capability::MultiView, Capability::RayTracingKHR, Capability::Int64]
    {
        let words = module(&format!("OpCapability {capability:?}"), "OpReturn");
        let (with, without) = (capabilities_except(&[]), capabilities_except(&[capability]));
        assert!(spirv::check(&words, &with).is_ok() && translate_with(&words, &options(&with)).is_ok());
        let error = spirv::check(&words, &without).unwrap_err();
        assert!(error.to_string().starts_with(&format!("capability {capability:?} is not supported")), "{error}");
        assert_eq!(words[error.word_offset() + 1], capability as u32);
        assert_eq!(translate_with(&words, &options(&without)).unwrap_err(), error);
    }
}

#[test]
fn declarations_include_what_a_group_decorates() {
    let declarations = spirv::Declarations::read(&several_entry_points("1.3", "%used")).unwrap();
    assert_eq!(declarations.bindings, [(3, 1), (3, 2)].into());
}

#[test]
fn an_entry_point_is_chosen_by_name_and_stage() {
    let (words, capabilities) = (several_entry_points("1.3", "%used"), capabilities_except(&[]));
    assert_eq!(
        spirv::entry_points(&words).unwrap(),
        [("main".into(), Stage::Vertex), ("other".into(), Stage::Compute), ("main".into(), Stage::Compute)]
    );
    let named = |entry_point| translate_with(&words, &Options { entry_point, ..options(&capabilities) });
    assert_eq!(named("main").unwrap().workgroup_size, [4; 3]);
    assert_eq!(named("other").unwrap().workgroup_size, [2, 1, 1]);
    let expected =
        r#"no compute entry point named "absent"; it has "main" (vertex), "other" (compute), "main" (compute)"#;
    assert!(named("absent").unwrap_err().to_string().contains(expected));
}

#[test]
fn an_instruction_set_that_is_not_supported_is_named() {
    let words = module(r#"%set = OpExtInstImport "SPV_AMD_gcn_shader""#, "%r = OpExtInst %int %set TimeAMD\nOpReturn");
    assert_refused(&words, r#"the extended instruction set "SPV_AMD_gcn_shader" is not supported"#);
}

#[test]
fn the_interface_decides_which_globals_exist() {
    let resources = |version| -> Vec<_> {
        let shader = translate(&several_entry_points(version, "%used"));
        shader.variables.iter().map(|variable| (variable.mode, variable.size, variable.resource)).collect()
    };
    let buffer = |binding| (Mode::Storage, 12, Some(Resource { set: 3, binding, count: 1 }));
    assert_eq!(resources("1.3"), [buffer(1), buffer(2)]);
    assert_eq!(resources("1.4"), [buffer(1)]);
    assert_refused(&several_entry_points("1.4", "%unused"), "the entry point's interface does not list it");
    assert_refused(&several_entry_points("1.3", "%position"), "the entry point's interface does not list it");
}

#[test]
fn initialisers() {
    let declare = |class: &str, initializer: &str| {
        let variable = format!("%v = OpVariable %pointer {class} {initializer}");
        let (global, local) = if class == "Function" { ("", &*variable) } else { (&*variable, "") };
        let types =
            format!("%pointer = OpTypePointer {class} %int\n%null = OpConstantNull %int\n%undef = OpUndef %int");
        module(&format!("{types}\n{global}"), &format!("{local}\nOpCopyMemory %out %v\nOpReturn"))
    };
    for (class, initializer, initial_stores, value) in [
        ("Private", "%c5", 1, 5),
        ("Private", "%null", 0, 0),
        ("Private", "%undef", 0, 0),
        ("Workgroup", "%null", 0, 0),
        ("Function", "%c5", 1, 5),
        ("Function", "%null", 1, 0),
        ("Function", "%undef", 0, 0),
    ] {
        let shader = translate(&declare(class, initializer));
        let stores = shader.entry().values().filter(|&value| shader.entry()[value].op == Op::Store).count();
        assert_eq!((stores - 1, run(&shader, &[9, 9])[0]), (initial_stores, value), "{class} {initializer}");
    }
    assert_refused(&declare("Workgroup", "%c5"), "initialiser must be null");
    for class in ["Input", "Uniform", "StorageBuffer", "PushConstant", "UniformConstant"] {
        assert_refused(&declare(class, "%null"), &format!("storage class {class} cannot have an initialiser"));
    }
}

#[test]
fn specialisation_reaches_sizes_and_derived_constants() {
    let words = glsl(
        "layout(local_size_x_id = 0, local_size_y = 2) in;
        layout(constant_id = 1) const int count = 1;
        layout(constant_id = 2) const bool negated = false;
        layout(constant_id = 3) const uint64_t wide = 0;
        const ivec2 derived = ivec2(negated ? -count : count, count << 2).yx;
        shared uint table[count * 3];
        void main() { words[0] = derived.x; words[1] = derived.y; words[2] = uint(wide >> 32) + table[0]; }",
    );
    let capabilities = capabilities_except(&[]);
    let specialization = &[(0, 16), (1, 5), (2, 0x100), (3, 7 << 32), (99, 1)];
    let shader = translate_with(&words, &Options { specialization, ..options(&capabilities) }).unwrap();
    assert_eq!(shader.workgroup_size, [16, 2, 1]);
    assert_eq!(shader.variables.iter().find(|variable| variable.name == "table").unwrap().size, 60);
    assert_eq!(run(&shader, &[0; 3]), [20, -5i32 as u32, 7]);
    assert_eq!(run(&translate(&words), &[0; 3]), [4, 1, 0]);
}

#[test]
fn an_error_gives_the_source_line_from_either_kind_of_debug_information() {
    let source = "#extension GL_AMD_shader_fragment_mask : enable
 layout(binding = 1) uniform usampler2DMS picture;
        void main() {
            words[0] = fragmentMaskFetchAMD(picture, ivec2(0));
        }";
    for flag in ["-g", "-gVS"] {
        let words = glsl_with("comp", &[flag], source);
        assert_refused(&words, "the instruction is not supported");
        assert_refused(&words, "stdin:4)");
    }
}

#[test]
fn a_kernel_cannot_load_a_sampler_from_constant_memory() {
    let text = r#"OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main "main"
        %void = OpTypeVoid
        %sampler = OpTypeSampler
        %pointer = OpTypePointer UniformConstant %sampler
        %variable = OpVariable %pointer UniformConstant
        %signature = OpTypeFunction %void
        %main = OpFunction %void None %signature
        %entry = OpLabel
        %loaded = OpLoad %sampler %variable
        OpReturn
        OpFunctionEnd"#;
    let capabilities = spirv::OpenClKernel::capabilities();
    let outcome = translate_with(&assemble("1.0", text), &Options { stage: Stage::Kernel, ..options(&capabilities) });
    assert!(outcome.unwrap_err().to_string().contains("cannot lie at an address"));
}

#[test]
fn a_kernel_may_point_to_a_struct_that_is_only_declared() {
    let translate = |body: &str| {
        let text = format!(
            r#"OpCapability Addresses
            OpCapability Kernel
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %main "main"
            %void = OpTypeVoid
            %hidden = OpTypeOpaque "struct.Hidden"
            %pointer = OpTypePointer CrossWorkgroup %hidden
            %signature = OpTypeFunction %void %pointer
            %main = OpFunction %void None %signature
            %argument = OpFunctionParameter %pointer
            %entry = OpLabel
            {body}
            OpReturn
            OpFunctionEnd"#
        );
        let capabilities = spirv::OpenClKernel::capabilities();
        translate_with(&assemble("1.0", &text), &Options { stage: Stage::Kernel, ..options(&capabilities) })
    };
    translate("").unwrap();
    assert!(translate("%contents = OpLoad %hidden %argument").unwrap_err().to_string().contains("only declared"));
}

#[test]
fn sparse_ids_reach_the_universal_limit() {
    let mut words = module("", "OpStore %out %c3\nOpReturn");
    words[3] = spirv::limits::ID_BOUND;
    assert_eq!(run(&translate(&words), &[0, 0])[0], 3);
    words[3] += 1;
    assert_refused(&words, "the id bound 4194304 passes the limit");
}

#[test]
fn derivatives_in_a_compute_shader_need_whole_quads() {
    let with_modes = |modes: &str| {
        let text = format!(
            r#"OpCapability Shader
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main "main"
            {modes}
            %void = OpTypeVoid
            %float = OpTypeFloat 32
            %one = OpConstant %float 1
            %procedure = OpTypeFunction %void
            %main = OpFunction %void None %procedure
            %entry = OpLabel
            %slope = OpDPdx %float %one
            OpReturn
            OpFunctionEnd"#
        );
        assemble("1.3", &text)
    };
    assert_refused(&with_modes("OpExecutionMode %main LocalSize 2 2 1"), "without a derivative group");
    let odd = "OpExecutionMode %main LocalSize 4 3 1\nOpExecutionMode %main DerivativeGroupQuadsNV";
    assert_refused(&with_modes(odd), "a workgroup of 4 x 3 x 1 cannot be divided into quads");
}
