#include "check.h"

#define NEAR(value, expected) CHECK(fabs((value) / (expected) - 1) < 4e-7)

TEST(geometry) {
    float3 x = (float3)(1, 2, 3) + zero, y = (float3)(4, 5, 7);
    CHECK_ALL(cross(x, y), float3, -1, 5, -3);
    CHECK_ALL(cross((double4)(1, 2, 3, 9) + zero, (double4)(4, 5, 7, 9)), double4, -1, 5, -3, 0);
    CHECK(dot(x, y) == 35 && dot(x.y, y.y) == 10);
    float4 sides = (float4)(1, 2, 4, 10) + zero;
    CHECK(length(sides) == 11 && fast_length(sides) == 11 && length(-x.z) == 3 && length(convert_half4(sides * 100)) == 1100);
    CHECK(distance(sides + 1, (float4)1) == 11 && fast_distance(sides + 1, (float4)1) == 11);
    NEAR(length(sides * 1e30f), 1.1e31f);
    NEAR(length(sides * 1e-30f), 1.1e-29f);
    NEAR(length(convert_double4(sides) * 1e300), 1.1e301);
    NEAR(normalize(sides * 1e-30f).w, 10.0 / 11);
    NEAR(normalize(convert_double4(sides) * 1e300).x, 1.0 / 11);
    NEAR(fast_normalize(sides).y, 2.0 / 11);
    CHECK_ALL(normalize((float2)zero), float2, 0, 0);
    CHECK_ALL(normalize((float2)(-INFINITY, 5 + zero)), float2, -1, 0);
}

#define RELATIONS(type, mask, least) { \
    type##4 x = (type##4)(NAN, INFINITY, -least / 2, 1) + (type)zero, y = (type##4)(1, 1, 1, 1); \
    CHECK_ALL(isnan(x), mask##4, -1, 0, 0, 0); CHECK_ALL(isinf(x), mask##4, 0, -1, 0, 0); \
    CHECK_ALL(isfinite(x), mask##4, 0, 0, -1, -1); CHECK_ALL(isnormal(x), mask##4, 0, 0, 0, -1); \
    CHECK_ALL(signbit(x.yzw), mask##3, 0, -1, 0); CHECK_ALL(islessgreater(x, y), mask##4, 0, -1, -1, 0); \
    CHECK_ALL(isordered(x, y), mask##4, 0, -1, -1, -1); CHECK_ALL(isunordered(y, x), mask##4, -1, 0, 0, 0); \
    CHECK_ALL(isequal(x, y), mask##4, 0, 0, 0, -1); CHECK_ALL(isnotequal(x, y), mask##4, -1, -1, -1, 0); \
    CHECK_ALL(isless(x, y), mask##4, 0, 0, -1, 0); CHECK_ALL(islessequal(x, y), mask##4, 0, 0, -1, -1); \
    CHECK_ALL(isgreater(x, y), mask##4, 0, -1, 0, 0); CHECK_ALL(isgreaterequal(x, y), mask##4, 0, -1, 0, -1); \
    CHECK(isnan(x.x) == 1 && any(isnan(x)) && !all(isnan(x))); \
}

TEST(relations) {
    RELATIONS(float, int, FLT_MIN)
    RELATIONS(double, long, DBL_MIN)
    RELATIONS(half, short, HALF_MIN)
    CHECK(select(1.0f, 2.0f, 1 + zero) == 2 && select(1.0f, 2.0f, zero) == 1);
    CHECK_ALL(select((double2)1, (double2)2, (long2)(1, -1) + zero), double2, 1, 2);
    CHECK_ALL(select((char2)1, (char2)2, (uchar2)(127, 128 + zero)), char2, 1, 2);
    CHECK(bitselect(3.0f, -1.0f, as_float(INT_MIN + zero)) == -3);
}

TEST(shuffles) {
    uchar16 bytes = (uchar16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + (uchar)100;
    CHECK_ALL(shuffle(bytes, (uchar2)(id, 255)), uchar2, 100 + id % 16, 115);
    CHECK_ALL(shuffle2(bytes, bytes + (uchar)16, (uchar4)(id, 31, 32, id + 12)), uchar4, 100 + id, 131, 100, 112 + id);
    CHECK_ALL(shuffle((float2)(1, 2), (uint16)id).lo, float8, 1 + id % 2);
    CHECK_ALL(shuffle2((double2)(1, 2), (double2)(3, 4), (ulong8)(id + (1L << 40))), double8, 1 + id % 4);
    CHECK_ALL(shuffle(convert_half8(bytes.lo), (ushort4)(7, 8, id, 0xffff)), half4, 107, 100, 100 + id % 8, 107);
    CHECK_ALL(shuffle2((int4)(1, 2, 3, 4), (int4)(5, 6, 7, 8), (uint2)(6, 1)), int2, 7, 2);
}

TEST(functions_take_vectors_and_scalars) {
    float4 x = (float4)(-2.5f, 0.25f, 0.5f, 8) + zero, whole;
    int4 exponents;
    CHECK_ALL(round(x), float4, -3, 0, 1, 8);
    CHECK_ALL(fmax(x, 0.3f), float4, 0.3f, 0.3f, 0.5f, 8);
    CHECK_ALL(clamp(x, 0.0f, 1.0f), float4, 0, 0.25f, 0.5f, 1);
    CHECK_ALL(ldexp(x, 2), float4, -10, 1, 2, 32);
    CHECK_ALL(step(0.5f, x), float4, 0, 0, 1, 1);
    CHECK_ALL(pown(x, (int4)(3, -1, 0, 2)), float4, -15.625f, 4, 1, 64);
    CHECK_ALL(fract(x, &whole), float4, 0.5f, 0.25f, 0.5f, 0);
    CHECK_ALL(whole, float4, -3, 0, 0, 8);
    CHECK_ALL(frexp(x, &exponents), float4, -0.625f, 0.5f, 0.5f, 0.5f);
    CHECK_ALL(exponents, int4, 2, -1, 0, 4);
    modf(x, (global float4 *)memory + id);
    CHECK(memory[4 * id] == as_int(-2.0f));
    CHECK_ALL(min((short2)(id, 100), (short)50), short2, id, 50);
    CHECK(isnan(nan((uint)id)) && isnan(nan((ulong)id)) && isnan(nan((ushort)id)));
}
