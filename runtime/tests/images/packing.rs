//! Tests that narrow workgroups are packed side by side.

use crate::harness::{TestImage, bytes_of, handle, positions, programs, run_all, translate_source};
use tachylite::image::Format;
use tachylite::{Options, PreparedShader, abi};

#[test]
fn columns_of_workgroups_become_rows_and_keep_their_ids() {
    for size @ [width, height, depth] in [[1, 8, 3], [2, 3, 1], [8, 2, 1]] {
        let source = format!(
            "#version 460
            layout(local_size_x = {width}, local_size_y = {height}, local_size_z = {depth}) in;
            layout(binding = 0, r32ui) uniform uimage3D picture;
            void main() {{
                ivec3 at = ivec3(gl_GlobalInvocationID);
                uint ids = gl_LocalInvocationIndex << 8 | gl_WorkGroupID.x << 16 | gl_LocalInvocationID.x << 24;
                imageStore(picture, at, imageLoad(picture, at) + ids);
            }}"
        );
        let shader = translate_source(&source);
        let layout = abi::Layout::from(vec![abi::Binding { set: 0, binding: 0, first: handle(1), count: 1 }]);
        let (packed, count) = PreparedShader::new(shader, &layout, &Options::default()).unwrap().packed().unwrap();
        assert_eq!(count * width, 32);

        let grid = [count + 1, 2, 1];
        // The image is wider than the dispatch, so the workgroups that pad the last pack would show.
        let extent = [grid[0] * width + 32, grid[1] * height, depth];
        let ones = bytes_of(&vec![1; extent.iter().product::<u32>() as usize]);
        let mut images = [TestImage::packed(Format::R32_UINT, extent, &ones)];
        let variant = packed.variant(&[images[0].state().static_state()]);
        let wave = tachylite::widen(&variant, &Options { wave_lanes: Some(32), ..Options::default() }).to_string();
        assert!(!wave.contains("gather") && !wave.contains("scatter"), "{size:?}: {wave}");
        // Unmarked as packed, the programs run more workgroups than they need, and skip those.
        run_all(&programs(&variant), grid, &[], &mut vec![0; 4], &mut images);
        let texel = |[x, y, z]: [u32; 3]| {
            let index = x % width + width * (y % height + height * z);
            1 + if x / width < grid[0] { index << 8 | (x / width) << 16 | (x % width) << 24 } else { 0 }
        };
        assert!(images[0].bytes == bytes_of(&Vec::from_iter(positions(extent).map(texel))), "{size:?}");
    }
}
