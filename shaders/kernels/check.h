// A kernel declared with TEST checks itself: it reports the line of a CHECK that failed, and counts those that ran.
// `zero` and `id` keep the compiler from knowing the operands.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_subgroups : enable

#define TEST(name) kernel void name(global int *report, global int *memory, local int *scratch, int zero)
#define CHECK(condition) ((condition) ? atomic_inc(report + 1) : atomic_max(report, __LINE__))
#define CHECK_ALL(vector, type, ...) CHECK(all((vector) == (type)(__VA_ARGS__)))
#define id ((int)get_local_id(0))
// Each test runs as one workgroup of this size, which leaves its last subgroup short.
#define ITEMS 20
