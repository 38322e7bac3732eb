#version 450
// Reads through a separate image and sampler, and from a texel buffer.
layout(binding = 0) buffer Outputs { vec4 outputs[]; };
layout(set = 1, binding = 0) uniform texture2DArray layers;
layout(set = 1, binding = 1) uniform sampler samplers[2];
layout(set = 1, binding = 2) uniform samplerBuffer texels;

void main() {
    outputs[0] = textureLod(sampler2DArray(layers, samplers[0]), vec3(0.5, 0.5, 1), 1);
    outputs[1] = textureLod(sampler2DArray(layers, samplers[1]), vec3(0.5, 0.5, 1), 1);
    outputs[2] = texelFetch(texels, 1);
    outputs[3] = vec4(textureSize(texels));
}
