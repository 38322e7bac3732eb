// The sum of an array by a tree in shared memory, with a barrier at every level, in three passes.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Values { float values[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
layout(push_constant) uniform Push { uint count; };
shared float partial[256];

void main() {
    uint lane = gl_LocalInvocationID.x;
    uint i = gl_WorkGroupID.x * 512 + lane;
    float sum = i < count ? values[i] : 0.0;
    if (i + 256 < count) sum += values[i + 256];
    partial[lane] = sum;
    barrier();
    for (uint stride = 128; stride > 0; stride >>= 1) {
        if (lane < stride) partial[lane] += partial[lane + stride];
        barrier();
    }
    if (lane == 0) sums[gl_WorkGroupID.x] = partial[0];
}
