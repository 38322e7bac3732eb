// Twice the input attachment, plus the vertex's colour.
#version 450

layout(input_attachment_index = 0, binding = 0) uniform subpassInput earlier;
layout(location = 2) flat in vec4 flat_color;
layout(location = 0) out vec4 result;

void main() {
    result = 2.0 * subpassLoad(earlier) + flat_color;
}
