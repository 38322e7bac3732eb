//! Estimates the cost of compiling a function, so that a shader that would take minutes or gigabytes is refused early.
//! The number of instructions is not enough: some expand a hundredfold, and a value that a branch passes is blended at
//! every level of nesting that the branch leaves.

use crate::LimitError;
use crate::ir::{Function, Inst, Mode, Op, Type, Value};
use crate::limits::{NESTING, WORK};

// Costs are in units of about one machine instruction.
const ACCESS_COST: u64 = 16;
/// For arithmetic that vector units lack.
const EMULATED_COST: u64 = 32;
const WIDE_DIVISION_COST: u64 = 256;
const MATRIX_PRODUCT_COST: u64 = 1024;
/// For each value that a branch passes.
pub(super) const BRANCH_ARGUMENT_COST: u64 = 4;
/// How many times passes visit a loop's body. Divergence analysis may take one more visit for each `phi`.
const LOOP_VISITS: u64 = 4;
/// How many instructions can be visited for one unit.
const VISITS_PER_UNIT: u64 = 64;

struct Construct {
    opener: Value,
    last_branch: Value,
    /// The number of branches that target the construct or leave it.
    branches: u64,
    /// The number of its `phi`s, plus those of the outer blocks that branches from inside it target.
    carried: u64,
}

pub(crate) fn check_work(function: &Function) -> Result<(), LimitError> {
    let (mut work, mut open) = (0, Vec::<Construct>::new());
    for value in function.values() {
        let inst = &function[value];
        work += cost(inst);
        match inst.op {
            Op::Block | Op::Loop => {
                let carried = function.phis(value).len() as u64;
                open.push(Construct { opener: value, last_branch: value, branches: 0, carried });
                NESTING.check(open.len() as u64)?;
            }
            Op::Branch => {
                let target = open.partition_point(|it| it.opener < inst.label());
                let previous_branch = std::mem::replace(&mut open[target].last_branch, value);
                for left in open.iter_mut().rev().take_while(|it| it.opener > previous_branch) {
                    left.carried += function.args(value).len() as u64 - 1;
                }
                open[target].branches += 1;
                if let [.., innermost] = &mut open[target + 1..] {
                    innermost.branches += 1;
                }
            }
            Op::End => {
                let Construct { opener, branches, carried, .. } = open.pop().expect("a construct is open");
                work += BRANCH_ARGUMENT_COST * carried * branches;
                if function[opener].op == Op::Loop {
                    work += (LOOP_VISITS + function.phis(opener).len() as u64) * u64::from(value.0 - opener.0)
                        / VISITS_PER_UNIT;
                }
            }
            _ => {}
        }
    }
    WORK.check(work)
}

fn cost(inst: &Inst) -> u64 {
    match inst.op {
        Op::Const | Op::Nop => 0,
        Op::Load | Op::Store if inst.access().mode.is_per_invocation() => 2,
        // It may be unrolled for each lane.
        Op::Atomic | Op::AtomicAt if inst.access().mode == Mode::Workgroup => 4 * ACCESS_COST,
        Op::Load | Op::Store | Op::Atomic | Op::LoadAt | Op::StoreAt | Op::AtomicAt | Op::Barrier => ACCESS_COST,
        Op::Interpolate | Op::Output | Op::VertexInput | Op::ReadPatch | Op::WritePatch | Op::EmitVertex => ACCESS_COST,
        Op::ReadMesh | Op::WriteMesh => ACCESS_COST,
        Op::Trace | Op::ExecuteCallable | Op::ReportIntersection | Op::Request | Op::RequestAt => 4 * ACCESS_COST,
        Op::MatrixMultiplyAdd => MATRIX_PRODUCT_COST,
        Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem if inst.ty == Type::I64 => WIDE_DIVISION_COST,
        Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem | Op::Popcount | Op::Clz | Op::Ctz | Op::BitReverse => EMULATED_COST,
        Op::Fconvert | Op::StoF | Op::UtoF | Op::FtoS | Op::FtoU | Op::Shuffle => EMULATED_COST,
        _ => 1,
    }
}
