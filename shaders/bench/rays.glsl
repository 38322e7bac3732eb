// Each invocation follows one ray of a list. A macro chooses the shader.
//   comp: a query for the distance to the nearest hit. Bound by traversal.
//   rgen, rahit, rchit, rmiss: a pipeline that sees through every other triangle, and adds the distance of a second ray
//   from there towards the light. Bound by calls between shaders.
#version 460
#extension GL_EXT_ray_query : require
#extension GL_EXT_ray_tracing : require
#extension GL_EXT_scalar_block_layout : require
struct Ray { vec3 origin, direction; };
layout(binding = 0, scalar) readonly buffer Rays { Ray rays[]; };
layout(binding = 1) writeonly buffer Distances { float distances[]; };
layout(push_constant) uniform Push { uvec2 world; };
const float NEAR = 0.01, FAR = 100.0;

#if defined(comp)
layout(local_size_x = 64) in;
void main() {
    Ray ray = rays[gl_GlobalInvocationID.x];
    rayQueryEXT query;
    rayQueryInitializeEXT(query, accelerationStructureEXT(world), gl_RayFlagsOpaqueEXT, 0xff, ray.origin, NEAR,
                          ray.direction, FAR);
    while (rayQueryProceedEXT(query)) {}
    bool hit = rayQueryGetIntersectionTypeEXT(query, true) != gl_RayQueryCommittedIntersectionNoneEXT;
    distances[gl_GlobalInvocationID.x] = hit ? rayQueryGetIntersectionTEXT(query, true) : 0.0;
}

#elif defined(rgen)
layout(location = 0) rayPayloadEXT float total;
void main() {
    uint index = gl_LaunchIDEXT.y * gl_LaunchSizeEXT.x + gl_LaunchIDEXT.x;
    total = 0.0;
    traceRayEXT(accelerationStructureEXT(world), 0, 0xff, 0, 0, 0, rays[index].origin, NEAR, rays[index].direction, FAR, 0);
    distances[index] = total;
}

#elif defined(rahit)
void main() {
    if (gl_PrimitiveID % 2 != 0) ignoreIntersectionEXT;
}

#elif defined(rchit)
layout(location = 0) rayPayloadInEXT float total;
void main() {
    bool isFirst = total == 0.0;
    total += gl_HitTEXT;
    vec3 point = gl_WorldRayOriginEXT + gl_HitTEXT * gl_WorldRayDirectionEXT;
    if (isFirst) traceRayEXT(accelerationStructureEXT(world), 0, 0xff, 0, 0, 0, point, NEAR, vec3(0.3, 1.0, 0.2), FAR, 0);
}

#else
void main() {}
#endif
