// A terrain of 576 quads, seen from above and tessellated into about 350,000 triangles, more finely towards the bottom:
// stresses the tessellator, the evaluation stage and binning. Each row is an instance, because lavapipe draws the
// wrong picture when one instance makes this many vertices.
#version 450

layout(location = 0) out vec2 corner;

const ivec2 PATCHES = ivec2(32, 18);

void main() {
    ivec2 at = ivec2(gl_VertexIndex / 4, gl_InstanceIndex) + ivec2(gl_VertexIndex & 1, gl_VertexIndex >> 1 & 1);
    corner = 2.0 * vec2(at) / vec2(PATCHES) - 1.0;
}
