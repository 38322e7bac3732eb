// For each integer type, a kernel that applies every integer function, and one that makes every conversion to it.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define FUNCTIONS(T, ...) kernel void functions_##T(global long4 *cases, global long16 *results) { \
    size_t i = get_global_id(0); \
    T x = cases[i].x, y = cases[i].y, z = cases[i].z; \
    results[2 * i] = (long16)(abs(x), abs_diff(x, y), add_sat(x, y), sub_sat(x, y), hadd(x, y), rhadd(x, y), \
        clamp(x, y, z), clz(x), ctz(x), popcount(x), mul_hi(x, y), mad_hi(x, y, z), mad_sat(x, y, z), max(x, y), \
        min(x, y), rotate(x, y)); \
    results[2 * i + 1].lo.lo = (long4)(bitselect(x, y, z), __VA_ARGS__); \
}

FUNCTIONS(char, upsample(x, (uchar)y), 0, 0) FUNCTIONS(uchar, upsample(x, y), 0, 0)
FUNCTIONS(short, upsample(x, (ushort)y), 0, 0) FUNCTIONS(ushort, upsample(x, y), 0, 0)
FUNCTIONS(int, upsample(x, (uint)y), mul24(x >> 8, y >> 8), mad24(x >> 8, y >> 8, z))
FUNCTIONS(uint, upsample(x, y), mul24(x >> 8, y >> 8), mad24(x >> 8, y >> 8, z))
FUNCTIONS(long, 0, 0, 0) FUNCTIONS(ulong, 0, 0, 0)

#define ROUNDED(name, x) name##_rte(x), name##_rtz(x), name##_rtp(x), name##_rtn(x)

#define CONVERSIONS(T) kernel void conversions_##T(global long *bits, global double *reals, global long16 *integers, global double16 *floats) { \
    size_t i = get_global_id(0); \
    long n = bits[i]; \
    double x = reals[i]; \
    integers[2 * i] = (long16)(ROUNDED(convert_##T##_sat, x), ROUNDED(convert_##T##_sat, (float)x), \
        ROUNDED(convert_##T##_sat, (half)x), ROUNDED(convert_##T, fmod(fabs(x), 100))); \
    integers[2 * i + 1].lo = (long8)(convert_##T##_sat((char)n), convert_##T##_sat((uchar)n), convert_##T##_sat((short)n), \
        convert_##T##_sat((ushort)n), convert_##T##_sat((int)n), convert_##T##_sat((uint)n), convert_##T##_sat(n), \
        convert_##T##_sat((ulong)n)); \
    floats[i] = (double16)(ROUNDED(convert_double, (T)n), ROUNDED(convert_float, (T)n), ROUNDED(convert_half, (T)n), \
        ROUNDED(convert_float, x)); \
}

CONVERSIONS(char) CONVERSIONS(uchar) CONVERSIONS(short) CONVERSIONS(ushort)
CONVERSIONS(int) CONVERSIONS(uint) CONVERSIONS(long) CONVERSIONS(ulong)
