// Subgroup operations, with all lanes and with some.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#include "../common.glsl"

void main() {
    uint x = word(0);
    put(gl_SubgroupSize);
    put(gl_NumSubgroups);
    put(gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID);
    put(subgroupAdd(x));
    put(subgroupInclusiveAdd(real(1)));
    put(subgroupClusteredXor(x, 4));
    put(subgroupShuffle(x, gl_SubgroupInvocationID ^ word(1) % 4));
    put(subgroupQuadSwapDiagonal(x));
    put(uint(subgroupAdd(uint64_t(x)) >> 32));
    put(int(subgroupMin(int8_t(x))));
    if (word(2) % 3 == 0) return;
    put(subgroupBallot(true).x);
    put(subgroupElect());
    put(subgroupBroadcastFirst(x));
    put(subgroupExclusiveMax(x));
    put(subgroupAny(x % 8 == 0));
}
