//! Encodes clear colours as texels, by evaluating the code that a shader would store them with.

use super::Format;
use super::generate::Codec;
use crate::ir::{Builder, ExprBuilder, Function, Op, OptLevel, PerValue, Type, evaluate};
use crate::passes::opt_dce;

/// Encodes colours in one format. Making it takes far longer than using it.
pub struct ColorEncoder {
    /// Straight-line code from four inputs to four outputs. The immediate of each is the number of its word.
    function: Function,
}

impl ColorEncoder {
    /// An encoder for a format that is not compressed and does not have two planes.
    pub fn new(format: Format) -> Self {
        let mut b = Builder::new(OptLevel::Simplify, 512);
        ExprBuilder::with(&mut b, |code| {
            let color = [0, 1, 2, 3].map(|word| code.emit(Op::Input, Type::I32, &[], word));
            let is_copied = format.info().channels[0].bits == 64;
            let texel = if is_copied { color } else { Codec::of(code, format).encode(color) };
            (0..).zip(texel).for_each(|(word, bits)| _ = code.emit(Op::Output, Type::Void, &[bits.value], word));
        });
        b.emit(Op::Return, Type::Void, &[], 0);
        Self { function: opt_dce(&b.finish(), OptLevel::Fold) }
    }

    /// The words of the texel for a colour, which is given as [`super::encode_color`] takes it.
    pub fn encode(&self, color: [u32; 4]) -> [u32; 4] {
        let (function, mut bits, mut texel) = (&self.function, PerValue::new(&self.function, 0), [0; 4]);
        for value in function.values() {
            let (inst, args) = (&function[value], function.args(value));
            let operands = std::array::from_fn(|at| args.get(at).map_or(0, |&arg| bits[arg]));
            match inst.op {
                Op::Const => bits[value] = inst.imm,
                Op::Input => bits[value] = color[inst.imm as usize].into(),
                Op::Output => texel[inst.imm as usize] = operands[0] as u32,
                Op::Return => {}
                op => bits[value] = evaluate(op, inst.ty, function[args[0]].ty, operands),
            }
        }
        texel
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_gets_the_texel_that_constants_fold_to() {
        let mut random = fastrand::Rng::with_seed(1);
        for &format in Format::ALL.iter().filter(|it| it.is_convertible() && it.info().channels[0].bits != 64) {
            let encoder = ColorEncoder::new(format);
            for color in [[(); 4].map(|()| random.u32(..)), [(); 4].map(|()| random.f32().to_bits())] {
                let folded = ExprBuilder::with(&mut Builder::new(OptLevel::Fold, 0), |code| {
                    Codec::of(code, format).encode(color.map(|bits| code.literal(bits))).map(|word| word.constant())
                });
                assert_eq!(encoder.encode(color).map(Some), folded, "{format:?}");
            }
        }
    }
}
