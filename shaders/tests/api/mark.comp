// Each workgroup of a 4 x 4 x 4 grid appends a decimal digit to its own cell, so a cell tells what ran, in order.
#version 460
layout(local_size_x = 3, local_size_y = 2, local_size_z = 2) in;
layout(binding = 0) buffer Grid { uint cells[4][4][4]; };
layout(push_constant) uniform Push { uint digit; };

void main() {
    uvec3 at = gl_WorkGroupID;
    if (gl_GlobalInvocationID == at * gl_WorkGroupSize + uvec3(2, 1, 1))
        cells[at.z][at.y][at.x] = cells[at.z][at.y][at.x] * 10 + digit;
}
