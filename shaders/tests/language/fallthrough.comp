// A switch with so many cases that fall through that it is translated as a sequence.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

#define ONE(n) case n: x = x * 3 + (n);
#define FOUR(n) ONE(n) ONE(n + 1) ONE(n + 2) ONE(n + 3)
#define SIXTEEN(n) FOUR(n) FOUR(n + 4) FOUR(n + 8) FOUR(n + 12)

uint walk(uint selector, uint x) {
    for (uint turn = 0; turn < 2; turn++) {
        switch (selector + turn) {
            SIXTEEN(0) if (x % 2 == 0) break;
            SIXTEEN(16) if (x % 3 == 0) continue;
            default: x += 1000;
            SIXTEEN(32) break;
            case 48: return x;
            SIXTEEN(49)
        }
        x ^= 1;
    }
    return x;
}

void main() {
    put(walk(word(0) % 70, word(1)));
    put(walk(gl_WorkGroupID.x * 17, word(1)));
    put(walk(20, word(1)));
}
