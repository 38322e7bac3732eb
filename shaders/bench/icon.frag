// A round widget with a soft edge.
#version 450

layout(push_constant) uniform Widget { vec4 rectangle; vec4 tint; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    color = vec4(tint.rgb, clamp(6.0 - 12.0 * length(uv - 0.5), 0.0, 1.0));
}
