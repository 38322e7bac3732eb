// Adds up each 64 numbers. It has the two bugs that docs/debugging.md finds.
#version 460
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Numbers { float at[]; } numbers;
layout(binding = 1) writeonly buffer Sums { float at[]; } sums;
shared float partial[64];

void main() {
    uint id = gl_LocalInvocationID.x;
    partial[id] = numbers.at[gl_GlobalInvocationID.x];
    barrier();
    for (uint step = 32; step > 0; step /= 2) {
        if (id < step) partial[id] += partial[id + step];
    }
    if (id == 0) sums.at[gl_WorkGroupID.x] = partial[0];
}
