// Accesses that are wild unless `far` is zero. A comment gives what checked mode says when it is 1000.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_nonuniform_qualifier : require
#include "stages.glsl"

#ifdef SUBJECT
layout(binding = 0) buffer Result { uint runs, zeros, rest; };
// The last descriptor of each array is unbound.
layout(set = 1, binding = 0) buffer Part { uint part[]; } parts[3];
layout(set = 1, binding = 1) uniform Table { uvec4 rows[4]; } table;
layout(set = 1, binding = 2, r32ui) uniform uimage2D images[2];
layout(set = 1, binding = 3) uniform usampler2D textures[2];
#ifdef comp
shared uint cells[4];
#endif

void body() {
    uint last = min(far, 1u), sum = 0, other = 0;
    sum += parts[0].part[far]; // out-of-range read of "parts" (set 1, binding 0): reads index 1000, which is 4 bytes at offset 4000 of 64, in descriptor 0
    parts[1].part[-far] = 0; // out-of-range write of "parts" (set 1, binding 0): writes index -1000, which is 4 bytes at offset -4000 of 64, in descriptor 1
    sum += atomicOr(parts[0].part[16 * last], 0); // out-of-range update of "parts" (set 1, binding 0): updates index 16, which is 4 bytes at offset 64 of 64, in descriptor 0
    sum += table.rows[far].y; // out-of-range read of "table" (set 1, binding 1): reads index 1000 of 4 elements
    parts[far].part[0] = 0; // out-of-range descriptor in "parts" (set 1, binding 0): uses descriptor 1000 of 3
    sum += parts[2 * last].part[0]; // unbound descriptor in "parts" (set 1, binding 0): uses descriptor 2 of 3, which holds nothing

    sum += imageLoad(images[0], ivec2(far, 1)).x; // out-of-range read of "images" (set 1, binding 2): reads texel (1000, 1) of 4 x 2, in descriptor 0
    imageStore(images[0], ivec2(0, -far), uvec4(0)); // out-of-range write of "images" (set 1, binding 2): writes texel (0, -1000) of 4 x 2, in descriptor 0
    sum += imageAtomicOr(images[0], ivec2(4 * last, 0), 0); // out-of-range update of "images" (set 1, binding 2): updates texel (4, 0) of 4 x 2, in descriptor 0
    imageStore(images[last], ivec2(0), uvec4(0)); // unbound descriptor in "images" (set 1, binding 2): uses descriptor 1 of 2, which holds nothing
    sum += texelFetch(textures[0], ivec2(0), far).x; // out-of-range read of "textures" (set 1, binding 3): reads level 1000 of 1, in descriptor 0
    sum += textureLod(textures[far], vec2(0.0), 0.0).x; // out-of-range descriptor in "textures" (set 1, binding 3): uses descriptor 1000 of 2
    other += textureLod(textures[0], vec2(far), 0.0).x;

    sum += near.words[far]; // out-of-range read of device memory: reads index 1000, which is 4 bytes at offset 4000 of 64
    stray.words[0] = 0; // write at a stray address: writes address 0x7fff00001000, which is in no allocation

    uint own[2][2] = {{1, 2}, {3, last}};
    own[0][far] = 5; // out-of-range write of variable "own": writes index 1000 of 2 elements
    other += own[1][2 * last]; // out-of-range read of variable "own": reads index 2 of 2 elements
#ifdef comp
    cells[far] = 6; // out-of-range write of workgroup variable "cells": writes index 1000 of 4 elements
    other += cells[-far]; // out-of-range read of workgroup variable "cells": reads index -1000 of 4 elements
#endif

    // The compiler may read these ahead of the test, and the shader does not.
    if (far >= 0 && far < 4) other += table.rows[far].x + texelFetch(textures[0], ivec2(far, 0), 0).x;
    zeros = sum;
    rest = other;
    atomicAdd(runs, 1);
}
#endif
