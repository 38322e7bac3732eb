#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_ray_tracing : require
layout(local_size_x = 24) in;
layout(push_constant) uniform Push { uvec2 world; };
#define WORLD accelerationStructureEXT(world)
#include "cast.glsl"

void main() {
    if (gl_GlobalInvocationID.x < rays.length()) follow(gl_GlobalInvocationID.x);
}
