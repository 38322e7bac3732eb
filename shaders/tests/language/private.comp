// Each invocation keeps a large array across a barrier.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

const uint N = 200000;
shared uint choices[GROUP];

void main() {
    uint words[N];
    words[word(0) % N] = ID;
    words[N - 1] += 1;
    choices[LOCAL] = word(0) % N;
    barrier();
    put(words[choices[LOCAL]]);
    put(words[choices[(LOCAL + 1) % GROUP]]);
    put(words[N - 1]);
}
