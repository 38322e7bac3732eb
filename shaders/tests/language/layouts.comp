// One block of memory seen through each layout rule, and matrix arithmetic. Word n of it holds n.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"

struct Item { float tag; vec3 position; mat2x3 frame; float pair[2]; };
layout(binding = 2, std140) readonly buffer Std140 { Item std140Items[]; };
layout(binding = 2, std430) readonly buffer Std430 { Item std430Items[]; };
layout(binding = 2, scalar) readonly buffer Scalar { Item scalarItems[]; };
layout(binding = 2, scalar, row_major) readonly buffer Rows { mat2x3 rowMajor[]; };
layout(binding = 3, scalar, row_major) writeonly buffer Copies { mat2x3 copies[]; };

void describe(Item item) {
    put(item.tag);
    put(item.position.z);
    put(item.frame[1][ID % 3]);
    put(item.pair[ID % 2]);
}

void main() {
    describe(std140Items[ID]);
    describe(std430Items[ID]);
    describe(scalarItems[ID]);
    put(std140Items.length());
    put(rowMajor[ID][1]);
    put(rowMajor[ID] * vec2(1.0, 2.0));
    copies[ID] = scalarItems[ID].frame;

    mat2 m = mat2(real(0), real(1), real(2), real(3));
    put(determinant(m));
    put((m * transpose(m))[1][0]);
    put(inverse(mat3(1.0, 0.0, 0.0, real(0), 1.0, 0.0, real(1), real(2), 1.0))[2]);
}
