// Uses the descriptors of set 1 in the first `uses` turns of a loop, from which their reads may be hoisted.
#version 460
layout(local_size_x = 8) in;
layout(binding = 0) buffer Words { uint uses, turns, sums[]; };
layout(set = 1, binding = 0) uniform Table { uint value; } table;
layout(set = 1, binding = 1) buffer Counter { uint value; } counter;
layout(set = 1, binding = 2) uniform usamplerBuffer texels;
layout(set = 1, binding = 3) uniform usampler2D picture;

void main() {
    uint sum = 0;
    for (uint turn = 0; turn < turns; turn++) {
        if (turn < uses) {
            sum += table.value + texelFetch(texels, 0).x + textureLod(picture, vec2(0.5), 1.0).x;
            atomicAdd(counter.value, 1);
        }
    }
    sums[gl_LocalInvocationIndex] = sum;
}
