//! Tests image descriptors, bounds, queries and atomics.

use crate::harness::{TestImage, TestShader, bytes_of, floats, translate, words};
use tachylite::image::{AddressMode, Filter, Format, View};
use tachylite::ir::{Mode, Op};

const MINUS_ONE: u32 = u32::MAX;

fn counting(extent: [u32; 3]) -> TestImage {
    TestImage::packed(Format::R32_UINT, extent, &bytes_of(&(1..=extent.iter().product()).collect::<Vec<_>>()))
}

#[test]
fn reflection_tells_the_kinds_of_image_apart() {
    let shader = translate(
        "BIND(0) image2D stored; BIND(1) sampler2D combined[3]; BIND(2) textureBuffer texels; BIND(3) sampler alone;",
        "result.x = imageSize(stored).x + textureSize(combined[1], 0).x + textureSize(samplerBuffer(texels, alone));",
    );
    let kind = |name: &str| {
        let variable = shader.variables.iter().find(|variable| variable.name == name).unwrap();
        (variable.mode, variable.resource.unwrap().count)
    };
    let wanted = [(Mode::Image, 1), (Mode::Texture, 3), (Mode::Texture, 1), (Mode::Sampler, 1)];
    assert_eq!(["stored", "combined", "texels", "alone"].map(kind), wanted);
}

#[test]
fn out_of_range_reads_give_zero_and_writes_are_dropped() {
    let shader = TestShader::new(
        "layout(r32ui) BIND(0) uimage2DArray picture;",
        "ivec3 at = ivec3(a);
        result = imageLoad(picture, at);
        imageStore(picture, at, uvec4(50));
        result.y = imageAtomicAdd(picture, at, 1);",
    );
    let mut images = [counting([2, 2, 2])];
    let places = [[2, 0, 0], [MINUS_ONE, 1, 0], [0, 2, 0], [0, MINUS_ONE, 1], [0, 0, 2], [1 << 30, 0, 0], [1, 0, 1]];
    let found = shader.run(&mut images, &places.map(|at| words(&at)));
    assert_eq!((&found[..6], found[6]), (&[[0, 0, 0, 1]; 6][..], [6, 50, 0, 1]));
    assert_eq!(images[0].bytes, bytes_of(&[1, 2, 3, 4, 5, 51, 7, 8]));
}

#[test]
fn a_row_reads_the_same_whether_or_not_it_is_clamped() {
    let shader = TestShader::new(
        "layout(rg32ui) BIND(0) uimage2D picture;",
        "if (id % 7 != 0) result = imageLoad(picture, ivec2(max(int(id) - 3, 0), 0));",
    );
    let mut images = [TestImage::packed(Format::R32G32_UINT, [50, 2, 1], &bytes_of(&(0..200).collect::<Vec<_>>()))];
    let texel = |id: u32| match id.saturating_sub(3) {
        _ if id.is_multiple_of(7) => [0; 4],
        x @ ..50 => [2 * x, 2 * x + 1, 0, 1],
        _ => [0, 0, 0, 1],
    };
    assert_eq!(shader.run(&mut images, &[words(&[]); 64]), (0..64).map(texel).collect::<Vec<_>>());
}

#[test]
fn fetches_check_their_level_and_sample() {
    let levels = TestShader::sampling("sampler2D", "texelFetchOffset(picture, ivec2(fa.xy), int(fa.z), ivec2(1, 0))");
    let image = TestImage::floats([8, 4, 1], 3, |level, [x, y, _]| (100 * level + 10 * y + x) as f32);
    let cases: [&[f32]; 5] = [&[6.0, 3.0], &[2.0, 1.0, 1.0], &[3.0, 1.0, 1.0], &[-1.0, 0.0, 3.0], &[0.0, 0.0, -1.0]];
    assert_eq!(levels.run_red(&image, &cases), [37.0, 113.0, 0.0, 0.0, 0.0]);

    let samples = TestShader::new(
        "layout(r32ui) BIND(0) uimage2DMS stored; BIND(1) usampler2DMS sampled;",
        "imageStore(stored, ivec2(1, 0), int(a.x), texelFetch(sampled, ivec2(0), int(a.y)));
        result = uvec4(imageSamples(stored), textureSamples(sampled), imageLoad(stored, ivec2(1, 0), int(a.x)).x, 0);",
    );
    let blank = TestImage::blank(View { samples: 4, ..View::packed(Format::R32_UINT, [2, 1, 1]) }, false);
    let mut images = [blank.clone(), TestImage { bytes: bytes_of(&[1, 2, 3, 4, 5, 6, 7, 8]), ..blank }];
    let found = samples.run(&mut images, &[[0, 3], [1, 4], [4, 0]].map(|case| words(&case)));
    assert_eq!(found, [[4, 4, 7, 0], [4, 4, 0, 0], [4, 4, 0, 0]]);
    assert_eq!(images[0].bytes, bytes_of(&[0, 7, 0, 0, 0, 0, 0, 0]));
}

#[test]
fn a_null_descriptor_gives_zeros() {
    let shader = TestShader::new(
        "BIND(0) sampler2D sampled; layout(r32f) BIND(0) image2D stored;",
        "imageStore(stored, ivec2(0), vec4(1));
        vec4 texels = textureLod(sampled, fa.xy, 1) + texelFetch(sampled, ivec2(0), 0) + imageLoad(stored, ivec2(0));
        result = floatBitsToUint(texels) + textureSize(sampled, 0).x + textureQueryLevels(sampled);",
    );
    let mut images = [counting([1, 1, 1])];
    images[0].view.format = Format::R64_SFLOAT;
    assert_eq!(shader.run(&mut images, &[words(&[])]), [[0; 4]]);
    assert_eq!(images[0].bytes, bytes_of(&[1]));
}

#[test]
fn sizes_shrink_with_levels_but_layers_do_not() {
    let shader = TestShader::new(
        "BIND(0) samplerCubeArray cubes; BIND(0) sampler3D volume; BIND(0) sampler1DArray rows;",
        "int lod = int(a.x);
        result = uvec4(textureSize(cubes, lod).yz, textureSize(volume, lod).z, textureSize(rows, lod).y);
        result.x += 100 * textureQueryLevels(cubes);",
    );
    let levels = [0, 1, 3, 4, 32, MINUS_ONE].map(|lod| words(&[lod]));
    let found = shader.run(&mut [TestImage::floats([5, 5, 12], 4, |_, _| 0.0)], &levels);
    assert_eq!(found[..3], [[405, 2, 12, 12], [402, 2, 6, 12], [401, 2, 1, 12]]);
    assert_eq!(found[3..], [[400, 0, 0, 0]; 3]);
}

#[test]
fn atomics_reach_their_texel() {
    let shader = TestShader::new(
        "layout(r32ui) BIND(0) uimageCube cube; layout(r32f) BIND(1) imageBuffer sums;",
        "imageAtomicAdd(cube, ivec3(0, 0, 0), a.x);
        imageAtomicMax(cube, ivec3(0, 0, 1), a.x);
        imageAtomicXor(cube, ivec3(0, 0, 2), a.x);
        imageAtomicAnd(cube, ivec3(0, 0, 3), a.x);
        result.x = imageAtomicExchange(cube, ivec3(0, 0, 4), a.x);
        result.y = imageAtomicCompSwap(cube, ivec3(0, 0, 5), 6, a.x);
        imageAtomicAdd(sums, 1, 0.5);",
    );
    let mut images = [counting([1, 1, 6]), TestImage::packed(Format::R32_SFLOAT, [2, 1, 1], &[])];
    assert_eq!(shader.run(&mut images, &[words(&[12]), words(&[7])]), [[5, 6, 0, 0], [12, 12, 0, 0]]);
    assert_eq!(images[0].bytes, bytes_of(&[20, 12, 8, 4, 7, 12]));
    assert_eq!(images[1].bytes, bytes_of(&[0, 1f32.to_bits()]));
}

#[test]
fn an_atomic_finds_its_texel_by_the_view_and_leaves_the_others_alone() {
    let shader = TestShader::new("layout(r32ui) BIND(0) uimageBuffer texels;", "imageAtomicAdd(texels, 1, 0x1010101);");
    for (format, wanted) in [(Format::R8G8B8A8_UNORM, 0b10), (Format::R32G32_UINT, 0b100), (Format::R16_UINT, 0)] {
        let mut images = [TestImage::packed(format, [8, 1, 1], &[])];
        shader.run(&mut images, &[words(&[])]);
        assert_eq!(images[0].bytes[..16], bytes_of(&[0, 1, 2, 3].map(|word| (wanted >> word & 1) * 0x101_0101)));
    }
}

#[test]
fn images_and_samplers_pass_through_functions_and_vary_by_lane() {
    let shader = TestShader::new(
        "BIND(0) texture1D textures[2]; BIND(0) sampler samplers[2];
        float look(texture1D picture, sampler how) { return textureLod(sampler1D(picture, how), 1.0, 0).x; }",
        "result.x = uint(look(textures[nonuniformEXT(a.x)], samplers[nonuniformEXT(a.y)]));
        result.y = uint(look(textures[1], samplers[0]));",
    );
    let mut images = [
        TestImage::floats([2, 1, 1], 1, |_, at| 2.0 + 2.0 * at[0] as f32),
        TestImage::packed(Format::R8_USCALED, [2, 1, 1], &[10, 30]),
    ];
    images[1].sampler.mag_filter = Filter::Linear;
    let found = shader.run(&mut images, &[[0, 0], [0, 1], [1, 0], [1, 1], [9, 0]].map(|case| words(&case)));
    assert_eq!(found, [2, 3, 10, 20, 0].map(|varying| [varying, 10, 0, 0]));
}

#[test]
fn a_uniform_index_into_a_short_array_needs_no_routine() {
    let shader = TestShader::new(
        "BIND(0) usampler2D planes[3];",
        "for (int plane = -1; plane < items.length() + 3; plane++)
            result.x = 10 * result.x + texelFetch(planes[plane + 1], ivec2(0), 0).x;",
    );
    let formats = [Format::R8_UINT, Format::R16G16_UINT, Format::R8_UINT];
    let mut images = [0, 1, 2].map(|at| TestImage::packed(formats[at], [1, 1, 1], &[at as u8 + 1]));
    assert_eq!(shader.run(&mut images, &[words(&[])]), [[12300, 0, 0, 0]]);
    let variant = shader.variant(&images);
    assert!(variant.entry().values().all(|value| variant.entry()[value].op != Op::RequestAt));
}

#[test]
fn pushed_indices_need_no_routine() {
    let mut shader = TestShader::new(
        "BIND(0) texture1D textures[2]; BIND(0) sampler samplers[2];
        layout(push_constant) uniform Pushed { uint indices; };",
        "result.x = uint(textureLod(sampler1D(textures[indices & 0xff], samplers[indices >> 8]), 1.0, 0).x);",
    );
    let mut images = [
        TestImage::floats([2, 1, 1], 1, |_, at| 2.0 + 2.0 * at[0] as f32),
        TestImage::packed(Format::R8_USCALED, [2, 1, 1], &[10, 30]),
    ];
    images[1].sampler.mag_filter = Filter::Linear;
    for (indices, expected) in [([0, 0], 2), ([0, 1], 3), ([1, 0], 10), ([1, 1], 20), ([9, 0], 0)] {
        shader.pushed = indices.into();
        assert_eq!(shader.run(&mut images, &[words(&[])]), [[expected, 0, 0, 0]]);
        let variant = shader.variant(&images);
        assert!(variant.entry().values().all(|value| variant.entry()[value].op != Op::RequestAt));
    }
}

#[test]
fn a_short_array_of_one_state_gives_zeros_past_its_end() {
    let shader = TestShader::new("BIND(0) readonly uimage2D planes[4];", "result = imageLoad(planes[a.x], ivec2(0));");
    let mut images = [1, 2, 3, 4].map(|value| TestImage::packed(Format::R8_UINT, [1, 1, 1], &[value]));
    assert_eq!(shader.run(&mut images, &[words(&[3]), words(&[4]), words(&[0])]), [[4, 0, 0, 1], [0; 4], [1, 0, 0, 1]]);
}

#[test]
fn a_dynamic_index_is_a_short_call_that_leaves_private_memory_alone() {
    let shader = TestShader::new(
        "BIND(0) sampler2D pictures[2];",
        "uint own[2] = uint[](a.z, a.w);
        result.x = uint(textureLod(pictures[nonuniformEXT(a.x)], vec2(0), 0).x);
        result.y = own[a.y];",
    );
    let mut images = [4.0, 5.0].map(|value| TestImage::floats([1, 1, 1], 1, |_, _| value));
    let found = shader.run(&mut images, &[[1, 1, 7, 8], [0, 2, 7, 8], [1, 4, 7, 8]].map(|case| words(&case)));
    assert_eq!(found, [[5, 8, 0, 0], [4, 0, 0, 0], [5, 0, 0, 0]]);
    assert!(shader.variant(&images).entry().len() < 150);
}

#[test]
fn integer_borders_and_half_texels_keep_their_values() {
    let integers = TestShader::new("BIND(0) isampler1D picture;", "result = textureLod(picture, fa.x, 0);");
    let mut image = TestImage::packed(Format::R8G8_SINT, [1, 1, 1], &[0xfe, 3]);
    (image.sampler.address, image.sampler.border) = ([AddressMode::ClampToBorder; 3], [MINUS_ONE, 8, 9, 10]);
    let found = integers.run(&mut [image], &[floats(&[0.5]), floats(&[1.0])]);
    assert_eq!(found, [[MINUS_ONE - 1, 3, 0, 1], [MINUS_ONE, 8, 0, 1]]);

    let halves = TestShader::sampling("f16sampler2D", "textureLod(picture, f16vec2(fa.xy), 0.0hf)");
    assert_eq!(halves.run_red(&TestImage::floats([2, 1, 1], 1, |_, at| 2049.0 * at[0] as f32), &[&[0.75]]), [2048.0]);
}
