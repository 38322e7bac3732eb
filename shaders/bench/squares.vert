// A square of 5×5 vertices for each instance, placed in pixels.
#version 450

struct Square { vec2 corner; float side; float depth; vec4 tint; };
layout(binding = 0) readonly buffer Squares { Square squares[]; };
layout(push_constant) uniform Push { vec2 extent; };
layout(location = 0) out vec2 uv;
layout(location = 1) out vec3 tint;

void main() {
    Square square = squares[gl_InstanceIndex];
    uv = vec2(gl_VertexIndex % 5, gl_VertexIndex / 5) / 4.0;
    tint = square.tint.rgb;
    gl_Position = vec4(2.0 * (square.corner + uv * square.side) / extent - 1.0, square.depth, 1.0);
}
