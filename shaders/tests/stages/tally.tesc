#version 450
#extension GL_GOOGLE_include_directive : require
#include "tally.glsl"

layout(vertices = 5) out;

// The second view has twice as many segments.
void main() {
    tally(0);
    barrier();
    gl_TessLevelOuter[0] = 1.0;
    gl_TessLevelOuter[1] = 3.0 * float(1 + gl_ViewIndex);
}
