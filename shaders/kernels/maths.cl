// One kernel for each function of floats of type T. Operands and results travel as doubles.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef struct { T x, y, z, other; int n, count; } Operands;

Operands get(global double4 *cases) {
    double4 given = cases[get_global_id(0)];
    return (Operands){given.x, given.y, given.z, 0, given.w, 0};
}

void put(global double4 *cases, double result, Operands *it) {
    cases[get_global_id(0)] = (double4)(result, it->other, it->count, 0);
}

#define CALL(name, ...) kernel void test_##name(global double4 *cases) { Operands it = get(cases); put(cases, name(__VA_ARGS__), &it); }
#define OF1(name) CALL(name, it.x)
#define OF2(name) CALL(name, it.x, it.y)
#define OF3(name) CALL(name, it.x, it.y, it.z)

OF1(acos) OF1(acosh) OF1(acospi) OF1(asin) OF1(asinh) OF1(asinpi) OF1(atan) OF1(atanh) OF1(atanpi) OF1(cbrt) OF1(ceil)
OF1(cos) OF1(cosh) OF1(cospi) OF1(erfc) OF1(erf) OF1(exp) OF1(exp2) OF1(exp10) OF1(expm1) OF1(fabs) OF1(floor)
OF1(ilogb) OF1(lgamma) OF1(log) OF1(log2) OF1(log10) OF1(log1p) OF1(logb) OF1(rint) OF1(round) OF1(rsqrt) OF1(sin)
OF1(sinh) OF1(sinpi) OF1(sqrt) OF1(tan) OF1(tanh) OF1(tanpi) OF1(tgamma) OF1(trunc) OF1(degrees) OF1(radians) OF1(sign)
OF2(atan2) OF2(atan2pi) OF2(copysign) OF2(fdim) OF2(fmax) OF2(fmin) OF2(fmod) OF2(hypot) OF2(maxmag) OF2(minmag)
OF2(nextafter) OF2(pow) OF2(powr) OF2(remainder) OF2(max) OF2(min) OF2(step)
OF3(fma) OF3(mad) OF3(clamp) OF3(mix) OF3(smoothstep)
CALL(ldexp, it.x, it.n) CALL(pown, it.x, it.n) CALL(rootn, it.x, it.n)
CALL(fract, it.x, &it.other) CALL(modf, it.x, &it.other) CALL(sincos, it.x, &it.other)
CALL(frexp, it.x, &it.count) CALL(lgamma_r, it.x, &it.count) CALL(remquo, it.x, it.y, &it.count)

#ifdef REDUCED
#define BOTH(of, name) of(half_##name) of(native_##name)
BOTH(OF1, cos) BOTH(OF1, exp) BOTH(OF1, exp2) BOTH(OF1, exp10) BOTH(OF1, log) BOTH(OF1, log2) BOTH(OF1, log10)
BOTH(OF1, recip) BOTH(OF1, rsqrt) BOTH(OF1, sin) BOTH(OF1, sqrt) BOTH(OF1, tan) BOTH(OF2, divide) BOTH(OF2, powr)
#endif
