// The pull of every body on every other: vector arithmetic in a long loop, through a call that takes pointers.
void attract(float3 *pull, const float4 *own, float4 other) {
    float3 apart = other.xyz - own->xyz;
    float inverse = rsqrt(dot(apart, apart) + 0.01f);
    *pull += apart * (other.w * inverse * inverse * inverse);
}

kernel void nbody(global float4 *pulls, global const float4 *bodies, int n) {
    size_t i = get_global_id(0);
    float4 own = bodies[i];
    float3 pull = 0;
    for (int other = 0; other < n; other++) attract(&pull, &own, bodies[other]);
    pulls[i] = (float4)(pull, 0);
}
