// Subgroup operations that all invocations reach, among enough other work that they run in narrower waves.
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#ifndef SIZE
#define SIZE 64
#endif
layout(local_size_x = SIZE) in;
layout(binding = 0) buffer Results { uvec4 results[][2]; };
shared uint words[SIZE];

void main() {
    uint own = gl_LocalInvocationIndex, opposite = gl_SubgroupSize - 1 - gl_SubgroupInvocationID, x = own + 1;
    for (uint outer = 0; outer < results[own][0].x; outer++) {
        for (uint inner = 0; inner < own % 5; inner++) x = x * 3 + outer;
    }
    words[own] = x;
    subgroupBarrier();
    uint neighbour = words[own ^ (min(SIZE, 32) / 2)];
    results[own][0] = uvec4(gl_SubgroupSize, subgroupAdd(x), subgroupExclusiveAdd(x), subgroupShuffle(x, opposite));
    results[own][1] = uvec4(subgroupBallot(x % 3 == 0).x, subgroupShuffleXor(x, 19), subgroupMax(double(x)), neighbour);
}
