#include "check.h"

typedef struct { char tag; float3 place; short parts[3]; long total; } Padded;
typedef struct __attribute__((packed)) { char tag; int count; double mean; short last; } Packed;

TEST(structs_are_laid_out_as_in_c) {
    global Padded *padded = (global Padded *)memory + id;
    *padded = (Padded){id, (float3)(1, 2, id), {4, 5, 6}, -2};
    CHECK(memory[12 * id + 6] == as_int((float)id) && memory[12 * id + 8] == 0x50004 && memory[12 * id + 11] == -1);

    global Packed *packed = (global Packed *)(memory + 512) + id;
    packed->count = 0x04030201 + id;
    packed->last = 0x0605;
    global uchar *bytes = (global uchar *)(memory + 512) + 15 * id;
    CHECK(bytes[1] == 1 + id && bytes[4] == 4 && bytes[13] == 5 && bytes[14] == 6);

    Packed own[3] = {0};
    own[id % 3] = *packed;
    own[id % 3].mean = 0.1 * id;
    own[id % 3].count += 0x100;
    CHECK(own[id % 3].count == 0x04030301 + id && own[id % 3].mean == 0.1 * id && own[id % 3].last == 0x0605);
    CHECK(((uchar *)own)[15 * (id % 3) + 2] == 3 && own[(id + 1) % 3].count == 0);
}

Padded grown(Padded copy, int by) {
    copy.parts[by % 3] += by;
    copy.place.y += by;
    return copy;
}

TEST(structs_are_passed_by_value) {
    Padded before = {1, (float3)(1, 2, 3), {10, 20, 30}, 1L << 40}, after = grown(before, id);
    CHECK(before.parts[id % 3] == 10 * (id % 3 + 1) && before.place.y == 2);
    CHECK(after.parts[id % 3] == 10 * (id % 3 + 1) + id && after.place.y == 2 + id && after.total == 1L << 40);
}

TEST(private_memory_has_bytes) {
    union { double real; ulong bits; uint words[2]; uchar bytes[8]; half halves[4]; } pun;
    pun.real = 1.0 + zero;
    CHECK(pun.bits == 0x3ff0000000000000 && pun.words[1] == 0x3ff00000 && pun.bytes[6] == 0xf0);
    pun.bytes[1] = id;
    pun.halves[1] = 1.0h;
    CHECK(pun.words[0] == 0x3c000000 + (id << 8));

    char text[7] = "abcdef";
    text[id % 6] -= 32;
    for (int at = 0; at < 7 + zero; at++) CHECK(text[at] == (at == 6 ? 0 : at == id % 6 ? 'A' + at : 'a' + at));
    bool flag = id & 1;
    CHECK(flag == id % 2);
}

TEST(copies_have_any_size) {
    uchar source[24], target[24] = {0};
    for (int at = 0; at < 24; at++) source[at] = at + 1;
    __builtin_memcpy(target + 1, source + 2, id);
    for (int at = 0; at < 24; at++) CHECK(target[at] == (at >= 1 && at <= id ? at + 2 : 0));

    int words[6] = {1, 2, 3, 4, 5, -1}, partial[6] = {0};
    __builtin_memcpy(partial, words, 21 + zero);
    CHECK(partial[4] == 5 && partial[5] == 0xff);

    typedef struct { int items[1500]; } Large;
    Large large = {0}, copy;
    large.items[1499 - id] = 7;
    copy = large;
    CHECK(copy.items[1499 - id] == 7 && copy.items[id] == 0);
}

TEST(vectors_are_long) {
    int16 wide = (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) * id;
    CHECK_ALL(wide.odd - wide.even, int8, id);
    CHECK(wide[id % 16] == id % 16 * id);
    ((global int16 *)memory)[id] = wide;
    CHECK(memory[16 * id + 15] == 15 * id);
    CHECK(as_ulong2(convert_uchar16(wide)).y >> 56 == (uchar)(15 * id));
    double8 reals = convert_double8(wide.hi) / 2;
    CHECK(reals.s7 == 7.5 * id);
}

TEST(vectors_are_loaded_and_stored) {
    vstore3((int3)(1, 2, id), id, memory + 1);
    CHECK(memory[3 * id + 1] == 1 && memory[3 * id + 3] == id);
    CHECK_ALL(vload3(id, memory + 1), int3, 1, 2, id);
    uchar own[35];
    vstore16((uchar16)(id) + (uchar16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), id & 1, own + 3);
    CHECK_ALL(vload2(8 * (id & 1) + 1, own + 3), uchar2, id + 2, id + 3);
    vstore2((long2)(id, -1), id, (local long *)scratch);
    CHECK_ALL(vload4(id, scratch), int4, id, 0, -1, -1);
    prefetch(memory, 4);
}

TEST(halves_are_loaded_and_stored) {
    global half *halves = (global half *)memory + 32 * id;
    global ushort *bits = (global ushort *)halves;
    float above = 1.0007f + zero;  // Nearer to the half after one than to one.
    vstore_half(above, 0, halves);
    vstore_half_rtz(above, 1, halves);
    vstore_half_rtp(1.0 + 1e-12 + zero, 2, halves);
    vstore_half_rtn(-1e6f + zero, 3, halves);
    CHECK_ALL(vload4(0, bits), ushort4, 0x3c01, 0x3c00, 0x3c01, 0xfc00);
    CHECK(vload_half(0, halves) == 1.0009765625f);
    vstore_half3((float3)(1, 2, id), 2, halves);
    vstore_half2_rtz((float2)(1e6f, -above), 5, halves);
    CHECK(bits[6] == 0x3c00 && bits[9] == 0 && bits[10] == 0x7bff && bits[11] == 0xbc00);
    CHECK_ALL(vload_half3(2, halves), float3, 1, 2, id);
    vstorea_half3((float3)(4, 8, id), 4, halves);
    vstorea_half3_rtp((float3)(1e-10f, 0, -above), 5, halves);
    CHECK(bits[16] == 0x4400 && bits[19] == 0 && bits[20] == 1 && bits[22] == 0xbc00);
    CHECK_ALL(vloada_half3(4, halves), float3, 4, 8, id);
}

int scratch_sum(int seed) {
    int words[2000];
    words[seed] = seed;
    words[1999 - seed] = 1;
    return words[seed] + words[1999 - seed];
}

TEST(large_arrays) {
    int kept[100000];
    kept[id + zero] = scratch_sum(id);
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(kept[id] + scratch_sum(id + 1) == 2 * id + 3);
}

TEST(variables_have_the_alignment_that_they_ask_for) {
    local char first[3], wide[3] __attribute__((aligned(256)));
    char second[3], own[3] __attribute__((aligned(512)));
    // The addresses go through memory, since clang would fold a test of them.
    volatile size_t addresses[] = {(size_t)first, (size_t)wide, (size_t)second, (size_t)own};
    CHECK(addresses[1 + zero] % 256 == 0 && addresses[3 + zero] % 512 == 0);
}

#define ONE_CASE(n) case n: steps += 1 + (steps & 1);
#define FIVE_CASES(n) ONE_CASE(n) ONE_CASE(n + 1) ONE_CASE(n + 2) ONE_CASE(n + 3) ONE_CASE(n + 4)
#define TWENTY_CASES(n) FIVE_CASES(n) FIVE_CASES(n + 5) FIVE_CASES(n + 10) FIVE_CASES(n + 15)

TEST(long_switch) {
    int steps = 1, first = 3 * id;
    switch (first) { TWENTY_CASES(0) TWENTY_CASES(20) break; default: steps = 0; }
    CHECK(steps == (first < 40 ? 81 - 2 * first : 0));
}

// Its address escapes. A hundred of them would pass the limit on private memory, if each had a place of its own.
__attribute__((noinline)) int escaping_scratch(int *outer, int seed) {
    int words[45000];
    int *volatile chosen = seed & 1 ? words : outer;
    chosen[seed & 3] = seed;
    return chosen[seed & 3];
}

#define TEN_TIMES(x) x x x x x x x x x x

TEST(calls_share_a_stack) {
    int outer[5] = {0, 0, 0, 0, id};
    CHECK(escaping_scratch(outer, id) == id && outer[4] == id && outer[id & 3] == (id & 1 ? 0 : id));
    if (zero) { TEN_TIMES(TEN_TIMES(CHECK(escaping_scratch(outer, id));)) }
}
