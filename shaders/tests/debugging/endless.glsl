// It goes on for as long as a word is zero.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "stages.glsl"

#ifdef SUBJECT
layout(binding = 0) volatile buffer Go { uint go; };

void body() {
    while (go == 0) {
#ifdef comp
        barrier();
#endif
    }
}
#endif
