// Atomics in workgroup and buffer memory, in ways whose results do not depend on their order.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_null_initializer : require
#include "../common.glsl"

layout(binding = 2) buffer Totals {
    uint64_t wide;
    uint sum, xored, largest;
    int least;
    float halves;
    uint swapped, tickets, seen[];
} totals;
shared uint bins[4] = {};
shared uint64_t wideMaximum = {};

void main() {
    atomicAdd(totals.wide, uint64_t(word(0)) << 8);
    atomicAdd(totals.sum, word(0));
    atomicXor(totals.xored, word(1));
    atomicMax(totals.largest, word(2));
    atomicMin(totals.least, int(word(3)));
    atomicAdd(totals.halves, 0.5);
    for (uint guess = 0;;) {
        uint found = atomicCompSwap(totals.swapped, guess, guess + 3);
        if (found == guess) break;
        guess = found;
    }
    atomicAdd(totals.seen[atomicAdd(totals.tickets, 1)], 1);

    atomicAdd(bins[word(0) % 4], 1);
    atomicMax(wideMaximum, pack64(uvec2(word(1), word(2) % 4)));
    barrier();
    put(bins[LOCAL % 4]);
    put(uint(wideMaximum));
}
