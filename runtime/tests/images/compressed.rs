//! Tests that a compressed image reads exactly as an image of its decoded texels does.

use crate::harness::{Operands, TestImage, TestShader, floats, positions, words};
use crate::sampling::random_image;
use fastrand::Rng;
use std::array::from_fn;
use tachylite::image::{Filter, Format, Sampler, Swizzle, View};

/// One format for each size of decoded texel, and of block, and one whose blocks straddle pages.
const FORMATS: [Format; 6] = [
    Format::ASTC_6x5_SRGB_BLOCK,
    Format::BC1_RGBA_SRGB_BLOCK,
    Format::BC4_UNORM_BLOCK,
    Format::BC5_SNORM_BLOCK,
    Format::BC6H_UFLOAT_BLOCK,
    Format::BC7_UNORM_BLOCK,
];

/// The first half of an ASTC block that has one colour, which is in the second half.
const VOID_EXTENT: [u8; 8] = [0xfc, 0xfd, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff];

/// The bytes of one texel of a block.
fn decode(format: Format, block: &[u8], [x, y]: [usize; 2]) -> Vec<u8> {
    let bytes = format.info().decoded.unwrap().info().block_bytes as usize;
    let (mut texels, mut halves) = (vec![0; 16 * bytes], [0; 48]);
    match format {
        Format::ASTC_6x5_SRGB_BLOCK => return [9, 11, 13, 15].map(|at| block[at]).to_vec(),
        Format::BC1_RGBA_SRGB_BLOCK => bcdec_rs::bc1(block, &mut texels, 16),
        Format::BC4_UNORM_BLOCK => bcdec_rs::bc4(block, &mut texels, 4, false),
        Format::BC5_SNORM_BLOCK => bcdec_rs::bc5(block, &mut texels, 8, true),
        Format::BC7_UNORM_BLOCK => bcdec_rs::bc7(block, &mut texels, 16),
        _ => {
            bcdec_rs::bc6h_half(block, &mut halves, 12, false);
            texels =
                halves.chunks(3).flat_map(|rgb| [rgb[0], rgb[1], rgb[2], 0x3c00]).flat_map(u16::to_le_bytes).collect();
        }
    }
    texels[(4 * y + x) * bytes..][..bytes].to_vec()
}

fn decoded(image: &TestImage) -> TestImage {
    // BC6H has no alpha to filter, or for a border to replace, though its decoded texels do.
    let is_opaque = image.view.format == Format::BC6H_UFLOAT_BLOCK;
    let swizzle =
        image.view.swizzle.map(|source| if is_opaque && source == Swizzle::A { Swizzle::One } else { source });
    let view = View { format: image.view.format.info().decoded.unwrap(), swizzle, ..image.view };
    let mut plain = TestImage { sampler: image.sampler, ..TestImage::blank(view, image.is_volume) };
    let [across, down] = image.view.format.info().block_extent;
    for level in 0..view.levels {
        for at @ [x, y, z] in positions(image.extent(level)) {
            let (block, range) =
                (&image.bytes[image.texel(level, [x / across, y / down, z], 0)], plain.texel(level, at, 0));
            plain.bytes[range].copy_from_slice(&decode(image.view.format, block, [x, y].map(|at| at as usize % 4)));
        }
    }
    plain
}

#[test]
fn every_instruction_reads_the_decoded_texels() {
    let mut random = Rng::with_seed(5);
    for (ty, call) in [
        ("sampler2DArray", "textureLod(picture, fa.xyz * 3 - 1, fa.w * 3)"),
        ("sampler2D", "textureLodOffset(picture, fa.xy, fa.w, ivec2(-2, 5))"),
        ("sampler3D", "textureLod(picture, fa.xyz, fa.w * 2)"),
        ("samplerCube", "textureLod(picture, fa.xyz - 0.5, fa.w * 4)"),
        ("sampler2D", "textureGather(picture, fa.xy)"),
        ("sampler2DArray", "texelFetch(picture, ivec3(fa.xyz * vec3(40, 40, 3)) - 1, int(fa.w * 2))"),
    ] {
        let shader = TestShader::sampling(ty, call);
        for format in FORMATS {
            let TestImage { view, sampler, is_volume, .. } =
                random_image(&mut random, 2 + usize::from(ty == "sampler3D"));
            let [width, height] = from_fn(|_| random.choice([3, 16, 21, 32, 38]).unwrap());
            let is_cube = ty == "samplerCube";
            let view = View { format, extent: if is_cube { [width, width, 6] } else { [width, height, 2] }, ..view };
            let sampler = Sampler { unnormalized: sampler.unnormalized && !is_cube, ..sampler };
            let mut image = TestImage { sampler, ..TestImage::blank(view, is_volume) };
            image.bytes.fill_with(|| random.u8(..));
            if format == Format::ASTC_6x5_SRGB_BLOCK {
                image.bytes.chunks_exact_mut(16).for_each(|block| block[..8].copy_from_slice(&VOID_EXTENT));
            }
            let inputs: Vec<Operands> = (0..192).map(|_| floats(&[(); 4].map(|()| random.f32()))).collect();
            let [found, wanted] = [image.clone(), decoded(&image)].map(|image| shader.run(&mut [image], &inputs));
            assert!(found == wanted, "{call} of {view:?} with {sampler:?}");
        }
    }
}

#[test]
fn pages_are_evicted_and_decoded_again() {
    // Each block is flat, with a value that depends on its place. There are more pages than a cache holds.
    const SIDE: u32 = 3072;
    let value = |x: u32, y: u32| ((7 * (x / 4) + 13 * (y / 4)) % 256) as u8;
    let mut image = TestImage::blank(View::packed(Format::BC4_UNORM_BLOCK, [SIDE, SIDE, 1]), false);
    for [x, y, _] in positions([SIDE / 4, SIDE / 4, 1]) {
        let start = image.texel(0, [x, y, 0], 0).start;
        image.bytes[start] = value(4 * x, 4 * y);
    }
    image.sampler.mag_filter = Filter::Linear;
    let shader = TestShader::new(
        "BIND(0) sampler2D picture;",
        "for (int y = 0; y < 3072 + 512; y += 16)
            for (int x = int(a.x); x < 3072; x += 128)
                result.x += uint(round(255 * textureLod(picture, vec2(x + 1, y + 1) / 3072, 0).x));",
    );
    let starts: Vec<u32> = (0..16).map(|lane| 8 * lane).collect();
    let found = shader.run_variant(&mut [image], &starts.iter().map(|&x| words(&[x])).collect::<Vec<_>>());
    let column = |x| (0..SIDE + 512).step_by(16).map(|y| u32::from(value(x, y % SIDE))).sum::<u32>();
    let wanted = starts.iter().map(|&start| [(start..SIDE).step_by(128).map(column).sum(), 0, 0, 0]);
    assert_eq!(found, wanted.collect::<Vec<_>>());
}
