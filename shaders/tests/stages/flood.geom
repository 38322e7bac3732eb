// Makes 256 points of each triangle, one for each pixel of a square of 16.
#version 450

layout(triangles, invocations = 4) in;
layout(points, max_vertices = 64) out;
layout(location = 2) flat out vec4 flat_color;

void main() {
    for (int point = 0; point < 64; point++) {
        gl_Position = vec4((vec2(point % 16, point / 16 + 4 * gl_InvocationID) + 0.5) / 64.0 - 1.0, 0.5, 1.0);
        gl_PointSize = 1.0;
        flat_color = vec4(1.0);
        EmitVertex();
    }
}
