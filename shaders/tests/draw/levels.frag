// Samples two texels to a pixel. Odd columns are helpers by then, and odd rows are discarded afterwards.
#version 460
#extension GL_EXT_demote_to_helper_invocation : require

layout(binding = 0) uniform sampler2D levels;
layout(location = 0) out vec4 result;

void discard_if(bool condition) {
    if (condition) discard;
}

void main() {
    ivec2 parity = ivec2(gl_FragCoord.xy) & 1;
    if (parity.x == 1) demote;
    vec2 at = 2.0 * gl_FragCoord.xy / textureSize(levels, 0);
    result = vec4(texture(levels, at).r, texture(levels, at, 1.0).r, textureQueryLod(levels, vec2(16.0 * at.x, 0.0)));
    discard_if(parity.y == 1);
}
