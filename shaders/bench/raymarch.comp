// A ray marcher over distance fields: a big shader with calls, nested loops and sin, pow and exp.
#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) writeonly buffer Pixels { uint pixels[]; };
layout(push_constant) uniform Push { uvec2 size; float time; };
const float FAR = 20.0;
const vec3 SUN = vec3(0.48, 0.8, 0.36);

struct Sample { float dist; int material; };

float torus(vec3 p, float major, float minor) { return length(vec2(length(p.xz) - major, p.y)) - minor; }

float roundBox(vec3 p, vec3 extent, float radius) {
    vec3 q = abs(p) - extent;
    return length(max(q, 0.0)) + min(max(q.x, max(q.y, q.z)), 0.0) - radius;
}

float smoothMin(float a, float b, float k) {
    float h = clamp(0.5 + 0.5 * (b - a) / k, 0.0, 1.0);
    return mix(b, a, h) - k * h * (1.0 - h);
}

void keepNearer(inout Sample best, float dist, int material) {
    if (dist < best.dist) best = Sample(dist, material);
}

Sample field(vec3 p) {
    Sample best = Sample(p.y, 0);
    vec3 wave = sin(6.0 * p + time);
    float blob = length(p - vec3(0.0, 1.0, 0.0)) - 0.75 + 0.06 * wave.x * wave.y * wave.z;
    keepNearer(best, smoothMin(blob, torus(p - vec3(0.0, 0.4, 0.0), 1.0, 0.2), 0.4), 1);
    vec3 cell = vec3(mod(p.x, 4.0) - 2.0, p.y - 0.4, mod(p.z + 2.0, 4.0) - 2.0);
    keepNearer(best, roundBox(cell, vec3(0.3), 0.1), 2);
    return best;
}

bool march(vec3 origin, vec3 direction, out float t, out int material) {
    t = 0.5;
    for (int i = 0; i < 80; i++) {
        Sample s = field(origin + t * direction);
        material = s.material;
        if (s.dist < 0.001 * t) break;
        t += s.dist;
        if (t > FAR) return false;
    }
    return true;
}

vec3 normalAt(vec3 p) {
    const vec2 e = vec2(1.0, -1.0);
    return normalize(e.xyy * field(p + 0.01 * e.xyy).dist + e.yyx * field(p + 0.01 * e.yyx).dist +
                     e.yxy * field(p + 0.01 * e.yxy).dist + e.xxx * field(p + 0.01 * e.xxx).dist);
}

float softShadow(vec3 p) {
    float light = 1.0, t = 0.05;
    for (int i = 0; i < 24 && t < 4.0; i++) {
        float d = field(p + t * SUN).dist;
        light = min(light, 8.0 * d / t);
        t += clamp(d, 0.04, 0.4);
    }
    return max(light, 0.0);
}

float openness(vec3 p, vec3 n) {
    float sum = 0.0;
    for (int i = 1; i <= 4; i++) {
        float h = 0.08 * float(i);
        sum += (h - field(p + h * n).dist) * exp(-0.4 * float(i));
    }
    return clamp(1.0 - 3.0 * sum, 0.0, 1.0);
}

vec3 albedo(int material, vec3 p) {
    switch (material) {
    case 0: return vec3(0.35 + 0.15 * sin(3.0 * p.x) * sin(3.0 * p.z));
    case 1: return vec3(0.8, 0.25, 0.1);
    default: return vec3(0.1, 0.35, 0.7);
    }
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    vec2 uv = (2.0 * vec2(pixel) + 1.0 - vec2(size)) / float(size.y);
    vec3 eye = vec3(1.5, 2.2, 3.8), forward = normalize(vec3(0.0, 0.6, 0.0) - eye);
    vec3 right = normalize(cross(forward, vec3(0.0, 1.0, 0.0)));
    vec3 direction = normalize(uv.x * right - uv.y * cross(right, forward) + 2.0 * forward);

    vec3 color = vec3(0.55, 0.7, 0.9) - 0.5 * direction.y;
    float t;
    int material;
    if (march(eye, direction, t, material)) {
        vec3 p = eye + t * direction, n = normalAt(p);
        float sun = max(dot(n, SUN), 0.0) * softShadow(p);
        float gloss = pow(max(dot(n, normalize(SUN - direction)), 1e-3), 32.0);
        vec3 lit = albedo(material, p) * (sun + 0.3 * openness(p, n)) + 0.5 * gloss * sun;
        color = mix(color, lit, exp(-0.0006 * t * t * t));
    }
    pixels[pixel.y * size.x + pixel.x] = packUnorm4x8(vec4(pow(max(color, 1e-4), vec3(1.0 / 2.2)), 1.0));
}
