#include "check.h"

constant short before[3] = {1, 1, 1}, table[5] = {2, 3, 5, 7, 11}, after[30] = {1, 1, 1, 1, 1, 1};
global int counter = 40, other = 41;

TEST(stray_pointers_read_zero_and_write_nothing) {
    local int first[ITEMS], second[ITEMS];
    int own[4] = {1, 2, 3, 4}, neighbour[4] = {5, 6, 7, 8};
    first[id] = second[id] = memory[id] = 9;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    int *strays[] = {NULL, (int *)(uintptr_t)-64, memory + 100000, memory - 100, (int *)(uintptr_t)(12345 + zero)};
    *strays[id % 5] = 1;
    CHECK(*strays[id % 5] == 0);
    first[ITEMS + id] = second[-1 - id] = own[4 + id] = neighbour[-1 - id] = memory[-1 - id] = memory[1024 + id] = 1;
    CHECK(!(first[ITEMS + id] | second[-1 - id] | own[4 + id] | memory[1024 + id] | table[5 + id] | (&counter)[1 + id]));
    CHECK(atomic_add(memory + 1024 + id, 1) == 0);
    if (sizeof(size_t) == 8) {
        // These would wrap round to the start in 32 bits.
        memory[(1 << 30) + id] = memory[(1L << 40) + id] = (memory + (1 << 29))[(1 << 29) + id] = 1;
        CHECK(!(memory[(1 << 30) + id] | memory[-(1L << 32) + id] | memory[(uint)(1 << 31) + id]));
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    CHECK(first[id] == 9 && second[id] == 9 && memory[id] == 9 && own[id % 4] + 4 == neighbour[id % 4]);
}
