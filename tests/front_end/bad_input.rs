//! Tests that malformed modules, and those that exceed a limit, are refused.

use crate::tools::*;
use crate::{control_flow, memory, stages};
use tachylite::ir::Stage;
use tachylite::spirv::{Options, limits};

#[test]
fn broken_framing() {
    let words = module("", "OpReturn");
    let with = |at: usize, word| [&words[..at], &[word], &words[at + 1..]].concat();
    assert_refused(&words[..3], "shorter than a SPIR-V header");
    assert_refused(&with(0, 1), "this is not SPIR-V");
    assert_refused(&with(0, words[0].swap_bytes()), "byte order");
    assert_refused(&with(1, 0x0001_0700), "SPIR-V 1.7 is not supported");
    assert_refused(&with(3, 2), "is not below the bound 2");
    assert_refused(&with(5, 17), "word count of zero (at word 5, OpCapability)");
    assert_refused(&with(5, 0xffff_0011), "runs past the end of the module");
    assert_refused(&with(5, 0x0002_fff0), "opcode 65520 is unknown (at word 5)");
    assert_refused(&words[..words.len() - 1], "the function has no end");
}

#[test]
fn wrong_ids_and_types() {
    for (body, expected) in [
        ("%r = OpIAdd %int %a %missing", "is not defined here"),
        ("%r = OpIAdd %int %a %int", "is not a value"),
        ("%a = OpIAdd %int %b %b", "is defined twice"),
        ("%r = OpFAdd %float %a %b", "found I32 where a float is needed"),
        ("%r = OpIAdd %float %a %b", "found I32 where F32 is needed"),
        ("%r = OpLoad %int %a", "where a pointer is needed"),
        ("%r = OpCompositeExtract %int %a 0", "index 0 is out of range"),
        ("%r = OpAccessChain %word_pointer %buffer %a", "an index into a struct must be constant"),
        ("%r = OpLoad %block %buffer", "an array without a length"),
        ("%r = OpFunctionCall %void %main %a", "1 arguments where 0 are needed"),
        ("%r = OpDPdx %float %a", "the instruction is not supported"),
        ("OpReturnValue %a\n%dead = OpLabel", "found 1 scalars where 0 are needed"),
    ] {
        assert_refused(&module("", &format!("{body}\nOpReturn")), expected);
    }
}

/// `count` lines of text, each made from its own number and the previous one.
fn chain(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (1..=count).map(|at| line(at, at - 1) + "\n").collect()
}

fn nested_selections(depth: usize) -> Vec<u32> {
    let down = chain(depth, |n, _| {
        format!("OpSelectionMerge %m{n} None\nOpBranchConditional %c %t{n} %m{n}\n%t{n} = OpLabel")
    });
    let up = chain(depth, |_, done| format!("OpBranch %m{0}\n%m{0} = OpLabel", depth - done));
    module("", &format!("%c = OpIEqual %bool %a %b\n{down}OpStore %out %c1\n{up}OpReturn"))
}

fn nested_arrays(depth: usize, len: &str, body: &str) -> Vec<u32> {
    let arrays = chain(depth, |n, inner| format!("%t{n} = OpTypeArray %t{inner} {len}"));
    let variable = format!("%pointer = OpTypePointer Private %t{depth}\n%v = OpVariable %pointer Private");
    module(&format!("%t0 = OpTypeInt 16 0\n{arrays}{variable}"), &format!("{body}\nOpReturn"))
}

#[test]
fn deep_nesting_needs_little_stack() {
    let depth = limits::TYPE_DEPTH as usize;
    let modules = [nested_selections(1023), nested_arrays(depth, "%c1", "OpCopyMemory %v %v")];
    let small = std::thread::Builder::new().stack_size(256 << 10);
    small.spawn(move || modules.iter().for_each(|words| _ = translate(words))).unwrap().join().unwrap();
}

#[test]
fn limits_are_named() {
    assert_refused(&nested_selections(limits::NESTING_DEPTH + 1), "levels of nesting");
    assert_refused(&nested_arrays(limits::TYPE_DEPTH as usize + 1, "%c1", ""), "a type passes the limit");
    let constants = chain(10, |n, m| {
        format!("%t{n} = OpTypeArray %t{m} %c4\n%k{n} = OpConstantComposite %t{n} %k{m} %k{m} %k{m} %k{m}")
    });
    let constants = format!("%t0 = OpTypeInt 16 0\n%k0 = OpConstant %t0 1\n{constants}");
    assert_refused(&module(&constants, "OpReturn"), "a value passes the limit");
    assert_refused(&nested_arrays(20, "%c4", "OpCopyMemory %v %v"), "passes the limit of 4 GiB");
    assert_refused(&glsl("layout(local_size_x = 1024, local_size_y = 1024) in; void main() {}"), "invocations");
}

#[test]
fn a_mutated_module_is_refused_or_gives_sound_ir() {
    let subgroups = "shared uint total;
        void main() {
            vec2 sums = subgroupExclusiveAdd(normalize(unpackHalf2x16(words[gl_GlobalInvocationID.x])));
            if (subgroupElect()) atomicAdd(total, packUnorm2x16(inverse(mat2(sums, sums.yx)) * sums));
            barrier();
            words[0] = subgroupBroadcastFirst(bitfieldExtract(total, 3, 4));
        }";
    let nested_control_flow = glsl(control_flow::NESTED_CONTROL_FLOW);
    let capabilities = capabilities_except(&[]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut below = |bound: usize| random.usize(..bound);
    let compute = [
        optimized(&nested_control_flow),
        nested_control_flow,
        glsl(memory::LAYOUTS),
        glsl(subgroups),
        crate::images::image_from_select_and_phi(),
    ];
    let graphics = [
        (Stage::Vertex, stages::PACKED_OUTPUTS),
        (Stage::Fragment, stages::INTERPOLANTS),
        (Stage::TessellationControl, crate::primitives::CONTROL),
        (Stage::Geometry, crate::primitives::GEOMETRY),
    ]
    .map(|(stage, text)| (stage, stages::module(stage, text)));
    for (stage, original) in compute.map(|words| (Stage::Compute, words)).into_iter().chain(graphics) {
        let accepted = (0..1500).filter(|_| {
            let mut words = original.clone();
            let at = below(words.len());
            words[at] = match below(4) {
                0 => words[at] ^ 1 << below(32),
                1 => words[below(words.len())],
                _ if words[at] > 0xffff => words[at] & !0xffff | below(400) as u32,
                _ => below(original[3] as usize) as u32,
            };
            translate_with(&words, &Options { stage, ..options(&capabilities) }).is_ok()
        });
        assert!((100..1400).contains(&accepted.count()));
    }
}
