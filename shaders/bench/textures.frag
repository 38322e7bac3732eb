// Eight blended layers of a minified texture: stresses trilinear filtering.
#version 450

layout(set = 1, binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    color = texture(picture, uv) * vec4(1.0, 1.0, 1.0, 0.6);
}
