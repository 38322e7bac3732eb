// clang-15 -c -x cl -cl-std=CL2.0 -target spir64 -O0 -emit-llvm -Xclang -no-opaque-pointers saxpy.cl -o saxpy.bc
// llvm-spirv-15 saxpy.bc -o saxpy.spv
kernel void saxpy(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
