// Writes 32 bytes of floats for each pixel, four layers deep: stresses hidden-surface removal and storing tiles.
#version 450

layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 tint;
layout(location = 0) out vec4 albedo;
layout(location = 1) out vec4 normal;
layout(location = 2) out vec4 position;

void main() {
    albedo = vec4(tint, 1.0);
    normal = vec4(normalize(vec3(uv - 0.5, 0.7)), 0.0);
    position = vec4(gl_FragCoord.xy / 640.0, -gl_FragCoord.z, 1.0);
}
