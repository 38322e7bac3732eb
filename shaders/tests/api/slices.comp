#version 450
// Gives the depth and the first texel of one 3D view, as a storage image and as a sampled one.
layout(binding = 0) buffer Outputs { vec4 result; };
layout(set = 1, binding = 0, r32f) readonly uniform image3D stored;
layout(set = 1, binding = 1) uniform sampler3D sampled;

void main() {
    result.xy = vec2(imageSize(stored).z, imageLoad(stored, ivec3(0)).r);
    result.zw = vec2(textureSize(sampled, 0).z, texelFetch(sampled, ivec3(0), 0).r);
}
