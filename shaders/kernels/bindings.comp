#version 460
// Uses each thing that `tachylite run` can give a shader.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float WEIGHT = 0.0;
layout(constant_id = 2) const bool NEGATES = false;
layout(set = 0, binding = 1) readonly buffer Input { float numbers[]; } inputs[2];
layout(set = 0, binding = 2) uniform Uniforms { float bias; };
layout(set = 3, binding = 0) buffer Output { float results[]; };
layout(push_constant) uniform Push { uint count; double scale; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    float sum = float(scale) * inputs[0].numbers[i] + WEIGHT * inputs[1].numbers[i] + bias;
    if (i < count) results[i] = NEGATES ? -sum : sum;
}
