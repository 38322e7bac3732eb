//! Estimates the work of compiling a function, so that a shader that would take minutes or gigabytes is refused while
//! that is still quick. The number of instructions does not tell: some grow a hundredfold, and what a branch passes is
//! blended at every level that it leaves.

use crate::LimitError;
use crate::ir::{Function, Inst, Op, Type, Value};
use crate::limits::{NESTING, WORK};

// A unit is about one machine instruction.
const ACCESS: u64 = 16;
/// For arithmetic that vector units lack.
const EMULATED: u64 = 32;
const WIDE_DIVISION: u64 = 256;
/// For each value that a branch passes.
pub(super) const PASSED: u64 = 4;
/// Passes sweep a loop's body so many times, and finding its shapes may take one more sweep for each `phi`.
const SWEEPS: u64 = 4;
/// The instructions that are swept in a unit.
const SWEPT: u64 = 64;

struct Construct {
    opener: Value,
    last_branch: Value,
    /// The branches to it, or that leave it.
    branches: u64,
    /// Its `phi`s, and those of the outer blocks that it is left for, which travel with its own.
    carried: u64,
}

pub(super) fn check_work(function: &Function) -> Result<(), LimitError> {
    let (mut work, mut open) = (0, Vec::<Construct>::new());
    for value in function.values() {
        let inst = &function[value];
        work += weight(inst);
        match inst.op {
            Op::Block | Op::Loop => {
                let carried = function.phis(value).len() as u64;
                open.push(Construct { opener: value, last_branch: value, branches: 0, carried });
                NESTING.check(open.len() as u64)?;
            }
            Op::Branch => {
                let target = open.partition_point(|it| it.opener < inst.label());
                let settled = std::mem::replace(&mut open[target].last_branch, value);
                for left in open.iter_mut().rev().take_while(|it| it.opener > settled) {
                    left.carried += function.args(value).len() as u64 - 1;
                }
                open[target].branches += 1;
                if let [.., innermost] = &mut open[target + 1..] {
                    innermost.branches += 1;
                }
            }
            Op::End => {
                let Construct { opener, branches, carried, .. } = open.pop().expect("a construct is open");
                work += PASSED * carried * branches;
                if function[opener].op == Op::Loop {
                    work += (SWEEPS + function.phis(opener).len() as u64) * u64::from(value.0 - opener.0) / SWEPT;
                }
            }
            _ => {}
        }
    }
    WORK.check(work)
}

fn weight(inst: &Inst) -> u64 {
    match inst.op {
        Op::Const | Op::Nop => 0,
        Op::Load | Op::Store if inst.access().mode.is_per_invocation() => 2,
        Op::Load | Op::Store | Op::Atomic | Op::LoadAt | Op::StoreAt | Op::AtomicAt | Op::Barrier => ACCESS,
        Op::Interpolate | Op::Output | Op::VertexInput | Op::ReadPatch | Op::WritePatch | Op::EmitVertex => ACCESS,
        Op::Trace | Op::ExecuteCallable | Op::ReportIntersection | Op::Request | Op::RequestAt => 4 * ACCESS,
        Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem if inst.ty == Type::I64 => WIDE_DIVISION,
        Op::Udiv | Op::Sdiv | Op::Urem | Op::Srem | Op::Popcount | Op::Clz | Op::Ctz | Op::BitReverse => EMULATED,
        Op::Fconvert | Op::StoF | Op::UtoF | Op::FtoS | Op::FtoU | Op::Shuffle => EMULATED,
        _ => 1,
    }
}
