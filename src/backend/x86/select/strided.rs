//! Moves one part of a wave between memory, where a lane's components are consecutive, and registers, which hold a
//! component each. Lanes that lie close together move as whole registers and are permuted, and others a *row* at a
//! time.
//!
//! Loads may read a little past what they need, into `BUFFER_PADDING`. Stores leave the bytes between lanes untouched.

use super::Selector;
use crate::backend::operands::Reg;
use crate::backend::x86::ops::{AccessPattern, Address, X86Op, all_lanes};
use crate::backend::x86::vex;
use smallvec::{SmallVec, smallvec};

/// The longest stride, in words, at which two-table permutes beat moving rows.
const MAX_DENSE_WORDS: usize = 4;
/// As a `vpshufb` index: gives zero.
const ZERO_BYTE: u8 = 0x80;

type Components = SmallVec<[Reg; 4]>;

impl Selector<'_> {
    /// The stride in words, if lanes are close enough to move as whole registers.
    fn dense_words(&self, pattern: AccessPattern) -> Option<usize> {
        let (stride, max_words) = (pattern.stride as usize, if self.isa.has_avx512 { MAX_DENSE_WORDS } else { 2 });
        let words = stride / 4;
        (stride.is_multiple_of(4) && (pattern.components as usize..=max_words).contains(&words)).then_some(words)
    }

    /// Loads a part, with one register for each component.
    pub(super) fn load_part(&mut self, address: Address<Reg>, pattern: AccessPattern) -> Components {
        let (stride, bytes, lanes) = (pattern.stride as usize, usize::from(pattern.bytes), self.isa.lanes());
        let lane = |lane: usize| address.plus(lane * stride);
        let mut components = match (pattern.components, bytes, stride) {
            (1, 1, 1) => return smallvec![self.load(vex::VPMOVZXBD, address)],
            (1, 2, 2) => return smallvec![self.load(vex::VPMOVZXWD, address)],
            _ if let Some(words) = self.dense_words(pattern) => {
                let loaded: Components =
                    (0..words).map(|at| self.load(vex::VMOVUPS, address.plus(4 * lanes * at))).collect();
                self.deinterleave(&loaded)
            }
            (1, ..) if stride < 4 && self.isa.has_vbmi => {
                let indices =
                    self.lane_constant(|lane| u32::from_le_bytes([0, 1, 2, 3].map(|at| (stride * lane + at) as u8)));
                let loaded = self.load(vex::VMOVUPS, address);
                smallvec![self.binary(vex::VPERMB, indices, loaded)]
            }
            (1, ..) if !self.isa.has_avx512 => {
                let words = (0..lanes).fold(Reg::NONE, |words, at| {
                    let word = self.load(vex::VBROADCASTSS, lane(at));
                    self.blend_lanes(1 << at, word, words)
                });
                smallvec![words]
            }
            _ => self.load_rows(|_, at| lane(at)).into(),
        };
        if bytes < 4 {
            let low_bytes = self.splat_constant((1 << (8 * bytes)) - 1);
            components[0] = self.binary(vex::VPAND, components[0], low_bytes);
        }
        components
    }

    /// Loads four words at the address that `lane` gives for each lane.
    pub(super) fn load_rows(&mut self, mut lane: impl FnMut(&mut Self, usize) -> Address<Reg>) -> [Reg; 4] {
        let rows = [0, 1, 2, 3].map(|row| {
            let first = lane(self, row);
            let first = self.load(vex::VMOVUPS_128, first);
            (1..self.isa.lanes() / 4).fold(first, |merged, quad| {
                let (address, imm, merged) = (lane(self, 4 * quad + row), quad as u8, Some(merged));
                self.vector_result(|dst| X86Op::Load { vex: vex::VINSERTF128, imm, dst, address, merged })
            })
        });
        self.transpose(rows)
    }

    /// Turns `n` registers of consecutive words into `n` components, each of every `n`th word.
    fn deinterleave(&mut self, words: &[Reg]) -> Components {
        let (count, lanes) = (words.len(), self.isa.lanes());
        if count % 2 == 1 {
            let source = |at: usize| (words[at / lanes], at % lanes);
            return (0..count).map(|component| self.permute(|lane| source(count * lane + component))).collect();
        }
        let [even, odd] = [0, 1].map(|which| {
            let half: Components = words.chunks(2).map(|pair| self.every_other_word(pair[0], pair[1], which)).collect();
            self.deinterleave(&half)
        });
        even.into_iter().zip(odd).flat_map(<[Reg; 2]>::from).collect()
    }

    /// The inverse of [`Self::deinterleave`].
    fn interleave_words(&mut self, components: &[Reg]) -> Components {
        let (count, lanes) = (components.len(), self.isa.lanes());
        if count % 2 == 1 {
            let source = |at: usize| (components[at % count], at / count);
            return (0..count).map(|register| self.permute(|lane| source(lanes * register + lane))).collect();
        }
        let [even, odd] = [0, 1].map(|which| {
            let half: Components = components[which..].iter().copied().step_by(2).collect();
            self.interleave_words(&half)
        });
        even.into_iter().zip(odd).flat_map(|(even, odd)| self.zip(even, odd)).collect()
    }

    /// Whether [`Self::store_part`] can leave lanes out.
    pub(super) fn can_mask(&self, pattern: AccessPattern) -> bool {
        let is_contiguous = pattern.components == 1 && pattern.stride == pattern.bytes.into();
        match (self.isa.has_avx512, pattern.bytes == 4) {
            (true, true) => self.dense_words(pattern).is_some(),
            (false, false) => false,
            _ => is_contiguous,
        }
    }

    /// Stores a part. `mask` is its mask and the whole wave's lane bits, and is ignored unless [`Self::can_mask`].
    pub(super) fn store_part(
        &mut self,
        address: Address<Reg>,
        pattern: AccessPattern,
        components: &[Reg],
        mask: Option<(Reg, Reg)>,
    ) {
        let (stride, bytes, value) = (pattern.stride as usize, usize::from(pattern.bytes), components[0]);
        let is_contiguous = components.len() == 1 && stride == bytes;
        match (self.isa.has_avx512, mask) {
            (true, _) if is_contiguous => {
                let vex = [vex::VPMOVDB, vex::VPMOVDW, vex::VMOVUPS_STORE][bytes.ilog2() as usize];
                self.effect(X86Op::Store { vex, imm: 0, address, value, mask: mask.map(|(mask, _)| mask) });
            }
            (true, _) if let Some(words) = self.dense_words(pattern).filter(|_| bytes == 4) => {
                self.store_dense(address, words, components, mask.map(|(mask, _)| mask))
            }
            (_, Some((mask, lane_bits))) if is_contiguous && bytes == 4 => {
                self.effect(X86Op::StoreMasked { address, value, mask, lane_bits })
            }
            _ if is_contiguous && bytes == 4 => self.store(vex::VMOVUPS_STORE, address, value, 0),
            _ if is_contiguous => self.store_narrow(address, bytes, value),
            _ => self.store_rows(pattern.bytes, components, |_, lane| address.plus(lane * stride)),
        }
    }

    /// AVX-512: stores lanes that lie `words` apart as whole registers, masking out the gaps and the idle lanes.
    fn store_dense(&mut self, address: Address<Reg>, words: usize, components: &[Reg], mask: Option<Reg>) {
        let lanes = self.isa.lanes();
        let padded: Components = (0..words).map(|at| components[at.min(components.len() - 1)]).collect();
        let active = mask.map(|mask| self.unary(vex::VPMOVM2D, mask, 0));
        for (register, value) in self.interleave_words(&padded).into_iter().enumerate() {
            let first = lanes * register;
            let written =
                (0..lanes).filter(|at| (first + at) % words < components.len()).fold(0, |all, at| all | 1 << at);
            let mut mask = (written != all_lanes(lanes as u32)).then(|| self.mask_constant(written));
            if let Some(active) = active {
                let spread = self.permute(|at| (active, (first + at) / words));
                let spread = self.unary(vex::VPMOVD2M, spread, 0);
                mask = Some(mask.map_or(spread, |written| self.mask_binary(vex::KANDW, written, spread)));
            }
            self.effect(X86Op::Store {
                vex: vex::VMOVUPS_STORE,
                imm: 0,
                address: address.plus(4 * first),
                value,
                mask,
            });
        }
    }

    /// AVX2: stores the low `bytes` of each lane next to each other.
    fn store_narrow(&mut self, address: Address<Reg>, bytes: usize, words: Reg) {
        let source = |byte: usize| if byte < 4 * bytes { (byte / bytes * 4 + byte % bytes) as u8 } else { ZERO_BYTE };
        let indices = self.lane_constant(|lane| u32::from_le_bytes([0, 1, 2, 3].map(|at| source(lane % 4 * 4 + at))));
        let apart = self.binary(vex::VPSHUFB, words, indices);
        // Each 128 bits now start with `bytes` words.
        let joined = self.permute(|lane| (apart, (lane / bytes * 4 + lane % bytes) % 8));
        self.store(if bytes == 1 { vex::VMOVLPS_STORE } else { vex::VMOVUPS_STORE_128 }, address, joined, 0);
    }

    /// Stores the components of each lane in turn, lowest first, at the address that `lane` gives.
    pub(super) fn store_rows(
        &mut self,
        bytes: u8,
        components: &[Reg],
        mut lane: impl FnMut(&mut Self, usize) -> Address<Reg>,
    ) {
        // Registers in which each 128 bits have the rows, or pieces of them, of four lanes.
        let pieces: Components = match *components {
            [a, b, c, d] => self.transpose([a, b, c, d]).into(),
            [a, b, ref third @ ..] => {
                let pairs = [vex::VUNPCKLPS, vex::VUNPCKHPS].map(|vex| self.binary(vex, a, b));
                pairs.iter().chain(third).copied().collect()
            }
            _ => components.into(),
        };
        for quad in 0..self.isa.lanes() / 4 {
            let lowered =
                |&piece: &Reg| if quad == 0 { piece } else { self.extract(vex::VEXTRACTF128, piece, quad as u8) };
            let own: Components = pieces.iter().map(lowered).collect();
            for at in 0..4 {
                let address = lane(self, 4 * quad + at);
                match *own {
                    [_, _, _, _] if quad > 0 => self.store(vex::VEXTRACTF128, address, pieces[at], quad as u8),
                    [_, _, _, _] => self.store(vex::VMOVUPS_STORE_128, address, pieces[at], 0),
                    [word] => {
                        let vex = [vex::VPEXTRB, vex::VPEXTRW, vex::VPEXTRD][bytes.ilog2() as usize];
                        self.store(vex, address, word, at as u8 * (4 / bytes));
                    }
                    _ => {
                        self.store([vex::VMOVLPS_STORE, vex::VMOVHPS_STORE][at % 2], address, own[at / 2], 0);
                        if let Some(&third) = own.get(2) {
                            self.store(vex::VPEXTRD, address.plus(8), third, at as u8);
                        }
                    }
                }
            }
        }
    }
}
