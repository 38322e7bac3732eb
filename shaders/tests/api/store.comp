#version 450
// Stores a texel for each workgroup, in whatever format the image has.
layout(binding = 0) buffer Inputs { uvec4 inputs[]; };
layout(set = 1, binding = 0) writeonly uniform uimage2D target;

void main() {
    imageStore(target, ivec2(gl_WorkGroupID.xy), inputs[gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x]);
}
