// The provoking vertex's colour, with red and blue exchanged.
#version 450

layout(location = 2) flat in vec4 flat_color;
layout(location = 0) out vec4 result;

void main() {
    result = flat_color.bgra;
}
