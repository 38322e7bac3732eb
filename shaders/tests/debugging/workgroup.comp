// Right and wrong ways to share memory. A comment gives what checked mode says of two workgroups, and how often.
#version 460
#extension GL_EXT_null_initializer : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x = 32) in;
layout(binding = 0) buffer Result { uint result[]; };
shared uint cells[32], fresh[32], counter, flag, message, verdict;
shared uint zeroed[4] = {};
shared uint8_t bytes[32];
shared float total;

uint right(uint id) {
    cells[id] = id;
    bytes[id] = uint8_t(id);
    if (id == 0) counter = flag = 0, total = 0.0;
    subgroupBarrier();
    uint sum = cells[id ^ 1] + zeroed[id % 4];
    barrier();

    sum += cells[31 - id] + bytes[31 - id];
    atomicAdd(counter, 1);
    atomicAdd(total, 1.0);
    sum += atomicLoad(counter, gl_ScopeWorkgroup, 0, 0);
    atomicStore(counter, id, gl_ScopeWorkgroup, 0, 0);
    verdict = 7;
    sum += verdict;
    barrier();

    sum += counter + atomicLoad(counter, gl_ScopeWorkgroup, 0, 0);
    if (id == 0) {
        message = 42;
        atomicStore(flag, 1u, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsRelease);
    }
    if (atomicLoad(flag, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsAcquire) == 1) sum += message;
    barrier();
    return sum;
}

uint wrong(uint id) {
    uint sum = fresh[id]; // 64 times, uninitialised read of workgroup variable "fresh": invocation (0, 0, 0) reads 4 bytes at offset 0 of 128, which nothing has written
    cells[id] = sum;
    sum += cells[id ^ 1]; // 64 times, race on workgroup variable "cells": invocation (0, 0, 0) reads 4 bytes at offset 4 of 128, with no barrier since the write by invocation (1, 0, 0) at ^
    barrier();
    sum += cells[id ^ 8];
    cells[id] = sum; // 64 times, race on workgroup variable "cells": invocation (0, 0, 0) writes 4 bytes at offset 0 of 128, with no barrier since the read by invocation (8, 0, 0) at ^
    barrier();
    cells[id] = id; subgroupBarrier(); memoryBarrierShared();
    sum += cells[id ^ 16]; // 64 times, race on workgroup variable "cells": invocation (0, 0, 0) reads 4 bytes at offset 64 of 128, with no barrier since the write by invocation (16, 0, 0) at ^
    if (id < 2) verdict = id; // 2 times, race on workgroup variable "verdict": invocation (1, 0, 0) writes 4 bytes at offset 0 of 4, with no barrier since the write by invocation (0, 0, 0) at .
    if (id == 3) counter = 0;
    if (id == 9) atomicAdd(counter, 1); // 2 times, race on workgroup variable "counter": invocation (9, 0, 0) updates 4 bytes at offset 0 of 4, with no barrier since the write by invocation (3, 0, 0) at ^
    if (id < 20) barrier(); // 2 times, barrier that not all invocations reach: invocation (20, 0, 0) is elsewhere while 20 of 32 wait
    return sum;
}

void main() {
    result[gl_GlobalInvocationID.x] = right(gl_LocalInvocationIndex) + wrong(gl_LocalInvocationIndex);
}
