// Passes a vertex on, with its alpha as a clip distance.
#version 450

layout(location = 0) in vec4 position;
layout(location = 1) in vec4 color;
layout(location = 0) out vec4 smooth_color;

void main() {
    gl_Position = position;
    gl_PointSize = 1.0;
    gl_ClipDistance[0] = color.a;
    smooth_color = color;
}
