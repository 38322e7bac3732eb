#version 450
layout(local_size_x = 64) in;
layout(push_constant) uniform Leak { float slope; };
layout(binding = 0) buffer Numbers { float numbers[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (numbers[i] < 0.0) {
        numbers[i] *= slope;
    }
}
