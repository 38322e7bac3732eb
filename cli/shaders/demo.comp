#version 450
// The picture of `tachylite demo`: a lattice of black glass around a molten core, ray marched with soft shadows.
// After a change, rebuild the module in this folder with: glslangValidator -V -g demo.comp -o demo.spv

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) writeonly buffer Picture { uint pixels[]; };
layout(push_constant) uniform Push { uvec2 size; };

const vec3 CENTRE = vec3(0.0, 1.05, 0.0);
const vec3 SUN = normalize(vec3(-0.65, 0.55, -0.1));
const vec3 EMBER = vec3(1.0, 0.22, 0.03);
const float CORE_RADIUS = 0.62;
const float BOUND_RADIUS = 1.08;
const float FAR = 1e4;

float core_distance(vec3 p) {
    return length(p - CENTRE) - CORE_RADIUS;
}

// A spherical shell, cut to a gyroid with rounded edges.
float lattice_distance(vec3 p) {
    vec3 q = p - CENTRE;
    float shell = abs(length(q) - 0.93) - 0.03;
    float gyroid = (abs(dot(sin(7.5 * q), cos(7.5 * q.yzx))) - 0.12) / 11.0;
    return length(max(vec2(shell, gyroid), 0.0)) - 0.035;
}

vec3 lattice_normal(vec3 p) {
    const vec2 e = vec2(1.0, -1.0) * 1e-3;
    return normalize(e.xyy * lattice_distance(p + e.xyy) + e.yyx * lattice_distance(p + e.yyx)
                     + e.yxy * lattice_distance(p + e.yxy) + e.xxx * lattice_distance(p + e.xxx));
}

// The distances at which a ray enters and leaves a sphere about the centre. They are crossed if it misses.
vec2 sphere_span(vec3 origin, vec3 direction, float radius) {
    vec3 offset = origin - CENTRE;
    float middle = -dot(offset, direction);
    float squared = middle * middle - dot(offset, offset) + radius * radius;
    return squared < 0.0 ? vec2(FAR, -FAR) : vec2(max(middle - sqrt(squared), 0.0), middle + sqrt(squared));
}

float march(vec3 origin, vec3 direction) {
    vec2 span = sphere_span(origin, direction, BOUND_RADIUS);
    float t = span.x;
    for (int i = 0; i < 96 && t < span.y; i++) {
        vec3 p = origin + t * direction;
        float clearance = min(lattice_distance(p), core_distance(p));
        if (clearance < 1e-3) return t;
        t += clearance;
    }
    return FAR;
}

// How much light comes along a ray, from as far as `reach`.
float visibility(vec3 origin, vec3 direction, float reach) {
    vec2 span = sphere_span(origin, direction, BOUND_RADIUS + 0.1);
    float light = 1.0, t = max(span.x, 0.02);
    for (int i = 0; i < 40 && t < min(span.y, reach) && light > 0.01; i++) {
        vec3 p = origin + t * direction;
        float clearance = min(lattice_distance(p), reach < FAR ? FAR : core_distance(p));
        light = min(light, 40.0 * clearance / t);
        t += clamp(clearance, 0.015, 0.2);
    }
    return smoothstep(0.0, 1.0, light);
}

vec3 sky(vec3 direction) {
    vec3 dusk = mix(vec3(0.10, 0.13, 0.20), vec3(0.008, 0.016, 0.05), sqrt(abs(direction.y)));
    return dusk + vec3(0.7, 0.85, 1.0) * 9.0 * smoothstep(0.86, 0.96, dot(direction, SUN));
}

vec3 core_colour(vec3 p, vec3 direction) {
    vec3 n = normalize(p - CENTRE);
    float veins = dot(sin(9.0 * n + 2.0 * cos(7.0 * n.zxy)), vec3(0.11));
    float heat = clamp(-dot(n, direction) + veins, 0.0, 1.3);
    return EMBER * (0.5 + 2.5 * heat) + vec3(1.6, 1.1, 0.25) * heat * heat * heat * heat;
}

vec3 diffuse_light(vec3 p, vec3 n) {
    vec3 inward = CENTRE - p;
    float range = length(inward);
    inward /= range;
    vec3 light = vec3(0.10, 0.14, 0.24) * (0.5 + 0.5 * n.y) * smoothstep(0.7, 2.2, range);
    light += vec3(0.55, 0.7, 1.0) * max(dot(n, SUN), 0.0) * visibility(p, SUN, FAR);
    float glow = mix(0.25, 1.0, visibility(p, inward, range - CORE_RADIUS));
    return light + EMBER * 11.0 * glow * max(dot(n, inward) + 0.15, 0.0) / (range * range * range);
}

vec3 trace(vec3 origin, vec3 direction) {
    vec3 colour = vec3(0.0);
    float weight = 1.0;
    for (int bounce = 0; bounce < 3; bounce++) {
        float object = march(origin, direction);
        float ground = direction.y < 0.0 ? -origin.y / direction.y : FAR;
        float t = min(object, ground);
        if (t >= FAR) return colour + weight * sky(direction);
        vec3 p = origin + t * direction;
        if (core_distance(p) < 2e-3) return colour + weight * core_colour(p, direction);

        vec3 n = vec3(0.0, 1.0, 0.0);
        float albedo = 0.04;
        if (object < ground) {
            n = lattice_normal(p);
        } else {
            vec2 joint = abs(fract(p.xz * 0.8) - 0.5);
            albedo = 0.16 * mix(0.3, 1.0, smoothstep(0.004, 0.008 + 0.002 * t, min(joint.x, joint.y)));
        }
        p += 4e-3 * n;
        float mirror = mix(0.06, 1.0, pow(clamp(1.0 + dot(n, direction), 1e-3, 1.0), 5.0));
        colour += weight * (1.0 - mirror) * albedo * diffuse_light(p, n);
        weight *= mirror;
        if (weight < 0.01) break;
        origin = p;
        direction = reflect(direction, n);
    }
    return colour;
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(pixel, size))) return;

    const vec3 eye = vec3(2.1, 1.9, -3.9);
    vec3 forward = normalize(CENTRE - vec3(0.0, 0.22, 0.0) - eye);
    vec3 right = normalize(cross(vec3(0.0, 1.0, 0.0), forward));
    vec3 down = cross(right, forward);

    vec3 sum = vec3(0.0);
    for (int i = 0; i < 4; i++) {
        vec2 within = fract(vec2(0.125, 0.375) + float(i) * vec2(0.25, 0.618));
        vec2 at = (vec2(pixel) + within - 0.5 * vec2(size)) / float(size.y);
        vec3 light = trace(eye, normalize(at.x * right + at.y * down + 1.5 * forward));
        sum += (1.0 - exp(-1.3 * light)) / (1.0 + 0.9 * dot(at, at));
    }
    pixels[pixel.y * size.x + pixel.x] = packUnorm4x8(vec4(pow(sum / 4.0, vec3(1.0 / 2.2)), 1.0));
}
