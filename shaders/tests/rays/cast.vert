#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_ray_tracing : require
#include "cast.glsl"

layout(push_constant) uniform Push { uvec2 world; };

void main() {
    follow(accelerationStructureEXT(world), gl_VertexIndex);
    gl_Position = vec4(0.0);
}
