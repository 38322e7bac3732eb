// Passes a vertex on, to the layer with its instance's number.
#version 450
#extension GL_ARB_shader_viewport_layer_array : require

layout(location = 0) in vec4 position;
layout(location = 1) in vec4 color;
layout(location = 2) flat out vec4 flat_color;

void main() {
    gl_Position = position;
    gl_Layer = gl_InstanceIndex;
    flat_color = color;
}
