// C = A * B in 64x64 tiles through shared memory, with a 4x4 block of sums in each invocation.
#version 450
#define TILE 64
#define DEPTH 16
#define BLOCK 4
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Push { uint N; uint K; };
shared float tileA[DEPTH][TILE + 1];  // transposed, and padded against bank conflicts
shared float tileB[DEPTH][TILE];

void main() {
    uvec2 origin = gl_WorkGroupID.xy * TILE;
    uvec2 local = gl_LocalInvocationID.xy;
    float sums[BLOCK][BLOCK];
    for (uint i = 0; i < BLOCK; i++)
        for (uint j = 0; j < BLOCK; j++) sums[i][j] = 0.0;

    for (uint k0 = 0; k0 < K; k0 += DEPTH) {
        for (uint n = 0; n < TILE * DEPTH / 256; n++) {
            uint e = gl_LocalInvocationIndex + n * 256;
            tileA[e % DEPTH][e / DEPTH] = a[(origin.y + e / DEPTH) * K + k0 + e % DEPTH];
            tileB[e / TILE][e % TILE] = b[(k0 + e / TILE) * N + origin.x + e % TILE];
        }
        barrier();
        for (uint k = 0; k < DEPTH; k++) {
            float fromA[BLOCK], fromB[BLOCK];
            for (uint i = 0; i < BLOCK; i++) {
                fromA[i] = tileA[k][local.y + 16 * i];
                fromB[i] = tileB[k][local.x + 16 * i];
            }
            for (uint i = 0; i < BLOCK; i++)
                for (uint j = 0; j < BLOCK; j++) sums[i][j] += fromA[i] * fromB[j];
        }
        barrier();
    }
    for (uint i = 0; i < BLOCK; i++)
        for (uint j = 0; j < BLOCK; j++)
            c[(origin.y + local.y + 16 * i) * N + origin.x + local.x + 16 * j] = sums[i][j];
}
