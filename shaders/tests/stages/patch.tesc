// Takes the outer levels from the first vertex's colour and the inner ones from the second's. Each invocation takes a
// component of the last vertex's colour, and the patch's colour is what each then finds that the next one took.
#version 450

layout(vertices = 4) out;
layout(location = 0) in vec4 colors[];
layout(location = 0) out float taken[];
layout(location = 1) patch out Patch { float found[4]; } whole;

void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    gl_TessLevelOuter[gl_InvocationID] = colors[0][gl_InvocationID];
    taken[gl_InvocationID] = colors[gl_PatchVerticesIn - 1][(gl_InvocationID + 3) % 4];
    barrier();
    whole.found[gl_InvocationID] = taken[(gl_InvocationID + 1) % 4];
    if (gl_InvocationID < 2) {
        gl_TessLevelInner[gl_InvocationID] = colors[1][gl_InvocationID];
    }
}
