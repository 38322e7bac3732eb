#include "check.h"

TEST(workgroups_have_collectives) {
    CHECK(work_group_reduce_add(id) == 190 && work_group_reduce_add(0.5 * id) == 95);
    CHECK(work_group_reduce_min(3 - id) == -16 && work_group_reduce_min((uint)(3 - id)) == 0);
    CHECK(work_group_reduce_max(3L - id) == 3 && work_group_reduce_max((ulong)(3 - id)) == ULONG_MAX);
    CHECK(work_group_reduce_min(id - 0.5f) == -0.5f && work_group_reduce_max((half)id) == 19);
    CHECK(work_group_scan_inclusive_add(id) == id * (id + 1) / 2);
    CHECK(work_group_scan_exclusive_add((float)id) == id * (id - 1) / 2);
    CHECK(work_group_scan_exclusive_max(id % 11) == (id == 0 ? INT_MIN : min(id - 1, 10)));
    CHECK(work_group_scan_inclusive_min(-id) == -id);
    CHECK(work_group_all(id < ITEMS) && !work_group_all(id != 17));
    CHECK(work_group_any(id == 17) && !work_group_any(id < 0));
    for (int source = zero; source < ITEMS; source += 9) CHECK(work_group_broadcast(id * 3L, source) == 3 * source);
    CHECK(work_group_broadcast(id, 5, 0, 0) == 5);
}

TEST(subgroups_have_collectives) {
    int most = get_max_sub_group_size(), lane = get_sub_group_local_id(), first = id - lane;
    int size = min(most, ITEMS - first);
    CHECK(lane == id % most && get_sub_group_id() == id / most && get_sub_group_size() == size);
    CHECK(get_num_sub_groups() == (ITEMS + most - 1) / most && get_enqueued_num_sub_groups() == get_num_sub_groups());
    CHECK(sub_group_reduce_add(1) == size && sub_group_reduce_max((float)id) == first + size - 1);
    CHECK(sub_group_scan_inclusive_add(2L) == 2 * lane + 2 && sub_group_scan_exclusive_add(1.0) == lane);
    CHECK(sub_group_broadcast(id, 3) == first + 3);
    CHECK(sub_group_any(lane == 2) && !sub_group_all(lane == 2));
    scratch[id] = id;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(scratch[id ^ 1] == (id ^ 1));
}

TEST(copies_are_asynchronous) {
    for (int at = id; at < 150; at += ITEMS) memory[at] = at + 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    event_t events[2] = {
        async_work_group_copy(scratch, memory, 45, 0),
        async_work_group_strided_copy(scratch + 50, memory, 50, 3, 0),
    };
    wait_group_events(2, events);
    CHECK(scratch[44 - id] == 45 - id && scratch[45] == 0 && scratch[99 - id] == 3 * (49 - id) + 1);

    event_t event = async_work_group_strided_copy((global int2 *)(memory + 200), (local int2 *)scratch, ITEMS, 2, 0);
    event = async_work_group_copy((global char *)(memory + 400), (local char *)scratch, 5, event);
    wait_group_events(1, &event);
    CHECK_ALL(vload4(50 + id, memory), int4, 2 * id + 1, 2 * id + 2, 0, 0);
    CHECK(memory[401] == 2 && memory[402] == 0);
}

TEST(barriers_follow_loops_that_items_leave_apart) {
    int steps = 0;
    while (true) {
        if (steps * steps >= id) break;
        if (steps++ > 100 + zero) return;
    }
    scratch[id] = steps;
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(scratch[ITEMS - 1 - id] == (int)ceil(sqrt((float)(ITEMS - 1 - id))));
    CHECK(sub_group_reduce_add(1) == get_sub_group_size());
}

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define ATOMICS(space, words) \
    atomic_add(words, id); atomic_sub(words + 1, 2); atomic_inc(words + 2); atomic_dec(words + 3); \
    atomic_min(words + 4, 5 - id); atomic_max((space uint *)words + 5, (uint)(5 - id)); \
    atomic_or(words + 6, 1 << id); atomic_xor(words + 7, id + 1); atom_add((space long *)(words + 8), 1L << 31); \
    atomic_add(words + 11, atomic_cmpxchg(words + 10, 0, 1 + id) == 0); \
    atomic_add(words + 13, !atomic_flag_test_and_set((space atomic_flag *)words + 12)); \
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); \
    CHECK_ALL(vload8(0, words), int8, 190, -40, 20, -20, -14, -1, 0xfffff, 20); \
    CHECK(words[9] == 10 && words[11] == 1 && words[13] == 1); \
    space atomic_int *own = (space atomic_int *)words + 32 + id; \
    int expected = 1; \
    atomic_store(own, 6); \
    CHECK(!atomic_compare_exchange_strong(own, &expected, 7) && expected == 6); \
    CHECK(atomic_compare_exchange_weak(own, &expected, 7) && atomic_fetch_and(own, 5) == 7 && atomic_load(own) == 5); \
    CHECK(atomic_xchg((space float *)own, 1.5f) == as_float(5) && words[32 + id] == as_int(1.5f)); \
    atomic_flag_clear((space atomic_flag *)own); \
    mem_fence(CLK_GLOBAL_MEM_FENCE); \
    CHECK(words[32 + id] == 0);

TEST(global_memory_has_atomics) { ATOMICS(global, memory) }
TEST(local_memory_has_atomics) { ATOMICS(local, scratch) }
