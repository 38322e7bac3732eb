// Diffuse light and a highlight.
#version 450

layout(location = 0) in vec3 to_eye;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 albedo;
layout(location = 0) out vec4 color;

const vec3 SUN = vec3(0.48, 0.36, 0.8);

void main() {
    vec3 n = normalize(normal), halfway = normalize(SUN + normalize(to_eye));
    float gloss = pow(max(dot(n, halfway), 1e-3), 40.0);
    color = vec4(albedo * (0.15 + max(dot(n, SUN), 0.0)) + 0.4 * gloss, 1.0);
}
