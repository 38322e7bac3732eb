// Makes the column the stencil reference.
#version 450
#extension GL_ARB_shader_stencil_export : require

void main() {
    gl_FragStencilRefARB = int(gl_FragCoord.x);
}
