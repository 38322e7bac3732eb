#include "check.h"

int sum(const int *numbers, int count) {
    int total = 0;
    for (const int *at = numbers + count - 1; at >= numbers; at--) total += *at;
    return total;
}

void fill(int *numbers, int count, int first) {
    while (count--) *numbers++ = first++;
}

TEST(generic_pointers_are_narrowed) {
    int own[4];
    fill(own, 4, id);
    fill(scratch + 4 * id, 4, 10);
    fill(memory + 4 * id, 4, 100);
    CHECK(sum(own, 4) == 4 * id + 6);
    CHECK(sum(scratch + 4 * id, 4) == 46);
    CHECK(sum(memory + 4 * id, 4) == 406);
}

TEST(generic_pointers_are_tested_at_run_time) {
    int own[2] = {0, 0};
    int *choices[3] = {own, scratch + 2 * id, memory + 2 * id};
    int *chosen = choices[id % 3];
    fill(chosen, 2, 7);
    atomic_fetch_add((atomic_int *)chosen + 1, 5);
    CHECK(sum(chosen, 2) == 20);
    CHECK(own[1] == (id % 3 == 0 ? 13 : 0));
    CHECK(scratch[2 * id + 1] == (id % 3 == 1 ? 13 : 0));
    CHECK(memory[2 * id + 1] == (id % 3 == 2 ? 13 : 0));
    CHECK(to_private(chosen) == (id % 3 == 0 ? own : NULL));
    CHECK(to_local(chosen) == (id % 3 == 1 ? scratch + 2 * id : NULL));
    CHECK(to_global(chosen) == (id % 3 == 2 ? memory + 2 * id : NULL));
    CHECK(get_fence(chosen) == (id % 3 == 1 ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE));
    CHECK(to_global((int *)NULL) == NULL);
    CHECK(((global int *)(int *)(memory + 2 * id))[0] == memory[2 * id]);
}

typedef struct Node { struct Node *next; int value; } Node;

TEST(private_addresses_escape) {
    Node nodes[3], last = {NULL, 1000};
    for (int at = 0; at < 3 + zero; at++) nodes[at] = (Node){at == 2 ? &last : nodes + at + 1, id + at};
    int total = 0;
    for (Node *node = nodes; node; node = node->next) total += node->value;
    CHECK(total == 3 * id + 1003);

    int a = 1, b = 2, *one = &a, **two = &one, ***three = &two;
    ***three += id;
    *(id & 1 ? &a : &b) *= 10;
    CHECK(a == (id & 1 ? 10 : 1) * (1 + id) && b == (id & 1 ? 2 : 20));
}

TEST(pointers_are_integers) {
    long own[3] = {1, 2, 3};
    uintptr_t address = (uintptr_t)(memory + id);
    *(global int *)(address + 4 * ITEMS) = id + 1;
    CHECK(memory[id + ITEMS] == id + 1);
    CHECK(address - (uintptr_t)memory == 4 * id && address % 4 == 0);
    CHECK((memory + id) - (memory + 30) == id - 30);
    CHECK(*(private long *)((uintptr_t)own + 8 * (id % 3)) == id % 3 + 1);
    CHECK((memory - 5)[5 + id + ITEMS] == id + 1);
    global int *global *slot = (global int *global *)(memory + 64) + id;
    *slot = memory - 1;
    CHECK((*slot)[1 + id + ITEMS] == id + 1);
    CHECK((uintptr_t)(global int *)NULL == 0 && memory != NULL && (int *)memory != (int *)scratch);
}

constant short table[5] = {2, 3, 5, 7, 11};
constant char letters[] = "abc";
constant short *constant rows[2] = {table + 3, table};
constant struct { char tag; double3 place; } record = {'r', (double3)(1, 2, 3)};
global int counter = 40;
global int *global counted = &counter;
global long zeros[1000];

TEST(variables_have_program_scope) {
    CHECK(table[id % 5] == ((short[]){2, 3, 5, 7, 11})[id % 5]);
    CHECK(letters[id % 4] == (id % 4 == 3 ? 0 : 'a' + id % 4));
    CHECK(rows[id & 1][1] == (id & 1 ? 3 : 11));
    CHECK(record.tag == 'r' && record.place[id % 3] == id % 3 + 1);
    CHECK(zeros[980 + id] == 0);
    atomic_inc(counted);
    barrier(CLK_GLOBAL_MEM_FENCE);
    CHECK(counter == 40 + ITEMS);
}
