// 640,000 triangles of about three pixels, which overlap in no order: stresses set-up, depth and filling waves.
#version 450

layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 tint;
layout(location = 0) out vec4 color;

const vec3 SUN = vec3(0.48, 0.36, 0.8);

void main() {
    color = vec4(tint * (0.15 + max(dot(normalize(vec3(uv - 0.5, 0.7)), SUN), 0.0)), 1.0);
}
