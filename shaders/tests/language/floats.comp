// Half, single and double precision, where each result has one right value.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

void putDouble(double value) { uvec2 bits = unpackDouble2x32(value); put(bits.x); put(bits.y); }

void main() {
    float x = real(0), y = real(1), third = x / 3.0;
    precise float unfused = third * third - y;
    put(unfused);
    put(floor(x));
    put(ceil(x));
    put(trunc(x));
    put(roundEven(floor(x * 4.0) / 2.0));
    put(fract(x));
    put(sign(x) * abs(y));
    put(clamp(x, -1.0, 2.0));
    put(step(x, y));
    put(int(x * 100.0));
    put(float(word(0)));
    int exponent;
    put(frexp(x, exponent));
    put(exponent);
    put(ldexp(x, int(word(2) % 64) - 32));
    put(packUnorm4x8(vec4(x, y, 0.0, 1.0)));
    put(packHalf2x16(vec2(third, y)));
    put(isnan(uintBitsToFloat(word(3) | 0x7F000000u)));

    float16_t h = float16_t(x), k = float16_t(y);
    put(float(h * k));
    put(float(h + k));

    precise double d = double(word(0)) / double(y);
    putDouble(d);
    putDouble(sqrt(abs(d)));
    putDouble(floor(d));
    put(float(d));
}
