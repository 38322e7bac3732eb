// Adds to each block of a prefix sum the total of the blocks before it.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer Values { uint values[]; };
layout(binding = 1) readonly buffer Totals { uint totals[]; };

void main() {
    if (gl_WorkGroupID.x > 0) values[gl_GlobalInvocationID.x] += totals[gl_WorkGroupID.x - 1];
}
