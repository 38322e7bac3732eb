// A bitonic sort of each run of 512 words: indices made of masks, and stores that depend on the data.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer Keys { uint keys[]; };
shared uint run[512];

void main() {
    uint own = gl_LocalInvocationID.x, start = gl_WorkGroupID.x * 512;
    for (uint i = own; i < 512; i += 256) run[i] = keys[start + i];
    barrier();
    for (uint size = 2; size <= 512; size *= 2) {
        for (uint gap = size / 2; gap > 0; gap /= 2) {
            uint i = 2 * own - (own & (gap - 1)), first = run[i], second = run[i + gap];
            if ((first > second) == ((i & size) == 0)) {
                run[i] = second;
                run[i + gap] = first;
            }
            barrier();
        }
    }
    for (uint i = own; i < 512; i += 256) keys[start + i] = run[i];
}
