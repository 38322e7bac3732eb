// What the language tests share: each invocation reads `inputs`, and reports its results one by one with `put`.
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

// No wave width divides this size, so every workgroup ends in a partial wave.
const uint GROUP = 44;
layout(local_size_x = GROUP) in;
layout(binding = 0) buffer Outputs { uint outputs[]; };
layout(binding = 1) buffer Inputs { uint inputs[]; };

#define ID gl_GlobalInvocationID.x
#define LOCAL gl_LocalInvocationIndex
#define TOTAL (gl_NumWorkGroups.x * GROUP)

uint resultCount = 0;
void put(uint value) { outputs[resultCount++ * TOTAL + ID] = value; }
void put(int value) { put(uint(value)); }
void put(bool value) { put(uint(value)); }
void put(float value) { put(floatBitsToUint(value)); }
void put(vec3 value) { put(value.x); put(value.y); put(value.z); }

// The invocation's own random words, and the same as multiples of 1/256 in (-4, 4), which are never zero.
uint word(uint n) { return inputs[ID * 4 + n]; }
float real(uint n) { return float(int(word(n) % 2048 | 1) - 1024) / 256.0; }
