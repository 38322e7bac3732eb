// Uses a descriptor of each type. The first invocation's first results have known values; the rest reads and writes far
// and wide, and treats the picture as images of other shapes.
#version 460
layout(local_size_x = 16) in;
layout(binding = 0) buffer Results { vec4 known, rest[16]; };
layout(binding = 1) uniform Table { vec4 table[4]; };
layout(binding = 2) uniform samplerBuffer texels;
layout(binding = 3, r32ui) uniform uimage2D target;
layout(binding = 4) uniform sampler2D pictures[2];
layout(binding = 5) uniform samplerCubeArrayShadow cube;
layout(binding = 6) uniform sampler3D volume;
layout(binding = 7) uniform sampler2DMSArray samples;

void main() {
    int at = int(gl_LocalInvocationIndex), far = at * at * at << at;
    vec3 position = vec3(at, far, 3 - at) / 7.0 + 0.25;
    if (at == 0)
        known = vec4(table[1].y, texelFetch(texels, 2).x, textureLod(pictures[1], vec2(0.5), 1.0).x, imageSize(target).x);
    imageAtomicAdd(target, ivec2(at, far), 1);
    imageStore(target, ivec2(far, at + 1), uvec4(7));
    rest[at] = table[far] + texelFetch(texels, far) + imageLoad(target, ivec2(at))
        + textureGrad(pictures[0], position.xy, position.yz / 64.0, position.zx / 9.0)
        + textureGather(pictures[far >> 20], position.xy) + texelFetch(pictures[1], ivec2(far, at), at & 3)
        + textureGather(cube, vec4(position, at), 0.5) + textureLod(volume, position, 0.3 * at)
        + texelFetch(samples, ivec3(at, far, at & 1), at);
}
