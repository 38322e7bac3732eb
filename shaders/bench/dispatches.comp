// 2000 tiny dispatches with a barrier after each: the driver's overhead. Each reads what the last wrote.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Target { uint target[]; };
layout(push_constant) uniform Push { uint serial; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    target[i] = source[(i + serial) % 256] * 747796405u + (i ^ serial);
}
