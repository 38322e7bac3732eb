// Passes the vertex on, with the number of its draw in the alpha of its colour.
#version 460
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 color;
layout(location = 0) out vec4 passed;

void main() {
    gl_Position = position;
    passed = vec4(color.rgb, gl_DrawID);
}
