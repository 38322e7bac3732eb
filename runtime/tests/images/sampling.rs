//! Tests filters, address modes, levels of detail, cubes and gathers.

use crate::harness::{TestImage, TestShader, floats};
use crate::model::{self, SamplePoint, are_close};
use fastrand::Rng;
use std::array::from_fn;
use tachylite::image::{AddressMode, CompareOp, Filter, Format, Numeric, Reduction, Sampler, Swizzle, View};
use tachylite::ir::Op;

fn trilinear() -> Sampler {
    let [mag_filter, min_filter, mip_filter] = [Filter::Linear; 3];
    Sampler { mag_filter, min_filter, mip_filter, max_lod: 1000.0, ..Sampler::default() }
}

/// A multiple of `1 / steps` between two whole numbers. With few steps, filters have no weights to round.
fn fraction(random: &mut Rng, low: i32, high: i32, steps: u32) -> f32 {
    low as f32 + random.u32(..(high - low) as u32 * steps + 1) as f32 / steps as f32
}

pub fn random_image(random: &mut Rng, axes: usize) -> TestImage {
    use AddressMode::*;
    use Format::*;
    let format = random
        .choice([
            R8G8B8A8_UNORM,
            B8G8R8A8_UNORM,
            R8G8B8_SRGB,
            R16G16_UNORM,
            R16G16B16A16_UNORM,
            R5G6B5_UNORM_PACK16,
            A8_UNORM,
            R8G8_UNORM,
            R8G8B8A8_SRGB,
        ])
        .unwrap();
    let mut extent = from_fn(|_| 1 + random.u32(..11));
    extent[1] = if axes == 1 { 1 } else { extent[1] };
    let shuffled = from_fn(|_| {
        random.choice([Swizzle::Zero, Swizzle::One, Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::A]).unwrap()
    });
    let view = View {
        swizzle: random.choice([Swizzle::IDENTITY, Swizzle::IDENTITY, shuffled]).unwrap(),
        levels: 1 + random.u32(..4),
        ..View::packed(format, extent)
    };
    let mut image = TestImage::blank(view, axes == 3);
    image.bytes.fill_with(|| random.u8(..));
    let [mag_filter, min_filter, mip_filter] =
        from_fn(|_| random.choice([Filter::Nearest, Filter::Linear, Filter::Linear]).unwrap());
    let unnormalized = random.u32(..8) == 0;
    // Vulkan lets coordinates count texels only where they are clamped.
    let modes = [ClampToEdge, ClampToBorder, Repeat, MirroredRepeat, MirrorClampToEdge];
    let modes = if unnormalized { &modes[..2] } else { &modes };
    image.sampler = Sampler {
        mag_filter,
        min_filter,
        mip_filter,
        address: from_fn(|_| *random.choice(modes).unwrap()),
        lod_bias: fraction(random, -1, 1, 4),
        min_lod: fraction(random, -2, 1, 4),
        max_lod: fraction(random, 1, 5, 4),
        reduction: random
            .choice([Reduction::Average, Reduction::Average, Reduction::Average, Reduction::Min, Reduction::Max])
            .unwrap(),
        border: from_fn(|_| fraction(random, 0, 1, 8).to_bits()),
        unnormalized,
        ..Sampler::default()
    };
    image
}

#[test]
fn random_samplers_agree_with_the_specification() {
    let shapes = [
        (1, 12, "sampler1DArray", "textureLodOffset(picture, fa.xw, fb.x, -3)", [-3, 0, 0]),
        (2, 24, "sampler2DArray", "textureLodOffset(picture, fa.xyw, fb.x, ivec2(-3, 7))", [-3, 7, 0]),
        (2, 40, "sampler2DArray", "textureLod(picture, fa.xyw, fb.x)", [0; 3]),
        (3, 12, "sampler3D", "textureLodOffset(picture, fa.xyz, fb.x, ivec3(-3, 7, 1))", [-3, 7, 1]),
    ];
    let mut random = Rng::with_seed(2);
    for (axes, images, ty, call, offset) in shapes {
        let shader = TestShader::sampling(ty, call);
        for _ in 0..images {
            let image = random_image(&mut random, axes);
            let ranges = [(-2, 3, 64), (-2, 3, 64), (-2, 3, 64), (-1, 12, 2), (-2, 4, 8)];
            let cases: Vec<_> =
                (0..64).map(|_| ranges.map(|(low, high, steps)| fraction(&mut random, low, high, steps))).collect();
            let found = shader.run_floats(&image, &cases.iter().map(|case| floats(case)).collect::<Vec<_>>());
            let tolerance = match image.view.format.info() {
                info if info.numeric == Numeric::Srgb => 0.4 / 255.0,
                info if info.channels.iter().any(|channel| channel.bits == 8) => 0.1 / 255.0,
                _ => 5e-5,
            };
            for (case, found) in cases.iter().zip(found) {
                let wanted = model::sample(
                    &image,
                    SamplePoint { position: &case[..axes], layer: case[3], offset: &offset },
                    case[4],
                );
                let is_right = are_close(found, wanted, tolerance);
                assert!(is_right, "{found:?} for {wanted:?} at {case:?} in {:?} with {:?}", image.view, image.sampler);
            }
        }
    }
}

#[test]
fn gathers_agree_with_the_specification() {
    let dynamic = TestShader::sampling("sampler2D", "textureGatherOffset(picture, fa.xy, ivec2(fa.zw), 1)");
    let separate = TestShader::sampling(
        "sampler2D",
        "textureGatherOffsets(picture, fa.xy, ivec2[](ivec2(0, 1), ivec2(-8, 2), ivec2(3, 3), ivec2(7, -4)), 3)",
    );
    let mut random = Rng::with_seed(3);
    for _ in 0..10 {
        let image = random_image(&mut random, 2);
        let case =
            |_| [(-2, 3, 64), (-2, 3, 64), (-9, 9, 1), (-9, 9, 1)].map(|it| fraction(&mut random, it.0, it.1, it.2));
        let cases: Vec<_> = (0..32).map(case).collect();
        let inputs: Vec<_> = cases.iter().map(|case| floats(case)).collect();
        let [dynamic, separate] = [&dynamic, &separate].map(|shader| shader.run_floats(&image, &inputs));
        for (at, case) in cases.iter().enumerate() {
            let taps = |offset: [i64; 2]| {
                model::taps(
                    &image,
                    0,
                    SamplePoint { position: &case[..2], layer: 0.0, offset: &offset },
                    Filter::Linear,
                )
            };
            let square = taps([case[2] as i64, case[3] as i64]);
            assert!(are_close(dynamic[at], [2, 3, 1, 0].map(|tap| square[tap].0[1]), 5e-5), "{case:?}");
            let wanted = [[0, 1], [-8, 2], [3, 3], [7, -4]].map(|offset| taps(offset)[0].0[3]);
            assert!(are_close(separate[at], wanted, 5e-5), "{case:?}");
        }
    }
}

#[test]
fn bytes_are_filtered_with_integers_and_read_in_pairs() {
    let shader = TestShader::sampling("sampler2D", "textureLod(picture, fa.xy, fa.z)");
    for format in [Format::R8G8B8A8_UNORM, Format::R8G8B8A8_SRGB] {
        let mut image = TestImage::blank(View { levels: 2, ..View::packed(format, [3, 2, 1]) }, false);
        image.bytes.fill(u8::MAX);
        image.sampler = trilinear();
        assert_eq!(shader.run_floats(&image, &[floats(&[0.37, 0.81, 0.3])]), [[1.0; 4]]);
        let variant = shader.variant(&[image]);
        let entry = variant.entry();
        let is_texel_read =
            |&value: &_| entry[value].op == Op::LoadAt && entry[value].access().mode.name() == "texture";
        // For each level, two more are for waves that wrap around the edge.
        assert_eq!(entry.values().filter(is_texel_read).count(), 2 * (4 + 2));
        assert_eq!(entry.values().filter(|&value| entry[value].op == Op::Sdot2).count(), 2 * 2 * 4);
    }
}

#[test]
fn a_filtered_srgb_colour_encodes_to_the_same_byte() {
    let rows: Vec<u8> = (0..=u8::MAX).flat_map(|byte| [byte; 2]).collect();
    let image = TestImage { sampler: trilinear(), ..TestImage::packed(Format::R8_SRGB, [2, 256, 1], &rows) };
    let shader = TestShader::sampling("sampler2D", "textureLod(picture, fa.xy, 0)");
    let points: Vec<_> = (0..=u8::MAX).map(|row| floats(&[0.4, (f32::from(row) + 0.5) / 256.0])).collect();
    for (byte, [linear, ..]) in (0..=u8::MAX).zip(shader.run_floats(&image, &points)) {
        let encoded = if linear <= 0.0031308 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
        assert!((255.0 * encoded - f32::from(byte)).abs() < 0.4, "{byte} became {linear}");
    }
}

#[test]
fn the_centre_of_a_texel_ignores_its_neighbours() {
    let value = |_, [x, y, _]: [u32; 3]| if (x, y) == (1, 1) { 0.1 } else { f32::INFINITY };
    let image = TestImage { sampler: trilinear(), ..TestImage::floats([3, 3, 1], 1, value) };
    let shader = TestShader::sampling("sampler2D", "textureLod(picture, fa.xy, 0)");
    assert_eq!(shader.run_red(&image, &[&[0.5, 0.5], &[0.6, 0.6], &[-1.5, 2.5]]), [0.1, f32::INFINITY, 0.1]);
}

#[test]
fn weights_may_round_up_to_the_whole() {
    let sampler = Sampler { address: [AddressMode::MirroredRepeat; 3], ..trilinear() };
    let texels = [[0; 4], [0; 4], [0; 4], [255; 4]];
    let image = TestImage { sampler, ..TestImage::packed(Format::R8G8B8A8_UNORM, [2, 2, 1], texels.as_flattened()) };
    let shader = TestShader::sampling("sampler2D", "textureLod(picture, fa.xy, 0)");
    assert_eq!(shader.run_floats(&image, &[floats(&[0.7499, 0.7499])]), [[1.0; 4]]);
}

/// An image whose texels hold the number of their level.
fn numbered_levels(extent: [u32; 3]) -> TestImage {
    TestImage { sampler: trilinear(), ..TestImage::floats(extent, 5, |level, _| level as f32) }
}

#[test]
fn gradients_choose_the_level() {
    let shader =
        TestShader::sampling("sampler2D", "textureGradClampARB(picture, vec2(0.3), fa.xy / 64, fa.zw / 64, fb.x)");
    let cases: [&[f32]; 6] = [
        &[0.0; 4],
        &[4.0, 0.0, 0.0, 1.0],
        &[1.0, 0.0, 0.0, -32.0],
        &[2.0, 8.0, 0.0, 0.0],
        &[1.0, 0.0, 0.0, 1.0, 2.25],
        &[f32::INFINITY, 0.0, 0.0, 0.0],
    ];
    assert_eq!(shader.run_red(&numbered_levels([64, 16, 1]), &cases), [0.0, 2.0, 3.0, 1.5, 2.25, 4.0]);

    let cube = TestShader::sampling("samplerCube", "textureGrad(picture, fa.xyz, fb.xyz, vec3(0))");
    // Moving along the direction changes nothing; moving by a quarter of the face is four texels.
    let cases: [&[f32]; 2] = [&[2.0, 1.0, 0.5, 0.0, 2.0, 1.0, 0.5], &[0.0, -2.0, 0.0, 0.0, 1.0]];
    assert_eq!(cube.run_red(&numbered_levels([16, 16, 6]), &cases), [0.0, 2.0]);
}

#[test]
fn a_view_may_start_at_any_level_and_layer() {
    let mut image = TestImage::floats([16, 16, 4], 5, |level, [.., layer]| (10 * level + layer) as f32);
    image.view =
        View { extent: [8, 8, 2], base_level: 1, base_layer: 1, levels: 2, first_level: image.levels[1], ..image.view };
    image.sampler = trilinear();
    let shader = TestShader::sampling("sampler2DArray", "textureLod(picture, vec3(0.5, 0.5, fa.x), fa.y)");
    assert_eq!(shader.run_red(&image, &[&[0.0, 0.0], &[9.0, 0.5], &[-1.0, 9.0]]), [11.0, 17.0, 21.0]);
    image.view.levels = 1;
    assert_eq!(shader.run_red(&image, &[&[1.0, 3.0]]), [12.0]);
}

#[test]
fn anisotropy_keeps_detail_that_trilinear_filtering_loses() {
    // Rows alternate, so each smaller level is grey.
    let stripes = TestImage::floats([32, 32, 1], 6, |level, [_, y, _]| if level == 0 { (y % 2) as f32 } else { 0.5 });
    let shader = TestShader::sampling("sampler2D", "textureGrad(picture, fa.xy / 32, fa.zw / 32, fb.xy / 32)");
    let along: [&[f32]; 2] = [&[9.0, 4.5, 8.0, 0.0, 0.0, 1.0], &[9.0, 5.5, 0.0, 1.0, 8.0, 0.0]];
    let with = |max_anisotropy| TestImage { sampler: Sampler { max_anisotropy, ..trilinear() }, ..stripes.clone() };
    assert_eq!(shader.run_red(&with(1.0), &along), [0.5, 0.5]);
    assert_eq!(shader.run_red(&with(4.0), &along), [0.5, 0.5]);
    assert_eq!(shader.run_red(&with(16.0), &along), [0.0, 1.0]);
    // Across the stripes, three taps fall on three rows.
    assert_eq!(shader.run_red(&with(16.0), &[&[9.0, 5.5, 0.0, 3.0, 1.0, 0.0]]), [1.0 / 3.0]);
}

#[test]
fn depth_is_compared_before_it_is_filtered() {
    let shader = TestShader::sampling("sampler2DShadow", "textureProjLod(picture, fa, 0)");
    let gather = TestShader::sampling("sampler2DShadow", "textureGather(picture, vec2(0.5), 0.25)");
    let mut image = TestImage::floats([2, 2, 1], 1, |_, [x, y, _]| [0.125, 0.25, 0.5, 0.75][(2 * y + x) as usize]);
    use CompareOp::*;
    let shares = [
        (Never, 0),
        (Less, 2),
        (Equal, 1),
        (LessOrEqual, 3),
        (Greater, 1),
        (NotEqual, 3),
        (GreaterOrEqual, 2),
        (Always, 4),
    ];
    for (compare, passing) in shares {
        image.sampler = Sampler { compare, ..trilinear() };
        assert_eq!(shader.run_red(&image, &[&[1.0, 1.0, 0.5, 2.0]]), [passing as f32 / 4.0], "{compare:?}");
    }
    image.sampler.compare = LessOrEqual;
    assert_eq!(gather.run_floats(&image, &[floats(&[])]), [[1.0, 1.0, 1.0, 0.0]]);
    // A normalised format clamps the reference.
    let white = TestImage { sampler: image.sampler, ..TestImage::packed(Format::D16_UNORM, [1, 1, 1], &[255; 2]) };
    assert_eq!(shader.run_red(&white, &[&[0.0, 0.0, 7.0, 1.0]]), [1.0]);
}

/// The direction of a texel's centre, from the specification's table of faces.
fn cube_direction([x, y, face]: [u32; 3], size: u32) -> [f32; 3] {
    let [s, t] = [x, y].map(|at| (2 * at + 1) as f32 / size as f32 - 1.0);
    [[1.0, -t, -s], [-1.0, -t, s], [s, 1.0, t], [s, -1.0, -t], [s, -t, 1.0], [-s, -t, -1.0]][face as usize % 6]
}

#[test]
fn cubes_have_no_seams() {
    const SIZE: u32 = 4;
    let number = |[x, y, layer]: [u32; 3]| ((layer * SIZE + y) * SIZE + x) as f32;
    let mut image = TestImage { sampler: trilinear(), ..TestImage::floats([SIZE, SIZE, 12], 1, |_, at| number(at)) };
    let shader = TestShader::sampling("samplerCubeArray", "textureLod(picture, vec4(fa.xyz, 1), 0)");
    let texels: Vec<_> = crate::harness::positions([SIZE, SIZE, 12]).filter(|at| at[2] >= 6).collect();
    // Pushing a centre out to the nearest edge or corner makes it the same for the two or three texels that meet there.
    let pushed = |at| cube_direction(at, SIZE).map(|part| if part.abs() > 0.7 { part.signum() } else { part });
    let points = texels.iter().map(|&at| cube_direction(at, SIZE)).chain(texels.iter().map(|&at| pushed(at)));
    let found = shader.run_floats(&image, &points.map(|point| floats(&point)).collect::<Vec<_>>());
    for (index, &at) in texels.iter().enumerate() {
        assert_eq!(found[index][0], number(at));
        let meeting: Vec<_> =
            texels.iter().filter(|&&other| pushed(other) == pushed(at)).map(|&it| number(it)).collect();
        let average = meeting.iter().sum::<f32>() / meeting.len() as f32;
        assert!((found[texels.len() + index][0] - average).abs() < 1e-4, "{at:?}");
    }
    let bytes: Vec<_> = (0..12 * SIZE * SIZE).map(|number| number as u8).collect();
    let narrow = TestImage { sampler: trilinear(), ..TestImage::packed(Format::R8_UNORM, [SIZE, SIZE, 12], &bytes) };
    let mut random = Rng::with_seed(4);
    let points: Vec<_> = (0..1024).map(|_| floats(&[(); 4].map(|()| fraction(&mut random, -1, 1, 8)))).collect();
    let either_cube = TestShader::sampling("samplerCubeArray", "textureLod(picture, fa, 0)");
    let [in_floats, in_fixed_point] = [&image, &narrow].map(|image| either_cube.run_floats(image, &points));
    assert!(in_floats.iter().zip(in_fixed_point).all(|(wanted, found)| (255.0 * found[0] - wanted[0]).abs() < 0.1));
    image.sampler = Sampler { non_seamless_cube_map: true, address: [AddressMode::ClampToEdge; 3], ..trilinear() };
    assert_eq!(shader.run_red(&image, &[&[1.0, 1.0, 1.0]]), [number([3, 0, 10])]);
}
