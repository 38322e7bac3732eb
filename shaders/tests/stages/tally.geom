#version 450
#extension GL_GOOGLE_include_directive : require
#include "tally.glsl"

layout(lines, invocations = 3) in;
layout(line_strip, max_vertices = 3) out;
layout(location = 2) flat out vec4 flat_color;

void main() {
    tally(2);
    EmitVertex();
    EmitVertex();
    EmitVertex();
}
