// The functions of GLSL.std.450 whose results have an error bound.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

void main() {
    float x = real(0), y = real(1), unit = x / 4.0, positive = abs(x);
    put(sin(x * 0.75));
    put(cos(x * 0.75));
    put(tan(unit));
    put(asin(unit));
    put(acos(unit));
    put(atan(x));
    put(atan(y, x));
    put(sinh(x));
    put(cosh(x));
    put(tanh(x));
    put(asinh(x));
    put(acosh(positive + 1.0));
    put(atanh(unit));
    put(exp(x));
    put(exp2(x));
    put(log(positive));
    put(log2(positive));
    put(pow(positive, y));
    put(inversesqrt(positive));
    put(radians(x));
    put(mix(x, y, 0.3));
    put(smoothstep(-2.0, 3.0, x));

    vec3 v = vec3(x, y, real(2));
    put(length(v));
    put(normalize(v));
    put(cross(v, vec3(1.0, 2.0, 3.0)));
    put(reflect(v, vec3(0.0, 1.0, 0.0)));
}
