// A widget that darkens downwards.
#version 450

layout(push_constant) uniform Widget { vec4 rectangle; vec4 tint; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    color = vec4(tint.rgb * (1.0 - 0.3 * uv.y), tint.a);
}
