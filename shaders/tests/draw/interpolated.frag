// One value in each way of interpolating it, and the reciprocal of w.
#version 450

layout(location = 0) in vec4 smooth_color;
layout(location = 1) noperspective in vec4 linear_color;
layout(location = 2) flat in vec4 flat_color;
layout(location = 0) out vec4 result;

void main() {
    result = vec4(smooth_color.x, linear_color.x, flat_color.x, gl_FragCoord.w);
}
