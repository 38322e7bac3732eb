// Captures the red of each of a triangle's six vertices.
#version 450

layout(triangles_adjacency) in;
layout(points, max_vertices = 1) out;
layout(location = 0) in vec4 colors[];
layout(location = 2) flat out vec4 flat_color;
layout(location = 3, xfb_buffer = 0, xfb_offset = 0) out uint seen[6];

void main() {
    for (int vertex = 0; vertex < 6; vertex++) {
        seen[vertex] = uint(colors[vertex].r);
    }
    gl_PointSize = 1.0;
    EmitVertex();
}
