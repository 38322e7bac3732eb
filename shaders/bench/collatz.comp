// The steps of a Collatz sequence, as first examples often have it: one invocation in each workgroup.
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Numbers { uint numbers[]; };

void main() {
    uint n = numbers[gl_GlobalInvocationID.x], steps = 0;
    for (; n > 1; steps++) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    numbers[gl_GlobalInvocationID.x] = steps;
}
