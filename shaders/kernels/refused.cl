#if defined(IMAGE)
kernel void refused(read_only image2d_t image, global float4 *out) { *out = read_imagef(image, (int2)0); }
#elif defined(PIPE)
kernel void refused(read_only pipe int numbers, global int *out) { read_pipe(numbers, out); }
#elif defined(ENQUEUE)
kernel void refused(global int *out) { enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ *out = 1; }); }
#elif defined(RECURSION)
int depth(int n) { return n ? depth(n - 1) + 1 : 0; }
kernel void refused(global int *out) { *out = depth(*out); }
#else
int elsewhere(void);
kernel void refused(global int *out) { *out = elsewhere(); }
#endif
