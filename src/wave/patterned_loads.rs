//! Wave code for loads whose offsets are likely to follow a [lane pattern](super::lane_patterns). Where they do, one
//! scalar comparison bounds all lanes, and the back end knows where each word lies.

use super::lanes;
use super::memory::WaveAccess;
use crate::ir::{Access, Builder, Op, Type, Value, Values};

impl WaveAccess {
    /// Loads consecutive words with a `load_pattern` if each lane lies at its one of `distances` from the first and all
    /// are in bounds, and else as `otherwise` does.
    pub fn load_patterned(
        &self,
        b: &mut Builder,
        distances: &[i32],
        types: &[Type],
        mask: Value,
        otherwise: impl FnOnce(&mut Builder) -> Values,
    ) -> Values {
        // Neighbouring groups differ only in the constant, so they share the test.
        let offsets = self.offset.vector(b);
        let (dynamic, constant) = b.function().matches_constant(offsets, Op::Iadd).unwrap_or((offsets, 0));
        let first = b.emit(Op::FirstLane, Type::I32, &[dynamic], 0);
        let (everywhere, table) = (lanes::affine_vector(b, first, 0), emit_lane_table(b, distances, 0));
        let expected = b.iadd(everywhere, table);
        let differs = b.ine(dynamic, expected);
        // With no bounds check, only a lane's real offset is known to be safe, so idle lanes must match too.
        let differs = if self.size.is_some() { b.and(mask, differs) } else { differs };
        let is_irregular = lanes::any(b, differs);

        let (lowest, highest) = distances.iter().fold((0, 0), |(min, max), &it| (it.min(min), it.max(max)));
        let start = b.with_constant(Op::Iadd, first, (constant as u32).wrapping_add_signed(lowest).into());
        let misses = self.size.map_or(is_irregular, |size| {
            let (limit, zero) =
                (Self::offset_limit(b, size, highest.abs_diff(lowest) + 4 * types.len() as u32), b.i32(0));
            let limit = b.select(is_irregular, zero, limit);
            b.ule(limit, start)
        });

        let (done, irregular) = (b.begin_block(), b.begin_block());
        b.branch_if(misses, irregular, &[]);
        let table = emit_lane_table(b, distances, lowest);
        let words = b.emit_with_projs(
            Op::LoadPattern,
            types,
            &[self.base, start, table],
            Access { bytes: 4, ..self.access }.encode(),
        );
        b.branch(done, &words);
        b.end_block_of(&[]);
        let words = otherwise(b);
        b.end_block(done, &words)
    }
}

fn emit_lane_table(b: &mut Builder, distances: &[i32], origin: i32) -> Value {
    let entries: Values = distances.iter().map(|distance| b.i32((distance - origin) as u32)).collect();
    b.emit(Op::LaneTable, Type::I32, &entries, 0)
}
