//! Cooperative matrices and `bfloat16`. Older assemblers know neither, so their instructions are written as words.

use super::{Features, properties};
use crate::session::{LOADER, Session, words};
use ash::khr::cooperative_matrix;
use half::{bf16, f16};
use tachylite_harness::{ComputeOptions, Dispatch, tools};
use vulkanalia_sys::{self as vk, ComponentTypeKHR as Component};

/// The bytes from one row or column to the next, and from one matrix to the next.
const STRIDE: usize = 144;
const MATRIX_BYTES: usize = 32 * STRIDE;

fn session() -> Session {
    let mut matrices = Features::<vk::PhysicalDeviceCooperativeMatrixFeaturesKHR>::default();
    let mut bfloat16 = Features::<vk::PhysicalDeviceShaderBfloat16FeaturesKHR>::default();
    Session::with(&[cooperative_matrix::NAME, c"VK_KHR_shader_bfloat16"], vec![&mut matrices, &mut bfloat16])
}

/// An instruction as words. What comes before it must not take them for its own operands.
fn raw(opcode: u32, operands: &str) -> String {
    format!("OpNoLine\n!{} {operands}\n", (operands.split(' ').count() as u32 + 1) << 16 | opcode)
}

/// A module of 32 invocations, in which `%at0` to `%at3` point to four matrices in one buffer of words.
fn module(declarations: &str, body: &str) -> Vec<u32> {
    let [mut constants, mut pointers] = [const { String::new() }; 2];
    for n in 0..4 {
        constants += &format!("%c{n} = OpConstant %u32 {n}\n%start{n} = OpConstant %u32 {}\n", n * MATRIX_BYTES / 4);
        pointers += &format!("%at{n} = OpAccessChain %word_pointer %buffer %c0 %start{n}\n");
    }
    let capabilities = ["Shader", "Float16", "Int8", "VulkanMemoryModel", "!6022", "!5116", "!5117", "!5118"];
    let text = format!(
        r#"{}
        OpExtension "SPV_KHR_cooperative_matrix"
        OpExtension "SPV_KHR_bfloat16"
        OpMemoryModel Logical Vulkan
        OpEntryPoint GLCompute %main "main" %buffer
        OpExecutionMode %main LocalSize 32 1 1
        OpDecorate %array ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 0
        %void = OpTypeVoid
        %procedure = OpTypeFunction %void
        %u32 = OpTypeInt 32 0
        %s32 = OpTypeInt 32 1
        %u8 = OpTypeInt 8 0
        %s8 = OpTypeInt 8 1
        %f16 = OpTypeFloat 16
        %f32 = OpTypeFloat 32
        {}
        %array = OpTypeRuntimeArray %u32
        %block = OpTypeStruct %array
        %block_pointer = OpTypePointer StorageBuffer %block
        %word_pointer = OpTypePointer StorageBuffer %u32
        %buffer = OpVariable %block_pointer StorageBuffer
        %stride = OpConstant %u32 {}
        {constants}{declarations}
        %main = OpFunction %void None %procedure
        %entry = OpLabel
        {pointers}{body}
        OpReturn
        OpFunctionEnd"#,
        capabilities.map(|name| format!("OpCapability {name}\n")).concat(),
        raw(22, "%bf16 !16 !0"),
        STRIDE / 4,
    );
    tools::assemble_text(&text, "1.6").unwrap_or_else(|why| panic!("{why}"))
}

fn run(session: &Session, module: &[u32], subgroup_size: u32, bytes: &[u8]) -> Vec<u8> {
    let options = ComputeOptions { buffers: 1, subgroup_size: Some(subgroup_size), ..Default::default() };
    let (buffer, pipeline) = (session.buffer(&tools::to_words(bytes)), session.gpu.compute_pipeline(module, &options));
    let pipeline = &pipeline.unwrap_or_else(|why| panic!("{why}: {:?}", session.take_messages()));
    let dispatch = Dispatch { pipeline, buffers: &[&buffer], images: &[], push_constants: &[], workgroups: [1; 3] };
    session.gpu.record(&[dispatch]).unwrap().run().unwrap();
    tools::to_bytes(&words(&buffer))
}

/// A component type's name in the module, and the bytes of an integer as that type.
fn encode(ty: Component, number: i64) -> (&'static str, Vec<u8>) {
    match ty {
        Component::FLOAT16 => ("%f16", f16::from_f32(number as f32).to_le_bytes().into()),
        Component::BFLOAT16 => ("%bf16", bf16::from_f32(number as f32).to_le_bytes().into()),
        Component::FLOAT32 => ("%f32", (number as f32).to_le_bytes().into()),
        Component::SINT8 => ("%s8", vec![number as u8]),
        Component::UINT8 => ("%u8", vec![number as u8]),
        Component::SINT32 => ("%s32", (number as u32).to_le_bytes().into()),
        _ => ("%u32", (number as u32).to_le_bytes().into()),
    }
}

/// The numbers that a matrix is filled with. Sums of these floats are exact, and those of the integers may overflow.
fn range(ty: Component) -> std::ops::RangeInclusive<i64> {
    match ty {
        Component::SINT8 => -128..=127,
        Component::UINT8 => 0..=255,
        Component::SINT32 => i64::from(i32::MAX - 30_000)..=i32::MAX.into(),
        Component::UINT32 => i64::from(u32::MAX - 500_000)..=u32::MAX.into(),
        _ => -40..=40,
    }
}

#[test]
fn every_product_that_is_offered_is_right_in_either_order_and_any_subgroup() {
    let session = session();
    let stages = properties::<vk::PhysicalDeviceCooperativeMatrixPropertiesKHR>(&session);
    assert_eq!(stages.cooperative_matrix_supported_stages, vk::ShaderStageFlags::COMPUTE);
    let queries = cooperative_matrix::Instance::new(&LOADER, session.gpu.instance());
    // SAFETY: valid usage.
    let offered = unsafe { queries.get_physical_device_cooperative_matrix_properties(session.gpu.physical()) }.unwrap();
    assert!(offered.iter().any(|product| [product.m_size, product.n_size, product.k_size] == [16; 3]));

    let mut random = fastrand::Rng::with_seed(1);
    for (product, subgroup_size) in offered.into_iter().zip([32, 16, 32, 8].into_iter().cycle()) {
        let [m, n, k] = [product.m_size, product.n_size, product.k_size].map(|len| len as usize);
        let types = [product.a_type, product.b_type, product.c_type, product.result_type];
        let (types, shapes) = (types.map(|ty| Component::from_raw(ty.as_raw())), [[m, k], [k, n], [m, n], [m, n]]);
        let orders = [(); 4].map(|()| random.usize(..2));
        let mut matrices = [0, 1, 2, 3]
            .map(|at| Vec::from_iter((0..shapes[at][0] * shapes[at][1]).map(|_| random.i64(range(types[at])))));
        let in_memory = |matrices: &[Vec<i64>; 4]| {
            let mut bytes = vec![0xcd; 4 * MATRIX_BYTES];
            for (at, matrix) in matrices.iter().enumerate() {
                for (index, &number) in matrix.iter().enumerate() {
                    let (place, (_, element)) =
                        ([index / shapes[at][1], index % shapes[at][1]], encode(types[at], number));
                    let start = at * MATRIX_BYTES + place[orders[at]] * STRIDE + place[1 - orders[at]] * element.len();
                    bytes[start..][..element.len()].copy_from_slice(&element);
                }
            }
            bytes
        };
        let before = in_memory(&matrices);
        let saturates = product.saturating_accumulation != 0;
        for index in 0..m * n {
            let terms = (0..k).map(|at| matrices[0][index / n * k + at] * matrices[1][at * n + index % n]);
            let sum = matrices[2][index] + terms.sum::<i64>();
            matrices[3][index] = if saturates { sum.min(*range(types[3]).end()) } else { sum };
        }

        let [mut declarations, mut body] = [const { String::new() }; 2];
        for (at, [rows, columns]) in shapes.into_iter().enumerate().take(3) {
            declarations += &format!("%rows{at} = OpConstant %u32 {rows}\n%columns{at} = OpConstant %u32 {columns}\n");
            declarations += &raw(4456, &format!("%m{at} {} %c3 %rows{at} %columns{at} %c{at}", encode(types[at], 0).0));
            body += &raw(4457, &format!("%m{at} %v{at} %at{at} %c{} %stride", orders[at]));
        }
        let is_signed = |at: &usize| matches!(types[*at], Component::SINT8 | Component::SINT32);
        let flags = (0..4).filter(is_signed).fold(u32::from(saturates) << 4, |flags, at| flags | 1 << at);
        body += &raw(4459, &format!("%m2 %sum %v0 %v1 %v2 !{flags}"));
        body += &raw(4458, &format!("%at3 %sum %c{} %stride", orders[3]));
        let after = run(&session, &module(&declarations, &body), subgroup_size, &before);
        assert!(after == in_memory(&matrices), "{product:?} in subgroups of {subgroup_size}, in orders {orders:?}");
    }
}

#[test]
fn matrices_are_filled_converted_and_combined_element_by_element() {
    let declarations = [
        "%c16 = OpConstant %u32 16\n%half = OpConstant %f32 0.5\n",
        &raw(4456, "%singles %f32 %c3 %c16 %c16 %c2"),
        &raw(4456, "%words %u32 %c3 %c16 %c16 %c2"),
        "%halves = OpConstantComposite %singles %half",
    ];
    let body = [
        &raw(4457, "%words %loaded %at0 %c0 %stride"),
        "%converted = OpConvertUToF %singles %loaded
        %scaled = OpMatrixTimesScalar %singles %converted %half
        %raised = OpFAdd %singles %scaled %halves
        %rounded = OpConvertFToU %words %raised\n",
        &raw(4460, "%u32 %length %words"),
        "%lengths = OpCompositeConstruct %words %length\n%sum = OpIAdd %words %rounded %lengths\n",
        &raw(4458, "%at1 %sum %c1 %stride"),
    ];
    let before = Vec::from_iter(0..MATRIX_BYTES as u32 / 2);
    let after = run(&session(), &module(&declarations.concat(), &body.concat()), 32, &tools::to_bytes(&before));
    let transposed = &tools::to_words(&after)[MATRIX_BYTES / 4..];
    for (row, column) in (0..256).map(|index| (index / 16, index % 16)) {
        assert_eq!(transposed[column * STRIDE / 4 + row], before[row * STRIDE / 4 + column].div_ceil(2) + 8);
    }
}

#[test]
fn bfloat16_rounds_to_nearest_even_and_a_dot_product_rounds_once() {
    let body = "%bits = OpLoad %u32 %at0
        %single = OpBitcast %f32 %bits
        %narrow = OpFConvert %bf16 %single
        %three = OpConvertUToF %bf16 %c3
        %both = OpCompositeConstruct %pair %narrow %three
        %dot = OpDot %bf16 %both %both
        %results = OpCompositeConstruct %pair %narrow %dot
        %word = OpBitcast %u32 %results
        OpStore %at1 %word";
    let (session, module) = (session(), module("%pair = OpTypeVector %bf16 2", body));
    for bits in [0x3f80_8000, 0x3f81_8000, 0xc123_8001, 0x7f7f_ffff, 0x0000_8001, 0x7f80_0001u32] {
        let after = run(&session, &module, 32, &tools::to_bytes(&vec![bits; MATRIX_BYTES / 2]));
        let [narrow, dot] = [0, 2].map(|at| bf16::from_le_bytes([0, 1].map(|byte| after[MATRIX_BYTES + at + byte])));
        assert_eq!(narrow.to_bits(), bf16::from_f32(f32::from_bits(bits)).to_bits(), "{bits:x}");
        assert!(narrow.is_nan() || dot == bf16::from_f32(narrow.to_f32().powi(2) + 9.0), "{bits:x} gives {dot}");
    }
}

#[test]
fn a_matrix_has_a_size_that_exists_or_nothing() {
    let (session, declarations) =
        (session(), format!("%c12 = OpConstant %u32 12\n{}", raw(4456, "%m %f32 %c3 %c12 %c12 %c2")));
    let options = ComputeOptions { buffers: 1, ..Default::default() };
    assert!(session.gpu.compute_pipeline(&module(&declarations, ""), &options).is_err());
    assert!(session.take_messages().concat().contains("a cooperative matrix of 12 x 12 is not supported"));
}
