// Inexact arithmetic of many kinds, whose bits must not depend on how it is run.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "../common.glsl"

shared float cells[GROUP];

void main() {
    vec3 v = vec3(real(0), real(1), real(2));
    for (uint i = 0; i < word(3) % 8; i++) v = normalize(sin(v * 1.7) + v.yzx * v.zxy) * exp(v.x * 0.1);
    put(v);
    put(subgroupAdd(v.x / 3.0));
    put(pow(abs(v.y), v.z) + atan(v.x, v.y) * inversesqrt(abs(v.z)));
    put(int(v.x * 1e10));
    put(word(0) / (word(1) % 3) + (word(2) << word(3)));
    put(float(float16_t(v.x) * float16_t(v.y) + float16_t(v.z)));
    cells[LOCAL] = v.x;
    barrier();
    put(float(double(cells[word(0) % GROUP]) / 7.0lf));
}
