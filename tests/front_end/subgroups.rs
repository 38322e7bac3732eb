//! Tests of subgroup operations, in a subgroup with some inactive lanes.

use crate::tools::{glsl, translate};
use tachylite::ir::{Effect, Op, PerValue, Shader, evaluate};

const ACTIVE: [usize; 5] = [1, 2, 3, 6, 7];

/// The value of a branch-free GLSL expression in each active lane. `i` is the lane's index.
fn in_lockstep(expression: &str) -> [u64; 5] {
    let source = format!(
        "#define i gl_SubgroupInvocationID
        layout(local_size_x = 8) in;
        void main() {{ words[0] = uint({expression}); }}"
    );
    first_store(&translate(&glsl(&source)), ACTIVE)
}

/// Runs a branch-free shader on eight lanes, and returns the value of its first store in each `active` lane.
pub fn first_store<const N: usize>(shader: &Shader, active: [usize; N]) -> [u64; N] {
    let entry = shader.entry();
    let mut values = PerValue::new(entry, [0; 8]);
    for here in entry.values() {
        let (inst, args) = (&entry[here], entry.args(here));
        let [a, b, c] = std::array::from_fn(|at| args.get(at).map_or([0; 8], |&arg| values[arg]));
        if inst.op == Op::Store {
            return active.map(|lane| b[lane]);
        }
        values[here] = std::array::from_fn(|lane| match inst.op {
            Op::Const => inst.imm,
            Op::System => lane as u64,
            Op::Ballot => active.iter().map(|&each| a[each] << each).sum(),
            Op::SetInactive => (if active.contains(&lane) { a } else { b })[lane],
            Op::Shuffle => a[b[lane] as usize % 8],
            Op::ShuffleXor => a[lane ^ inst.imm as usize],
            Op::ShuffleUp => lane.checked_sub(inst.imm as usize).map_or(b[lane], |source| a[source]),
            op if inst.effect() == Effect::Arithmetic => {
                evaluate(op, inst.ty, entry[args[0]].ty, [a[lane], b[lane], c[lane]])
            }
            _ => 0,
        });
    }
    panic!("nothing was stored");
}

fn check(cases: &[(&str, [u64; 5])]) {
    cases.iter().for_each(|&(expression, expected)| assert_eq!(in_lockstep(expression), expected, "{expression}"));
}

#[test]
fn votes_and_ballots() {
    check(&[
        ("subgroupElect()", [1, 0, 0, 0, 0]),
        ("subgroupAll(i != 4)", [1; 5]),
        ("subgroupAny(i == 4)", [0; 5]),
        ("subgroupAllEqual(vec2(i == 0, 3))", [1; 5]),
        ("subgroupAllEqual(i < 7)", [0; 5]),
        ("subgroupBallot(i > 2).x", [0xc8; 5]),
        ("subgroupInverseBallot(uvec4(0x44))", [0, 1, 0, 1, 0]),
        ("subgroupBallotBitCount(uvec4(0xf0f))", [4; 5]),
        ("subgroupBallotExclusiveBitCount(uvec4(0x0f))", [1, 2, 3, 4, 4]),
        ("subgroupBallotFindMSB(uvec4(0xf14))", [4; 5]),
    ]);
}

#[test]
fn broadcasts_and_shuffles() {
    check(&[
        ("subgroupBroadcastFirst(i + 10)", [11; 5]),
        ("subgroupShuffle(i + 10, 9 - i)", [0, 17, 16, 13, 12]),
        ("subgroupShuffleXor(i + 10, 4)", [0, 16, 17, 12, 13]),
        ("subgroupShuffleUp(i + 10, 1)", [0, 11, 12, 0, 16]),
        ("subgroupShuffleDown(i + 10, 1)", [12, 13, 0, 17, 0]),
        ("subgroupQuadBroadcast(i + 10, 2)", [12, 12, 12, 16, 16]),
        ("subgroupQuadSwapDiagonal(i + 10)", [12, 11, 0, 0, 0]),
    ]);
}

#[test]
fn reductions_and_scans() {
    check(&[
        ("subgroupAdd(i)", [19; 5]),
        ("subgroupMul(double(i))", [252; 5]),
        ("-subgroupMax(-int(i))", [1; 5]),
        ("subgroupAnd(i != 0)", [1; 5]),
        ("subgroupInclusiveAdd(float(i))", [1, 3, 6, 12, 19]),
        ("subgroupExclusiveMul(i + 1)", [1, 2, 6, 24, 168]),
        ("subgroupClusteredAdd(float(i), 4)", [6, 6, 6, 13, 13]),
        // Lane 1 has a NaN, which a minimum ignores.
        ("subgroupMin(float(i) * (i - 1) / (i - 1))", [2; 5]),
        // Zeros of both signs compare equal, yet every lane must get the same one.
        ("subgroupAllEqual(floatBitsToUint(subgroupMin(uintBitsToFloat(i << 31))))", [1; 5]),
    ]);
}
