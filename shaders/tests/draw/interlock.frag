// Appends the primitive's number, as a decimal digit, to a word for each pixel.
#version 450
#extension GL_ARB_fragment_shader_interlock : require

layout(pixel_interlock_ordered) in;
layout(binding = 0) coherent buffer Digits { uint digits[]; };

void main() {
    uint pixel = 128 * uint(gl_FragCoord.y) + uint(gl_FragCoord.x);
    beginInvocationInterlockARB();
    digits[pixel] = 10 * digits[pixel] + 1 + gl_PrimitiveID / 2;
    endInvocationInterlockARB();
}
