#version 460
// The newer subgroup instructions, the hints, and the older ballots and votes. Those that glslang lacks go by number.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_ARB_shader_ballot : require
#extension GL_ARB_shader_group_vote : require
#extension GL_ARB_gpu_shader_int64 : require
#include "../common.glsl"

#define ROTATE spirv_instruction(extensions = ["SPV_KHR_subgroup_rotate"], capabilities = [6026], id = 4431)
ROTATE uint rotate(uint scope, uint value, uint delta);
ROTATE uint rotateClusters(uint scope, uint value, uint delta, uint size);
spirv_instruction(extensions = ["SPV_KHR_quad_control"], capabilities = [5087], id = 5110) bool quadAll(bool vote);
spirv_instruction(extensions = ["SPV_KHR_quad_control"], capabilities = [5087], id = 5111) bool quadAny(bool vote);
spirv_instruction(extensions = ["SPV_KHR_expect_assume"], capabilities = [5629], id = 5630) void assume(bool fact);
spirv_instruction(extensions = ["SPV_KHR_expect_assume"], capabilities = [5629], id = 5631)
uint expect(uint value, uint likely);

const uint SUBGROUP = 3;

void main() {
    assume(LOCAL < GROUP);
    put(expect(word(0), 7));
    put(rotate(SUBGROUP, word(0), gl_WorkGroupID.x));
    put(rotateClusters(SUBGROUP, word(0), 3, 4));
    bool vote = word(1) % 4 != 0;
    put(uint(ballotARB(vote)));
    put(readFirstInvocationARB(word(0)));
    put(readInvocationARB(word(0), 2));
    put(allInvocationsARB(vote));
    put(anyInvocationARB(!vote));
    put(allInvocationsEqualARB(vote));
    if (word(2) % 4 != 0) {
        put(quadAll(vote));
        put(quadAny(!vote));
    }
}
