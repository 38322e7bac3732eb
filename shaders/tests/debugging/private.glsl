// It uses both ends of a large array, which in a compute shader is all the private memory that there may be.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "stages.glsl"

#ifdef SUBJECT
layout(binding = 0) buffer Results { uint results[]; };

void body() {
#ifdef comp
    uint words[4 << 20];
#else
    uint words[140000];
#endif
    uint last = words.length() - 1;
    words[far] = 5;
    words[last - far] = 7;
    results[0] = words[0] + words[last] + words[last / 2 + far];
}
#endif
