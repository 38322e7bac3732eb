// survey.comp in WGSL.
const GROUP = 44u;
@group(0) @binding(0) var<storage, read_write> outputs: array<u32>;
@group(0) @binding(1) var<storage> inputs: array<vec4u>;
var<workgroup> keys: array<u32, GROUP>;
var<workgroup> odd_count: atomic<u32>;

fn gcd(pair: ptr<function, vec2u>) -> u32 {
    loop {
        if (*pair).y == 0 { return (*pair).x; }
        continuing { *pair = vec2((*pair).y, (*pair).x % (*pair).y); }
    }
    return 0;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32) {
    let total = arrayLength(&inputs);
    let words = inputs[id.x];
    let key = words.x;
    keys[local] = key;
    atomicAdd(&odd_count, key & 1);
    workgroupBarrier();
    var rank = 0u;
    for (var i = 0u; i < GROUP; i++) {
        if keys[i] >= key { continue; }
        rank++;
    }
    outputs[id.x] = rank;
    outputs[total + id.x] = atomicLoad(&odd_count);
    var pair = words.yz % 360;
    outputs[2 * total + id.x] = gcd(&pair);
    var picked: u32;
    switch key % 4 {
        case 0: { picked = countOneBits(key); }
        case 1, 2: { picked = key >> 7; }
        default: { picked = min(key, words.w); }
    }
    outputs[3 * total + id.x] = picked;
    outputs[4 * total + id.x] = bitcast<u32>((mat2x2f(1, 2, 3, 4) * vec2f(vec2(key % 16, rank))).y);
}
