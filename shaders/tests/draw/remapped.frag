// The vertex's colour, with the stored depth added to green. Neither attachment has its usual number.
#version 450

layout(input_attachment_index = 0, binding = 0) uniform subpassInput depth;
layout(location = 2) flat in vec4 flat_color;
layout(location = 2) out vec4 result;

void main() {
    result = flat_color + vec4(0.0, subpassLoad(depth).x, 0.0, 0.0);
}
