// Kernels whose results the host looks at.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void built_ins(global ulong *out) {
    out += 26 * get_global_linear_id();
    for (int axis = 0; axis < 3; axis++, out += 8) {
        vstore8((ulong8)(get_global_id(axis), get_global_size(axis), get_global_offset(axis), get_local_id(axis),
            get_local_size(axis), get_enqueued_local_size(axis), get_group_id(axis), get_num_groups(axis)), 0, out);
    }
    vstore2((ulong2)(get_work_dim(), get_local_linear_id()), 0, out);
}

typedef struct { char tag; int parts[3]; double scale; } Options;

kernel void arguments(global double *out, char a, float3 b, Options c, constant int *d, local int *e, local char *f, half g, ulong h) {
    int id = get_global_id(0);
    c.parts[id] += 1;
    e[id] = d[id];
    f[id] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore8((double8)(a, b[id], c.tag, c.parts[2], c.scale, e[2 - id] + f[0], g, h), id, out);
}

__attribute__((reqd_work_group_size(2, 3, 1)))
kernel void required(global int *out) {
    out[0] = get_local_size(0) * 10 + get_local_size(1);
}

global int runs;

kernel void count_runs(global int *out) {
    out[0] = ++runs;
}

kernel void contracted(global float *x) {
    x[0] = x[0] * x[0] + x[1];
}

kernel void uncontracted(global float *x) {
#pragma OPENCL FP_CONTRACT OFF
    x[0] = x[0] * x[0] + x[1];
}

kernel void formats(global int *status, int n, float x) {
    status[0] = printf("%d|%5i|%-5u|%#x|%04X|%o|%+hhd|%hu|%ld|%lu|%c|%%\n", -n, n, n, n, n, n, n + 100, -n, -(1L << 40), -1L, 'A');
    printf("%f|%.2e|%8.3G|%g|%a|%F|% .0f\n", x, x, x * 1e-6, 1e10, x, -INFINITY, 2.5);
    printf("%v3hld|%#v2hhx|%.1v4hlf|%v2lu|%v2hf\n", (int3)(1, -n, 3), (uchar2)(255, n), (float4)x, (ulong2)(-1, 0), (half2)(1, 2));
    printf("%s|%6s|%-4.2s|%s|%p\n", "é", "ab", "xyz", n ? "yes" : "no", NULL);
    printf("\a\033[2J\r\ttab %c %y %d\n", 0x7f);
}

kernel void order(void) {
    printf("a%d ", (int)get_global_id(0));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int at = 0; at < get_local_id(0) % 3; at++) printf("b%d.%d ", (int)get_global_id(0), at);
}

kernel void orders(global atomic_int *flags, global int *out) {
    atomic_store_explicit(flags, 1, memory_order_seq_cst, memory_scope_device);
    atomic_store_explicit(flags + 1, 1, memory_order_release, memory_scope_device);
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_work_group);
    barrier(CLK_GLOBAL_MEM_FENCE);
    *out = atomic_load_explicit(flags + 2, memory_order_seq_cst, memory_scope_device);
}
