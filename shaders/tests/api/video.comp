#version 450
// Samples the second layer of a video frame on a grid that reaches past its edges.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) buffer Outputs { vec4 outputs[]; };
layout(set = 1, binding = 0) uniform sampler2DArray source;

void main() {
    outputs[gl_LocalInvocationIndex] = textureLod(source, vec3((vec2(gl_LocalInvocationID.xy) * 9 + 1) / 64, 1), 0);
}
