//! Tests the shaders behind blits and resolves.

use crate::harness::{TestImage, handle, programs, run_all};
use tachylite::image::{BlitRegion, Filter, Format, TransferShader, View};

/// What a transfer leaves in a blank image.
fn transferred(
    transfer: TransferShader,
    source: TestImage,
    format: Format,
    extent: [u32; 3],
    region: BlitRegion,
) -> Vec<u8> {
    let mut images = [source, TestImage::packed(format, extent, &[])];
    let shader = transfer.shader([handle(1), handle(2)], images.each_ref().map(|image| image.state().static_state()));
    run_all(&programs(&shader), region.workgroups(), &region.push_constants(), &mut vec![0], &mut images);
    images[1].bytes.clone()
}

fn blit(filter: Filter, is_volume: bool) -> TransferShader {
    TransferShader::Blit { filter, is_volume }
}

#[test]
fn blits_scale_mirror_and_convert() {
    let row = || TestImage::packed(Format::R8_UNORM, [2, 1, 1], &[0, 200]);
    let stretched = BlitRegion { source: [[0; 3], [2, 1, 1]], target: [[5, 0, 0], [1, 1, 1]] };
    let stretch = |filter| transferred(blit(filter, false), row(), Format::R8_UNORM, [6, 1, 1], stretched);
    assert_eq!(stretch(Filter::Nearest), [0, 200, 200, 0, 0, 0]);
    assert_eq!(stretch(Filter::Linear), [0, 200, 150, 50, 0, 0]);

    let layers = TestImage::packed(Format::R8G8_SINT, [1, 1, 3], &[1, 2, 3, 0xfc, 5, 6]);
    let shifted = BlitRegion { source: [[0, 0, 1], [1, 1, 3]], target: [[0; 3], [1, 1, 2]] };
    let widened = transferred(blit(Filter::Nearest, false), layers, Format::B8G8R8A8_SINT, [1, 1, 2], shifted);
    assert_eq!(widened, [0, 0xfc, 3, 1, 0, 6, 5, 1]);
}

#[test]
fn only_volumes_are_filtered_in_depth() {
    let slices = || TestImage::packed(Format::R8_UNORM, [1, 1, 2], &[10, 30]);
    let halved = BlitRegion { source: [[0; 3], [1, 1, 2]], target: [[0; 3], [1; 3]] };
    let halve = |is_volume| transferred(blit(Filter::Linear, is_volume), slices(), Format::R8_UNORM, [1; 3], halved);
    assert_eq!([halve(true), halve(false)], [[20], [30]]);
}

#[test]
fn resolves_average_floats_and_take_the_first_integer() {
    let region = BlitRegion { source: [[1, 0, 0], [2, 1, 1]], target: [[0; 3], [1; 3]] };
    for (format, wanted) in [(Format::R8_UNORM, 25), (Format::R8_UINT, 10)] {
        let blank = TestImage::blank(View { samples: 4, ..View::packed(format, [2, 1, 1]) }, false);
        let source = TestImage { bytes: vec![0, 10, 0, 20, 0, 30, 0, 40], ..blank };
        assert_eq!(transferred(TransferShader::Resolve, source, format, [2, 1, 1], region), [wanted, 0]);
    }
}
