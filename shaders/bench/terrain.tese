// Raises the ground by three octaves of waves.
#version 450

layout(quads, fractional_odd_spacing) in;
layout(location = 0) in vec2 control[];
layout(location = 0) out vec3 normal;
layout(location = 1) out float height;

void main() {
    precise vec2 at = mix(mix(control[0], control[1], gl_TessCoord.x), mix(control[2], control[3], gl_TessCoord.x), gl_TessCoord.y);
    vec2 slope = vec2(0.0), wave = vec2(4.0, 3.0);
    height = 0.0;
    for (float amplitude = 0.5; amplitude > 0.1; amplitude *= 0.5) {
        height += amplitude * sin(dot(wave, at));
        slope += 0.1 * amplitude * cos(dot(wave, at)) * wave;
        wave = mat2(1.2, 1.4, -1.4, 1.2) * wave;
    }
    normal = vec3(-slope, 1.0);
    gl_Position = vec4(at, 0.5 - 0.4 * height, 1.0);
}
