// Arrays and structs that are too large to be scalars: copied, passed, returned, cleared and looked up.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_null_initializer : require
#include "../common.glsl"

const uint N = 600;
struct Large { uint tag; uvec2 pairs[N / 2]; uint8_t small; };
layout(binding = 2, scalar) buffer Records { Large source; Large target; };

#define FOUR(n) 7 * (n), 7 * (n + 1), 7 * (n + 2), 7 * (n + 3)
#define TWENTY(n) FOUR(n), FOUR(n + 4), FOUR(n + 8), FOUR(n + 12), FOUR(n + 16)
const uint SEVENS[] = {TWENTY(0), TWENTY(20), TWENTY(40), TWENTY(60), TWENTY(80)};
uint lookUp(uint table[100], uint index) { return table[index % 100]; }

Large bumped(Large copy, uint index) {
    if (index % 3 == 0) return source;
    copy.pairs[index].y += 1000;
    return copy;
}

// Its array is never live with that of another call, and must not show what one left.
uint scratch(uint written, uint read) {
    uint words[N];
    words[written % N] = 5;
    return words[read % N];
}

void main() {
    uint index = word(0) % (N / 2);
    Large own = source, other = bumped(own, index), cleared = {};
    put(own.pairs[index].y);
    put(other.pairs[index].y);
    put(other.tag + other.small);
    cleared.pairs[index].x = 1;
    put(cleared.pairs[index ^ 1].x + cleared.pairs[index].x);

    // The argument is loaded before the call that changes its source.
    Large before = own;
    own = bumped(own, 1);
    put(own.pairs[1].y - before.pairs[1].y);

    uint changed[] = SEVENS;
    changed[word(1) % 100] = 1;
    put(lookUp(SEVENS, word(1)) + SEVENS[word(2) % 100]);
    put(lookUp(changed, word(1)));

    put(scratch(word(1), word(1)) + scratch(word(1) % N + 1, word(1)) + scratch(word(1) % N + 2, word(1) % N + 1));
    if (ID == 1) target = source;
}
