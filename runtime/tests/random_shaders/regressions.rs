//! Miscompilations that random shaders have found, reduced and with their right results written out.

use crate::harness::{Config, TestCase, native_configs};

/// Runs `body` in eight invocations, with `%lane`, `%input` and `%own`, the invocation's word of the output.
fn check(body: &str, input: &[u8], expected: [u32; 8]) {
    let text = format!(
        "workgroup_size 8 1 1
        %lane: i32 = system [local_index]
        %first: resource = resource_index [0 0] 0
        %input: *storage = load_descriptor %first
        %second: resource = resource_index [0 1] 0
        %output: *storage = load_descriptor %second
        %own: *storage = deref_element [4] %output, %lane
        {body}
        return"
    );
    let case = TestCase { shader: text.parse().unwrap(), workgroups: [1; 3], buffers: vec![input.into(), vec![0; 32]] };
    for config in native_configs().chain([Config::ORACLE]) {
        assert_eq!(case.run(config)[1], expected.map(u32::to_le_bytes).concat(), "{config:?}");
    }
}

#[test]
fn overlapping_lanes_are_bounded_one_by_one() {
    let body = "%pointer: *storage = deref_element [1] %input, %lane
        %word: i32 = load [storage 4] %pointer
        store [storage 4] %own, %word";
    check(body, &[1, 2, 3, 4, 5], [0x0403_0201, 0x0504_0302, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn a_loop_need_not_repeat() {
    let body = "%square: i32 = imul %lane, %lane
        block out
            loop once
                store [storage 4] %own, %square
                br out true
            end
        end
        %again: i32 = atomic [storage 4 add] %own, %square, 0";
    check(body, &[], [0, 2, 8, 18, 32, 50, 72, 98]);
}

#[test]
fn a_small_table_may_end_early() {
    let body = "%table: *uniform = load_descriptor %first
        %scrambled: i32 = imul %lane, 5
        %index: i32 = and %scrambled, 15
        %pointer: *uniform = deref_element [4] %table, %index
        %word: i32 = load [uniform 4] %pointer
        store [storage 4] %own, %word";
    let table = Vec::from_iter((100..110u32).flat_map(u32::to_le_bytes));
    check(body, &table, [100, 105, 0, 0, 104, 109, 0, 103]);
    check(body, &[], [0; 8]);
}

#[test]
fn a_table_that_needs_no_check_starts_in_the_right_place() {
    let body = "var $0 push_constant 256 offset=0
        %constants: *push_constant = deref_var [$0]
        %square: i32 = imul %lane, %lane
        %bit: i32 = and %square, 1
        %zero: i32 = ushr %bit, 3
        %element: *push_constant = deref_element [4] %constants, %zero
        %pointer: *push_constant = deref_member [8] %element
        %word: i32 = load [push_constant 4] %pointer
        store [storage 4] %own, %word";
    check(body, &Vec::from_iter((100..110u32).flat_map(u32::to_le_bytes)), [102; 8]);
}

#[test]
fn lanes_that_share_an_atomic_word_see_it_in_turn() {
    let body = "%word: *storage = deref_element [4] %input, 0
        %is_idle: bool = ieq %lane, 2
        block out
            br out %is_idle
            %sum: i32 = atomic [storage 4 add] %word, %lane, 0
            %step: i32 = imul %lane, -20
            %least: i32 = atomic [storage 4 smin] %word, %step, 0
            %both: i32 = iadd %sum, %least
            store [storage 4] %own, %both
            br out true
        end";
    let [sums, minima] = [[100, 100, 0, 101, 104, 108, 113, 119], [126, 0, 0, -20, -60, -80, -100, -120]];
    check(body, &100u32.to_le_bytes(), std::array::from_fn(|lane| i32::cast_unsigned(sums[lane] + minima[lane])));
    check(body, &[], [0; 8]);
}

#[test]
fn the_highest_active_lane_wins_a_scatter() {
    let body = "%square: i32 = imul %lane, %lane
        %index: i32 = and %square, 7
        %pointer: *storage = deref_element [4] %output, %index
        %is_idle: bool = ult 5, %lane
        block out
            br out %is_idle
            store [storage 4] %pointer, %lane
            br out true
        end";
    check(body, &[], [4, 5, 0, 0, 2, 0, 0, 0]);
}

#[test]
fn a_store_that_needs_no_bounds_check_still_leaves_idle_lanes_out() {
    let first = tachylite_runtime::Dispatcher::plain_layout(1).bindings[0].first;
    let text = format!(
        "workgroup_size 8 1 1
        %lane: i32 = system [local_index]
        %at: i32 = imul %lane, 20
        %is_idle: bool = ult 2, %lane
        block out
            br out %is_idle
            store_at [storage 4 bounded] {first}, %at, 7
            br out true
        end
        return"
    );
    let expected = Vec::from_iter((0..40).flat_map(|word| [if word % 5 == 0 && word < 15 { 7 } else { 0 }, 0, 0, 0]));
    let case = TestCase { shader: text.parse().unwrap(), workgroups: [1; 3], buffers: vec![vec![0; 160]] };
    for config in native_configs() {
        assert_eq!(case.run_lowered(&case.shader, config)[0], expected, "{config:?}");
    }
}

#[test]
fn an_idle_lane_below_a_buffer_does_not_move_the_others_stores() {
    let body = "%limit: i32 = load [storage 4] %input
        %previous: i32 = isub %lane, 1
        %index: i32 = smin %previous, %limit
        %is_idle: bool = slt %index, 0
        block out
            br out %is_idle
            %low: *storage = deref_element [4] %output, %index
            %high: *storage = deref_element [2] %low, 1
            %half: i16 = uconvert %lane
            store [storage 2] %low, %half
            store [storage 2] %high, %half
            br out true
        end";
    check(body, &100u32.to_le_bytes(), [1, 2, 3, 4, 5, 6, 7, 0].map(|half| half * 0x1_0001));
}

#[test]
fn a_histogram_counts_full_and_partial_waves() {
    let text = "workgroup_size 64 1 1
        var $0 workgroup 32
        %lane: i32 = system [local_index]
        %bins: *workgroup = deref_var [$0]
        %square: i32 = imul %lane, %lane
        %index: i32 = urem %square, 11
        %bin: *workgroup = deref_element [4] %bins, %index
        %low: i32 = and %square, 7
        %other: *workgroup = deref_element [4] %bins, %low
        %old: i32 = atomic [workgroup 4 add] %bin, 1, 0
        %older: i32 = atomic [workgroup 4 add] %other, %lane, 0
        barrier
        %own: *workgroup = deref_element [4] %bins, %lane
        %count: i32 = load [workgroup 4] %own
        %first: resource = resource_index [0 0] 0
        %output: *storage = load_descriptor %first
        %result: *storage = deref_element [4] %output, %lane
        store [storage 4] %result, %count
        return";
    // Bin 9 is out of bounds, which takes some lanes out of the first addition.
    let mut expected = [0u32; 11];
    for lane in 0..64 {
        expected[lane * lane % 11] += 1;
        expected[lane * lane % 8] += lane as u32;
    }
    let expected = Vec::from_iter(expected[..8].iter().flat_map(|count| count.to_le_bytes()));
    let case = TestCase { shader: text.parse().unwrap(), workgroups: [1; 3], buffers: vec![vec![0; 32]] };
    for config in native_configs().chain([Config::ORACLE]) {
        assert_eq!(case.run(config)[0], expected, "{config:?}");
    }
}

#[test]
fn a_long_shift_register_varies_throughout() {
    const LEN: usize = 40;
    let each = |text: fn(usize) -> String| (1..LEN).map(text).collect::<String>();
    let body = format!(
        "block out
            loop again 0, 0{}
                %turn: i32 = phi
                %r0: i32 = phi
                {}
                %is_over: bool = ieq %turn, {LEN}
                br out %is_over, %r0
                %next: i32 = iadd %turn, 1
                br again true, %next{}, %lane
            end
        end
        %result: i32 = phi
        store [storage 4] %own, %result",
        each(|_| ", 0".into()),
        each(|at| format!("%r{at}: i32 = phi\n")),
        each(|at| format!(", %r{at}")),
    );
    check(&body, &[], [0, 1, 2, 3, 4, 5, 6, 7]);
}
