//! Tests of structured control flow and of functions.

use crate::interpreter::run;
use crate::tools::{assert_refused, glsl, module, optimized, translate};
use tachylite::ir::{Op, Shader};

/// A shader with nested loops, a switch that falls through, `break`, `continue` and early returns.
pub const NESTED_CONTROL_FLOW: &str = "
    uint find(uint limit, inout uint steps) {
        for (uint i = 0; i < 9; i++) {
            if (i == 2) continue;
            steps++;
            if (i * i > limit) return i;
        }
        return 100;
    }
    void main() {
        uint n = words[0], sum = 0, steps = 0;
        do {
            switch (n % 7) {
                case 0: sum += 1;
                default: sum *= 3;
                case 1: case 2: sum += find(n, steps); break;
                case 3: if (sum > 20) break; sum += 5; continue;
                case 4: if (sum % 2 == 0 && n > 30) { words[1] = sum; return; }
            }
            sum ^= n;
        } while (n-- > 0 && sum < 5000);
        words[0] = sum + steps;
    }";

/// What [`NESTED_CONTROL_FLOW`] computes.
fn nested_control_flow(start: u32) -> [u32; 2] {
    let (mut sum, mut steps) = (0, 0);
    for n in (0..=start).rev() {
        let mut find = || (0..9).filter(|&i| i != 2).inspect(|_| steps += 1).find(|i| i * i > n).unwrap_or(100);
        sum = match n % 7 {
            0 => ((sum + 1) * 3 + find()) ^ n,
            1 | 2 => (sum + find()) ^ n,
            3 if sum <= 20 => sum + 5,
            4 if sum % 2 == 0 && n > 30 => return [start, sum],
            3 | 4 => sum ^ n,
            _ => (sum * 3 + find()) ^ n,
        };
        if sum >= 5000 {
            break;
        }
    }
    [sum + steps, 0]
}

fn results<const N: usize>(shader: &Shader, inputs: [[u32; 2]; N]) -> [u32; N] {
    inputs.map(|words| run(shader, &words)[0])
}

#[test]
fn loops_switches_and_returns() {
    let plain = glsl(NESTED_CONTROL_FLOW);
    for shader in [translate(&optimized(&plain)), translate(&plain)] {
        (0..80).for_each(|n| assert_eq!(run(&shader, &[n, 0]), nested_control_flow(n), "{n}"));
    }
}

#[test]
fn phis_are_a_parallel_copy_and_outlive_their_loop() {
    let body = "OpBranch %loop
        %loop = OpLabel
        %x = OpPhi %int %c1 %entry %y %loop
        %y = OpPhi %int %c2 %entry %x %loop
        %i = OpPhi %int %c0 %entry %next %loop
        %next = OpIAdd %int %i %c1
        %again = OpULessThan %bool %i %a
        OpLoopMerge %done %loop None
        OpBranchConditional %again %loop %done
        %done = OpLabel
        OpStore %out %x
        OpReturn";
    assert_eq!(results(&translate(&module("", body)), [[0, 0], [1, 0], [2, 0]]), [1, 2, 1]);
}

#[test]
fn branches_may_join_before_the_merge_block_and_come_in_any_order() {
    let body = "%first = OpULessThan %bool %a %b
        OpSelectionMerge %merge None
        OpBranchConditional %first %then %else
        %merge = OpLabel
        %r = OpPhi %int %c7 %then %sum %both
        OpStore %out %r
        OpReturn
        %both = OpLabel
        %x = OpPhi %int %c1 %then %c2 %else
        %sum = OpIAdd %int %x %b
        OpBranch %merge
        %else = OpLabel
        OpBranch %both
        %then = OpLabel
        %leave = OpIEqual %bool %a %c0
        OpBranchConditional %leave %merge %both";
    assert_eq!(results(&translate(&module("", body)), [[0, 10], [1, 10], [20, 10]]), [7, 11, 12]);
}

#[test]
fn a_pointer_to_a_local_outlives_its_loop() {
    let declarations = "%locals = OpTypeArray %int %c4
        %locals_pointer = OpTypePointer Function %locals
        %table = OpConstantComposite %locals %c4 %c5 %c6 %c7";
    let body = "%v = OpVariable %locals_pointer Function %table
        OpBranch %loop
        %loop = OpLabel
        %i = OpPhi %int %c0 %entry %next %continue
        %element = OpAccessChain %local_pointer %v %i
        %again = OpULessThan %bool %i %a
        OpLoopMerge %done %continue None
        OpBranchConditional %again %continue %done
        %continue = OpLabel
        %next = OpIAdd %int %i %c1
        OpBranch %loop
        %done = OpLabel
        OpCopyMemory %out %element
        OpReturn";
    assert_eq!(results(&translate(&module(declarations, body)), [[0, 0], [3, 0]]), [4, 7]);
}

#[test]
fn a_wide_switch_with_an_unreachable_merge_block() {
    let body = "%low = OpUConvert %long %a
        %wide = OpShiftLeftLogical %long %low %b
        OpSelectionMerge %merge None
        OpSwitch %wide %default 0x100000000 %case 1 %default
        %case = OpLabel
        OpStore %out %c5
        OpReturn
        %default = OpLabel
        OpStore %out %c6
        OpReturn
        %merge = OpLabel
        OpUnreachable";
    assert_eq!(results(&translate(&module("%long = OpTypeInt 64 0", body)), [[2, 31], [1, 0], [0, 0]]), [5, 6, 6]);
}

/// Lanes reconverge at the end of a construct, so where a subgroup operation is nested decides which lanes take part.
#[test]
fn code_before_a_break_stays_in_its_loop_and_code_after_the_loop_does_not() {
    let shader = translate(&glsl(
        "void main() {
            while (true) if (words[0]-- == 0) { words[1] = subgroupBallot(true).x; break; }
            words[2] = subgroupBallot(true).x;
        }",
    ));
    let entry = shader.entry();
    let all = |op| entry.values().filter(move |&value| entry[value].op == op);
    let the_loop = all(Op::Loop).next().unwrap();
    let inside: Vec<_> = all(Op::Ballot).map(|ballot| entry.body(the_loop).any(|value| value == ballot)).collect();
    assert_eq!(inside, [true, false]);
}

#[test]
fn only_functions_that_can_be_called_are_translated() {
    let shader = translate(&glsl(
        "layout(constant_id = 0) const bool sampled = false;
        layout(binding = 1) uniform sampler2D picture;
        uint fetch() { return uint(texelFetch(picture, ivec2(0), 0).x); }
        uint inner() { return 2; }
        uint outer() { return inner() + 1; }
        void main() { if (sampled) words[0] = fetch(); else words[0] = inner() * outer(); }",
    ));
    assert_eq!(shader.functions.len(), 3);
    assert_eq!(run(&shader, &[0]), [6]);
}

#[test]
fn recursion_and_unstructured_loops_are_refused() {
    assert_refused(&module("", "%r = OpFunctionCall %void %main\nOpReturn"), "the function is recursive");
    assert_refused(&module("", "OpBranch %loop\n%loop = OpLabel\nOpBranch %loop"), "is not structured");
}
