//! The extensions that add SPIR-V for one invocation: float controls, replicated composites, untyped pointers and
//! annotations.

use super::Features;
use super::assembly::Module;
use crate::session::{Session, words};
use tachylite_harness::{ComputeOptions, Dispatch};
use vulkanalia_sys as sys;

/// What a module leaves in its buffer. Specialisation constant 0 is 9.
fn run(session: &Session, module: Module, contents: &[u32]) -> Vec<u32> {
    let (buffer, options) =
        (session.buffer(contents), ComputeOptions { buffers: 1, constants: &[9], ..Default::default() });
    let pipeline = &session.gpu.compute_pipeline(&module.assemble(), &options);
    let pipeline = pipeline.as_ref().unwrap_or_else(|why| panic!("{why}: {:?}", session.take_messages()));
    let dispatch = Dispatch { pipeline, buffers: &[&buffer], images: &[], push_constants: &[], workgroups: [1; 3] };
    session.gpu.record(&[dispatch]).unwrap().run().unwrap();
    words(&buffer)
}

#[test]
fn fast_math_modes_decide_on_fusing_and_signed_zeros() {
    const ALL: u32 = 0x7000F;
    let mut features = Features::<sys::PhysicalDeviceShaderFloatControls2Features>::default();
    let session = Session::with(&[c"VK_KHR_shader_float_controls2"], vec![&mut features]);
    let x = 1.0 + 2f32.powi(-12);
    // The square's last term is lost if it is rounded before the subtraction.
    let (fused, rounded) = (libm::fmaf(x, x, -1.0).to_bits(), (x * x - 1.0).to_bits());
    assert_ne!(fused, rounded);
    let results = |default: u32, decoration: Option<u32>| {
        let decorate =
            |id| decoration.map_or(String::new(), |mode| format!("OpDecorate {id} FPFastMathMode !{mode}\n"));
        let decorations = ["%square", "%difference", "%least"].map(decorate).concat();
        let module = Module {
            header: r#"OpCapability FloatControls2
                OpExtension "SPV_KHR_float_controls2"
                %glsl = OpExtInstImport "GLSL.std.450""#,
            annotations: &format!("OpExecutionModeId %main FPFastMathDefault %float %mode\n{decorations}"),
            declarations: &format!("%mode = OpConstant %uint {default}\n%one = OpConstant %float 1"),
            body: "%x_bits = OpLoad %uint %w0
                %x = OpBitcast %float %x_bits
                %square = OpFMul %float %x %x
                %difference = OpFSub %float %square %one
                %difference_bits = OpBitcast %uint %difference
                OpStore %w0 %difference_bits
                %zero_bits = OpLoad %uint %w1
                %zero = OpBitcast %float %zero_bits
                %negative = OpFNegate %float %zero
                %least = OpExtInst %float %glsl FMin %negative %zero
                %least_bits = OpBitcast %uint %least
                OpStore %w1 %least_bits",
            ..Default::default()
        };
        run(&session, module, &[x.to_bits(), 0, 0, 0, 0, 0, 0, 0])
    };
    assert_eq!(results(ALL, None)[0], fused);
    assert_eq!(results(0, Some(ALL))[0], fused);
    assert_eq!(results(0, None)[..2], [rounded, 1 << 31]);
    assert_eq!(results(ALL, Some(0))[..2], [rounded, 1 << 31]);
}

#[test]
fn composites_are_replicated() {
    let mut features = Features::<sys::PhysicalDeviceShaderReplicatedCompositesFeaturesEXT>::default();
    let session = Session::with(&[c"VK_EXT_shader_replicated_composites"], vec![&mut features]);
    let module = Module {
        header: r#"OpCapability ReplicatedCompositesEXT
            OpExtension "SPV_EXT_replicated_composites""#,
        annotations: "OpDecorate %special SpecId 0",
        declarations: "%special = OpSpecConstant %uint 0
            %Vector = OpTypeVector %uint 3
            %Array = OpTypeArray %Vector %special
            %Pair = OpTypeStruct %Vector %Vector
            %fives = OpConstantCompositeReplicateEXT %Vector %c5
            %specials = OpSpecConstantCompositeReplicateEXT %Vector %special
            %pair = OpSpecConstantCompositeReplicateEXT %Pair %specials",
        body: "%first = OpLoad %uint %w0
            %mixed = OpCompositeInsert %Vector %first %fives 1
            %array = OpCompositeConstructReplicateEXT %Array %mixed
            %a = OpCompositeExtract %uint %array 8 1
            %b = OpCompositeExtract %uint %array 4 2
            %c = OpCompositeExtract %uint %pair 1 2
            OpStore %w1 %a
            OpStore %w2 %b
            OpStore %w3 %c",
        ..Default::default()
    };
    assert_eq!(run(&session, module, &[77; 8])[..5], [77, 77, 5, 9, 77]);
}

#[test]
fn untyped_pointers_lay_any_type_over_memory() {
    let mut untyped = Features::<sys::PhysicalDeviceShaderUntypedPointersFeaturesKHR>::default();
    let mut layouts = ash::vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR::default();
    let extensions = [c"VK_KHR_shader_untyped_pointers", c"VK_KHR_workgroup_memory_explicit_layout"];
    let session = Session::with(&extensions, vec![&mut untyped, &mut layouts]);
    let module = Module {
        header: r#"OpCapability UntypedPointersKHR
            OpCapability VariablePointers
            OpCapability Int16
            OpCapability StorageBuffer16BitAccess
            OpCapability WorkgroupMemoryExplicitLayoutKHR
            OpExtension "SPV_KHR_untyped_pointers"
            OpExtension "SPV_KHR_workgroup_memory_explicit_layout""#,
        interface: "%bytes %left %right",
        annotations: "OpDecorate %bytes DescriptorSet 0
            OpDecorate %bytes Binding 0
            OpDecorate %bytes Aliased
            OpDecorate %buffer Aliased
            OpDecorate %any ArrayStride 2
            OpDecorate %Shared Block
            OpMemberDecorate %Shared 0 Offset 0
            OpMemberDecorate %Rows 0 Offset 32
            OpMemberDecorate %Rows 0 RowMajor
            OpMemberDecorate %Rows 0 MatrixStride 16",
        declarations: "%ushort = OpTypeInt 16 0
            %bool = OpTypeBool
            %Column = OpTypeVector %float 2
            %Matrix = OpTypeMatrix %Column 2
            %Rows = OpTypeStruct %Matrix
            %Shared = OpTypeStruct %uint
            %far = OpConstant %uint 100000
            %any = OpTypeUntypedPointerKHR StorageBuffer
            %any_shared = OpTypeUntypedPointerKHR Workgroup
            %bytes = OpUntypedVariableKHR %any StorageBuffer %Block
            %left = OpUntypedVariableKHR %any_shared Workgroup %Shared
            %right = OpUntypedVariableKHR %any_shared Workgroup %Shared",
        body: "; Half of a word, through a pointer that is chosen at run time.
            %size = OpLoad %uint %w0
            %is_six = OpIEqual %bool %size %c6
            %seventh = OpUntypedAccessChainKHR %any %Block %bytes %c0 %c7
            %chosen = OpSelect %any %is_six %seventh %bytes
            %upper = OpUntypedPtrAccessChainKHR %any %ushort %chosen %c1
            %half = OpLoad %ushort %upper
            %widened = OpUConvert %uint %half
            OpStore %w0 %widened
            %length = OpUntypedArrayLengthKHR %uint %Block %bytes 0
            OpStore %w1 %length
            ; A matrix keeps the layout of its member.
            %rows = OpUntypedAccessChainKHR %any %Rows %buffer %c0
            %matrix = OpLoad %Matrix %rows
            %corner = OpCompositeExtract %float %matrix 0 1
            %third = OpUntypedAccessChainKHR %any %Block %bytes %c0 %c2
            OpStore %third %corner
            ; Workgroup blocks that are not decorated as aliased lie apart.
            OpStore %left %c3
            OpStore %right %c4
            %old = OpAtomicIAdd %uint %left %c2 %c0 %c1
            OpStore %w3 %old
            ; A word and a half.
            OpCopyMemorySized %w4 %seventh %size
            ; Accesses stay bounded.
            %outside = OpUntypedAccessChainKHR %any %Block %bytes %c0 %far
            OpCopyMemory %w6 %outside",
    };
    let contents = [6, 1, 1, 1, 1, 0xFFFF_FFFF, 1, 0xABCD_1234, 0x5555_0008, 9, 10, 11, 12, 13, 14, 15];
    assert_eq!(run(&session, module, &contents)[..7], [0xABCD, 16, 12, 3, 0xABCD_1234, 0xFFFF_0008, 0]);
}

#[test]
fn annotations_and_forward_references_change_nothing() {
    let mut features = Features::<sys::PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR>::default();
    let extensions = [
        c"VK_GOOGLE_decorate_string",
        c"VK_GOOGLE_hlsl_functionality1",
        c"VK_GOOGLE_user_type",
        c"VK_KHR_shader_relaxed_extended_instruction",
    ];
    let session = Session::with(&extensions, vec![&mut features]);
    let module = Module {
        header: r#"OpExtension "SPV_GOOGLE_decorate_string"
            OpExtension "SPV_GOOGLE_hlsl_functionality1"
            OpExtension "SPV_GOOGLE_user_type"
            OpExtension "SPV_KHR_non_semantic_info"
            OpExtension "SPV_KHR_relaxed_extended_instruction"
            %debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100""#,
        annotations: r#"%name = OpString "uint"
            OpDecorateString %buffer UserTypeGOOGLE "rwstructuredbuffer:<uint>"
            OpMemberDecorateString %Block 0 HlslSemanticGOOGLE "WORDS"
            OpDecorateId %counted HlslCounterBufferGOOGLE %buffer
            OpDecorate %counted DescriptorSet 0
            OpDecorate %counted Binding 0"#,
        declarations: "%counted = OpVariable %block StorageBuffer
            %bits = OpConstant %uint 32
            ; A DebugTypeFunction, and then the DebugTypeBasic of its parameter.
            %signature = OpExtInstWithForwardRefsKHR %void %debug 8 %c0 %void %parameter
            %parameter = OpExtInst %void %debug !2 %name %bits %c6 %c0",
        body: "OpStore %w1 %c7",
        ..Default::default()
    };
    assert_eq!(run(&session, module, &[1; 8])[..3], [1, 7, 1]);
}
