// Neighbouring invocations read different buffers of an array.
#version 460
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer Slots { uint slots[]; };
layout(binding = 1) readonly buffer Table { uint words[]; } tables[];

void main() {
    uint i = gl_GlobalInvocationID.x;
    slots[i] = tables[nonuniformEXT(slots[i])].words[i];
}
