#version 450
// Replaces a position, a layer and a level with what is sampled there.
layout(binding = 0) buffer Item { vec4 item; };
layout(set = 1, binding = 0) uniform sampler2DArray source;

void main() {
    item = textureLod(source, item.xyz, item.w);
}
