// A triangle that covers the screen at a slant, turned for each instance.
#version 450

layout(location = 0) out vec2 uv;

void main() {
    vec2 corner = vec2((gl_VertexIndex << 1) & 2, gl_VertexIndex & 2) * 2.0 - 1.0;
    float layer = float(gl_InstanceIndex), angle = 0.4 * layer;
    float w = 1.0 / (1.0 + 0.25 * corner.y);
    uv = mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * corner * w * (0.7 + 0.25 * layer);
    gl_Position = vec4(corner * w, 0.0, w);
}
