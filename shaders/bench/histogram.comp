// A histogram of bytes: atomics in shared memory, merged with atomics in a buffer.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 1) buffer Bins { uint bins[256]; };
layout(push_constant) uniform Push { uint perGroup; };
shared uint localBins[256];

void main() {
    uint lane = gl_LocalInvocationID.x;
    localBins[lane] = 0;
    barrier();
    for (uint i = lane; i < perGroup; i += 256) {
        uint word = words[gl_WorkGroupID.x * perGroup + i];
        for (int shift = 0; shift < 32; shift += 8) atomicAdd(localBins[bitfieldExtract(word, shift, 8)], 1);
    }
    barrier();
    if (localBins[lane] != 0) atomicAdd(bins[lane], localBins[lane]);
}
