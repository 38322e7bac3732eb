// Reports push and specialisation constants.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const bool FLAG = false;
layout(constant_id = 2) const float SCALE = 1.0;
layout(constant_id = 3) const uint KEPT = 77;
const uint DERIVED = gl_WorkGroupSize.x * 2 + KEPT;
layout(binding = 0) writeonly buffer Outputs { uint outputs[]; };
layout(push_constant) uniform Push { uint8_t bytes[4]; float number; uint words[30]; };
shared uint cells[DERIVED];

void main() {
    uint i = gl_LocalInvocationIndex;
    cells[DERIVED - 1 - i] = words[i];
    barrier();
    outputs[i] = cells[DERIVED - gl_WorkGroupSize.x + i] + bytes[i % 4] + (FLAG ? uint(number * SCALE) : DERIVED);
}
