// Each invocation writes a texel of its own 128 x 128 block, and reports what it then reads and whether it is resident.
#version 460
#extension GL_ARB_sparse_texture2 : require
layout(local_size_x = 2, local_size_y = 2) in;
layout(binding = 0) buffer Results { vec4 results[]; };
layout(set = 1, binding = 0, r32f) coherent uniform image2D picture;

void main() {
    ivec2 at = 128 * ivec2(gl_LocalInvocationID.xy) + 5;
    imageStore(picture, at, vec4(1 + gl_LocalInvocationIndex));
    memoryBarrierImage();
    vec4 texel;
    bool is_resident = sparseTexelsResidentARB(sparseImageLoadARB(picture, at, texel));
    results[gl_LocalInvocationIndex] = vec4(texel.x, is_resident, 0.0, 0.0);
}
