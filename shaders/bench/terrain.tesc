// Divides each edge by its distance from the eye, so that hardly any two patches have the same levels.
#version 450

layout(vertices = 4) out;
layout(location = 0) in vec2 corner[];
layout(location = 0) out vec2 control[];

float level(int from, int to) {
    return 30.0 - 9.0 * distance(0.5 * (corner[from] + corner[to]), vec2(0.3, 1.2));
}

void main() {
    control[gl_InvocationID] = corner[gl_InvocationID];
    if (gl_InvocationID == 0) {
        gl_TessLevelOuter = float[](level(0, 2), level(0, 1), level(1, 3), level(2, 3));
        gl_TessLevelInner = float[](level(0, 3), level(0, 3));
    }
}
