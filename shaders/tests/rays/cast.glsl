// Casts one ray with a query, and says all that the query knows of its hit. WORLD is the structure.
#extension GL_EXT_ray_query : require

// Of the candidates, those are confirmed whose number is a multiple of `every`. With zero, none is.
struct Ray { vec3 origin; float near; vec3 direction; float far; uint flags, mask, every, unused; };
struct Found {
    uint type, instance, custom, record, geometry, primitive, isFront, candidates;
    vec3 objectPoint; float t; vec3 worldPoint; uint opaqueBoxes; vec2 weights, unused;
};
layout(binding = 0) readonly buffer Rays { Ray rays[]; };
layout(binding = 1) writeonly buffer Results { Found results[]; };

void follow(uint index) {
    Ray ray = rays[index];
    Found found = Found(0, 0, 0, 0, 0, 0, 0, 0, vec3(0), 0.0, vec3(0), 0, vec2(0), vec2(0));
    rayQueryEXT query;
    rayQueryInitializeEXT(query, WORLD, ray.flags, ray.mask, ray.origin, ray.near, ray.direction, ray.far);
    while (rayQueryProceedEXT(query)) {
        found.candidates++;
        uint primitive = rayQueryGetIntersectionPrimitiveIndexEXT(query, false);
        bool isWanted = ray.every != 0 && primitive % ray.every == 0;
        if (rayQueryGetIntersectionTypeEXT(query, false) == gl_RayQueryCandidateIntersectionTriangleEXT) {
            if (isWanted) rayQueryConfirmIntersectionEXT(query);
        } else {
            found.opaqueBoxes += uint(rayQueryGetIntersectionCandidateAABBOpaqueEXT(query));
            if (isWanted) rayQueryGenerateIntersectionEXT(query, 1.0 + primitive);
        }
    }
    found.type = rayQueryGetIntersectionTypeEXT(query, true);
    if (found.type != gl_RayQueryCommittedIntersectionNoneEXT) {
        found.t = rayQueryGetIntersectionTEXT(query, true);
        found.instance = rayQueryGetIntersectionInstanceIdEXT(query, true);
        found.custom = rayQueryGetIntersectionInstanceCustomIndexEXT(query, true);
        found.record = rayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetEXT(query, true);
        found.geometry = rayQueryGetIntersectionGeometryIndexEXT(query, true);
        found.primitive = rayQueryGetIntersectionPrimitiveIndexEXT(query, true);
        found.isFront = uint(rayQueryGetIntersectionFrontFaceEXT(query, true));
        found.weights = rayQueryGetIntersectionBarycentricsEXT(query, true);
        found.objectPoint = rayQueryGetIntersectionObjectRayOriginEXT(query, true) +
                            found.t * rayQueryGetIntersectionObjectRayDirectionEXT(query, true);
        found.worldPoint = rayQueryGetIntersectionObjectToWorldEXT(query, true) * vec4(found.objectPoint, 1.0);
    }
    results[index] = found;
}
