#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_ray_tracing : require
#include "cast.glsl"
layout(local_size_x = 24) in;
layout(push_constant) uniform Push { uvec2 world; };

void main() {
    if (gl_GlobalInvocationID.x < rays.length()) follow(accelerationStructureEXT(world), gl_GlobalInvocationID.x);
}
