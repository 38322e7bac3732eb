// Integers of every width, and the bit functions.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

layout(binding = 1) readonly buffer Bytes { int8_t bytes[]; };
layout(binding = 1) readonly buffer Shorts { uint16_t shorts[]; };

void putWide(uint64_t value) { put(uint(value)); put(uint(value >> 32)); }

void main() {
    uint a = word(0), b = word(1), high, low;
    put(a / (b % 1000 + 1));
    put(int(a) / 7);
    put(int(a) >> b % 32);
    put(bitCount(a));
    put(findMSB(int(a) >> b % 32));
    put(findLSB(a << b % 32));
    put(bitfieldReverse(a));
    put(bitfieldExtract(int(a), int(b % 16), 9));
    put(bitfieldInsert(a, b, 5, 11));
    umulExtended(a, b, high, low);
    put(high);
    uaddCarry(a, b, high);
    put(high);

    int8_t p = bytes[ID * 16 + 1], q = bytes[ID * 16 + 6];
    put(int(p * q));
    put(int(max(p, q) >> 2));
    put(uint(uint8_t(p) / (uint8_t(q) | uint8_t(1))));
    uint16_t r = shorts[ID * 8 + 1], s = shorts[ID * 8 + 2];
    put(uint(r + s));
    put(int16_t(r) < int16_t(s));

    uint64_t x = pack64(uvec2(a, b)), y = pack64(uvec2(word(2), word(3)));
    putWide(x * y + x);
    putWide(x / (y >> a % 64 | 1));
    putWide(uint64_t(int64_t(x) >> b % 64));
    put(int64_t(x) < int64_t(y));
    put(float(x));
}
