#version 460
#extension GL_EXT_shader_image_load_formatted : require
layout(local_size_x = 1) in;
layout(binding = 0) writeonly buffer Texel { float texel; };
layout(binding = 1) coherent uniform image2D image;

void main() {
    imageStore(image, ivec2(0), vec4(2.5));
    texel = imageLoad(image, ivec2(0)).x;
}
