// survey.comp in HLSL.
#define GROUP 44
[[vk::binding(0)]] RWStructuredBuffer<uint> outputs;
[[vk::binding(1)]] StructuredBuffer<uint4> inputs;
groupshared uint keys[GROUP];
groupshared uint oddCount;

uint gcd(uint a, uint b) {
    while (b != 0) {
        uint rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

[numthreads(GROUP, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint local : SV_GroupIndex) {
    uint total, stride;
    inputs.GetDimensions(total, stride);
    uint4 words = inputs[id.x];
    uint key = words.x;
    keys[local] = key;
    if (local == 0) oddCount = 0;
    GroupMemoryBarrierWithGroupSync();
    InterlockedAdd(oddCount, key & 1);
    uint rank = 0;
    for (uint i = 0; i < GROUP; i++) {
        if (keys[i] >= key) continue;
        rank++;
    }
    GroupMemoryBarrierWithGroupSync();
    outputs[id.x] = rank;
    outputs[total + id.x] = oddCount;
    outputs[2 * total + id.x] = gcd(words.y % 360, words.z % 360);
    uint picked;
    switch (key % 4) {
    case 0: picked = countbits(key); break;
    case 1: case 2: picked = key >> 7; break;
    default: picked = min(key, words.w); break;
    }
    outputs[3 * total + id.x] = picked;
    outputs[4 * total + id.x] = asuint(mul(float2x2(1.0, 3.0, 2.0, 4.0), float2(key % 16, rank)).y);
}
