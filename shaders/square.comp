#version 450
// Squares each number in a buffer. The examples carry the module, so after a change rebuild it:
//     glslangValidator -V shaders/square.comp -o shaders/square.spv

layout(local_size_x = 64) in;
layout(binding = 0) buffer Numbers { float numbers[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index < numbers.length()) {
        numbers[index] *= numbers[index];
    }
}
