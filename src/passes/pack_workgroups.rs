//! Merges consecutive workgroups along x into one, so that they fill its waves, or so that a wave lies along a row of
//! an image.
//!
//! | The workgroups | Their invocations in the packed one |
//! |---|---|
//! | Are too small for a wave | One workgroup after another |
//! | Cover narrow columns of an image | Side by side: the first row of each, then the second |

use crate::ir::{
    Function, ImageOp, ImageOperand, Mode, Op, OptLevel, PerValue, Rewriter, Shader, Stage, SystemValue, Type, Value,
};

/// A workgroup with fewer invocations than this leaves lanes of the widest registers empty.
const MIN_WAVE_LANES: u32 = 16;
const PACKED_INVOCATIONS: u32 = 64;
/// The width of workgroups that are packed side by side, which is that of the widest wave.
const PACKED_WIDTH: u32 = 32;
/// Workgroups of this width already load a row of texels with one instruction.
const VECTOR_WIDTH: u32 = 8;

/// How workgroups are merged.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    /// How many workgroups become one.
    pub count: u32,
    /// How many invocations of one workgroup stay next to each other.
    row_len: u32,
}

/// How to merge workgroups, if that is faster and the shader cannot observe it.
pub(crate) fn packing(shader: &Shader) -> Option<Packing> {
    let (function, width, invocations) = (shader.entry(), shader.workgroup_size[0], shader.invocations());
    let packing = if shader.stage != Stage::Compute || shader.checks.is_some() {
        return None;
    } else if width.is_power_of_two() && width <= VECTOR_WIDTH && gains_from_rows(function, width) {
        Packing { count: PACKED_WIDTH / width, row_len: width }
    } else if invocations < MIN_WAVE_LANES {
        Packing { count: PACKED_INVOCATIONS / invocations, row_len: invocations }
    } else {
        return None;
    };
    has_independent_workgroups(function).then_some(packing)
}

/// Whether workgroups along x do different work, and their invocations need no others.
fn has_independent_workgroups(function: &Function) -> bool {
    let (mut loops, mut differs_along_x) = (0, false);
    for inst in function.values().map(|value| &function[value]) {
        match inst.op {
            Op::Loop => loops += 1,
            Op::End if function[inst.label()].op == Op::Loop => loops -= 1,
            _ if inst.is_system(SystemValue::WorkgroupIdX) => differs_along_x = true,
            Op::Barrier | Op::Ballot | Op::SetInactive | Op::Shuffle | Op::ShuffleXor | Op::ShuffleUp => return false,
            Op::MatrixMultiplyAdd => return false,
            Op::LoadAt | Op::StoreAt | Op::AtomicAt if inst.access().mode == Mode::Workgroup => return false,
            // One workgroup may be spin-waiting for another, which would deadlock as lanes of one wave.
            Op::AtomicAt if loops > 0 => return false,
            Op::Image if loops > 0 && inst.image().volatile => return false,
            Op::LoadAt if loops > 0 && inst.access().volatile => return false,
            _ => {}
        }
    }
    differs_along_x
}

/// Whether most image accesses move along a row of texels from one workgroup to the next along x.
fn gains_from_rows(function: &Function, width: u32) -> bool {
    // A wrong guess only costs time, so `phi`s are ignored.
    let mut follows_x = PerValue::new(function, false);
    let (mut along, mut across, mut reads) = (0, 0, 0);
    for value in function.values() {
        let (inst, args) = (&function[value], function.args(value));
        if inst.op == Op::Image
            && let Some(&x) = inst.image().group(args, ImageOperand::Coordinates).first()
        {
            *(if follows_x[x] { &mut along } else { &mut across }) += 1;
            reads += u32::from(follows_x[x] && matches!(inst.image().op, ImageOp::Read | ImageOp::Fetch));
        }
        follows_x[value] = inst.is_system(SystemValue::WorkgroupIdX) || args.iter().any(|&arg| follows_x[arg]);
    }
    // The lanes of a square tile branch more alike than those of a row. Only wider loads make up for that.
    along > across && (width < VECTOR_WIDTH || 2 * reads >= along)
}

/// Makes workgroup `x` do the work of the original workgroups `count * x..count * (x + 1)`. Those past the end of the
/// dispatch are skipped.
pub(crate) fn pack_workgroups(shader: &mut Shader, packing: Packing) {
    let rows = shader.invocations() / packing.row_len;
    shader.set_entry(packed(shader.entry(), packing, rows));
    shader.workgroup_size = [packing.count * packing.row_len, rows, 1];
}

fn packed(function: &Function, Packing { count, row_len }: Packing, rows: u32) -> Function {
    let mut rewriter = Rewriter::new(function, OptLevel::Simplify);
    let b = &mut rewriter.b;
    let [index, run, limit] =
        [SystemValue::LocalIndex, SystemValue::WorkgroupIdX, SystemValue::WorkgroupCountX].map(|which| b.system(which));
    let [row, column] = match rows {
        1 => [b.i32(0), index],
        _ => [Op::Udiv, Op::Urem].map(|op| b.with_constant(op, index, (count * row_len).into())),
    };
    let [in_run, in_row] = [Op::Udiv, Op::Urem].map(|op| b.with_constant(op, column, row_len.into()));
    let [own_workgroup, own_index, global_x] =
        [(run, count, in_run), (row, row_len, in_row), (run, count * row_len, column)].map(|(outer, len, inner)| {
            let first = b.with_constant(Op::Imul, outer, len.into());
            b.iadd(first, inner)
        });
    let (done, is_past) = (b.begin_block(), b.ule(limit, own_workgroup));
    b.branch_if(is_past, done, &[]);
    let ids = OriginalIds { function, row_len, rows };
    for value in function.values() {
        let inst = &function[value];
        match inst.op {
            _ if !rewriter.visit(value) => {}
            _ if inst.is_system(SystemValue::LocalIndex) => rewriter.set(value, own_index),
            _ if inst.is_system(SystemValue::WorkgroupIdX) => rewriter.set(value, own_workgroup),
            // Divergence analysis could not tell that the parts of these add up to an affine and a uniform value.
            _ if ids.is_global_x(value) => rewriter.set(value, global_x),
            _ if let Some(divisor) = ids.divisor_of_row(value) => {
                let quotient = rewriter.b.with_constant(Op::Udiv, row, divisor);
                rewriter.set(value, quotient);
            }
            Op::Return => rewriter.b.branch(done, &[]),
            _ => rewriter.copy(value),
        }
    }
    let mut b = rewriter.b;
    b.end_block(done, &[]);
    b.emit(Op::Return, Type::Void, &[], 0);
    b.finish()
}

/// Recognises the invocation ids that the front end makes from the workgroup's id and the local index.
struct OriginalIds<'a> {
    function: &'a Function,
    row_len: u32,
    rows: u32,
}

impl OriginalIds<'_> {
    /// If `value` is a system value that is multiplied or divided by a constant, with `op` or `shift`: that constant.
    fn scale(&self, value: Value, which: SystemValue, [op, shift]: [Op; 2]) -> Option<u64> {
        let shifted = || self.function.matches_constant(value, shift).map(|(from, count)| (from, 1 << (count % 32)));
        let (from, scale) = self.function.matches_constant(value, op).or_else(shifted)?;
        self.function[from].is_system(which).then_some(scale)
    }

    /// Whether `value` is the workgroup's x times the length of a row, plus the invocation's place in its row.
    fn is_global_x(&self, value: Value) -> bool {
        let (function, len) = (self.function, u64::from(self.row_len));
        let is_index = |value: Value| function[value].is_system(SystemValue::LocalIndex);
        let is_local_x = |value| {
            let masked = function.matches_constant(value, Op::And).filter(|_| len.is_power_of_two());
            self.rows == 1 && is_index(value) || masked.is_some_and(|(from, mask)| is_index(from) && mask == len - 1)
        };
        let is_first = |value| self.scale(value, SystemValue::WorkgroupIdX, [Op::Imul, Op::Shl]) == Some(len);
        let terms = function.matches(value, Op::Iadd);
        terms.is_some_and(|[a, b]| is_first(a) && is_local_x(b) || is_first(b) && is_local_x(a))
    }

    /// If `value` is the local index divided by a number of whole rows: that number.
    fn divisor_of_row(&self, value: Value) -> Option<u64> {
        let (divisor, len) = (self.scale(value, SystemValue::LocalIndex, [Op::Udiv, Op::Ushr])?, self.row_len.into());
        (divisor != 0 && divisor.is_multiple_of(len)).then(|| divisor / len)
    }
}
