// A thousand selections, each inside the one before. An invocation counts how many it enters.
#version 460
layout(local_size_x = 4) in;
layout(binding = 0) buffer Depths { uint depths[]; };

#define TEN(x) x x x x x x x x x x

void main() {
    uint wanted = depths[gl_LocalInvocationIndex], depth = 0;
    TEN(TEN(TEN(if (depth < wanted) { depth++;)))
    TEN(TEN(TEN(})))
    depths[gl_LocalInvocationIndex] = depth;
}
