// Eight blended layers over the whole screen: stresses the fill rate.
#version 450

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 wave = abs(2.0 * fract(3.0 * uv) - 1.0);
    color = vec4(wave, wave.x * wave.y, 0.6);
}
