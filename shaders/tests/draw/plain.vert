// Passes a vertex on, moved once for each instance and view before it.
#version 450
#extension GL_EXT_multiview : require

layout(push_constant) uniform Constants { vec4 stride; };

layout(location = 0) in vec4 position;
layout(location = 1) in vec4 color;

layout(location = 0) out vec4 smooth_color;
layout(location = 1) noperspective out vec4 linear_color;
layout(location = 2) flat out vec4 flat_color;

void main() {
    gl_Position = position + stride * float(gl_InstanceIndex + gl_ViewIndex);
    gl_PointSize = 1.0;
    smooth_color = linear_color = flat_color = color;
}
