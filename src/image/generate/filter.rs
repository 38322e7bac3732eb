//! Generates texel filtering within one mip level: nearest and linear filters, gathers, borders and depth comparison.

use super::codec::{RawTexel, Texel};
use super::descriptor::{DescriptorWords, LevelLayout};
use super::footprint::{FilterKind, Footprint, SamplePoint, Tap};
use super::pairs::PairReader;
use super::texels::TexelAccess;
use crate::image::state::{BitField, Word};
use crate::image::{CompareOp, Numeric, Reduction, Sampler};
use crate::ir::{Expr, Op, Type};
use std::array::from_fn;

/// The state that is common to all taps of one sample or gather instruction.
#[derive(Clone, Copy)]
pub struct Filtering<'c> {
    pub texels: TexelAccess<'c>,
    pub sampler: DescriptorWords<'c>,
    /// The type of the results. Integers are never filtered linearly.
    pub ty: Type,
    /// The depth to compare with.
    pub reference: Option<Expr<'c>>,
}

impl<'c> Filtering<'c> {
    /// Folds `body` over `0..count`, where `count` is from one to `max_count`. The loop is unrolled only if it is short
    /// and the format is constant, so the general path holds a single copy of `body`.
    pub fn repeat(
        &self,
        count: Expr<'c>,
        max_count: u32,
        initial: Texel<'c>,
        body: impl Fn(Expr<'c>, Texel<'c>) -> Texel<'c>,
    ) -> Texel<'c> {
        const MAX_COPIES: u32 = 8;
        let code = count.code;
        if !self.texels.codec.is_static() || max_count > MAX_COPIES {
            return code.repeat(count.min(max_count), initial, body);
        }
        let first = body(code.literal(0), initial);
        (1..max_count)
            .fold(first, |results, index| count.gt(index).when(results, || body(code.literal(index), results)))
    }

    /// Applies the sampler's reduction mode to `count` texels, which `term` gives with their weights. Where
    /// `max_count` is one, the texel passes through bit for bit.
    pub fn reduce(
        &self,
        count: Expr<'c>,
        max_count: Expr<'c>,
        term: impl Fn(Expr<'c>) -> (Texel<'c>, Expr<'c>),
    ) -> Texel<'c> {
        const MAX_TERMS: u32 = Sampler::MAX_ANISOTROPY as u32;
        let code = count.code;
        if count.constant() == Some(1) {
            return term(code.literal(0)).0;
        }
        let reduction = self.sampler.field(BitField::REDUCTION);
        let [is_average, is_min] = [Reduction::Average, Reduction::Min].map(|kind| reduction.eq(kind as u32));
        let neutral = is_average.select(-0.0, is_min.select(f32::INFINITY, f32::NEG_INFINITY));
        self.repeat(count, max_count.constant().unwrap_or(MAX_TERMS), [neutral; 4], |index, results| {
            let (texel, weight) = term(index);
            from_fn(|at| {
                let (new, old) = (texel[at], results[at]);
                let extreme = weight.gt(0.0).select(is_min.select(new.min(old), new.max(old)), old);
                max_count.eq(1).select(new, is_average.select(new.mul_add(weight, old), extreme))
            })
        })
    }

    /// Filters one mip level in floats. Missing channels and the component mapping are left to the caller.
    pub fn level(
        &self,
        layout: &LevelLayout<'c>,
        point: SamplePoint<'c>,
        offset: &[Expr<'c>],
        is_linear: Expr<'c>,
    ) -> Texel<'c> {
        let code = is_linear.code;
        let footprint = |kind| Footprint::new(&self.sampler, layout, point, offset, kind);
        let linear = || {
            let footprint = footprint(FilterKind::Linear);
            let (footprint, texels) = (&footprint, &self.texels);
            let is_finite = !texels.codec.is(&[Numeric::Sfloat, Numeric::Ufloat, Numeric::Uint, Numeric::Sint]);
            let ignores_unweighted = self.reference.is_some() || is_finite.constant() == Some(1);
            let in_pairs = |first| PairReader { texels, layout, footprint, first, ignores_unweighted }.read();
            let squares: Option<Vec<_>> = (0..footprint.taps()).step_by(4).map(in_pairs).collect();
            let (weights, taps) = (footprint.weights(), code.literal(footprint.taps()));
            self.reduce(taps, taps, |index| {
                let tap = footprint.tap(index);
                let words = match squares.as_ref().zip(index.constant()) {
                    Some((squares, index)) => squares.as_flattened()[index as usize],
                    None => texels.words_at(layout, tap.position),
                };
                (self.decode(words, tap), index.pick(&weights))
            })
        };
        let nearest = || self.texel(layout, footprint(FilterKind::Nearest).tap(code.literal(0)));
        (is_linear & self.ty.is_float()).branch(linear, nearest)
    }

    /// Gathers four texels, from each of which `pick` takes one component. With four `offsets`, each texel has its own
    /// footprint.
    pub fn gather(
        &self,
        point: SamplePoint<'c>,
        offset: &[Expr<'c>],
        offsets: &[Expr<'c>],
        pick: impl Fn(Texel<'c>) -> Expr<'c>,
    ) -> Texel<'c> {
        let (code, layout) = (self.sampler.code, self.texels.view.base_level_layout());
        let footprint = |offset: &[_]| Footprint::new(&self.sampler, &layout, point, offset, FilterKind::Gather);
        let shared = offsets.is_empty().then(|| footprint(offset));
        self.repeat(code.literal(4), 4, [code.number(self.ty, 0); 4], |index, results| {
            let tap = match &shared {
                Some(shared) => shared.tap(index.pick(&[0b10, 0b11, 0b01, 0b00].map(|tap| code.literal(tap)))),
                None => {
                    let own = [0, 1].map(|axis| index.pick(&[0, 2, 4, 6].map(|first| offsets[first + axis])));
                    footprint(&own).tap(code.literal(0))
                }
            };
            let picked = pick(self.texel(&layout, tap));
            from_fn(|at| index.eq(at as u32).select(picked, results[at]))
        })
    }

    fn texel(&self, layout: &LevelLayout<'c>, tap: Tap<'c>) -> Texel<'c> {
        self.decode(self.texels.words_at(layout, tap.position), tap)
    }

    /// Decodes a tap's texel, or takes the border colour, and applies any depth comparison.
    fn decode(&self, words: RawTexel<'c>, tap: Tap<'c>) -> Texel<'c> {
        let inside = self.texels.codec.decode(words, self.ty);
        let mut texel: Texel = from_fn(|at| tap.is_border.select(self.border(at), inside[at]));
        if let Some(reference) = self.reference {
            texel[0] = self.passes(reference, texel[0]).select(1.0, 0.0);
        }
        texel
    }

    fn border(&self, channel: usize) -> Expr<'c> {
        let bits = self.sampler.word([Word::BorderR, Word::BorderG, Word::BorderB, Word::BorderA][channel]);
        match self.ty {
            Type::F32 => self.texels.codec.saturate(bits.bitcast(Type::F32)),
            ty => bits.unary(Op::Sconvert, ty),
        }
    }

    /// The depth comparison.
    fn passes(&self, reference: Expr<'c>, depth: Expr<'c>) -> Expr<'c> {
        let reference = self.texels.codec.is(&[Numeric::Unorm]).select(reference.clamp(0.0, 1.0), reference);
        let accepts = |outcome: CompareOp| (self.sampler.field(BitField::COMPARE) & outcome as u32).ne(0);
        let (less, equal, greater) = (accepts(CompareOp::Less), accepts(CompareOp::Equal), accepts(CompareOp::Greater));
        // Written so that a constant compare operation folds to a single comparison.
        let is_below = less & equal.select(reference.le(depth), reference.lt(depth));
        let is_above = greater & equal.select(depth.le(reference), depth.lt(reference));
        is_below | is_above | equal & !(less | greater) & reference.eq(depth)
    }
}
