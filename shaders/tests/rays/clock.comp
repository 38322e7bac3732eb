#version 460
#extension GL_EXT_shader_realtime_clock : require
#extension GL_ARB_shader_clock : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Times { uvec2 times[3]; };

void main() {
    times[0] = clockRealtime2x32EXT();
    times[1] = clock2x32ARB();
    times[2] = clockRealtime2x32EXT();
}
