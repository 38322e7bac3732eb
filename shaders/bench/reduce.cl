// A sum for each workgroup, by a tree with a barrier at every level.
kernel void reduce(global float *sums, global const float *numbers, int n) {
    local float partial[256];
    size_t id = get_local_id(0), i = get_global_id(0);
    partial[id] = i < n ? numbers[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
        if (id < step) partial[id] += partial[id + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (id == 0) sums[get_group_id(0)] = partial[0];
}
