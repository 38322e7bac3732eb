// Escape counts of the Mandelbrot set: a loop whose length differs between neighbours.
#version 450
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) writeonly buffer Counts { uint counts[]; };
layout(push_constant) uniform Push { vec2 corner; float pitch; uint width; uint limit; };

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    vec2 c = corner + vec2(pixel) * pitch;
    vec2 z = vec2(0.0);
    uint n = 0;
    for (; n < limit; n++) {
        if (dot(z, z) > 4.0) break;
        z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
    }
    counts[pixel.y * width + pixel.x] = n;
}
