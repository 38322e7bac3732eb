// The shaders of the pipeline tests. A macro chooses one. Rays go down the z axis from (x + 0.5, y + 0.5, 0).
#version 460
#extension GL_EXT_ray_tracing : require

struct Payload { uint depth; float log[15]; };
layout(binding = 0) buffer Results { Payload results[]; };
layout(push_constant) uniform Push { uvec2 world; uint flags, depth; };
layout(shaderRecordEXT) readonly buffer Record { uint tag; };

#if defined(GENERATE) || defined(RECURSE)
#define TRACE traceRayEXT(accelerationStructureEXT(world), flags, 0xff, 0, 1, gl_LaunchIDEXT.x % 2, \
                          vec3(vec2(gl_LaunchIDEXT.xy) + 0.5, 0.0), 0.25, vec3(0.0, 0.0, 2.0), 50.0, 0)
#endif
#define PLACE (gl_LaunchIDEXT.x + gl_LaunchSizeEXT.x * (gl_LaunchIDEXT.y + gl_LaunchSizeEXT.y * gl_LaunchIDEXT.z))

#if defined(GENERATE)
layout(location = 0) rayPayloadEXT Payload payload;
void main() {
    payload = results[PLACE];
    TRACE;
    results[PLACE] = payload;
}

#elif defined(CALL)
layout(location = 0) callableDataEXT Payload payload;
void main() {
    payload = results[PLACE];
    // Neighbours make different numbers of calls, to different shaders.
    for (uint turn = 0; turn < gl_LaunchIDEXT.x % 4; turn++) executeCallableEXT((gl_LaunchIDEXT.x + turn) % 2, 0);
    results[PLACE] = payload;
}

#elif defined(CALLABLE)
layout(location = 0) callableDataInEXT Payload payload;
void main() {
    payload.log[0] = 10.0 * payload.log[0] + tag;
    if (payload.depth++ < depth) executeCallableEXT(0, 0);
}

#elif defined(SLAB)
hitAttributeEXT vec3 attributes;
// Reports hits at 4, 2 and 3 more than the primitive's number, and one that is out of range.
void main() {
    float accepted = float(reportIntersectionEXT(60.0, 9u));
    for (uint turn = 0; turn < 3; turn++) {
        attributes = vec3(turn, accepted, gl_RayTmaxEXT);
        accepted += float(reportIntersectionEXT(gl_PrimitiveID + vec3(4.0, 2.0, 3.0)[turn], turn));
    }
}

#else
layout(location = 0) rayPayloadInEXT Payload payload;
#if defined(MISS)
void main() {
    payload.log[0] = -float(tag);
    payload.log[1] = gl_RayTmaxEXT;
}

#elif defined(RECURSE)
void main() {
    uint own = ++payload.depth;
    if (own < depth) TRACE;
    payload.log[0] += own;
}

#elif defined(JUDGE)
// Ignores the hits of the kind that the record has, or with 1000 there ends the ray.
void main() {
    payload.depth++;
    if (gl_HitKindEXT == tag) ignoreIntersectionEXT;
    if (tag == 1000) terminateRayEXT;
}

#else
hitAttributeEXT vec3 attributes;
void main() {
    vec3 point = gl_ObjectRayOriginEXT + gl_HitTEXT * gl_ObjectRayDirectionEXT;
    payload.log = float[](tag, gl_HitTEXT, gl_HitKindEXT, attributes.x, attributes.y, attributes.z, gl_PrimitiveID,
                          gl_GeometryIndexEXT, gl_InstanceID, gl_InstanceCustomIndexEXT, point.z,
                          gl_ObjectToWorldEXT[3].z, gl_WorldToObjectEXT[2][2], gl_RayTminEXT, gl_IncomingRayFlagsEXT);
}
#endif
#endif
