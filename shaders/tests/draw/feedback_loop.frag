// Twice the texel under the fragment, plus the vertex's colour.
#version 450
#extension GL_EXT_samplerless_texture_functions : require

layout(binding = 0) uniform texture2D earlier;
layout(location = 2) flat in vec4 flat_color;
layout(location = 0) out vec4 result;

void main() {
    result = 2.0 * texelFetch(earlier, ivec2(gl_FragCoord.xy), 0) + flat_color;
}
