// Grass below and rock above, in diffuse light.
#version 450

layout(location = 0) in vec3 normal;
layout(location = 1) in float height;
layout(location = 0) out vec4 color;

void main() {
    vec3 albedo = mix(vec3(0.2, 0.5, 0.1), vec3(0.8, 0.7, 0.6), 0.5 + 0.5 * height);
    color = vec4(albedo * max(dot(normalize(normal), vec3(0.48, 0.36, 0.8)), 0.0), 1.0);
}
