//! Tests every kind of sampler and instruction with operands that are NaNs, infinities or huge.

use crate::harness::{Operands, TestImage, TestShader};
use crate::model::{self, are_close};
use crate::sampling::random_image;
use fastrand::Rng;
use std::array::from_fn;
use tachylite::image::{CompareOp, Format, Numeric, View};

/// The bits of a random float. Half are ordinary, so that an extreme operand is often the only one.
fn operand(random: &mut Rng) -> u32 {
    let special = [0.0, 1e-40, 1e-10, 1.0, 8388607.5, 4e9, 1e30, f32::MAX, f32::INFINITY];
    let magnitude = match random.u32(..8) {
        0 => f32::INFINITY.to_bits() | random.u32(1..1 << 23),
        1 => random.u32(..),
        2 | 3 => random.choice(special).unwrap().to_bits(),
        _ => (2.0 * random.f32()).to_bits(),
    };
    magnitude ^ random.u32(..2) << 31
}

/// An image of noise with any sampler. Noise in a float format has NaNs and infinities too.
fn any_image(random: &mut Rng, ty: &str) -> TestImage {
    use Format::*;
    let axes = 1 + usize::from(!ty.contains("1D")) + usize::from(ty.contains("3D"));
    let TestImage { mut view, mut sampler, is_volume, .. } = random_image(random, axes);
    let floats = [view.format, view.format, R8G8B8A8_UNORM, R16G16_SFLOAT, R32_SFLOAT, B10G11R11_UFLOAT_PACK32];
    view.format = if ty.starts_with('u') { R16G16_UINT } else { random.choice(floats).unwrap() };
    if ty.contains("Cube") {
        view = View { extent: [view.extent[0], view.extent[0], 12], ..view };
        (sampler.non_seamless_cube_map, sampler.unnormalized) = (random.u32(..4) == 0, false);
    }
    sampler.max_anisotropy = random.choice([1.0, 2.5, 16.0]).unwrap();
    sampler.compare = random.choice([CompareOp::Less, CompareOp::Equal, CompareOp::GreaterOrEqual]).unwrap();
    let mut image = TestImage { sampler, ..TestImage::blank(view, is_volume) };
    image.bytes.fill_with(|| random.u8(..));
    image
}

/// Gives the border and every texel the same colour.
fn flatten(image: &mut TestImage) {
    const BYTE: u8 = 0x36;
    let format = image.view.format;
    let bits = |number: f64| if format.info().numeric.is_integer() { number as u32 } else { (number as f32).to_bits() };
    image.bytes.fill(BYTE);
    image.sampler.border = model::decode(format, &[BYTE; 16]).map(bits);
}

/// Each run checks that all programs give the same bits. A flat image must also give its one colour.
fn check(ty: &str, call: &str) {
    let (shader, mut random) = (TestShader::sampling(ty, call), Rng::with_seed(call.len() as u64));
    for is_flat in [false, true].repeat(8) {
        let mut image = any_image(&mut random, ty);
        let mut inputs: Vec<Operands> = (0..128).map(|_| from_fn(|_| from_fn(|_| operand(&mut random)))).collect();
        inputs[0] = [[1.0, 0.25, 0.25, 0.0], [0.0; 4], [0.0; 4]].map(|row| row.map(f32::to_bits));
        if is_flat {
            flatten(&mut image);
        }
        let found = shader.run_floats(&image, &inputs);
        // A linear filter decodes sRGB less exactly than a nearest one.
        let tolerance = if image.view.format.info().numeric == Numeric::Srgb { 0.4 / 255.0 } else { 1e-4 };
        for (&color, input) in found.iter().zip(inputs).filter(|_| is_flat) {
            let (wanted, input) = (found[0].map(f64::from), input.map(|row| row.map(f32::from_bits)));
            let (view, sampler) = (image.view, image.sampler);
            assert!(
                are_close(color, wanted, tolerance),
                "{color:?} for {wanted:?} at {input:?} in {view:?}, {sampler:?}"
            );
        }
    }
}

#[test]
fn explicit_levels() {
    check("sampler1DArray", "textureLod(picture, fa.xy, fa.z)");
    check("sampler2D", "textureLod(picture, fa.xy, fa.z)");
    check("usampler2DArray", "textureLodOffset(picture, fa.xyz, fa.w, ivec2(-3, 7))");
    check("sampler3D", "textureProjLod(picture, vec4(fa.xyz, 1 + fa.w), fb.x)");
}

#[test]
fn gradients() {
    check("sampler2DArray", "textureGradClampARB(picture, fa.xyz, fb.xy, fb.zw, fa.w)");
    check("sampler2DShadow", "textureGradOffset(picture, vec3(fa.xy, 0.1), fb.xy, fb.zw, ivec2(1, -2))");
}

#[test]
fn cubes() {
    check("samplerCube", "textureLod(picture, fa.xyz, fa.w)");
    check("samplerCubeArray", "textureGrad(picture, fa, fb.xyz, fc.xyz)");
}

#[test]
fn gathers() {
    check("sampler2D", "textureGatherOffset(picture, fa.xy, ivec2(b.xy))");
    check("samplerCubeArray", "textureGather(picture, fa, 1)");
}
