// One step of diffusion on a square grid, whose border stays as it is: five loads and a store, behind a branch.
kernel void stencil(global float *after, global const float *before, int n) {
    int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
    float value = before[i];
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
        value = 0.5f * value + 0.125f * (before[i - 1] + before[i + 1] + before[i - n] + before[i + n]);
    }
    after[i] = value;
}
