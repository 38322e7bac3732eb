// Reads and writes the last bytes of a buffer, as words, as bytes and as texels, and tries to go on past them.
#version 460
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 16) in;
layout(binding = 0) buffer Results { uvec4 results[]; };
layout(set = 1, binding = 0) buffer Words { uint words[]; };
layout(set = 1, binding = 0) buffer Bytes { uint8_t bytes[]; };
layout(set = 1, binding = 1) uniform usamplerBuffer texels;

void main() {
    int at = int(gl_LocalInvocationIndex), byte = bytes.length() - 8 + at;
    uint scattered = uint(bytes[bytes.length() - 1 - at * at]);
    results[at] = uvec4(words[words.length() - 8 + at], uint(bytes[byte]), texelFetch(texels, byte).x, scattered);
    barrier();
    bytes[byte] = uint8_t(at);
}
