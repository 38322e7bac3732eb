// Spreads a quad over the rectangle between the first and the fourth vertex, in the patch's colour.
#version 450

layout(quads, equal_spacing, cw) in;
layout(location = 0) in float taken[];
layout(location = 1) patch in Patch { float found[4]; } whole;
layout(location = 2) flat out vec4 flat_color;

void main() {
    gl_Position = vec4(mix(gl_in[0].gl_Position.xy, gl_in[3].gl_Position.xy, gl_TessCoord.xy), 0.5, 1.0);
    flat_color = vec4(whole.found[0], whole.found[1], whole.found[2], taken[0]);
}
