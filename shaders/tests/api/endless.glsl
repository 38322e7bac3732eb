// Shaders that go on for as long as a word is zero, and two that lead to those. A macro chooses one.
#version 460
#if defined(rgen) || defined(rcall)
#extension GL_EXT_ray_tracing : require
#endif
layout(binding = 0) volatile buffer Go { uint go; };

#if defined(rgen)
layout(location = 0) callableDataEXT uint data;
void main() { executeCallableEXT(0, 0); }
#elif defined(cover)
void main() { gl_Position = vec4(4 * (gl_VertexIndex & 1) - 1, 2 * (gl_VertexIndex & 2) - 1, 0.0, 1.0); }
#else
void main() {
    while (go == 0) {
#if defined(comp)
        barrier();
#endif
    }
}
#endif
