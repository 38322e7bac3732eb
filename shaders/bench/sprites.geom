// Emits a square for each particle that is still alive.
#version 450

struct Particle {
    vec4 shape;
    vec4 tint;
};

layout(points) in;
layout(triangle_strip, max_vertices = 4) out;
layout(location = 0) in Particle particle[];
layout(location = 0) out vec2 uv;
layout(location = 1) flat out vec4 tint;

void main() {
    vec4 shape = particle[0].shape;
    if (shape.w <= 0.0) {
        return;
    }
    for (int corner = 0; corner < 4; corner++) {
        uv = vec2(corner & 1, corner >> 1);
        tint = particle[0].tint;
        gl_Position = vec4((shape.xy + shape.z * uv) / vec2(640.0, 360.0) - 1.0, 0.5, 1.0);
        EmitVertex();
    }
}
