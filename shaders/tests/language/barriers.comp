// Barriers in loops and callees, with values that live across them.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

shared uint cells[GROUP];

uint exchange(uint value, uint source) {
    cells[LOCAL] = value;
    barrier();
    uint result = cells[source % GROUP];
    barrier();
    return result;
}

void main() {
    uint sum = word(0), kept[2] = uint[](word(1), word(2));
    for (uint reach = 1; reach < GROUP; reach *= 2) {
        uint earlier = exchange(sum, LOCAL - reach);
        if (LOCAL >= reach) sum += earlier;
    }
    put(sum);

    // The count is the same across the workgroup, which the compiler cannot know.
    uint moved = word(1);
    for (uint turns = exchange(word(3) % 5, 0); turns > 0; turns--) moved = exchange(moved, LOCAL + 1);
    put(moved);
    put(kept[sum % 2]);
}
