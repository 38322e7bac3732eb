// A spot that fades towards its rim.
#version 450

layout(location = 0) in vec2 uv;
layout(location = 1) flat in vec4 tint;
layout(location = 0) out vec4 color;

void main() {
    color = vec4(tint.rgb, tint.a * (1.0 - 2.0 * dot(uv - 0.5, uv - 0.5)));
}
