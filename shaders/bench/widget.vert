// One of 3000 small rectangles, as in a user interface: stresses the cost of a draw and of changing pipelines.
#version 450

layout(push_constant) uniform Widget { vec4 rectangle; vec4 tint; };
layout(location = 0) out vec2 uv;

const vec2 CORNERS[6] = vec2[](vec2(0, 0), vec2(1, 0), vec2(0, 1), vec2(0, 1), vec2(1, 0), vec2(1, 1));
const vec2 HALF_PICTURE = vec2(640.0, 360.0);

void main() {
    uv = CORNERS[gl_VertexIndex];
    gl_Position = vec4((rectangle.xy + uv * rectangle.zw) / HALF_PICTURE - 1.0, 0.0, 1.0);
}
