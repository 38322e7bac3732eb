//! Merges consecutive small workgroups along x into one, so that they fill its waves.

use crate::ir::{Function, Mode, Op, OptLevel, Rewriter, Shader, Stage, SystemValue, Type};

/// A workgroup with fewer invocations than this leaves lanes of the widest registers empty.
const MIN_WAVE_LANES: u32 = 16;
const PACKED_INVOCATIONS: u32 = 64;

/// How many workgroups to merge, if that fills more lanes and the shader cannot observe it.
pub(crate) fn packing(shader: &Shader) -> Option<u32> {
    if shader.stage != Stage::Compute || shader.invocations() >= MIN_WAVE_LANES || shader.checks.is_some() {
        return None;
    }
    let function = shader.entry();
    let (mut loops, mut differs_along_x) = (0, false);
    for inst in function.values().map(|value| &function[value]) {
        match inst.op {
            Op::Loop => loops += 1,
            Op::End if function[inst.label()].op == Op::Loop => loops -= 1,
            _ if inst.is_system(SystemValue::WorkgroupIdX) => differs_along_x = true,
            Op::Barrier | Op::Ballot | Op::SetInactive | Op::Shuffle | Op::ShuffleXor | Op::ShuffleUp => return None,
            Op::MatrixMultiplyAdd => return None,
            Op::LoadAt | Op::StoreAt | Op::AtomicAt if inst.access().mode == Mode::Workgroup => return None,
            // One workgroup may be spin-waiting for another, which would deadlock as lanes of one wave.
            Op::AtomicAt if loops > 0 => return None,
            Op::Image if loops > 0 && inst.image().volatile => return None,
            Op::LoadAt if loops > 0 && inst.access().volatile => return None,
            _ => {}
        }
    }
    differs_along_x.then(|| PACKED_INVOCATIONS / shader.invocations())
}

/// Makes workgroup `x` do the work of the original workgroups `count * x..count * (x + 1)`. Those past the end of the
/// dispatch are skipped.
pub(crate) fn pack_workgroups(shader: &mut Shader, count: u32) {
    shader.set_entry(packed(shader.entry(), shader.invocations(), count));
    shader.workgroup_size = [count * shader.invocations(), 1, 1];
}

fn packed(function: &Function, invocations: u32, count: u32) -> Function {
    let mut rewriter = Rewriter::new(function, OptLevel::Simplify);
    let b = &mut rewriter.b;
    let [index, run, limit] =
        [SystemValue::LocalIndex, SystemValue::WorkgroupIdX, SystemValue::WorkgroupCountX].map(|which| b.system(which));
    let [in_run, own_index] = [Op::Udiv, Op::Urem].map(|op| b.with_constant(op, index, invocations.into()));
    let first = b.with_constant(Op::Imul, run, count.into());
    let own_workgroup = b.iadd(first, in_run);
    let (done, is_past) = (b.begin_block(), b.ule(limit, own_workgroup));
    b.branch_if(is_past, done, &[]);
    for value in function.values() {
        let inst = &function[value];
        match inst.op {
            _ if !rewriter.visit(value) => {}
            _ if inst.is_system(SystemValue::LocalIndex) => rewriter.set(value, own_index),
            _ if inst.is_system(SystemValue::WorkgroupIdX) => rewriter.set(value, own_workgroup),
            Op::Return => rewriter.b.branch(done, &[]),
            _ => rewriter.copy(value),
        }
    }
    let mut b = rewriter.b;
    b.end_block(done, &[]);
    b.emit(Op::Return, Type::Void, &[], 0);
    b.finish()
}
