//! Tests the combinations of operations that a back end may select as one instruction, which random shaders seldom hit,
//! and code and frames too large for the short forms of branches and offsets.

use crate::harness::{Config, TestCase, native_configs};
use crate::random::Random;
use tachylite::ir::Type;

const INVOCATIONS: usize = 256;

/// Each computes the `i32` or `f32` `%r`. It has the words `%a`, `%b` and `%c`, the same bits as the singles `%x`, `%y`
/// and `%z`, the low halves of the first two as `%g` and `%h`, and the uniform singles `%u` and `%v`.
const IDIOMS: &[&str] = &[
    "%p: i32 = imul %a, %b; %r: i32 = iadd %c, %p",
    "%p: i32 = imul %a, %b; %r: i32 = isub %c, %p",
    "%p: i32 = ushr %a, 7; %r: i32 = iadd %p, %c",
    "%p: i32 = sshr %a, 31; %r: i32 = iadd %c, %p",
    "%p: i32 = shl %a, 3; %r: i32 = isub %c, %p",
    "%p: i32 = shl %a, 9; %q: i32 = ushr %a, 23; %r: i32 = or %p, %q",
    "%p: i32 = shl %a, 9; %q: i32 = ushr %b, 22; %r: i32 = or %p, %q",
    "%p: i32 = shl %a, 8; %q: i32 = and %b, 255; %r: i32 = or %q, %p",
    "%p: i32 = shl %a, 8; %q: i32 = and %b, 93; %r: i32 = or %q, %p",
    "%p: i32 = shl %a, 8; %q: i32 = and %b, 511; %r: i32 = or %q, %p",
    "%p: i32 = shl %a, 16; %q: i32 = pack_half %y; %r: i32 = or %q, %p",
    "%p: i32 = not %a; %r: i32 = or %b, %p",
    "%p: i32 = not %a; %q: i32 = and %p, %b; %s: i32 = and %a, %c; %r: i32 = xor %q, %s",
    "%p: i32 = and %a, %b; %q: bool = ieq %p, 0; %r: i32 = select %q, %c, 5",
    "%q: bool = ult %a, %b; %p: i32 = select %q, 1, 0; %r: i32 = iadd %c, %p",
    "%p: i32 = ushr %a, 16; %r: i32 = and %p, 255",
    "%p: i32 = sdot4 %a, %b; %r: i32 = iadd %c, %p",
    "%p: i32 = udot4 %a, %b; %r: i32 = iadd %p, %c",
    "%p: i32 = sudot4 %a, %b; %r: i32 = iadd %c, %p",
    "%p: f32 = fsub %x, %y; %r: f32 = fabs %p",
    "%p: f32 = fneg %x; %r: f32 = ffnma %p, %y, %z",
    "%p: f32 = fneg %y; %r: f32 = ffms %u, %p, 1.5",
    "%p: f32 = fmul %u, %x; %q: f32 = ffma %y, %v, %p; %r: f32 = ffnma %q, 0.3, %z",
    "%p: f32 = fmul %x, %y; %q: f32 = fmax %p, 0.0; %r: f32 = fmin %q, 1.0",
    "%p: f32 = fmul %x, %y; %r: f32 = fmin %p, 0.0",
    "%p: f32 = fmul %x, %y; %r: f32 = fmax %p, -0.0",
    "%p: f32 = fmul %x, %y; %r: f32 = fmin 0.0, %p",
    "%p: f32 = fmul %x, %y; %r: f32 = fmax 0.0, %p",
    "%p: f32 = fmul %x, %y; %q: f32 = fneg %p; %r: f32 = fmax 2.0, %q",
    "%p: f32 = fmax %x, 0.0; %q: f32 = fmin %p, 1.0; %s: f32 = fmul %q, 255.0; %t: f32 = round_even %s; %r: i32 = ftos %t",
    "%p: f32 = fmin %x, 2147483648.0; %r: i32 = ftos %p",
    "%p: f32 = fmin 8.0, %x; %r: i32 = ftos %p",
    "%p: f32 = fmin %x, 8.0; %q: f32 = fmul %p, -2.0; %r: i32 = ftos %q",
    "%p: f32 = floor %x; %r: i32 = ftos %p",
    "%p: f32 = ceil %x; %r: i32 = ftos %p",
    "%p: i32 = ushr %a, 16; %r: f32 = unpack_half %p",
    "%p: f16 = fconvert %x; %r: f32 = fconvert %p",
    "%p: f16 = fmul %g, %h; %q: f16 = fsub %p, 0.75; %s: f16 = fadd %q, %g; %r: f32 = fconvert %s",
    "%p: f32 = fconvert %g; %q: f32 = fmul %p, 0.1; %r: i32 = pack_half %q",
    "%p: f32 = fconvert %g; %q: bool = flt %p, 1.0001; %r: i32 = select %q, %a, %b",
];

/// A shader that runs `body`, in which `%own` is the invocation's word of the output.
fn case(declarations: &str, body: &str, uniform: bool, random: &mut Random) -> TestCase {
    let index = if uniform { "%group" } else { "%global" };
    let text = format!(
        "workgroup_size 32 1 1
        {declarations}
        %lane: i32 = system [local_index]; %group: i32 = system [workgroup_id_x]
        %first: i32 = imul %group, 32; %global: i32 = iadd %first, %lane
        %in: resource = resource_index [0 0] 0; %input: *storage = load_descriptor %in
        %out: resource = resource_index [0 1] 0; %output: *storage = load_descriptor %out
        %own: *storage = deref_element [4] %output, %global
        %at_a: *storage = deref_element [12] %input, {index}; %a: i32 = load [storage 4] %at_a
        %at_b: *storage = deref_member [4] %at_a; %b: i32 = load [storage 4] %at_b
        %at_c: *storage = deref_member [8] %at_a; %c: i32 = load [storage 4] %at_c
        %at_u: *storage = deref_element [8] %input, %group; %u: f32 = load [storage 4] %at_u
        %at_v: *storage = deref_member [4] %at_u; %v: f32 = load [storage 4] %at_v
        %x: f32 = bitcast %a; %y: f32 = bitcast %b; %z: f32 = bitcast %c
        %low_a: i16 = uconvert %a; %low_b: i16 = uconvert %b; %g: f16 = bitcast %low_a; %h: f16 = bitcast %low_b
        {body}
        store [storage 4] %own, %r
        return"
    );
    let shader = text.replace(';', "\n").parse().unwrap_or_else(|error| panic!("{body}: {error}"));
    let mut word = || {
        let ty = random.pick(&[Type::F32, Type::F32, Type::I32, Type::F16]);
        (random.number(ty) as u32).to_le_bytes()
    };
    let buffers = vec![(0..3 * INVOCATIONS).flat_map(|_| word()).collect(), vec![0; 4 * INVOCATIONS]];
    TestCase { shader, workgroups: [INVOCATIONS as u32 / 32, 1, 1], buffers }
}

fn check(name: &str, case: &TestCase, is_wanted: impl Fn(&Config) -> bool) {
    let expected = case.run(Config::ORACLE);
    for config in native_configs().filter(is_wanted) {
        assert_eq!(case.mismatch(config, &expected), None, "{name}, {config:?}");
    }
}

#[test]
fn operations_that_merge_into_one_instruction_keep_their_bits() {
    let mut random = Random(0);
    for (idiom, uniform) in IDIOMS.iter().flat_map(|idiom| [(idiom, false), (idiom, true)]) {
        let case = case("", idiom, uniform, &mut random);
        check(idiom, &case, |config| config.wave_lanes == Some(16) && !config.force_spills);
    }
}

/// The loop has more than the 1 MiB that a conditional branch of Arm spans. Its bounds checks fail,
/// and their slow paths are farther still.
#[test]
fn branches_spills_and_constants_may_be_far_away() {
    const STEPS: usize = 9000;
    let step = |step: usize| {
        let (next, constant) = (step + 1, (step as u32).wrapping_mul(0x9e37_79b9));
        format!("%t{step}: i32 = umulhi %s{step}, {constant}; %s{next}: i32 = xor %t{step}, %word\n")
    };
    let body = format!(
        "%big: *workgroup = deref_var [$0]; %end: *workgroup = deref_member [900004] %big
        %cell: *workgroup = deref_element [4] %end, %lane; store [workgroup 4] %cell, %b
        block done
            loop again %a, 0
                %s0: i32 = phi; %count: i32 = phi
                %past: *storage = deref_element [16] %input, %global; %word: i32 = load [storage 4] %past
                {}
                %next: i32 = iadd %count, 1; %is_last: bool = ult %group, %next
                br done %is_last, %s{STEPS}
                br again true, %s{STEPS}, %next
            end
        end
        %sum: i32 = phi; %kept: i32 = load [workgroup 4] %cell; %r: i32 = iadd %sum, %kept",
        (0..STEPS).map(step).collect::<String>()
    );
    let case = TestCase { workgroups: [2, 1, 1], ..case("var $0 workgroup 1000000", &body, false, &mut Random(1)) };
    let case = TestCase { buffers: vec![case.buffers[0][..600].into(), case.buffers[1].clone()], ..case };
    check("a long loop", &case, |config| config.wave_lanes == Some(32) && config.force_spills);
}
