// Captures a vertex as it came.
#version 450

layout(location = 0) in vec4 position;
layout(location = 1) in vec4 color;

layout(xfb_buffer = 0) out gl_PerVertex { layout(xfb_offset = 0) vec4 gl_Position; };
layout(location = 2, xfb_buffer = 0, xfb_offset = 16) flat out vec4 flat_color;

void main() {
    gl_Position = position;
    flat_color = color;
}
