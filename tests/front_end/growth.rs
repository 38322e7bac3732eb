//! Tests that the size of the IR and of private memory stays in proportion to the size of the module.

use crate::interpreter::run;
use crate::tools::*;
use tachylite::ir::{Op, Shader};
use tachylite::spirv::Options;

fn lower(words: &[u32]) -> Shader {
    tachylite::lower(translate(words), &Default::default(), &Default::default()).unwrap()
}

/// The number of instructions plus the number of their operands.
fn size(shader: &Shader) -> usize {
    shader.functions.iter().flat_map(|function| function.values().map(|value| 1 + function.args(value).len())).sum()
}

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

#[test]
fn the_longest_switch_falls_through() {
    const CASES: usize = 16_383;
    let targets = each(CASES, |n| format!(" {n} %case{n}"));
    let cases = each(CASES, |n| {
        let fallen = n.checked_sub(1).map_or(String::new(), |before| format!("%y{before} %case{before}"));
        let next = n + 1;
        format!(
            "%case{n} = OpLabel\n%x{n} = OpPhi %int %b %entry {fallen}\n%y{n} = OpIAdd %int %x{n} %c1\nOpBranch %case{next}\n"
        )
    });
    let (merge, last) = (format!("%case{CASES}"), CASES - 1);
    let body = format!(
        "OpSelectionMerge {merge} None\nOpSwitch %a {merge}{targets}\n{cases}{merge} = OpLabel
        %r = OpPhi %int %b %entry %y{last} %case{last}\nOpStore %out %r\nOpReturn"
    );
    let words = module("", &body);
    let shader = translate(&words);
    assert_eq!([0, 16_000, 20_000].map(|case| run(&shader, &[case, 5])[0]), [16_388, 388, 5]);
    assert!(size(&lower(&words)) < 40 * CASES);
}

#[test]
fn arrays_that_are_never_live_together_share_memory() {
    let function = "uint f(uint x) { uint r[65536]; r[x] = x; return r[words[x]]; }";
    let calls = "x = f(x);".repeat(100);
    for body in [calls.clone(), format!("while (x != 0) {{ {calls} }}")] {
        let words = glsl(&format!("{function} void main() {{ uint x = words[0]; {body} words[0] = x; }}"));
        assert_eq!(lower(&words).private_bytes, 4 * 65536);
    }
    // An optimiser that inlines declares all the variables at the start.
    let inlined = optimized(&glsl(&format!("{function} void main() {{ uint x = words[0]; {calls} words[0] = x; }}")));
    assert_eq!(lower(&inlined).private_bytes, 4 * 65536);
}

#[test]
fn a_constant_table_is_stored_once() {
    for (ty, len, bytes) in [("uint", 100, 400), ("uint64_t", 256, 2048), ("uint8_t", 2000, 8000)] {
        let entries = each(len, |n| format!("{ty}({}),", n % 200));
        let words = glsl(&format!(
            "const {ty} T[] = {{{entries}}};
            {ty} pick({ty} table[{len}], uint x) {{ return table[x]; }}
            uint f(uint x) {{ return uint(T[x] + pick(T, x + 1)); }}
            void main() {{ uint x = words[0]; {} words[0] = x; }}",
            "x = f(x);".repeat(100)
        ));
        // What a function has counts for each call of it.
        assert!(translate(&words).functions.iter().rev().skip(1).all(|callee| callee.len() < 50));
        let shader = lower(&words);
        assert_eq!((shader.data.len(), shader.private_bytes), (bytes, 0));
        assert!(size(&shader) < 10_000, "{}", size(&shader));
    }
}

#[test]
fn large_values_move_in_loops() {
    let words = glsl(
        "struct Large { uint tag; vec3 rows[1000][100]; };
        layout(binding = 1) buffer Records { Large records[]; };
        shared uint tile[5000];
        Large change(Large copy) { copy.rows[words[0]][1].y = 1.0; return copy; }
        void main() {
            uint cleared[5000] = {};
            cleared[words[1]] = 1;
            tile = cleared;
            Large other = records[2];
            records[1] = words[2] == 0 ? change(records[0]) : other;
        }",
    );
    for words in [optimized(&words), words] {
        assert!(size(&lower(&words)) < 3000);
    }
    let direct = "struct Huge { uint all[10000000]; };
        layout(binding = 1) buffer Records { Huge records[]; };
        void main() { records[1] = records[0]; }";
    assert_eq!(lower(&glsl(direct)).private_bytes, 0);
}

#[test]
fn a_large_copy_that_is_barely_read_is_elided() {
    let shader = lower(&glsl(
        "struct Scene { vec4 colour; mat4 bones[128]; };
        layout(binding = 1) uniform Constants { Scene scene; };
        uint red(Scene copy) { return uint(copy.colour.x + copy.bones[3][0][0]); }
        void main() { words[0] = red(scene); }",
    ));
    assert_eq!(shader.private_bytes, 0);
}

#[test]
fn a_large_value_keeps_what_was_loaded() {
    let declarations = "%many = OpConstant %int 5000
        %large = OpTypeArray %int %many
        %pair = OpTypeStruct %large %large
        %large_pointer = OpTypePointer Function %large
        %null = OpConstantNull %large";
    // The loop swaps two arrays %a times.
    let body = "%variable = OpVariable %large_pointer Function %null
        %element = OpAccessChain %local_pointer %variable %c3
        OpStore %element %c5
        %loaded = OpLoad %large %variable
        OpStore %element %c6
        %edited = OpCompositeInsert %large %c7 %loaded 3
        OpBranch %header
        %header = OpLabel
        %x = OpPhi %large %loaded %entry %y %header
        %y = OpPhi %large %edited %entry %x %header
        %turn = OpPhi %int %c0 %entry %next %header
        %next = OpIAdd %int %turn %c1
        %goes_on = OpULessThan %bool %turn %a
        OpLoopMerge %done %header None
        OpBranchConditional %goes_on %header %done
        %done = OpLabel
        %takes_x = OpIEqual %bool %b %c0
        %chosen = OpSelect %large %takes_x %x %y
        %both = OpCompositeConstruct %pair %null %chosen
        %r = OpCompositeExtract %int %both 1 3
        OpStore %out %r
        OpReturn";
    let shader = translate(&module(declarations, body));
    assert!(size(&shader) < 300);
    assert_eq!([[0, 0], [0, 1], [1, 0], [1, 1]].map(|words| run(&shader, &words)[0]), [5, 7, 7, 5]);
}

#[test]
fn an_excerpt_holds_only_its_own_entry_point() {
    const COUNT: usize = 300;
    let part = |text: &str| each(COUNT, |n| text.replace('#', &n.to_string()));
    let text = [
        "OpCapability Shader\nOpMemoryModel Logical GLSL450\n".into(),
        part("OpEntryPoint GLCompute %main# \"main#\" %buffer#\n"),
        part("OpExecutionMode %main# LocalSize 1 1 1\n"),
        part("OpName %buffer# \"buffer#\"\n"),
        part("OpDecorate %buffer# Binding #\n"),
        "OpDecorate %size BuiltIn WorkgroupSize\nOpDecorate %block Block\nOpMemberDecorate %block 0 Offset 4
        %void = OpTypeVoid\n%procedure = OpTypeFunction %void\n%int = OpTypeInt 32 0\n%triple = OpTypeVector %int 3
        %block = OpTypeStruct %int\n%pointer = OpTypePointer StorageBuffer %block\n"
            .into(),
        part("%c# = OpConstant %int #\n%v# = OpConstantComposite %block %c#\n"),
        part("%buffer# = OpVariable %pointer StorageBuffer\n"),
        "%size = OpConstantComposite %triple %c1 %c2 %c3\n".into(),
        part(
            "%main# = OpFunction %void None %procedure\n%a# = OpLabel\n%r# = OpFunctionCall %void %callee#
            OpReturn\nOpFunctionEnd
            %callee# = OpFunction %void None %procedure\n%b# = OpLabel\nOpStore %buffer# %v#\nOpReturn\nOpFunctionEnd\n",
        )
        .replace("OpStore %buffer9 %v9", "OpStore %buffer9 %void"),
    ];
    let (words, capabilities) = (assemble("1.4", &text.concat()), capabilities_except(&[]));
    let index = tachylite::spirv::Index::new(&words).unwrap();
    for entry_point in ["main0", "main9", "main299", "absent"] {
        let (excerpt, options) =
            (index.excerpt(&words, entry_point), Options { entry_point, ..options(&capabilities) });
        let [part, whole] = [excerpt.translate(&options), translate_with(&words, &options)];
        assert_eq!(part.is_ok(), matches!(entry_point, "main0" | "main299"));
        assert_eq!(part.map(|shader| shader.to_string()), whole.map(|shader| shader.to_string()));
        assert!(excerpt.words().len() < 300 || entry_point == "absent");
    }
}

#[test]
fn clearing_zero_initialized_memory_emits_no_loop() {
    let declarations = "%hundred = OpConstant %int 100
        %row = OpTypeArray %int %hundred
        %tile = OpTypeArray %row %hundred
        %shared_pointer = OpTypePointer Workgroup %tile
        %own_pointer = OpTypePointer Function %tile
        %null = OpConstantNull %tile
        %shared = OpVariable %shared_pointer Workgroup";
    let body = "%own = OpVariable %own_pointer Function %null
        OpStore %shared %null
        %element = OpAccessChain %local_pointer %own %a %b
        OpStore %element %a
        OpReturn";
    let function = lower(&module(declarations, body)).functions.remove(0);
    assert!(function.values().all(|value| function[value].op != Op::Loop));
}

#[test]
fn a_constant_table_passed_by_value_needs_no_private_memory() {
    let entries = each(100, |n| format!("{n},"));
    let shader = lower(&glsl(&format!(
        "uint table[] = {{{entries}}};
        uint pick(uint copy[100], uint x) {{ return copy[x]; }}
        void main() {{ words[0] = pick(table, words[0]); }}"
    )));
    assert_eq!(shader.private_bytes, 0);
}

#[test]
fn a_loop_may_have_thousands_of_breaks() {
    let tests = each(8000, |n| format!("%b{n} = OpLabel\nOpBranchConditional %stop %done %b{}\n", n + 1));
    let body = format!(
        "%stop = OpIEqual %bool %a %b\nOpBranch %header
        %header = OpLabel\nOpLoopMerge %done %b8000 None\nOpBranch %b0
        {tests}%b8000 = OpLabel\nOpBranch %header\n%done = OpLabel\nOpStore %out %c7\nOpReturn"
    );
    assert_eq!(run(&translate(&module("", &body)), &[1, 1])[0], 7);
}
