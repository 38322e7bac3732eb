// The second pass of a deferred renderer: reads three float attachments, and adds up eight lights.
#version 450

layout(set = 1, binding = 0) uniform sampler2D albedos;
layout(set = 1, binding = 1) uniform sampler2D normals;
layout(set = 1, binding = 2) uniform sampler2D positions;
layout(location = 0) out vec4 color;

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    vec3 normal = texelFetch(normals, pixel, 0).xyz, position = texelFetch(positions, pixel, 0).xyz;
    float light = 0.0;
    for (int number = 0; number < 8; number++) {
        vec3 to_light = vec3(0.25 * number, 0.3 + 0.5 * (number % 2), 0.5) - position;
        light += 0.25 * max(dot(normal, normalize(to_light)), 0.0) / (0.5 + dot(to_light, to_light));
    }
    color = vec4(texelFetch(albedos, pixel, 0).rgb * light, 1.0);
}
