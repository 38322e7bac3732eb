// Loops, switches, calls and returns on which neighbouring invocations disagree.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

uint collatz(uint n) {
    for (uint steps = 0;; steps++) {
        if (n == 1) return steps;
        n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    }
}

bool factor(uint n, out uint a, out uint b) {
    for (a = 2; a < 9; a++)
        for (b = a; b < 12; b++)
            if (a * b == n) return true;
    return false;
}

void main() {
    put(collatz(word(0) % 100 + 1));

    uint a, b;
    put(factor(word(1) % 64, a, b) ? a * 100 + b : 0);

    uint sum = 0, i = 0;
    do {
        switch (word(2) >> 3 * i & 7) {
        case 0: sum += 1;
        case 1: sum *= 3; break;
        case 2: continue;
        default: sum += 10;
        case 5: sum ^= i;
        }
        if (sum > 60) break;
        sum++;
    } while (++i < 10);
    put(sum);
    put(i);

    uint counts[5] = uint[](0, 0, 0, 0, 0);
    for (uint rest = word(3); rest != 0; rest /= 5) counts[rest % 5]++;
    put(counts[ID % 5]);

    if (word(0) % 3 == 0) return;
    put(1u);
}
