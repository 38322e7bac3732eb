// Colours a vertex by sampling outside a texture, with the sampler that a push constant chooses from a long array.
#version 450

layout(push_constant) uniform Constants { vec2 stride; uint chosen; };
layout(binding = 0) uniform texture2D picture;
layout(binding = 1) uniform sampler samplers[12];

layout(location = 0) in vec4 position;
layout(location = 2) flat out vec4 flat_color;

void main() {
    gl_Position = position + vec4(stride, 0, 0) * float(gl_InstanceIndex);
    flat_color = textureLod(sampler2D(picture, samplers[chosen]), vec2(-1.5 / 4), 0).rrrr;
}
