//! Tests the format table, and every format's decoding and encoding.

use crate::harness::{TestImage, TestShader, bytes_of, translate, words};
use crate::model::{channel, decode, fields};
use fastrand::Rng;
use tachylite::image::{Format, Numeric, encode_color};
use tachylite::ir::Op;

fn convertible(wanted: impl Fn(Numeric) -> bool) -> impl Iterator<Item = Format> {
    Format::ALL.iter().copied().filter(move |format| format.is_convertible() && wanted(format.info().numeric))
}

fn encode(format: Format, color: [f32; 4]) -> Vec<u8> {
    encode_color(format, color.map(f32::to_bits))[..format.info().block_bytes as usize].to_vec()
}

#[test]
fn declared_formats_map_as_the_specification_says() {
    let table = "r8 9, r8_snorm 10, r8ui 13, r8i 14, rg8 16, rg8_snorm 17, rg8ui 20, rg8i 21, rgba8 37, rgba8_snorm 38, \
        rgba8ui 41, rgba8i 42, rgb10_a2 64, rgb10_a2ui 68, r16 70, r16_snorm 71, r16ui 74, r16i 75, r16f 76, rg16 77, \
        rg16_snorm 78, rg16ui 81, rg16i 82, rg16f 83, rgba16 91, rgba16_snorm 92, rgba16ui 95, rgba16i 96, rgba16f 97, \
        r32ui 98, r32i 99, r32f 100, rg32ui 101, rg32i 102, rg32f 103, rgba32ui 107, rgba32i 108, rgba32f 109, \
        r64ui 110, r64i 111, r11f_g11f_b10f 122";
    let rows: Vec<_> = table.split(", ").map(|row| row.split_once(' ').unwrap()).collect();
    let (mut declarations, mut body) = (String::new(), String::new());
    for (name, _) in &rows {
        let sign = ["ui", "i"].into_iter().find(|end| name.ends_with(end)).map_or("", |end| &end[..1]);
        let width = if name.contains("64") { "64" } else { "" };
        declarations += &format!("layout({name}) BIND(0) {sign}{width}image1D image_{name};\n");
        body += &format!("result.x += uint(imageLoad(image_{name}, 0).x);\n");
    }
    let shader = translate(&declarations, &body);
    let entry = shader.entry();
    let reads = entry.values().filter(|&value| entry[value].op == Op::Image);
    let found: Vec<_> = reads.map(|read| entry[read].image().format).collect();
    let wanted: Vec<_> = rows.iter().map(|row| Format::from_raw(row.1.parse().unwrap())).collect();
    assert_eq!(found, wanted);
}

#[test]
fn known_colours_have_known_bytes() {
    use Format::*;
    for (format, color, bytes) in [
        (B8G8R8A8_UNORM, [1.0, 0.2, 0.0, 0.5], &[0u8, 51, 255, 128][..]),
        (B8G8R8_SRGB, [0.5, 0.001, 2.0, 0.0], &[255, 3, 188]),
        (A8B8G8R8_SNORM_PACK32, [-3.0, 1.0, f32::NAN, 0.5], &[0x81, 0x7f, 0, 64]),
        (A8_UNORM, [0.0, 0.0, 0.0, 0.2], &[51]),
        (R4G4_UNORM_PACK8, [1.0, 0.2, 0.0, 0.0], &[0xf3]),
        (R10X6_UNORM_PACK16, [877.0 / 65535.0, 0.0, 0.0, 0.0], &[0x6d, 0x03]),
        (R5G6B5_UNORM_PACK16, [1.0, 0.0, 0.0, 0.0], &[0x00, 0xf8]),
        (A1B5G5R5_UNORM_PACK16, [1.0, 0.0, 0.0, 1.0], &[0x1f, 0x80]),
        (A4R4G4B4_UNORM_PACK16, [0.2, 0.4, 0.6, 0.8], &[0x69, 0xc3]),
        (A2R10G10B10_SSCALED_PACK32, [-600.0, 0.0, 5.0, 1.0], &[5, 0, 0, 0x60]),
        (R16G16B16_SFLOAT, [1.0, -2.0, 1e9, 0.0], &[0, 0x3c, 0, 0xc0, 0, 0x7c]),
        (B10G11R11_UFLOAT_PACK32, [1.0, -1.0, 1e9, 0.0], &[0xc0, 0x03, 0xc0, 0xf7]),
        (B10G11R11_UFLOAT_PACK32, [f32::INFINITY, f32::NAN, 0.0, 0.0], &[0xc0, 0xff, 0x3f, 0]),
        (E5B9G9R9_UFLOAT_PACK32, [1.0, 0.5, 0.0, 0.0], &[0x00, 0x01, 0x01, 0x80]),
        (E5B9G9R9_UFLOAT_PACK32, [0.9999, 0.5, -1.0, 0.0], &[0x00, 0x01, 0x01, 0x80]),
        (X8_D24_UNORM_PACK32, [1.0, 0.0, 0.0, 0.0], &[255, 255, 255, 0]),
    ] {
        assert_eq!(encode(format, color), bytes, "{format:?}");
    }
    assert_eq!(encode_color(R8G8_SINT, [-200i32 as u32, 200, 0, 0])[..2], [0x80, 0x7f]);
    assert_eq!(encode_color(R64_SINT, [u32::MAX, 1, 0, 0])[..8], [255, 255, 255, 255, 1, 0, 0, 0]);
}

#[test]
fn planes_and_blocks_are_described() {
    let both = Format::D24_UNORM_S8_UINT.info();
    assert_eq!((both.depth, both.stencil), (Some(Format::X8_D24_UNORM_PACK32), Some(Format::S8_UINT)));
    assert_eq!((Format::D32_SFLOAT.info().depth, Format::R32_SFLOAT.info().depth), (Some(Format::D32_SFLOAT), None));
    let compressed = Format::BC4_SNORM_BLOCK.info();
    assert_eq!(
        (compressed.block_bytes, compressed.block_extent, compressed.decoded),
        (8, [4; 2], Some(Format::R8_SNORM))
    );
    assert!(Format::ALL.iter().all(|&format| Format::from_raw(format as i32) == Some(format)));
}

const TEXELS: u32 = 256;

/// Copies random texels of each format to a second image, and checks what was read on the way and what was written.
fn check_round_trips(shader: &TestShader, formats: impl Iterator<Item = Format>, number: fn(u32) -> f64) {
    let inputs: Vec<_> = (0..TEXELS).map(|at| words(&[at])).collect();
    for format in formats {
        let (mut random, size) = (Rng::with_seed(format as u64), format.info().block_bytes);
        // Each byte of a texel takes every value.
        let steps: Vec<_> = (0..size).map(|_| (random.u32(..256), random.u32(..256) | 1)).collect();
        let texel = |at: u32| steps.iter().map(move |(start, step)| (start + at * step) as u8);
        let bytes: Vec<u8> = (0..TEXELS).flat_map(texel).collect();
        let mut images = [&bytes[..], &[]].map(|bytes| TestImage::packed(format, [TEXELS, 1, 1], bytes));
        let read = shader.run(&mut images, &inputs);
        let tolerance = match format.info().numeric {
            Numeric::Srgb => 4e-5,
            Numeric::Unorm | Numeric::Snorm => 1.2e-7,
            _ => 0.0,
        };
        for ((before, after), read) in bytes.chunks(size as usize).zip(images[1].bytes.chunks(size as usize)).zip(read)
        {
            for ((wanted, written), read) in decode(format, before).into_iter().zip(decode(format, after)).zip(read) {
                let is_near = |found: f64, tolerance: f64| {
                    found == wanted
                        || (found - wanted).abs() <= tolerance * wanted.abs()
                        || found.is_nan() && wanted.is_nan()
                };
                assert!(is_near(number(read), tolerance), "{format:?} {before:x?}: read {} for {wanted}", number(read));
                assert!(is_near(written, 0.0), "{format:?} {before:x?}: wrote {after:x?}");
            }
        }
    }
}

fn copying(sign: &str, bits: &str) -> TestShader {
    copying_as("", sign, bits)
}

fn copying_as(layout: &str, sign: &str, bits: &str) -> TestShader {
    TestShader::new(
        &format!("{layout} BIND(0) readonly {sign}image1D from; {layout} BIND(1) writeonly {sign}image1D to;"),
        &format!(
            "{sign}vec4 texel = imageLoad(from, int(a.x)); imageStore(to, int(a.x), texel); result = {bits}(texel);"
        ),
    )
}

#[test]
fn every_float_format_decodes_and_survives_a_round_trip() {
    let formats = convertible(|numeric| !numeric.is_integer());
    check_round_trips(&copying("", "floatBitsToUint"), formats, |bits| f32::from_bits(bits).into());
}

#[test]
fn every_integer_format_decodes_and_survives_a_round_trip() {
    check_round_trips(&copying("u", "uvec4"), convertible(|numeric| numeric == Numeric::Uint), f64::from);
    check_round_trips(&copying("i", "uvec4"), convertible(|numeric| numeric == Numeric::Sint), |bits| {
        (bits as i32).into()
    });
}

#[test]
fn the_view_decides_the_format_whatever_the_shader_declares() {
    use Format::*;
    let floats = [R8_UNORM, R8G8B8A8_UNORM, B8G8R8A8_UNORM, R16G16_SFLOAT, R16G16B16A16_SFLOAT, R32G32B32A32_SFLOAT];
    for layout in ["layout(r8)", "layout(rgba16f)"] {
        let shader = copying_as(layout, "", "floatBitsToUint");
        check_round_trips(&shader, floats.into_iter(), |bits| f32::from_bits(bits).into());
        // Where the shader has floats for integers, or the other way round, the bits pass as they are.
        check_round_trips(&shader, [R8G8_UINT, R32_UINT].into_iter(), f64::from);
    }
    let shader = copying_as("layout(r32ui)", "u", "uvec4");
    check_round_trips(&shader, [R8_UINT, R32_UINT, R16G16B16A16_UINT].into_iter(), f64::from);
    check_round_trips(&shader, [R8G8_SINT].into_iter(), |bits| (bits as i32).into());
    check_round_trips(&shader, [R8G8B8A8_UNORM, R32_SFLOAT].into_iter(), |bits| f32::from_bits(bits).into());
}

#[test]
fn padded_channels_keep_their_low_bits() {
    use Format::*;
    let shader = TestShader::sampling("sampler1D", "texelFetch(picture, int(a.x), 0)");
    let inputs: Vec<_> = (0..64).map(|at| words(&[at])).collect();
    let read = |format| shader.run_floats(&TestImage::packed(format, [256, 1, 1], &Vec::from_iter(0..=255)), &inputs);
    assert_eq!([R10X6_UNORM_PACK16, R12X4_UNORM_PACK16].map(read), [R16_UNORM; 2].map(read));
    assert_eq!([R10X6G10X6_UNORM_2PACK16, R12X4G12X4_UNORM_2PACK16].map(read), [R16G16_UNORM; 2].map(read));
}

#[test]
fn every_float_format_encodes_to_the_nearest_texel() {
    let shader = TestShader::new("BIND(0) writeonly image1D to;", "imageStore(to, int(id), fa);");
    let mut random = Rng::with_seed(1);
    for format in convertible(|numeric| !numeric.is_integer()) {
        let mut number =
            || (random.u32(..1 << 24) as f32 / 1.2e7 - 0.2) * random.choice([1.0, 1.0, 1e-4, 0.01, 300.0]).unwrap();
        let colors: Vec<[f32; 4]> = (0..64).map(|_| std::array::from_fn(|_| number())).collect();
        let inputs: Vec<_> = colors.iter().map(|color| words(&color.map(f32::to_bits))).collect();
        let mut images = [TestImage::packed(format, [64, 1, 1], &[])];
        shader.run(&mut images, &inputs);
        let info = format.info();
        assert_eq!(images[0].bytes[..info.block_bytes as usize], encode(format, colors[0]));
        for (texel, color) in images[0].bytes.chunks(info.block_bytes as usize).zip(colors) {
            // sRGB rounds on its own curve, which puts the halfway points a little lower.
            let slack = if info.numeric == Numeric::Srgb { 1.07 } else { 1.0 };
            let written = fields(format, texel);
            for (at, step) in (0..4).flat_map(|at| [(at, 1), (at, u64::MAX)]) {
                let mut neighbour = written;
                neighbour[at] = written[at].wrapping_add(step) % (1 << info.channels[at].bits);
                let [error, other] =
                    [written, neighbour].map(|it| (channel(format, it, at) - f64::from(color[at])).abs());
                assert!(other.is_nan() || error <= other * slack, "{format:?}: {color:?} became {texel:x?}");
            }
        }
    }
}

#[test]
fn wide_integers_keep_both_halves() {
    let shader = TestShader::new(
        "layout(r64ui) BIND(0) u64image1D wide;",
        "imageStore(wide, 1, imageLoad(wide, 0) + 1);
        u64vec4 texel = imageLoad(wide, 1);
        result = uvec4(unpack32(imageAtomicMax(wide, 0, texel.x)), texel.ga);",
    );
    let mut images = [TestImage::packed(Format::R64_UINT, [2, 1, 1], &bytes_of(&[u32::MAX, 7]))];
    assert_eq!(shader.run(&mut images, &[words(&[])]), [[u32::MAX, 7, 0, 1]]);
    assert_eq!(images[0].bytes, bytes_of(&[0, 8, 0, 8]));
}
