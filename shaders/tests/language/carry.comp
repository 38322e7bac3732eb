// Device addresses are 64-bit numbers: `below` lies before its buffer, and only the sums are in it.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_buffer_reference2 : require
#include "../common.glsl"

layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
layout(binding = 2) readonly buffer Arguments { Words below; uint distance; };

void main() {
    put(below.at[distance + ID]);
    put((Word(below) + distance + ID).value);
    below.at[distance + TOTAL + ID] = ID;
}
