// A 4-bit quantised matrix times a vector, as in a language model: a workgroup for each row.
#version 450
layout(local_size_x = 32) in;
// A block is 32 weights and a half-precision scale. Byte i holds weights i and i + 16.
layout(binding = 0) readonly buffer Weights { uvec4 weights[]; };
layout(binding = 1) readonly buffer Scales { uint scales[]; };
layout(binding = 2) readonly buffer X { vec4 x[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Push { uint blocksPerRow; };
shared float partial[32];

vec4 dequantise(uint word) { return vec4((uvec4(word) >> uvec4(0, 8, 16, 24)) & 15u) - 8.0; }

void main() {
    uint row = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x;
    float sum = 0.0;
    for (uint b = lane; b < blocksPerRow; b += 32) {
        uint block = row * blocksPerRow + b;
        uvec4 words = weights[block];
        float blockSum = 0.0;
        for (uint i = 0; i < 4; i++)
            blockSum += dot(dequantise(words[i]), x[8 * b + i]) + dot(dequantise(words[i] >> 4), x[8 * b + 4 + i]);
        sum += unpackHalf2x16(scales[block / 2])[block % 2] * blockSum;
    }
    partial[lane] = sum;
    barrier();
    for (uint stride = 16; stride > 0; stride >>= 1) {
        if (lane < stride) partial[lane] += partial[lane + stride];
        barrier();
    }
    if (lane == 0) y[row] = partial[0];
}
