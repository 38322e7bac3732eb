#version 460
// Derivatives and implicit levels of detail in a workgroup whose width is no power of two.
#extension GL_NV_compute_shader_derivatives : require
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 6, local_size_y = 4, local_size_z = 2) in;
#ifdef LINEAR
layout(derivative_group_linearNV) in;
#else
layout(derivative_group_quadsNV) in;
#endif
layout(binding = 0) buffer Results { vec4 results[]; };
layout(binding = 1) uniform sampler2D images[2];

void main() {
    uvec3 id = gl_LocalInvocationID;
    float height = float(gl_LocalInvocationIndex * gl_LocalInvocationIndex);
    // Neighbours in a row sample different images.
    float level = texture(images[nonuniformEXT(id.x % 2)], vec2(id.x % 2, 0) / 4).x;
    results[gl_LocalInvocationIndex] = vec4(dFdxFine(height), dFdyFine(height), level, (id.z * 4 + id.y) * 6 + id.x);
}
