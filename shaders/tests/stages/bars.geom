// Each invocation tries to emit as many squares of 8 pixels as the point's red says, side by side, although it declares
// room for only three. The second invocation's are 4 pixels lower. A square's colour says where it came from.
#version 450

layout(points, invocations = 2) in;
layout(triangle_strip, max_vertices = 12) out;
layout(location = 0) in vec4 colors[];
layout(location = 2) flat out vec4 flat_color;

void corner(int square, int x, int y) {
    gl_Position = gl_in[0].gl_Position + vec4(10 * square + 8 * x, 4 * gl_InvocationID + 8 * y, 0, 0) / 64.0;
    flat_color = vec4(gl_PrimitiveIDIn, gl_InvocationID, square, 1.0);
    EmitVertex();
}

void main() {
    for (int square = 0; square < int(colors[0].r); square++) {
        corner(square, 0, 0);
        corner(square, 1, 0);
        corner(square, 0, 1);
        corner(square, 1, 1);
        EndPrimitive();
    }
}
