#version 460
// Reports which invocations are together, at the places where an optimiser might join or part them.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_subgroup_uniform_control_flow : require
#extension GL_KHR_shader_subgroup_ballot : require
#include "../common.glsl"

spirv_execution_mode(extensions = ["SPV_KHR_maximal_reconvergence"], 6023);

uint tangle() { return subgroupBallot(true).x; }

uint tangleAtReturn() {
    for (uint round = 0; round < 4; round++) {
        if (round == word(1) % 4) return tangle();
    }
    return 0;
}

void main() [[subgroup_uniform_control_flow]] {
    // Two arms with the same code stay apart.
    if (word(0) % 2 == 0) put(tangle()); else put(tangle());
    // A block that breaks runs with those that leave in the same round.
    for (uint round = 0; ; round++) {
        if (round == word(0) % 5) {
            put(tangle());
            break;
        }
    }
    put(tangle());
    put(tangleAtReturn());
    put(tangle());
    // Those that continue early are back for the next round.
    for (uint round = 0; round < 2; round++, put(tangle())) {
        if (word(2 + round) % 2 == 0) continue;
        put(tangle());
    }
}
