#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_ray_tracing : require

layout(push_constant) uniform Push { uvec2 world; };
#define WORLD accelerationStructureEXT(world)
#include "cast.glsl"

void main() {
    follow(gl_VertexIndex);
    gl_Position = vec4(0.0);
}
