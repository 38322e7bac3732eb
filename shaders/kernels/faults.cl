// What checked mode says of a line, when eight work-items run, is in its comment.

int get(int *anywhere, int at) {
    return anywhere[at]; // out-of-range read of workgroup variable "faults.cells": work-item (7, 0, 0) reads index 8, which is 4 bytes at offset 32 of 32
}

kernel void faults(global int *numbers, local int *scratch) {
    local int cells[8];
    int id = get_global_id(0), own[4] = {1, 2, 3, 4};
    cells[id] = scratch[id]; // uninitialised read of workgroup variable "scratch": work-item (0, 0, 0) reads 4 bytes at offset 0 of 32, which nothing has written
    int sum = cells[7 - id]; // race on workgroup variable "faults.cells": work-item (0, 0, 0) reads 4 bytes at offset 28 of 32, with no barrier since the write by work-item (7, 0, 0)
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += work_group_reduce_add(id) + get(cells, id + 1) + get(numbers, id);
    sum += own[id]; // out-of-range read of variable "own": work-item (4, 0, 0) reads index 4, which is 4 bytes at offset 16 of 16
    numbers[id - 1] = sum; // out-of-range write of "numbers" (argument 1): work-item (0, 0, 0) writes index -1, which is 4 bytes at offset -4 of 32
    vstore4((int4)0, id / 3, numbers); // out-of-range write of "numbers" (argument 1): work-item (6, 0, 0) writes index 2, which is 16 bytes at offset 32 of 32
    atomic_inc((global int *)(size_t)(4 * id)); // update at a stray address: work-item (0, 0, 0) updates address 0x0, which is in no allocation
    if (id < 3) barrier(CLK_LOCAL_MEM_FENCE); // barrier that not all invocations reach: work-item (3, 0, 0) is elsewhere while 3 of 8 wait
}
