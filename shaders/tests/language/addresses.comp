// Device addresses: each invocation walks a list whose nodes alternate between two allocations.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_buffer_reference : require
#include "../common.glsl"

layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 16) buffer Node { Node next; uint value; uint visits; };
layout(binding = 2) readonly buffer Heads { Node heads[]; };

void main() {
    uint sum = 0;
    for (Node node = heads[ID % heads.length()]; uint64_t(node) != 0; node = node.next) {
        sum += node.value;
        atomicAdd(node.visits, 1);
    }
    put(sum);
    put(Node(uint64_t(heads[0]) + 0x100000).value);
}
