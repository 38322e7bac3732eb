// One program in three languages: a rank within the workgroup, a divisor, a switch and a matrix product.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

shared uint keys[GROUP];
shared uint oddCount;

uint gcd(uint a, uint b) {
    while (b != 0) {
        uint rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

void main() {
    uint key = word(0);
    keys[LOCAL] = key;
    if (LOCAL == 0) oddCount = 0;
    barrier();
    atomicAdd(oddCount, key & 1);
    uint rank = 0;
    for (uint i = 0; i < GROUP; i++) {
        if (keys[i] >= key) continue;
        rank++;
    }
    barrier();
    put(rank);
    put(oddCount);
    put(gcd(word(1) % 360, word(2) % 360));
    switch (key % 4) {
    case 0: put(bitCount(key)); break;
    case 1: case 2: put(key >> 7); break;
    default: put(min(key, word(3)));
    }
    put((mat2(1.0, 2.0, 3.0, 4.0) * vec2(key % 16, rank)).y);
}
