// A sparse matrix in CSR form times a vector, a row for each invocation: gathers and uneven loops.
#version 450
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Starts { uint starts[]; };
layout(binding = 1) readonly buffer Columns { uint columns[]; };
layout(binding = 2) readonly buffer Values { float values[]; };
layout(binding = 3) readonly buffer X { float x[]; };
layout(binding = 4) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Push { uint rows; };

void main() {
    uint row = gl_GlobalInvocationID.x;
    if (row >= rows) return;
    float sum = 0.0;
    uint end = starts[row + 1];
    for (uint i = starts[row]; i < end; i++) sum += values[i] * x[columns[i]];
    y[row] = sum;
}
