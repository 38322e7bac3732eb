// 100,000 particles that a geometry shader makes into small squares: stresses emitting, binning and blending.
#version 450

struct Particle {
    // The left and the top in pixels, the size, and the life that is left.
    vec4 shape;
    vec4 tint;
};

layout(binding = 0) readonly buffer Particles { Particle particles[]; };
layout(location = 0) out Particle particle;

void main() {
    particle = particles[gl_VertexIndex];
}
