#version 450
// Gives each sample of each texel its own value.
layout(binding = 0) buffer Inputs { float inputs[]; };
layout(set = 1, binding = 0, r32f) writeonly uniform image2DMS target;

void main() {
    uvec3 at = gl_WorkGroupID, size = gl_NumWorkGroups;
    imageStore(target, ivec2(at.xy), int(at.z), vec4(inputs[(at.y * size.x + at.x) * size.z + at.z]));
}
