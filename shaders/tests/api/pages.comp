// Each invocation adds to the first word of its own 64 KiB page, writes the second, and reports both.
#version 460
layout(local_size_x = 4) in;
layout(binding = 0) buffer Results { uvec2 results[]; };
layout(set = 1, binding = 0) volatile buffer Pages { uint words[]; };

void main() {
    uint page = gl_LocalInvocationIndex, first = page << 14;
    atomicAdd(words[first], 10 + page);
    words[first + 1] = 20 + page;
    memoryBarrierBuffer();
    results[page] = uvec2(words[first], words[first + 1]);
}
