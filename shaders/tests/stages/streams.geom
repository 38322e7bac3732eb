// Sends each point's number to the first stream. The odd ones also go to the third, twice, with a gap in the record.
#version 450

layout(points) in;
layout(points, max_vertices = 3) out;
layout(location = 2, stream = 0) flat out vec4 flat_color;
layout(location = 0, stream = 0, xfb_buffer = 0, xfb_offset = 0) out int number;
layout(location = 1, stream = 2, xfb_buffer = 1, xfb_offset = 4, xfb_stride = 12) out ivec2 odd;

void main() {
    for (int copy = 0; copy < 2 * (gl_PrimitiveIDIn & 1); copy++) {
        odd = ivec2(gl_PrimitiveIDIn, copy);
        EmitStreamVertex(2);
    }
    gl_PointSize = 1.0;
    number = gl_PrimitiveIDIn;
    EmitStreamVertex(0);
}
