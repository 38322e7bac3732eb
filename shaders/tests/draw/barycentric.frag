// The weights of the second and the third vertex, and the red of each.
#version 450
#extension GL_EXT_fragment_shader_barycentric : require

layout(location = 0) pervertexEXT in vec4 colors[];
layout(location = 0) out vec4 result;

void main() {
    result = vec4(gl_BaryCoordEXT.y, gl_BaryCoordNoPerspEXT.z, colors[1].r, colors[2].r);
}
