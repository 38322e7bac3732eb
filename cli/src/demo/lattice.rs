//! The `lattice` demo: one dispatch of the ray marcher in `cli/shaders/demo.comp`.

use super::{Picture, timed, words};
use tachylite_harness::{ComputeOptions, Dispatch, Gpu};

pub const MODULE: &[u8] = include_bytes!("../../shaders/demo.spv");
/// The side of the shader's workgroup.
const TILE: u32 = 8;

pub fn render(gpu: &Gpu, [width, height]: [u32; 2]) -> anyhow::Result<Picture> {
    let (pixels, module) = (gpu.buffer(&vec![0; width as usize * height as usize * 4])?, words(MODULE));
    let (pipeline, compiling) =
        timed(|| gpu.compute_pipeline(&module, &ComputeOptions { buffers: 1, ..Default::default() }))?;
    let dispatch = Dispatch {
        pipeline: &pipeline,
        buffers: &[&pixels],
        images: &[],
        push_constants: &[width, height].map(u32::to_ne_bytes).concat(),
        workgroups: [width.div_ceil(TILE), height.div_ceil(TILE), 1],
    };
    let ((), running) = timed(|| gpu.record(&[dispatch])?.run())?;
    Ok(Picture { rgba: pixels.read(), compiling, running })
}
