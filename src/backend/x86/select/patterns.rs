//! Instruction selection for `load_pattern`, where each lane's offset is a constant. The words are loaded into a few
//! registers, in whichever way takes the fewest instructions, and permuted into their lanes.

use super::Selector;
use crate::backend::operands::Reg;
use crate::backend::vector_values::lane_table;
use crate::backend::x86::ops::{Address, X86Op};
use crate::backend::x86::vex;
use crate::ir::Value;
use smallvec::SmallVec;

/// How many shuffles [`Selector::transpose`] takes.
const TRANSPOSE_SHUFFLES: usize = 8;

type Offsets = SmallVec<[usize; 16]>;
type Components = SmallVec<[Reg; 4]>;

/// The offsets without repeats, in increasing order.
fn distinct(offsets: impl Iterator<Item = usize>) -> Offsets {
    let mut sorted = Offsets::from_iter(offsets);
    sorted.sort_unstable();
    sorted.dedup();
    sorted
}

impl Selector<'_> {
    pub(super) fn load_pattern(&mut self, value: Value) {
        let (args, lanes) = (self.function.args(value), self.isa.lanes());
        let (address, components) = (self.address(args[0], args[1]), self.function.projs(value));
        let table = Vec::from_iter(lane_table(self.function, args[2]).into_iter().map(|offset| offset as usize));
        let used: Offsets =
            (0..).zip(components.clone()).filter(|&(_, it)| self.use_counts[it] > 0).map(|it| it.0).collect();
        // If the lanes read distinct words that cover most of their span, the shader probably streams through a buffer.
        let span = table.iter().max().map_or(0, |last| last + 4 * components.len());
        if distinct(table.iter().copied()).len() == table.len() && 4 * used.len() * table.len() >= span * 3 / 4 {
            self.prefetch_stream(value, address, span);
        }
        let mut parts: Vec<Components> = Vec::new();
        for offsets in table.chunks(lanes) {
            let already_loaded =
                table.chunks(lanes).position(|other| other == offsets).and_then(|at| parts.get(at).cloned());
            parts.push(already_loaded.unwrap_or_else(|| self.load_pattern_part(address, offsets, &used)));
        }
        for (part, regs) in parts.into_iter().enumerate() {
            for (&word, reg) in used.iter().zip(regs) {
                self.regs[Value(value.0 + 1 + word as u32)][part] = reg;
            }
        }
    }

    /// Loads one register for each of the `used` words, in the cheapest of four ways: broadcast each word and blend;
    /// load whole registers (*windows*) and permute; load 16 bytes at each distinct offset (*rows*) and permute; or
    /// transpose.
    fn load_pattern_part(&mut self, address: Address<Reg>, offsets: &[usize], used: &[usize]) -> Components {
        let (rows, lanes) = (distinct(offsets.iter().copied()), self.isa.lanes());
        let windows = self.cover(distinct(rows.iter().flat_map(|row| used.iter().map(move |word| row + 4 * word))));
        let window_of = |byte: usize| {
            let holds = |&start: &usize| (start..start + 4 * lanes).contains(&byte) && start % 4 == byte % 4;
            windows.iter().position(holds).expect("the windows cover every word")
        };

        // Loading and inserting or blending a row counts as two instructions.
        let has_avx512 = self.isa.has_avx512;
        let permutes = |sources: usize| if has_avx512 { sources.max(2) - 1 } else { 2 * sources - 1 };
        let sources = |word: &usize| distinct(rows.iter().map(|row| window_of(row + 4 * word))).len();
        let window_cost = windows.len() + used.iter().map(sources).map(permutes).sum::<usize>();
        let broadcast_cost = (2 * rows.len() - 1) * used.len();
        let row_cost = 2 * rows.len() + used.len() * permutes(rows.len().div_ceil(lanes / 4));
        let least = window_cost.min(broadcast_cost).min(row_cost).min(2 * lanes + TRANSPOSE_SHUFFLES);

        if least == broadcast_cost {
            let blend = |s: &mut Self, word: usize| {
                rows.iter().fold(Reg::NONE, |others, &row| {
                    let own = (0..lanes).filter(|&lane| offsets[lane] == row).fold(0, |all, lane| all | 1 << lane);
                    let everywhere = s.load(vex::VBROADCASTSS, address.plus(row + 4 * word));
                    s.blend_lanes(own, everywhere, others)
                })
            };
            used.iter().map(|&word| blend(self, word)).collect()
        } else if least == window_cost {
            let loaded = Vec::from_iter(windows.iter().map(|&start| self.load(vex::VMOVUPS, address.plus(start))));
            let place = |byte: usize| (loaded[window_of(byte)], (byte - windows[window_of(byte)]) / 4);
            used.iter().map(|word| self.pick(|lane| place(offsets[lane] + 4 * word))).collect()
        } else if least == row_cost {
            let loaded = Vec::from_iter(rows.chunks(lanes / 4).map(|rows| self.load_quads(address, rows)));
            let place = |lane: usize, word: usize| {
                let at = 4 * rows.partition_point(|&row| row < offsets[lane]) + word;
                (loaded[at / lanes], at % lanes)
            };
            used.iter().map(|&word| self.pick(|lane| place(lane, word))).collect()
        } else {
            let transposed = self.load_rows(|_, lane| address.plus(offsets[lane]));
            used.iter().map(|&word| transposed[word]).collect()
        }
    }

    /// The starts of the fewest whole-register loads that cover `words`, which are byte offsets in increasing order.
    fn cover(&self, words: Offsets) -> Offsets {
        let mut starts = Offsets::new();
        for byte in words {
            if !starts.iter().any(|start| byte < start + 4 * self.isa.lanes() && start % 4 == byte % 4) {
                starts.push(byte);
            }
        }
        starts
    }

    /// A register with four words from each of these offsets.
    fn load_quads(&mut self, address: Address<Reg>, offsets: &[usize]) -> Reg {
        let first = self.load(vex::VMOVUPS_128, address.plus(offsets[0]));
        (1..).zip(&offsets[1..]).fold(first, |merged, (imm, &offset)| {
            let (address, merged) = (address.plus(offset), Some(merged));
            self.vector_result(|dst| X86Op::Load { vex: vex::VINSERTF128, imm, dst, address, merged })
        })
    }

    /// Like [`Self::permute`], from any number of registers. With AVX2, it permutes each and blends the results.
    fn pick(&mut self, from: impl Fn(usize) -> (Reg, usize)) -> Reg {
        if self.isa.has_avx512 {
            return self.permute(from);
        }
        let (mut picked, mut missing) = (Reg::NONE, (1u32 << self.isa.lanes()) - 1);
        while missing != 0 {
            let (source, _) = from(missing.trailing_zeros() as usize);
            let own = (0..self.isa.lanes()).filter(|&lane| from(lane).0 == source).fold(0, |all, lane| all | 1 << lane);
            let moved = self.permute(|lane| if own >> lane & 1 != 0 { from(lane) } else { (source, lane) });
            (picked, missing) = (self.blend_lanes(own, moved, picked), missing & !own);
        }
        picked
    }
}
