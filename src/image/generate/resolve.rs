//! Multisample resolves, for render passes and for transfer commands.

use super::codec::{Codec, Texel};
use crate::image::Format;
use crate::ir::{Expr, Type};
use std::array::from_fn;

/// `VkResolveModeFlagBits`: how a pixel's samples become one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResolveMode {
    /// The first sample.
    SampleZero,
    /// Their average.
    Average,
    /// The least depth or stencil value.
    Min,
    /// The greatest.
    Max,
}

/// The words of the texel that a pixel's samples resolve to.
pub fn resolve_words<'c>(format: Format, mode: ResolveMode, samples: &[[Expr<'c>; 4]]) -> [Expr<'c>; 4] {
    let extreme = |choose: fn(Expr<'c>, Expr<'c>) -> Expr<'c>| {
        let values = samples.iter().map(|&[word, ..]| match format.info().channels[0].bits {
            32 => word.bitcast(Type::F32),
            bits => word & ((1u32 << bits) - 1),
        });
        [values.reduce(choose).expect("a pixel has a sample").bitcast(Type::I32); 4]
    };
    match mode {
        ResolveMode::SampleZero => samples[0],
        ResolveMode::Average => {
            let codec = Codec::of(samples[0][0].code, format);
            codec.encode(average(samples.iter().map(|&words| codec.complete(codec.decode(words, Type::F32))).collect()))
        }
        ResolveMode::Min => extreme(Expr::min),
        ResolveMode::Max => extreme(Expr::max),
    }
}

/// The average of a pixel's samples. Scaling first keeps the sum finite, and adding in pairs keeps equal samples exact.
pub fn average(mut samples: Vec<Texel<'_>>) -> Texel<'_> {
    let count = samples.len() as f32;
    samples.iter_mut().for_each(|sample| *sample = sample.map(|part| part / count));
    while let [first, second, ..] = samples[..] {
        samples.drain(..2);
        samples.push(from_fn(|at| first[at] + second[at]));
    }
    samples[0]
}
