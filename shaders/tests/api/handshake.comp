// Says that it has started, waits for an answer, and says that it has seen it.
#version 460
layout(binding = 0) coherent buffer Flags { uint progress; uint answer; };

void main() {
    atomicExchange(progress, 1);
    while (atomicOr(answer, 0) == 0) {}
    atomicAdd(progress, answer);
}
