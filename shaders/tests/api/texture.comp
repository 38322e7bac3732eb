#version 450
// Samples the centres of the texels of a 4x4 texture, and of two more on every side.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) buffer Outputs { vec4 outputs[]; };
layout(set = 1, binding = 0) uniform sampler2D source;

void main() {
    outputs[gl_LocalInvocationIndex] = textureLod(source, (vec2(gl_LocalInvocationID.xy) - 1.5) / 4, 0);
}
