// A triangle that covers the screen.
#version 450

void main() {
    gl_Position = vec4(4 * (gl_VertexIndex & 1) - 1, 2 * (gl_VertexIndex & 2) - 1, 0.0, 1.0);
}
