#version 450
#extension GL_GOOGLE_include_directive : require
#include "tally.glsl"

layout(isolines) in;

void main() {
    tally(1);
}
