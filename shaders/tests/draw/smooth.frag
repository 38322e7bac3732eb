// The interpolated colour.
#version 450

layout(location = 0) in vec4 smooth_color;
layout(location = 0) out vec4 result;

void main() {
    result = smooth_color;
}
