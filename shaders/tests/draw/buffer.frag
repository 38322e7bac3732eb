// The colour in a buffer.
#version 450

layout(binding = 0) readonly buffer Paint { vec4 paint; };
layout(location = 0) out vec4 result;

void main() {
    result = paint;
}
