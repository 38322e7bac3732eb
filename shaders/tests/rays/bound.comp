#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_ray_query : require
layout(local_size_x = 2) in;
layout(binding = 2) uniform accelerationStructureEXT worlds[2];
#define WORLD worlds[nonuniformEXT(index)]
#include "cast.glsl"

void main() {
    follow(gl_LocalInvocationIndex);
}
