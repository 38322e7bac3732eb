#version 450
// Reads the first level in three ways, and fetches from the second.
layout(binding = 0) buffer Outputs { vec4 result; };
layout(set = 1, binding = 0) uniform sampler2D source;

void main() {
    result.xy = vec2(textureLod(source, vec2(0), 0).r, textureGather(source, vec2(0)).x);
    result.zw = vec2(texelFetch(source, ivec2(0), 0).r, texelFetch(source, ivec2(0), 1).r);
}
