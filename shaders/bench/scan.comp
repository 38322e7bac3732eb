// An inclusive prefix sum built on subgroup operations, for any subgroup size.
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
layout(binding = 0) buffer Values { uint values[]; };
layout(binding = 1) writeonly buffer Totals { uint totals[]; };
shared uint offsets[256];

void main() {
    uint lane = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
    uint i = gl_WorkGroupID.x * 256 + lane;
    uint sum = subgroupInclusiveAdd(i < values.length() ? values[i] : 0);
    if (gl_SubgroupInvocationID == gl_SubgroupSize - 1) offsets[gl_SubgroupID] = sum;
    barrier();
    if (gl_SubgroupID == 0) {
        uint carry = 0;
        for (uint base = 0; base < gl_NumSubgroups; base += gl_SubgroupSize) {
            uint slot = base + gl_SubgroupInvocationID;
            uint total = slot < gl_NumSubgroups ? offsets[slot] : 0;
            uint before = carry + subgroupExclusiveAdd(total);
            if (slot < gl_NumSubgroups) offsets[slot] = before;
            carry += subgroupAdd(total);
        }
    }
    barrier();
    sum += offsets[gl_SubgroupID];
    if (i < values.length()) values[i] = sum;
    if (lane == 255) totals[gl_WorkGroupID.x] = sum;
}
