// Adds the vertex's colour to the attachment's, and the stored depth to green, through other numbers than their own.
#version 450

layout(input_attachment_index = 3, binding = 0) uniform subpassInput color;
layout(input_attachment_index = 1, binding = 1) uniform subpassInput depth;
layout(location = 2) flat in vec4 flat_color;
layout(location = 2) out vec4 result;

void main() {
    result = subpassLoad(color) + flat_color + vec4(0.0, subpassLoad(depth).x, 0.0, 0.0);
}
