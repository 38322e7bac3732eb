#version 460
// Atomic minima and maxima of floats, in a buffer and in workgroup memory.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_atomic_float2 : require
#include "../common.glsl"

layout(binding = 2) buffer Extremes { float least, greatest; double wide; };
shared float sharedLeast;
shared double sharedGreatest;

void main() {
    if (LOCAL == 0) {
        sharedLeast = 4.0;
        sharedGreatest = -4.0;
    }
    barrier();
    atomicMin(least, real(0));
    // A NaN loses to any number.
    atomicMax(greatest, ID % 3 == 0 ? uintBitsToFloat(0x7FC00000) : real(0));
    atomicMin(wide, double(real(1)));
    atomicMin(sharedLeast, real(2));
    atomicMax(sharedGreatest, double(real(3)));
    barrier();
    put(sharedLeast);
    put(float(sharedGreatest));
}
