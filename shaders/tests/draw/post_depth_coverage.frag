// The number of samples that passed the depth test.
#version 450
#extension GL_ARB_post_depth_coverage : require

layout(early_fragment_tests, post_depth_coverage) in;
layout(location = 0) out vec4 result;

void main() {
    result = vec4(bitCount(gl_SampleMaskIn[0]));
}
