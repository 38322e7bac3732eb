// Every binding has a view of one level of R8G8B8A8_UNORM. A comment after a statement is the report that it causes.
#version 450
layout(binding = 0) buffer Outputs { uint sum; };
layout(set = 1, binding = 0, rgba8) uniform image2D right;
layout(set = 1, binding = 1, rgba16f) uniform image2D wrong;
layout(set = 1, binding = 2) uniform sampler2D floats;
layout(set = 1, binding = 3) uniform usampler2D integers;

void main() {
    imageStore(right, ivec2(0), imageLoad(right, ivec2(0)) + textureLod(floats, vec2(0), 9));
    imageStore(wrong, ivec2(0), vec4(1)); // mismatched format of "wrong" (set 1, binding 1): writes a view of R8G8B8A8_UNORM as R16G16B16A16_SFLOAT
    sum = texelFetch(integers, ivec2(0), 0).x; // mismatched format of "integers" (set 1, binding 3): reads a view of R8G8B8A8_UNORM as integers
    sum += textureSize(floats, 0).x + imageSize(wrong).x;
    sum += textureSize(floats, 3).x; // out-of-range use of "floats" (set 1, binding 2): uses level 3 of 1
}
