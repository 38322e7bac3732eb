// What one invocation sees of a partly filled subgroup.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#include "stages.glsl"

#ifdef SUBJECT
layout(binding = 0) buffer Results { uint results[]; };

void body() {
    uint own = 7 + far, lane = gl_SubgroupInvocationID;
    results[0] = gl_SubgroupSize;
    results[1] = subgroupBallotBitCount(gl_SubgroupGeMask) + lane;
    // The helper invocations of a fragment's quad are active too.
    results[2] = subgroupAdd(own) - own * (subgroupBallotBitCount(subgroupBallot(true)) - 1);
    results[3] = subgroupShuffle(own, lane);
    results[4] = subgroupShuffle(own, lane ^ gl_SubgroupSize / 2);
}
#endif
