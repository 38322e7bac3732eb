// Half a million triangles of two pixels each: stresses vertex reuse, setup and binning.
#version 450

layout(binding = 0) readonly buffer Positions { vec2 positions[]; };
layout(location = 0) out vec3 to_eye;
layout(location = 1) out vec3 normal;
layout(location = 2) out vec3 albedo;

void main() {
    vec2 at = positions[gl_VertexIndex];
    to_eye = vec3(-at, 3.0);
    normal = vec3(0.5 * sin(vec2(9.0, 7.0) * at), 1.0);
    albedo = 0.55 + 0.35 * cos(3.0 * at.y + vec3(0.0, 2.0, 4.0));
    gl_Position = vec4(at, 0.5 + 0.25 * at.y, 1.0);
}
