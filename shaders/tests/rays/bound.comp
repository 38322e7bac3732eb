#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_nonuniform_qualifier : require
#include "cast.glsl"
layout(local_size_x = 2) in;
layout(binding = 2) uniform accelerationStructureEXT worlds[2];

void main() {
    follow(worlds[nonuniformEXT(gl_LocalInvocationIndex)], gl_LocalInvocationIndex);
}
