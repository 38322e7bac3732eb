#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_debug_printf : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#include "stages.glsl"

#ifdef SUBJECT
void body() {
    debugPrintfEXT("plain");
    for (int i = 0; i < far; i++) debugPrintfEXT("%d%% %5.2f <%v3u> %#x", -i, i / 4.0, uvec3(i, 1, -1), i + 254);
    debugPrintfEXT("%lu %ul %d %d \033[2J %f\n", uint64_t(far) << 40, uint64_t(7), far > 0, far < 0);
}
#endif
