#version 460
#extension GL_EXT_ray_tracing : require
#extension GL_EXT_scalar_block_layout : require
// The picture of `tachylite demo --scene rays`: a golden knot among spheres, path traced under a low sun.
// A macro chooses each shader. After a change, rebuild the module in this folder with:
//   for stage in rgen rmiss rchit rint; do
//     glslangValidator --target-env vulkan1.2 -g -S $stage -D$stage demo_rays.glsl -o $stage.spv
//   done; spirv-link --target-env vulkan1.2 r*.spv -o demo_rays.spv; rm r*.spv

const uint MATTE = 0, METAL = 1, GLASS = 2, GLOSSY = 3, SKY = 4;
struct Material { vec3 colour; uint kind; };
struct Surface { Material material; vec3 normal; float t; };

layout(binding = 0, scalar) buffer Picture { vec3 sums[]; };
layout(binding = 1, scalar) readonly buffer Normals { vec3 normals[]; };
layout(binding = 2, scalar) readonly buffer Indices { uvec3 indices[]; };
layout(push_constant) uniform Push { uvec2 world; uint pass; };

const vec3 SUN = normalize(vec3(-0.7, 0.55, 0.45));

#if defined(rgen)
layout(location = 0) rayPayloadEXT Surface surface;
const int BOUNCES = 7;
const vec3 EYE = vec3(2.0, 3.4, 14.0), TARGET = vec3(0.0, 2.6, 0.0), SUNLIGHT = vec3(2.3, 1.85, 1.35);
uint state;

float random() {
    state = state * 747796405u + 2891336453u;
    uint word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737u;
    return float((word >> 22 ^ word) >> 8) / 16777216.0;
}

vec3 onSphere() {
    float z = 2.0 * random() - 1.0, angle = 6.2831853 * (random() - 0.5);
    return vec3(sqrt(1.0 - z * z) * vec2(cos(angle), sin(angle)), z);
}

bool hits(vec3 origin, vec3 direction, uint flags) {
    surface.material.kind = MATTE;
    traceRayEXT(accelerationStructureEXT(world), gl_RayFlagsOpaqueEXT | flags, 0xff, 0, 0, 0, origin, 2e-3, direction,
                1e4, 0);
    return surface.material.kind != SKY;
}

void main() {
    uint pixel = gl_LaunchIDEXT.y * gl_LaunchSizeEXT.x + gl_LaunchIDEXT.x;
    state = pixel * 2654435761u ^ pass * 2246822519u;
    vec2 size = vec2(gl_LaunchSizeEXT.xy), place = (gl_LaunchIDEXT.xy + vec2(random(), random()) - size / 2.0) / size.y;
    vec3 ahead = normalize(TARGET - EYE), right = normalize(cross(ahead, vec3(0.0, 1.0, 0.0)));
    vec3 origin = EYE, direction = normalize(1.55 * ahead + place.x * right + place.y * cross(ahead, right));
    vec3 weight = vec3(1.0), light = vec3(0.0);
    for (int bounce = 0; bounce < BOUNCES && dot(weight, weight) > 1e-3; bounce++) {
        if (!hits(origin, direction, 0)) {
            light += weight * surface.material.colour;
            break;
        }
        Material material = surface.material;
        origin += surface.t * direction;
        bool isInside = dot(surface.normal, direction) > 0.0;
        vec3 normal = isInside ? -surface.normal : surface.normal;
        bool isMirrored = random() < 0.04 + 0.96 * pow(1.0 + dot(normal, direction), 5.0);
        vec3 bent = refract(direction, normal, isInside ? 1.5 : 1.0 / 1.5);
        if (material.kind == METAL) {
            weight *= material.colour;
            direction = normalize(reflect(direction, normal) + 0.06 * onSphere());
        } else if (material.kind != MATTE && isMirrored || material.kind == GLASS && bent == vec3(0.0)) {
            direction = reflect(direction, normal);
        } else if (material.kind == GLASS) {
            weight *= material.colour;
            direction = bent;
        } else {
            weight *= material.colour;
            vec3 toSun = normalize(SUN + 0.04 * onSphere());
            uint shadow = gl_RayFlagsTerminateOnFirstHitEXT | gl_RayFlagsSkipClosestHitShaderEXT;
            if (dot(normal, toSun) > 0.0 && !hits(origin, toSun, shadow)) light += weight * SUNLIGHT * dot(normal, toSun);
            direction = normalize(normal + 0.999 * onSphere());
        }
    }
    sums[pixel] += light;
}

#elif defined(rmiss)
layout(location = 0) rayPayloadInEXT Surface surface;

void main() {
    vec3 direction = gl_WorldRayDirectionEXT;
    vec3 sky = mix(vec3(0.95, 0.8, 0.68), vec3(0.16, 0.3, 0.62), sqrt(max(direction.y, 0.0)));
    surface.material = Material(sky + vec3(3.0, 2.2, 1.3) * pow(max(dot(direction, SUN), 0.0), 24.0), SKY);
}

#elif defined(rint)
hitAttributeEXT vec3 normal;

// The sphere of radius one.
void main() {
    vec3 origin = gl_ObjectRayOriginEXT, direction = gl_ObjectRayDirectionEXT;
    float a = dot(direction, direction), middle = -dot(origin, direction) / a;
    vec3 nearest = origin + middle * direction;
    float square = (1.0 - dot(nearest, nearest)) / a;
    if (square < 0.0) return;
    float t = middle - sqrt(square) > gl_RayTminEXT ? middle - sqrt(square) : middle + sqrt(square);
    normal = origin + t * direction;
    reportIntersectionEXT(t, 0u);
}

#else
layout(location = 0) rayPayloadInEXT Surface surface;
layout(shaderRecordEXT) readonly buffer Record { Material material; };
hitAttributeEXT vec3 attributes;
const uint KNOT = 1, FLOOR = 2;

void main() {
    surface = Surface(material, attributes, gl_HitTEXT);
    if (gl_InstanceCustomIndexEXT == KNOT) {
        uvec3 corners = indices[gl_PrimitiveID];
        surface.normal = mat3(normals[corners.x], normals[corners.y], normals[corners.z]) *
                         vec3(1.0 - attributes.x - attributes.y, attributes.xy);
    } else if (gl_InstanceCustomIndexEXT == FLOOR) {
        ivec2 cell = ivec2(floor((gl_WorldRayOriginEXT + gl_HitTEXT * gl_WorldRayDirectionEXT).xz / 2.0));
        surface.material.colour *= (cell.x + cell.y) % 2 == 0 ? 1.0 : 0.55;
        surface.normal = vec3(0.0, 1.0, 0.0);
    }
    surface.normal = normalize(surface.normal);
}
#endif
