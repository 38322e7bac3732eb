// All-pairs gravity, with bodies staged in shared memory a tile at a time.
#version 450
#define TILE 256
layout(local_size_x = TILE) in;
layout(binding = 0) readonly buffer Bodies { vec4 bodies[]; };  // position and mass
layout(binding = 1) writeonly buffer Accelerations { vec4 accelerations[]; };
layout(push_constant) uniform Push { uint count; float softening; };
shared vec4 tile[TILE];

vec3 pull(vec3 position, vec4 other) {
    vec3 d = other.xyz - position;
    float inverse = inversesqrt(dot(d, d) + softening);
    return d * (other.w * inverse * inverse * inverse);
}

void main() {
    vec3 position = bodies[gl_GlobalInvocationID.x].xyz;
    vec3 sum = vec3(0.0);
    for (uint base = 0; base < count; base += TILE) {
        tile[gl_LocalInvocationID.x] = bodies[base + gl_LocalInvocationID.x];
        barrier();
        for (uint j = 0; j < TILE; j++) sum += pull(position, tile[j]);
        barrier();
    }
    accelerations[gl_GlobalInvocationID.x] = vec4(sum, 0.0);
}
