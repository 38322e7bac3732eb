// Reads a shadow map of 4096×4096 that 96,000 triangles were drawn to: stresses depth-only passes and clears.
#version 450

layout(set = 1, binding = 0) uniform sampler2D depths;
layout(location = 0) out vec4 color;

void main() {
    // The corner that four texels share.
    vec2 corner = floor(gl_FragCoord.xy) * vec2(3.0, 5.0) + vec2(129.0, 249.0);
    vec4 is_lit = vec4(greaterThan(textureGather(depths, corner / 4096.0), vec4(0.75)));
    color = vec4(vec3(0.2 + dot(is_lit, vec4(0.2))), 1.0);
}
