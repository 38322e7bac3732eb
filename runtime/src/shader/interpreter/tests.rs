use super::*;
use tachylite::abi::{Buffer, PUSH_CONSTANT_BYTES, TABLE_COUNT};

/// Runs `text` with `words` as buffer 0, and `%lane` and `%at` (four times that) defined.
fn run<const N: usize>(header: &str, text: &str, mut words: [u32; N], cancel: u32) -> [u32; N] {
    let text = format!("{header}\n%lane: i32 = system [local_index]\n%at: i32 = shl %lane, 2\n{text}");
    let shader: Shader = text.parse().unwrap();
    tachylite::ir::verify(&shader, tachylite::ir::Level::Lowered).unwrap();
    let records = [Buffer { base: words.as_mut_ptr() as u64, size: 4 * N as u64 }, Buffer::default()];
    let header = Header {
        cancel: &raw const cancel as u64,
        host: 0,
        context: 0,
        zeros: 0,
        private_memory: 0,
        request: Default::default(),
        workgroup_id: [0; 3],
        workgroup_count: [1; 3],
        tables: std::array::from_fn::<_, TABLE_COUNT, _>(|table| crate::table_of(&records[usize::from(table != 0)..])),
        push_constants: [7; PUSH_CONSTANT_BYTES],
        page_cache: 0,
        images: 0,
    };
    // SAFETY: the addresses are those of the locals above.
    unsafe { run_workgroup(&shader, String::new, &header, &mut Scratch::default()) }.unwrap();
    words
}

#[test]
fn lanes_leave_a_loop_with_their_own_values() {
    let fibonacci = "block out
        loop again 0, 0, 1
            %count: i32 = phi
            %this: i32 = phi
            %next: i32 = phi
            %done: bool = ieq %count, %lane
            br out %done, %this
            %sum: i32 = iadd %this, %next
            %more: i32 = iadd %count, 1
            br again true, %more, %next, %sum
        end
        end
        %result: i32 = phi
        store_at [storage 4] 0, %at, %result
        return";
    assert_eq!(run("workgroup_size 7 1 1", fibonacci, [99; 8], 0), [0, 1, 1, 2, 3, 5, 8, 99]);
}

#[test]
fn subgroup_operations_see_only_active_lanes() {
    let text = "block out
            %skip: bool = ieq %lane, 1
            br out %skip
            %mask: i32 = ballot true
            %own: i32 = set_inactive %lane, 0xf
            %partner: i32 = shuffle_xor [1] %own
            %high: i32 = shl %mask, 4
            %both: i32 = or %high, %partner
            store_at [storage 4] 0, %at, %both
            br out true
        end
        return";
    let expected = [0xfdf, 0, 0xfd3, 0xfd2, 0xfd5, 0xfd4, 0xfd7, 0xfd6, 0x1f];
    assert_eq!(run("workgroup_size 3 3 1", text, [0; 9], 0), expected);
}

#[test]
fn each_word_is_bounded_on_its_own() {
    let text = "%straddling: i64 = load_at [storage 8] 0, 12
        store_at [storage 8] 0, 0, %straddling
        store_at [storage 8] 0, -4, 0x500000006:i64
        %null: i32 = load_at [storage 4] 77, 0
        store_at [storage 4] 0, 13, %null
        %pushed: i16 = load_at [push_constant 2] 0, 254
        store_at [storage 2] 0, 9, %pushed
        return";
    assert_eq!(run("", text, [1, 2, 3, 4], 0), [5, 0, 0x070703, 4]);
}

#[test]
fn atomics_go_in_lane_order_and_private_memory_is_not_shared() {
    let text = "%ticket: i32 = atomic_at [workgroup 4 add] 0, 4, 10, 0
        %misaligned: i32 = atomic_at [workgroup 4 add] 0, 2, 1, 0
        store_at [private 4] 0, 7, %ticket
        barrier
        %kept: i32 = load_at [private 4] 0, 4
        %sum: i32 = iadd %kept, %misaligned
        store_at [storage 4] 0, %at, %sum
        return";
    assert_eq!(run("workgroup_size 3 1 1\nworkgroup_bytes 8\nprivate_bytes 8", text, [9; 3], 0), [0, 10, 20]);
}

#[test]
fn cancelling_ends_an_endless_loop() {
    let text = "loop again\n%old: i32 = atomic_at [storage 4 add] 0, 0, 1, 0\nbr again true\nend";
    assert_eq!(run("", text, [0], 1), [1]);
}
