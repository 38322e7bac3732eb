#extension GL_EXT_multiview : require
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(binding = 0) buffer Tallies { uint tallies[]; };

// Counts the invocations of a stage in each view, a subgroup at a time.
void tally(int stage) {
    uint invocations = subgroupAdd(1u);
    if (subgroupElect()) {
        atomicAdd(tallies[3 * gl_ViewIndex + stage], invocations);
    }
}
