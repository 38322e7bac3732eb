// Reports what the descriptors of set 0 point to.
#version 460
layout(set = 0, binding = 1) uniform Uniform { uvec4 constants; };
layout(set = 0, binding = 3) readonly buffer Storage { uint words[]; };
layout(set = 1, binding = 0) writeonly buffer Outputs { uvec3 outputs; };

void main() { outputs = uvec3(constants.y, words[1], words.length()); }
