// Reads a ray's cull mask and the vertices that it hit. A macro chooses the shader. Ray n goes down the z axis from
// (n + 0.25, 0.25, 0). Debian 12's glslang lacks GL_EXT_ray_tracing_position_fetch, so its SPIR-V is spelt out.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_ray_cull_mask : require
#extension GL_EXT_ray_query : require
#extension GL_EXT_ray_tracing : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_spirv_intrinsics : require

struct Found { vec3 candidate[3], committed[3]; float cull_mask; };
layout(buffer_reference, scalar) buffer Results { Found found[]; };
layout(push_constant) uniform Push { uvec2 world; Results results; };
#define CULL_MASK(n) 0xabcd00 + n
#define RAY(n) vec3(n + 0.25, 0.25, 0.0), 0.0, vec3(0.0, 0.0, 1.0), 100.0

#if defined(comp)
layout(local_size_x = 1) in;
spirv_instruction(extensions = ["SPV_KHR_ray_tracing_position_fetch"], capabilities = [5391], id = 5340)
vec3[3] positions(spirv_by_reference rayQueryEXT query, int is_committed);
void main() {
    uint n = gl_GlobalInvocationID.x;
    rayQueryEXT query;
    rayQueryInitializeEXT(query, accelerationStructureEXT(world), 0, CULL_MASK(n), RAY(n));
    while (rayQueryProceedEXT(query)) {
        results.found[n].candidate = positions(query, 0);
        rayQueryConfirmIntersectionEXT(query);
    }
    if (rayQueryGetIntersectionTypeEXT(query, true) != 0) results.found[n].committed = positions(query, 1);
}

#elif defined(rgen)
layout(location = 0) rayPayloadEXT float unused;
void main() {
    uint n = gl_LaunchIDEXT.x;
    traceRayEXT(accelerationStructureEXT(world), 0, CULL_MASK(n), 0, 0, 1, RAY(n), 0);
}

#elif defined(rmiss)
void main() { results.found[gl_LaunchIDEXT.x].cull_mask = -1.0 - gl_CullMaskEXT; }

#else
spirv_decorate(extensions = ["SPV_KHR_ray_tracing_position_fetch"], capabilities = [5336], 11, 5335)
spirv_storage_class(1) vec3 positions[3];
void main() {
#if defined(rahit)
    results.found[gl_LaunchIDEXT.x].candidate = positions;
#else
    for (int at = 0; at < 3; at++) results.found[gl_LaunchIDEXT.x].committed[at] = positions[at];
    results.found[gl_LaunchIDEXT.x].cull_mask = gl_CullMaskEXT;
#endif
}
#endif
