// A shader for every stage, of which a macro chooses one. With SUBJECT, exactly one of its invocations calls `body`.
#extension GL_EXT_buffer_reference : require
#if defined(rgen) || defined(rint) || defined(rahit) || defined(rchit) || defined(rmiss) || defined(rcall)
#extension GL_EXT_ray_tracing : require
#endif

layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
layout(push_constant) uniform Arguments { uvec2 world; Words near; Words stray; int far; };

#ifdef SUBJECT
void body();
#else
void body() {}
#endif

#if defined(vert)
void main() {
    body();
    gl_Position = vec4(-0.125, 0.375, 0.0, 1.0);
    gl_PointSize = 1.0;
}
#elif defined(tesc)
layout(vertices = 2) out;
void main() {
    if (gl_InvocationID == 1) body();
    gl_TessLevelOuter[gl_InvocationID] = 1.0;
}
#elif defined(tese)
layout(isolines, point_mode) in;
void main() {
    if (gl_TessCoord.x == 1.0) body();
    gl_Position = vec4(0.125, 0.125, 0.0, 1.0);
    gl_PointSize = 1.0;
}
#elif defined(geom)
layout(points) in;
layout(points, max_vertices = 1) out;
void main() {
    body();
    gl_PointSize = 1.0;
}
#elif defined(rgen)
layout(location = 0) rayPayloadEXT uint payload;
layout(location = 1) callableDataEXT uint data;
void main() {
    if (gl_LaunchIDEXT.x != 2) return;
    body();
    for (float z = -1.0; z < 2.0; z += 2.0) {
        traceRayEXT(accelerationStructureEXT(world), 0, 0xff, 0, 0, 0, vec3(0.0), 0.0, vec3(0.0, 0.0, z), 9.0, 0);
    }
    executeCallableEXT(0, 1);
}
#elif defined(rint)
void main() {
    body();
    reportIntersectionEXT(1.5, 0);
}
#elif defined(comp)
layout(local_size_x = 2) in;
void main() {
    if (gl_GlobalInvocationID.x == 5) body();
}
#else
void main() { body(); }
#endif
