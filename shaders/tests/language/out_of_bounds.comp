// Accesses past the end of every kind of memory.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

layout(binding = 2) buffer Short { uint few[]; };
layout(binding = 3) buffer Written { uint written[]; };
shared uint cells[GROUP];

void main() {
    uint far = word(0) % 0x1000000 + 0x1000;
    put(few[ID]);
    put(few[far]);
    put(few[gl_NumWorkGroups.x * 1000]);
    put(few[ID - 3]);
    put(atomicAdd(written[far], 1));
    written[ID] = ID;
    written[far] = 0;

    // These have no defined result, but must stay inside the shader's memory.
    uint own[4] = uint[](1, 2, 3, 4);
    own[word(1)] = 5;
    cells[word(2)] = 6;
    barrier();
    written[far] = own[word(2)] + cells[word(3)] + few[0x40000000u + ID];
    put(ID);
}
